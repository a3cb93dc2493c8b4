/* Unrolls a loop whose turns follow from constants and shapes. Its counters then fold, and with them the slices that
 * they index, and what is left is one static program. */
#include <string.h>

#include "graph/control.h"
#include "graph/specialize.h"

/* The source nodes that the loops of one plan may unroll into, and the turns of any one loop. */
enum { MOST_UNROLLED_WEIGHT = 1 << 16, MOST_TURNS = 1024 };

typedef struct unroller {
    tg_graph *graph;
    const tg_node *node;
    tg_loop_form form;
    int64_t turn, most_turns;
    tg_value *inputs, *outputs; /* of the body */
    tg_value **rows;            /* of each scanned input */
    tg_value *results;          /* [result][most_turns] */
    size_t waiting_count;       /* when it began */
    bool given_up;
} unroller;

static tg_status add_scalar(tg_graph *graph, tg_type type, int64_t number, tg_value *value, tg_error *error)
{
    int64_t stored;
    tg_write_integer(type, &stored, 0, number);
    return tg_graph_constant(graph, &(tg_tensor_info){.type = type}, &stored, value, error);
}

/* Finds the most turns that the node's inputs allow. */
static tg_status count_turns(unroller *self, tg_error *error)
{
    const tg_graph_value *values = self->graph->values;
    const tg_value *inputs = self->node->inputs;
    self->most_turns = INT64_MAX;
    if (self->form.counted && inputs[TG_LOOP_TURNS] != TG_NO_VALUE) {
        const tg_graph_value *turns = &values[inputs[TG_LOOP_TURNS]];
        self->given_up = !turns->data;
        if (turns->data)
            TG_TRY(tg_read_turns(&turns->info, turns->data, &self->most_turns, error));
    }
    int64_t rows = -1;
    for (int32_t i = self->form.first_scanned; i < self->form.first_fixed; i++) {
        TG_TRY(tg_scanned_row(&values[inputs[i]].info, &rows, &(tg_tensor_info){0}, error));
        self->most_turns = tg_min(self->most_turns, rows);
    }
    const bool conditional = self->form.test || (self->form.counted && inputs[TG_LOOP_CONDITION] != TG_NO_VALUE);
    self->given_up |= rows > MOST_TURNS || (self->most_turns > MOST_TURNS && !conditional);
    self->most_turns = tg_clamp(self->most_turns, 0, MOST_TURNS + 1);
    return TG_OK;
}

static tg_status begin(unroller *self, tg_error *error)
{
    const tg_loop_form *form = &self->form;
    tg_graph *graph = self->graph;
    self->inputs = tg_region_copy(graph->scratch, self->node->inputs, (size_t)form->input_count * sizeof(tg_value));
    self->outputs = TG_NEW(graph->scratch, tg_value, form->body->output_count);
    self->rows = TG_NEW(graph->scratch, tg_value *, (size_t)form->first_fixed);
    self->results = TG_NEW(graph->scratch, tg_value, (size_t)(form->results * self->most_turns));
    TG_ALLOCATED(self->inputs && self->outputs && self->rows && self->results);
    if (form->counted && self->inputs[TG_LOOP_CONDITION] == TG_NO_VALUE)
        TG_TRY(add_scalar(graph, TG_BOOL, true, &self->inputs[TG_LOOP_CONDITION], error));

    for (int32_t i = form->first_scanned; i < form->first_fixed && self->most_turns > 0; i++) {
        const tg_node_info unstack = {.op = tg_unstack(NULL),
                                      .inputs = &self->inputs[i],
                                      .input_count = 1,
                                      .output_count = (size_t)graph->values[self->inputs[i]].info.shape[0]};
        self->rows[i] = TG_NEW(graph->scratch, tg_value, unstack.output_count);
        TG_ALLOCATED(self->rows[i]);
        TG_TRY(tg_graph_add(graph, &unstack, self->rows[i], error));
    }
    return TG_OK;
}

static tg_status inline_part(unroller *self, const tg_graph *part, tg_value *outputs, tg_error *error)
{
    tg_specializer *specializer = self->graph->specializer;
    specializer->unrolled_weight += part->weight + (int64_t)(part->value_count + part->output_count) / 16 + 1;
    if (specializer->unrolled_weight <= MOST_UNROLLED_WEIGHT)
        TG_TRY(tg_inline_graph(self->graph, part, self->inputs, outputs, error));
    /* A body that waits for data would make a chain of plans, where a loop makes a few and reuses them. */
    self->given_up =
        specializer->unrolled_weight > MOST_UNROLLED_WEIGHT || specializer->waiting_count > self->waiting_count;
    return TG_OK;
}

