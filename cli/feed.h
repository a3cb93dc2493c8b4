/* The inputs for one run: from files, or made up. */
#ifndef TEGULA_CLI_FEED_H
#define TEGULA_CLI_FEED_H

#include "engine.h"
#include "pixels.h"

typedef struct feed {
    size_t count;
    array *arrays;
    tg_tensor *tensors;
    image picture; /* the first input that was an image file, at its own size */
    scaling scale; /* of that image */
} feed;

/* Reads one file for each input of the model. */
bool read_feed(const engine *e, char *const *paths, size_t count, feed *result, tg_error *error);
/* Makes noise. Open sizes come from --shape or else from the file, and an open first axis is 1 failing both. */
bool make_feed(const engine *e, feed *result, tg_error *error);
/* Reads the options' input files, or makes noise if there are none. */
bool read_or_make_feed(const engine *e, feed *result, tg_error *error);
void free_feed(feed *f);

#endif
