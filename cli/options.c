#include "options.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A reader stores an option's argument in its field, and returns NULL or else what it expected. */
typedef const char *reader(const char *text, void *field);

static const char *read_flag(const char *text, void *field)
{
    (void)text;
    *(bool *)field = true;
    return NULL;
}

static const char *read_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? NULL : "some text";
}

static const char *read_count(const char *text, void *field)
{
    char *end;
    const long long value = strtoll(text, &end, 10);
    *(int32_t *)field = (int32_t)value;
    return !*end && value >= 1 && value <= INT32_MAX ? NULL : "a whole number from 1 up";
}

static const char *read_amount(const char *text, void *field)
{
    char *end;
    const double value = strtod(text, &end);
    *(double *)field = value;
    return end != text && !*end && value >= 0 && isfinite(value) ? NULL : "a number from 0 up";
}

static const char *read_shape(const char *text, void *field)
{
    shape_list *shapes = field;
    if (shapes->count == COUNT(shapes->texts))
        return "at most 64 shapes";
    shapes->texts[shapes->count++] = text;
    return NULL;
}

static const char *read_channels(const char *text, void *field)
{
    channel_values *channels = field;
    for (size_t count = 1; count <= 3; count++) {
        char *end;
        const float value = strtof(text, &end);
        if (end == text || !isfinite(value))
            break;
        for (size_t c = count - 1; c < 3; c++)
            channels->values[c] = value;
        channels->given = !*end && count != 2;
        if (*end != ',')
            break;
        text = end + 1;
    }
    return channels->given ? NULL : "one number, or three with commas between them";
}

typedef struct option_row {
    const char *name, *argument;
    char letter;
    int commands;
    reader *read;
    size_t offset;
    const char *help;
} option_row;

enum { LOADERS = RUN | BENCH | INSPECT | CHECK, FEEDERS = RUN | BENCH | CHECK, ALL = ~0, FIRST_ROW = 256 };

#define FIELD(name) offsetof(options, name)
static const option_row rows[] = {
    {"labels", "FILE", 0, RUN, read_text, FIELD(labels), "class names, one a line (default: the model's own)"},
    {"output", "DIR", 'o', RUN, read_text, FIELD(output), "write each output as .npy, and as .png if it is a picture"},
    {"top", "N", 0, RUN, read_count, FIELD(top), "how many classes to show (default: 5)"},
    {"threshold", "X", 0, RUN, read_amount, FIELD(threshold), "the lowest score of a box to show (default: 0.5)"},
    {"profile", NULL, 0, BENCH, read_flag, FIELD(profile), "time each step"},
    {"trace", "FILE", 0, BENCH, read_text, FIELD(trace), "write one run's steps as a trace for Perfetto"},
    {"seconds", "X", 0, BENCH, read_amount, FIELD(seconds), "how long to go on (default: 1)"},
    {"runs", "N", 0, BENCH, read_count, FIELD(runs), "time this many runs instead"},
    {"dot", NULL, 0, INSPECT, read_flag, FIELD(dot), "print the graph before and after the passes, for Graphviz"},
    {"tolerance", "X", 0, CHECK, read_amount, FIELD(tolerance),
     "for floats, as a share of the largest (default: 1e-4)"},
    {"mean", "X[,X,X]", 0, FEEDERS, read_channels, FIELD(mean), "input = (pixel - mean) / std, for pixels of 0 to 255"},
    {"std", "X[,X,X]", 0, FEEDERS, read_channels, FIELD(std), "see --mean (default for both: the model's own)"},
    {"shape", "[NAME=]AxB", 0, LOADERS, read_shape, FIELD(shapes), "an input's shape; may be repeated"},
    {"signature", "NAME", 0, LOADERS, read_text, FIELD(signature), "use this signature of the model"},
    {"device", "D", 0, LOADERS | DEMO, read_text, FIELD(device), "cpu (the default), opencl or opencl:N"},
    {"threads", "N", 0, LOADERS | DEMO, read_count, FIELD(threads), "(default: the CPUs that the process may use)"},
    {"fast-math", NULL, 0, LOADERS, read_flag, FIELD(fast_math), "allow products in lower precision"},
    {"no-optimize", NULL, 0, LOADERS, read_flag, FIELD(unoptimized), "run each operator as it stands"},
    {"json", NULL, 0, LOADERS | DEVICES, read_flag, FIELD(json), "print JSON"},
    {"help", NULL, 'h', ALL, read_flag, FIELD(help), "print this help"},
};

static const option_row *row_for(int code)
{
    for (size_t i = 0; i < COUNT(rows); i++)
        if (code == FIRST_ROW + (int)i || code == rows[i].letter)
            return &rows[i];
    return NULL;
}

bool parse_options(int command, int argc, char **argv, options *result, tg_error *error)
{
    struct option known[COUNT(rows) + 1] = {0};
    for (size_t i = 0; i < COUNT(rows); i++)
        known[i] = (struct option){rows[i].name, rows[i].argument != NULL, NULL, FIRST_ROW + (int)i};
    *result = (options){.top = 5, .threshold = 0.5, .seconds = 1, .tolerance = 1e-4, .std.values = {1, 1, 1}};

    for (int code; (code = getopt_long(argc, argv, ":o:h", known, NULL)) != -1;) {
        const option_row *row = row_for(code);
        if (code == ':')
            return FAIL(error, "%s needs a value", argv[optind - 1]);
        if (!row && optopt > 0 && optopt < FIRST_ROW)
            return FAIL(error, "-%c is not an option", optopt);
        if (!row)
            return FAIL(error, "%s is not an option", argv[optind - 1]);
        if (!(row->commands & command))
            return FAIL(error, "%s does not take --%s", argv[0], row->name);
        const char *expected = row->read(optarg, (char *)result + row->offset);
        if (expected)
            return FAIL(error, "--%s is \"%s\"; expected %s", row->name, optarg, expected);
    }
    if (optind < argc) {
        result->model = argv[optind];
        result->inputs = argv + optind + 1;
        result->input_count = (size_t)(argc - optind - 1);
    }
    return true;
}

void print_options(int command)
{
    for (const option_row *row = rows; row < rows + COUNT(rows); row++) {
        if (!(row->commands & command))
            continue;
        OWNED char *usage = format("--%s %s", row->name, row->argument ? row->argument : "");
        printf(row->letter ? "  -%c, " : "      ", row->letter);
        printf("%-20s %s\n", usage, row->help);
    }
}
