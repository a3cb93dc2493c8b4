#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/format.h"

void tg_error_set(tg_error *error, tg_status status, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    error->status = status;
    tg_format_list(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void tg_error_prefix(tg_error *error, const char *format, ...)
{
    if (!error)
        return;
    char place[256]; /* a long name must not crowd out the cause */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);

    char cause[sizeof error->message];
    if (strlen(place) + strlen(": ") + strlen(error->message) >= sizeof cause)
        return; /* nor must deep nesting */
    memcpy(cause, error->message, sizeof cause);
    tg_error_set(error, error->status, "%s: %s", place, cause);
}

const char *tg_status_name(tg_status status)
{
    switch (status) {
    case TG_OK: return "ok";
    case TG_INVALID: return "invalid";
    case TG_UNSUPPORTED: return "unsupported";
    case TG_OUT_OF_MEMORY: return "out of memory";
    case TG_IO_ERROR: return "input or output error";
    case TG_DEVICE_ERROR: return "device error";
    case TG_CANCELLED: return "cancelled";
    }
    return "unknown status";
}
