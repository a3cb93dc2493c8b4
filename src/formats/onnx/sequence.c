/* Sequences inside a model, as PyTorch writes the lists of a script. One is held as its tensors stacked along a new
 * first axis, so they must have one shape. The parts of a split need not, if they are only picked by number. */
#include "formats/onnx/operator.h"
#include "formats/onnx/reader.h"

static tg_value empty(tg_onnx_call *call)
{
    return tg_onnx_filled(call, tg_onnx_type_attribute(call, "dtype", TG_F32), ONNX_INTS(0), 0);
}

static tg_value construct(tg_onnx_call *call)
{
    const tg_tensor_info first = input_info(call, 0);
    for (int32_t i = 1; i < call->input_count; i++) {
        const tg_tensor_info other = input_info(call, i);
        ONNX_SUPPORT(tg_same_shape(&first, &other), "a sequence cannot hold the different shapes %s and %s",
                     tg_shape_text(&first).text, tg_shape_text(&other).text);
    }
    return tg_onnx_apply(call, tg_stack(NULL));
}

static tg_value length(tg_onnx_call *call)
{
    const int64_t count = input_info(call, 0).shape[0];
    return tg_onnx_constant(call, TG_S64, (tg_ints){0}, &count);
}

static tg_value element(tg_onnx_call *call)
{
    const tg_value position = tg_onnx_reshape(call, call->inputs[1], (tg_ints){0});
    return ONNX_ADD(tg_gather(&(tg_gather_params){.from_end = true}), call->inputs[0], position);
}

/* Puts `added`, if there is one, at the position that an input gives, and else takes out what is there. */
static tg_value splice(tg_onnx_call *call, int32_t position_input, tg_value added)
{
    const int64_t count = input_info(call, 0).shape[0], removed = added == TG_NO_VALUE;
    const double given = tg_onnx_number(call, position_input, (double)(count - removed));
    ONNX_REQUIRE(given >= (double)-count && given <= (double)(count - removed) && count >= removed,
                 "position %g is outside a sequence of %" PRId64, given, count);
    if (count == 0)
        return added;
    const int64_t position = (int64_t)given + (given < 0 ? count : 0);
    const tg_value before = tg_onnx_slice(call, call->inputs[0], 0, 0, position);
    const tg_value after = tg_onnx_slice(call, call->inputs[0], 0, position + removed, count - position - removed);
    return removed ? ONNX_ADD(tg_concatenate(NULL), before, after)
                   : ONNX_ADD(tg_concatenate(NULL), before, added, after);
}

static tg_value insert(tg_onnx_call *call)
{
    const tg_tensor_info sequence = input_info(call, 0), given = input_info(call, 1);
    const tg_tensor_info held = tg_shaped(sequence, (int32_t)tg_max(sequence.rank - 1, 0), sequence.shape + 1);
    ONNX_SUPPORT(sequence.shape[0] == 0 || tg_same_shape(&held, &given),
                 "a sequence cannot hold the different shapes %s and %s", tg_shape_text(&held).text,
                 tg_shape_text(&given).text);
    return splice(call, 2, ONNX_ADD(tg_expand_dims(&(tg_expand_dims_params){ONNX_INTS(0)}), call->inputs[1]));
}

static tg_value erase(tg_onnx_call *call)
{
    return splice(call, 1, TG_NO_VALUE);
}

/* PyTorch unbinds with a size of 1, and ONNX Runtime then heeds `keepdims`. */
static bool unbinds(const tg_onnx_call *call)
{
    return !tg_onnx_int(call, "keepdims", 1) && input_info(call, 1).rank == 0 &&
           (!has_input(call, 1) || integer_at(call, call->inputs[1], 0) == 1);
}

/* Takes the inputs of a split and a position. */
static tg_value part_of_split(tg_onnx_call *call)
{
    const tg_tensor_info x = input_info(call, 0);
    const int32_t axis = tg_onnx_axis(call, tg_onnx_int(call, "axis", 0), x.rank);
    const tg_value sizes = call->inputs[1];
    const bool listed = info_of(call, sizes).rank > 0;
    const int64_t length = x.shape[axis], step = listed ? 1 : integer_at(call, sizes, 0);
    ONNX_REQUIRE(step > 0, "parts cannot have size %" PRId64, step);
    const int64_t count = listed ? elements_of(call, sizes) : length / step + (length % step > 0);
    const double given = tg_onnx_number(call, 2, 0);
    ONNX_REQUIRE(given >= (double)-count && given < (double)count, "position %g is outside a sequence of %" PRId64,
                 given, count);
    const int64_t position = (int64_t)given + (given < 0 ? count : 0);

    int64_t begin = position * step, size = tg_min(step, length - begin), total = 0;
    for (int64_t i = 0; listed && i < count; i++) {
        const int64_t part = integer_at(call, sizes, i);
        ONNX_REQUIRE(part >= 0 && part <= length - total && (i + 1 < count || part == length - total),
                     "the parts do not add up to the length %" PRId64, length);
        begin = i == position ? total : begin;
        size = i == position ? part : size;
        total += part;
    }
    const tg_value part = tg_onnx_slice(call, call->inputs[0], axis, begin, size);
    return unbinds(call) ? ONNX_ADD(tg_squeeze(&(tg_squeeze_params){ONNX_INTS(axis)}), part) : part;
}

