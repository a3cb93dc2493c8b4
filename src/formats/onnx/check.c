/* Holds each node to its operator's row. What a valid model may ask for but we cannot do is a refusal, so that one
 * message can list it all. */
#include <string.h>

#include "formats/onnx/operator.h"
#include "formats/onnx/reader.h"

/* Subgraphs are checked by recursion, which the parser has bounded. */
/* NOLINTBEGIN(misc-no-recursion) */

static const char *next_entry(const char *entry)
{
    entry += strcspn(entry, " ");
    return entry + (*entry == ' ');
}

/* What follows the colon in an attribute's entry; NULL if the operator has none of that name. */
static const char *find_form(const tg_onnx_op *op, const char *name)
{
    const size_t length = strlen(name);
    for (const char *entry = op->attributes; entry && *entry; entry = next_entry(entry))
        if (strcspn(entry, ":") == length && strncmp(entry, name, length) == 0)
            return entry + length + 1;
    return NULL;
}

static tg_onnx_attribute_type type_of_form(char form)
{
    switch (form) {
    case 'f': return TG_ONNX_FLOAT;
    case 'F': return TG_ONNX_FLOATS;
    case 'I': return TG_ONNX_INTS;
    case 's':
    case '<': return TG_ONNX_STRING;
    case 'S': return TG_ONNX_STRINGS;
    case 't': return TG_ONNX_TENSOR;
    case 'g': return TG_ONNX_GRAPH;
    default: return TG_ONNX_INT;
    }
}

/* The place of `text` in "<a|b|c>", or -1. An empty string stands for the default. */
static int32_t find_choice(const char *choices, const char *text)
{
    const size_t length = strlen(text);
    for (int32_t place = 0; *choices++ != '>'; place++) {
        const size_t span = strcspn(choices, "|>");
        if (length == 0 || (span == length && strncmp(choices, text, length) == 0))
            return place;
        choices += span;
    }
    return -1;
}

static tg_status check_type(tg_module *module, int64_t data_type, tg_error *error)
{
    return tg_onnx_type(data_type) ? TG_OK : tg_module_refuse(module, error, "type %s", tg_onnx_type_name(data_type));
}

static tg_status check_attribute(tg_module *module, const tg_onnx_node *node, tg_onnx_attribute *attribute,
                                 tg_error *error)
{
    const char *form = find_form(node->op, attribute->name);
    if (!form)
        return tg_module_refuse(module, error, "attribute %s of %s", attribute->name, node->type);
    TG_REQUIRE(attribute->type == type_of_form(*form), "attribute %s has the wrong type", attribute->name);
    if (strcmp(attribute->name, "kernel_shape") == 0 && attribute->count > TG_MAX_SPATIAL_AXES)
        return tg_module_refuse(module, error, "%s over %zu axes", node->type, attribute->count);
    switch (*form) {
    case 't': return check_type(module, attribute->tensor->data_type, error);
    case 'T': return attribute->ints[0] ? check_type(module, attribute->ints[0], error) : TG_OK;
    case '0':
    case 'b':
        if (attribute->ints[0] == 0 || (attribute->ints[0] == 1 && *form == 'b'))
            return TG_OK;
        return tg_module_refuse(module, error, "attribute %s = %" PRId64 " of %s", attribute->name, attribute->ints[0],
                                node->type);
    case '<':
        attribute->choice = find_choice(form, attribute->strings[0]);
        if (attribute->choice >= 0)
            return TG_OK;
        return tg_module_refuse(module, error, "attribute %s = \"%s\" of %s", attribute->name, attribute->strings[0],
                                node->type);
    default: return TG_OK;
    }
}

static tg_status check_attributes(tg_module *module, const tg_onnx_node *node, tg_error *error)
{
    for (int32_t i = 0; i < node->attribute_count; i++)
        TG_TRY(check_attribute(module, node, &node->attributes[i], error));
    for (const char *entry = node->op->attributes; entry && *entry; entry = next_entry(entry)) {
        if (entry[strcspn(entry, " ") - 1] != '!')
            continue;
        char name[32] = "";
        memcpy(name, entry, strcspn(entry, ":"));
        TG_REQUIRE(tg_onnx_find_attribute(node, name), "attribute %s is missing", name);
    }
    return TG_OK;
}

static tg_status check_operands(tg_module *module, const tg_onnx_node *node, tg_error *error)
{
    const char *letters = node->op->inputs;
    const int32_t listed = (int32_t)strcspn(letters, "*");
    for (int32_t i = 0; i < listed; i++) {
        TG_REQUIRE(tg_onnx_input(node, i) || !strchr("xX", letters[i]), "input %" PRId32 " is missing", i);
        if (tg_onnx_input(node, i) && letters[i] == '-')
            TG_TRY(tg_module_refuse(module, error, "input %" PRId32 " of %s", i, node->type));
    }
    if (node->input_count > listed && !letters[listed])
        TG_TRY(tg_module_refuse(module, error, "operator %s with %" PRId32 " inputs", node->type, node->input_count));
    if (node->output_count - 1 > node->op->more_outputs)
        TG_TRY(tg_module_refuse(module, error, "operator %s with %" PRId32 " outputs", node->type, node->output_count));
    return TG_OK;
}

static tg_type if_inert(tg_type type)
{
    return tg_class_of(&(tg_tensor_info){.type = type}) ? TG_NO_TYPE : type;
}

static tg_type inert_type_of(const tg_onnx_value *value)
{
    return !value ? TG_NO_TYPE : value->tensor ? if_inert(value->tensor->info.type) : value->inert_type;
}

