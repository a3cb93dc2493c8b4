/* Formulas of prim/formulas.h for host steps, whose results must not depend on the C library either. */
#ifndef TG_PRIM_SCALAR_H
#define TG_PRIM_SCALAR_H

float tg_scalar_exp(float x);

#endif