static tg_value split(tg_onnx_call *call)
{
    if (call->node->outputs[0] && call->node->outputs[0]->uses == 0)
        return empty(call);
    const tg_tensor_info x = input_info(call, 0);
    const int32_t axis = tg_onnx_axis(call, tg_onnx_int(call, "axis", 0), x.rank);

    const int64_t listed = elements_of(call, input_at(call, 1)),
                  size = listed ? integer_at(call, call->inputs[1], 0) : 1;
    if (unbinds(call))
        return tg_onnx_move_axis(call, call->inputs[0], axis, 0);
    bool equal =
        size > 0 && x.shape[axis] % size == 0 && (input_info(call, 1).rank == 0 || listed == x.shape[axis] / size);
    for (int64_t i = 1; i < listed; i++)
        equal &= integer_at(call, call->inputs[1], i) == size;
    ONNX_SUPPORT(equal, "a sequence cannot hold parts of different sizes");
    const tg_frame_params parts = {.axis = axis};
    const tg_value step = tg_onnx_constant(call, TG_S64, (tg_ints){0}, &size);
    return tg_onnx_move_axis(call, ONNX_ADD(tg_frame(&parts), call->inputs[0], step, step), axis, 0);
}

static tg_value join(tg_onnx_call *call)
{
    const bool stacks = tg_onnx_int(call, "new_axis", 0) != 0;
    const int32_t axis = tg_onnx_axis(call, tg_onnx_int(call, "axis", 0), input_info(call, 0).rank - !stacks);
    const tg_value stacked = tg_onnx_move_axis(call, call->inputs[0], 0, axis);
    return stacks ? stacked : tg_onnx_merge_axes(call, stacked, axis);
}

tg_status tg_onnx_bypass_sequence(tg_region *region, tg_onnx_node *node, tg_error *error)
{
    static const tg_onnx_op direct = {.name = "SequenceAt", .translate = part_of_split, .inputs = "xXX"};
    if (node->op->translate != element || !node->inputs[1]->tensor || !node->outputs[0])
        return TG_OK;
    tg_onnx_value *sequence = node->inputs[0];
    const tg_onnx_node *source = sequence->producer;
    if (!source || !source->op || source->op->translate != split || !tg_onnx_input(source, 0) ||
        !tg_onnx_input(source, 1) || sequence->depth != node->outputs[0]->depth)
        return TG_OK;
    tg_onnx_value *const inputs[] = {source->inputs[0], source->inputs[1], node->inputs[1]};
    node->inputs = tg_region_copy(region, inputs, sizeof inputs);
    TG_ALLOCATED(node->inputs);
    node->input_count = TG_COUNT(inputs);
    node->attributes = source->attributes;
    node->attribute_count = source->attribute_count;
    node->op = &direct;
    sequence->uses--;
    inputs[0]->uses++;
    inputs[1]->uses++;
    return TG_OK;
}

static const tg_onnx_op ops[] = {
    {"SequenceEmpty", empty, .inputs = "", .attributes = "dtype:T", .traits = TG_ONNX_LISTS},
    {"SequenceConstruct", construct, .inputs = "x*", .traits = TG_ONNX_LISTS},
    {"SequenceInsert", insert, .inputs = "xxO", .traits = TG_ONNX_LISTS},
    {"SequenceErase", erase, .inputs = "xO", .traits = TG_ONNX_LISTS},
    {"SplitToSequence", split, .inputs = "xO", .attributes = "axis:i keepdims:b", .traits = TG_ONNX_LISTS},
    {"SequenceLength", length, .inputs = "x"},
    {"SequenceAt", element, .inputs = "xx"},
    {"ConcatFromSequence", join, .inputs = "x", .attributes = "axis:i! new_axis:b"},
};

const tg_onnx_family tg_onnx_sequence_ops = {ops, TG_COUNT(ops)};
