/* The extension module tegula._native: its errors, its contexts and its table of functions. */
#define IMPORTS_NUMPY
#include "native.h"

#include <stdarg.h>

static PyObject *error_type;
static const char context_name[] = "tegula.context";

/* Takes over `message`, which may be NULL with an exception already set. */
static PyObject *raise_status(tg_status status, PyObject *message)
{
    PyObject *exception = PyObject_CallFunction(error_type, "Ns", message, tg_status_name(status));
    if (exception)
        PyErr_SetObject(error_type, exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *raise_error(const tg_error *error)
{
    return raise_status(error->status, text_to_python(error->message));
}

PyObject *raise_invalid(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    return raise_status(TG_INVALID, message);
}

tg_context *context_of(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, context_name);
}

static void destroy_context(PyObject *capsule)
{
    tg_context_destroy(context_of(capsule));
}

static PyObject *create_context(PyObject *module, PyObject *arguments)
{
    (void)module;
    tg_context_options options = {0};
    if (!PyArg_ParseTuple(arguments, "siz", &options.device, &options.threads, &options.isa))
        return NULL;
    tg_error error;
    tg_status status;
    tg_context *context;
    WITHOUT_GIL(status = tg_context_create(&options, &context, &error));
    if (status != TG_OK)
        return raise_error(&error);
    PyObject *capsule = PyCapsule_New(context, context_name, destroy_context);
    if (!capsule)
        tg_context_destroy(context);
    return capsule;
}

static PyObject *describe_context(PyObject *module, PyObject *capsule)
{
    (void)module;
    const tg_context *context = context_of(capsule);
    return context ? Py_BuildValue("is", tg_context_threads(context), tg_context_isa(context)) : NULL;
}

static PyObject *type_names(void)
{
    PyObject *names = PyTuple_New(TYPE_COUNT);
    for (int type = 0; names && type < TYPE_COUNT; type++) {
        PyObject *name = text_to_python(tg_type_name((tg_type)type));
        if (!name || PyTuple_SetItem(names, type, name) != 0)
            Py_CLEAR(names);
    }
    return names;
}

static bool fill_module(PyObject *module)
{
    PyObject *errors = PyImport_ImportModule("tegula._error");
    error_type = errors ? PyObject_GetAttrString(errors, "Error") : NULL;
    Py_XDECREF(errors);
    PyObject *names = error_type ? type_names() : NULL;
    const bool named = names && PyModule_AddObjectRef(module, "TYPE_NAMES", names) == 0;
    Py_XDECREF(names);
    return named && PyModule_AddStringConstant(module, "VERSION", tg_version()) == 0 && add_runner_type(module);
}

/* _native.pyi documents these. */
static PyMethodDef functions[] = {
    {"context", create_context, METH_VARARGS, NULL},
    {"describe_context", describe_context, METH_O, NULL},
    {"load", load_model, METH_VARARGS, NULL},
    {"signatures", list_signatures, METH_O, NULL},
    {"metadata", list_metadata, METH_O, NULL},
    {"file", copy_file, METH_O, NULL},
    {"pool", create_pool, METH_O, NULL},
    {"operators", list_operators, METH_NOARGS, NULL},
    {"validate", validate_operator, METH_VARARGS, NULL},
    {"configure", configure_operator, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tegula._native", .m_size = -1,
                                     .m_methods = functions};
    import_array();
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
