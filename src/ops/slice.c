/* Parts of a tensor. All of them are views, and make no step. */
#include "ops/movement.h"

static tg_status sliced(const tg_op_call *call, const tg_view *input, tg_view *output, tg_error *error)
{
    tg_slice_params p = *(const tg_slice_params *)call->params;
    TG_TRY(tg_input_ints(call, 1, "begin", &p.begin, error));
    TG_TRY(tg_input_ints(call, 2, "size", &p.size, error));
    TG_REQUIRE(p.begin.count == 0 || p.begin.count == p.size.count,
               "begin has %" PRId32 " values but size has %" PRId32, p.begin.count, p.size.count);
    int32_t axes[TG_MAX_RANK];
    TG_TRY(tg_resolve_axes(&p.axes, p.size.count, input->info.rank, axes, error));

    *output = *input;
    for (int32_t i = 0; i < p.size.count; i++) {
        const int64_t whole = input->info.shape[axes[i]], begin = p.begin.count ? p.begin.values[i] : 0;
        const int64_t size = p.size.values[i];
        TG_REQUIRE(begin >= 0 && begin <= whole && size >= -1 && size <= whole - begin,
                   "begin %" PRId64 " and size %" PRId64 " do not fit axis %" PRId32 " of size %" PRId64, begin, size,
                   axes[i], whole);
        *output = tg_view_slice(output, axes[i], begin, size == -1 ? whole - begin : size, 1);
    }
    return TG_OK;
}

static bool has_bit(int32_t mask, int32_t index)
{
    return (uint32_t)mask >> index & 1;
}

/* Applies entry `i`, which is a range or a single index, to an axis. */
static tg_status apply_entry(const tg_strided_slice_params *p, int32_t i, int32_t axis, tg_view *view, tg_error *error)
{
    const int64_t size = view->info.shape[axis], stride = p->stride.count ? p->stride.values[i] : 1;
    TG_REQUIRE(stride != 0, "stride %" PRId32 " is 0", i);
    const int64_t lowest = stride > 0 ? 0 : -1, highest = size + lowest;

    int64_t begin = p->begin.values[i] + (p->begin.values[i] < 0 ? size : 0);
    if (has_bit(p->begin_mask, i))
        begin = stride > 0 ? lowest : highest;
    if (has_bit(p->shrink_mask, i)) {
        TG_REQUIRE(begin >= 0 && begin < size, "index %" PRId64 " is outside an axis of size %" PRId64,
                   p->begin.values[i], size);
        *view = tg_view_select(view, axis, begin);
        return TG_OK;
    }
    begin = tg_clamp(begin, lowest, highest);

    int64_t end = p->end_is_offset ? tg_saturating_add(begin, p->end.values[i]) : p->end.values[i];
    end = tg_clamp(end < 0 ? end + size : end, lowest, highest);
    if (has_bit(p->end_mask, i))
        end = stride > 0 ? highest : lowest;

    const int64_t distance = end - begin;
    const int64_t count =
        (stride > 0 ? distance <= 0 : distance >= 0) ? 0 : 1 + (distance - (stride > 0 ? 1 : -1)) / stride;
    const int64_t step = count > 1 ? stride : 1;
    if (step != 1)
        TG_TRY(tg_check_movable(&view->info, axis, error));
    *view = tg_view_slice(view, axis, count ? begin : 0, count, step);
    return TG_OK;
}

/* Finds the input axis of each entry that is a range or an index, and the output axis of each that inserts one. */
static tg_status place_entries(const tg_strided_slice_params *p, int32_t rank, int32_t *axes, tg_error *error)
{
    const int32_t count = p->begin.count;
    const uint32_t all = (1U << count) - 1, ellipses = (uint32_t)p->ellipsis_mask & all;
    const uint32_t special = ellipses | ((uint32_t)p->new_axis_mask & all);
    if (!special)
        return tg_resolve_axes(&p->axes, count, rank, axes, error);

    const int32_t whole = rank - count + __builtin_popcount(special);
    TG_REQUIRE(p->axes.count == 0, "a list of axes cannot be combined with an ellipsis or a new axis");
    TG_REQUIRE(__builtin_popcount(ellipses) <= 1, "mask %#x has more than one ellipsis", (unsigned)ellipses);
    TG_REQUIRE(whole >= 0, "%" PRId32 " entries are too many for rank %" PRId32, rank - whole, rank);
    for (int32_t i = 0, input_axis = 0, output_axis = 0; i < count; i++) {
        if (has_bit(p->ellipsis_mask, i)) {
            input_axis += whole;
            output_axis += whole;
        } else if (has_bit(p->new_axis_mask, i)) {
            axes[i] = output_axis++;
        } else {
            axes[i] = input_axis++;
            output_axis += !has_bit(p->shrink_mask, i);
        }
    }
    return TG_OK;
}

