/* Convolutions, pools and resizing. */
#include "formats/onnx/operator.h"

enum { AUTO_PAD_VALID = 3 };

/* Reads a list with `per_axis` numbers for each spatial axis, and pairs them up. */
static tg_status read_list(const tg_onnx_node *node, const char *name, int32_t axes, int32_t per_axis, int64_t least,
                           int32_t *values, tg_error *error)
{
    const tg_onnx_attribute *list = tg_onnx_find_attribute(node, name);
    if (!list || list->count == 0)
        return TG_OK;
    TG_SUPPORT(axes >= 1 && axes <= TG_MAX_SPATIAL_AXES, "the input has rank %" PRId32 ", not 3 to 5", axes + 2);
    TG_REQUIRE(list->count == (size_t)axes * (size_t)per_axis,
               "%s has %zu values, but the input has %" PRId32 " spatial axes", name, list->count, axes);
    for (int32_t i = 0; i < axes * per_axis; i++) {
        TG_REQUIRE(list->ints[i] >= least && list->ints[i] <= INT32_MAX, "%s has the value %" PRId64, name,
                   list->ints[i]);
        values[i % axes * per_axis + i / axes] = (int32_t)list->ints[i];
    }
    return TG_OK;
}

static void read_along(tg_onnx_call *call, const char *name, int32_t axes, int32_t per_axis, int64_t least,
                       int32_t *values)
{
    if (call->to.status == TG_OK)
        call->to.status = read_list(call->node, name, axes, per_axis, least, values, call->to.error);
}

static void read_spatial(tg_onnx_call *call, const char *name, int32_t per_axis, int64_t least, int32_t *values)
{
    read_along(call, name, input_info(call, 0).rank - 2, per_axis, least, values);
}

static tg_padding_rule read_window(tg_onnx_call *call, int32_t *stride, int32_t *dilation, int32_t *padding)
{
    static const tg_padding_rule rules[] = {TG_PADDING_GIVEN, TG_PADDING_SAME_UPPER,
                                            TG_PADDING_SAME_LOWER, [AUTO_PAD_VALID] = TG_PADDING_GIVEN};
    const int32_t auto_pad = tg_onnx_choice(call, "auto_pad");
    read_spatial(call, "strides", 1, 1, stride);
    read_spatial(call, "dilations", 1, 1, dilation);
    if (auto_pad == 0)
        read_spatial(call, "pads", 2, 0, padding);
    return rules[auto_pad];
}

/* Also holds the weights to the attribute that repeats their shape. */
static int32_t read_groups(tg_onnx_call *call)
{
    const tg_tensor_info info = input_info(call, 1);
    int32_t kernel[TG_MAX_SPATIAL_AXES] = {0};
    read_spatial(call, "kernel_shape", 1, 1, kernel);
    for (int32_t i = 0; i < TG_MAX_SPATIAL_AXES; i++)
        ONNX_REQUIRE(kernel[i] == 0 || kernel[i] == info.shape[2 + i],
                     "kernel_shape does not match the weights' shape %s", tg_shape_text(&info).text);
    const int32_t groups = tg_onnx_int(call, "group", 1);
    ONNX_REQUIRE(groups >= 1, "group is %" PRId32, groups);
    return groups;
}

tg_conv_params tg_onnx_conv_params(tg_onnx_call *call)
{
    tg_conv_params params = {.groups = read_groups(call)};
    params.padding_rule = read_window(call, params.stride, params.dilation, params.padding);
    return params;
}

static tg_value add_convolution(tg_onnx_call *call, tg_op op, int32_t weights_axis, tg_value output_size)
{
    const tg_value input = tg_onnx_channels_first(call, call->inputs[0]);
    const tg_value weights = tg_onnx_channels_first(call, call->inputs[1]);
    return tg_onnx_add_product(call, (tg_onnx_product){op, input, weights, input_at(call, 2), output_size, weights_axis,
                                                       info_of(call, input).rank - 2});
}

static tg_value conv(tg_onnx_call *call)
{
    const tg_conv_params params = tg_onnx_conv_params(call);
    return add_convolution(call, tg_conv(&params), 0, TG_NO_VALUE);
}

