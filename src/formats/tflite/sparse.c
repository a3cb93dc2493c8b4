/* Sparse constants. A tensor is a tree with a level for each axis, in any order, and then one for each axis of its
 * blocks. A dense level has every index; a compressed one lists the indices under each position of the level above. */
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "formats/tflite/tensors.h"

enum { SPARSITY_ORDER, SPARSITY_BLOCK_AXES, SPARSITY_LEVELS };
enum { LEVEL_FORMAT, LEVEL_DENSE_SIZE, LEVEL_SEGMENTS, LEVEL_INDICES = 4 };

typedef struct index_list {
    tg_flat_vector numbers;
    tg_type type;
} index_list;

typedef struct tree_level {
    bool compressed;
    int64_t size;
    int64_t stride; /* in the dense tensor */
    index_list segments, indices;
} tree_level;

typedef struct sparse_tree {
    tree_level levels[2 * TG_MAX_RANK];
    size_t level_count;
    const char *values;
    size_t value_count, element_size;
    char *dense;
} sparse_tree;

static tg_status read_list(tg_flat_table level, int32_t field, index_list *list, tg_error *error)
{
    static const tg_type types[] = {TG_S32, TG_U16, TG_U8};
    const int32_t kind = tg_flat_byte(level, field, 0);
    TG_REQUIRE(kind >= 1 && kind <= (int32_t)TG_COUNT(types), "%" PRId32 " is no kind of sparse index", kind);
    list->type = types[kind - 1];
    list->numbers = tg_flat_list(tg_flat_child(level, field + 1), 0, tg_type_size(list->type));
    return TG_OK;
}

/* Gives each axis, and after them each axis of a block, its size and stride. */
static tg_status measure_axes(tg_flat_table sparsity, const tg_tensor_info *info, const tg_flat_table *tables,
                              size_t count, tree_level *axes, tg_error *error)
{
    const size_t rank = (size_t)info->rank;
    const tg_flat_vector blocked = tg_flat_list(sparsity, SPARSITY_BLOCK_AXES, sizeof(int32_t));
    TG_REQUIRE(count == rank + blocked.count, "%zu sparse levels do not cover %zu axes and %zu block axes", count, rank,
               blocked.count);
    int64_t stride = 1;
    for (size_t axis = rank; axis-- > 0; stride *= info->shape[axis])
        axes[axis] = (tree_level){.size = info->shape[axis], .stride = stride};
    for (size_t i = 0; i < blocked.count; i++) {
        const int32_t axis = tg_flat_int_at(blocked, i), size = tg_flat_int(tables[rank + i], LEVEL_DENSE_SIZE, 0);
        TG_REQUIRE((uint32_t)axis < rank && size > 0 && axes[axis].size % size == 0,
                   "sparse blocks of %" PRId32 " do not divide axis %" PRId32 " of shape %s", size, axis,
                   tg_shape_text(info).text);
        axes[rank + i] = (tree_level){.size = size, .stride = axes[axis].stride};
        axes[axis].size /= size;
        axes[axis].stride *= size;
    }
    return TG_OK;
}

static tg_status read_levels(tg_flat_table sparsity, const tg_tensor_info *info, sparse_tree *tree, tg_error *error)
{
    const tg_flat_vector order = tg_flat_list(sparsity, SPARSITY_ORDER, sizeof(int32_t));
    const tg_flat_vector levels = tg_flat_list(sparsity, SPARSITY_LEVELS, sizeof(int32_t));
    TG_REQUIRE(order.count == levels.count && order.count <= TG_COUNT(tree->levels),
               "%zu sparse levels have an order of %zu", levels.count, order.count);
    tg_flat_table tables[TG_COUNT(tree->levels)] = {0}; /* by axis */
    for (size_t i = 0; i < order.count; i++) {
        const int32_t axis = tg_flat_int_at(order, i);
        TG_REQUIRE((uint32_t)axis < order.count && !tables[axis].file,
                   "sparse axis %" PRId32 " is out of range or comes twice", axis);
        tables[axis] = tg_flat_table_at(levels, i);
    }
    tree_level axes[TG_COUNT(tree->levels)];
    TG_TRY(measure_axes(sparsity, info, tables, order.count, axes, error));

    tree->level_count = order.count;
    for (size_t i = 0; i < order.count; i++) {
        const int32_t axis = tg_flat_int_at(order, i);
        tree_level *level = &tree->levels[i];
        *level = axes[axis];
        level->compressed = tg_flat_byte(tables[axis], LEVEL_FORMAT, 0) != 0;
        if (level->compressed) {
            TG_TRY(read_list(tables[axis], LEVEL_SEGMENTS, &level->segments, error));
            TG_TRY(read_list(tables[axis], LEVEL_INDICES, &level->indices, error));
        }
    }
    return TG_OK;
}

/* -1 past the end. */
static int64_t number_at(const index_list *list, int64_t index)
{
    return index < (int64_t)list->numbers.count ? tg_read_integer(list->type, list->numbers.items, index) : -1;
}

/* Each level's positions are visited once and in order, so the work is bounded by the size of the file. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the number of levels
static tg_status scatter(const sparse_tree *tree, size_t depth, int64_t position, int64_t offset, tg_error *error)
{
    if (depth == tree->level_count) {
        TG_REQUIRE(position < (int64_t)tree->value_count, "a sparse tensor needs more than its %zu values",
                   tree->value_count);
        const size_t size = tree->element_size;
        memcpy(tree->dense + (size_t)offset * size, tree->values + (size_t)position * size, size);
        return TG_OK;
    }
    const tree_level *level = &tree->levels[depth];
    const int64_t begin = level->compressed ? number_at(&level->segments, position) : position * level->size;
    const int64_t end = level->compressed ? number_at(&level->segments, position + 1) : begin + level->size;
    TG_REQUIRE(begin >= 0 && begin <= end, "sparse segment %" PRId64 " is missing or runs backward", position);
    for (int64_t child = begin; child < end; child++) {
        const int64_t index = level->compressed ? number_at(&level->indices, child) : child - begin;
        TG_REQUIRE(index >= 0 && index < level->size, "sparse index %" PRId64 " is outside an axis of %" PRId64, index,
                   level->size);
        TG_TRY(scatter(tree, depth + 1, child, offset + index * level->stride, error));
    }
    return TG_OK;
}

tg_status tg_tflite_expand_sparse(tg_flat_table sparsity, const tg_tensor_info *info, const void *values, size_t count,
                                  void *dense, tg_error *error)
{
    sparse_tree tree = {
        .values = values, .value_count = count, .element_size = tg_type_size(info->type), .dense = dense};
    if (!tg_tensor_elements(info))
        return TG_OK;
    TG_TRY(read_levels(sparsity, info, &tree, error));
    return scatter(&tree, 0, 0, 0, error);
}
