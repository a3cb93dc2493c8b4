/* Validation: what it fills in, and the message for each rule that a call can break. */
#include <string.h>

#include "base/sizes.h"
#include "support/check.h"

#define SHAPE(...) .rank = TG_COUNT(((int64_t[]){__VA_ARGS__})), .shape = {__VA_ARGS__}
#define TENSOR(element, ...) ((tg_tensor_info){.type = (element), SHAPE(__VA_ARGS__)})
#define FLOATS(...) TENSOR(TG_F32, __VA_ARGS__)
#define BYTES(...) ((tg_tensor_info){.type = TG_U8, SHAPE(__VA_ARGS__), .quant = {.scale = 0.5F, .zero_point = 9}})

/* Validates an operator on the inputs that are listed, against the `output` and `error` in scope. */
#define VALIDATE(op, ...) \
    tg_op_validate(op, (tg_tensor_info[]){__VA_ARGS__}, TG_COUNT(((tg_tensor_info[]){__VA_ARGS__})), &output, 1, &error)
#define assert_invalid(words, ...) assert_refused(VALIDATE(__VA_ARGS__), TG_INVALID, words)
#define assert_unsupported(words, ...) assert_refused(VALIDATE(__VA_ARGS__), TG_UNSUPPORTED, words)

#define POOL(...) tg_pool(&(tg_pool_params){__VA_ARGS__})
#define CONV(...) tg_conv(&(tg_conv_params){__VA_ARGS__})
#define TRANSPOSED(...) tg_transposed_conv(&(tg_transposed_conv_params){__VA_ARGS__})
#define TO_BATCH(...) tg_space_to_batch(&(tg_space_to_batch_params){__VA_ARGS__})
#define FROM_BATCH(...) tg_batch_to_space(&(tg_batch_to_space_params){__VA_ARGS__})
#define TO_DEPTH(...) tg_space_to_depth(&(tg_space_to_depth_params){__VA_ARGS__})
#define FROM_DEPTH(...) tg_depth_to_space(&(tg_depth_to_space_params){__VA_ARGS__})
#define CONCATENATE(along) tg_concatenate(&(tg_concatenate_params){.axis = (along)})
#define RESIZE(...) tg_resize(&(tg_resize_params){__VA_ARGS__})

static const tg_tensor_info empty = {0};

static void assert_described(const tg_tensor_info *actual, tg_tensor_info expected)
{
    assert_int_equal(actual->type, expected.type);
    assert_int_equal(actual->layout, expected.layout);
    assert_int_equal(actual->rank, expected.rank);
    assert_memory_equal(actual->shape, expected.shape, (size_t)expected.rank * sizeof *expected.shape);
    assert_true(actual->quant.scale == expected.quant.scale);
    assert_int_equal(actual->quant.zero_point, expected.quant.zero_point);
}

static void every_operator_describes_itself(void **state)
{
    (void)state;
    static const size_t sizes[] = {sizeof(bool), sizeof(int32_t), sizeof(float), sizeof(int32_t), sizeof(tg_ints)};
    size_t count = 0;
    for (const tg_op_info *info; (info = tg_op_info_at(count)); count++) {
        for (size_t earlier = 0; earlier < count; earlier++) {
            assert_int_not_equal(tg_op_info_at(earlier)->kind, info->kind);
            assert_string_not_equal(tg_op_info_at(earlier)->name, info->name);
        }
        assert_in_range(info->params_size, 0, 512);
        for (const tg_param_info *param = info->params; param && param->name; param++) {
            assert_in_range(param->offset + param->count * sizes[param->type], 1, info->params_size);
            assert_int_equal(param->choices != NULL, param->type == TG_PARAM_ENUM);
        }
    }
    assert_true(count > 100);
}

