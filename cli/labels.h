/* Lists of class names. */
#ifndef TEGULA_CLI_LABELS_H
#define TEGULA_CLI_LABELS_H

#include "support.h"

typedef struct labels {
    json_t *names; /* an array of strings, with null where a class has none; NULL if there is no list */
    bool indexed;  /* the file numbers its lines, so it may leave classes out */
} labels;

/* Reads UTF-8 text with a name on each line. If every line starts with a number, that is the class's index. */
bool parse_labels(bytes text, labels *result, tg_error *error);
void free_labels(labels *list);

/* Whether the list is one for this many classes. */
bool labels_fit(const labels *list, int64_t classes);
/* The classes in the list but for the background, which a detector does not count. */
int64_t foreground_classes(const labels *list);
/* The name of a class, borrowed; or NULL. `classes` is 0 where their number is unknown. */
json_t *label_of(const labels *list, int64_t classes, int64_t index);

#endif