/* As much of type inference as it takes to see arithmetic on the types that have none. */
static tg_type inert_result(const tg_onnx_node *node)
{
    for (int32_t i = 0; i < node->attribute_count; i++) {
        const tg_onnx_attribute *attribute = &node->attributes[i];
        const char *form = find_form(node->op, attribute->name);
        if (form && (*form == 't' || *form == 'T'))
            return if_inert(*form == 't' ? attribute->tensor->info.type : tg_onnx_type(attribute->ints[0]));
    }
    const tg_op_kind kind = node->op->kind;
    if (kind == TG_OP_SHAPE || kind == TG_OP_SIZE || kind == TG_OP_LOOP || kind == TG_OP_SCAN)
        return TG_NO_TYPE;
    int32_t like = kind == TG_OP_CAST ? 1 : 0;
    const bool passes = node->op->traits & TG_ONNX_INERT || tg_onnx_takes_float64(node, &like);
    return passes ? inert_type_of(tg_onnx_input(node, like)) : TG_NO_TYPE;
}

static tg_status check_constant(tg_module *module, const tg_onnx_value *value, bool widens, tg_error *error)
{
    if (!value || !value->tensor || (widens && value->tensor->info.type))
        return TG_OK;
    return check_type(module, value->tensor->data_type, error);
}

static tg_status check_types(tg_module *module, const tg_onnx_node *node, tg_error *error)
{
    tg_type inert = TG_NO_TYPE;
    for (int32_t i = 0; i < node->input_count; i++) {
        TG_TRY(check_constant(module, node->inputs[i], node->op && node->op->traits & TG_ONNX_WIDENS, error));
        inert = inert ? inert : inert_type_of(node->inputs[i]);
    }
    if (!node->op)
        return TG_OK;
    if (inert && !(node->op->traits & TG_ONNX_INERT) &&
        !(inert == TG_F64 && tg_onnx_takes_float64(node, &(int32_t){0})))
        TG_TRY(tg_module_refuse(module, error, "type %s in %s", tg_type_name(inert), node->type));
    const tg_type result = inert_result(node);
    for (int32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->inert_type = result;
    if (node->outputs[0])
        node->outputs[0]->is_sequence = node->op->traits & TG_ONNX_LISTS;
    return TG_OK;
}

static tg_status check_opset(tg_module *module, const tg_onnx_node *node, tg_error *error)
{
    if (node->op->kind == TG_OP_SCAN && node->opset == 8)
        return tg_module_refuse(module, error, "operator Scan of opset 8");
    if (strchr(node->type, '.') || (node->opset >= TG_ONNX_OLDEST_OPSET && node->opset <= TG_ONNX_NEWEST_OPSET))
        return TG_OK;
    TG_REQUIRE(node->opset != 0, "the model imports no opset for it");
    return tg_module_refuse(module, error, "opset %" PRId32 " (not %d to %d)", node->opset, TG_ONNX_OLDEST_OPSET,
                            TG_ONNX_NEWEST_OPSET);
}

static tg_status check_node(tg_module *module, tg_onnx_node *node, tg_error *error)
{
    const bool custom = tg_module_custom_op(module, node->type) != NULL;
    node->op = custom ? NULL : tg_onnx_find_op(node->type);
    if (node->op) {
        TG_TRY(check_opset(module, node, error));
        TG_TRY(check_attributes(module, node, error));
        TG_TRY(check_operands(module, node, error));
        const char *refusal = node->op->refusal ? node->op->refusal(node) : NULL;
        if (refusal)
            TG_TRY(tg_module_refuse(module, error, "%s %s", node->type, refusal));
        if (module->refusal_count == 0)
            TG_TRY(tg_onnx_bypass_sequence(module->region, node, error));
    } else if (!custom) {
        TG_TRY(tg_module_refuse(module, error, "operator %s", node->type));
    }
    return check_types(module, node, error);
}

/* A sequence may pass between graphs, but not in or out of the model. */
static tg_status check_port(tg_module *module, const tg_onnx_graph *graph, const tg_onnx_port *port, tg_error *error)
{
    if (port->unsupported && (graph->depth == 0 || strcmp(port->unsupported, "sequence") != 0))
        return tg_module_refuse(module, error, "type %s", port->unsupported);
    if (graph->depth == 0 && port->value->is_sequence)
        return tg_module_refuse(module, error, "type sequence");
    return check_constant(module, port->value, false, error);
}

tg_status tg_onnx_check(tg_module *module, const tg_onnx_graph *graph, tg_error *error)
{
    for (size_t i = 0; i < graph->input_count; i++) {
        TG_TRY(check_port(module, graph, &graph->inputs[i], error));
        graph->inputs[i].value->inert_type = if_inert(graph->inputs[i].info.type);
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        tg_onnx_node *node = graph->nodes[i];
        const tg_status status = tg_onnx_blame(node, check_node(module, node, error), error);
        /* Once something is refused, the rest of the list matters more than a node that breaks the rules. */
        if (status == TG_OUT_OF_MEMORY || (status != TG_OK && module->refusal_count == 0))
            return status;
        for (int32_t k = 0; k < node->attribute_count; k++)
            if (node->attributes[k].type == TG_ONNX_GRAPH)
                TG_TRY(tg_onnx_check(module, node->attributes[k].graph, error));
    }
    for (size_t i = 0; i < graph->output_count; i++)
        TG_TRY(check_port(module, graph, &graph->outputs[i], error));
    return TG_OK;
}

/* NOLINTEND(misc-no-recursion) */

tg_status tg_onnx_blame(const tg_onnx_node *node, tg_status status, tg_error *error)
{
    if (status != TG_OK)
        tg_error_prefix(error, "node %" PRId32 " \"%.160s\" (%s)", node->number, node->name, node->type);
    return status;
}
