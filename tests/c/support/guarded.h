/* Memory between two pages that fault when touched. */
#ifndef TESTS_SUPPORT_GUARDED_H
#define TESTS_SUPPORT_GUARDED_H

#include <stddef.h>

typedef struct guarded {
    char *begin, *end; /* all that may be touched */
} guarded;

/* Room for at least `size` bytes. */
guarded guarded_create(size_t size);
void guarded_destroy(guarded memory);

#endif
