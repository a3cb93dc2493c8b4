/* The blocks into which ONNX Runtime's optimizer and quantizer turn a BERT. Their caches for decoding are left out. */
#include <math.h>

#include "formats/onnx/operator.h"

/* What a mask adds to the scores. It holds each item's length, or a flag for each key, or for each query and key. */
static tg_value mask_bias(tg_onnx_call *call, tg_value mask, int64_t batch, int64_t keys)
{
    const tg_tensor_info info = info_of(call, mask);
    if (mask == TG_NO_VALUE)
        return mask;
    ONNX_SUPPORT(info.rank >= 1 && info.rank <= 3 && info.shape[0] == batch, "a mask of shape %s cannot be read",
                 tg_shape_text(&info).text);
    mask = tg_onnx_reshape(call, tg_onnx_cast(call, mask, TG_S64),
                           ONNX_INTS(batch, 1, info.rank == 3 ? info.shape[1] : 1, -1));
    const tg_value limit = info.rank == 1 ? tg_onnx_iota(call, keys) : tg_onnx_scalar_like(call, mask, 0);
    const tg_value hidden = tg_compose_scalar(&call->to, TG_F32, tg_onnx_float(call, "mask_filter_value", -10000));
    return ONNX_ADD(tg_select(), ONNX_ADD(tg_greater(), mask, limit), tg_compose_scalar(&call->to, TG_F32, 0), hidden);
}

/* `parts` are the queries, the keys and the values. */
static tg_value attend(tg_onnx_call *call, const tg_value parts[3], tg_value mask, tg_value bias)
{
    tg_value heads[3];
    for (int32_t i = 0; i < 3; i++)
        heads[i] = tg_onnx_split_heads(call, parts[i], tg_onnx_int(call, "num_heads", 0));
    const tg_tensor_info keys = info_of(call, heads[1]);
    const float given = tg_onnx_float(call, "scale", 0), scale = given != 0 ? given : 1 / sqrtf((float)keys.shape[3]);
    tg_value scores =
        ONNX_ADD_AS(ONNX_TYPE(TG_F32), tg_matmul(&(tg_matmul_params){.transpose_b = true}), heads[0], heads[1]);
    scores = tg_onnx_plus(call, tg_onnx_times(call, scores, scale), bias);
    scores = tg_onnx_plus(call, scores, mask_bias(call, mask, keys.shape[0], keys.shape[2]));
    const tg_value weights = ONNX_ADD(tg_softmax(NULL), scores);
    return tg_onnx_join_heads(call, ONNX_ADD_AS(ONNX_TYPE(keys.type), tg_matmul(NULL), weights, heads[2]));
}

/* Cuts the last axis into the queries', the keys' and the values' share. */
static void split_in_three(tg_onnx_call *call, tg_value joined, tg_ints sizes, tg_value parts[3])
{
    tg_compose_many(&call->to, tg_split(&(tg_split_params){.axis = -1, .sizes = sizes}), &joined, 1, NULL, parts, 3);
}

static tg_value packed_attention(tg_onnx_call *call)
{
    enum { INPUT, WEIGHTS, BIAS, MASK, SCORE_BIAS = 5 };
    const tg_value joined = ONNX_ADD(tg_matmul(NULL), call->inputs[INPUT], call->inputs[WEIGHTS], input_at(call, BIAS));
    tg_value parts[3];
    split_in_three(call, joined, tg_onnx_ints(call, "qkv_hidden_sizes"), parts);
    return attend(call, parts, input_at(call, MASK), input_at(call, SCORE_BIAS));
}

static tg_value quantized_attention(tg_onnx_call *call)
{
    enum { INPUT, WEIGHTS, BIAS, INPUT_SCALE, WEIGHTS_SCALE, MASK, INPUT_ZERO_POINT, WEIGHTS_ZERO_POINT };
    const tg_onnx_factor x = {call->inputs[INPUT], call->inputs[INPUT_SCALE], input_at(call, INPUT_ZERO_POINT)};
    const tg_onnx_factor weights = {call->inputs[WEIGHTS], call->inputs[WEIGHTS_SCALE],
                                    input_at(call, WEIGHTS_ZERO_POINT)};
    tg_value parts[3];
    split_in_three(call, tg_onnx_scaled_matmul(call, x, weights, call->inputs[BIAS]), (tg_ints){0}, parts);
    return attend(call, parts, input_at(call, MASK), TG_NO_VALUE);
}

