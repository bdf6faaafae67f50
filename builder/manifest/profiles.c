/* Profiles. Each ends up with every constant, in the same order and of the same type. */
#include "manifest/fields.h"

#include "base/text.h"

/* What the profiles say of one constant. */
typedef struct {
    kb_constant model;
    bool stated; /* the type was given, not inferred */
} declaration;

static kb_json value_of(kb_json node) {
    return json_is_object(node.value) ? kb_json_get(node, "value") : node;
}

static kb_status widen(kb_json element, kb_type *type, bool first) {
    json_int_t number = json_integer_value(element.value);
    kb_type its = json_is_boolean(element.value)             ? KB_BOOL
                  : json_is_real(element.value)              ? KB_DOUBLE
                  : number < INT32_MIN || number > INT32_MAX ? KB_INT64
                                                             : KB_INT;
    if (!json_is_boolean(element.value) && !json_is_number(element.value))
        return kb_json_fail(element, "expected a number, true or false, or {\"type\": ..., \"value\": ...}");
    if (!first && (its == KB_BOOL) != (*type == KB_BOOL))
        return kb_json_fail(element, "this constant is a number in one place, and true or false in another");
    *type = first || its > *type ? its : *type;
    return KBAKE_OK;
}

static kb_status read_type(kb_json node, kb_type *out_type) {
    const char *names[KB_TYPES + 2] = {[KB_TYPES] = "int32", "uint32"};
    for (size_t i = 0; i < KB_TYPES; i++)
        names[i] = kb_types[i].name;
    KB_TRY(kb_json_choice(node, names, KB_COUNT(names), out_type));
    *out_type = *out_type < KB_TYPES ? *out_type : *out_type == KB_TYPES ? KB_INT : KB_UNSIGNED;
    return KBAKE_OK;
}

static kb_status declare(kb_json node, declaration *known, bool first) {
    kb_json value = value_of(node);
    kb_json_list elements = kb_json_one_or_many(value);
    if (json_is_object(node.value)) {
        kb_type type = KB_INT;
        KB_TRY(kb_json_fields(node, "type value", 2));
        KB_TRY(read_type(kb_json_get(node, "type"), &type));
        if (known->stated && known->model.type != type)
            return kb_json_fail(node, "this constant is of type %s in another profile",
                                kb_types[known->model.type].name);
        known->model.type = type;
        known->stated = true;
    }
    if (!first && known->model.array != json_is_array(value.value))
        return kb_json_fail(node, "this constant is a list in one profile, and not in another");
    known->model.array = json_is_array(value.value);
    for (size_t i = 0; !known->stated && i < elements.count; i++)
        KB_TRY(widen(elements.at[i], &known->model.type, first && !i));
    return elements.count ? KBAKE_OK : kb_json_fail(node, "the list is empty");
}

static kb_status read_constant(kb_json node, kb_constant *constant) {
    kb_json_list elements = kb_json_one_or_many(value_of(node));
    KB_EACH (element, elements) {
        const char *text = kb_json_source(*element);
        uint64_t bits;
        KB_TRY(json_is_string(element->value) ? kb_json_string(*element, &text) : KBAKE_OK);
        KB_TRY(kb_json_blame(*element, kb_scalar_parse(text, constant->type, &bits)));
        KB_ADD(node.document->arena, constant->bits, bits);
    }
    return KBAKE_OK;
}

typedef KB_LIST(declaration) declarations;

/* A group may have a setting named `type`, or one named `value` among others. */
static bool is_group(json_t *value) {
    size_t others = json_object_size(value) - (json_object_get(value, "comment") != NULL);
    return json_is_object(value) && !json_is_string(json_object_get(value, "type")) &&
           !(others == 1 && json_object_get(value, "value"));
}

