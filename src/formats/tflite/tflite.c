/* The top of a .tflite file: its main graph, signatures and metadata. */
#include "formats/tflite/tflite.h"

#include "formats/tflite/reader.h"

enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_METADATA = 6, MODEL_SIGNATURES };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 4 };
enum { MAP_NAME, MAP_TENSOR };
enum { SCHEMA_VERSION = 3 };

/* A signature gives its own names, in its own order, to tensors of a subgraph. */
static tg_status read_ports(tg_tflite_reader *reader, const tg_tflite_subgraph *subgraph, tg_flat_vector maps,
                            tg_graph_port **ports, tg_error *error)
{
    *ports = TG_NEW(subgraph->graph->region, tg_graph_port, maps.count);
    TG_ALLOCATED(*ports);
    for (size_t i = 0; i < maps.count; i++) {
        const tg_flat_table map = tg_flat_table_at(maps, i);
        const char *name = tg_flat_string(map, MAP_NAME);
        const int32_t tensor = tg_flat_int(map, MAP_TENSOR, 0);
        TG_REQUIRE((uint32_t)tensor < subgraph->tensors.count && subgraph->slots[tensor].value != TG_NO_VALUE,
                   "tensor %" PRId32 " is neither an input nor a result", tensor);
        (*ports)[i] = (tg_graph_port){.name = name ? name : "", .value = subgraph->slots[tensor].value};
        TG_TRY(tg_tflite_annotate_port(reader, subgraph, tensor, &(*ports)[i], error));
    }
    return TG_OK;
}

/* A subgraph's inputs are its first values. */
static tg_status check_inputs(tg_region *scratch, const tg_graph *graph, size_t count, tg_error *error)
{
    TG_REQUIRE(count == graph->input_count, "it names %zu of the subgraph's %zu inputs", count, graph->input_count);
    bool *named = TG_NEW(scratch, bool, count);
    TG_ALLOCATED(named);
    for (size_t i = 0; i < count; i++) {
        const tg_graph_port *port = &graph->inputs[i];
        TG_REQUIRE((size_t)port->value < count && !named[port->value], "\"%s\" is no input, or comes twice",
                   port->name);
        named[port->value] = true;
    }
    return TG_OK;
}

static tg_status read_signature(tg_tflite_reader *reader, tg_flat_table signature, const char *key, tg_error *error)
{
    tg_tflite_subgraph *subgraph;
    TG_TRY(tg_tflite_subgraph_at(reader, tg_flat_int(signature, SIGNATURE_SUBGRAPH, 0), NULL, 0, &subgraph, error));
    if (reader->module->refusal_count)
        return TG_OK;
    const tg_flat_vector inputs = tg_flat_list(signature, SIGNATURE_INPUTS, sizeof(int32_t));
    const tg_flat_vector outputs = tg_flat_list(signature, SIGNATURE_OUTPUTS, sizeof(int32_t));
    tg_graph *graph = tg_region_copy(reader->module->region, subgraph->graph, sizeof *graph);
    TG_ALLOCATED(graph);
    TG_TRY(read_ports(reader, subgraph, inputs, &graph->inputs, error));
    TG_TRY(read_ports(reader, subgraph, outputs, &graph->outputs, error));
    TG_TRY(check_inputs(reader->scratch, graph, inputs.count, error));
    graph->output_count = graph->output_capacity = outputs.count;
    graph->input_capacity = inputs.count;
    return tg_module_add_entry(reader->module, key, graph, error);
}

static tg_status read_signatures(tg_tflite_reader *reader, tg_flat_vector signatures, tg_error *error)
{
    for (size_t i = 0; i < signatures.count; i++) {
        const tg_flat_table signature = tg_flat_table_at(signatures, i);
        const char *key = tg_flat_string(signature, SIGNATURE_KEY);
        TG_REQUIRE(key, "signature %zu has no name", i);
        const tg_status status = read_signature(reader, signature, key, error);
        if (status != TG_OK) {
            tg_error_prefix(error, "signature \"%s\"", key);
            return status;
        }
    }
    return TG_OK;
}

static tg_status read_model(tg_tflite_reader *reader, tg_error *error)
{
    tg_module *module = reader->module;
    const tg_flat_table model = tg_flat_root(reader->file);
    const int32_t version = tg_flat_int(model, MODEL_VERSION, 0);
    TG_SUPPORT(version == SCHEMA_VERSION, "the file has version %" PRId32 " of TFLite's schema, not %d", version,
               SCHEMA_VERSION);
    reader->codes = tg_flat_list(model, MODEL_CODES, sizeof(int32_t));
    reader->subgraph_tables = tg_flat_list(model, MODEL_SUBGRAPHS, sizeof(int32_t));
    reader->storage = (tg_tflite_storage){tg_flat_list(model, MODEL_BUFFERS, sizeof(int32_t)), module->region, 0};
    reader->entered = TG_NEW(reader->scratch, tg_tflite_subgraph, reader->subgraph_tables.count);
    reader->called = TG_NEW(reader->scratch, tg_tflite_subgraph, reader->subgraph_tables.count);
    TG_ALLOCATED(reader->entered && reader->called);

    tg_tflite_subgraph *first;
    TG_TRY(tg_tflite_subgraph_at(reader, 0, NULL, 0, &first, error));
    TG_TRY(tg_module_add_entry(module, "", first->graph, error));
    TG_TRY(read_signatures(reader, tg_flat_list(model, MODEL_SIGNATURES, sizeof(int32_t)), error));
    module->initializer = reader->initializer;
    return tg_tflite_read_metadata(reader, tg_flat_list(model, MODEL_METADATA, sizeof(int32_t)), error);
}

tg_status tg_tflite_read(tg_module *module, tg_error *error)
{
    tg_flat_file file = {.bytes = module->bytes, .size = module->size};
    tg_region scratch = {.allocator = module->region->allocator};
    tg_tflite_reader reader = {.module = module, .scratch = &scratch, .file = &file};
    tg_error own; /* refusals are collected from messages, which the caller may not want */
    const tg_status status = read_model(&reader, error ? error : &own);
    tg_region_clear(&scratch);

    /* Whatever else seemed wrong with a damaged file follows from the damage. */
    const tg_status damage = tg_flat_check(&file, error);
    if (damage == TG_OK)
        return status;
    module->refusal_count = 0;
    return damage;
}
