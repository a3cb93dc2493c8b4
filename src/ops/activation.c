/* Activation functions. */
#include "ops/define.h"
#include "ops/functions.h"

enum { INPUT, LOWER_BOUND, UPPER_BOUND, SLOPE = 1 };

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *x = &call->inputs[INPUT];
    TG_TRY(tg_check_class(x, TG_REALS, "the input", error));
    if (call->kind == TG_OP_LOGISTIC)
        tg_suggest_range(x, 0, 1, outputs);
    if (call->kind == TG_OP_TANH)
        tg_suggest_range(x, -1, 2, outputs);
    if (call->kind == TG_OP_CELU)
        TG_REQUIRE(((const tg_alpha_params *)call->params)->alpha != 0, "alpha is 0");
    return tg_describe_like(x, outputs, error);
}

static int32_t positive_part(tg_map_builder *map, int32_t x)
{
    return tg_map_clamp(map, x, (tg_bounds){0, INFINITY});
}

static int32_t weighted_sum(tg_map_builder *map, int32_t a, float a_weight, int32_t b, float b_weight)
{
    return tg_map_add(
        map,
        (tg_map_instruction){.opcode = TG_MAP_WEIGHTED_SUM, .type = TG_F32, .a = a, .b = b, .k = {a_weight, b_weight}});
}

static int32_t exponential_linear(tg_map_builder *map, int32_t x, const tg_elu_params *p)
{
    const tg_map_instruction elu = {.opcode = TG_MAP_ELU, .type = TG_F32, .a = x, .k = {p->alpha}};
    return tg_map_scale(map, tg_map_add(map, elu), p->gamma);
}

/* x < 0 ? alpha * (exp(x / alpha) - 1) : x, where alpha may be negative. */
static int32_t continuous_exponential(tg_map_builder *map, int32_t x, float alpha)
{
    const int32_t exponent = tg_map_scale(map, tg_map_clamp(map, x, (tg_bounds){-INFINITY, 0}), 1 / alpha);
    const int32_t curve = tg_map_with(map, TG_MAP_SUBTRACT, tg_map_unary(map, TG_MAP_EXP, exponent), 1);
    return weighted_sum(map, curve, alpha, positive_part(map, x), 1);
}

/* x * logistic(gate) */
static int32_t gated(tg_map_builder *map, int32_t x, int32_t gate)
{
    return tg_map_binary(map, TG_MAP_MULTIPLY, x, tg_map_unary(map, TG_MAP_LOGISTIC, gate));
}

/* max(x, 0) + log1p(exp(-|x|)), which cannot overflow. */
static int32_t softplus(tg_map_builder *map, int32_t x)
{
    const int32_t exponent = tg_map_unary(map, TG_MAP_NEGATE, tg_map_unary(map, TG_MAP_ABS, x));
    const int32_t excess = tg_map_log1p(map, tg_map_unary(map, TG_MAP_EXP, exponent));
    return tg_map_binary(map, TG_MAP_ADD, positive_part(map, x), excess);
}

/* 0 where `measure` is at or below the threshold, and elsewhere `value`. */
static int32_t zero_up_to(tg_map_builder *map, int32_t measure, float threshold, int32_t value)
{
    const int32_t small = tg_map_with(map, TG_MAP_LESS_EQUAL, measure, threshold);
    return tg_map_ternary(map, TG_MAP_SELECT, small, tg_map_float(map, 0), value);
}

/* With e = exp(x) and n = e * (e + 2), tanh(log(1 + e)) is n / (n + 2), which is 1 long before n overflows. */
static int32_t mish(tg_map_builder *map, int32_t x)
{
    const int32_t e = tg_map_unary(map, TG_MAP_EXP, tg_map_clamp(map, x, (tg_bounds){-INFINITY, 20}));
    const int32_t n = tg_map_binary(map, TG_MAP_MULTIPLY, e, tg_map_with(map, TG_MAP_ADD, e, 2));
    const int32_t gate = tg_map_binary(map, TG_MAP_DIVIDE, n, tg_map_with(map, TG_MAP_ADD, n, 2));
    return tg_map_binary(map, TG_MAP_MULTIPLY, x, gate);
}

static int32_t shrink(tg_map_builder *map, int32_t x, const tg_shrink_params *p)
{
    const int32_t moved = weighted_sum(map, tg_map_unary(map, TG_MAP_SIGN, x), -p->bias, x, 1);
    return zero_up_to(map, tg_map_unary(map, TG_MAP_ABS, x), p->threshold, moved);
}

