/* Running sums. */
#include "ops/movement.h"

enum { INPUT, AXIS };

static tg_status read_axis(const tg_op_call *call, int32_t *axis, tg_error *error)
{
    return tg_input_axis(call, AXIS, ((const tg_cumulative_sum_params *)call->params)->axis, axis, error);
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    int32_t axis;
    TG_TRY(tg_check_class(&call->inputs[INPUT], TG_REALS | TG_INTEGERS, "the input", error));
    TG_TRY(read_axis(call, &axis, error));
    return tg_describe_like(&call->inputs[INPUT], outputs, error);
}

/* Lines are summed side by side, which keeps the adder busy and the cache lines whole. */
enum { LINES_AT_ONCE = 8 };

/* Where some lines start, and how they are walked. */
typedef struct lines {
    int64_t first, apart, count; /* of the lines */
    int64_t step, length;        /* along each */
    bool exclusive;
} lines;

/* Defines the function `name`, which sums up to LINES_AT_ONCE lines of `type`. */
#define DEFINE_SUMS(name, type)                                                                    \
    static void name(const void *input, void *output, lines walk)                                  \
    {                                                                                              \
        type sums[LINES_AT_ONCE] = {0};                                                            \
        for (int64_t i = 0; i < walk.length; i++, walk.first += walk.step) {                       \
            for (int64_t line = 0, at = walk.first; line < walk.count; line++, at += walk.apart) { \
                const type before = sums[line];                                                    \
                sums[line] += ((const type *)input)[at];                                           \
                ((type *)output)[at] = walk.exclusive ? before : sums[line];                       \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_SUMS(sum_floats, float)
DEFINE_SUMS(sum_words, uint32_t)
DEFINE_SUMS(sum_longs, uint64_t)

/* Adjacent lines of floats fill vectors. */
static void sum_adjacent_floats(const void *input, void *output, lines walk)
{
    typedef float floats __attribute__((vector_size(LINES_AT_ONCE / 2 * sizeof(float)), aligned(sizeof(float))));
    floats sums[2] = {{0}, {0}};
    for (int64_t i = 0; i < walk.length; i++, walk.first += walk.step) {
#pragma GCC unroll 2
        for (int32_t half = 0; half < 2; half++) {
            const floats before = sums[half];
            sums[half] += ((const floats *)((const float *)input + walk.first))[half];
            ((floats *)((float *)output + walk.first))[half] = walk.exclusive ? before : sums[half];
        }
    }
}

/* Along the middle axis of [A, R, B], in F32, S32 or S64. */
static tg_status run(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_cumulative_sum_params *p = call->params;
    const tg_tensor_info *info = &call->operands->info;
    const int64_t length = info->shape[1], inner = info->shape[2];
    const int64_t blocks = inner > 1 ? info->shape[0] : 1, count = inner > 1 ? inner : info->shape[0];
    void (*const sum)(const void *, void *, lines) = info->type == TG_F32   ? sum_floats
                                                     : info->type == TG_S32 ? sum_words
                                                                            : sum_longs;
    lines walk = {.apart = inner > 1 ? 1 : length,
                  .step = p->reverse ? -inner : inner,
                  .length = length,
                  .exclusive = p->exclusive};
    for (int64_t block = 0; block < blocks; block++) {
        for (int64_t line = 0; line < count; line += LINES_AT_ONCE) {
            walk.first = (block * length + (p->reverse ? length - 1 : 0)) * inner + line * walk.apart;
            walk.count = tg_min(count - line, LINES_AT_ONCE);
            const bool adjacent = info->type == TG_F32 && walk.apart == 1 && walk.count == LINES_AT_ONCE;
            (adjacent ? sum_adjacent_floats : sum)(call->data[0], call->data[1], walk);
        }
    }
    return TG_OK;
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_tensor_info *x = &call->inputs[INPUT];
    int32_t axis = 0;
    read_axis(call, &axis, NULL);

    /* Quantized values are summed centred, and exactly. */
    const tg_tensor_info wide = {.type = tg_is_quantized(x) ? TG_S64 : tg_working_type(x),
                                 .quant = {.scale = x->quant.scale}};
    tg_view terms = tg_build_as(builder, &inputs[INPUT], &wide);
    terms = tg_build_reshape(
        builder, &terms, 3,
        (int64_t[]){tg_size_of_axes(x, 0, axis), x->shape[axis], tg_size_of_axes(x, axis + 1, x->rank)});
    tg_view sums = {.info = terms.info};
    tg_build_host_step(builder, (tg_host_step){.name = "cumulative_sum", .run = run, .params = call->params},
                       sizeof(tg_cumulative_sum_params), &terms, 1, &sums, 1);
    sums = tg_build_reshape(builder, &sums, x->rank, x->shape);
    if (sums.info.type == outputs->info.type) {
        tg_set_output(outputs, sums);
        return;
    }
    tg_map_builder map = {.builder = builder};
    tg_map_finish(&map, tg_map_load_value(&map, &sums), outputs);
}

static const tg_param_info fields[] = {TG_INT_FIELD(tg_cumulative_sum_params, axis),
                                       TG_BOOL_FIELD(tg_cumulative_sum_params, exclusive),
                                       TG_BOOL_FIELD(tg_cumulative_sum_params, reverse),
                                       {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_CUMULATIVE_SUM, "cumulative_sum", TG_NUMBER_WORDS, TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_cumulative_sum_params, fields)},
     .value_inputs = TG_INPUT_BIT(AXIS),
     .describe = describe,
     .lower = lower},
};

const tg_op_family tg_cumulative_ops = {ops, TG_COUNT(ops)};
