/* Has the driver of the task's device build a program, and takes its binary. */
#include "worker/worker.h"

#include "backends/opencl/opencl.h"
#include "source/prelude.h"

#include <stdlib.h>

static kb_cl cl;

enum {
    BUILD_LOG = 0x1183,
    BINARY_SIZES = 0x1165,
    BINARIES = 0x1166,
    KERNEL_NAMES = 0x1168,
    REQUIRED_GROUP = 0x11b1
};

static const char *source_of(kb_work *work) {
    const char *main = (const char *)work->task->main_text.data, *tail = strstr(main, KB_TAIL);
    return kb_format(work->arena, "#define " KB_TEXT_BEGIN "\n%s%.*s", (const char *)work->task->macros.data,
                     (int)(tail ? (size_t)(tail - main) : strlen(main)), main);
}

/* Drivers copy the text elsewhere, so its own folder is named too. */
static const char *options_of(kb_work *work) {
    kb_task preprocessing = *work->task;
    const kb_task *task = work->task;
    preprocessing.operation = KB_PREPROCESS;
    kb_add_words(work, "-I.");
    work->task = &preprocessing;
    kb_add_includes(work);
    work->task = task;
    KB_EACH (option, task->options)
        if (kb_starts_with(*option, "-std=CL"))
            kb_add_option(work, "-cl%s", *option);
        else if (!kb_starts_with(*option, "-std="))
            kb_strings_add(work->arena, &work->options, *option);
    return kb_join(work->arena, &work->options, " ");
}

static const char *program_text(kb_work *work, void *program, void *device, unsigned name) {
    size_t size = 0;
    char *text = NULL;
    for (int pass = 0; pass < 2; pass++) {
        if (device)
            cl.GetProgramBuildInfo(program, device, name, size, text, &size);
        else
            cl.GetProgramInfo(program, name, size, text, &size);
        text = pass ? text : kb_alloc(work->arena, size + 1, 1);
    }
    return text ? text : "";
}

static void read_kernels(kb_work *work, void *program, void *device) {
    kb_strings names = kb_split(work->arena, program_text(work, program, NULL, KERNEL_NAMES), ";");
    KB_EACH (name, names) {
        size_t group[3] = {0};
        void *kernel = cl.CreateKernel(program, *name, NULL);
        if (kernel) {
            cl.GetKernelWorkGroupInfo(kernel, device, REQUIRED_GROUP, sizeof group, group, NULL);
            cl.ReleaseKernel(kernel);
        }
        KB_ADD(
            work->arena, work->reply.image.kernels,
            (kb_kernel_info){.name = *name,
                             .symbol = *name,
                             .signature = *name,
                             .max_threads = (unsigned)(group[0] * group[1] * group[2]),
                             .shapes.block = {(unsigned)group[0], (unsigned)group[1], (unsigned)group[2]}});
    }
}

static kb_status read_program(kb_work *work, void *program, void *device) {
    read_kernels(work, program, device);
    size_t size = 0;
    uint8_t *binary = cl.GetProgramInfo(program, BINARY_SIZES, sizeof size, &size, NULL)
                          ? NULL
                          : kb_alloc(work->arena, size + 1, 1);
    if (!binary || !size || cl.GetProgramInfo(program, BINARIES, sizeof binary, &binary, NULL))
        return kb_fail(KBAKE_ERROR_COMPILE, "the driver gives no binary of the program");
    work->code = (kb_bytes){binary, size};
    return KBAKE_OK;
}

static kb_status build(kb_work *work, void *device) {
    const char *source = source_of(work);
    int error = 0;
    void *context = cl.CreateContext(NULL, 1, &device, NULL, NULL, &error),
         *program = error ? NULL : cl.CreateProgramWithSource(context, 1, &source, NULL, &error);
    if (error)
        return kb_fail(KBAKE_ERROR_IO, "OpenCL could not make a context or a program: error %d", error);
    error = cl.BuildProgram(program, 1, &device, options_of(work), NULL, NULL);
    kb_buf_puts(&work->log, program_text(work, program, device, BUILD_LOG));
    kb_status status =
        error ? kb_fail(KBAKE_ERROR_COMPILE, "\nOpenCL could not build the program: error %d", error)
        : work->task->operation == KB_PREPROCESS ? KBAKE_OK
                                                 : read_program(work, program, device);
    cl.ReleaseProgram(program);
    cl.ReleaseContext(context);
    return status;
}

static kb_status run(kb_work *work) {
    static const kb_symbol symbols[] = {KB_CL_SYMBOLS,
                                        KB_CL(CreateContext),
                                        KB_CL(CreateProgramWithSource),
                                        KB_CL(GetProgramBuildInfo),
                                        KB_CL(GetProgramInfo),
                                        KB_CL(GetKernelWorkGroupInfo),
                                        KB_CL(ReleaseContext)};
    void *devices[KB_CL_MOST_DEVICES];
    setenv("POCL_CACHE_DIR", kb_format(work->arena, "%s/tmp", work->dir), 1);
    KB_TRY(kb_open_tool(work, "cl", symbols, KB_COUNT(symbols), &cl));
    if (work->task->operation ==
        KB_PROBE) /* the release whose calls these are; the driver's is in the target */
        return kb_set_version(work, "opencl", "1.2");
    KB_TRY(kb_stage(work));
    for (unsigned i = kb_cl_devices(&cl, devices); i--;) {
        char name[KB_CL_NAME_SIZE];
        kb_cl_target(&cl, devices[i], name);
        if (kb_same(name, work->task->target))
            return build(work, devices[i]);
    }
    return kb_fail(KBAKE_ERROR_NO_VARIANT, "no OpenCL device here is %s", work->task->target);
}

/* A driver's own cache may overlook an included file. */
const kb_worker_ops kb_opencl_worker = {.run = {[KB_ROLE_RTC] = run},
                                        .variables = KB_CL_VARIABLES
                                        " CUDA_VISIBLE_DEVICES CUDA_CACHE_DISABLE=1 POCL_KERNEL_CACHE=0"};
