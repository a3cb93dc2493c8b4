/* How an ONNX operator is defined: a row that lets a model be checked when it is loaded, and a function that adds our
 * operators to a graph once shapes are known.
 *
 * One rule covers quantization. In that graph ONNX's integer tensors are plain, and a quantized tensor stands for a
 * float32 one. DequantizeLinear only attaches the scale, and what cannot work on the integers dequantizes them. */
#ifndef TG_FORMATS_ONNX_OPERATOR_H
#define TG_FORMATS_ONNX_OPERATOR_H

#include "formats/onnx/model.h"
#include "graph/composer.h"
#include "graph/passes/passes.h"
#include "ops/checks.h"

/* One node while it is translated. The first failure sticks, and every later value is TG_NO_VALUE. */
typedef struct tg_onnx_call {
    tg_composer to;
    const tg_onnx_node *node;
    const struct tg_onnx_op *op;
    int32_t opset;
    tg_value *inputs, *outputs;
    int32_t input_count, output_count;
    const tg_tensor_info *target; /* the quantization that the result may be rounded to; or NULL */
} tg_onnx_call;

/* Returns the first output, and stores any others. */
typedef tg_value tg_onnx_translator(tg_onnx_call *call);

/* Without any of the first three, an operator is given float inputs and no target. */
enum {
    TG_ONNX_KEEPS = 1,    /* its first input may have one scale, which its outputs keep */
    TG_ONNX_ROUNDS = 2,   /* given a target and a quantized input, it runs on integers */
    TG_ONNX_DECIDES = 4,  /* it is given its inputs and its target as they are */
    TG_ONNX_COMMUTES = 8, /* rounding its inputs has the effect of rounding its result */
    TG_ONNX_INERT = 16,   /* it does no arithmetic, so it takes float64, uint64 and complex64 */
    TG_ONNX_WIDENS = 32,  /* it takes constants of 2 and 4 bits */
    TG_ONNX_DRAWS = 64,   /* it is given one more input, an S32 that counts the draws of its session */
    TG_ONNX_LISTS = 128,  /* its result is a sequence */
    TG_ONNX_MOVES = TG_ONNX_KEEPS | TG_ONNX_COMMUTES | TG_ONNX_INERT,
};

typedef struct tg_onnx_op {
    const char *name;
    tg_onnx_translator *translate;

    /* A letter for each input: x is required and o optional; X and O likewise, but their values must be known to
     * translate the node; - is one that we do not take; and * stands for any number of further ones. */
    const char *inputs;

    /* Those of all opsets, as in "axis:i pads:I alpha:f value:t body:g! to:T mode:<edge|wrap> is_test:0". A capital is
     * a list, but T is the number of a type; b is an integer that must be 0 or 1, and 0 one that must be 0; and ! marks
     * one that is required. */
    const char *attributes;

    unsigned traits;
    tg_op_kind kind;      /* for a function that serves several operators */
    int32_t more_outputs; /* after the first */

    /* What else a node that suits this row may ask for and we cannot do, in words; NULL if there is nothing. */
    const char *(*refusal)(const tg_onnx_node *node);
} tg_onnx_op;

typedef struct tg_onnx_family {
    const tg_onnx_op *ops;
    size_t count;
} tg_onnx_family;

/* operators.c */

/* NULL if there is none of that name. */
const tg_onnx_op *tg_onnx_find_op(const char *name);
/* Gives the call's inputs the form that its operator takes, and translates it. */
tg_value tg_onnx_translate(tg_onnx_call *call);

/* Record a failure, unless there is one already, and return from a function that gives a value. */
#define ONNX_CHECK(condition, failure, ...)                     \
    do {                                                        \
        if (call->to.status == TG_OK && !(condition)) {         \
            call->to.status = failure;                          \
            tg_error_set(call->to.error, failure, __VA_ARGS__); \
        }                                                       \
        if (call->to.status != TG_OK)                           \
            return TG_NO_VALUE;                                 \
    } while (0)
#define ONNX_REQUIRE(condition, ...) ONNX_CHECK(condition, TG_INVALID, __VA_ARGS__)
#define ONNX_SUPPORT(condition, ...) ONNX_CHECK(condition, TG_UNSUPPORTED, __VA_ARGS__)
#define ONNX_ALLOCATED(pointer) ONNX_CHECK(pointer, TG_OUT_OF_MEMORY, "out of memory")

