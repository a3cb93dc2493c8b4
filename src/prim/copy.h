#ifndef TG_PRIM_COPY_H
#define TG_PRIM_COPY_H

#include "prim/view.h"

/* Copies between views of one shape and type in plain C, for what is not worth a program. The pointers are the starts
 * of their buffers. */
void tg_copy_on_host(const tg_view *from, const void *source, const tg_view *to, void *target);

#endif
