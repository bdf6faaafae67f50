/* All that differs between back ends, as one table. Each has a folder in backends/, and nothing else names
 * one. A "list" here is a text of words between spaces. What a back end has no use for stays zero. */
#ifndef KB_BACKEND_H
#define KB_BACKEND_H

#include "model/arguments.h"
#include "model/catalog.h"
#include "model/task.h"
#include "model/wrapping.h"

/* Targets: their names, and which code runs where. */

typedef struct {
    const char *name, *title; /* as manifests and as sentences spell it */
    const kb_arch *archs;
    const kb_target_set *sets;
    size_t arch_count, set_count;
    /* Fills in a zeroed target, but for its back end and its arch. The text is in lower case. */
    bool (*parse)(const char *text, kb_target *target);
    /* As kb_target_fit() and kb_target_fit_ir(). Without the second there are no `lto` and `ptx` fallbacks.
     */
    unsigned (*fit)(const kb_target *image, const kb_target *device);
    unsigned (*fit_ir)(const kb_target *image, const kb_target *device);
    const char *future;                       /* a target that IR runs on, and that no table will know */
    const char *mode_flags[KB_BUILTIN_MODES]; /* one to a line; they are part of a variant's key */
    /* The most blocks of that size that a multiprocessor holds, in place of its `max_blocks`. */
    unsigned (*most_blocks)(const kb_target *target, unsigned threads);
    uint32_t most_threads; /* of a grid, along one axis */
    bool has_no_threads;   /* so a set's bounds do not apply */
    bool by_device; /* its code is for one device. A target that is named as its processor stands for all. */
    /* The version of an image's format, if that has versions, and the first driver release to load it. */
    unsigned (*code_version)(kb_bytes image, unsigned *out_release);
} kb_target_ops;

/* Devices: loading and launching. Any thread may call these, whatever its current device is. */

typedef struct kb_device_ops kb_device_ops;

typedef struct {
    const kb_device_ops *ops;
    void *context; /* the back end's own */
    int ordinal;
    unsigned multiprocessors;
    unsigned release; /* of the driver: major * 100 + minor */
    kb_target target; /* with a name alone if kbake cannot read that */
} kb_device;

typedef struct {
    unsigned grid[3], block[3];
    unsigned cluster[3]; /* zeros for none */
    unsigned shared_bytes;
    bool cooperative;
    bool may_shrink;         /* the grid's first axis, to what can run at once */
    bool counts_clusters;    /* the grid does */
    bool kernel_has_cluster; /* its code gives that */
    void *stream, **arguments;
} kb_launch;

typedef enum {
    KB_CURRENT_DEVICE, /* the thread's, or else the one of the ordinal */
    KB_ACTIVE_DEVICE,  /* the same, made ready for loading */
    KB_NUMBERED_DEVICE /* to list them all; the thread's own stays as it is */
} kb_device_query;

struct kb_device_ops {
    void *state;
    bool borrows_images; /* an image's bytes must last while it is loaded */
    /* These two may be NULL. */
    bool (*is_in_use)(void *state); /* by the application itself */
    kb_status (*open)(void *state); /* called until it succeeds, under a lock */
    /* The device comes with the application's context, if that has given one. */
    kb_status (*find)(kb_device_query query, int ordinal, kb_device *device);
    /* Makes the device current for the thread, and `leave` restores what was. Only launches need it. */
    kb_status (*enter)(const kb_device *device, intptr_t *out_before);
    void (*leave)(const kb_device *device, intptr_t before);

    /* These three sort their errors. KBAKE_ERROR_NO_VARIANT finds fault with the image, so that another may
     * serve. */
    kb_status (*load)(const kb_device *device, kb_bytes image, void **out_code);
    /* Sets the function; with `measure` also the resources, which only the driver knows of code that it
     * compiled. */
    kb_status (*find_kernel)(const kb_device *device, void *code, bool measure, kbake_kernel *kernel);
    kb_status (*find_variable)(const kb_device *device, void *code, const char *symbol, void **out_address,
                               size_t *out_size);
    const char *(*describe_ir)(const char *ir, kb_arena *arena); /* its language and version, for a refusal */
    void (*unload)(const kb_device *device, void *code);

    /* Gives a variable its first value in an image that is not loaded yet. NULL where loading runs no code.
     */
    void (*preset)(uint8_t *image, const char *symbol, kb_bytes bytes);
    /* Every later launch sees the bytes. */
    kb_status (*write)(const kb_device *device, void *address, kb_bytes bytes);
    /* NULL where the application calls or enqueues a kernel itself. */
    kb_status (*launch)(const kb_device *device, const kbake_kernel *kernel, kb_launch *launch);