static int32_t apply(tg_map_builder *map, const tg_op_call *call, int32_t x)
{
    const tg_alpha_params *one = call->params;
    const tg_linear_params *line = call->params;
    const tg_gelu_params *gelu = call->params;
    switch (call->kind) {
    case TG_OP_LEAKY_RELU: return tg_map_with(map, TG_MAP_PRELU, x, one->alpha);
    case TG_OP_THRESHOLDED_RELU: return zero_up_to(map, x, one->alpha, x);
    case TG_OP_ELU: return exponential_linear(map, x, call->params);
    case TG_OP_CELU: return continuous_exponential(map, x, one->alpha);
    case TG_OP_GELU: return tg_map_unary(map, gelu->approximate ? TG_MAP_GELU_BY_TANH : TG_MAP_GELU, x);
    case TG_OP_LOGISTIC: return tg_map_unary(map, TG_MAP_LOGISTIC, x);
    case TG_OP_TANH: return tg_map_unary(map, TG_MAP_TANH, x);
    case TG_OP_SOFTPLUS: return softplus(map, x);
    case TG_OP_SOFTSIGN:
        return tg_map_binary(map, TG_MAP_DIVIDE, x, tg_map_with(map, TG_MAP_ADD, tg_map_unary(map, TG_MAP_ABS, x), 1));
    case TG_OP_SWISH: return gated(map, x, tg_map_scale(map, x, one->alpha));
    case TG_OP_HARD_SWISH: return tg_map_unary(map, TG_MAP_HARD_SWISH, x);
    case TG_OP_MISH: return mish(map, x);
    case TG_OP_LINEAR: return tg_map_with(map, TG_MAP_ADD, tg_map_scale(map, x, line->alpha), line->beta);
    case TG_OP_HARD_SIGMOID:
        return tg_map_add(map,
                          (tg_map_instruction){
                              .opcode = TG_MAP_HARD_SIGMOID, .type = TG_F32, .a = x, .k = {line->alpha, line->beta}});
    default: return shrink(map, x, call->params);
    }
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_map_builder map = {.builder = builder};
    tg_map_finish(&map, apply(&map, call, tg_map_load_real(&map, inputs)), outputs);
}

static tg_status describe_clip(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *x = &call->inputs[INPUT];
    TG_TRY(tg_check_class(x, TG_REALS | TG_INTEGERS, "the input", error));
    if (call->kind == TG_OP_CLIP) {
        const tg_clip_params *p = call->params;
        TG_REQUIRE(!isnan(p->min) && !isnan(p->max), "the bounds %g and %g are not both numbers", p->min, p->max);
    }
    for (int32_t i = LOWER_BOUND; i <= UPPER_BOUND; i++) {
        if (!tg_has_input(call, i))
            continue;
        const tg_tensor_info *bound = &call->inputs[i];
        TG_TRY(tg_check_class(bound, tg_class_of(x) == TG_INTEGERS ? TG_INTEGERS : TG_REALS, "a bound", error));
        TG_REQUIRE(tg_tensor_elements(bound) == 1, "a bound has shape %s, but must be one value",
                   tg_shape_text(bound).text);
    }
    return tg_describe_like(x, outputs, error);
}

/* Reads a bound that is an input, if it is a constant that a float holds exactly. */
static bool read_bound(const tg_builder *builder, const tg_view *view, float *bound)
{
    if (!tg_view_is_present(view))
        return true;
    const void *data = tg_program_constant(builder->program, view);
    if (!data || !tg_type_is_float(view->info.type) || isnan(tg_read_real(view->info.type, data, 0)))
        return false;
    *bound = (float)tg_read_real(view->info.type, data, 0);
    return true;
}

static int32_t apply_bound(tg_map_builder *map, tg_map_opcode opcode, int32_t x, const tg_view *view, float bound)
{
    if (!tg_view_is_present(view))
        return tg_map_clamp(map, x,
                            opcode == TG_MAP_MAX ? (tg_bounds){bound, INFINITY} : (tg_bounds){-INFINITY, bound});
    const tg_view scalar = tg_build_reshape(map->builder, view, 0, NULL);
    return tg_map_binary(map, opcode, x,
                         tg_map_convert(map, tg_map_load_value(map, &scalar), map->instructions[x].type));
}

static void lower_clip(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_view low = tg_optional_view(call, inputs, LOWER_BOUND), high = tg_optional_view(call, inputs, UPPER_BOUND);
    tg_clip_params p = call->kind == TG_OP_CLIP ? *(const tg_clip_params *)call->params : (tg_clip_params){0, INFINITY};
    tg_map_builder map = {.builder = builder};
    if (tg_class_of(&inputs->info) != TG_INTEGERS && read_bound(builder, &low, &p.min) &&
        read_bound(builder, &high, &p.max)) {
        /* Bounds on a store are what the step that made the input can take over. */
        const float ratio = tg_scale_at(&inputs->info, 0) / tg_scale_at(&outputs->info, 0);
        const tg_bounds bounds = tg_stored_bounds((tg_bounds){fminf(p.min, p.max), p.max}, &outputs->info);
        tg_map_finish_centred(&map, tg_map_scale(&map, tg_map_load(&map, inputs, TG_F32), ratio), bounds, outputs);
        return;
    }
    const int32_t raised = apply_bound(&map, TG_MAP_MAX, tg_map_load_value(&map, inputs), &low, p.min);
    const int32_t clipped = apply_bound(&map, TG_MAP_MIN, raised, &high, p.max);
    *outputs = tg_map_output(&map, &outputs->info);
    if (tg_class_of(&inputs->info) == TG_INTEGERS)
        tg_map_store(&map, clipped, TG_UNBOUNDED, outputs);
    else
        tg_map_store_real(&map, clipped, outputs);
}

