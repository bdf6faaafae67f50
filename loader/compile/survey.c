#include "compile/survey.h"

#include "base/text.h"
#include "compile/build.h"

#include <stdlib.h>

/* The name by which a file in the system's folders is included, unless it belongs with the compilers. */
static const char *installed_name(const char *path) {
    static const char local[] = "/usr/local/include/", system[] = "/usr/include/";
    static const char platform[] =
        "c++/ sys/ bits/ linux/ asm/ asm-generic/ gnu/ net/ netinet/ arpa/ tbb/ oneapi/";
    if (kb_starts_with(path, local))
        return path + strlen(local);
    const char *name = kb_starts_with(path, system) ? path + strlen(system) : "";
    KB_EACH_BACKEND (id)
        name = kb_starts_with_any(name, kb_compiling(id)->header_dirs) ? "" : name;
    return strchr(name, '/') && !strstr(name, "-linux-") && !kb_starts_with_any(name, platform) ? name : NULL;
}

static bool is_below(const char *path, const char *dir) {
    size_t length = strlen(dir);
    length -= length && dir[length - 1] == '/';
    return strncmp(path, dir, length) == 0 && (!path[length] || path[length] == '/');
}

/* Neither the project's nor the compiler's. `path` is absolute. */
static bool is_library(const kb_project *project, const char *path, kb_arena *arena) {
    const char *name = installed_name(path);
    if (name && project->findings.libraries.count)
        return true;
    KB_EACH (dir, project->unit.system_include_dirs)
        if (is_below(path, *dir))
            return true;
    KB_EACH (external, project->tree->externals)
        if (**external == '/'
                ? kb_same(path, *external) || (kb_is_file(*external) && strchr(kb_basename(path), '.') &&
                                               is_below(path, kb_dirname(arena, *external)))
                : name && kb_same(name, *external))
            return true;
    return false;
}

/* `own` has the names that the compiler has found among its own headers. */
static kb_survey_need need_of(const kb_project *project, const kb_map *own, kb_arena *arena) {
    bool open_ended = project->tree->computed || project->unit.system_include_dirs.count;
    KB_EACH (name, project->tree->externals) {
        const char *paths[] = {kb_path_join(arena, "/usr/local/include", *name),
                               kb_path_join(arena, "/usr/include", *name)};
        for (size_t i = 0; i < KB_COUNT(paths) && !kb_map_has(own, *name); i++)
            open_ended = open_ended || ((**name == '/' || installed_name(paths[i])) && kb_is_file(paths[i]));
    }
    return open_ended ? KB_SURVEY_ALL : project->unit.include_dirs.count ? KB_SURVEY_ONE : KB_SURVEY_NONE;
}

kb_survey_need kb_survey_need_of(const kb_project *project, kb_arena *arena) {
    return need_of(project, &(kb_map){0}, arena);
}

/* The names in the paths of the compiler's own files. It looks for them in the project's folders first. */
static kb_map names_of_the_compiler(const kb_project *project, const kb_reads *reads, kb_arena *arena) {
    kb_map names = {0};
    KB_EACH (read, *reads)
        if (*read->path == '/' && read->state && !is_library(project, read->path, arena))
            for (const char *at = read->path; *at; at += strcspn(at, "/")) {
                at++;
                kb_map_add(arena, &names, (kb_bytes){(const uint8_t *)at, strcspn(at, "/")}, 0);
            }
    return names;
}

static bool is_recorded(const kb_findings *findings, const char *path) {
    KB_EACH (file, findings->libraries)
        if (kb_same(file->path, path))
            return true;
    return false;
}

static bool is_open_ended(const kb_project *project) {
    return project->tree->computed || project->findings.libraries.count;
}

