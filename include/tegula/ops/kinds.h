/* The kinds of operator. Each family has a range of its own, and a new kind joins the end of its family, so that no
 * number ever changes. */
#ifndef TEGULA_OPS_KINDS_H
#define TEGULA_OPS_KINDS_H

typedef enum tg_op_kind {
    TG_NO_OP = 0,

    /* convolution.h */
    TG_OP_CONV = 0x100,

    /* matrix.h */
    TG_OP_FULLY_CONNECTED = 0x200,

    /* pooling.h */
    TG_OP_POOL = 0x300,

    /* resize.h */
    TG_OP_RESIZE = 0x400,

    /* reduce.h */
    TG_OP_SUM = 0x500,

    /* activation.h */
    TG_OP_RELU = 0x600,

    /* normalization.h */
    TG_OP_SOFTMAX = 0x700,

    /* binary.h */
    TG_OP_ADD = 0x800,

    /* unary.h */
    TG_OP_ABS = 0x900,

    /* conversion.h */
    TG_OP_QUANTIZE = 0xa00,

    /* space.h */
    TG_OP_SPACE_TO_BATCH = 0xb00,
    TG_OP_BATCH_TO_SPACE,
    TG_OP_SPACE_TO_DEPTH,
    TG_OP_DEPTH_TO_SPACE,
    TG_OP_CHANNEL_SHUFFLE,
    TG_OP_REORG,

    /* movement.h */
    TG_OP_RESHAPE = 0xc00,
    TG_OP_CONCATENATE,
    TG_OP_COPY,
    TG_OP_FILL,
    TG_OP_RANGE,
    TG_OP_FLATTEN,
    TG_OP_SQUEEZE,
    TG_OP_EXPAND_DIMS,
    TG_OP_BROADCAST,
    TG_OP_BROADCAST_SHAPES,
    TG_OP_TRANSPOSE,
    TG_OP_PAD,
    TG_OP_SLICE,
    TG_OP_STRIDED_SLICE,
    TG_OP_SPLIT,
    TG_OP_STACK,
    TG_OP_UNSTACK,
    TG_OP_TILE,
    TG_OP_REVERSE,
    TG_OP_SHAPE,
    TG_OP_RANK,
    TG_OP_SIZE,

    /* indexing.h */
    TG_OP_GATHER = 0xd00,
    TG_OP_GATHER_ND,
    TG_OP_GATHER_ELEMENTS,
    TG_OP_SCATTER_ND,
    TG_OP_SCATTER_ELEMENTS,
    TG_OP_SEGMENT_REDUCE,
    TG_OP_ONE_HOT,
    TG_OP_EMBEDDING_LOOKUP,
    TG_OP_HASHTABLE_LOOKUP,
    TG_OP_UPDATE_SLICE,
    TG_OP_REVERSE_SEQUENCE,
    TG_OP_TRIANGLE,
    TG_OP_SET_DIAGONAL,
    TG_OP_NONZERO,
    TG_OP_UNIQUE,

    /* recurrent.h */
    TG_OP_RNN = 0xe00,
    TG_OP_GRU,
    TG_OP_LSTM,
    TG_OP_SVDF,

    /* detection.h */
    TG_OP_DETECTION_POSTPROCESS = 0xf00,
    TG_OP_NON_MAX_SUPPRESSION,
    TG_OP_BOX_NMS_LIMIT,
    TG_OP_BOX_TRANSFORM,
    TG_OP_GENERATE_PROPOSALS,
    TG_OP_PRIOR_BOX,
    TG_OP_ROI_ALIGN,
    TG_OP_ROI_POOL,
    TG_OP_HEATMAP_MAX_KEYPOINT,
    TG_OP_GRID_SAMPLE,

    /* signal.h */
    TG_OP_FFT = 0x1000,
    TG_OP_REAL_FFT,
    TG_OP_FRAME,
    TG_OP_MAGNITUDE,
    TG_OP_REAL_PART,
    TG_OP_IMAGINARY_PART,
    TG_OP_AS_COMPLEX,
    TG_OP_AS_PAIRS,
    TG_OP_ATAN2,

    /* control.h */
    TG_OP_IF = 0x1100,
} tg_op_kind;

#endif
