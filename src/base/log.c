#include "base/log.h"

#include "base/format.h"

void tg_log_line(const tg_logger *logger, const char *format, ...)
{
    if (!logger->write)
        return;
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    tg_format_list(line, sizeof line, format, arguments);
    va_end(arguments);
    logger->write(logger->user, line);
}