static tg_value transposed_conv(tg_onnx_call *call)
{
    tg_transposed_conv_params params = {.groups = read_groups(call), .inputs_first = true};
    params.padding_rule = read_window(call, params.stride, params.dilation, params.padding);
    read_spatial(call, "output_padding", 1, 0, params.output_padding);
    const tg_value size = tg_onnx_attribute_or_input(call, "output_shape", 3);
    /* A given shape takes the place of the pads. */
    if (size != TG_NO_VALUE && params.padding_rule == TG_PADDING_GIVEN) {
        params.padding_rule = TG_PADDING_SAME_LOWER;
        for (size_t i = 0; i < TG_COUNT(params.padding); i++)
            params.padding[i] = 0;
    }
    return add_convolution(call, tg_transposed_conv(&params), params.groups == 1 ? 1 : -1, size);
}

/* The global pools have no kind in their rows. */
static tg_pool_params read_pool(tg_onnx_call *call, tg_pool_method method)
{
    tg_pool_params params = {.method = method,
                             .rounding = tg_onnx_int(call, "ceil_mode", 0) ? TG_POOL_CEIL : TG_POOL_FLOOR,
                             .global = call->op->kind != TG_OP_POOL,
                             .count_padding = tg_onnx_int(call, "count_include_pad", 0) != 0,
                             .index = tg_onnx_int(call, "storage_order", 0) ? TG_INDEX_IN_TENSOR_BY_COLUMNS
                                                                            : TG_INDEX_IN_TENSOR};
    read_spatial(call, "kernel_shape", 1, 1, params.window);
    params.padding_rule = read_window(call, params.stride, params.dilation, params.padding);
    call->inputs[0] = tg_onnx_channels_first(call, call->inputs[0]);
    return params;
}

static tg_value max_pool(tg_onnx_call *call)
{
    const tg_pool_params params = read_pool(call, TG_POOL_MAX);
    const tg_tensor_info input = input_info(call, 0);
    if (!tg_type_is_byte(input.type) || tg_is_quantized(&input))
        return tg_onnx_apply(call, tg_pool(&params));
    call->inputs[0] = tg_onnx_relabel(call, call->inputs[0], (tg_quantization){.scale = 1});
    return tg_onnx_relabel(call, tg_onnx_apply(call, tg_pool(&params)), (tg_quantization){0});
}

/* PyTorch and ONNX Runtime leave the overhang out of the divisor. PyTorch has no dilations, and for those the
 * reference results of ONNX have had it both ways. */
static const char *refuse_average_pool(const tg_onnx_node *node)
{
    const tg_onnx_attribute *dilations = tg_onnx_find_attribute(node, "dilations");
    for (size_t i = 0; dilations && i < dilations->count; i++)
        if (dilations->ints[i] > 1 && tg_onnx_node_int(node, "ceil_mode", 0) &&
            tg_onnx_node_int(node, "count_include_pad", 0))
            return "with dilations, ceil_mode and count_include_pad, which together have no agreed meaning";
    return NULL;
}

static tg_value average_pool(tg_onnx_call *call)
{
    const tg_pool_params params = read_pool(call, TG_POOL_AVERAGE);
    return tg_onnx_apply(call, tg_pool(&params));
}

static tg_value norm_pool(tg_onnx_call *call)
{
    tg_pool_params params = read_pool(call, TG_POOL_NORM);
    params.power = (float)tg_onnx_int(call, "p", 2);
    ONNX_REQUIRE(params.power >= 1, "p is %g", params.power);
    return tg_onnx_apply(call, tg_pool(&params));
}

static tg_value max_unpool(tg_onnx_call *call)
{
    const tg_pool_params params = read_pool(call, TG_POOL_MAX);
    call->inputs[1] = tg_onnx_channels_first(call, call->inputs[1]);
    const tg_value result = ONNX_ADD(tg_max_unpool(&params), call->inputs[0], call->inputs[1]);
    if (!has_input(call, 2))
        return result;
    const tg_tensor_info natural = info_of(call, result);
    const tg_tensor_info given = info_of(call, tg_onnx_apply(call, tg_max_unpool(&params)));
    ONNX_SUPPORT(tg_same_shape(&natural, &given),
                 "output_shape is %s where the window gives %s, and ONNX's releases disagree on which of the two the "
                 "indices count in; pool a size that the windows cover exactly, or use ScatterElements",
                 tg_shape_text(&given).text, tg_shape_text(&natural).text);
    return result;
}

