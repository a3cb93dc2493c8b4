/* Top-k and in-top-k. */
#include <string.h>

#include "ops/movement.h"

enum { INPUT, K, TARGETS = 1 };

static tg_status read_k(const tg_op_call *call, int32_t *axis, int64_t *k, tg_error *error)
{
    const tg_top_k_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    *k = p->k;
    TG_TRY(tg_check_axis(p->axis, x->rank, axis, error));
    TG_TRY(tg_input_int(call, K, "k", k, error));
    TG_REQUIRE(*k >= 0 && *k <= x->shape[*axis], "k is %" PRId64 ", but axis %" PRId32 " has %" PRId64 " values", *k,
               *axis, x->shape[*axis]);
    return TG_OK;
}

static tg_status describe_top_k(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *x = &call->inputs[INPUT];
    int32_t axis;
    int64_t k;
    TG_TRY(tg_check_class(x, TG_REALS | TG_INTEGERS, "the input", error));
    TG_TRY(read_k(call, &axis, &k, error));
    TG_TRY(tg_describe_like(x, &outputs[0], error));
    outputs[0].shape[axis] = k;
    return call->output_count > 1 ? tg_describe_indices(&outputs[0], x->shape[axis] - 1, &outputs[1], error) : TG_OK;
}

typedef struct candidate {
    int64_t key, index;
} candidate;

static bool is_worse(candidate a, candidate b)
{
    return a.key < b.key || (a.key == b.key && a.index > b.index);
}

/* Puts `item` at `place` in a heap whose root is the worst, or further down. */
static void sift_down(candidate *heap, int64_t count, int64_t place, candidate item)
{
    for (int64_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], item))
            break;
        heap[place] = heap[child];
    }
    heap[place] = item;
}

/* An integer that is ordered as the element is. Both zeros are equal, and NaN is above infinity. */
static inline int64_t key_of(tg_type type, const void *data, int64_t i)
{
    if (type != TG_F32)
        return type == TG_S32 ? ((const int32_t *)data)[i] : ((const int64_t *)data)[i];
    int32_t bits;
    memcpy(&bits, (const float *)data + i, sizeof bits);
    const int32_t magnitude = bits & INT32_MAX;
    return magnitude > 0x7f800000 ? INT32_MAX : bits < 0 ? -magnitude : magnitude;
}

/* Whether some of a run of F32 or S32 elements may beat a key. Few do, so most runs need no closer look. */
enum { RUN = 16 };

static inline bool may_beat(tg_type type, const int32_t *run, int32_t flip, int32_t worst)
{
    typedef int32_t words __attribute__((vector_size(16), aligned(4), may_alias));
    words found = {0};
#pragma GCC unroll 4
    for (int32_t i = 0; i < RUN / 4; i++) {
        const words bits = ((const words *)run)[i], sign = bits >> 31, magnitude = bits & INT32_MAX;
        found |= type == TG_S32 ? (bits ^ flip) > worst
                                : ((((magnitude ^ sign) - sign) ^ flip) > worst) | (magnitude > 0x7f800000);
    }
    return found[0] | found[1] | found[2] | found[3];
}

/* Leaves the best `k` of a row in `heap`, best first. `flip` is -1 to make the smallest the best, and otherwise 0. */
static inline __attribute__((always_inline)) void select_best(tg_type type, const void *row, int64_t length,
                                                              int64_t flip, candidate *heap, int64_t k)
{
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(heap, k, i, (candidate){key_of(type, row, i) ^ flip, i});
    for (int64_t first = k; first < length; first += RUN) {
        if (type != TG_S64 && first + RUN <= length &&
            !may_beat(type, (const int32_t *)row + first, (int32_t)flip, (int32_t)heap->key))
            continue;
        for (int64_t i = first; i < tg_min(first + RUN, length); i++) {
            const int64_t key = key_of(type, row, i) ^ flip;
            if (key > heap->key)
                sift_down(heap, k, 0, (candidate){key, i});
        }
    }
    for (int64_t count = k - 1; count > 0; count--) {
        const candidate last = heap[count];
        heap[count] = heap[0];
        sift_down(heap, count, 0, last);
    }
}

