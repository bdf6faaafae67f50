/* Runs a compile's stages. A stage's result is kept under its real input. So variants that agree on that
 * share it, and an edit that leaves it as it was runs nothing. */
#include "compile/build.h"

#include "base/text.h"

/* For the errors that come of a file's encoding, of a bound, or of how a module lists its sources. */
static const char *advice(const kb_build *b, const char *log) {
    static const char *const missing[] = {"Unresolved extern", "Undefined reference", "undefined symbol",
                                          "undefined hidden symbol", "undefined reference"};
    const kb_unit *unit = b->variant->unit;
    for (size_t i = 0; b->project && b->project->tree && i < b->project->tree->files.count; i++) {
        const kb_file *file = &b->project->tree->files.at[i];
        if (kb_is_utf16(file->text))
            return kb_format(b->arena, "\nnote: %s is UTF-16; save it as UTF-8", file->path);
    }
    for (const kb_advice *own = kb_compiling(unit->backend)->advice; own && own->phrase; own++)
        if (strstr(log, own->phrase))
            return own->note;
    for (size_t i = 0; i < KB_COUNT(missing); i++)
        if (strstr(log, missing[i]))
            return "\nnote: list the file that defines it in the module's \"sources\"";
    return unit->link == KB_WHOLE && unit->sources.count > 1 &&
                   (strstr(log, "has already been defined") || strstr(log, "error: redefinition of"))
               ? "\nnote: \"link\": \"whole\" reads all sources as one; if two of them use this name, try "
                 "\"lto\""
               : "";
}

kb_status kb_build_run(kb_build *b, kb_task *task, kb_basis *basis, kb_reply *out_reply) {
    const kb_tool *tool = task->operation == KB_LINK ? b->linker : b->tool;
    if (task->output == KB_CODE_PTX && task->operation != KB_PREPROCESS &&
        tool->release < kb_tool_info_of(tool->kind)->steady_ir_since)
        kb_workers_retire(b->compiler->workers);
    kb_status status = kb_workers_run(b->compiler->workers, task, b->arena, out_reply);
    b->worked |= task->operation != KB_PREPROCESS;
    if (basis && (!status || status == KBAKE_ERROR_COMPILE))
        kb_basis_add(b->compiler->tools, task, out_reply, b->arena, basis);
    if (status == KBAKE_ERROR_COMPILE)
        return kb_fail(status, "%s%s", kb_trim(b->arena, out_reply->log, strlen(out_reply->log)),
                       advice(b, out_reply->log));
    if (!status && out_reply->image.parts.count != 1)
        return kb_fail(KBAKE_ERROR_IO, "%s gave no code", task->tool_path);
    return kb_checked(status);
}

/* Preprocessed text needs no files, but for debug information and those that options name. Host code has
 * more ways to read them and their lines, such as .incbin and sanitisers. */
static bool reads_files(const kb_build *b, const kb_task *task) {
    bool reads = task->operation == KB_PREPROCESS || kb_on_request(b->variant->unit->backend);
    KB_EACH (option, task->options)
        reads |= strpbrk(*option, "./G") || strstr(*option, "-g") || strstr(*option, "line") ||
                 strstr(*option, "debug");
    return reads;
}

kb_digest kb_task_key(kb_build *b, kb_task *task) {
    kb_codec codec = {0};
    kb_codec_task_inputs(&codec, task);
    if (reads_files(b, task)) {
        kb_put_digest(&codec, &b->project->tree->digest);
        kb_put_digest(&codec, &b->variant->unit->scan.findings);
    }
    kb_put_string(&codec, task->tool_path);
    kb_put_string(&codec, task->host_compiler);
    kb_put_digest(&codec, &b->compiler->signer);
    kb_put_tools(&codec, b->compiler->tools, b->variant->unit, &b->variant->target, false);
    return kb_memo_key(&codec);
}

