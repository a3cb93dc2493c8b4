/* Custom operators: the caller's own, and the two that published models commonly use. */
#include <string.h>

#include "formats/tflite/reader.h"

static tg_flat_vector options_of(const tg_tflite_node *node)
{
    tg_flat_file *file = node->table.file;
    const uint64_t offset = tg_flat_long(node->table, TG_OPERATOR_LARGE_OPTIONS_OFFSET);
    const uint64_t size = tg_flat_long(node->table, TG_OPERATOR_LARGE_OPTIONS_SIZE);
    return offset > 1 ? tg_flat_range(file, offset, size) : tg_flat_blob(node->table, TG_OPERATOR_CUSTOM_OPTIONS);
}

static tg_status check_counts(const tg_tflite_node *node, size_t inputs, size_t outputs, tg_error *error)
{
    TG_REQUIRE(node->input_count == inputs && node->output_count == outputs,
               "%s has %zu inputs and %zu outputs in place of %zu and %zu", node->custom_name, node->input_count,
               node->output_count, inputs, outputs);
    for (size_t i = 0; i < inputs; i++)
        TG_REQUIRE(node->in[i] != TG_NO_VALUE, "input %zu of %s is missing", i, node->custom_name);
    return TG_OK;
}

typedef struct detection {
    tg_detection_postprocess_params params;
    int32_t classes;
} detection;

/* The scores have a background class only if there are more of them than the options count. */
static tg_status expand_detection(const void *source, tg_graph *graph, const tg_value *in, tg_value *out,
                                  tg_error *error)
{
    detection options = *(const detection *)source;
    const tg_tensor_info scores = tg_info_of(graph, in[1]);
    const int64_t extra = scores.rank == 3 ? scores.shape[2] - options.classes : -1;
    TG_REQUIRE(extra == 0 || extra == 1, "scores of shape %s do not fit %" PRId32 " classes",
               tg_shape_text(&scores).text, options.classes);
    options.params.background_classes = (int32_t)extra;
    tg_composer to = {.graph = graph, .error = error};
    tg_compose_many(&to, tg_detection_postprocess(&options.params), in, 3, NULL, out, 4);
    return to.status;
}

static tg_status read_real(tg_flat_file *map, const char *key, float *value, tg_error *error)
{
    double number;
    TG_REQUIRE(tg_flex_number(map, key, &number), "its options have no number \"%s\"", key);
    *value = (float)number;
    return TG_OK;
}

static tg_status read_count(tg_flat_file *map, const char *key, bool required, int32_t *count, tg_error *error)
{
    double number = *count;
    TG_REQUIRE(tg_flex_number(map, key, &number) || !required, "its options have no number \"%s\"", key);
    TG_REQUIRE(number >= 0 && number <= INT32_MAX, "option \"%s\" is %g", key, number);
    *count = (int32_t)number;
    return TG_OK;
}

static tg_status import_detection(tg_tflite_node *node, tg_flat_vector bytes, tg_error *error)
{
    TG_TRY(check_counts(node, 3, 4, error));
    tg_flat_file map = {.bytes = bytes.items, .size = bytes.count};
    detection options = {.params = tg_detection_postprocess_defaults};
    tg_detection_postprocess_params *params = &options.params;
    int32_t per_class = 0;
    TG_TRY(read_count(&map, "num_classes", true, &options.classes, error));
    TG_TRY(read_count(&map, "max_detections", true, &params->max_detections, error));
    TG_TRY(read_count(&map, "max_classes_per_detection", true, &params->classes_per_detection, error));
    TG_TRY(read_count(&map, "detections_per_class", false, &params->detections_per_class, error));
    TG_TRY(read_count(&map, "use_regular_nms", false, &per_class, error));
    TG_TRY(read_real(&map, "nms_score_threshold", &params->score_threshold, error));
    TG_TRY(read_real(&map, "nms_iou_threshold", &params->iou_threshold, error));
    TG_TRY(read_real(&map, "y_scale", &params->y_scale, error));
    TG_TRY(read_real(&map, "x_scale", &params->x_scale, error));
    TG_TRY(read_real(&map, "h_scale", &params->height_scale, error));
    TG_TRY(read_real(&map, "w_scale", &params->width_scale, error));
    params->per_class = per_class;

    /* The converter does not know this operator, and so cannot describe its outputs. */
    for (size_t i = 0; i < node->output_count; i++)
        node->declared[i] = (tg_tensor_info){.type = TG_F32, .rank = TG_ANY_RANK};
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_detection, .source = &options}, sizeof options,
                                  error);
}

