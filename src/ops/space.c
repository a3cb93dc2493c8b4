/* Trading rows and columns for batches or channels. Each operator sees both of its tensors as
 * [N, rows, block height, columns, block width, C], and copies between the two views. */
#include "ops/margins.h"
#include "ops/movement.h"

enum { ROWS = 1, COLUMNS = 3 }; /* of such a view; each is followed by its axis within a block */

static const char *const side_names[] = {"height", "width"};

tg_status tg_read_block_axes(const tg_op_call *call, tg_block_axis axes[2], tg_error *error)
{
    const bool pads = call->kind == TG_OP_SPACE_TO_BATCH;
    const tg_space_to_batch_params *to_batch = call->params;
    const tg_batch_to_space_params *to_space = call->params;
    const tg_size2 block = pads ? to_batch->block : to_space->block;
    const tg_sides sides = pads ? to_batch->padding : to_space->crop;
    const char *margin = pads ? "padding" : "crop";

    TG_TRY(tg_check_rank(&call->inputs[0], 3, 4, "the input", error));
    const int32_t count = call->inputs[0].rank - 2;
    tg_ints blocks = {count, {block.height, count == 1 && block.width == 0 ? 1 : block.width}};
    tg_ints margins = {2 * count, {sides.top, sides.bottom, sides.left, sides.right}};
    TG_TRY(tg_input_ints(call, 1, "the block", &blocks, error));
    TG_TRY(tg_input_ints(call, 2, margin, &margins, error));
    TG_REQUIRE(blocks.count == count, "the block has %" PRId32 " values, not %" PRId32, blocks.count, count);
    TG_REQUIRE(margins.count == 2 * count, "the %s has %" PRId32 " values, not %" PRId32, margin, margins.count,
               2 * count);
    TG_REQUIRE(count == 2 || ((block.width == 0 || block.width == 1) && sides.left == 0 && sides.right == 0),
               "a tensor of rank 3 has no width for a block or %s to apply to", margin);

    axes[1] = (tg_block_axis){.block = 1};
    for (int64_t i = 0; i < count; i++) {
        axes[i] = (tg_block_axis){blocks.values[i], margins.values[2 * i], margins.values[2 * i + 1]};
        TG_REQUIRE(axes[i].block >= 1, "block %s %" PRId64 " is less than 1", side_names[i], axes[i].block);
        const int64_t least = tg_min(axes[i].before, axes[i].after);
        TG_REQUIRE(least >= 0, "%s %" PRId64 " of the %s is negative", margin, least, side_names[i]);
        const int64_t most = tg_max(axes[i].block, tg_max(axes[i].before, axes[i].after));
        TG_SUPPORT(most <= INT32_MAX, "block or %s %" PRId64 " is above the limit of %d", margin, most, INT32_MAX);
    }
    return TG_OK;
}

/* The output inherits all but its sizes. Scales may lie only along `kept_axis`. */
static tg_status describe_image(const tg_tensor_info *input, tg_image_shape image, int32_t kept_axis,
                                tg_tensor_info *output, tg_error *error)
{
    if (input->quant.axis != kept_axis)
        TG_TRY(tg_check_movable(input, input->quant.axis, error));
    *output = *input;
    tg_set_image_shape(output, image);
    return TG_OK;
}

static tg_status describe_space_to_batch(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    tg_block_axis axes[2];
    TG_TRY(tg_read_block_axes(call, axes, error));
    tg_image_shape image = tg_image_shape_of(call->inputs);
    int64_t *sizes[] = {&image.height, &image.width};
    for (int i = 0; i < 2; i++) {
        const int64_t padded = axes[i].before + *sizes[i] + axes[i].after;
        TG_REQUIRE(padded % axes[i].block == 0, "padded %s %" PRId64 " is not a multiple of block %s %" PRId64,
                   side_names[i], padded, side_names[i], axes[i].block);
        *sizes[i] = padded / axes[i].block;
        image.batch = tg_saturating_multiply(image.batch, axes[i].block);
    }
    return describe_image(call->inputs, image, tg_channel_axis(call->inputs), outputs, error);
}

