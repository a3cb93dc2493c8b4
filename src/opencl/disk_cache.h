/* Bytes kept in a folder under long keys. Nothing here can fail: trouble only makes a miss. */
#ifndef TG_OPENCL_DISK_CACHE_H
#define TG_OPENCL_DISK_CACHE_H

#include "opencl/text.h"

/* The value in `region`, or NULL. An empty `folder` holds nothing. */
const char *tg_cl_cache_read(const char *folder, const tg_cl_text *key, tg_region *region, size_t *size);

/* Readers see the whole entry or none of it. A folder that outgrows its limit loses its oldest entries. */
void tg_cl_cache_write(const char *folder, const tg_cl_text *key, const tg_cl_text *value);

#endif
