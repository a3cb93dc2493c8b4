/* A model, opened as the options say, with one session. */
#ifndef TEGULA_CLI_ENGINE_H
#define TEGULA_CLI_ENGINE_H

#include "array.h"
#include "options.h"

typedef struct engine {
    /* These may be set before it is opened. */
    const char *isa;
    tg_observer observer;
    bytes built_in; /* a model to load in place of the options' file */

    const options *options;
    tg_context *context;
    tg_model *model;
    tg_session *session;
    tg_signature ports;
} engine;

bool open_engine(engine *e, const options *o, tg_error *error);
void close_engine(engine *e);

/* An output of the latest run, borrowed. */
array output_of(const engine *e, size_t index);
/* An entry of the model's metadata, borrowed; empty if there is none. */
bytes find_metadata(const engine *e, const char *name);

/* An object with the model's file, the device, the instruction set and the thread count. */
json_t *engine_to_json(const engine *e);
/* The same, on one line. */
void print_engine(const engine *e);
/* The steps of the latest run or preparation, as an array of objects; or NULL. */
json_t *steps_to_json(const engine *e, tg_error *error);

#endif
