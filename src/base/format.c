#include "base/format.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>

void tg_format_list(char *text, size_t size, const char *format, va_list arguments)
{
    const int cause = errno; /* for %m */
    /* The C library keeps this locale ready, so asking for it allocates nothing. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), before = uselocale(plain);
    errno = cause;
    (void)vsnprintf(text, size, format, arguments);
    uselocale(before);
    if (plain)
        freelocale(plain);
}

void tg_format(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tg_format_list(text, size, format, arguments);
    va_end(arguments);
}
