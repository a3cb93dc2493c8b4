#include "support/samples.h"

tg_graph *affine_graph(int64_t size)
{
    tg_graph *graph = new_graph();
    const tg_value doubled =
        APPLY(graph, tg_multiply(NULL), add_input(graph, SHAPED(TG_F32, size)), add_scalar(graph, TG_F32, 2));
    OUTPUTS(graph, APPLY(graph, tg_add(NULL), doubled, add_scalar(graph, TG_F32, 1)));
    return graph;
}

tg_graph *convolving_graph(void)
{
    tg_error error;
    tg_graph *graph = new_graph();
    tg_value x = add_input(graph, SHAPED(TG_F32, 1, ANY, ANY, 8));
    for (int32_t layer = 0; layer < 2; layer++) {
        uint16_t halves[8 * 3 * 3 * 8];
        for (size_t i = 0; i < TG_COUNT(halves); i++)
            halves[i] = tg_float_to_f16((float)((i * 7 + (size_t)layer) % 11) / 16 - 0.3f);
        const tg_value stored = add_constant(graph, SHAPED(TG_F16, 8, 3, 3, 8), halves);
        const tg_node_info widen = {
            .op = tg_cast(NULL), .inputs = &stored, .input_count = 1, .outputs = &SHAPED(TG_F32, 8, 3, 3, 8)};
        tg_value weights;
        assert_ok(tg_graph_add(graph, &widen, &weights, &error));
        x = APPLY(graph, tg_conv(&(tg_conv_params){.padding = {1, 1, 1, 1}}), x, weights);
    }
    OUTPUTS(graph, x);
    return graph;
}

tg_graph *branching_graph(void)
{
    tg_graph *more = new_graph(), *twice = new_graph(), *graph = new_graph();
    OUTPUTS(more, APPLY(more, tg_add(NULL), add_input(more, UNDESCRIBED), add_scalar(more, TG_F32, 1)));
    const tg_value x = add_input(twice, UNDESCRIBED);
    OUTPUTS(twice, APPLY(twice, tg_concatenate(NULL), x, x));
    const tg_value condition = add_input(graph, SCALAR(TG_BOOL));
    OUTPUTS(graph, APPLY(graph, tg_if(&(tg_if_params){more, twice}), condition, add_input(graph, SHAPED(TG_F32, 2))));
    tg_graph_destroy(more);
    tg_graph_destroy(twice);
    return graph;
}

/* Both parts of the loop take the counter, its limit, x, and the step. */
static tg_graph *counting_part(bool body)
{
    tg_graph *part = new_graph();
    tg_value in[4];
    for (size_t i = 0; i < TG_COUNT(in); i++)
        in[i] = add_input(part, UNDESCRIBED);
    if (body)
        OUTPUTS(part, APPLY(part, tg_add(NULL), in[0], add_scalar(part, TG_S32, 1)), in[1],
                APPLY(part, tg_add(NULL), in[2], in[3]), in[3]);
    else
        OUTPUTS(part, APPLY(part, tg_less(), in[0], in[1]));
    return part;
}

tg_graph *counting_graph(int32_t turns)
{
    tg_graph *test = counting_part(false), *body = counting_part(true), *graph = new_graph();
    const tg_value x = add_input(graph, SHAPED(TG_F32, 2));
    const tg_value limit = turns < 0 ? add_input(graph, SCALAR(TG_S32)) : add_scalar(graph, TG_S32, turns);
    const tg_value first = add_node(graph, tg_while(&(tg_while_params){test, body}), 4,
                                    TG_VALUES(add_scalar(graph, TG_S32, 0), limit, x, add_scalar(graph, TG_F32, 3)));
    OUTPUTS(graph, first + 2);
    tg_graph_destroy(test);
    tg_graph_destroy(body);
    return graph;
}

tg_graph *scanning_graph(void)
{
    tg_error error;
    tg_graph *body = new_graph(), *graph = new_graph();
    tg_value in[] = {add_input(body, UNDESCRIBED), TG_NO_VALUE}, sum;
    in[1] = add_input(body, UNDESCRIBED);
    assert_ok(tg_graph_add(body, &(tg_node_info){tg_add(NULL), "sum", in, 2, &SHAPED(TG_F32, 2), 1}, &sum, &error));
    OUTPUTS(body, sum, sum);
    const tg_value zeros = add_constant(graph, SHAPED(TG_F32, 2), (float[]){0, 0});
    const tg_value total = add_node(graph, tg_scan(&(tg_loop_params){body, .carried = 1, .scanned = 1}), 2,
                                    TG_VALUES(zeros, add_input(graph, SHAPED(TG_F32, ANY, 2))));
    OUTPUTS(graph, total, total + 1);
    tg_graph_destroy(body);
    return graph;
}

tg_graph *finding_graph(void)
{
    tg_graph *graph = new_graph();
    const tg_value padded = add_node(graph, tg_nonzero(), 2, TG_VALUES(add_input(graph, SHAPED(TG_S32, ANY))));
    OUTPUTS(graph, APPLY(graph, tg_slice(NULL), padded, TG_NO_VALUE, padded + 1), padded + 1);
    return graph;
}

tg_graph *summing_graph(void)
{
    tg_error error;
    tg_graph *graph = new_graph();
    tg_state_params total;
    assert_ok(tg_graph_variable(graph, "total", &SHAPED(TG_F32, 2), (float[]){10, 20}, &total.variable, &error));
    const tg_value before = add_node(graph, tg_read_state(&total), 1, NULL, 0);
    const tg_value sum = APPLY(graph, tg_add(NULL), before, add_input(graph, SHAPED(TG_F32, 2)));
    add_node(graph, tg_write_state(&total), 0, &sum, 1);
    OUTPUTS(graph, add_node(graph, tg_read_state(&total), 1, NULL, 0), before);
    return graph;
}
