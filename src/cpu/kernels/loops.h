/* The inner loops that make up a vector unit's table, and what they share. cpu/unit.h describes each. */
#ifndef TG_CPU_KERNELS_LOOPS_H
#define TG_CPU_KERNELS_LOOPS_H

#include "cpu/kernels/kernels.h"
#include "cpu/unit.h"

const tg_cpu_unit *TG_PER_UNIT(tg_unit)(void);

tg_row_function TG_PER_UNIT(tg_read_floats), TG_PER_UNIT(tg_write_floats);
tg_row_function TG_PER_UNIT(tg_read_integers), TG_PER_UNIT(tg_write_integers);
void TG_PER_UNIT(tg_look_up)(const uint8_t *table, void *to, const void *from, int64_t count);
void TG_PER_UNIT(tg_move)(const struct tg_mover *mover, char *to, const char *from, int64_t count);
void TG_PER_UNIT(tg_copy_run)(char *to, const char *from, int64_t bytes);
/* Two of a mover's methods. They return false, and do nothing, where the region is smaller than a tile. */
bool TG_PER_UNIT(tg_transpose)(const struct tg_mover *mover, char *to, const char *from, int64_t count);
bool TG_PER_UNIT(tg_shuffle_tiles)(const struct tg_mover *mover, char *to, const char *from, int64_t count);
void TG_PER_UNIT(tg_pick)(char *to, int64_t stride, const char *from, const int64_t *offsets, int64_t count,
                          int64_t cell);
tg_map_function *TG_PER_UNIT(tg_map_function_for)(int32_t opcode, tg_type type);
void TG_PER_UNIT(tg_fold_columns)(const struct tg_fold *fold, char *to, const char *from);
void TG_PER_UNIT(tg_fold_rows)(const struct tg_fold *fold, char *to, const char *from);
void TG_PER_UNIT(tg_max_of_small_windows)(const struct tg_max_row *row, char *to);
void TG_PER_UNIT(tg_normalize_rows)(const struct tg_normalizer *normalizer, float *to, int64_t to_stride,
                                    const float *from, int64_t from_stride, int64_t rows);
void TG_PER_UNIT(tg_normalize_columns)(const struct tg_normalizer *normalizer, float *values, int64_t stride,
                                       int64_t count);
void TG_PER_UNIT(tg_resize_across)(const struct tg_resize_tile *tile, float *to, const char *from);
void TG_PER_UNIT(tg_resize_down)(const struct tg_resize_rows *rows, char *to, const tg_coding *coding);

/* Steps `i` through `count` items, `step` at a time. The last step overlaps the one before instead of passing the end,
 * so the body must not work in place. With fewer items than one step, it runs once at 0. */
#define TG_FOR_STEPS(i, count, step) \
    for (int64_t i = 0, done = 0; done < (count); done += (step), i = tg_min(done, (count) - (step)))

/* 0, 1, 2 and so on. */
TG_INLINE vi vi_lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vi_load(numbers);
}

TG_INLINE vb vb_byte_numbers(void)
{
    return (vb)(vi_lane_numbers() * 0x04040404 + 0x03020100);
}

/* Exchanges lanes that are `distance` apart, a power of two. */
TG_INLINE vi vi_exchange(vi value, int distance)
{
    return vi_permute2(value, value, vi_lane_numbers() ^ distance);
}

/* For the rare ends of loops. Without masks these are long, so there is one copy of each in a file. */
#if TG_MASKED_LOADS
#define vb_load_rest vb_load_part
#define vb_store_rest vb_store_part
#else
static __attribute__((noinline, unused)) vb vb_load_rest(const void *from, int64_t count)
{
    return vb_load_part(from, count);
}

static __attribute__((noinline, unused)) void vb_store_rest(void *to, vb value, int64_t count)
{
    vb_store_part(to, value, count);
}
#endif

/* Unsigned integers of `size` bytes, one in each lane. With `partial` it reads only `count` of them. */
TG_INLINE vi vi_load_sized(const char *from, int size, bool partial, int64_t count)
{
    char bytes[TG_VECTOR_BYTES];
    if (partial) {
        vb_store(bytes, vb_load_rest(from, count * size));
        from = bytes;
    }
    return size == 1 ? vi_load_u8(from) : size == 2 ? vi_load_u16(from) : vi_load(from);
}

/* Stores `count` bytes of a vector, or all of it if there are more. */
TG_INLINE void vb_store_up_to(void *to, vb value, int64_t count)
{
    if (__builtin_expect(count >= TG_VECTOR_BYTES, 1))
        vb_store(to, value);
    else
        vb_store_part(to, value, count);
}

TG_INLINE vb vb_load_up_to(const void *from, int64_t count)
{
    return __builtin_expect(count >= TG_VECTOR_BYTES, 1) ? vb_load(from) : vb_load_part(from, count);
}

#endif
