/* Runner.run: from arguments to tensors, through a session, to new arrays. This is the path that has to be quick. */
#include "runner.h"

#include <string.h>

/* The argument for each input, from those given by position and by name, or from one dict of names. */
typedef struct arguments {
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *keywords; /* a tuple that names the values after the positional ones, or NULL */
} arguments;

static bool place_named(const runner *self, seat *s, PyObject *name, PyObject *value)
{
    const Py_ssize_t index = PySequence_Index(self->input_names, name);
    if (index < 0) {
        PyErr_Clear();
        return raise_invalid("the model has no input %R; its inputs are %R", name, self->input_names);
    }
    if (s->arrays[index])
        return raise_invalid("input %R is given twice", name);
    s->arrays[index] = Py_NewRef(value);
    return true;
}

static bool place_arguments(const runner *self, seat *s, arguments given)
{
    PyObject *name, *value;
    if (given.positional == 1 && PyDict_Check(given.values[0])) {
        for (Py_ssize_t position = 0; PyDict_Next(given.values[0], &position, &name, &value);)
            if (!place_named(self, s, name, value))
                return false;
    } else if ((size_t)given.positional > self->input_count) {
        return raise_invalid("%zd inputs were given, but the model takes %zu: %R", given.positional, self->input_count,
                             self->input_names);
    } else {
        for (Py_ssize_t i = 0; i < given.positional; i++)
            s->arrays[i] = Py_NewRef(given.values[i]);
    }
    for (Py_ssize_t i = 0; given.keywords && i < PyTuple_Size(given.keywords); i++)
        if (!place_named(self, s, PyTuple_GetItem(given.keywords, i), given.values[given.positional + i]))
            return false;
    return true;
}

static bool is_ready(PyObject *value, PyArray_Descr *dtype)
{
    PyArrayObject *array = (PyArrayObject *)value;
    return PyArray_Check(value) && PyArray_DESCR(array) == dtype && PyArray_ISCARRAY_RO(array) &&
           PyArray_NDIM(array) <= TG_MAX_RANK;
}

static bool bind_input(runner *self, seat *s, size_t index)
{
    PyObject **value = &s->arrays[index];
    if (!*value)
        return raise_invalid("input %R is missing; the model takes %R",
                             PyList_GetItem(self->input_names, (Py_ssize_t)index), self->input_names);
    tg_tensor_info *info = &s->infos[index];
    *info = self->inputs[index].info;
    PyArray_Descr *dtype = dtype_of(info->type);
    if (!dtype)
        return false;
    if (!is_ready(*value, dtype)) {
        PyObject *dense = PyObject_CallMethod((PyObject *)self, "_dense", "nO", (Py_ssize_t)index, *value);
        Py_DECREF(*value);
        *value = dense;
        if (!dense)
            return false;
    }
    PyArrayObject *array = (PyArrayObject *)*value;
    info->rank = PyArray_NDIM(array);
    for (int32_t axis = 0; axis < info->rank; axis++)
        info->shape[axis] = PyArray_DIM(array, axis);
    s->tensors[index] = (tg_tensor){.data = PyArray_DATA(array), .info = info};
    return true;
}

static bool bind_inputs(runner *self, seat *s, arguments given)
{
    bool bound = place_arguments(self, s, given);
    for (size_t i = 0; bound && i < self->input_count; i++)
        bound = bind_input(self, s, i);
    return bound;
}

static bool plan(seat *s)
{
    tg_error error;
    tg_status status;
    WITHOUT_GIL(status = tg_session_prepare(s->session, s->tensors, &error));
    return status == TG_OK || raise_error(&error);
}

