/* Reading FlatBuffers, and the FlexBuffers maps that they embed, from bytes that nobody has vouched for.
 *
 * No call here fails. One that would leave the file marks it as damaged and gives an empty or default result, so a
 * reader can take a whole table apart and then ask tg_flat_check once. */
#ifndef TG_FORMATS_TFLITE_FLATBUFFERS_H
#define TG_FORMATS_TFLITE_FLATBUFFERS_H

#include <tegula/base.h>

/* To make one, set `bytes` and `size`. */
typedef struct tg_flat_file {
    const uint8_t *bytes;
    size_t size;
    bool damaged;
    uint64_t bad_position; /* the first that lay outside */
    uint64_t visited;      /* items handed out by tg_flat_list and tg_flat_string */
} tg_flat_file;

/* An absent table has position 0, and all its fields take their defaults. */
typedef struct tg_flat_table {
    tg_flat_file *file;
    size_t position, directory;
    int32_t field_count;
} tg_flat_table;

/* Items that lie wholly inside the file, at any alignment. An absent vector has NULL items. */
typedef struct tg_flat_vector {
    tg_flat_file *file;
    const uint8_t *items;
    size_t count;
} tg_flat_vector;

/* Fails if anything read so far was damaged. */
tg_status tg_flat_check(const tg_flat_file *file, tg_error *error);

/* The `size` bytes at `position`. */
tg_flat_vector tg_flat_range(tg_flat_file *file, uint64_t position, uint64_t size);
/* An unsigned number of up to eight bytes. */
uint64_t tg_flat_number(tg_flat_file *file, uint64_t position, size_t width);

tg_flat_table tg_flat_root(tg_flat_file *file);

/* Fields are numbered in the schema's order. A union takes two: its kind, then its table. */
int32_t tg_flat_byte(tg_flat_table table, int32_t field, int32_t absent);
int32_t tg_flat_int(tg_flat_table table, int32_t field, int32_t absent);
uint64_t tg_flat_long(tg_flat_table table, int32_t field);
float tg_flat_float(tg_flat_table table, int32_t field);
tg_flat_table tg_flat_child(tg_flat_table table, int32_t field);

/* A vector of bytes that will be used in place. */
tg_flat_vector tg_flat_blob(tg_flat_table table, int32_t field);
/* A vector that the caller will walk through. Many tables may point at one vector, which would let a small file
 * cause quadratic work; so a file that has more walked than a few times its size counts as damaged. */
tg_flat_vector tg_flat_list(tg_flat_table table, int32_t field, size_t item_size);
/* A terminated string inside the file, or NULL. It counts as walked. */
const char *tg_flat_string(tg_flat_table table, int32_t field);

/* Items of a vector. `index` is below its count. */
int32_t tg_flat_int_at(tg_flat_vector vector, size_t index);
tg_flat_table tg_flat_table_at(tg_flat_vector vector, size_t index);

/* Looks up a number or boolean in a file that is one FlexBuffers map. Returns false if there is none. */
bool tg_flex_number(tg_flat_file *file, const char *key, double *number);

#endif
