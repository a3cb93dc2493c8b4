/* Elementwise operators, normalizations and reductions. Here and in the other files of imports, a bare number passed
 * with `node->options` is a field's place in that operator's table of options. */
#include "formats/tflite/reader.h"

static const tg_tensor_info any_f32 = {.type = TG_F32, .rank = TG_ANY_RANK};

/* For an operator that has the same inputs as ours, and needs no parameters. */
tg_status tg_tflite_plain(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return tg_tflite_finish(node, tg_op_of(node->row->kind, NULL, 0));
}

tg_status tg_tflite_binary(tg_tflite_node *node, tg_error *error)
{
    tg_binary_params params = {0};
    TG_TRY(tg_tflite_activation(node, 0, &params.activation, error));
    return tg_tflite_finish(node, tg_op_of(node->row->kind, &params, sizeof params));
}

static tg_value product(tg_composer *to, tg_value a, tg_value b)
{
    return tg_compose(to, tg_multiply(NULL), TG_VALUES(a, b), NULL);
}

/* Integers that have no scale have a scale of 0 here, where our operator takes them as they are. */
tg_status tg_tflite_dequantize(tg_tflite_node *node, tg_error *error)
{
    const tg_tensor_info input = tg_info_of(node->to.graph, node->in[0]);
    if (!tg_type_is_integer(input.type) || tg_is_quantized(&input))
        return tg_tflite_plain(node, error);
    const tg_value numbers = tg_compose(&node->to, tg_dequantize(NULL), node->in, 1, NULL);
    return tg_tflite_finish_with(node, tg_multiply(NULL), TG_VALUES(numbers, tg_compose_scalar(&node->to, TG_F32, 0)));
}

/* This is the one arithmetic on complex numbers that TFLite has: audio models mask spectra with it. */
tg_status tg_tflite_multiply(tg_tflite_node *node, tg_error *error)
{
    if (node->declared->type != TG_COMPLEX64)
        return tg_tflite_binary(node, error);
    TG_SUPPORT(!tg_flat_byte(node->options, 0, 0), "a complex %s with a fused activation", node->row->name);
    tg_composer *to = &node->to;
    tg_value re[2], im[2], parts[2];
    for (size_t i = 0; i < 2; i++) {
        re[i] = tg_compose(to, tg_real_part(), &node->in[i], 1, NULL);
        im[i] = tg_compose(to, tg_imaginary_part(), &node->in[i], 1, NULL);
    }
    const tg_value alike[] = {product(to, re[0], re[1]), product(to, im[0], im[1])};
    const tg_value mixed[] = {product(to, re[0], im[1]), product(to, im[0], re[1])};
    parts[0] = tg_compose(to, tg_subtract(NULL), alike, 2, NULL);
    parts[1] = tg_compose(to, tg_add(NULL), mixed, 2, NULL);
    const tg_value pairs = tg_compose(to, tg_stack(&(tg_stack_params){-1}), parts, 2, NULL);
    return tg_tflite_finish_with(node, tg_as_complex(), &pairs, 1);
}

tg_status tg_tflite_add_n(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_tensor_info *partial = tg_is_quantized(node->declared) ? &any_f32 : node->declared;
    tg_value sum = node->in[0];
    for (size_t i = 1; i + 1 < node->input_count; i++)
        sum = tg_compose(&node->to, tg_add(NULL), TG_VALUES(sum, node->in[i]), partial);
    return tg_tflite_finish_with(node, tg_add(NULL), TG_VALUES(sum, node->in[node->input_count - 1]));
}

static tg_status clip(tg_tflite_node *node, float min, float max)
{
    return tg_tflite_finish_with(node, tg_clip(&(tg_clip_params){min, max}), node->in, 1);
}

tg_status tg_tflite_relu6(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return clip(node, 0, 6);
}

tg_status tg_tflite_relu_0_to_1(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return clip(node, 0, 1);
}

tg_status tg_tflite_relu_n1_to_1(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return clip(node, -1, 1);
}

tg_status tg_tflite_leaky_relu(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return tg_tflite_finish(node, tg_leaky_relu(&(tg_alpha_params){tg_flat_float(node->options, 0)}));
}

tg_status tg_tflite_gelu(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return tg_tflite_finish(node, tg_gelu(&(tg_gelu_params){.approximate = tg_flat_byte(node->options, 0, 0)}));
}

/* In the first version of SELECT, a condition of rank 1 chooses along the first axis and not the last. */
static tg_status expand_select(const void *source, tg_graph *graph, const tg_value *in, tg_value *out, tg_error *error)
{
    tg_composer to = {.graph = graph, .error = error};
    const int32_t rank = tg_info_of(graph, in[1]).rank;
    tg_value condition = in[0];
    if (tg_info_of(graph, condition).rank == 1 && rank > 1) {
        tg_expand_dims_params params = {.axes.count = rank - 1};
        for (int32_t axis = 1; axis < rank; axis++)
            params.axes.values[axis - 1] = axis;
        condition = tg_compose(&to, tg_expand_dims(&params), &condition, 1, NULL);
    }
    *out = tg_compose(&to, tg_select(), TG_VALUES(condition, in[1], in[2]), source);
    return to.status;
}

