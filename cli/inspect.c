/* tegula inspect. */
#include "dot.h"
#include "feed.h"

#include <string.h>

static json_t *ports_to_json(const tg_port *ports, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, info_to_json(ports[i].name, &ports[i].info));
    return list;
}

static void count_one(json_t *counts, const char *key)
{
    json_object_set_new(counts, key, json_integer(json_integer_value(json_object_get(counts, key)) + 1));
}

static bool add_graph(const engine *e, json_t *report, tg_error *error)
{
    tg_listing listing;
    if (tg_session_list(e->session, NULL, TG_STAGE_LOADED, &listing, error) != TG_OK)
        return false;
    json_t *operators = json_object(), *signatures = json_array(), *metadata = json_array();
    for (size_t i = 0; i < listing.node_count; i++)
        count_one(operators, listing.nodes[i].operator_name);
    json_int_t constant_bytes = 0;
    for (size_t i = 0; i < listing.value_count; i++)
        constant_bytes += listing.values[i].constant ? (json_int_t)tg_tensor_bytes(&listing.values[i].info) : 0;
    size_t count;
    const tg_signature *signature = tg_model_signatures(e->model, &count);
    for (size_t i = 1; i < count; i++)
        json_array_append_new(signatures, json_text(signature[i].name));
    const tg_metadata *entries = tg_model_metadata(e->model, &count);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(metadata, json_text(entries[i].name));

    json_object_update_new(
        report, json_pack("{so so so so so sI}", "inputs", ports_to_json(e->ports.inputs, e->ports.input_count),
                          "outputs", ports_to_json(e->ports.outputs, e->ports.output_count), "signatures", signatures,
                          "metadata", metadata, "operators", operators, "constant_bytes", constant_bytes));
    return true;
}

static bool add_plan(const engine *e, const feed *f, json_t *report, tg_error *error)
{
    json_t *steps = tg_session_prepare(e->session, f->tensors, error) == TG_OK ? steps_to_json(e, error) : NULL;
    if (!steps)
        return false;
    json_int_t multiply_adds = 0;
    for (size_t i = 0; i < json_array_size(steps); i++)
        multiply_adds += json_integer_value(json_object_get(json_array_get(steps, i), "multiply_adds"));
    json_object_update_new(report, json_pack("{sI sI so}", "arena_bytes", (json_int_t)tg_session_arena_size(e->session),
                                             "multiply_adds", multiply_adds, "steps", steps));
    return true;
}

static void print_ports(const char *title, const tg_port *ports, size_t count)
{
    printf("\n%s\n", title);
    for (const tg_port *port = ports; port < ports + count; port++) {
        const tg_quantization *quant = &port->info.quant;
        printf("  %s: %s", port->name, describe_info(&port->info).text);
        if (quant->scales)
            printf(", a scale for each index of axis %d", quant->axis);
        else if (quant->scale != 0)
            printf(", scale %.9g, zero point %d", quant->scale, quant->zero_point);
        putchar('\n');
    }
}

static void print_names(const char *title, const json_t *names)
{
    if (json_array_size(names))
        printf("\n%s\n", title);
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("  %s\n", json_string_value(json_array_get(names, i)));
}

static void print_counts(const char *title, json_t *counts)
{
    printf("\n%s\n", title);
    const char *key;
    const json_t *count;
    json_object_foreach(counts, key, count) printf("  %5.0f  %s\n", json_number_value(count), key);
}

static void print_plan(const json_t *report)
{
    json_auto_t *kernels = json_object();
    size_t i;
    const json_t *step;
    json_array_foreach(json_object_get(report, "steps"), i, step)
    {
        OWNED char *key = format("%s on %s", text_in(step, "kernel"), text_in(step, "device"));
        count_one(kernels, key);
    }
    print_counts("Steps", kernels);
    printf("\nWork\n  %.0f multiply-adds\n", number_in(report, "multiply_adds"));
    printf("\nMemory\n  %10.0f bytes of constants\n  %10.0f bytes of arena for each session\n",
           number_in(report, "constant_bytes"), number_in(report, "arena_bytes"));
}

static void print_report(const engine *e, const json_t *report)
{
    print_engine(e);
    print_ports("Inputs", e->ports.inputs, e->ports.input_count);
    print_ports("Outputs", e->ports.outputs, e->ports.output_count);
    print_names("Signatures", json_object_get(report, "signatures"));
    print_names("Metadata", json_object_get(report, "metadata"));
    print_counts("Operators", json_object_get(report, "operators"));
    if (json_object_get(report, "steps"))
        print_plan(report);
    else
        printf("\nSteps and memory are not known: %s\n", text_in(report, "unplanned"));
}

static bool has_fixed_inputs(const engine *e)
{
    for (size_t i = 0; i < e->ports.input_count; i++)
        if (tg_tensor_elements(&e->ports.inputs[i].info) == 0)
            return false;
    return true;
}

bool inspect_command(const options *o, tg_error *error)
{
    SCOPED(close_engine) engine e = {0};
    SCOPED(free_feed) feed f = {0};
    if (!open_engine(&e, o, error))
        return false;
    if (o->dot)
        return make_feed(&e, &f, error) && print_dot(e.session, f.tensors, error);
    json_auto_t *report = engine_to_json(&e);
    if (!add_graph(&e, report, error))
        return false;
    /* Where the shapes were the tool's own guess, a failure to plan for them is no fault of the model. */
    const bool planned = make_feed(&e, &f, error) && add_plan(&e, &f, report, error);
    const bool guessed = !o->shapes.count && !has_fixed_inputs(&e);
    if (!planned)
        json_object_set_new(report, "unplanned", json_text(error->message));
    if (o->json)
        print_json(report);
    else
        print_report(&e, report);
    return planned || (guessed && error->status == TG_INVALID);
}
