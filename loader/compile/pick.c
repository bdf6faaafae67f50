/* Asks the tools that tools.c has found what they are, and picks one for a target. */
#include "compile/memo.h"

static kb_status probe(kb_tools *tools, kb_workers *workers, kb_tool *tool) {
    kb_arena *arena = &tools->arena;
    kb_reply reply = {0};
    kb_bytes remembered;
    kb_codec codec = {0};
    kb_basis basis = {0};
    kb_digest content = tools->store ? kb_file_digest(tools, tool->path) : (kb_digest){0};
    kb_put_string(&codec, tool->path);
    kb_put_number(&codec, tool->kind);
    kb_put_digest(&codec, &content);
    kb_put_variables(&codec, kb_backend_of(tool->kind));
    kb_digest key = kb_memo_key(&codec);
    if (tools->store && kb_memo_get(tools, tools->store, &key, arena, &basis, &remembered)) {
        codec = kb_reader_of(remembered, arena);
        kb_codec_result(&codec, &reply);
    }
    if (!reply.release) {
        kb_task task = {.operation = KB_PROBE, .tool = tool->kind, .tool_path = tool->path};
        kb_status status = kb_workers_run(workers, &task, arena, &reply);
        if (status && status != KBAKE_ERROR_COMPILE)
            return status;
        codec = (kb_codec){0};
        kb_codec_result(&codec, &reply);
        if (status) {
            tool->problem = kb_strdup(arena, kb_error());
        } else if (tools->store) {
            kb_basis_add(tools, &task, &reply, arena, &basis);
            kb_memo_put(tools->store, &key, &basis, kb_buf_bytes(&codec.out));
        }
        kb_buf_free(&codec.out);
    }
    tool->release = reply.release;
    tool->version = reply.image.compiler;
    tool->probed = !kb_no_memory();
    return kb_memory_status();
}

kb_status kb_tools_probe(kb_tools *tools, kb_workers *workers, kb_tool *tool) {
    pthread_mutex_lock(&tools->lock);
    kb_status status = tool->probed ? KBAKE_OK : probe(tools, workers, tool);
    pthread_mutex_unlock(&tools->lock);
    return status;
}

const char *kb_tool_advice(kb_tool_kind kind, const kb_target *target, kb_releases wanted, kb_arena *arena) {
    const kb_tool_info *info = kb_tool_info_of(kind);
    const kb_arch *arch = target->arch;
    const unsigned firsts[] = {wanted.least, info->first_release, target->first_release,
                               arch ? arch->first_release : 0};
    unsigned first = 0, last = arch ? arch->last_release : 0;
    for (size_t i = 0; i < KB_COUNT(firsts); i++)
        first = firsts[i] > first ? firsts[i] : first;
    if (last && last < first)
        return kb_format(arena, "release %u.%u was the last for it, and %u.%u or later is needed", last / 100,
                         last % 100, first / 100, first % 100);
    if (wanted.most_major && first / 100 > wanted.most_major)
        return kb_format(arena, "that takes release %u.%u or later, and a driver as new", first / 100,
                         first % 100);
    const char *range = last && (!wanted.most_major || last / 100 <= wanted.most_major)
                            ? kb_format(arena, "%u.%u or earlier", last / 100, last % 100)
                        : wanted.most_major
                            ? kb_format(arena, "%u.%u to %u.x", first / 100, first % 100, wanted.most_major)
                            : kb_format(arena, "%u.%u or later", first / 100, first % 100);
    return kb_format(arena, "install %s%s%s, or name one in KBAKE_%s", info->install,
                     first ? ", release " : "", first ? range : "", info->variable);
}

kb_releases kb_linker_releases(unsigned compiler_release) {
    return (kb_releases){compiler_release, compiler_release / 100};
}

kb_status kb_tools_pick(kb_tools *tools, kb_workers *workers, kb_tool_kind kind, const kb_target *target,
                        kb_releases wanted, const kb_tool **out_tool) {
    kb_tool_list list = kb_tools_list(tools, kind, target);
    KB_EACH (each, list) {
        kb_tool *tool = *each;
        KB_TRY(kb_tools_probe(tools, workers, tool));
        const kb_compile_ops *ops = kb_compiling(target->backend);
        if (!tool->problem && (!ops->reaches || ops->reaches(tool->version, tool->release, target)) &&
            kb_target_reached_by(target, tool->release) && tool->release >= wanted.least &&
            (!wanted.most_major || tool->release / 100 <= wanted.most_major)) {
            *out_tool = tool;
            return KBAKE_OK;
        }
    }
    kb_buf text = {0};
    kb_buf_printf(&text, "no %s reaches %s", kb_tool_info_of(kind)->name, target->name);
    if (wanted.least)
        kb_buf_printf(&text, " in release %u.%u or a later %u.x, which the compiler's code needs",
                      wanted.least / 100, wanted.least % 100, wanted.most_major);
    else if (wanted.most_major)
        kb_buf_printf(&text, " in release %u or earlier, which the driver needs", wanted.most_major);
    for (size_t i = 0; i < list.count; i++)
        kb_buf_printf(&text, "%s%s: %s%s", i ? "; " : " (", list.at[i]->path,
                      list.at[i]->problem ? list.at[i]->problem : list.at[i]->version,
                      i + 1 < list.count ? "" : ")");
    kb_arena arena = {0};
    kb_set_error("%s; %s", kb_buf_text(&text), kb_tool_advice(kind, target, wanted, &arena));
    kb_arena_free(&arena);
    kb_buf_free(&text);
    KB_EACH (tool, list)
        if ((*tool)->absent)
            return kb_checked(KBAKE_ERROR_ARGUMENT);
    return kb_checked(KBAKE_ERROR_NO_VARIANT);
}
