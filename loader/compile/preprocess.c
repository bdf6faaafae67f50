/* Preprocessing is a quarter of a compile. So a thread keeps each translation's last text, with holes for the
 * values in which siblings differ. */
#include "compile/build.h"

#include "base/text.h"
#include "compile/survey.h"
#include "source/copies.h"
#include "source/o2.h"

#include <stdlib.h>

static kb_status run_preprocessor(kb_build *b, kb_task *task, kb_basis *basis, kb_reply *reply) {
    kb_status status = (b->shares_front ? kb_run_stage : kb_build_run)(b, task, basis, reply);
    const char *cause = kb_strdup(b->arena, status ? kb_error() : "");
    b->unwatched |= !status && !reply->traced;
    if (!status || status == KBAKE_ERROR_COMPILE)
        KB_TRY(kb_check_reads(b->project, &reply->reads, b->arena));
    return status ? kb_fail(status, "%s", cause) : KBAKE_OK;
}

static void codec_kept(kb_codec *codec, kb_basis *basis, kb_bytes *text) {
    kb_codec_bool(codec, &basis->unsure);
    KB_CODEC_COUNT(codec, basis->lists);
    KB_EACH (list, basis->lists)
        kb_codec_digest(codec, list);
    kb_codec_bytes(codec, text);
}

/* *out_text is empty if the holes will not do. Any message counts against them, as some compilers only warn
 * of a hole that is pasted. */
static kb_status text_with_holes(kb_build *b, kb_task *task, size_t slot, kb_bytes *out_text) {
    kb_workers *workers = b->compiler->workers;
    kb_digest key = kb_task_key(b, task);
    kb_basis basis = {0};
    if (slot >= workers->kept.count || !kb_same_digest(&workers->kept.at[slot].key, &key)) {
        kb_reply reply;
        kb_codec codec = {0};
        kb_status status = kb_checked(run_preprocessor(b, task, &basis, &reply));
        KB_TRY(status == KBAKE_ERROR_COMPILE ? KBAKE_OK : status);
        kb_bytes text = status || *reply.log || b->unwatched ? kb_bytes_of("") : reply.image.parts.at[0];
        while (workers->kept.count <= slot && !kb_no_memory())
            KB_ADD(&workers->arena, workers->kept, (kb_kept_text){.record = {0}});
        KB_CHECK_MEMORY();
        codec_kept(&codec, &basis, &text);
        kb_buf_free(&workers->kept.at[slot].record);
        workers->kept.at[slot] =
            (kb_kept_text){.key = kb_no_memory() ? (kb_digest){{0}} : key, .record = codec.out};
    }
    kb_codec codec = kb_reader_of(kb_buf_bytes(&workers->kept.at[slot].record), b->arena);
    basis = (kb_basis){0};
    codec_kept(&codec, &basis, out_text);
    kb_basis_join(b->arena, &b->basis, &basis);
    return kb_memory_status();
}

static kb_status get_text(kb_build *b, size_t translation, kb_text *text) {
    bool shares = b->compiler->precompile && !b->project->findings.libraries.count &&
                  !b->compiler->workers->options.keep_dir;
    for (kb_holes holes = shares ? kb_most_holes(b->project, b->variant) : KB_NO_HOLES; holes; holes--) {
        kb_task task = kb_build_task(b, KB_PREPROCESS, translation);
        kb_strings values = kb_write_prelude(b->project, b->variant, translation, holes, b->arena, &task);
        kb_buf filled = {0};
        KB_TRY(text_with_holes(b, &task, translation * KB_ALL_HOLES + holes - 1, &text->text));
        if (text->text.size && kb_fill_holes(text->text, &values, &filled, &text->first_value)) {
            text->text = kb_buf_take(&filled, b->arena);
            return KBAKE_OK;
        }
        kb_buf_free(&filled);
    }
    kb_task task = kb_build_task(b, KB_PREPROCESS, translation);
    kb_reply reply;
    kb_write_prelude(b->project, b->variant, translation, KB_NO_HOLES, b->arena, &task);
    KB_TRY(run_preprocessor(b, &task, &b->basis, &reply));
    b->log = kb_format(b->arena, "%s%s", b->log, reply.log);
    *text = (kb_text){.text = reply.image.parts.at[0], .first_value = SIZE_MAX};
    return KBAKE_OK;
}