/* Add one of our operators on the listed values; the second declares its output. */
#define ONNX_ADD(op, ...) tg_compose(&call->to, op, TG_VALUES(__VA_ARGS__), NULL)
#define ONNX_ADD_AS(declared, op, ...) tg_compose(&call->to, op, TG_VALUES(__VA_ARGS__), declared)

/* A declaration of a type alone, and a tg_ints of the listed numbers. */
#define ONNX_TYPE(element) (&(tg_tensor_info){.type = (element), .rank = TG_ANY_RANK})
#define ONNX_INTS(...) ((tg_ints){(int32_t)TG_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

static inline tg_value input_at(const tg_onnx_call *call, int32_t index)
{
    return index < call->input_count ? call->inputs[index] : TG_NO_VALUE;
}

static inline bool has_input(const tg_onnx_call *call, int32_t index)
{
    return input_at(call, index) != TG_NO_VALUE;
}

static inline tg_tensor_info info_of(const tg_onnx_call *call, tg_value value)
{
    return tg_info_of(call->to.graph, value);
}

static inline tg_tensor_info input_info(const tg_onnx_call *call, int32_t index)
{
    return info_of(call, input_at(call, index));
}

static inline int64_t elements_of(const tg_onnx_call *call, tg_value value)
{
    return value == TG_NO_VALUE ? 0 : tg_tensor_elements(&call->to.graph->values[value].info);
}

/* NULL unless the value is a constant. */
static inline const void *data_of(const tg_onnx_call *call, tg_value value)
{
    return tg_constant_data(call->to.graph, value);
}

/* An element of a constant. */
static inline int64_t integer_at(const tg_onnx_call *call, tg_value value, int64_t index)
{
    return tg_read_integer(info_of(call, value).type, data_of(call, value), index);
}

static inline void set_output(tg_onnx_call *call, int32_t index, tg_value value)
{
    if (index < call->output_count)
        call->outputs[index] = value;
}

/* For a row's `refusal`: an integer attribute, and an input that is a constant of one number. */
int64_t tg_onnx_node_int(const tg_onnx_node *node, const char *name, int64_t usual);
bool tg_onnx_node_number(const tg_onnx_node *node, int32_t index, double *number);

/* call.c: attributes. An integer stops at the limits of 32 bits, which no operator takes for a size or an axis. */

int32_t tg_onnx_int(const tg_onnx_call *call, const char *name, int32_t usual);
tg_ints tg_onnx_ints(tg_onnx_call *call, const char *name);
float tg_onnx_float(const tg_onnx_call *call, const char *name, float usual);
/* A string's place among the choices in the operator's row; 0 if it is absent. */
int32_t tg_onnx_choice(const tg_onnx_call *call, const char *name);
tg_type tg_onnx_type_attribute(const tg_onnx_call *call, const char *name, tg_type usual);
/* An attribute as a constant, or else an input: many became inputs in later opsets. */
tg_value tg_onnx_attribute_or_input(tg_onnx_call *call, const char *name, int32_t index);
/* The one number in an input whose values are known. */
double tg_onnx_number(tg_onnx_call *call, int32_t index, double usual);
/* An axis counted from the start; 0 after a failure. */
int32_t tg_onnx_axis(tg_onnx_call *call, int64_t axis, int32_t rank);

/* call.c: pieces of translations. */

