/* What one core has written is slow for another to read. So a stage is best cut like the one before it, and by rows,
 * unless its weights outweigh its images: lanes side by side in rows each read all the weights. */
#include "cpu/lanes.h"

/* In cycles: the wait at the end of a stage, and a share for each lane. */
enum { WAIT_CYCLES = 800, LANE_CYCLES = 300 };

/* Rough rates in bytes a cycle, from another core's cache and from the shared one. */
enum { FOREIGN_RATE = 5, WEIGHT_RATE = 24 };

/* Each thread's share shrinks with their number while the waits grow with it, so the best number goes with the square
 * root of the work. That is counted in the cycles of a wide vector unit. */
int32_t tg_cpu_useful_threads(const tg_program *program, int32_t threads)
{
    enum { CYCLES_PER_SQUARE = 40000, ALWAYS_USEFUL = 8 };
    double cycles = 0;
    for (size_t i = 0; i < program->step_count && threads > ALWAYS_USEFUL; i++) {
        const tg_step *step = &program->steps[i];
        if (step->primitive <= TG_PRIM_MATMUL)
            cycles += (double)tg_step_multiply_adds(step) * (double)tg_type_size(step->operands->info.type) / 128;
        cycles += (double)tg_step_bytes(step) / 16;
    }
    return (int32_t)fmax(fmin(fmax(sqrt(cycles / CYCLES_PER_SQUARE), ALWAYS_USEFUL), threads), 1);
}

typedef struct grid {
    int32_t down, across;
} grid;

static double size_of(const tg_view *view)
{
    return (double)tg_view_distinct_elements(view) * (double)tg_type_size(view->info.type);
}

/* The share of a lane's own rows and channels of a tensor that other lanes wrote. */
static double foreign_share(const tg_cpu_stage *writer, grid cut)
{
    if (!writer)
        return 0;
    const double down = (double)tg_min(writer->row_lanes, cut.down) / (double)tg_max(writer->row_lanes, cut.down);
    const double across =
        (double)tg_min(writer->part_lanes, cut.across) / (double)tg_max(writer->part_lanes, cut.across);
    const bool same = writer->row_lanes == cut.down && writer->part_lanes == cut.across;
    return same ? 0 : writer->row_lanes * writer->part_lanes == 1 ? 1 : 1 - fmin(down * across, 0.5);
}

/* The cycles that the slowest lane spends on fetching. */
static double fetching_cycles(const tg_cpu_stage *stage, const tg_cpu_stage *const *writers, grid cut)
{
    const tg_step *first = stage->nodes->step;
    const bool product = first->primitive == TG_PRIM_CONV || first->primitive == TG_PRIM_MATMUL;
    const double lanes = cut.down * cut.across;
    double foreign = 0, weights = 0;
    for (int32_t i = 0; i < first->input_count; i++) {
        const tg_view *view = &first->operands[i];
        if (!tg_view_is_present(view))
            continue;
        if (product && i == TG_CONV_WEIGHTS)
            weights = size_of(view) / cut.across;
        else if (product && i == TG_CONV_INPUT && cut.across > 1)
            foreign += size_of(view) / cut.down * (1 - (1 - foreign_share(writers[view->buffer], cut)) / cut.across);
        else
            foreign += size_of(view) / lanes * foreign_share(writers[view->buffer], cut);
    }
    /* Lanes side by side in channels write to neighbouring cache lines. */
    if (cut.across > 1)
        foreign += size_of(tg_step_output(first)) / lanes;
    return foreign / FOREIGN_RATE + weights / WEIGHT_RATE;
}

void tg_cpu_choose_lanes(tg_cpu_stage *stage, const tg_cpu_stage *const *writers, int32_t threads, bool always)
{
    const tg_cpu_kernel *last = &stage->nodes[stage->node_count - 1].kernel;
    const int64_t grains = tg_divide_up(last->rows, last->row_grain), parts = stage->node_count > 1 ? 1 : last->parts;
    double cycles = 0, best = INFINITY;
    for (int32_t i = 0; i < stage->node_count; i++)
        cycles += stage->nodes[i].kernel.cycles;

    grid chosen = {1, 1};
    for (grid cut = {1, 1}; threads > 1 && cut.across <= tg_min(threads, parts); cut.across++) {
        for (cut.down = 1; cut.down <= tg_min(threads / cut.across, grains); cut.down++) {
            const int32_t lanes = cut.down * cut.across;
            const double share = (double)tg_divide_up(grains, cut.down) / (double)grains *
                                 (double)tg_divide_up(parts, cut.across) / (double)parts;
            const double waiting = always ? -1e9 * lanes : lanes > 1 ? WAIT_CYCLES + LANE_CYCLES * lanes : 0;
            const double time = cycles * share + fetching_cycles(stage, writers, cut) + waiting;
            if (time < best) {
                best = time;
                chosen = cut;
            }
        }
    }
    stage->row_lanes = chosen.down;
    stage->part_lanes = chosen.across;
}
