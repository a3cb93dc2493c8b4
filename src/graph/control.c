#include "graph/control.h"

#include <string.h>

/* These have no functions, since specialization replaces their nodes. */
static const tg_op_def defs[] = {
    {.info = {.kind = TG_OP_IF, .name = "if", .params_size = sizeof(tg_if_params)}, .value_inputs = 1},
    {.info = {.kind = TG_OP_CALL, .name = "call", .params_size = sizeof(tg_call_params)}},
    {.info = {.kind = TG_OP_WHILE, .name = "while", .params_size = sizeof(tg_while_params)}},
    {.info = {.kind = TG_OP_LOOP, .name = "loop", .params_size = sizeof(tg_loop_params)}},
    {.info = {.kind = TG_OP_SCAN, .name = "scan", .params_size = sizeof(tg_loop_params)}},
    {.info = {.kind = TG_OP_READ_STATE, .name = "read_state", .params_size = sizeof(tg_state_params)}},
    {.info = {.kind = TG_OP_WRITE_STATE, .name = "write_state", .params_size = sizeof(tg_state_params)}},
};

tg_status tg_control_resolve(tg_op op, const tg_op_def **def, tg_op_params *params, tg_error *error)
{
    *def = op.kind == TG_OP_CUSTOM ? &tg_custom_def : &defs[op.kind - TG_OP_IF];
    const tg_op_info *info = &(*def)->info;
    TG_REQUIRE(op.params && op.params_size == info->params_size, "%s needs %zu bytes of parameters, not %zu",
               info->name, info->params_size, op.params ? op.params_size : 0);
    memcpy(params, op.params, op.params_size);
    const tg_custom_params *custom = op.params;
    TG_REQUIRE(op.kind != TG_OP_CUSTOM || (custom->op.name && custom->op.describe && custom->op.run),
               "a custom operator needs a name and both functions");
    return TG_OK;
}

/* Finds the places of a node's subgraphs in its parameters, and returns their number. */
static int32_t subgraphs_of(const tg_node *node, const tg_graph **places[2])
{
    switch (tg_kind_of(node)) {
    case TG_OP_CALL: places[0] = &((tg_call_params *)node->params)->body; return 1;
    case TG_OP_LOOP:
    case TG_OP_SCAN: places[0] = &((tg_loop_params *)node->params)->body; return 1;
    case TG_OP_IF:
        places[0] = &((tg_if_params *)node->params)->then_branch;
        places[1] = &((tg_if_params *)node->params)->else_branch;
        return 2;
    case TG_OP_WHILE:
        places[0] = &((tg_while_params *)node->params)->body;
        places[1] = &((tg_while_params *)node->params)->condition;
        return 2;
    default: return 0;
    }
}

tg_node_reach tg_node_reach_of(const tg_node *node)
{
    tg_node_reach reach = {1, 0, tg_kind_of(node) == TG_OP_READ_STATE || tg_kind_of(node) == TG_OP_WRITE_STATE};
    const tg_graph **places[2];
    for (int32_t i = subgraphs_of(node, places); i-- > 0;) {
        const tg_graph *subgraph = *places[i];
        /* Inlining also takes time for values that no node makes, such as constants. */
        reach.weight += subgraph->weight + (int64_t)(subgraph->value_count + subgraph->output_count) / 16;
        reach.nesting = (int32_t)tg_max(reach.nesting, subgraph->nesting + 1);
        reach.stateful |= subgraph->stateful;
    }
    return reach;
}

static tg_status check_ports(const tg_graph *subgraph, const char *role, int64_t inputs, int64_t outputs,
                             tg_error *error)
{
    TG_REQUIRE((int64_t)subgraph->input_count == inputs, "the %s has %zu inputs, but is given %" PRId64, role,
               subgraph->input_count, inputs);
    TG_REQUIRE((int64_t)subgraph->output_count == outputs, "the %s has %zu outputs, not %" PRId64, role,
               subgraph->output_count, outputs);
    return TG_OK;
}

