#include "results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_VALUES_SHOWN = 16, LEAST_MAP_SIDE = 4, MOST_MAP_CLASSES = 1 << 16 };

/* A report in the making. */
typedef struct reading {
    const results *results;
    bool labels_used;
    int64_t classes_seen; /* of an output that the labels did not fit */
} reading;

bool input_raster(const feed *f, size_t *index, raster *result)
{
    for (*index = 0; *index < f->count; ++*index)
        if (as_picture(&f->arrays[*index].info, result) && result->height > 1 && result->width > 1)
            return true;
    return false;
}

bool as_class_map(const results *r, size_t output, class_map *map)
{
    *map = (class_map){.array = output_of(r->engine, output)};
    const tg_tensor_info *info = &map->array.info;
    const bool indices = !is_float(info->type) && !is_quantized(info);
    size_t input;
    raster source;
    if (!input_raster(r->feed, &input, &source) || (info->rank != 4 && !indices))
        return false;
    if (!as_raster(info, source.channels_first || (info->rank == 3 && info->shape[0] == 1), &map->raster) ||
        map->raster.height < LEAST_MAP_SIDE || map->raster.width < LEAST_MAP_SIDE)
        return false;
    const int64_t channels = map->raster.channels;
    map->classes = indices ? 0 : channels;
    return indices ? channels == 1 : channels > 3 || channels == 2 || labels_fit(r->labels, channels);
}

int64_t class_at(const class_map *map, int64_t x, int64_t y)
{
    if (!map->classes)
        return (int64_t)fmin(fmax(stored_at(&map->array, raster_index(&map->raster, x, y, 0)), -1), INT32_MAX);
    int64_t best = 0;
    double highest = -INFINITY;
    for (int64_t c = 0; c < map->classes; c++) {
        const double score = real_at(&map->array, raster_index(&map->raster, x, y, c));
        best = score > highest ? c : best;
        highest = fmax(highest, score);
    }
    return best;
}

typedef struct ranked {
    int64_t index;
    double value;
} ranked;

/* The highest first, NaN last, and ties in order. */
static int by_rank(const void *a, const void *b)
{
    const ranked *x = a, *y = b;
    const double first = fmax(x->value, -INFINITY), second = fmax(y->value, -INFINITY);
    return first != second ? (first < second) - (first > second) : (x->index > y->index) - (x->index < y->index);
}

static json_t *class_entry(const labels *names, int64_t classes, ranked item, const char *measure)
{
    return json_pack("{sI sO* so}", "index", (json_int_t)item.index, "label", label_of(names, classes, item.index),
                     measure, json_number(item.value));
}

static void note_labels(reading *state, const labels *names, int64_t classes)
{
    if (!classes || labels_fit(names, classes))
        state->labels_used = true;
    else
        state->classes_seen = classes;
}

static json_t *top_classes(const array *scores, const labels *names, int32_t top)
{
    const int64_t classes = tg_tensor_elements(&scores->info);
    OWNED ranked *ranks = allocate((size_t)classes, sizeof *ranks);
    for (int64_t i = 0; i < classes; i++)
        ranks[i] = (ranked){i, real_at(scores, i)};
    qsort(ranks, (size_t)classes, sizeof *ranks, by_rank);
    json_t *list = json_array();
    for (int64_t i = 0; i < classes && i < top; i++)
        json_array_append_new(list, class_entry(names, classes, ranks[i], "score"));
    return list;
}

static json_t *class_shares(const class_map *map, const labels *names, int32_t top)
{
    OWNED ranked *ranks = allocate(MOST_MAP_CLASSES, sizeof *ranks);
    const double share = 1.0 / (double)(map->raster.height * map->raster.width);
    size_t count = 0;
    for (int64_t y = 0; y < map->raster.height; y++) {
        for (int64_t x = 0; x < map->raster.width; x++) {
            const int64_t c = class_at(map, x, y);
            if (c >= 0 && c < MOST_MAP_CLASSES) {
                ranks[c] = (ranked){c, ranks[c].value + share};
                count = (size_t)c < count ? count : (size_t)c + 1;
            }
        }
    }
    qsort(ranks, count, sizeof *ranks, by_rank);
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < (size_t)top && ranks[i].value > 0; i++)
        json_array_append_new(list, class_entry(names, map->classes, ranks[i], "share"));
    return list;
}

static void add_values(const array *a, json_t *output)
{
    const int64_t count = tg_tensor_elements(&a->info);
    json_t *values = json_array();
    double lowest = INFINITY, highest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = real_at(a, i);
        lowest = fmin(lowest, value);
        highest = fmax(highest, value);
        sum += value;
        if (count <= MOST_VALUES_SHOWN)
            json_array_append_new(values, json_number(value));
    }
    json_object_update_new(output, count <= MOST_VALUES_SHOWN
                                       ? json_pack("{sO}", "values", values)
                                       : json_pack("{so so so}", "min", json_number(lowest), "max",
                                                   json_number(highest), "mean", json_number(sum / (double)count)));
    json_decref(values);
}

/* One vector of at least two numbers. */
static bool is_scores(const tg_tensor_info *info)
{
    int long_axes = 0;
    for (int32_t axis = 0; axis < info->rank; axis++)
        long_axes += info->shape[axis] != 1;
    return long_axes == 1 && tg_tensor_elements(info) > 1 && (is_float(info->type) || is_quantized(info));
}