/* Gives an array to each output whose shape is known before the run, so that the run writes straight into it. */
static bool bind_outputs(runner *self, seat *s)
{
    const bool asks = self->has_open_outputs || !self->knows_outputs;
    if (asks && !plan(s))
        return false;
    for (size_t i = 0; i < self->output_count; i++) {
        const tg_tensor_info *info = asks ? tg_session_output(s->session, i).info : &self->outputs[i].info;
        const size_t slot = self->input_count + i;
        s->tensors[slot] = (tg_tensor){0};
        /* Of a shape that depends on data there is only the file's word, which is often stale. */
        const bool is_hearsay = asks && info == &self->outputs[i].info;
        self->has_open_outputs |= is_hearsay;
        if (!info || is_hearsay || is_open(info))
            continue;
        s->arrays[slot] = array_like(info);
        if (!s->arrays[slot])
            return false;
        s->tensors[slot].data = PyArray_DATA((PyArrayObject *)s->arrays[slot]);
    }
    self->knows_outputs = true;
    return true;
}

static PyObject *copy_output(const seat *s, size_t index)
{
    const tg_tensor held = tg_session_output(s->session, index);
    PyObject *array = array_like(held.info);
    if (array && tg_tensor_bytes(held.info))
        memcpy(PyArray_DATA((PyArrayObject *)array), held.data, tg_tensor_bytes(held.info));
    return array;
}

static PyObject *run_bound(runner *self, seat *s)
{
    if (!bind_outputs(self, s))
        return NULL;
    tg_error error;
    tg_status status;
    WITHOUT_GIL(status = tg_session_run(s->session, s->tensors, s->tensors + self->input_count, &error));
    if (status != TG_OK)
        return raise_error(&error);
    s->planned = true;

    PyObject *list = PyList_New((Py_ssize_t)self->output_count);
    for (size_t i = 0; list && i < self->output_count; i++) {
        PyObject *bound = s->arrays[self->input_count + i];
        PyObject *array = bound ? Py_NewRef(bound) : copy_output(s, i);
        if (!array || PyList_SetItem(list, (Py_ssize_t)i, array) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *describe_outputs(runner *self, seat *s)
{
    for (size_t i = 0; i < self->output_count; i++) {
        const tg_tensor_info *info = tg_session_output(s->session, i).info;
        s->infos[self->input_count + i] = info ? *info : self->outputs[i].info;
    }
    return list_to_python(s->infos + self->input_count, self->output_count, sizeof *s->infos, info_to_python);
}

static PyObject *plan_bound(runner *self, seat *s)
{
    if (!plan(s))
        return NULL;
    s->planned = true;
    return describe_outputs(self, s);
}

static PyObject *run_and_describe_bound(runner *self, seat *s)
{
    PyObject *arrays = run_bound(self, s);
    return arrays ? Py_BuildValue("NN", arrays, describe_outputs(self, s)) : NULL;
}

static PyObject *profile_bound(runner *self, seat *s)
{
    tg_session_profile(s->session, true);
    PyObject *outputs = run_bound(self, s);
    PyObject *steps = outputs ? describe_plan(s) : NULL;
    tg_session_profile(s->session, false);
    Py_XDECREF(outputs);
    return steps;
}

static PyObject *with_inputs(PyObject *object, arguments given, PyObject *(*action)(runner *, seat *))
{
    runner *self = (runner *)object;
    seat *s = take_seat(self);
    if (!s)
        return NULL;
    PyObject *result = bind_inputs(self, s, given) ? action(self, s) : NULL;
    for (size_t i = 0; i < self->input_count + self->output_count; i++)
        Py_CLEAR(s->arrays[i]);
    leave_seat(self, s);
    return result;
}

PyObject *runner_run(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return with_inputs(self, (arguments){values, positional, keywords}, run_bound);
}

PyObject *runner_run_and_describe(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return with_inputs(self, (arguments){values, positional, keywords}, run_and_describe_bound);
}

PyObject *runner_prepare(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return with_inputs(self, (arguments){values, positional, keywords}, plan_bound);
}

PyObject *runner_profile(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return with_inputs(self, (arguments){values, positional, keywords}, profile_bound);
}
