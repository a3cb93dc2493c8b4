/* tegula demo. tools/train_demo_model.py makes the model and the images, which the build turns into arrays. */
#include "engine.h"
#include "pixels.h"

#include <string.h>

extern const uint8_t demo_classifier[], demo_images[];
extern const size_t demo_classifier_size, demo_images_size;

enum { SIDE = 28, ACROSS = 3, SHOWN = 6 };

/* The images are the test set's first of each class, one below the other in this order. */
static const char *const classes[] = {"T-shirt", "trousers", "pullover", "dress", "coat",
                                      "sandal",  "shirt",    "sneaker",  "bag",   "ankle boot"};

typedef struct answer {
    size_t index;
    double score, seconds;
} answer;

static image image_at(const image *strip, size_t index)
{
    return (image){SIDE, SIDE, strip->pixels + index * SIDE * SIDE};
}

static bool classify(const engine *e, image picture, answer *result, tg_error *error)
{
    SCOPED(free_array) array input = {0};
    if (!image_to_array(&picture, e->ports.inputs->info, &(scaling){0}, &input, error))
        return false;
    const tg_tensor tensor = {.data = input.data};
    const double start = now();
    if (tg_session_run(e->session, &tensor, NULL, error) != TG_OK)
        return false;
    *result = (answer){.seconds = now() - start};
    const array scores = output_of(e, 0);
    for (size_t c = 0; c < COUNT(classes); c++)
        if (real_at(&scores, (int64_t)c) > result->score)
            *result = (answer){c, real_at(&scores, (int64_t)c), result->seconds};
    return true;
}

/* A character is twice as tall as it is wide, so it stands for two rows. */
static void print_row(image picture, int y)
{
    static const char shades[] = " .:-=+*#%@";
    for (int x = 1; x < SIDE - 1; x++)
        putchar(shades[(*pixel_at(&picture, x, y) + *pixel_at(&picture, x, y + 1)) * (int)strlen(shades) / 511]);
}

static void print_images(const image *strip, const answer *answers)
{
    static const size_t shown[SHOWN / ACROSS][ACROSS] = {{0, 1, 3}, {7, 8, 9}};
    for (size_t row = 0; row < COUNT(shown); row++) {
        for (int y = 0; y < SIDE; y += 2) {
            for (size_t i = 0; i < ACROSS; i++)
                print_row(image_at(strip, shown[row][i]), y);
            putchar('\n');
        }
        for (size_t i = 0; i < ACROSS; i++)
            printf("%*s%-*s", 8, "", SIDE - 10, classes[answers[shown[row][i]].index]);
        puts("\n");
    }
}

bool demo_command(const options *o, tg_error *error)
{
    options named = *o;
    named.model = "An int8 classifier";
    SCOPED(close_engine) engine e = {.built_in = {(uint8_t *)demo_classifier, demo_classifier_size}};
    SCOPED(free_image) image strip = {0};
    if (!open_engine(&e, &named, error) || tg_session_prepare(e.session, NULL, error) != TG_OK ||
        !decode_image((bytes){(uint8_t *)demo_images, demo_images_size}, &strip, error))
        return false;
    answer answers[COUNT(classes)];
    for (size_t i = 0; i < COUNT(classes); i++)
        if (!classify(&e, image_at(&strip, i), &answers[i], error))
            return false;

    print_images(&strip, answers);
    print_engine(&e);
    printf("\n  %-12s %-12s %6s %9s\n", "image", "answer", "score", "time");
    size_t right = 0;
    for (size_t i = 0; i < COUNT(classes); i++) {
        printf("  %-12s %-12s %6.3f %6.1f us\n", classes[i], classes[answers[i].index], answers[i].score,
               1e6 * answers[i].seconds);
        right += answers[i].index == i;
    }
    printf("\n%zu of %zu right. The images are from Fashion-MNIST, (c) 2017 Zalando SE, under the MIT licence.\n"
           "Next: tegula run MODEL PHOTO, or tegula --help\n",
           right, COUNT(classes));
    return true;
}
