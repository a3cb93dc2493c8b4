/* Reading an image at places that come from data: regions and grids. The host works channels-last, so that the
 * arithmetic on one place serves a whole vector of channels. */
#include "ops/boxes.h"

enum { IMAGE, PLACES, IMAGES, RESULT };

/* More samples than this along one side of one cell are refused. */
enum { MAX_SAMPLES = 1024 };

enum { LANES = 4 };
typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

static void fill_cell(float *cell, int64_t channels, float value)
{
    for (int64_t c = 0; c < channels; c++)
        cell[c] = value;
}

static void add_weighted(float *sum, const float *pixel, float weight, int64_t channels)
{
    int64_t c = 0;
    for (; c + LANES <= channels; c += LANES)
        *(lanes *)(sum + c) += *(const lanes *)(pixel + c) * weight;
    for (; c < channels; c++)
        sum[c] += pixel[c] * weight;
}

static void keep_largest(float *largest, const float *pixel, float weight, int64_t channels)
{
    for (int64_t c = 0; c < channels; c++)
        largest[c] = pixel[c] * weight > largest[c] || isnan(pixel[c]) ? pixel[c] * weight : largest[c];
}

/* The cells along one axis that a sample reads, all inside the image. */
typedef struct taps {
    int32_t count;
    int64_t index[4];
    float weight[4];
} taps;

/* The parameters of either operator on regions, with the defaults spelt out. */
static tg_roi_align_params region_params(const tg_op_call *call)
{
    const tg_roi_pool_params *pool = call->params;
    tg_roi_align_params p =
        call->kind == TG_OP_ROI_POOL
            ? (tg_roi_align_params){.size = pool->size, .scale_y = pool->scale_y, .scale_x = pool->scale_x}
            : *(const tg_roi_align_params *)call->params;
    p.scale_y = p.scale_y == 0 ? 1 : p.scale_y;
    p.scale_x = p.scale_x == 0 ? 1 : p.scale_x;
    return p;
}

static tg_status describe_regions(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_roi_align_params p = region_params(call);
    const tg_tensor_info *input = &call->inputs[IMAGE], *boxes = &call->inputs[PLACES];
    TG_TRY(tg_check_reals(input, 4, (const int64_t[]){TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE},
                          "the features", error));
    TG_TRY(tg_check_reals(boxes, 2, (const int64_t[]){TG_ANY_SIZE, tg_has_input(call, IMAGES) ? 4 : 5}, "the boxes",
                          error));
    if (tg_has_input(call, IMAGES))
        TG_TRY(tg_check_images(&call->inputs[IMAGES], boxes->shape[0], error));
    const tg_image_shape image = tg_image_shape_of(input);
    TG_REQUIRE(image.height > 0 && image.width > 0, "features of shape %s have no cells", tg_shape_text(input).text);
    TG_REQUIRE(p.size.height >= 1 && p.size.width >= 1, "size %" PRId32 " by %" PRId32 " is less than 1", p.size.height,
               p.size.width);
    TG_REQUIRE(p.scale_y > 0 && p.scale_x > 0, "scales %g and %g are not both positive", p.scale_y, p.scale_x);
    TG_REQUIRE(tg_min(p.samples.height, p.samples.width) >= 0 &&
                   tg_max(p.samples.height, p.samples.width) <= MAX_SAMPLES,
               "%" PRId32 " by %" PRId32 " samples are not 0 to %d", p.samples.height, p.samples.width, MAX_SAMPLES);
    *outputs = tg_output_like(outputs, input);
    tg_set_image_shape(outputs, (tg_image_shape){boxes->shape[0], p.size.height, p.size.width, image.channels});
    return tg_check_class(outputs, TG_REALS, "the output", error);
}

/* A box along one axis of the features. */
typedef struct region_axis {
    int64_t size;      /* of the features */
    float start, step; /* of the output's cells */
    int32_t samples;
} region_axis;

typedef struct region {
    const float *features;
    int64_t channels;
    region_axis y, x;
} region;

