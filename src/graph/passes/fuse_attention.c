/* Exporters spell attention as guard(softmax((q * a) (k * b) * c + mask)) v, with any of those parts. The numbers
 * become one factor, which the softmax applies or else the step that adds the mask; a mask of zeros goes; and the
 * guard, which clears the rows that see no key, moves to the smaller result. Scores are F32, since without their factor
 * they may not fit a narrower type. */
#include "graph/passes/patterns.h"

static tg_value unscaled(const tg_graph *graph, tg_value value, double *factor)
{
    const tg_value inner = tg_scaled_operand(graph, tg_sole_producer(graph, value, TG_NO_OP), factor);
    return inner == TG_NO_VALUE ? value : inner;
}

typedef struct score_form {
    tg_matmul_params params;
    tg_value query, key;
    double factor;
    bool has_factors; /* on the query or the key */
} score_form;

static bool read_scores(const tg_graph *graph, tg_value value, score_form *form)
{
    form->factor = 1;
    const tg_node *product = tg_sole_producer(graph, unscaled(graph, value, &form->factor), TG_OP_MATMUL);
    if (!tg_is_plain_float(graph, product, TG_OP_MATMUL) || product->input_count > 2)
        return false;
    form->params = *(const tg_matmul_params *)product->params;
    form->query = unscaled(graph, product->inputs[0], &form->factor);
    form->key = unscaled(graph, product->inputs[1], &form->factor);
    form->has_factors = form->query != product->inputs[0] || form->key != product->inputs[1];
    return isnormal((float)form->factor);
}

static tg_status gather_factors(tg_graph *graph, const tg_node *node, tg_value *replacements, tg_error *error)
{
    const tg_tensor_info output = graph->values[node->outputs[0]].info, declared = tg_any_shape(output);
    const tg_node *sum = tg_sole_producer(graph, node->inputs[0], TG_OP_ADD);
    tg_value scores = node->inputs[0], mask = TG_NO_VALUE;
    score_form form;
    if (tg_is_plain_float(graph, sum, TG_OP_ADD)) {
        const bool swapped = !read_scores(graph, sum->inputs[0], &form);
        scores = sum->inputs[swapped];
        mask = sum->inputs[!swapped];
    }
    if (!read_scores(graph, scores, &form) || !tg_same_shape(&graph->values[scores].info, &output))
        return TG_OK;
    double real = 1;
    const bool masked = mask != TG_NO_VALUE && !(tg_is_scalar(graph, mask, &real) && real == 0);
    if (masked ? !form.has_factors : form.factor == 1 && mask == TG_NO_VALUE)
        return TG_OK;

    tg_composer to = {.graph = graph, .error = error};
    tg_softmax_params params = *(const tg_softmax_params *)node->params;
    const tg_tensor_info wide = {.type = TG_F32, .rank = TG_ANY_RANK};
    scores = tg_compose(&to, tg_matmul(&form.params), TG_VALUES(form.query, form.key), &wide);
    if (masked) {
        const tg_value factor = tg_compose_scalar(&to, TG_F32, form.factor);
        scores = tg_compose(&to, tg_multiply(NULL), TG_VALUES(scores, factor), NULL);
        scores = tg_compose(&to, tg_add(NULL), TG_VALUES(scores, mask), NULL);
    } else {
        params.beta = (float)(params.beta * form.factor);
    }
    replacements[0] = tg_reshaped_like(&to, tg_compose(&to, tg_softmax(&params), &scores, 1, &declared), &output);
    return to.status;
}

/* select(condition, 0, weights) v, where the condition is one for each row or says that the weights are NaN. */
static tg_status move_guard(tg_graph *graph, const tg_node *node, tg_value *replacements, tg_error *error)
{
    enum { CONDITION, IF_TRUE, IF_FALSE };
    const tg_matmul_params product = *(const tg_matmul_params *)node->params;
    const tg_node *guard = tg_sole_producer(graph, node->inputs[0], TG_OP_SELECT);
    const tg_node *softmax = guard ? tg_producer(graph, guard->inputs[IF_FALSE], TG_OP_SOFTMAX) : NULL;
    double cleared = 1;
    if (!softmax || !tg_is_plain_float(graph, softmax, TG_OP_SOFTMAX) || product.transpose_a || node->input_count > 2 ||
        !tg_is_scalar(graph, guard->inputs[IF_TRUE], &cleared) || cleared != 0)
        return TG_OK;
    tg_value blind = guard->inputs[CONDITION];
    const tg_value given = guard->inputs[IF_FALSE], scores = softmax->inputs[0];
    const tg_softmax_params params = *(const tg_softmax_params *)softmax->params;
    const tg_tensor_info rows = graph->values[given].info, condition = graph->values[blind].info;
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    const tg_node *test = tg_sole_producer(graph, blind, TG_OP_IS_NAN);
    const bool by_nan = test && test->inputs[0] == given && (params.axis == -1 || params.axis == rows.rank - 1);
    if ((!by_nan && condition.rank > 0 && condition.shape[condition.rank - 1] != 1) ||
        graph->values[given].uses != 1 + by_nan || !tg_same_shape(&rows, &graph->values[node->inputs[0]].info) ||
        rows.rank < 2 || graph->values[node->inputs[1]].info.rank < 2)
        return TG_OK;

    tg_composer to = {.graph = graph, .error = error};
    const tg_tensor_info declared = tg_any_shape(output);
    const tg_value weights = tg_compose(&to, tg_softmax(&params), &scores, 1, NULL); /* in the scores' type */
    const tg_value mixed = tg_compose(&to, tg_matmul(&product), TG_VALUES(weights, node->inputs[1]), &declared);
    if (by_nan) {
        const tg_slice_params first = {.size = {1, {1}}, .axes = {1, {-1}}};
        blind = tg_compose(&to, tg_slice(&first), &weights, 1, NULL);
        blind = tg_compose(&to, tg_is_nan(), &blind, 1, NULL);
    }
    const tg_value zero = tg_compose_scalar(&to, output.type, 0);
    replacements[0] = tg_reshaped_like(&to, tg_compose(&to, tg_select(), TG_VALUES(blind, zero, mixed), NULL), &output);
    return to.status;
}

tg_status tg_fuse_attention(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    if (tg_is_plain_float(graph, node, TG_OP_SOFTMAX))
        return gather_factors(graph, node, replacements, error);
    return tg_is_plain_float(graph, node, TG_OP_MATMUL) ? move_guard(graph, node, replacements, error) : TG_OK;
}