static tg_status goes_on(unroller *self, bool *holds, tg_error *error)
{
    *holds = self->turn < self->most_turns;
    tg_value condition = TG_NO_VALUE;
    if (*holds && self->form.test)
        TG_TRY(inline_part(self, self->form.test, &condition, error));
    else if (*holds && self->form.counted && self->node->inputs[TG_LOOP_CONDITION] != TG_NO_VALUE)
        condition = self->inputs[TG_LOOP_CONDITION];
    if (self->given_up || condition == TG_NO_VALUE)
        return TG_OK;
    const tg_graph_value *value = &self->graph->values[condition];
    self->given_up = !value->data;
    return value->data ? tg_read_condition(&value->info, value->data, holds, error) : TG_OK;
}

static tg_status add_turn(unroller *self, tg_error *error)
{
    const tg_loop_form *form = &self->form;
    if (form->counted)
        TG_TRY(add_scalar(self->graph, TG_S64, self->turn, &self->inputs[TG_LOOP_TURNS], error));
    for (int32_t i = form->first_scanned; i < form->first_fixed; i++)
        self->inputs[i] = self->rows[i][self->turn];
    TG_TRY(inline_part(self, form->body, self->outputs, error));

    const tg_value *outputs = self->outputs;
    if (form->counted)
        self->inputs[TG_LOOP_CONDITION] = *outputs++;
    for (int32_t i = form->first_carried; i < form->first_scanned; i++)
        self->inputs[i] = *outputs++;
    for (int32_t i = 0; i < form->results; i++)
        self->results[i * self->most_turns + self->turn] = *outputs++;
    self->given_up |= ++self->turn > MOST_TURNS;
    return TG_OK;
}

static tg_status stack_result(unroller *self, int32_t result, const tg_tensor_info *declared, tg_value *output,
                              tg_error *error)
{
    if (self->turn == 0) {
        const tg_tensor_info row = tg_presumed_row(&self->form, result, declared);
        tg_tensor_info info;
        TG_TRY(tg_stacked_rows(&row, 0, &info, error));
        return tg_graph_constant(self->graph, &info, NULL, output, error);
    }
    const tg_node_info stack = {
        .op = tg_stack(NULL), .inputs = &self->results[result * self->most_turns], .input_count = (size_t)self->turn};
    return tg_graph_add(self->graph, &stack, output, error);
}

static tg_status try_unrolling(unroller *self, const tg_tensor_info *declared, tg_value *outputs, tg_error *error)
{
    TG_TRY(count_turns(self, error));
    if (self->given_up)
        return TG_OK;
    TG_TRY(begin(self, error));
    for (bool holds = true; holds && !self->given_up;) {
        TG_TRY(goes_on(self, &holds, error));
        if (holds && !self->given_up)
            TG_TRY(add_turn(self, error));
    }
    const tg_loop_form *form = &self->form;
    for (int32_t i = 0; i < form->carried + form->results && !self->given_up; i++) {
        if (i < form->carried)
            outputs[i] = self->inputs[form->first_carried + i];
        else
            TG_TRY(stack_result(self, i - form->carried, &declared[i], &outputs[i], error));
    }
    return TG_OK;
}

tg_status tg_unroll(tg_graph *graph, const tg_node *node, const tg_tensor_info *declared, tg_value *outputs,
                    bool *unrolled, tg_error *error)
{
    tg_specializer *specializer = graph->specializer;
    const size_t node_count = graph->node_count, value_count = graph->value_count;
    const size_t state_size = specializer->variable_count * sizeof *specializer->state;
    const bool state_waited = specializer->state_waits, stateful = tg_node_reach_of(node).stateful;
    const tg_state_slot *state = tg_region_copy(graph->scratch, specializer->state, stateful ? state_size : 0);
    TG_ALLOCATED(state);

    unroller self = {graph, node, tg_loop_form_of(node), .waiting_count = specializer->waiting_count};
    TG_TRY(try_unrolling(&self, declared, outputs, error));
    *unrolled = !self.given_up;
    if (self.given_up) {
        graph->node_count = node_count;
        graph->value_count = value_count;
        specializer->waiting_count = self.waiting_count;
        specializer->state_waits = state_waited;
        if (stateful)
            memcpy(specializer->state, state, state_size);
    }
    return TG_OK;
}
