/* Moves 8-bit tensors between signed and unsigned storage, to suit a dot product. Steps that compute do not care how
 * their operands are stored, but steps that only move data do, so the buffers that they join flip together. */
#include "prim/passes/passes.h"

/* A set of buffers that flip together. Only a root's flags count. */
typedef struct component {
    int32_t parent;
    bool pinned, wanted;
} component;

static component *root_of(component *components, int32_t buffer)
{
    while (components[buffer].parent != buffer)
        buffer = components[buffer].parent = components[components[buffer].parent].parent;
    return &components[buffer];
}

static void join(component *components, const tg_step *step)
{
    component *a = root_of(components, step->operands->buffer), *b = root_of(components, tg_step_output(step)->buffer);
    a->parent = b->parent;
    b->pinned |= a->pinned;
}

static tg_type opposite(tg_type type)
{
    return type == TG_U8 ? TG_S8 : TG_U8;
}

static int32_t flipped_zero_point(const tg_view *view)
{
    return view->info.quant.zero_point + (view->info.type == TG_S8 ? 128 : -128);
}

static bool wants_flip(const tg_step *step, tg_type type)
{
    return step->primitive <= TG_PRIM_MATMUL && step->operands[TG_CONV_INPUT].info.type == opposite(type);
}

static void find_components(const tg_program *program, tg_type type, component *components)
{
    const tg_step *end = program->steps + program->step_count;
    for (size_t i = 0; i < program->buffer_count; i++)
        components[i] = (component){.parent = (int32_t)i, .pinned = program->buffers[i].kind != TG_BUFFER_ARENA};
    for (const tg_step *step = program->steps; step < end; step++)
        for (const tg_view *view = step->operands; view < tg_step_output(step) + step->output_count; view++)
            if (tg_view_is_present(view))
                components[view->buffer].pinned |= step->primitive == TG_PRIM_HOST ||
                                                   view->info.type != opposite(type) || view->info.quant.zero_points;

    for (const tg_step *step = program->steps; step < end; step++)
        if (step->primitive == TG_PRIM_GATHER || (step->primitive == TG_PRIM_RESIZE && step->resize.nearest))
            join(components, step);
    /* A copy can turn into a map, so it need not pass a pin on. */
    for (const tg_step *step = program->steps; step < end; step++)
        if (step->primitive == TG_PRIM_COPY && !root_of(components, step->operands->buffer)->pinned &&
            !root_of(components, tg_step_output(step)->buffer)->pinned)
            join(components, step);
    for (const tg_step *step = program->steps; step < end; step++)
        if (wants_flip(step, type))
            root_of(components, step->operands->buffer)->wanted = true;
}

static void flip_operands(tg_step *step, component *components)
{
    for (tg_view *view = step->operands; view < tg_step_output(step) + step->output_count; view++) {
        const component *root = tg_view_is_present(view) ? root_of(components, view->buffer) : NULL;
        if (root && root->wanted && !root->pinned) {
            view->info.quant.zero_point = flipped_zero_point(view);
            view->info.type = opposite(view->info.type);
        }
    }
}

/* Replaces a copy that has flipped on one side only. */
static void write_flipping_copy(tg_builder *builder, tg_view from, tg_view to)
{
    from.info.quant = (tg_quantization){.scale = 1, .zero_point = from.info.type == TG_U8 ? 128 : 0};
    to.info.quant = (tg_quantization){.scale = 1, .zero_point = flipped_zero_point(&from)};
    const void *fill = tg_program_constant(builder->program, &from);
    if (fill && tg_view_distinct_elements(&from) == 1) {
        const int64_t centred = tg_read_integer(from.info.type, fill, 0) - from.info.quant.zero_point;
        from = tg_build_filled(builder, &to.info, (double)(centred + to.info.quant.zero_point));
    }
    tg_build_convert(builder, &from, &to);
}

tg_status tg_program_store_bytes_as(tg_program *program, tg_type type, tg_error *error)
{
    bool needed = false;
    for (size_t i = 0; i < program->step_count; i++)
        needed |= wants_flip(&program->steps[i], type);
    if (!needed)
        return TG_OK;
    component *components = TG_NEW(program->region, component, program->buffer_count);
    TG_ALLOCATED(components);
    find_components(program, type, components);

    const tg_program old = tg_take_steps(program);
    tg_builder builder = {.program = program, .error = error};
    tg_view converted[2] = {
        0}; /* the latest of the program's inputs, before and after; the next step may want it too */
    for (tg_step *step = old.steps; step < old.steps + old.step_count; step++) {
        tg_view *input = step->operands;
        builder.name = step->name;
        flip_operands(step, components);
        if (wants_flip(step, type)) {
            if (program->buffers[input->buffer].kind != TG_BUFFER_INPUT || !tg_view_is_present(converted) ||
                !tg_view_same_place(converted, input) || !tg_same_quantization(&converted->info, &input->info)) {
                converted[0] = *input;
                converted[1] = tg_build_recast(&builder, input, type, flipped_zero_point(input));
            }
            *input = converted[1];
        }
        if (step->primitive == TG_PRIM_COPY && input->info.type != tg_step_output(step)->info.type)
            write_flipping_copy(&builder, *input, *tg_step_output(step));
        else
            tg_build_step(&builder, step);
    }
    return builder.status;
}
