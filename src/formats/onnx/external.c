/* Tensors whose data lies in another file. A model may name only files inside its own folder. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sizes.h"
#include "formats/onnx/model.h"

enum { TENSOR_EXTERNAL_DATA = 13, ENTRY_KEY = 1, ENTRY_VALUE = 2 };

typedef struct external_place {
    char location[PATH_MAX];
    int64_t offset, length;
} external_place;

static tg_status read_decimal(tg_pb_bytes text, const char *what, int64_t *number, tg_error *error)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        TG_REQUIRE(text.data[i] >= '0' && text.data[i] <= '9', "the %s of its external data is not a number", what);
        *number = tg_saturating_add(tg_saturating_multiply(*number, 10), text.data[i] - '0');
    }
    return TG_OK;
}

static tg_status read_place(tg_pb_cursor entries, external_place *place, tg_error *error)
{
    while (tg_pb_find(&entries, TENSOR_EXTERNAL_DATA)) {
        const tg_pb_cursor entry = tg_pb_open(entries.bytes, entries.damaged);
        const tg_pb_bytes key = tg_pb_string(entry, ENTRY_KEY), value = tg_pb_string(entry, ENTRY_VALUE);
        if (tg_pb_is(key, "offset")) {
            TG_TRY(read_decimal(value, "offset", &place->offset, error));
        } else if (tg_pb_is(key, "length")) {
            TG_TRY(read_decimal(value, "length", &place->length, error));
        } else if (tg_pb_is(key, "location") && value.size > 0) {
            TG_REQUIRE(value.size < sizeof place->location && !memchr(value.data, 0, value.size),
                       "the location of its external data is not a file name");
            memcpy(place->location, value.data, value.size);
            place->location[value.size] = '\0';
        }
    }
    TG_REQUIRE(place->location[0], "its external data has no location");
    return TG_OK;
}

/* The length of a path's folder, with the last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path + 1) : 0;
}

static bool climbs(const char *location)
{
    for (const char *dots = location; (dots = strstr(dots, "..")); dots++)
        if ((dots == location || dots[-1] == '/') && (dots[2] == '/' || dots[2] == '\0'))
            return true;
    return false;
}

static bool resolve_beside(const char *model, const char *name, char resolved[PATH_MAX])
{
    char joined[PATH_MAX];
    if (snprintf(joined, sizeof joined, "%.*s%s", folder_length(model), model, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    return realpath(joined, resolved) != NULL;
}

static bool is_beside(const char *model, const char *resolved)
{
    char folder[PATH_MAX];
    if (!resolve_beside(model, ".", folder))
        return false;
    const size_t length = strlen(folder);
    return strncmp(resolved, folder, length) == 0 && (resolved[length] == '/' || !resolved[length] || length == 1);
}

/* Links are followed, but must end in the model's folder. Where the model is itself a link, as in a download cache,
 * the folder of the real file counts too. */
static tg_status resolve(const char *model, const char *location, char resolved[PATH_MAX], tg_error *error)
{
    TG_REQUIRE(location[0] != '/' && !climbs(location), "external data \"%s\" is outside the model's folder", location);
    TG_CHECK(resolve_beside(model, location, resolved), TG_IO_ERROR, "cannot open external data \"%s\": %s", location,
             strerror(errno));
    char real_model[PATH_MAX];
    TG_REQUIRE(is_beside(model, resolved) || (realpath(model, real_model) && is_beside(real_model, resolved)),
               "external data \"%s\" is a link that leads outside the model's folder", location);
    return TG_OK;
}

static tg_status read_range(int descriptor, const external_place *place, tg_region *region, const void **data,
                            tg_error *error)
{
    struct stat status;
    TG_CHECK(fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode), TG_IO_ERROR,
             "external data \"%s\" is not a regular file", place->location);
    const int64_t end = tg_saturating_add(place->offset, place->length);
    TG_REQUIRE(end <= status.st_size, "external data \"%s\" has %" PRId64 " bytes, but the tensor ends at %" PRId64,
               place->location, (int64_t)status.st_size, end);
    char *bytes = tg_region_data(region, (size_t)place->length);
    TG_ALLOCATED(bytes);
    *data = bytes;
    for (int64_t done = 0; done < place->length;) {
        const ssize_t count =
            pread(descriptor, bytes + done, (size_t)(place->length - done), (off_t)(place->offset + done));
        if (count < 0 && errno == EINTR)
            continue;
        TG_CHECK(count > 0, TG_IO_ERROR, "cannot read external data \"%s\": %s", place->location,
                 count < 0 ? strerror(errno) : "it was cut short");
        done += count;
    }
    return TG_OK;
}

tg_status tg_onnx_read_external(tg_onnx_file *file, tg_pb_bytes tensor, size_t size, const void **data, tg_error *error)
{
    external_place place = {.length = (int64_t)size};
    TG_TRY(read_place(tg_pb_open(tensor, &file->damaged), &place, error));
    TG_REQUIRE(place.length == (int64_t)size, "its external data has %" PRId64 " bytes, but its shape needs %zu",
               place.length, size);
    TG_REQUIRE(file->path, "its data is in the file \"%s\", so the model must be loaded by its path", place.location);
    char path[PATH_MAX];
    TG_TRY(resolve(file->path, place.location, path, error));
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    TG_CHECK(descriptor >= 0, TG_IO_ERROR, "cannot open external data \"%s\": %s", place.location, strerror(errno));
    const tg_status status = read_range(descriptor, &place, file->region, data, error);
    close(descriptor);
    return status;
}
