/* What the parts of the .tflite reader share. tflite.c reads the model, subgraph.c its graphs, and operators.c has
 * the table that sends each operator to the function that imports it. */
#ifndef TG_FORMATS_TFLITE_READER_H
#define TG_FORMATS_TFLITE_READER_H

#include "formats/formats.h"
#include "formats/tflite/tensors.h"
#include "graph/composer.h"

/* The fields of the schema's Operator. */
enum {
    TG_OPERATOR_CODE,
    TG_OPERATOR_INPUTS,
    TG_OPERATOR_OUTPUTS,
    TG_OPERATOR_OPTIONS, /* a union */
    TG_OPERATOR_CUSTOM_OPTIONS = 5,
    TG_OPERATOR_INTERMEDIATES = 8,
    TG_OPERATOR_LARGE_OPTIONS_OFFSET,
    TG_OPERATOR_LARGE_OPTIONS_SIZE,
    TG_OPERATOR_SECOND_OPTIONS, /* another, for when the first was full */
};

enum { TG_NO_VARIABLE = -1 };

/* What a tensor stands for at this point of its subgraph. */
typedef struct tg_tflite_slot {
    tg_value value;   /* TG_NO_VALUE until it is made or first read, and always for a variable */
    int32_t variable; /* that it is, or whose handle it is */
} tg_tflite_slot;

typedef struct tg_tflite_subgraph {
    tg_graph *graph; /* NULL until it is needed */
    tg_flat_vector tensors;
    tg_tflite_slot *slots;
    bool complete;
    bool initializes; /* whether the module's initializer already calls it */
} tg_tflite_subgraph;

typedef struct tg_tflite_reader {
    tg_module *module;
    tg_region *scratch; /* lasts until the file is read */
    tg_flat_file *file;
    tg_tflite_storage storage;
    tg_flat_vector codes, subgraph_tables;
    tg_tflite_subgraph *entered; /* each subgraph as a way into the model, with the file's input shapes */
    tg_tflite_subgraph *called;  /* and as another's branch or body, which takes any */
    tg_graph *main, *initializer;
    int32_t depth;
} tg_tflite_reader;

/* No builtin has more inputs than this in fixed places. */
enum { TG_TFLITE_INPUT_ROOM = 48 };

/* One operator on its way into a graph. */
typedef struct tg_tflite_node {
    tg_composer to;
    tg_tflite_reader *reader;
    tg_tflite_subgraph *subgraph;
    const struct tg_tflite_operator *row;
    tg_flat_table table, options;
    const char *custom_name;
    tg_flat_vector input_tensors, output_tensors; /* their indices in the file */
    tg_value *in;                                 /* TG_NO_VALUE where absent, up to TG_TFLITE_INPUT_ROOM at least */
    size_t input_count, output_count;
    tg_tensor_info *declared; /* each output's type and quantization */
    tg_value *out;
} tg_tflite_node;

/* Adds the operators that make `node->out`. */
typedef tg_status tg_tflite_import(tg_tflite_node *node, tg_error *error);

typedef struct tg_tflite_operator {
    const char *name;
    tg_tflite_import *import; /* NULL if we do not have it */
    tg_op_kind kind;          /* for an import that serves several */
    uint8_t inputs;           /* the leading ones that it cannot do without */
    uint8_t outputs;          /* likewise */
    uint8_t options;          /* its table's number in the schema's union; the second union continues from 128 */
} tg_tflite_operator;

enum { TG_TFLITE_SECOND_OPTIONS = 128 };

/* operators.c: the row for a builtin code, or NULL. */
const tg_tflite_operator *tg_tflite_find_operator(int32_t code);

/* metadata.c: adds the model's list of metadata, the files that are zipped behind it, and what they say. */
tg_status tg_tflite_read_metadata(tg_tflite_reader *reader, tg_flat_vector entries, tg_error *error);

/* subgraph.c */

/* Finds a subgraph, and reads it if this is its first use. `caller` is NULL for a way into the model; its inputs from
 * `first_argument` on are the subgraph's. */
tg_status tg_tflite_subgraph_at(tg_tflite_reader *reader, int32_t index, const tg_tflite_node *caller,
                                size_t first_argument, tg_tflite_subgraph **subgraph, tg_error *error);

/* Gives a tensor a value, and stores that if the tensor is a variable. */
tg_status tg_tflite_assign(tg_tflite_node *node, int32_t tensor, tg_value value, tg_error *error);

/* Gives a port its tensor's number and saved shape. */
tg_status tg_tflite_annotate_port(tg_tflite_reader *reader, const tg_tflite_subgraph *subgraph, int32_t tensor,
                                  tg_graph_port *port, tg_error *error);

/* node.c: help for imports. */

