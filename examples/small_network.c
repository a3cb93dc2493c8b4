/* A network built by calls. It tells upright stripes from level ones, in an image of any size. */
#include <stdio.h>
#include <stdlib.h>

#include <tegula/tegula.h>

static tg_error error;

static void check(tg_status status)
{
    if (status != TG_OK) {
        (void)fprintf(stderr, "%s: %s\n", tg_status_name(status), error.message);
        exit(EXIT_FAILURE);
    }
}

static tg_value add(tg_graph *graph, const char *name, tg_op op, const tg_value *inputs, size_t input_count)
{
    tg_value output;
    const tg_node_info node = {.op = op, .name = name, .inputs = inputs, .input_count = input_count};
    check(tg_graph_add(graph, &node, &output, &error));
    return output;
}

static tg_graph *build(void)
{
    const tg_tensor_info image = {.type = TG_F32, .rank = 4, .shape = {1, TG_ANY_SIZE, TG_ANY_SIZE, 1}};
    const tg_tensor_info filters = {.type = TG_F32, .rank = 4, .shape = {2, 2, 2, 1}};
    const float edges[] = {-2, 2, -2, 2, -2, -2, 2, 2};

    tg_graph *graph;
    tg_value x, weights;
    check(tg_graph_create(NULL, &graph, &error));
    check(tg_graph_input(graph, "image", &image, &x, &error));
    check(tg_graph_constant(graph, &filters, edges, &weights, &error));
    x = add(graph, "edges", tg_conv(NULL), (tg_value[]){x, weights}, 2);
    x = add(graph, "strength", tg_abs(), &x, 1);
    x = add(graph, "average", tg_mean(&(tg_reduce_params){.axes = {2, {1, 2}}}), &x, 1);
    x = add(graph, "scores", tg_softmax(NULL), &x, 1);
    check(tg_graph_output(graph, "scores", x, &error));
    return graph;
}

int main(void)
{
    tg_graph *graph = build();
    tg_context *context;
    tg_model *model;
    tg_session *session;
    check(tg_context_create(NULL, &context, &error));
    check(tg_model_create(context, graph, NULL, &model, &error));
    tg_graph_destroy(graph);
    check(tg_session_create(model, &session, &error));

    /* A run gives the open sizes. Without memory of ours for the output, the session holds it. */
    float stripes[3][4] = {{0, 1, 0, 1}, {0, 1, 0, 1}, {0, 1, 0, 1}};
    const tg_tensor_info shape = {.type = TG_F32, .rank = 4, .shape = {1, 3, 4, 1}};
    check(tg_session_run(session, &(tg_tensor){.data = stripes, .info = &shape}, NULL, &error));
    const float *scores = tg_session_output(session, 0).data;
    printf("upright %.2f, level %.2f\n", scores[0], scores[1]); /* upright 0.98, level 0.02 */

    tg_session_destroy(session);
    tg_model_destroy(model);
    tg_context_destroy(context);
    return EXIT_SUCCESS;
}
