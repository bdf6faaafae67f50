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

static kb_status declare(kb_json node, declaration *known, bool first) {
    kb_json value = value_of(node);
    kb_json_list elements = kb_json_one_or_many(value);
    if (json_is_object(node.value)) {
        const char *names[KB_TYPES];
        kb_type type = KB_INT;
        for (size_t i = 0; i < KB_TYPES; i++)
            names[i] = kb_types[i].name;
        KB_TRY(kb_json_fields(node, "type value", 2));
        KB_TRY(kb_json_choice(kb_json_get(node, "type"), names, KB_TYPES, &type));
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

static kb_status declare_all(const kb_json_list *profiles, kb_arena *arena, declarations *all) {
    kb_map places = {0};
    KB_EACH (profile, *profiles) {
        kb_json_list members;
        if (!json_is_object(profile->value))
            return kb_json_fail(
                *profile, "expected a profile; a constant goes one level down: {\"default\": {\"%s\": ...}}",
                profile->key);
        KB_TRY(kb_json_object(*profile, &members));
        KB_EACH (member, members) {
            if (!kb_is_identifier(member->key))
                return kb_json_fail(*member, "a constant's name is made of letters, digits and '_'");
            size_t place = kb_map_add(arena, &places, kb_bytes_of(member->key), all->count);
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
    kb_json_list members = kb_json_children(profile);
    kb_json *nodes = kb_alloc(arena, all->count, sizeof *nodes);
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
