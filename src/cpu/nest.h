/* A loop nest over several operands, cut into a kernel's rows. A walk hands out *lines*: stretches of the last axis. */
#ifndef TG_CPU_NEST_H
#define TG_CPU_NEST_H

#include "cpu/unit.h"

enum { TG_NEST_MAX_OPERANDS = TG_MAP_MAX_INPUTS + 1 };

typedef struct tg_nest_axis {
    int64_t size;
    int64_t stride[TG_NEST_MAX_OPERANDS]; /* in bytes, in the order of the step's operands */
} tg_nest_axis;

typedef struct tg_nest {
    int32_t operand_count, rank;
    int32_t fixed; /* this many leading axes are the kernel's rows, and must stay where they are */
    tg_nest_axis axes[TG_MAX_RANK];

    /* The last axis is cut into pieces, and a row is a number of pieces. */
    int64_t piece_size, pieces, pieces_per_row;
} tg_nest;

/* The simplest nest for a step whose operands have one shape, in its output's memory order. */
void tg_nest_of(const tg_cpu_request *request, tg_nest *nest);

/* Takes an axis out, for the caller to loop over itself. */
tg_nest_axis tg_nest_take(tg_nest *nest, int32_t axis);

/* Cuts the last axis into pieces of `piece_size`, the last of which takes the rest. Returns the number of rows. */
int64_t tg_nest_cut(tg_nest *nest, int64_t piece_size);

typedef struct tg_walk {
    char *data[TG_NEST_MAX_OPERANDS]; /* the start of the line */
    int64_t count;                    /* its length */

    const tg_nest *nest;
    int64_t index[TG_MAX_RANK];
    int64_t pieces_left;
} tg_walk;

/* Goes to the first line of a call's rows. */
void tg_walk_begin(tg_walk *walk, const tg_nest *nest, const tg_cpu_call *call);
/* Goes to the next line, if there is one. */
bool tg_walk_next(tg_walk *walk);

#endif