    /* Notes when the stream gets to here, in *mark, which is NULL at first. False if that cannot be timed. */
    bool (*mark)(const kb_device *device, void *stream, void **mark);
    /* Waits for the second. */
    bool (*time_between)(const kb_device *device, void *start, void *end, double *out_nanoseconds);
    void (*free_mark)(const kb_device *device, void *mark);
};

/* Compiling: the tools, their flags, and the language that they take. */

typedef struct {
    const char *name, *title; /* in manifests, flags and reports; and in sentences */
    const char *variable;     /* that chooses it, after KBAKE_ */
    size_t option;            /* the offset of its field in kbake_options */
    const char *help;
    const char *file_names; /* a list, newest first */
    const char *install;    /* what to get it from */
    unsigned first_release; /* that kbake can use */
    unsigned
        steady_ir_since;  /* in earlier releases, a process's IR text depends on what it compiled before */
    bool any_target;      /* one process may compile for several; otherwise it keeps state from the first */
    bool names_instances; /* it instantiates a task's `expressions`, and gives their symbols */
    bool only_line;       /* it takes `#line 1`, and not `# 1` */
} kb_tool_info;

/* A note for a compiler's error that has this phrase. */
typedef struct {
    const char *phrase, *note;
} kb_advice;

struct kb_build;
struct kb_made;

typedef struct {
    /* Makes a variant's code with the tools that the build has picked. */
    kb_status (*build)(struct kb_build *build, struct kb_made *out_made);

    kb_tool_info tools[KB_ROLES]; /* with no linker, the toolchain links */
    const char *home_variables;   /* a list; each may name an installation */
    const char *homes;            /* usual installations, separated by ':' */
    const char *libraries;        /* a list of the names' stems by which an installation shows in a process */
    const char *header_dirs;      /* a list of its own folders in /usr/include */
    const char *variables;        /* a list of those that its tools heed, and that cache keys cover */
    const char *(*worker_variable)(kb_arena *arena); /* NAME=VALUE or NULL, for a worker that starts */
    bool has_host_compiler;
    bool driver_limits_release; /* a driver takes no code from a later major release */
    const char *device_runtime; /* the name of that library; without one there are no device libraries */

    /* Lists of flags, without dashes or values. */
    const char *loose_math;     /* these change floating-point results, and later flags do not undo them */
    const char *forwarding;     /* these hand their value to another tool */
    const char *valued;         /* these may have their value as the next argument */
    const char *version_option; /* which, with a number after it, chooses the images' `code_version` */
    unsigned (*first_release_with)(unsigned version); /* of a compiler that makes it */
    /* What the linker must be told to keep to a compile's options. */
    kb_strings (*link_options)(const kb_strings *paired_options, kb_code_kind input, kb_arena *arena);
    /* The option that compiles for `target` the program that `host` would get. */
    const char *(*as_for_host)(const kb_target *target, const kb_target *host, kb_arena *arena);
    /* Takes all such options out, and gives the host of the last that is for the target, or NULL. */
    const char *(*take_front_target)(const char *target, kb_strings *options, kb_arena *arena);
    /* What PTX of the first must be assembled for, to serve the second. */
    const char *(*assembled_for)(const char *front, const char *target);
    const kb_advice *advice; /* ends with zeros */
    /* What the tables' releases cannot say of a tool. */
    bool (*reaches)(const char *version, unsigned release, const kb_target *target);
    /* Adds the options that follow from the sources' language and the picked tool. */
    void (*add_own_options)(struct kb_build *build);
    /* Of a constant array, for a language that spells constants as C does. NULL for GPU C++. */
    const char *array_storage;

    const char *rtc_macro;     /* that the run-time compiler is known by */
    const char *host_macros;   /* a list of those that only the toolchain defines */
    const char *target_macros; /* a list; one is in the name of any macro that tells targets apart */
    const char *own_headers;   /* how their names start, if sources for another back end get stand-ins */
    bool needs_anchor; /* internal symbols are named after a file's first external one, or the process id */
    bool folds_variables; /* an internal variable is taken for its first value unless host code names it */

    /* A bound is written as threads and a second number, which is its blocks unless these convert it. */
    unsigned (*second_of)(kb_bound bound, const kb_target *target);
    unsigned (*blocks_of)(unsigned threads, unsigned second, const kb_target *target);
    const char *(*bounds_attribute)(unsigned threads, unsigned second, kb_arena *arena);
    /* Lists of the attributes that bound, of those that hold the threads, and the second; and where. */
    const char *bound_names, *threads_names, *second_names;
    unsigned threads_argument, second_argument;
    bool first_bound_counts; /* of a declaration's several; otherwise the last does */
    bool shows_blocks;
    unsigned unbounded_threads; /* what is read back where there is no bound */
    /* The largest block of a kernel with no bound, if its registers decide that. */
    unsigned (*most_threads_with)(unsigned registers);
    const char *vector_template; /* of which float4 is an instance */
    const char *copy_function;   /* memcpy() in device code, with no header */
} kb_compile_ops;

