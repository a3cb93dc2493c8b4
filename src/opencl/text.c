#include "opencl/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Also makes room for a terminator. */
static bool reserve(tg_cl_text *text, size_t more)
{
    if (text->failed || text->size + more < text->capacity)
        return !text->failed;
    const size_t capacity = 2 * (text->size + more) + 1024;
    char *bytes = tg_region_data(text->region, capacity);
    text->failed = !bytes;
    if (!bytes)
        return false;
    if (text->size > 0)
        memcpy(bytes, text->bytes, text->size);
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void tg_cl_append(tg_cl_text *text, const void *bytes, size_t size)
{
    if (size == 0 || !reserve(text, size))
        return;
    memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
}

void tg_cl_add(tg_cl_text *text, const char *words)
{
    tg_cl_append(text, words, strlen(words));
}

/* Nothing here prints a float, so the locale cannot matter. */
void tg_cl_print(tg_cl_text *text, const char *format, ...)
{
    va_list measured, written;
    va_start(measured, format);
    va_copy(written, measured);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, measured);
    if (reserve(text, size))
        text->size += (size_t)vsnprintf(text->bytes + text->size, size + 1, format, written);
    va_end(written);
    va_end(measured);
}

tg_cl_literal tg_cl_float(float value)
{
    uint32_t bits;
    tg_cl_literal literal;
    memcpy(&bits, &value, sizeof bits);
    (void)snprintf(literal.text, sizeof literal.text, "as_float(0x%08xU)", (unsigned)bits);
    return literal;
}
