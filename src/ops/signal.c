/* Fourier transforms, frames and complex numbers. */
#include "ops/fft.h"
#include "ops/movement.h"

/* The axes of a transform, each with its length. */
typedef struct transform {
    int32_t count;
    int32_t axes[TG_MAX_RANK];
    int64_t lengths[TG_MAX_RANK];
    bool inverse, real;
} transform;

static tg_status read_transform(const tg_op_call *call, transform *t, tg_error *error)
{
    tg_fft_params p = *(const tg_fft_params *)call->params;
    const tg_tensor_info *input = call->inputs;
    TG_TRY(tg_input_ints(call, 1, "the lengths", &p.lengths, error));
    TG_TRY(tg_input_ints(call, 2, "the axes", &p.axes, error));
    if (p.axes.count == 0) {
        p.axes.count = (int32_t)tg_max(p.lengths.count, 1);
        for (int32_t i = 0; i < p.axes.count; i++)
            p.axes.values[i] = i - p.axes.count;
    }
    *t = (transform){.count = p.axes.count, .inverse = p.inverse, .real = call->kind == TG_OP_REAL_FFT};
    TG_TRY(tg_resolve_axes(&p.axes, p.lengths.count ? p.lengths.count : t->count, input->rank, t->axes, error));
    for (int32_t i = 0; i < t->count; i++) {
        const int64_t size = input->shape[t->axes[i]];
        const bool one_sided = t->real && t->inverse && i == t->count - 1;
        t->lengths[i] = p.lengths.count ? p.lengths.values[i] : one_sided ? 2 * (size - 1) : size;
        TG_REQUIRE(t->lengths[i] >= 1, "length %" PRId64 " on axis %" PRId32 " is less than 1", t->lengths[i],
                   t->axes[i]);
        TG_SUPPORT(t->lengths[i] <= TG_MAX_FFT_LENGTH, "length %" PRId64 " is above the limit of %d", t->lengths[i],
                   TG_MAX_FFT_LENGTH);
    }
    return TG_OK;
}

static tg_status check_type(const tg_tensor_info *input, tg_type type, tg_error *error)
{
    TG_SUPPORT(input->type == type, "the input is %s, but must be %s", tg_type_text(input).text, tg_type_name(type));
    return TG_OK;
}

static tg_status describe_fft(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    transform t;
    TG_TRY(read_transform(call, &t, error));
    const bool from_reals = t.real ? !t.inverse : call->inputs->type == TG_F32;
    TG_TRY(check_type(call->inputs, from_reals ? TG_F32 : TG_COMPLEX64, error));
    *outputs = tg_retyped(call->inputs, t.real && t.inverse ? TG_F32 : TG_COMPLEX64);
    for (int32_t i = 0; i < t.count; i++)
        outputs->shape[t.axes[i]] = t.real && !t.inverse && i == t.count - 1 ? t.lengths[i] / 2 + 1 : t.lengths[i];
    return TG_OK;
}

/* The real axis is the last one listed: it goes first on the way to a spectrum, and last on the way back. */
static void lower_fft(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    transform t;
    if (read_transform(call, &t, NULL) != TG_OK)
        return;
    const int32_t last = inputs->info.rank - 1;
    tg_view view = *inputs;
    for (int32_t step = 0; step < t.count; step++) {
        const int32_t i = t.inverse ? step : t.count - 1 - step;
        const bool real = t.real && i == t.count - 1;
        if (t.lengths[i] == 1 && view.info.shape[t.axes[i]] == 1 && view.info.type == TG_COMPLEX64 && !real)
            continue;
        view = tg_view_move_axis(&view, t.axes[i], last);
        view = tg_build_fft(builder, &view, t.lengths[i], t.inverse, real);
        view = tg_view_move_axis(&view, last, t.axes[i]);
    }
    tg_set_output(outputs, view);
}

static tg_status framed(const tg_op_call *call, const tg_view *input, tg_view *output, tg_error *error)
{
    const tg_frame_params *p = call->params;
    int64_t size = p->size, step = p->step;
    int32_t axis = 0;
    TG_TRY(tg_input_int(call, 1, "the size", &size, error));
    TG_TRY(tg_input_int(call, 2, "the step", &step, error));
    TG_TRY(tg_check_rank(&input->info, 1, TG_MAX_RANK - 1, "the input", error));
    TG_TRY(tg_check_axis(p->axis, input->info.rank, &axis, error));
    TG_TRY(tg_check_movable(&input->info, axis, error));
    TG_REQUIRE(size >= 1 && step >= 1, "size %" PRId64 " and step %" PRId64 " must be at least 1", size, step);
    const int64_t length = input->info.shape[axis];
    *output = tg_view_slice(input, axis, 0, length < size ? 0 : (length - size) / step + 1, step);
    *output = tg_view_insert_axis(output, axis + 1, size);
    output->stride[axis + 1] = input->stride[axis];
    return TG_OK;
}

static tg_status describe_frame(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return tg_describe_view(framed, call, outputs, error);
}

static void lower_frame(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    tg_lower_view(framed, call, inputs, outputs);
}