static tg_status describe_batch_to_space(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    tg_block_axis axes[2];
    TG_TRY(tg_read_block_axes(call, axes, error));
    tg_image_shape image = tg_image_shape_of(call->inputs);
    const int64_t cells = axes[0].block * axes[1].block;
    TG_REQUIRE(image.batch % cells == 0, "batch %" PRId64 " is not a multiple of the block's %" PRId64 " cells",
               image.batch, cells);
    image.batch /= cells;
    int64_t *sizes[] = {&image.height, &image.width};
    for (int i = 0; i < 2; i++) {
        const int64_t whole = tg_saturating_multiply(*sizes[i], axes[i].block);
        *sizes[i] = whole - axes[i].before - axes[i].after;
        TG_REQUIRE(*sizes[i] >= 1, "a crop of %" PRId64 " and %" PRId64 " leaves nothing of %s %" PRId64,
                   axes[i].before, axes[i].after, side_names[i], whole);
    }
    return describe_image(call->inputs, image, tg_channel_axis(call->inputs), outputs, error);
}

/* [N, H, W, C], from either layout at rank 3 or 4. */
static tg_view as_image(const tg_view *view)
{
    const tg_view image = tg_channels_last(view);
    return image.info.rank == 4 ? image : tg_view_insert_axis(&image, 2, 1);
}

static tg_view batches_as_blocks(const tg_view *batches, const tg_block_axis axes[2])
{
    tg_view view = as_image(batches);
    view = tg_view_split_axis(&view, 0, view.info.shape[0] / (axes[0].block * axes[1].block));
    view = tg_view_split_axis(&view, 0, axes[1].block);
    return tg_view_permute(&view, (const int32_t[]){2, 3, 0, 4, 1, 5});
}

/* A span of cells is at most three rectangles: the end of one block, whole blocks, and the start of another. This
 * narrows `blocks` to the first of them, and returns the number of cells in it. */
static int64_t narrow_to_rectangle(tg_view *blocks, int32_t axis, tg_span cells)
{
    const int64_t block = blocks->info.shape[axis + 1], left = cells.end - cells.begin;
    const int64_t width = tg_min(block - cells.begin % block, left);
    const int64_t count = width == block ? left / block : 1;
    *blocks = tg_view_slice(blocks, axis, cells.begin / block, count, 1);
    *blocks = tg_view_slice(blocks, axis + 1, cells.begin % block, width, 1);
    return count * width;
}

static void fill_cells(tg_builder *builder, const tg_view *blocks, tg_span rows, tg_span columns)
{
    while (rows.begin < rows.end) {
        tg_view band = *blocks;
        rows.begin += narrow_to_rectangle(&band, ROWS, rows);
        for (tg_span left = columns; left.begin < left.end;) {
            tg_view cells = band;
            left.begin += narrow_to_rectangle(&cells, COLUMNS, left);
            tg_build_fill(builder, 0, &cells);
        }
    }
}

/* Copies, in either direction, between an image and the cells of `blocks` that lie inside the margins. */
static void copy_cells(tg_builder *builder, const tg_view *image, const tg_view *blocks, const tg_block_axis axes[2],
                       bool to_blocks)
{
    const int64_t height = image->info.shape[1], width = image->info.shape[2];
    for (int64_t y = 0, rows = 0; y < height; y += rows) {
        tg_view band = tg_view_stored(blocks);
        rows = narrow_to_rectangle(&band, ROWS, (tg_span){axes[0].before + y, axes[0].before + height});
        for (int64_t x = 0, columns = 0; x < width; x += columns) {
            tg_view cells = band, part = tg_view_stored(image);
            columns = narrow_to_rectangle(&cells, COLUMNS, (tg_span){axes[1].before + x, axes[1].before + width});
            part = tg_view_slice(&part, 1, y, rows, 1);
            part = tg_view_slice(&part, 2, x, columns, 1);
            part = tg_view_split_axis(&part, ROWS, cells.info.shape[ROWS + 1]);
            part = tg_view_split_axis(&part, COLUMNS, cells.info.shape[COLUMNS + 1]);
            tg_build_copy(builder, to_blocks ? &part : &cells, to_blocks ? &cells : &part);
        }
    }
}

static void lower_space_to_batch(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_block_axis axes[2];
    if (tg_read_block_axes(call, axes, NULL) != TG_OK)
        return;
    *outputs = tg_build_tensor_like(builder, &outputs->info, inputs);
    const tg_view image = as_image(inputs), blocks = batches_as_blocks(outputs, axes);
    const int64_t top = axes[0].before, bottom = top + image.info.shape[1];
    const int64_t left = axes[1].before, right = left + image.info.shape[2], width = right + axes[1].after;
    fill_cells(builder, &blocks, (tg_span){0, top}, (tg_span){0, width});
    fill_cells(builder, &blocks, (tg_span){top, bottom}, (tg_span){0, left});
    fill_cells(builder, &blocks, (tg_span){top, bottom}, (tg_span){right, width});
    fill_cells(builder, &blocks, (tg_span){bottom, bottom + axes[0].after}, (tg_span){0, width});
    copy_cells(builder, &image, &blocks, axes, true);
}

