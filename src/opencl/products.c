/* Conv, matmul and depthwise. */
#include "opencl/windows.h"

enum {
    TILE_ROWS = 16,
    SPLIT_BYTES = TILE_ROWS * TG_CL_TEAM * 4, /* the sums of one team */
    LARGEST_UNROLLED_WINDOW = 25,
    /* With less work than this for each compute unit, a second kernel to compile would not repay its time. */
    WORTH_TUNING = 1 << 23,
};

static bool has_exact_sums(const tg_step *step)
{
    return !tg_type_is_float(step->operands->info.type) && tg_step_output(step)->info.type == TG_S32;
}

/* What products and depthwise share: their packed weights, and the way from a sum to a result. */
static void write_common(tg_cl_compiler *compiler, const tg_cl_stage *stage, const tg_cl_patch *patch,
                         const tg_cl_packing *packing, int64_t width)
{
    const bool in_floats = packing->packed_type == TG_F32 || packing->packed_type == TG_F16;
    const bool exact = has_exact_sums(stage->step);
    const int64_t table = tg_cl_packed_channels(packing) * 4;
    tg_cl_define(compiler, "WEIGHTS", "p%d", (int)tg_cl_add_operand(compiler, stage->weights));
    TG_CL_DEFINE(compiler, {"PANELS", packing->panels}, {"MULTIPLIERS_AT", table}, {"ZEROS_AT", 2 * table},
                 {"TILES_AT", 3 * table}, {"SUMS_ARE_FLOATS", in_floats});
    tg_cl_define(compiler, "SUM", in_floats ? "float" : "uint");
    tg_cl_define(compiler, "AS_SUM", in_floats ? "as_float" : "as_uint");
    tg_cl_define(compiler, "RESULT(sum, multiplier)", "%s(sum)%s", in_floats ? "" : "as_int",
                 packing->is_quantized && !exact ? " * (multiplier)" : "");
    tg_cl_write_window(compiler, stage->step, patch);
    tg_cl_write_finish(
        compiler, stage,
        (tg_cl_results){exact ? TG_S32 : TG_F32, packing->channels, width, patch ? patch->output : NULL});
}

static bool weights_have_zero(const tg_step *step)
{
    const tg_tensor_info *weights = &step->operands[TG_CONV_WEIGHTS].info;
    for (int64_t i = 0; i < (weights->quant.zero_points ? weights->shape[0] : 1); i++)
        if (tg_zero_point_at(weights, i) != (weights->type == TG_U8 ? 128 : 0))
            return true;
    return false;
}

/* The sizes of a product. */
typedef struct product {
    tg_cl_packing packing;
    int64_t problems, rows; /* the rows of each */
    int64_t row_bytes, unit_bytes, steps;
} product;

static product measure(const tg_cl_compiler *compiler, const tg_step *step, const tg_cl_patch *patch)
{
    const int64_t *to = tg_step_output(step)->info.shape, size = tg_cl_element_size(step->operands);
    product p = {.packing = tg_cl_packing_of(compiler, step)};
    p.problems = (int64_t)p.packing.problems[0] * p.packing.problems[1];
    p.rows = patch ? patch->size[0] * patch->size[1] : to[0] * to[1] * to[2];
    if (step->primitive == TG_PRIM_MATMUL)
        p.rows /= p.problems;
    p.row_bytes = (int64_t)p.packing.terms[0] * p.packing.terms[1] * p.packing.terms[2] * size;
    p.unit_bytes = 16 / (int64_t)tg_type_size(p.packing.packed_type) * size;
    p.steps = tg_divide_up(p.row_bytes, p.unit_bytes * (p.packing.together ? 4 : 1));
    return p;
}

static int64_t teams_for(const product *p, tg_cl_tile tile)
{
    return p->problems * tg_divide_up(p->rows, TILE_ROWS * tile.down) * (p->packing.panels / tile.across);
}

