/* Cutting boxes out of images, as they are or resized. */
#include <stdlib.h>

#include "ops/movement.h"

enum { INPUT, BOXES, BATCH_INDICES };

static tg_status check_images(const tg_tensor_info *images, tg_error *error)
{
    TG_TRY(tg_check_class(images, TG_REALS | TG_INTEGERS, "the input", error));
    return tg_check_rank(images, 4, 4, "the input", error);
}

static tg_status describe_crop(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_crop_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    TG_TRY(check_images(x, error));
    *outputs = tg_output_like(outputs, x);
    tg_image_shape image = tg_image_shape_of(x);
    image.height = llabs((int64_t)p->last.height - p->first.height) + 1;
    image.width = llabs((int64_t)p->last.width - p->first.width) + 1;
    tg_set_image_shape(outputs, image);
    return tg_check_class(outputs, TG_REALS | TG_INTEGERS, "the output", error);
}

static void lower_crop(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_crop_params *p = call->params;
    const int64_t first[] = {p->first.height, p->first.width}, last[] = {p->last.height, p->last.width};
    const int32_t top = tg_first_spatial_axis(&inputs->info);
    tg_view view = inputs[INPUT];
    int64_t before[2];
    for (int32_t i = 0; i < 2; i++) {
        const int64_t low = tg_min(first[i], last[i]), size = view.info.shape[top + i];
        const int64_t begin = tg_clamp(low, 0, size), end = tg_clamp(tg_max(first[i], last[i]) + 1, 0, size);
        view = tg_view_slice(&view, top + i, begin, end - begin, 1);
        before[i] = end > begin ? begin - low : 0;
    }
    view = tg_build_as(builder, &view, &outputs->info);
    for (int32_t i = 0; i < 2; i++) {
        const int64_t after = outputs->info.shape[top + i] - before[i] - view.info.shape[top + i];
        view = tg_build_padded(builder, &view, top + i, before[i], after, p->extrapolation);
        if (last[i] < first[i])
            view = tg_reversed_view(&view, top + i);
    }
    tg_set_output(outputs, view);
}

static tg_status describe_crop_and_resize(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_crop_and_resize_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT], *boxes = &call->inputs[BOXES],
                         *indices = &call->inputs[BATCH_INDICES];
    TG_TRY(check_images(x, error));
    TG_TRY(tg_check_class(boxes, TG_REALS, "the boxes' type", error));
    TG_TRY(tg_check_class(indices, TG_INTEGERS, "the batch indices' type", error));
    TG_REQUIRE(boxes->rank == 2 && boxes->shape[1] == 4, "the boxes have shape %s, not [B, 4]",
               tg_shape_text(boxes).text);
    TG_REQUIRE(indices->rank == 1 && indices->shape[0] == boxes->shape[0],
               "the batch indices have shape %s, but there are %" PRId64 " boxes", tg_shape_text(indices).text,
               boxes->shape[0]);
    TG_REQUIRE(p->size.height > 0 && p->size.width > 0, "size %" PRId32 " by %" PRId32 " is not positive",
               p->size.height, p->size.width);
    const tg_tensor_info floats = tg_retyped(x, TG_F32);
    *outputs = tg_output_like(outputs, outputs->type == x->type ? x : &floats);
    tg_set_image_shape(outputs,
                       (tg_image_shape){boxes->shape[0], p->size.height, p->size.width, tg_image_shape_of(x).channels});
    return tg_check_class(outputs, TG_REALS | TG_INTEGERS, "the output", error);
}

/* Two cells along one axis, and the share of the second. */
typedef struct sample {
    int64_t low, high;
    float share;
    bool inside;
} sample;

static sample sample_at(float start, float end, int64_t i, int64_t count, int64_t size, bool nearest)
{
    const float last = (float)(size - 1);
    const float x =
        count > 1 ? start * last + (float)i * ((end - start) * last / (float)(count - 1)) : 0.5F * (start + end) * last;
    if (!(x >= 0 && x <= last))
        return (sample){.inside = false};
    const int64_t low = tg_min((int64_t)(nearest ? roundf(x) : x), size - 1);
    return nearest ? (sample){low, low, 0, true}
                   : (sample){low, tg_min((int64_t)ceilf(x), size - 1), x - (float)low, true};
}

