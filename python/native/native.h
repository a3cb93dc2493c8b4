/* What the files of the extension module tegula._native share. */
#ifndef TEGULA_PYTHON_NATIVE_H
#define TEGULA_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tegula_numpy_api
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <tegula/tegula.h>

enum { TYPE_COUNT = TG_COMPLEX64 + 1 };

/* Runs a statement with the GIL released. */
#define WITHOUT_GIL(statement)                       \
    do {                                             \
        PyThreadState *thread = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(thread);                \
    } while (0)

/* module.c */

/* Raises tegula.Error and returns NULL. */
PyObject *raise_error(const tg_error *error);
/* Raises tegula.Error for bad input, with a format as for PyUnicode_FromFormat, and returns NULL. */
PyObject *raise_invalid(const char *format, ...);
/* The context in what `context()` returned; or NULL, with an exception. */
tg_context *context_of(PyObject *capsule);

/* convert.c */

/* A string for text from a model file, which need not be valid UTF-8. NULL gives None. */
PyObject *text_to_python(const char *text);
/* A list of what `convert` makes of each of `count` items of `size` bytes. */
PyObject *list_to_python(const void *items, size_t count, size_t size, PyObject *(*convert)(const void *item));
/* A borrowed dtype; or NULL, with an exception. */
PyArray_Descr *dtype_of(tg_type type);
/* A description crosses as (type, layout, shape, scale, zero point, scales, zero points, axis). The shape is None
 * where the rank is open, and the two arrays are bytes or None. */
PyObject *info_to_python(const void *info);
/* The reverse. `info` borrows its arrays from the tuple. */
bool info_from_python(PyObject *tuple, tg_tensor_info *info);
/* A list of a shape's sizes; None for NULL or an open rank. */
PyObject *shape_to_python(const int64_t *shape, int32_t rank);
/* A list of `count` strings. */
PyObject *texts_to_python(const char *const *texts, size_t count);
/* A new, uninitialized array. */
PyObject *array_like(const tg_tensor_info *info);

/* model.c */

/* A capsule that owns a model, and keeps `source` alive for it unless that is NULL. */
PyObject *wrap_model(tg_model *model, PyObject *source);
/* The model in such a capsule; or NULL, with an exception. */
tg_model *model_of(PyObject *capsule);
PyObject *load_model(PyObject *module, PyObject *arguments);
PyObject *list_signatures(PyObject *module, PyObject *capsule);
PyObject *list_metadata(PyObject *module, PyObject *capsule);
PyObject *copy_file(PyObject *module, PyObject *capsule);

/* pool.c */

PyObject *create_pool(PyObject *module, PyObject *model);

/* runner.c */

/* Adds the type Runner to the module. */
bool add_runner_type(PyObject *module);

/* ops.c */

PyObject *list_operators(PyObject *module, PyObject *unused);
PyObject *validate_operator(PyObject *module, PyObject *arguments);
PyObject *configure_operator(PyObject *module, PyObject *arguments);

#endif
