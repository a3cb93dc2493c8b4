#include "support/check.h"

#include <string.h>

void check_status(tg_status status, const tg_error *error, tg_status expected, const char *words, const char *file,
                  int line)
{
    if (status == expected && (status == TG_OK || strstr(error->message, words)))
        return;
    print_error("expected %s \"%s\", got %s \"%s\"\n", tg_status_name(expected), words, tg_status_name(status),
                status == TG_OK ? "" : error->message);
    _fail(file, line);
}
