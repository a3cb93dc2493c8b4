/* The type Runner: a model with the sessions that run it. */
#ifndef TEGULA_PYTHON_RUNNER_H
#define TEGULA_PYTHON_RUNNER_H

#include "native.h"

/* A session, with room for one call's tensors so that a call allocates only its results. */
typedef struct seat {
    struct seat *next;  /* among the idle ones */
    struct seat *older; /* among all */
    tg_session *session;
    size_t signature;      /* that the session has selected */
    bool planned;          /* for that signature */
    tg_tensor_info *infos; /* of the inputs, then the outputs */
    tg_tensor *tensors;    /* likewise */
    PyObject **arrays;     /* likewise; owned, and NULL between calls */
} seat;

/* The sessions of one model. It grows to as many as there are threads in a call at once. */
typedef struct pool {
    PyObject *owner; /* of the model */
    tg_model *model;
    seat *newest;
    seat *idle;              /* the latest used comes first; guarded by the GIL */
    PyThread_type_lock turn; /* only for a model with state, whose callers take turns on one seat */
    double timeout;
} pool;

/* One signature of a model. The runners of its other signatures share the pool. */
typedef struct runner {
    PyObject ob_base;
    PyObject *owner; /* of the pool */
    pool *pool;
    size_t signature;
    const tg_port *inputs, *outputs;
    size_t input_count, output_count;
    PyObject *input_names;
    bool has_open_outputs;
    bool knows_outputs; /* whether a plan has been asked which of them depend on data */
} runner;

/* Whether a description leaves any of its shape open. */
bool is_open(const tg_tensor_info *info);

/* The pool in what `pool()` returned; or NULL, with an exception. */
pool *pool_of(PyObject *capsule);
/* A seat for this thread alone until it leaves it; or NULL, with an exception. */
seat *take_seat(runner *self);
void leave_seat(runner *self, seat *s);
/* Ends what the seats that are taken are doing. */
void cancel_seats(pool *p);
/* The steps and the arena size of a seat's latest plan. */
PyObject *describe_plan(seat *s);

PyObject *runner_run(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
PyObject *runner_run_and_describe(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
PyObject *runner_prepare(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
PyObject *runner_profile(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);

#endif