/* The compilers' own headers only declare these, for others to use. */
static bool asks_its_place(const kb_build *b, kb_token token, kb_token file) {
    if (!kb_token_is(token, "__builtin_LINE __builtin_COLUMN __builtin_source_location source_location"))
        return false;
    const char *path = kb_token_copy(b->arena, file);
    return !kb_starts_with(path, "\"/") ||
           !(strstr(path, "/c++/") || kb_contains_any(path, b->ops->header_dirs));
}

/* The text's tokens and files, without lines and columns; or all of it, if its code may depend on those. */
static kb_bytes without_places(const kb_build *b, kb_bytes text) {
    kb_lexer lexer = kb_lexer_of(text);
    kb_buf kept = {0};
    kb_token file = {.text = ""};
    size_t end = 0;
    for (kb_token token; (token = kb_lex(&lexer)).kind != KB_TOKEN_END; end = token.end) {
        if (token.kind == KB_TOKEN_DIRECTIVE &&
            (kb_peek(lexer).kind == KB_TOKEN_LITERAL || kb_token_is(kb_peek(lexer), "line"))) {
            while (!kb_token_ends_line(token = kb_lex(&lexer)))
                if (token.kind == KB_TOKEN_STRING &&
                    !kb_same_bytes(kb_token_bytes(token), kb_token_bytes(file))) {
                    kb_buf_printf(&kept, "\n#%.*s\n", (int)(token.end - token.start), token.text);
                    file = token;
                }
        } else if (asks_its_place(b, token, file)) {
            kb_buf_free(&kept);
            return text;
        } else {
            kb_buf_puts(&kept, token.kind == KB_TOKEN_LINE_END ? "\n" : token.start > end ? " " : "");
            kb_buf_add(&kept, token.text, token.end - token.start);
        }
    }
    return kb_buf_take(&kept, b->arena);
}

typedef struct {
    kb_digest text; /* with its places */
    uint64_t run;
    kb_reply reply;
} entry;

static void codec_entry(kb_codec *codec, entry *its) {
    kb_codec_digest(codec, &its->text);
    kb_codec_u64(codec, &its->run);
    kb_codec_reply(codec, &its->reply);
    codec->bad |= its->reply.image.parts.count != 1;
}

/* As in "(lambda at fit.cu:3:9)", which is how clang names a type for assert(). */
static bool names_a_place(kb_bytes code) {
    return memmem(code.data, code.size, " at ", strlen(" at "));
}

kb_status kb_run_stage(kb_build *b, kb_task *task, kb_basis *basis, kb_reply *out_reply) {
    const kb_compiler *c = b->compiler;
    kb_task keyed = *task;
    if (task->operation == KB_COMPILE && !reads_files(b, task))
        keyed.main_text = without_places(b, task->main_text);
    kb_digest key = kb_task_key(b, &keyed), text = kb_sha256(task->main_text);
    KB_CHECK_MEMORY();
    kb_store_lock lock;
    kb_basis own = {0};
    entry its = {0};
    kb_codec codec = kb_reader_of((kb_bytes){0}, b->arena);
    kb_status status = KBAKE_OK;
    bool found = kb_memo_claim(c->tools, c->store, &key, b->arena, &own, &codec.in, &lock);
    if (found) {
        codec_entry(&codec, &its);
        status = kb_codec_done(&codec, "a cached object");
    }
    if (found && !status && !kb_same_digest(&its.text, &text)) {
        found = !names_a_place(its.reply.image.parts.at[0]);
        its.reply.log = ""; /* its lines have moved */
    }
    if (!found) {
        own = (kb_basis){.unsure = b->unwatched}; /* only preprocessing can tell */
        its = (entry){.text = text, .run = c->run};
        if (!(status = kb_build_run(b, task, &own, &its.reply))) {
            codec = (kb_codec){0};
            codec_entry(&codec, &its);
            kb_memo_put(c->store, &key, &own, kb_buf_bytes(&codec.out));
            kb_buf_free(&codec.out);
        }
    }
    kb_store_release(&lock);
    kb_basis_join(b->arena, basis, &own);
    b->worked |= task->operation != KB_PREPROCESS && its.run == c->run;
    *out_reply = its.reply;
    return kb_checked(status);
}
