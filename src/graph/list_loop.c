/* A while loop that fills in a list, as Keras writes its recurrent layers. The body sets row i by joining the rows
 * before it, the new one and the rows after it. That copies the whole list, in shapes that change with i, so each turn
 * would need a plan of its own. Instead each turn gives i and the row as results, which are stacked, and one scatter
 * after the loop puts them in the list. */
#include <string.h>

#include "graph/composer.h"
#include "graph/control.h"
#include "graph/specialize.h"

enum { MOST_LISTS = 8 };

typedef struct written_list {
    int32_t input;
    tg_value index, row; /* in the body */
} written_list;

typedef struct rewriter {
    tg_graph *graph;
    const tg_node *node;
    tg_loop_form form;
    int32_t *ports; /* for each value of the body: the input that it is, or -1 */
    int32_t *exits; /* and how many outputs it is */
    written_list lists[MOST_LISTS];
    int32_t list_count;
} rewriter;

/* The node of this kind, with this many inputs, that makes a value; else NULL. */
static const tg_node *maker(const tg_graph *body, tg_value value, tg_op_kind kind, int32_t input_count)
{
    if (value == TG_NO_VALUE || body->values[value].producer < 0)
        return NULL;
    const tg_node *node = &body->nodes[body->values[value].producer];
    return tg_kind_of(node) == kind && node->input_count == input_count && node->output_count == 1 ? node : NULL;
}

/* The data of a constant of plain integers; else NULL. */
static const tg_graph_value *integers(const tg_graph *body, tg_value value)
{
    const tg_graph_value *list = value == TG_NO_VALUE ? NULL : &body->values[value];
    const bool plain = list && list->data && tg_type_is_integer(list->info.type) && !tg_is_quantized(&list->info);
    return plain ? list : NULL;
}

static bool repeats(const tg_graph *body, tg_value value, int64_t count, int64_t number)
{
    const tg_graph_value *list = integers(body, value);
    bool same = list && tg_tensor_elements(&list->info) == count;
    for (int64_t i = 0; same && i < count; i++)
        same = tg_read_integer(list->info.type, list->data, i) == number;
    return same;
}

static bool follows(const tg_graph *body, tg_value next, tg_value counter)
{
    const tg_node *sum = maker(body, next, TG_OP_ADD, 2);
    if (!sum || sum->inputs[0] != counter || !repeats(body, sum->inputs[1], 1, 1))
        return false;
    const tg_activation *bounds = &((const tg_binary_params *)sum->params)->activation;
    return bounds->min == 0 && bounds->max == 0;
}

/* Whether a value is an input of the body that goes up by one each turn. */
static bool is_counter(const rewriter *self, tg_value value)
{
    const int32_t port = value == TG_NO_VALUE ? -1 : self->ports[value];
    if (port < 0)
        return false;
    const tg_tensor_info *info = &self->graph->values[self->node->inputs[port]].info;
    return (info->type == TG_S32 || info->type == TG_S64) && !tg_is_quantized(info) && tg_tensor_elements(info) == 1 &&
           follows(self->form.body, self->form.body->outputs[port].value, value);
}

static bool joins_rows(const tg_node *concatenate)
{
    return concatenate && ((const tg_concatenate_params *)concatenate->params)->axis == 0;
}

/* The i of a list [i, rest, rest, ...] with one number for each of `rank` axes; else TG_NO_VALUE. */
static tg_value leading_number(const tg_graph *body, tg_value list, int32_t rank, int64_t rest)
{
    const tg_node *join = maker(body, list, TG_OP_CONCATENATE, 2);
    if (!joins_rows(join) || !repeats(body, join->inputs[1], rank - 1, rest))
        return TG_NO_VALUE;
    const tg_node *first = maker(body, join->inputs[0], TG_OP_RESHAPE, 2);
    return first ? first->inputs[0] : TG_NO_VALUE;
}

static bool is_one_row(const tg_graph *body, tg_value value)
{
    const tg_node *expand = maker(body, value, TG_OP_EXPAND_DIMS, 2), *reshape = maker(body, value, TG_OP_RESHAPE, 2);
    if (expand)
        return repeats(body, expand->inputs[1], 1, 0);
    const tg_graph_value *shape = reshape ? integers(body, reshape->inputs[1]) : NULL;
    return shape && tg_tensor_elements(&shape->info) > 0 && tg_read_integer(shape->info.type, shape->data, 0) == 1;
}

static const tg_node *slice_of(const tg_graph *body, tg_value part, tg_value whole)
{
    const tg_node *slice = maker(body, part, TG_OP_SLICE, 3);
    return slice && slice->inputs[0] == whole && ((const tg_slice_params *)slice->params)->axes.count == 0 ? slice
                                                                                                           : NULL;
}

/* Whether nothing but the next turn's version depends on a list. */
static bool is_private(const rewriter *self, int32_t input, const tg_node *join)
{
    const tg_graph *body = self->form.body, *test = self->form.test;
    const tg_value list = body->inputs[input].value, head = join->inputs[0], tail = join->inputs[2];
    const tg_value next = join->outputs[0], tested = test->inputs[input].value;
    return body->values[list].uses == 2 && body->values[head].uses == 1 && body->values[tail].uses == 1 &&
           body->values[next].uses == 0 && self->exits[list] + self->exits[head] + self->exits[tail] == 0 &&
           self->exits[next] == 1 && test->values[tested].uses == 0 && test->outputs[0].value != tested;
}

