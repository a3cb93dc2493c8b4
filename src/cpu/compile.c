/* From a program to stages, lanes and addresses. */
#include "cpu/chain.h"
#include "cpu/epilogue.h"
#include "cpu/lanes.h"
#include "cpu/siblings.h"
#include "prim/arena.h"

/* The least that a whole run must take to repay waking threads. */
enum { FEWEST_SHARED_CYCLES = 200000 };

/* A product of this many pixels waits for its weights, and not for its arithmetic. */
enum { FEW_PIXELS = 2 };

typedef struct compiler {
    tg_program *program;
    const tg_compile_options *options;
    const tg_cpu_target *target;
    tg_region temporary;
    tg_cpu_chains chains;
    tg_cpu_executable *result;
    int64_t scratch_size, window_size;
    int32_t most_operands;
} compiler;

static tg_status prepare_node(compiler *state, tg_cpu_request request, tg_cpu_node *node, tg_error *error)
{
    const tg_step *step = request.step;
    const int32_t operands = step->input_count + step->output_count;
    node->step = step;
    node->operands = TG_NEW(state->program->region, tg_cpu_address, (size_t)operands);
    TG_ALLOCATED(node->operands);

    tg_cpu_kernel *kernel = &node->kernel;
    const tg_status status = state->target->prepare[step->primitive](&request, kernel, error);
    if (status != TG_OK) {
        tg_error_prefix(error, "node \"%s\"", step->name ? step->name : "");
        return status;
    }
    TG_ALLOCATED(kernel->scratch_size <= TG_MAX_TENSOR_BYTES);
    kernel->parts = tg_max(kernel->parts, 1);
    kernel->row_grain = (int32_t)tg_max(kernel->row_grain, 1);
    state->scratch_size = tg_max(state->scratch_size, (int64_t)kernel->scratch_size);
    state->most_operands = (int32_t)tg_max(state->most_operands, operands);
    return TG_OK;
}

/* Returns a step's `row_lag`, and notes it for the buffer that the step writes. */
static int32_t pass_lag_on(const tg_step *step, int32_t *lags)
{
    int64_t lag = 0;
    for (int32_t i = 0; i < step->input_count; i++)
        if (tg_view_is_present(&step->operands[i]))
            lag = tg_max(lag, lags[step->operands[i].buffer]);
    if (step->primitive <= TG_PRIM_DEPTHWISE) {
        const tg_window_axis *y = &step->conv.window.y;
        lag = y->stride > 1 ? 0 : tg_clamp(lag + (int64_t)(y->size - 1) * y->dilation - y->before, 0, INT32_MAX);
    }
    return lags[tg_step_output(step)->buffer] = (int32_t)lag;
}

static tg_status make_stages(compiler *state, tg_error *error)
{
    tg_program *program = state->program;
    tg_cpu_executable *result = state->result;
    const tg_compile_options *options = state->options;
    const int32_t threads =
        options->always_split ? (int32_t)tg_max(options->threads, 1) : tg_cpu_useful_threads(program, options->threads);
    if (options->optimize)
        TG_TRY(tg_cpu_chains_find(program, threads, &state->temporary, &state->chains, error));

    int32_t *lags = TG_NEW(&state->temporary, int32_t, program->buffer_count);
    TG_ALLOCATED(lags);
    tg_cache weights = {.region = program->region};
    double cycles = 0;
    for (size_t first = 0; first < program->step_count;) {
        tg_cpu_stage *stage = &result->stages[result->stage_count++];
        stage->nodes = &result->nodes[first];
        stage->node_count = options->optimize ? tg_cpu_chain_length(&state->chains, first) : 1;
        for (int32_t i = 0; i < stage->node_count; i++, first++) {
            const tg_cpu_request request = {.program = program,
                                            .step = &program->steps[first],
                                            .options = options,
                                            .weights = &weights,
                                            .image_rows = stage->node_count > 1,
                                            .row_lag = pass_lag_on(&program->steps[first], lags)};
            TG_TRY(prepare_node(state, request, &stage->nodes[i], error));
            cycles += stage->nodes[i].kernel.cycles;
        }
    }

    const tg_cpu_stage **writers = TG_NEW(&state->temporary, const tg_cpu_stage *, program->buffer_count);
    TG_ALLOCATED(writers);
    result->lanes = 1;
    for (uint32_t i = 0; i < result->stage_count; i++) {
        tg_cpu_stage *stage = &result->stages[i];
        tg_cpu_choose_lanes(stage, writers, options->always_split || cycles >= FEWEST_SHARED_CYCLES ? threads : 1,
                            options->always_split);
        writers[tg_step_output(stage->nodes[stage->node_count - 1].step)->buffer] = stage;
        result->lanes = (int32_t)tg_max(result->lanes, (int64_t)stage->row_lanes * stage->part_lanes);
        if (stage->node_count > 1) {
            int64_t size;
            TG_TRY(tg_cpu_chain_lay_out(&state->chains, stage, &size, error));
            state->window_size = tg_max(state->window_size, size);
        }
    }
    return TG_OK;
}

/* Notes that a stage uses the arena buffers of a node. */
static void extend_lives(const tg_program *program, const tg_cpu_node *node, int32_t stage, tg_arena_block *blocks)
{
    for (int32_t i = 0; i < node->step->input_count + node->step->output_count; i++) {
        const tg_view *view = &node->step->operands[i];
        if (!tg_view_is_present(view) || node->operands[i].place == TG_CPU_WINDOW ||
            program->buffers[view->buffer].kind != TG_BUFFER_ARENA)
            continue;
        tg_arena_block *block = &blocks[view->buffer];
        if (!block->size)
            *block = (tg_arena_block){.size = program->buffers[view->buffer].size, .first = stage};
        block->last = stage;
    }
}

