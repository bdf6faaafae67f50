#include "model/task.h"

enum { HIGHEST_CLIMB = 64 };

size_t kb_path_climb(const char *path) {
    size_t climb = 0;
    if (kb_same(path, "."))
        return 0;
    for (bool leading = true;; path++) {
        size_t length = strcspn(path, "/");
        bool up = length == 2 && kb_starts_with(path, "..");
        if (!length || (length == 1 && *path == '.') || (up && (!leading || ++climb > HIGHEST_CLIMB)) ||
            kb_starts_with(path, ".kbake"))
            return KB_ABSENT;
        leading = up;
        path += length;
        if (!*path)
            return climb;
    }
}

void kb_codec_files(kb_codec *codec, kb_files *files) {
    KB_CODEC_COUNT(codec, *files);
    KB_EACH (file, *files) {
        kb_codec_string(codec, &file->path);
        kb_codec_bytes(codec, &file->text);
        kb_codec_string(codec, &file->twin);
        if (codec->reading)
            codec->bad |= kb_path_climb(file->path) == KB_ABSENT ||
                          (*file->twin && kb_path_climb(file->twin) == KB_ABSENT);
    }
}

static void codec_byte_list(kb_codec *codec, kb_byte_list *list) {
    KB_CODEC_COUNT(codec, *list);
    KB_EACH (bytes, *list)
        kb_codec_aligned(codec, bytes);
}

void kb_codec_task_inputs(kb_codec *codec, kb_task *task) {
    kb_codec_choice(codec, &task->operation, KB_OPERATIONS);
    kb_codec_choice(codec, &task->tool, KB_TOOL_KINDS);
    kb_codec_string(codec, &task->target);
    kb_codec_choice(codec, &task->input, KB_CODE_KINDS);
    kb_codec_choice(codec, &task->output, KB_CODE_KINDS);
    kb_codec_strings(codec, &task->options);
    kb_codec_strings(codec, &task->include_dirs);
    kb_codec_strings(codec, &task->system_include_dirs);
    kb_codec_string(codec, &task->main_name);
    kb_codec_string(codec, &task->project_dir);
    kb_codec_bytes(codec, &task->macros);
    kb_codec_bytes(codec, &task->main_text);
    kb_codec_bool(codec, &task->native);
    kb_codec_strings(codec, &task->expressions);
    kb_codec_bool(codec, &task->relocatable);
    codec_byte_list(codec, &task->inputs);
    codec_byte_list(codec, &task->libraries);
    kb_codec_bool(codec, &task->device_runtime);
}

void kb_codec_task(kb_codec *codec, kb_task *task) {
    kb_codec_task_inputs(codec, task);
    kb_codec_files(codec, &task->files);
    kb_codec_strings(codec, &task->dirs);
    kb_codec_string(codec, &task->tool_path);
    kb_codec_string(codec, &task->host_compiler);
    kb_codec_bool(codec, &task->has_siblings);
    kb_codec_unsigned(codec, &task->head_size);
    kb_codec_string(codec, &task->keep_dir);
}

void kb_codec_result(kb_codec *codec, kb_reply *reply) {
    kb_codec_unsigned(codec, &reply->status);
    kb_codec_string(codec, &reply->log);
    kb_codec_unsigned(codec, &reply->release);
    kb_codec_strings(codec, &reply->symbols);
    kb_codec_u64(codec, &reply->essence);
    kb_codec_image(codec, &reply->image);
}

void kb_codec_reply(kb_codec *codec, kb_reply *reply) {
    kb_codec_bool(codec, &reply->traced);
    KB_CODEC_COUNT(codec, reply->reads);
    KB_EACH (read, reply->reads)
        kb_codec_read(codec, read);
    kb_codec_result(codec, reply);
}