/* Lists a profile's constants, each with its full name as its key. */
static kb_status add_leaves(kb_json group, const char *prefix, kb_map *names, kb_json_list *leaves) {
    kb_arena *arena = group.document->arena;
    kb_json_list members = kb_json_children(group);
    KB_EACH (member, members) {
        const char *own = member->key;
        member->key = kb_format(arena, "%s%s", prefix, own);
        kb_strings words = kb_split(arena, own, ".");
        bool named = words.count && kb_same(kb_join(arena, &words, "."), own);
        KB_EACH (word, words)
            named &= kb_is_identifier(*word);
        if (!named)
            return kb_json_fail(*member, "a constant's name is made of letters, digits and '_'");
        if (strchr(member->key, '.') && strlen(member->key) > KB_LONGEST_NESTED_NAME)
            return kb_json_fail(*member, "a nested name is longer than the limit of %d",
                                KB_LONGEST_NESTED_NAME);
        if (is_group(member->value))
            KB_TRY(add_leaves(*member, kb_format(arena, "%s.", member->key), names, leaves));
        else if (kb_map_mark(arena, names, member->key))
            KB_ADD(arena, *leaves, *member);
        else
            return kb_json_fail(*member, "duplicate constant '%s'", member->key);
    }
    return kb_memory_status();
}

static kb_status read_leaves(kb_json profile, kb_json_list *out_leaves) {
    *out_leaves = (kb_json_list){0};
    if (profile.value && !json_is_object(profile.value))
        return kb_json_fail(
            profile, "expected a profile; a constant goes one level down: {\"default\": {\"%s\": ...}}",
            profile.key);
    return add_leaves(profile, "", &(kb_map){0}, out_leaves);
}

static kb_status declare_all(const kb_json_list *profiles, kb_arena *arena, declarations *all) {
    kb_map places = {0};
    KB_EACH (profile, *profiles) {
        kb_json_list members;
        KB_TRY(read_leaves(*profile, &members));
        KB_EACH (member, members) {
            size_t place =
                kb_map_add(arena, &places, kb_bytes_of(kb_flat_name(arena, member->key)), all->count);
            if (place < all->count && !kb_same(all->at[place].model.name, member->key))
                return kb_json_fail(*member, "'%s' and '%s' would have the same name in the code",
                                    member->key, all->at[place].model.name);
            bool first = place == all->count;
            if (first)
                KB_ADD(arena, *all, (declaration){.model.name = member->key});
            KB_TRY(place < all->count ? declare(*member, &all->at[place], first) : KBAKE_ERROR_MEMORY);
        }
    }
    return KBAKE_OK;
}

/* For each declared constant, its node in the profile, or one with no value. */
static kb_json *line_up(kb_json profile, const declarations *all) {
    kb_arena *arena = profile.document->arena;
    kb_json_list members;
    kb_json *nodes = read_leaves(profile, &members) ? NULL : kb_alloc(arena, all->count, sizeof *nodes);
    kb_map places = {0};
    for (size_t i = 0; i < members.count; i++)
        kb_map_add(arena, &places, kb_bytes_of(members.at[i].key), i);
    for (size_t i = 0; nodes && i < all->count; i++) {
        size_t place = kb_map_get(&places, kb_bytes_of(all->at[i].model.name));
        if (place < members.count)
            nodes[i] = members.at[place];
    }
    return nodes;
}

kb_status kb_read_profiles(kb_json node, kb_catalog *catalog) {
    kb_arena *arena = node.document->arena;
    kb_json_list profiles;
    declarations all = {0};
    KB_TRY(kb_json_object(node, &profiles));
    KB_TRY(declare_all(&profiles, arena, &all));
    const kb_json *defaults = line_up(kb_json_get(node, "default"), &all);
    KB_EACH (each, profiles) {
        kb_profile profile = {.name = each->key};
        const kb_json *own = line_up(*each, &all);
        KB_CHECK_ALLOCATED(own && defaults);
        for (size_t i = 0; i < all.count; i++) {
            kb_constant constant = all.at[i].model;
            if (!own[i].value && !defaults[i].value)
                return kb_json_fail(
                    *each, "this profile lacks the constant '%s', and no profile named 'default' gives it",
                    constant.name);
            KB_TRY(read_constant(own[i].value ? own[i] : defaults[i], &constant));
            kb_profile_add(arena, &profile, constant);
        }
        KB_ADD(arena, catalog->profiles, profile);
    }
    if (!profiles.count)
        KB_ADD(arena, catalog->profiles, (kb_profile){.name = "default"});
    return kb_memory_status();
}
