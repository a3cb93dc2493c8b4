/* Small graphs that between them take every way through the runtime. */
#ifndef TESTS_SUPPORT_SAMPLES_H
#define TESTS_SUPPORT_SAMPLES_H

#include "support/graphs.h"

/* F32 x [size] -> x * 2 + 1. */
tg_graph *affine_graph(int64_t size);
/* F32 x [1, ?, ?, 8] -> two 3x3 convolutions, whose weights are stored as F16. */
tg_graph *convolving_graph(void);
/* BOOL, F32 x [2] -> x + 1 if the first holds, and else x followed by x. */
tg_graph *branching_graph(void);
/* F32 x [2], S32 n -> x + 3 n, by a while loop. If `turns` is not negative, n is that constant and no input. */
tg_graph *counting_graph(int32_t turns);
/* F32 x [?, 2] -> the sum of its rows, and each sum on the way, by a scan. */
tg_graph *scanning_graph(void);
/* S32 x [?] -> the indices [n, 1] of its elements that are not zero, and n. */
tg_graph *finding_graph(void);
/* F32 x [2] -> the sum of every x so far, which starts at {10, 20}; and the sum before this one. */
tg_graph *summing_graph(void);

#endif
