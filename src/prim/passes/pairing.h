/* Two views of one shape pair each element of one with an element of the other. When the first covers a whole buffer,
 * any view of that buffer can be asked where its partners are. */
#ifndef TG_PRIM_PASSES_PAIRING_H
#define TG_PRIM_PASSES_PAIRING_H

#include "prim/program.h"

typedef struct tg_pairing {
    tg_view whole;   /* dense */
    tg_view partner; /* of the same shape */
} tg_pairing;

/* False unless `whole` names every element of an arena buffer once. */
bool tg_pair(const tg_program *program, const tg_view *whole, const tg_view *partner, tg_pairing *pairing);

/* Moves a view of the whole buffer to the partners of its elements, and keeps its description. False, with the view
 * unchanged, if strides cannot express them. */
bool tg_pairing_move(const tg_pairing *pairing, tg_view *view);

/* Cuts the axes of views of one shape wherever `views[which]` runs across the end of one of the pairing's axes, so
 * that it can be moved. */
void tg_pairing_split(const tg_pairing *pairing, tg_view *views, int32_t count, int32_t which);

#endif
