/* Turning a subgraph's tensors and operators into values and nodes. */
#include "formats/tflite/reader.h"

enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { CODE_SMALL_BUILTIN, CODE_CUSTOM_NAME, CODE_BUILTIN = 3 };

static const char *name_of(tg_flat_table tensor)
{
    const char *name = tg_flat_string(tensor, TG_TENSOR_NAME);
    return name ? name : "";
}

static tg_status find_tensor(const tg_tflite_subgraph *subgraph, int32_t index, tg_flat_table *tensor, tg_error *error)
{
    TG_REQUIRE((uint32_t)index < subgraph->tensors.count, "tensor %" PRId32 " is not among the subgraph's %zu", index,
               subgraph->tensors.count);
    *tensor = tg_flat_table_at(subgraph->tensors, (size_t)index);
    return TG_OK;
}

/* Turns a failure for want of support into a refusal, so that reading can go on and find the rest. Once something has
 * been refused, other failures may be no more than its consequences. */
static tg_status note_refusal(tg_tflite_reader *reader, tg_status status, tg_error *error)
{
    if (status == TG_UNSUPPORTED)
        return tg_module_refuse(reader->module, error, "%s", error->message);
    return status == TG_INVALID && reader->module->refusal_count ? TG_OK : status;
}

/* A handle travels through calls as a plain number. Which variable it names is settled while reading. */
static tg_status describe(tg_tflite_reader *reader, tg_flat_table tensor, tg_tensor_info *info, tg_error *error)
{
    *info = (tg_tensor_info){.type = TG_S32};
    return tg_tflite_is_resource(tensor) ? TG_OK : tg_tflite_describe(&reader->storage, tensor, info, error);
}

/* A tensor that nothing has written is a variable or a constant. */
static tg_status read_first_use(tg_tflite_reader *reader, tg_tflite_subgraph *subgraph, int32_t index,
                                tg_flat_table tensor, tg_error *error)
{
    static const max_align_t nothing;
    tg_tflite_slot *slot = &subgraph->slots[index];
    tg_tensor_info info;
    const void *data;
    TG_TRY(tg_tflite_constant(&reader->storage, subgraph->tensors, index, &info, &data, error));
    if (tg_flat_byte(tensor, TG_TENSOR_IS_VARIABLE, 0))
        return tg_graph_variable(reader->main, name_of(tensor), &info, data, &slot->variable, error);

    TG_REQUIRE(data || (tg_shape_is_known(&info) && !tg_tensor_elements(&info)),
               "it has no data, and no earlier operator writes it");
    TG_TRY(tg_graph_borrow_constant(subgraph->graph, &info, data ? data : &nothing, &slot->value, error));
    subgraph->graph->values[slot->value].name = name_of(tensor);
    return TG_OK;
}

static tg_status read_tensor(tg_tflite_reader *reader, tg_tflite_subgraph *subgraph, int32_t index, tg_value *value,
                             tg_error *error)
{
    tg_flat_table tensor;
    TG_TRY(find_tensor(subgraph, index, &tensor, error));
    const tg_tflite_slot *slot = &subgraph->slots[index];
    if (slot->value == TG_NO_VALUE && slot->variable == TG_NO_VARIABLE) {
        const tg_status status = read_first_use(reader, subgraph, index, tensor, error);
        if (status == TG_INVALID)
            tg_error_prefix(error, "tensor %" PRId32 " \"%s\"", index, name_of(tensor));
        TG_TRY(status);
    }
    *value = slot->value;
    if (*value != TG_NO_VALUE)
        return TG_OK;

    const tg_tensor_info declared = tg_any_shape(reader->main->variables[slot->variable].info);
    tg_composer to = {.graph = subgraph->graph, .name = name_of(tensor), .error = error};
    *value = tg_compose(&to, tg_read_state(&(tg_state_params){slot->variable}), NULL, 0, &declared);
    return to.status;
}

