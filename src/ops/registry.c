/* The list of all operators. */
#include "ops/op.h"

/* Each file of operators ends in a tg_op_family called tg_NAME_ops. One to a line, in the order of ops/kinds.h. */
/* clang-format off */
#define FAMILIES(X) \
    X(convolution) \
    X(matrix) \
    X(pooling) \
    X(resize) \
    X(crop) \
    X(reduce) \
    X(ranking) \
    X(cumulative) \
    X(activation) \
    X(normalization) \
    X(binary) \
    X(unary) \
    X(conversion) \
    X(space) \
    X(reshape) \
    X(concatenate) \
    X(pad) \
    X(slice) \
    X(generate) \
    X(gather) \
    X(scatter) \
    X(mask) \
    X(search) \
    X(recurrent) \
    X(svdf) \
    X(ssd) \
    X(suppression) \
    X(proposals) \
    X(sampling) \
    X(signal) \
    /* end */
/* clang-format on */

#define DECLARE(name) extern const tg_op_family tg_##name##_ops;
#define ADDRESS(name) &tg_##name##_ops,

FAMILIES(DECLARE)
static const tg_op_family *const families[] = {FAMILIES(ADDRESS)};

const tg_op_def *tg_op_find(tg_op_kind kind)
{
    for (size_t i = 0; i < TG_COUNT(families); i++) {
        const tg_op_family *family = families[i];
        if (family->ops[0].info.kind >> 8 != kind >> 8)
            continue;
        for (size_t j = 0; j < family->count; j++)
            if (family->ops[j].info.kind == kind)
                return &family->ops[j];
    }
    return NULL;
}

const tg_op_info *tg_op_info_at(size_t index)
{
    for (size_t i = 0; i < TG_COUNT(families); i++) {
        if (index < families[i]->count)
            return &families[i]->ops[index].info;
        index -= families[i]->count;
    }
    return NULL;
}
