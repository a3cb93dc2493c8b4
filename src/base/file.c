#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static tg_status system_failure(const char *path, tg_error *error)
{
    return TG_FAIL(TG_IO_ERROR, "cannot read \"%s\": %m", path);
}

static tg_status read_all(tg_region *region, int file, const char *path, const void **bytes, size_t *size,
                          tg_error *error)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return system_failure(path, error);
    TG_CHECK(S_ISREG(facts.st_mode), TG_IO_ERROR, "cannot read \"%s\": it is not a regular file", path);
    TG_SUPPORT((uint64_t)facts.st_size <= PTRDIFF_MAX, "\"%s\" is too large for this machine's addresses", path);
    *size = (size_t)facts.st_size;
    char *data = tg_region_data(region, *size);
    TG_ALLOCATED(data);
    for (size_t done = 0; done < *size;) {
        const ssize_t count = read(file, data + done, *size - done);
        TG_CHECK(count != 0, TG_IO_ERROR, "cannot read \"%s\": it shrank while it was being read", path);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return system_failure(path, error);
    }
    *bytes = data;
    return TG_OK;
}

tg_status tg_read_file(tg_region *region, const char *path, const void **bytes, size_t *size, tg_error *error)
{
    /* Opening a pipe must not wait for a writer. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return system_failure(path, error);
    const tg_status status = read_all(region, file, path, bytes, size, error);
    close(file);
    return status;
}
