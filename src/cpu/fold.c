#include "cpu/fold.h"

#include "cpu/scalars.h"

bool tg_fold_fits(tg_fold_function function, const tg_tensor_info *info, int64_t count)
{
    const size_t size = tg_type_size(info->type);
    if (function == TG_FOLD_ARG_MAX && count > INT32_MAX)
        return false;
    if (info->type == TG_F32)
        return true;
    if (function == TG_FOLD_MAX || function == TG_FOLD_ARG_MAX)
        return size <= 2 || (info->type == TG_S32 && !info->quant.zero_point);
    if (function == TG_FOLD_SQUARES)
        return size == 1 && count <= INT32_MAX / (UINT8_MAX * UINT8_MAX);
    return function == TG_FOLD_SUM && size <= 2 && count <= INT32_MAX >> (8 * size);
}

bool tg_fold_keeps_bytes(const tg_tensor_info *from, const tg_tensor_info *to)
{
    return tg_type_size(from->type) == 1 && tg_type_size(to->type) == 1 &&
           from->quant.zero_point - tg_type_min(from->type) == to->quant.zero_point - tg_type_min(to->type);
}

/* Takes one more element into a result, and for TG_FOLD_ARG_MAX says whether it is the best so far. */
static inline bool take(const tg_fold *fold, int64_t *result, int64_t stored)
{
    const uint64_t centred = (uint64_t)stored - (uint64_t)fold->zero_point, so_far = (uint64_t)*result;
    switch (fold->function) {
    case TG_FOLD_SUM: *result = (int64_t)(so_far + centred); return false;
    case TG_FOLD_SQUARES: *result = (int64_t)(so_far + centred * centred); return false;
    case TG_FOLD_PRODUCT: *result = (int64_t)(so_far * centred); return false;
    default:
        if (fold->smallest ? (int64_t)centred >= *result : (int64_t)centred <= *result)
            return false;
        *result = (int64_t)centred;
        return true;
    }
}

void tg_fold_exactly(const tg_fold *fold, int64_t *to, const char *from)
{
    const tg_fold_axis outer = fold->axes[0], inner = fold->axes[1];
    const int64_t width = fold->width, extreme = fold->smallest ? INT64_MAX : INT64_MIN;
    const int64_t batch = inner.stride == width * (int64_t)tg_type_size(fold->type) ? TG_EXACT_WIDTH / width : 1;
    int64_t values[TG_EXACT_WIDTH], indices[TG_EXACT_WIDTH] = {0};
    for (int64_t i = 0; i < width; i++)
        to[i] = fold->function >= TG_FOLD_MAX ? extreme : fold->function == TG_FOLD_PRODUCT;

    for (int64_t y = 0; y < outer.size; y++) {
        for (int64_t first = 0; first < inner.size; first += batch) {
            const int64_t count = tg_min(batch, inner.size - first);
            tg_widen_integers(fold->type, values, from + y * outer.stride + first * inner.stride, count * width);
            for (int64_t i = 0; i < width; i++) {
                int64_t result = to[i];
                for (int64_t x = 0; x < count; x++)
                    indices[i] = take(fold, &result, values[x * width + i]) ? first + x : indices[i];
                to[i] = result;
            }
        }
    }
    for (int64_t i = 0; i < width && fold->function == TG_FOLD_ARG_MAX; i++)
        to[i] = indices[i];
}
