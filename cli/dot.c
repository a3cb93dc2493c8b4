#include "dot.h"

#include "array.h"

enum { LONGEST_NAME = 48 };

/* Inside a label, a backslash and an ampersand start escapes too. Long names keep their more telling end. */
static void print_escaped(const char *name)
{
    json_auto_t *valid = json_text(name);
    const char *text = json_string_value(valid);
    if (json_string_length(valid) > LONGEST_NAME) {
        text += json_string_length(valid) - LONGEST_NAME;
        while ((*text & 0xc0) == 0x80)
            text++;
        fputs("...", stdout);
    }
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            printf("\\%c", *text);
        else if (*text == '&')
            fputs("&amp;", stdout);
        else
            putchar((unsigned char)*text < ' ' ? ' ' : *text);
    }
}

static void print_box(const char *graph, char kind, size_t index, const char *title, const char *name)
{
    printf("    %s_%c%zu [shape=%s, label=\"", graph, kind, index, kind == 'n' ? "box" : "ellipse");
    print_escaped(title);
    fputs("\\n", stdout);
    print_escaped(name);
    fputs("\"];\n", stdout);
}

/* The box that makes a value. Constants have none, and are left out. */
typedef struct source {
    char kind;
    size_t index;
} source;

static void print_edge(const char *graph, const tg_listing *listing, const source *sources, tg_value value, source to)
{
    if (value == TG_NO_VALUE || !sources[value].kind)
        return;
    const tg_tensor_info *info = &listing->values[value].info;
    printf("    %s_%c%zu -> %s_%c%zu [label=\" %s\"];\n", graph, sources[value].kind, sources[value].index, graph,
           to.kind, to.index, info->type && info->rank != TG_ANY_RANK ? describe_info(info).text : "");
}

static void print_cluster(const char *graph, const tg_listing *listing)
{
    OWNED source *sources = allocate(listing->value_count, sizeof *sources);
    printf("  subgraph cluster_%s {\n    label=\"%s the passes\";\n", graph, graph);
    for (size_t i = 0; i < listing->input_count; i++) {
        sources[listing->inputs[i]] = (source){'i', i};
        print_box(graph, 'i', i, "input", listing->values[listing->inputs[i]].name);
    }
    for (size_t n = 0; n < listing->node_count; n++) {
        const tg_listed_node *node = &listing->nodes[n];
        print_box(graph, 'n', n, node->operator_name, node->name);
        for (size_t i = 0; i < node->input_count; i++)
            print_edge(graph, listing, sources, node->inputs[i], (source){'n', n});
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != TG_NO_VALUE)
                sources[node->outputs[i]] = (source){'n', n};
    }
    for (size_t i = 0; i < listing->output_count; i++) {
        print_box(graph, 'o', i, "output", listing->values[listing->outputs[i]].name);
        print_edge(graph, listing, sources, listing->outputs[i], (source){'o', i});
    }
    puts("  }");
}

bool print_dot(tg_session *session, const tg_tensor *inputs, tg_error *error)
{
    tg_listing listing;
    if (tg_session_prepare(session, inputs, error) != TG_OK ||
        tg_session_list(session, inputs, TG_STAGE_LOADED, &listing, error) != TG_OK)
        return false;
    puts("digraph model {\n  node [fontname=Helvetica, fontsize=10];\n  edge [fontname=Helvetica, fontsize=9];");
    print_cluster("before", &listing);
    if (tg_session_list(session, inputs, TG_STAGE_OPTIMIZED, &listing, error) != TG_OK)
        return false;
    print_cluster("after", &listing);
    puts("}");
    return true;
}
