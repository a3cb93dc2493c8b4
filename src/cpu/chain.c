/* A chain starts at a tensor too large for the cache and runs on to the next small one. With threads it also saves the
 * waits between its steps, at the price of computing twice the rows where two lanes meet. */
#include "cpu/chain.h"

#include <stdlib.h>

#include "cpu/band.h"

enum {
    FEWEST_BAND_PIXELS = 48, /* below this, tiles are not filled and weights are read too often */
    FEWEST_LANE_ROWS = 6,    /* at which threads gain from a chain of small tensors */
};

/* In bytes. They suit a second-level cache of 512 KB; larger ones gain little from larger bands, which cost memory. */
enum {
    SMALL_TENSOR = 128 << 10,   /* needs no chain */
    HUGE_TENSOR = 2 << 20,      /* is worth a chain of any footprint */
    BANDS_SIZE = 160 << 10,     /* of all a chain's windows together, where their halos allow */
    MOST_FOOTPRINT = 600 << 10, /* of windows and weights */
};

/* The share of a chain's work that may be done twice. */
static const double MOST_OVERLAP = 0.1;

static bool has_window(const tg_step *step)
{
    return step->primitive == TG_PRIM_CONV || step->primitive == TG_PRIM_DEPTHWISE || step->primitive == TG_PRIM_POOL ||
           step->primitive == TG_PRIM_RESIZE;
}

static int64_t height_of(const tg_step *step)
{
    return tg_step_output(step)->info.shape[1];
}

static int64_t row_size(const tg_view *view)
{
    return view->stride[1] * (int64_t)tg_type_size(view->info.type);
}

/* Whether a step with a window moves steadily down its input, with weights that are ready. */
static bool sweeps_down(const tg_program *program, const tg_step *step)
{
    for (int32_t i = TG_CONV_WEIGHTS; i < step->input_count && i <= TG_CONV_BIAS; i++)
        if (tg_view_is_present(&step->operands[i]) && !tg_program_constant(program, &step->operands[i]))
            return false;
    for (int64_t y = 1; step->primitive == TG_PRIM_RESIZE && y < height_of(step); y++) {
        const tg_span above = tg_cpu_rows_read(step, (tg_span){y - 1, y}),
                      here = tg_cpu_rows_read(step, (tg_span){y, y + 1});
        if (here.begin < above.begin || here.end < above.end)
            return false;
    }
    return true;
}

/* Puts all of a step's operands in one order, and then in a new shape, if their strides allow. */
static bool reshape_operands(tg_step *step, const int32_t *order, int32_t rank, const int64_t *shape)
{
    tg_view views[TG_MAP_MAX_INPUTS + 1];
    for (int32_t i = 0; i <= step->input_count; i++) {
        const tg_view sorted = tg_view_permute(&step->operands[i], order);
        if (sorted.info.quant.scales || !tg_view_reshape(&sorted, rank, shape, &views[i]))
            return false;
    }
    for (int32_t i = 0; i <= step->input_count; i++)
        step->operands[i] = views[i];
    return true;
}

/* Rewrites a map or a copy over the rows and columns of `image`. */
static bool reshape_as_image(tg_step *step, const tg_view *image)
{
    const int64_t *like = image->info.shape;
    const int64_t pixels = like[0] * like[1] * like[2], elements = tg_tensor_elements(&tg_step_output(step)->info);
    int32_t order[TG_MAX_RANK];
    tg_view_memory_order(tg_step_output(step), order);
    return elements % pixels == 0 &&
           reshape_operands(step, order, 4, (int64_t[]){like[0], like[1], like[2], elements / pixels});
}

/* Rewrites a copy that rearranges `image`, such as depth-to-space, over its rows and as many further axes as it takes.
 */
