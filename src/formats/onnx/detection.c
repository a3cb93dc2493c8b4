/* Operators on boxes, regions and sampling grids. */
#include "formats/onnx/operator.h"

static tg_value non_max_suppression(tg_onnx_call *call)
{
    enum { INDICES, SCORES, COUNT, RESULTS };
    tg_non_max_suppression_params params = tg_non_max_suppression_defaults;
    params.centred = tg_onnx_int(call, "center_point_box", 0) != 0;
    ONNX_REQUIRE(input_info(call, 0).rank == 3, "the boxes must have rank 3");
    const tg_tensor_info declared[RESULTS] = {[INDICES] = *ONNX_TYPE(TG_S64)};
    tg_value results[RESULTS];
    tg_compose_many(&call->to, tg_non_max_suppression(&params), call->inputs, (size_t)call->input_count, declared,
                    results, RESULTS);
    return ONNX_ADD(tg_slice(NULL), results[INDICES], TG_NO_VALUE, results[COUNT]);
}

static tg_value roi_align(tg_onnx_call *call)
{
    const float scale = tg_onnx_float(call, "spatial_scale", 1);
    const int32_t samples = tg_onnx_int(call, "sampling_ratio", 0);
    ONNX_SUPPORT(scale > 0, "spatial_scale is %g", scale);
    const tg_roi_align_params params = {
        .size = {tg_onnx_int(call, "output_height", 1), tg_onnx_int(call, "output_width", 1)},
        .scale_y = scale,
        .scale_x = scale,
        .samples = {samples, samples},
        .half_pixel = call->opset >= 16 && tg_onnx_choice(call, "coordinate_transformation_mode") == 0,
        .largest = tg_onnx_choice(call, "mode") != 0};
    call->inputs[0] = tg_onnx_channels_first(call, call->inputs[0]);
    return tg_onnx_apply(call, tg_roi_align(&params));
}

static tg_value roi_pool(tg_onnx_call *call)
{
    const float scale = tg_onnx_float(call, "spatial_scale", 1);
    const tg_ints size = tg_onnx_ints(call, "pooled_shape");
    ONNX_REQUIRE(size.count == 2 && scale > 0, "pooled_shape must be two sizes, and spatial_scale positive");
    const tg_size2 cells = {(int32_t)tg_clamp(size.values[0], 0, INT32_MAX),
                            (int32_t)tg_clamp(size.values[1], 0, INT32_MAX)};
    call->inputs[0] = tg_onnx_channels_first(call, call->inputs[0]);
    return tg_onnx_apply(call, tg_roi_pool(&(tg_roi_pool_params){cells, scale, scale}));
}

static tg_value grid_sample(tg_onnx_call *call)
{
    static const tg_grid_filter filters[] = {TG_GRID_LINEAR, TG_GRID_LINEAR, TG_GRID_NEAREST, TG_GRID_CUBIC,
                                             TG_GRID_CUBIC};
    const tg_grid_sample_params params = {filters[tg_onnx_choice(call, "mode")],
                                          (tg_grid_border)tg_onnx_choice(call, "padding_mode"),
                                          tg_onnx_int(call, "align_corners", 0) != 0};
    call->inputs[0] = tg_onnx_channels_first(call, call->inputs[0]);
    return tg_onnx_apply(call, tg_grid_sample(&params));
}

/* The centres of `count` cells between -1 and 1. */
static tg_value cell_centres(tg_onnx_call *call, int64_t count, bool align_corners)
{
    const float step = 2 / (float)(align_corners ? tg_max(count - 1, 1) : tg_max(count, 1));
    const tg_linear_params line = {step, align_corners ? -1 : step / 2 - 1};
    return ONNX_ADD(tg_linear(&line), tg_onnx_cast(call, tg_onnx_iota(call, count), TG_F32));
}

/* Each point, as (x, y, 1) or (x, y, z, 1), times each matrix. */
static tg_value affine_grid(tg_onnx_call *call)
{
    const tg_tensor_info theta = input_info(call, 0), size = input_info(call, 1);
    const int64_t axes = tg_tensor_elements(&size) - 2;
    ONNX_REQUIRE(size.type == TG_S64 && (axes == 2 || axes == 3) && theta.rank == 3 && theta.shape[1] == axes,
                 "matrices of shape %s do not go with %" PRId64 " sizes", tg_shape_text(&theta).text, axes + 2);
    const int64_t *sizes = (const int64_t *)data_of(call, call->inputs[1]) + 2;
    tg_ints space = {.count = (int32_t)axes}, result = {(int32_t)axes + 2, {theta.shape[0]}};
    for (int32_t i = 0; i < axes; i++)
        space.values[i] = result.values[i + 1] = tg_max(sizes[i], 0);
    result.values[axes + 1] = axes;

    tg_value coordinates[4];
    for (int32_t i = 0; i < axes; i++) {
        const int64_t count = space.values[axes - 1 - i];
        const tg_value line = cell_centres(call, count, tg_onnx_int(call, "align_corners", 0) != 0);
        coordinates[i] = ONNX_ADD(tg_broadcast(&(tg_broadcast_params){space}),
                                  tg_onnx_reshape(call, line, (tg_ints){i + 1, {count, 1, 1}}));
    }
    coordinates[axes] = tg_onnx_filled(call, TG_F32, space, 1);
    tg_value points = tg_compose(&call->to, tg_stack(&(tg_stack_params){-1}), coordinates, (size_t)axes + 1, NULL);
    points = ONNX_ADD(tg_flatten(&(tg_flatten_params){(int32_t)axes}), points);
    const tg_value grid = ONNX_ADD_AS(ONNX_TYPE(theta.type), tg_matmul(&(tg_matmul_params){.transpose_b = true}),
                                      points, call->inputs[0]);
    return tg_onnx_reshape(call, grid, result);
}

static const tg_onnx_op ops[] = {
    {"NonMaxSuppression", non_max_suppression, .inputs = "xxooo", .attributes = "center_point_box:b"},
    {"RoiAlign", roi_align, .inputs = "xxx",
     .attributes =
         "coordinate_transformation_mode:<half_pixel|output_half_pixel> mode:<avg|max> output_height:i output_width:i "
         "sampling_ratio:i spatial_scale:f"},
    {"MaxRoiPool", roi_pool, .inputs = "xx", .attributes = "pooled_shape:I! spatial_scale:f"},
    {"GridSample", grid_sample, .inputs = "xx",
     .attributes =
         "align_corners:b mode:<linear|bilinear|nearest|cubic|bicubic> padding_mode:<zeros|border|reflection>"},
    {"AffineGrid", affine_grid, .inputs = "xX", .attributes = "align_corners:b"},
};

const tg_onnx_family tg_onnx_detection_ops = {ops, TG_COUNT(ops)};