/* The tokens up to the next KB_TAIL. Each has the space that follows it, if any does. */
static kb_strings read_piece(kb_lexer *lexer, kb_arena *arena) {
    kb_strings tokens = {0};
    for (kb_token token; (token = kb_lex(lexer)).kind != KB_TOKEN_END && !kb_token_is(token, KB_TAIL);)
        if (!lexer->in_directive && token.kind != KB_TOKEN_LINE_END)
            kb_strings_add(arena, &tokens,
                           kb_format(arena, "%.*s%s", (int)(token.end - token.start), token.text,
                                     token.kind != KB_TOKEN_STRING && (uint8_t)lexer->text[token.end] <= ' '
                                         ? " "
                                         : ""));
    return tokens;
}

static kb_status read_tail(kb_build *b, kb_text *text) {
    const kb_unit *unit = b->variant->unit;
    const uint8_t *tail = memmem(text->text.data, text->text.size, KB_TAIL, strlen(KB_TAIL));
    if (!tail)
        return kb_fail(KBAKE_ERROR_COMPILE, "%s did not preprocess the sources to their end", b->tool->path);
    kb_lexer lexer = kb_lexer_of(text->text);
    text->text.size = (size_t)(tail - text->text.data);
    lexer.at = text->text.size + strlen(KB_TAIL);
    text->outline = kb_read_outline(text->text, b->ops, b->arena);
    KB_EACH (site, text->outline.sites)
        site->row = *site->row ? site->row : kb_o2_row_of(&unit->scan.uses, site->name, b->arena);
    for (size_t i = 0; i < unit->kernels.count; i++) {
        kb_strings tokens = read_piece(&lexer, b->arena);
        const char *joined =
                       unit->discovered ? unit->kernels.at[i].expression : kb_join(b->arena, &tokens, ""),
                   *expression = kb_trim(b->arena, joined, strlen(joined));
        /* A macro in it may be defined in one source only. */
        if (i >= b->expressions.count)
            kb_strings_add(b->arena, &b->expressions, expression);
        else if (kb_same(b->expressions.at[i], unit->kernels.at[i].expression))
            b->expressions.at[i] = expression;
    }
    kb_strings tested = read_piece(&lexer, b->arena);
    kb_strings_extend(b->arena, &b->tested, &tested);
    return kb_memory_status();
}

kb_status kb_preprocess(kb_build *b) {
    b->log = "";
    for (size_t i = 0; i < kb_translation_count(b->variant->unit); i++) {
        kb_text text;
        KB_TRY(get_text(b, i, &text));
        KB_TRY(read_tail(b, &text));
        KB_ADD(b->arena, b->texts, text);
    }
    return kb_memory_status();
}

/* False if a mark was pasted into a name, and so may have hidden others. */
static bool note_marks(const kb_uses *uses, kb_bytes text, kb_arena *arena, bool *read) {
    kb_o2_words undefined = kb_find_o2_words(text, arena);
    KB_EACH (word, undefined) {
        size_t use = kb_find_use(uses, word->kind, word->row);
        if (use != KB_ABSENT)
            read[use] = true;
    }
    for (char *at = (char *)text.data; (at = strstr(at, KB_READ_MARK));) {
        bool pasted = at > (const char *)text.data && kb_is_word(at[-1]);
        size_t use = strtoul(at + strlen(KB_READ_MARK), &at, 10);
        if (pasted || use >= uses->count || *at != '_' || kb_is_word(at[1]))
            return false;
        read[use] = true;
    }
    return true;
}

/* A mark in `#if` is an error, and then all count as read. Only an archive's images serve other values. */
kb_status kb_find_unread(kb_build *b, kb_image *image) {
    const kb_unit *unit = b->variant->unit;
    const kb_uses *uses = &unit->scan.uses;
    bool *read = kb_alloc(b->arena, uses->count, sizeof *read), any = false;
    KB_CHECK_ALLOCATED(read);
    for (size_t i = 0; i < uses->count; i++) {
        read[i] = uses->at[i].kind != KB_USE_BOUND || uses->at[i].macro != KB_ONLY_MACRO;
        any |= !read[i];
    }
    if (!any || !b->project->first_target)
        return KBAKE_OK;
    for (size_t i = 0; i < kb_translation_count(unit); i++) {
        kb_task task = kb_build_task(b, KB_PREPROCESS, i);
        kb_reply reply;
        kb_write_prelude(b->project, b->variant, i, KB_READ_MARKS, b->arena, &task);
        kb_status status = kb_build_run(b, &task, &b->basis, &reply);
        if (status || !note_marks(uses, reply.image.parts.at[0], b->arena, read))
            return kb_checked(status == KBAKE_ERROR_COMPILE ? KBAKE_OK : status);
    }
    for (unsigned i = 0; i < uses->count; i++)
        if (!read[i])
            KB_ADD(b->arena, image->unread, i);
    return kb_memory_status();
}