static tg_status place_axis(const tg_roi_align_params *p, bool pools, bool vertical, const float *corners,
                            region_axis *axis, tg_error *error)
{
    const float scale = vertical ? p->scale_y : p->scale_x, low = corners[vertical] * scale,
                high = corners[2 + vertical] * scale;
    const float cells = (float)(vertical ? p->size.height : p->size.width);
    TG_REQUIRE(isfinite(high - low), "a box from %g to %g is not finite", corners[vertical], corners[2 + vertical]);
    if (pools) {
        axis->start = roundf(low);
        axis->step = fmaxf(roundf(high) - axis->start + 1, 1) / cells;
        return TG_OK;
    }
    axis->start = p->half_pixel ? low - 0.5F : low;
    axis->step = (p->half_pixel ? high - low : fmaxf(high - low, 1)) / cells;
    axis->samples = vertical ? p->samples.height : p->samples.width;
    TG_SUPPORT(axis->samples || axis->step <= MAX_SAMPLES, "a box from %g to %g needs more than %d samples for a cell",
               corners[vertical], corners[2 + vertical], MAX_SAMPLES);
    if (axis->samples == 0)
        axis->samples = (int32_t)ceilf(fmaxf(axis->step, 0));
    return TG_OK;
}

static tg_status place_region(const tg_host_call *call, bool pools, int64_t index, region *r, tg_error *error)
{
    const int64_t *shape = call->operands[IMAGE].info.shape, columns = call->operands[PLACES].info.shape[1];
    const float *row = (const float *)call->data[PLACES] + index * columns;
    const int64_t image = columns == 5 ? tg_read_integer(TG_F32, row, 0) : ((const int32_t *)call->data[IMAGES])[index];
    TG_TRY(tg_check_image(image, shape[0], error));
    *r = (region){(const float *)call->data[IMAGE] + image * shape[1] * shape[2] * shape[3],
                  shape[3],
                  {.size = shape[1]},
                  {.size = shape[2]}};
    TG_TRY(place_axis(call->params, pools, true, row + columns - 4, &r->y, error));
    return place_axis(call->params, pools, false, row + columns - 4, &r->x, error);
}

/* A sample more than one cell outside the features counts as zero. */
static taps sample_taps(const region_axis *axis, int64_t cell, int32_t sample)
{
    const float at =
        axis->start + (float)cell * axis->step + ((float)sample + 0.5F) * axis->step / (float)axis->samples;
    if (!(at >= -1 && at <= (float)axis->size))
        return (taps){.count = 1};
    const int64_t low = at > 0 ? (int64_t)at : 0;
    if (low >= axis->size - 1)
        return (taps){2, {axis->size - 1, axis->size - 1}, {1, 0}};
    const float fraction = at > 0 ? at - (float)low : 0;
    return (taps){2, {low, low + 1}, {1 - fraction, fraction}};
}

static void align_cell(const region *r, bool largest, int64_t y, int64_t x, float *cell)
{
    const int32_t samples = r->y.samples * r->x.samples;
    const float share = largest ? 1 : 1 / (float)tg_max(samples, 1);
    fill_cell(cell, r->channels, largest && samples ? -INFINITY : 0);
    for (int32_t i = 0; i < r->y.samples; i++) {
        const taps rows = sample_taps(&r->y, y, i);
        for (int32_t j = 0; j < r->x.samples; j++) {
            const taps columns = sample_taps(&r->x, x, j);
            for (int32_t a = 0; a < rows.count; a++) {
                for (int32_t b = 0; b < columns.count; b++) {
                    const float *pixel = r->features + (rows.index[a] * r->x.size + columns.index[b]) * r->channels;
                    (largest ? keep_largest : add_weighted)(cell, pixel, rows.weight[a] * columns.weight[b] * share,
                                                            r->channels);
                }
            }
        }
    }
}

static tg_span pooled_span(const region_axis *axis, int64_t cell)
{
    const float begin = floorf(axis->step * (float)cell) + axis->start,
                end = ceilf(axis->step * (float)(cell + 1)) + axis->start;
    return (tg_span){tg_clamp(tg_read_integer(TG_F32, &begin, 0), 0, axis->size),
                     tg_clamp(tg_read_integer(TG_F32, &end, 0), 0, axis->size)};
}

static void pool_cell(const region *r, int64_t y, int64_t x, float *cell)
{
    const tg_span rows = pooled_span(&r->y, y), columns = pooled_span(&r->x, x);
    fill_cell(cell, r->channels, rows.begin < rows.end && columns.begin < columns.end ? -INFINITY : 0);
    for (int64_t row = rows.begin; row < rows.end; row++)
        for (int64_t column = columns.begin; column < columns.end; column++)
            keep_largest(cell, r->features + (row * r->x.size + column) * r->channels, 1, r->channels);
}

