/* An unrolled recurrent layer multiplies one row of its input by the same weights in each turn. One product of all the
 * rows reads those weights once, and leaves the cache to the recurrent ones. The first pass counts the rows that meet
 * each set of weights, and the second rewrites the products where those are most of their tensor. */
#include "graph/passes/ranges.h"
#include "graph/specialize.h"

enum { INPUT, WEIGHTS, BIAS };

/* The products that differ only in the range that they read. */
typedef struct batch {
    int64_t products, indices;
    tg_value whole; /* the product of all rows, once it has been added */
} batch;

static bool reads_rows(const tg_graph *graph, const tg_node *node, tg_axis_range *rows)
{
    const tg_value weights = tg_input_of(node, WEIGHTS), bias = tg_input_of(node, BIAS);
    const bool is_matmul = tg_kind_of(node) == TG_OP_MATMUL;
    if ((!is_matmul && tg_kind_of(node) != TG_OP_FULLY_CONNECTED) || !tg_constant_data(graph, weights) ||
        graph->values[weights].info.rank != 2 || (bias != TG_NO_VALUE && !tg_constant_data(graph, bias)) ||
        graph->values[node->outputs[0]].info.quant.scales)
        return false;
    const tg_matmul_params *product = node->params;
    const int64_t depth = graph->values[weights].info.shape[!is_matmul || product->transpose_b];
    const tg_value input = tg_skip_reshapes(graph, node->inputs[INPUT], false);
    const tg_node *taker = tg_producer(graph, input, TG_NO_OP);
    if ((is_matmul && product->transpose_a) || !taker || !tg_read_range(graph, taker, input, rows))
        return false;
    const tg_tensor_info *source = &graph->values[rows->source].info;
    return rows->axis < source->rank - 1 && source->shape[source->rank - 1] == depth;
}

/* Each turn has values of its own for the same constants, so those are known by their addresses. */
static tg_status find_batch(tg_graph *graph, const tg_node *node, tg_axis_range rows, batch **found, tg_error *error)
{
    tg_specializer *specializer = graph->specializer;
    tg_key *key = specializer->key;
    const int32_t head[] = {tg_kind_of(node), rows.source, rows.axis};
    const tg_tensor_info elements = tg_shaped(graph->values[node->outputs[0]].info, 0, NULL);
    tg_key_restart(key);
    TG_KEY_ADD(key, head);
    tg_key_add(key, node->params, node->def->info.params_size);
    tg_key_add_info(key, &elements);
    for (int32_t i = WEIGHTS; i < node->input_count && node->inputs[i] != TG_NO_VALUE; i++) {
        tg_key_add_info(key, &graph->values[node->inputs[i]].info);
        TG_KEY_ADD(key, graph->values[node->inputs[i]].data);
    }
    void **slot = key->failed ? NULL : tg_cache_slot(&specializer->notes, key->bytes, key->size);
    TG_ALLOCATED(slot);
    if (!*slot)
        *slot = tg_region_copy(graph->scratch, &(batch){.whole = TG_NO_VALUE}, sizeof(batch));
    *found = *slot;
    TG_ALLOCATED(*found);
    return TG_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): every pass has this type. */
tg_status tg_count_rows(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    (void)replacements;
    tg_axis_range rows;
    batch *found;
    if (!reads_rows(graph, node, &rows))
        return TG_OK;
    TG_TRY(find_batch(graph, node, rows, &found, error));
    found->products++;
    found->indices += rows.span.end - rows.span.begin;
    return TG_OK;
}

tg_status tg_batch_rows(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    tg_axis_range rows;
    batch *found;
    if (!reads_rows(graph, node, &rows))
        return TG_OK;
    TG_TRY(find_batch(graph, node, rows, &found, error));
    if (found->products < 2 || 2 * found->indices <= graph->values[rows.source].info.shape[rows.axis])
        return TG_OK;

    const tg_tensor_info output = graph->values[node->outputs[0]].info, declared = tg_any_shape(output);
    tg_composer to = {.graph = graph, .name = node->name, .error = error};
    if (found->whole == TG_NO_VALUE) {
        const tg_fully_connected_params unflattened = {.activation = *tg_activation_of(node)};
        const tg_op op = tg_kind_of(node) == TG_OP_MATMUL ? tg_matmul(node->params) : tg_fully_connected(&unflattened);
        found->whole =
            tg_compose(&to, op, TG_VALUES(rows.source, node->inputs[WEIGHTS], tg_input_of(node, BIAS)), &declared);
    }
    rows.source = found->whole;
    replacements[0] = tg_reshaped_like(&to, tg_compose_range(&to, rows), &output);
    return to.status;
}
