/* tegula devices. */
#include "options.h"

static bool add_cpu(json_t *devices, tg_error *error)
{
    tg_context *context;
    if (tg_context_create(NULL, &context, error) != TG_OK)
        return false;
    OWNED char *name = format("%s, %d threads", tg_context_isa(context), tg_context_threads(context));
    json_array_append_new(devices, json_pack("{ss ss ss si}", "device", "cpu", "name", name, "isa",
                                             tg_context_isa(context), "threads", tg_context_threads(context)));
    tg_context_destroy(context);
    return true;
}

bool devices_command(const options *o, tg_error *error)
{
    json_auto_t *devices = json_array();
    if (!add_cpu(devices, error))
        return false;
    if (o->json)
        print_json(devices);
    for (size_t i = 0; !o->json && i < json_array_size(devices); i++)
        printf("%-9s %s\n", text_in(json_array_get(devices, i), "device"), text_in(json_array_get(devices, i), "name"));
    return true;
}
