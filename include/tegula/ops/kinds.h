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

    /* movement.h */
    TG_OP_RESHAPE = 0xc00,

    /* indexing.h */
    TG_OP_GATHER = 0xd00,

    /* recurrent.h */
    TG_OP_RNN = 0xe00,

    /* detection.h */
    TG_OP_DETECTION_POSTPROCESS = 0xf00,

    /* signal.h */
    TG_OP_FFT = 0x1000,

    /* control.h */
    TG_OP_IF = 0x1100,
} tg_op_kind;

#endif
