/* The sessions through which threads share a model. */
#include "runner.h"

static const char pool_name[] = "tegula.pool";

static void destroy_seat(seat *s)
{
    tg_session_destroy(s->session);
    PyMem_Free(s->infos);
    PyMem_Free(s->tensors);
    PyMem_Free(s->arrays);
    PyMem_Free(s);
}

/* The most inputs and outputs that any signature has. */
static size_t most_ports(const tg_model *model)
{
    size_t count, most = 0;
    const tg_signature *signatures = tg_model_signatures(model, &count);
    for (size_t i = 0; i < count; i++)
        most = Py_MAX(most, signatures[i].input_count + signatures[i].output_count);
    return most;
}

static seat *create_seat(pool *p)
{
    seat *s = PyMem_Calloc(1, sizeof *s);
    if (!s)
        return (seat *)PyErr_NoMemory();
    const size_t ports = most_ports(p->model);
    s->infos = PyMem_Calloc(ports, sizeof *s->infos);
    s->tensors = PyMem_Calloc(ports, sizeof *s->tensors);
    s->arrays = PyMem_Calloc(ports, sizeof *s->arrays);
    tg_error error;
    const bool has_room = s->infos && s->tensors && s->arrays;
    if (!has_room || tg_session_create(p->model, &s->session, &error) != TG_OK) {
        destroy_seat(s);
        return (seat *)(has_room ? raise_error(&error) : PyErr_NoMemory());
    }
    s->older = p->newest;
    p->newest = s;
    return s;
}

pool *pool_of(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, pool_name);
}

static void destroy_pool(PyObject *capsule)
{
    pool *p = pool_of(capsule);
    while (p->newest) {
        seat *s = p->newest;
        p->newest = s->older;
        destroy_seat(s);
    }
    if (p->turn)
        PyThread_free_lock(p->turn);
    Py_DECREF(p->owner);
    PyMem_Free(p);
}

static bool arrange_turns(pool *p)
{
    p->idle = create_seat(p);
    p->turn = p->idle ? PyThread_allocate_lock() : NULL;
    return p->turn || (p->idle && PyErr_NoMemory());
}

PyObject *create_pool(PyObject *module, PyObject *model)
{
    (void)module;
    if (!model_of(model))
        return NULL;
    pool *p = PyMem_Calloc(1, sizeof *p);
    if (!p)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(p, pool_name, destroy_pool);
    if (!capsule) {
        PyMem_Free(p);
        return NULL;
    }
    p->owner = Py_NewRef(model);
    p->model = model_of(model);
    if (tg_model_has_state(p->model) && !arrange_turns(p))
        Py_CLEAR(capsule);
    return capsule;
}

static bool select_signature(seat *s, size_t signature)
{
    if (s->signature == signature)
        return true;
    tg_error error;
    if (tg_session_select(s->session, signature, &error) != TG_OK)
        return raise_error(&error);
    s->signature = signature;
    s->planned = false;
    return true;
}

seat *take_seat(runner *self)
{
    pool *p = self->pool;
    if (!p)
        return (seat *)raise_invalid("the model has not been loaded");
    if (p->turn && !PyThread_acquire_lock(p->turn, NOWAIT_LOCK))
        WITHOUT_GIL(PyThread_acquire_lock(p->turn, WAIT_LOCK));
    seat *s = p->idle ? p->idle : create_seat(p); /* a pool with turns always has its one seat idle here */
    if (!s)
        return NULL;
    p->idle = s->next;
    tg_session_withdraw_cancel(s->session);
    tg_session_set_timeout(s->session, p->timeout);
    if (select_signature(s, self->signature))
        return s;
    leave_seat(self, s);
    return NULL;
}

void leave_seat(runner *self, seat *s)
{
    pool *p = self->pool;
    s->next = p->idle;
    p->idle = s;
    if (p->turn)
        PyThread_release_lock(p->turn);
}

/* An idle seat forgets this when it is taken. */
void cancel_seats(pool *p)
{
    for (seat *s = p->newest; s; s = s->older)
        tg_session_cancel(s->session);
}
