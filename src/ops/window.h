/* Sliding windows over one to three axes, for convolution and pooling. */
#ifndef TG_OPS_WINDOW_H
#define TG_OPS_WINDOW_H

#include "ops/op.h"

/* No window, with its dilation, and no padding spans more cells than this. */
enum { TG_MAX_WINDOW_EXTENT = 1 << 30 };

/* The fields that the parameters of convolutions and pools have in common. */
typedef struct tg_window_params {
    const int32_t *stride, *dilation, *padding;
    tg_padding_rule padding_rule;
    tg_pool_rounding rounding;
} tg_window_params;

typedef struct tg_windows {
    int32_t count; /* of spatial axes */
    tg_window_axis axes[TG_MAX_SPATIAL_AXES];
    int64_t positions[TG_MAX_SPATIAL_AXES]; /* the output's sizes */
} tg_windows;

extern const char *const tg_padding_rule_names[];

static inline int64_t tg_window_extent(const tg_window_axis *axis)
{
    return (int64_t)(axis->size - 1) * axis->dilation + 1;
}

/* A word for one of `count` spatial axes, such as "height". */
const char *tg_spatial_axis_name(int32_t axis, int32_t count);

/* Checks the parameters against an input of rank 3 to 5 and a window's sizes, and sets all of `windows` but the
 * positions and any padding that a rule computes. */
tg_status tg_read_windows(const tg_window_params *params, const tg_tensor_info *input, const int64_t *sizes,
                          tg_windows *windows, tg_error *error);
/* Likewise, and then slides the window over the input. */
tg_status tg_place_windows(const tg_window_params *params, const tg_tensor_info *input, const int64_t *sizes,
                           tg_windows *windows, tg_error *error);
/* Splits padding between the two ends, as a "same" rule says. */
void tg_split_padding(tg_padding_rule rule, int64_t total, tg_window_axis *axis);
/* Sets the spatial sizes of an output. */
void tg_set_positions(const tg_windows *windows, tg_tensor_info *output);

/* The last two axes as a primitive's window. A single axis becomes the width. */
tg_window tg_plane_window(const tg_windows *windows);

/* Turns one axis into two, the positions and then the taps, with `real` in the padding. */
tg_view tg_build_taps(tg_builder *builder, const tg_view *view, int32_t axis, const tg_window_axis *window,
                      int64_t positions, double real);

#endif
