/* Reductions and normalizations over any axes, as steps that take rows. Axes are taken in their order in memory, so
 * that a permuted view needs no copy. */
#include "ops/checks.h"
#include "ops/lower.h"

/* An order of axes that has the chosen ones together, and the sizes of what comes before, among and after them. */
typedef struct grouping {
    int32_t order[TG_MAX_RANK];
    int64_t shape[3];
} grouping;

static bool is_chosen(uint32_t axes, int32_t axis)
{
    return axes >> axis & 1;
}

/* Axes that lie inside all the chosen ones stay after them, unless `chosen_last`. */
static grouping group_axes(const tg_view *view, uint32_t axes, bool chosen_last)
{
    const int32_t rank = view->info.rank;
    int32_t memory[TG_MAX_RANK], innermost = -1, count = 0;
    tg_view_memory_order(view, memory);
    for (int32_t i = 0; i < rank; i++)
        if (chosen_last || (is_chosen(axes, memory[i]) && view->info.shape[memory[i]] > 1))
            innermost = i;

    grouping result = {.shape = {1, 1, 1}};
    for (int32_t part = 0; part < 3; part++) {
        for (int32_t i = 0; i < rank; i++) {
            if (part != (is_chosen(axes, memory[i]) ? 1 : i <= innermost ? 0 : 2))
                continue;
            result.order[count++] = memory[i];
            result.shape[part] *= view->info.shape[memory[i]];
        }
    }
    return result;
}

static tg_view build_grouped(tg_builder *builder, const tg_view *view, const grouping *groups, int32_t rank)
{
    const tg_view ordered = tg_view_permute(view, groups->order);
    return tg_build_reshape(builder, &ordered, rank, groups->shape);
}

/* A new tensor of `shape`, with the type and quantization of `like` and its axes in the grouping's order. */
static tg_view build_result(tg_builder *builder, tg_tensor_info shape, const tg_tensor_info *like,
                            const grouping *groups)
{
    shape.type = like->type;
    shape.quant = like->quant;
    return tg_view_ordered(&shape, tg_build_tensor(builder, &shape).buffer, groups->order);
}

static tg_view as_matrix(const tg_view *result, int64_t rows, int64_t columns)
{
    const tg_tensor_info info = tg_shaped(result->info, 2, (int64_t[]){rows, columns});
    return tg_view_dense(&info, result->buffer);
}

/* Deals the terms out to `blocks` sums in turn. Those that are left over make one more. */
static tg_view sum_in_turn(tg_builder *builder, const tg_view *rows, int64_t blocks, tg_reduce_step reduce)
{
    const int64_t count = rows->info.shape[0], length = rows->info.shape[1], columns = rows->info.shape[2];
    const int64_t rest = length % blocks, width = blocks * columns;
    const tg_tensor_info info = tg_shaped(rows->info, 3, (int64_t[]){count, blocks + (rest > 0), columns});
    const tg_view sums = tg_build_tensor(builder, &info), all = as_matrix(&sums, count, info.shape[1] * columns);
    tg_view dealt = tg_view_slice(rows, 1, 0, length - rest, 1);
    dealt = tg_build_reshape(builder, &dealt, 3, (int64_t[]){count, length / blocks, width});
    tg_build_reduce_step(builder, tg_build_unit_stride(builder, &dealt), tg_view_slice(&all, 1, 0, width, 1), reduce);
    if (rest > 0)
        tg_build_reduce_step(builder, tg_view_slice(rows, 1, length - rest, rest, 1),
                             tg_view_slice(&all, 1, width, columns, 1), reduce);
    return sums;
}

/* A running float sum of like terms, such as the pixels of a flat image, rounds the same way at each of them: 25,000
 * lose a part in 5,000. So a long sum is taken in blocks near the root of its length, and `rows` become their sums. */
static void sum_in_blocks(tg_builder *builder, tg_view *rows, tg_reduce_function *function)
{
    enum { LONG_COLUMN = 1024, FEW_COLUMNS = 8 };
    const int64_t count = rows->info.shape[0], length = rows->info.shape[1], columns = rows->info.shape[2];
    /* Vector lanes already share a row or a few columns. */
    const int64_t lanes = columns == 1 ? 16 : columns < FEW_COLUMNS ? 4 : 1;
    if (rows->info.type != TG_F32 || (*function != TG_REDUCE_SUM && *function != TG_REDUCE_SUM_OF_SQUARES) ||
        length < lanes * LONG_COLUMN)
        return;
    const tg_reduce_step reduce = {*function, 1};
    *function = TG_REDUCE_SUM;
    /* A few columns need longer blocks to repay that sharing. */
    const int64_t root = (int64_t)sqrt((double)length), wanted = columns > 1 && columns < FEW_COLUMNS ? root / 8 : root;
    int64_t blocks = wanted;
    while (length % blocks)
        blocks--;
    tg_view split;
    if (4 * blocks < wanted ||
        !tg_view_reshape(rows, 3, (int64_t[]){count * blocks, length / blocks, columns}, &split)) {
        *rows = sum_in_turn(builder, rows, root, reduce);
        return;
    }
    const tg_tensor_info info = tg_shaped(rows->info, 3, (int64_t[]){count, blocks, columns});
    *rows = tg_build_tensor(builder, &info);
    tg_build_reduce_step(builder, split, as_matrix(rows, count * blocks, columns), reduce);
}

