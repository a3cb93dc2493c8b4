/* The resize primitive. It resizes input rows across, keeps the latest few, and blends them into output rows. */
#include "cpu/resize.h"

#include <string.h>

enum { TILE_FLOATS = 2048, SLACK = TG_WIDEST_VECTOR, BAND_ROWS = 8, SHORT_ROW_BYTES = 16384 };

typedef struct resize_plan {
    const tg_cpu_unit *unit;
    const tg_resize_step *resize;
    const tg_view *input, *output;
    int64_t channels;

    const int64_t *offsets; /* for nearest: of each column's pixel */
    tg_resize_tile *tiles;
    int64_t tile_count;
    bool stores_itself;               /* whether the second pass can write the output's type */
    int64_t input_floats, row_floats; /* the room for a tile's rows */
} resize_plan;

/* A call's scratch memory. */
typedef struct workspace {
    float *input, *output, *kept;
    int64_t *kept_row; /* for each kept row, which of all N * H it is */
    const float **taps;
} workspace;

static char *row_of(const tg_view *view, char *data, int64_t image, int64_t y)
{
    return data + image * tg_byte_stride(view, 0) + y * tg_byte_stride(view, 1);
}

static tg_status run_nearest(const void *state, const tg_cpu_call *call)
{
    const resize_plan *plan = state;
    const int32_t *sources = plan->resize->y.index;
    const int64_t *shape = plan->output->info.shape, stride = tg_byte_stride(plan->output, 2);
    const int64_t cell = plan->channels * (int64_t)tg_type_size(plan->input->info.type);
    for (int64_t row = call->rows.begin; row < call->rows.end; row++) {
        const int64_t image = row / shape[1], y = row % shape[1];
        char *to = row_of(plan->output, call->data[1], image, y);
        if (row > call->rows.begin && y > 0 && sources[y] == sources[y - 1] && stride == cell)
            plan->unit->copy_run(to, to - tg_byte_stride(plan->output, 1), shape[2] * cell);
        else
            plan->unit->pick(to, stride, row_of(plan->input, call->data[0], image, sources[y]), plan->offsets, shape[2],
                             cell);
    }
    return TG_OK;
}

static void resize_across(const resize_plan *plan, const tg_resize_tile *tile, float *to, const char *row, float *stage)
{
    const tg_coding coding = tg_coding_of(plan->input);
    const int64_t stride = tg_byte_stride(plan->input, 2);
    row += tile->inputs.begin * stride;
    if (tile->staged)
        tg_convert_runs(plan->unit->read_floats, &coding, stage, plan->channels * 4, row, stride,
                        tile->inputs.end - tile->inputs.begin, plan->channels,
                        plan->input->stride[2] == plan->channels);
    plan->unit->resize_across(tile, to, tile->staged ? (const char *)stage : row);
}

/* Points the workspace's taps at the rows that output row `y` needs, making those that are not kept. */
static void fetch_taps(const resize_plan *plan, const tg_resize_tile *tile, const workspace *work, char *data,
                       int64_t image, int64_t y)
{
    const int32_t taps = plan->resize->y.taps, *index = plan->resize->y.index + y * taps;
    const int64_t base = image * plan->input->info.shape[1];
    for (int32_t tap = 0; tap < taps; tap++) {
        const int32_t slot = index[tap] % taps;
        if (work->kept_row[slot] != base + index[tap]) {
            work->kept_row[slot] = base + index[tap];
            resize_across(plan, tile, work->kept + slot * plan->row_floats,
                          row_of(plan->input, data, image, index[tap]), work->input);
        }
        work->taps[tap] = work->kept + slot * plan->row_floats;
    }
}

static void resize_tile(const resize_plan *plan, const tg_resize_tile *tile, const workspace *work,
                        const tg_cpu_call *call)
{
    const tg_resize_axis *down = &plan->resize->y;
    const tg_coding coding = tg_coding_of(plan->output);
    const int64_t height = plan->output->info.shape[1], stride = tg_byte_stride(plan->output, 2);
    const int64_t width = tile->outputs.end - tile->outputs.begin;
    const bool dense = plan->output->stride[2] == plan->channels || width == 1, direct = dense && plan->stores_itself;
    const tg_coding floats = {.type = TG_F32};
    memset(work->kept_row, -1, (size_t)down->taps * sizeof *work->kept_row);
    for (int64_t row = call->rows.begin; row < call->rows.end; row++) {
        const int64_t image = row / height, y = row % height;
        char *to = row_of(plan->output, call->data[1], image, y) + tile->outputs.begin * stride;
        fetch_taps(plan, tile, work, call->data[0], image, y);
        const tg_resize_rows rows = {work->taps, down->weight + y * down->taps, down->taps, width * plan->channels};
        plan->unit->resize_down(&rows, direct ? to : (char *)work->output, direct ? &coding : &floats);
        if (!direct)
            tg_convert_runs(plan->unit->write_floats, &coding, to, stride, work->output, plan->channels * 4, width,
                            plan->channels, dense);
    }
}

