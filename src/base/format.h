/* snprintf with a decimal point, whatever the caller's locale. */
#ifndef TG_BASE_FORMAT_H
#define TG_BASE_FORMAT_H

#include <stdarg.h>
#include <stddef.h>

void tg_format(char *text, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));
void tg_format_list(char *text, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

#endif
