/* What a .tflite file carries beside its graphs: named buffers, one of which describes the inputs and outputs, and a
 * zip archive at its end. No result depends on them, so what is damaged here is passed over. */
#include <string.h>

#include "formats/tflite/reader.h"

enum { ENTRY_NAME, ENTRY_BUFFER };

/* The fields that we read of the metadata schema. */
enum { MODEL_SUBGRAPHS = 3 };
enum { SUBGRAPH_INPUTS = 2, SUBGRAPH_OUTPUTS };
enum { TENSOR_PROCESS_UNITS = 4, TENSOR_FILES = 6 };
enum { UNIT_KIND, UNIT_OPTIONS, UNIT_IS_NORMALIZATION = 1 };
enum { NORMALIZATION_MEAN, NORMALIZATION_STD };
enum { FILE_NAME, FILE_TYPE = 2, FILE_HAS_AXIS_LABELS = 2, FILE_HAS_VALUE_LABELS };

/* Byte offsets in zip's end record, in an entry of its directory, and in the header before a file's data. */
enum { END_COUNT = 10, END_DIRECTORY_SIZE = 12, END_DIRECTORY_START = 16, END_COMMENT_SIZE = 20, END_SIZE = 22 };
enum { LISTED_METHOD = 10, LISTED_BYTES = 20, LISTED_LENGTHS = 28, LISTED_HEADER = 42, LISTED_SIZE = 46 };
enum { HEADER_LENGTHS = 26, HEADER_SIZE = 30 };
enum { ZIP_END = 0x06054b50, ZIP_LISTED = 0x02014b50, ZIP_HEADER = 0x04034b50, ZIP_STORED = 0 };

/* Adds the file that a directory entry lists, unless it is compressed, which TFLite's tools never do. */
static tg_status add_zipped(tg_module *module, tg_flat_file *zip, uint64_t entry, uint64_t base, tg_error *error)
{
    const uint64_t header = base + tg_flat_number(zip, entry + LISTED_HEADER, 4);
    const uint64_t start = header + HEADER_SIZE + tg_flat_number(zip, header + HEADER_LENGTHS, 2) +
                           tg_flat_number(zip, header + HEADER_LENGTHS + 2, 2);
    const tg_flat_vector data = tg_flat_range(zip, start, tg_flat_number(zip, entry + LISTED_BYTES, 4));
    const tg_flat_vector name = tg_flat_range(zip, entry + LISTED_SIZE, tg_flat_number(zip, entry + LISTED_LENGTHS, 2));
    if (tg_flat_number(zip, header, 4) != ZIP_HEADER || tg_flat_number(zip, entry + LISTED_METHOD, 2) != ZIP_STORED ||
        zip->damaged)
        return TG_OK;
    const char *text = tg_region_text(module->region, (const char *)name.items, name.count);
    TG_ALLOCATED(text);
    return tg_module_add_metadata(module, (tg_metadata){text, data.items, data.count}, error);
}

static tg_status read_archive(tg_module *module, tg_error *error)
{
    tg_flat_file zip = {.bytes = module->bytes, .size = module->size};
    const uint64_t end = (uint64_t)zip.size - END_SIZE;
    if (tg_flat_number(&zip, end, 4) != ZIP_END || tg_flat_number(&zip, end + END_COMMENT_SIZE, 2) != 0)
        return TG_OK;
    /* Offsets count from the start of the file if the archive was written onto it, and else from the archive's own. */
    uint64_t entry = end - tg_flat_number(&zip, end + END_DIRECTORY_SIZE, 4);
    const uint64_t base = entry - tg_flat_number(&zip, end + END_DIRECTORY_START, 4);
    for (uint64_t left = tg_flat_number(&zip, end + END_COUNT, 2); left > 0; left--) {
        if (tg_flat_number(&zip, entry, 4) != ZIP_LISTED)
            break;
        TG_TRY(add_zipped(module, &zip, entry, base, error));
        const uint64_t lengths = entry + LISTED_LENGTHS; /* of its name, its extra fields and its comment */
        entry += LISTED_SIZE + tg_flat_number(&zip, lengths, 2) + tg_flat_number(&zip, lengths + 2, 2) +
                 tg_flat_number(&zip, lengths + 4, 2);
    }
    return TG_OK;
}

