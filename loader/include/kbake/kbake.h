/* libkbake: open a signed archive of GPU kernel variants and load the one that fits the device.
 *
 * Every function may be called from any thread. A handle must not be in use while it is closed or unloaded.
 * The library never prints or exits: a failure is a status, and kbake_last_error() has its message.
 */
#ifndef KBAKE_KBAKE_H
#define KBAKE_KBAKE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KBAKE_API __attribute__((visibility("default")))

#define KBAKE_VERSION "0.1.0"

typedef enum kbake_status {
    KBAKE_OK = 0,
    KBAKE_ERROR_ARGUMENT = 1,    /* the call or an option is wrong */
    KBAKE_ERROR_MEMORY = 2,      /* out of memory */
    KBAKE_ERROR_IO = 3,          /* a file cannot be read or written */
    KBAKE_ERROR_FORMAT = 4,      /* not an archive, key or bounds file, or one with a mistake in it */
    KBAKE_ERROR_VERSION = 5,     /* made by a later release of kbake */
    KBAKE_ERROR_UNSIGNED = 6,    /* the archive has no signature */
    KBAKE_ERROR_UNTRUSTED = 7,   /* it is signed, but by none of the trusted keys */
    KBAKE_ERROR_ALTERED = 8,     /* it was changed or cut short after signing */
    KBAKE_ERROR_POLICY = 9,      /* it has another name, or an older generation, than demanded */
    KBAKE_ERROR_OUTDATED = 10,   /* it was built from other sources, and no source folder is named */
    KBAKE_ERROR_NOT_FOUND = 11,  /* no such module, kernel, variable, mode, bounds set, profile or constant */
    KBAKE_ERROR_NO_VARIANT = 12, /* no step of selection could serve; the message lists them */
    KBAKE_ERROR_COMPILE = 13,    /* a compiler refused the sources, crashed or hung */
    KBAKE_ERROR_DRIVER = 14,     /* there is no GPU driver, or it reported an error */
    KBAKE_ERROR_LIMIT = 15,      /* an input is beyond a documented limit */
    KBAKE_ERROR_CRYPTO = 16      /* OpenSSL cannot hash or verify */
} kbake_status;

typedef enum kbake_origin {
    KBAKE_ORIGIN_ARCHIVE = 0, /* prebuilt and signed */
    KBAKE_ORIGIN_CACHE = 1,   /* compiled by an earlier run */
    KBAKE_ORIGIN_LTO = 2,     /* linked now from the archive's LTO-IR */
    KBAKE_ORIGIN_SOURCE = 3,  /* compiled now from source */
    KBAKE_ORIGIN_PTX = 4      /* the archive's PTX, compiled by the driver */
} kbake_origin;

typedef enum kbake_log_level { KBAKE_LOG_WARNING = 0, KBAKE_LOG_INFO = 1 } kbake_log_level;

/* Receives one message with no final newline, on any thread, possibly on several at once. No lock of
 * the library is held, so it may ask for kernels and variables. */
typedef void (*kbake_log_fn)(void *user, kbake_log_level level, const char *message);

typedef struct kbake_archive kbake_archive; /* one archive, or a search path of them */
typedef struct kbake_module kbake_module;   /* a module's code in one GPU context */

/* Option structs work zero-filled and are copied by the call. Set `size` to sizeof the struct, so that later
 * releases can add fields; 0 stands for the struct as it was first released. The variable named beside a
 * field overrides it. Fields with no variable decide what is trusted, and only the application sets them. */
