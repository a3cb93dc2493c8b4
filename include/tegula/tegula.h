/* Tegula: neural-network operators and a graph runtime. This header includes the whole API. */
#ifndef TEGULA_TEGULA_H
#define TEGULA_TEGULA_H

#include <tegula/base.h>
#include <tegula/graph.h>
#include <tegula/op.h>
#include <tegula/opencl.h>
#include <tegula/ops/activation.h>
#include <tegula/ops/binary.h>
#include <tegula/ops/conversion.h>
#include <tegula/ops/convolution.h>
#include <tegula/ops/detection.h>
#include <tegula/ops/indexing.h>
#include <tegula/ops/matrix.h>
#include <tegula/ops/movement.h>
#include <tegula/ops/normalization.h>
#include <tegula/ops/pooling.h>
#include <tegula/ops/recurrent.h>
#include <tegula/ops/reduce.h>
#include <tegula/ops/resize.h>
#include <tegula/ops/signal.h>
#include <tegula/ops/space.h>
#include <tegula/ops/unary.h>
#include <tegula/runtime.h>
#include <tegula/tensor.h>

#endif
