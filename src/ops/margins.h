/* The cells that operators add or crop around a tensor, whether their parameters or their inputs give them. Passes
 * read them too, to move them into a convolution. */
#ifndef TG_OPS_MARGINS_H
#define TG_OPS_MARGINS_H

#include "ops/op.h"

typedef struct tg_margins {
    int64_t before[TG_MAX_RANK], after[TG_MAX_RANK];
} tg_margins;

/* Crops the input of tg_pad by the negative paddings, and gives the others. */
tg_status tg_read_margins(const tg_op_call *call, tg_view *input, tg_margins *m, tg_error *error);

/* Along one spatial axis: the block, and the padding or crop. */
typedef struct tg_block_axis {
    int64_t block, before, after;
} tg_block_axis;

/* Reads the parameters of either batch operator, or the inputs that replace them. */
tg_status tg_read_block_axes(const tg_op_call *call, tg_block_axis axes[2], tg_error *error);

#endif
