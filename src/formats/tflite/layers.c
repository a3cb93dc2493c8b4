/* Convolutions, matrix products, pools and resizing. */
#include "formats/tflite/reader.h"

/* Options start with the padding, and list the width before the height. */
static tg_status read_padding(const tg_tflite_node *node, tg_padding_rule *rule, tg_error *error)
{
    enum { SAME, VALID };
    const int32_t code = tg_flat_byte(node->options, 0, SAME);
    TG_REQUIRE(code == SAME || code == VALID, "%" PRId32 " is no kind of padding", code);
    *rule = code == SAME ? TG_PADDING_SAME_UPPER : TG_PADDING_GIVEN;
    return TG_OK;
}

/* Reads a width and a height, after a depth if there are three axes, into our order. */
static tg_status read_sizes(const tg_tflite_node *node, int32_t field, int32_t axes, int32_t absent, const char *what,
                            int32_t *sizes, tg_error *error)
{
    static const int32_t places[][TG_MAX_SPATIAL_AXES] = {[2] = {1, 0}, [3] = {0, 2, 1}};
    for (int32_t axis = 0; axis < axes; axis++) {
        sizes[axis] = tg_flat_int(node->options, field + places[axes][axis], absent);
        TG_REQUIRE(sizes[axis] > 0, "%s %" PRId32 " is not positive", what, sizes[axis]);
    }
    return TG_OK;
}

/* The places of a convolution's options after its padding and strides. */
typedef struct conv_fields {
    int32_t axes, activation, dilation;
} conv_fields;

static tg_status read_conv(const tg_tflite_node *node, conv_fields fields, tg_conv_params *params, tg_error *error)
{
    *params = (tg_conv_params){0};
    TG_TRY(read_padding(node, &params->padding_rule, error));
    TG_TRY(read_sizes(node, 1, fields.axes, 0, "stride", params->stride, error));
    if (fields.dilation)
        TG_TRY(read_sizes(node, fields.dilation, fields.axes, 1, "dilation", params->dilation, error));
    return tg_tflite_activation(node, fields.activation, &params->activation, error);
}

static const conv_fields conv_3d_fields = {.axes = 3, .activation = 4, .dilation = 5};

typedef struct grouped_conv {
    tg_conv_params params;
    tg_tensor_info output;
} grouped_conv;

static tg_status expand_conv(const void *source, tg_graph *graph, const tg_value *in, tg_value *out, tg_error *error)
{
    grouped_conv conv = *(const grouped_conv *)source;
    const int64_t channels = tg_info_of(graph, in[0]).shape[3], group_channels = tg_info_of(graph, in[1]).shape[3];
    if (group_channels > 0 && channels > group_channels)
        conv.params.groups = (int32_t)tg_min(channels / group_channels, INT32_MAX);
    tg_composer to = {.graph = graph, .error = error};
    *out = tg_compose(&to, tg_conv(&conv.params), in, 3, &conv.output);
    return to.status;
}

/* Groups show only in the weights having fewer channels than the input. A saved size of 1 may stand for any. */
tg_status tg_tflite_conv(tg_tflite_node *node, tg_error *error)
{
    tg_conv_params params;
    TG_TRY(read_conv(node, (conv_fields){.axes = 2, .activation = 3, .dilation = 4}, &params, error));
    const int64_t channels = tg_tflite_saved_size(node, 0, 3), group_channels = tg_tflite_saved_size(node, 1, 3);
    node->in[1] = tg_tflite_weights(node, 1);
    if (channels > 1 && channels == group_channels)
        return tg_tflite_finish(node, tg_conv(&params));
    TG_REQUIRE(node->input_count <= 3, "it has %zu inputs in place of 2 or 3", node->input_count);
    node->input_count = 3;
    const grouped_conv conv = {params, *node->declared};
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_conv, .source = &conv, .operator_name = "conv"},
                                  sizeof conv, error);
}

/* The depth multiplier is left unread: the shapes tell it, and some converters wrote it wrongly. */
tg_status tg_tflite_depthwise_conv(tg_tflite_node *node, tg_error *error)
{
    tg_conv_params params;
    TG_TRY(read_conv(node, (conv_fields){.axes = 2, .activation = 4, .dilation = 5}, &params, error));
    return tg_tflite_finish(node, tg_depthwise_conv(&params));
}

static void reorder_weights(tg_tflite_node *node, tg_ints order)
{
    node->in[1] = tg_compose(&node->to, tg_transpose(&(tg_transpose_params){order}), &node->in[1], 1, NULL);
}

tg_status tg_tflite_conv_3d(tg_tflite_node *node, tg_error *error)
{
    tg_conv_params params;
    TG_TRY(read_conv(node, conv_3d_fields, &params, error));
    reorder_weights(node, (tg_ints){5, {4, 0, 1, 2, 3}}); /* from DHWIO */
    return tg_tflite_finish(node, tg_conv(&params));
}

