/* From a ModelProto to the structures of model.h. */
#include <string.h>

#include "base/sizes.h"
#include "formats/onnx/model.h"
#include "formats/onnx/names.h"
#include "graph/graph.h"

/* Graphs and functions are parsed by recursion, which MAX_NESTING bounds. */
/* NOLINTBEGIN(misc-no-recursion) */

enum { MODEL_GRAPH = 7, MODEL_OPSETS = 8, MODEL_FUNCTIONS = 25, OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODES = 1, GRAPH_TENSORS = 5, GRAPH_INPUTS = 11, GRAPH_OUTPUTS = 12, GRAPH_SPARSE_TENSORS = 15 };
enum { PORT_NAME = 1, PORT_TYPE = 2 };
enum {
    NODE_INPUTS = 1,
    NODE_OUTPUTS = 2,
    NODE_NAME = 3,
    NODE_TYPE = 4,
    NODE_ATTRIBUTES = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,
};
/* The field that holds an attribute's value is one more than its type, except for a sparse tensor. */
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_TYPE = 20, ATTRIBUTE_REFERENCE = 21, ATTRIBUTE_SPARSE_TENSOR = 22 };
enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUTS = 4,
    FUNCTION_OUTPUTS = 5,
    FUNCTION_NODES = 7,
    FUNCTION_OPSETS = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULTS = 11,
    FUNCTION_OVERLOAD = 13,
};

enum {
    MAX_NESTING = 32,            /* of graphs and function calls together */
    MAX_OPERANDS = 1 << 16,      /* inputs or outputs of one node */
    MAX_ATTRIBUTES = 256,        /* of one node */
    INLINING_ALLOWANCE = 4 << 20 /* the bytes that calls may inline beyond four times the file's size */
};

/* Names are looked up in a graph and then in those around it. A function's body sees only its own. */
typedef struct name_scope {
    const struct name_scope *outer;
    size_t space;
    tg_onnx_graph *graph;     /* where its nodes go */
    const tg_onnx_node *call; /* in a function, the attributes that references stand for */
    int32_t opset;
    int32_t nesting;
} name_scope;

typedef struct model_parser {
    tg_onnx_file *file;
    tg_region scratch;
    tg_onnx_names values, functions;
    size_t spaces;
    int64_t inlining_left;
} model_parser;

static tg_status parse_graph(model_parser *parser, const name_scope *outer, tg_pb_bytes message, tg_onnx_graph **graph,
                             tg_error *error);
static tg_status parse_nodes(model_parser *parser, const name_scope *scope, tg_pb_cursor nodes, uint32_t field,
                             tg_error *error);

static tg_pb_cursor open_message(model_parser *parser, tg_pb_bytes message)
{
    return tg_pb_open(message, &parser->file->damaged);
}

static const char *keep_text(model_parser *parser, tg_pb_bytes text)
{
    return text.size ? tg_region_text(parser->file->region, (const char *)text.data, text.size) : "";
}

/* For "%.*s". */
#define QUOTED(text) (int)tg_min((int64_t)(text).size, 200), (text).size ? (const char *)(text).data : ""

static bool is_default_domain(tg_pb_bytes domain)
{
    return domain.size == 0 || tg_pb_is(domain, "ai.onnx");
}

/* The parts with a dot between them, or the second alone. */
static tg_pb_bytes qualify(tg_region *region, tg_pb_bytes first, tg_pb_bytes second)
{
    const size_t start = first.size ? first.size + 1 : 0;
    uint8_t *text = tg_region_array(region, start + second.size + 1, 1);
    if (text && first.size) {
        memcpy(text, first.data, first.size);
        text[first.size] = '.';
    }
    if (text && second.size)
        memcpy(text + start, second.data, second.size);
    return (tg_pb_bytes){text, text ? start + second.size : 0};
}

static tg_pb_bytes operator_name(tg_region *region, tg_pb_bytes domain, tg_pb_bytes name, tg_pb_bytes overload)
{
    const tg_pb_bytes qualified = qualify(region, is_default_domain(domain) ? (tg_pb_bytes){0} : domain, name);
    return overload.size && qualified.data ? qualify(region, qualified, overload) : qualified;
}

