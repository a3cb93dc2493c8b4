/* The command line: its commands and their options. */
#ifndef TEGULA_CLI_OPTIONS_H
#define TEGULA_CLI_OPTIONS_H

#include "support.h"

/* Shapes chosen for inputs, each as "[NAME=]1x3x320x320". */
typedef struct shape_list {
    const char *texts[64];
    size_t count;
} shape_list;

/* A number for each of red, green and blue. */
typedef struct channel_values {
    float values[3];
    bool given;
} channel_values;

typedef struct options {
    const char *model;
    char *const *inputs;
    size_t input_count;

    const char *device, *signature, *labels, *output, *trace;
    int32_t threads, top, runs;
    double seconds, threshold, tolerance;
    shape_list shapes;
    channel_values mean, std;
    bool json, profile, dot, unoptimized, fast_math, help;
} options;

/* The commands, as bits, so that an option can list those that take it. */
enum { RUN = 1, BENCH = 2, INSPECT = 4, CHECK = 8, DEVICES = 16, DEMO = 32 };

/* Reads the options of one command; argv[0] is its name. All that is not an option goes to `model` and `inputs`. */
bool parse_options(int command, int argc, char **argv, options *result, tg_error *error);
void print_options(int command);

/* Each command prints its results, and leaves it to `main` to print its error. */
bool run_command(const options *o, tg_error *error);
bool bench_command(const options *o, tg_error *error);
bool inspect_command(const options *o, tg_error *error);
bool check_command(const options *o, tg_error *error);
bool devices_command(const options *o, tg_error *error);
bool demo_command(const options *o, tg_error *error);

#endif