static float blend(float a, float b, float share)
{
    return share == 0 ? a : a + (b - a) * share;
}

static void sample_pixel(const float *image, tg_image_shape shape, sample y, sample x, float *pixel)
{
    const float *top = image + y.low * shape.width * shape.channels,
                *bottom = image + y.high * shape.width * shape.channels;
    const int64_t left = x.low * shape.channels, right = x.high * shape.channels;
    for (int64_t c = 0; c < shape.channels; c++)
        pixel[c] = blend(blend(top[left + c], top[right + c], x.share),
                         blend(bottom[left + c], bottom[right + c], x.share), y.share);
}

/* Channels-last F32 images, F32 boxes and S64 indices. */
static tg_status run_crop_and_resize(const tg_host_call *call, tg_error *error)
{
    const tg_crop_and_resize_params *p = call->params;
    const tg_image_shape shape = tg_image_shape_of(&call->operands[INPUT].info);
    float *pixel = call->data[call->input_count];
    for (int64_t i = 0; i < call->operands[BOXES].info.shape[0]; i++) {
        const int64_t item = ((const int64_t *)call->data[BATCH_INDICES])[i];
        TG_REQUIRE(item >= 0 && item < shape.batch, "box %" PRId64 " is in image %" PRId64 " of a batch of %" PRId64, i,
                   item, shape.batch);
        const float *box = (const float *)call->data[BOXES] + 4 * i;
        const float *image = (const float *)call->data[INPUT] + item * shape.height * shape.width * shape.channels;
        for (int64_t row = 0; row < p->size.height; row++) {
            const sample y = sample_at(box[0], box[2], row, p->size.height, shape.height, p->nearest);
            for (int64_t column = 0; column < p->size.width; column++, pixel += shape.channels) {
                const sample x = sample_at(box[1], box[3], column, p->size.width, shape.width, p->nearest);
                if (y.inside && x.inside)
                    sample_pixel(image, shape, y, x, pixel);
                else
                    for (int64_t c = 0; c < shape.channels; c++)
                        pixel[c] = p->extrapolation;
            }
        }
    }
    return TG_OK;
}

static void lower_crop_and_resize(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_view images = tg_channels_last(&inputs[INPUT]);
    tg_view operands[] = {tg_build_f32(builder, &images), tg_build_f32(builder, &inputs[BOXES]),
                          tg_build_as(builder, &inputs[BATCH_INDICES], &(tg_tensor_info){.type = TG_S64})};
    tg_view crops = tg_channels_last(&(tg_view){.info = tg_retyped(&outputs->info, TG_F32)});
    tg_build_host_step(builder,
                       (tg_host_step){.name = "crop_and_resize", .run = run_crop_and_resize, .params = call->params},
                       sizeof(tg_crop_and_resize_params), operands, TG_COUNT(operands), &crops, 1);
    crops = tg_build_as(builder, &crops, &outputs->info);
    *outputs = tg_in_layout(&crops, outputs->info.layout);
}

static const tg_param_info crop_fields[] = {TG_INT_FIELD(tg_crop_params, first),
                                            TG_INT_FIELD(tg_crop_params, last),
                                            TG_FLOAT_FIELD(tg_crop_params, extrapolation),
                                            {0}};
static const tg_param_info crop_and_resize_fields[] = {TG_INT_FIELD(tg_crop_and_resize_params, size),
                                                       TG_BOOL_FIELD(tg_crop_and_resize_params, nearest),
                                                       TG_FLOAT_FIELD(tg_crop_and_resize_params, extrapolation),
                                                       {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_CROP, "crop", TG_NUMBER_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_crop_params, crop_fields)},
     .describe = describe_crop,
     .lower = lower_crop},
    {.info = {TG_OP_CROP_AND_RESIZE, "crop_and_resize", TG_NUMBER_WORDS, TG_INPUTS(3, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_crop_and_resize_params, crop_and_resize_fields)},
     .describe = describe_crop_and_resize,
     .lower = lower_crop_and_resize},
};

const tg_op_family tg_crop_ops = {ops, TG_COUNT(ops)};
