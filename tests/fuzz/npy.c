/* A .npy file, through the command-line tool's reader and then as the input of an operator. */
#include "npy.h"
#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tg_error error;
    array input;
    if (!parse_npy((bytes){(void *)data, size}, &input, &error))
        return 0;
    tg_context *context = open_context(tg_hash(data, size));
    tg_model *model;
    tg_session *session = NULL;
    if (tg_op_configure(context, tg_transpose(NULL), &input.info, NULL, 1, &UNDESCRIBED, 1, &model, &error) == TG_OK &&
        tg_session_create(model, &session, &error) == TG_OK &&
        tg_session_run(session, &(tg_tensor){.data = input.data}, NULL, &error) == TG_OK)
        touch(tg_session_output(session, 0).info, tg_session_output(session, 0).data);
    tg_session_destroy(session);
    tg_model_destroy(model);
    close_context(context);
    free_array(&input);
    return 0;
}
