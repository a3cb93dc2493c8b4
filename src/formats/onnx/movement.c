/* Operators that rearrange elements, or make tensors from shapes. */
#include "formats/onnx/operator.h"

static tg_value identity(tg_onnx_call *call)
{
    return call->inputs[0];
}

static tg_value reshape(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_reshape(&(tg_reshape_params){.zero_keeps = !tg_onnx_int(call, "allowzero", 0)}));
}

static tg_value flatten(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_flatten(&(tg_flatten_params){tg_onnx_int(call, "axis", 1)}));
}

static tg_value with_axes(tg_onnx_call *call)
{
    const tg_value axes = tg_onnx_attribute_or_input(call, "axes", 1);
    ONNX_REQUIRE(axes != TG_NO_VALUE || call->op->kind == TG_OP_SQUEEZE, "the axes are missing");
    return ONNX_ADD(tg_op_of(call->op->kind, NULL, 0), call->inputs[0], axes);
}

/* Weights keep a scale for each channel through it. */
static tg_value transpose(tg_onnx_call *call)
{
    return tg_onnx_transpose(call, call->inputs[0], tg_onnx_ints(call, "perm"));
}

/* Quantized parts stay so if they go on to be rounded, or if they all have one quantization. */
static tg_value concatenate(tg_onnx_call *call)
{
    const tg_tensor_info first = input_info(call, 0);
    bool any_quantized = false, alike = tg_class_of(&first) == TG_QUANTIZED;
    for (int32_t i = 0; i < call->input_count; i++) {
        const tg_tensor_info part = input_info(call, i);
        ONNX_REQUIRE(has_input(call, i), "input %" PRId32 " is missing", i);
        any_quantized |= tg_is_quantized(&part);
        alike = alike && part.type == first.type && !part.quant.scales && tg_same_quantization(&part, &first);
    }
    call->target = any_quantized ? call->target : NULL;
    for (int32_t i = 0; i < call->input_count && !alike; i++) {
        const tg_tensor_info part = input_info(call, i);
        if (!call->target)
            call->inputs[i] = tg_onnx_dequantized(call, call->inputs[i]);
        else if (tg_class_of(&part) != TG_QUANTIZED)
            call->inputs[i] = ONNX_ADD_AS(call->target, tg_quantize(NULL), call->inputs[i]);
    }
    return tg_onnx_apply(call, tg_concatenate(&(tg_concatenate_params){tg_onnx_int(call, "axis", 0)}));
}

static tg_value split(tg_onnx_call *call)
{
    const int32_t parts = tg_onnx_int(call, "num_outputs", call->output_count);
    ONNX_REQUIRE(parts == call->output_count, "num_outputs is %" PRId32 ", but there are %" PRId32, parts,
                 call->output_count);
    const tg_split_params params = {.axis = tg_onnx_int(call, "axis", 0), .uneven = call->opset >= 18};
    const tg_value sizes = tg_onnx_attribute_or_input(call, "split", 1);
    const tg_value inputs[] = {call->inputs[0], elements_of(call, sizes) ? sizes : TG_NO_VALUE};
    tg_compose_many(&call->to, tg_split(&params), inputs, TG_COUNT(inputs), NULL, call->outputs, (size_t)parts);
    return call->outputs[0];
}

/* Going backwards, a start before the first element takes that element, where NumPy takes none. */
static tg_value clamped_starts(tg_onnx_call *call, tg_value starts, tg_value axes, tg_value steps)
{
    const tg_tensor_info x = input_info(call, 0);
    const int64_t count = elements_of(call, starts);
    if (elements_of(call, steps) != count || count > x.rank ||
        (axes != TG_NO_VALUE && elements_of(call, axes) != count))
        return starts;
    int64_t clamped[TG_MAX_RANK];
    bool changed = false;
    for (int64_t i = 0; i < count; i++) {
        const int64_t size = x.shape[tg_onnx_axis(call, axes == TG_NO_VALUE ? i : integer_at(call, axes, i), x.rank)];
        const int64_t start = integer_at(call, starts, i);
        clamped[i] = integer_at(call, steps, i) < 0 ? tg_max(start, -size) : start;
        changed |= clamped[i] != start;
    }
    return changed ? tg_onnx_constant(call, TG_S64, ONNX_INTS(count), clamped) : starts;
}

