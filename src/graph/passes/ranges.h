/* Consecutive indices along one axis, however an operator spells them. Unrolled loops are full of these. */
#ifndef TG_GRAPH_PASSES_RANGES_H
#define TG_GRAPH_PASSES_RANGES_H

#include "graph/passes/patterns.h"

typedef struct tg_axis_range {
    tg_value source;
    int32_t axis;
    tg_span span;
} tg_axis_range;

/* Whether an output of a node holds a range of its first input, in any shape, and less than the whole. */
bool tg_read_range(const tg_graph *graph, const tg_node *node, tg_value output, tg_axis_range *range);

/* Adds a slice for a range, unless it is the whole. */
tg_value tg_compose_range(tg_composer *to, tg_axis_range range);

#endif
