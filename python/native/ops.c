/* Single operators. Python packs the parameter struct from the library's description of it. */
#include "native.h"

static PyObject *parameter_to_python(const void *item)
{
    const tg_param_info *parameter = item;
    size_t choices = 0;
    while (parameter->choices && parameter->choices[choices])
        choices++;
    return Py_BuildValue("sinnN", parameter->name, (int)parameter->type, (Py_ssize_t)parameter->offset,
                         (Py_ssize_t)parameter->count, texts_to_python(parameter->choices, choices));
}

static PyObject *operator_to_python(const tg_op_info *op)
{
    size_t count = 0;
    while (op->params && op->params[count].name)
        count++;
    return Py_BuildValue("isz(ii)(ii)ny#N", (int)op->kind, op->name, op->types, op->min_inputs, op->max_inputs,
                         op->min_outputs, op->max_outputs, (Py_ssize_t)op->params_size, op->defaults,
                         (Py_ssize_t)op->params_size,
                         list_to_python(op->params, count, sizeof *op->params, parameter_to_python));
}

PyObject *list_operators(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && tg_op_info_at(i); i++) {
        PyObject *op = operator_to_python(tg_op_info_at(i));
        if (!op || PyList_Append(list, op) != 0)
            Py_CLEAR(list);
        Py_XDECREF(op);
    }
    return list;
}

/* An operator with the descriptions of its tensors, all borrowed from a tuple (kind, parameters, inputs, outputs). */
typedef struct call {
    tg_op op;
    tg_tensor_info *inputs, *outputs;
    size_t input_count, output_count;
} call;

static bool infos_from_python(PyObject *list, tg_tensor_info **infos, size_t *count)
{
    *count = (size_t)PyList_Size(list);
    *infos = PyMem_Calloc(*count, sizeof **infos);
    if (!*infos)
        return PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++)
        if (!info_from_python(PyList_GetItem(list, (Py_ssize_t)i), &(*infos)[i]))
            return false;
    return true;
}

static bool call_from_python(PyObject *tuple, call *result)
{
    int kind;
    const char *parameters;
    Py_ssize_t size;
    PyObject *inputs, *outputs;
    if (!PyArg_ParseTuple(tuple, "iy#O!O!", &kind, &parameters, &size, &PyList_Type, &inputs, &PyList_Type, &outputs))
        return false;
    result->op = tg_op_of((tg_op_kind)kind, size ? parameters : NULL, (size_t)size);
    return infos_from_python(inputs, &result->inputs, &result->input_count) &&
           infos_from_python(outputs, &result->outputs, &result->output_count);
}

static void free_call(call *finished)
{
    PyMem_Free(finished->inputs);
    PyMem_Free(finished->outputs);
}

static PyObject *validate(call *c)
{
    tg_error error;
    if (tg_op_validate(c->op, c->inputs, c->input_count, c->outputs, c->output_count, &error) != TG_OK)
        return raise_error(&error);
    return list_to_python(c->outputs, c->output_count, sizeof *c->outputs, info_to_python);
}

PyObject *validate_operator(PyObject *module, PyObject *arguments)
{
    (void)module;
    call c = {0};
    PyObject *outputs = call_from_python(arguments, &c) ? validate(&c) : NULL;
    free_call(&c);
    return outputs;
}

/* `arrays` holds a dense array for each input that is a constant, and None for the others. */
static PyObject *configure(tg_context *context, call *c, PyObject *arrays)
{
    const void **constants = PyMem_Calloc(c->input_count, sizeof *constants);
    if (!constants)
        return PyErr_NoMemory();
    for (size_t i = 0; i < c->input_count; i++) {
        PyObject *array = PyList_GetItem(arrays, (Py_ssize_t)i);
        if (array && PyArray_Check(array))
            constants[i] = PyArray_DATA((PyArrayObject *)array);
    }
    tg_error error;
    tg_status status;
    tg_model *model;
    WITHOUT_GIL(status = tg_op_configure(context, c->op, c->inputs, constants, c->input_count, c->outputs,
                                         c->output_count, &model, &error));
    PyMem_Free(constants);
    return status == TG_OK ? wrap_model(model, NULL) : raise_error(&error);
}

PyObject *configure_operator(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule, *tuple, *arrays;
    if (!PyArg_ParseTuple(arguments, "OO!O!", &capsule, &PyTuple_Type, &tuple, &PyList_Type, &arrays))
        return NULL;
    call c = {0};
    tg_context *context = context_of(capsule);
    PyObject *model = context && call_from_python(tuple, &c) ? configure(context, &c, arrays) : NULL;
    free_call(&c);
    return model;
}