static bool reshape_by_rows(tg_step *step, const tg_view *image)
{
    const tg_tensor_info *info = &step->operands->info;
    int32_t order[TG_MAX_RANK], rank = 2;
    int64_t shape[TG_MAX_RANK] = {image->info.shape[0], image->info.shape[1]}, rows = shape[0] * shape[1];
    tg_view_memory_order(step->operands, order);
    for (int32_t axis = 0; axis < info->rank; axis++) {
        const int64_t size = info->shape[order[axis]];
        if (rows % size == 0) {
            rows /= size;
            continue;
        }
        if (size % rows || rank == TG_MAX_RANK)
            return false;
        shape[rank++] = size / rows;
        rows = 1;
    }
    return rows == 1 && rank > 4 && reshape_operands(step, order, rank, shape);
}

/* Rewrites a reduction of each pixel's channels as one of `image` to [N, H, W, 1]. */
static bool reshape_reduction(tg_step *step, const tg_view *image)
{
    const int64_t *like = image->info.shape, *shape = step->operands->info.shape;
    tg_view input, output;
    if (shape[0] != like[0] * like[1] * like[2] || shape[2] != 1 ||
        !tg_view_reshape(&step->operands[0], 4, (int64_t[]){like[0], like[1], like[2], shape[1]}, &input) ||
        !tg_view_reshape(&step->operands[1], 4, (int64_t[]){like[0], like[1], like[2], 1}, &output))
        return false;
    step->operands[0] = input;
    step->operands[1] = output;
    return true;
}

/* Laying a chain out walks through all its bands, which a small file must not be able to make endless. The limit on a
 * row keeps sums of sizes from overflowing. */
static void forgo_excess_rows(const tg_program *program, bool *by_rows)
{
    enum { MOST_ROWS = 1 << 22, LONGEST_ROW = 1 << 30 };
    int64_t left = MOST_ROWS;
    for (size_t i = 0; i < program->step_count; i++) {
        const tg_step *step = &program->steps[i];
        const tg_view *output = tg_step_output(step);
        const int64_t rows = by_rows[i] ? output->info.shape[0] * height_of(step) : 0;
        by_rows[i] = by_rows[i] && rows <= left && step->operands->info.shape[1] <= MOST_ROWS &&
                     llabs(row_size(output)) <= LONGEST_ROW;
        left -= by_rows[i] ? rows : 0;
    }
}

tg_status tg_cpu_chains_find(tg_program *program, int32_t threads, tg_region *region, tg_cpu_chains *chains,
                             tg_error *error)
{
    const tg_view **images = TG_NEW(region, const tg_view *, program->buffer_count);
    bool *by_rows = TG_NEW(region, bool, program->step_count);
    const tg_buffer_use *uses = tg_program_uses(program, region);
    TG_ALLOCATED(images && by_rows && uses);

    for (size_t i = 0; i < program->step_count; i++) {
        const tg_step *step = &program->steps[i];
        if (has_window(step)) {
            by_rows[i] = sweeps_down(program, step);
            images[step->operands[0].buffer] = &step->operands[0];
            images[tg_step_output(step)->buffer] = tg_step_output(step);
        }
    }
    for (size_t i = 0; i < program->step_count; i++) {
        tg_step *step = &program->steps[i];
        if (step->primitive == TG_PRIM_REDUCE && images[step->operands->buffer])
            by_rows[i] = reshape_reduction(step, images[step->operands->buffer]);
        if (step->primitive != TG_PRIM_MAP && step->primitive != TG_PRIM_COPY)
            continue;
        for (int32_t k = step->input_count; k >= 0 && !by_rows[i]; k--) {
            const tg_view *image = images[step->operands[k].buffer];
            by_rows[i] = image && image->info.shape[1] > 1 && reshape_as_image(step, image);
        }
        if (by_rows[i] && !images[tg_step_output(step)->buffer])
            images[tg_step_output(step)->buffer] = tg_step_output(step);
        const tg_view *source = images[step->operands->buffer];
        if (!by_rows[i] && step->primitive == TG_PRIM_COPY && source && source->info.shape[1] > 1)
            by_rows[i] = reshape_by_rows(step, source);
    }

    forgo_excess_rows(program, by_rows);
    *chains = (tg_cpu_chains){.program = program, .uses = uses, .by_rows = by_rows, .threads = threads};
    return TG_OK;
}

