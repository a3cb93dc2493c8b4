#include "prim/copy.h"

#include <string.h>

void tg_copy_on_host(const tg_view *from, const void *source, const tg_view *to, void *target)
{
    const int64_t *shape = to->info.shape, size = (int64_t)tg_type_size(to->info.type);
    const int64_t elements = tg_tensor_elements(&to->info);
    int64_t run = 1;
    int32_t rank = to->info.rank;
    while (rank > 0 && (shape[rank - 1] == 1 || (from->stride[rank - 1] == run && to->stride[rank - 1] == run)))
        run *= shape[--rank];

    /* The last of the other axes is walked by adding, and only the rest by dividing. */
    const int64_t length = rank > 0 ? shape[--rank] : 1;
    const int64_t read_step = length > 1 ? from->stride[rank] * size : 0;
    const int64_t write_step = length > 1 ? to->stride[rank] * size : 0;
    for (int64_t index = 0; index * run * length < elements; index++) {
        int64_t read = from->offset, write = to->offset, rest = index;
        for (int32_t axis = rank - 1; axis >= 0; rest /= shape[axis--]) {
            read += rest % shape[axis] * from->stride[axis] * size;
            write += rest % shape[axis] * to->stride[axis] * size;
        }
        for (int64_t i = 0; i < length; i++, read += read_step, write += write_step)
            memcpy((char *)target + write, (const char *)source + read, (size_t)(run * size));
    }
}