kb_status kb_check_reads(const kb_project *project, const kb_reads *reads, kb_arena *arena) {
    kb_map own = names_of_the_compiler(project, reads, arena), shapes = {0};
    KB_EACH (shape, project->findings.shapes)
        kb_mark_path(arena, &shapes, *shape);
    KB_EACH (dir, project->unit.include_dirs) /* a compiler checks that these exist */
        kb_mark_path(arena, &shapes, kb_path_normal(arena, *dir));
    for (const kb_read *read = reads->at;
         !project->unit.scan.format_1 && read && read < reads->at + reads->count; read++) {
        const char *path = *read->path == '/' ? read->path : kb_path_normal(arena, read->path);
        if (*path == '/' && read->state && !read->kind && is_library(project, path, arena) &&
            !is_recorded(&project->findings, path))
            return kb_fail(KBAKE_ERROR_COMPILE,
                           "this variant reads %s, which the build did not, so it may be another program; to "
                           "ship a library with the archive, name its folder in \"include_dirs\"",
                           path);
        if (*path == '/' || read->state)
            continue;
        if (project->dir
                ? kb_is_file(kb_disk_path(arena, project->dir, path))
                : is_open_ended(project) && !kb_map_has(&project->tree->looked_for, path) &&
                      !kb_map_has(&shapes, path) && !kb_map_has(&shapes, kb_path_shape(arena, path)) &&
                      !kb_map_has(&own, kb_basename(path)))
            return kb_fail(KBAKE_ERROR_COMPILE,
                           "this variant looks for %s, which the build did not, so it is not among the "
                           "stored sources; list it in the module's \"files\"",
                           kb_disk_path(arena, ".", path));
    }
    return kb_memory_status();
}

kb_status kb_check_libraries(const kb_project *project, kb_tools *tools) {
    KB_EACH (file, project->findings.libraries) {
        kb_digest now = kb_file_digest(tools, file->path);
        if (!kb_same_digest(&now, &file->content))
            return kb_checked(kb_fail(KBAKE_ERROR_COMPILE, "the build read %s, which %s here", file->path,
                                      kb_is_file(file->path) ? "is different" : "is missing"));
    }
    return KBAKE_OK;
}

typedef struct {
    const kb_compiler *compiler;
    kb_project *project;
    kb_arena *arena;
    kb_basis *basis;
    kb_map done; /* tasks' keys, and whether they succeeded */
    kb_map own;  /* the externals that were the compiler's own, though the system has them too */
} surveyor;

/* The path in the tree of one that was read in place; NULL for an absolute one. */
static const char *tree_path_of(const char *path, kb_arena *arena) {
    if (kb_starts_with(path, KB_ROOT_LINK "/"))
        return kb_format(arena, ".root%s", path + strlen(KB_ROOT_LINK));
    return kb_starts_with(path, KB_PROJECT_LINK "/") ? path + strlen(KB_PROJECT_LINK "/")
           : *path == '/'                            ? NULL
                                                     : path;
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const kb_library_file *)a)->path, ((const kb_library_file *)b)->path);
}

static void note_reads(surveyor *s, const kb_reads *reads, kb_arena *scratch) {
    kb_project *project = s->project;
    kb_findings *findings = &project->findings;
    for (int pass = 0; pass < 2; pass++) /* the second takes in what a library includes */
        KB_EACH (read, *reads)
            if (*read->path == '/' && read->state && !read->kind &&
                is_library(project, read->path, scratch) && !is_recorded(findings, read->path))
                KB_ADD(s->arena, findings->libraries,
                       (kb_library_file){kb_strdup(s->arena, read->path),
                                         kb_file_digest(s->compiler->tools, read->path)});
    kb_map own = names_of_the_compiler(project, reads, scratch);
    KB_EACH (name, project->tree->externals)
        if (!findings->libraries.count && !strchr(*name, '/') && kb_map_has(&own, *name))
            kb_map_mark(s->arena, &s->own, *name);
    KB_EACH (read, *reads) {
        const char *path = tree_path_of(read->path, scratch),
                   *normal = path ? kb_path_normal(scratch, path) : NULL;
        if (path && !kb_map_has(&project->tree->looked_for, normal) && kb_path_climb(normal) != KB_ABSENT &&
            (kb_is_file(kb_disk_path(scratch, project->dir, path)) ||
             (is_open_ended(project) && !kb_map_has(&own, kb_basename(path)))))
            kb_strings_add(s->arena, &findings->shapes,
                           kb_path_shape(s->arena, strstr(path, "/../") ? path : normal));
    }
    kb_strings_sort(&findings->shapes);
    if (findings->libraries.count)
        qsort(findings->libraries.at, findings->libraries.count, sizeof *findings->libraries.at, by_path);
}

/* A compiler looks for each of its own headers in each of the project's folders, and most reads are those. */
static kb_reads reads_that_matter(kb_project project, const kb_reads *reads, kb_arena *arena) {
    kb_reads kept = {0};
    project.findings.libraries.count = 1; /* so that fewest count as its own, whatever is found later */
    kb_map own = names_of_the_compiler(&project, reads, arena);
    KB_EACH (read, *reads)
        if (read->state || (*read->path != '/' && !kb_map_has(&own, kb_basename(read->path))))
            KB_ADD(arena, kept, *read);
    return kept;
}

