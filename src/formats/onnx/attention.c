/* Attention and rotary embeddings. They are computed in F32, whatever their type. */
#include <math.h>

#include "formats/onnx/operator.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_KEYS };

tg_value tg_onnx_split_heads(tg_onnx_call *call, tg_value value, int64_t heads)
{
    const tg_tensor_info info = info_of(call, value);
    if (info.rank == 4)
        return value;
    ONNX_REQUIRE(info.rank == 3 && heads > 0 && info.shape[2] % heads == 0,
                 "shape %s does not divide into %" PRId64 " heads", tg_shape_text(&info).text, heads);
    const tg_ints shape = ONNX_INTS(info.shape[0], info.shape[1], heads, info.shape[2] / heads);
    return tg_onnx_transpose(call, tg_onnx_reshape(call, value, shape), ONNX_INTS(0, 2, 1, 3));
}

tg_value tg_onnx_join_heads(tg_onnx_call *call, tg_value value)
{
    const tg_ints shape = tg_onnx_shape(call, value);
    return tg_onnx_reshape(call, tg_onnx_transpose(call, value, ONNX_INTS(0, 2, 1, 3)),
                           ONNX_INTS(shape.values[0], shape.values[2], shape.values[1] * shape.values[3]));
}

static tg_value after_past(tg_onnx_call *call, int32_t index, int32_t past)
{
    const tg_value fresh = tg_onnx_split_heads(call, call->inputs[index], tg_onnx_int(call, "kv_num_heads", 0));
    return has_input(call, past) ? ONNX_ADD(tg_concatenate(&(tg_concatenate_params){2}), call->inputs[past], fresh)
                                 : fresh;
}

/* Multiplies [batch, heads, length, K] by matrices that each serve a group of neighbouring heads. */
static tg_value grouped_product(tg_onnx_call *call, tg_value rows, tg_value shared, bool transposed)
{
    const tg_tensor_info left = info_of(call, rows), right = info_of(call, shared);
    const int64_t heads = left.shape[1], groups = right.shape[1];
    ONNX_REQUIRE(groups > 0 && heads % groups == 0, "%" PRId64 " heads do not divide into %" PRId64 " groups", heads,
                 groups);
    if (heads != groups)
        rows = tg_onnx_reshape(call, rows,
                               ONNX_INTS(left.shape[0], groups, heads / groups * left.shape[2], left.shape[3]));
    const tg_value product =
        ONNX_ADD_AS(ONNX_TYPE(TG_F32), tg_matmul(&(tg_matmul_params){.transpose_b = transposed}), rows, shared);
    const tg_ints shape = ONNX_INTS(left.shape[0], heads, left.shape[2], right.shape[transposed ? 2 : 3]);
    return heads == groups ? product : tg_onnx_reshape(call, product, shape);
}

static tg_value also(tg_onnx_call *call, tg_value so_far, tg_value condition)
{
    return so_far == TG_NO_VALUE ? condition : ONNX_ADD(tg_logical_and(), so_far, condition);
}

/* Which keys each query may see by position alone; TG_NO_VALUE for all. */
static tg_value visible_keys(tg_onnx_call *call, int64_t queries, int64_t keys)
{
    const int32_t left = tg_onnx_int(call, "left_window_size", -1);
    const int32_t right = tg_onnx_int(call, "is_causal", 0) ? 0 : tg_onnx_int(call, "right_window_size", -1);
    if (left < 0 && right < 0 && !has_input(call, VALID_KEYS))
        return TG_NO_VALUE;
    const tg_value key = tg_onnx_iota(call, keys);
    tg_value offset = tg_onnx_scalar_like(call, key, (double)input_info(call, PAST_KEY).shape[2]),
             visible = TG_NO_VALUE;
    if (has_input(call, VALID_KEYS)) {
        const tg_value valid = tg_onnx_reshape(call, call->inputs[VALID_KEYS], ONNX_INTS(-1, 1, 1, 1));
        offset = ONNX_ADD(tg_subtract(NULL), valid, tg_onnx_scalar_like(call, key, (double)queries));
        visible = ONNX_ADD(tg_less(), key, valid);
    }
    const tg_value query = tg_onnx_reshape(call, tg_onnx_iota(call, queries), ONNX_INTS(queries, 1));
    const tg_value ahead = ONNX_ADD(tg_subtract(NULL), key, ONNX_ADD(tg_add(NULL), query, offset));
    if (right >= 0)
        visible = also(call, visible, ONNX_ADD(tg_less_equal(), ahead, tg_onnx_scalar_like(call, key, right)));
    if (left >= 0)
        visible = also(call, visible, ONNX_ADD(tg_greater_equal(), ahead, tg_onnx_scalar_like(call, key, -left)));
    return visible;
}

