#include "manifest/json.h"

#include "base/text.h"

#include <errno.h>

static const char *skip_space(const char *at) {
    return at + strspn(at, " \t\n\r");
}

/* Jansson has accepted the text, so it is well-formed. */
static const char *skip_value(const char *at) {
    if (!strchr("[{\"", *at))
        return at + strcspn(at, ",]} \t\n\r");
    size_t depth = 0;
    do {
        if (*at == '"')
            for (at++; *at != '"'; at++)
                at += *at == '\\';
        else
            depth += (size_t)(*at == '[' || *at == '{') - (size_t)(*at == ']' || *at == '}');
        at++;
    } while (depth);
    return at;
}

kb_status kb_blame_size(const char *file, kb_status status) {
    if (kb_checked(status) != KBAKE_ERROR_MEMORY)
        return kb_checked(status);
    kb_swap_mark(KBAKE_OK);
    return kb_fail(KBAKE_ERROR_MEMORY, "%s: out of memory: the file is too large for what is available",
                   file);
}

kb_status kb_json_parse(const char *text, const char *file, kb_arena *arena, kb_json_document *document,
                        kb_json *out_root) {
    json_error_t error = {0};
    errno = 0; /* Jansson takes a failed allocation for a mistake in the text */
    *document = (kb_json_document){file, text, arena,
                                   json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error),
                                   kb_alloc(arena, 1, sizeof *document->milestones)};
    *out_root = (kb_json){
        .document = document, .value = document->root, .at = skip_space(text), .key = "", .path = ""};
    if (document->root)
        return KBAKE_OK;
    if (errno == ENOMEM || json_error_code(&error) == json_error_out_of_memory)
        return kb_blame_size(file, KBAKE_ERROR_MEMORY);
    if (!*out_root->at)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s:1: the file is empty", file);
    const char *hint = strstr(error.text, "near '/'") || strstr(error.text, "near '#'")
                           ? " (JSON has no comments; use a \"comment\" field)"
                       : strstr(error.text, "expected near '}'") || strstr(error.text, "token near ']'")
                           ? " (is there a comma before it?)"
                       : json_error_code(&error) == json_error_invalid_utf8 ? " (save the file as UTF-8)"
                                                                            : "";
    return kb_fail(KBAKE_ERROR_FORMAT, "%s:%d:%d: %s%s", file, error.line, error.column, error.text, hint);
}

void kb_json_free(kb_json_document *document) {
    json_decref(document->root);
    document->root = NULL;
}

const char *kb_json_place(kb_json node) {
    enum { STEP = 4096 };
    const kb_json_document *document = node.document;
    kb_json_positions none = {0}, *known = document->milestones ? document->milestones : &none;
    size_t end = (size_t)(node.at - document->text),
           passed = end / STEP < known->count ? end / STEP : known->count;
    kb_json_position p = passed ? known->at[passed - 1] : (kb_json_position){0};
    for (size_t i = passed * STEP; i < end; i++) {
        char c = document->text[i];
        p.line += c == '\n';
        p.column = c == '\n' ? 0 : p.column + ((c & 0xc0) != 0x80);
        if (i + 1 == (known->count + 1) * STEP)
            KB_ADD(document->arena, *known, p);
    }
    return kb_format(document->arena, "%s:%zu:%zu%s%s", document->file, p.line + 1, p.column + 1,
                     *node.path ? ": " : "", node.path);
}

void kb_json_add_place(kb_json node) {
    kb_set_error("%s: %s", kb_json_place(node), kb_error());
}

static const char *path_to(kb_json parent, const char *key) {
    return kb_format(parent.document->arena, "%s%s%s", parent.path, *parent.path ? "." : "", key);
}