static tg_value slice(tg_onnx_call *call)
{
    const tg_value begin = tg_onnx_attribute_or_input(call, "starts", 1);
    const tg_value end = tg_onnx_attribute_or_input(call, "ends", 2),
                   axes = tg_onnx_attribute_or_input(call, "axes", 3);
    const tg_value steps = input_at(call, 4);
    ONNX_REQUIRE(begin != TG_NO_VALUE && end != TG_NO_VALUE, "the starts or the ends are missing");
    return ONNX_ADD(tg_strided_slice(NULL), call->inputs[0], clamped_starts(call, begin, axes, steps), end, steps,
                    axes);
}

static tg_value pad(tg_onnx_call *call)
{
    static const tg_pad_mode modes[] = {TG_PAD_CONSTANT, TG_PAD_REFLECT, TG_PAD_EDGE, TG_PAD_WRAP};
    const tg_pad_params params = {.mode = modes[tg_onnx_choice(call, "mode")],
                                  .value = tg_onnx_float(call, "value", 0)};
    const tg_value paddings = tg_onnx_attribute_or_input(call, "pads", 1);
    ONNX_REQUIRE(paddings != TG_NO_VALUE, "the pads are missing");
    tg_value x = call->inputs[0], value = input_at(call, 2);
    const void *known = data_of(call, value);
    if (elements_of(call, value) == 0 || params.mode != TG_PAD_CONSTANT ||
        (known && elements_of(call, value) == 1 && tg_read_real(info_of(call, value).type, known, 0) == 0))
        value = TG_NO_VALUE;
    /* Of all values, only zero is sure to have a quantized form. */
    if (value != TG_NO_VALUE || params.value != 0)
        x = tg_onnx_dequantized(call, x);
    return ONNX_ADD(tg_pad(&params), x, paddings, value, input_at(call, 3));
}

static tg_value center_crop_pad(tg_onnx_call *call)
{
    const tg_tensor_info x = input_info(call, 0), sizes = input_info(call, 1);
    tg_pad_params params = {.axes = tg_onnx_ints(call, "axes")};
    const int32_t count = params.axes.count ? params.axes.count : x.rank;
    ONNX_REQUIRE(tg_type_is_integer(sizes.type) && tg_tensor_elements(&sizes) == count,
                 "the shape must be %" PRId32 " integers", count);
    params.before.count = params.after.count = count;
    for (int32_t i = 0; i < count; i++) {
        const int32_t axis = tg_onnx_axis(call, params.axes.count ? params.axes.values[i] : i, x.rank);
        const int64_t size = integer_at(call, call->inputs[1], i);
        ONNX_REQUIRE(size >= 0, "size %" PRId64 " is negative", size);
        params.before.values[i] = (size - x.shape[axis]) / 2;
        params.after.values[i] = size - x.shape[axis] - params.before.values[i];
    }
    return ONNX_ADD(tg_pad(&params), call->inputs[0]);
}

static tg_value shape(tg_onnx_call *call)
{
    const tg_shape_params params = {tg_onnx_int(call, "start", 0), tg_onnx_int(call, "end", TG_MAX_RANK)};
    return ONNX_ADD_AS(ONNX_TYPE(TG_S64), tg_shape(&params), call->inputs[0]);
}

static tg_value size(tg_onnx_call *call)
{
    return ONNX_ADD_AS(ONNX_TYPE(TG_S64), tg_size(), call->inputs[0]);
}