static void calls_are_checked(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty;
    assert_unsupported("0x7777 is not a kind of operator", tg_op_of((tg_op_kind)0x7777, NULL, 0), FLOATS(1));
    assert_invalid("add: has 1 inputs, but needs at least 2", tg_add(NULL), FLOATS(1));
    assert_invalid("relu: has 2 inputs, but takes at most 1", tg_relu(), FLOATS(1), FLOATS(1));
    assert_invalid("input 1 is absent", tg_add(NULL), FLOATS(1), empty);
    assert_invalid("input 0: shape [2, ?] is open", tg_relu(), FLOATS(2, TG_ANY_SIZE));
    assert_invalid("input 0: size -5 of axis 0 is negative", tg_relu(), FLOATS(-5));
    assert_invalid("(the axes) decide the output, and are not known", tg_sum(NULL), FLOATS(2), TENSOR(TG_S32, 1));
    assert_invalid("axes has 9 values", tg_sum(&(tg_reduce_params){.axes = {.count = 9}}), FLOATS(2));
    assert_refused(tg_op_validate(tg_relu(), NULL, 1, &output, 1, &error), TG_INVALID, "the inputs are NULL");
    assert_refused(tg_op_validate(tg_relu(), &FLOATS(1), 1, NULL, 0, &error), TG_INVALID, "has 0 outputs");
    assert_int_equal(tg_op_validate(tg_add(NULL), &FLOATS(1), 1, &output, 1, NULL), TG_INVALID);

    tg_gelu_params gelu;
    memset(&gelu, 7, sizeof gelu);
    assert_invalid("approximate is 7, neither true nor false", tg_gelu(&gelu), FLOATS(1));
}

static void parameter_structs_can_grow(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty;
    const tg_top_k_params params[2] = {{.k = 2, .axis = 0}};
    assert_unsupported("but this library knows only", tg_op_of(TG_OP_TOP_K, params, sizeof params), FLOATS(3, 5));
    assert_ok(VALIDATE(tg_op_of(TG_OP_TOP_K, params, sizeof params->k), FLOATS(3, 5)));
    assert_described(&output, FLOATS(3, 2));
}

/* The same image with its channels first. */
static tg_tensor_info planar(tg_tensor_info image)
{
    const int64_t *shape = image.shape;
    image.layout = TG_NCHW;
    return tg_shaped(image, 4, (int64_t[]){shape[0], shape[3], shape[1], shape[2]});
}

/* An empty output inherits all but its shape. A given one must be that very description. */
static void assert_inherits(tg_op op, tg_tensor_info input, tg_tensor_info expected)
{
    tg_error error;
    tg_tensor_info output = empty;
    assert_ok(VALIDATE(op, input));
    assert_described(&output, expected);
    assert_ok(VALIDATE(op, input));

    output.shape[2]++;
    assert_invalid("output 0 is declared with shape", op, input);
    output = expected;
    output.layout = expected.layout == TG_NHWC ? TG_NCHW : TG_NHWC;
    assert_invalid("output 0 is declared with layout", op, input);
    output = expected;
    output.type = TG_S8;
    assert_invalid("declared with type int8 (scale 0.5, zero point 9), but has type uint8", op, input);
    output = expected;
    output.quant.scale = 0.25F;
    assert_invalid("quantization of uint8 (scale 0.25, zero point 9), but has that of uint8 (scale 0.5", op, input);
    output = expected;
    output.quant.zero_point = 0;
    assert_invalid("quantization of uint8 (scale 0.5, zero point 0), but has that of", op, input);
    output.quant = (tg_quantization){0};
    assert_invalid("quantization of uint8, but has that of", op, input);
}