static tg_value as_bias(tg_onnx_call *call, tg_value mask)
{
    if (info_of(call, mask).type != TG_BOOL)
        return tg_onnx_cast(call, mask, TG_F32);
    const tg_value open = tg_compose_scalar(&call->to, TG_F32, 0);
    return ONNX_ADD(tg_select(), mask, open, tg_compose_scalar(&call->to, TG_F32, -INFINITY));
}

/* What is added to the scores; TG_NO_VALUE for nothing. A mask that is too short hides the last keys. */
static tg_value score_bias(tg_onnx_call *call, int64_t queries, int64_t keys)
{
    tg_value given = as_bias(call, input_at(call, MASK));
    const tg_tensor_info mask = info_of(call, given);
    if (mask.rank > 0 && mask.shape[mask.rank - 1] < keys && (call->opset >= 24 || mask.shape[mask.rank - 1] != 1)) {
        const tg_pad_params params = {
            .after = ONNX_INTS(keys - mask.shape[mask.rank - 1]), .axes = ONNX_INTS(-1), .value = -INFINITY};
        given = ONNX_ADD(tg_pad(&params), given);
    }
    return tg_onnx_plus(call, given, as_bias(call, visible_keys(call, queries, keys)));
}

/* A query that sees no key gives zeros. */
static tg_value unless_blind(tg_onnx_call *call, tg_value rows, tg_value bias)
{
    if (!has_input(call, MASK) && !has_input(call, VALID_KEYS) && tg_onnx_int(call, "left_window_size", -1) < 0)
        return rows;
    const tg_reduce_params along = {.axes = {info_of(call, bias).rank > 0, {-1}}, .keep_dims = true};
    const tg_value best = ONNX_ADD(tg_reduce_max(&along), bias);
    const tg_value sees = ONNX_ADD(tg_not_equal(), best, tg_onnx_scalar_like(call, best, -INFINITY));
    return ONNX_ADD(tg_select(), sees, rows, tg_onnx_scalar_like(call, rows, 0));
}

static tg_value attention(tg_onnx_call *call)
{
    ONNX_REQUIRE(has_input(call, PAST_KEY) == has_input(call, PAST_VALUE), "past keys and past values go together");
    ONNX_REQUIRE(!has_input(call, PAST_KEY) || !has_input(call, VALID_KEYS), "past keys exclude nonpad_kv_seqlen");
    const tg_value query = tg_onnx_split_heads(call, call->inputs[QUERY], tg_onnx_int(call, "q_num_heads", 0));
    const tg_value key = after_past(call, KEY, PAST_KEY), value = after_past(call, VALUE, PAST_VALUE);
    const tg_tensor_info info = info_of(call, query);
    const float scale = tg_onnx_float(call, "scale", 1 / sqrtf((float)info.shape[3]));
    const float cap = tg_onnx_float(call, "softcap", 0);

    enum { SCALED, CAPPED, BIASED, WEIGHTS, STAGES };
    tg_value stages[STAGES];
    stages[SCALED] = stages[CAPPED] = tg_onnx_times(call, grouped_product(call, query, key, true), scale);
    if (cap > 0)
        stages[CAPPED] = tg_onnx_times(call, ONNX_ADD(tg_tanh(), tg_onnx_times(call, stages[SCALED], 1.0 / cap)), cap);
    const tg_value bias = score_bias(call, info.shape[2], info_of(call, key).shape[2]);
    stages[BIASED] = tg_onnx_plus(call, stages[CAPPED], bias);
    stages[WEIGHTS] = ONNX_ADD(tg_softmax(NULL), stages[BIASED]);
    const tg_value mixed = unless_blind(call, grouped_product(call, stages[WEIGHTS], value, false), bias);

    set_output(call, 1, key);
    set_output(call, 2, value);
    if (call->output_count > 3) {
        const int32_t stage = tg_onnx_int(call, "qk_matmul_output_mode", SCALED);
        ONNX_REQUIRE(stage >= 0 && stage < STAGES, "qk_matmul_output_mode is %" PRId32, stage);
        const tg_value shown = stage == WEIGHTS ? unless_blind(call, stages[stage], bias) : stages[stage];
        call->outputs[3] = tg_onnx_cast(call, shown, info.type);
    }
    const tg_value result = tg_onnx_cast(call, mixed, info.type);
    return input_info(call, QUERY).rank == 3 ? tg_onnx_join_heads(call, result) : result;
}