static tg_status read_opset(tg_pb_cursor imports, uint32_t field, int32_t *opset, tg_error *error)
{
    while (tg_pb_find(&imports, field)) {
        const tg_pb_cursor import = tg_pb_open(imports.bytes, imports.damaged);
        if (!is_default_domain(tg_pb_string(import, OPSET_DOMAIN)))
            continue;
        const int64_t version = tg_pb_integer(import, OPSET_VERSION);
        TG_REQUIRE(version >= 1 && version <= INT32_MAX, "%" PRId64 " is not an opset", version);
        *opset = (int32_t)version;
    }
    return TG_OK;
}

/* Values */

static tg_status bind(model_parser *parser, const name_scope *scope, tg_pb_bytes name, tg_onnx_value *value,
                      tg_error *error)
{
    void **slot = tg_onnx_names_add(&parser->values, scope->space, name);
    TG_ALLOCATED(slot);
    TG_REQUIRE(!*slot, "\"%.*s\" is defined twice", QUOTED(name));
    *slot = value;
    return TG_OK;
}

static tg_status define(model_parser *parser, const name_scope *scope, tg_pb_bytes name, tg_onnx_value **value,
                        tg_error *error)
{
    *value = TG_NEW(parser->file->region, tg_onnx_value, 1);
    TG_ALLOCATED(*value);
    **value = (tg_onnx_value){.name = keep_text(parser, name), .depth = scope->graph->depth};
    TG_ALLOCATED((*value)->name);
    return bind(parser, scope, name, *value, error);
}

/* The empty name, and a function's input that the caller left out, give NULL. */
static tg_status look_up(const model_parser *parser, const name_scope *scope, tg_pb_bytes name, tg_onnx_value **value,
                         tg_error *error)
{
    *value = NULL;
    for (; scope && name.size; scope = scope->outer) {
        void *const *slot = tg_onnx_names_find(&parser->values, scope->space, name);
        if (slot) {
            *value = *slot;
            return TG_OK;
        }
    }
    TG_REQUIRE(name.size == 0, "\"%.*s\" is read but never defined", QUOTED(name));
    return TG_OK;
}

static tg_status parse_operands(model_parser *parser, const name_scope *scope, tg_pb_cursor names, uint32_t field,
                                tg_onnx_value ***values, int32_t *count, tg_error *error)
{
    const size_t listed = tg_pb_count(names, field);
    TG_SUPPORT(listed <= MAX_OPERANDS, "%zu inputs or outputs are above the limit of %d", listed, MAX_OPERANDS);
    *values = TG_NEW(parser->file->region, tg_onnx_value *, listed);
    TG_ALLOCATED(*values);
    for (int32_t i = 0; tg_pb_find(&names, field); i++) {
        TG_TRY(look_up(parser, scope, names.bytes, &(*values)[i], error));
        if ((*values)[i])
            *count = i + 1;
    }
    return TG_OK;
}

/* Attributes */

