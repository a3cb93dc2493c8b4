#ifndef TG_RUNTIME_MODEL_H
#define TG_RUNTIME_MODEL_H

#include "formats/formats.h"
#include "runtime/context.h"
#include "runtime/plan.h"

struct tg_model {
    atomic_size_t references; /* the caller's, and one for each session */
    tg_context *context;

    /* These do not change once the model is made. */
    tg_model_options options;
    tg_module module;
    tg_signature *signatures; /* one for each of the module's entries */
    tg_variable *variables;   /* as the initializer left them */
    size_t variable_count;
    size_t plan_limit; /* on the memory of one plan, and again on all that plans share */

    /* One thread plans at a time, while others go on running the plans that there are. */
    pthread_mutex_t planning;
    tg_region region; /* holds all of the above, and the two caches */
    tg_memo memo;
    tg_cache weights;
    tg_key recipe;

    tg_plan_cache plans;
};

#endif
