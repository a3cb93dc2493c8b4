#include "support/graphs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

tg_graph *new_graph(void)
{
    tg_error error;
    tg_graph *graph;
    assert_ok(tg_graph_create(NULL, &graph, &error));
    return graph;
}

tg_value add_input(tg_graph *graph, tg_tensor_info info)
{
    tg_error error;
    tg_value value;
    assert_ok(tg_graph_input(graph, "in", &info, &value, &error));
    return value;
}

tg_value add_constant(tg_graph *graph, tg_tensor_info info, const void *data)
{
    tg_error error;
    tg_value value;
    assert_ok(tg_graph_constant(graph, &info, data, &value, &error));
    return value;
}

tg_value add_scalar(tg_graph *graph, tg_type type, double value)
{
    int64_t stored;
    tg_write_real(type, &stored, 0, value);
    return add_constant(graph, SCALAR(type), &stored);
}

tg_value add_node(tg_graph *graph, tg_op op, size_t output_count, const tg_value *inputs, size_t input_count)
{
    tg_error error;
    tg_value outputs[8] = {TG_NO_VALUE};
    const tg_node_info node = {.op = op, .inputs = inputs, .input_count = input_count, .output_count = output_count};
    assert_ok(tg_graph_add(graph, &node, outputs, &error));
    return outputs[0];
}

void add_outputs(tg_graph *graph, const tg_value *values, size_t count)
{
    tg_error error;
    for (size_t i = 0; i < count; i++)
        assert_ok(tg_graph_output(graph, "out", values[i], &error));
}

/* Each allocation keeps its size in a cache line of its own, in front. */
static void *allocate(void *user, size_t size, size_t alignment)
{
    ledger *book = user;
    void *memory;
    if (++book->calls == book->fail_at || (book->cap && size > (size_t)(book->cap - book->live_bytes)) ||
        alignment > TG_ALIGNMENT || posix_memalign(&memory, TG_ALIGNMENT, TG_ALIGNMENT + size) != 0)
        return NULL;
    book->live++;
    book->live_bytes += (long)size;
    *(size_t *)memory = size;
    return (char *)memory + TG_ALIGNMENT;
}

static void release(void *user, void *memory)
{
    ledger *book = user;
    size_t *start = (size_t *)((char *)memory - TG_ALIGNMENT);
    book->live--;
    book->live_bytes -= (long)*start;
    free(start);
}

tg_allocator ledger_allocator(ledger *book)
{
    return (tg_allocator){allocate, release, book};
}

static void count_plans(void *user, const char *line)
{
    ((rig *)user)->plans += strncmp(line, "planned ", strlen("planned ")) == 0;
}

void rig_begin(rig *self, int32_t threads)
{
    tg_error error;
    memset(self, 0, sizeof *self);
    const tg_context_options options = {
        .threads = threads, .allocator = ledger_allocator(&self->memory), .logger = {count_plans, self}};
    assert_ok(tg_context_create(&options, &self->context, &error));
}

void rig_open(rig *self, tg_graph *graph, const tg_model_options *options)
{
    tg_error error;
    rig_begin(self, 1);
    assert_ok(tg_model_create(self->context, graph, options, &self->model, &error));
    tg_graph_destroy(graph);
    assert_ok(tg_session_create(self->model, &self->session, &error));
}

void rig_close(rig *self)
{
    /* Each of these must keep the one before it alive. */
    tg_context_destroy(self->context);
    tg_model_destroy(self->model);
    tg_session_destroy(self->session);
    assert_int_equal(self->memory.live, 0);
}

void rig_run(rig *self, const tg_tensor *inputs)
{
    tg_error error;
    assert_ok(tg_session_run(self->session, inputs, NULL, &error));
}

size_t rig_step_count(rig *self)
{
    tg_error error;
    const tg_step_info *steps;
    size_t count;
    assert_ok(tg_session_steps(self->session, &steps, &count, &error));
    return count;
}

void check_output(const tg_session *session, size_t index, tg_tensor_info info, const double *values, const char *file,
                  int line)
{
    const tg_tensor output = tg_session_output(session, index);
    _assert_int_equal(output.info->type, info.type, file, line);
    _assert_string_equal(tg_shape_text(output.info).text, tg_shape_text(&info).text, file, line);
    for (int64_t i = 0; i < tg_tensor_elements(&info); i++)
        if (tg_read_real(info.type, output.data, i) != values[i]) {
            print_error("element %" PRId64 " is %g, not %g\n", i, tg_read_real(info.type, output.data, i), values[i]);
            _fail(file, line);
        }
}

shared_path shared_file(const char *name)
{
    shared_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", TEST_SHARED_FOLDER, name);
    const char *ci = getenv("CI");
    if (access(path.text, R_OK) != 0 && ci && strcmp(ci, "true") == 0)
        fail_msg("%s is missing", path.text);
    if (access(path.text, R_OK) != 0)
        skip();
    return path;
}