int64_t tg_cl_write_product(tg_cl_compiler *compiler, const tg_cl_stage *stage, const tg_cl_patch *patch,
                            tg_cl_tile tile)
{
    const tg_step *step = stage->step;
    const product p = measure(compiler, step, patch);
    const tg_cl_packing *packing = &p.packing;
    const bool is_matmul = step->primitive == TG_PRIM_MATMUL;
    const int64_t size = tg_cl_element_size(step->operands), tap_bytes = packing->terms[2] * size;
    const int64_t row_tiles = tg_divide_up(p.rows, TILE_ROWS * tile.down);
    const int64_t stack = patch || tile.split > 1 ? row_tiles : tg_min(row_tiles, 4);
    const int64_t items = p.problems * tg_round_up(row_tiles, stack) * (packing->panels / tile.across);
    const tg_view *input = patch && patch->input ? patch->input : step->operands;
    tg_cl_define_input(compiler, input, packing->terms[2], p.unit_bytes / size);
    TG_CL_DEFINE(compiler, {"DOWN", tile.down}, {"ACROSS", tile.across}, {"SPLIT", tile.split}, {"STACK", stack},
                 {"ITEMS", items}, {"ROWS", p.rows}, {"PROBLEMS", p.problems}, {"PROBLEM_ROWS", is_matmul ? p.rows : 0},
                 {"PROBLEM_COLUMNS", is_matmul ? 0 : packing->channels}, {"PROBLEM_INPUT", is_matmul ? 0 : tap_bytes},
                 {"TAP_BYTES", tap_bytes}, {"ROW_BYTES", p.row_bytes}, {"UNIT_BYTES", p.unit_bytes}, {"STEPS", p.steps},
                 {"PACKED_TYPE", packing->packed_type}, {"PANEL_UNITS", packing->panel_units},
                 {"TOGETHER", packing->together}, {"UNITS_PER_STEP", packing->together ? 4 : 1},
                 {"WEIGHTS_HAVE_ZERO", packing->is_quantized && weights_have_zero(step)});
    tg_cl_define(compiler, "MULTIPLY", "%s_%s", packing->together ? "together" : "alone",
                 packing->packed_type == TG_S8    ? "bytes"
                 : packing->packed_type == TG_F16 ? "halves"
                                                  : "floats");
    /* Small tiles have the registers to load several steps ahead. */
    const bool is_gathered = tg_cl_piece(input, packing->terms[2], p.unit_bytes / size) < 8;
    tg_cl_define(compiler, "UNROLL_STEPS", "_Pragma(\"unroll %d\")",
                 compiler->device->form != TG_CL_PTX || is_gathered ? 1
                 : tile.down * tile.across <= 2                     ? 4
                                                                    : 2);
    write_common(compiler, stage, patch, packing, 8);
    tg_cl_end_stage(compiler, tg_cl_product_source);
    if (tile.split > 1) {
        compiler->kernel.group_size = tile.split * TG_CL_TEAM;
        compiler->kernel.local_bytes = tile.split * SPLIT_BYTES;
    }
    return items * tile.split * TG_CL_TEAM;
}

static bool wants_short_kernels(const tg_cl_compiler *compiler)
{
    return compiler->device->is_cpu && !compiler->options->always_split;
}

/* The smallest tile, with the terms shared among as many teams as bring their number to `wanted`. */
static tg_cl_tile split_tile(const tg_cl_device *device, const product *p, int64_t wanted)
{
    tg_cl_tile tile = {1, 1, 1};
    const int64_t most = tg_min(device->group_limit / TG_CL_TEAM, device->local_bytes / SPLIT_BYTES);
    while (tile.split * 2 <= most && p->steps >= tile.split * 4 && teams_for(p, tile) * tile.split < wanted)
        tile.split *= 2;
    return tile;
}

/* Lists tiles from the likeliest down. A large one loads less, but there must be enough teams to hide latency, and
 * more of them where each step takes in only one unit. */
static int32_t list_tiles(const tg_cl_compiler *compiler, const product *p, tg_cl_tile *tiles)
{
    static const tg_cl_tile shapes[] = {{2, 2, 1}, {1, 2, 1}, {2, 1, 1}};
    const tg_cl_device *device = compiler->device;
    const bool testing = compiler->options->always_split;
    const int64_t enough = testing ? 1 : device->facts.compute_units * 8;
    int32_t count = 0;
    for (size_t i = 0; i < TG_COUNT(shapes) && !wants_short_kernels(compiler); i++) {
        const tg_cl_tile tile = shapes[i];
        /* Mali and Adreno have 64 registers or so for each work-item. */
        const bool fits = tile.down * tile.across <= (device->form >= TG_CL_DP4A ? 4 : 2);
        if (fits && p->packing.panels % tile.across == 0 && p->rows > TILE_ROWS * (tile.down - 1) &&
            teams_for(p, tile) >= enough)
            tiles[count++] = tile;
    }
    tiles[count++] = split_tile(device, p, testing ? INT64_MAX : enough * (p->packing.together ? 1 : 2));
    return count;
}

static bool is_worth_tuning(const tg_cl_compiler *compiler, const tg_step *step)
{
    const tg_cl_device *device = compiler->device;
    return device->tunes &&
           tg_step_multiply_adds(step) + 32 * tg_step_bytes(step) >= WORTH_TUNING * device->facts.compute_units;
}

