/* What every fuzzer does with a model that the library has accepted. */
#ifndef TESTS_FUZZ_EXERCISE_H
#define TESTS_FUZZ_EXERCISE_H

#include "support/graphs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A context with little memory, whose threads take turns. For some seeds, one of its allocations fails. */
tg_context *open_context(uint64_t seed);
/* Aborts if the library has not given all its memory back. */
void close_context(tg_context *context);

/* Plans each signature and runs it once, on inputs that follow from `seed`. Then it destroys the model. */
void exercise(tg_model *model, uint64_t seed);

/* Reads every byte of a tensor, for the sanitizers to see. */
void touch(const tg_tensor_info *info, const void *data);

#endif
