/* An entry is a file with the whole key, the value, and the value's checksum. Its name is a hash of the key. */
#include "opencl/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "prim/cache.h"

#define PREFIX "program-"

enum { FOLDER_LIMIT = 512 << 20, MOST_REMOVED = 64 };

static bool name_entry(char path[PATH_MAX], const char *folder, const tg_cl_text *key, const char *ending)
{
    const uint64_t hash = tg_hash(key->bytes, key->size);
    return *folder && snprintf(path, PATH_MAX, "%s/" PREFIX "%016" PRIx64 "%s", folder, hash, ending) < PATH_MAX;
}

const char *tg_cl_cache_read(const char *folder, const tg_cl_text *key, tg_region *region, size_t *size)
{
    char path[PATH_MAX];
    const void *entry;
    size_t entry_size;
    uint64_t checksum;
    if (!name_entry(path, folder, key, "") || tg_read_file(region, path, &entry, &entry_size, NULL) != TG_OK ||
        entry_size < key->size + sizeof checksum || memcmp(entry, key->bytes, key->size) != 0)
        return NULL;
    const char *value = (const char *)entry + key->size;
    *size = entry_size - key->size - sizeof checksum;
    memcpy(&checksum, value + *size, sizeof checksum);
    return checksum == tg_hash(value, *size) ? value : NULL;
}

/* For the user alone, since a device runs what is in it. */
static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* Returns false once the entries are within the limit. */
static bool remove_oldest(DIR *folder)
{
    char oldest[NAME_MAX + 1] = "";
    time_t earliest = 0;
    int64_t total = 0;
    struct stat facts;
    rewinddir(folder);
    for (const struct dirent *file; (file = readdir(folder));) {
        if (strncmp(file->d_name, PREFIX, strlen(PREFIX)) != 0 || fstatat(dirfd(folder), file->d_name, &facts, 0) != 0)
            continue;
        total += facts.st_size;
        if (!*oldest || facts.st_mtime < earliest) {
            earliest = facts.st_mtime;
            (void)snprintf(oldest, sizeof oldest, "%s", file->d_name);
        }
    }
    return total > FOLDER_LIMIT && unlinkat(dirfd(folder), oldest, 0) == 0;
}

static bool write_all(int file, const void *bytes, size_t size)
{
    return write(file, bytes, size) == (ssize_t)size;
}

void tg_cl_cache_write(const char *folder, const tg_cl_text *key, const tg_cl_text *value)
{
    char path[PATH_MAX], unfinished[PATH_MAX];
    if (!name_entry(path, folder, key, "") || !name_entry(unfinished, folder, key, ".XXXXXX"))
        return;
    make_folders(path);
    const int file = mkostemp(unfinished, O_CLOEXEC);
    if (file < 0)
        return;
    const uint64_t checksum = tg_hash(value->bytes, value->size);
    const bool written = write_all(file, key->bytes, key->size) && write_all(file, value->bytes, value->size) &&
                         write_all(file, &checksum, sizeof checksum);
    if (close(file) != 0 || !written || rename(unfinished, path) != 0)
        unlink(unfinished);

    DIR *listing = opendir(folder);
    for (int removed = 0; listing && removed < MOST_REMOVED && remove_oldest(listing);)
        removed++;
    if (listing)
        closedir(listing);
}
