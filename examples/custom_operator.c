/* Runs a .tflite model that uses an operator of ours: custom_operator MODEL NUMBER... The model takes one list of
 * floats. "Repeat" gives each number several times, and its options are one byte that says how many. */
#include <stdio.h>
#include <stdlib.h>
#include <tegula/tegula.h>

enum { MOST_NUMBERS = 64 };

static tg_status describe(const tg_custom_call *call, tg_tensor_info *outputs, tg_error *error)
{
    if (call->input_count != 1 || call->output_count != 1 || call->inputs->type != TG_F32 || call->options_size != 1) {
        (void)snprintf(error->message, sizeof error->message, "it takes one float tensor and one byte of options");
        return TG_INVALID;
    }
    const int64_t times = *(const uint8_t *)call->options;
    *outputs = (tg_tensor_info){.type = TG_F32, .rank = 1, .shape = {tg_tensor_elements(call->inputs) * times}};
    return TG_OK;
}

static tg_status run(const tg_custom_call *call, const void *const *inputs, const tg_tensor_info *infos,
                     void *const *outputs, tg_error *error)
{
    (void)error;
    const int64_t times = *(const uint8_t *)call->options;
    for (int64_t i = 0; i < tg_tensor_elements(infos); i++)
        ((float *)outputs[0])[i] = ((const float *)inputs[0])[i / times];
    return TG_OK;
}

int main(int argc, char **argv)
{
    const tg_custom_op repeat = {.name = "Repeat", .describe = describe, .run = run};
    const tg_model_options options = {.custom_ops = &repeat, .custom_op_count = 1};
    float numbers[MOST_NUMBERS];
    for (int i = 2; i < argc && i < 2 + MOST_NUMBERS; i++)
        numbers[i - 2] = strtof(argv[i], NULL);
    const tg_tensor input = {numbers, &(tg_tensor_info){.type = TG_F32, .rank = 1, .shape = {argc - 2}}, NULL};

    tg_error error = {.message = "usage: custom_operator MODEL NUMBER..."};
    tg_context *context = NULL;
    tg_model *model = NULL;
    tg_session *session = NULL;
    const bool ok = argc > 2 && argc <= 2 + MOST_NUMBERS && !tg_context_create(NULL, &context, &error) &&
                    !tg_model_load(context, argv[1], &options, &model, &error) &&
                    !tg_session_create(model, &session, &error) && !tg_session_run(session, &input, NULL, &error);
    if (ok) {
        const tg_tensor output = tg_session_output(session, 0);
        for (int64_t i = 0; i < tg_tensor_elements(output.info); i++)
            printf("%g\n", ((const float *)output.data)[i]);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    tg_session_destroy(session);
    tg_model_destroy(model);
    tg_context_destroy(context);
    return !ok;
}
