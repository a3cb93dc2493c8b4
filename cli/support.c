#include "support.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

void free_pointer(void *address)
{
    void *pointer;
    memcpy(&pointer, address, sizeof pointer);
    free(pointer);
}

void set_error(tg_error *error, const char *format, ...)
{
    tg_error fresh = {.status = TG_INVALID};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

static void *or_exit(void *memory)
{
    if (!memory) {
        fputs("tegula: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size));
}

char *format(const char *pattern, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    const int length = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return or_exit(length < 0 ? NULL : text);
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void free_bytes(bytes *contents)
{
    free(contents->data);
}

bool read_file(const char *path, bytes *contents, tg_error *error)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return FAIL(error, "%s", strerror(errno));
    for (size_t capacity = 1 << 16; !feof(file) && !ferror(file); capacity *= 2) {
        contents->data = or_exit(realloc(contents->data, capacity));
        contents->size += fread(contents->data + contents->size, 1, capacity - contents->size, file);
    }
    const bool complete = !ferror(file) || FAIL(error, "%s", strerror(errno));
    fclose(file);
    return complete;
}

/* A folder that cannot be made shows as an error when the file is opened. */
static void make_parents(const char *path)
{
    OWNED char *folder = format("%s", path);
    for (char *slash = strchr(folder, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(folder, 0777);
        *slash = '/';
    }
}

static bool write_bytes(FILE *file, bytes part)
{
    return part.size == 0 || fwrite(part.data, 1, part.size, file) == part.size;
}

bool write_file(const char *path, bytes head, bytes body, tg_error *error)
{
    make_parents(path);
    FILE *file = fopen(path, "wb");
    const bool written = file && write_bytes(file, head) && write_bytes(file, body);
    if ((file && fclose(file) != 0) || !written)
        return FAIL(error, "cannot write %s: %s", path, strerror(errno));
    return true;
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text ? text : "");
    if (string)
        return string;
    OWNED char *ascii = format("%s", text);
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    return json_string(ascii);
}

json_t *json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double number_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_REAL_PRECISION(9));
    putchar('\n');
    fflush(stdout);
}