static void space_operators_inherit_their_input(void **state)
{
    (void)state;
    const struct {
        tg_op op;
        tg_tensor_info input, output;
    } cases[] = {
        {TO_BATCH(.block = {3, 2}, .padding = {.top = 1, .left = 2}), BYTES(1, 5, 2, 8), BYTES(6, 2, 2, 8)},
        {FROM_BATCH(.block = {3, 2}, .crop = {1, 0, 2, 3}), BYTES(12, 5, 3, 8), BYTES(2, 14, 1, 8)},
        {TO_DEPTH(.block = 2), BYTES(1, 6, 4, 3), BYTES(1, 3, 2, 12)},
        {FROM_DEPTH(.block = 3, .order = TG_DEPTH_CRD), BYTES(2, 1, 4, 18), BYTES(2, 3, 12, 2)},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        assert_inherits(cases[i].op, cases[i].input, cases[i].output);
        assert_inherits(cases[i].op, planar(cases[i].input), planar(cases[i].output));
    }
}

static void check_space_rules(tg_tensor_info image)
{
    tg_error error;
    tg_tensor_info output = empty;
    assert_invalid("space_to_batch: block height 0 is less than 1", TO_BATCH(.block = {0, 1}), image);
    assert_invalid("block width -2 is less than 1", TO_BATCH(.block = {1, -2}), image);
    assert_invalid("padding -1 of the height is negative", TO_BATCH(.block = {1, 1}, .padding.bottom = -1), image);
    assert_invalid("padding -3 of the width is negative", TO_BATCH(.block = {1, 1}, .padding.left = -3), image);
    assert_invalid("padded height 7 is not a multiple of block height 2", TO_BATCH(.block = {2, 1}, .padding.top = 1),
                   image);
    assert_invalid("padded width 4 is not a multiple of block width 3", TO_BATCH(.block = {3, 3}), image);

    assert_invalid("batch_to_space: block height -1 is less than 1", FROM_BATCH(.block = {-1, 1}), image);
    assert_invalid("block width 0 is less than 1", FROM_BATCH(.block = {1, 0}), image);
    assert_invalid("batch 6 is not a multiple of the block's 4 cells", FROM_BATCH(.block = {2, 2}), image);
    assert_invalid("crop -1 of the width is negative", FROM_BATCH(.block = {1, 2}, .crop.right = -1), image);
    assert_invalid("a crop of 10 and 8 leaves nothing of height 18", FROM_BATCH(.block = {3, 2}, .crop = {10, 8}),
                   image);
    assert_invalid("a crop of 0 and 9 leaves nothing of width 8", FROM_BATCH(.block = {3, 2}, .crop.right = 9), image);

    assert_invalid("space_to_depth: block 0 is less than 1", TO_DEPTH(.block = 0), image);
    assert_invalid("height 6 is not a multiple of block 4", TO_DEPTH(.block = 4), image);
    assert_invalid("width 4 is not a multiple of block 3", TO_DEPTH(.block = 3), image);
    assert_invalid("depth_to_space: block -2 is less than 1", FROM_DEPTH(.block = -2), image);
    assert_invalid("10 channels are not a multiple of the block's 4 cells", FROM_DEPTH(.block = 2), image);
    assert_invalid("order is 2, which is none of its 2 choices", FROM_DEPTH(.block = 1, .order = (tg_depth_order)2),
                   image);
}

static void space_operators_keep_their_rules(void **state)
{
    (void)state;
    const tg_tensor_info image = FLOATS(6, 6, 4, 10);
    check_space_rules(image);
    check_space_rules(planar(image));

    tg_error error;
    tg_tensor_info output = empty;
    assert_invalid("has shape [4, 4], but must have rank 3 to 4", TO_BATCH(.block = {1, 1}), FLOATS(4, 4));
    assert_invalid("must have rank 3 to 4", FROM_BATCH(.block = {1, 1}), FLOATS(1, 1, 1, 1, 1));
    assert_invalid("has shape [4, 4, 4], but must have rank 4", TO_DEPTH(.block = 2), FLOATS(4, 4, 4));
    assert_invalid("rank 3 has no width for a block or padding", TO_BATCH(.block = {2, 2}), FLOATS(4, 4, 4));
    assert_invalid("rank 3 has no width for a block or crop", FROM_BATCH(.block = {2}, .crop.left = 1),
                   FLOATS(4, 4, 4));
    assert_invalid("(the block) decide the output", tg_space_to_batch(NULL), image, TENSOR(TG_S32, 2));
}

