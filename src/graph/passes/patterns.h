/* What several passes look for, and how they rebuild it. Adding to a graph moves its nodes and values, so a pass
 * copies the tg_node of each producer that it still needs. */
#ifndef TG_GRAPH_PASSES_PATTERNS_H
#define TG_GRAPH_PASSES_PATTERNS_H

#include "graph/composer.h"
#include "graph/passes/passes.h"
#include "ops/movement.h"

/* Whether an operator changes nothing but the shape. */
bool tg_only_reshapes(tg_op_kind kind);
/* What a value is made from by reshaping alone; itself if it is not. With `sole`, no other node reads what is skipped.
 */
tg_value tg_skip_reshapes(const tg_graph *graph, tg_value value, bool sole);
/* A value in the shape of another, whose elements it has. */
tg_value tg_reshaped_like(tg_composer *to, tg_value value, const tg_tensor_info *like);

/* The elements from one index of an axis to the next. */
static inline int64_t tg_elements_after(const tg_tensor_info *info, int32_t axis)
{
    return tg_size_of_axes(info, axis + 1, info->rank);
}

/* Whether a value is a constant of one element, and if so its real value. */
bool tg_is_scalar(const tg_graph *graph, tg_value value, double *real);
/* Of a node with two inputs, the place of one that is constant, trying the second first; or -1. */
int32_t tg_constant_operand(const tg_graph *graph, const tg_node *node);
bool tg_same_elements(const tg_tensor_info *a, const tg_tensor_info *b);

/* The fused activation among a node's parameters; NULL if its operator has none. */
tg_activation *tg_activation_of(const tg_node *node);
bool tg_has_activation(const tg_node *node);

/* Whether a node does no more than hold `*input` between known bounds. */
bool tg_read_clamp(const tg_graph *graph, const tg_node *node, tg_value *input, tg_activation *bounds);
/* Whether a node, which may be NULL, is of this kind, makes floats of floats and has no activation. */
bool tg_is_plain_float(const tg_graph *graph, const tg_node *node, tg_op_kind kind);
/* If a node multiplies or divides floats by one finite number, the other operand, and `*factor` is multiplied by the
 * factor; else TG_NO_VALUE. The node may be NULL. */
tg_value tg_scaled_operand(const tg_graph *graph, const tg_node *node, double *factor);

/* Adds a node with one output again, with these parameters and inputs. It keeps its name, type and quantization. */
tg_value tg_repeat_node(tg_composer *to, const tg_node *node, const void *params, const tg_value *inputs, size_t count);

/* Whether a node, which may be NULL, is a plain 1 by 1 convolution of an image that is not constant. */
bool tg_is_pointwise(const tg_graph *graph, const tg_node *node);

/* A convolution whose input may be a sequence that was reshaped to an image. */
typedef struct tg_conv_site {
    tg_value source;                      /* the input, before any such reshape */
    int32_t axis_of[TG_MAX_SPATIAL_AXES]; /* for each of the window's axes, that of `source`; -1 for the added one */
    int32_t axis_count;
    tg_conv_params params; /* with the padding that its rule gives */
} tg_conv_site;

bool tg_find_conv_site(const tg_graph *graph, const tg_node *node, tg_conv_site *site);
/* Adds the convolution again with other parameters, on a value that takes the place of the site's source. */
tg_value tg_rebuild_conv(tg_composer *to, const tg_node *conv, const tg_conv_site *site, const tg_conv_params *params,
                         tg_value source);

/* The axis of the output channels if a node is an F32 convolution or matrix product whose weights and bias are constant
 * and which has no activation; else -1. */
int32_t tg_foldable_channel_axis(const tg_graph *graph, const tg_node *node);
/* Adds such a node again so that it gives activation(result * scale + shift). Each of the two is absent, or an F32
 * constant with a value for each channel or one for all; a scale needs F32 weights. */
tg_value tg_fold_scale_and_shift(tg_composer *to, const tg_node *node, tg_value scale, tg_value shift,
                                 tg_activation activation);

#endif