static tg_value constant_of_shape(tg_onnx_call *call)
{
    return ONNX_ADD(tg_fill(NULL), call->inputs[0], tg_onnx_attribute_or_input(call, "value", 1));
}

static tg_value eye_like(tg_onnx_call *call)
{
    const tg_tensor_info x = input_info(call, 0);
    ONNX_REQUIRE(x.rank == 2, "the input has shape %s, not that of a matrix", tg_shape_text(&x).text);
    const tg_value rows = tg_onnx_reshape(call, tg_onnx_iota(call, x.shape[0]), ONNX_INTS(x.shape[0], 1));
    const tg_value diagonals = ONNX_ADD(tg_subtract(NULL), tg_onnx_iota(call, x.shape[1]), rows);
    const tg_value ones = ONNX_ADD(tg_equal(), diagonals, tg_onnx_scalar_like(call, rows, tg_onnx_int(call, "k", 0)));
    return tg_onnx_cast(call, ones, tg_onnx_type_attribute(call, "dtype", x.type));
}

static const tg_onnx_op ops[] = {
    {"Identity", identity, .inputs = "x", .traits = TG_ONNX_DECIDES | TG_ONNX_MOVES},
    {"Reshape", reshape, .inputs = "xx", .attributes = "allowzero:b", .traits = TG_ONNX_MOVES},
    {"Flatten", flatten, .inputs = "x", .attributes = "axis:i", .traits = TG_ONNX_MOVES},
    {"Squeeze", with_axes, .inputs = "xo", .attributes = "axes:I", .traits = TG_ONNX_MOVES, .kind = TG_OP_SQUEEZE},
    {"Unsqueeze", with_axes, .inputs = "xo", .attributes = "axes:I", .traits = TG_ONNX_MOVES,
     .kind = TG_OP_EXPAND_DIMS},
    {"Transpose", transpose, .inputs = "x", .attributes = "perm:I", .traits = TG_ONNX_DECIDES | TG_ONNX_MOVES},
    {"Concat", concatenate, .inputs = "x*", .attributes = "axis:i!", .traits = TG_ONNX_DECIDES | TG_ONNX_MOVES},
    {"Split", split, .inputs = "xo", .attributes = "axis:i num_outputs:i split:I", .traits = TG_ONNX_MOVES,
     .more_outputs = INT32_MAX},
    {"Slice", slice, .inputs = "xOOOO", .attributes = "axes:I ends:I starts:I", .traits = TG_ONNX_MOVES},
    {"Expand", tg_onnx_plain, .inputs = "xx", .traits = TG_ONNX_MOVES, .kind = TG_OP_BROADCAST},
    {"Tile", tg_onnx_plain, .inputs = "xx", .traits = TG_ONNX_MOVES, .kind = TG_OP_TILE},
    {"Pad", pad, .inputs = "xooo", .attributes = "mode:<constant|reflect|edge|wrap> pads:I value:f",
     .traits = TG_ONNX_MOVES},
    {"CenterCropPad", center_crop_pad, .inputs = "xX", .attributes = "axes:I", .traits = TG_ONNX_MOVES},
    {"Shape", shape, .inputs = "x", .attributes = "start:i end:i", .traits = TG_ONNX_DECIDES | TG_ONNX_INERT,
     .kind = TG_OP_SHAPE},
    {"Size", size, .inputs = "x", .traits = TG_ONNX_DECIDES | TG_ONNX_INERT, .kind = TG_OP_SIZE},
    {"ConstantOfShape", constant_of_shape, .inputs = "x", .attributes = "value:t"},
    {"Range", tg_onnx_plain, .inputs = "XXX", .attributes = "stash_type:i", .kind = TG_OP_RANGE},
    {"EyeLike", eye_like, .inputs = "x", .attributes = "dtype:T k:i", .traits = TG_ONNX_INERT},
};

const tg_onnx_family tg_onnx_movement_ops = {ops, TG_COUNT(ops)};
