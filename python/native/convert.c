/* Text, lists, types and tensor descriptions, between C and Python. */
#include "native.h"

#include <string.h>

PyObject *text_to_python(const char *text)
{
    if (!text)
        Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *list_to_python(const void *items, size_t count, size_t size, PyObject *(*convert)(const void *item))
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = convert((const char *)items + i * size);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

PyArray_Descr *dtype_of(tg_type type)
{
    static PyArray_Descr *known[TYPE_COUNT]; /* guarded by the GIL */
    if (known[type])
        return known[type];
    PyObject *tensors = PyImport_ImportModule("tegula._tensors");
    if (!tensors)
        return NULL;
    known[type] = (PyArray_Descr *)PyObject_CallMethod(tensors, "dtype_of", "i", (int)type);
    Py_DECREF(tensors);
    return known[type];
}

static PyObject *size_to_python(const void *size)
{
    return PyLong_FromLongLong(*(const int64_t *)size);
}

PyObject *shape_to_python(const int64_t *shape, int32_t rank)
{
    if (!shape || rank == TG_ANY_RANK)
        Py_RETURN_NONE;
    return list_to_python(shape, (size_t)rank, sizeof *shape, size_to_python);
}

static PyObject *listed_text_to_python(const void *text)
{
    return text_to_python(*(const char *const *)text);
}

PyObject *texts_to_python(const char *const *texts, size_t count)
{
    return list_to_python(texts, count, sizeof *texts, listed_text_to_python);
}

PyObject *info_to_python(const void *info)
{
    const tg_tensor_info *tensor = info;
    const tg_quantization *quant = &tensor->quant;
    const Py_ssize_t bytes = quant->scales ? (Py_ssize_t)(tensor->shape[quant->axis] * (int64_t)sizeof(float)) : 0;
    PyObject *shape = shape_to_python(tensor->shape, tensor->rank);
    return Py_BuildValue("iiNfiy#y#i", (int)tensor->type, (int)tensor->layout, shape, (double)quant->scale,
                         quant->zero_point, quant->scales, bytes, quant->zero_points, bytes, quant->axis);
}

static bool shape_from_python(PyObject *shape, tg_tensor_info *info)
{
    info->rank = TG_ANY_RANK;
    if (shape == Py_None)
        return true;
    const Py_ssize_t rank = PyTuple_Size(shape);
    if (rank > TG_MAX_RANK) {
        raise_invalid("rank %zd is above the limit of %d", rank, TG_MAX_RANK);
        return false;
    }
    info->rank = (int32_t)rank;
    for (Py_ssize_t axis = 0; axis < rank; axis++)
        info->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    return !PyErr_Occurred();
}

bool info_from_python(PyObject *tuple, tg_tensor_info *info)
{
    int type, layout;
    PyObject *shape;
    Py_ssize_t scale_bytes, zero_point_bytes;
    *info = (tg_tensor_info){0};
    tg_quantization *quant = &info->quant;
    if (!PyArg_ParseTuple(tuple, "iiOfiz#z#i", &type, &layout, &shape, &quant->scale, &quant->zero_point,
                          &quant->scales, &scale_bytes, &quant->zero_points, &zero_point_bytes, &quant->axis))
        return false;
    info->type = (tg_type)type;
    info->layout = (tg_layout)layout;
    return shape_from_python(shape, info);
}

PyObject *array_like(const tg_tensor_info *info)
{
    PyArray_Descr *dtype = dtype_of(info->type);
    if (!dtype)
        return NULL;
    npy_intp shape[TG_MAX_RANK];
    for (int32_t axis = 0; axis < info->rank; axis++)
        shape[axis] = (npy_intp)info->shape[axis];
    Py_INCREF((PyObject *)dtype);
    return PyArray_NewFromDescr(&PyArray_Type, dtype, info->rank, shape, NULL, NULL, 0, NULL);
}
