#include "exercise.h"

#include <stdlib.h>

#include "tensor/info.h"

enum { MOST_MEMORY = 32 << 20, MOST_INPUT_BYTES = 1 << 20, MOST_SIGNATURES = 4 };

static ledger book;

static void run_in_turn(void *user, void (*task)(void *argument, int32_t index), void *argument, int32_t count)
{
    (void)user;
    for (int32_t i = 0; i < count; i++)
        task(argument, i);
}

tg_context *open_context(uint64_t seed)
{
    book = (ledger){.cap = MOST_MEMORY};
    tg_context *context;
    const tg_context_options options = {
        .threads = 1 + (int32_t)(seed % 3), .allocator = ledger_allocator(&book), .scheduler = {.run = run_in_turn}};
    if (tg_context_create(&options, &context, NULL))
        abort();
    if (seed % 7 == 0)
        book.fail_at = book.calls + 1 + (long)((seed >> 8) % (16U << (seed >> 32) % 7));
    return context;
}

void close_context(tg_context *context)
{
    tg_context_destroy(context);
    if (book.live != 0)
        abort();
}

void touch(const tg_tensor_info *info, const void *data)
{
    volatile uint64_t digest = tg_hash(data, tg_tensor_bytes(info));
    (void)digest;
}

static uint64_t next(uint64_t *seed)
{
    return *seed = tg_hash(seed, sizeof *seed);
}

/* Mostly small whole numbers, which pass for indices and sizes; now and then any bits at all. */
static bool make_input(const tg_port *port, uint64_t *seed, tg_tensor_info *info, tg_tensor *tensor)
{
    *info = port->info;
    if (info->rank == TG_ANY_RANK)
        *info = tg_shaped(*info, 2, (int64_t[]){2, 3});
    for (int32_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] == TG_ANY_SIZE)
            info->shape[axis] = (int64_t)(next(seed) % 4 ? 1 + next(seed) % 17 : next(seed) % 2);
    const size_t size = tg_tensor_bytes(info);
    uint8_t *data = size <= MOST_INPUT_BYTES && tg_info_check(info, NULL) == TG_OK ? calloc(size + !size, 1) : NULL;
    *tensor = (tg_tensor){data, info, NULL};
    const bool wild = info->type != TG_BOOL && (next(seed) % 4 == 0 || info->type == TG_COMPLEX64);
    for (size_t i = 0; data && wild && i < size && i < 4096; i++)
        data[i] = (uint8_t)next(seed);
    for (int64_t i = 0; data && !wild && i < tg_min(tg_tensor_elements(info), 1024); i++)
        tg_write_integer(info->type, data, i, (int64_t)(next(seed) % (info->type == TG_BOOL ? 2 : 4)));
    return data;
}

static void run_signature(tg_session *session, const tg_signature *signature, uint64_t *seed)
{
    tg_error error;
    tg_tensor *inputs = calloc(signature->input_count + 1, sizeof *inputs);
    tg_tensor_info *infos = calloc(signature->input_count + 1, sizeof *infos);
    bool ready = signature->input_count <= 64;
    for (size_t i = 0; i < signature->input_count && ready; i++)
        ready = make_input(&signature->inputs[i], seed, &infos[i], &inputs[i]);
    if (ready && tg_session_run(session, inputs, NULL, &error) == TG_OK)
        for (size_t i = 0; i < signature->output_count; i++)
            touch(tg_session_output(session, i).info, tg_session_output(session, i).data);
    for (size_t i = 0; i < signature->input_count; i++)
        free(inputs[i].data);
    free(inputs);
    free(infos);
}

void exercise(tg_model *model, uint64_t seed)
{
    size_t count;
    const tg_metadata *metadata = tg_model_metadata(model, &count);
    for (size_t i = 0; i < count; i++)
        touch(&SHAPED(TG_U8, (int64_t)metadata[i].size), metadata[i].data);
    const tg_signature *signatures = tg_model_signatures(model, &count);
    tg_session *session;
    if (tg_session_create(model, &session, NULL) == TG_OK) {
        tg_session_set_timeout(session, 0.05); /* so a run that ignores it is a finding */
        for (size_t i = 0; i < count && i < MOST_SIGNATURES; i++)
            if (tg_session_select(session, i, NULL) == TG_OK)
                run_signature(session, &signatures[i], &seed);
    }
    tg_session_destroy(session);
    tg_model_destroy(model);
}
