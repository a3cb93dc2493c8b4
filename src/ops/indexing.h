/* What gathering and scattering share: how an operator's tensors map onto those of a gather step. */
#ifndef TG_OPS_INDEXING_H
#define TG_OPS_INDEXING_H

#include "ops/movement.h"

/* The step's table has three axes besides those that it indexes. */
enum { TG_MAX_INDEXED_AXES = TG_MAX_RANK - 3 };

/* The axes of a table fall into four runs: those that it shares with the indices, those that every index applies to,
 * those that are indexed, and those of a slice. */
typedef struct tg_indexing {
    int32_t batch_axes;
    int32_t first, count; /* of the indexed axes */
    int32_t index_rank;   /* of the indices, without the axis that lists one index's coordinates */
} tg_indexing;

/* For indices whose last axis lists coordinates. */
tg_status tg_indexing_by_rows(const tg_tensor_info *table, const tg_tensor_info *indices, int32_t batch_axes,
                              tg_indexing *indexing, tg_error *error);

/* Describes the slices that the indices address. */
tg_status tg_describe_slices(const tg_tensor_info *table, const tg_tensor_info *indices, tg_indexing indexing,
                             tg_tensor_info *slices, tg_error *error);

/* Checks the indices of tg_gather_elements or tg_scatter_elements. */
tg_status tg_check_element_indices(const tg_tensor_info *table, const tg_tensor_info *indices, int32_t axis,
                                   tg_error *error);

/* The part of a table that such indices can reach. */
tg_view tg_reachable_elements(const tg_view *table, const tg_tensor_info *indices, int32_t axis);

/* Moves slices from or to a table. The view that is written is dense. */
void tg_build_indexed(tg_builder *builder, tg_gather_step gather, tg_indexing indexing, const tg_view *table,
                      const tg_view *indices, const tg_view *slices);

#endif
