#include "cli/shared_options.h"
#include "release/compare.h"
#include "util/output.h"

#include <stdio.h>
#include <stdlib.h>

static const char *value_text(const json_t *value, kb_arena *arena) {
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    const char *copy = kb_strdup(arena, json_is_null(value) || !text ? "none" : text);
    free(text);
    return copy;
}

/* "registers 32 -> 40" for each. Whole tables are only said to differ. */
static kb_strings change_texts(json_t *changes, kb_arena *arena) {
    kb_strings texts = {0};
    const char *name;
    json_t *change;
    json_object_foreach (changes, name, change) {
        json_t *before = json_object_get(change, "old"), *after = json_object_get(change, "new");
        bool table = json_is_object(after) || json_is_object(json_array_get(after, 0));
        kb_strings_add(arena, &texts,
                       table ? kb_format(arena, "%s differ", name)
                             : kb_format(arena, "%s %s -> %s", name, value_text(before, arena),
                                         value_text(after, arena)));
    }
    return texts;
}

static void print_variant(char sign, json_t *variant, kb_arena *arena) {
    kb_strings texts = change_texts(json_object_get(variant, "changes"), arena);
    const char *kernel;
    json_t *changes;
    if (json_is_true(json_object_get(variant, "code_changed")) && !texts.count)
        kb_strings_add(arena, &texts, "other code of the same size");
    printf("%c %s%s%s\n", sign, json_string_value(json_object_get(variant, "label")), texts.count ? ": " : "",
           kb_join(arena, &texts, ", "));
    json_object_foreach (json_object_get(variant, "kernels"), kernel, changes) {
        texts = change_texts(changes, arena);
        printf("    %s: %s\n", kernel, kb_join(arena, &texts, ", "));
    }
}

static void print_text(json_t *difference, kb_arena *arena) {
    static const struct {
        const char *name;
        char sign;
    } lists[] = {{"added", '+'}, {"removed", '-'}, {"changed", '~'}};
    kb_strings texts = change_texts(json_object_get(difference, "changes"), arena);
    KB_EACH (text, texts)
        puts(*text);
    for (size_t i = 0; i < KB_COUNT(lists); i++) {
        json_t *list = json_object_get(difference, lists[i].name);
        for (size_t j = 0; j < json_array_size(list); j++)
            print_variant(lists[i].sign, json_array_get(list, j), arena);
    }
    for (size_t i = 0; i < KB_COUNT(lists); i++)
        printf("%zu %s, ", json_array_size(json_object_get(difference, lists[i].name)), lists[i].name);
    printf("%" JSON_INTEGER_FORMAT " unchanged\n",
           json_integer_value(json_object_get(difference, "unchanged")));
    (void)fflush(stdout);
}

static kb_status diff(kb_args *args, kb_listing listings[2], json_t **difference) {
    const char *const *paths = args->operands.at;
    kb_trust trust;
    KB_TRY(kb_read_trust(args, &trust));
    for (size_t i = 0; i < 2; i++)
        KB_TRY(kb_listing_open(paths[i], trust.count ? &trust : NULL, args->arena, &listings[i]));
    KB_TRY(kb_compare(&listings[0], &listings[1], args->arena, difference));
    if (args->json)
        KB_TRY(kb_print_json(json_incref(*difference)));
    else
        print_text(*difference, args->arena);
    if (kb_arg(args, "check") && !json_is_true(json_object_get(*difference, "same")))
        return kb_fail(KBAKE_ERROR_POLICY, "%s and %s differ", paths[0], paths[1]);
    return kb_memory_status();
}

static kb_status run(kb_args *args) {
    kb_listing listings[2] = {{0}, {0}};
    json_t *difference = NULL;
    kb_status status = diff(args, listings, &difference);
    json_decref(difference);
    kb_listing_close(&listings[0]);
    kb_listing_close(&listings[1]);
    return status;
}

static const kb_option options[] = {
    KB_TRUST_OPTION(0), {"check", 0, NULL, "fail if they differ in more than their signatures", 0}, {0}};

const kb_command kb_diff_command = {
    .name = "diff",
    .operands = "A.kba B.kba",
    .summary = "Show what changed between two archives, down to registers and spills",
    .options = {options},
    .run = run};