tg_view tg_build_reduce(tg_builder *builder, const tg_view *input, uint32_t axes, tg_reduce_function function,
                        float factor, const tg_tensor_info *like)
{
    const grouping groups = group_axes(input, axes, false);
    tg_view rows = build_grouped(builder, input, &groups, groups.shape[2] == 1 ? 2 : 3);
    rows = tg_build_for_scanning(builder, &rows);
    if (rows.info.rank == 2)
        rows = tg_view_insert_axis(&rows, 2, 1);
    sum_in_blocks(builder, &rows, &function);

    tg_tensor_info shape = input->info;
    for (int32_t axis = 0; axis < shape.rank; axis++)
        if (is_chosen(axes, axis))
            shape.shape[axis] = 1;
    const tg_view result = build_result(builder, shape, like, &groups);
    tg_build_reduce_step(builder, rows, as_matrix(&result, groups.shape[0], groups.shape[2]),
                         (tg_reduce_step){function, factor});
    return result;
}

/* Whether a scale or a shift is the same for every row. */
static bool varies_only_along(const tg_view *view, const tg_tensor_info *input, uint32_t axes)
{
    const int32_t added = input->rank - view->info.rank;
    for (int32_t axis = 0; axis < view->info.rank; axis++)
        if (view->info.shape[axis] != 1 && !is_chosen(axes, axis + added))
            return false;
    return true;
}

/* Such a scale or shift as one dense row of F32. */
static tg_view build_row(tg_builder *builder, const tg_view *view, const tg_tensor_info *input, uint32_t axes,
                         const grouping *groups)
{
    if (!tg_view_is_present(view))
        return *view;
    tg_view row = tg_build_f32(builder, view);
    row = tg_view_broadcast(&row, input->rank, input->shape);
    for (int32_t axis = 0; axis < input->rank; axis++)
        if (!is_chosen(axes, axis))
            row.info.shape[axis] = 1;
    row = tg_view_permute(&row, groups->order);
    row = tg_build_reshape(builder, &row, 1, &groups->shape[1]);
    return tg_build_dense(builder, &row);
}

static tg_view build_rows(tg_builder *builder, const tg_view *input, uint32_t axes, tg_normalize_step normalize,
                          const tg_view *affine, const tg_tensor_info *like)
{
    const grouping groups = group_axes(input, axes, true);
    const tg_view rows = build_grouped(builder, input, &groups, 2);
    const tg_view result = build_result(builder, input->info, like, &groups);
    tg_view operands[] = {tg_build_unit_stride(builder, &rows),
                          build_row(builder, &affine[0], &input->info, axes, &groups),
                          build_row(builder, &affine[1], &input->info, axes, &groups),
                          as_matrix(&result, groups.shape[0], groups.shape[1])};
    tg_build_step(builder, &(tg_step){.primitive = TG_PRIM_NORMALIZE,
                                      .operands = operands,
                                      .input_count = 3,
                                      .output_count = 1,
                                      .bounds = TG_UNBOUNDED,
                                      .normalize = normalize});
    return result;
}

/* The chosen axes that lie outside one that is not chosen. Sums over them run down columns. */
static uint32_t column_axes(const tg_view *view, uint32_t axes)
{
    int32_t memory[TG_MAX_RANK];
    tg_view_memory_order(view, memory);
    for (int32_t i = view->info.rank - 1; i >= 0 && (is_chosen(axes, memory[i]) || view->info.shape[memory[i]] == 1);
         i--)
        axes &= ~(1U << memory[i]);
    return axes;
}

/* Real values written out for each of `columns`, so that the maps that read them run along whole rows. This is a map
 * because a copy would be elided. */
static tg_view for_each_column(tg_builder *builder, const tg_view *values, const tg_view *columns)
{
    const tg_view result = tg_build_tensor_like(builder, &columns->info, columns);
    tg_map_builder map = {.builder = builder};
    tg_map_store(&map, tg_map_with(&map, TG_MAP_MULTIPLY, tg_map_load_real(&map, values), 1), TG_UNBOUNDED, &result);
    return result;
}

