/* Dynamic-range models multiply floats by 8-bit weights. As 16-bit integers those products run at twice the rate, and
 * the weights take half the cache. So each row of a large product's input is scaled to fill 16 bits, and its result is
 * scaled back. That is at least eight times as fine as the 8 bits with which such models are meant to run. */
#include <float.h>

#include "prim/passes/passes.h"

enum {
    LEAST_AMPLITUDE = 2047,
    LEAST_REUSE = 80, /* the weights for each channel in or out, that repay the passes over it */

    /* A product that has neither this many weights nor this many multiply-adds is quick as it is. */
    MANY_WEIGHTS = 1 << 16,
    MANY_PRODUCTS = 1 << 23,
};

/* The largest input with which no sum passes 32 bits. */
static int64_t amplitude_for(const tg_tensor_info *weights)
{
    const int64_t largest =
        weights->quant.zero_point == 0 && !weights->quant.zero_points && weights->type == TG_S8 ? -INT8_MIN : UINT8_MAX;
    return tg_min(INT32_MAX / largest / (tg_tensor_elements(weights) / weights->shape[0]), INT16_MAX);
}

/* The input as [rows, values]. A pixel is a row of its own if no window joins it with others, and else an image is. */
static bool find_rows(const tg_step *step, tg_view *rows, tg_tensor_info *peaks)
{
    const tg_view *input = &step->operands[TG_CONV_INPUT];
    const int64_t *from = input->info.shape, *to = tg_step_output(step)->info.shape;
    const tg_window *window = &step->conv.window;
    const bool pointwise = window->y.size * window->x.size == 1 && window->y.before + window->x.before == 0 &&
                           window->y.stride * window->x.stride == 1 && from[1] == to[1] && from[2] == to[2];
    *peaks = (tg_tensor_info){
        .type = TG_F32, .rank = 4, .shape = {from[0], pointwise ? from[1] : 1, pointwise ? from[2] : 1, 1}};
    const int64_t count = tg_tensor_elements(peaks);
    return tg_view_reshape(input, 2, (int64_t[]){count, tg_tensor_elements(&input->info) / count}, rows) &&
           tg_view_has_unit_stride(rows);
}

static bool gains(const tg_program *program, const tg_step *step, int64_t most_pixels)
{
    if (step->primitive != TG_PRIM_CONV || step->operands[TG_CONV_INPUT].info.type != TG_F32)
        return false;
    const tg_view *weights = &step->operands[TG_CONV_WEIGHTS];
    const int64_t count = tg_tensor_elements(&weights->info), products = tg_step_multiply_adds(step);
    const int64_t channels = step->operands[TG_CONV_INPUT].info.shape[3] + weights->info.shape[0];
    return tg_type_is_byte(weights->info.type) && tg_program_constant(program, weights) &&
           count / channels >= LEAST_REUSE && (count >= MANY_WEIGHTS || products >= MANY_PRODUCTS) &&
           products / count <= most_pixels && amplitude_for(&weights->info) >= LEAST_AMPLITUDE &&
           find_rows(step, &(tg_view){0}, &(tg_tensor_info){0});
}

static tg_view build_extremes(tg_builder *builder, const tg_view *rows, tg_reduce_function function,
                              const tg_tensor_info *info)
{
    const tg_view result = tg_build_tensor(builder, info);
    const tg_view column = tg_build_reshape(builder, &result, 2, (int64_t[]){rows->info.shape[0], 1});
    tg_build_reduce_step(builder, tg_view_insert_axis(rows, 2, 1), column, (tg_reduce_step){function, 1});
    return result;
}

/* What one step of each row's integers stands for. It has a reciprocal even for a row of zeros. */
static tg_view build_units(tg_builder *builder, const tg_step *step)
{
    tg_view rows;
    tg_tensor_info info;
    find_rows(step, &rows, &info);
    const tg_view low = build_extremes(builder, &rows, TG_REDUCE_MIN, &info);
    const tg_view high = build_extremes(builder, &rows, TG_REDUCE_MAX, &info), units = tg_build_tensor(builder, &info);
    tg_map_builder map = {.builder = builder};
    const int32_t depth = tg_map_unary(&map, TG_MAP_NEGATE, tg_map_load(&map, &low, TG_F32));
    const int32_t peak = tg_map_binary(&map, TG_MAP_MAX, depth, tg_map_load(&map, &high, TG_F32));
    const float amplitude = (float)amplitude_for(&step->operands[TG_CONV_WEIGHTS].info);
    tg_map_store(&map, tg_map_scale(&map, peak, 1 / amplitude), (tg_bounds){FLT_MIN, INFINITY}, &units);
    return units;
}

static void write_scaled(tg_builder *builder, const tg_step *step)
{
    const tg_view *input = &step->operands[TG_CONV_INPUT], *bias = &step->operands[TG_CONV_BIAS];
    const tg_view *output = tg_step_output(step), units = build_units(builder, step);
    tg_tensor_info integers = input->info;
    integers.type = TG_S16;
    const tg_view absent = {0};
    tg_view operands[] = {tg_build_tensor(builder, &integers), step->operands[TG_CONV_WEIGHTS], absent,
                          tg_build_tensor(builder, &output->info)};
    tg_map_builder map = {.builder = builder};
    const int32_t one = tg_map_float(&map, 1);
    const int32_t factor = tg_map_binary(&map, TG_MAP_DIVIDE, one, tg_map_load(&map, &units, TG_F32));
    tg_map_store(&map, tg_map_binary(&map, TG_MAP_MULTIPLY, tg_map_load(&map, input, TG_F32), factor), TG_UNBOUNDED,
                 &operands[TG_CONV_INPUT]);

    tg_step product = *step;
    product.operands = operands;
    product.bounds = TG_UNBOUNDED;
    tg_build_step(builder, &product);

    map = (tg_map_builder){.builder = builder};
    const int32_t sums = tg_map_load(&map, tg_step_output(&product), TG_F32), unit = tg_map_load(&map, &units, TG_F32);
    const int32_t result = tg_view_is_present(bias)
                               ? tg_map_ternary(&map, TG_MAP_FMA, sums, unit, tg_map_load(&map, bias, TG_F32))
                               : tg_map_binary(&map, TG_MAP_MULTIPLY, sums, unit);
    tg_map_store(&map, result, step->bounds, output);
}

tg_status tg_program_quantize_inputs(tg_program *program, int64_t most_pixels, tg_error *error)
{
    bool needed = false;
    for (size_t i = 0; i < program->step_count; i++)
        needed |= gains(program, &program->steps[i], most_pixels);
    if (!needed)
        return TG_OK;

    const tg_program old = tg_take_steps(program);
    tg_builder builder = {.program = program, .error = error};
    for (const tg_step *step = old.steps; step < old.steps + old.step_count; step++) {
        builder.name = step->name;
        if (gains(program, step, most_pixels))
            write_scaled(&builder, step);
        else
            tg_build_step(&builder, step);
    }
    return builder.status;
}
