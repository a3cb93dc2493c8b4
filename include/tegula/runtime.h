/* Contexts, models and sessions: where operators and graphs run. */
#ifndef TEGULA_RUNTIME_H
#define TEGULA_RUNTIME_H

#include <tegula/graph.h>
#include <tegula/ops/control.h>

/* A device, worker threads and an allocator. Threads may share it. */
typedef struct tg_context tg_context;
/* A configured graph: constants, packed weights and a cache of plans. Threads may share it. */
typedef struct tg_model tg_model;
/* The working memory and recurrent state for one run at a time. A model may have many. */
typedef struct tg_session tg_session;

/* The caller's own threads, in place of the context's. */
typedef struct tg_scheduler {
    /* Calls task(argument, i) once for each i below `count`, and returns when all have returned. The calls may
     * overlap or follow one another in any order. */
    void (*run)(void *user, void (*task)(void *argument, int32_t index), void *argument, int32_t count);
    void *user;
} tg_scheduler;

/* All zeros gives the defaults. */
typedef struct tg_context_options {
    const char *device; /* "cpu" (the default), "opencl" or "opencl:N" */
    int32_t threads;    /* 0 follows the CPUs that the process may use */
    const char *isa;    /* caps the instruction set; NULL leaves that to the variable TEGULA_ISA */
    tg_allocator allocator;
    tg_scheduler scheduler;
    tg_logger logger;
} tg_context_options;

/* Makes a context. `options` may be NULL. */
TG_API tg_status tg_context_create(const tg_context_options *options, tg_context **context, tg_error *error);
/* Lets go of a context. Its models stay valid. Accepts NULL. */
TG_API void tg_context_destroy(tg_context *context);
/* The most threads that a run uses. */
TG_API int32_t tg_context_threads(const tg_context *context);
/* The instruction set that the CPU kernels use, as TEGULA_ISA names it. */
TG_API const char *tg_context_isa(const tg_context *context);

/* One result of a node, while the model runs. */
typedef struct tg_observation {
    const char *name, *operator_name;
    int32_t node;   /* its number in the file or among the calls; several may share one */
    int32_t output; /* which of the node's outputs */
    const tg_tensor_info *info;
    const void *data; /* dense; valid during the call */
} tg_observation;

/* Is shown every result of every node that is left after the passes, one at a time and in an order that is the same
 * on every device. Steps of different nodes are then no longer fused. */
typedef struct tg_observer {
    void (*see)(void *user, const tg_observation *observation);
    void *user;
} tg_observer;

/* All zeros gives the defaults. */
typedef struct tg_model_options {
    bool unoptimized;               /* run each operator as it stands: the same integer bytes, more slowly */
    bool fast_math;                 /* allow products in lower precision */
    bool resizable;                 /* let runs change even the input shapes that the model declares as fixed */
    bool keep_weights;              /* keep the raw weights of a large file: see tg_model_load */
    size_t plan_cache_size;         /* the bytes of plans to keep for shapes seen before; 0 means 32 MiB */
    const tg_custom_op *custom_ops; /* found by the names that a file gives; the model keeps copies */
    size_t custom_op_count;
    tg_observer observer;
} tg_model_options;

/* A tensor in memory. */
typedef struct tg_tensor {
    void *data;
    const tg_tensor_info *info; /* an input's type and shape for this run; NULL means the model's own */
    const int64_t *strides;     /* in elements, one for each axis; NULL means dense */
} tg_tensor;

/* An input or output of a model. Sizes that a run decides are TG_ANY_SIZE. */
typedef struct tg_port {
    const char *name;
    tg_tensor_info info;
    const int64_t *default_shape;  /* the sizes that the file suggests, open ones included; or NULL */
    const char *const *size_names; /* the file's name for each axis's size, or NULL for it; or NULL */
    int32_t index;                 /* the file's number for the tensor, where it has one */
} tg_port;

/* Loads a .tflite or .onnx file. The model keeps its own copy, so the file may change afterwards. One of 8 MiB or more
 * has no tg_model_file. If its shapes are fixed, it also gives back the memory of its weights once they are packed; it
 * then lists only TG_STAGE_LOADED, and takes strided tensors by way of a copy. */
TG_API tg_status tg_model_load(tg_context *context, const char *path, const tg_model_options *options, tg_model **model,
                               tg_error *error);
/* Loads a model from bytes that it borrows: they must stay as they are until it is destroyed. */
TG_API tg_status tg_model_load_bytes(tg_context *context, const void *bytes, size_t size,
                                     const tg_model_options *options, tg_model **model, tg_error *error);
/* Makes a model of a graph. */
TG_API tg_status tg_model_create(tg_context *context, tg_graph *graph, const tg_model_options *options,
                                 tg_model **model, tg_error *error);
/* Makes a model of one operator; the descriptions are as for tg_op_validate. `constants` may be NULL; each entry
 * that is set holds the dense data of that input, such as weights. The other inputs become the model's. */
TG_API tg_status tg_op_configure(tg_context *context, tg_op op, const tg_tensor_info *inputs,
                                 const void *const *constants, size_t input_count, tg_tensor_info *outputs,
                                 size_t output_count, tg_model **model, tg_error *error);
/* Lets go of a model. Its sessions stay valid. Accepts NULL. */
TG_API void tg_model_destroy(tg_model *model);

/* A model's inputs, in order; their number goes to `count`. */
TG_API const tg_port *tg_model_inputs(const tg_model *model, size_t *count);
/* A model's outputs, in order; their number goes to `count`. */
TG_API const tg_port *tg_model_outputs(const tg_model *model, size_t *count);

