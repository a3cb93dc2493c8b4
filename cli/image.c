#include "image.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <stb_image.h>

/* Compiled here because Debian's build aborts on a check of the weights' sum that some ratios near 1 fail, just before
 * it corrects that sum. */
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STBIR_ASSERT(condition)
#include <stb_image_resize.h>

enum { MAX_PIXELS = 1 << 28 };

static const uint8_t exif_magic[] = {'E', 'x', 'i', 'f', 0, 0};

bool create_image(int64_t width, int64_t height, image *result, tg_error *error)
{
    if (width < 1 || height < 1 || width > MAX_PIXELS / height)
        return FAIL(error, "an image of %" PRId64 " by %" PRId64 " pixels is outside the limits of 1 to %d pixels",
                    width, height, MAX_PIXELS);
    *result = (image){(int)width, (int)height, allocate((size_t)(width * height), sizeof(pixel))};
    return true;
}

void free_image(image *picture)
{
    free(picture->pixels);
    picture->pixels = NULL;
}

/* An image as its file stores it. */
typedef struct decoding {
    image picture;
    int orientation; /* EXIF's: 1 to 8, or 0 for none */
    tg_error *error;
    jmp_buf escape;
} decoding;

static int orientation_in(const uint8_t *exif, size_t size)
{
    ExifData *data = exif_data_new_from_data(exif, (unsigned)size);
    if (!data)
        return 0;
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    const int orientation = entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(data)) : 0;
    exif_data_unref(data);
    return orientation;
}

static uint8_t scaled(int value, int fraction)
{
    return (uint8_t)((value * fraction + 127) / 255);
}

static void lay_on_white(const uint8_t *rgba, int count, pixel *pixels)
{
    for (int i = 0; i < count; i++, rgba += 4)
        for (int c = 0; c < 3; c++)
            pixels[i][c] = 255 - scaled(255 - rgba[c], rgba[3]);
}

static void jpeg_failed(j_common_ptr jpeg)
{
    decoding *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    set_error(d->error, "%s", message);
    longjmp(d->escape, 1);
}

/* libjpeg only warns of missing or damaged data, and makes up grey in its place. */
static void jpeg_warned(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE))
        jpeg_failed(jpeg);
}

/* Adobe's files, which are nearly all of those in CMYK, store each ink inverted. */
static void inks_to_rgb(const uint8_t *inks, int count, bool inverted, pixel *pixels)
{
    const int flip = inverted ? 0 : 255;
    for (int i = 0; i < count; i++, inks += 4)
        for (int c = 0; c < 3; c++)
            pixels[i][c] = scaled(inks[c] ^ flip, inks[3] ^ flip);
}

static bool read_jpeg(j_decompress_ptr jpeg, bytes file, decoding *d)
{
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, file.data, file.size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker && !d->orientation; marker = marker->next)
        d->orientation = orientation_in(marker->data, marker->data_length);
    if (!create_image(jpeg->image_width, jpeg->image_height, &d->picture, d->error))
        return false;

    const bool inks = jpeg->num_components == 4;
    jpeg->out_color_space = inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    for (int y = 0; y < d->picture.height; y++) {
        pixel *pixels = d->picture.pixels + (size_t)y * jpeg->output_width;
        jpeg_read_scanlines(jpeg, row, 1);
        if (inks)
            inks_to_rgb(*row, d->picture.width, jpeg->saw_Adobe_marker, pixels);
        else
            memcpy(pixels, *row, jpeg->output_width * sizeof *pixels);
    }
    return true;
}

static bool try_jpeg(j_decompress_ptr jpeg, bytes file, decoding *d)
{
    if (setjmp(d->escape))
        return false;
    return read_jpeg(jpeg, file, d);
}

static bool decode_jpeg(bytes file, decoding *d)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors), .client_data = d};
    errors.error_exit = jpeg_failed;
    errors.emit_message = jpeg_warned;
    const bool decoded = try_jpeg(&jpeg, file, d);
    jpeg_destroy_decompress(&jpeg);
    return decoded;
}

static void png_failed(png_structp png, const char *message)
{
    decoding *d = png_get_error_ptr(png);
    set_error(d->error, "bad PNG file: %s", message);
    longjmp(d->escape, 1);
}

static void png_warned(png_structp png, const char *message)
{
    (void)png, (void)message;
}

static void png_take(png_structp png, uint8_t *data, size_t size)
{
    bytes *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "it is cut short");
    memcpy(data, rest->data, size);
    *rest = (bytes){rest->data + size, rest->size - size};
}