static void concatenation_keeps_its_rules(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty, per_channel = TENSOR(TG_S8, 2, 2);
    per_channel.quant = (tg_quantization){.scales = (float[]){1, 2}, .axis = 1};
    assert_invalid("concatenate: axis 2 is out of range for rank 2", CONCATENATE(2), FLOATS(2, 3), FLOATS(2, 3));
    assert_invalid("input 1 has rank 1, but input 0 has rank 2", CONCATENATE(0), FLOATS(2, 3), FLOATS(3));
    assert_invalid("input 2 has size 4 on axis 1, but input 0 has size 3", CONCATENATE(0), FLOATS(2, 3), FLOATS(5, 3),
                   FLOATS(2, 4));
    assert_invalid("input 1 is absent", CONCATENATE(0), FLOATS(2), empty, FLOATS(2));
    assert_invalid("input 1 is int32, but the output is float32", CONCATENATE(0), FLOATS(2), TENSOR(TG_S32, 2));
    assert_invalid("input 1 is uint8, but the output is uint8 (scale 0.5", CONCATENATE(0), BYTES(2), TENSOR(TG_U8, 2));
    assert_unsupported("so the output needs a quantization of its own", CONCATENATE(1), per_channel, per_channel);
    output = FLOATS(2, 7);
    assert_invalid("declared with shape [2, 7], but has shape [2, 6]", CONCATENATE(-1), FLOATS(2, 3), FLOATS(2, 3));
}

static void a_pool_fills_in_what_is_open(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty, planes = BYTES(2, 3, 8, 6), expected = BYTES(2, 3, 4, 2);
    planes.layout = expected.layout = TG_NCHW;
    assert_ok(VALIDATE(POOL(.window = {2, 3}, .stride = {2, 3}), planes));
    assert_described(&output, expected);
    assert_ok(VALIDATE(POOL(.window = {2, 3}, .stride = {2, 3}), planes));

    output = tg_qasymm8_signed(0.25F, -3);
    assert_ok(VALIDATE(POOL(.method = TG_POOL_AVERAGE, .global = true), BYTES(2, 8, 6, 3)));
    assert_described(&output, tg_shaped(tg_qasymm8_signed(0.25F, -3), 4, (int64_t[]){2, 1, 1, 3}));

    output = FLOATS(TG_ANY_SIZE, 3, TG_ANY_SIZE, 3);
    assert_ok(
        VALIDATE(POOL(.window = {5, 5}, .stride = {3, 2}, .padding_rule = TG_PADDING_SAME_UPPER), FLOATS(2, 8, 7, 3)));
    assert_described(&output, FLOATS(2, 3, 4, 3));
}

static int64_t pooled_length(int64_t length, tg_pool_rounding rounding)
{
    tg_error error;
    tg_tensor_info output = empty;
    assert_ok(
        VALIDATE(POOL(.window = {2}, .stride = {3}, .padding = {1, 1}, .rounding = rounding), FLOATS(1, length, 1)));
    return output.shape[1];
}

static void rounding_decides_the_last_window(void **state)
{
    (void)state;
    assert_int_equal(pooled_length(5, TG_POOL_FLOOR), 2);
    assert_int_equal(pooled_length(5, TG_POOL_CEIL), 2);
    assert_int_equal(pooled_length(5, TG_POOL_CEIL_KEEP), 3);
    assert_int_equal(pooled_length(6, TG_POOL_CEIL), 3);
}

