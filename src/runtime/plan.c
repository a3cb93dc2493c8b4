/* Making a plan: specialize, cut, run the passes, lower, compile. */
#include "runtime/plan.h"

#include "base/float_mode.h"
#include "base/log.h"
#include "graph/lower.h"
#include "graph/passes/passes.h"
#include "runtime/model.h"

static int64_t magnitude(int64_t stride)
{
    return stride < 0 ? tg_saturating_multiply(stride, -1) : stride;
}

tg_status tg_check_strides(const tg_tensor_info *info, const int64_t *strides, bool output, tg_error *error)
{
    int64_t span = 0;
    for (int32_t axis = 0; axis < info->rank && tg_tensor_elements(info) > 0; axis++) {
        const int64_t stride = magnitude(strides[axis]);
        span = tg_saturating_add(span, tg_saturating_multiply(stride, info->shape[axis] - 1));
        TG_SUPPORT(span < TG_MAX_TENSOR_BYTES / (int64_t)tg_type_size(info->type),
                   "with stride %" PRId64 " on axis %" PRId32 ", a tensor spans more than the limit of %" PRId64
                   " bytes",
                   strides[axis], axis, TG_MAX_TENSOR_BYTES);
        int64_t inner = 0; /* the span of the axes with smaller strides */
        for (int32_t other = 0; other < info->rank; other++)
            if (other != axis && magnitude(strides[other]) <= stride)
                inner =
                    tg_saturating_add(inner, tg_saturating_multiply(magnitude(strides[other]), info->shape[other] - 1));
        TG_REQUIRE(!output || info->shape[axis] == 1 || stride > inner,
                   "with stride %" PRId64 " on axis %" PRId32 ", the elements of an output of shape %s overlap",
                   strides[axis], axis, tg_shape_text(info).text);
    }
    return TG_OK;
}

/* After a fork in the middle of planning, the caches start afresh. Plans keep what they have found in them. */
void tg_begin_planning(tg_model *model)
{
    if (tg_lock_take(&model->planning))
        return;
    model->region.left = 0;
    model->memo.cache = (tg_cache){.region = &model->region};
    model->weights = (tg_cache){.region = &model->region, .room = model->weights.room};
    model->recipe = (tg_key){.allocator = model->recipe.allocator};
}

tg_status tg_plan_specialize(tg_model *model, const tg_plan_request *request, tg_region *region, tg_region *scratch,
                             tg_graph **graph, tg_error *error)
{
    tg_specializer *specializer = TG_NEW(scratch, tg_specializer, 1);
    TG_ALLOCATED(specializer);
    *specializer = (tg_specializer){.memo = &model->memo,
                                    .key = &model->recipe,
                                    .cpu = model->context->cpu,
                                    .variables = model->variables,
                                    .variable_count = model->variable_count,
                                    .optimize = !model->options.unoptimized,
                                    .resizable = model->options.resizable,
                                    .stop = request->stop};
    return tg_specialize(specializer, request->graph, request->inputs, region, scratch, graph, error);
}

/* The caller's strides for a result that goes straight to the caller's memory; else NULL. */
static tg_status strides_of_result(const tg_plan_request *request, const tg_segment_result *result,
                                   const int64_t **strides, tg_error *error)
{
    const tg_tensor *output = request->outputs && result->output >= 0 ? &request->outputs[result->output] : NULL;
    *strides = output && output->data ? output->strides : NULL;
    if (!*strides)
        return TG_OK;
    TG_REQUIRE(!output->info || output->info->rank == result->info.rank,
               "output %" PRId32 " has shape %s, but was given memory of shape %s", result->output,
               tg_shape_text(&result->info).text, tg_shape_text(output->info).text);
    return tg_check_strides(&result->info, *strides, true, error);
}

static tg_status lay_out_slots(tg_plan *plan, const tg_plan_request *request, const tg_graph *graph,
                               const int64_t **strides, tg_error *error)
{
    const tg_segment *segment = &plan->segment;
    const size_t first_result = (size_t)segment->first_result;
    plan->extents = TG_NEW(&plan->region, tg_span, first_result + segment->result_count);
    TG_ALLOCATED(plan->extents);
    for (size_t slot = 0; slot < first_result + segment->result_count; slot++) {
        const tg_tensor_info *info = NULL;
        if (slot >= first_result) {
            info = &segment->results[slot - first_result].info;
            TG_TRY(strides_of_result(request, &segment->results[slot - first_result], &strides[slot], error));
        } else if (graph->inputs[slot].value != TG_NO_VALUE) {
            info = &graph->values[graph->inputs[slot].value].info;
            strides[slot] = request->inputs[slot].strides;
        }
        if (info && tg_tensor_elements(info) > 0) {
            const tg_view view = tg_slot_view(info, strides[slot]);
            plan->extents[slot] = (tg_span){-view.offset, tg_view_extent(&view).end - view.offset};
        }
    }
    return TG_OK;
}

