/* A .tflite or an .onnx file, through planning and a run. */
#include <string.h>

#include "exercise.h"
#include "mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if ((size >= 8 && memcmp(data + 4, "TFL3", 4) == 0) != WANTS_TFLITE)
        return -1;
    const uint64_t seed = tg_hash(data, size);
    const tg_model_options options = {.unoptimized = seed % 8 == 0, .resizable = seed % 5 == 0};
    tg_context *context = open_context(seed);
    tg_error error;
    tg_model *model;
    if (tg_model_load_bytes(context, data, size, &options, &model, &error) == TG_OK)
        exercise(model, seed);
    close_context(context);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned int seed)
{
    random_state random = seed;
    if (random_one_in(&random, 4))
        return LLVMFuzzerMutate(data, size, capacity);
    if (!WANTS_TFLITE)
        return mutate_protobuf(data, size, capacity, &random);
    mutate_flatbuffer(data, size, &random);
    return size;
}