/* Rows [A, R] of F32, S32 or S64 to the S64 indices [A, k, 1]. */
static tg_status run_top_k(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_tensor_info *rows = &call->operands[0].info;
    const int64_t length = rows->shape[1], k = call->operands[1].info.shape[1],
                  flip = -(int64_t) * (const bool *)call->params;
    candidate *heap = call->scratch;
    int64_t *indices = call->data[1];
    for (int64_t row = 0; row < rows->shape[0]; row++) {
        const char *data = (const char *)call->data[0] + row * length * (int64_t)tg_type_size(rows->type);
        switch (rows->type) {
        case TG_F32: select_best(TG_F32, data, length, flip, heap, k); break;
        case TG_S32: select_best(TG_S32, data, length, flip, heap, k); break;
        default: select_best(TG_S64, data, length, flip, heap, k);
        }
        for (int64_t i = 0; i < k; i++)
            *indices++ = heap[i].index;
    }
    return TG_OK;
}

/* The indices [A, k, 1] of the best of rows [A, R]. */
static tg_view build_ranking(tg_builder *builder, const tg_view *rows, int64_t k, bool smallest)
{
    const tg_view stored = tg_stored_view(rows);
    const tg_view keys = tg_build_as(builder, &stored, &(tg_tensor_info){.type = tg_working_type(&stored.info)});
    tg_view indices = {.info = {.type = TG_S64, .rank = 3, .shape = {rows->info.shape[0], k, 1}}};
    if (k > TG_MAX_TENSOR_BYTES / (int64_t)sizeof(candidate))
        TG_BUILD_FAIL(builder, TG_UNSUPPORTED, "k is %" PRId64 ", which needs too much memory", k);
    const tg_host_step host = {"top_k", run_top_k, &smallest, .scratch_size = (size_t)k * sizeof(candidate)};
    tg_build_host_step(builder, host, sizeof smallest, &keys, 1, &indices, 1);
    return indices;
}

/* The elements of rows [A, R] at indices [A, L, 1], as [A, 1, L, 1]. */
static tg_view build_picks(tg_builder *builder, const tg_view *rows, const tg_view *indices)
{
    const int64_t *shape = rows->info.shape;
    const tg_view table = tg_build_reshape(builder, rows, 4, (int64_t[]){shape[0], 1, shape[1], 1});
    const tg_view list = tg_build_shaped(builder, &rows->info, 4, (int64_t[]){shape[0], 1, indices->info.shape[1], 1});
    tg_build_gather(builder, (tg_gather_step){.function = TG_GATHER_READ}, &table, indices, &list);
    return list;
}

static void lower_top_k(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_top_k_params *p = call->params;
    const int32_t last = inputs->info.rank - 1;
    int32_t axis = 0;
    int64_t k;
    read_k(call, &axis, &k, NULL);
    tg_view rows = tg_view_move_axis(inputs, axis, last);
    tg_tensor_info ranked = rows.info;
    rows = tg_build_reshape(builder, &rows, 2, (int64_t[]){tg_size_of_axes(&ranked, 0, last), ranked.shape[last]});
    ranked.shape[last] = k;

    const tg_view indices = build_ranking(builder, &rows, k, p->smallest);
    const tg_view results[] = {build_picks(builder, &rows, &indices), indices};
    for (int32_t i = 0; i < call->output_count; i++) {
        tg_view result = tg_build_as(builder, &results[i], &outputs[i].info);
        result = tg_build_reshape(builder, &result, ranked.rank, ranked.shape);
        tg_set_output(&outputs[i], tg_view_move_axis(&result, last, axis));
    }
}