static json_t *report_output(reading *state, size_t index, bool detects)
{
    const results *r = state->results;
    const array a = output_of(r->engine, index);
    const labels *names = r->labels;
    const int64_t count = tg_tensor_elements(&a.info);
    json_t *output = info_to_json(r->engine->ports.outputs[index].name, &a.info);
    class_map map;
    if (as_class_map(r, index, &map)) {
        note_labels(state, names, map.classes);
        json_object_set_new(output, "classes", class_shares(&map, names, r->engine->options->top));
    } else if (!detects && is_scores(&a.info)) {
        note_labels(state, names, count);
        if (labels_fit(names, count) || r->engine->ports.output_count == 1)
            json_object_set_new(output, "top", top_classes(&a, names, r->engine->options->top));
    }
    add_values(&a, output);
    return output;
}

/* The four outputs of a detector that ends in TFLite_Detection_PostProcess. */
typedef struct detector {
    array boxes, classes, scores, count;
} detector;

static bool has_shape(const array *a, int32_t rank, const int64_t *shape)
{
    bool same = a->info.rank == rank;
    for (int32_t axis = 0; same && axis < rank; axis++)
        same = a->info.shape[axis] == shape[axis];
    return same;
}

static bool as_detector(const engine *e, detector *d)
{
    /* Where boxes, classes, scores and count are, as TensorFlow 1 and 2 export them. */
    static const size_t orders[][4] = {{0, 1, 2, 3}, {1, 3, 0, 2}};
    for (size_t i = 0; i < COUNT(orders) && e->ports.output_count == 4; i++) {
        const size_t *at = orders[i];
        *d = (detector){output_of(e, at[0]), output_of(e, at[1]), output_of(e, at[2]), output_of(e, at[3])};
        const int64_t shape[] = {1, d->boxes.info.shape[1], 4};
        if (has_shape(&d->boxes, 3, shape) && has_shape(&d->classes, 2, shape) && has_shape(&d->scores, 2, shape) &&
            has_shape(&d->count, 1, shape))
            return true;
    }
    return false;
}

static json_t *report_detections(const results *r, const detector *d)
{
    static const char *const sides[] = {"top", "left", "bottom", "right"};
    json_t *list = json_array();
    for (int64_t i = 0; i < d->boxes.info.shape[1] && (double)i < real_at(&d->count, 0); i++) {
        const ranked item = {llrint(real_at(&d->classes, i)), real_at(&d->scores, i)};
        if (!(item.value >= r->engine->options->threshold))
            continue;
        json_t *entry = class_entry(r->labels, foreground_classes(r->labels), item, "score");
        for (int side = 0; side < 4; side++)
            json_object_set_new(entry, sides[side], json_number(real_at(&d->boxes, 4 * i + side)));
        json_array_append_new(list, entry);
    }
    return list;
}

bool report_results(const results *r, json_t *report, tg_error *error)
{
    detector d;
    const bool detects = as_detector(r->engine, &d);
    reading state = {.results = r, .labels_used = detects};
    json_t *outputs = json_array();
    for (size_t i = 0; i < r->engine->ports.output_count; i++)
        json_array_append_new(outputs, report_output(&state, i, detects));
    json_object_set_new(report, "outputs", outputs);
    if (detects)
        json_object_set_new(report, "detections", report_detections(r, &d));

    const char *file = r->engine->options->labels;
    if (!file || state.labels_used)
        return true;
    if (!state.classes_seen)
        return FAIL(error, "--labels was given, but no output is one list of scores, a class map or boxes");
    return FAIL(error, "%s has labels for %zu classes%s, but the model has %" PRId64, file,
                json_array_size(r->labels->names), r->labels->indexed ? ", counting from index 0" : "",
                state.classes_seen);
}

static void print_class(const json_t *entry, const char *measure)
{
    printf("  %8.4f  %4.0f  %s", number_in(entry, measure), number_in(entry, "index"), text_in(entry, "label"));
}

static void print_classes(const json_t *list, const char *measure)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        print_class(json_array_get(list, i), measure);
        putchar('\n');
    }
}

static void print_list(const char *before, const json_t *list, const char *after)
{
    OWNED char *text = json_dumps(list, JSON_REAL_PRECISION(6));
    printf("%s%s%s", before, text, after);
}

static void print_output(const json_t *output)
{
    const json_t *top = json_object_get(output, "top"), *classes = json_object_get(output, "classes");
    printf("%s: %s", text_in(output, "name"), text_in(output, "dtype"));
    print_list(" ", json_object_get(output, "shape"), classes ? ", by share of the image\n" : "\n");
    if (top || classes)
        print_classes(top ? top : classes, top ? "score" : "share");
    else if (json_object_get(output, "values"))
        print_list("  ", json_object_get(output, "values"), "\n");
    else
        printf("  from %g to %g, mean %g\n", number_in(output, "min"), number_in(output, "max"),
               number_in(output, "mean"));
}

void print_results(const json_t *report)
{
    const json_t *detections = json_object_get(report, "detections"), *entry;
    size_t i;
    if (!detections) {
        json_array_foreach(json_object_get(report, "outputs"), i, entry) print_output(entry);
        return;
    }
    printf("detections: %zu\n", json_array_size(detections));
    json_array_foreach(detections, i, entry)
    {
        print_class(entry, "score");
        printf("  (left %.3f, top %.3f, right %.3f, bottom %.3f)\n", number_in(entry, "left"), number_in(entry, "top"),
               number_in(entry, "right"), number_in(entry, "bottom"));
    }
}
