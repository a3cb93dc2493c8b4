#include "formats/onnx/onnx.h"

#include <stdio.h>
#include <string.h>

#include "base/sizes.h"
#include "formats/onnx/reader.h"

enum { MODEL_PRODUCER = 2, MODEL_DOMAIN = 4, MODEL_VERSION = 5, MODEL_DESCRIPTION = 6, MODEL_METADATA = 14 };
enum { GRAPH_NAME = 2, GRAPH_DESCRIPTION = 10, ENTRY_KEY = 1, ENTRY_VALUE = 2 };

static tg_status add_text(tg_module *module, const char *name, tg_pb_bytes text, tg_error *error)
{
    return tg_module_add_metadata(module, (tg_metadata){name, text.data ? text.data : module->bytes, text.size}, error);
}

/* The model's own fields go under names that start with "onnx.". */
static tg_status add_description(tg_module *module, tg_pb_cursor model, tg_pb_cursor graph, tg_error *error)
{
    const struct {
        const char *name;
        tg_pb_bytes text;
    } texts[] = {
        {"onnx.producer_name", tg_pb_string(model, MODEL_PRODUCER)},
        {"onnx.domain", tg_pb_string(model, MODEL_DOMAIN)},
        {"onnx.description", tg_pb_string(model, MODEL_DESCRIPTION)},
        {"onnx.graph_name", tg_pb_string(graph, GRAPH_NAME)},
        {"onnx.graph_description", tg_pb_string(graph, GRAPH_DESCRIPTION)},
    };
    for (size_t i = 0; i < TG_COUNT(texts); i++)
        if (texts[i].text.size > 0)
            TG_TRY(add_text(module, texts[i].name, texts[i].text, error));

    if (!tg_pb_count(model, MODEL_VERSION))
        return TG_OK;
    char digits[24];
    const size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRId64, tg_pb_integer(model, MODEL_VERSION));
    const uint8_t *copy = tg_region_copy(module->region, digits, length);
    TG_ALLOCATED(copy);
    return add_text(module, "onnx.version", (tg_pb_bytes){copy, length}, error);
}

static tg_status add_properties(tg_module *module, tg_pb_cursor model, tg_error *error)
{
    while (tg_pb_find(&model, MODEL_METADATA)) {
        const tg_pb_cursor entry = tg_pb_open(model.bytes, model.damaged);
        const tg_pb_bytes key = tg_pb_string(entry, ENTRY_KEY);
        const char *name = key.size ? tg_region_text(module->region, (const char *)key.data, key.size) : "";
        TG_ALLOCATED(name);
        TG_TRY(add_text(module, name, tg_pb_string(entry, ENTRY_VALUE), error));
    }
    return TG_OK;
}

tg_status tg_onnx_read(tg_module *module, tg_error *error)
{
    tg_onnx_file file = {.bytes = {module->bytes, module->size},
                         .disposable = module->disposable,
                         .path = module->path,
                         .region = module->region};
    tg_onnx_graph *source;
    TG_TRY(tg_onnx_parse(&file, &source, error));
    TG_TRY(tg_onnx_check(module, source, error));
    if (module->refusal_count > 0)
        return TG_OK;
    TG_TRY(tg_onnx_find_targets(module->region, source, error));
    tg_graph *graph;
    TG_TRY(tg_onnx_build(module, source, &graph, error));

    const tg_pb_cursor model = tg_pb_open(file.bytes, &file.damaged);
    TG_TRY(add_description(module, model, tg_pb_open(source->bytes, &file.damaged), error));
    TG_TRY(add_properties(module, model, error));
    return tg_module_add_entry(module, "", graph, error);
}