static tg_status describe_in_top_k(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_in_top_k_params *p = call->params;
    const tg_tensor_info *scores = &call->inputs[INPUT], *targets = &call->inputs[TARGETS];
    TG_TRY(tg_check_class(scores, TG_REALS | TG_INTEGERS, "the scores' type", error));
    TG_TRY(tg_check_class(targets, TG_INTEGERS, "the targets' type", error));
    TG_TRY(tg_check_rank(scores, 2, 2, "the scores' tensor", error));
    TG_REQUIRE(targets->rank == 1 && targets->shape[0] == scores->shape[0],
               "the targets have shape %s, but the scores %s", tg_shape_text(targets).text, tg_shape_text(scores).text);
    TG_REQUIRE(p->k > 0, "k is %" PRId32 ", which is not positive", p->k);
    *outputs = tg_retyped(targets, TG_BOOL);
    return TG_OK;
}

static void lower_in_top_k(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_in_top_k_params *p = call->params;
    const tg_view scores = tg_stored_view(&inputs[INPUT]), *targets = &inputs[TARGETS];
    const int64_t rows = scores.info.shape[0], classes = scores.info.shape[1];
    if (classes == 0) {
        tg_set_output(outputs, tg_build_filled(builder, &outputs->info, 0));
        return;
    }
    tg_map_builder map = {.builder = builder};
    tg_view clamped = {.info = tg_retyped(&targets->info, TG_S64)}, higher = {.info = tg_retyped(&scores.info, TG_U8)};
    const int32_t not_negative = tg_map_with(&map, TG_MAP_MAX, tg_map_load(&map, targets, TG_S64), 0);
    tg_map_finish(&map, tg_map_with(&map, TG_MAP_MIN, not_negative, (double)classes - 1), &clamped);
    const tg_view indices = tg_build_reshape(builder, &clamped, 3, (int64_t[]){rows, 1, 1});
    tg_view own = build_picks(builder, &scores, &indices);
    own = tg_build_reshape(builder, &own, 2, (int64_t[]){rows, 1});

    map = (tg_map_builder){.builder = builder};
    const int32_t score = tg_map_load_value(&map, &scores);
    tg_map_finish_centred(&map, tg_map_binary(&map, TG_MAP_LESS, tg_map_load_value(&map, &own), score), TG_UNBOUNDED,
                          &higher);
    higher = tg_build_reduce(builder, &higher, 1U << 1, TG_REDUCE_SUM, 1, &clamped.info);
    higher = tg_view_select(&higher, 1, 0);
    own = tg_view_select(&own, 1, 0);

    map = (tg_map_builder){.builder = builder};
    const int32_t target = tg_map_load(&map, targets, TG_S64);
    const int32_t exists = tg_map_binary(&map, TG_MAP_EQUAL, target, tg_map_load(&map, &clamped, TG_S64));
    const int32_t magnitude = tg_map_unary(&map, TG_MAP_ABS, tg_map_load(&map, &own, TG_F32));
    const int32_t valid = tg_map_binary(&map, TG_MAP_AND, exists, tg_map_with(&map, TG_MAP_LESS, magnitude, INFINITY));
    const int32_t ranks_high = tg_map_with(&map, TG_MAP_LESS, tg_map_load(&map, &higher, TG_S64), p->k);
    tg_map_finish(&map, tg_map_binary(&map, TG_MAP_AND, valid, ranks_high), outputs);
}

static const tg_param_info top_k_fields[] = {TG_INT_FIELD(tg_top_k_params, k),
                                             TG_INT_FIELD(tg_top_k_params, axis),
                                             TG_BOOL_FIELD(tg_top_k_params, smallest),
                                             {0}};
static const tg_param_info in_top_k_fields[] = {TG_INT_FIELD(tg_in_top_k_params, k), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_TOP_K, "top_k", TG_NUMBER_WORDS, TG_INPUTS(1, 2), TG_OUTPUTS(1, 2),
              TG_PARAMS(tg_top_k_params, top_k_fields), .defaults = &tg_top_k_defaults},
     .value_inputs = TG_INPUT_BIT(K),
     .describe = describe_top_k,
     .lower = lower_top_k},
    {.info = {TG_OP_IN_TOP_K, "in_top_k", TG_NUMBER_WORDS, TG_INPUTS(2, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_in_top_k_params, in_top_k_fields)},
     .describe = describe_in_top_k,
     .lower = lower_in_top_k},
};

const tg_op_family tg_ranking_ops = {ops, TG_COUNT(ops)};