tg_status tg_tflite_assign(tg_tflite_node *node, int32_t tensor, tg_value value, tg_error *error)
{
    TG_TRY(node->to.status);
    TG_REQUIRE(value != TG_NO_VALUE, "tensor %" PRId32 " is one output too many", tensor);
    tg_tflite_slot *slot = &node->subgraph->slots[tensor];
    const tg_flat_table table = tg_flat_table_at(node->subgraph->tensors, (size_t)tensor);
    if (slot->value == TG_NO_VALUE && slot->variable != TG_NO_VARIABLE && !tg_tflite_is_resource(table)) {
        tg_compose_many(&node->to, tg_write_state(&(tg_state_params){slot->variable}), &value, 1, NULL, NULL, 0);
        return node->to.status;
    }
    slot->value = value;
    tg_graph_value *made = &node->to.graph->values[value];
    if (!made->name)
        made->name = name_of(table);
    return TG_OK;
}

static tg_status identify(tg_tflite_node *node, tg_error *error)
{
    const tg_flat_vector codes = node->reader->codes;
    const uint32_t index = (uint32_t)tg_flat_int(node->table, TG_OPERATOR_CODE, 0);
    TG_REQUIRE(index < codes.count, "operator code %" PRIu32 " is not among the file's %zu", index, codes.count);
    const tg_flat_table code = tg_flat_table_at(codes, index);
    /* Old files have only the signed byte, and new ones leave it at 127 once the code no longer fits. */
    const int32_t builtin =
        (int32_t)tg_max((int8_t)tg_flat_byte(code, CODE_SMALL_BUILTIN, 0), tg_flat_int(code, CODE_BUILTIN, 0));
    node->row = tg_tflite_find_operator(builtin);
    TG_SUPPORT(node->row, "operator with builtin code %" PRId32, builtin);
    TG_SUPPORT(node->row->import, "operator %s", node->row->name);
    node->custom_name = tg_flat_string(code, CODE_CUSTOM_NAME);

    /* As in LiteRT, options of another kind count as none. */
    const bool second = node->row->options >= TG_TFLITE_SECOND_OPTIONS;
    const int32_t field = second ? TG_OPERATOR_SECOND_OPTIONS : TG_OPERATOR_OPTIONS;
    node->options = (tg_flat_table){.file = node->table.file};
    if (tg_flat_byte(node->table, field, 0) == node->row->options % TG_TFLITE_SECOND_OPTIONS)
        node->options = tg_flat_child(node->table, field + 1);
    return TG_OK;
}

static tg_status read_operands(tg_tflite_node *node, tg_error *error)
{
    TG_REQUIRE(node->output_count >= node->row->outputs, "it has %zu outputs and needs %d", node->output_count,
               node->row->outputs);
    for (size_t i = 0; i < node->input_count; i++) {
        const int32_t index = tg_flat_int_at(node->input_tensors, i);
        if (index != -1)
            TG_TRY(read_tensor(node->reader, node->subgraph, index, &node->in[i], error));
    }
    for (size_t i = 0; i < node->row->inputs; i++)
        TG_REQUIRE(node->in[i] != TG_NO_VALUE, "input %zu is missing", i);

    /* The saved shapes of results are not to be trusted: LiteRT works them out again, so files get away with anything.
     */
    for (size_t i = 0; i < node->output_count; i++) {
        tg_flat_table tensor;
        TG_TRY(find_tensor(node->subgraph, tg_flat_int_at(node->output_tensors, i), &tensor, error));
        TG_TRY(describe(node->reader, tensor, &node->declared[i], error));
        node->declared[i] = tg_any_shape(node->declared[i]);
        if (i == 0)
            node->to.name = name_of(tensor);
    }
    return TG_OK;
}

static tg_value *absent_values(tg_region *region, size_t count)
{
    tg_value *values = TG_NEW(region, tg_value, count);
    for (size_t i = 0; values && i < count; i++)
        values[i] = TG_NO_VALUE;
    return values;
}

