/* Names the scalars in kernels' arguments: the source has the names, and the signature the types. */
#include "compile/specialise.h"

#include "base/text.h"

kb_declarators kb_parameters_of(const kb_declarations *d, const kb_declaration *declaration) {
    kb_lexer lexer =
        kb_lexer_in(d->build->texts.at[declaration->translation].text, declaration->site->parameters);
    return kb_read_declarators(&lexer, d->build->arena);
}

kb_strings kb_items_of(const char *list, kb_arena *arena) {
    kb_lexer lexer = kb_lexer_in(kb_bytes_of(list), (kb_span){*list != 0, strlen(list)});
    kb_declarators items = kb_read_declarators(&lexer, arena);
    kb_strings texts = {0};
    KB_EACH (item, items)
        kb_strings_add(arena, &texts,
                       kb_strndup(arena, list + item->span.start, item->span.end - item->span.start));
    return texts;
}

/* Whether the words of its parameters' types are in the signature, as they are unless they are aliases. */
static bool spells_the_same(const kb_declarations *d, const kb_declaration *each, const kb_name *name) {
    kb_declarators parameters = kb_parameters_of(d, each);
    kb_strings types = kb_items_of(name->parameters, d->build->arena);
    for (size_t i = 0; i < parameters.count && i < types.count; i++) {
        kb_lexer lexer = kb_lexer_in(d->build->texts.at[each->translation].text, parameters.at[i].span);
        for (kb_token token; (token = kb_lex_code(&lexer)).kind != KB_TOKEN_END;)
            if (kb_token_is(token, "bool char short long float double") &&
                !kb_has_word(types.at[i], kb_token_copy(d->build->arena, token)))
                return false;
    }
    return true;
}

static bool may_define(const kb_declarations *d, const kb_declaration *each, const kb_kernel_info *kernel) {
    kb_name name = kb_name_parse(d->build->arena, kernel->signature);
    kb_declarators parameters = kb_parameters_of(d, each);
    const char *innermost = strrchr(name.scope, ':') ? strrchr(name.scope, ':') + 1 : name.scope;
    bool has_pack = parameters.count && parameters.at[parameters.count - 1].is_pack;
    return (has_pack || parameters.count == kernel->parameters.count) &&
           (*name.arguments != 0) == (each->site->is_template || each->site->is_specialisation) &&
           (!*innermost || kb_has_word(each->site->scope, innermost)) && spells_the_same(d, each, &name);
}

kb_indexes kb_definitions_of(const kb_declarations *d, const kb_kernel_info *kernel) {
    const kb_family *family = kb_family_of(d, kernel->signature);
    const kb_declaration *owner = kb_owner(d, family, kernel, KB_DEFINITION);
    kb_indexes found = {0};
    for (size_t i = 0; family && i < family->telling[KB_DEFINITION].count; i++) {
        size_t index = family->telling[KB_DEFINITION].at[i];
        const kb_declaration *each = &d->list.at[index];
        if (!each->change.body && (owner ? each == owner : may_define(d, each, kernel)))
            KB_ADD(d->build->arena, found, index);
    }
    return found;
}

/* Thousands of kernels share a few types. */
typedef struct {
    kb_layouts *of_translation;
    kb_map by_type;
    KB_LIST(kb_layout) known;
} type_cache;

static kb_layout layout_named(type_cache *cache, size_t translation, const char *type, kb_arena *arena) {
    size_t at = kb_map_add(arena, &cache->by_type, kb_bytes_of(kb_format(arena, "%zu %s", translation, type)),
                           cache->known.count);
    if (at < cache->known.count)
        return cache->known.at[at];
    kb_layout layout = kb_layout_of(&cache->of_translation[translation], kb_lexer_of(kb_bytes_of(type)), "");
    KB_ADD(arena, cache->known, layout);
    return layout;
}

static kb_fields fields_of(const kb_declarations *d, const kb_declaration *owner,
                           const kb_kernel_info *kernel, type_cache *cache) {
    kb_arena *arena = d->build->arena;
    kb_layouts *layouts = &cache->of_translation[owner->translation];
    kb_declarators parameters = kb_parameters_of(d, owner);
    kb_strings types = kb_items_of(kb_name_parse(arena, kernel->signature).parameters, arena);
    kb_fields fields = {0};
    for (unsigned i = 0; parameters.count && i < kernel->parameters.count; i++) {
        const kb_declarator *own = &parameters.at[i < parameters.count ? i : parameters.count - 1];
        size_t in_pack = i - (size_t)(own - parameters.at);
        if (!*own->name || (own->is_pack ? own + 1 < parameters.at + parameters.count : in_pack > 0))
            continue;
        kb_layout layout = i < types.count ? layout_named(cache, owner->translation, types.at[i], arena)
                                           : kb_layout_of(layouts, kb_lexer_in(layouts->text, own->span), "");
        const char *name = own->is_pack ? kb_format(arena, "%s[%zu]", own->name, in_pack) : own->name;
        if (!layout.alignment || layout.size != kernel->parameters.at[i].size)
            continue;
        KB_EACH (each, layout.scalars) {
            const char *path =
                kb_format(arena, each->is_pointer ? "alignof(%s%s)" : "%s%s", name, each->path);
            kb_field field = {path, each->is_pointer ? KB_UINT8 : each->type, i, each->offset, false};
            bool is_hidden = false; /* a base's member, by one of the same name */
            KB_EACH (other, fields)
                is_hidden |= kb_same(other->name, path);
            if (!is_hidden && fields.count < KB_MOST_FIELDS)
                KB_ADD(arena, fields, field);
        }
    }
    return fields;
}