static void lower_batch_to_space(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_block_axis axes[2];
    if (tg_read_block_axes(call, axes, NULL) != TG_OK)
        return;
    *outputs = tg_build_tensor_like(builder, &outputs->info, inputs);
    const tg_view image = as_image(outputs), blocks = batches_as_blocks(inputs, axes);
    copy_cells(builder, &image, &blocks, axes, false);
}

/* The parameters of any of the three operators on depth. */
static tg_space_to_depth_params depth_params(const tg_op_call *call)
{
    const tg_reorg_params *reorg = call->params;
    const tg_depth_to_space_params *to_space = call->params;
    switch (call->kind) {
    case TG_OP_REORG: return (tg_space_to_depth_params){reorg->stride, TG_DEPTH_DCR};
    case TG_OP_DEPTH_TO_SPACE: return (tg_space_to_depth_params){to_space->block, to_space->order};
    default: return *(const tg_space_to_depth_params *)call->params;
    }
}

/* Validation has no memory for the scales of rearranged channels, so the caller gives them, and they are checked. */
static tg_status take_channel_scales(const tg_op_call *call, const tg_tensor_info *declared, tg_tensor_info *output,
                                     tg_error *error)
{
    const int32_t axis = tg_channel_axis(output);
    TG_SUPPORT(tg_has_scales_along(declared, axis) && tg_same_shape(declared, output),
               "the input has a scale for each channel, so the output must be given with its own");
    output->quant = declared->quant;

    const bool deepens = call->kind != TG_OP_DEPTH_TO_SPACE;
    const tg_tensor_info *deep = deepens ? output : call->inputs, *flat = deepens ? call->inputs : output;
    const tg_space_to_depth_params p = depth_params(call);
    for (int64_t i = 0; i < deep->shape[axis]; i++) {
        const int64_t c = p.order == TG_DEPTH_DCR ? i % flat->shape[axis] : i / p.block / p.block;
        TG_REQUIRE(tg_scale_at(deep, i) == tg_scale_at(flat, c) &&
                       tg_zero_point_at(deep, i) == tg_zero_point_at(flat, c),
                   "output channel %" PRId64 " lacks the quantization of input channel %" PRId64, deepens ? i : c,
                   deepens ? c : i);
    }
    return TG_OK;
}

static tg_status describe_depth(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs, declared = *outputs;
    const int64_t block = depth_params(call).block, cells = block * block;
    TG_TRY(tg_check_rank(input, 4, 4, "the input", error));
    TG_REQUIRE(block >= 1, "block %" PRId64 " is less than 1", block);

    tg_image_shape image = tg_image_shape_of(input);
    if (call->kind == TG_OP_DEPTH_TO_SPACE) {
        TG_REQUIRE(image.channels % cells == 0,
                   "%" PRId64 " channels are not a multiple of the block's %" PRId64 " cells", image.channels, cells);
        image.height = tg_saturating_multiply(image.height, block);
        image.width = tg_saturating_multiply(image.width, block);
        image.channels /= cells;
    } else {
        TG_REQUIRE(image.height % block == 0, "height %" PRId64 " is not a multiple of block %" PRId64, image.height,
                   block);
        TG_REQUIRE(image.width % block == 0, "width %" PRId64 " is not a multiple of block %" PRId64, image.width,
                   block);
        image.height /= block;
        image.width /= block;
        image.channels = tg_saturating_multiply(image.channels, cells);
    }
    if (!tg_has_scales_along(input, tg_channel_axis(input)))
        return describe_image(input, image, 0, outputs, error);
    TG_TRY(describe_image(input, image, tg_channel_axis(input), outputs, error));
    return block == 1 ? TG_OK : take_channel_scales(call, &declared, outputs, error);
}

static void lower_depth(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_space_to_depth_params p = depth_params(call);
    const bool deepens = call->kind != TG_OP_DEPTH_TO_SPACE;
    *outputs = tg_build_tensor_like(builder, &outputs->info, inputs);

    tg_view flat = tg_view_stored(deepens ? inputs : outputs), deep = tg_view_stored(deepens ? outputs : inputs);
    flat = tg_channels_last(&flat);
    deep = tg_channels_last(&deep);
    if (p.order == TG_DEPTH_DCR) {
        deep = tg_view_split_axis(&deep, 3, flat.info.shape[3]);
    } else {
        deep = tg_view_split_axis(&deep, 3, (int64_t)p.block * p.block);
        deep = tg_view_move_axis(&deep, 3, 4);
    }
    deep = tg_view_split_axis(&deep, 3, p.block);
    deep = tg_view_move_axis(&deep, 3, ROWS + 1);
    flat = tg_view_split_axis(&flat, ROWS, p.block);
    flat = tg_view_split_axis(&flat, COLUMNS, p.block);
    tg_build_copy(builder, deepens ? &flat : &deep, deepens ? &deep : &flat);
}

