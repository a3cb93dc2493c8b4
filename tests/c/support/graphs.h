/* Building and running graphs in a few words. Every call that should succeed is asserted to. */
#ifndef TESTS_SUPPORT_GRAPHS_H
#define TESTS_SUPPORT_GRAPHS_H

#include <stdatomic.h>

#include "graph/composer.h"
#include "prim/cache.h"
#include "support/check.h"

/* A description; ANY is an open size. */
#define ANY TG_ANY_SIZE
#define SHAPED(element, ...) \
    ((tg_tensor_info){.type = (element), .rank = TG_COUNT(((int64_t[]){__VA_ARGS__})), .shape = {__VA_ARGS__}})
#define SCALAR(element) ((tg_tensor_info){.type = (element)})
#define UNDESCRIBED ((tg_tensor_info){0})

tg_graph *new_graph(void);
tg_value add_input(tg_graph *graph, tg_tensor_info info);
tg_value add_constant(tg_graph *graph, tg_tensor_info info, const void *data);
tg_value add_scalar(tg_graph *graph, tg_type type, double value);
/* Adds an operator with up to eight outputs, and returns the first; the others follow it in number. */
tg_value add_node(tg_graph *graph, tg_op op, size_t output_count, const tg_value *inputs, size_t input_count);
void add_outputs(tg_graph *graph, const tg_value *values, size_t count);

#define APPLY(graph, op, ...) add_node(graph, op, 1, TG_VALUES(__VA_ARGS__))
#define OUTPUTS(graph, ...) add_outputs(graph, TG_VALUES(__VA_ARGS__))

/* An allocator that counts, and fails on request. */
typedef struct ledger {
    atomic_long calls, live, live_bytes;
    long fail_at; /* the call that fails, counting from 1; 0 for none */
    long cap;     /* the most live bytes; 0 for no limit */
} ledger;

tg_allocator ledger_allocator(ledger *book);

/* A context, a model and a session that count their allocations and their plans. */
typedef struct rig {
    ledger memory;
    atomic_long plans;
    tg_context *context;
    tg_model *model;
    tg_session *session;
} rig;

/* Makes the context alone. */
void rig_begin(rig *self, int32_t threads);
/* Makes all three, with one thread, and destroys the graph. */
void rig_open(rig *self, tg_graph *graph, const tg_model_options *options);
/* Destroys them, and asserts that nothing has leaked. */
void rig_close(rig *self);
void rig_run(rig *self, const tg_tensor *inputs);
size_t rig_step_count(rig *self);

/* Asserts an output's shape and, whatever its type, its values. */
#define assert_output(rig, index, info, ...) \
    check_output((rig)->session, index, info, (const double[]){__VA_ARGS__}, __FILE__, __LINE__)
void check_output(const tg_session *session, size_t index, tg_tensor_info info, const double *values, const char *file,
                  int line);

/* The path of a file in the shared data. Without it the test is skipped, or fails if the variable CI is true. */
typedef struct shared_path {
    char text[4096];
} shared_path;
shared_path shared_file(const char *name);

#endif
