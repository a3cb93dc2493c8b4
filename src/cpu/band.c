/* Rows are made on demand: a node asks its producers for what its next band reads, and they ask theirs. A window is a
 * plain run of rows. When it is full, the rows that are still wanted slide to its start, so kernels need to know
 * nothing of rings. */
#include "cpu/band.h"

#include <string.h>

/* The progress through one image. */
typedef struct walk {
    const tg_cpu_task *task; /* NULL while measuring */
    const tg_cpu_stage *stage;
    int64_t image;
    tg_span left[TG_CPU_LONGEST_CHAIN];     /* each node's rows still to make */
    int64_t top[TG_CPU_LONGEST_CHAIN];      /* each window's first row */
    uintptr_t origin[TG_CPU_LONGEST_CHAIN]; /* and where row 0 of image 0 would be */
} walk;

#define FOR_EACH_NODE(node, set) \
    for (uint64_t rest = (set), node; rest && ((node) = (uint64_t)__builtin_ctzll(rest), true); rest &= rest - 1)

tg_span tg_cpu_rows_read(const tg_step *step, tg_span rows)
{
    if (step->primitive == TG_PRIM_MAP || step->primitive == TG_PRIM_COPY || step->primitive == TG_PRIM_REDUCE)
        return rows;
    if (step->primitive == TG_PRIM_RESIZE) {
        const tg_resize_axis *y = &step->resize.y;
        tg_span read = {INT64_MAX, 0};
        for (int32_t tap = 0; tap < y->taps; tap++) {
            read.begin = tg_min(read.begin, y->index[rows.begin * y->taps + tap]);
            read.end = tg_max(read.end, y->index[(rows.end - 1) * y->taps + tap] + 1);
        }
        return read;
    }
    const tg_window_axis *y = step->primitive == TG_PRIM_POOL ? &step->pool.window.y : &step->conv.window.y;
    const int64_t height = step->operands[0].info.shape[1], extent = (int64_t)(y->size - 1) * y->dilation + 1;
    return (tg_span){tg_clamp(rows.begin * y->stride - y->before, 0, height),
                     tg_clamp((rows.end - 1) * y->stride - y->before + extent, 0, height)};
}

/* The window that an operand is in, or NULL. */
static tg_cpu_window *window_of(const tg_cpu_stage *stage, const tg_cpu_node *node, int32_t operand)
{
    return node->operands[operand].place == TG_CPU_WINDOW ? &stage->windows[node->operands[operand].index] : NULL;
}

/* The last row, up to `row`, at which one of a node's tiles begins. */
static int64_t tile_start(const tg_cpu_node *node, int64_t row)
{
    const int32_t grain = node->kernel.row_grain, phase = node->kernel.row_phase;
    return grain == 1 ? row : (row + phase) / grain * grain - phase;
}

/* Some kernels read whole tiles of rows around the ones they are asked for, so bands consist of whole tiles. */
static tg_span whole_grains(const tg_cpu_node *node, tg_span rows)
{
    return (tg_span){
        tg_max(tile_start(node, rows.begin), 0),
        tg_min(tile_start(node, rows.end + node->kernel.row_grain - 1), tg_step_output(node->step)->info.shape[1])};
}

/* The rows of an input that a node reads. Only the first has a window; any other lines up with the output. */
static tg_span rows_of_input(const tg_cpu_node *node, int32_t input, tg_span rows)
{
    return input ? rows : tg_cpu_rows_read(node->step, whole_grains(node, rows));
}

/* Works back from the last node's rows to those of every other. */
static void begin_image(walk *state, tg_span rows)
{
    const tg_cpu_stage *stage = state->stage;
    for (int32_t i = 0; i < stage->node_count; i++) {
        state->left[i] = (tg_span){INT64_MAX, 0};
        state->top[i] = -1;
    }
    state->left[stage->node_count - 1] = rows;
    for (int32_t i = stage->node_count - 1; i >= 0; i--) {
        const tg_cpu_node *node = &stage->nodes[i];
        if (state->left[i].begin >= state->left[i].end)
            continue;
        if (i < stage->node_count - 1)
            state->left[i] = whole_grains(node, state->left[i]);
        for (int32_t input = 0; input < node->step->input_count; input++) {
            const tg_cpu_window *window = window_of(stage, node, input);
            const tg_span read = rows_of_input(node, input, state->left[i]);
            FOR_EACH_NODE (writer, window && read.begin < read.end ? window->writers : 0) {
                state->left[writer].begin = tg_min(state->left[writer].begin, read.begin);
                state->left[writer].end = tg_max(state->left[writer].end, read.end);
            }
        }
    }
}