static char kind_of(const char *type_text, kb_layout layout, unsigned size) {
    if (size == sizeof(void *) && !strchr(type_text, '<') &&
        (strstr(type_text, "(*") || strchr(type_text, '[')))
        return 'p';
    const kb_scalar *only = layout.scalars.count == 1 ? layout.scalars.at : NULL;
    if (!only || *only->path || !layout.alignment || layout.size != size)
        return '?';
    const kb_type_info *type = &kb_types[only->type];
    return (char)(only->is_pointer        ? 'p'
                  : only->type == KB_BOOL ? 'b'
                  : type->is_real         ? 'f'
                  : type->is_signed       ? 'i'
                                          : 'u');
}

/* The place of `x` in `float (*x)[3]` or `int (*const x)(int)`. */
static size_t name_in_brackets(const kb_strings *words) {
    bool opened = false, points = false;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->at[i] + (*words->at[i] == ' ');
        if (*word == '*' || *word == '&')
            points = opened;
        else if (!points || !kb_is_identifier(word))
            opened = *word == '(', points = false;
        else if (!kb_has_word("const volatile", word))
            return i;
    }
    return KB_ABSENT;
}

/* Without its name and attributes, and what only a definition needs. */
static const char *type_of(kb_bytes text, const kb_declarator *parameter, kb_arena *arena) {
    kb_lexer lexer = kb_lexer_in(text, parameter->span);
    kb_strings words = {0};
    size_t name = KB_ABSENT;
    for (kb_token token; (token = kb_lex_code(&lexer)).kind != KB_TOKEN_END && !kb_token_is_sign(token, '=');)
        if (kb_token_is(token, KB_ATTRIBUTE_WORDS)) {
            kb_skip_brackets(&lexer, kb_lex_code(&lexer));
        } else if (!kb_token_is(token, "__restrict__ __restrict __grid_constant__ register")) {
            name = *parameter->name && kb_token_is(token, parameter->name) ? words.count : name;
            kb_strings_add(arena, &words,
                           kb_format(arena, "%s%s",
                                     token.start && (uint8_t)text.data[token.start - 1] <= ' ' ? " " : "",
                                     kb_token_copy(arena, token)));
        }
    name = name < words.count ? name : name_in_brackets(&words);
    if (name < words.count)
        words.at[name] = "";
    return kb_join(arena, &words, "");
}

/* `owner` is NULL if the kernel's definition was not found. */
static void note_types(const kb_declarations *d, const kb_declaration *owner, kb_kernel_info *kernel,
                       type_cache *cache) {
    kb_arena *arena = d->build->arena;
    size_t translation = owner ? owner->translation : 0;
    kb_strings types = kb_items_of(kb_name_parse(arena, kernel->signature).parameters, arena);
    kb_declarators parameters = owner && !types.count ? kb_parameters_of(d, owner) : (kb_declarators){0};
    kb_buf kinds = {0};
    KB_EACH (each, parameters)
        kb_strings_add(arena, &types, type_of(cache->of_translation[translation].text, each, arena));
    for (size_t i = 0; types.count == kernel->parameters.count && i < types.count; i++) {
        kb_layout layout = layout_named(cache, translation, types.at[i], arena);
        kb_buf_printf(&kinds, "%c", kind_of(types.at[i], layout, kernel->parameters.at[i].size));
    }
    kernel->kinds = kb_buf_take_text(&kinds, arena);
    kernel->types = parameters.count ? kb_format(arena, "(%s)", kb_join(arena, &types, ",")) : "";
}

void kb_note_layouts(const kb_declarations *d, kb_image *image) {
    const kb_build *b = d->build;
    type_cache cache = {.of_translation = kb_alloc(b->arena, b->texts.count, sizeof(kb_layouts))};
    for (size_t i = 0; cache.of_translation && i < b->texts.count; i++)
        cache.of_translation[i] =
            (kb_layouts){.text = b->texts.at[i].text, .language = b->ops, .arena = b->arena};
    for (size_t i = 0; cache.of_translation && i < image->kernels.count; i++) {
        kb_kernel_info *kernel = &image->kernels.at[i];
        kb_indexes owners = kb_definitions_of(d, kernel);
        note_types(d, owners.count ? &d->list.at[owners.at[0]] : NULL, kernel, &cache);
        kb_fields fields =
            owners.count ? fields_of(d, &d->list.at[owners.at[0]], kernel, &cache) : (kb_fields){0};
        kb_strings_add(b->arena, &image->layouts, kb_layout_text(&fields, b->arena));
    }
}
