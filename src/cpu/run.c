/* Running a compiled program, on one thread or several. */
#include <string.h>

#include "base/clock.h"
#include "cpu/band.h"
#include "cpu/siblings.h"

/* The turns that a thread waits for a lane before it checks whether anyone has taken that lane up. */
enum { PATIENCE = 48 };

static const double PIECE_CYCLES = 3e7;

tg_status tg_cpu_call_node(const tg_cpu_task *task, const tg_cpu_node *node, tg_span rows, tg_span parts,
                           const uintptr_t *windows)
{
    TG_TRY(tg_stop_check(task->run->stop, task->error));
    char **data = (char **)task->memory;
    for (int32_t i = 0, count = node->step->input_count + node->step->output_count; i < count; i++) {
        const tg_cpu_address *address = &node->operands[i];
        switch (address->place) {
        case TG_CPU_CONSTANT: data[i] = (char *)address->constant; break;
        case TG_CPU_ARENA: data[i] = (char *)task->run->arena + address->offset; break;
        case TG_CPU_SLOT:
            data[i] = (char *)((uintptr_t)task->run->slots[address->index] + (uintptr_t)address->offset);
            break;
        case TG_CPU_WINDOW: data[i] = (char *)(windows[address->index] + (uintptr_t)address->offset); break;
        }
    }
    const bool is_long = node->kernel.cycles > PIECE_CYCLES || node->step->primitive == TG_PRIM_HOST;
    const tg_cpu_call call = {.data = data,
                              .rows = rows,
                              .parts = parts,
                              .scratch = task->memory + task->executable->scratch_offset,
                              .stop = is_long ? task->run->stop : NULL,
                              .error = task->error};
    const double start = task->timed ? tg_now() : 0;
    const tg_status status = node->kernel.run(node->kernel.state, &call);
    if (task->timed) {
        tg_step_time *time = &task->run->times[node - task->executable->nodes];
        time->seconds += tg_now() - start;
        if (time->start == 0)
            time->start = start;
    }
    if (status != TG_OK && node->step->name)
        tg_error_prefix(task->error, "node \"%s\"", node->step->name);
    return status == TG_OK ? tg_stop_check(call.stop, task->error) : status;
}

/* A long step goes in pieces, between which the run can be stopped. */
static tg_status call_in_pieces(const tg_cpu_task *task, const tg_cpu_node *node, tg_span rows, tg_span parts)
{
    const tg_cpu_kernel *kernel = &node->kernel;
    const int64_t share = (int64_t)((double)kernel->rows * (PIECE_CYCLES / kernel->cycles));
    const int64_t piece = tg_round_up(share + 1, kernel->row_grain);
    for (int64_t row = rows.begin; row < rows.end; row += piece)
        TG_TRY(tg_cpu_call_node(task, node, (tg_span){row, tg_min(row + piece, rows.end)}, parts, NULL));
    return TG_OK;
}

static tg_status run_lane(const tg_cpu_executable *executable, const tg_run *run, const tg_cpu_stage *stage,
                          int32_t lane, tg_error *error)
{
    const tg_cpu_task task = {.executable = executable,
                              .run = run,
                              .memory = (char *)run->arena + executable->lane_offset + lane * executable->lane_size,
                              .timed = run->times && lane == 0,
                              .error = error};
    if (stage->turns)
        return tg_cpu_run_siblings(&task, stage);
    const int32_t row_lane = lane ? lane / stage->part_lanes : 0;
    const tg_span rows = tg_cpu_lane_rows(stage, row_lane);
    if (stage->node_count > 1)
        return tg_cpu_run_bands(&task, stage, rows);
    const tg_span parts =
        tg_cpu_share(stage->nodes->kernel.parts, 1, stage->part_lanes, lane - row_lane * stage->part_lanes);
    if (stage->nodes->kernel.cycles > PIECE_CYCLES)
        return call_in_pieces(&task, stage->nodes, rows, parts);
    return tg_cpu_call_node(&task, stage->nodes, rows, parts, NULL);
}

/* What the threads of one run share. */
typedef struct team {
    const tg_cpu_executable *executable;
    const tg_run *run;
    atomic_int status;
    tg_error *error;
} team;

/* Runs a lane unless another thread has claimed it. */
static bool try_lane(team *shared, uint32_t stage, int32_t lane)
{
    tg_cpu_lane_state *state = (tg_cpu_lane_state *)shared->run->arena + lane;
    unsigned claimed = atomic_load_explicit(&state->claimed, memory_order_relaxed);
    if (claimed > stage || !atomic_compare_exchange_strong(&state->claimed, &claimed, stage + 1))
        return false;

    if (atomic_load_explicit(&shared->status, memory_order_relaxed) == TG_OK) {
        tg_error error;
        const tg_status status =
            run_lane(shared->executable, shared->run, &shared->executable->stages[stage], lane, &error);
        int none = TG_OK;
        if (status != TG_OK && atomic_compare_exchange_strong(&shared->status, &none, (int)status) && shared->error)
            *shared->error = error;
    }
    atomic_store_explicit(&state->done, stage + 1, memory_order_release);
    return true;
}

/* Each thread takes its own lane of each stage, so that the same rows stay in the same cache. It also takes any lane
 * that is left waiting, so a worker that is late or has lost its core holds nobody up. */
static void work(void *argument, int32_t thread)
{
    team *shared = argument;
    const tg_cpu_executable *executable = shared->executable;
    const tg_cpu_lane_state *states = shared->run->arena;
    uint64_t absent = 0; /* the lanes that this thread took over last time */

    for (uint32_t stage = 0; stage < executable->stage_count; stage++) {
        const int32_t lanes = executable->stages[stage].row_lanes * executable->stages[stage].part_lanes;
        if (thread < lanes)
            try_lane(shared, stage, thread);
        for (int32_t i = 0, lane = thread < lanes ? thread : 0; i < lanes;
             i++, lane = lane + 1 < lanes ? lane + 1 : 0) {
            const uint64_t bit = UINT64_C(1) << lane % 64;
            int32_t until_look = absent & bit ? 0 : PATIENCE, turns = 0;
            absent &= ~bit;
            while (atomic_load_explicit(&states[lane].done, memory_order_acquire) <= stage) {
                if (until_look >= 0 && until_look-- == 0 && try_lane(shared, stage, lane))
                    absent |= bit;
                else
                    tg_relax(&turns);
            }
        }
    }
}

tg_status tg_cpu_run(const tg_backend *backend, const tg_executable *executable, const tg_run *run, tg_error *error)
{
    (void)backend;
    const tg_cpu_executable *compiled = (const tg_cpu_executable *)executable;
    if (run->times)
        memset(run->times, 0, executable->step_count * sizeof *run->times);

    if (compiled->lanes == 1) {
        for (uint32_t stage = 0; stage < compiled->stage_count; stage++)
            TG_TRY(run_lane(compiled, run, &compiled->stages[stage], 0, error));
        return TG_OK;
    }

    tg_cpu_lane_state *states = run->arena;
    for (int32_t lane = 0; lane < compiled->lanes; lane++) {
        atomic_init(&states[lane].claimed, 0);
        atomic_init(&states[lane].done, 0);
    }
    team shared = {.executable = compiled, .run = run, .error = error};
    if (run->workers)
        tg_workers_run(run->workers, compiled->lanes, work, &shared);
    else
        work(&shared, 0);
    return (tg_status)atomic_load(&shared.status);
}