typedef struct kbake_options {
    size_t size;

    const char *trusted_keys;     /* text of one or more PEM public keys */
    const char *trusted_key_file; /* file that holds one or more PEM public keys */
    const char *name;             /* refuse an archive of another name */
    uint64_t min_generation;      /* refuse an archive of an older generation */
    const char *source_digest;    /* the digest from `kbake header`: an archive with another is a miss */
    const char *source_dir;       /* the manifest's folder: sources there that differ are compiled */
    int accept_outdated;          /* serve an archive built from other sources, with a warning */
    int shared_cache;             /* use a cache folder that others can write to */
    int ignore_environment;       /* read no KBAKE_* variable */

    int no_cache;             /* KBAKE_NO_CACHE: neither read nor write the disk cache */
    const char *cache_dir;    /* KBAKE_CACHE_DIR: default $XDG_CACHE_HOME/kbake or ~/.cache/kbake */
    uint64_t cache_max_bytes; /* KBAKE_CACHE_MAX_BYTES: default 1 GiB */
    int no_cache_lock;        /* KBAKE_NO_CACHE_LOCK: do not wait for another process's compile */

    int no_compile;           /* KBAKE_NO_COMPILE: serve from the archive and the cache alone */
    unsigned compile_timeout; /* KBAKE_COMPILE_TIMEOUT: seconds for one compile, default 3600 */
    unsigned jobs;            /* KBAKE_JOBS: background threads, default one per available core */
    const char *prefix;       /* KBAKE_PREFIX: command put before every compile, such as "taskset -c 0-3" */
    const char *keep_temp;    /* KBAKE_KEEP_TEMP: folder in which each compile's files are left */
    const char *miss_log;     /* KBAKE_MISS_LOG: file that gains a line for each variant not prebuilt */

    const char *nvrtc;         /* KBAKE_NVRTC; these six are paths, several separated by ':', or "none" */
    const char *nvjitlink;     /* KBAKE_NVJITLINK */
    const char *nvcc;          /* KBAKE_NVCC */
    const char *hiprtc;        /* KBAKE_HIPRTC */
    const char *hipcc;         /* KBAKE_HIPCC */
    const char *host_compiler; /* KBAKE_HOST_COMPILER: the one that nvcc runs */

    int print_bounds;     /* KBAKE_PRINT_BOUNDS: log the bounds in force at each load */
    int verbose;          /* KBAKE_VERBOSE: log how each load was served */
    const char *log_file; /* KBAKE_LOG_FILE: file that messages are appended to */
    kbake_log_fn log;
    void *log_user;

    const char *timing_file; /* KBAKE_TIMING_FILE: time launches and steps, and append the results here */
    const char *record_file; /* KBAKE_RECORD: add each kernel's times, shapes and scalar arguments here */
    const char *toolkits;    /* more installations to look for compilers in, after those of KBAKE_TOOLKITS */
    const char *cc;          /* KBAKE_CC: gcc or clang, for CPU targets */
    const char *opencl;      /* KBAKE_OPENCL: the ICD loader that builds programs */
} kbake_options;

/* Which variant to load. An axis left out takes the manifest's first value. */
typedef struct kbake_load_options {
    size_t size;

    const char *mode;        /* KBAKE_MODE */
    const char *bounds;      /* KBAKE_BOUNDS: a set's name */
    const char *bounds_file; /* KBAKE_BOUNDS_FILE: its lines replace the set's */
    const char *profile;     /* KBAKE_PROFILE */
    const char *constants; /* KBAKE_CONSTANTS: "layers=12; gain=0x1.8p-1; radii=[1, 2.5]", over the profile */
    const char *target;    /* KBAKE_TARGET: select for this target, not the device's; "cpu" for the host's */
    int generic;           /* KBAKE_GENERIC: the variant that reads its constants from memory */
    int device;            /* KBAKE_DEVICE: CUDA device to use when the thread has no current context */

    /* The text of the file that the manifest names in "runtime_header". It is code, and so has no variable.
     */
    const char *runtime_header;
    void *context; /* a cl_context, which chooses OpenCL; `device` then counts among its devices */
} kbake_load_options;

/* How to launch. Zeros take the kernel's own values; in a shape that is given, they stand for 1. */
typedef struct kbake_launch_options {
    size_t size;

    unsigned grid[3];
    unsigned block[3];
    unsigned cluster[3];   /* blocks of a cluster; CUDA from sm_90 on */
    unsigned shared_bytes; /* dynamic shared memory per block */
    int cooperative;       /* all blocks run at once, so that the whole grid can synchronise */
    void *stream;
} kbake_launch_options;

/* The library owns the structs below. Later releases add fields at the ends of all but the first. */

/* Where one of a kernel's parameters lies in its block of arguments, in bytes. */
typedef struct kbake_parameter {
    unsigned offset;
    unsigned size;
} kbake_parameter;

