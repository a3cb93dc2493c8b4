/* Operators that trade an image's rows and columns for batches or channels. They take any type, in either layout, and
 * their output has the input's type, layout and quantization. Indices here are [n, y, x, c] whatever the layout. */
#ifndef TEGULA_OPS_SPACE_H
#define TEGULA_OPS_SPACE_H

#include <tegula/op.h>

/* The parameters of tg_space_to_batch. */
typedef struct tg_space_to_batch_params {
    tg_size2 block;   /* at least 1; at rank 3 the width may be left 0 */
    tg_sides padding; /* not negative; the padded sizes are multiples of the block */
} tg_space_to_batch_params;

/* x, (block), (padding) -> out[(dy * bw + dx) * N + n, y, x, c] = in[n, y * bh + dy - top, x * bw + dx - left, c],
 * and the zero point outside the input. At rank 3 the one spatial axis is the height. The optional inputs replace
 * the parameters: one integer for each spatial axis, and a (before, after) row for each. */
static inline tg_op tg_space_to_batch(const tg_space_to_batch_params *params)
{
    return tg_op_of(TG_OP_SPACE_TO_BATCH, params, sizeof *params);
}

/* The parameters of tg_batch_to_space. */
typedef struct tg_batch_to_space_params {
    tg_size2 block; /* at least 1; at rank 3 the width may be left 0 */
    tg_sides crop;  /* not negative; leaves at least one row and one column */
} tg_batch_to_space_params;

/* x, (block), (crop) -> the inverse of tg_space_to_batch, with the same optional inputs. The batch is a multiple of
 * the block's cells. */
static inline tg_op tg_batch_to_space(const tg_batch_to_space_params *params)
{
    return tg_op_of(TG_OP_BATCH_TO_SPACE, params, sizeof *params);
}

/* Which channel holds cell (dy, dx) of channel c, for a block of b and C channels. */
typedef enum tg_depth_order {
    TG_DEPTH_DCR = 0, /* (dy * b + dx) * C + c */
    TG_DEPTH_CRD,     /* (c * b + dy) * b + dx, as in a pixel shuffle */
} tg_depth_order;

/* The parameters of tg_space_to_depth. */
typedef struct tg_space_to_depth_params {
    int32_t block; /* divides the height and the width */
    tg_depth_order order;
} tg_space_to_depth_params;

/* x -> [N, H / block, W / block, C * block * block]. */
static inline tg_op tg_space_to_depth(const tg_space_to_depth_params *params)
{
    return tg_op_of(TG_OP_SPACE_TO_DEPTH, params, sizeof *params);
}

/* The parameters of tg_depth_to_space. */
typedef struct tg_depth_to_space_params {
    int32_t block; /* its square divides the channels */
    tg_depth_order order;
} tg_depth_to_space_params;

/* x -> [N, H * block, W * block, C / (block * block)]. */
static inline tg_op tg_depth_to_space(const tg_depth_to_space_params *params)
{
    return tg_op_of(TG_OP_DEPTH_TO_SPACE, params, sizeof *params);
}

/* The parameters of tg_channel_shuffle. */
typedef struct tg_channel_shuffle_params {
    int32_t groups;
    tg_ints axis; /* the one axis to shuffle; none means the layout's channels */
} tg_channel_shuffle_params;

/* x -> x with its channels read as [groups, C / groups] and transposed. */
static inline tg_op tg_channel_shuffle(const tg_channel_shuffle_params *params)
{
    return tg_op_of(TG_OP_CHANNEL_SHUFFLE, params, sizeof *params);
}

/* The parameters of tg_reorg. */
typedef struct tg_reorg_params {
    int32_t stride;
} tg_reorg_params;

/* x -> Arm Compute Library's reorg layer, which is tg_space_to_depth in DCR order. */
static inline tg_op tg_reorg(const tg_reorg_params *params)
{
    return tg_op_of(TG_OP_REORG, params, sizeof *params);
}

#endif