static void set_addresses(const tg_program *program, tg_cpu_node *node, const tg_arena_block *blocks, int64_t start)
{
    for (int32_t i = 0; i < node->step->input_count + node->step->output_count; i++) {
        const tg_view *view = &node->step->operands[i];
        tg_cpu_address *address = &node->operands[i];
        if (!tg_view_is_present(view) || address->place == TG_CPU_WINDOW)
            continue;
        const tg_buffer *buffer = &program->buffers[view->buffer];
        if (buffer->kind == TG_BUFFER_CONSTANT)
            address->constant = tg_program_constant(program, view);
        else if (buffer->kind == TG_BUFFER_ARENA)
            *address =
                (tg_cpu_address){.place = TG_CPU_ARENA, .offset = start + blocks[view->buffer].offset + view->offset};
        else
            *address = (tg_cpu_address){.place = TG_CPU_SLOT, .index = buffer->slot, .offset = view->offset};
    }
}

static tg_status place_memory(compiler *state, tg_error *error)
{
    const tg_program *program = state->program;
    tg_cpu_executable *result = state->result;
    result->lane_offset = result->lanes > 1 ? result->lanes * (int64_t)sizeof(tg_cpu_lane_state) : 0;
    result->scratch_offset = tg_round_up(state->most_operands * (int64_t)sizeof(char *), TG_ALIGNMENT);
    const int64_t window_offset = result->scratch_offset + tg_round_up(state->scratch_size, TG_ALIGNMENT);
    result->lane_size = window_offset + state->window_size;

    tg_arena_block *blocks = TG_NEW(&state->temporary, tg_arena_block, program->buffer_count);
    TG_ALLOCATED(blocks);
    for (uint32_t i = 0; i < result->stage_count; i++) {
        const tg_cpu_stage *stage = &result->stages[i];
        for (int32_t k = 0; k < stage->node_count; k++)
            extend_lives(program, &stage->nodes[k], (int32_t)i, blocks);
        for (int32_t k = 0; k < stage->window_count; k++)
            stage->windows[k].offset += window_offset;
    }
    int64_t size;
    TG_TRY(tg_arena_plan(blocks, program->buffer_count, TG_ALIGNMENT, &program->region->allocator, &size, error));
    const int64_t start = result->lane_offset + result->lanes * result->lane_size;
    size = tg_saturating_add(size, TG_ARENA_SLACK);
    TG_ALLOCATED(tg_saturating_add(start, size) < PTRDIFF_MAX);
    result->executable.arena_size = (size_t)(start + size);
    for (size_t i = 0; i < program->step_count; i++)
        set_addresses(program, &result->nodes[i], blocks, start);
    return TG_OK;
}

static tg_status compile(compiler *state, tg_error *error)
{
    tg_program *program = state->program;
    TG_TRY(tg_program_widen(program, error));
    const size_t step_count = program->step_count;
    TG_TRY(tg_program_quantize_inputs(program, state->target->fast_pairs ? INT64_MAX : FEW_PIXELS, error));
    if (state->options->optimize && program->step_count > step_count)
        TG_TRY(tg_program_optimize(program, error));
    TG_TRY(tg_program_store_bytes_as(program, state->target->byte_type, error));
    if (state->options->optimize) {
        TG_TRY(tg_program_elide_copies(program, error));
        TG_TRY(tg_cpu_fuse_epilogues(program, &state->temporary, error));
    }

    tg_cpu_executable *result = state->result = TG_NEW(program->region, tg_cpu_executable, 1);
    TG_ALLOCATED(result);
    result->nodes = TG_NEW(program->region, tg_cpu_node, program->step_count);
    result->stages = TG_NEW(program->region, tg_cpu_stage, program->step_count);
    tg_step_info *steps = TG_NEW(program->region, tg_step_info, program->step_count);
    TG_ALLOCATED(result->nodes && result->stages && steps);
    TG_TRY(make_stages(state, error));
    if (state->options->optimize)
        TG_TRY(tg_cpu_join_siblings(program, result, &state->temporary, error));
    TG_TRY(place_memory(state, error));

    for (size_t i = 0; i < program->step_count; i++) {
        const tg_step *step = &program->steps[i];
        steps[i] = (tg_step_info){.name = step->name ? step->name : "",
                                  .kernel = result->nodes[i].kernel.name,
                                  .device = "cpu",
                                  .isa = state->target->name,
                                  .multiply_adds = tg_step_multiply_adds(step),
                                  .bytes = tg_step_bytes(step)};
    }
    result->executable.steps = steps;
    result->executable.step_count = program->step_count;
    return TG_OK;
}

tg_status tg_cpu_compile(const tg_backend *backend, tg_program *program, const tg_compile_options *options,
                         tg_executable **executable, tg_error *error)
{
    compiler state = {.program = program,
                      .options = options,
                      .target = ((const tg_cpu_device *)backend)->target,
                      .temporary = {.allocator = program->region->allocator}};
    const tg_status status = compile(&state, error);
    tg_region_clear(&state.temporary);
    if (status == TG_OK)
        *executable = &state.result->executable;
    return status;
}
