/* The products with an activation that ONNX Runtime's optimizer writes. They are taken apart, and our own passes fuse
 * what our kernels can. */
#include "formats/onnx/operator.h"

enum { RELU, SIGMOID, TANH, HARD_SWISH, LEAKY_RELU, HARD_SIGMOID, CLIP };
#define ACTIVATIONS "activation:<Relu|Sigmoid|Tanh|HardSwish|LeakyRelu|HardSigmoid"

static tg_value activate(tg_onnx_call *call, tg_value x, float first, float second)
{
    switch (tg_onnx_choice(call, "activation")) {
    case RELU: return ONNX_ADD(tg_relu(), x);
    case SIGMOID: return ONNX_ADD(tg_logistic(), x);
    case TANH: return ONNX_ADD(tg_tanh(), x);
    case HARD_SWISH: return ONNX_ADD(tg_hard_swish(), x);
    case LEAKY_RELU: return ONNX_ADD(tg_leaky_relu(&(tg_alpha_params){first}), x);
    case HARD_SIGMOID: return ONNX_ADD(tg_hard_sigmoid(&(tg_linear_params){first, second}), x);
    default: return ONNX_ADD(tg_clip(&(tg_clip_params){first, second}), x);
    }
}

/* The fourth input is added before the activation. */
static tg_value fused_conv(tg_onnx_call *call)
{
    const tg_onnx_attribute *numbers = tg_onnx_find_attribute(call->node, "activation_params");
    const int32_t activation = tg_onnx_choice(call, "activation");
    const size_t needed = activation < LEAKY_RELU ? 0 : activation == LEAKY_RELU ? 1 : 2;
    ONNX_REQUIRE(needed == 0 || (numbers && numbers->count == needed), "activation_params must have %zu values",
                 needed);
    const tg_value sum = tg_onnx_plus(call, tg_onnx_find_op("Conv")->translate(call), input_at(call, 3));
    if (!tg_onnx_find_attribute(call->node, "activation"))
        return sum;
    return activate(call, sum, needed > 0 ? numbers->floats[0] : 0, needed > 1 ? numbers->floats[1] : 0);
}

static tg_value fused_gemm(tg_onnx_call *call)
{
    const float usual = tg_onnx_choice(call, "activation") == LEAKY_RELU ? 0.01F : 0.2F;
    return activate(call, tg_onnx_find_op("Gemm")->translate(call), tg_onnx_float(call, "activation_alpha", usual),
                    tg_onnx_float(call, "activation_beta", 0.5F));
}

static const tg_onnx_op ops[] = {
    {"com.microsoft.FusedConv", fused_conv, .inputs = "xxoo",
     .attributes = TG_ONNX_WINDOW " group:i activation_params:F " ACTIVATIONS "|Clip>"},
    {"com.microsoft.FusedGemm", fused_gemm, .inputs = "xxo",
     .attributes = "alpha:f beta:f transA:i transB:i activation_alpha:f activation_beta:f " ACTIVATIONS ">!"},
};

const tg_onnx_family tg_onnx_fused_ops = {ops, TG_COUNT(ops)};