kb_json_list kb_json_children(kb_json node) {
    kb_arena *arena = node.document->arena;
    kb_json_list children = {0};
    const char *at = node.at; /* the bracket or comma before the next child */
    for (size_t i = 0; i < json_array_size(node.value); i++) {
        at = skip_space(at + 1);
        KB_ADD(arena, children,
               (kb_json){node.document, json_array_get(node.value, i), at, "",
                         kb_format(arena, "%s[%zu]", node.path, i)});
        at = skip_space(skip_value(at));
    }
    for (void *member = json_object_iter(node.value); member;
         member = json_object_iter_next(node.value, member)) {
        const char *key = kb_strdup(arena, json_object_iter_key(member));
        at = skip_space(skip_space(skip_value(skip_space(at + 1))) + 1);
        KB_ADD(arena, children,
               (kb_json){node.document, json_object_iter_value(member), at, key, path_to(node, key)});
        at = skip_space(skip_value(at));
    }
    return children;
}

kb_json kb_json_get(kb_json object, const char *key) {
    kb_json_list members = json_object_get(object.value, key) ? kb_json_children(object) : (kb_json_list){0};
    KB_EACH (member, members)
        if (kb_same(member->key, key))
            return *member;
    return (kb_json){object.document, NULL, object.at, key, object.path};
}

const char *kb_json_source(kb_json node) {
    return kb_strndup(node.document->arena, node.at, (size_t)(skip_value(node.at) - node.at));
}

static kb_status expect(kb_json node, bool fits, const char *what) {
    static const char *const found[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null"};
    return !node.value || fits
               ? KBAKE_OK
               : kb_json_fail(node, "expected %s, not %s", what, found[json_typeof(node.value)]);
}

kb_status kb_json_object(kb_json node, kb_json_list *out_members) {
    *out_members = kb_json_children(node);
    KB_EACH (member, *out_members)
        if (json_is_object(node.value) && (!*member->key || strpbrk(member->key, "\n\r\t")))
            return kb_json_fail(*member, "a name must be on one line, and not empty");
    return expect(node, json_is_object(node.value), "an object");
}

kb_status kb_json_array(kb_json node, kb_json_list *out_elements) {
    *out_elements = kb_json_children(node);
    return expect(node, json_is_array(node.value), "a list");
}

kb_status kb_json_bool(kb_json node, bool *out_value) {
    if (node.value)
        *out_value = json_is_true(node.value);
    return expect(node, json_is_boolean(node.value), "true or false");
}

kb_status kb_json_string(kb_json node, const char **out_text) {
    KB_TRY(expect(node, json_is_string(node.value), "a string"));
    if (!node.value)
        return KBAKE_OK;
    *out_text = kb_strdup(node.document->arena, json_string_value(node.value));
    for (const char *c = *out_text; *c; c++)
        if ((uint8_t)*c < ' ')
            return kb_json_fail(node,
                                "the text has a control character (in JSON a backslash is written \\\\)");
    return **out_text ? KBAKE_OK : kb_json_fail(node, "the text is empty");
}

kb_status kb_json_choice(kb_json node, const char *const *names, unsigned count, unsigned *out_index) {
    const char *text = NULL;
    kb_strings known = {0};
    KB_TRY(kb_json_string(node, &text));
    for (unsigned i = 0; text && i < count; i++) {
        kb_strings_add(node.document->arena, &known, names[i]);
        if (kb_same(text, names[i]))
            *out_index = i, text = NULL;
    }
    return text ? kb_json_blame(node, kb_fail_unknown("value", text, &known)) : KBAKE_OK;
}

kb_json_list kb_json_one_or_many(kb_json node) {
    kb_json_list list = {0};
    if (json_is_array(node.value))
        return kb_json_children(node);
    if (node.value)
        KB_ADD(node.document->arena, list, node);
    return list;
}

kb_status kb_json_fields(kb_json node, const char *fields, size_t required) {
    kb_strings known = kb_split(node.document->arena, fields, " ");
    kb_json_list members;
    KB_TRY(kb_json_object(node, &members));
    KB_EACH (member, members)
        if (!kb_strings_have(&known, member->key) && !kb_same(member->key, "comment"))
            return kb_json_blame(*member, kb_fail_unknown("field", member->key, &known));
    for (size_t i = 0; node.value && i < required && i < known.count; i++)
        if (!json_object_get(node.value, known.at[i]))
            return kb_json_fail(node, "the field '%s' is missing", known.at[i]);
    return KBAKE_OK;
}
