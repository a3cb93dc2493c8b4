/* cmocka, with assertions about statuses. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <tegula/tegula.h>

/* Both read the `error` in scope, which the call should be given. */
#define assert_ok(call) check_status(call, &error, TG_OK, "", __FILE__, __LINE__)
#define assert_refused(call, status, words) check_status(call, &error, status, words, __FILE__, __LINE__)

void check_status(tg_status status, const tg_error *error, tg_status expected, const char *words, const char *file,
                  int line);

#endif
