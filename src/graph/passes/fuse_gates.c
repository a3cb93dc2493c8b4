/* Activations of the form x * gate(x) that an exporter has spelt out become one operator: GELU by erf or by tanh,
 * hard-swish, swish and mish. Exporters place the constants in many ways, so this pass multiplies them out and
 * compares. */
#include "graph/passes/patterns.h"

enum { TERMS = 4, DEEPEST = 6 };

/* The coefficient of each power of x. */
typedef struct polynomial {
    double at[TERMS];
} polynomial;

static bool multiply(polynomial *a, polynomial b)
{
    polynomial product = {{0}};
    for (int i = 0; i < TERMS; i++) {
        for (int k = 0; k < TERMS; k++) {
            if (i + k < TERMS)
                product.at[i + k] += a->at[i] * b.at[k];
            else if (a->at[i] != 0 && b.at[k] != 0)
                return false;
        }
    }
    *a = product;
    return true;
}

static bool combine(tg_op_kind kind, polynomial *a, polynomial b)
{
    const polynomial base = *a;
    const bool is_number = b.at[1] == 0 && b.at[2] == 0 && b.at[3] == 0;
    switch (kind) {
    case TG_OP_MULTIPLY: return multiply(a, b);
    case TG_OP_DIVIDE: return is_number && b.at[0] != 0 && multiply(a, (polynomial){{1 / b.at[0]}});
    case TG_OP_POWER:
        return is_number && (b.at[0] == 2 || b.at[0] == 3) && multiply(a, base) && (b.at[0] == 2 || multiply(a, base));
    default:
        for (int i = 0; i < TERMS; i++)
            a->at[i] += kind == TG_OP_ADD ? b.at[i] : -b.at[i];
        return true;
    }
}