static int64_t shuffled_axis(const tg_op_call *call)
{
    const tg_channel_shuffle_params *p = call->params;
    return p->axis.count ? p->axis.values[0] : tg_channel_axis(call->inputs);
}

static tg_status describe_channel_shuffle(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_channel_shuffle_params *p = call->params;
    const tg_tensor_info *input = call->inputs;
    int32_t axis = 0;
    TG_TRY(tg_check_rank(input, 1, TG_MAX_RANK - 1, "the input", error));
    TG_REQUIRE(p->axis.count <= 1, "%" PRId32 " axes are given, but only one can be shuffled", p->axis.count);
    TG_TRY(tg_check_axis(shuffled_axis(call), input->rank, &axis, error));
    TG_REQUIRE(p->groups >= 1 && input->shape[axis] % p->groups == 0,
               "%" PRId64 " channels do not divide into %" PRId32 " groups", input->shape[axis], p->groups);
    *outputs = *input;
    return tg_check_movable(input, axis, error);
}

static void lower_channel_shuffle(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_channel_shuffle_params *p = call->params;
    const int32_t axis = tg_axis_from_start(shuffled_axis(call), inputs->info.rank);
    *outputs = tg_build_tensor_like(builder, &outputs->info, inputs);
    tg_view from = tg_view_split_axis(inputs, axis, inputs->info.shape[axis] / p->groups);
    from = tg_view_move_axis(&from, axis, axis + 1);
    const tg_view to = tg_view_split_axis(outputs, axis, p->groups);
    tg_build_copy(builder, &from, &to);
}

static const char *const depth_orders[] = {"dcr", "crd", NULL};

static const tg_param_info space_to_batch_fields[] = {
    TG_INT_FIELD(tg_space_to_batch_params, block), TG_INT_FIELD(tg_space_to_batch_params, padding), {0}};
static const tg_param_info batch_to_space_fields[] = {
    TG_INT_FIELD(tg_batch_to_space_params, block), TG_INT_FIELD(tg_batch_to_space_params, crop), {0}};
static const tg_param_info space_to_depth_fields[] = {
    TG_INT_FIELD(tg_space_to_depth_params, block), TG_ENUM_FIELD(tg_space_to_depth_params, order, depth_orders), {0}};
static const tg_param_info depth_to_space_fields[] = {
    TG_INT_FIELD(tg_depth_to_space_params, block), TG_ENUM_FIELD(tg_depth_to_space_params, order, depth_orders), {0}};
static const tg_param_info channel_shuffle_fields[] = {
    TG_INT_FIELD(tg_channel_shuffle_params, groups), TG_INTS_FIELD(tg_channel_shuffle_params, axis), {0}};
static const tg_param_info reorg_fields[] = {TG_INT_FIELD(tg_reorg_params, stride), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_SPACE_TO_BATCH, "space_to_batch", "any", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_space_to_batch_params, space_to_batch_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2),
     .describe = describe_space_to_batch,
     .lower = lower_space_to_batch},
    {.info = {TG_OP_BATCH_TO_SPACE, "batch_to_space", "any", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_batch_to_space_params, batch_to_space_fields)},
     .value_inputs = TG_INPUT_BIT(1) | TG_INPUT_BIT(2),
     .describe = describe_batch_to_space,
     .lower = lower_batch_to_space},
    {.info = {TG_OP_SPACE_TO_DEPTH, "space_to_depth", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_space_to_depth_params, space_to_depth_fields)},
     .describe = describe_depth,
     .lower = lower_depth},
    {.info = {TG_OP_DEPTH_TO_SPACE, "depth_to_space", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_depth_to_space_params, depth_to_space_fields)},
     .describe = describe_depth,
     .lower = lower_depth},
    {.info = {TG_OP_CHANNEL_SHUFFLE, "channel_shuffle", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_channel_shuffle_params, channel_shuffle_fields)},
     .describe = describe_channel_shuffle,
     .lower = lower_channel_shuffle},
    {.info = {TG_OP_REORG, "reorg", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1), TG_PARAMS(tg_reorg_params, reorg_fields)},
     .describe = describe_depth,
     .lower = lower_depth},
};

const tg_op_family tg_space_ops = {ops, TG_COUNT(ops)};