tg_status tg_tflite_select(tg_tflite_node *node, tg_error *error)
{
    const tg_expansion expansion = {.expand = expand_select, .source = node->declared};
    return tg_tflite_finish_later(node, expansion, sizeof *node->declared, error);
}

tg_status tg_tflite_softmax(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    tg_softmax_params params = tg_softmax_defaults;
    params.beta = tg_flat_float(node->options, 0);
    return tg_tflite_finish(node, tg_softmax(&params));
}

tg_status tg_tflite_l2_norm(tg_tflite_node *node, tg_error *error)
{
    TG_SUPPORT(!tg_flat_byte(node->options, 0, 0), "%s with a fused activation", node->row->name);
    return tg_tflite_finish(node, tg_l2_norm(NULL));
}

tg_status tg_tflite_local_response_norm(tg_tflite_node *node, tg_error *error)
{
    enum { RADIUS, BIAS, ALPHA, BETA };
    const int32_t radius = tg_flat_int(node->options, RADIUS, 0);
    TG_REQUIRE(radius >= 0 && radius < INT32_MAX / 2, "radius %" PRId32 " is out of range", radius);
    const tg_local_response_norm_params params = {.axis = -1,
                                                  .size = 2 * radius + 1,
                                                  .bias = tg_flat_float(node->options, BIAS),
                                                  .alpha = tg_flat_float(node->options, ALPHA),
                                                  .beta = tg_flat_float(node->options, BETA)};
    return tg_tflite_finish(node, tg_local_response_norm(&params));
}

tg_status tg_tflite_reduce(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_reduce_params params = {.keep_dims = tg_flat_byte(node->options, 0, 0), .empty_means_none = true};
    return tg_tflite_finish(node, tg_op_of(node->row->kind, &params, sizeof params));
}

tg_status tg_tflite_cumulative_sum(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_cumulative_sum_params params = {.exclusive = tg_flat_byte(node->options, 0, 0),
                                             .reverse = tg_flat_byte(node->options, 1, 0)};
    return tg_tflite_finish(node, tg_cumulative_sum(&params));
}

/* Rounds to the grid of a quantization, whose range is first moved so that zero lies on it. Halves round up. */
tg_status tg_tflite_fake_quant(tg_tflite_node *node, tg_error *error)
{
    enum { MIN, MAX, BITS, NARROW };
    const float min = tg_flat_float(node->options, MIN), max = tg_flat_float(node->options, MAX);
    const int32_t bits = tg_flat_int(node->options, BITS, 0);
    TG_REQUIRE(bits >= 2 && bits <= 16, "%" PRId32 " bits are not between 2 and 16", bits);
    TG_REQUIRE(min < max && isfinite(max - min), "the range from %g to %g is empty or unbounded", min, max);
    const float steps = (float)((1 << bits) - (tg_flat_byte(node->options, NARROW, 0) ? 2 : 1));
    const float scale = (max - min) / steps, zero = roundf(fminf(fmaxf(-min / scale, 0), steps));

    tg_composer *to = &node->to;
    tg_value x = tg_compose(to, tg_linear(&(tg_linear_params){1 / scale, zero + 0.5F}), node->in, 1, NULL);
    x = tg_compose(to, tg_floor(), &x, 1, NULL);
    x = tg_compose(to, tg_clip(&(tg_clip_params){0, steps}), &x, 1, NULL);
    return tg_tflite_finish_with(node, tg_linear(&(tg_linear_params){scale, -zero * scale}), &x, 1);
}

/* A value's bucket is the number of boundaries that it is not below. */
tg_status tg_tflite_bucketize(tg_tflite_node *node, tg_error *error)
{
    tg_composer *to = &node->to;
    const tg_flat_vector list = tg_flat_list(node->options, 0, sizeof(float));
    TG_REQUIRE(list.items, "it has no boundaries");
    const tg_tensor_info info = {.type = TG_F32, .rank = 1, .shape = {(int64_t)list.count}};
    tg_value boundaries;
    TG_TRY(tg_graph_borrow_constant(to->graph, &info, list.items, &boundaries, error));

    const tg_ints last = {1, {-1}};
    tg_value x = tg_compose(to, tg_cast(NULL), node->in, 1, &any_f32);
    x = tg_compose(to, tg_expand_dims(&(tg_expand_dims_params){last}), &x, 1, NULL);
    x = tg_compose(to, tg_less(), TG_VALUES(x, boundaries), NULL);
    x = tg_compose(to, tg_logical_not(), &x, 1, NULL);
    x = tg_compose(to, tg_cast(NULL), &x, 1, node->declared);
    return tg_tflite_finish_with(node, tg_sum(&(tg_reduce_params){.axes = last}), &x, 1);
}