/* For each tap of a window and each of its places, in that order, the cell of a padded image that it covers. */
static tg_value covered_cells(tg_onnx_call *call, const tg_conv_params *window, const int64_t *block,
                              const tg_ints *padded)
{
    const int32_t axes = padded->count;
    tg_value cells = TG_NO_VALUE;
    for (int32_t i = 0; i < axes; i++) {
        const int64_t dilation = tg_max(window->dilation[i], 1), stride = tg_max(window->stride[i], 1);
        const int64_t spare = padded->values[i] - (block[i] - 1) * dilation - 1;
        ONNX_REQUIRE(spare >= 0, "the block does not fit the image along axis %" PRId32, i);
        cells = i == 0 ? cells : tg_onnx_times(call, cells, (double)padded->values[i]);
        for (int32_t place = 0; place < 2; place++) {
            const int64_t count = place ? spare / stride + 1 : block[i];
            tg_ints along = {2 * axes, {1, 1, 1, 1, 1, 1}};
            along.values[place * axes + i] = count;
            const tg_value line = tg_onnx_times(call, tg_onnx_iota(call, count), (double)(place ? stride : dilation));
            cells = tg_onnx_plus(call, cells, tg_onnx_reshape(call, line, along));
        }
    }
    return cells;
}

/* Adds the columns into a padded image whose batch and channels come last, and crops that. */
static tg_value columns_to_image(tg_onnx_call *call)
{
    enum { COLUMNS, IMAGE_SHAPE, BLOCK_SHAPE };
    const tg_tensor_info x = input_info(call, COLUMNS);
    const int32_t axes = (int32_t)tg_min(elements_of(call, call->inputs[IMAGE_SHAPE]), INT32_MAX - 2);
    ONNX_REQUIRE(x.rank == 3 && axes >= 1 && elements_of(call, call->inputs[BLOCK_SHAPE]) == axes &&
                     input_info(call, IMAGE_SHAPE).type == TG_S64 && input_info(call, BLOCK_SHAPE).type == TG_S64,
                 "it takes columns of rank 3, and two shapes of one length in int64");
    ONNX_SUPPORT(axes <= TG_MAX_SPATIAL_AXES, "the image has %" PRId32 " axes, not 1 to 3", axes);
    tg_conv_params window = {0};
    read_along(call, "strides", axes, 1, 1, window.stride);
    read_along(call, "dilations", axes, 1, 1, window.dilation);
    read_along(call, "pads", axes, 2, 0, window.padding);

    const int64_t *image = data_of(call, call->inputs[IMAGE_SHAPE]), *block = data_of(call, call->inputs[BLOCK_SHAPE]);
    tg_ints padded = {.count = axes};
    tg_slice_params crop = {.begin.count = axes, .size.count = axes};
    int64_t taps = 1, area = 1;
    for (int32_t i = 0; i < axes; i++) {
        ONNX_REQUIRE(image[i] >= 0 && image[i] <= INT32_MAX && block[i] >= 1 && block[i] <= INT32_MAX,
                     "an image of size %" PRId64 " cannot have blocks of size %" PRId64, image[i], block[i]);
        crop.begin.values[i] = window.padding[2 * i];
        crop.size.values[i] = image[i];
        padded.values[i] = image[i] + window.padding[2 * i] + window.padding[2 * i + 1];
        taps = tg_saturating_multiply(taps, block[i]);
        area = tg_saturating_multiply(area, padded.values[i]);
    }
    const tg_value cells = covered_cells(call, &window, block, &padded);
    const int64_t count = elements_of(call, cells), channels = x.shape[1] / taps;
    ONNX_REQUIRE(x.shape[1] % taps == 0 && count / taps == x.shape[2],
                 "columns of shape %s are not %" PRId64 " blocks of %" PRId64 " cells", tg_shape_text(&x).text,
                 count / taps, taps);

    tg_value columns = tg_onnx_reshape(call, call->inputs[COLUMNS], ONNX_INTS(x.shape[0], channels, count));
    columns = tg_onnx_cast(call, tg_onnx_move_axis(call, columns, 2, 0), tg_type_is_float(x.type) ? TG_F32 : TG_S64);
    const tg_value zeros = tg_onnx_filled(call, info_of(call, columns).type, ONNX_INTS(area, x.shape[0], channels), 0);
    tg_value sums = ONNX_ADD(tg_scatter_nd(&(tg_scatter_nd_params){.mode = TG_SCATTER_ADD}), zeros,
                             tg_onnx_reshape(call, cells, ONNX_INTS(count, 1)), columns);
    padded.values[padded.count++] = x.shape[0];
    padded.values[padded.count++] = channels;
    sums = ONNX_ADD(tg_slice(&crop), tg_onnx_reshape(call, sums, padded));
    return tg_onnx_cast(call, tg_onnx_move_axis(call, tg_onnx_move_axis(call, sums, -1, 0), -1, 0), x.type);
}

