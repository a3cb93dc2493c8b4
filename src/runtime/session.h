#ifndef TG_RUNTIME_SESSION_H
#define TG_RUNTIME_SESSION_H

#include "runtime/blocks.h"
#include "runtime/model.h"

/* Memory that only grows. Its contents last until it does. */
typedef struct tg_room {
    void *memory;
    size_t size;
} tg_room;

/* A plan that the latest run went through. */
typedef struct tg_visit {
    tg_plan *plan;
    tg_room times; /* of its steps, summed over the run */
    bool timed;
} tg_visit;

/* Of a run with more plans than this, the later ones are missing from the list of steps. */
enum { TG_MOST_VISITS = 128 };

struct tg_session {
    tg_model *model;
    tg_region region; /* holds the session and its arrays */
    tg_block_pool pool;
    size_t signature;

    tg_key key;
    tg_plan *plan;         /* the latest outermost one, pinned */
    tg_tensor_info *given; /* the inputs of the run */
    tg_tensor *outputs;    /* as tg_session_output gives them */
    tg_block **held;       /* the memory of those that the caller gave none for */
    tg_block **state;      /* each variable's value, or NULL */

    tg_room arena, slots, tensors, times;
    bool arena_is_lent;
    size_t arena_need;
    void *device_state;
    tg_room handles, buffers; /* for runs on the caller's device buffers */
    void **device_slots;      /* in `buffers` during such a run; else NULL */

    tg_stop stop;
    double timeout;
    int64_t allowance; /* the work that a run at load, which nobody can cancel, may still do; else 0 */
    bool profiling;
    double start;
    tg_region report;   /* for lists of steps and of nodes */
    size_t visit_count; /* each has a pin of its own, except that of `plan` */
    tg_visit visits[TG_MOST_VISITS];
};

tg_status tg_room_reserve(tg_session *session, tg_room *room, size_t size, tg_error *error);

/* Ends the key of a plan, and the list of its `tensors`, with the session's variables. */
void tg_add_state_to_request(tg_session *session, tg_tensor *tensors);

/* Notes that the run needs a plan. Returns whether the session has taken over the caller's pin. */
bool tg_note_visit(tg_session *session, tg_plan *plan);
/* NULL if there is none. */
tg_visit *tg_find_visit(tg_session *session, const tg_plan *plan);
void tg_clear_visits(tg_session *session);

/* The session's slots for a run of this plan. */
tg_status tg_reserve_slots(tg_session *session, const tg_plan *plan, void ***slots, tg_error *error);

/* Whether a program may write to one of the caller's outputs. A sealed model has plans only for dense ones. */
static inline bool tg_is_written_directly(const tg_session *session, const tg_tensor *output)
{
    return output->data && !(output->strides && session->model->sealed);
}

/* Runs a plan whose input slots are set. A result that is one of the caller's `outputs`, which may be NULL, and has
 * memory there goes straight to it and leaves its register empty. */
tg_status tg_run_segment(tg_session *session, tg_plan *plan, tg_block **registers, const tg_tensor *outputs,
                         tg_error *error);

/* Runs a graph that `owner` holds, or the model if that is NULL. It assigns to `outputs`. */
tg_status tg_run_graph(tg_session *session, const tg_graph *graph, tg_plan *owner, tg_block *const *inputs,
                       tg_block **outputs, tg_error *error);

tg_status tg_run_loop(tg_session *session, tg_plan *owner, const tg_segment_loop *loop, tg_block **registers,
                      tg_error *error);

/* Checks the caller's tensors, and makes a request for the plan that suits them. It lasts until the next request. */
tg_status tg_outermost_request(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs,
                               tg_plan_request *request, tg_error *error);

/* Runs the session's plan on the caller's tensors. */
typedef tg_status tg_plan_runner(tg_session *session, const tg_tensor *outputs, tg_block **registers, tg_error *error);
/* Finds the plan for a run, and calls `runner` in the mode and under the deadline of a run. */
tg_status tg_run_outermost(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs,
                           tg_plan_runner *runner, tg_error *error);

/* Checks a caller's description. The layout and the quantization are the model's, and the latter may be left out. */
tg_status tg_check_against(const tg_tensor_info *own, const tg_tensor_info *given, bool resizable, tg_error *error);
/* The result of the outermost program that an output is, or NULL if it comes later. */
const tg_segment_result *tg_result_for(const tg_plan *plan, size_t output);
/* Passes a status on, and names the port in a failure's message. */
tg_status tg_blame_port(const char *side, const tg_port *ports, size_t index, tg_status status, tg_error *error);

/* Leaves the outputs with no memory, and with the descriptions of their ports. */
void tg_forget_outputs(tg_session *session);

#endif
