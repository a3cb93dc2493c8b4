/* Statuses, errors, allocators and the version. */
#ifndef TEGULA_BASE_H
#define TEGULA_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a function that the library exports, with C linkage. */
#ifdef __cplusplus
#define TG_API extern "C" __attribute__((visibility("default")))
#else
#define TG_API __attribute__((visibility("default")))
#endif

/* What every call that can fail returns. */
typedef enum tg_status {
    TG_OK = 0,
    TG_INVALID,       /* the arguments, the file or the data break a rule */
    TG_UNSUPPORTED,   /* well formed, but beyond this library or its stated limits */
    TG_OUT_OF_MEMORY, /* on the host or on the device */
    TG_IO_ERROR,      /* a file could not be read */
    TG_DEVICE_ERROR,  /* the device is absent, or its driver failed */
    TG_CANCELLED,     /* the run was cancelled or passed its deadline */
} tg_status;

/* Why a call failed. Calls write it only when they fail, and all of them accept NULL. */
typedef struct tg_error {
    tg_status status;
    char message[2048]; /* names the node, the rule and the offending value */
} tg_error;

/* A source of memory. It may be called from any thread that calls the library. All zeros means the C library's. */
typedef struct tg_allocator {
    /* Returns `size` bytes, never zero, at a multiple of the power of two `alignment`; or NULL. */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    /* Takes back what `allocate` returned, never NULL. */
    void (*release)(void *user, void *memory);
    void *user;
} tg_allocator;

/* Takes notes on what the library does, such as planning for a new shape, a line at a time and on any thread that
 * calls the library. It must not call the library itself. All zeros drops them. */
typedef struct tg_logger {
    void (*write)(void *user, const char *line);
    void *user;
} tg_logger;

/* The library's version, as "major.minor.patch". */
TG_API const char *tg_version(void);

/* A few words for a status, such as "out of memory". */
TG_API const char *tg_status_name(tg_status status);

#endif
