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

static void add_opencl(json_t *devices)
{
    tg_opencl_device found[64];
    const size_t room = sizeof found / sizeof *found, count = tg_opencl_devices(found, room);
    for (size_t i = 0; i < count && i < room; i++) {
        const tg_opencl_device *d = &found[i];
        OWNED char *device = format("opencl:%zu", i);
        OWNED char *name = format("%s (%s, %s form, %lld compute units, %.1f GiB)%s", d->name, d->kind, d->form,
                                  (long long)d->compute_units, (double)d->memory_bytes / (1 << 30),
                                  d->is_default ? ", which \"opencl\" picks" : "");
        json_array_append_new(devices,
                              json_pack("{ss so so so ss ss sI sI sb}", "device", device, "name", json_text(name),
                                        "platform", json_text(d->platform), "driver", json_text(d->driver), "kind",
                                        d->kind, "form", d->form, "compute_units", (json_int_t)d->compute_units,
                                        "memory_bytes", (json_int_t)d->memory_bytes, "default", d->is_default));
    }
}

bool devices_command(const options *o, tg_error *error)
{
    json_auto_t *devices = json_array();
    if (!add_cpu(devices, error))
        return false;
    add_opencl(devices);
    if (o->json)
        print_json(devices);
    for (size_t i = 0; !o->json && i < json_array_size(devices); i++)
        printf("%-9s %s\n", text_in(json_array_get(devices, i), "device"), text_in(json_array_get(devices, i), "name"));
    return true;
}
