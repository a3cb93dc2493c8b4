/* Changes to model files that keep their framing intact, so that most inputs get past the parser. */
#ifndef TESTS_FUZZ_MUTATE_H
#define TESTS_FUZZ_MUTATE_H

#include <stddef.h>

#include "support/random.h"

/* libFuzzer's own. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/* Changes one number that looks like a size, an index or an option. */
void mutate_flatbuffer(uint8_t *data, size_t size, random_state *random);
/* Changes, drops or repeats one field at any depth. Returns the new size. */
size_t mutate_protobuf(uint8_t *data, size_t size, size_t capacity, random_state *random);

#endif
