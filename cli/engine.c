#include "engine.h"

#include <string.h>

static bool select_signature(engine *e, const char *name, tg_error *error)
{
    size_t count;
    const tg_signature *signatures = tg_model_signatures(e->model, &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(signatures[i].name, name) == 0) {
            e->ports = signatures[i];
            return tg_session_select(e->session, i, error) == TG_OK;
        }
    }
    return FAIL(error, "the model has no signature \"%s\"; \"tegula inspect\" lists those that it has", name);
}

bool open_engine(engine *e, const options *o, tg_error *error)
{
    e->options = o;
    const tg_context_options context = {.device = o->device, .threads = o->threads, .isa = e->isa};
    const tg_model_options model = {.unoptimized = o->unoptimized,
                                    .fast_math = o->fast_math,
                                    .keep_weights = o->dot,
                                    .resizable = o->shapes.count > 0,
                                    .observer = e->observer};
    if (tg_context_create(&context, &e->context, error) != TG_OK)
        return false;
    const tg_status status =
        e->built_in.data ? tg_model_load_bytes(e->context, e->built_in.data, e->built_in.size, &model, &e->model, error)
                         : tg_model_load(e->context, o->model, &model, &e->model, error);
    return status == TG_OK && tg_session_create(e->model, &e->session, error) == TG_OK &&
           select_signature(e, o->signature ? o->signature : "", error);
}

void close_engine(engine *e)
{
    tg_session_destroy(e->session);
    tg_model_destroy(e->model);
    tg_context_destroy(e->context);
}

array output_of(const engine *e, size_t index)
{
    const tg_tensor tensor = tg_session_output(e->session, index);
    return (array){*tensor.info, tensor.data};
}

bytes find_metadata(const engine *e, const char *name)
{
    size_t count;
    const tg_metadata *entries = tg_model_metadata(e->model, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(entries[i].name, name) == 0)
            return (bytes){(uint8_t *)entries[i].data, entries[i].size};
    return (bytes){0};
}

static const char *device_of(const engine *e)
{
    return e->options->device ? e->options->device : "cpu";
}

json_t *engine_to_json(const engine *e)
{
    return json_pack("{so ss ss si}", "model", json_text(e->options->model), "device", device_of(e), "isa",
                     tg_context_isa(e->context), "threads", tg_context_threads(e->context));
}

void print_engine(const engine *e)
{
    const int32_t threads = tg_context_threads(e->context);
    printf("%s on %s (%s, %d thread%s)\n", e->options->model, device_of(e), tg_context_isa(e->context), threads,
           threads == 1 ? "" : "s");
}

json_t *steps_to_json(const engine *e, tg_error *error)
{
    const tg_step_info *steps;
    size_t count;
    if (tg_session_steps(e->session, &steps, &count, error) != TG_OK)
        return NULL;
    json_t *list = json_array();
    for (const tg_step_info *step = steps; step < steps + count; step++)
        json_array_append_new(list, json_pack("{so so so so sI sI}", "name", json_text(step->name), "kernel",
                                              json_text(step->kernel), "device", json_text(step->device), "isa",
                                              json_text(step->isa), "multiply_adds", (json_int_t)step->multiply_adds,
                                              "bytes", (json_int_t)step->bytes));
    return list;
}
