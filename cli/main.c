/* The command-line tool. It exits with 0 for success, 1 for a failure and 2 for wrong usage. */
#include "options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

typedef struct command {
    const char *name, *arguments;
    int bit;
    size_t least, most; /* arguments */
    bool (*execute)(const options *o, tg_error *error);
    const char *summary;
} command;

static const command commands[] = {
    {"run", "MODEL INPUT...", RUN, 1, SIZE_MAX, run_command, "Run a model on images, .npy files or a folder of them"},
    {"bench", "MODEL [INPUT...]", BENCH, 1, SIZE_MAX, bench_command, "Time a model"},
    {"inspect", "MODEL", INSPECT, 1, 1, inspect_command, "Show a model's inputs, outputs, operators and memory"},
    {"check", "MODEL [INPUT...]", CHECK, 1, SIZE_MAX, check_command, "Compare the tuned path with the portable one"},
    {"devices", "", DEVICES, 0, 0, devices_command, "List the devices"},
    {"demo", "", DEMO, 0, 0, demo_command, "Classify a few built-in images"},
};

static void print_commands(FILE *stream)
{
    fputs("Tegula runs .tflite and .onnx models.\n\n", stream);
    for (const command *c = commands; c < commands + COUNT(commands); c++)
        fprintf(stream, "  tegula %-7s %-17s %s\n", c->name, c->arguments, c->summary);
    fputs("\n\"tegula COMMAND --help\" lists a command's options; \"tegula --version\" gives the version.\n", stream);
}

static bool read_arguments(const command *c, int argc, char **argv, options *o, tg_error *error)
{
    if (!parse_options(c->bit, argc, argv, o, error))
        return false;
    const size_t count = o->model ? 1 + o->input_count : 0;
    return o->help || (count >= c->least && count <= c->most) ||
           FAIL(error, "usage: tegula %s %s", c->name, c->arguments);
}

static int execute(const command *c, int argc, char **argv)
{
    options o;
    tg_error error;
    if (!read_arguments(c, argc, argv, &o, &error)) {
        fprintf(stderr, "tegula: %s\nSee \"tegula %s --help\".\n", error.message, c->name);
        return EXIT_USAGE;
    }
    if (o.help) {
        printf("tegula %s %s\n%s.\n\n", c->name, c->arguments, c->summary);
        print_options(c->bit);
        return EXIT_SUCCESS;
    }
    bool succeeded = c->execute(&o, &error);
    if (fflush(stdout) != 0 || ferror(stdout))
        succeeded = FAIL(&error, "cannot write the results: %s", strerror(errno));
    if (!succeeded)
        fprintf(stderr, "tegula: %s\n", error.message);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (const command *c = commands; c < commands + COUNT(commands); c++)
        if (strcmp(word, c->name) == 0)
            return execute(c, argc - 1, argv + 1);
    if (strcmp(word, "--version") == 0) {
        printf("tegula %s\n", tg_version());
        return EXIT_SUCCESS;
    }
    const bool asked = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    if (!asked && *word)
        fprintf(stderr, "tegula: there is no command \"%s\"\n\n", word);
    print_commands(asked ? stdout : stderr);
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
