/* What is asked of a worker process, and what it answers. Both ends are the same build of kbake. */
#ifndef KB_TASK_H
#define KB_TASK_H

#include "model/image.h"
#include "model/reads.h"
#include "model/target.h"

/* A toolchain is a program, and the others are libraries. */
typedef enum { KB_ROLE_RTC, KB_ROLE_LINKER, KB_ROLE_TOOLCHAIN, KB_ROLES } kb_tool_role;

/* One back end's tool in one role. */
typedef unsigned kb_tool_kind;
enum { KB_TOOL_KINDS = KB_BACKENDS * KB_ROLES };
#define kb_tool_kind_of(backend, role) ((backend)*KB_ROLES + (role))
#define kb_backend_of(kind) ((kind) / KB_ROLES)
#define kb_role_of(kind) ((kind) % KB_ROLES)
#define kb_is_program(kind) (kb_role_of(kind) == KB_ROLE_TOOLCHAIN)

typedef enum { KB_PROBE, KB_PREPROCESS, KB_COMPILE, KB_LINK, KB_OPERATIONS } kb_operation;
typedef enum { KB_CODE_IMAGE, KB_CODE_OBJECT, KB_CODE_LTO, KB_CODE_PTX, KB_CODE_KINDS } kb_code_kind;

/* The worker's end of its socket. */
enum { KB_WORKER_FD = 3 };

/* For the worker and the compilers that it starts: large pages, which are kept from one compile to the next.
 */
#define KB_MALLOC_TUNING                                                                                     \
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:"                                  \
    "glibc.malloc.trim_threshold=0x40000000:glibc.malloc.mmap_threshold=0x2000000"

/* A variable of this name and a kernel's index holds the kernel's address. The worker reports the kernel's
 * symbol in place of the variable's. */
#define KB_PROBE_PREFIX "kbake_probe_"

/* Run-time compilers add their own header to what they preprocess. The main text stands between these words.
 */
#define KB_TEXT_BEGIN "kbake_text_begin"
#define KB_TEXT_END "kbake_text_end"

/* How a hole starts (source/prelude.h). */
#define KB_HOLE "?kbake"

/* Links in the working folder, to a task's `project_dir` and to the root. */
#define KB_PROJECT_LINK ".kbake/project"
#define KB_ROOT_LINK ".kbake/root"

typedef struct {
    const char *path; /* relative to the manifest's folder, in normal form */
    kb_bytes text;
    const char *twin; /* an earlier path of the same file, which `#pragma once` must know as such */
} kb_file;

typedef KB_LIST(kb_file) kb_files;

typedef struct {
    kb_operation operation;
    kb_tool_kind tool;
    const char *target;
    kb_code_kind input, output;
    kb_strings options;

    /* Preprocessing, and compiling what came of that */
    kb_files files;
    kb_strings dirs, include_dirs, system_include_dirs;
    const char *project_dir; /* empty, unless the project is read where it lies */
    const char *main_name;
    kb_bytes macros; /* definitions that precede all else, as those of -D do */
    kb_bytes main_text;
    bool native; /* the sources include the back end's own headers, and may give another's names their own
                    meanings */
    kb_strings expressions; /* for a tool that names instances */
    bool relocatable;       /* its PTX is for an object */

    /* Linking, or assembling PTX with the toolchain */
    kb_byte_list inputs, libraries;
    bool device_runtime;

    /* These do not change the result, and stay out of cache keys. */
    const char *tool_path, *host_compiler;
    bool has_siblings;  /* tasks follow that differ in the variant's values alone */
    unsigned head_size; /* of the main text's start, which may be precompiled */
    const char *keep_dir;
} kb_task;

typedef struct {
    kbake_status status; /* KBAKE_ERROR_COMPILE when the tool refused its input */
    const char *log;
    unsigned release; /* from a probe: major * 100 + minor */
    kb_strings symbols;
    kb_reads reads;
    bool traced;      /* the reads are complete */
    uint64_t essence; /* a checksum of an image's machine code and data, whatever their names and order */
    kb_image image;   /* with all kernels and variables, when it is one that can be loaded */
} kb_reply;

/* Refuses a path that could lead out of the folder that the files are written to. */
void kb_codec_files(kb_codec *codec, kb_files *files);
/* How many ".." a path in normal form starts with; KB_ABSENT if it is not a path of a tree. */
size_t kb_path_climb(const char *path);

/* All that decides the result, but for the files. */
void kb_codec_task_inputs(kb_codec *codec, kb_task *task);
void kb_codec_task(kb_codec *codec, kb_task *task);
/* `kb_codec_result` leaves out the reads. */
void kb_codec_result(kb_codec *codec, kb_reply *reply);
void kb_codec_reply(kb_codec *codec, kb_reply *reply);

#endif
