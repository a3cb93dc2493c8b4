/* Fully connected, matmul and GEMM. */
#include "ops/movement.h"
#include "ops/product.h"

enum { A, B, BIAS };

static int64_t last_size(const tg_tensor_info *info)
{
    return info->shape[info->rank - 1];
}

static tg_status describe_fully_connected(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_fully_connected_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[A], *weights = &call->inputs[B];
    TG_TRY(tg_check_rank(x, p->flatten ? 0 : 1, TG_MAX_RANK, "the input", error));
    TG_TRY(tg_check_rank(weights, 2, 2, "the weights' tensor", error));
    const int64_t channels = weights->shape[0], depth = weights->shape[1], elements = tg_tensor_elements(x);
    const bool rows_match = x->rank > 0 && last_size(x) == depth;
    TG_REQUIRE(rows_match || (p->flatten && depth > 0 && elements % depth == 0),
               "an input of shape %s does not make rows of the weights' depth %" PRId64, tg_shape_text(x).text, depth);
    TG_TRY(tg_check_product(call, 0, channels, p->activation, outputs, error));
    if (p->flatten)
        *outputs =
            tg_shaped(*outputs, 2, (int64_t[]){rows_match ? tg_size_of_axes(x, 0, x->rank - 1) : elements / depth, 0});
    outputs->shape[outputs->rank - 1] = channels;
    return TG_OK;
}

/* Multiplies all the rows of `input`, however it is shaped, by weights [N, K], into a new tensor for `*output`. */
static void build_rows(tg_builder *builder, const tg_view *input, const tg_view *weights, const tg_view *bias,
                       tg_bounds bounds, tg_view *output)
{
    const int64_t channels = weights->info.shape[0], rows = tg_tensor_elements(&output->info) / channels;
    const tg_view matrix = tg_build_reshape(builder, input, 2, (int64_t[]){rows, weights->info.shape[1]});
    *output = tg_build_tensor(builder, &output->info);
    const tg_view target = tg_build_reshape(builder, output, 2, (int64_t[]){rows, channels});
    tg_build_fully_connected(builder, &matrix, weights, bias, bounds, &target);
}

static void lower_fully_connected(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_fully_connected_params *p = call->params;
    const tg_view bias = tg_optional_view(call, inputs, BIAS);
    build_rows(builder, &inputs[A], &inputs[B], &bias, tg_activation_bounds(p->activation, &outputs->info), outputs);
}

/* A factor as [..., rows, K]. `depth_last` says whether a matrix has that order already; a vector is one row. */
static tg_view depth_last_view(const tg_view *factor, bool depth_last)
{
    const int32_t rank = factor->info.rank;
    if (rank == 1)
        return tg_view_insert_axis(factor, 0, 1);
    return depth_last ? *factor : tg_view_move_axis(factor, rank - 1, rank - 2);
}

static bool is_wide_integer(const tg_tensor_info *info)
{
    return tg_class_of(info) == TG_INTEGERS && tg_type_size(info->type) > 2;
}

static tg_status check_wide_integers(const tg_op_call *call, tg_activation activation, tg_tensor_info *output,
                                     tg_error *error)
{
    const tg_tensor_info *a = &call->inputs[A], *b = &call->inputs[B];
    TG_REQUIRE(a->type == b->type && !tg_is_quantized(b), "the factors' types %s and %s do not match",
               tg_type_text(a).text, tg_type_text(b).text);
    TG_SUPPORT(!tg_has_input(call, BIAS) && activation.min == 0 && activation.max == 0,
               "a product of %s takes no bias and no activation", tg_type_name(a->type));
    *output = *a;
    return TG_OK;
}

static bool zero_points_differ(const tg_tensor_info *info)
{
    for (int64_t i = 1; info->quant.zero_points && i < info->shape[info->quant.axis]; i++)
        if (info->quant.zero_points[i] != info->quant.zero_points[0])
            return true;
    return false;
}