/* The inputs are the output's shape, the weights, x and the bias. */
static tg_status import_transposed_conv(tg_tflite_node *node, conv_fields fields, tg_error *error)
{
    tg_conv_params read;
    TG_TRY(read_conv(node, fields, &read, error));
    tg_transposed_conv_params params = {.padding_rule = read.padding_rule, .activation = read.activation};
    for (int32_t axis = 0; axis < fields.axes; axis++) {
        params.stride[axis] = read.stride[axis];
        params.dilation[axis] = read.dilation[axis];
    }
    const tg_value *in = node->in;
    return tg_tflite_finish_with(node, tg_transposed_conv(&params), TG_VALUES(in[2], in[1], in[3], in[0]));
}

tg_status tg_tflite_transposed_conv(tg_tflite_node *node, tg_error *error)
{
    return import_transposed_conv(node, (conv_fields){.axes = 2, .activation = 3}, error);
}

tg_status tg_tflite_transposed_conv_3d(tg_tflite_node *node, tg_error *error)
{
    reorder_weights(node, (tg_ints){5, {3, 0, 1, 2, 4}}); /* from DHWOI */
    return import_transposed_conv(node, conv_3d_fields, error);
}

tg_status tg_tflite_fully_connected(tg_tflite_node *node, tg_error *error)
{
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_DIMS };
    TG_SUPPORT(!tg_flat_byte(node->options, WEIGHTS_FORMAT, 0), "%s with shuffled weights", node->row->name);
    tg_fully_connected_params params = {.flatten = !tg_flat_byte(node->options, KEEP_DIMS, 0)};
    TG_TRY(tg_tflite_activation(node, ACTIVATION, &params.activation, error));
    node->in[1] = tg_tflite_weights(node, 1);
    if (tg_info_of(node->to.graph, node->in[2]).rank > 1)
        node->in[2] =
            tg_compose(&node->to, tg_reshape(&(tg_reshape_params){.shape = {1, {-1}}}), &node->in[2], 1, NULL);
    return tg_tflite_finish(node, tg_fully_connected(&params));
}

tg_status tg_tflite_batch_matmul(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_matmul_params params = {.transpose_a = tg_flat_byte(node->options, 0, 0),
                                     .transpose_b = tg_flat_byte(node->options, 1, 0)};
    return tg_tflite_finish_with(node, tg_matmul(&params), node->in, 2);
}

static tg_status import_pool(tg_tflite_node *node, tg_pool_method method, tg_error *error)
{
    enum { STRIDE = 1, WINDOW = 3, ACTIVATION = 5 };
    tg_pool_params params = {.method = method};
    TG_TRY(read_padding(node, &params.padding_rule, error));
    TG_TRY(read_sizes(node, STRIDE, 2, 0, "stride", params.stride, error));
    TG_TRY(read_sizes(node, WINDOW, 2, 0, "window size", params.window, error));
    TG_TRY(tg_tflite_activation(node, ACTIVATION, &params.activation, error));
    return tg_tflite_finish(node, tg_pool(&params));
}

tg_status tg_tflite_average_pool(tg_tflite_node *node, tg_error *error)
{
    return import_pool(node, TG_POOL_AVERAGE, error);
}

tg_status tg_tflite_max_pool(tg_tflite_node *node, tg_error *error)
{
    return import_pool(node, TG_POOL_MAX, error);
}

tg_status tg_tflite_l2_pool(tg_tflite_node *node, tg_error *error)
{
    return import_pool(node, TG_POOL_L2, error);
}

static tg_status finish_resize(tg_tflite_node *node, tg_resize_params params)
{
    params.axes = (tg_ints){2, {1, 2}};
    tg_tflite_relabel(node, 0);
    return tg_tflite_finish_with(node, tg_resize(&params), node->in, 2);
}

tg_status tg_tflite_resize_bilinear(tg_tflite_node *node, tg_error *error)
{
    const bool corners = tg_flat_byte(node->options, 2, 0), half_pixel = tg_flat_byte(node->options, 3, 0);
    TG_REQUIRE(!corners || !half_pixel, "align_corners and half_pixel_centers exclude each other");
    tg_resize_params params = {.method = TG_RESIZE_LINEAR, .coordinates = TG_COORDINATES_HALF_PIXEL};
    if (!half_pixel)
        params.coordinates = corners ? TG_COORDINATES_ALIGN_CORNERS : TG_COORDINATES_ASYMMETRIC;
    return finish_resize(node, params);
}

tg_status tg_tflite_resize_nearest(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    static const tg_resize_coordinates coordinates[2][2] = {
        {TG_COORDINATES_ASYMMETRIC, TG_COORDINATES_SHIFTED},
        {TG_COORDINATES_ALIGN_CORNERS, TG_COORDINATES_SHIFTED_ALIGN_CORNERS},
    };
    const bool corners = tg_flat_byte(node->options, 0, 0), half_pixel = tg_flat_byte(node->options, 1, 0);
    return finish_resize(node, (tg_resize_params){.method = TG_RESIZE_NEAREST,
                                                  .coordinates = coordinates[corners][half_pixel],
                                                  .rounding = corners ? TG_NEAREST_HALF_UP : TG_NEAREST_FLOOR});
}
