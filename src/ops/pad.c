/* Padding. Every cell of the output is written once: from the input, or with the value. */
#include "ops/margins.h"
#include "ops/movement.h"

enum { INPUT, PADDINGS, VALUE, AXES };

/* Padding that is wider than its input repeats it, with a copy for each repeat. */
enum { MAX_REPEATS = 1024 };

static tg_status read_paddings_input(const tg_op_call *call, tg_pad_params *p, tg_error *error)
{
    const tg_tensor_info *info = &call->inputs[PADDINGS];
    const int64_t elements = tg_tensor_elements(info), count = elements / 2;
    const bool rows = info->rank == 2 && info->shape[1] == 2;
    const void *data = NULL;
    TG_TRY(tg_check_class(info, TG_INTEGERS, "the paddings", error));
    TG_REQUIRE((rows || (info->rank == 1 && elements % 2 == 0)) && count <= TG_MAX_RANK,
               "the paddings have shape %s, not two values for each axis", tg_shape_text(info).text);
    TG_TRY(tg_input_data(call, PADDINGS, "the paddings", &data, error));
    p->before.count = p->after.count = (int32_t)count;
    for (int64_t i = 0; i < count; i++) {
        p->before.values[i] = tg_read_integer(info->type, data, rows ? 2 * i : i);
        p->after.values[i] = tg_read_integer(info->type, data, rows ? 2 * i + 1 : count + i);
    }
    return TG_OK;
}

tg_status tg_read_margins(const tg_op_call *call, tg_view *input, tg_margins *m, tg_error *error)
{
    tg_pad_params p = *(const tg_pad_params *)call->params;
    TG_TRY(tg_input_ints(call, AXES, "the axes", &p.axes, error));
    if (tg_has_input(call, PADDINGS))
        TG_TRY(read_paddings_input(call, &p, error));
    const int32_t count = p.axes.count ? p.axes.count : input->info.rank;
    TG_REQUIRE((p.before.count == 0 || p.before.count == count) && (p.after.count == 0 || p.after.count == count),
               "%" PRId32 " paddings before and %" PRId32 " after do not match %" PRId32 " axes", p.before.count,
               p.after.count, count);
    int32_t axes[TG_MAX_RANK];
    TG_TRY(tg_resolve_axes(&p.axes, count, input->info.rank, axes, error));

    *m = (tg_margins){0};
    for (int32_t i = 0; i < count; i++) {
        int64_t before = p.before.count ? p.before.values[i] : 0, after = p.after.count ? p.after.values[i] : 0;
        const int64_t size = input->info.shape[axes[i]];
        /* Cropping may go on into the constant cells on the other side. */
        const int64_t total = tg_saturating_add(tg_saturating_add(before, after), size);
        if (p.mode == TG_PAD_CONSTANT && tg_min(before, after) < -size && total >= 0) {
            before = -size;
            after = total;
        }
        const int64_t kept = tg_saturating_add(size + tg_min(before, 0), tg_min(after, 0));
        TG_REQUIRE(kept >= 0,
                   "paddings %" PRId64 " and %" PRId64 " crop more than the %" PRId64 " cells of axis %" PRId32, before,
                   after, size, axes[i]);
        *input = tg_view_slice(input, axes[i], -tg_min(before, 0), kept, 1);
        m->before[axes[i]] = tg_max(before, 0);
        m->after[axes[i]] = tg_max(after, 0);
    }
    return TG_OK;
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_pad_params *p = call->params;
    tg_view input = tg_view_dense(call->inputs, 0);
    tg_margins m;
    TG_TRY(tg_read_margins(call, &input, &m, error));
    if (tg_has_input(call, VALUE))
        TG_TRY(tg_check_element(&call->inputs[VALUE], &input.info, "the value", error));

    *outputs = input.info;
    int64_t repeats = 1;
    for (int32_t axis = 0; axis < input.info.rank; axis++) {
        const int64_t size = input.info.shape[axis], added = tg_saturating_add(m.before[axis], m.after[axis]);
        if (added == 0)
            continue;
        TG_TRY(tg_check_movable(&input.info, axis, error));
        TG_REQUIRE(size > 0 || p->mode == TG_PAD_CONSTANT, "axis %" PRId32 " is empty, and has no cells to repeat",
                   axis);
        if (size > 1 && p->mode != TG_PAD_CONSTANT && p->mode != TG_PAD_EDGE)
            repeats = tg_saturating_multiply(repeats, tg_saturating_add(added / size, 1));
        outputs->shape[axis] = tg_saturating_add(size, added);
    }
    TG_SUPPORT(repeats <= MAX_REPEATS, "the padding repeats the input %" PRId64 " times, above the limit of %d",
               repeats, MAX_REPEATS);
    return TG_OK;
}

