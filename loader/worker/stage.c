/* The private copy of a project. The working folder stands for the manifest's, and lies deep enough that no
 * path's leading ".." leaves the copy. Every path that a compiler sees is relative, so no output depends on
 * where the project or the worker is. */
#include "worker/worker.h"

#include "source/lexer.h"

#include <stdlib.h>
#include <unistd.h>
#include <utime.h>

KB_EMBED(kb_public_header, KB_PUBLIC_HEADER_FILE);
KB_EMBED(kb_cxx_header, KB_PUBLIC_HEADER_FILE "pp");

/* What the working folder holds now. */
static struct {
    kb_arena arena;
    kb_bytes layout;
    kb_byte_list texts;
} staged;

/* -lineinfo records each file's time, so it is fixed. To gcc, files of the same text and time are one file
 * under `#pragma once`, so it differs with the path. */
kb_status kb_stage_file(const char *path, kb_bytes text) {
    time_t date = (time_t)(kb_checksum(0, path, strlen(path)) >> 34);
    size_t mark = kb_lexer_of(text).at; /* NVRTC takes a byte-order mark for code */
    KB_TRY(kb_write_file(path, (kb_bytes){text.data + mark, text.size - mark}, 0666));
    return utime(path, &(struct utimbuf){date, date}) == 0 ? KBAKE_OK : kb_fail_errno("write", path);
}

static kb_status write_shim(kb_arena *arena, const char *name, const char *text) {
    const char *path = kb_path_join(arena, KB_SHIM_DIR, name);
    KB_TRY(kb_make_dirs(kb_dirname(arena, path), 0777));
    return kb_stage_file(path, kb_bytes_of(text));
}

static kb_status enter_base(kb_work *work, const char *base) {
    const kb_task *task = work->task;
    kb_strings paths = {0};
    size_t depth = 0;
    kb_strings_extend(work->arena, &paths, &task->dirs);
    if (!*task->project_dir)
        kb_strings_extend(work->arena, &paths, &task->include_dirs);
    size_t dir_count = paths.count;
    KB_EACH (file, task->files) {
        kb_strings_add(work->arena, &paths, file->path);
        if (*file->twin)
            kb_strings_add(work->arena, &paths, file->twin);
    }
    if (task->operation != KB_LINK)
        kb_strings_add(work->arena, &paths, task->main_name);
    KB_EACH (path, paths) {
        size_t climb = kb_path_climb(*path);
        if (climb == KB_ABSENT)
            return kb_fail(KBAKE_ERROR_FORMAT, "%s: not a path inside the project", *path);
        depth = climb > depth ? climb : depth;
    }
    while (depth--)
        base = kb_format(work->arena, "%s/.kbake-up", base);
    KB_TRY(kb_make_dirs(base, 0777));
    KB_TRY(chdir(base) == 0 ? KBAKE_OK : kb_fail_errno("enter", base));
    for (size_t i = 0; i < dir_count; i++)
        KB_TRY(kb_make_dirs(paths.at[i], 0777));
    return KBAKE_OK;
}

static kb_status write_all(kb_work *work, const char *root) {
    const kb_task *task = work->task;
    kb_arena *arena = work->arena;
    KB_TRY(enter_base(work, root));
    KB_EACH (file, task->files) {
        KB_TRY(kb_make_dirs(kb_dirname(arena, file->path), 0777));
        if (!*file->twin || link(file->twin, file->path) != 0)
            KB_TRY(kb_stage_file(file->path, file->text));
    }
    KB_TRY(write_shim(arena, "kbake/kernel.h", ""));              /* the main file defines its macros */
    KB_TRY(write_shim(arena, "kbake/kbake.h", kb_public_header)); /* for host code beside the kernels */
    KB_TRY(write_shim(arena, "kbake/kbake.hpp", kb_cxx_header));
    for (const kb_shim *shim = work->ops->shims; shim && shim->path; shim++)
        if (!shim->rtc_only || kb_role_of(task->tool) == KB_ROLE_RTC)
            KB_TRY(write_shim(arena, shim->path, shim->text));
    if (*task->project_dir &&
        (symlink(task->project_dir, KB_PROJECT_LINK) != 0 || symlink("/", KB_ROOT_LINK) != 0))
        return kb_fail_errno("link to", task->project_dir);
    return KBAKE_OK;
}

