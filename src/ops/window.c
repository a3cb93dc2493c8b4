#include "ops/window.h"

#include "ops/checks.h"
#include "ops/lower.h"

const char *const tg_padding_rule_names[] = {"given", "same_upper", "same_lower", NULL};

const char *tg_spatial_axis_name(int32_t axis, int32_t count)
{
    static const char *const names[] = {"depth", "height", "width"};
    return count == 1 ? "length" : names[TG_MAX_SPATIAL_AXES - count + axis];
}

static tg_status read_axis(const tg_window_params *p, int32_t index, int64_t size, const char *name,
                           tg_window_axis *axis, tg_error *error)
{
    const int32_t stride = p->stride[index], dilation = p->dilation[index];
    const int32_t *padding = p->padding + (ptrdiff_t)2 * index;
    TG_REQUIRE(size >= 1, "the window's %s %" PRId64 " is not positive", name, size);
    TG_REQUIRE(stride >= 0, "stride %" PRId32 " along the %s is negative", stride, name);
    TG_REQUIRE(dilation >= 0, "dilation %" PRId32 " along the %s is negative", dilation, name);
    TG_REQUIRE(padding[0] >= 0 && padding[1] >= 0, "padding %" PRId32 " along the %s is negative",
               padding[0] < 0 ? padding[0] : padding[1], name);
    TG_REQUIRE(p->padding_rule == TG_PADDING_GIVEN || (padding[0] == 0 && padding[1] == 0),
               "padding of %" PRId32 " and %" PRId32 " along the %s is given beside a rule that computes it",
               padding[0], padding[1], name);
    const int64_t extent = tg_saturating_add(tg_saturating_multiply(size - 1, tg_max(dilation, 1)), 1);
    const int64_t widest = tg_max(tg_max(extent, stride), tg_max(padding[0], padding[1]));
    TG_SUPPORT(widest <= TG_MAX_WINDOW_EXTENT,
               "a window, stride or padding of %" PRId64 " along the %s is above the limit of %d", widest, name,
               TG_MAX_WINDOW_EXTENT);
    *axis = (tg_window_axis){.size = (int32_t)size,
                             .stride = stride ? stride : 1,
                             .dilation = dilation && size > 1 ? dilation : 1,
                             .before = padding[0],
                             .after = padding[1]};
    return TG_OK;
}

tg_status tg_read_windows(const tg_window_params *params, const tg_tensor_info *input, const int64_t *sizes,
                          tg_windows *windows, tg_error *error)
{
    *windows = (tg_windows){.count = input->rank - 2};
    for (int32_t i = 0; i < windows->count; i++)
        TG_TRY(read_axis(params, i, sizes[i], tg_spatial_axis_name(i, windows->count), &windows->axes[i], error));
    for (ptrdiff_t i = windows->count; i < TG_MAX_SPATIAL_AXES; i++)
        TG_REQUIRE((uint32_t)params->stride[i] <= 1 && (uint32_t)params->dilation[i] <= 1 &&
                       params->padding[2 * i] == 0 && params->padding[2 * i + 1] == 0,
                   "a stride, dilation or padding is given for spatial axis %td, which an input of shape %s lacks", i,
                   tg_shape_text(input).text);
    return TG_OK;
}

void tg_split_padding(tg_padding_rule rule, int64_t total, tg_window_axis *axis)
{
    total = tg_max(total, 0);
    axis->before = (int32_t)(rule == TG_PADDING_SAME_LOWER ? total - total / 2 : total / 2);
    axis->after = (int32_t)(total - axis->before);
}

/* Below 1 if the window does not fit. */
static int64_t count_positions(const tg_window_params *p, int64_t size, tg_window_axis *axis)
{
    if (p->padding_rule != TG_PADDING_GIVEN) {
        const int64_t positions = tg_divide_up(size, axis->stride);
        tg_split_padding(p->padding_rule, (positions - 1) * axis->stride + tg_window_extent(axis) - size, axis);
        return positions;
    }
    const int64_t room = size + axis->before + axis->after - tg_window_extent(axis);
    const int64_t reach = p->rounding == TG_POOL_FLOOR ? room : room + axis->stride - 1;
    if (reach < 0)
        return 0;
    const int64_t last = reach / axis->stride;
    return p->rounding == TG_POOL_CEIL && last * axis->stride >= size + axis->before ? last : last + 1;
}

tg_status tg_place_windows(const tg_window_params *params, const tg_tensor_info *input, const int64_t *sizes,
                           tg_windows *windows, tg_error *error)
{
    TG_TRY(tg_read_windows(params, input, sizes, windows, error));
    for (int32_t i = 0; i < windows->count; i++) {
        tg_window_axis *axis = &windows->axes[i];
        const int64_t size = input->shape[tg_first_spatial_axis(input) + i];
        windows->positions[i] = count_positions(params, size, axis);
        TG_REQUIRE(windows->positions[i] > 0 || size == 0,
                   "a window that spans %" PRId64 " does not fit in the padded %s %" PRId64, tg_window_extent(axis),
                   tg_spatial_axis_name(i, windows->count), size + axis->before + axis->after);
    }
    return TG_OK;
}

void tg_set_positions(const tg_windows *windows, tg_tensor_info *output)
{
    for (int32_t i = 0; i < windows->count; i++)
        output->shape[tg_first_spatial_axis(output) + i] = windows->positions[i];
}

tg_window tg_plane_window(const tg_windows *windows)
{
    const tg_window_axis *last = &windows->axes[windows->count - 1];
    return (tg_window){.y = windows->count > 1 ? last[-1] : TG_ONE_TAP, .x = *last};
}

tg_view tg_build_taps(tg_builder *builder, const tg_view *view, int32_t axis, const tg_window_axis *window,
                      int64_t positions, double real)
{
    const int64_t end = (positions - 1) * window->stride + tg_window_extent(window) - window->before;
    const tg_view padded =
        tg_build_padded(builder, view, axis, window->before, tg_max(end - view->info.shape[axis], 0), real);
    const tg_view starts = tg_view_slice(&padded, axis, 0, positions, window->stride);
    tg_view taps = tg_view_insert_axis(&starts, axis + 1, window->size);
    taps.stride[axis + 1] = padded.stride[axis] * window->dilation;
    return taps;
}