/* MediaPipe's "same" takes off what a convolution with this stride would pad to the size of the input. */
static tg_status expand_transposed_conv(const void *source, tg_graph *graph, const tg_value *in, tg_value *out,
                                        tg_error *error)
{
    tg_transposed_conv_params params = *(const tg_transposed_conv_params *)source;
    const tg_tensor_info x = tg_info_of(graph, in[0]), weights = tg_info_of(graph, in[1]);
    TG_REQUIRE(x.rank == 4 && weights.rank == 4, "shapes %s and %s do not both have rank 4", tg_shape_text(&x).text,
               tg_shape_text(&weights).text);
    for (size_t axis = 0; axis < 2 && params.padding_rule != TG_PADDING_GIVEN; axis++) {
        const int64_t overlap = weights.shape[1 + axis] - 1 - (x.shape[1 + axis] - 1) % params.stride[axis];
        const int32_t crop = (int32_t)tg_clamp(overlap, 0, INT32_MAX);
        params.padding[2 * axis] = crop / 2;
        params.padding[2 * axis + 1] = crop - crop / 2;
    }
    params.padding_rule = TG_PADDING_GIVEN;
    tg_composer to = {.graph = graph, .error = error};
    *out = tg_compose(&to, tg_transposed_conv(&params), in, 3, NULL);
    return to.status;
}

/* Its options are a C struct, as it lay in memory. */
static tg_status import_transposed_conv(tg_tflite_node *node, tg_flat_vector bytes, tg_error *error)
{
    enum { PADDING, STRIDE_WIDTH, STRIDE_HEIGHT, FIELDS };
    enum { SAME = 1, VALID };
    TG_TRY(check_counts(node, 3, 1, error));
    TG_REQUIRE(bytes.count >= FIELDS * sizeof(int32_t), "%s has only %zu bytes of options", node->custom_name,
               bytes.count);
    const int32_t padding = tg_flat_int_at(bytes, PADDING);
    const tg_transposed_conv_params params = {
        .stride = {tg_flat_int_at(bytes, STRIDE_HEIGHT), tg_flat_int_at(bytes, STRIDE_WIDTH)},
        .padding_rule = padding == SAME ? TG_PADDING_SAME_UPPER : TG_PADDING_GIVEN};
    TG_REQUIRE(padding == SAME || padding == VALID, "%" PRId32 " is no kind of padding", padding);
    TG_REQUIRE(params.stride[0] > 0 && params.stride[1] > 0, "stride %" PRId32 " by %" PRId32 " is not positive",
               params.stride[0], params.stride[1]);
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_transposed_conv, .source = &params},
                                  sizeof params, error);
}

/* The caller's operator is shown the saved shapes of its outputs, where the file has any and runs keep to them. */
static tg_status import_registered(tg_tflite_node *node, const tg_custom_op *op, tg_flat_vector bytes, tg_error *error)
{
    for (size_t i = 0; i < node->output_count && !node->reader->module->options->resizable; i++) {
        const size_t index = (size_t)tg_flat_int_at(node->output_tensors, i);
        const tg_flat_table tensor = tg_flat_table_at(node->subgraph->tensors, index);
        tg_tensor_info saved;
        TG_TRY(tg_tflite_describe(&node->reader->storage, tensor, &saved, error));
        tg_tflite_open_sizes(tensor, &saved);
        if (saved.rank > 0)
            node->declared[i] = saved;
    }
    return tg_tflite_finish(node, tg_custom(&(tg_custom_params){*op, bytes.items, bytes.count}));
}

tg_status tg_tflite_custom(tg_tflite_node *node, tg_error *error)
{
    const char *name = node->custom_name;
    TG_REQUIRE(name, "it has no name");
    const tg_flat_vector bytes = options_of(node);
    const tg_custom_op *registered = tg_module_custom_op(node->reader->module, name);
    if (registered)
        return import_registered(node, registered, bytes, error);
    if (strcmp(name, "TFLite_Detection_PostProcess") == 0)
        return import_detection(node, bytes, error);
    if (strcmp(name, "Convolution2DTransposeBias") == 0)
        return import_transposed_conv(node, bytes, error);
    return TG_FAIL(TG_UNSUPPORTED, "custom operator %s", name);
}