/* The longest run of cells from `at` on, counted from the input's first, that is one slice of the input. */
static tg_view source_run(const tg_view *input, int32_t axis, tg_pad_mode mode, int64_t at, int64_t end)
{
    const int64_t size = input->info.shape[axis];
    if (size == 1)
        return tg_view_slice(input, axis, 0, end - at, 0);
    if (at == 0)
        return *input;
    const int64_t left = (at < 0 ? 0 : end) - at;
    if (mode == TG_PAD_EDGE)
        return tg_view_slice(input, axis, at < 0 ? 0 : size - 1, left, 0);

    const int64_t mirrored = mode == TG_PAD_WRAP ? 0 : mode == TG_PAD_REFLECT ? size - 2 : size;
    const int64_t period = size + mirrored, phase = (at % period + period) % period;
    if (phase < size)
        return tg_view_slice(input, axis, phase, tg_min(size - phase, left), 1);
    return tg_view_slice(input, axis, period - phase - (mode == TG_PAD_SYMMETRIC), tg_min(period - phase, left), -1);
}

/* Pads the axes from `axis` on with the input's own cells. */
static void copy_runs(tg_builder *builder, tg_pad_mode mode, const tg_margins *m, int32_t axis, const tg_view *input,
                      const tg_view *output)
{
    if (axis == input->info.rank) {
        tg_build_copy(builder, input, output);
        return;
    }
    const int64_t end = output->info.shape[axis] - m->before[axis];
    for (int64_t at = -m->before[axis]; at < end;) {
        const tg_view from = source_run(input, axis, mode, at, end);
        const tg_view to = tg_view_slice(output, axis, at + m->before[axis], from.info.shape[axis], 1);
        copy_runs(builder, mode, m, axis + 1, &from, &to);
        at += from.info.shape[axis];
    }
}

static void fill_margin(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view margin)
{
    if (tg_tensor_elements(&margin.info) == 0)
        return;
    if (!tg_has_input(call, VALUE)) {
        tg_build_fill(builder, ((const tg_pad_params *)call->params)->value, &margin);
        return;
    }
    tg_view value = tg_build_reshape(builder, &inputs[VALUE], 0, NULL);
    value = tg_view_broadcast(&value, margin.info.rank, margin.info.shape);
    if (!tg_is_quantized(&value.info) || !tg_is_quantized(&margin.info)) {
        margin = tg_view_stored(&margin);
        value.info.quant = margin.info.quant;
    }
    tg_build_convert(builder, &value, &margin);
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_pad_params *p = call->params;
    tg_view input = inputs[INPUT];
    tg_margins m;
    if (tg_read_margins(call, &input, &m, NULL) != TG_OK)
        return;
    if (tg_same_shape(&input.info, &outputs->info)) {
        tg_set_output(outputs, input);
        return;
    }
    *outputs = tg_build_tensor_like(builder, &outputs->info, &input);
    tg_view inside = *outputs;
    if (p->mode != TG_PAD_CONSTANT) {
        input = tg_view_stored(&input);
        inside = tg_view_stored(&inside);
        copy_runs(builder, p->mode, &m, 0, &input, &inside);
        return;
    }
    for (int32_t axis = 0; axis < input.info.rank; axis++) {
        const int64_t size = input.info.shape[axis];
        fill_margin(builder, call, inputs, tg_view_slice(&inside, axis, 0, m.before[axis], 1));
        fill_margin(builder, call, inputs, tg_view_slice(&inside, axis, m.before[axis] + size, m.after[axis], 1));
        inside = tg_view_slice(&inside, axis, m.before[axis], size, 1);
    }
    tg_build_copy(builder, &input, &inside);
}

static const char *const modes[] = {"constant", "reflect", "symmetric", "edge", "wrap", NULL};

static const tg_param_info pad_fields[] = {
    TG_INTS_FIELD(tg_pad_params, before),      TG_INTS_FIELD(tg_pad_params, after),  TG_INTS_FIELD(tg_pad_params, axes),
    TG_ENUM_FIELD(tg_pad_params, mode, modes), TG_FLOAT_FIELD(tg_pad_params, value), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_PAD, "pad", "any", TG_INPUTS(1, 4), TG_OUTPUTS(1, 1), TG_PARAMS(tg_pad_params, pad_fields)},
     .value_inputs = TG_INPUT_BIT(PADDINGS) | TG_INPUT_BIT(AXES),
     .describe = describe,
     .lower = lower},
};

const tg_op_family tg_pad_ops = {ops, TG_COUNT(ops)};
