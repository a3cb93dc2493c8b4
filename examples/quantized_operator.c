/* One quantized operator through its whole life: validate, configure, run. */
#include <stdio.h>
#include <stdlib.h>

#include <tegula/tegula.h>

static void check(tg_status status, const tg_error *error)
{
    if (status != TG_OK) {
        (void)fprintf(stderr, "%s: %s\n", tg_status_name(status), error->message);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    /* A 3x3 image of one channel, and two 2x2 filters with a scale each: a mean and a slope. */
    uint8_t image[] = {128, 130, 132, 134, 136, 138, 140, 142, 144};
    const int8_t weights[] = {100, 100, 100, 100, -50, 50, -50, 50};
    const float weight_scales[] = {0.0025f, 0.02f};
    const tg_tensor_info inputs[] = {
        tg_shaped(tg_qasymm8(0.5f, 128), 4, (int64_t[]){1, 3, 3, 1}),
        tg_shaped(tg_qsymm8_per_channel(weight_scales, 0), 4, (int64_t[]){2, 2, 2, 1}),
    };
    const tg_conv_params params = {.padding_rule = TG_PADDING_GIVEN};

    /* We choose the output's quantization, and validation works out its shape. */
    tg_error error;
    tg_tensor_info output = tg_qasymm8(0.25f, 10);
    check(tg_op_validate(tg_conv(&params), inputs, 2, &output, 1, &error), &error);

    /* The weights are constant, so configuring packs them. */
    tg_context *context;
    tg_model *model;
    tg_session *session;
    const void *constants[] = {NULL, weights};
    check(tg_context_create(NULL, &context, &error), &error);
    check(tg_op_configure(context, tg_conv(&params), inputs, constants, 2, &output, 1, &model, &error), &error);
    check(tg_session_create(model, &session, &error), &error);

    uint8_t result[2 * 2 * 2];
    check(tg_session_run(session, &(tg_tensor){.data = image}, &(tg_tensor){.data = result}, &error), &error);
    for (int64_t i = 0; i < tg_tensor_elements(&output); i++)
        printf("%s%g", i ? " " : "", output.quant.scale * (float)(result[i] - output.quant.zero_point));
    printf("\n"); /* 2 2 3 2 5 2 6 2 */

    tg_session_destroy(session);
    tg_model_destroy(model);
    tg_context_destroy(context);
    return EXIT_SUCCESS;
}
