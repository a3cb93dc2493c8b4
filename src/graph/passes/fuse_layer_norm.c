/* Normalizations that an exporter has spelt out become one operator. With m the mean of x, and r = 1 / sqrt(v + e):
 *
 *     (x - m) / sqrt(v + e)    (x - m) * r    (x - m) * (r * scale)         PyTorch, JAX
 *     x * k + (shift - m * k)    x * k + -m * k    where k = r * scale      Keras
 *     x / sqrt(q + e)    x * r    where q is the mean of the squares        RMS
 *
 * The variance v is q - m^2, or the mean of (x - m)^2 in any spelling, from which Keras takes the squared mean of x - m
 * against rounding errors. A constant scale and shift that follow the normalization join it too. Only floats qualify:
 * with integers each step's rounding would have to stay. */
#include "graph/passes/patterns.h"
#include "graph/specialize.h"
#include "ops/checks.h"

enum { NORM_INPUT, NORM_SCALE, NORM_SHIFT };

/* A normalization as far as it has been matched. */
typedef struct norm {
    const tg_graph *graph;
    tg_value x, scale, shift;
    bool centred;
    uint32_t axes; /* 0 until a mean has been found */
    float epsilon;
} norm;

static bool is_float(const tg_graph *graph, tg_value value)
{
    return tg_class_of(&graph->values[value].info) == TG_FLOATS;
}

/* Looks past casts that change nothing. */
static tg_value origin(const tg_graph *graph, tg_value value)
{
    const tg_node *cast = tg_producer(graph, value, TG_OP_CAST);
    const bool idle = cast && tg_same_elements(&graph->values[cast->inputs[0]].info, &graph->values[value].info);
    return idle ? cast->inputs[0] : value;
}

/* The operands of a float operator of this kind that makes `value`. A unary one has its operand twice. */
static bool made_by(const norm *n, tg_value value, tg_op_kind kind, tg_value operands[2])
{
    const tg_node *node = value == TG_NO_VALUE ? NULL : tg_producer(n->graph, origin(n->graph, value), kind);
    if (!node || !tg_is_plain_float(n->graph, node, kind))
        return false;
    operands[0] = origin(n->graph, node->inputs[0]);
    operands[1] = origin(n->graph, node->inputs[tg_input_of(node, 1) != TG_NO_VALUE]);
    return true;
}

/* Likewise for an operator that commutes, with a constant operand last. */
static bool made_with_constant(const norm *n, tg_value value, tg_op_kind kind, tg_value operands[2])
{
    tg_value found[2];
    if (!made_by(n, value, kind, found))
        return false;
    const bool swap = !tg_constant_data(n->graph, found[1]);
    operands[0] = found[swap];
    operands[1] = found[!swap];
    return tg_constant_data(n->graph, operands[1]);
}

static bool equals(const norm *n, tg_value value, double wanted)
{
    double real;
    return tg_is_scalar(n->graph, value, &real) && fabs(real - wanted) <= 1e-7 * fabs(wanted);
}

/* The reduced axes, if the statistic `value` has them with size 1, and they are those of the norm. */
static bool read_axes(norm *n, const tg_node *reduce, tg_value value)
{
    const tg_tensor_info *input = &n->graph->values[reduce->inputs[0]].info, *kept = &n->graph->values[value].info;
    tg_ints list = ((const tg_reduce_params *)reduce->params)->axes;
    tg_node_call call;
    uint32_t axes;
    if (tg_node_call_init(&call, n->graph, reduce, NULL) != TG_OK ||
        tg_input_ints(&call.call, 1, "", &list, NULL) != TG_OK ||
        tg_check_axes(&list, input->rank, &axes, NULL) != TG_OK || !axes || (n->axes && n->axes != axes) ||
        kept->rank != input->rank || !tg_same_shape(input, &n->graph->values[n->x].info))
        return false;
    for (int32_t axis = 0; axis < input->rank; axis++)
        if (kept->shape[axis] != (axes >> axis & 1 ? 1 : input->shape[axis]))
            return false;
    n->axes = axes;
    return true;
}