static tg_status run_regions(const tg_host_call *call, bool pools, tg_error *error)
{
    const tg_roi_align_params *p = call->params;
    float *cell = call->data[RESULT];
    for (int64_t index = 0, turn = 0; index < call->operands[PLACES].info.shape[0]; index++) {
        region r;
        TG_TRY(place_region(call, pools, index, &r, error));
        for (int64_t y = 0; y < p->size.height; y++) {
            for (int64_t x = 0; x < p->size.width; x++, cell += r.channels) {
                if (tg_stops_at(call->stop, turn++))
                    return TG_OK;
                if (pools)
                    pool_cell(&r, y, x, cell);
                else
                    align_cell(&r, p->largest, y, x, cell);
            }
        }
    }
    return TG_OK;
}

static tg_status run_roi_align(const tg_host_call *call, tg_error *error)
{
    return run_regions(call, false, error);
}

static tg_status run_roi_pool(const tg_host_call *call, tg_error *error)
{
    return run_regions(call, true, error);
}

static void build_sampler(tg_builder *builder, tg_host_step host, size_t params_size, const tg_op_call *call,
                          const tg_view *inputs, tg_view *output)
{
    const tg_view operands[] = {tg_channels_last(&inputs[IMAGE]), inputs[PLACES],
                                tg_optional_view(call, inputs, IMAGES)};
    tg_view result = tg_channels_last(output);
    tg_build_box_step(builder, host, params_size, operands, RESULT, &result, 1);
    *output = tg_in_layout(&result, output->info.layout);
}

static void lower_regions(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_roi_align_params p = region_params(call);
    const bool pools = call->kind == TG_OP_ROI_POOL;
    const tg_host_step host = {.name = pools ? "roi_pool" : "roi_align",
                               .run = pools ? run_roi_pool : run_roi_align,
                               .params = &p,
                               .lengthy = true};
    build_sampler(builder, host, sizeof p, call, inputs, outputs);
}

enum { MAX_GRID_AXES = 3 };

static tg_status describe_grid_sample(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = &call->inputs[IMAGE], *grid = &call->inputs[PLACES];
    TG_TRY(tg_check_class(input, TG_REALS, "the input", error));
    TG_TRY(tg_check_rank(input, 3, 2 + MAX_GRID_AXES, "the input", error));
    int64_t shape[] = {input->shape[0], TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE};
    shape[input->rank - 1] = input->rank - 2;
    TG_TRY(tg_check_reals(grid, input->rank, shape, "the grid's points", error));
    *outputs = tg_output_like(outputs, input);
    for (int32_t i = 0; i < input->rank - 2; i++) {
        const int32_t axis = tg_first_spatial_axis(input) + i;
        TG_REQUIRE(input->shape[axis] > 0, "axis %" PRId32 " of the input is empty", axis);
        outputs->shape[axis] = grid->shape[1 + i];
    }
    return tg_check_class(outputs, TG_REALS, "the output", error);
}

/* Brings a coordinate that lies outside an axis back in, unless the border is zeros. */
static float fold(const tg_grid_sample_params *p, float at, int64_t size)
{
    const float margin = p->align_corners ? 0 : 0.5F, last = (float)(size - 1), span = last + 2 * margin;
    if (p->border == TG_GRID_ZEROS || (at >= -margin && at <= last + margin))
        return at;
    if (p->border == TG_GRID_EDGE || span == 0)
        return at < 0 ? 0 : last;
    const float phase = fmodf(fabsf(at + margin), 2 * span);
    return (phase > span ? 2 * span - phase : phase) - margin;
}

