/* Packs the weights of conv, matmul and depthwise: once if they are constant, and otherwise in each run. This one
 * kernel serves every shape and type.
 *
 * Channels are padded to whole panels of 32 in each problem. The result starts with three words for each channel, as
 * three arrays: the sum to start from, the multiplier and the weights' zero point. Then come, for a product,
 * [panel][4 units][tile][32 places] units, and for depthwise [tap][channel] words. */

/* opencl/weights.h has the same struct. */
typedef struct {
    long problem_stride[2], channel_stride, term_stride[3], bias_stride;
    int problems[2], channels, terms[3];
    int panels, panel_units;
    int type, bias_type, packed_type;
    int input_zero, is_depthwise, is_quantized, together, per_channel;
} packing;

typedef struct {
    float scale; /* the multiplier, or with a float input the weights' scale */
    int zero_point;
} channel_facts;

typedef struct {
    global const char *weights; /* of its first term */
    channel_facts facts;
    uint number;
    bool exists;
} channel;

static channel find_channel(const packing *p, global const char *weights, global const channel_facts *facts, uint slot)
{
    const uint problem = slot / (p->panels * 32), within = slot % (p->panels * 32);
    channel c;
    c.exists = within < (uint)p->channels;
    c.number = problem * p->channels + within;
    c.facts = facts[p->per_channel && c.exists ? c.number : 0];
    c.weights = weights + problem / p->problems[1] * p->problem_stride[0] +
                problem % p->problems[1] * p->problem_stride[1] + within * p->channel_stride;
    return c;
}

/* A weight's centred value, which is 0 outside the weights. */
static float centred_weight(const packing *p, channel c, uint term)
{
    const uint tap = term / p->terms[2];
    if (!c.exists || tap >= (uint)(p->terms[0] * p->terms[1]))
        return 0;
    global const char *element = c.weights + tap / p->terms[1] * p->term_stride[0] +
                                 tap % p->terms[1] * p->term_stride[1] + term % p->terms[2] * p->term_stride[2];
    switch (p->type) {
    case U8: return *(global const uchar *)element - c.facts.zero_point;
    case S8: return *element - c.facts.zero_point;
    case F32: return *(global const float *)element;
    default: return from_short_float(p->type, *(global const ushort *)element);
    }
}

/* Products take signed bytes on both sides. */
static int signed_zero(const packing *p, channel c)
{
    return c.facts.zero_point - (p->type == U8 ? 128 : 0);
}

static uint packed_weight(const packing *p, channel c, uint term)
{
    const float centred = centred_weight(p, c, term);
    switch (p->packed_type) {
    case S8: return ((int)centred + signed_zero(p, c)) & 0xff;
    case S32: return (int)centred;
    case F16: return to_short_float(F16, centred);
    default: return as_factor(p->is_quantized ? centred : centred * c.facts.scale, p->together);
    }
}

static uint starting_sum(const packing *p, channel c, global const char *biases)
{
    global const char *bias = biases + c.number * p->bias_stride;
    const bool has_bias = p->bias_type && c.exists;
    if (!p->is_quantized)
        return !has_bias               ? 0
               : p->bias_type == F32 ? *(global const uint *)bias
                                     : as_uint(from_short_float(p->bias_type, *(global const ushort *)bias));
    uint sum = has_bias ? *(global const uint *)bias : 0;
    const uint terms = p->is_depthwise || p->input_zero == 0 ? 0 : p->terms[0] * p->terms[1] * p->terms[2];
    for (uint term = 0; term < terms; term++)
        sum -= p->input_zero * (int)centred_weight(p, c, term);
    return p->packed_type == F32 ? as_uint((float)(int)sum) : sum;
}

/* One work-item for each channel, and then one for each word of weights. */
kernel void pack(global const char *weights, long weights_at, global const char *biases, long biases_at,
                 global const char *facts, long facts_at, global char *result, long result_at, packing description)
{
    const packing *p = &description;
    const uint slots = p->problems[0] * p->problems[1] * p->panels * 32;
    global const channel_facts *table = (global const channel_facts *)(facts + facts_at);
    global uint *words = (global uint *)(result + result_at);
    weights += weights_at;
    if (get_global_id(0) < slots) {
        const uint slot = get_global_id(0);
        const channel c = find_channel(p, weights, table, slot);
        words[slot] = starting_sum(p, c, biases + biases_at);
        words[slots + slot] = as_uint(c.facts.scale);
        words[2 * slots + slot] = signed_zero(p, c);
        return;
    }

    const uint word = get_global_id(0) - slots;
    words += 3 * slots;
    if (p->is_depthwise) {
        if (word / slots < (uint)(p->terms[0] * p->terms[1]))
            words[word] = packed_weight(p, find_channel(p, weights, table, word % slots), word / slots);
        return;
    }
    const uint unit = word / 4 % p->panel_units, slot = word / 4 / p->panel_units;
    if (slot >= slots)
        return;
    const channel c = find_channel(p, weights, table, slot);
    const uint bits = SIZE_OF(p->packed_type) * 8, count = 32 / bits;
    uint packed = 0;
    for (uint i = 0; i < count; i++)
        packed |= packed_weight(p, c, (unit * 4 + word % 4) * count + i) << i * bits;
    /* Channel 8t + 2j + i of a panel is column 2t + i of its tile j. */
    const uint tile = slot / 32 * p->panel_units + unit / 4 * 4 + slot % 8 / 2, column = slot % 32 / 8 * 2 + slot % 2;
    words[(tile * 32 + place_in_tile(column, unit % 4, p->together)) * 4 + word % 4] = packed;
}