/* Whether the model has variables, so that a run depends on those before it in the same session. */
TG_API bool tg_model_has_state(const tg_model *model);
/* The bytes that the model was loaded from; their number goes to `size`. NULL if it does not have them. */
TG_API const void *tg_model_file(const tg_model *model, size_t *size);

/* A way into a model. All of them share its variables. */
typedef struct tg_signature {
    const char *name;
    const tg_port *inputs, *outputs;
    size_t input_count, output_count;
} tg_signature;

/* A model's signatures. The first is its main graph, named "", whose ports are the model's own. */
TG_API const tg_signature *tg_model_signatures(const tg_model *model, size_t *count);

/* Named bytes that a file carries beside its graph. */
typedef struct tg_metadata {
    const char *name;
    const void *data;
    size_t size;
} tg_metadata;

/* A model's metadata; their number goes to `count`. */
TG_API const tg_metadata *tg_model_metadata(const tg_model *model, size_t *count);

/* Makes a session. */
TG_API tg_status tg_session_create(tg_model *model, tg_session **session, tg_error *error);
/* Destroys a session. Accepts NULL. */
TG_API void tg_session_destroy(tg_session *session);

/* Runs the model on one tensor for each of its inputs, which it leaves unchanged. Each output goes to the memory
 * given for it. Where that is NULL, or `outputs` is, the session holds it: see tg_session_output. */
TG_API tg_status tg_session_run(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs,
                                tg_error *error);
/* Plans for these inputs without running or reading their data, so that tg_session_output describes each output
 * whose shape does not depend on data, and tg_session_steps lists the steps. NULL means the model's own shapes. */
TG_API tg_status tg_session_prepare(tg_session *session, const tg_tensor *inputs, tg_error *error);
/* An output of the latest run, with its description. It is valid until the session is next used. */
TG_API tg_tensor tg_session_output(const tg_session *session, size_t index);

/* Chooses the signature that later runs use, by its index. A new session uses the first. */
TG_API tg_status tg_session_select(tg_session *session, size_t signature, tg_error *error);

/* Gives the variables their initial values again. */
TG_API tg_status tg_session_reset(tg_session *session, tg_error *error);
/* The bytes that tg_session_save_state would write now. */
TG_API size_t tg_session_state_size(const tg_session *session);
/* Writes the variables to `bytes`, which has room for `size`. */
TG_API tg_status tg_session_save_state(const tg_session *session, void *bytes, size_t size, tg_error *error);
/* Reads what a session of the same model file has saved. A failure leaves the variables as they were. */
TG_API tg_status tg_session_restore_state(tg_session *session, const void *bytes, size_t size, tg_error *error);

/* Ends the run in progress, or else the next one, with TG_CANCELLED. Any thread or signal handler may call it. */
TG_API void tg_session_cancel(tg_session *session);
/* Between runs, takes back a cancellation that came too late for the last one, so that it spares the next. */
TG_API void tg_session_withdraw_cancel(tg_session *session);
/* Ends each later run with TG_CANCELLED once it has taken this long; 0 means no limit. */
TG_API void tg_session_set_timeout(tg_session *session, double seconds);
/* Lends the session its working memory, at a multiple of 64 bytes. A run that needs more, by tg_session_arena_size,
 * fails. Sessions that never run at once may share it. NULL goes back to the allocator. */
TG_API tg_status tg_session_set_arena(tg_session *session, void *memory, size_t size, tg_error *error);

/* One step of a plan. */
typedef struct tg_step_info {
    const char *name;      /* of the node that it came from */
    const char *kernel;    /* such as "conv_q8" */
    const char *device;    /* "cpu" or "opencl" */
    const char *isa;       /* the instruction set on the CPU, or the dot-product form on a device */
    int64_t multiply_adds; /* as the operator defines them, whatever the method */
    int64_t bytes;         /* read and written */
    double start, seconds; /* in the latest profiled run, from its start */
} tg_step_info;

/* Lists the steps of the latest run or preparation. They are valid until the session is next used. */
TG_API tg_status tg_session_steps(tg_session *session, const tg_step_info **steps, size_t *count, tg_error *error);
/* Turns the timing of each step on or off for later runs. */
TG_API void tg_session_profile(tg_session *session, bool enabled);
/* The bytes of working memory that the latest run or preparation needs, beyond its inputs and outputs. */
TG_API size_t tg_session_arena_size(const tg_session *session);

/* How far a graph has come on its way to a plan. */
typedef enum tg_stage {
    TG_STAGE_LOADED,      /* as the file or the calls gave it; descriptions may be open */
    TG_STAGE_SPECIALIZED, /* for given shapes, with constants folded and loops unrolled */
    TG_STAGE_OPTIMIZED,   /* after the passes */
} tg_stage;

/* A tensor in a listing. */
typedef struct tg_listed_value {
    const char *name; /* "" if it has none */
    tg_tensor_info info;
    bool constant;
} tg_listed_value;

/* A node in a listing. Its inputs and outputs are indices of values, or TG_NO_VALUE. */
typedef struct tg_listed_node {
    const char *name, *operator_name;
    const tg_value *inputs, *outputs;
    size_t input_count, output_count;
} tg_listed_node;

/* A graph to look at. Values that no node or port names are left over from earlier stages. */
typedef struct tg_listing {
    const tg_listed_value *values;
    const tg_listed_node *nodes; /* each after those that it reads from */
    const tg_value *inputs, *outputs;
    size_t value_count, node_count, input_count, output_count;
} tg_listing;

/* Lists the graph of the session's signature. `inputs` is as for tg_session_prepare; the first stage ignores it.
 * Nodes that wait for data stay as they were loaded. The listing is valid until the session is next used. */
TG_API tg_status tg_session_list(tg_session *session, const tg_tensor *inputs, tg_stage stage, tg_listing *listing,
                                 tg_error *error);

#endif
