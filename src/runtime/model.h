#ifndef TG_RUNTIME_MODEL_H
#define TG_RUNTIME_MODEL_H

#include "formats/formats.h"
#include "runtime/context.h"
#include "runtime/plan.h"

/* From this size on, memory matters more than keeping the file as it was. */
enum { TG_LARGE_MODEL = 8 << 20 };

struct tg_model {
    atomic_size_t references; /* the caller's, and one for each session */
    tg_context *context;

    /* These do not change once the model is made. */
    tg_model_options options;
    tg_module module;
    tg_signature *signatures; /* one for each of the module's entries */
    tg_variable *variables;   /* as the initializer left them */
    size_t variable_count;
    int64_t loaded_size;  /* the bytes of its graphs and constants */
    tg_plan **only_plans; /* pinned, for each signature; or NULL */
    bool sealed;          /* whether raw weights are gone, so that it can make no others */
    size_t plan_limit;    /* on the memory of one plan, and again on all that plans share */

    /* One thread plans at a time, while others go on running the plans that there are. */
    tg_lock planning;
    tg_region region; /* holds all of the above, and the two caches */
    tg_memo memo;
    tg_cache weights;
    tg_key recipe;
    bool plan_was_too_large; /* the latest */

    tg_plan_cache plans;
};

/* Whether a signature can be planned before a run has given any shapes. */
bool tg_model_is_static(const tg_model *model, size_t signature);

/* Drops the raw weights of a session's new model, if it can do without them. */
tg_status tg_model_seal(tg_session *session, tg_error *error);

#endif
