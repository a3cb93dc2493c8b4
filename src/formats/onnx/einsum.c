/* Einsum, as batched matrix products from left to right. */
#include <string.h>

#include "formats/onnx/operator.h"

/* A label is a letter or, for the axes under an ellipsis, 1 to TG_MAX_RANK, with the highest for the last. */
enum { LABELS = 128 };

typedef struct term {
    tg_value value;
    char labels[TG_MAX_RANK + 1];
} term;

static int32_t rank_of(const term *self)
{
    return (int32_t)strlen(self->labels);
}

static int32_t axis_of(const term *self, char label)
{
    const char *found = strchr(self->labels, label);
    return found ? (int32_t)(found - self->labels) : -1;
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Reads the labels up to a comma, an arrow or the end. An input's `rank` decides what an ellipsis stands for; for the
 * output it is negative, and `hidden` does. */
static tg_status read_labels(const char **text, int32_t rank, int32_t *hidden, char *labels, tg_error *error)
{
    const char *end = *text + strcspn(*text, ",-");
    int64_t letters = 0;
    for (const char *c = *text; c < end; c++)
        letters += is_letter(*c);
    const char *dots = memchr(*text, '.', (size_t)(end - *text));
    const int64_t covered = !dots ? 0 : rank < 0 ? *hidden : rank - letters;
    TG_REQUIRE(rank < 0 || (covered >= 0 && letters + covered == rank), "%" PRId64 " labels do not suit rank %" PRId32,
               letters, rank);
    TG_SUPPORT(letters + covered <= TG_MAX_RANK, "the result's rank is above the limit of %d", TG_MAX_RANK);
    *hidden = (int32_t)tg_max(*hidden, covered);
    for (const char *c = *text; c < end; c++) {
        if (c == dots && strncmp(c, "...", 3) == 0) {
            for (int64_t i = covered; i > 0; i--)
                *labels++ = (char)(TG_MAX_RANK + 1 - i);
            c += 2;
        } else if (*c != ' ') {
            TG_REQUIRE(is_letter(*c), "the equation has a character that is no label");
            *labels++ = *c;
        }
    }
    *text = end;
    return TG_OK;
}

/* Without an arrow, the result has the ellipsis and then the letters that occur once, in their order. */
static tg_status read_result(const char *text, const int32_t *uses, int32_t hidden, term *result, tg_error *error)
{
    if (*text) {
        TG_REQUIRE(text[0] == '-' && text[1] == '>', "the equation has more terms than there are inputs");
        text += 2;
        TG_TRY(read_labels(&text, -1, &hidden, result->labels, error));
        TG_REQUIRE(!*text, "the equation goes on after its result");
    } else {
        for (int32_t label = 1, rank = 0; label < LABELS; label++) {
            if (uses[label] == 0 || (uses[label] > 1 && label > TG_MAX_RANK))
                continue;
            TG_SUPPORT(rank < TG_MAX_RANK, "the result's rank is above the limit of %d", TG_MAX_RANK);
            result->labels[rank++] = (char)label;
        }
    }
    for (const char *label = result->labels; *label; label++)
        TG_REQUIRE(uses[(unsigned char)*label] > 0 && !strchr(label + 1, *label),
                   "the result has a label twice, or one that no input has");
    return TG_OK;
}

static tg_status read_equation(const tg_onnx_call *call, term *terms, term *result, tg_error *error)
{
    const char *text = tg_onnx_find_attribute(call->node, "equation")->strings[0];
    int32_t uses[LABELS] = {0}, hidden = 0;
    for (int32_t i = 0; i < call->input_count; i++) {
        TG_REQUIRE(has_input(call, i) && (i == 0 || *text++ == ','), "the equation has no term for input %" PRId32, i);
        terms[i].value = call->inputs[i];
        TG_TRY(read_labels(&text, input_info(call, i).rank, &hidden, terms[i].labels, error));
        for (const char *label = terms[i].labels; *label; label++)
            uses[(unsigned char)*label]++;
    }
    return read_result(text, uses, hidden, result, error);
}

/* The labels are those of the term, in any order. */
static tg_value arranged(tg_onnx_call *call, const term *self, const char *labels)
{
    tg_ints order = {0};
    for (; labels[order.count]; order.count++)
        order.values[order.count] = axis_of(self, labels[order.count]);
    return tg_onnx_transpose(call, self->value, order);
}

static void drop_label(term *self, int32_t axis)
{
    memmove(self->labels + axis, self->labels + axis + 1, (size_t)(rank_of(self) - axis));
}

/* The diagonal of two axes, in the place of the first. */
static tg_value diagonal(tg_onnx_call *call, tg_value value, int32_t first, int32_t second)
{
    value = tg_onnx_move_axis(call, value, second, first + 1);
    const tg_ints shape = tg_onnx_shape(call, value);
    const int64_t size = shape.values[first];
    ONNX_REQUIRE(size == shape.values[first + 1], "axes with one label have different sizes");

    const tg_strided_slice_params params = {
        .begin = ONNX_INTS(0), .end = ONNX_INTS(size * size), .stride = ONNX_INTS(size + 1), .axes = ONNX_INTS(first)};
    return ONNX_ADD(tg_strided_slice(&params), tg_onnx_merge_axes(call, value, first));
}

static void take_diagonals(tg_onnx_call *call, term *self)
{
    for (int32_t axis = rank_of(self); axis-- > 0;) {
        const int32_t first = axis_of(self, self->labels[axis]);
        if (first == axis)
            continue;
        self->value = diagonal(call, self->value, first, axis);
        drop_label(self, axis);
    }
}

/* Sums over the labels that nothing later needs, unless `other` has them at the same size to multiply by. */
static void sum_unneeded(tg_onnx_call *call, term *self, const term *other, const int32_t *later)
{
    const tg_tensor_info mine = info_of(call, self->value), theirs = info_of(call, other->value);
    tg_reduce_params params = {0};
    for (int32_t axis = rank_of(self); axis-- > 0;) {
        const int32_t partner = axis_of(other, self->labels[axis]);
        const bool pairs = partner >= 0 && (mine.shape[axis] == theirs.shape[partner] ||
                                            (mine.shape[axis] != 1 && theirs.shape[partner] != 1));
        if (later[(unsigned char)self->labels[axis]] > 0 || pairs)
            continue;
        params.axes.values[params.axes.count++] = axis;
        drop_label(self, axis);
    }
    if (params.axes.count > 0)
        self->value = ONNX_ADD(tg_sum(&params), self->value);
}

/* The labels of a product by their role, each in the first factor's order where it has them. */
typedef struct roles {
    char batch[TG_MAX_RANK + 1], depth[TG_MAX_RANK + 1], own[2][TG_MAX_RANK + 1];
} roles;

static void append(char *labels, char label)
{
    labels[strlen(labels)] = label;
}

/* A factor as [batch..., own, depth]. Its own sizes are appended to `sizes`. */
static tg_value as_matrices(tg_onnx_call *call, const term *self, const roles *by, int32_t side, tg_ints *sizes)
{
    const tg_tensor_info info = info_of(call, self->value);
    char labels[TG_MAX_RANK + 1] = "";
    tg_ints shape = {0};
    for (const char *label = by->batch; *label; label++) {
        append(labels, *label);
        shape.values[shape.count++] = info.shape[axis_of(self, *label)];
    }
    for (int32_t part = 0; part < 2; part++) {
        int64_t size = 1;
        for (const char *label = part ? by->depth : by->own[side]; *label; label++) {
            append(labels, *label);
            size *= info.shape[axis_of(self, *label)];
            if (part == 0)
                sizes->values[sizes->count++] = info.shape[axis_of(self, *label)];
        }
        shape.values[shape.count++] = size;
    }
    return tg_onnx_reshape(call, arranged(call, self, labels), shape);
}

/* Gives `a` the labels of its product with `b`, and returns that. */
static tg_value multiply(tg_onnx_call *call, term *a, const term *b, const int32_t *later)
{
    roles by = {0};
    for (const char *label = a->labels; *label; label++)
        append(axis_of(b, *label) < 0 ? by.own[0] : later[(unsigned char)*label] ? by.batch : by.depth, *label);
    for (const char *label = b->labels; *label; label++)
        if (axis_of(a, *label) < 0)
            append(by.own[1], *label);
    const size_t batch = strlen(by.batch), rows = strlen(by.own[0]), columns = strlen(by.own[1]);
    ONNX_SUPPORT(batch + (size_t)tg_max((int64_t)(rows + columns), 2) <= TG_MAX_RANK,
                 "a product's rank is above the limit of %d", TG_MAX_RANK);
    for (const char *label = by.depth; *label; label++)
        ONNX_REQUIRE(info_of(call, a->value).shape[axis_of(a, *label)] ==
                         info_of(call, b->value).shape[axis_of(b, *label)],
                     "axes with one label have different sizes");

    tg_ints shape = {.count = (int32_t)batch};
    const tg_value left = as_matrices(call, a, &by, 0, &shape), right = as_matrices(call, b, &by, 1, &shape);
    const tg_value product = ONNX_ADD(tg_matmul(&(tg_matmul_params){.transpose_b = true}), left, right);
    memcpy(shape.values, tg_onnx_shape(call, product).values, batch * sizeof *shape.values);
    const tg_type type = info_of(call, left).type;
    memset(a->labels, 0, sizeof a->labels);
    memcpy(a->labels, by.batch, batch);
    memcpy(a->labels + batch, by.own[0], rows);
    memcpy(a->labels + batch + rows, by.own[1], columns);
    return tg_onnx_cast(call, tg_onnx_reshape(call, product, shape), type);
}

static void count_labels(const term *self, int32_t change, int32_t *counts)
{
    for (const char *label = self->labels; *label; label++)
        counts[(unsigned char)*label] += change;
}

static tg_value einsum(tg_onnx_call *call)
{
    term *terms = TG_NEW(call->to.graph->scratch, term, (size_t)call->input_count), result = {TG_NO_VALUE, ""};
    ONNX_ALLOCATED(terms);
    call->to.status = read_equation(call, terms, &result, call->to.error);
    int32_t later[LABELS] = {0};
    count_labels(&result, 1, later);
    for (int32_t i = 0; i < call->input_count && call->to.status == TG_OK; i++) {
        take_diagonals(call, &terms[i]);
        count_labels(&terms[i], i > 0, later);
    }
    for (int32_t i = 1; i < call->input_count && call->to.status == TG_OK; i++) {
        count_labels(&terms[i], -1, later);
        sum_unneeded(call, terms, &terms[i], later);
        sum_unneeded(call, &terms[i], terms, later);
        terms->value = multiply(call, terms, &terms[i], later);
    }
    if (call->to.status != TG_OK)
        return TG_NO_VALUE;
    sum_unneeded(call, terms, &(term){TG_NO_VALUE, ""}, later);
    return arranged(call, terms, result.labels);
}

static const tg_onnx_op ops[] = {{"Einsum", einsum, .inputs = "x*", .attributes = "equation:s!"}};

const tg_onnx_family tg_onnx_einsum_ops = {ops, TG_COUNT(ops)};
