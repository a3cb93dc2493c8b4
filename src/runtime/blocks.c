#include "runtime/blocks.h"

#include <string.h>

#include "base/sizes.h"

enum { HEADER_SIZE = (sizeof(tg_block) + TG_ALIGNMENT - 1) / TG_ALIGNMENT * TG_ALIGNMENT };

static tg_status take(tg_block_pool *pool, uint64_t size, tg_block **result, tg_error *error)
{
    /* The capacity is the next 3 or 4 times a power of two. */
    const uint64_t last = (uint64_t)tg_max((int64_t)size, TG_ALIGNMENT) - 1;
    const int32_t shift = 62 - __builtin_clzll(last), size_class = 2 * shift + (int32_t)(last >> shift & 1);
    tg_block *block = pool->free[size_class];
    if (block) {
        pool->free[size_class] = block->next;
    } else {
        const uint64_t capacity = ((last >> shift) + 1) << shift;
        block = capacity < PTRDIFF_MAX ? tg_allocate(pool->allocator, HEADER_SIZE + (size_t)capacity) : NULL;
        TG_CHECK(block, TG_OUT_OF_MEMORY, "out of memory for a tensor of %" PRIu64 " bytes", size);
        block->data = (char *)block + HEADER_SIZE;
        block->size_class = size_class;
    }
    block->references = 1;
    *result = block;
    return TG_OK;
}

tg_status tg_block_new(tg_block_pool *pool, const tg_tensor_info *info, tg_block **block, tg_error *error)
{
    const tg_quantization *quant = &info->quant;
    const size_t size = (size_t)tg_round_up((int64_t)tg_tensor_bytes(info), sizeof(float));
    const size_t array_size = quant->scales ? (size_t)info->shape[quant->axis] * sizeof(float) : 0;
    TG_TRY(take(pool, size + 2 * (uint64_t)array_size, block, error));
    (*block)->info = *info;
    char *arrays = (char *)(*block)->data + size;
    if (quant->scales)
        (*block)->info.quant.scales = memcpy(arrays, quant->scales, array_size);
    if (quant->zero_points)
        (*block)->info.quant.zero_points = memcpy(arrays + array_size, quant->zero_points, array_size);
    return TG_OK;
}

tg_status tg_block_copy(tg_block_pool *pool, const tg_tensor_info *info, const void *data, tg_block **block,
                        tg_error *error)
{
    TG_TRY(tg_block_new(pool, info, block, error));
    memcpy((*block)->data, data, tg_tensor_bytes(info));
    return TG_OK;
}

tg_status tg_block_list(tg_block_pool *pool, size_t count, tg_block **block, tg_error *error)
{
    TG_TRY(take(pool, count * sizeof(tg_block *), block, error));
    (*block)->info.shape[0] = (int64_t)count;
    memset((*block)->data, 0, count * sizeof(tg_block *));
    return TG_OK;
}

void tg_block_release_list(tg_block_pool *pool, tg_block *list)
{
    tg_block **blocks = list->data;
    for (int64_t i = 0; i < list->info.shape[0]; i++)
        tg_block_assign(pool, &blocks[i], NULL);
    tg_block_assign(pool, &list, NULL);
}

void tg_block_pool_clear(tg_block_pool *pool)
{
    for (size_t i = 0; i < TG_COUNT(pool->free); i++)
        while (pool->free[i]) {
            tg_block *block = pool->free[i];
            pool->free[i] = block->next;
            tg_release(pool->allocator, block);
        }
}
