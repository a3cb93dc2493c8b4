/* Writing a run's outputs to files, and drawing those that can be seen. */
#include "npy.h"
#include "results.h"

#include <math.h>
#include <string.h>

/* PASCAL VOC's palette, which deals a class's bits out to the top of the three channels. */
static void class_colour(int64_t index, pixel colour)
{
    memset(colour, 0, sizeof(pixel));
    for (int bit = 0; bit < 24; bit++)
        colour[bit % 3] |= (uint8_t)(((uint64_t)index >> bit & 1) << (7 - bit / 3));
}

static bool draw_class_map(const class_map *map, image *picture, tg_error *error)
{
    if (!create_image(map->raster.width, map->raster.height, picture, error))
        return false;
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < picture->width; x++)
            class_colour(class_at(map, x, y), pixel_at(picture, x, y));
    return true;
}

/* Leaves `picture` empty if the output is not one. */
static bool draw_output(const results *r, size_t index, image *picture, tg_error *error)
{
    class_map map;
    if (as_class_map(r, index, &map))
        return draw_class_map(&map, picture, error);
    const array a = output_of(r->engine, index);
    raster shape, source;
    size_t input;
    if (a.info.rank != 4 || !as_picture(&a.info, &shape) || shape.height < 2 || shape.width < 2)
        return true;
    /* An image like the input is scaled as that was; any other is a mask. */
    const bool like_input = input_raster(r->feed, &input, &source) && source.channels == shape.channels;
    return array_to_image(&a, &shape, like_input ? &r->feed->scale : &(scaling){0}, picture, error);
}

static int pixel_of(const json_t *box, const char *side, int size)
{
    return (int)fmin(fmax(number_in(box, side) * size, 0), size - 1);
}

static void draw_box(image *picture, const json_t *box)
{
    const int left = pixel_of(box, "left", picture->width), right = pixel_of(box, "right", picture->width);
    const int top = pixel_of(box, "top", picture->height), bottom = pixel_of(box, "bottom", picture->height);
    const int thickness = 2 + (picture->width + picture->height) / 800;
    pixel colour;
    class_colour(1 + json_integer_value(json_object_get(box, "index")) % 255, colour);
    for (int c = 0; c < 3; c++)
        colour[c] |= colour[c] >= 128 ? 127 : 0; /* the palette is too dark to stand out on a photo */
    for (int y = top; y <= bottom; y++)
        for (int x = left; x <= right; x++)
            if (x - left < thickness || right - x < thickness || y - top < thickness || bottom - y < thickness)
                memcpy(pixel_at(picture, x, y), colour, sizeof colour);
}

/* Draws on the photo, or else on the input array. */
static bool draw_detections(const feed *f, const json_t *boxes, image *picture, tg_error *error)
{
    raster source;
    size_t input;
    if (f->picture.pixels) {
        if (!create_image(f->picture.width, f->picture.height, picture, error))
            return false;
        memcpy(picture->pixels, f->picture.pixels, sizeof(pixel) * (size_t)picture->width * (size_t)picture->height);
    } else if (input_raster(f, &input, &source) &&
               !array_to_image(&f->arrays[input], &source, &f->scale, picture, error)) {
        return false;
    }
    for (size_t i = 0; picture->pixels && i < json_array_size(boxes); i++)
        draw_box(picture, json_array_get(boxes, i));
    return true;
}

static bool write_output(const results *r, size_t index, const char *prefix, tg_error *error)
{
    OWNED char *npy = format("%soutput_%zu.npy", prefix, index);
    OWNED char *png = format("%soutput_%zu.png", prefix, index);
    SCOPED(free_image) image picture = {0};
    const array a = output_of(r->engine, index);
    return write_npy(npy, &a, error) && draw_output(r, index, &picture, error) &&
           (!picture.pixels || write_png(png, &picture, error));
}

bool write_results(const results *r, const json_t *report, const char *prefix, tg_error *error)
{
    for (size_t i = 0; i < r->engine->ports.output_count; i++)
        if (!write_output(r, i, prefix, error))
            return false;
    const json_t *boxes = json_object_get(report, "detections");
    OWNED char *png = format("%sdetections.png", prefix);
    SCOPED(free_image) image picture = {0};
    return !boxes ||
           (draw_detections(r->feed, boxes, &picture, error) && (!picture.pixels || write_png(png, &picture, error)));
}
