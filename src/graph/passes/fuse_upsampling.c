/* Exporters spell upsampling as reshapes around a tile, a broadcast, or a join of a tensor with itself, often once for
 * each axis. Whatever the shapes between, each of those repeats runs of consecutive elements; if the runs are the
 * pixels or the rows of the final image, the whole is one nearest resize. */
#include "graph/passes/patterns.h"
#include "ops/checks.h"

enum { IMAGE_RANK = 4, MOST_STAGES = 4 };

/* Each run of this many elements appears several times in a row. */
typedef struct repetition {
    int64_t run, times;
} repetition;

/* Those of one operator, the longest runs first. */
typedef struct repetitions {
    repetition items[TG_MAX_RANK];
    int32_t count;
} repetitions;

static tg_resize_params nearest_resize(void)
{
    return (tg_resize_params){.coordinates = TG_COORDINATES_ASYMMETRIC, .rounding = TG_NEAREST_FLOOR};
}

/* What this pass itself made of the first axis. */
static bool is_nearest_resize(const tg_node *node)
{
    const tg_resize_params *params = node->params, nearest = nearest_resize();
    return node->input_count == 1 && params->size.count && params->aspect == nearest.aspect &&
           params->method == nearest.method && params->coordinates == nearest.coordinates &&
           params->rounding == nearest.rounding;
}

static bool has_one_input(const tg_node *node)
{
    for (int32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] != node->inputs[0])
            return false;
    return true;
}

static bool find_repetitions(const tg_graph *graph, const tg_node *node, repetitions *found)
{
    const tg_op_kind kind = tg_kind_of(node);
    const bool joins = (kind == TG_OP_CONCATENATE || kind == TG_OP_STACK) && has_one_input(node);
    const bool resizes = kind == TG_OP_RESIZE && is_nearest_resize(node);
    if (!joins && !resizes && kind != TG_OP_TILE && kind != TG_OP_BROADCAST)
        return false;
    const tg_tensor_info *in = &graph->values[node->inputs[0]].info, *out = &graph->values[node->outputs[0]].info;
    /* A stack adds an axis of size 1 somewhere, and a broadcast adds them in front. */
    int32_t added = 0;
    if (kind == TG_OP_STACK)
        added = (((const tg_stack_params *)node->params)->axis + out->rank) % out->rank;
    const int32_t added_count = out->rank - in->rank;

    found->count = 0;
    int64_t inner = tg_tensor_elements(out);
    for (int32_t axis = 0; axis < out->rank; axis++) {
        const bool is_new = axis >= added && axis < added + added_count;
        const int64_t size = is_new ? 1 : in->shape[axis < added ? axis : axis - added_count];
        if (out->shape[axis] % size)
            return false;
        inner /= out->shape[axis];
        if (out->shape[axis] > size)
            found->items[found->count++] = (repetition){resizes ? inner : inner * size, out->shape[axis] / size};
    }
    return tg_same_elements(in, out);
}

/* Takes one repetition out of an image, if its runs are whole slices along an axis. */
static bool undo(tg_tensor_info *image, repetition repeated)
{
    int64_t inner = 1;
    for (int32_t axis = IMAGE_RANK - 1; axis > 0; inner *= image->shape[axis--])
        if (inner == repeated.run && image->shape[axis] % repeated.times == 0) {
            image->shape[axis] /= repeated.times;
            return true;
        }
    return false;
}

/* Moves `source` and its shape as an image back past one operator. */
static bool step_back(const tg_graph *graph, tg_value *source, tg_tensor_info *image)
{
    const tg_node *node = tg_producer(graph, tg_skip_reshapes(graph, *source, false), TG_NO_OP);
    repetitions found;
    if (!node || !find_repetitions(graph, node, &found))
        return false;
    tg_tensor_info smaller = *image;
    for (int32_t i = 0; i < found.count; i++)
        if (!undo(&smaller, found.items[i]))
            return false;
    *source = node->inputs[0];
    *image = smaller;
    return true;
}

tg_status tg_fuse_upsampling(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    if (!tg_only_reshapes(tg_kind_of(node)))
        return TG_OK;
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    const bool resized = tg_producer(graph, tg_skip_reshapes(graph, node->inputs[0], false), TG_OP_RESIZE);
    if (output.rank != IMAGE_RANK || !(tg_class_of(&output) & TG_REALS) || resized)
        return TG_OK;
    tg_value source = node->inputs[0];
    tg_tensor_info image = output;
    for (int stage = 0; stage < MOST_STAGES; stage++)
        if (!step_back(graph, &source, &image))
            break;
    /* The channels, which come first or last, stay as they are. */
    const bool channels_last = image.shape[3] == output.shape[3];
    if (tg_same_shape(&image, &output) || (!channels_last && image.shape[1] != output.shape[1]))
        return TG_OK;

    const bool nchw = !channels_last || (output.layout == TG_NCHW && image.shape[1] == output.shape[1]);
    image.layout = nchw ? TG_NCHW : TG_NHWC;
    const int32_t first = tg_first_spatial_axis(&image);
    tg_resize_params params = nearest_resize();
    params.size = (tg_ints){2, {output.shape[first], output.shape[first + 1]}};
    tg_composer to = {.graph = graph, .error = error};
    source = tg_reshaped_like(&to, tg_skip_reshapes(graph, source, false), &image);
    replacements[0] = tg_reshaped_like(&to, tg_compose(&to, tg_resize(&params), &source, 1, NULL), &output);
    return to.status;
}