/* For each column, the mean over all of `axes` of the values or of their squares. */
static tg_view column_means(tg_builder *builder, const tg_view *input, uint32_t axes, tg_reduce_function function)
{
    const tg_tensor_info wide = {.type = TG_F32};
    const uint32_t outer = column_axes(input, axes);
    const int64_t count = group_axes(input, axes, true).shape[1];
    const tg_view columns = tg_build_reduce(builder, input, outer, function, 1 / (float)count, &wide);
    if (group_axes(input, outer, true).shape[1] == count)
        return columns;
    const tg_view means = tg_build_reduce(builder, &columns, axes & ~outer, TG_REDUCE_SUM, 1, &wide);
    return for_each_column(builder, &means, &columns);
}

/* A layer normalization of floats whose axes do not all lie innermost, as in an instance or group normalization of
 * channels-last data. Reductions take such columns where they lie, and rows would need a transpose each way. A scale
 * or a shift for each group becomes one for each column. */
static int32_t normalize_columns(tg_map_builder *map, const tg_view *input, uint32_t axes, float epsilon,
                                 tg_view *affine)
{
    tg_builder *builder = map->builder;
    const tg_view mean = column_means(builder, input, axes, TG_REDUCE_SUM);
    tg_map_builder part = {.builder = builder};
    const int32_t value = tg_map_load(&part, input, TG_F32);
    tg_view centred = {.info = tg_retyped(&input->info, TG_F32)};
    tg_map_finish(&part, tg_map_binary(&part, TG_MAP_SUBTRACT, value, tg_map_load(&part, &mean, TG_F32)), &centred);

    const tg_view variance = column_means(builder, &centred, axes, TG_REDUCE_SUM_OF_SQUARES);
    part = (tg_map_builder){.builder = builder};
    const int32_t spread = tg_map_with(&part, TG_MAP_ADD, tg_map_load(&part, &variance, TG_F32), epsilon);
    const int32_t deviation = tg_map_unary(&part, TG_MAP_SQRT, spread);
    tg_view factor = {.info = variance.info};
    tg_map_finish(&part, tg_map_binary(&part, TG_MAP_DIVIDE, tg_map_float(&part, 1), deviation), &factor);

    for (int32_t i = 0; i < 2; i++)
        if (tg_view_is_present(&affine[i]) && tg_view_distinct_elements(&affine[i]) > 1 &&
            tg_view_distinct_elements(&affine[i]) * input->info.shape[0] < tg_tensor_elements(&mean.info) &&
            tg_check_broadcasts_to(&affine[i].info, &mean.info, "", NULL) == TG_OK)
            affine[i] = for_each_column(builder, &affine[i], &mean);

    const int32_t distance = tg_map_load(map, &centred, TG_F32);
    return tg_map_binary(map, TG_MAP_MULTIPLY, distance, tg_map_load(map, &factor, TG_F32));
}

tg_view tg_build_normalize(tg_builder *builder, const tg_view *input, uint32_t axes, tg_normalize_step normalize,
                           const tg_view *scale, const tg_view *shift, const tg_tensor_info *like)
{
    enum { FEWEST_COLUMNS = 8 };
    const tg_view none[2] = {0};
    tg_view affine[] = {scale ? *scale : none[0], shift ? *shift : none[1]};
    const grouping groups = group_axes(input, column_axes(input, axes), false);
    const bool by_columns = normalize.function == TG_NORMALIZE_LAYER && tg_type_is_float(input->info.type) &&
                            groups.shape[1] > 1 && groups.shape[2] >= FEWEST_COLUMNS;
    if (!by_columns && varies_only_along(&affine[0], &input->info, axes) &&
        varies_only_along(&affine[1], &input->info, axes))
        return build_rows(builder, input, axes, normalize, affine, like);

    tg_map_builder map = {.builder = builder};
    int32_t value;
    if (by_columns) {
        value = normalize_columns(&map, input, axes, normalize.epsilon, affine);
    } else {
        const tg_view bare = build_rows(builder, input, axes, normalize, none, &(tg_tensor_info){.type = TG_F32});
        value = tg_map_load(&map, &bare, TG_F32);
    }
    if (tg_view_is_present(&affine[0]))
        value = tg_map_binary(&map, TG_MAP_MULTIPLY, value, tg_map_load_real(&map, &affine[0]));
    if (tg_view_is_present(&affine[1]))
        value = tg_map_binary(&map, TG_MAP_ADD, value, tg_map_load_real(&map, &affine[1]));
    tg_view result = {.info = tg_retyped(&input->info, like->type)};
    result.info.quant = like->quant;
    tg_map_finish(&map, value, &result);
    return result;
}