static kb_status write_main(const kb_task *task) {
    KB_TRY(task->operation == KB_PREPROCESS ? kb_stage_file(KB_MACROS_FILE, task->macros) : KBAKE_OK);
    return task->operation == KB_LINK ? KBAKE_OK : kb_stage_file(task->main_name, task->main_text);
}

static kb_bytes layout_of(kb_work *work) {
    kb_task task = *work->task;
    kb_codec codec = {0};
    kb_put_number(&codec, task.tool);
    kb_put_string(&codec, task.project_dir);
    kb_codec_strings(&codec, &task.dirs);
    kb_codec_strings(&codec, &task.include_dirs);
    kb_codec_strings(&codec, &task.system_include_dirs);
    KB_EACH (file, task.files) {
        kb_put_string(&codec, file->path);
        kb_put_string(&codec, file->twin);
    }
    return kb_buf_take(&codec.out, work->arena);
}

static kb_status bring_up_to_date(kb_work *work, bool fresh) {
    const kb_files *files = &work->task->files;
    const char *root = kb_path_join(work->arena, work->dir, "project");
    if (!fresh) {
        for (size_t i = 0; i < files->count; i++)
            if (!kb_same_bytes(staged.texts.at[i], files->at[i].text))
                KB_TRY(kb_stage_file(files->at[i].path, files->at[i].text));
        return KBAKE_OK;
    }
    kb_remove_tree(root);
    /* LLVM records the working folder in LTO-IR and debug information, by its name in PWD if that is true. */
    KB_TRY(setenv("PWD", "/proc/self/cwd", 1) == 0 ? KBAKE_OK : kb_fail_memory());
    return write_all(work, root);
}

static void forget_staged(void) {
    kb_arena_free(&staged.arena);
    memset(&staged, 0, sizeof staged);
}

kb_status kb_stage(kb_work *work) {
    kb_bytes layout = layout_of(work);
    kb_status status = bring_up_to_date(work, !kb_same_bytes(layout, staged.layout));
    forget_staged();
    KB_TRY(status);
    staged.layout = kb_copy(&staged.arena, layout);
    KB_EACH (file, work->task->files)
        KB_ADD(&staged.arena, staged.texts, kb_copy(&staged.arena, file->text));
    return write_main(work->task);
}

static kb_status keep(kb_work *work) {
    static const char *const outputs[KB_CODE_KINDS] = {"kbake-output.elf", "kbake-output.o",
                                                       "kbake-output.ltoir", "kbake-output.ptx"};
    static const char *const operations[KB_OPERATIONS] = {"", "preprocess", "compile", "link"};
    const kb_task *task = work->task;
    kb_arena *arena = work->arena;
    char *root = (char *)kb_format(arena, "%s/%s-%s-XXXXXX", task->keep_dir, operations[task->operation],
                                   task->target);
    KB_TRY(kb_make_dirs(task->keep_dir, 0777));
    if (!mkdtemp(root))
        return kb_fail_errno("create the folder", root);
    forget_staged();
    KB_TRY(write_all(work, root));
    KB_TRY(write_main(task));
    KB_TRY(kb_stage_file(
        kb_path_join(arena, root, "kbake-options.txt"),
        kb_bytes_of(kb_format(arena, "%s %s\n", task->tool_path, kb_join(arena, &work->options, " ")))));
    KB_TRY(kb_stage_file(kb_path_join(arena, root, "kbake-log.txt"), kb_buf_bytes(&work->log)));
    return work->code.size ? kb_stage_file(kb_path_join(arena, root, outputs[task->output]), work->code)
                           : KBAKE_OK;
}

void kb_stage_keep(kb_work *work) {
    if (keep(work))
        kb_buf_printf(&work->log, "\nwarning: the compile's files were not kept: %s\n", kb_error());
}