static tg_resize_method read_method(const tg_onnx_call *call)
{
    static const tg_resize_method methods[] = {TG_RESIZE_NEAREST, TG_RESIZE_LINEAR, TG_RESIZE_CUBIC, TG_RESIZE_LINEAR};
    return methods[tg_onnx_choice(call, "mode")];
}

/* Plain integers are resized as quantized ones of scale 1. */
static tg_value add_resize(tg_onnx_call *call, const tg_resize_params *params, tg_value sizes, tg_value scales,
                           tg_value region)
{
    tg_value input = tg_onnx_channels_first(call, call->inputs[0]);
    const tg_tensor_info info = info_of(call, input);
    const bool plain = tg_type_is_byte(info.type) && !tg_is_quantized(&info);
    if (plain)
        input = tg_onnx_relabel(call, input, (tg_quantization){.scale = 1});
    const tg_value result = ONNX_ADD_AS(call->target, tg_resize(params), input, sizes, scales, region);
    return plain ? tg_onnx_relabel(call, result, (tg_quantization){0}) : result;
}

/* Also Resize of opset 10, which leaves the nearest cell open: ONNX Runtime rounds up where it shrinks. */
static tg_value upsample(tg_onnx_call *call)
{
    const tg_value scales = tg_onnx_cast(call, tg_onnx_attribute_or_input(call, "scales", 1), TG_F32);
    const float *values = data_of(call, scales);
    ONNX_REQUIRE(values, "the scales are missing");
    bool grows = false, shrinks = false;
    for (int64_t i = elements_of(call, scales); i-- > 0;) {
        grows |= values[i] > 1;
        shrinks |= values[i] < 1;
    }
    const tg_resize_params params = {.method = read_method(call),
                                     .coordinates = TG_COORDINATES_ASYMMETRIC,
                                     .rounding = shrinks ? TG_NEAREST_CEIL : TG_NEAREST_FLOOR};
    ONNX_SUPPORT(!grows || !shrinks || params.method != TG_RESIZE_NEAREST,
                 "before opset 11, nearest cells cannot both grow and shrink a tensor");
    return add_resize(call, &params, TG_NO_VALUE, scales, TG_NO_VALUE);
}

/* From opset 19 on, some releases of ONNX's reference align the last corner with the scaled length before it is rounded
 * down, and the others with the last cell. */
static tg_value if_lengths_are_whole(tg_onnx_call *call, const tg_ints *axes, tg_value result)
{
    const tg_tensor_info from = input_info(call, 0), to = info_of(call, result);
    const tg_value scales = input_at(call, 2);
    for (int64_t i = 0; i < elements_of(call, scales); i++) {
        const int32_t axis = tg_onnx_axis(call, axes->count ? axes->values[i] : i, from.rank);
        const float length =
            (float)from.shape[axis] * (float)tg_read_real(info_of(call, scales).type, data_of(call, scales), i);
        ONNX_SUPPORT(from.shape[axis] == 1 || to.shape[axis] <= 1 || length <= (float)to.shape[axis] * (1 + 1e-6F),
                     "axis %" PRId32
                     " is scaled to a length of %g, and ONNX's releases disagree on where align_corners "
                     "then puts the last corner; give sizes in place of scales, or export at opset 18",
                     axis, length);
    }
    return result;
}

static tg_value resize(tg_onnx_call *call)
{
    static const tg_resize_coordinates coordinates[] = {TG_COORDINATES_HALF_PIXEL,
                                                        TG_COORDINATES_ASYMMETRIC,
                                                        TG_COORDINATES_ALIGN_CORNERS,
                                                        TG_COORDINATES_PYTORCH_HALF_PIXEL,
                                                        TG_COORDINATES_HALF_PIXEL_SYMMETRIC,
                                                        TG_COORDINATES_SHIFTED,
                                                        TG_COORDINATES_REGION};
    if (call->opset < 11)
        return upsample(call);
    const tg_resize_params params = {.cubic_coefficient = tg_onnx_float(call, "cubic_coeff_a", -0.75F),
                                     .method = read_method(call),
                                     .coordinates = coordinates[tg_onnx_choice(call, "coordinate_transformation_mode")],
                                     .rounding = (tg_resize_rounding)tg_onnx_choice(call, "nearest_mode"),
                                     .aspect = (tg_resize_aspect)tg_onnx_choice(call, "keep_aspect_ratio_policy"),
                                     .axes = tg_onnx_ints(call, "axes"),
                                     .antialias = tg_onnx_int(call, "antialias", 0) != 0,
                                     .exclude_outside = tg_onnx_int(call, "exclude_outside", 0) != 0,
                                     .extrapolation = tg_onnx_float(call, "extrapolation_value", 0)};
    const tg_value region = params.coordinates == TG_COORDINATES_REGION ? input_at(call, 1) : TG_NO_VALUE;
    const tg_value result =
        add_resize(call, &params, input_at(call, 3), input_at(call, 2), tg_onnx_cast(call, region, TG_F32));
    const bool disputed = call->opset >= 19 && params.coordinates == TG_COORDINATES_ALIGN_CORNERS;
    return disputed && result != TG_NO_VALUE ? if_lengths_are_whole(call, &params.axes, result) : result;
}

