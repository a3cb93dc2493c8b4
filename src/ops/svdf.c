/* SVDF: a fully connected layer over a window of time, factored into a filter over features and one over time. */
#include "ops/recurrent.h"

enum { INPUT, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE };

static tg_status check_types(const tg_op_call *call, tg_error *error)
{
    const tg_tensor_info *in = call->inputs;
    const bool floats = tg_class_of(&in[INPUT]) == TG_FLOATS;
    tg_tensor_info features = {.type = TG_F32, .rank = TG_ANY_RANK};
    TG_TRY(tg_describe_product(&in[INPUT], &in[FEATURE_WEIGHTS], 0, NULL, &features, error));
    TG_TRY(
        tg_check_class(&in[TIME_WEIGHTS], floats ? TG_ANY_REALS : TG_QUANTIZED, "the tensor of time weights", error));
    TG_TRY(tg_check_class(&in[STATE], floats ? TG_FLOATS : TG_QUANTIZED, "the state", error));
    if (!tg_has_input(call, BIAS))
        return TG_OK;
    return tg_check_class(&in[BIAS], floats ? TG_ANY_REALS : TG_INTEGERS | TG_SCALED_SUMS, "the bias", error);
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_svdf_params *p = call->params;
    const tg_tensor_info *in = call->inputs;
    TG_REQUIRE(tg_has_input(call, STATE), "input %d, the state, is absent", STATE);
    TG_TRY(tg_check_rank(&in[INPUT], 2, 2, "the input", error));
    TG_TRY(tg_check_rank(&in[FEATURE_WEIGHTS], 2, 2, "the tensor of feature weights", error));
    TG_TRY(tg_check_rank(&in[TIME_WEIGHTS], 2, 2, "the tensor of time weights", error));
    const int64_t batch = in[INPUT].shape[0], filters = in[TIME_WEIGHTS].shape[0], memory = in[TIME_WEIGHTS].shape[1];
    TG_REQUIRE(filters > 0 && memory > 0, "time weights of shape %s are empty", tg_shape_text(&in[TIME_WEIGHTS]).text);
    TG_REQUIRE(p->rank >= 1 && filters % p->rank == 0, "%" PRId64 " filters are not a multiple of rank %" PRId32,
               filters, p->rank);
    TG_REQUIRE(in[FEATURE_WEIGHTS].shape[0] == filters && in[FEATURE_WEIGHTS].shape[1] == in[INPUT].shape[1],
               "the feature weights have shape %s, not [%" PRId64 ", %" PRId64 "]",
               tg_shape_text(&in[FEATURE_WEIGHTS]).text, filters, in[INPUT].shape[1]);
    TG_REQUIRE(in[STATE].rank == 2 && in[STATE].shape[0] == batch && in[STATE].shape[1] == filters * memory,
               "the state has shape %s, not [%" PRId64 ", %" PRId64 "]", tg_shape_text(&in[STATE]).text, batch,
               filters * memory);
    TG_REQUIRE(!tg_has_input(call, BIAS) || (in[BIAS].rank == 1 && in[BIAS].shape[0] == filters / p->rank),
               "the bias has shape %s, not [%" PRId64 "]", tg_shape_text(&in[BIAS]).text, filters / p->rank);
    TG_TRY(check_types(call, error));

    TG_REQUIRE(!tg_is_quantized(&in[INPUT]) || outputs->type, "the output needs a quantization");
    *outputs = tg_output_like(outputs, &in[INPUT]);
    outputs->shape[1] = filters / p->rank;
    if (call->output_count > 1)
        outputs[1] = in[STATE];
    return tg_check_class(outputs, TG_REALS, "the output", error);
}

/* [B, F, M]: the state without its oldest features, and with the input's. */
static tg_view advance(tg_builder *builder, const tg_view *inputs)
{
    const int64_t memory = inputs[TIME_WEIGHTS].info.shape[1];
    const tg_view before = tg_view_split_axis(&inputs[STATE], 1, memory),
                  after = tg_build_tensor(builder, &before.info);
    const tg_view kept = tg_view_slice(&before, 2, 1, memory - 1, 1),
                  older = tg_view_slice(&after, 2, 0, memory - 1, 1);
    const tg_view features = tg_build_real_products(builder, &inputs[INPUT], &inputs[FEATURE_WEIGHTS], NULL);
    const tg_view newest = tg_view_select(&after, 2, memory - 1);
    tg_build_copy(builder, &kept, &older);
    tg_build_convert(builder, &features, &newest);
    return after;
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_svdf_params *p = call->params;
    const tg_view *weights = &inputs[TIME_WEIGHTS], state = advance(builder, inputs);
    const bool floats = tg_type_is_float(state.info.type);
    const bool narrow =
        state.info.quant.zero_point == 0 && weights->info.quant.zero_point == 0 && state.info.type != TG_U16;
    const tg_type type = floats ? TG_F32 : narrow ? TG_S32 : TG_S64;

    tg_map_builder map = {.builder = builder};
    const tg_tensor_info info = tg_retyped(&state.info, type), total = tg_retyped(&info, floats ? TG_F32 : TG_S64);
    const int32_t weight = floats ? tg_map_load_real(&map, weights) : tg_map_load(&map, weights, type);
    tg_view terms = tg_build_tensor(builder, &info);
    tg_map_store(&map, tg_map_binary(&map, TG_MAP_MULTIPLY, weight, tg_map_load(&map, &state, type)), TG_UNBOUNDED,
                 &terms);
    terms = tg_build_reshape(builder, &terms, 3,
                             (const int64_t[]){info.shape[0], info.shape[1] / p->rank, info.shape[2] * p->rank});
    tg_view sums = tg_build_reduce(builder, &terms, 1U << 2, TG_REDUCE_SUM, 1, &total);
    sums = tg_view_select(&sums, 2, 0);

    map = (tg_map_builder){.builder = builder};
    int32_t value = tg_map_load(&map, &sums, total.type);
    if (tg_has_input(call, BIAS))
        value =
            tg_map_binary(&map, TG_MAP_ADD, value,
                          floats ? tg_map_load_real(&map, &inputs[BIAS]) : tg_map_load(&map, &inputs[BIAS], TG_S64));
    if (!floats)
        value =
            tg_map_scale(&map, tg_map_convert(&map, value, TG_F32), state.info.quant.scale * weights->info.quant.scale);
    *outputs = tg_build_tensor(builder, &outputs->info);
    tg_map_store_real(&map, tg_map_gate_activation(&map, value, p->activation, TG_GATE_IDENTITY), outputs);
    if (call->output_count > 1)
        tg_set_output(&outputs[1], tg_build_reshape(builder, &state, 2, outputs[1].info.shape));
}

static const tg_param_info svdf_fields[] = {
    TG_INT_FIELD(tg_svdf_params, rank), TG_GATE_ACTIVATION_FIELDS(tg_svdf_params, activation), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_SVDF, "svdf", "float, 8-bit with an 8-bit or 16-bit state", TG_INPUTS(3, 5), TG_OUTPUTS(1, 2),
              TG_PARAMS(tg_svdf_params, svdf_fields)},
     .describe = describe,
     .lower = lower},
};

const tg_op_family tg_svdf_ops = {ops, TG_COUNT(ops)};
