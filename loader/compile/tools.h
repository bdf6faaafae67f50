/* The installed compilers and linkers: where they are, and what they reach. */
#ifndef KB_TOOLS_H
#define KB_TOOLS_H

#include "base/map.h"
#include "compile/store.h"
#include "compile/workers.h"
#include "model/catalog.h"

#include <pthread.h>

typedef struct {
    kb_tool_kind kind;
    const char *path;
    bool probed, absent;
    unsigned release;    /* major * 100 + minor */
    const char *version; /* with its name */
    const char *problem; /* why it cannot run, or NULL */
} kb_tool;

typedef KB_LIST(kb_tool *) kb_tool_list;

/* Tools that are chosen, not searched for. Each path may be several separated by ':', or "none". */
typedef struct {
    kb_strings archs; /* empty for all targets */
    const char *paths[KB_TOOL_KINDS];
    const char *host_compiler;
} kb_tool_rule;

typedef struct {
    uint64_t state;
    kb_digest content;
    bool settled; /* its state will show any further change */
} kb_file_facts;

/* Any thread may use it. What it learns is kept, so make a new one when the installation may have changed. */
typedef struct {
    KB_LIST(kb_tool_rule) rules; /* the first that applies wins */
    const char *toolkits;        /* more prefixes to search, separated by ':' */
    kb_store *store;    /* remembers probes and what was read; NULL if nothing will outlast the process */
    bool is_build;      /* it is short, so a path that was absent once is taken to stay so */
    atomic_bool unsure; /* some tool's reads are not known */
    atomic_bool warned;

    pthread_mutex_t lock;
    kb_arena arena;
    kb_map lists, files, checked_lists, absent;
    KB_LIST(kb_tool_list) known_lists;
    KB_LIST(kb_file_facts) known_files;
} kb_tools;

void kb_tools_init(kb_tools *tools);
void kb_tools_free(kb_tools *tools);
/* Adds the tools that the options choose, as the last rule. */
void kb_use_tool_options(kb_tools *tools, const kbake_options *options, kb_arena *arena);

kb_worker_options kb_worker_options_of(const kbake_options *options, const atomic_bool *cancelled);

/* The tools of a kind for a target (or for any, with NULL), best first. Runs none of them. */
kb_tool_list kb_tools_list(kb_tools *tools, kb_tool_kind kind, const kb_target *target);
/* The path of the host compiler, or NULL for the toolchain's own default. */
const char *kb_tools_host_compiler(kb_tools *tools, const kb_target *target);

/* pick.c: fills in the tool's release, version or problem. */
kb_status kb_tools_probe(kb_tools *tools, kb_workers *workers, kb_tool *tool);

/* Zeros set no limit. */
typedef struct {
    unsigned least, most_major;
} kb_releases;

/* Those of a linker that can read that compiler's code. */
kb_releases kb_linker_releases(unsigned compiler_release);

/* "install ..." */
const char *kb_tool_advice(kb_tool_kind kind, const kb_target *target, kb_releases wanted, kb_arena *arena);

/* The first tool that reaches the target and whose release is wanted.
 * KBAKE_ERROR_NO_VARIANT, saying what to install, if there is none; but KBAKE_ERROR_ARGUMENT if a chosen path
 * does not exist, so that a slip does not pass the work to another kind of tool. */
kb_status kb_tools_pick(kb_tools *tools, kb_workers *workers, kb_tool_kind kind, const kb_target *target,
                        kb_releases wanted, const kb_tool **out_tool);

#endif
