/* The back ends, in the order by which archives number them. Each program compiles this for the columns it
 * needs. */
#include "model/backend.h"

#define BACKENDS(each) each(cuda) each(hip)

#if defined(KB_FOR_WORKER)
#define COLUMNS(name) .worker = &kb_##name##_worker
#elif defined(KB_FOR_LOADING)
#define COLUMNS(name) &kb_##name##_targets, &kb_##name##_device, .compile = NULL
#elif defined(KB_FOR_BUILDER)
#define COLUMNS(name)                                                                                        \
    &kb_##name##_targets, &kb_##name##_device, &kb_##name##_compile, .commands = &kb_##name##_commands,      \
                                                                     .wrap = &kb_##name##_wrap
#elif defined(KB_FOR_WRAPPED)
#define COLUMNS(name)                                                                                        \
    &kb_##name##_targets, &kb_##name##_device, &kb_##name##_compile, .runtime = &kb_##name##_runtime
#else
#define COLUMNS(name) &kb_##name##_targets, &kb_##name##_device, .compile = &kb_##name##_compile
#endif

#define DECLARE(name)                                                                                        \
    extern const kb_target_ops kb_##name##_targets;                                                          \
    extern const kb_device_ops kb_##name##_device;                                                           \
    extern const kb_compile_ops kb_##name##_compile;                                                         \
    extern const kb_worker_ops kb_##name##_worker;                                                           \
    extern const kb_command_ops kb_##name##_commands;                                                        \
    extern const kb_wrap_ops kb_##name##_wrap;                                                               \
    extern const kb_runtime_ops kb_##name##_runtime;
BACKENDS(DECLARE)

#define ROW(name) {COLUMNS(name)},
const kb_backend kb_backends[KB_BACKENDS] = {BACKENDS(ROW)};
