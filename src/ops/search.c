/* Operators that look for values: hashtable lookup, nonzero and unique. They run on the host. */
#include <math.h>
#include <string.h>

#include "ops/indexing.h"

enum { LOOKUPS, KEYS, VALUES };

static tg_status describe_hashtable_lookup(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *lookups = &call->inputs[LOOKUPS], *keys = &call->inputs[KEYS],
                         *values = &call->inputs[VALUES];
    TG_TRY(tg_check_indices(lookups, "the lookups", error));
    TG_TRY(tg_check_indices(keys, "the keys", error));
    TG_TRY(tg_check_rank(lookups, 1, 1, "the tensor of lookups", error));
    TG_TRY(tg_check_rank(keys, 1, 1, "the tensor of keys", error));
    TG_REQUIRE(values->rank >= 1 && values->shape[0] == keys->shape[0],
               "values of shape %s do not have a row for each of %" PRId64 " keys", tg_shape_text(values).text,
               keys->shape[0]);
    outputs[0] = *values;
    outputs[0].shape[0] = lookups->shape[0];
    if (call->output_count > 1) {
        const tg_tensor_info hits = tg_retyped(lookups, TG_U8);
        outputs[1] = tg_output_like(&outputs[1], &hits);
        TG_TRY(tg_check_class(&outputs[1], TG_REALS | TG_INTEGERS | TG_BOOLEANS, "the output of hits", error));
    }
    return tg_check_movable(values, 0, error);
}

/* lookups, keys, values, a row of zeros -> rows, hits */
static tg_status run_hashtable_lookup(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_tensor_info *lookups = &call->operands[LOOKUPS].info, *keys = &call->operands[KEYS].info;
    const size_t row = tg_tensor_bytes(&call->operands[3].info);
    uint8_t *hits = call->data[5];
    for (int64_t i = 0; i < lookups->shape[0]; i++) {
        const int64_t key = tg_read_integer(lookups->type, call->data[LOOKUPS], i);
        int64_t low = 0;
        for (int64_t high = keys->shape[0]; low < high;) {
            const int64_t middle = low + (high - low) / 2;
            if (tg_read_integer(keys->type, call->data[KEYS], middle) < key)
                low = middle + 1;
            else
                high = middle;
        }
        hits[i] = low < keys->shape[0] && tg_read_integer(keys->type, call->data[KEYS], low) == key;
        if (row)
            memcpy((char *)call->data[4] + (size_t)i * row,
                   hits[i] ? (const char *)call->data[VALUES] + (size_t)low * row : call->data[3], row);
    }
    return TG_OK;
}

static void lower_hashtable_lookup(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_tensor_info row = outputs->info;
    row.shape[0] = 1;
    const tg_view operands[] = {inputs[LOOKUPS], inputs[KEYS], inputs[VALUES], tg_build_tensor(builder, &row)};
    tg_view results[] = {{.info = outputs->info}, {.info = tg_retyped(&inputs[LOOKUPS].info, TG_U8)}};
    tg_build_fill(builder, 0, &operands[3]);
    tg_build_host_step(builder, (tg_host_step){.name = "hashtable_lookup", .run = run_hashtable_lookup}, 0, operands, 4,
                       results, 2);
    outputs[0] = results[0];
    if (call->output_count > 1)
        outputs[1] = tg_build_as(builder, &results[1], &outputs[1].info);
}

static tg_status check_countable(int64_t count, tg_error *error)
{
    TG_SUPPORT(count <= INT32_MAX, "%" PRId64 " candidates are above the limit of %d", count, INT32_MAX);
    return TG_OK;
}

static tg_status describe_nonzero(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info like = {.rank = 2, .shape = {tg_tensor_elements(call->inputs), call->inputs->rank}};
    TG_TRY(tg_check_class(call->inputs, TG_ANY_REALS | TG_INTEGERS | TG_BOOLEANS, "the input", error));
    TG_TRY(check_countable(like.shape[0], error));
    outputs[1] = TG_COUNT_INFO;
    return tg_describe_indices(&like, like.shape[0] - 1, outputs, error);
}