static tg_status strided(const tg_op_call *call, const tg_view *input, tg_view *output, tg_error *error)
{
    tg_strided_slice_params p = *(const tg_strided_slice_params *)call->params;
    TG_TRY(tg_input_ints(call, 1, "begin", &p.begin, error));
    TG_TRY(tg_input_ints(call, 2, "end", &p.end, error));
    TG_TRY(tg_input_ints(call, 3, "stride", &p.stride, error));
    TG_TRY(tg_input_ints(call, 4, "the axes", &p.axes, error));
    const int32_t count = p.begin.count;
    TG_REQUIRE(p.end.count == count && (p.stride.count == 0 || p.stride.count == count),
               "begin, end and stride have %" PRId32 ", %" PRId32 " and %" PRId32 " values", count, p.end.count,
               p.stride.count);
    int32_t axes[TG_MAX_RANK] = {0};
    TG_TRY(place_entries(&p, input->info.rank, axes, error));

    /* From the last axis on, so that dropping one does not renumber those still to come. */
    *output = *input;
    for (int32_t axis = input->info.rank - 1; axis >= 0; axis--)
        for (int32_t i = 0; i < count; i++)
            if (axes[i] == axis && !has_bit(p.ellipsis_mask | p.new_axis_mask, i))
                TG_TRY(apply_entry(&p, i, axis, output, error));
    for (int32_t i = 0; i < count; i++) {
        if (!has_bit(p.new_axis_mask & ~p.ellipsis_mask, i))
            continue;
        TG_SUPPORT(output->info.rank < TG_MAX_RANK, "the result's rank is above the limit of %d", TG_MAX_RANK);
        *output = tg_view_insert_axis(output, axes[i], 1);
    }
    return TG_OK;
}

static tg_status describe_slice(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return tg_describe_view(sliced, call, outputs, error);
}

static void lower_slice(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    tg_lower_view(sliced, call, inputs, outputs);
}

static tg_status describe_strided_slice(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return tg_describe_view(strided, call, outputs, error);
}

static void lower_strided_slice(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    tg_lower_view(strided, call, inputs, outputs);
}

static tg_status split_axis(const tg_op_call *call, int32_t *axis, tg_error *error)
{
    int64_t given = ((const tg_split_params *)call->params)->axis;
    TG_TRY(tg_input_int(call, 2, "the axis", &given, error));
    return tg_check_axis(given, call->inputs->rank, axis, error);
}

/* Sets the outputs' sizes along the axis from a list, which as an input may be longer than a tg_ints. */
static tg_status size_listed_parts(const tg_op_call *call, int32_t axis, tg_tensor_info *outputs, tg_error *error)
{
    const tg_split_params *p = call->params;
    const void *sizes = p->sizes.values;
    tg_type type = TG_S64;
    int64_t count = p->sizes.count, total = 0, *open = NULL;
    if (tg_has_input(call, 1)) {
        TG_TRY(tg_check_class(&call->inputs[1], TG_INTEGERS, "the sizes", error));
        TG_TRY(tg_input_data(call, 1, "the sizes", &sizes, error));
        type = call->inputs[1].type;
        count = tg_tensor_elements(&call->inputs[1]);
    }
    TG_REQUIRE(count == call->output_count, "%" PRId64 " sizes do not match %" PRId32 " outputs", count,
               call->output_count);
    for (int32_t i = 0; i < call->output_count; i++) {
        int64_t *size = &outputs[i].shape[axis];
        *size = tg_read_integer(type, sizes, i);
        TG_REQUIRE(*size >= (open ? 0 : -1), "size %" PRId64 " of part %" PRId32 " is negative", *size, i);
        if (*size == -1)
            open = size;
        else
            total = tg_saturating_add(total, *size);
    }
    const int64_t whole = call->inputs->shape[axis];
    TG_REQUIRE(open ? total <= whole : total == whole,
               "the parts add up to %" PRId64 ", but axis %" PRId32 " has size %" PRId64, total, axis, whole);
    if (open)
        *open = whole - total;
    return TG_OK;
}

