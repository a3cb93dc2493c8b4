/* Errors, memory, files and JSON values for the command-line tool. */
#ifndef TEGULA_CLI_SUPPORT_H
#define TEGULA_CLI_SUPPORT_H

#include <jansson.h>

#include <tegula/tegula.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Calls `release` with a variable's address when it goes out of scope, so that an error path is a plain return. */
#define SCOPED(release) __attribute__((cleanup(release)))
/* Frees a pointer likewise. */
#define OWNED SCOPED(free_pointer)
void free_pointer(void *address);

/* Sets the message, which may be among the arguments. */
void set_error(tg_error *error, const char *format, ...) PRINTF_LIKE(2);
/* Sets the message, and is false. */
#define FAIL(error, ...) (set_error(error, __VA_ARGS__), false)
/* Puts a place, such as a file's name, before the message, and is false. */
#define FAIL_IN(error, place) FAIL(error, "%s: %s", place, (error)->message)

/* Zeroed memory. Like `format`, it ends the tool if there is none; sizes from files are checked first. */
void *allocate(size_t count, size_t size);
/* A new string. */
char *format(const char *pattern, ...) PRINTF_LIKE(1);

/* Seconds on a steady clock. */
double now(void);

typedef struct bytes {
    uint8_t *data;
    size_t size;
} bytes;

void free_bytes(bytes *contents);
/* Reads all of a file or a pipe. */
bool read_file(const char *path, bytes *contents, tg_error *error);
/* Writes `head` and then `body`, and makes the folders on the way. */
bool write_file(const char *path, bytes head, bytes body, tg_error *error);

/* A JSON string of any bytes: if they are not UTF-8, those beyond ASCII become question marks. */
json_t *json_text(const char *text);
/* A JSON number, or null for NaN and the infinities. */
json_t *json_number(double value);
/* The members of an object. */
const char *text_in(const json_t *object, const char *key);
double number_in(const json_t *object, const char *key);
/* Prints a value on one line. */
void print_json(const json_t *value);

#endif
