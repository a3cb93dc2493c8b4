/* Gives F32 operands to the steps that would otherwise compute on 16-bit floats. */
#include "prim/passes/passes.h"

static bool is_narrow(const tg_step *step, const tg_view *operand)
{
    switch (step->primitive) {
    case TG_PRIM_MAP:
    case TG_PRIM_COPY:
    case TG_PRIM_GATHER:
    case TG_PRIM_HOST: return false;
    default:
        return (operand->info.type == TG_F16 || operand->info.type == TG_BF16) &&
               !(step->primitive == TG_PRIM_RESIZE && step->resize.nearest);
    }
}

static void write_widened(tg_builder *builder, tg_step *step)
{
    tg_view *input = step->operands, *output = tg_step_output(step);
    if (is_narrow(step, input))
        *input = tg_build_recast(builder, input, TG_F32, 0);
    if (!is_narrow(step, output)) {
        tg_build_step(builder, step);
        return;
    }
    const tg_view narrow = *output;
    output->info.type = TG_F32;
    *output = tg_build_tensor(builder, &output->info);
    tg_build_step(builder, step);
    tg_build_convert(builder, output, &narrow);
}

tg_status tg_program_widen(tg_program *program, tg_error *error)
{
    bool needed = false;
    for (size_t i = 0; i < program->step_count; i++) {
        const tg_step *step = &program->steps[i];
        needed |= is_narrow(step, step->operands) || is_narrow(step, tg_step_output(step));
    }
    if (!needed)
        return TG_OK;

    const tg_program old = tg_take_steps(program);
    tg_builder builder = {.program = program, .error = error};
    for (size_t i = 0; i < old.step_count; i++) {
        builder.name = old.steps[i].name;
        write_widened(&builder, &old.steps[i]);
    }
    return builder.status;
}