/* Whether a view is an image whose rows are the rows of `model`, each within its own stretch of the buffer. */
static bool has_rows_of(const tg_view *view, const tg_view *model)
{
    const int64_t *shape = view->info.shape, size = row_size(view);
    if (shape[0] != model->info.shape[0] || shape[1] != model->info.shape[1] || shape[1] < 2 ||
        size != row_size(model) || (shape[0] > 1 && view->stride[0] != shape[1] * view->stride[1]))
        return false;
    const tg_view image = tg_view_select(view, 0, 0), row = tg_view_select(&image, 0, 0);
    const tg_span extent = tg_view_extent(&row);
    return extent.begin >= 0 && extent.end <= size;
}

/* Whether the output of a step can be a window in a chain that starts at `first`. */
static bool can_be_window(const tg_cpu_chains *chains, size_t first, size_t index)
{
    const tg_program *program = chains->program;
    const tg_view *output = tg_step_output(&program->steps[index]);
    const tg_buffer_use *use = &chains->uses[output->buffer];
    if (program->buffers[output->buffer].kind != TG_BUFFER_ARENA || (size_t)use->first < first ||
        (size_t)use->last >= first + TG_CPU_LONGEST_CHAIN)
        return false;

    bool read = false;
    for (int32_t i = use->first; i <= use->last; i++) {
        const tg_step *step = &program->steps[i];
        if (!chains->by_rows[i])
            return false;
        for (int32_t k = 0; k <= step->input_count; k++) {
            const tg_view *view = &step->operands[k];
            if (!tg_view_is_present(view) || view->buffer != output->buffer)
                continue;
            if (!has_rows_of(view, output) || (read && k == step->input_count))
                return false;
            read |= k < step->input_count;
        }
    }
    return read;
}

/* Small bands take a few percent longer. Float models put up with more memory to avoid that. */
static int64_t leeway_of(const tg_step *step)
{
    return tg_step_output(step)->info.type == TG_F32 ? 3 : 1;
}

static int64_t image_size(const tg_step *step)
{
    return row_size(tg_step_output(step)) * height_of(step);
}

/* The rows beyond a band of its input that a step reads. */
static int64_t halo_of(const tg_step *step)
{
    const int64_t middle = height_of(step) / 2;
    const tg_span read = tg_cpu_rows_read(step, (tg_span){middle, middle + 1});
    return tg_max(read.end - read.begin - tg_divide_up(step->operands[0].info.shape[1], height_of(step)), 0);
}

static int64_t fewest_band_rows(const tg_step *step)
{
    const int64_t rows = tg_divide_up(FEWEST_BAND_PIXELS, tg_step_output(step)->info.shape[2]);
    return tg_max(rows, 2 * halo_of(step));
}

static int64_t weight_size(const tg_step *step)
{
    return step->primitive == TG_PRIM_CONV ? (int64_t)tg_tensor_bytes(&step->operands[TG_CONV_WEIGHTS].info) : 0;
}

/* The share of a chain's work that is done twice at each meeting of two lanes. */
static double overlap_of(const tg_step *steps, int32_t count)
{
    double work = 0, twice = 0, share = 0;
    for (int32_t i = count - 1; i >= 0; i--) {
        const double own = (double)tg_step_multiply_adds(&steps[i]) + 4.0 * (double)tg_step_bytes(&steps[i]);
        work += own;
        twice += own * share;
        share += (double)halo_of(&steps[i]) / (double)steps[i].operands[0].info.shape[1];
    }
    return twice / work;
}

