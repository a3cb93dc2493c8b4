#ifndef TG_BASE_FILE_H
#define TG_BASE_FILE_H

#include "base/memory.h"

/* Reads the whole of a regular file into `region`, onto a cache line. A mapping would be quicker, but it would change
 * or fault when the file is saved over. */
tg_status tg_read_file(tg_region *region, const char *path, const void **bytes, size_t *size, tg_error *error);

#endif
