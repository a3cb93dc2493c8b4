/* The primitives: all that a back end has to implement.
 *
 * One rule covers quantization. An integer operand reads as its stored value less its zero point; this is its
 * *centred* value, and padding is 0. A result is rounded half to even (NaN gives 0), has the output's zero point
 * added, and saturates. So a step means the same whether its bytes are stored signed or unsigned, and its operands
 * may differ in that. Scales count only where a formula below names them.
 *
 * "Float" is F32, F16 or BF16, and is computed in F32. "Quantized" is an 8-bit or 16-bit integer. No operand is
 * empty, and no output overlaps an input. */
#ifndef TG_PRIM_STEP_H
#define TG_PRIM_STEP_H

#include <math.h>

#include "base/stop.h"
#include "prim/map.h"
#include "prim/view.h"

typedef enum tg_primitive {
    TG_PRIM_CONV,
    TG_PRIM_DEPTHWISE,
    TG_PRIM_MATMUL,
    TG_PRIM_POOL,
    TG_PRIM_MAP,
    TG_PRIM_REDUCE,
    TG_PRIM_NORMALIZE,
    TG_PRIM_COPY,
    TG_PRIM_GATHER,
    TG_PRIM_RESIZE,
    TG_PRIM_HOST,
    TG_PRIM_COUNT,
} tg_primitive;

/* Bounds on a result. For an integer output they are whole, centred and include or touch its range. */
typedef struct tg_bounds {
    float min, max;
} tg_bounds;

#define TG_UNBOUNDED ((tg_bounds){-INFINITY, INFINITY})

/* The centred values that an integer tensor of up to 16 bits can hold. */
static inline tg_bounds tg_centred_range(const tg_tensor_info *info)
{
    return (tg_bounds){(float)(tg_type_min(info->type) - info->quant.zero_point),
                       (float)(tg_type_max(info->type) - info->quant.zero_point)};
}

/* The bounds that have the effect of `first` followed by `second`. */
static inline tg_bounds tg_bounds_then(tg_bounds first, tg_bounds second)
{
    return (tg_bounds){fminf(fmaxf(first.min, second.min), second.max),
                       fminf(fmaxf(first.max, second.min), second.max)};
}

/* Along one axis, tap t of output i reads input i * stride + t * dilation - before. Outside the input is padding. */
typedef struct tg_window_axis {
    int32_t size, stride, dilation;
    int32_t before, after; /* not negative; `after` only tells a pool's padding from overhang */
} tg_window_axis;

/* An axis along which a window takes each cell alone. */
#define TG_ONE_TAP ((tg_window_axis){.size = 1, .stride = 1, .dilation = 1})

typedef struct tg_window {
    tg_window_axis y, x;
} tg_window;

/* The inputs of conv, depthwise and matmul. */
enum { TG_CONV_INPUT, TG_CONV_WEIGHTS, TG_CONV_BIAS, TG_CONV_INPUTS };

/* conv:      input [N, H, W, C], weights [O, KH, KW, C / groups], bias [O] or absent -> [N, H', W', O]
 * depthwise: input [N, H, W, C], weights [C, KH, KW, 1],          bias [C] or absent -> [N, H', W', C]
 * matmul:    input [P, Q, M, K], weights [P, Q, N, K],            no bias            -> [P, Q, M, N]
 *
 * The last axis of the input and of the output has stride 1. Weights and bias have any strides and need not be
 * constant; conv and depthwise weights may be quantized along axis 0. Matmul has no parameters.
 *
 * With a float input, the weights are float or 8-bit and the bias is float; both count by their real values.
 * With an 8-bit input, the weights are 8-bit and the bias S32. The exact sum with the bias is stored as it is to S32,
 * or converted to F32, multiplied by tg_conv_multiplier and stored to 8 bits or F32. Lowering proves that the sum fits
 * in 32 bits, and for an 8-bit output the product too; it builds wider sums out of several steps. */
typedef struct tg_conv_step {
    tg_window window;
    int32_t groups;  /* of conv */
    bool hard_swish; /* on a float result, after the bounds. Only a back end's own fusion sets it. */
} tg_conv_step;

typedef enum tg_pool_function {
    TG_POOL_LARGEST,     /* ignores padding; a window that holds nothing else gives the lowest value */
    TG_POOL_MEAN,        /* sum * (ratio / cells); a window without cells counts one, and so gives 0 */
    TG_POOL_ROOT_MEAN,   /* sqrt(sum of squares / cells) * ratio */
    TG_POOL_ROOT_OF_SUM, /* sqrt(sum of squares) * ratio */
} tg_pool_function;

/* [N, H, W, C] -> [N, H', W', C], float or quantized on either side; channels have stride 1. Integer sums are exact
 * and then converted to F32. `ratio` is tg_scale_ratio; it also multiplies the largest value. */
typedef struct tg_pool_step {
    tg_pool_function function;
    tg_window window;
    bool count_padding; /* whether padding, though never overhang, counts among the cells */
} tg_pool_step;

typedef enum tg_reduce_function {
    TG_REDUCE_SUM,
    TG_REDUCE_SUM_OF_SQUARES,
    TG_REDUCE_PRODUCT, /* of floats, S32 or S64, in the order of the axis */
    TG_REDUCE_MIN,     /* also of BOOL */
    TG_REDUCE_MAX,
    TG_REDUCE_ARG_MIN, /* to S32 or S64: the first such index, or the first NaN */
    TG_REDUCE_ARG_MAX,
} tg_reduce_function;

