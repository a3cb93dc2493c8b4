/* Images, as a viewer would show them: upright, and in 8-bit RGB. */
#ifndef TEGULA_CLI_IMAGE_H
#define TEGULA_CLI_IMAGE_H

#include "support.h"

typedef uint8_t pixel[3];

typedef struct image {
    int width, height;
    pixel *pixels;
} image;

/* A black image. */
bool create_image(int64_t width, int64_t height, image *result, tg_error *error);
void free_image(image *picture);

static inline uint8_t *pixel_at(const image *picture, int64_t x, int64_t y)
{
    return picture->pixels[y * picture->width + x];
}

/* Decodes a JPEG, PNG or BMP file, told apart by its first bytes. What is transparent becomes white. */
bool decode_image(bytes file, image *result, tg_error *error);
/* Stretches an image over all of `destination`. */
bool resize_image(const image *source, image *destination, tg_error *error);
bool write_png(const char *path, const image *picture, tg_error *error);

#endif
