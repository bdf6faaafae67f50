/* CUDA's part of the worker. */
#ifndef KB_CUDA_WORKER_H
#define KB_CUDA_WORKER_H

#include "worker/elf.h"
#include "worker/worker.h"

extern const kb_elf_dialect kb_cubin;

kb_status kb_run_nvrtc(kb_work *work);
kb_status kb_run_nvjitlink(kb_work *work);
kb_status kb_run_nvcc(kb_work *work);

/* ptx.c: what a cubin does not record. With `add`, kernels that the image lacks are added. */
void kb_read_ptx_bounds(kb_bytes ptx, bool add, kb_arena *arena, kb_image *image);
void kb_read_spills(const char *log, kb_arena *arena, kb_image *image);

#endif
