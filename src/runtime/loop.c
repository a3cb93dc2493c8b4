/* Running a loop that was not unrolled. Its body is planned like any graph, so turns with like inputs share a plan. */
#include <string.h>

#include "runtime/session.h"

/* NOLINTBEGIN(misc-no-recursion) */

typedef struct looper {
    tg_session *session;
    tg_block_pool *pool;
    tg_plan *owner;
    const tg_segment_loop *loop;
    tg_block *const *registers;
    tg_block **inputs, **outputs; /* of the body */
    tg_block **stacks;            /* each result's rows so far, and room for more */
    int64_t turn, most_turns;
} looper;

/* An input of the loop's node, or NULL. */
static tg_block *given(const looper *self, int32_t input)
{
    const int32_t place = self->loop->inputs[input];
    return place == TG_NO_REGISTER ? NULL : self->registers[place];
}

static tg_status set_input(looper *self, int32_t input, const tg_tensor_info *info, const void *data, tg_error *error)
{
    tg_block_assign(self->pool, &self->inputs[input], NULL);
    return tg_block_copy(self->pool, info, data, &self->inputs[input], error);
}

static tg_status begin(looper *self, tg_error *error)
{
    const tg_loop_form *form = &self->loop->form;
    for (int32_t i = 0; i < form->input_count; i++)
        tg_block_assign(self->pool, &self->inputs[i], given(self, i));
    self->most_turns = INT64_MAX;
    const tg_block *turns = form->counted ? given(self, TG_LOOP_TURNS) : NULL;
    if (turns)
        TG_TRY(tg_read_turns(&turns->info, turns->data, &self->most_turns, error));
    if (form->counted && !given(self, TG_LOOP_CONDITION))
        TG_TRY(set_input(self, TG_LOOP_CONDITION, &(tg_tensor_info){.type = TG_BOOL}, &(uint8_t){1}, error));
    int64_t rows = -1;
    for (int32_t i = form->first_scanned; i < form->first_fixed; i++) {
        TG_TRY(tg_scanned_row(&given(self, i)->info, &rows, &(tg_tensor_info){0}, error));
        self->most_turns = tg_min(self->most_turns, rows);
    }
    return TG_OK;
}

static tg_status goes_on(looper *self, bool *holds, tg_error *error)
{
    const tg_loop_form *form = &self->loop->form;
    const tg_block *condition = NULL;
    *holds = self->turn < self->most_turns;
    if (*holds && form->test) {
        TG_TRY(tg_run_graph(self->session, form->test, self->owner, self->inputs, self->outputs, error));
        condition = self->outputs[0];
    } else if (*holds && form->counted && given(self, TG_LOOP_CONDITION)) {
        condition = self->inputs[TG_LOOP_CONDITION];
    }
    return condition ? tg_read_condition(&condition->info, condition->data, holds, error) : TG_OK;
}

static tg_status push_row(looper *self, tg_block **stack, const tg_block *row, tg_error *error)
{
    enum { FIRST_ROWS = 8 };
    const size_t size = tg_tensor_bytes(&row->info);
    if (*stack) {
        const tg_tensor_info *stacked = &(*stack)->info,
                             first = tg_shaped(*stacked, stacked->rank - 1, stacked->shape + 1);
        TG_REQUIRE(first.type == row->info.type && tg_same_shape(&first, &row->info) &&
                       tg_same_quantization(&first, &row->info),
                   "turn %" PRId64 " has a result of %s %s, but earlier turns had %s %s", self->turn,
                   tg_type_text(&row->info).text, tg_shape_text(&row->info).text, tg_type_text(&first).text,
                   tg_shape_text(&first).text);
    }
    if (!*stack || (*stack)->info.shape[0] == self->turn) {
        tg_tensor_info info;
        tg_block *larger;
        TG_TRY(tg_stacked_rows(&row->info, tg_min(tg_max(2 * self->turn, FIRST_ROWS), self->most_turns), &info, error));
        TG_TRY(tg_block_new(self->pool, &info, &larger, error));
        if (*stack)
            memcpy(larger->data, (*stack)->data, (size_t)self->turn * size);
        tg_block_assign(self->pool, stack, NULL);
        *stack = larger;
    }
    memcpy((char *)(*stack)->data + (size_t)self->turn * size, row->data, size);
    return TG_OK;
}

static tg_status run_turn(looper *self, tg_error *error)
{
    const tg_loop_form *form = &self->loop->form;
    if (form->counted)
        TG_TRY(set_input(self, TG_LOOP_TURNS, &(tg_tensor_info){.type = TG_S64}, &self->turn, error));
    for (int32_t i = form->first_scanned; i < form->first_fixed; i++) {
        const tg_block *rows = given(self, i);
        tg_tensor_info row;
        TG_TRY(tg_scanned_row(&rows->info, &(int64_t){-1}, &row, error));
        TG_TRY(set_input(self, i, &row, (char *)rows->data + (size_t)self->turn * tg_tensor_bytes(&row), error));
    }
    TG_TRY(tg_run_graph(self->session, form->body, self->owner, self->inputs, self->outputs, error));

    tg_block **output = self->outputs;
    if (form->counted)
        tg_block_assign(self->pool, &self->inputs[TG_LOOP_CONDITION], *output++);
    for (int32_t i = form->first_carried; i < form->first_scanned; i++)
        if (!self->loop->kept[i])
            tg_block_assign(self->pool, &self->inputs[i], *output++);
    for (int32_t i = 0; i < form->results; i++)
        TG_TRY(push_row(self, &self->stacks[i], *output++, error));
    self->turn++;
    return TG_OK;
}

static tg_status run_turns(looper *self, tg_block **results, tg_error *error)
{
    const tg_loop_form *form = &self->loop->form;
    TG_TRY(begin(self, error));
    for (bool holds = true; holds;) {
        TG_TRY(goes_on(self, &holds, error));
        if (holds)
            TG_TRY(run_turn(self, error));
    }
    for (int32_t i = 0; i < form->carried; i++)
        tg_block_assign(self->pool, &results[i], self->inputs[form->first_carried + i]);
    for (int32_t i = 0; i < form->results; i++) {
        if (self->turn == 0) {
            tg_tensor_info info;
            TG_TRY(tg_stacked_rows(&self->loop->presumed_rows[i], 0, &info, error));
            TG_TRY(tg_block_new(self->pool, &info, &self->stacks[i], error));
        }
        self->stacks[i]->info.shape[0] = self->turn;
        tg_block_assign(self->pool, &results[form->carried + i], self->stacks[i]);
    }
    return TG_OK;
}

tg_status tg_run_loop(tg_session *session, tg_plan *owner, const tg_segment_loop *loop, tg_block **registers,
                      tg_error *error)
{
    const size_t inputs = (size_t)loop->form.input_count, outputs = loop->form.body->output_count + 1;
    tg_block *list;
    TG_TRY(tg_block_list(&session->pool, inputs + outputs + (size_t)loop->form.results, &list, error));
    tg_block **blocks = list->data;
    looper self = {
        session, &session->pool, owner, loop, registers, blocks, blocks + inputs, blocks + inputs + outputs, 0, 0};
    const tg_status status = run_turns(&self, registers + loop->first_output, error);
    tg_block_release_list(&session->pool, list);
    return status;
}

/* NOLINTEND(misc-no-recursion) */
