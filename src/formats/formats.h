/* Model files. A reader turns bytes into a module: graphs, and what a file carries beside them. */
#ifndef TG_FORMATS_FORMATS_H
#define TG_FORMATS_FORMATS_H

#include "graph/graph.h"

/* A way into a model, with the ports of its graph. Two graphs that differ only in their ports may share their nodes
 * and values, by a copy of the struct. */
typedef struct tg_entry {
    const char *name;
    const tg_graph *graph;
} tg_entry;

/* One thing that the library cannot do, and how often a file asks for it. */
typedef struct tg_refusal {
    const char *text;
    size_t count;
} tg_refusal;

typedef struct tg_module {
    /* Given to the reader. The region and the bytes last as long as the model. */
    tg_region *region;
    const uint8_t *bytes; /* of any alignment */
    size_t size;
    bool disposable;  /* whether the reader may overwrite the bytes */
    const char *path; /* NULL for a model in memory; valid only while it is read */
    const tg_model_options *options;

    /* Filled in by the reader. The first entry is the main graph, named "", and holds the variables of all. */
    tg_entry *entries;
    tg_metadata *metadata;
    const tg_graph *initializer; /* has no inputs and runs once, to give variables their initial values; or NULL */
    tg_refusal *refusals;
    size_t entry_count, metadata_count, refusal_count;
    size_t entry_capacity, metadata_capacity, refusal_capacity;
} tg_module;

/* Tells the format and calls its reader. Any refusals become one TG_UNSUPPORTED message that lists them all. */
tg_status tg_module_read(tg_module *module, tg_error *error);

/* These two borrow all that they are given. */
tg_status tg_module_add_entry(tg_module *module, const char *name, const tg_graph *graph, tg_error *error);
tg_status tg_module_add_metadata(tg_module *module, tg_metadata metadata, tg_error *error);

/* Notes an operator, attribute or type that we cannot run, as in "operator STFT"; the reader then goes on to find the
 * others. It fails only when memory runs out. */
tg_status tg_module_refuse(tg_module *module, tg_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds a constant that is stored sparse or packed to the `total` of a file's, which has a limit. */
tg_status tg_check_expansion(int64_t *total, size_t size, size_t file_size, tg_error *error);

/* The caller's operator of this name, for tg_custom; or NULL. */
const tg_custom_op *tg_module_custom_op(const tg_module *module, const char *name);

#endif
