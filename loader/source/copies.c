#include "source/copies.h"

#include "source/o2.h"

/* Of the same length as O2's prefix, so that columns stay. */
#define SET_ASIDE "OWN_AS"

static bool is_given(const kb_value *value) {
    return value->bound.threads || *value->parameter;
}

static kb_bytes flatten_constants(const kb_node *node, kb_arena *arena) {
    kb_bytes text = node->file.text;
    KB_EACH (mention, node->directives.mentions) {
        if (!mention->in_directive || !mention->use.name || !strchr(mention->use.name, '.'))
            continue;
        text = text.data == node->file.text.data ? kb_copy(arena, text) : text;
        char *name = text.size ? strstr((char *)text.data + mention->at, mention->use.name) : NULL;
        if (name && name < strchr((char *)text.data + mention->at, ')'))
            memcpy(name, kb_flat_name(arena, mention->use.name), strlen(mention->use.name));
    }
    return text;
}

static kb_bytes edit_macros(kb_bytes text, const kb_variant *variant, bool marked, kb_arena *arena) {
    const kb_uses *uses = &variant->unit->scan.uses;
    kb_o2_words words = kb_find_o2_words(text, arena);
    kb_buf copy = {0};
    size_t done = 0;
    KB_EACH (word, words) {
        size_t use = word->role == KB_O2_SET ? kb_find_use(uses, word->kind, word->row) : KB_ABSENT;
        if (use == KB_ABSENT || !uses->at[use].macro)
            continue;
        if (is_given(&variant->values[use])) {
            kb_buf_add(&copy, text.data + done, word->at - done);
            kb_buf_puts(&copy, SET_ASIDE);
            done = word->at + strlen(SET_ASIDE);
        } else if (marked && word->kind == KB_USE_BOUND) {
            KB_EACH (place, word->values) {
                kb_buf_add(&copy, text.data + done, *place - done);
                kb_buf_puts(&copy, kb_read_mark(use, arena));
                done = *place;
            }
        }
    }
    if (!done)
        return text;
    kb_buf_add(&copy, text.data + done, text.size - done);
    return kb_buf_take(&copy, arena);
}

kb_files kb_variant_files(const kb_project *project, const kb_variant *variant, bool marked,
                          kb_arena *arena) {
    const kb_tree *tree = project->tree;
    const kb_file *header = variant->header ? kb_project_header(project) : NULL;
    kb_map nodes = {0};
    kb_files files = {0};
    bool has_macros = false;
    KB_EACH (use, variant->unit->scan.uses)
        has_macros |= use->macro != KB_NO_MACRO;
    KB_EACH (node, tree->nodes)
        if (node->directives.mentions.count)
            kb_map_add(arena, &nodes, kb_bytes_of(node->file.path), (size_t)(node - tree->nodes.at));
    KB_EACH (file, tree->files) {
        kb_file copy = *file;
        size_t node = kb_map_get(&nodes, kb_bytes_of(file->path));
        if (header && kb_same(kb_first_path(file), kb_first_path(header)))
            copy.text = kb_bytes_of(variant->header->text);
        else if (node != KB_ABSENT)
            copy.text = flatten_constants(&tree->nodes.at[node], arena);
        if (has_macros && !kb_ends_with(file->path, ".a"))
            copy.text = edit_macros(copy.text, variant, marked, arena);
        KB_ADD(arena, files, copy);
    }
    return files;
}