/* What `value` is the mean of, also as a sum that is divided; or TG_NO_VALUE. */
static tg_value mean_of(norm *n, tg_value value)
{
    const tg_graph *graph = n->graph;
    tg_value inner = tg_skip_reshapes(graph, value, false), operands[2];
    const bool times = made_with_constant(n, inner, TG_OP_MULTIPLY, operands);
    const bool scaled = times || made_by(n, inner, TG_OP_DIVIDE, operands);
    if (scaled)
        inner = tg_skip_reshapes(graph, operands[0], false);
    const tg_node *reduce = tg_producer(graph, inner, TG_NO_OP);
    if (!tg_is_plain_float(graph, reduce, scaled ? TG_OP_SUM : TG_OP_MEAN) || !read_axes(n, reduce, value))
        return TG_NO_VALUE;
    const double count =
        (double)tg_tensor_elements(&graph->values[n->x].info) / (double)tg_tensor_elements(&graph->values[value].info);
    return !scaled || equals(n, operands[1], times ? 1 / count : count) ? origin(graph, reduce->inputs[0])
                                                                        : TG_NO_VALUE;
}

static tg_value square_of(const norm *n, tg_value value)
{
    tg_value operands[2];
    const bool squared = made_by(n, value, TG_OP_SQUARE, operands) ||
                         (made_by(n, value, TG_OP_MULTIPLY, operands) && operands[0] == operands[1]) ||
                         (made_by(n, value, TG_OP_POWER, operands) && equals(n, operands[1], 2));
    return squared ? operands[0] : TG_NO_VALUE;
}

static bool is_mean(norm *n, tg_value value)
{
    return value != TG_NO_VALUE && mean_of(n, value) == n->x;
}

static bool is_x_less_mean(norm *n, tg_value value, tg_op_kind kind)
{
    tg_value operands[2];
    return made_by(n, value, kind, operands) && operands[0] == n->x && is_mean(n, operands[1]);
}

static bool is_mean_square(norm *n, tg_value value)
{
    return square_of(n, mean_of(n, value)) == n->x;
}

static bool is_mean_centred_square(norm *n, tg_value value)
{
    const tg_value squares = mean_of(n, value);
    return is_x_less_mean(n, squares, TG_OP_SQUARED_DIFFERENCE) ||
           is_x_less_mean(n, square_of(n, squares), TG_OP_SUBTRACT);
}

/* Converters fuse the clamp that keeps a variance from going negative. */
static bool is_rectified_difference(const norm *n, tg_value value, tg_value operands[2])
{
    const tg_node *node = tg_producer(n->graph, value, TG_OP_SUBTRACT);
    if (!node || !is_float(n->graph, value) || tg_activation_of(node)->min != 0 ||
        tg_activation_of(node)->max != INFINITY)
        return false;
    operands[0] = origin(n->graph, node->inputs[0]);
    operands[1] = origin(n->graph, node->inputs[1]);
    return true;
}

static bool is_variance(norm *n, tg_value value)
{
    tg_value operands[2];
    if (made_with_constant(n, value, TG_OP_MAXIMUM, operands) && equals(n, operands[1], 0))
        value = operands[0];
    else if (made_by(n, value, TG_OP_RELU, operands))
        value = operands[0];
    if (!made_by(n, value, TG_OP_SUBTRACT, operands) && !is_rectified_difference(n, value, operands))
        return is_mean_centred_square(n, value);
    const tg_value mean = square_of(n, operands[1]);
    if (is_mean_square(n, operands[0]))
        return is_mean(n, mean);
    return mean != TG_NO_VALUE && is_mean_centred_square(n, operands[0]) &&
           is_x_less_mean(n, mean_of(n, mean), TG_OP_SUBTRACT);
}