/* How one image was found. */
typedef struct kbake_report {
    kbake_origin origin;
    const char *target;   /* what the image was compiled for */
    const char *key;      /* the variant's SHA-1, in hex */
    const char *compiler; /* such as "nvrtc 13.0" */
    const char *steps;    /* a line for each earlier step of selection, saying why it did not serve */
    const char *bounds;   /* the bounds in force, as the lines of a bounds file */
    double seconds;       /* time spent selecting, compiling and loading */
    const void *image;    /* from kbake_resolve(); NULL from kbake_load(), which hands it to the driver */
    size_t image_size;
    unsigned code_object_version; /* of an AMD image; otherwise 0 */
    const char *specialised;      /* a line for each body with recorded values: "scale: n=64 gain=0.5" */
} kbake_report;

typedef struct kbake_kernel {
    void *function;     /* CUfunction, hipFunction_t, cl_kernel or a C function; NULL from kbake_resolve() */
    const char *name;   /* as in the manifest; where that lists none, its C++ name */
    const char *symbol; /* as in the image */
    unsigned block;     /* threads to launch with: max_threads, or 256 when there is no bound */
    unsigned grid;      /* the forced grid, else min_blocks for each multiprocessor, in whole clusters */
    unsigned max_threads;  /* the launch bound, or the threads of block_shape; else 0 */
    unsigned min_blocks;   /* blocks per multiprocessor; 1 when the bound names none */
    unsigned forced_grid;  /* the bound's third value, or 0 */
    unsigned registers;    /* per thread; on AMD, vector registers */
    unsigned shared_bytes; /* static shared memory per block */
    unsigned local_bytes;  /* stack per thread, spills included */
    const kbake_report *report;
    const kbake_parameter *parameters; /* NULL if the archive is of format 1, which does not record them */
    size_t parameter_count;
    unsigned block_shape[3];   /* the only block that it takes (__block_size__), or zeros */
    unsigned cluster_shape[3]; /* the only cluster (__cluster_dims__, __block_size__), or zeros */
    int grid_counts_clusters;  /* and not blocks, as with __block_size__ */
    /* A letter for each parameter: p pointer, i and u integer, f floating point, b bool, ? anything else.
     * Empty if the archive does not record them. */
    const char *parameter_kinds;
} kbake_kernel;

typedef struct kbake_archive_info {
    const char *path;
    const char *name;
    const char *version;
    uint64_t generation;
    const char *source_digest;
} kbake_archive_info;

/* The release of the library in use. */
KBAKE_API const char *kbake_version(void);

/* The message of this thread's last failure, valid until the thread's next call into the library. */
KBAKE_API const char *kbake_last_error(void);

/* "KBAKE_ERROR_ALTERED", and so on. */
KBAKE_API const char *kbake_status_name(kbake_status status);

/* "archive", "cache", "lto", "source" or "ptx". */
KBAKE_API const char *kbake_origin_name(kbake_origin origin);

/* Opens and verifies an archive, a folder of *.kba files, or several of these separated by ':'. A relative
 * path is tried in the folders of KBAKE_PATH, in the working folder, beside the executable and in
 * ../share/kbake from there. Touches neither the GPU driver nor a compiler. */
KBAKE_API kbake_status kbake_open(const char *path, const kbake_options *options,
                                  kbake_archive **out_archive);

/* The same for an archive in memory, which must stay until kbake_close(). */
KBAKE_API kbake_status kbake_open_memory(const void *data, size_t size, const kbake_options *options,
                                         kbake_archive **out_archive);

/* Stops background work and frees the archive. Unload its modules first. NULL is allowed. */
KBAKE_API void kbake_close(kbake_archive *archive);

/* The index-th file of the search path, or NULL past the last. */
KBAKE_API const kbake_archive_info *kbake_get_info(const kbake_archive *archive, size_t index);

/* Selects a module's variant for the current device and loads it into the current context. With CUDA and no
 * current context, the primary context of options->device becomes current. A split module loads each kernel
 * when it is first asked for. `options` may be NULL. */
KBAKE_API kbake_status kbake_load(kbake_archive *archive, const char *module,
                                  const kbake_load_options *options, kbake_module **out_module);

