/* How many CPUs this process may use. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sizes.h"
#include "base/workers.h"

/* Reads the start of a small file as text, which is empty if there is no such file. */
static void read_text(const char *folder, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    const bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    const int file = fits ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[tg_max(length, 0)] = '\0';
    if (file >= 0)
        close(file);
}

/* Version 2 has the quota and the period in one file, and version 1 in two. No quota is "max" or -1. */
static int64_t quota_of_group(const char *folder, bool unified)
{
    char text[64], *rest;
    read_text(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", text, sizeof text);
    const int64_t quota = strtoll(text, &rest, 10);
    if (quota <= 0)
        return INT32_MAX;
    if (!unified) {
        read_text(folder, "cpu.cfs_period_us", text, sizeof text);
        rest = text;
    }
    const int64_t period = strtoll(rest, NULL, 10);
    /* A thread for a fraction of a CPU would have all of them throttled. */
    return period > 0 ? tg_max(quota / period, 1) : INT32_MAX;
}

/* The least quota from a group up to the mount, which in a container is often all that can be seen of the path. */
static int64_t quota_of_path(const char *root, const char *group, bool unified)
{
    char folder[PATH_MAX];
    const size_t mount_length =
        (size_t)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, unified ? "" : "/cpu");
    snprintf(folder + mount_length, sizeof folder - mount_length, "%s", strcmp(group, "/") == 0 ? "" : group);
    int64_t cpus = quota_of_group(folder, unified);
    for (char *slash; (slash = strrchr(folder + mount_length, '/'));) {
        *slash = '\0';
        cpus = tg_min(cpus, quota_of_group(folder, unified));
    }
    return cpus;
}

static bool names_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

int32_t tg_cgroup_cpus(const char *root)
{
    char text[4096], *lines = text;
    read_text(root, "proc/self/cgroup", text, sizeof text);
    int64_t cpus = INT32_MAX;
    /* Each line is "number:controllers:path", without controllers in version 2. */
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        const bool unified = line && !*controllers;
        if (unified || (line && names_cpu(controllers)))
            cpus = tg_min(cpus, quota_of_path(root, line, unified));
    }
    return (int32_t)cpus;
}

int32_t tg_usable_cpus(void)
{
    cpu_set_t allowed[8]; /* the call fails unless there is room for every CPU that the kernel could have */
    const int64_t cpus = sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed) : 1;
    return (int32_t)tg_clamp(cpus, 1, tg_cgroup_cpus(""));
}