/* The real parts of a complex view as F32, or with `part` 1 the imaginary ones. */
static tg_view part_of(const tg_view *complex, int64_t part)
{
    tg_view view = *complex;
    view.info.type = TG_F32;
    view.offset += part * (int64_t)sizeof(float);
    for (int32_t axis = 0; axis < view.info.rank; axis++)
        view.stride[axis] *= 2;
    return view;
}

static tg_view pairs_of(const tg_view *complex)
{
    const tg_view real = part_of(complex, 0);
    tg_view pairs = tg_view_insert_axis(&real, real.info.rank, 2);
    pairs.stride[real.info.rank] = 1;
    return pairs;
}

static tg_status taken_apart(const tg_op_call *call, const tg_view *input, tg_view *output, tg_error *error)
{
    TG_TRY(check_type(&input->info, TG_COMPLEX64, error));
    TG_TRY(tg_check_rank(&input->info, 0, TG_MAX_RANK - (call->kind == TG_OP_AS_PAIRS), "the input", error));
    *output = call->kind == TG_OP_AS_PAIRS ? pairs_of(input) : part_of(input, call->kind == TG_OP_IMAGINARY_PART);
    return TG_OK;
}

static tg_status describe_part(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return tg_describe_view(taken_apart, call, outputs, error);
}

static void lower_part(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    tg_lower_view(taken_apart, call, inputs, outputs);
}

/* In units of the larger part, so that no square overflows or vanishes. */
static void lower_magnitude(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    const tg_view real = part_of(inputs, 0), imaginary = part_of(inputs, 1);
    tg_map_builder map = {.builder = builder};
    const int32_t x = tg_map_load(&map, &real, TG_F32), y = tg_map_load(&map, &imaginary, TG_F32);
    *outputs = tg_map_output(&map, &outputs->info);
    tg_map_store(&map, tg_map_binary(&map, TG_MAP_HYPOT, x, y), TG_UNBOUNDED, outputs);
}

static tg_status describe_as_complex(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    TG_TRY(check_type(input, TG_F32, error));
    TG_REQUIRE(input->rank >= 1 && input->shape[input->rank - 1] == 2, "shape %s does not end in pairs",
               tg_shape_text(input).text);
    *outputs = tg_shaped(tg_retyped(input, TG_COMPLEX64), input->rank - 1, input->shape);
    return TG_OK;
}

/* A copy, because the input need not be aligned to whole pairs. */
static void lower_as_complex(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    *outputs = tg_build_tensor(builder, &outputs->info);
    const tg_view pairs = pairs_of(outputs);
    tg_build_copy(builder, inputs, &pairs);
}

static tg_status describe_atan2(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    TG_TRY(tg_check_class(&call->inputs[0], TG_FLOATS, "y", error));
    TG_TRY(tg_check_class(&call->inputs[1], TG_FLOATS, "x", error));
    *outputs = call->inputs[0];
    return tg_broadcast_shape(outputs, &call->inputs[1], error);
}

static void lower_atan2(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    tg_map_builder map = {.builder = builder};
    const int32_t y = tg_map_load(&map, &inputs[0], TG_F32), x = tg_map_load(&map, &inputs[1], TG_F32);
    *outputs = tg_map_output(&map, &outputs->info);
    tg_map_store(&map, tg_map_binary(&map, TG_MAP_ATAN2, y, x), TG_UNBOUNDED, outputs);
}

static const tg_param_info fft_fields[] = {TG_INTS_FIELD(tg_fft_params, axes),
                                           TG_INTS_FIELD(tg_fft_params, lengths),
                                           TG_BOOL_FIELD(tg_fft_params, inverse),
                                           {0}};
static const tg_param_info frame_fields[] = {
    TG_INT_FIELD(tg_frame_params, axis), TG_INT_FIELD(tg_frame_params, size), TG_INT_FIELD(tg_frame_params, step), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_FFT, "fft", "float32, complex64", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_fft_params, fft_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2),
     .describe = describe_fft,
     .lower = lower_fft},
    {.info = {TG_OP_REAL_FFT, "real_fft", "float32, complex64", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_fft_params, fft_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2),
     .describe = describe_fft,
     .lower = lower_fft},
    {.info = {TG_OP_FRAME, "frame", "any", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1), TG_PARAMS(tg_frame_params, frame_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2),
     .describe = describe_frame,
     .lower = lower_frame},
    {.info = {TG_OP_MAGNITUDE, "magnitude", "complex64", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_part,
     .lower = lower_magnitude},
    {.info = {TG_OP_REAL_PART, "real_part", "complex64", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_part,
     .lower = lower_part},
    {.info = {TG_OP_IMAGINARY_PART, "imaginary_part", "complex64", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_part,
     .lower = lower_part},
    {.info = {TG_OP_AS_COMPLEX, "as_complex", "float32", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_as_complex,
     .lower = lower_as_complex},
    {.info = {TG_OP_AS_PAIRS, "as_pairs", "complex64", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_part,
     .lower = lower_part},
    {.info = {TG_OP_ATAN2, "atan2", "float", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1)},
     .describe = describe_atan2,
     .lower = lower_atan2},
};

const tg_op_family tg_signal_ops = {ops, TG_COUNT(ops)};
