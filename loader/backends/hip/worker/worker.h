/* HIP's part of the worker. */
#ifndef KB_HIP_WORKER_H
#define KB_HIP_WORKER_H

#include "worker/elf.h"
#include "worker/worker.h"

#define KB_STOP_HEADER "kbake-main-stop.h"

kb_status kb_run_hiprtc(kb_work *work);
kb_status kb_run_hipcc(kb_work *work);
/* The flags that both take. */
kb_status kb_check_hip_options(const kb_task *task);
void kb_add_hip_options(kb_work *work);

/* metadata.c */
extern const kb_elf_dialect kb_amd_code_object;
kb_status kb_read_amd_metadata(kb_bytes note, kb_arena *arena, kb_image *image);

/* pragmas.c: clang's output under -dD, as text that gives the same program when it is compiled. */
kb_bytes kb_settle_macros(kb_bytes text, kb_arena *arena);

#endif