static tg_status run_nonzero(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_tensor_info *input = &call->operands[0].info, *indices = &call->operands[1].info;
    const uint8_t *mask = call->data[0];
    int64_t at[TG_MAX_RANK] = {0}, written = 0;
    int32_t count = 0;
    if (tg_tensor_bytes(indices))
        memset(call->data[1], 0, tg_tensor_bytes(indices));
    for (int64_t i = 0; i < indices->shape[0]; i++) {
        count += mask[i] != 0;
        for (int32_t axis = 0; mask[i] && axis < input->rank; axis++)
            tg_write_integer(indices->type, call->data[1], written++, at[axis]);
        for (int32_t axis = input->rank - 1; axis >= 0 && ++at[axis] == input->shape[axis]; axis--)
            at[axis] = 0;
    }
    *(int32_t *)call->data[2] = count;
    return TG_OK;
}

static void lower_nonzero(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    tg_view mask = *inputs;
    if (mask.info.type != TG_BOOL) {
        const tg_tensor_info info = tg_retyped(&inputs->info, TG_BOOL);
        tg_map_builder map = {.builder = builder};
        const int32_t value = tg_map_load(&map, inputs, TG_F32);
        mask = tg_build_tensor(builder, &info);
        tg_map_store(&map, tg_map_binary(&map, TG_MAP_NOT_EQUAL, value, tg_map_float(&map, 0)), TG_UNBOUNDED, &mask);
    }
    tg_build_host_step(builder, (tg_host_step){.name = "nonzero", .run = run_nonzero}, 0, &mask, 1, outputs, 2);
}

enum { DISTINCT, COUNT, INVERSE, FIRST, OCCURRENCES, UNIQUE_OUTPUTS };

static tg_status describe_unique(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    int32_t axis = 0;
    TG_TRY(tg_check_axis(((const tg_unique_params *)call->params)->axis, input->rank, &axis, error));
    TG_SUPPORT(input->type != TG_COMPLEX64 && input->type != TG_U64, "%s values cannot be ordered",
               tg_type_name(input->type));
    TG_TRY(check_countable(input->shape[axis], error));
    const tg_tensor_info list = {.rank = 1, .shape = {input->shape[axis]}};
    outputs[DISTINCT] = *input;
    outputs[COUNT] = TG_COUNT_INFO;
    for (int32_t i = INVERSE; i < call->output_count; i++) {
        outputs[i].type = outputs[i].type ? outputs[i].type : TG_S32;
        TG_TRY(tg_describe_indices(&list, list.shape[0], &outputs[i], error));
    }
    return tg_check_movable(input, axis, error);
}

/* The slices that unique compares. */
typedef struct slices {
    tg_type type;
    const void *data;
    int64_t length;
} slices;

/* In lexicographic order, with NaN last. */
static int compare_slices(const slices *s, int32_t a, int32_t b)
{
    for (int64_t i = 0; i < s->length; i++) {
        int order = 0;
        if (tg_type_is_float(s->type)) {
            const double x = tg_read_real(s->type, s->data, a * s->length + i),
                         y = tg_read_real(s->type, s->data, b * s->length + i);
            order = isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
        } else {
            const int64_t x = tg_read_integer(s->type, s->data, a * s->length + i),
                          y = tg_read_integer(s->type, s->data, b * s->length + i);
            order = (x > y) - (x < y);
        }
        if (order)
            return order;
    }
    return 0;
}

/* A stable merge sort of the slices' indices, between two arrays; qsort may allocate. Returns the one that holds them.
 */
