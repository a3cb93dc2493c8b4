#ifndef TG_BASE_LOG_H
#define TG_BASE_LOG_H

#include <tegula/base.h>

/* Hands one line to the caller's logger, if there is one. */
void tg_log_line(const tg_logger *logger, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

#endif
