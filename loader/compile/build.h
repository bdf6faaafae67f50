/* One compile of a variant with one kind of compiler, as the files of this folder share it. */
#ifndef KB_BUILD_H
#define KB_BUILD_H

#include "compile/compile.h"
#include "source/prelude.h"
#include "source/rewrite.h"

typedef struct kb_build {
    const kb_compiler *compiler;
    const kb_project *project;
    const kb_variant *variant;
    kb_arena *arena;
    const kb_compile_ops *ops;
    const kb_tool *tool, *linker;
    const char *lack; /* if there are none, why, in a few words */
    kb_strings options;
    kb_code_kind output; /* of each translation */
    bool shares_front;   /* other targets of the matrix are made from the same PTX */
    bool worked;         /* some of its code is not from an earlier build */
    kb_basis basis;

    KB_LIST(kb_text) texts;
    kb_strings expressions; /* of the listed kernels, with their macros expanded */
    kb_strings tested;      /* names and values, in turn, of the tested macros that are defined */
    bool unwatched;
    const char *log; /* the preprocessor's */
} kb_build;

/* What one run of the compiler and linker gave. */
typedef struct kb_made {
    kb_byte_list parts;   /* to be stored */
    kb_image image;       /* what these are, or link to */
    const char **symbols; /* for each listed kernel, where the compiler has told it */
    uint64_t essence;
    const char *log;
} kb_made;

/* What is asked of a run. */
typedef struct {
    kb_rewriting *rewritings; /* one for each translation */
    size_t *homes; /* for each listed kernel, the translation that is to instantiate it, or KB_ABSENT */
    const char **instances; /* and by what expression */
    bool probe;             /* the symbols of those are wanted, at the price of other code */
    bool shared;            /* other variants are likely to ask the same */
} kb_order;

/* build.c */
/* Picks the tools. The build has its compiler, project, variant and arena. */
kb_status kb_build_start(kb_build *b, kb_compiler_kind kind);
kb_task kb_build_task(kb_build *b, kb_operation operation, size_t translation);
kb_status kb_build_link(kb_build *b, kb_byte_list inputs, kb_code_kind input, kb_code_kind output,
                        kb_reply *out_reply);
kb_status kb_build_make(kb_build *b, const kb_order *order, kb_made *out_made);
kb_map kb_kernels_by_symbol(const kb_kernel_list *kernels, kb_arena *arena);
/* Whether the compiler shows its kernels' least blocks. */
bool kb_build_shows_blocks(const kb_build *b);
/* The one that the options ask for, or 0. */
unsigned kb_build_code_version(const kb_build *b);
/* The most holes that are worth trying. */
kb_holes kb_most_holes(const kb_project *project, const kb_variant *variant);

/* stages.c: a digest of all that decides a task's result; a run of it; and one by way of the store. */
kb_digest kb_task_key(kb_build *b, kb_task *task);
kb_status kb_build_run(kb_build *b, kb_task *task, kb_basis *basis, kb_reply *out_reply);
kb_status kb_run_stage(kb_build *b, kb_task *task, kb_basis *basis, kb_reply *out_reply);

/* preprocess.c: fills in the texts and what follows them. */
kb_status kb_preprocess(kb_build *b);
/* Lists the O2 bounds that the sources may read, and that this variant does not. */
kb_status kb_find_unread(kb_build *b, kb_image *image);

/* place.c: a back end's `build`, for languages with __global__ kernels. It makes the code, with each bound on
 * its kernel. The image is left with the unit's kernels. */
kb_status kb_build_kernels(kb_build *b, kb_made *out_made);

/* compile.c: the same as kb_compile(), for a kind other than `auto`. */
kb_status kb_build_with(kb_build *b, kb_compiler_kind kind, kb_made *out_made, kb_compiled *out_compiled);

#endif