static tg_status run_blend(const void *state, const tg_cpu_call *call)
{
    const resize_plan *plan = state;
    const int32_t taps = plan->resize->y.taps;
    workspace work = {.input = call->scratch};
    work.output = work.input + plan->input_floats;
    work.kept = work.output + plan->row_floats;
    work.kept_row = (int64_t *)(work.kept + taps * plan->row_floats);
    work.taps = (const float **)(work.kept_row + taps);
    for (int64_t i = 0; i < plan->tile_count && !tg_cpu_is_stopped(call); i++)
        resize_tile(plan, &plan->tiles[i], &work, call);
    return TG_OK;
}

/* Leaves the tile without picks if some vector would reach too far. */
static tg_status plan_picks(tg_resize_tile *tile, int32_t lanes, tg_region *region, tg_error *error)
{
    const int64_t floats = (tile->outputs.end - tile->outputs.begin) * tile->channels, taps = tile->x.taps;
    const int64_t count = tg_divide_up(floats, lanes) * taps;
    int32_t *start = TG_NEW(region, int32_t, (size_t)count);
    int32_t *index = tg_region_data(region, (size_t)(count * lanes) * sizeof *index);
    float *weight = tg_region_data(region, (size_t)(count * lanes) * sizeof *weight);
    TG_ALLOCATED(start && index && weight);
    for (int64_t i = 0; i < count; i++) {
        int32_t *places = index + i * lanes;
        start[i] = INT32_MAX;
        for (int32_t lane = 0; lane < lanes; lane++) {
            const int64_t element = tg_min(i / taps * lanes + lane, floats - 1);
            const int64_t tap = element / tile->channels * taps + i % taps;
            places[lane] =
                (int32_t)((tile->x.index[tap] - tile->inputs.begin) * tile->channels + element % tile->channels);
            weight[i * lanes + lane] = tile->x.weight[tap];
            start[i] = (int32_t)tg_min(start[i], places[lane]);
        }
        for (int32_t lane = 0; lane < lanes; lane++) {
            places[lane] -= start[i];
            if (places[lane] >= 2 * lanes)
                return TG_OK;
        }
    }
    tile->picks = (tg_resize_picks){start, index, weight};
    return TG_OK;
}

static tg_resize_tile tile_of(const resize_plan *plan, tg_span outputs)
{
    const tg_resize_axis *x = &plan->resize->x;
    tg_resize_tile tile = {
        .inputs = {INT64_MAX, 0},
        .outputs = outputs,
        .x = {x->taps, x->index + outputs.begin * x->taps, x->weight + outputs.begin * x->taps},
        .channels = plan->channels,
        .coding = tg_coding_of(plan->input),
        .stride = tg_byte_stride(plan->input, 2),
    };
    for (int64_t i = 0; i < (outputs.end - outputs.begin) * x->taps; i++)
        tile.inputs =
            (tg_span){tg_min(tile.inputs.begin, tile.x.index[i]), tg_max(tile.inputs.end, tile.x.index[i] + 1)};
    return tile;
}

/* Whether converting a tile's row beforehand is no more work than converting each tap, or is the only way. */
static bool should_stage(const resize_plan *plan, const tg_resize_tile *tile)
{
    const int64_t taps = (tile->outputs.end - tile->outputs.begin) * tile->x.taps;
    const int64_t room = (plan->input->info.shape[2] - tile->inputs.end) * plan->input->stride[2];
    if (tile->picks.start || plan->channels + tg_max(room, 0) < plan->unit->vector_bytes / 4)
        return true;
    return tg_type_is_byte(tile->coding.type) ? taps > 2 * (tile->inputs.end - tile->inputs.begin)
                                              : tile->coding.type != TG_F32;
}