static tg_status describe_matmul_of(const tg_op_call *call, const tg_matmul_params *p, tg_tensor_info *output,
                                    tg_error *error)
{
    const tg_tensor_info *a = &call->inputs[A], *b = &call->inputs[B];
    TG_TRY(tg_check_rank(a, 1, TG_MAX_RANK, "the first factor", error));
    TG_TRY(tg_check_rank(b, 1, TG_MAX_RANK, "the second factor", error));
    tg_tensor_info left = depth_last_view(&(tg_view){.info = *a}, !p->transpose_a).info;
    tg_tensor_info right = depth_last_view(&(tg_view){.info = *b}, p->transpose_b).info;
    TG_REQUIRE(last_size(&left) == last_size(&right),
               "the factors of shapes %s and %s have depths %" PRId64 " and %" PRId64, tg_shape_text(a).text,
               tg_shape_text(b).text, last_size(&left), last_size(&right));
    const int64_t rows = left.shape[left.rank - 2], columns = right.shape[right.rank - 2];
    TG_SUPPORT(tg_type_is_float(a->type) || !zero_points_differ(b) || tg_size_of_axes(&right, 0, right.rank - 2) == 1,
               "a batch of second factors cannot have a zero point for each column");
    if (is_wide_integer(a))
        TG_TRY(check_wide_integers(call, p->activation, output, error));
    else
        TG_TRY(tg_check_product(call, b->rank == 1 ? -1 : b->rank - 1 - p->transpose_b, columns, p->activation, output,
                                error));

    left.rank -= 2;
    right.rank -= 2;
    TG_TRY(tg_broadcast_shape(&left, &right, error));
    if (a->rank > 1)
        left.shape[left.rank++] = rows;
    if (b->rank > 1)
        left.shape[left.rank++] = columns;
    *output = tg_shaped(*output, left.rank, left.shape);
    return TG_OK;
}

static tg_status describe_matmul(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return describe_matmul_of(call, call->params, outputs, error);
}

/* [P, Q, M, K] times [P, Q, N, K], all S64. */
static tg_status multiply_integers(const tg_host_call *call, tg_error *error)
{
    const int64_t *shape = call->operands[2].info.shape, depth = call->operands[A].info.shape[3];
    const uint64_t *a = call->data[A], *b = call->data[B];
    uint64_t *output = call->data[2];
    for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; row++) {
        TG_TRY(tg_stop_check(call->stop, error));
        for (int64_t column = 0; column < shape[3]; column++) {
            const int64_t other = row / shape[2] * shape[3] + column;
            uint64_t sum = 0;
            for (int64_t k = 0; k < depth; k++)
                sum += a[row * depth + k] * b[other * depth + k];
            *output++ = sum;
        }
    }
    return TG_OK;
}

/* Plain 32-bit and 64-bit integers, which wrap. */
static void build_integer_product(tg_builder *builder, const tg_product_step *product, tg_view *output)
{
    tg_view sums = {.info = tg_retyped(&output->info, TG_S64)};
    const tg_view factors[] = {tg_build_as(builder, &product->input, &sums.info),
                               tg_build_as(builder, &product->weights, &sums.info)};
    const tg_host_step host = {"integer_matmul", multiply_integers, .lengthy = product->input.info.shape[3] > 16};
    tg_build_host_step(builder, host, 0, factors, 2, &sums, 1);
    tg_map_builder map = {.builder = builder};
    tg_map_finish(&map, tg_map_load(&map, &sums, TG_S64), output);
}

/* A factor stretched to the batch's shape, with all but the last of those axes merged: [P, Q, rows, K]. */
static tg_view batched(tg_builder *builder, const tg_view *factor, tg_tensor_info batch)
{
    const int64_t *matrix = factor->info.shape + factor->info.rank - 2;
    const int64_t shape[] = {tg_size_of_axes(&batch, 0, batch.rank - 1), batch.rank ? last_size(&batch) : 1, matrix[0],
                             matrix[1]};
    batch.shape[batch.rank] = matrix[0];
    batch.shape[batch.rank + 1] = matrix[1];
    const tg_view stretched = tg_view_broadcast(factor, batch.rank + 2, batch.shape);
    return tg_build_reshape(builder, &stretched, 4, shape);
}

static void build_matmul(tg_builder *builder, const tg_view *inputs, const tg_view *bias, const tg_matmul_params *p,
                         tg_view *output)
{
    const tg_view a = depth_last_view(&inputs[A], !p->transpose_a), b = depth_last_view(&inputs[B], p->transpose_b);
    const tg_bounds bounds = tg_activation_bounds(p->activation, &output->info);
    const bool is_weights =
        tg_program_constant(builder->program, &b) || b.info.quant.scales || tg_view_is_present(bias);
    if (is_weights && tg_size_of_axes(&b.info, 0, b.info.rank - 2) == 1 && !is_wide_integer(&a.info)) {
        const tg_view weights = tg_build_reshape(builder, &b, 2, b.info.shape + b.info.rank - 2);
        build_rows(builder, &a, &weights, bias, bounds, output);
        return;
    }

    const tg_tensor_info info = output->info;
    const tg_tensor_info batch = tg_shaped(info, (int32_t)tg_max(a.info.rank, b.info.rank) - 2, info.shape);
    const tg_product_step product = {.primitive = TG_PRIM_MATMUL,
                                     .input = batched(builder, &a, batch),
                                     .weights = batched(builder, &b, batch),
                                     .bias = *bias,
                                     .bounds = bounds};
    tg_view result = {.info = tg_shaped(tg_retyped(&info, info.type), 4, product.input.info.shape)};
    result.info.shape[3] = product.weights.info.shape[2];
    result.info.quant = info.quant.scales ? (tg_quantization){0} : info.quant;
    if (is_wide_integer(&a.info)) {
        build_integer_product(builder, &product, &result);
    } else {
        result = tg_build_tensor(builder, &result.info);
        tg_build_product(builder, &product, &result);
    }
    *output = tg_build_reshape(builder, &result, info.rank, info.shape);
    output->info = info;
}