static void find_list(rewriter *self, int32_t input)
{
    const tg_graph *body = self->form.body;
    const tg_tensor_info *info = &self->graph->values[self->node->inputs[input]].info;
    const tg_node *join = maker(body, body->outputs[input].value, TG_OP_CONCATENATE, 3);
    if (!joins_rows(join) || info->rank < 1 || tg_is_quantized(info) || !is_one_row(body, join->inputs[1]) ||
        body->values[join->inputs[1]].info.type != info->type)
        return;
    const tg_node *head = slice_of(body, join->inputs[0], body->inputs[input].value);
    const tg_node *tail = slice_of(body, join->inputs[2], body->inputs[input].value);
    if (!head || !tail || !repeats(body, head->inputs[1], info->rank, 0) ||
        !repeats(body, tail->inputs[2], info->rank, -1))
        return;
    const tg_value index = leading_number(body, head->inputs[2], info->rank, -1);
    if (is_counter(self, index) && follows(body, leading_number(body, tail->inputs[1], info->rank, 0), index) &&
        is_private(self, input, join))
        self->lists[self->list_count++] = (written_list){input, index, join->inputs[1]};
}

static tg_status find_lists(rewriter *self, tg_error *error)
{
    const tg_graph *body = self->form.body;
    self->ports = TG_NEW(self->graph->scratch, int32_t, 2 * body->value_count);
    TG_ALLOCATED(self->ports);
    self->exits = self->ports + body->value_count;
    memset(self->ports, -1, body->value_count * sizeof *self->ports);
    for (int32_t i = 0; i < self->node->input_count; i++) {
        self->ports[body->inputs[i].value] = i;
        self->exits[body->outputs[i].value]++;
    }
    for (int32_t i = 0; i < self->node->input_count && self->list_count < MOST_LISTS; i++)
        find_list(self, i);
    return TG_OK;
}

static tg_status add_list_results(const rewriter *self, tg_graph *body, const written_list *list, tg_error *error)
{
    const tg_tensor_info *whole = &self->graph->values[self->node->inputs[list->input]].info;
    const tg_tensor_info row = tg_shaped(*whole, whole->rank - 1, whole->shape + 1);
    const tg_value counter = self->node->inputs[self->ports[list->index]];
    const tg_tensor_info index = {self->graph->values[counter].info.type, .rank = 1, .shape = {1}};
    tg_composer to = {.graph = body, .error = error};
    const tg_value results[] = {
        tg_compose(&to, tg_reshape(&(tg_reshape_params){.shape = {1, {1}}}), &list->index, 1, &index),
        tg_compose(&to, tg_squeeze(&(tg_squeeze_params){.axes = {1, {0}}}), &list->row, 1, &row)};
    TG_TRY(to.status);
    body->outputs[list->input].value = body->inputs[list->input].value;
    TG_TRY(tg_graph_output(body, NULL, results[0], error));
    return tg_graph_output(body, NULL, results[1], error);
}

/* The body with its new results. The nodes that made the lists stay behind, unused. */
static tg_status rebuild_body(const rewriter *self, const tg_graph **result, tg_error *error)
{
    tg_region *region = self->graph->region;
    tg_graph *body = tg_region_copy(region, self->form.body, sizeof *body);
    TG_ALLOCATED(body);
    body->region = body->scratch = region;
    body->values = tg_region_copy(region, body->values, body->value_count * sizeof *body->values);
    body->outputs = tg_region_copy(region, body->outputs, body->output_count * sizeof *body->outputs);
    TG_ALLOCATED(body->values && body->outputs);
    body->value_capacity = body->node_capacity = body->output_capacity = 0;
    for (int32_t i = 0; i < self->list_count; i++)
        TG_TRY(add_list_results(self, body, &self->lists[i], error));
    *result = body;
    return TG_OK;
}

tg_status tg_specialize_list_loop(tg_graph *graph, const tg_node *node, const tg_tensor_info *declared,
                                  tg_value *outputs, tg_error *error)
{
    rewriter self = {.graph = graph, .node = node, .form = tg_loop_form_of(node)};
    TG_TRY(find_lists(&self, error));
    if (self.list_count == 0)
        return tg_specialize_loop(graph, node, declared, outputs, error);

    tg_while_params params = {.condition = self.form.test};
    TG_TRY(rebuild_body(&self, &params.body, error));
    tg_node loop = *node;
    loop.params = &params;
    loop.output_count += 2 * self.list_count;
    tg_value *results = TG_NEW(graph->scratch, tg_value, (size_t)loop.output_count);
    tg_tensor_info *infos = TG_NEW(graph->scratch, tg_tensor_info, (size_t)loop.output_count);
    TG_ALLOCATED(results && infos);
    memcpy(infos, declared, (size_t)node->output_count * sizeof *infos);
    TG_TRY(tg_specialize_loop(graph, &loop, infos, results, error));

    memcpy(outputs, results, (size_t)node->output_count * sizeof *outputs);
    tg_composer to = {.graph = graph, .error = error};
    const tg_value *stacks = results + node->output_count;
    for (int32_t i = 0; i < self.list_count; i++, stacks += 2) {
        tg_value *list = &outputs[self.lists[i].input];
        *list = tg_compose(&to, tg_scatter_nd(NULL), TG_VALUES(*list, stacks[0], stacks[1]), NULL);
    }
    return to.status;
}
