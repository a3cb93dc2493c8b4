/* A session's variables: resetting, saving and restoring them. */
#include <string.h>

#include "runtime/session.h"

/* Saved state is a header and then, for each variable, a record and its data; all in this machine's byte order. */
typedef struct saved_header {
    char magic[8];
    uint64_t variable_count;
} saved_header;

typedef struct saved_record {
    int64_t shape[TG_MAX_RANK];
    int32_t type, layout, rank; /* no type if it has no value */
    int32_t per_channel;        /* whether it has the scales of its initial value */
    float scale;
    int32_t zero_point;
} saved_record;

static const char magic[8] = "TGSTATE1";

/* Gives variable `index` its new value in `block`, or leaves that NULL. */
typedef tg_status value_maker(tg_session *session, size_t index, void *argument, tg_block **block, tg_error *error);

/* Replaces every variable or none. */
static tg_status replace_all(tg_session *session, value_maker *make, void *argument, tg_error *error)
{
    const size_t count = session->model->variable_count;
    if (count == 0)
        return TG_OK;
    tg_block *list;
    TG_TRY(tg_block_list(&session->pool, count, &list, error));
    tg_block **values = list->data;
    tg_status status = TG_OK;
    for (size_t i = 0; i < count && status == TG_OK; i++)
        status = make(session, i, argument, &values[i], error);
    for (size_t i = 0; i < count && status == TG_OK; i++)
        tg_block_assign(&session->pool, &session->state[i], values[i]);
    tg_block_release_list(&session->pool, list);
    return status;
}

static void fill_with_real_zeros(const tg_tensor_info *info, void *data)
{
    const tg_quantization *quant = &info->quant;
    memset(data, 0, tg_tensor_bytes(info));
    if (!quant->zero_point && !quant->zero_points)
        return;
    int64_t inner = 1;
    for (int32_t axis = quant->axis + 1; quant->zero_points && axis < info->rank; axis++)
        inner *= info->shape[axis];
    for (int64_t i = 0, count = tg_tensor_elements(info); i < count; i++)
        tg_write_integer(info->type, data, i,
                         tg_zero_point_at(info, quant->zero_points ? i / inner % info->shape[quant->axis] : 0));
}

static tg_status make_initial(tg_session *session, size_t index, void *argument, tg_block **block, tg_error *error)
{
    (void)argument;
    const tg_variable *variable = &session->model->variables[index];
    if (!tg_info_is_complete(&variable->info))
        return TG_OK;
    if (variable->initial)
        return tg_block_copy(&session->pool, &variable->info, variable->initial, block, error);
    TG_TRY(tg_block_new(&session->pool, &variable->info, block, error));
    fill_with_real_zeros(&variable->info, (*block)->data);
    return TG_OK;
}

tg_status tg_session_reset(tg_session *session, tg_error *error)
{
    TG_REQUIRE(session, "the session is NULL");
    return replace_all(session, make_initial, NULL, error);
}

size_t tg_session_state_size(const tg_session *session)
{
    size_t size = sizeof(saved_header);
    for (size_t i = 0; i < session->model->variable_count; i++)
        size += sizeof(saved_record) + (session->state[i] ? tg_tensor_bytes(&session->state[i]->info) : 0);
    return size;
}

static void put(char **next, const void *bytes, size_t size)
{
    memcpy(*next, bytes, size);
    *next += size;
}

tg_status tg_session_save_state(const tg_session *session, void *bytes, size_t size, tg_error *error)
{
    TG_REQUIRE(session && bytes, "the session or the place for its state is NULL");
    TG_REQUIRE(size >= tg_session_state_size(session), "the state has %zu bytes, but there is room for %zu",
               tg_session_state_size(session), size);
    char *next = bytes;
    saved_header header = {.variable_count = session->model->variable_count};
    memcpy(header.magic, magic, sizeof magic);
    put(&next, &header, sizeof header);
    for (size_t i = 0; i < header.variable_count; i++) {
        const tg_variable *variable = &session->model->variables[i];
        const tg_block *value = session->state[i];
        const tg_tensor_info info = value ? value->info : (tg_tensor_info){0};
        TG_SUPPORT(!info.quant.scales || tg_same_quantization(&info, &variable->info),
                   "variable \"%s\" has changed its per-channel scales, which cannot be saved", variable->name);
        saved_record record = {{0},
                               (int32_t)info.type,
                               (int32_t)info.layout,
                               info.rank,
                               info.quant.scales != NULL,
                               info.quant.scale,
                               info.quant.zero_point};
        memcpy(record.shape, info.shape, (size_t)info.rank * sizeof *info.shape);
        put(&next, &record, sizeof record);
        if (value)
            put(&next, value->data, tg_tensor_bytes(&info));
    }
    return TG_OK;
}

typedef struct cursor {
    const char *next;
    size_t left;
} cursor;

static tg_status skip(cursor *at, size_t size, const void **bytes, tg_error *error)
{
    TG_REQUIRE(size <= at->left, "the saved state is cut short");
    *bytes = at->next;
    *at = (cursor){at->next + size, at->left - size};
    return TG_OK;
}

static tg_status describe_saved(const saved_record *record, const tg_variable *variable, tg_tensor_info *info,
                                tg_error *error)
{
    *info = (tg_tensor_info){(tg_type)record->type, (tg_layout)record->layout, record->rank,
                             .quant = {.scale = record->scale, .zero_point = record->zero_point}};
    memcpy(info->shape, record->shape, sizeof info->shape);
    if (record->per_channel && tg_same_shape(info, &variable->info))
        info->quant = variable->info.quant;
    TG_REQUIRE(tg_info_check(info, NULL) == TG_OK && tg_shape_is_known(info) &&
                   !record->per_channel == !info->quant.scales,
               "the saved state of variable \"%s\" is damaged", variable->name);
    TG_REQUIRE(variable->info.type == TG_NO_TYPE || variable->info.type == info->type,
               "variable \"%s\" is %s, but was saved as %s", variable->name, tg_type_name(variable->info.type),
               tg_type_name(info->type));
    return TG_OK;
}

static tg_status make_saved(tg_session *session, size_t index, void *argument, tg_block **block, tg_error *error)
{
    cursor *at = argument;
    const void *bytes;
    saved_record record;
    TG_TRY(skip(at, sizeof record, &bytes, error));
    memcpy(&record, bytes, sizeof record);
    if (record.type != TG_NO_TYPE) {
        tg_tensor_info info;
        TG_TRY(describe_saved(&record, &session->model->variables[index], &info, error));
        TG_TRY(skip(at, tg_tensor_bytes(&info), &bytes, error));
        TG_TRY(tg_block_copy(&session->pool, &info, bytes, block, error));
    }
    return TG_OK;
}

tg_status tg_session_restore_state(tg_session *session, const void *bytes, size_t size, tg_error *error)
{
    TG_REQUIRE(session && bytes, "the session or the saved state is NULL");
    saved_header header;
    TG_REQUIRE(size >= sizeof header && memcmp(bytes, magic, sizeof magic) == 0, "the bytes are not a saved state");
    memcpy(&header, bytes, sizeof header);
    TG_REQUIRE(header.variable_count == session->model->variable_count,
               "the saved state has %" PRIu64 " variables, but the model has %zu", header.variable_count,
               session->model->variable_count);
    cursor at = {(const char *)bytes + sizeof header, size - sizeof header};
    return replace_all(session, make_saved, &at, error);
}