/* v + e, or q + e. */
static bool is_spread(norm *n, tg_value value)
{
    tg_value operands[2];
    double epsilon;
    if (!made_with_constant(n, value, TG_OP_ADD, operands) || !tg_is_scalar(n->graph, operands[1], &epsilon) ||
        !(epsilon >= 0 && isfinite(epsilon)))
        return false;
    n->epsilon = (float)epsilon;
    return n->centred ? is_variance(n, operands[0]) : is_mean_square(n, operands[0]);
}

static bool is_deviation(norm *n, tg_value value)
{
    tg_value operands[2];
    return made_by(n, value, TG_OP_SQRT, operands) && is_spread(n, operands[0]);
}

/* r, or r * scale. */
static bool is_factor(norm *n, tg_value value)
{
    tg_value operands[2];
    if (made_with_constant(n, value, TG_OP_MULTIPLY, operands)) {
        n->scale = operands[1];
        value = operands[0];
    }
    if (made_by(n, value, TG_OP_RSQRT, operands))
        return is_spread(n, operands[0]);
    if (made_by(n, value, TG_OP_POWER, operands))
        return equals(n, operands[1], -0.5) && is_spread(n, operands[0]);
    if (made_by(n, value, TG_OP_DIVIDE, operands))
        return equals(n, operands[0], 1) && is_deviation(n, operands[1]);
    return made_by(n, value, TG_OP_RECIPROCAL, operands) && is_deviation(n, operands[0]);
}

static norm start(const tg_graph *graph, tg_value x, bool centred)
{
    return (norm){.graph = graph, .x = x, .scale = TG_NO_VALUE, .shift = TG_NO_VALUE, .centred = centred};
}

/* a * b or a / b, where a is x - m or x. */
static bool match_quotient(norm *n, tg_value a, tg_value b, bool divides)
{
    tg_value operands[2];
    if (made_by(n, a, TG_OP_SUBTRACT, operands)) {
        *n = start(n->graph, operands[0], true);
        if (is_mean(n, operands[1]) && (divides ? is_deviation(n, b) : is_factor(n, b)))
            return true;
    }
    *n = start(n->graph, a, false);
    return divides ? is_deviation(n, b) : is_factor(n, b);
}

/* The other operand of a product with `factor`; or TG_NO_VALUE. */
static tg_value times(const norm *n, tg_value product, tg_value factor)
{
    tg_value operands[2];
    if (!made_by(n, product, TG_OP_MULTIPLY, operands) || (operands[0] != factor && operands[1] != factor))
        return TG_NO_VALUE;
    return operands[operands[0] == factor];
}

/* shift - m * k, or -m * k with or without a shift. */
static bool is_offset(norm *n, tg_value value, tg_value factor)
{
    tg_value operands[2];
    if (made_by(n, value, TG_OP_SUBTRACT, operands)) {
        n->shift = operands[0];
        return tg_constant_data(n->graph, n->shift) && is_mean(n, times(n, operands[1], factor));
    }
    if (made_with_constant(n, value, TG_OP_ADD, operands)) {
        n->shift = operands[1];
        value = operands[0];
    }
    return made_by(n, times(n, value, factor), TG_OP_NEGATE, operands) && is_mean(n, operands[0]);
}

/* a + b, where a is x * k. */
static bool match_sum(norm *n, tg_value a, tg_value b)
{
    tg_value operands[2];
    for (int i = 0; i < 2 && made_by(n, a, TG_OP_MULTIPLY, operands); i++) {
        *n = start(n->graph, operands[i], true);
        if (is_factor(n, operands[1 - i]) && is_offset(n, b, operands[1 - i]))
            return true;
    }
    return false;
}

/* The axes from this one on. */
static uint32_t trailing_axes(int32_t first, int32_t rank)
{
    return (1U << rank) - (1U << first);
}