const tg_onnx_attribute *tg_onnx_find_attribute(const tg_onnx_node *node, const char *name)
{
    for (int32_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

static void store_number(void *items, size_t index, bool real, uint64_t number)
{
    if (real)
        ((float *)items)[index] = tg_pb_float(number);
    else
        ((int64_t *)items)[index] = (int64_t)number;
}

static tg_status parse_numbers(model_parser *parser, tg_pb_cursor fields, tg_onnx_attribute *attribute, tg_error *error)
{
    const bool real = attribute->type == TG_ONNX_FLOAT || attribute->type == TG_ONNX_FLOATS;
    const bool list = attribute->type >= TG_ONNX_FLOATS;
    tg_pb_numbers numbers = tg_pb_open_numbers(fields, attribute->type + 1, real ? TG_PB_FIXED32 : TG_PB_VARINT);
    attribute->count = list ? tg_pb_count_numbers(numbers) : 1;
    void *items = tg_region_array(parser->file->region, attribute->count, real ? sizeof(float) : sizeof(int64_t));
    TG_ALLOCATED(items);
    if (!list)
        store_number(items, 0, real, tg_pb_number(fields, numbers.number, numbers.wire));
    uint64_t number;
    for (size_t i = 0; list && i < attribute->count && tg_pb_next_number(&numbers, &number); i++)
        store_number(items, i, real, number);
    if (real)
        attribute->floats = items;
    else
        attribute->ints = items;
    return TG_OK;
}

static tg_status parse_strings(model_parser *parser, tg_pb_cursor fields, tg_onnx_attribute *attribute, tg_error *error)
{
    const uint32_t field = attribute->type + 1;
    const bool list = attribute->type == TG_ONNX_STRINGS;
    attribute->count = list ? tg_pb_count(fields, field) : 1;
    const char **strings = TG_NEW(parser->file->region, const char *, attribute->count);
    TG_ALLOCATED(strings);
    for (size_t i = 0; i < attribute->count; i++) {
        strings[i] = keep_text(parser, list && tg_pb_find(&fields, field) ? fields.bytes : tg_pb_string(fields, field));
        TG_ALLOCATED(strings[i]);
    }
    attribute->strings = strings;
    return TG_OK;
}

static tg_status parse_attribute_value(model_parser *parser, const name_scope *scope, tg_pb_cursor fields,
                                       tg_onnx_attribute *attribute, tg_error *error)
{
    const uint64_t type = tg_pb_number(fields, ATTRIBUTE_TYPE, TG_PB_VARINT);
    attribute->type = type <= TG_ONNX_SPARSE_TENSOR ? (tg_onnx_attribute_type)type : 0;
    tg_pb_bytes name;
    switch (attribute->type) {
    case TG_ONNX_FLOAT:
    case TG_ONNX_FLOATS:
    case TG_ONNX_INT:
    case TG_ONNX_INTS: return parse_numbers(parser, fields, attribute, error);
    case TG_ONNX_STRING:
    case TG_ONNX_STRINGS: return parse_strings(parser, fields, attribute, error);
    case TG_ONNX_GRAPH:
        return parse_graph(parser, scope, tg_pb_message(fields, TG_ONNX_GRAPH + 1), &attribute->graph, error);
    case TG_ONNX_TENSOR:
        return tg_onnx_parse_tensor(parser->file, tg_pb_message(fields, TG_ONNX_TENSOR + 1), &attribute->tensor, &name,
                                    error);
    case TG_ONNX_SPARSE_TENSOR:
        attribute->type = TG_ONNX_TENSOR;
        return tg_onnx_parse_sparse_tensor(parser->file, tg_pb_message(fields, ATTRIBUTE_SPARSE_TENSOR),
                                           &attribute->tensor, &name, error);
    default: return TG_OK; /* no operator of ours takes the other types */
    }
}

/* Adds attributes to a node. One that refers to an attribute that the caller did not give is left out. */
static tg_status parse_attributes(model_parser *parser, const name_scope *scope, tg_pb_cursor list, uint32_t field,
                                  tg_onnx_node *node, tg_error *error)
{
    const size_t count = (size_t)node->attribute_count + tg_pb_count(list, field);
    TG_SUPPORT(count <= MAX_ATTRIBUTES, "%zu attributes are above the limit of %d", count, MAX_ATTRIBUTES);
    tg_onnx_attribute *attributes = TG_NEW(parser->file->region, tg_onnx_attribute, count);
    TG_ALLOCATED(attributes);
    for (int32_t i = 0; i < node->attribute_count; i++)
        attributes[i] = node->attributes[i];
    node->attributes = attributes;

    const int32_t first = node->attribute_count;
    while (tg_pb_find(&list, field)) {
        const tg_pb_cursor fields = open_message(parser, list.bytes);
        const char *name = keep_text(parser, tg_pb_string(fields, ATTRIBUTE_NAME));
        const char *reference = keep_text(parser, tg_pb_string(fields, ATTRIBUTE_REFERENCE));
        TG_ALLOCATED(name && reference);
        for (int32_t i = first; i < node->attribute_count; i++)
            TG_REQUIRE(strcmp(attributes[i].name, name) != 0, "a node of type %s has attribute %s twice", node->type,
                       name);
        TG_REQUIRE(!*reference || scope->call, "attribute \"%s\" refers to \"%s\" outside a function", name, reference);
        const tg_onnx_attribute *given = *reference ? tg_onnx_find_attribute(scope->call, reference) : NULL;
        TG_SUPPORT(!given || given->type != TG_ONNX_GRAPH, "a function cannot take the graph \"%s\"", reference);
        if (given)
            attributes[node->attribute_count] = *given;
        else if (*reference)
            continue;
        else
            TG_TRY(parse_attribute_value(parser, scope, fields, &attributes[node->attribute_count], error));
        attributes[node->attribute_count++].name = name;
    }
    return TG_OK;
}

/* Nodes */

static bool is_constant(const tg_onnx_node *node)
{
    static const char names[][16] = {"value",     "sparse_value", "value_float",  "value_floats",
                                     "value_int", "value_ints",   "value_string", "value_strings"};
    if (strcmp(node->type, "Constant") != 0 || node->attribute_count != 1 || node->input_count != 0)
        return false;
    for (size_t i = 0; i < TG_COUNT(names); i++)
        if (strcmp(node->attributes[0].name, names[i]) == 0)
            return true;
    return false;
}

static tg_status add_node(model_parser *parser, tg_onnx_graph *graph, const tg_onnx_node *parsed, tg_error *error)
{
    tg_region *region = parser->file->region;
    if (parsed->output_count == 0)
        return TG_OK;
    if (parsed->output_count == 1 && is_constant(parsed))
        return tg_onnx_attribute_tensor(region, parsed->attributes, &parsed->outputs[0]->tensor, error);
    /* Exporters write a weight once, and its equals as identities of it. */
    if (parsed->output_count == 1 && parsed->input_count == 1 && parsed->inputs[0]->tensor &&
        parsed->attribute_count == 0 && strcmp(parsed->type, "Identity") == 0) {
        parsed->outputs[0]->tensor = parsed->inputs[0]->tensor;
        return TG_OK;
    }
    TG_SUPPORT(graph->node_count < TG_MAX_NODES, "the graph has more than the limit of %d nodes", TG_MAX_NODES);
    tg_onnx_node *node = tg_region_copy(region, parsed, sizeof *parsed);
    graph->nodes =
        tg_region_grow(region, graph->nodes, graph->node_count, &graph->node_capacity, sizeof(tg_onnx_node *));
    TG_ALLOCATED(node && graph->nodes);
    graph->nodes[graph->node_count++] = node;
    node->number = (int32_t)graph->node_count - 1;
    for (int32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            node->inputs[i]->uses++;
    for (int32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->producer = node;
    return tg_onnx_list_captures(region, node, error);
}

static tg_status enter(model_parser *parser, const name_scope *outer, name_scope *inner, tg_error *error)
{
    TG_SUPPORT(outer->nesting < MAX_NESTING, "graphs and function calls nest more than %d deep", MAX_NESTING);
    *inner = *outer;
    inner->space = ++parser->spaces;
    inner->nesting++;
    return TG_OK;
}

/* Hands a function's results to its caller's outputs. */
static tg_status return_results(model_parser *parser, const name_scope *body, tg_pb_cursor function,
                                const tg_onnx_node *call, tg_error *error)
{
    tg_onnx_value **results;
    int32_t count = 0;
    TG_TRY(parse_operands(parser, body, function, FUNCTION_OUTPUTS, &results, &count, error));
    for (int32_t i = 0; i < call->output_count; i++) {
        if (!call->outputs[i])
            continue;
        TG_REQUIRE(i < count && results[i], "function %s has no output %" PRId32, call->type, i);
        const tg_onnx_node identity = {.name = call->name,
                                       .type = "Identity",
                                       .inputs = &results[i],
                                       .outputs = &call->outputs[i],
                                       .input_count = 1,
                                       .output_count = 1,
                                       .opset = TG_ONNX_NEWEST_OPSET};
        TG_TRY(add_node(parser, body->graph, &identity, error));
    }
    return TG_OK;
}

static tg_status inline_call(model_parser *parser, const name_scope *caller, tg_pb_bytes message, tg_onnx_node *call,
                             tg_error *error)
{
    parser->inlining_left -= (int64_t)message.size;
    TG_SUPPORT(parser->inlining_left >= 0, "function calls expand to more than %d MB beyond four times the file's size",
               INLINING_ALLOWANCE >> 20);
    const tg_pb_cursor function = open_message(parser, message);
    name_scope body;
    TG_TRY(enter(parser, caller, &body, error));
    body.outer = NULL;
    body.call = call;
    TG_TRY(read_opset(function, FUNCTION_OPSETS, &body.opset, error));
    /* Defaults go last, so that a search finds the caller's own attribute first. */
    TG_TRY(parse_attributes(parser, &body, function, FUNCTION_DEFAULTS, call, error));

    int32_t count = 0;
    for (tg_pb_cursor names = function; tg_pb_find(&names, FUNCTION_INPUTS); count++)
        TG_TRY(bind(parser, &body, names.bytes, tg_onnx_input(call, count), error));
    TG_REQUIRE(call->input_count <= count, "function %s takes %" PRId32 " inputs, not %" PRId32, call->type, count,
               call->input_count);
    TG_TRY(parse_nodes(parser, &body, function, FUNCTION_NODES, error));
    return return_results(parser, &body, function, call, error);
}

static tg_status parse_node(model_parser *parser, const name_scope *scope, tg_pb_cursor fields, tg_error *error)
{
    const tg_pb_bytes type = operator_name(parser->file->region, tg_pb_string(fields, NODE_DOMAIN),
                                           tg_pb_string(fields, NODE_TYPE), tg_pb_string(fields, NODE_OVERLOAD));
    tg_onnx_node node = {.name = keep_text(parser, tg_pb_string(fields, NODE_NAME)),
                         .type = (const char *)type.data,
                         .bytes = fields.rest,
                         .opset = scope->opset};
    TG_ALLOCATED(node.name && node.type);
    TG_TRY(parse_operands(parser, scope, fields, NODE_INPUTS, &node.inputs, &node.input_count, error));
    TG_TRY(parse_operands(parser, scope, fields, NODE_OUTPUTS, &node.outputs, &node.output_count, error));
    TG_TRY(parse_attributes(parser, scope, fields, NODE_ATTRIBUTES, &node, error));
    if (!*node.name && node.output_count > 0 && node.outputs[0])
        node.name = node.outputs[0]->name;
    void *const *function = tg_onnx_names_find(&parser->functions, 0, type);
    if (function)
        return inline_call(parser, scope, *(const tg_pb_bytes *)*function, &node, error);
    return add_node(parser, scope->graph, &node, error);
}

/* Every output is defined first, so that nodes may come in any order. */
static tg_status parse_nodes(model_parser *parser, const name_scope *scope, tg_pb_cursor nodes, uint32_t field,
                             tg_error *error)
{
    for (tg_pb_cursor node = nodes; tg_pb_find(&node, field);) {
        for (tg_pb_cursor output = open_message(parser, node.bytes); tg_pb_find(&output, NODE_OUTPUTS);) {
            tg_onnx_value *value;
            if (output.bytes.size)
                TG_TRY(define(parser, scope, output.bytes, &value, error));
        }
    }
    while (tg_pb_find(&nodes, field))
        TG_TRY(parse_node(parser, scope, open_message(parser, nodes.bytes), error));
    return TG_OK;
}

/* Graphs */

static tg_status parse_initializers(model_parser *parser, const name_scope *scope, tg_pb_cursor field, tg_error *error)
{
    while (tg_pb_next(&field)) {
        const tg_onnx_tensor *tensor;
        tg_pb_bytes name;
        if (field.number == GRAPH_TENSORS)
            TG_TRY(tg_onnx_parse_tensor(parser->file, field.bytes, &tensor, &name, error));
        else if (field.number == GRAPH_SPARSE_TENSORS)
            TG_TRY(tg_onnx_parse_sparse_tensor(parser->file, field.bytes, &tensor, &name, error));
        else
            continue;
        /* A subgraph may be read again, as part of a function or by a custom operator. */
        if (parser->file->disposable && scope->graph->depth == 0)
            tg_onnx_align_in_place(field.bytes, (tg_onnx_tensor *)tensor);
        tg_onnx_value *value;
        TG_TRY(define(parser, scope, name, &value, error));
        value->tensor = tensor;
    }
    return TG_OK;
}

static tg_status bind_port(model_parser *parser, const name_scope *scope, bool is_input, tg_pb_bytes name,
                           tg_onnx_port *port, tg_error *error)
{
    if (is_input)
        return define(parser, scope, name, &port->value, error);
    TG_TRY(look_up(parser, scope, name, &port->value, error));
    TG_REQUIRE(port->value, "an output of a graph has no value");
    port->value->uses++;
    return TG_OK;
}

static tg_status parse_ports(model_parser *parser, const name_scope *scope, tg_pb_cursor list, uint32_t field,
                             tg_onnx_port **ports, size_t *count, tg_error *error)
{
    const size_t listed = tg_pb_count(list, field);
    TG_SUPPORT(listed <= 16 * MAX_OPERANDS, "a graph has %zu inputs or outputs", listed);
    *ports = TG_NEW(parser->file->region, tg_onnx_port, listed);
    TG_ALLOCATED(*ports);
    while (tg_pb_find(&list, field)) {
        const tg_pb_cursor fields = open_message(parser, list.bytes);
        const tg_pb_bytes name = tg_pb_string(fields, PORT_NAME);
        /* Old files list their weights among the inputs. */
        void *const *known = tg_onnx_names_find(&parser->values, scope->space, name);
        if (field == GRAPH_INPUTS && known && ((const tg_onnx_value *)*known)->tensor)
            continue;
        tg_onnx_port *port = &(*ports)[(*count)++];
        TG_TRY(bind_port(parser, scope, field == GRAPH_INPUTS, name, port, error));
        const tg_status status = tg_onnx_parse_type(parser->file, tg_pb_message(fields, PORT_TYPE), port, error);
        if (status != TG_OK) {
            tg_error_prefix(error, "\"%s\"", port->value->name);
            return status;
        }
    }
    return TG_OK;
}

static tg_status parse_graph(model_parser *parser, const name_scope *outer, tg_pb_bytes message, tg_onnx_graph **graph,
                             tg_error *error)
{
    name_scope scope;
    TG_TRY(enter(parser, outer, &scope, error));
    scope.outer = outer;
    scope.graph = *graph = TG_NEW(parser->file->region, tg_onnx_graph, 1);
    TG_ALLOCATED(scope.graph);
    scope.graph->bytes = message;
    scope.graph->depth = outer->graph ? outer->graph->depth + 1 : 0;

    const tg_pb_cursor fields = open_message(parser, message);
    TG_TRY(parse_initializers(parser, &scope, fields, error));
    TG_TRY(parse_ports(parser, &scope, fields, GRAPH_INPUTS, &scope.graph->inputs, &scope.graph->input_count, error));
    TG_TRY(parse_nodes(parser, &scope, fields, GRAPH_NODES, error));
    TG_TRY(
        parse_ports(parser, &scope, fields, GRAPH_OUTPUTS, &scope.graph->outputs, &scope.graph->output_count, error));
    return tg_onnx_sort(&parser->scratch, scope.graph, error);
}

/* NOLINTEND(misc-no-recursion) */

static tg_status index_functions(model_parser *parser, tg_pb_cursor functions, tg_error *error)
{
    while (tg_pb_find(&functions, MODEL_FUNCTIONS)) {
        const tg_pb_cursor fields = open_message(parser, functions.bytes);
        const tg_pb_bytes name =
            operator_name(&parser->scratch, tg_pb_string(fields, FUNCTION_DOMAIN), tg_pb_string(fields, FUNCTION_NAME),
                          tg_pb_string(fields, FUNCTION_OVERLOAD));
        TG_ALLOCATED(name.data);
        void **slot = tg_onnx_names_add(&parser->functions, 0, name);
        TG_ALLOCATED(slot);
        TG_REQUIRE(!*slot, "function %.*s is defined twice", QUOTED(name));
        *slot = tg_region_copy(&parser->scratch, &functions.bytes, sizeof functions.bytes);
        TG_ALLOCATED(*slot);
    }
    return TG_OK;
}

static tg_status parse_model(model_parser *parser, tg_onnx_graph **graph, tg_error *error)
{
    const tg_pb_cursor fields = open_message(parser, parser->file->bytes);
    const tg_pb_bytes main_graph = tg_pb_message(fields, MODEL_GRAPH);
    TG_REQUIRE(main_graph.data, "the ONNX model has no graph");
    name_scope model = {0};
    TG_TRY(read_opset(fields, MODEL_OPSETS, &model.opset, error));
    TG_TRY(index_functions(parser, fields, error));
    return parse_graph(parser, &model, main_graph, graph, error);
}

tg_status tg_onnx_parse(tg_onnx_file *file, tg_onnx_graph **graph, tg_error *error)
{
    model_parser parser = {.file = file,
                           .scratch = {.allocator = file->region->allocator},
                           .inlining_left = INLINING_ALLOWANCE + 4 * (int64_t)file->bytes.size};
    parser.values.region = parser.functions.region = &parser.scratch;
    const tg_status status = parse_model(&parser, graph, error);
    tg_region_clear(&parser.scratch);
    /* Broken bytes look like missing fields, so they are the cause of any other complaint. */
    TG_REQUIRE(!file->damaged, "the ONNX file is damaged or cut short");
    return status;
}