static void a_given_output_is_checked_exactly(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = BYTES(1, 3, 4, 2);
    assert_invalid("pool: output 0 is declared with shape [1, 3, 4, 2], but has shape [1, 3, 3, 2]",
                   POOL(.window = {2, 2}), BYTES(1, 4, 4, 2));
    assert_described(&output, BYTES(1, 3, 4, 2));
    output.layout = TG_NCHW;
    assert_invalid("declared with layout NCHW, but has layout NHWC", POOL(.window = {2, 1}), BYTES(1, 4, 4, 2));
    output = TENSOR(TG_U8, 1, 3, 3, 2);
    assert_invalid("but has that of uint8 (scale 0.5, zero point 9)", POOL(.window = {2, 2}), BYTES(1, 4, 4, 2));
    output = TENSOR(TG_BOOL, 1, 3, 3, 2);
    assert_unsupported("the output is bool", POOL(.window = {2, 2}), BYTES(1, 4, 4, 2));
    output = FLOATS(4);
    assert_invalid("declared with type float32, but has type bool", tg_less(), FLOATS(4), FLOATS(4));
}

static void pools_keep_their_rules(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty, per_channel = TENSOR(TG_S8, 1, 4, 4, 1);
    const tg_tensor_info image = FLOATS(1, 4, 5, 2);
    per_channel.quant = (tg_quantization){.scales = &(float){1}, .axis = 3};
    assert_unsupported("pool: the input is int32, but must be float32", POOL(.global = true),
                       TENSOR(TG_S32, 1, 4, 4, 2));
    assert_unsupported("the input is int8 (scales along axis 3)", POOL(.global = true), per_channel);
    assert_invalid("has shape [4, 4], but must have rank 3 to 5", POOL(.global = true), FLOATS(4, 4));
    assert_invalid("method is 9, which is none of its 4 choices", POOL(.method = (tg_pool_method)9), image);
    assert_invalid("the window's height 0 is not positive", tg_pool(NULL), image);
    assert_invalid("the window's width -2 is not positive", POOL(.window = {2, -2}), image);
    assert_invalid("the window's height 0 is not positive", POOL(.global = true), FLOATS(1, 0, 5, 2));
    assert_invalid("stride -1 along the width is negative", POOL(.window = {2, 2}, .stride = {1, -1}), image);
    assert_invalid("dilation -3 along the height is negative", POOL(.window = {2, 2}, .dilation = {-3, 1}), image);
    assert_invalid("padding -1 along the width is negative", POOL(.window = {2, 2}, .padding = {0, 0, 0, -1}), image);
    assert_invalid("padding of 1 and 0 along the height is given beside a rule",
                   POOL(.window = {2, 2}, .padding = {1}, .padding_rule = TG_PADDING_SAME_LOWER), image);
    assert_invalid("a window that spans 7 does not fit in the padded width 6",
                   POOL(.window = {2, 4}, .dilation = {1, 2}, .padding = {0, 0, 1, 0}), image);
    assert_invalid("a window of 3 is given for spatial axis 2", POOL(.window = {2, 2, 3}), image);
    assert_invalid("is given for spatial axis 2, which an input of shape [1, 4, 5, 2] lacks",
                   POOL(.window = {2, 2}, .stride = {1, 1, 2}), image);
    assert_unsupported("of 2147483647 along the height is above the limit",
                       POOL(.window = {2, 2}, .padding = {INT32_MAX}), image);
    assert_invalid("power -1 is negative", POOL(.method = TG_POOL_NORM, .global = true, .power = -1), image);
    assert_invalid("minimum 6 is not at or below its maximum 0", POOL(.global = true, .activation = {6, 0}), image);
}

static void indices_keep_their_rules(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info outputs[2] = {0}, output = empty;
    const tg_tensor_info image = FLOATS(1, 40, 5, 2);
    assert_refused(tg_op_validate(POOL(.method = TG_POOL_L2, .global = true), &image, 1, outputs, 2, &error),
                   TG_INVALID, "only a max pool has indices");
    outputs[1] = (tg_tensor_info){.type = TG_F32, .rank = TG_ANY_RANK};
    assert_refused(tg_op_validate(POOL(.global = true), &image, 1, outputs, 2, &error), TG_UNSUPPORTED,
                   "the output of indices is float32");
    outputs[1].type = TG_U8;
    assert_refused(tg_op_validate(POOL(.global = true), &image, 1, outputs, 2, &error), TG_INVALID,
                   "index 399 does not fit in uint8");

    const tg_pool_params params = {.window = {2, 2}};
    assert_invalid("the values have shape [1, 40, 5, 2], but the indices [3]", tg_max_unpool(&params), image,
                   TENSOR(TG_S64, 3));
    assert_invalid("a global pool does not say", tg_max_unpool(&(tg_pool_params){.global = true}), image,
                   TENSOR(TG_S64, 1, 40, 5, 2));
}