static tg_value depth_to_space(tg_onnx_call *call)
{
    const tg_depth_to_space_params params = {tg_onnx_int(call, "blocksize", 0),
                                             (tg_depth_order)tg_onnx_choice(call, "mode")};
    return ONNX_ADD(tg_depth_to_space(&params), tg_onnx_channels_first(call, call->inputs[0]));
}

static tg_value space_to_depth(tg_onnx_call *call)
{
    const tg_space_to_depth_params params = {tg_onnx_int(call, "blocksize", 0),
                                             (tg_depth_order)tg_onnx_choice(call, "mode")};
    return ONNX_ADD(tg_space_to_depth(&params), tg_onnx_channels_first(call, call->inputs[0]));
}

#define RESIZE_MODE "mode:<nearest|linear|cubic|bilinear>"

static const tg_onnx_op ops[] = {
    {"Conv", conv, .inputs = "xxo", .attributes = TG_ONNX_WINDOW " group:i", .traits = TG_ONNX_DECIDES},
    {"ConvTranspose", transposed_conv, .inputs = "xxo",
     .attributes = TG_ONNX_WINDOW " group:i output_padding:I output_shape:I", .traits = TG_ONNX_DECIDES},
    {"MaxPool", max_pool, .inputs = "x", .attributes = TG_ONNX_WINDOW " ceil_mode:b storage_order:b",
     .traits = TG_ONNX_KEEPS | TG_ONNX_COMMUTES, .kind = TG_OP_POOL, .more_outputs = 1},
    {"AveragePool", average_pool, .inputs = "x", .attributes = TG_ONNX_WINDOW " ceil_mode:b count_include_pad:b",
     .traits = TG_ONNX_ROUNDS, .kind = TG_OP_POOL, .refusal = refuse_average_pool},
    {"LpPool", norm_pool, .inputs = "x", .attributes = TG_ONNX_WINDOW " ceil_mode:b p:i", .kind = TG_OP_POOL},
    {"GlobalMaxPool", max_pool, .inputs = "x", .traits = TG_ONNX_KEEPS | TG_ONNX_COMMUTES},
    {"GlobalAveragePool", average_pool, .inputs = "x", .traits = TG_ONNX_ROUNDS},
    {"GlobalLpPool", norm_pool, .inputs = "x", .attributes = "p:i"},
    {"MaxUnpool", max_unpool, .inputs = "xxO", .attributes = "kernel_shape:I! pads:I strides:I", .kind = TG_OP_POOL},
    {"Col2Im", columns_to_image, .inputs = "xXX", .attributes = "dilations:I pads:I strides:I"},
    {"Upsample", upsample, .inputs = "xO", .attributes = RESIZE_MODE " scales:F", .traits = TG_ONNX_ROUNDS},
    {"Resize", resize, .inputs = "xOOO",
     .attributes = RESIZE_MODE " antialias:b axes:I cubic_coeff_a:f exclude_outside:b extrapolation_value:f "
                               "coordinate_transformation_mode:<half_pixel|asymmetric|align_corners|pytorch_half_pixel|"
                               "half_pixel_symmetric|tf_half_pixel_for_nn|tf_crop_and_resize> "
                               "keep_aspect_ratio_policy:<stretch|not_larger|not_smaller> "
                               "nearest_mode:<round_prefer_floor|round_prefer_ceil|floor|ceil>",
     .traits = TG_ONNX_ROUNDS},
    {"DepthToSpace", depth_to_space, .inputs = "x", .attributes = "blocksize:i! mode:<DCR|CRD>",
     .traits = TG_ONNX_MOVES},
    {"SpaceToDepth", space_to_depth, .inputs = "x", .attributes = "blocksize:i! mode:<DCR|CRD>",
     .traits = TG_ONNX_MOVES},
};

const tg_onnx_family tg_onnx_spatial_ops = {ops, TG_COUNT(ops)};
