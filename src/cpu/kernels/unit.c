/* One vector unit's table of inner loops, and the kernels that are built on it. */
#include "cpu/kernels/loops.h"

#ifndef TG_CHAINED_TABLES
#define TG_CHAINED_TABLES 0
#endif

#define LOOPS                                                                                                         \
    .vector_bytes = TG_VECTOR_BYTES, .chained_tables = TG_CHAINED_TABLES, .read_floats = TG_PER_UNIT(tg_read_floats), \
    .write_floats = TG_PER_UNIT(tg_write_floats), .read_integers = TG_PER_UNIT(tg_read_integers),                     \
    .write_integers = TG_PER_UNIT(tg_write_integers), .look_up = TG_PER_UNIT(tg_look_up),                             \
    .move = TG_PER_UNIT(tg_move), .copy_run = TG_PER_UNIT(tg_copy_run), .pick = TG_PER_UNIT(tg_pick),                 \
    .map_function = TG_PER_UNIT(tg_map_function_for), .fold_columns = TG_PER_UNIT(tg_fold_columns),                   \
    .fold_rows = TG_PER_UNIT(tg_fold_rows), .max_of_small_windows = TG_PER_UNIT(tg_max_of_small_windows),             \
    .normalize = TG_PER_UNIT(tg_normalize_rows), .normalize_columns = TG_PER_UNIT(tg_normalize_columns),              \
    .resize_across = TG_PER_UNIT(tg_resize_across), .resize_down = TG_PER_UNIT(tg_resize_down)

const tg_cpu_unit *TG_PER_UNIT(tg_unit)(void)
{
#ifdef TG_BYTE_PERMUTES
    static const tg_cpu_unit permuting = {LOOPS, .window_bytes = TG_VECTOR_BYTES, .masked_stores = true};
    if (has_byte_permutes())
        return &permuting;
#endif
#ifdef TG_NO_PICK
    static const tg_cpu_unit unit = {LOOPS};
#else
    static const tg_cpu_unit unit = {LOOPS, .window_bytes = 16};
#endif
    return &unit;
}

#define DEFINE_KERNEL(prepare, plan)                                                                      \
    tg_status TG_PER_UNIT(prepare)(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error) \
    {                                                                                                     \
        return plan(TG_PER_UNIT(tg_unit)(), request, kernel, error);                                      \
    }

DEFINE_KERNEL(tg_prepare_copy, tg_plan_copy)
DEFINE_KERNEL(tg_prepare_map, tg_plan_map)
DEFINE_KERNEL(tg_prepare_pool, tg_plan_pool)
DEFINE_KERNEL(tg_prepare_reduce, tg_plan_reduce)
DEFINE_KERNEL(tg_prepare_normalize, tg_plan_normalize)
DEFINE_KERNEL(tg_prepare_gather, tg_plan_gather)
DEFINE_KERNEL(tg_prepare_resize, tg_plan_resize)