static int png_orientation(png_structp png, png_infop info)
{
    uint8_t *tiff;
    png_uint_32 size;
    if (!png_get_eXIf_1(png, info, &size, &tiff))
        return 0;
    OWNED uint8_t *exif = memcpy(allocate(sizeof exif_magic + size, 1), exif_magic, sizeof exif_magic);
    memcpy(exif + sizeof exif_magic, tiff, size);
    return orientation_in(exif, sizeof exif_magic + size);
}

/* libpng's simplified calls would apply gamma, which the programs that train models do not. */
static bool read_png(png_structp png, png_infop info, uint8_t **rgba, decoding *d)
{
    png_read_info(png, info);
    if (!create_image(png_get_image_width(png, info), png_get_image_height(png, info), &d->picture, d->error))
        return false;
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    const size_t row_size = png_get_rowbytes(png, info);
    *rgba = allocate((size_t)d->picture.height, row_size);
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < d->picture.height; y++)
            png_read_row(png, *rgba + (size_t)y * row_size, NULL);
    png_read_end(png, info);
    lay_on_white(*rgba, d->picture.width * d->picture.height, d->picture.pixels);
    d->orientation = png_orientation(png, info);
    return true;
}

static bool try_png(png_structp png, png_infop info, uint8_t **rgba, decoding *d)
{
    if (setjmp(d->escape))
        return false;
    return read_png(png, info, rgba, d);
}

static bool decode_png(bytes file, decoding *d)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, d, png_failed, png_warned);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, png_take);
    OWNED uint8_t *rgba = NULL;
    const bool decoded = info ? try_png(png, info, &rgba, d) : FAIL(d->error, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    return decoded;
}

static bool decode_bmp(bytes file, decoding *d)
{
    /* stb would read zeros in place of what is missing. */
    uint32_t declared_size = UINT32_MAX;
    if (file.size >= 2 + sizeof declared_size)
        memcpy(&declared_size, file.data + 2, sizeof declared_size);
    if (declared_size > file.size)
        return FAIL(d->error, "bad BMP file: it is cut short");
    int width, height, channels;
    uint8_t *rgba =
        file.size <= INT32_MAX ? stbi_load_from_memory(file.data, (int)file.size, &width, &height, &channels, 4) : NULL;
    if (!rgba)
        return FAIL(d->error, "bad BMP file: %s", file.size <= INT32_MAX ? stbi_failure_reason() : "too large");
    const bool created = create_image(width, height, &d->picture, d->error);
    if (created)
        lay_on_white(rgba, width * height, d->picture.pixels);
    stbi_image_free(rgba);
    return created;
}

static bool turn_upright(const image *stored, int orientation, image *upright, tg_error *error)
{
    const bool transposed = orientation >= 5 && orientation <= 8;
    const bool flip_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool flip_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const int width = stored->width, height = stored->height;
    if (!create_image(transposed ? height : width, transposed ? width : height, upright, error))
        return false;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            memcpy(transposed ? pixel_at(upright, y, x) : pixel_at(upright, x, y),
                   pixel_at(stored, flip_x ? width - 1 - x : x, flip_y ? height - 1 - y : y), sizeof(pixel));
    return true;
}

bool decode_image(bytes file, image *result, tg_error *error)
{
    static const struct {
        char magic[2];
        bool (*decode)(bytes file, decoding *d);
    } formats[] = {{{'\xff', '\xd8'}, decode_jpeg}, {{'\x89', 'P'}, decode_png}, {{'B', 'M'}, decode_bmp}};

    for (size_t i = 0; i < COUNT(formats) && file.size >= 2; i++) {
        if (memcmp(file.data, formats[i].magic, 2) != 0)
            continue;
        decoding d = {.error = error};
        const bool decoded = formats[i].decode(file, &d) && turn_upright(&d.picture, d.orientation, result, error);
        free_image(&d.picture);
        return decoded;
    }
    return FAIL(error, file.size ? "not a JPEG, PNG, BMP or .npy file" : "the file is empty");
}

bool resize_image(const image *source, image *destination, tg_error *error)
{
    return stbir_resize_uint8_generic(*source->pixels, source->width, source->height, 0, *destination->pixels,
                                      destination->width, destination->height, 0, 3, STBIR_ALPHA_CHANNEL_NONE, 0,
                                      STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, NULL) ||
           FAIL(error, "there is no room to resize the image");
}

bool write_png(const char *path, const image *picture, tg_error *error)
{
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)picture->width,
                     .height = (png_uint_32)picture->height,
                     .format = PNG_FORMAT_RGB};
    size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    OWNED uint8_t *data = allocate(size, 1);
    if (!png_image_write_to_memory(&png, data, &size, 0, picture->pixels, 0, NULL))
        return FAIL(error, "cannot write %s: %s", path, png.message);
    return write_file(path, (bytes){0}, (bytes){data, size}, error);
}
