#include "labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INDEX = 1 << 24 };

static json_t *trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return start == end ? json_null() : json_stringn(start, (size_t)(end - start));
}

/* A blank line holds a class's place, except at the end. */
static bool split_lines(const char *text, json_t *lines, tg_error *error)
{
    while (*text) {
        const char *end = text + strcspn(text, "\r\n");
        if (json_array_append_new(lines, trimmed(text, end)) != 0)
            return FAIL(error, "line %zu is not UTF-8 text; save the labels as UTF-8", json_array_size(lines) + 1);
        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    }
    while (json_is_null(json_array_get(lines, json_array_size(lines) - 1)))
        json_array_remove(lines, json_array_size(lines) - 1);
    return json_array_size(lines) || FAIL(error, "there are no labels");
}

/* The name in a line such as "7 cock" or "7: cock"; NULL if the line has no index. */
static const char *after_index(const char *line, long *index)
{
    char *end;
    *index = strtol(line, &end, 10);
    static const char no_break_space[] = "\xc2\xa0";
    const char *name = end + strspn(end, " \t:,;");
    while (strncmp(name, no_break_space, 2) == 0)
        name += 2 + strspn(name + 2, " \t");
    return isdigit((unsigned char)*line) && *index < MAX_INDEX && name != end && *name ? name : NULL;
}

/* A spreadsheet puts quotes around a name that has a comma. */
static json_t *unquoted(const char *name)
{
    const size_t length = strlen(name);
    const bool quoted = length > 2 && name[0] == '"' && strchr(name + 1, '"') == name + length - 1;
    return quoted ? json_stringn(name + 1, length - 2) : json_string(name);
}

static bool has_indices(const json_t *lines)
{
    long index;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_string_value(json_array_get(lines, i));
        if (line && !after_index(line, &index))
            return false;
    }
    return true;
}

static bool place_by_index(const json_t *lines, json_t *names, tg_error *error)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_string_value(json_array_get(lines, i));
        if (!line)
            continue;
        long index;
        json_auto_t *name = unquoted(after_index(line, &index));
        while (json_array_size(names) <= (size_t)index)
            json_array_append_new(names, json_null());
        const json_t *earlier = json_array_get(names, (size_t)index);
        if (json_is_string(earlier) && !json_equal(earlier, name))
            return FAIL(error, "line %zu gives class %ld a second name", i + 1, index);
        json_array_set(names, (size_t)index, name);
    }
    return true;
}

bool parse_labels(bytes text, labels *result, tg_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    OWNED char *string = memcpy(allocate(text.size + 1, 1), text.data, text.size);
    if (strlen(string) != text.size)
        return FAIL(error, "this is not UTF-8 text, but perhaps UTF-16; save the labels as UTF-8");
    const size_t skipped = strncmp(string, byte_order_mark, 3) == 0 ? 3 : 0;
    json_auto_t *lines = json_array();
    if (!split_lines(string + skipped, lines, error))
        return false;
    result->indexed = has_indices(lines);
    result->names = result->indexed ? json_array() : json_incref(lines);
    return !result->indexed || place_by_index(lines, result->names, error);
}

void free_labels(labels *list)
{
    json_decref(list->names);
    list->names = NULL;
}

/* ImageNet's and COCO's names often come with a first line for the background, whether or not the model has that class.
 */
static bool starts_with_background(const labels *list)
{
    const char *first = json_string_value(json_array_get(list->names, 0));
    return first && (strcasecmp(first, "background") == 0 || strcmp(first, "???") == 0);
}

static bool has_spare_background(const labels *list, int64_t classes)
{
    return (int64_t)json_array_size(list->names) == classes + 1 && starts_with_background(list);
}

int64_t foreground_classes(const labels *list)
{
    return (int64_t)json_array_size(list->names) - starts_with_background(list);
}

bool labels_fit(const labels *list, int64_t classes)
{
    const int64_t count = (int64_t)json_array_size(list->names);
    return list->names &&
           (count == classes || (list->indexed && count < classes) || has_spare_background(list, classes));
}

json_t *label_of(const labels *list, int64_t classes, int64_t index)
{
    if (index < 0 || index >= MAX_INDEX || (classes && !labels_fit(list, classes)))
        return NULL;
    json_t *name = json_array_get(list->names, (size_t)index + (classes && has_spare_background(list, classes)));
    return json_is_string(name) ? name : NULL;
}