/* The cosines or sines for each position, as [batch, 1, length, pairs]. */
static tg_value rotations(tg_onnx_call *call, int32_t index, int64_t pairs)
{
    enum { POSITIONS = 3 };
    tg_value table = call->inputs[index];
    if (has_input(call, POSITIONS))
        table = ONNX_ADD(tg_gather(NULL), table, call->inputs[POSITIONS]);
    table = tg_onnx_cast(call, tg_onnx_slice(call, table, -1, 0, pairs), TG_F32);
    return ONNX_ADD(tg_expand_dims(&(tg_expand_dims_params){ONNX_INTS(1)}), table);
}

static tg_value rotary_embedding(tg_onnx_call *call)
{
    const tg_value given = tg_onnx_split_heads(call, call->inputs[0], tg_onnx_int(call, "num_heads", 0));
    const tg_value x = tg_onnx_cast(call, given, TG_F32);
    tg_ints shape = tg_onnx_shape(call, x);
    const int64_t size = shape.values[3], asked = tg_onnx_int(call, "rotary_embedding_dim", 0);
    const int64_t turned = asked ? asked : size, pairs = turned / 2;
    ONNX_REQUIRE(turned >= 0 && turned <= size && turned % 2 == 0,
                 "%" PRId64 " of %" PRId64 " features cannot be rotated", turned, size);
    const bool interleaved = tg_onnx_int(call, "interleaved", 0) != 0;
    tg_value parts[2];
    for (int64_t i = 0; i < 2; i++) {
        const tg_strided_slice_params params = {.begin = ONNX_INTS(interleaved ? i : i * pairs),
                                                .end = ONNX_INTS(interleaved ? turned : (i + 1) * pairs),
                                                .stride = ONNX_INTS(interleaved ? 2 : 1),
                                                .axes = ONNX_INTS(3)};
        parts[i] = ONNX_ADD(tg_strided_slice(&params), x);
    }
    const tg_value cosine = rotations(call, 1, pairs), sine = rotations(call, 2, pairs);
    const tg_op product = tg_multiply(NULL);
    const tg_value real =
        ONNX_ADD(tg_subtract(NULL), ONNX_ADD(product, parts[0], cosine), ONNX_ADD(product, parts[1], sine));
    const tg_value imaginary =
        ONNX_ADD(tg_add(NULL), ONNX_ADD(product, parts[0], sine), ONNX_ADD(product, parts[1], cosine));
    shape.values[3] = turned;
    tg_value result =
        tg_onnx_reshape(call, ONNX_ADD(tg_stack(&(tg_stack_params){interleaved ? 4 : 3}), real, imaginary), shape);
    if (turned < size)
        result = ONNX_ADD(tg_concatenate(&(tg_concatenate_params){3}), result, tg_onnx_slice(call, x, 3, turned, -1));
    result = tg_onnx_cast(call, result, input_info(call, 0).type);
    return input_info(call, 0).rank == 3 ? tg_onnx_join_heads(call, result) : result;
}

static const tg_onnx_op ops[] = {
    {"Attention", attention, .inputs = "xxxoooo",
     .attributes = "is_causal:b kv_num_heads:i left_window_size:i q_num_heads:i qk_matmul_output_mode:i "
                   "right_window_size:i scale:f "
                   "softcap:f softmax_precision:i",
     .more_outputs = 3},
    {"RotaryEmbedding", rotary_embedding, .inputs = "xxxo",
     .attributes = "interleaved:b num_heads:i rotary_embedding_dim:i"},
};

const tg_onnx_family tg_onnx_attention_ops = {ops, TG_COUNT(ops)};