/* The rows of a window that hold data and may yet be read, or that are about to be written. */
static tg_span rows_in_use(const walk *state, const tg_cpu_window *window)
{
    tg_span used = {INT64_MAX, 0};
    FOR_EACH_NODE (writer, window->writers) {
        used.begin = tg_min(used.begin, state->left[writer].begin);
        used.end = tg_max(used.end, state->left[writer].begin);
    }
    FOR_EACH_NODE (reader, window->readers) {
        const tg_cpu_node *node = &state->stage->nodes[reader];
        if (state->left[reader].begin >= state->left[reader].end)
            continue;
        for (int32_t input = 0; input < node->step->input_count; input++) {
            const tg_span read = window_of(state->stage, node, input) == window
                                     ? rows_of_input(node, input, state->left[reader])
                                     : (tg_span){0};
            if (read.begin < read.end)
                used.begin = tg_min(used.begin, read.begin);
        }
    }
    return used;
}

/* Makes a window reach to row `end`. */
static void make_room(walk *state, tg_cpu_window *window, int64_t end)
{
    if (!state->task) {
        /* A window that holds many rows back gets room to spare, so that no row slides much more than once. */
        const tg_span used = rows_in_use(state, window);
        window->capacity =
            tg_max(window->capacity, tg_min(tg_max(end - used.begin, 2 * (used.end - used.begin)), window->height));
        return;
    }
    const ptrdiff_t index = window - state->stage->windows;
    const int64_t top = state->top[index];
    if (top >= 0 && end - top <= window->capacity)
        return;

    const tg_span used = rows_in_use(state, window);
    char *start = state->task->memory + window->offset;
    if (top >= 0)
        memmove(start, start + (used.begin - top) * window->row_size,
                (size_t)((used.end - used.begin) * window->row_size));
    state->top[index] = used.begin;
    state->origin[index] =
        (uintptr_t)start - (uintptr_t)((state->image * window->height + used.begin) * window->row_size);
}

/* Brings a node up to row `end`. It recurses at most once for each node of the chain. */
static tg_status advance(walk *state, uint64_t index, int64_t end) /* NOLINT(misc-no-recursion) */
{
    const tg_cpu_node *node = &state->stage->nodes[index];
    tg_span *left = &state->left[index];
    const int64_t first_row = state->image * tg_step_output(node->step)->info.shape[1];
    end = tg_min(tile_start(node, end + node->kernel.row_grain - 1), left->end);

    while (left->begin < end) {
        /* A few rows more are better than a last band of next to nothing. */
        const bool last = end - left->begin <= node->band_rows + node->band_rows / 4;
        const tg_span band = {left->begin, last ? end : tile_start(node, left->begin + node->band_rows)};
        for (int32_t input = 0; input < node->step->input_count; input++) {
            const tg_cpu_window *window = window_of(state->stage, node, input);
            const tg_span read = window ? rows_of_input(node, input, band) : (tg_span){0};
            FOR_EACH_NODE (writer, read.begin < read.end ? window->writers : 0)
                TG_TRY(advance(state, writer, read.end));
        }
        tg_cpu_window *output = window_of(state->stage, node, node->step->input_count);
        if (output)
            make_room(state, output, band.end);
        if (state->task)
            TG_TRY(tg_cpu_call_node(state->task, node, (tg_span){first_row + band.begin, first_row + band.end},
                                    (tg_span){0, node->kernel.parts}, state->origin));
        left->begin = band.end;
    }
    return TG_OK;
}

tg_status tg_cpu_run_bands(const tg_cpu_task *task, const tg_cpu_stage *stage, tg_span rows)
{
    const int32_t last = stage->node_count - 1;
    const int64_t height = tg_step_output(stage->nodes[last].step)->info.shape[1];
    walk state = {.task = task, .stage = stage};
    /* Where a band reads only padding, nothing is written to its window, which still needs an address. */
    for (int32_t i = 0; task && i < stage->window_count; i++)
        state.origin[i] = (uintptr_t)task->memory;
    for (state.image = rows.begin / height; state.image * height < rows.end; state.image++) {
        const int64_t first_row = state.image * height;
        const tg_span own = {tg_max(rows.begin - first_row, 0), tg_min(rows.end - first_row, height)};
        begin_image(&state, own);
        TG_TRY(advance(&state, (uint64_t)last, own.end));
    }
    return TG_OK;
}

void tg_cpu_measure_bands(const tg_cpu_stage *stage, tg_span rows)
{
    tg_cpu_run_bands(NULL, stage, rows);
}