static tg_status check_loop(const tg_node *node, tg_error *error)
{
    const tg_loop_params *params = node->params;
    const bool counted = tg_kind_of(node) == TG_OP_LOOP;
    TG_REQUIRE(params->carried >= 0 && params->scanned >= !counted &&
                   (int64_t)params->carried + params->scanned <= node->input_count - 2 * counted,
               "%" PRId32 " carried and %" PRId32 " scanned values do not suit %" PRId32 " inputs", params->carried,
               params->scanned, node->input_count);
    TG_REQUIRE(node->output_count >= params->carried, "%" PRId32 " outputs are too few for %" PRId32 " carried values",
               node->output_count, params->carried);
    return check_ports(params->body, "body", node->input_count, node->output_count + counted, error);
}

static tg_status check_signature(const tg_node *node, const tg_graph *first, const tg_graph *second, tg_error *error)
{
    const int32_t inputs = node->input_count, outputs = node->output_count;
    switch (tg_kind_of(node)) {
    case TG_OP_CALL: return check_ports(first, "body", inputs, outputs, error);
    case TG_OP_IF:
        TG_REQUIRE(inputs > 0, "the condition is missing");
        TG_TRY(check_ports(first, "first branch", inputs - 1, outputs, error));
        return check_ports(second, "second branch", inputs - 1, outputs, error);
    case TG_OP_WHILE:
        TG_REQUIRE(inputs == outputs, "%" PRId32 " inputs need as many outputs, not %" PRId32, inputs, outputs);
        TG_TRY(check_ports(first, "body", inputs, outputs, error));
        return check_ports(second, "condition", inputs, 1, error);
    case TG_OP_READ_STATE: TG_REQUIRE(inputs == 0 && outputs == 1, "it takes no input and has one output"); break;
    case TG_OP_WRITE_STATE: TG_REQUIRE(inputs == 1 && outputs == 0, "it takes one input and has no output"); break;
    default: return check_loop(node, error);
    }
    return TG_OK;
}

static tg_status adopt_custom(tg_graph *graph, tg_node *node, tg_error *error)
{
    tg_custom_params *params = node->params;
    TG_REQUIRE(params->options || !params->options_size, "the options are NULL");
    node->output_count += node->output_count == 0;
    params->op.name = tg_region_text(graph->region, params->op.name, strlen(params->op.name));
    params->options = tg_region_copy(graph->region, params->options, params->options_size);
    if (params->op.name && params->options)
        return TG_OK;
    params->op.name = tg_custom_def.info.name; /* for the message */
    return TG_FAIL(TG_OUT_OF_MEMORY, "out of memory");
}

/* A copy of the struct is a snapshot, since building only appends. So no graph can come to contain itself. */
static tg_status adopt_subgraph(tg_graph *graph, const tg_graph **place, tg_error *error)
{
    tg_graph *copy;
    if ((*place)->region == graph->region || graph->specializer)
        copy = tg_region_copy(graph->region, *place, sizeof *copy);
    else
        TG_TRY(tg_graph_clone(*place, graph->region, &copy, error));
    TG_ALLOCATED(copy);
    *place = copy;
    return TG_OK;
}

tg_status tg_control_adopt(tg_graph *graph, tg_node *node, tg_error *error)
{
    const tg_op_kind kind = tg_kind_of(node);
    if (kind == TG_OP_CUSTOM)
        return adopt_custom(graph, node, error);
    for (int32_t i = kind == TG_OP_LOOP ? TG_LOOP_CONDITION + 1 : 0; i < node->input_count; i++)
        TG_REQUIRE(node->inputs[i] != TG_NO_VALUE, "input %" PRId32 " is absent", i);

    const tg_graph *none = NULL, **places[2] = {&none, &none};
    const int32_t count = subgraphs_of(node, places);
    for (int32_t i = 0; i < count; i++)
        TG_REQUIRE(*places[i], "a subgraph is NULL");
    if (node->output_count == 0)
        node->output_count = count ? (*places[0])->output_count > (kind == TG_OP_LOOP) : kind == TG_OP_READ_STATE;
    TG_TRY(check_signature(node, *places[0], *places[1], error));
    for (int32_t i = 0; i < count; i++)
        TG_TRY(adopt_subgraph(graph, places[i], error));
    return TG_OK;
}