void tg_cl_plan_product(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    const product p = measure(compiler, stage->step, NULL);
    tg_cl_pack(compiler, stage, &p.packing);
    if (!tg_cl_add_launch(compiler, stage, 1))
        return;
    tg_cl_tile tiles[8];
    const int32_t count = list_tiles(compiler, &p, tiles);
    /* Tests should meet every tile. */
    const int32_t first = compiler->options->always_split ? (int32_t)((p.rows + p.row_bytes) % count) : 0;
    const int64_t end = tg_min(first + (is_worth_tuning(compiler, stage->step) ? 2 : 1), count);
    for (int32_t i = first; i < end; i++)
        tg_cl_end_kernel(compiler, tg_cl_write_product(compiler, stage, NULL, tiles[i]));
}

static int64_t strips_in(const tg_step *step, const int64_t area[2], tg_cl_strip strip)
{
    return tg_divide_up(area[0], strip.height) * tg_divide_up(area[1], strip.width) *
           tg_divide_up(step->operands->info.shape[3], 4);
}

static bool is_unrolled(const tg_window *window)
{
    return (int64_t)window->y.size * window->x.size <= LARGEST_UNROLLED_WINDOW;
}

/* Neighbours must share inputs, and the weights must fit in registers beside the sums. */
static bool suits(const tg_window *window, tg_cl_strip strip)
{
    const bool rows_overlap = window->y.dilation == 1 && window->y.stride < window->y.size;
    const bool columns_overlap = window->x.dilation == 1 && window->x.stride < window->x.size;
    return is_unrolled(window) && (strip.height == 1 || (rows_overlap && window->y.size * window->x.size <= 9)) &&
           (strip.width == 1 || columns_overlap);
}

static const tg_cl_strip strips[] = {{2, 4}, {1, 7}, {2, 2}, {1, 4}, {1, 2}};

tg_cl_strip tg_cl_choose_strip(const tg_cl_compiler *compiler, const tg_step *step, const int64_t area[2],
                               int64_t images, int64_t wanted)
{
    for (size_t i = 0; i < TG_COUNT(strips) && !wants_short_kernels(compiler); i++)
        if (suits(&step->conv.window, strips[i]) && area[0] % strips[i].height == 0 && area[1] % strips[i].width == 0 &&
            images * strips_in(step, area, strips[i]) >= wanted)
            return strips[i];
    return (tg_cl_strip){1, 1};
}

int64_t tg_cl_write_depthwise(tg_cl_compiler *compiler, const tg_cl_stage *stage, const tg_cl_patch *patch,
                              tg_cl_strip strip)
{
    const tg_step *step = stage->step;
    const tg_cl_packing packing = tg_cl_packing_of(compiler, step);
    const int64_t *to = tg_step_output(step)->info.shape;
    const int64_t items = patch ? strips_in(step, patch->size, strip) : to[0] * strips_in(step, to + 1, strip);
    tg_cl_define_input(compiler, patch && patch->input ? patch->input : step->operands, to[3], 4);
    TG_CL_DEFINE(compiler, {"STRIP_Y", strip.height}, {"STRIP_X", strip.width}, {"ITEMS", items});
    tg_cl_define(compiler, "UNROLL_TAPS", "%s", is_unrolled(&step->conv.window) ? "UNROLL" : "");
    write_common(compiler, stage, patch, &packing, 4);
    tg_cl_end_stage(compiler, tg_cl_depthwise_source);
    return items;
}

void tg_cl_plan_depthwise(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    const tg_step *step = stage->step;
    const tg_cl_packing packing = tg_cl_packing_of(compiler, step);
    tg_cl_pack(compiler, stage, &packing);
    if (!tg_cl_add_launch(compiler, stage, 1))
        return;
    /* On its own, a strip may hang over the edge, and large images do not mind. */
    const int64_t *to = tg_step_output(step)->info.shape;
    const bool testing = compiler->options->always_split;
    const int64_t area[] = {to[1] > 16 || testing ? tg_round_up(to[1], 2) : to[1],
                            to[2] > 16 || (testing && to[2] != 7) ? tg_round_up(to[2], 4) : to[2]};
    const tg_cl_strip first =
        tg_cl_choose_strip(compiler, step, area, to[0], testing ? 1 : compiler->device->facts.compute_units * 512);
    tg_cl_end_kernel(compiler, tg_cl_write_depthwise(compiler, stage, NULL, first));
    if (is_worth_tuning(compiler, step) && first.width * first.height > 4)
        tg_cl_end_kernel(compiler, tg_cl_write_depthwise(compiler, stage, NULL, (tg_cl_strip){first.height, 2}));
}