/* Adds the operator that makes all of the node's outputs. */
tg_status tg_tflite_finish_with(tg_tflite_node *node, tg_op op, const tg_value *inputs, size_t input_count);
/* Likewise, from the node's own inputs. */
tg_status tg_tflite_finish(tg_tflite_node *node, tg_op op);
/* Likewise for an import that has to wait for shapes. `source` is copied. */
tg_status tg_tflite_finish_later(tg_tflite_node *node, tg_expansion expansion, size_t source_size, tg_error *error);

/* The size that the file gives for an axis of an input, or 0 if it has no such axis. */
int64_t tg_tflite_saved_size(const tg_tflite_node *node, size_t input, int32_t axis);
/* The variable whose handle an input is, or TG_NO_VARIABLE. */
int32_t tg_tflite_variable_of(const tg_tflite_node *node, size_t input);

/* An input that is multiplied with the first. Early converters stored signed weights for float inputs as uint8. */
tg_value tg_tflite_weights(tg_tflite_node *node, size_t input);
/* Gives an input the output's quantization without changing its bytes, as LiteRT's operators that move data do. */
void tg_tflite_relabel(tg_tflite_node *node, size_t input);

/* The bounds that the fused activation in this field of the options stands for. */
tg_status tg_tflite_activation(const tg_tflite_node *node, int32_t field, tg_activation *bounds, tg_error *error);
/* The integers in this field of the options. */
tg_status tg_tflite_ints(const tg_tflite_node *node, int32_t field, tg_ints *ints, tg_error *error);
/* Likewise for a field of 64-bit integers, which are dealt out in turn to `count` lists. Each fits in 32 bits. */
tg_status tg_tflite_longs(const tg_tflite_node *node, int32_t field, tg_ints *lists, size_t count, tg_error *error);

/* control.c: the operator with which the subgraph in this field of the options joins its two arguments; TG_NO_OP if it
 * just returns the second. */
tg_status tg_tflite_find_join(tg_tflite_node *node, int32_t field, tg_op_kind *kind, tg_error *error);
/* indexing.c: the mode that scatters with such an operator. */
tg_scatter_mode tg_tflite_scatter_mode(tg_op_kind join);

/* The imports, by file. */

/* arithmetic.c */
tg_tflite_import tg_tflite_plain, tg_tflite_binary, tg_tflite_dequantize, tg_tflite_multiply, tg_tflite_add_n,
    tg_tflite_relu6, tg_tflite_relu_0_to_1, tg_tflite_relu_n1_to_1, tg_tflite_leaky_relu, tg_tflite_gelu,
    tg_tflite_select, tg_tflite_softmax, tg_tflite_l2_norm, tg_tflite_local_response_norm, tg_tflite_reduce,
    tg_tflite_cumulative_sum, tg_tflite_fake_quant, tg_tflite_bucketize;

/* layers.c */
tg_tflite_import tg_tflite_conv, tg_tflite_depthwise_conv, tg_tflite_conv_3d, tg_tflite_transposed_conv,
    tg_tflite_transposed_conv_3d, tg_tflite_fully_connected, tg_tflite_batch_matmul, tg_tflite_average_pool,
    tg_tflite_max_pool, tg_tflite_l2_pool, tg_tflite_resize_bilinear, tg_tflite_resize_nearest;

/* movement.c */
tg_tflite_import tg_tflite_move, tg_tflite_reshape, tg_tflite_squeeze, tg_tflite_concatenate, tg_tflite_pack,
    tg_tflite_unpack, tg_tflite_split, tg_tflite_split_v, tg_tflite_strided_slice, tg_tflite_mirror_pad,
    tg_tflite_space_to_depth, tg_tflite_depth_to_space, tg_tflite_zeros_like, tg_tflite_densify, tg_tflite_bitcast;

/* indexing.c */
tg_tflite_import tg_tflite_gather, tg_tflite_gather_nd, tg_tflite_scatter_nd, tg_tflite_sparse_to_dense,
    tg_tflite_segment_sum, tg_tflite_unsorted_segments, tg_tflite_one_hot, tg_tflite_where, tg_tflite_unique,
    tg_tflite_reverse_sequence, tg_tflite_matrix_diag, tg_tflite_non_max_suppression;

/* boxes.c */
tg_tflite_import tg_tflite_gather_boxes, tg_tflite_scatter_boxes;

/* windows.c */
tg_tflite_import tg_tflite_stablehlo_pad, tg_tflite_dilate, tg_tflite_reduce_window;

/* recurrent.c */
tg_tflite_import tg_tflite_rnn, tg_tflite_sequence_rnn, tg_tflite_bidirectional_rnn, tg_tflite_lstm,
    tg_tflite_sequence_lstm, tg_tflite_bidirectional_lstm, tg_tflite_svdf;

/* control.c */
tg_tflite_import tg_tflite_if, tg_tflite_while, tg_tflite_composite, tg_tflite_call_once, tg_tflite_var_handle,
    tg_tflite_read_variable, tg_tflite_assign_variable;

/* custom.c */
tg_tflite_import tg_tflite_custom;

#endif
