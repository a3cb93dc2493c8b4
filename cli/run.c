/* tegula run: one set of inputs, or many files in turn. */
#include "results.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct runner {
    engine engine;
    labels labels;
} runner;

static void free_runner(runner *r)
{
    free_labels(&r->labels);
    close_engine(&r->engine);
}

static bool load_labels(runner *r, const char *path, tg_error *error)
{
    const bytes own = find_metadata(&r->engine, "labels");
    if (!path)
        return !own.size || parse_labels(own, &r->labels, error) ||
               FAIL_IN(error, "the model's labels, which --labels can replace");
    SCOPED(free_bytes) bytes file = {0};
    return (read_file(path, &file, error) && parse_labels(file, &r->labels, error)) || FAIL_IN(error, path);
}

/* Many models that take any size need one that their strides divide. */
static bool run_feed(const engine *e, const feed *f, tg_error *error)
{
    if (tg_session_run(e->session, f->tensors, NULL, error) == TG_OK)
        return true;
    raster open;
    if (error->status == TG_INVALID && f->picture.pixels && !e->options->shapes.count &&
        as_picture(&e->ports.inputs->info, &open) && (open.height == TG_ANY_SIZE || open.width == TG_ANY_SIZE))
        set_error(error, "%s. The model got the image at its own size, as %s; --shape chooses another", error->message,
                  describe_info(&f->arrays->info).text);
    return false;
}

/* Fills in the report, and writes files whose names start with `stem` if -o asks for them. */
static bool run_files(const runner *r, char *const *paths, size_t count, const char *stem, json_t *report,
                      tg_error *error)
{
    const engine *e = &r->engine;
    SCOPED(free_feed) feed f = {0};
    const results finished = {e, &f, &r->labels};
    if (!read_feed(e, paths, count, &f, error) || !run_feed(e, &f, error) || !report_results(&finished, report, error))
        return false;
    OWNED char *prefix = e->options->output ? format("%s/%s", e->options->output, stem) : NULL;
    return !prefix || write_results(&finished, report, prefix, error);
}

static bool run_once(const runner *r, tg_error *error)
{
    const options *o = r->engine.options;
    json_auto_t *report = json_pack("{so*}", "file", o->input_count == 1 ? json_text(*o->inputs) : NULL);
    if (!run_files(r, o->inputs, o->input_count, "", report, error))
        return false;
    (o->json ? print_json : print_results)(report);
    return true;
}

typedef struct job {
    char *path;
    size_t name_at; /* where the path goes on below the folder that was given */
} job;

typedef struct job_list {
    job *jobs;
    size_t count, capacity, skipped;
    bool from_folder;
} job_list;

static void free_jobs(job_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->jobs[i].path);
    free(list->jobs);
}

static void add_job(job_list *list, const char *path, size_t name_at)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        job *larger = allocate(list->capacity, sizeof *larger);
        if (list->jobs)
            memcpy(larger, list->jobs, list->count * sizeof *larger);
        free(list->jobs);
        list->jobs = larger;
    }
    list->jobs[list->count++] = (job){format("%s", path), name_at + strspn(path + name_at, "/")};
}

static bool has_input_extension(const char *name)
{
    static const char *const extensions[] = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".npy"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_same_file(const struct stat *status, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

/* Hidden files and the folder of outputs are passed over. What cannot be read is listed, to fail in its turn. */
static bool add_folder(job_list *list, char *folder, const char *outputs, tg_error *error)
{
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, by_name);
    if (!walk)
        return FAIL(error, "%s: %s", folder, strerror(errno));
    list->from_folder = true;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        const bool is_folder = entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC;
        if (entry->fts_level > 0 && (*entry->fts_name == '.' || (is_folder && is_same_file(entry->fts_statp, outputs))))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || (!is_folder && has_input_extension(entry->fts_name)))
            add_job(list, entry->fts_path, strlen(folder));
        else
            list->skipped += !is_folder;
    }
    fts_close(walk);
    return true;
}

static bool list_jobs(const options *o, job_list *list, tg_error *error)
{
    for (size_t i = 0; i < o->input_count; i++) {
        struct stat status;
        const char *slash = strrchr(o->inputs[i], '/');
        if (stat(o->inputs[i], &status) != 0 || !S_ISDIR(status.st_mode))
            add_job(list, o->inputs[i], slash ? (size_t)(slash - o->inputs[i]) : 0);
        else if (!add_folder(list, o->inputs[i], o->output, error))
            return false;
    }
    return true;
}

static bool have_distinct_names(const job_list *list, tg_error *error)
{
    json_auto_t *seen = json_object();
    for (const job *j = list->jobs; j < list->jobs + list->count; j++) {
        if (json_object_get(seen, j->path + j->name_at))
            return FAIL(error,
                        "two inputs are named %s, so -o would write one over the other; give their common folder",
                        j->path + j->name_at);
        json_object_set_new_nocheck(seen, j->path + j->name_at, json_true());
    }
    return true;
}

/* The bar is for a terminal, and is wiped before anything else is printed. */
static void show_progress(size_t done, size_t count, double start)
{
    static const char bar[] = "##############################";
    const int width = sizeof bar - 1, filled = (int)(done * (size_t)width / count);
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r[%-*.*s] %zu/%zu, %.0f s left\033[K", width, filled, bar, done, count,
                done ? (now() - start) / (double)done * (double)(count - done) : 0);
}

static void wipe_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static bool run_job(const runner *r, const job *j, bool json)
{
    tg_error error;
    OWNED char *stem = format("%s.", j->path + j->name_at);
    json_auto_t *report = json_pack("{so}", "file", json_text(j->path));
    const bool ran =
        tg_session_reset(r->engine.session, &error) == TG_OK && run_files(r, &j->path, 1, stem, report, &error);
    wipe_progress();
    if (!ran) {
        json_object_del(report, "outputs");
        json_object_set_new(report, "error", json_text(error.message));
        const bool named = strncmp(error.message, j->path, strlen(j->path)) == 0;
        fprintf(stderr, "tegula: %s%s%s\n", named ? "" : j->path, named ? "" : ": ", error.message);
    }
    if (json) {
        print_json(report);
    } else if (ran) {
        printf("%s\n", j->path);
        print_results(report);
    }
    return ran;
}

static bool run_jobs(const runner *r, const job_list *list, tg_error *error)
{
    const options *o = r->engine.options;
    if (list->skipped)
        fprintf(stderr, "tegula: passing over %zu file%s not named as JPEG, PNG, BMP or .npy\n", list->skipped,
                list->skipped == 1 ? "" : "s");
    if (!list->count)
        return FAIL(error, "there are no inputs in %s", *o->inputs);
    if (o->output && !have_distinct_names(list, error))
        return false;
    size_t failed = 0;
    const double start = now();
    for (size_t i = 0; i < list->count; i++) {
        show_progress(i, list->count, start);
        failed += !run_job(r, &list->jobs[i], o->json || list->from_folder);
    }
    return !failed || FAIL(error, "%zu of %zu inputs failed", failed, list->count);
}

bool run_command(const options *o, tg_error *error)
{
    SCOPED(free_runner) runner r = {0};
    SCOPED(free_jobs) job_list list = {0};
    if (!open_engine(&r.engine, o, error) || !load_labels(&r, o->labels, error))
        return false;
    if (r.engine.ports.input_count == 1 && !list_jobs(o, &list, error))
        return false;
    return list.from_folder || list.count > 1 ? run_jobs(&r, &list, error) : run_once(&r, error);
}
