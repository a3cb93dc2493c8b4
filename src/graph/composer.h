/* Adding several operators to a graph as one expression. The first failure sticks: later calls add nothing and give
 * TG_NO_VALUE, so the caller looks at `status` once, at the end. */
#ifndef TG_GRAPH_COMPOSER_H
#define TG_GRAPH_COMPOSER_H

#include "base/sizes.h"
#include "graph/graph.h"

/* To make one, set the first three. */
typedef struct tg_composer {
    tg_graph *graph;
    const char *name; /* of every node that it adds; may be NULL */
    tg_error *error;
    tg_status status;
} tg_composer;

/* Two arguments: an array of these values, and its length. */
#define TG_VALUES(...) (const tg_value[]){__VA_ARGS__}, TG_COUNT(((const tg_value[]){__VA_ARGS__}))

/* Adds an operator with one output. `declared` may be NULL. */
tg_value tg_compose(tg_composer *composer, tg_op op, const tg_value *inputs, size_t input_count,
                    const tg_tensor_info *declared);

/* Adds an operator with any number of outputs. */
void tg_compose_many(tg_composer *composer, tg_op op, const tg_value *inputs, size_t input_count,
                     const tg_tensor_info *declared, tg_value *outputs, size_t output_count);

/* Adds a constant of rank 0. */
tg_value tg_compose_scalar(tg_composer *composer, tg_type type, double value);

/* A value's description; the empty one for TG_NO_VALUE. */
tg_tensor_info tg_info_of(const tg_graph *graph, tg_value value);

/* A declaration of this type and quantization that leaves the shape open, unless per-channel scales tie it. */
tg_tensor_info tg_any_shape(tg_tensor_info info);

#endif
