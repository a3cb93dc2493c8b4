/* The stages that follow parsing, in their order. */
#ifndef TG_FORMATS_ONNX_READER_H
#define TG_FORMATS_ONNX_READER_H

#include "formats/formats.h"
#include "formats/onnx/model.h"

/* check.c: finds each node's operator, and notes as refusals all that we cannot run. */
tg_status tg_onnx_check(tg_module *module, const tg_onnx_graph *graph, tg_error *error);

/* Puts the node in front of the message if `status` is a failure, and returns it. */
tg_status tg_onnx_blame(const tg_onnx_node *node, tg_status status, tg_error *error);

/* targets.c: tells each value the quantization that all its readers round it to. */
tg_status tg_onnx_find_targets(tg_region *region, const tg_onnx_graph *graph, tg_error *error);
/* That of a node's one output; or NULL. */
const tg_tensor_info *tg_onnx_target(const tg_onnx_node *node);

/* build.c: makes our graph, in which each node is an expansion or holds subgraphs. */
tg_status tg_onnx_build(tg_module *module, const tg_onnx_graph *source, tg_graph **graph, tg_error *error);

/* sequence.c: lets a checked node that picks a part of a split by a constant read the tensor that is split. */
tg_status tg_onnx_bypass_sequence(tg_region *region, tg_onnx_node *node, tg_error *error);

#endif
