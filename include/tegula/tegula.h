/* Tegula: neural-network operators and a graph runtime. This header includes the whole API. */
#ifndef TEGULA_TEGULA_H
#define TEGULA_TEGULA_H

#include <tegula/base.h>
#include <tegula/graph.h>
#include <tegula/op.h>
#include <tegula/ops/detection.h>
#include <tegula/ops/indexing.h>
#include <tegula/ops/movement.h>
#include <tegula/ops/recurrent.h>
#include <tegula/ops/signal.h>
#include <tegula/ops/space.h>
#include <tegula/runtime.h>
#include <tegula/tensor.h>

#endif