static kb_status run_in_place(surveyor *s, kb_build *b, kb_task *task, const kb_digest *key,
                              kb_reply *reply) {
    const kb_compiler *c = s->compiler;
    kb_codec codec = kb_reader_of((kb_bytes){0}, b->arena);
    if (kb_memo_get(c->tools, c->store, key, b->arena, &b->basis, &codec.in)) {
        kb_codec_reply(&codec, reply);
        return kb_codec_done(&codec, "a cached list of files");
    }
    kb_status status = kb_build_run(b, task, NULL, reply);
    KB_TRY(status == KBAKE_ERROR_COMPILE ? KBAKE_OK : status);
    kb_reply real = {.traced = reply->traced};
    KB_EACH (read, reply->reads) {
        const char *path = tree_path_of(read->path, b->arena);
        if (path != read->path)
            KB_ADD(b->arena, real.reads,
                   (kb_read){path ? kb_disk_path(b->arena, task->project_dir, path) : read->path, read->kind,
                             read->state});
    }
    kb_basis_add(c->tools, task, &real, b->arena, &b->basis);
    reply->image = (kb_image){0};
    reply->reads = reads_that_matter(*s->project, &reply->reads, b->arena);
    codec = (kb_codec){0};
    kb_codec_reply(&codec, reply);
    kb_memo_put(c->store, key, &b->basis, kb_buf_bytes(&codec.out));
    kb_buf_free(&codec.out);
    return KBAKE_OK;
}

/* A text with holes that passes stands for all its siblings. */
static kb_status survey_translation(surveyor *s, kb_build *b, size_t translation) {
    for (kb_holes holes = kb_most_holes(s->project, b->variant);; holes--) {
        kb_task task = kb_build_task(b, KB_PREPROCESS, translation);
        task.project_dir = kb_absolute_path(b->arena, s->project->dir);
        kb_write_prelude(s->project, b->variant, translation, holes, b->arena, &task);
        kb_digest key = kb_task_key(b, &task);
        size_t passed = kb_map_get(&s->done, (kb_bytes){key.bytes, sizeof key});
        if (passed == KB_ABSENT) {
            kb_reply reply = {0};
            KB_TRY(run_in_place(s, b, &task, &key, &reply));
            passed = kb_map_add(s->arena, &s->done, kb_copy(s->arena, (kb_bytes){key.bytes, sizeof key}),
                                !reply.status);
            if (passed || !holes)
                note_reads(s, &reply.reads, b->arena);
        }
        if (passed || !holes)
            return kb_memory_status();
    }
}

static kb_status survey_point(surveyor *s, const kb_point *point, kb_arena *scratch) {
    const kb_unit *unit = &s->project->unit;
    kb_variant variant;
    kb_build b = {.compiler = s->compiler, .project = s->project, .variant = &variant, .arena = scratch};
    KB_TRY(kb_variant_make(unit, &point->choice, point->target, point->target, KB_FORM_IMAGE, scratch,
                           &variant));
    kb_status status = kb_build_start(&b, unit->compiler == KB_AUTO ? KB_TOOLCHAIN : unit->compiler);
    if (status == KBAKE_ERROR_NO_VARIANT && unit->compiler == KB_AUTO)
        status = kb_build_start(&b, KB_RTC);
    for (size_t i = 0; !status && i < kb_translation_count(unit); i++)
        status = survey_translation(s, &b, i);
    kb_basis_join(s->arena, s->basis, &b.basis);
    return status == KBAKE_ERROR_ARGUMENT ? KBAKE_ERROR_NO_VARIANT : status;
}

kb_status kb_survey(const kb_compiler *compiler, kb_project *project, const kb_points *points,
                    kb_arena *arena, kb_basis *basis) {
    surveyor s = {compiler, project, arena, basis, {0}, {0}};
    while (kb_survey_need_of(project, arena)) {
        size_t known = project->findings.shapes.count;
        kb_digest before = project->tree->digest;
        KB_EACH (point, *points) {
            kb_arena scratch = {0};
            kb_status status = survey_point(&s, point, &scratch);
            kb_arena_free(&scratch);
            KB_TRY(status == KBAKE_ERROR_NO_VARIANT ? KBAKE_OK : status);
            if (!status && !project->findings.libraries.count &&
                need_of(project, &s.own, arena) != KB_SURVEY_ALL)
                break;
        }
        if (project->findings.shapes.count > known)
            KB_TRY(kb_project_read(project, arena));
        if (kb_same_digest(&before, &project->tree->digest))
            break;
    }
    return kb_memory_status();
}