/* A constant that scales or shifts a normalization which has no shift yet. */
static bool match_affine(norm *n, tg_op_kind kind, tg_value a, tg_value constant)
{
    const tg_node *node = tg_sole_producer(n->graph, a, TG_NO_OP);
    const bool centred = tg_is_plain_float(n->graph, node, TG_OP_LAYER_NORM);
    if (!(centred || tg_is_plain_float(n->graph, node, TG_OP_RMS_NORM)) || node->output_count != 1 ||
        tg_input_of(node, NORM_SHIFT) != TG_NO_VALUE || !tg_constant_data(n->graph, constant))
        return false;
    const tg_layer_norm_params *params = node->params;
    const int32_t rank = n->graph->values[a].info.rank;
    *n = start(n->graph, node->inputs[NORM_INPUT], centred);
    n->axes = trailing_axes(tg_axis_from_start(params->axis, rank), rank);
    n->epsilon = params->epsilon;
    n->scale = tg_input_of(node, NORM_SCALE);
    tg_value *place = kind == TG_OP_ADD ? &n->shift : &n->scale;
    const bool free = *place == TG_NO_VALUE;
    *place = constant;
    return free;
}

static bool match(norm *n, tg_op_kind kind, tg_value a, tg_value b)
{
    if (kind == TG_OP_DIVIDE)
        return match_quotient(n, a, b, true);
    if (match_affine(n, kind, a, b))
        return true;
    return kind == TG_OP_ADD ? match_sum(n, a, b) : match_quotient(n, a, b, false);
}

static tg_status add_norm(tg_graph *graph, const norm *n, const tg_tensor_info *output, tg_value *result,
                          tg_error *error)
{
    tg_composer to = {.graph = graph, .error = error};
    const tg_tensor_info declared = {.type = output->type, .rank = TG_ANY_RANK};
    const tg_layer_norm_params params = {.axis = __builtin_ctz(n->axes), .epsilon = n->epsilon};
    tg_value y;
    if (n->axes == trailing_axes(params.axis, output->rank)) {
        const tg_op op = n->centred ? tg_layer_norm(&params) : tg_rms_norm(&params);
        y = tg_compose(&to, op, TG_VALUES(n->x, n->scale, n->shift), &declared);
    } else if (n->centred) {
        tg_mean_stddev_norm_params anywhere = {.epsilon = n->epsilon};
        for (int32_t axis = 0; axis < output->rank; axis++)
            if (n->axes >> axis & 1)
                anywhere.axes.values[anywhere.axes.count++] = axis;
        y = tg_compose(&to, tg_mean_stddev_norm(&anywhere), &n->x, 1, &declared);
        if (n->scale != TG_NO_VALUE)
            y = tg_compose(&to, tg_multiply(NULL), TG_VALUES(y, n->scale), NULL);
        if (n->shift != TG_NO_VALUE)
            y = tg_compose(&to, tg_add(NULL), TG_VALUES(y, n->shift), NULL);
    } else {
        return TG_OK;
    }
    *result = tg_reshaped_like(&to, y, output);
    return to.status;
}

tg_status tg_fuse_layer_norm(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    const tg_op_kind kind = tg_kind_of(node);
    if ((kind != TG_OP_MULTIPLY && kind != TG_OP_DIVIDE && kind != TG_OP_ADD) || !tg_is_plain_float(graph, node, kind))
        return TG_OK;
    const tg_value a = origin(graph, node->inputs[0]), b = origin(graph, node->inputs[1]);
    norm n = {.graph = graph};
    if (!match(&n, kind, a, b) && (kind == TG_OP_DIVIDE || !match(&n, kind, b, a)))
        return TG_OK;
    /* The scale and the shift may not be larger than x. */
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    const bool floats =
        (n.scale == TG_NO_VALUE || is_float(graph, n.scale)) && (n.shift == TG_NO_VALUE || is_float(graph, n.shift));
    if (!floats || !is_float(graph, n.x) || !tg_same_shape(&graph->values[n.x].info, &output))
        return TG_OK;
    return add_norm(graph, &n, &output, replacements, error);
}
