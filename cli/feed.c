#include "feed.h"

#include "npy.h"

#include <stdlib.h>
#include <string.h>

static bool parse_shape(const char *text, tg_tensor_info *info)
{
    info->rank = 0;
    for (char *end; *text; text = end + (*end != '\0')) {
        const long long size = strtoll(text, &end, 10);
        if (end == text || size < 0 || info->rank == TG_MAX_RANK || !strchr("x,", *end))
            return false;
        info->shape[info->rank++] = size;
    }
    return true;
}

static size_t input_named(const engine *e, const char *name, size_t length)
{
    size_t i = 0;
    while (i < e->ports.input_count &&
           (strncmp(e->ports.inputs[i].name, name, length) != 0 || e->ports.inputs[i].name[length]))
        i++;
    return i;
}

/* A shape without a name is for the input in the same position. */
static bool apply_shape(const engine *e, size_t position, feed *f, tg_error *error)
{
    const char *text = e->options->shapes.texts[position], *equals = strrchr(text, '=');
    const size_t index = equals ? input_named(e, text, (size_t)(equals - text)) : position;
    if (index >= f->count)
        return FAIL(error, "--shape %s is for no input of the model; \"tegula inspect\" lists them", text);
    return parse_shape(equals ? equals + 1 : text, &f->arrays[index].info) ||
           FAIL(error, "--shape is \"%s\"; expected up to %d sizes, such as 1x224x224x3", text, TG_MAX_RANK);
}

/* Describes each input as the model and the options have it. */
static bool start_feed(const engine *e, feed *f, tg_error *error)
{
    f->count = e->ports.input_count;
    f->arrays = allocate(f->count, sizeof *f->arrays);
    f->tensors = allocate(f->count, sizeof *f->tensors);
    for (size_t i = 0; i < f->count; i++)
        f->arrays[i].info = e->ports.inputs[i].info;
    for (size_t i = 0; i < e->options->shapes.count; i++)
        if (!apply_shape(e, i, f, error))
            return false;
    return true;
}

static void bind(feed *f, size_t index)
{
    f->tensors[index] = (tg_tensor){.data = f->arrays[index].data, .info = &f->arrays[index].info};
}

static bool channels_from(bytes floats, float values[3])
{
    if (floats.size != sizeof(float) && floats.size != 3 * sizeof(float))
        return false;
    for (size_t c = 0; c < 3; c++)
        memcpy(&values[c], floats.data + c * sizeof(float) % floats.size, sizeof(float));
    return true;
}

static bool find_scaling(const engine *e, size_t index, scaling *scale, tg_error *error)
{
    const options *o = e->options;
    const bool has_mean = channels_from(find_metadata(e, "mean"), scale->mean);
    const bool has_std = channels_from(find_metadata(e, "std"), scale->std);
    if (o->mean.given || !has_mean)
        memcpy(scale->mean, o->mean.values, sizeof scale->mean);
    if (o->std.given || !has_std)
        memcpy(scale->std, o->std.values, sizeof scale->std);
    /* By TFLite's convention a uint8 model takes pixels as they are, whatever its metadata says. */
    scale->known = o->mean.given || o->std.given || (has_mean && has_std && e->ports.inputs[index].info.type != TG_U8);
    return !scale->known || (scale->std[0] != 0 && scale->std[1] != 0 && scale->std[2] != 0) ||
           FAIL(error, "pixels cannot be divided by a std of 0");
}

static bool read_image(const engine *e, bytes file, size_t index, feed *f, tg_error *error)
{
    SCOPED(free_image) image picture = {0};
    scaling scale;
    array *a = &f->arrays[index];
    if (!decode_image(file, &picture, error) || !find_scaling(e, index, &scale, error) ||
        !image_to_array(&picture, a->info, &scale, a, error))
        return false;
    if (!f->picture.pixels) {
        f->picture = picture;
        f->scale = scale;
        picture.pixels = NULL;
    }
    return true;
}

static bool fits(const tg_tensor_info *given, const tg_tensor_info *wanted)
{
    bool same = given->type == wanted->type && (wanted->rank == TG_ANY_RANK || given->rank == wanted->rank);
    for (int32_t axis = 0; same && axis < wanted->rank; axis++)
        same = wanted->shape[axis] == TG_ANY_SIZE || given->shape[axis] == wanted->shape[axis];
    return same;
}

static bool read_array(bytes file, const char *name, array *a, tg_error *error)
{
    const tg_tensor_info wanted = a->info;
    if (!parse_npy(file, a, error))
        return false;
    a->info.quant = wanted.quant;
    a->info.layout = wanted.layout;
    return fits(&a->info, &wanted) || FAIL(error, "the array's type and shape are %s; input \"%s\" expects %s",
                                           describe_info(&a->info).text, name, describe_info(&wanted).text);
}

static bool read_input(const engine *e, const char *path, size_t index, feed *f, tg_error *error)
{
    SCOPED(free_bytes) bytes file = {0};
    if (!read_file(path, &file, error))
        return false;
    return is_npy(file) ? read_array(file, e->ports.inputs[index].name, &f->arrays[index], error)
                        : read_image(e, file, index, f, error);
}

bool read_feed(const engine *e, char *const *paths, size_t count, feed *result, tg_error *error)
{
    if (count != e->ports.input_count)
        return FAIL(error, "the model takes %zu input%s, in the order that \"tegula inspect\" shows; you gave %zu",
                    e->ports.input_count, e->ports.input_count == 1 ? "" : "s", count);
    if (!start_feed(e, result, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!read_input(e, paths[i], i, result, error))
            return FAIL_IN(error, paths[i]);
        bind(result, i);
    }
    return true;
}

static bool close_shape(const tg_port *port, tg_tensor_info *info)
{
    for (int32_t axis = 0; axis < info->rank; axis++) {
        if (info->shape[axis] != TG_ANY_SIZE)
            continue;
        const int64_t suggested = port->default_shape ? port->default_shape[axis] : TG_ANY_SIZE;
        if (suggested < 1 && axis > 0)
            return false;
        info->shape[axis] = suggested < 1 ? 1 : suggested;
    }
    return info->rank != TG_ANY_RANK;
}

bool make_feed(const engine *e, feed *result, tg_error *error)
{
    if (!start_feed(e, result, error))
        return false;
    for (size_t i = 0; i < result->count; i++) {
        const tg_port *port = &e->ports.inputs[i];
        tg_tensor_info info = result->arrays[i].info;
        if (!close_shape(port, &info))
            return FAIL(error, "input \"%s\" is %s; choose its shape with --shape %s=AxBx...", port->name,
                        describe_info(&port->info).text, port->name);
        if (!create_array(&info, &result->arrays[i], error))
            return false;
        fill_random(&result->arrays[i]);
        bind(result, i);
    }
    return true;
}

bool read_or_make_feed(const engine *e, feed *result, tg_error *error)
{
    const options *o = e->options;
    return o->input_count ? read_feed(e, o->inputs, o->input_count, result, error) : make_feed(e, result, error);
}

void free_feed(feed *f)
{
    for (size_t i = 0; i < f->count; i++)
        free_array(&f->arrays[i]);
    free(f->arrays);
    free(f->tensors);
    free_image(&f->picture);
}