static tg_value multi_head_attention(tg_onnx_call *call)
{
    enum { QUERY, KEY, VALUE, BIAS, MASK, SCORE_BIAS };
    tg_value parts[3] = {TG_NO_VALUE, TG_NO_VALUE, TG_NO_VALUE};
    tg_ints sizes = {.count = 3};
    for (int32_t i = QUERY; i <= VALUE; i++) {
        ONNX_SUPPORT(input_info(call, i).rank == 3, "the queries, the keys and the values must each have rank 3");
        sizes.values[i] = input_info(call, i).shape[2];
    }
    if (has_input(call, BIAS))
        split_in_three(call, call->inputs[BIAS], sizes, parts);
    for (int32_t i = QUERY; i <= VALUE; i++)
        parts[i] = tg_onnx_plus(call, call->inputs[i], parts[i]);
    return attend(call, parts, input_at(call, MASK), input_at(call, SCORE_BIAS));
}

enum { WORDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, SCALE, SHIFT, WORD_MASK, POSITIONS };

static tg_value look_up(tg_onnx_call *call, int32_t table, tg_value indices)
{
    return has_input(call, table) ? tg_onnx_dequantized(call, ONNX_ADD(tg_gather(NULL), call->inputs[table], indices))
                                  : TG_NO_VALUE;
}

/* The second output is the length of each item. */
static tg_value embed(tg_onnx_call *call)
{
    const tg_tensor_info words = input_info(call, WORDS);
    const tg_value positions =
        has_input(call, POSITIONS) ? call->inputs[POSITIONS] : tg_onnx_iota(call, words.shape[1]);
    tg_value sum =
        tg_onnx_plus(call, look_up(call, WORD_TABLE, call->inputs[WORDS]), look_up(call, POSITION_TABLE, positions));
    sum = tg_onnx_plus(call, sum, look_up(call, SEGMENT_TABLE, input_at(call, SEGMENTS)));
    set_output(call, 1,
               has_input(call, WORD_MASK)
                   ? ONNX_ADD(tg_sum(&(tg_reduce_params){.axes = ONNX_INTS(1)}), call->inputs[WORD_MASK])
                   : tg_onnx_filled(call, TG_S32, ONNX_INTS(words.shape[0]), 0));
    set_output(call, 2, sum);
    const tg_value scale = tg_onnx_dequantized(call, call->inputs[SCALE]),
                   shift = tg_onnx_dequantized(call, call->inputs[SHIFT]);
    return ONNX_ADD(tg_layer_norm(&(tg_layer_norm_params){-1, tg_onnx_float(call, "epsilon", 1e-12F)}), sum, scale,
                    shift);
}

/* The five tensors' scales follow the mask, and then their zero points. */
static tg_value quantized_embed(tg_onnx_call *call)
{
    enum { TENSORS = SHIFT + 1 - WORD_TABLE, TO_SCALE = TENSORS + 1 };
    for (int32_t i = WORD_TABLE; i <= SHIFT; i++)
        if (has_input(call, i))
            call->inputs[i] = tg_onnx_reals(call, call->inputs[i], input_at(call, i + TO_SCALE),
                                            input_at(call, i + TO_SCALE + TENSORS), 0);
    call->input_count = POSITIONS;
    return embed(call);
}

#define HEADS "num_heads:i! mask_filter_value:f scale:f unidirectional:0"
#define PACKED " do_rotary:0 past_present_share_buffer:0"

static const tg_onnx_op ops[] = {
    {"com.microsoft.Attention", packed_attention, .inputs = "xxoo-o", .attributes = HEADS PACKED " qkv_hidden_sizes:I"},
    {"com.microsoft.QAttention", quantized_attention, .inputs = "xxxxxooo", .attributes = HEADS PACKED},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, .inputs = "xooooo", .attributes = HEADS},
    {"com.microsoft.EmbedLayerNormalization", embed, .inputs = "xoxxoxxoo", .attributes = "epsilon:f mask_index_type:i",
     .more_outputs = 2},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed, .inputs = "xoxxoxxoxxoxxxxoxx",
     .attributes = "epsilon:f mask_index_type:i", .more_outputs = 1},
};

const tg_onnx_family tg_onnx_encoder_ops = {ops, TG_COUNT(ops)};