/* The row's kind with its default parameters, on all the inputs. */
tg_onnx_translator tg_onnx_plain;
/* One of our operators on all the inputs, with as many outputs as the node. */
tg_value tg_onnx_apply(tg_onnx_call *call, tg_op op);
tg_value tg_onnx_constant(tg_onnx_call *call, tg_type type, tg_ints shape, const void *data);
/* value * factor, of floats. */
tg_value tg_onnx_times(tg_onnx_call *call, tg_value value, double factor);
/* a + b, where either may be TG_NO_VALUE. */
tg_value tg_onnx_plus(tg_onnx_call *call, tg_value a, tg_value b);
/* A scalar that arithmetic with `like` takes. */
tg_value tg_onnx_scalar_like(tg_onnx_call *call, tg_value like, double value);
tg_value tg_onnx_filled(tg_onnx_call *call, tg_type type, tg_ints shape, float value);
/* 0, 1, ... count - 1 in S64. */
tg_value tg_onnx_iota(tg_onnx_call *call, int64_t count);
tg_ints tg_onnx_shape(const tg_onnx_call *call, tg_value value);
/* These three pass TG_NO_VALUE on. */
tg_value tg_onnx_cast(tg_onnx_call *call, tg_value value, tg_type type);
tg_value tg_onnx_reshape(tg_onnx_call *call, tg_value value, tg_ints shape);
tg_value tg_onnx_transpose(tg_onnx_call *call, tg_value value, tg_ints order);
tg_value tg_onnx_move_axis(tg_onnx_call *call, tg_value value, int64_t from, int64_t to);
/* Makes one axis of this one and the next. */
tg_value tg_onnx_merge_axes(tg_onnx_call *call, tg_value value, int32_t axis);
tg_value tg_onnx_slice(tg_onnx_call *call, tg_value value, int32_t axis, int64_t begin, int64_t size);
/* The value marked as NCHW, which one that was made from nothing is not yet. */
tg_value tg_onnx_channels_first(tg_onnx_call *call, tg_value value);

/* float64.c */

/* Whether an operator computes in float64. Its result has the type of input `*like`, or is BOOL if that is -1. */
bool tg_onnx_takes_float64(const tg_onnx_node *node, int32_t *like);
tg_onnx_translator tg_onnx_translate_float64;

/* quantize.c */

/* Whether two constants, the second of which may be NULL, are one scale and one zero point that a description holds. */
bool tg_onnx_single_quantization(const tg_onnx_tensor *scale, const tg_onnx_tensor *zero_point, tg_type type,
                                 tg_tensor_info *info);
/* Likewise for values. */
bool tg_onnx_read_target(const tg_onnx_call *call, tg_value scale, tg_value zero_point, tg_type type,
                         tg_tensor_info *target);
/* The real values of integers: quantized if a description can hold the scale and the zero point, and else float. */
tg_value tg_onnx_reals(tg_onnx_call *call, tg_value integers, tg_value scale, tg_value zero_point, int32_t axis);
/* Real values as float32 if they are quantized; anything else as it is. */
tg_value tg_onnx_dequantized(tg_onnx_call *call, tg_value value);
/* Real values as plain integers of this type. */
tg_value tg_onnx_integers(tg_onnx_call *call, tg_value reals, tg_value scale, tg_value zero_point, tg_type type,
                          tg_quantize_params params);
/* The same stored values under another quantization, which may be none. */
tg_value tg_onnx_relabel(tg_onnx_call *call, tg_value value, tg_quantization quant);

/* Plain integers, with a quantization that may arrive with the data. */
typedef struct tg_onnx_factor {
    tg_value integers, scale, zero_point;
} tg_onnx_factor;

tg_onnx_factor tg_onnx_quantize_dynamically(tg_onnx_call *call, tg_value x);

/* product.c */

typedef struct tg_onnx_product {
    tg_op op; /* takes the next three as its inputs */
    tg_value input, weights, bias;
    tg_value more;        /* a fourth input, or TG_NO_VALUE */
    int32_t weights_axis; /* that may have a scale for each index; -1 for none */
    int32_t spatial_axes; /* of the result, after its channels */
} tg_onnx_product;

/* Adds a convolution or matrix product: of integers if both factors are quantized in a way that allows it. */
tg_value tg_onnx_add_product(tg_onnx_call *call, tg_onnx_product product);

/* integer.c */

/* The real product of two factors, plus a bias that may be absent. */
tg_value tg_onnx_scaled_matmul(tg_onnx_call *call, tg_onnx_factor a, tg_onnx_factor b, tg_value bias);

/* attention.c */

/* [batch, length, heads * size] as [batch, heads, length, size], which rank 4 is already; and the way back. */
tg_value tg_onnx_split_heads(tg_onnx_call *call, tg_value value, int64_t heads);
tg_value tg_onnx_join_heads(tg_onnx_call *call, tg_value value);

/* spatial.c */

#define TG_ONNX_WINDOW "auto_pad:<NOTSET|SAME_UPPER|SAME_LOWER|VALID> dilations:I kernel_shape:I pads:I strides:I"

/* Reads the attributes of a convolution whose first inputs are x and the weights. */
tg_conv_params tg_onnx_conv_params(tg_onnx_call *call);

#endif
