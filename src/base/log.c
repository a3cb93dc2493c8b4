#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void tg_log_line(const tg_logger *logger, const char *format, ...)
{
    if (!logger->write)
        return;
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    logger->write(logger->user, line);
}