static tg_status compile(tg_model *model, const tg_plan_request *request, tg_plan *plan, tg_region *scratch,
                         tg_error *error)
{
    const tg_model_options *options = &model->options;
    tg_graph *graph;
    TG_TRY(tg_plan_specialize(model, request, &plan->region, scratch, &graph, error));
    TG_TRY(tg_segment_cut(graph, request->outermost, &plan->segment, error));
    if (options->unoptimized)
        tg_remove_dead_nodes(graph);
    else
        TG_TRY(tg_run_passes(graph, error));

    const int64_t **strides = TG_NEW(scratch, const int64_t *, graph->input_count + graph->output_count + 1);
    tg_program *program = TG_NEW(&plan->region, tg_program, 1);
    TG_ALLOCATED(strides && program);
    program->region = &plan->region;
    plan->program = program;
    TG_TRY(lay_out_slots(plan, request, graph, strides, error));
    TG_TRY(
        tg_lower_graph(graph, &(tg_lower_options){strides, options->unoptimized, options->observer}, program, error));
    tg_region_clear(scratch); /* so that packed weights can take its pages */
    if (!options->unoptimized)
        TG_TRY(tg_program_optimize(program, error));
    if (program->step_count == 0)
        return TG_OK;

    const tg_backend *backend = model->context->backend;
    const tg_compile_options compile_options = {.optimize = !options->unoptimized,
                                                .fast_math = options->fast_math,
                                                .threads = model->context->threads,
                                                .weights = &model->weights};
    return backend->compile(backend, program, &compile_options, &plan->executable, error);
}

static tg_status place_in_line(tg_plan *plan, const tg_plan_request *request, tg_error *error)
{
    const tg_plan *owner = plan->owner = request->owner;
    plan->depth = owner ? owner->depth + 1 : 0;
    plan->line_weight = (owner ? owner->line_weight : 0) + request->graph->weight;
    TG_SUPPORT(plan->depth <= TG_MAX_SEGMENTS && plan->line_weight <= 2 * TG_MAX_NODES,
               "after %" PRId32 " shapes or branches that each depend on the one before, the graph is past the limit",
               plan->depth);
    plan->key_size = request->key->size;
    plan->key = tg_region_copy(&plan->region, request->key->bytes, plan->key_size);
    TG_ALLOCATED(plan->key);
    return TG_OK;
}

static tg_status make_plan(tg_model *model, const tg_plan_request *request, tg_plan **result, tg_error *error)
{
    const tg_context *context = model->context;
    TG_SUPPORT(!model->sealed, "the model has dropped its raw weights, and can make no further plan");
    const double start = tg_now();
    tg_region region = {.allocator = context->allocator, .limit = model->plan_limit}, scratch = region;
    scratch.eager = true;
    model->region.exceeded = false;
    tg_plan *plan = TG_NEW(&region, tg_plan, 1);
    TG_ALLOCATED(plan);
    plan->region = region;
    tg_status status = place_in_line(plan, request, error);
    if (status == TG_OK)
        status = compile(model, request, plan, &scratch, error);
    model->plan_was_too_large =
        status == TG_OUT_OF_MEMORY && (plan->region.exceeded || scratch.exceeded || model->region.exceeded);
    if (model->plan_was_too_large)
        status =
            TG_FAIL(TG_UNSUPPORTED, "planning needs more memory than the limit of %zu bytes for a model of this size",
                    model->plan_limit);
    tg_region_clear(&scratch);
    if (status != TG_OK) {
        tg_region_clear(&plan->region);
        return status;
    }
    const tg_executable *executable = plan->executable;
    tg_log_line(&context->logger, "planned %zu steps with an arena of %zu bytes in %.0f microseconds",
                executable ? executable->step_count : 0, executable ? executable->arena_size : 0,
                (tg_now() - start) * 1e6);
    tg_plan_cache_add(&model->plans, plan);
    *result = plan;
    return TG_OK;
}

tg_status tg_plan_acquire(tg_model *model, const tg_plan_request *request, tg_plan **plan, tg_error *error)
{
    TG_ALLOCATED(!request->key->failed);
    *plan = tg_plan_cache_find(&model->plans, request->key);
    if (*plan)
        return TG_OK;

    const tg_float_mode before = tg_float_mode_enter(TG_PLANNING_MODE);
    tg_begin_planning(model);
    *plan = tg_plan_cache_find(&model->plans, request->key); /* another thread may have made it meanwhile */
    const tg_status status = *plan ? TG_OK : make_plan(model, request, plan, error);
    tg_lock_give(&model->planning);
    tg_float_mode_set(before);
    return status;
}
