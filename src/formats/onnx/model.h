/* An ONNX file once it is parsed: names are resolved, functions are inlined, Constant nodes have become tensors, and
 * each node comes after the nodes that it reads from. All of it lives in the graph's region, because nodes are
 * translated anew for each set of input shapes. */
#ifndef TG_FORMATS_ONNX_MODEL_H
#define TG_FORMATS_ONNX_MODEL_H

#include <tegula/graph.h>

#include "base/error.h"
#include "base/memory.h"
#include "formats/onnx/protobuf.h"

enum { TG_ONNX_OLDEST_OPSET = 7, TG_ONNX_NEWEST_OPSET = 29 };

typedef struct tg_onnx_graph tg_onnx_graph;
typedef struct tg_onnx_node tg_onnx_node;

typedef struct tg_onnx_tensor {
    int64_t data_type;   /* as the file numbers it */
    tg_tensor_info info; /* without a type if we have none for it; integers of under 8 bits are widened to bytes */
    const void *data;    /* dense, but it may be misaligned */
} tg_onnx_tensor;

typedef struct tg_onnx_value {
    const char *name;
    const tg_onnx_tensor *tensor; /* of a constant */
    tg_onnx_node *producer;
    const tg_onnx_node *last_capture; /* the latest node to list it as captured */
    int32_t uses;                     /* by nodes and as an output, at any depth */
    int32_t depth;                    /* of its graph */

    bool is_sequence;             /* as far as that is known */
    tg_type inert_type;           /* its type, if that is known to be one that can only be moved */
    const tg_tensor_info *target; /* the quantization that its readers round it to, as far as they agree */
    int32_t target_uses;          /* those that do */

    const tg_graph *graph; /* the latest of our graphs to hold it */
    tg_value place;        /* there */
} tg_onnx_value;

/* An input or output of a graph. */
typedef struct tg_onnx_port {
    tg_onnx_value *value;
    tg_tensor_info info;     /* as far as it is declared */
    const char **size_names; /* as in tg_port */
    const char *unsupported; /* the name of its type, if we have none for it */
} tg_onnx_port;

typedef enum tg_onnx_attribute_type {
    TG_ONNX_FLOAT = 1,
    TG_ONNX_INT = 2,
    TG_ONNX_STRING = 3,
    TG_ONNX_TENSOR = 4,
    TG_ONNX_GRAPH = 5,
    TG_ONNX_FLOATS = 6,
    TG_ONNX_INTS = 7,
    TG_ONNX_STRINGS = 8,
    TG_ONNX_SPARSE_TENSOR = 11,
} tg_onnx_attribute_type;

/* A single number or string is a list of one. */
typedef struct tg_onnx_attribute {
    const char *name;
    tg_onnx_attribute_type type;
    int32_t choice; /* once the model is checked: a string's place among those that the operator lists */
    size_t count;
    union {
        const float *floats;
        const int64_t *ints;
        const char *const *strings;
        const tg_onnx_tensor *tensor;
        tg_onnx_graph *graph;
    };
} tg_onnx_attribute;

struct tg_onnx_node {
    const char *name;
    const char *type;            /* with its domain in front, unless that is the default: "com.microsoft.QGemm" */
    const struct tg_onnx_op *op; /* once the model is checked; NULL for an operator of the caller's */
    tg_onnx_value **inputs;      /* NULL for one that is absent; the last is present */
    tg_onnx_value **outputs;     /* likewise */
    tg_onnx_value **captures;    /* what its graphs read from outside, other than constants */
    tg_onnx_attribute *attributes;
    int32_t input_count, output_count, capture_count, attribute_count;
    int32_t opset;  /* of the default domain */
    int32_t number; /* in its graph, not counting constants */
    int32_t order;  /* while it is sorted */
    tg_pb_bytes bytes;
};

struct tg_onnx_graph {
    tg_onnx_node **nodes;
    tg_onnx_port *inputs, *outputs;
    size_t node_count, node_capacity, input_count, output_count;
    int32_t depth; /* 0 for the model's own */
    tg_pb_bytes bytes;
};

/* What all the parsing of one file shares. */
typedef struct tg_onnx_file {
    tg_pb_bytes bytes;
    const char *path; /* NULL for a model in memory */
    tg_region *region;
    int64_t expanded; /* for tg_check_expansion */
    bool disposable;  /* as in tg_module */
    bool damaged;
} tg_onnx_file;

/* parse.c */
tg_status tg_onnx_parse(tg_onnx_file *file, tg_onnx_graph **graph, tg_error *error);

/* NULL if the node has none of that name. */
const tg_onnx_attribute *tg_onnx_find_attribute(const tg_onnx_node *node, const char *name);

static inline tg_onnx_value *tg_onnx_input(const tg_onnx_node *node, int32_t index)
{
    return index >= 0 && index < node->input_count ? node->inputs[index] : NULL;
}

/* order.c: these two finish a node that holds graphs, and a graph. */
tg_status tg_onnx_list_captures(tg_region *region, tg_onnx_node *node, tg_error *error);
tg_status tg_onnx_sort(tg_region *scratch, tg_onnx_graph *graph, tg_error *error);

/* tensor.c */

/* Our type for one of ONNX's, or TG_NO_TYPE. */
tg_type tg_onnx_type(int64_t data_type);
const char *tg_onnx_type_name(int64_t data_type);
tg_status tg_onnx_parse_tensor(tg_onnx_file *file, tg_pb_bytes message, const tg_onnx_tensor **tensor,
                               tg_pb_bytes *name, tg_error *error);
/* Spares a large tensor a copy, by moving it to an aligned place within its message, which is ruined. */
void tg_onnx_align_in_place(tg_pb_bytes message, tg_onnx_tensor *tensor);
tg_status tg_onnx_parse_sparse_tensor(tg_onnx_file *file, tg_pb_bytes message, const tg_onnx_tensor **tensor,
                                      tg_pb_bytes *name, tg_error *error);
/* The tensor that an attribute of a Constant node stands for. */
tg_status tg_onnx_attribute_tensor(tg_region *region, const tg_onnx_attribute *attribute, const tg_onnx_tensor **tensor,
                                   tg_error *error);
/* Reads a TypeProto. */
tg_status tg_onnx_parse_type(tg_onnx_file *file, tg_pb_bytes message, tg_onnx_port *port, tg_error *error);

/* external.c: reads the `size` bytes of a tensor that lies in a file beside the model. */
tg_status tg_onnx_read_external(tg_onnx_file *file, tg_pb_bytes tensor, size_t size, const void **data,
                                tg_error *error);

#endif
