/* Setting a trial up. trial_run.c runs it. */
#include "support/trial.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

trial *trial_begin(uint64_t seed)
{
    trial *t = calloc(1, sizeof *t);
    assert_non_null(t);
    t->random = t->seed = seed;
    return t;
}

tg_tensor_info trial_info(trial *t, tg_type type, int32_t rank, const int64_t *shape)
{
    tg_tensor_info info = {.type = type, .rank = rank};
    for (int32_t axis = 0; axis < rank; axis++)
        info.shape[axis] = shape[axis];
    if (type != TG_U8 && type != TG_S8 && type != TG_U16 && type != TG_S16)
        return info;
    const int64_t low = lowest_of(type), high = highest_of(type), any = random_between(&t->random, low, high);
    const int64_t zero_points[] = {low, high, (low + high + 1) / 2, any, any, any};
    info.quant.zero_point = (int32_t)RANDOM_ITEM(&t->random, zero_points);
    info.quant.scale = random_real(&t->random, 2, 16) / (float)(high - low);
    return info;
}

/* Chooses the strides and the offset, and returns the size of the buffer, which the view touches at both ends. */
static int64_t lay_out(random_state *random, tg_view *view, int layout)
{
    const int32_t rank = view->info.rank;
    const int64_t element = (int64_t)tg_type_size(view->info.type);
    int32_t order[TG_MAX_RANK] = {0};
    for (int32_t i = 0; i < rank; i++) {
        const int64_t other = layout & PERMUTED ? random_between(random, 0, i) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t stride = layout & SPREAD && random_one_in(random, 2) ? random_between(random, 2, 3) : 1, size = element;
    for (int32_t i = rank - 1; i >= 0; i--) {
        const int64_t count = view->info.shape[order[i]], reach = (count - 1) * stride * element;
        const bool reversed = layout & REVERSED && random_one_in(random, 3);
        view->stride[order[i]] = reversed ? -stride : stride;
        view->offset += reversed ? reach : 0;
        size += reach;
        stride = stride * count + (layout & PADDED && random_one_in(random, 2) ? random_between(random, 1, 9) : 0);
    }
    return size;
}

static void fill_whole_range(trial *t, const tg_view *view)
{
    const tg_type type = view->info.type;
    const int64_t low = lowest_of(type), high = highest_of(type), count = tg_tensor_elements(&view->info);
    for (int64_t i = 0; i < count; i++) {
        const int64_t any = random_between(&t->random, low, high), choice = random_between(&t->random, 0, 15);
        set_element_integer(type, trial_element(t, view, i), choice > 1 ? any : choice ? low : high, 0);
    }
}

tg_view trial_tensor(trial *t, tg_buffer_kind kind, tg_tensor_info info, int layout)
{
    assert_true(t->buffer_count < TRIAL_MAX_BUFFERS);
    const size_t buffer = t->buffer_count++;
    tg_view view = {.info = info, .buffer = (int32_t)buffer};
    const size_t size = (size_t)lay_out(&t->random, &view, layout), slots = size / tg_type_size(info.type);
    t->buffers[buffer] = (tg_buffer){.kind = kind, .size = (int64_t)size, .slot = (int32_t)buffer};
    t->data[buffer] = tg_region_data(&t->region, size);
    assert_non_null(t->data[buffer]);
    memset(t->data[buffer], TRIAL_MARKER, size);

    if (kind == TG_BUFFER_OUTPUT) {
        t->tolerances[buffer] = TG_NEW(&t->region, float, slots);
        assert_non_null(t->tolerances[buffer]);
        for (size_t i = 0; i < slots; i++)
            t->tolerances[buffer][i] = -1;
    } else if (is_float(info.type)) {
        trial_fill(t, &view, -4, 4);
    } else {
        fill_whole_range(t, &view);
    }
    return view;
}

void trial_fill(trial *t, const tg_view *view, double low, double high)
{
    const int64_t count = tg_tensor_elements(&view->info);
    for (int64_t i = 0; i < count; i++)
        trial_set(t, view, i,
                  is_float(view->info.type) ? random_real(&t->random, (float)low, (float)high)
                                            : (double)random_between(&t->random, (int64_t)low, (int64_t)high));
}

void trial_sprinkle(trial *t, const tg_view *view, int64_t count)
{
    static const float extremes[] = {NAN,  INFINITY, -INFINITY, 0.0F, -0.0F,   FLT_MAX,  -FLT_MAX, 1.0F,   -1.0F,
                                     0.5F, -2.5F,    65520.0F,  1e9F, 0x1p31F, -0x1p31F, 0x1p63F,  1e-10F, 3e-6F};
    const int64_t elements = is_float(view->info.type) ? tg_tensor_elements(&view->info) : 0;
    for (int64_t i = 0; i < elements; i++)
        if (random_one_in(&t->random, count))
            trial_set(t, view, i, RANDOM_ITEM(&t->random, extremes));
}

void trial_step(trial *t, tg_step step, const tg_view *operands, int32_t count)
{
    assert_true(t->step_count < TRIAL_MAX_STEPS);
    step.name = "trial";
    step.operands = tg_region_copy(&t->region, operands, (size_t)count * sizeof *operands);
    assert_non_null(step.operands);
    step.input_count = count - 1;
    step.output_count = 1;
    if (step.bounds.min == 0 && step.bounds.max == 0)
        step.bounds = TG_UNBOUNDED;
    t->steps[t->step_count++] = step;
}

void *trial_element(const trial *t, const tg_view *view, int64_t index)
{
    /* Trials are small, and narrow division is much the faster. */
    uint32_t rest = (uint32_t)index;
    int64_t offset = 0;
    for (int32_t axis = view->info.rank - 1; axis >= 0; axis--) {
        offset += rest % (uint32_t)view->info.shape[axis] * view->stride[axis];
        rest /= (uint32_t)view->info.shape[axis];
    }
    if (rest != 0)
        fail_msg("element %lld is outside its tensor", (long long)index);
    return t->data[view->buffer] + view->offset + offset * (int64_t)tg_type_size(view->info.type);
}

static int32_t zero_point_of(const tg_view *view, int64_t index)
{
    const tg_quantization *quant = &view->info.quant;
    if (!quant->zero_points)
        return quant->zero_point;
    for (int32_t axis = view->info.rank - 1; axis > quant->axis; axis--)
        index /= view->info.shape[axis];
    return quant->zero_points[index % view->info.shape[quant->axis]];
}

double trial_get(const trial *t, const tg_view *view, int64_t index)
{
    return element_value(view->info.type, trial_element(t, view, index)) - zero_point_of(view, index);
}

int64_t trial_get_integer(const trial *t, const tg_view *view, int64_t index)
{
    return element_integer(view->info.type, trial_element(t, view, index)) - zero_point_of(view, index);
}

void trial_set(trial *t, const tg_view *view, int64_t index, double value)
{
    set_element_value(view->info.type, trial_element(t, view, index), value, zero_point_of(view, index));
}

/* Records a tolerance, and returns the place for the expected element. */
static void *expect(trial *t, const tg_view *view, int64_t index, double tolerance)
{
    char *element = trial_element(t, view, index);
    const size_t slot = (size_t)(element - t->data[view->buffer]) / tg_type_size(view->info.type);
    t->tolerances[view->buffer][slot] = (float)tolerance;
    return element;
}

void trial_expect(trial *t, const tg_view *view, int64_t index, double value, double tolerance)
{
    tolerance = isfinite(value) && !isnan(tolerance) ? tolerance : 0;
    set_element_value(view->info.type, expect(t, view, index, tolerance), value, zero_point_of(view, index));
}

void trial_expect_integer(trial *t, const tg_view *view, int64_t index, int64_t value)
{
    set_element_integer(view->info.type, expect(t, view, index, 0), value, zero_point_of(view, index));
}

void trial_expect_bytes(trial *t, const tg_view *view, int64_t index, const void *element)
{
    memcpy(expect(t, view, index, -1), element, tg_type_size(view->info.type));
}
