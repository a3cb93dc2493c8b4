/* What a run's outputs mean: classes, a class map, boxes or an image, as far as their shapes tell. */
#ifndef TEGULA_CLI_RESULTS_H
#define TEGULA_CLI_RESULTS_H

#include "feed.h"
#include "labels.h"

/* A finished run. */
typedef struct results {
    const engine *engine;
    const feed *feed;
    const labels *labels;
} results;

/* Adds "outputs" to a report, and for a detector "detections". Fails if --labels suits no output. */
bool report_results(const results *r, json_t *report, tg_error *error);
void print_results(const json_t *report);

/* Writes PREFIXoutput_N.npy for each output, PREFIXoutput_N.png for those that are pictures, and
 * PREFIXdetections.png for the report's boxes. */
bool write_results(const results *r, const json_t *report, const char *prefix, tg_error *error);

/* An output with a class for each pixel: as an index, or as a score for each class. */
typedef struct class_map {
    array array;
    raster raster;
    int64_t classes; /* 0 if it holds indices */
} class_map;

bool as_class_map(const results *r, size_t output, class_map *map);
int64_t class_at(const class_map *map, int64_t x, int64_t y);

/* The layout of the first input that has an image's shape; false if there is none. */
bool input_raster(const feed *f, size_t *index, raster *result);

#endif