static tg_status describe_prelu(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    tg_tensor_info both = call->inputs[INPUT];
    TG_TRY(tg_check_class(&both, TG_REALS, "the input", error));
    TG_TRY(tg_check_class(&call->inputs[SLOPE], TG_ANY_REALS, "alpha", error));
    TG_TRY(tg_broadcast_shape(&both, &call->inputs[SLOPE], error));
    return tg_describe_like(&both, outputs, error);
}

static void lower_prelu(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const float ratio = tg_scale_at(&call->inputs[INPUT], 0) / tg_scale_at(&outputs->info, 0);
    tg_map_builder map = {.builder = builder};
    const int32_t x = tg_map_scale(&map, tg_map_load(&map, &inputs[INPUT], TG_F32), ratio);
    const int32_t slope = tg_map_load_real(&map, &inputs[SLOPE]);
    tg_map_finish_centred(&map, tg_map_binary(&map, TG_MAP_PRELU, x, slope), TG_UNBOUNDED, outputs);
}

static const tg_param_info clip_fields[] = {
    TG_FLOAT_FIELD(tg_clip_params, min), TG_FLOAT_FIELD(tg_clip_params, max), {0}};
static const tg_param_info alpha_fields[] = {TG_FLOAT_FIELD(tg_alpha_params, alpha), {0}};
static const tg_param_info elu_fields[] = {
    TG_FLOAT_FIELD(tg_elu_params, alpha), TG_FLOAT_FIELD(tg_elu_params, gamma), {0}};
static const tg_param_info gelu_fields[] = {TG_BOOL_FIELD(tg_gelu_params, approximate), {0}};
static const tg_param_info linear_fields[] = {
    TG_FLOAT_FIELD(tg_linear_params, alpha), TG_FLOAT_FIELD(tg_linear_params, beta), {0}};
static const tg_param_info shrink_fields[] = {
    TG_FLOAT_FIELD(tg_shrink_params, threshold), TG_FLOAT_FIELD(tg_shrink_params, bias), {0}};

static const tg_alpha_params alpha_one = {1}, alpha_leak = {0.01F};

#define FUNCTION(...)                                                                                       \
    .info = {__VA_ARGS__, .types = TG_REAL_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)}, .describe = describe, \
    .lower = lower
#define ALPHA(usual) TG_PARAMS(tg_alpha_params, alpha_fields), .defaults = &(usual)
#define LINE(usual) TG_PARAMS(tg_linear_params, linear_fields), .defaults = &(usual)

static const tg_op_def ops[] = {
    {.info = {TG_OP_RELU, "relu", TG_NUMBER_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_clip,
     .lower = lower_clip},
    {.info = {TG_OP_CLIP, "clip", TG_NUMBER_WORDS, TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_clip_params, clip_fields), .defaults = &tg_clip_defaults},
     .describe = describe_clip,
     .lower = lower_clip},
    {FUNCTION(TG_OP_LEAKY_RELU, "leaky_relu", ALPHA(alpha_leak))},
    {.info = {TG_OP_PRELU, "prelu", TG_REAL_WORDS, TG_INPUTS(2, 2), TG_OUTPUTS(1, 1)},
     .describe = describe_prelu,
     .lower = lower_prelu},
    {FUNCTION(TG_OP_THRESHOLDED_RELU, "thresholded_relu", ALPHA(alpha_one))},
    {FUNCTION(TG_OP_ELU, "elu", TG_PARAMS(tg_elu_params, elu_fields), .defaults = &tg_elu_defaults)},
    {FUNCTION(TG_OP_CELU, "celu", ALPHA(alpha_one))},
    {FUNCTION(TG_OP_GELU, "gelu", TG_PARAMS(tg_gelu_params, gelu_fields))},
    {FUNCTION(TG_OP_LOGISTIC, "logistic")},
    {FUNCTION(TG_OP_TANH, "tanh")},
    {FUNCTION(TG_OP_SOFTPLUS, "softplus")},
    {FUNCTION(TG_OP_SOFTSIGN, "softsign")},
    {FUNCTION(TG_OP_SWISH, "swish", ALPHA(alpha_one))},
    {FUNCTION(TG_OP_HARD_SWISH, "hard_swish")},
    {FUNCTION(TG_OP_MISH, "mish")},
    {FUNCTION(TG_OP_LINEAR, "linear", LINE(tg_linear_defaults))},
    {FUNCTION(TG_OP_HARD_SIGMOID, "hard_sigmoid", LINE(tg_hard_sigmoid_defaults))},
    {FUNCTION(TG_OP_SHRINK, "shrink", TG_PARAMS(tg_shrink_params, shrink_fields), .defaults = &tg_shrink_defaults)},
};

const tg_op_family tg_activation_ops = {ops, TG_COUNT(ops)};
