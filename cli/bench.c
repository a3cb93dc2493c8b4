/* tegula bench. */
#include "feed.h"

#include <stdlib.h>

enum { LEAST_RUNS = 5, MOST_RUNS = 1000000, MOST_STEP_TIMES = 4000000 };

/* A run as a user makes it: into outputs of their own, where the shapes are known. */
typedef struct trial {
    const engine *engine;
    const feed *feed;
    tg_tensor *outputs;
} trial;

static void free_trial(trial *t)
{
    for (size_t i = 0; t->outputs && i < t->engine->ports.output_count; i++)
        free(t->outputs[i].data);
    free(t->outputs);
}

static bool prepare_trial(trial *t, tg_error *error)
{
    const engine *e = t->engine;
    if (tg_session_prepare(e->session, t->feed->tensors, error) != TG_OK)
        return false;
    t->outputs = allocate(e->ports.output_count, sizeof *t->outputs);
    for (size_t i = 0; i < e->ports.output_count; i++) {
        const tg_tensor_info *info = tg_session_output(e->session, i).info;
        t->outputs[i].data = info && tg_tensor_bytes(info) ? allocate(tg_tensor_bytes(info), 1) : NULL;
    }
    return true;
}

static bool time_run(const trial *t, double *seconds, tg_error *error)
{
    const double start = now();
    const tg_status status = tg_session_run(t->engine->session, t->feed->tensors, t->outputs, error);
    *seconds = now() - start;
    return status == TG_OK;
}