static void lower_matmul(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_view bias = tg_optional_view(call, inputs, BIAS);
    build_matmul(builder, inputs, &bias, call->params, outputs);
}

static tg_matmul_params product_of(const tg_gemm_params *p)
{
    return (tg_matmul_params){p->transpose_a, p->transpose_b, p->activation};
}

static tg_status describe_gemm(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_gemm_params *p = call->params;
    const tg_matmul_params product = product_of(p);
    TG_TRY(tg_check_rank(&call->inputs[A], 2, 2, "the first factor", error));
    TG_TRY(tg_check_rank(&call->inputs[B], 2, 2, "the second factor", error));
    tg_op_call factors = *call;
    if (tg_type_is_float(call->inputs[A].type))
        factors.input_count = 2;
    else
        TG_SUPPORT(p->alpha == 1 && (p->beta == 1 || !tg_has_input(call, BIAS)),
                   "alpha and beta are %g and %g, but with integer factors they must be 1", p->alpha, p->beta);
    TG_TRY(describe_matmul_of(&factors, &product, outputs, error));
    if (!tg_has_input(call, BIAS))
        return TG_OK;
    if (tg_type_is_float(call->inputs[A].type))
        TG_TRY(tg_check_class(&call->inputs[BIAS], TG_ANY_REALS, "c", error));
    return tg_check_broadcasts_to(&call->inputs[BIAS], outputs, "c", error);
}

static void lower_gemm(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_gemm_params *p = call->params;
    const tg_view c = p->beta != 0 ? tg_optional_view(call, inputs, BIAS) : (tg_view){0};
    const int64_t columns = last_size(&outputs->info);
    const bool is_bias =
        p->beta == 1 && tg_tensor_elements(&c.info) == columns && (c.info.rank == 0 || last_size(&c.info) == columns);
    tg_matmul_params product = product_of(p);
    if (p->alpha == 1 && (is_bias || !tg_view_is_present(&c))) {
        build_matmul(builder, inputs, &c, &product, outputs);
        return;
    }
    tg_view sums = {.info = tg_retyped(&outputs->info, TG_F32)};
    product.activation = (tg_activation){0};
    build_matmul(builder, inputs, &(tg_view){0}, &product, &sums);
    tg_map_builder map = {.builder = builder};
    int32_t value = tg_map_scale(&map, tg_map_load(&map, &sums, TG_F32), p->alpha);
    if (tg_view_is_present(&c))
        value = tg_map_binary(&map, TG_MAP_ADD, value, tg_map_scale(&map, tg_map_load_real(&map, &c), p->beta));
    tg_map_finish_centred(&map, value, tg_activation_bounds(p->activation, &outputs->info), outputs);
}

#define PRODUCT_FIELDS(params) \
    TG_BOOL_FIELD(params, transpose_a), TG_BOOL_FIELD(params, transpose_b), TG_FLOAT_FIELD(params, activation)

static const tg_param_info fully_connected_fields[] = {
    TG_BOOL_FIELD(tg_fully_connected_params, flatten), TG_FLOAT_FIELD(tg_fully_connected_params, activation), {0}};
static const tg_param_info matmul_fields[] = {PRODUCT_FIELDS(tg_matmul_params), {0}};
static const tg_param_info gemm_fields[] = {
    TG_FLOAT_FIELD(tg_gemm_params, alpha), TG_FLOAT_FIELD(tg_gemm_params, beta), PRODUCT_FIELDS(tg_gemm_params), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_FULLY_CONNECTED, "fully_connected", TG_REAL_WORDS, TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_fully_connected_params, fully_connected_fields)},
     .describe = describe_fully_connected,
     .lower = lower_fully_connected},
    {.info = {TG_OP_MATMUL, "matmul", TG_NUMBER_WORDS, TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_matmul_params, matmul_fields)},
     .describe = describe_matmul,
     .lower = lower_matmul},
    {.info = {TG_OP_GEMM, "gemm", TG_NUMBER_WORDS, TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_gemm_params, gemm_fields), .defaults = &tg_gemm_defaults},
     .describe = describe_gemm,
     .lower = lower_gemm},
};

const tg_op_family tg_matrix_ops = {ops, TG_COUNT(ops)};