/* The same selection for options->target, with no GPU and no driver. The kernels have reports and images but
 * no functions. */
KBAKE_API kbake_status kbake_resolve(kbake_archive *archive, const char *module,
                                     const kbake_load_options *options, kbake_module **out_module);

/* Starts to verify, decompress and, on a miss, compile a module on background threads, and returns at once.
 * NULL stands for every module. The next kbake_load() or kbake_resolve() with equal options takes the result,
 * and reports any failure. With no options->target, a background thread starts the driver to ask for it. */
KBAKE_API kbake_status kbake_prefetch(kbake_archive *archive, const char *module,
                                      const kbake_load_options *options);

/* 1 when the kbake_prefetch() with these arguments has finished, so that a load will not wait; else 0, also
 * once a load has taken its result. */
KBAKE_API int kbake_ready(kbake_archive *archive, const char *module, const kbake_load_options *options);

/* Unloads the code and frees the module with its kernels and reports. NULL is allowed. */
KBAKE_API void kbake_unload(kbake_module *module);

/* A kernel by its name in the manifest, its C++ name, its mangled name, or a shorter name that fits it alone.
 * A name that fits several is KBAKE_ERROR_ARGUMENT. The kernel is valid until kbake_unload(). */
KBAKE_API kbake_status kbake_get_kernel(kbake_module *module, const char *name,
                                        const kbake_kernel **out_kernel);

/* The name of the module's index-th kernel, or NULL past the last. */
KBAKE_API const char *kbake_kernel_name(const kbake_module *module, size_t index);

/* The device address and size of a __constant__ or __device__ variable, such as "geometry::radii". Each part
 * of a split module has its own copy: name the kernel whose copy is meant, or else pass NULL. `out_size` may
 * be NULL. */
KBAKE_API kbake_status kbake_get_variable(kbake_module *module, const char *name, const char *kernel,
                                          void **out_address, size_t *out_size);

/* Copies `size` bytes to the start of every copy of a variable. */
KBAKE_API kbake_status kbake_set_variable(kbake_module *module, const char *name, const void *data,
                                          size_t size);

/* Launches `grid` blocks (0: kernel->grid) of kernel->block threads, in the shapes that the kernel demands.
 * `shared_bytes` may be as much as the device has. `stream` may be NULL. `arguments` holds a pointer to each
 * argument. The module's context must be current. */
KBAKE_API kbake_status kbake_launch(const kbake_kernel *kernel, unsigned grid, unsigned shared_bytes,
                                    void *stream, void **arguments);

/* The same in three dimensions. A block larger than the kernel's bound is refused. */
KBAKE_API kbake_status kbake_launch_3d(const kbake_kernel *kernel, const unsigned grid[3],
                                       const unsigned block[3], unsigned shared_bytes, void *stream,
                                       void **arguments);

/* The same, and cooperative and cluster launches. A cooperative launch with no grid gets no more blocks than
 * can run at once. `options` may be NULL. */
KBAKE_API kbake_status kbake_launch_with(const kbake_kernel *kernel, const kbake_launch_options *options,
                                         void **arguments);

/* The same, once the arguments' count and sizes are found to be those of the kernel's parameters. `kinds` is
 * NULL, or has letters as in parameter_kinds: then a floating-point number passes for nothing else. */
KBAKE_API kbake_status kbake_launch_checked(const kbake_kernel *kernel, const kbake_launch_options *options,
                                            void **arguments, const size_t *sizes, const char *kinds,
                                            size_t count);

/* With a timing file, these two time what `stream` does between them as the step `name`; else they do
 * nothing. Pass both the same module, any one whose context is current. Steps of different names may nest and
 * overlap. An end with no begin is ignored, and a second begin starts the step anew. */
KBAKE_API kbake_status kbake_begin_step(const kbake_module *module, const char *name, void *stream);
KBAKE_API kbake_status kbake_end_step(const kbake_module *module, const char *name, void *stream);

/* Waits for the timed work, appends all times so far to their timing files and recordings, and starts new
 * counts. This happens by itself at kbake_unload() and exit(): call it before _exit(), or before destroying a
 * context whose modules are still loaded. */
KBAKE_API void kbake_write_timings(void);

#ifdef __cplusplus
}
#endif

#endif
