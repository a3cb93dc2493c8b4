#include "formats/formats.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/format.h"

#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"

/* More kinds than this would not fit a message. */
enum { MOST_REFUSALS = 128 };

tg_status tg_module_add_entry(tg_module *module, const char *name, const tg_graph *graph, tg_error *error)
{
    tg_entry *entries =
        tg_region_grow(module->region, module->entries, module->entry_count, &module->entry_capacity, sizeof *entries);
    TG_ALLOCATED(entries);
    module->entries = entries;
    entries[module->entry_count++] = (tg_entry){name, graph};
    return TG_OK;
}

tg_status tg_module_add_metadata(tg_module *module, tg_metadata metadata, tg_error *error)
{
    tg_metadata *list = tg_region_grow(module->region, module->metadata, module->metadata_count,
                                       &module->metadata_capacity, sizeof *list);
    TG_ALLOCATED(list);
    module->metadata = list;
    list[module->metadata_count++] = metadata;
    return TG_OK;
}

tg_status tg_module_refuse(tg_module *module, tg_error *error, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    tg_format_list(text, sizeof text, format, arguments);
    va_end(arguments);

    for (size_t i = 0; i < module->refusal_count; i++)
        if (strcmp(module->refusals[i].text, text) == 0) {
            module->refusals[i].count++;
            return TG_OK;
        }
    if (module->refusal_count == MOST_REFUSALS)
        return TG_OK;
    tg_refusal *refusals = tg_region_grow(module->region, module->refusals, module->refusal_count,
                                          &module->refusal_capacity, sizeof *refusals);
    const char *copy = tg_region_text(module->region, text, strlen(text));
    TG_ALLOCATED(refusals && copy);
    module->refusals = refusals;
    refusals[module->refusal_count++] = (tg_refusal){copy, 1};
    return TG_OK;
}

tg_status tg_check_expansion(int64_t *total, size_t size, size_t file_size, tg_error *error)
{
    enum { RATIO = 256, ALLOWANCE = 64 << 20 };
    const int64_t limit = ALLOWANCE + RATIO * (int64_t)file_size;
    *total += (int64_t)size;
    TG_SUPPORT(*total <= limit, "constants that expand to more than the limit of %" PRId64 " bytes", limit);
    return TG_OK;
}

const tg_custom_op *tg_module_custom_op(const tg_module *module, const char *name)
{
    for (size_t i = 0; i < module->options->custom_op_count; i++)
        if (strcmp(module->options->custom_ops[i].name, name) == 0)
            return &module->options->custom_ops[i];
    return NULL;
}

static tg_status list_refusals(const tg_module *module, tg_error *error)
{
    enum { ROOM_FOR_THE_REST = 128 };
    char list[sizeof error->message - ROOM_FOR_THE_REST] = "";
    size_t length = 0, listed = 0;
    for (; listed < module->refusal_count; listed++) {
        const tg_refusal *refusal = &module->refusals[listed];
        const int added =
            snprintf(list + length, sizeof list - length, refusal->count > 1 ? "%s%s (%zu times)" : "%s%s",
                     listed ? "; " : "", refusal->text, refusal->count);
        if ((size_t)added >= sizeof list - length)
            break;
        length += (size_t)added;
    }
    const bool more = listed < module->refusal_count || listed == MOST_REFUSALS;
    return TG_FAIL(TG_UNSUPPORTED, "the model needs what is unsupported: %.*s%s", (int)length, list,
                   more ? "; and more" : "");
}

static tg_status read_tflite(tg_module *module, tg_error *error)
{
#ifndef TG_NO_TFLITE
    return tg_tflite_read(module, error);
#else
    (void)module;
    return TG_FAIL(TG_UNSUPPORTED, "this build of the library leaves out TFLite");
#endif
}

static tg_status read_onnx(tg_module *module, tg_error *error)
{
#ifndef TG_NO_ONNX
    return tg_onnx_read(module, error);
#else
    (void)module;
    return TG_FAIL(TG_UNSUPPORTED, "this build of the library leaves out ONNX");
#endif
}

/* ONNX has no signature, but a file starts with the tag of one of ModelProto's fields, nearly always the first. */
static bool may_be_onnx(const tg_module *module)
{
    static const uint8_t tags[] = {0x08, 0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a, 0x42, 0x72};
    return memchr(tags, module->bytes[0], sizeof tags);
}

tg_status tg_module_read(tg_module *module, tg_error *error)
{
    TG_REQUIRE(module->size > 0, "not a model: the file is empty");
    const bool tflite = module->size >= 8 && memcmp(module->bytes + 4, "TFL3", 4) == 0;
    TG_REQUIRE(tflite || may_be_onnx(module), "not a model: the file is neither TFLite nor ONNX");
    const tg_status status = tflite ? read_tflite(module, error) : read_onnx(module, error);
    /* A later failure may be no more than a consequence of what was refused. */
    return module->refusal_count && status != TG_OUT_OF_MEMORY ? list_refusals(module, error) : status;
}
