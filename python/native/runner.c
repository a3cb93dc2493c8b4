/* The type Runner, but for the methods that take inputs. */
#include "runner.h"

bool is_open(const tg_tensor_info *info)
{
    bool open = info->type == TG_NO_TYPE || info->rank == TG_ANY_RANK;
    for (int32_t axis = 0; axis < info->rank; axis++)
        open |= info->shape[axis] == TG_ANY_SIZE;
    return open;
}

static PyObject *step_to_python(const void *item)
{
    const tg_step_info *step = item;
    return Py_BuildValue("NzzzLLdd", text_to_python(step->name), step->kernel, step->device, step->isa,
                         (long long)step->multiply_adds, (long long)step->bytes, step->start, step->seconds);
}

PyObject *describe_plan(seat *s)
{
    tg_error error;
    tg_status status = TG_OK;
    if (!s->planned)
        WITHOUT_GIL(status = tg_session_prepare(s->session, NULL, &error));
    const tg_step_info *steps;
    size_t count;
    if (status != TG_OK || tg_session_steps(s->session, &steps, &count, &error) != TG_OK)
        return raise_error(&error);
    return Py_BuildValue("Nn", list_to_python(steps, count, sizeof *steps, step_to_python),
                         (Py_ssize_t)tg_session_arena_size(s->session));
}

static PyObject *plan_of(seat *s, PyObject *unused)
{
    (void)unused;
    return describe_plan(s);
}

static PyObject *reset(seat *s, PyObject *unused)
{
    (void)unused;
    tg_error error;
    return tg_session_reset(s->session, &error) == TG_OK ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyObject *save(seat *s, PyObject *unused)
{
    (void)unused;
    const size_t size = tg_session_state_size(s->session);
    PyObject *state = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    tg_error error;
    if (!state || tg_session_save_state(s->session, PyBytes_AsString(state), size, &error) == TG_OK)
        return state;
    Py_DECREF(state);
    return raise_error(&error);
}

static PyObject *restore(seat *s, PyObject *state)
{
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(state, &bytes, &size) != 0)
        return NULL;
    tg_error error;
    const tg_status status = tg_session_restore_state(s->session, bytes, (size_t)size, &error);
    return status == TG_OK ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyObject *with_seat(PyObject *object, PyObject *argument, PyObject *(*action)(seat *, PyObject *))
{
    runner *self = (runner *)object;
    seat *s = take_seat(self);
    if (!s)
        return NULL;
    PyObject *result = action(s, argument);
    leave_seat(self, s);
    return result;
}

static PyObject *runner_plan(PyObject *self, PyObject *unused)
{
    return with_seat(self, unused, plan_of);
}

static PyObject *runner_reset(PyObject *self, PyObject *unused)
{
    return with_seat(self, unused, reset);
}

static PyObject *runner_save(PyObject *self, PyObject *unused)
{
    return with_seat(self, unused, save);
}

static PyObject *runner_restore(PyObject *self, PyObject *state)
{
    return with_seat(self, state, restore);
}

static PyObject *runner_cancel(PyObject *object, PyObject *unused)
{
    (void)unused;
    const runner *self = (runner *)object;
    if (self->pool)
        cancel_seats(self->pool);
    Py_RETURN_NONE;
}

static PyObject *name_to_python(const void *port)
{
    return text_to_python(((const tg_port *)port)->name);
}

static PyObject *runner_attach(PyObject *object, PyObject *arguments)
{
    runner *self = (runner *)object;
    PyObject *capsule;
    Py_ssize_t index;
    int resizable;
    double timeout;
    if (!PyArg_ParseTuple(arguments, "Onpd", &capsule, &index, &resizable, &timeout) || !pool_of(capsule))
        return NULL;
    size_t count;
    const tg_signature *signatures = tg_model_signatures(pool_of(capsule)->model, &count);
    if (self->pool || (size_t)index >= count)
        return raise_invalid(self->pool ? "the model is already loaded" : "there is no such signature");
    const tg_signature *signature = &signatures[index];
    self->input_names = list_to_python(signature->inputs, signature->input_count, sizeof(tg_port), name_to_python);
    if (!self->input_names)
        return NULL;
    self->owner = Py_NewRef(capsule);
    self->pool = pool_of(capsule);
    self->pool->timeout = timeout;
    self->signature = (size_t)index;
    self->inputs = signature->inputs;
    self->input_count = signature->input_count;
    self->outputs = signature->outputs;
    self->output_count = signature->output_count;
    self->knows_outputs = false;
    self->has_open_outputs = resizable;
    for (size_t i = 0; i < self->input_count; i++)
        self->has_open_outputs |= is_open(&self->inputs[i].info);
    for (size_t i = 0; i < self->output_count; i++)
        self->has_open_outputs |= is_open(&self->outputs[i].info);
    Py_RETURN_NONE;
}

static void destroy_runner(PyObject *object)
{
    runner *self = (runner *)object;
    Py_XDECREF(self->input_names);
    Py_XDECREF(self->owner);
    PyTypeObject *type = Py_TYPE(object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}

#define TAKES_INPUTS(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"run", TAKES_INPUTS(runner_run),
     "run($self, /, *inputs, **named)\n--\n\n"
     "Runs the model on inputs given in order, by name, or as one dict of names.\n"
     "Returns a list of new arrays, in the order of `outputs`."},
    {"_run_and_describe", TAKES_INPUTS(runner_run_and_describe), NULL},
    {"_prepare", TAKES_INPUTS(runner_prepare), NULL},
    {"cancel", runner_cancel, METH_NOARGS,
     "cancel($self, /)\n--\n\nEnds with an error the runs that other threads have in progress. Later runs are spared."},
    {"reset_state", runner_reset, METH_NOARGS,
     "reset_state($self, /)\n--\n\nGives the model's variables their initial values again."},
    {"save_state", runner_save, METH_NOARGS, "save_state($self, /)\n--\n\nThe model's variables, as bytes."},
    {"restore_state", runner_restore, METH_O,
     "restore_state($self, state, /)\n--\n\nTakes back what `save_state` gave, on any model of the same file."},
    {"_profile", TAKES_INPUTS(runner_profile), NULL},
    {"_plan", runner_plan, METH_NOARGS, NULL},
    {"_attach", runner_attach, METH_VARARGS, NULL},
    {0},
};

bool add_runner_type(PyObject *module)
{
    PyType_Slot slots[] = {{Py_tp_dealloc, (void *)destroy_runner}, {Py_tp_methods, methods}, {0}};
    PyType_Spec spec = {.name = "tegula._native.Runner",
                        .basicsize = sizeof(runner),
                        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                        .slots = slots};
    PyObject *type = PyType_FromSpec(&spec);
    const bool added = type && PyModule_AddObjectRef(module, "Runner", type) == 0;
    Py_XDECREF(type);
    return added;
}