static bool is_arithmetic(const tg_graph *graph, const tg_node *node)
{
    const tg_op_kind kind = node ? tg_kind_of(node) : TG_NO_OP;
    return ((kind >= TG_OP_ADD && kind <= TG_OP_DIVIDE) || kind == TG_OP_POWER) && tg_is_plain_float(graph, node, kind);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool read_polynomial(const tg_graph *graph, tg_value value, tg_value x, int depth, polynomial *result)
{
    *result = (polynomial){{0, value == x}};
    if (value == x || tg_is_scalar(graph, value, &result->at[0]))
        return true;
    const tg_node *node = tg_producer(graph, value, TG_NO_OP);
    polynomial other;
    return depth > 0 && is_arithmetic(graph, node) && read_polynomial(graph, node->inputs[0], x, depth - 1, result) &&
           read_polynomial(graph, node->inputs[1], x, depth - 1, &other) && combine(tg_kind_of(node), result, other);
}

/* Files give these constants to six digits or more. */
static bool is_near(double value, double wanted)
{
    return fabs(value - wanted) <= 1e-5 * fabs(wanted);
}

static bool is_about(polynomial p, polynomial wanted)
{
    return is_near(p.at[0], wanted.at[0]) && is_near(p.at[1], wanted.at[1]) && is_near(p.at[2], wanted.at[2]) &&
           is_near(p.at[3], wanted.at[3]);
}

/* outer(function(inner(x))). */
typedef struct gate_form {
    polynomial outer, inner;
    const tg_node *function;
} gate_form;

static bool read_gate(const tg_graph *graph, tg_value gate, tg_value x, double factor, gate_form *form)
{
    tg_value core = gate;
    form->function = tg_producer(graph, core, TG_NO_OP);
    for (int depth = 0; depth < DEEPEST && is_arithmetic(graph, form->function); depth++) {
        core = form->function->inputs[tg_constant_operand(graph, form->function) == 0];
        form->function = tg_producer(graph, core, TG_NO_OP);
    }
    return form->function && form->function->input_count > 0 && form->function->inputs[0] != TG_NO_VALUE &&
           tg_is_plain_float(graph, form->function, tg_kind_of(form->function)) &&
           read_polynomial(graph, gate, core, DEEPEST, &form->outer) &&
           multiply(&form->outer, (polynomial){{factor}}) &&
           read_polynomial(graph, form->function->inputs[0], x, DEEPEST, &form->inner);
}

static bool is_hard_gate(const tg_graph *graph, gate_form form)
{
    tg_activation bounds = {0, 1};
    tg_value input;
    if (tg_kind_of(form.function) == TG_OP_HARD_SIGMOID) {
        const tg_linear_params *line = form.function->params;
        multiply(&form.inner, (polynomial){{line->alpha}});
        form.inner.at[0] += line->beta;
    } else if (tg_kind_of(form.function) != TG_OP_CLIP || !tg_read_clamp(graph, form.function, &input, &bounds)) {
        return false;
    }
    return bounds.min == 0 && is_about(form.outer, (polynomial){{0, 1 / bounds.max}}) &&
           is_about(form.inner, (polynomial){{bounds.max / 2, bounds.max / 6}});
}

static bool is_mish_gate(const tg_graph *graph, tg_value gate, tg_value x)
{
    const tg_node *outer = tg_producer(graph, gate, TG_OP_TANH);
    const tg_node *inner = outer ? tg_producer(graph, outer->inputs[0], TG_OP_SOFTPLUS) : NULL;
    return tg_is_plain_float(graph, outer, TG_OP_TANH) && tg_is_plain_float(graph, inner, TG_OP_SOFTPLUS) &&
           inner->inputs[0] == x;
}

/* TG_NO_VALUE if the gate is none of ours. */
static tg_value add_activation(tg_composer *to, tg_value x, const gate_form *form, const tg_tensor_info *output)
{
    const double root = sqrt(2 / M_PI), slope = form->inner.at[1];
    const tg_op_kind kind = tg_kind_of(form->function);
    const bool halves = is_about(form->outer, (polynomial){{0.5, 0.5}});
    if (halves && ((kind == TG_OP_ERF && is_about(form->inner, (polynomial){{0, M_SQRT1_2}})) ||
                   (kind == TG_OP_TANH && is_about(form->inner, (polynomial){{0, root, 0, 0.044715 * root}}))))
        return tg_compose(to, tg_gelu(&(tg_gelu_params){kind == TG_OP_TANH}), &x, 1, output);
    if (kind == TG_OP_LOGISTIC && is_about(form->outer, (polynomial){{0, 1}}) && isnormal((float)slope) &&
        is_about(form->inner, (polynomial){{0, slope}}))
        return tg_compose(to, tg_swish(&(tg_alpha_params){(float)slope}), &x, 1, output);
    return is_hard_gate(to->graph, *form) ? tg_compose(to, tg_hard_swish(), &x, 1, output) : TG_NO_VALUE;
}

tg_status tg_fuse_gates(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    double factor = 1;
    const tg_value unscaled = tg_scaled_operand(graph, node, &factor);
    const tg_node *product = unscaled == TG_NO_VALUE ? node : tg_sole_producer(graph, unscaled, TG_OP_MULTIPLY);
    if (!tg_is_plain_float(graph, product, TG_OP_MULTIPLY))
        return TG_OK;
    const tg_tensor_info output = graph->values[node->outputs[0]].info, declared = tg_any_shape(output);
    tg_composer to = {.graph = graph, .error = error};
    for (int side = 0; side < 2 && replacements[0] == TG_NO_VALUE && to.status == TG_OK; side++) {
        double all_factors = factor;
        tg_value x = tg_scaled_operand(graph, tg_sole_producer(graph, product->inputs[side], TG_NO_OP), &all_factors);
        x = x == TG_NO_VALUE ? product->inputs[side] : x;
        gate_form form;
        if (all_factors == 1 && is_mish_gate(graph, product->inputs[1 - side], x))
            replacements[0] = tg_compose(&to, tg_mish(), &x, 1, &declared);
        else if (tg_same_shape(&graph->values[x].info, &output) &&
                 read_gate(graph, product->inputs[1 - side], x, all_factors, &form))
            replacements[0] = add_activation(&to, x, &form, &declared);
    }
    return to.status;
}