static int32_t *sort_slices(const slices *s, int64_t count, int32_t *from, int32_t *to)
{
    for (int32_t i = 0; i < count; i++)
        from[i] = i;
    for (int64_t width = 1; width < count; width *= 2) {
        for (int64_t begin = 0; begin < count; begin += 2 * width) {
            const int64_t middle = tg_min(begin + width, count), end = tg_min(middle + width, count);
            for (int64_t i = begin, left = begin, right = middle; i < end; i++) {
                const bool takes_left =
                    right == end || (left < middle && compare_slices(s, from[left], from[right]) <= 0);
                to[i] = from[takes_left ? left++ : right++];
            }
        }
        int32_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* slices -> count, inverse, first, occurrences, all in S32 */
static tg_status run_unique(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_unique_params *p = call->params;
    const tg_tensor_info *input = &call->operands[0].info;
    const int64_t count = input->shape[0];
    const slices s = {input->type, call->data[0], tg_size_of_axes(input, 1, input->rank)};
    int32_t *inverse = call->data[INVERSE], *first = call->data[FIRST], *occurrences = call->data[OCCURRENCES];
    int32_t *leader = (int32_t *)call->scratch + 2 * count, distinct = 0;
    const int32_t *order = sort_slices(&s, count, call->scratch, (int32_t *)call->scratch + count);

    for (int64_t i = 0; i < count; i++) {
        const bool repeats = i > 0 && compare_slices(&s, order[i - 1], order[i]) == 0;
        leader[order[i]] = repeats ? leader[order[i - 1]] : order[i];
        first[i] = occurrences[i] = 0;
    }
    for (int32_t i = 0; i < count; i++) {
        const int32_t slice = p->sorted ? order[i] : i;
        if (leader[slice] == slice) {
            first[distinct] = slice;
            inverse[slice] = distinct++;
        }
        inverse[slice] = inverse[leader[slice]];
        occurrences[inverse[slice]]++;
    }
    *(int32_t *)call->data[COUNT] = distinct;
    return TG_OK;
}

static void lower_unique(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_unique_params *p = call->params;
    const int32_t axis = tg_axis_from_start(p->axis, inputs->info.rank);
    tg_view rows = tg_view_stored(inputs);
    rows = tg_view_move_axis(&rows, axis, 0);
    rows = tg_build_dense(builder, &rows);
    const int64_t count = rows.info.shape[0];

    tg_view results[UNIQUE_OUTPUTS] = {[COUNT].info = TG_COUNT_INFO};
    for (int32_t i = INVERSE; i < UNIQUE_OUTPUTS; i++)
        results[i].info = (tg_tensor_info){.type = TG_S32, .rank = 1, .shape = {count}};
    const tg_host_step host = {"unique", run_unique, p, .scratch_size = 3 * (size_t)count * sizeof(int32_t)};
    tg_build_host_step(builder, host, sizeof *p, &rows, 1, &results[COUNT], UNIQUE_OUTPUTS - COUNT);

    const tg_view distinct = tg_build_tensor(builder, &rows.info);
    tg_build_indexed(builder, (tg_gather_step){TG_GATHER_READ, false}, (tg_indexing){.count = 1, .index_rank = 1},
                     &rows, &results[FIRST], &distinct);
    tg_set_output(&outputs[DISTINCT], tg_view_move_axis(&distinct, 0, axis));
    for (int32_t i = COUNT; i < call->output_count; i++)
        outputs[i] = tg_build_as(builder, &results[i], &outputs[i].info);
}

static const tg_param_info unique_fields[] = {
    TG_INT_FIELD(tg_unique_params, axis), TG_BOOL_FIELD(tg_unique_params, sorted), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_HASHTABLE_LOOKUP, "hashtable_lookup", "any", TG_INPUTS(3, 3), TG_OUTPUTS(1, 2)},
     .describe = describe_hashtable_lookup,
     .lower = lower_hashtable_lookup},
    {.info = {TG_OP_NONZERO, "nonzero", "float, quantized, integer, bool", TG_INPUTS(1, 1), TG_OUTPUTS(2, 2)},
     .describe = describe_nonzero,
     .lower = lower_nonzero},
    {.info = {TG_OP_UNIQUE, "unique", "float, quantized, integer, bool", TG_INPUTS(1, 1), TG_OUTPUTS(2, 5),
              TG_PARAMS(tg_unique_params, unique_fields)},
     .describe = describe_unique,
     .lower = lower_unique},
};

const tg_op_family tg_search_ops = {ops, TG_COUNT(ops)};
