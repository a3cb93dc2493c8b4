/* A plain interpreter for the instructions of a map that have exact IEEE or integer results. */
#ifndef TESTS_SUPPORT_MAP_REFERENCE_H
#define TESTS_SUPPORT_MAP_REFERENCE_H

#include "support/trial.h"

/* Expects the results of a map step. It changes the inputs of any element that would pass through a subnormal float,
 * which back ends are free to flush. */
void expect_map(trial *t, const tg_step *step);

#endif