static tg_status describe_split(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_split_params *p = call->params;
    int32_t axis = 0;
    TG_TRY(split_axis(call, &axis, error));
    const int64_t whole = call->inputs->shape[axis], part = tg_divide_up(whole, call->output_count);
    for (int32_t i = 0; i < call->output_count; i++)
        outputs[i].shape[axis] = tg_clamp(whole - i * part, 0, part);
    if (p->sizes.count || tg_has_input(call, 1))
        TG_TRY(size_listed_parts(call, axis, outputs, error));
    else
        TG_REQUIRE(p->uneven || whole % call->output_count == 0,
                   "size %" PRId64 " of axis %" PRId32 " does not divide into %" PRId32 " parts", whole, axis,
                   call->output_count);

    const tg_view input = tg_view_dense(call->inputs, 0);
    for (int64_t i = 0, begin = 0; i < call->output_count; begin += outputs[i++].shape[axis])
        outputs[i] = tg_view_slice(&input, axis, begin, outputs[i].shape[axis], 1).info;
    return TG_OK;
}

static void lower_split(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    int32_t axis = 0;
    split_axis(call, &axis, NULL);
    for (int64_t i = 0, begin = 0; i < call->output_count; begin += outputs[i++].info.shape[axis])
        tg_set_output(&outputs[i], tg_view_slice(inputs, axis, begin, outputs[i].info.shape[axis], 1));
}

static tg_status describe_unstack(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_view input = tg_view_dense(call->inputs, 0);
    int32_t axis = 0;
    TG_TRY(tg_check_axis(((const tg_unstack_params *)call->params)->axis, input.info.rank, &axis, error));
    TG_REQUIRE(input.info.shape[axis] == call->output_count,
               "size %" PRId64 " of axis %" PRId32 " does not match %" PRId32 " outputs", input.info.shape[axis], axis,
               call->output_count);
    for (int32_t i = 0; i < call->output_count; i++)
        outputs[i] = tg_view_select(&input, axis, i).info;
    return TG_OK;
}

static void lower_unstack(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    const int32_t axis = tg_axis_from_start(((const tg_unstack_params *)call->params)->axis, inputs->info.rank);
    for (int32_t i = 0; i < call->output_count; i++)
        tg_set_output(&outputs[i], tg_view_select(inputs, axis, i));
}

static const tg_param_info slice_fields[] = {TG_INTS_FIELD(tg_slice_params, begin),
                                             TG_INTS_FIELD(tg_slice_params, size),
                                             TG_INTS_FIELD(tg_slice_params, axes),
                                             {0}};
static const tg_param_info strided_slice_fields[] = {TG_INTS_FIELD(tg_strided_slice_params, begin),
                                                     TG_INTS_FIELD(tg_strided_slice_params, end),
                                                     TG_INTS_FIELD(tg_strided_slice_params, stride),
                                                     TG_INTS_FIELD(tg_strided_slice_params, axes),
                                                     TG_INT_FIELD(tg_strided_slice_params, begin_mask),
                                                     TG_INT_FIELD(tg_strided_slice_params, end_mask),
                                                     TG_INT_FIELD(tg_strided_slice_params, shrink_mask),
                                                     TG_INT_FIELD(tg_strided_slice_params, new_axis_mask),
                                                     TG_INT_FIELD(tg_strided_slice_params, ellipsis_mask),
                                                     TG_BOOL_FIELD(tg_strided_slice_params, end_is_offset),
                                                     {0}};
static const tg_param_info split_fields[] = {TG_INT_FIELD(tg_split_params, axis),
                                             TG_INTS_FIELD(tg_split_params, sizes),
                                             TG_BOOL_FIELD(tg_split_params, uneven),
                                             {0}};
static const tg_param_info unstack_fields[] = {TG_INT_FIELD(tg_unstack_params, axis), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_SLICE, "slice", "any", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1), TG_PARAMS(tg_slice_params, slice_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2),
     .describe = describe_slice,
     .lower = lower_slice},
    {.info = {TG_OP_STRIDED_SLICE, "strided_slice", "any", TG_INPUTS(1, 5), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_strided_slice_params, strided_slice_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2) | TG_INPUT_BIT(3) | TG_INPUT_BIT(4),
     .describe = describe_strided_slice,
     .lower = lower_strided_slice},
    {.info = {TG_OP_SPLIT, "split", "any", TG_INPUTS(1, 3), TG_OUTPUTS(1, INT32_MAX),
              TG_PARAMS(tg_split_params, split_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2),
     .describe = describe_split,
     .lower = lower_split},
    {.info = {TG_OP_UNSTACK, "unstack", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, INT32_MAX),
              TG_PARAMS(tg_unstack_params, unstack_fields)},
     .describe = describe_unstack,
     .lower = lower_unstack},
};

const tg_op_family tg_slice_ops = {ops, TG_COUNT(ops)};