static const tg_metadata *find(const tg_module *module, const char *name)
{
    for (size_t i = 0; name && i < module->metadata_count; i++)
        if (strcmp(module->metadata[i].name, name) == 0)
            return &module->metadata[i];
    return NULL;
}

static bool is_normalization(tg_flat_table unit)
{
    return tg_flat_byte(unit, UNIT_KIND, 0) == UNIT_IS_NORMALIZATION;
}

static bool is_label_file(tg_flat_table file)
{
    const int32_t type = tg_flat_byte(file, FILE_TYPE, 0);
    return type == FILE_HAS_AXIS_LABELS || type == FILE_HAS_VALUE_LABELS;
}

/* The first table that is wanted in a list that each of a subgraph's inputs or outputs has; or an absent one. */
static tg_flat_table first_of(tg_flat_table subgraph, int32_t side, int32_t field, bool (*wanted)(tg_flat_table))
{
    const tg_flat_vector tensors = tg_flat_list(subgraph, side, sizeof(int32_t));
    for (size_t i = 0; i < tensors.count; i++) {
        const tg_flat_vector list = tg_flat_list(tg_flat_table_at(tensors, i), field, sizeof(int32_t));
        for (size_t j = 0; j < list.count; j++)
            if (wanted(tg_flat_table_at(list, j)))
                return tg_flat_table_at(list, j);
    }
    return (tg_flat_table){.file = subgraph.file};
}

/* The copy is aligned for floats, as the file may not be. */
static tg_status add_floats(tg_module *module, const char *name, tg_flat_vector floats, tg_error *error)
{
    if (!floats.count)
        return TG_OK;
    const size_t size = floats.count * sizeof(float);
    const void *copy = tg_region_copy(module->region, floats.items, size);
    TG_ALLOCATED(copy);
    return tg_module_add_metadata(module, (tg_metadata){name, copy, size}, error);
}

static tg_status read_description(tg_module *module, tg_flat_file *description, tg_error *error)
{
    const tg_flat_vector subgraphs = tg_flat_list(tg_flat_root(description), MODEL_SUBGRAPHS, sizeof(int32_t));
    if (!subgraphs.count)
        return TG_OK;
    const tg_flat_table subgraph = tg_flat_table_at(subgraphs, 0);
    const tg_flat_table unit = first_of(subgraph, SUBGRAPH_INPUTS, TENSOR_PROCESS_UNITS, is_normalization);
    const tg_flat_table options = tg_flat_child(unit, UNIT_OPTIONS);
    TG_TRY(add_floats(module, "mean", tg_flat_list(options, NORMALIZATION_MEAN, sizeof(float)), error));
    TG_TRY(add_floats(module, "std", tg_flat_list(options, NORMALIZATION_STD, sizeof(float)), error));

    const tg_flat_table file = first_of(subgraph, SUBGRAPH_OUTPUTS, TENSOR_FILES, is_label_file);
    const tg_metadata *labels = find(module, tg_flat_string(file, FILE_NAME));
    return labels ? tg_module_add_metadata(module, (tg_metadata){"labels", labels->data, labels->size}, error) : TG_OK;
}

tg_status tg_tflite_read_metadata(tg_tflite_reader *reader, tg_flat_vector entries, tg_error *error)
{
    tg_module *module = reader->module;
    for (size_t i = 0; i < entries.count; i++) {
        const tg_flat_table entry = tg_flat_table_at(entries, i);
        const char *name = tg_flat_string(entry, ENTRY_NAME);
        tg_flat_vector bytes;
        if (tg_tflite_buffer(&reader->storage, tg_flat_int(entry, ENTRY_BUFFER, 0), &bytes, NULL) == TG_OK && name &&
            bytes.items)
            TG_TRY(tg_module_add_metadata(module, (tg_metadata){name, bytes.items, bytes.count}, error));
    }
    TG_TRY(read_archive(module, error));
    const tg_metadata *found = find(module, "TFLITE_METADATA");
    return found ? read_description(module, &(tg_flat_file){.bytes = found->data, .size = found->size}, error) : TG_OK;
}
