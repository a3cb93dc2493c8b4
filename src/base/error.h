/* Reporting failures. The macros return from the calling function, and write to the `error` in scope. */
#ifndef TG_BASE_ERROR_H
#define TG_BASE_ERROR_H

#include <inttypes.h>

#include <tegula/base.h>

/* Writes a message. `error` may be NULL. */
void tg_error_set(tg_error *error, tg_status status, const char *format, ...)
    __attribute__((cold, format(printf, 3, 4)));

/* Puts the place where a failure happened in front of its message, followed by a colon. */
void tg_error_prefix(tg_error *error, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

/* Writes a message and evaluates to `status`. */
#define TG_FAIL(status, ...) (tg_error_set(error, status, __VA_ARGS__), status)

#define TG_CHECK(condition, status, ...)         \
    do {                                         \
        if (!(condition))                        \
            return TG_FAIL(status, __VA_ARGS__); \
    } while (0)

/* A rule that the caller or the file must keep. */
#define TG_REQUIRE(condition, ...) TG_CHECK(condition, TG_INVALID, __VA_ARGS__)

/* A limit of this library. */
#define TG_SUPPORT(condition, ...) TG_CHECK(condition, TG_UNSUPPORTED, __VA_ARGS__)

#define TG_ALLOCATED(pointer) TG_CHECK(pointer, TG_OUT_OF_MEMORY, "out of memory")

/* Passes a failure on to the caller. */
#define TG_TRY(call)                    \
    do {                                \
        const tg_status tried = (call); \
        if (tried != TG_OK)             \
            return tried;               \
    } while (0)

#endif
