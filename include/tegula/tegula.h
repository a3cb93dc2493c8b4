/* Tegula: neural-network operators and a graph runtime. This header includes the whole API. */
#ifndef TEGULA_TEGULA_H
#define TEGULA_TEGULA_H

#include <tegula/base.h>
#include <tegula/graph.h>
#include <tegula/op.h>
#include <tegula/runtime.h>
#include <tegula/tensor.h>

#endif
