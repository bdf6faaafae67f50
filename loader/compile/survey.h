/* What compilers read of a project and of its libraries, held against what an archive stores. */
#ifndef KB_SURVEY_H
#define KB_SURVEY_H

#include "compile/compile.h"

typedef struct {
    kb_choice choice;
    const kb_target *target;
} kb_point;

typedef KB_LIST(kb_point) kb_points;

/* A compiler's own headers may ask for the project's only through include folders, and do so alike for all
 * variants. Macros and libraries may ask for anything. */
typedef enum { KB_SURVEY_NONE, KB_SURVEY_ONE, KB_SURVEY_ALL } kb_survey_need;
kb_survey_need kb_survey_need_of(const kb_project *project, kb_arena *arena);

/* Has the project preprocessed where it lies, and brings its findings, tree and scan up to date. Points that
 * no compiler reaches, or whose sources have errors, are passed over: compiling them tells of that. */
kb_status kb_survey(const kb_compiler *compiler, kb_project *project, const kb_points *points,
                    kb_arena *arena, kb_basis *basis);

/* KBAKE_ERROR_COMPILE if a compile of the private copy may have seen other files than the project's own
 * build. */
kb_status kb_check_reads(const kb_project *project, const kb_reads *reads, kb_arena *arena);
/* The same if a library's files are not those of the findings. */
kb_status kb_check_libraries(const kb_project *project, kb_tools *tools);

#endif