/* [A, R, B] -> [A, B]; B has stride 1, or is 1 and then R has. The input is float, quantized, S32 or S64. Integer sums
 * are exact in 64 bits. Unless `factor` is 1, the result is converted to F32 and multiplied by it. */
typedef struct tg_reduce_step {
    tg_reduce_function function;
    float factor;
} tg_reduce_step;

typedef enum tg_normalize_function {
    TG_NORMALIZE_SOFTMAX,     /* exp(beta * x) / sum */
    TG_NORMALIZE_LOG_SOFTMAX, /* its logarithm */
    TG_NORMALIZE_LAYER,       /* (x - mean) / sqrt(variance + epsilon) */
    TG_NORMALIZE_RMS,         /* x / sqrt(mean of squares + epsilon) */
    TG_NORMALIZE_L2,          /* x / max(sqrt(sum of squares), epsilon) */
} tg_normalize_function;

/* Rows [A, R] -> [A, R] of real values, float or quantized on either side; R has stride 1. Two more inputs, dense F32
 * [R] or absent, scale and shift the result. Sums over a quantized row are taken in integers, so that their order
 * cannot matter; prim/formulas.h has the rest. */
typedef struct tg_normalize_step {
    tg_normalize_function function;
    float beta, epsilon;
} tg_normalize_step;

/* map:  its inputs and its output have one shape, any strides, and any type but F64, U64 and COMPLEX64.
 * copy: one input to an output of the same shape, type and zero point, with any strides. It has no parameters. A fill
 *       is a copy from a broadcast scalar. */

typedef enum tg_gather_function {
    TG_GATHER_READ,
    TG_GATHER_WRITE, /* in the order of the indices, so that the last one wins */
    TG_GATHER_ADD,   /* these four on F32, S32 and S64 */
    TG_GATHER_MULTIPLY,
    TG_GATHER_MIN,
    TG_GATHER_MAX,
} tg_gather_function;

/* Moves slices between a table [B, A, D1 .. Dk, S] and a list [B, A, L, S] of the same type and zero point; S has
 * stride 1. Input 1 holds the dense indices [B, L, k], in S32 or S64. Reading takes the table as input 0. The other
 * functions take the list, and change part of an output that earlier steps have filled. An index out of range
 * fails the run. */
typedef struct tg_gather_step {
    tg_gather_function function;
    bool from_end; /* whether a negative index counts from the end */
} tg_gather_step;

/* Output i is the sum over t of input[index[i * taps + t]] * weight[i * taps + t]. */
typedef struct tg_resize_axis {
    int32_t taps;
    const int32_t *index; /* inside the input; those of one output are less than `taps` apart */
    const float *weight;
} tg_resize_axis;

/* [N, H, W, C] -> [N, H', W', C], float or quantized; channels have stride 1. It resizes along x and then along y, in
 * F32: one product, then a fused multiply-add for each further tap. Scales are in the weights. `nearest` promises
 * one tap of weight 1 on both axes and an unchanged type and zero point, which may then be of any kind. */
typedef struct tg_resize_step {
    tg_resize_axis y, x;
    bool nearest;
} tg_resize_step;

/* What a host function works on: the step's inputs and then its outputs, all dense. */
typedef struct tg_host_call {
    const void *params;
    const tg_view *operands;
    void *const *data; /* NULL for an operand that is absent */
    int32_t input_count, output_count;
    void *scratch;
    const tg_stop *stop; /* may be NULL */
} tg_host_call;

/* Plain C, on the CPU. It allocates nothing. Unlike any other step it may have empty operands. */
typedef struct tg_host_step {
    const char *name;
    tg_status (*run)(const tg_host_call *call, tg_error *error);
    const void *params;
    size_t scratch_size;
    /* Whether it can take far longer than reading its operands. It is then never folded, and returns early, with any
     * status, once tg_stop_check fails. */
    bool lengthy;
} tg_host_step;

typedef struct tg_step {
    tg_primitive primitive;
    const char *name;  /* of the node that it came from */
    tg_view *operands; /* the inputs, then the outputs; only a host step has more than one output */
    int32_t input_count, output_count;
    tg_bounds bounds; /* for conv, depthwise, matmul, pool and a map that ends in F32 */
    union {
        tg_conv_step conv;
        tg_pool_step pool;
        tg_map map;
        tg_reduce_step reduce;
        tg_normalize_step normalize;
        tg_gather_step gather;
        tg_resize_step resize;
        tg_host_step host;
    };
} tg_step;

static inline tg_view *tg_step_output(const tg_step *step)
{
    return &step->operands[step->input_count];
}

/* The first input's scale over the output's. */
static inline float tg_scale_ratio(const tg_step *step)
{
    return tg_scale_at(&step->operands[0].info, 0) / tg_scale_at(&tg_step_output(step)->info, 0);
}

static inline float tg_conv_multiplier(const tg_step *step, int64_t channel)
{
    return tg_scale_at(&step->operands[TG_CONV_INPUT].info, 0) *
           tg_scale_at(&step->operands[TG_CONV_WEIGHTS].info, channel) / tg_scale_at(&tg_step_output(step)->info, 0);
}

/* The work in a step, for profiles and for scheduling. */
int64_t tg_step_multiply_adds(const tg_step *step);
int64_t tg_step_bytes(const tg_step *step);

/* Whether a step's operands keep its primitive's rules on strides. A pass asks before it substitutes a view. */
bool tg_step_strides_are_valid(const tg_step *step);

#endif
