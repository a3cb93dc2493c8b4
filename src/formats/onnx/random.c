/* Normal noise, as speech and image generators use it. Each element is a hash of its place, the node's seed and the
 * number of draws so far, so that a session repeats itself once its state is reset, on any number of threads. */
#include <math.h>

#include "formats/onnx/operator.h"

static tg_value word(tg_onnx_call *call, uint32_t bits)
{
    return tg_onnx_constant(call, TG_S32, (tg_ints){0}, &bits);
}

static tg_value high_bits(tg_onnx_call *call, tg_value x, uint32_t shift)
{
    return ONNX_ADD(tg_bitwise_and(), ONNX_ADD(tg_shift_right(), x, word(call, shift)),
                    word(call, UINT32_MAX >> shift));
}

/* MurmurHash3's last step, in which every bit comes to depend on every other. */
static tg_value mixed(tg_onnx_call *call, tg_value x)
{
    x = ONNX_ADD(tg_multiply(NULL), ONNX_ADD(tg_bitwise_xor(), x, high_bits(call, x, 16)), word(call, 0x85ebca6b));
    x = ONNX_ADD(tg_multiply(NULL), ONNX_ADD(tg_bitwise_xor(), x, high_bits(call, x, 13)), word(call, 0xc2b2ae35));
    return ONNX_ADD(tg_bitwise_xor(), x, high_bits(call, x, 16));
}

/* Above 0 and below `width`. */
static tg_value uniform(tg_onnx_call *call, tg_value bits, float width)
{
    const tg_linear_params line = {width * 0x1p-23F, width * 0x1p-24F};
    return ONNX_ADD(tg_linear(&line), tg_onnx_cast(call, high_bits(call, bits, 9), TG_F32));
}

/* By the method of Box and Muller. */
static tg_value random_normal(tg_onnx_call *call)
{
    const bool has_like = call->node->input_count > 0;
    const tg_ints shape = has_like ? tg_onnx_shape(call, call->inputs[0]) : tg_onnx_ints(call, "shape");
    const tg_type type = tg_onnx_type_attribute(call, "dtype", has_like ? input_info(call, 0).type : TG_F32);
    int64_t count = 1;
    for (int32_t axis = 0; axis < shape.count; axis++)
        count = tg_saturating_multiply(count, shape.values[axis]);
    ONNX_SUPPORT(count >= 0 && count <= INT32_MAX, "%" PRId64 " random numbers are too many", count);

    const float seed = tg_onnx_float(call, "seed", 0);
    tg_value key = mixed(call, tg_onnx_constant(call, TG_S32, (tg_ints){0}, &seed));
    key = mixed(call, ONNX_ADD(tg_add(NULL), call->inputs[call->input_count - 1], key));
    const tg_value places = ONNX_ADD(tg_range(), word(call, 0), word(call, (uint32_t)count), word(call, 1));
    const tg_value first = mixed(call, ONNX_ADD(tg_bitwise_xor(), mixed(call, places), key));
    const tg_value second = mixed(call, ONNX_ADD(tg_add(NULL), first, word(call, 0x9e3779b9)));

    const tg_value radius = ONNX_ADD(tg_sqrt(), tg_onnx_times(call, ONNX_ADD(tg_log(), uniform(call, first, 1)), -2));
    const tg_value noise =
        ONNX_ADD(tg_multiply(NULL), radius, ONNX_ADD(tg_cos(), uniform(call, second, 2 * (float)M_PI)));
    const tg_linear_params line = {tg_onnx_float(call, "scale", 1), tg_onnx_float(call, "mean", 0)};
    return tg_onnx_cast(call, tg_onnx_reshape(call, ONNX_ADD(tg_linear(&line), noise), shape), type);
}

#define NORMAL "dtype:T mean:f scale:f seed:f"

static const tg_onnx_op ops[] = {
    {"RandomNormal", random_normal, .inputs = "", .attributes = NORMAL " shape:I!", .traits = TG_ONNX_DRAWS},
    {"RandomNormalLike", random_normal, .inputs = "x", .attributes = NORMAL, .traits = TG_ONNX_DRAWS | TG_ONNX_INERT},
};

const tg_onnx_family tg_onnx_random_ops = {ops, TG_COUNT(ops)};