static tg_status import_operator(tg_tflite_node *node, tg_error *error)
{
    tg_region *scratch = node->reader->scratch;
    node->input_tensors = tg_flat_list(node->table, TG_OPERATOR_INPUTS, sizeof(int32_t));
    node->output_tensors = tg_flat_list(node->table, TG_OPERATOR_OUTPUTS, sizeof(int32_t));
    node->input_count = node->input_tensors.count;
    node->output_count = node->output_tensors.count;
    node->in = absent_values(scratch, (size_t)tg_max((int64_t)node->input_count, TG_TFLITE_INPUT_ROOM));
    node->out = absent_values(scratch, node->output_count);
    node->declared = TG_NEW(scratch, tg_tensor_info, node->output_count);
    TG_ALLOCATED(node->in && node->out && node->declared);

    TG_TRY(identify(node, error));
    TG_TRY(read_operands(node, error));
    const tg_status status = node->row->import(node, error);
    TG_TRY(status != TG_OK ? status : node->to.status);
    for (size_t i = 0; i < node->output_count; i++)
        TG_TRY(tg_tflite_assign(node, tg_flat_int_at(node->output_tensors, i), node->out[i], error));
    return TG_OK;
}

/* Lets the readers of a refused operator's outputs be examined in their turn. */
static tg_status stand_in_for_outputs(const tg_tflite_node *node, tg_error *error)
{
    tg_composer to = {.graph = node->to.graph, .error = error};
    const tg_value stand_in = tg_compose_scalar(&to, TG_F32, 0);
    for (size_t i = 0; i < node->output_count; i++) {
        const uint32_t index = (uint32_t)tg_flat_int_at(node->output_tensors, i);
        if (index < node->subgraph->tensors.count)
            node->subgraph->slots[index].value = stand_in;
    }
    return to.status;
}

static tg_status read_operators(tg_tflite_reader *reader, tg_tflite_subgraph *subgraph, tg_flat_vector operators,
                                tg_error *error)
{
    for (size_t i = 0; i < operators.count; i++) {
        tg_tflite_node node = {.to = {.graph = subgraph->graph, .error = error},
                               .reader = reader,
                               .subgraph = subgraph,
                               .table = tg_flat_table_at(operators, i)};
        subgraph->graph->origin = (int32_t)i;
        const tg_status status = import_operator(&node, error);
        TG_TRY(tg_flat_check(reader->file, error));
        if (status == TG_OK)
            continue;
        /* The graph's own messages already say where they arose. */
        if (status == TG_INVALID && node.to.status == TG_OK)
            tg_error_prefix(error, "node %zu \"%s\" (%s)", i, node.to.name ? node.to.name : "",
                            node.row ? node.row->name : "unknown");
        TG_TRY(note_refusal(reader, status, error));
        TG_TRY(stand_in_for_outputs(&node, error));
    }
    return TG_OK;
}

tg_status tg_tflite_annotate_port(tg_tflite_reader *reader, const tg_tflite_subgraph *subgraph, int32_t tensor,
                                  tg_graph_port *port, tg_error *error)
{
    const tg_flat_table table = tg_flat_table_at(subgraph->tensors, (size_t)tensor);
    tg_tensor_info *infos = TG_NEW(subgraph->graph->region, tg_tensor_info, 2);
    TG_ALLOCATED(infos);
    tg_tensor_info *fixed = &infos[0], *open = &infos[1];
    TG_TRY(note_refusal(reader, describe(reader, table, fixed, error), error));
    *open = *fixed;
    tg_tflite_open_sizes(table, open);
    for (int32_t axis = 0; axis < fixed->rank; axis++)
        if (fixed->shape[axis] < 0)
            fixed->shape[axis] = 1;
    port->index = tensor;
    port->default_shape = fixed->shape;
    /* A result of rank 0 may just be one whose shape the converter did not know. */
    const tg_tensor_info *declared = &subgraph->graph->values[port->value].info;
    if (declared->rank == TG_ANY_RANK && declared->type == open->type && open->rank > 0 &&
        tg_info_check(open, NULL) == TG_OK)
        port->saved = open;
    return TG_OK;
}