static bool wants_more(const options *o, size_t runs, size_t most, double start)
{
    return runs < most && (o->runs ? runs < (size_t)o->runs : runs < LEAST_RUNS || now() - start < o->seconds);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void set_times(json_t *object, double *seconds, size_t count)
{
    qsort(seconds, count, sizeof *seconds, by_value);
    json_object_set_new(object, "median_ms", json_real(500 * (seconds[(count - 1) / 2] + seconds[count / 2])));
    json_object_set_new(object, "min_ms", json_real(1000 * seconds[0]));
    json_object_set_new(object, "p90_ms", json_real(1000 * seconds[count * 9 / 10]));
}

static bool time_runs(const trial *t, json_t *report, tg_error *error)
{
    const options *o = t->engine->options;
    const size_t most = o->runs ? (size_t)o->runs : MOST_RUNS;
    OWNED double *seconds = allocate(most, sizeof *seconds);
    size_t runs = 0;
    for (const double start = now(); wants_more(o, runs, most, start); runs++)
        if (!time_run(t, &seconds[runs], error))
            return false;
    json_object_set_new(report, "runs", json_integer((json_int_t)runs));
    set_times(report, seconds, runs);
    return true;
}

/* Adds times to `list`. Where data decides the steps, only runs that have as many as the first are counted. */
static bool time_steps(const trial *t, json_t *list, tg_error *error)
{
    const size_t count = json_array_size(list), most = MOST_STEP_TIMES / (count + 1) + 1;
    OWNED double *seconds = allocate(count * most, sizeof *seconds);
    size_t kept = 0;
    const double start = now();
    for (size_t runs = 0; wants_more(t->engine->options, runs, most, start); runs++) {
        const tg_step_info *steps;
        size_t found;
        double whole;
        if (!time_run(t, &whole, error) || tg_session_steps(t->engine->session, &steps, &found, error) != TG_OK)
            return false;
        for (size_t i = 0; i < count && found == count; i++)
            seconds[i * most + kept] = steps[i].seconds;
        kept += found == count;
    }
    for (size_t i = 0; i < count && kept; i++)
        set_times(json_array_get(list, i), seconds + i * most, kept);
    return true;
}

static json_t *trace_event(const char *name, const char *category, double start, double seconds, json_t *details)
{
    return json_pack("{so so ss si si sf sf sO*}", "name", json_text(name), "cat", json_text(category), "ph", "X",
                     "pid", 1, "tid", 1, "ts", 1e6 * start, "dur", 1e6 * seconds, "args", details);
}

/* Chrome's trace event format. */
static bool write_trace(const trial *t, const char *path, tg_error *error)
{
    const tg_step_info *steps;
    size_t count;
    double whole;
    json_auto_t *details = time_run(t, &whole, error) ? steps_to_json(t->engine, error) : NULL;
    if (!details || tg_session_steps(t->engine->session, &steps, &count, error) != TG_OK)
        return false;
    json_t *events = json_pack("[o]", trace_event("run", "run", 0, whole, NULL));
    for (size_t i = 0; i < count; i++)
        json_array_append_new(events, trace_event(*steps[i].name ? steps[i].name : steps[i].kernel, steps[i].kernel,
                                                  steps[i].start, steps[i].seconds, json_array_get(details, i)));
    json_auto_t *trace = json_pack("{so ss}", "traceEvents", events, "displayTimeUnit", "ns");
    bytes text = {NULL, json_dumpb(trace, NULL, 0, JSON_REAL_PRECISION(10))};
    OWNED char *buffer = allocate(text.size, 1);
    json_dumpb(trace, buffer, text.size, JSON_REAL_PRECISION(10));
    return write_file(path, (bytes){0}, (bytes){(uint8_t *)buffer, text.size}, error);
}

static bool profile(const trial *t, json_t *report, tg_error *error)
{
    const options *o = t->engine->options;
    tg_session_profile(t->engine->session, true);
    if (o->profile) {
        double whole;
        json_t *steps = time_run(t, &whole, error) ? steps_to_json(t->engine, error) : NULL;
        if (json_object_set_new(report, "steps", steps) != 0 || !time_steps(t, steps, error))
            return false;
    }
    return !o->trace || write_trace(t, o->trace, error);
}

static void print_rates(const json_t *row, double total_ms)
{
    const double ms = number_in(row, "median_ms"), per_second = ms > 0 ? 1e-6 / ms : 0;
    printf("%10.1f %10.1f %5.1f %8.1f %7.1f  %-24s %-7s", 1000 * ms, 1000 * number_in(row, "min_ms"),
           100 * ms / total_ms, per_second * number_in(row, "multiply_adds"), per_second * number_in(row, "bytes"),
           text_in(row, "kernel"), text_in(row, "device"));
}

static void add_to_totals(json_t *totals, const json_t *step)
{
    static const char *const keys[] = {"median_ms", "min_ms", "multiply_adds", "bytes"};
    OWNED char *kind = format("%s %s", text_in(step, "kernel"), text_in(step, "device"));
    json_t *total = json_object_get(totals, kind);
    for (size_t i = 0; total && i < COUNT(keys); i++)
        json_object_set_new(total, keys[i], json_number(number_in(total, keys[i]) + number_in(step, keys[i])));
    if (!total)
        json_object_set_new(totals, kind, json_deep_copy(step));
}

static void print_profile(const json_t *steps)
{
    static const char heading[] = " median us     min us     %   GMAC/s    GB/s  kernel                   device";
    json_auto_t *totals = json_object();
    double total_ms = 0;
    size_t i;
    const json_t *row;
    json_array_foreach(steps, i, row)
    {
        total_ms += number_in(row, "median_ms");
        add_to_totals(totals, row);
    }
    printf("\nstep %s  name\n", heading);
    json_array_foreach(steps, i, row)
    {
        printf("%4zu ", i);
        print_rates(row, total_ms);
        printf(" %.60s\n", text_in(row, "name"));
    }
    printf("\n all %s\n", heading);
    const char *kind;
    json_object_foreach(totals, kind, row)
    {
        printf("     ");
        print_rates(row, total_ms);
        putchar('\n');
    }
}

static void print_report(const engine *e, const json_t *report)
{
    print_engine(e);
    if (e->options->profile) {
        print_profile(json_object_get(report, "steps"));
        putchar('\n');
    }
    printf("median %.4f ms, minimum %.4f ms, 90th percentile %.4f ms, in %.0f runs\n", number_in(report, "median_ms"),
           number_in(report, "min_ms"), number_in(report, "p90_ms"), number_in(report, "runs"));
    printf("load %.3f ms, plan %.3f ms, first run %.3f ms; arena %.0f bytes\n", number_in(report, "load_ms"),
           number_in(report, "plan_ms"), number_in(report, "first_run_ms"), number_in(report, "arena_bytes"));
}

bool bench_command(const options *o, tg_error *error)
{
    SCOPED(close_engine) engine e = {0};
    SCOPED(free_feed) feed f = {0};
    SCOPED(free_trial) trial t = {.engine = &e, .feed = &f};
    const double start = now();
    if (!open_engine(&e, o, error))
        return false;
    const double loaded = now();
    if (!read_or_make_feed(&e, &f, error))
        return false;
    const double fed = now();
    if (!prepare_trial(&t, error))
        return false;
    const double planned = now();
    double first;
    if (!time_run(&t, &first, error))
        return false;

    json_auto_t *report = engine_to_json(&e);
    json_object_update_new(report, json_pack("{sf sf sf sI}", "load_ms", 1000 * (loaded - start), "plan_ms",
                                             1000 * (planned - fed), "first_run_ms", 1000 * first, "arena_bytes",
                                             (json_int_t)tg_session_arena_size(e.session)));
    if (!time_runs(&t, report, error) || !profile(&t, report, error))
        return false;
    if (o->json)
        print_json(report);
    else
        print_report(&e, report);
    return true;
}