static void convolutions_keep_their_rules(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty, by_input = TENSOR(TG_S8, 4, 1, 1, 2);
    const tg_tensor_info x = FLOATS(1, 5, 5, 6), weights = FLOATS(4, 3, 3, 6);
    by_input.quant = (tg_quantization){.scales = (float[]){1, 2}, .axis = 3};
    assert_invalid("has shape [4, 6], but must have rank 4", tg_conv(NULL), x, FLOATS(4, 6));
    assert_invalid("the weights read 6 channels, but the input has 3 in each of 2 groups", CONV(.groups = 2), x,
                   weights);
    assert_invalid("6 input and 4 output channels do not divide into 3 groups", CONV(.groups = 3), x, weights);
    assert_invalid("groups -1 is negative", CONV(.groups = -1), x, weights);
    assert_invalid("the bias has shape [5], but there are 4 output channels", tg_conv(NULL), x, weights, FLOATS(5));
    assert_invalid("spans 7 does not fit in the padded height 5", CONV(.dilation = {3, 1}), x, weights);
    assert_unsupported("the weights are float32, but with an input of uint8", tg_conv(NULL), BYTES(1, 5, 5, 6),
                       weights);
    assert_invalid("the bias is float32", tg_conv(NULL), BYTES(1, 5, 5, 6), BYTES(4, 1, 1, 6), FLOATS(4));
    assert_unsupported("quantized along axis 3", tg_conv(NULL), BYTES(1, 5, 5, 2), by_input);
    assert_invalid("first axis must have size 1", tg_depthwise_conv(NULL), x, weights);
    assert_invalid("the weights' 8 channels are not a multiple of the input's 6", tg_depthwise_conv(NULL), x,
                   FLOATS(1, 3, 3, 8));
    assert_invalid("padding of 4 and 3 leaves nothing of height 7", TRANSPOSED(.padding = {4, 3}), x, weights);
    assert_unsupported("the product of the strides, 40000", TRANSPOSED(.stride = {200, 200}), x, weights);
}

static void products_keep_their_rules(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty;
    assert_invalid("shape [2, 6] does not make rows of the weights' depth 4", tg_fully_connected(NULL), FLOATS(2, 6),
                   FLOATS(3, 4));
    assert_invalid("have depths 6 and 5", tg_matmul(NULL), FLOATS(2, 6), FLOATS(5, 6));
    assert_invalid("shapes [2] and [3] do not broadcast", tg_matmul(NULL), FLOATS(2, 1, 1), FLOATS(3, 1, 1));
    assert_invalid("c has shape [3], which does not broadcast to [3, 4]", tg_gemm(NULL), FLOATS(3, 2), FLOATS(2, 4),
                   FLOATS(3));
    assert_unsupported("alpha and beta are 2 and 1", tg_gemm(&(tg_gemm_params){.alpha = 2, .beta = 1}), BYTES(3, 2),
                       BYTES(2, 4));
    output = (tg_tensor_info){.type = TG_S32, .rank = TG_ANY_RANK, .quant = {.scale = 1}};
    assert_invalid("the input's times the weights', 0.25", tg_matmul(NULL), BYTES(3, 2), BYTES(2, 4));
}

