/* tegula check: runs a model on the portable kernels and on those under test, and compares every result. */
#include "feed.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One result of the portable run. */
typedef struct record {
    struct record *next;
    int32_t node, output;
    array array;
} record;

typedef struct checker {
    double tolerance;
    record *first, **end, *cursor;
    size_t compared;
    bool drifted;       /* some float result differs within the tolerance, which may tip a later rounding */
    json_t *difference; /* the first fault */
    json_t *rounding;   /* the first integer result that was so tipped; nothing after it can be compared */
} checker;

static void free_checker(checker *c)
{
    while (c->first) {
        record *r = c->first;
        c->first = r->next;
        free_array(&r->array);
        free(r);
    }
    json_decref(c->difference);
    json_decref(c->rounding);
}

typedef struct gap {
    int64_t count, first; /* of the elements that differ by more than is allowed */
    double largest;
} gap;

static gap measure(const array *expected, const array *found, double tolerance)
{
    const int64_t count = tg_tensor_elements(&expected->info);
    double allowed = 0;
    for (int64_t i = 0; i < count && is_float(expected->info.type); i++)
        if (isfinite(stored_at(expected, i)))
            allowed = fmax(allowed, tolerance * (fabs(stored_at(expected, i)) + 0.01));
    gap result = {0};
    for (int64_t i = 0; i < count; i++) {
        const double a = stored_at(expected, i), b = stored_at(found, i);
        if (a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= allowed)
            continue;
        result.first = result.count++ ? result.first : i;
        result.largest = fmax(result.largest, isnan(a - b) ? INFINITY : fabs(a - b));
    }
    return result;
}

/* A 16-bit float cannot be held closer than its last bit. */
static double tolerance_for(const checker *c, tg_type type)
{
    return fmax(c->tolerance, type == TG_F16 ? 0x1p-10 : type == TG_BF16 ? 0x1p-7 : 0);
}

static void compare(checker *c, const array *expected, const array *found, const char *place)
{
    if (c->difference || c->rounding)
        return;
    c->compared++;
    const info_text wanted = describe_info(&expected->info), given = describe_info(&found->info);
    OWNED char *how = NULL;
    bool tipped = false;
    if (strcmp(wanted.text, given.text) != 0) {
        how = format("it is %s in place of %s", given.text, wanted.text);
    } else if (tg_tensor_bytes(&found->info) &&
               memcmp(expected->data, found->data, tg_tensor_bytes(&found->info)) != 0) {
        const tg_tensor_info *info = &expected->info;
        const gap g = measure(expected, found, tolerance_for(c, info->type));
        tipped = c->drifted && !is_float(info->type) &&
                 (is_quantized(info) ? g.largest <= 1 : g.count <= 1 + tg_tensor_elements(info) / 1000);
        c->drifted |= is_float(info->type);
        if (g.count || !is_float(info->type))
            how = format("%" PRId64 " of %" PRId64 " elements differ, by up to %g; element %" PRId64
                         " is %.9g in place of %.9g",
                         g.count, tg_tensor_elements(info), g.largest, g.first, stored_at(found, g.first),
                         stored_at(expected, g.first));
    }
    if (how)
        *(tipped ? &c->rounding : &c->difference) = json_pack("{so ss}", "step", json_text(place), "how", how);
}

static void keep(void *user, const tg_observation *seen)
{
    checker *c = user;
    const size_t size = tg_tensor_bytes(seen->info);
    record *r = allocate(1, sizeof *r);
    *r = (record){.node = seen->node, .output = seen->output, .array = {*seen->info, allocate(size, 1)}};
    if (size)
        memcpy(r->array.data, seen->data, size);
    *c->end = r;
    c->end = &r->next;
}

static void compare_with_kept(void *user, const tg_observation *seen)
{
    checker *c = user;
    OWNED char *place = format("node %d \"%s\" (%s)", seen->node, seen->name, seen->operator_name);
    const record *r = c->cursor;
    c->cursor = r ? r->next : NULL;
    if (r && r->node == seen->node && r->output == seen->output)
        compare(c, &r->array, &(array){*seen->info, (void *)seen->data}, place);
    else if (!c->difference && !c->rounding)
        c->difference = json_pack("{so ss}", "step", json_text(place), "how", "the portable run took another branch");
}

static bool open_and_run(engine *e, const options *o, const feed *f, tg_error *error)
{
    return open_engine(e, o, error) && tg_session_run(e->session, f->tensors, NULL, error) == TG_OK;
}

/* Watching a run keeps its steps from fusing, so the outputs of a plain run are compared too. */
static bool compare_runs(checker *c, const engine *plain, const feed *f, tg_error *error)
{
    options portable = *plain->options;
    portable.device = "cpu";
    portable.threads = 1;
    portable.fast_math = false;
    SCOPED(close_engine) engine reference = {.isa = "portable", .observer = {keep, c}};
    SCOPED(close_engine) engine watched = {.observer = {compare_with_kept, c}};
    if (!open_and_run(&reference, &portable, f, error))
        return false;
    c->cursor = c->first;
    if (!open_and_run(&watched, plain->options, f, error) ||
        tg_session_run(plain->session, f->tensors, NULL, error) != TG_OK)
        return false;
    for (size_t i = 0; i < plain->ports.output_count; i++) {
        OWNED char *place = format("output \"%s\", with the steps fused", plain->ports.outputs[i].name);
        const array expected = output_of(&reference, i), found = output_of(plain, i);
        compare(c, &expected, &found, place);
    }
    return true;
}

static void print_verdict(const engine *e, const checker *c)
{
    print_engine(e);
    if (c->difference)
        printf("%zu results agree with the portable kernels', and the next differs.\n", c->compared - 1);
    else
        printf("%zu results agree with the portable kernels': %s.\n", c->compared,
               c->drifted ? "floats within the tolerance" : "the same bytes");
    if (c->rounding)
        printf("Those floats round the other way at %s: %s. Later results were not compared.\n",
               text_in(c->rounding, "step"), text_in(c->rounding, "how"));
}

bool check_command(const options *o, tg_error *error)
{
    SCOPED(close_engine) engine e = {0};
    SCOPED(free_feed) feed f = {0};
    SCOPED(free_checker) checker c = {.tolerance = o->tolerance, .end = &c.first};
    if (!open_engine(&e, o, error) || !read_or_make_feed(&e, &f, error) || !compare_runs(&c, &e, &f, error))
        return false;
    if (o->json) {
        json_auto_t *report = engine_to_json(&e);
        json_object_update_new(report, json_pack("{sb sb sI sO* sO*}", "agrees", !c.difference, "same_bytes",
                                                 !c.difference && !c.drifted, "compared", (json_int_t)c.compared,
                                                 "difference", c.difference, "rounding", c.rounding));
        print_json(report);
    } else {
        print_verdict(&e, &c);
    }
    return !c.difference || FAIL(error, "the first difference is at %s: %s", text_in(c.difference, "step"),
                                 text_in(c.difference, "how"));
}
