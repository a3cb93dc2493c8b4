/* NumPy's .npy files. */
#ifndef TEGULA_CLI_NPY_H
#define TEGULA_CLI_NPY_H

#include "array.h"

bool is_npy(bytes file);
/* Reads any version, in C or Fortran order and either byte order, into a new array in C order. */
bool parse_npy(bytes file, array *result, tg_error *error);
/* bfloat16, which NumPy lacks, is written as float32. */
bool write_npy(const char *path, const array *a, tg_error *error);

#endif