static tg_status read_input(tg_tflite_reader *reader, tg_tflite_subgraph *subgraph, int32_t index, bool called,
                            tg_error *error)
{
    tg_graph *graph = subgraph->graph;
    tg_flat_table tensor;
    tg_tensor_info info;
    TG_TRY(find_tensor(subgraph, index, &tensor, error));
    if (describe(reader, tensor, &info, NULL) != TG_OK) /* annotating its port will tell why */
        info = (tg_tensor_info){.type = TG_F32};
    tg_tflite_open_sizes(tensor, &info);
    if (called)
        info = tg_any_shape(info);
    TG_TRY(tg_graph_input(graph, name_of(tensor), &info, &subgraph->slots[index].value, error));
    return tg_tflite_annotate_port(reader, subgraph, index, &graph->inputs[graph->input_count - 1], error);
}

static tg_status read_output(tg_tflite_reader *reader, tg_tflite_subgraph *subgraph, int32_t index, tg_error *error)
{
    tg_graph *graph = subgraph->graph;
    tg_value value;
    TG_TRY(read_tensor(reader, subgraph, index, &value, error));
    TG_TRY(tg_graph_output(graph, name_of(tg_flat_table_at(subgraph->tensors, (size_t)index)), value, error));
    return tg_tflite_annotate_port(reader, subgraph, index, &graph->outputs[graph->output_count - 1], error);
}

static tg_status read_subgraph(tg_tflite_reader *reader, tg_flat_table table, const tg_tflite_node *caller,
                               size_t first_argument, tg_tflite_subgraph *subgraph, tg_error *error)
{
    TG_TRY(tg_graph_create_in(reader->module->region, &subgraph->graph, error));
    if (!reader->main)
        reader->main = subgraph->graph;
    subgraph->tensors = tg_flat_list(table, SUBGRAPH_TENSORS, sizeof(int32_t));
    subgraph->slots = TG_NEW(reader->scratch, tg_tflite_slot, subgraph->tensors.count);
    TG_ALLOCATED(subgraph->slots);
    for (size_t i = 0; i < subgraph->tensors.count; i++)
        subgraph->slots[i] = (tg_tflite_slot){TG_NO_VALUE, TG_NO_VARIABLE};

    const tg_flat_vector inputs = tg_flat_list(table, SUBGRAPH_INPUTS, sizeof(int32_t));
    for (size_t i = 0; i < inputs.count; i++) {
        const int32_t index = tg_flat_int_at(inputs, i);
        TG_TRY(read_input(reader, subgraph, index, caller, error));
        if (caller)
            subgraph->slots[index].variable = tg_tflite_variable_of(caller, first_argument + i);
    }
    TG_TRY(read_operators(reader, subgraph, tg_flat_list(table, SUBGRAPH_OPERATORS, sizeof(int32_t)), error));
    const tg_flat_vector outputs = tg_flat_list(table, SUBGRAPH_OUTPUTS, sizeof(int32_t));
    for (size_t i = 0; i < outputs.count; i++)
        TG_TRY(note_refusal(reader, read_output(reader, subgraph, tg_flat_int_at(outputs, i), error), error));
    subgraph->complete = true;
    return TG_OK;
}

tg_status tg_tflite_subgraph_at(tg_tflite_reader *reader, int32_t index, const tg_tflite_node *caller,
                                size_t first_argument, tg_tflite_subgraph **subgraph, tg_error *error)
{
    const tg_flat_vector tables = reader->subgraph_tables;
    TG_REQUIRE((uint32_t)index < tables.count, "subgraph %" PRId32 " is not among the file's %zu", index, tables.count);
    *subgraph = caller ? &reader->called[index] : &reader->entered[index];
    if ((*subgraph)->graph) {
        TG_REQUIRE((*subgraph)->complete, "subgraph %" PRId32 " calls itself", index);
        return TG_OK;
    }
    TG_SUPPORT(reader->depth <= TG_MAX_NESTING, "subgraphs nested more than %d deep", TG_MAX_NESTING);
    reader->depth++;
    const tg_status status =
        read_subgraph(reader, tg_flat_table_at(tables, (size_t)index), caller, first_argument, *subgraph, error);
    reader->depth--;
    if (status == TG_INVALID && index != 0)
        tg_error_prefix(error, "subgraph %" PRId32, index);
    return status;
}
