/* Classifies a photo with a uint8 model: classify MODEL <PIXELS. The pixels are raw RGB, at the model's size. */
#include <stdio.h>
#include <stdlib.h>
#include <tegula/tegula.h>

int main(int argc, char **argv)
{
    tg_error error = {.message = "usage: classify MODEL <PIXELS"};
    tg_context *context = NULL;
    tg_model *model = NULL;
    tg_session *session = NULL;
    bool ok = argc == 2 && !tg_context_create(NULL, &context, &error) &&
              !tg_model_load(context, argv[1], NULL, &model, &error) && !tg_session_create(model, &session, &error);
    const size_t size = ok ? tg_tensor_bytes(&tg_model_inputs(model, NULL)->info) : 1;
    const tg_tensor input = {.data = malloc(size)};
    ok = ok && input.data && fread(input.data, size, 1, stdin) && !tg_session_run(session, &input, NULL, &error);
    if (ok) {
        const tg_tensor output = tg_session_output(session, 0);
        const uint8_t *scores = output.data;
        int best = 0;
        for (int i = 1; i < tg_tensor_elements(output.info); i++)
            best = scores[i] > scores[best] ? i : best;
        printf("class %d\n", best);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    free(input.data);
    tg_session_destroy(session);
    tg_model_destroy(model);
    tg_context_destroy(context);
    return !ok;
}