/* In the worker process: running the tools, and inspecting what they make. */

struct kb_work;

/* A header that kbake supplies. */
typedef struct {
    const char *path, *text;
    bool rtc_only;
} kb_shim;

typedef struct {
    /* Each does the task's operation. A tool's refusal is KBAKE_ERROR_COMPILE, with the cause in the log or
     * in the thread's message. */
    kb_status (*run[KB_ROLES])(struct kb_work *work);
    /* Gives the reply what the code tells of its kernels and variables. */
    kb_status (*inspect)(struct kb_work *work);
    bool (*is_report)(const char *line); /* of a log: it tells of resources, and of no fault */
    const kb_shim *shims;                /* ends with zeros */
    const char
        *variables;      /* a list: NAME is kept from the application's environment, and NAME=VALUE is set */
    const char *scratch; /* a list; one is in the name of any file that its tools make and then read */
} kb_worker_ops;

/* In the builder: compile commands, and first manifests. */

typedef struct {
    const char *prefixes, *field; /* the first is a list */
} kb_field_option;

/* What build systems mean by a word in a list of targets. */
typedef struct {
    const char *word, *targets;
} kb_target_word;

typedef struct {
    const char *compilers;       /* a list; one is in the name of any program that compiles for it */
    const kb_argument_row *rows; /* its options; GCC's follow them */
    /* A compiler with a language of its own hands GCC's options on to a host compiler with this, and with the
     * next also those that it does not know. Where there is none, any program may be the compiler. */
    const char *to_host, *unknown_to_host;
    const char
        *bare_options; /* a list that undoes what the toolchain adds, for a command that ran without it */
    const char *toolkit_mark;      /* a folder by which its own include folder is known */
    const char *toolkit_subfolder; /* one in there that it searches too */
    const kb_field_option *fields; /* options that a manifest must spell as a field; ends with zeros */
    /* Whether a command's code is for it. `language` is that of -x, or NULL. It fails if kbake cannot follow.
     */
    kb_status (*claims)(const char *program, const char *source, const char *language, bool *out_claimed);
    /* Adds to the unit what it takes to get the command's code for each of its targets by itself. `chosen`
     * are the manifest's own. */
    kb_status (*read_targets)(const kb_arguments *arguments, const kb_targets *chosen, kb_arena *arena,
                              kb_unit *unit, kb_command_targets *out_targets);
    const kb_target_word *target_words;    /* ends with zeros */
    const char *extension, *usual_targets; /* of its sources, and a list */
    const char *advised_options;           /* a list of those that its compiler's errors ask for */
} kb_command_ops;

/* A program has only the columns that it needs, and the others are NULL. */
typedef struct {
    const kb_target_ops *targets;
    const kb_device_ops *device;
    const kb_compile_ops *compile;
    const kb_worker_ops *worker;
    const kb_command_ops *commands;
    const kb_wrap_ops *wrap;
    const kb_runtime_ops *runtime;
} kb_backend;

extern const kb_backend kb_backends[KB_BACKENDS];

#define KB_EACH_BACKEND(id) for (kb_backend_id id = 0; (id) < KB_BACKENDS; (id)++)
#define KB_EACH_WITH(id, column)                                                                             \
    KB_EACH_BACKEND (id)                                                                                     \
        if (kb_backends[id].column)
#define KB_EACH_TOOL(kind)                                                                                   \
    for (kb_tool_kind kind = 0; (kind) < KB_TOOL_KINDS; (kind)++)                                            \
        if (kb_tool_info_of(kind)->name)

static inline const char *kb_backend_name(kb_backend_id id) {
    return kb_backends[id].targets->name;
}

static inline const kb_compile_ops *kb_compiling(kb_backend_id id) {
    return kb_backends[id].compile;
}

static inline const kb_tool_info *kb_tool_info_of(kb_tool_kind kind) {
    return &kb_compiling(kb_backend_of(kind))->tools[kb_role_of(kind)];
}

static inline bool kb_stands_for_devices(const kb_target *target) {
    return kb_backends[target->backend].targets->by_device && kb_same(target->name, target->processor);
}

/* A back end with one kind of compiler takes that, whatever is asked for the others. */
static inline void kb_fit_to_tools(kb_unit *unit) {
    const kb_tool_info *tools = kb_compiling(unit->backend)->tools;
    if (!tools[KB_ROLE_RTC].name)
        unit->compiler = KB_TOOLCHAIN;
    if (!tools[KB_ROLE_TOOLCHAIN].name)
        unit->compiler = KB_RTC, unit->link = KB_WHOLE;
}

/* All their names, or the titles of those that have commands, joined. */
const char *kb_list_backends(bool titles, const char *separator, kb_arena *arena);

#endif
