/* Loading a model, and what it says of itself. */
#include "native.h"

static const char model_name[] = "tegula.model";

tg_model *model_of(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, model_name);
}

static void destroy_model(PyObject *capsule)
{
    tg_model_destroy(model_of(capsule));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *wrap_model(tg_model *model, PyObject *source)
{
    PyObject *capsule = PyCapsule_New(model, model_name, destroy_model);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_XNewRef(source));
    else
        tg_model_destroy(model);
    return capsule;
}

PyObject *load_model(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule, *source;
    int is_path, optimize, fast_math, resizable;
    if (!PyArg_ParseTuple(arguments, "OSpppp", &capsule, &source, &is_path, &optimize, &fast_math, &resizable))
        return NULL;
    char *bytes;
    Py_ssize_t size = 0;
    tg_context *context = context_of(capsule);
    if (!context || PyBytes_AsStringAndSize(source, &bytes, is_path ? NULL : &size) != 0)
        return NULL;

    const tg_model_options options = {.unoptimized = !optimize, .fast_math = fast_math, .resizable = resizable};
    tg_error error;
    tg_status status;
    tg_model *model;
    WITHOUT_GIL(status = is_path ? tg_model_load(context, bytes, &options, &model, &error)
                                 : tg_model_load_bytes(context, bytes, (size_t)size, &options, &model, &error));
    return status == TG_OK ? wrap_model(model, source) : raise_error(&error);
}

static PyObject *port_to_python(const void *item)
{
    const tg_port *port = item;
    const size_t named = port->size_names && port->info.rank > 0 ? (size_t)port->info.rank : 0;
    return Py_BuildValue("NNNNi", info_to_python(&port->info), text_to_python(port->name),
                         shape_to_python(port->default_shape, port->info.rank),
                         texts_to_python(port->size_names, named), port->index);
}

static PyObject *signature_to_python(const void *item)
{
    const tg_signature *signature = item;
    return Py_BuildValue("NNN", text_to_python(signature->name),
                         list_to_python(signature->inputs, signature->input_count, sizeof(tg_port), port_to_python),
                         list_to_python(signature->outputs, signature->output_count, sizeof(tg_port), port_to_python));
}

PyObject *list_signatures(PyObject *module, PyObject *capsule)
{
    (void)module;
    const tg_model *model = model_of(capsule);
    if (!model)
        return NULL;
    size_t count;
    const tg_signature *signatures = tg_model_signatures(model, &count);
    return list_to_python(signatures, count, sizeof *signatures, signature_to_python);
}

static PyObject *entry_to_python(const void *item)
{
    const tg_metadata *entry = item;
    return Py_BuildValue("NN", text_to_python(entry->name),
                         PyBytes_FromStringAndSize(entry->data, (Py_ssize_t)entry->size));
}

PyObject *list_metadata(PyObject *module, PyObject *capsule)
{
    (void)module;
    const tg_model *model = model_of(capsule);
    if (!model)
        return NULL;
    size_t count;
    const tg_metadata *entries = tg_model_metadata(model, &count);
    return list_to_python(entries, count, sizeof *entries, entry_to_python);
}

PyObject *copy_file(PyObject *module, PyObject *capsule)
{
    (void)module;
    const tg_model *model = model_of(capsule);
    if (!model)
        return NULL;
    size_t size;
    const void *bytes = tg_model_file(model, &size);
    return bytes ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : Py_NewRef(Py_None);
}