/* Keys' kernel with a = -0.75. */
static float cubic_weight(float distance)
{
    const float a = -0.75F, x = fabsf(distance);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

static taps grid_taps(const tg_grid_sample_params *p, float point, int64_t size)
{
    const int32_t count = p->filter == TG_GRID_NEAREST ? 1 : p->filter == TG_GRID_LINEAR ? 2 : 4;
    float at = p->align_corners ? (point + 1) / 2 * (float)(size - 1) : ((point + 1) * (float)size - 1) / 2;
    if (isnan(at))
        return (taps){1, {0}, {NAN}};
    at = fold(p, count == 1 ? rintf(at) : at, size);
    taps result = {0};
    for (int32_t i = 0; i < count; i++) {
        const float cell = floorf(at) + (float)(i - (count == 4)), source = fold(p, cell, size);
        if (!(source >= 0 && source < (float)size))
            continue;
        result.index[result.count] = tg_min((int64_t)source, size - 1);
        result.weight[result.count++] = count == 4 ? cubic_weight(at - cell) : 1 - fabsf(at - cell);
    }
    return result;
}

static tg_status run_grid_sample(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_tensor_info *input = &call->operands[IMAGE].info, *grid = &call->operands[PLACES].info;
    const int32_t axes = input->rank - 2;
    const int64_t channels = input->shape[axes + 1], points = tg_size_of_axes(grid, 1, axes + 1),
                  item = tg_size_of_axes(input, 1, input->rank);
    const float *point = call->data[PLACES];
    float *cell = call->data[RESULT];
    for (int64_t i = 0; i < input->shape[0] * points; i++, cell += channels) {
        /* Innermost first, as the point lists them. */
        taps t[MAX_GRID_AXES] = {[1] = {1, {0}, {1}}, [2] = {1, {0}, {1}}};
        int64_t stride = channels;
        for (int32_t axis = 0; axis < axes; stride *= input->shape[axes - axis], axis++) {
            t[axis] = grid_taps(call->params, *point++, input->shape[axes - axis]);
            for (int32_t tap = 0; tap < t[axis].count; tap++)
                t[axis].index[tap] *= stride;
        }
        const float *features = (const float *)call->data[IMAGE] + i / points * item;
        fill_cell(cell, channels, 0);
        for (int32_t z = 0; z < t[2].count; z++)
            for (int32_t y = 0; y < t[1].count; y++)
                for (int32_t x = 0; x < t[0].count; x++)
                    add_weighted(cell, features + t[2].index[z] + t[1].index[y] + t[0].index[x],
                                 t[2].weight[z] * t[1].weight[y] * t[0].weight[x], channels);
    }
    return TG_OK;
}

static void lower_grid_sample(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_host_step host = {.name = "grid_sample", .run = run_grid_sample, .params = call->params};
    build_sampler(builder, host, sizeof(tg_grid_sample_params), call, inputs, outputs);
}

static const char *const filters[] = {"linear", "nearest", "cubic", NULL};
static const char *const borders[] = {"zeros", "edge", "reflect", NULL};

static const tg_param_info roi_align_fields[] = {TG_INT_FIELD(tg_roi_align_params, size),
                                                 TG_FLOAT_FIELD(tg_roi_align_params, scale_y),
                                                 TG_FLOAT_FIELD(tg_roi_align_params, scale_x),
                                                 TG_INT_FIELD(tg_roi_align_params, samples),
                                                 TG_BOOL_FIELD(tg_roi_align_params, half_pixel),
                                                 TG_BOOL_FIELD(tg_roi_align_params, largest),
                                                 {0}};
static const tg_param_info roi_pool_fields[] = {TG_INT_FIELD(tg_roi_pool_params, size),
                                                TG_FLOAT_FIELD(tg_roi_pool_params, scale_y),
                                                TG_FLOAT_FIELD(tg_roi_pool_params, scale_x),
                                                {0}};
static const tg_param_info grid_sample_fields[] = {TG_ENUM_FIELD(tg_grid_sample_params, filter, filters),
                                                   TG_ENUM_FIELD(tg_grid_sample_params, border, borders),
                                                   TG_BOOL_FIELD(tg_grid_sample_params, align_corners),
                                                   {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_ROI_ALIGN, "roi_align", "float, quantized", TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_roi_align_params, roi_align_fields)},
     .describe = describe_regions,
     .lower = lower_regions},
    {.info = {TG_OP_ROI_POOL, "roi_pool", "float, quantized", TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_roi_pool_params, roi_pool_fields)},
     .describe = describe_regions,
     .lower = lower_regions},
    {.info = {TG_OP_GRID_SAMPLE, "grid_sample", "float, quantized", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_grid_sample_params, grid_sample_fields)},
     .describe = describe_grid_sample,
     .lower = lower_grid_sample},
};

const tg_op_family tg_sampling_ops = {ops, TG_COUNT(ops)};