int32_t tg_cpu_chain_length(const tg_cpu_chains *chains, size_t first)
{
    const tg_step *steps = &chains->program->steps[first];
    if (!chains->by_rows[first])
        return 1;
    const int64_t batch = tg_step_output(steps)->info.shape[0];
    const double meetings = batch % chains->threads ? (chains->threads - 1) / (double)batch : 0;

    int32_t length = 1;
    int64_t footprint = 0, smallest_end = INT64_MAX;
    size_t reach = first; /* the last step that uses a tensor of the chain so far */
    for (int32_t count = 1; first + count <= chains->program->step_count && count <= TG_CPU_LONGEST_CHAIN; count++) {
        const size_t index = first + (size_t)count - 1;
        const tg_step *step = &steps[count - 1];
        if (!chains->by_rows[index] || tg_step_output(step)->info.shape[0] != batch)
            break;
        const tg_view *output = tg_step_output(step);
        const int64_t size = batch * image_size(step);
        footprint += weight_size(step);

        const bool closed = reach <= index;
        if (closed) {
            const bool crowded = footprint > MOST_FOOTPRINT && smallest_end < HUGE_TENSOR;
            const bool narrow = batch * height_of(step) < chains->threads;
            if (count > 1 && (crowded || narrow || meetings * overlap_of(steps, count) > MOST_OVERLAP))
                break;
            /* Of the places where it could end, take the latest with the least to store. */
            if (size <= smallest_end) {
                length = count;
                smallest_end = size;
            }
            const bool saves_waits =
                chains->threads > 1 && batch * height_of(step) >= (int64_t)FEWEST_LANE_ROWS * chains->threads;
            if (size <= SMALL_TENSOR * leeway_of(step) && !saves_waits)
                return count;
        }
        if (!can_be_window(chains, first, index))
            return closed && size <= 4 * smallest_end ? count : length;
        reach = (size_t)tg_max((int64_t)reach, chains->uses[output->buffer].last);
        footprint += row_size(output) * tg_min(fewest_band_rows(step) + 4, height_of(step));
    }
    return length;
}

tg_status tg_cpu_chain_lay_out(const tg_cpu_chains *chains, tg_cpu_stage *stage, int64_t *size, tg_error *error)
{
    stage->windows = TG_NEW(chains->program->region, tg_cpu_window, (size_t)stage->node_count - 1);
    TG_ALLOCATED(stage->windows);
    int32_t buffers[TG_CPU_LONGEST_CHAIN];
    int64_t whole_size = 0;
    for (int32_t i = 0; i < stage->node_count; i++) {
        tg_cpu_node *node = &stage->nodes[i];
        for (int32_t k = 0; k <= node->step->input_count; k++) {
            const tg_view *view = &node->step->operands[k];
            const bool written = k == node->step->input_count;
            int32_t index = 0;
            while (index < stage->window_count && buffers[index] != view->buffer)
                index++;
            if (index == stage->window_count && written && i < stage->node_count - 1) {
                buffers[stage->window_count++] = view->buffer;
                stage->windows[index] = (tg_cpu_window){.row_size = row_size(view), .height = view->info.shape[1]};
                whole_size += image_size(node->step);
            }
            if (index == stage->window_count || !tg_view_is_present(view))
                continue;
            *(written ? &stage->windows[index].writers : &stage->windows[index].readers) |= UINT64_C(1) << i;
            node->operands[k] = (tg_cpu_address){.place = TG_CPU_WINDOW, .index = index, .offset = view->offset};
        }
    }

    const int64_t bands = tg_divide_up(whole_size, BANDS_SIZE * leeway_of(stage->nodes->step));
    int64_t demand = 0; /* the rows that the node after this one asks for at a time */
    for (int32_t i = stage->node_count - 1; i >= 0; i--) {
        tg_cpu_node *node = &stage->nodes[i];
        const int64_t height = height_of(node->step);
        int64_t rows = tg_max(tg_divide_up(height, bands), demand);
        for (int32_t k = 0; k <= i && !demand; k++)
            rows = tg_max(rows, fewest_band_rows(stage->nodes[k].step) * height / height_of(stage->nodes[k].step));
        node->band_rows = tg_round_up(rows, node->kernel.row_grain);
        demand = tg_divide_up(node->band_rows * node->step->operands[0].info.shape[1], height);
    }

    for (int32_t lane = 0; lane < stage->row_lanes; lane++)
        tg_cpu_measure_bands(stage, tg_cpu_lane_rows(stage, lane));
    *size = 0;
    for (int32_t i = 0; i < stage->window_count; i++) {
        stage->windows[i].offset = *size;
        *size += tg_round_up(stage->windows[i].capacity * stage->windows[i].row_size, TG_ALIGNMENT);
    }
    return TG_OK;
}