tg_loop_form tg_loop_form_of(const tg_node *node)
{
    tg_loop_form form = {.counted = tg_kind_of(node) == TG_OP_LOOP, .input_count = node->input_count};
    int32_t scanned = 0;
    if (tg_kind_of(node) == TG_OP_WHILE) {
        const tg_while_params *params = node->params;
        form.test = params->condition;
        form.body = params->body;
        form.carried = node->input_count;
    } else {
        const tg_loop_params *params = node->params;
        form.body = params->body;
        form.carried = params->carried;
        scanned = params->scanned;
    }
    form.first_carried = form.counted ? TG_LOOP_CONDITION + 1 : 0;
    form.first_scanned = form.first_carried + form.carried;
    form.first_fixed = form.first_scanned + scanned;
    form.results = node->output_count - form.carried;
    return form;
}

bool tg_loop_keeps(const tg_loop_form *form, int32_t input)
{
    if (input < form->first_carried || input >= form->first_scanned)
        return input >= form->first_fixed;
    return form->body->outputs[form->counted + input - form->first_carried].value == form->body->inputs[input].value;
}

tg_status tg_read_condition(const tg_tensor_info *info, const void *data, bool *holds, tg_error *error)
{
    TG_REQUIRE(info->type == TG_BOOL && tg_tensor_elements(info) == 1, "a condition is one bool, not %s of shape %s",
               tg_type_name(info->type), tg_shape_text(info).text);
    *holds = *(const uint8_t *)data != 0;
    return TG_OK;
}

tg_status tg_read_turns(const tg_tensor_info *info, const void *data, int64_t *turns, tg_error *error)
{
    TG_REQUIRE(tg_type_is_integer(info->type) && tg_tensor_elements(info) == 1,
               "the number of turns is one integer, not %s of shape %s", tg_type_name(info->type),
               tg_shape_text(info).text);
    *turns = tg_read_integer(info->type, data, 0);
    return TG_OK;
}

tg_status tg_scanned_row(const tg_tensor_info *info, int64_t *rows, tg_tensor_info *row, tg_error *error)
{
    TG_REQUIRE(info->rank > 0, "a scalar cannot be scanned");
    TG_REQUIRE(*rows < 0 || *rows == info->shape[0], "scanned inputs have %" PRId64 " and %" PRId64 " rows", *rows,
               info->shape[0]);
    TG_SUPPORT(!info->quant.scales, "a tensor with a scale for each channel cannot be scanned");
    *rows = info->shape[0];
    *row = tg_shaped(*info, info->rank - 1, info->shape + 1);
    return TG_OK;
}

tg_status tg_stacked_rows(const tg_tensor_info *row, int64_t turns, tg_tensor_info *stacked, tg_error *error)
{
    TG_SUPPORT(row->type != TG_NO_TYPE, "the loop makes no turn, and the type of a result is not declared");
    TG_SUPPORT(row->rank < TG_MAX_RANK, "stacking results of rank %d would pass the limit", TG_MAX_RANK);
    TG_SUPPORT(!row->quant.scales, "results with a scale for each channel cannot be stacked");
    *stacked = *row;
    stacked->rank = (int32_t)tg_max(row->rank, 0) + 1;
    stacked->shape[0] = turns;
    for (int32_t axis = 0; axis < row->rank; axis++)
        stacked->shape[axis + 1] = tg_max(row->shape[axis], 0);
    return tg_info_check(stacked, error);
}

tg_tensor_info tg_presumed_row(const tg_loop_form *form, int32_t result, const tg_tensor_info *declared)
{
    const tg_graph *body = form->body;
    const tg_tensor_info *row = &body->values[body->outputs[form->counted + form->carried + result].value].info;
    if (declared->type != TG_NO_TYPE && declared->rank > 0 && !tg_info_is_complete(row))
        return tg_shaped(*declared, declared->rank - 1, declared->shape + 1);
    return row->type != TG_NO_TYPE ? *row : *declared;
}