static tg_status plan_tile(resize_plan *plan, tg_span outputs, tg_region *region, tg_error *error)
{
    const int32_t lanes = plan->unit->vector_bytes / 4;
    tg_resize_tile *tile = &plan->tiles[plan->tile_count++];
    *tile = tile_of(plan, outputs);
    const int64_t floats = (tile->inputs.end - tile->inputs.begin) * plan->channels;
    if (plan->channels * 2 <= lanes && floats < INT32_MAX)
        TG_TRY(plan_picks(tile, lanes, region, error));
    if (should_stage(plan, tile)) {
        tile->staged = true;
        tile->coding = (tg_coding){.type = TG_F32};
        tile->stride = plan->channels * 4;
        plan->input_floats = tg_max(plan->input_floats, tg_round_up(floats, SLACK) + SLACK);
    }
    return TG_OK;
}

/* No pass multiplies the largest magnitude by more. */
static double gain_of(const tg_resize_axis *axis, int64_t size)
{
    double gain = 0;
    for (int64_t i = 0; i < size * axis->taps; i++)
        gain = fabsf(axis->weight[i]) <= gain ? gain : fabsf(axis->weight[i]);
    return gain * axis->taps;
}

static tg_status plan_blend(resize_plan *plan, tg_region *region, tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_resize_step *resize = plan->resize;
    const int32_t lanes = plan->unit->vector_bytes / 4, taps = resize->y.taps;
    const int64_t *shape = plan->output->info.shape, width = shape[2],
                  fitting = tg_max(TILE_FLOATS / plan->channels, 1);
    const int64_t even = tg_divide_up(width, tg_divide_up(width, fitting));
    const int64_t tile_width = fitting < lanes ? even : tg_round_up(even, lanes);
    plan->row_floats = tg_round_up(tile_width * plan->channels, SLACK) + SLACK;
    plan->stores_itself = plan->output->info.type == TG_F32 ||
                          (tg_type_is_byte(plan->output->info.type) && !tg_type_is_float(plan->input->info.type) &&
                           gain_of(&resize->x, width) * gain_of(&resize->y, shape[1]) < 0x1p14);

    /* A row that shrinks is read where it lies. With few channels, its last pixels cannot be. */
    const bool shrinks = plan->channels < lanes && width >= 8 * lanes && width < plan->input->info.shape[2];
    const int64_t end = shrinks ? width - tg_divide_up(lanes, plan->channels) : width;
    plan->tiles = TG_NEW(region, tg_resize_tile, (size_t)tg_divide_up(end, tile_width) + 1);
    TG_ALLOCATED(plan->tiles);
    for (int64_t x = 0; x < end; x += tile_width)
        TG_TRY(plan_tile(plan, (tg_span){x, tg_min(x + tile_width, end)}, region, error));
    if (end < width)
        TG_TRY(plan_tile(plan, (tg_span){end, width}, region, error));
    kernel->name = "resize";
    kernel->run = run_blend;
    /* Each call makes its first rows across anew, which counts where many output rows share them. */
    const bool grows = shape[1] > plan->input->info.shape[1] && shape[1] >= 8 * BAND_ROWS;
    kernel->row_grain = grows && tg_byte_stride(plan->output, 1) <= SHORT_ROW_BYTES ? BAND_ROWS : 1;
    kernel->scratch_size = (size_t)((plan->input_floats + (taps + 1) * plan->row_floats) * 4 + (int64_t)taps * 16);
    kernel->cycles = (double)tg_tensor_elements(&plan->output->info) * (taps + plan->resize->x.taps) / lanes;
    return TG_OK;
}

tg_status tg_plan_resize(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_step *step = request->step;
    const int64_t *shape = step->operands[1].info.shape;
    tg_region *region = request->program->region;
    resize_plan *plan = TG_NEW(region, resize_plan, 1);
    TG_ALLOCATED(plan);
    *plan = (resize_plan){.unit = unit,
                          .resize = &step->resize,
                          .input = &step->operands[0],
                          .output = &step->operands[1],
                          .channels = shape[3]};
    *kernel = (tg_cpu_kernel){.name = "resize_nearest",
                              .run = run_nearest,
                              .state = plan,
                              .rows = shape[0] * shape[1],
                              .cycles = (double)(shape[0] * shape[1] * shape[2]) + (double)tg_step_bytes(step) / 32};
    if (!step->resize.nearest)
        return plan_blend(plan, region, kernel, error);

    int64_t *offsets = TG_NEW(region, int64_t, (size_t)shape[2]);
    TG_ALLOCATED(offsets);
    for (int64_t x = 0; x < shape[2]; x++)
        offsets[x] = step->resize.x.index[x] * tg_byte_stride(plan->input, 2);
    plan->offsets = offsets;
    return TG_OK;
}