static void resizing_keeps_its_rules(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty;
    const tg_tensor_info x = FLOATS(1, 4, 4, 2);
    assert_invalid("but has neither", tg_resize(NULL), x);
    assert_invalid("but has both", RESIZE(.size = {2, {3, 3}}, .scale = {2, 2}), x);
    assert_invalid("3 sizes or scales do not suit", RESIZE(.size = {3, {3, 3, 3}}), x);
    assert_invalid("size -3 is negative", RESIZE(.size = {2, {3, -3}}), x);
    assert_invalid("scale -2 is not positive", RESIZE(.scale = {2, -2}), x);
    assert_invalid("axis 1 is named twice", RESIZE(.scale = {2, 2}, .axes = {2, {1, -3}}), x);
    assert_invalid("axis 1 is empty, so it cannot be resized to 3", RESIZE(.size = {2, {3, 3}}), FLOATS(1, 0, 4, 2));
    assert_unsupported("size 4000000000 is above the limit", RESIZE(.scale = {1e9F, 1}), x);
    assert_unsupported("the input is int32", RESIZE(.method = TG_RESIZE_LINEAR, .scale = {2}), TENSOR(TG_S32, 3));
}

static void other_operators_keep_their_rules(void **state)
{
    (void)state;
    tg_error error;
    tg_tensor_info output = empty;
    const tg_tensor_info x = FLOATS(2, 3, 4);
    assert_invalid("axis -4 is out of range for rank 3", tg_mean(&(tg_reduce_params){.axes = {1, {-4}}}), x);
    assert_invalid("axis 0 is empty", tg_arg_max(NULL), FLOATS(0, 2));
    assert_invalid("k is 5, but axis 2 has 4 values", tg_top_k(&(tg_top_k_params){.k = 5, .axis = -1}), x);
    assert_unsupported("the input is float32, but must be bool", tg_any(NULL), x);
    assert_invalid("shapes [2, 3, 4] and [3] do not broadcast", tg_multiply(NULL), x, FLOATS(3));
    assert_invalid("types int32 and int64 do not match", tg_add(NULL), TENSOR(TG_S32, 1), TENSOR(TG_S64, 1));
    assert_unsupported("the first input is float64", tg_add(NULL), TENSOR(TG_F64, 1), TENSOR(TG_F64, 1));
    assert_unsupported("the condition is float32", tg_select(), x, x, x);
    assert_invalid("a bound has shape [2]", tg_clip(NULL), x, FLOATS(2));
    assert_invalid("beta inf is not finite", tg_softmax(&(tg_softmax_params){.beta = INFINITY}), x);
    assert_invalid("input 2 has shape [3], but there are 4 channels", tg_batch_norm(NULL), x, FLOATS(4), FLOATS(3));
    assert_invalid("4 channels do not divide into 3 groups", tg_group_norm(&(tg_group_norm_params){.groups = 3}), x);
    assert_invalid("epsilon -1 is negative", tg_layer_norm(&(tg_layer_norm_params){.epsilon = -1}), x);
    assert_invalid("must give its type and quantization", tg_quantize(NULL), x);
    assert_invalid("must be one value or have shape [2]", tg_quantize(NULL), x, FLOATS(3));
    assert_invalid("must give its type", tg_cast(NULL), x);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_describes_itself),
        cmocka_unit_test(calls_are_checked),
        cmocka_unit_test(parameter_structs_can_grow),
        cmocka_unit_test(a_pool_fills_in_what_is_open),
        cmocka_unit_test(rounding_decides_the_last_window),
        cmocka_unit_test(a_given_output_is_checked_exactly),
        cmocka_unit_test(pools_keep_their_rules),
        cmocka_unit_test(indices_keep_their_rules),
        cmocka_unit_test(convolutions_keep_their_rules),
        cmocka_unit_test(products_keep_their_rules),
        cmocka_unit_test(space_operators_inherit_their_input),
        cmocka_unit_test(space_operators_keep_their_rules),
        cmocka_unit_test(concatenation_keeps_its_rules),
        cmocka_unit_test(resizing_keeps_its_rules),
        cmocka_unit_test(other_operators_keep_their_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
