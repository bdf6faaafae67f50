/* Stands in for libhsakmt, through which ROCr talks to the kernel's driver. Node 0 is the host and node 1 a
 * GPU that shares its memory. It is compiled against the headers of each ROCr that it serves. */
#include "queue.h"
#include "wave.h"

#include <hsakmt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if ROCR_MAJOR >= 6
#include <libdrm/amdgpu.h>
#endif

#define DONE HSAKMT_STATUS_SUCCESS
#define MEMORY_BYTES (4ull << 30)

enum { COMPUTE_UNITS = 4, SIMDS = 4, SHARED_KILOBYTES = 64, PAGE = 4096 };

HSAKMT_STATUS hsaKmtGetVersion(HsaVersionInfo *version) {
    *version = (HsaVersionInfo){1, 8};
    return DONE;
}

HSAKMT_STATUS hsaKmtAcquireSystemProperties(HsaSystemProperties *system) {
    *system = (HsaSystemProperties){.NumNodes = 2};
    return DONE;
}

HSAKMT_STATUS hsaKmtGetNodeProperties(HSAuint32 node, HsaNodeProperties *p) {
    unsigned long number = strtoul(processor() + strlen("gfx"), NULL, 16);
    *p = (HsaNodeProperties){.NumMemoryBanks = node ? 4 : 1, .NumCaches = 1, .NumIOLinks = 1};
    if (!node) {
        p->NumCPUCores = 2;
        p->MaxEngineClockMhzCCompute = 1000;
        return DONE;
    }
    p->EngineId.ui32.Major = number >> 8 & 15;
    p->EngineId.ui32.Minor = number >> 4 & 15;
    p->EngineId.ui32.Stepping = number & 15;
    p->EngineId.ui32.uCode = 500;
    p->VendorId = 0x1002;
    p->DeviceId = 0x740f;
    p->LocationId = 0x100;
    p->UniqueID = 1;
    p->Capability.ui32.DoorbellType = 2;
    p->Capability.ui32.SRAM_EDCSupport = 1;
    p->NumShaderBanks = p->NumArrays = 1;
    p->NumCUPerArray = COMPUTE_UNITS;
    p->NumSIMDPerCU = SIMDS;
    p->NumFComputeCores = COMPUTE_UNITS * SIMDS;
    p->MaxWavesPerSIMD = 8;
    p->MaxSlotsScratchCU = 32;
    p->WaveFrontSize = LANES;
    p->LDSSizeInKB = SHARED_KILOBYTES;
    p->LocalMemSize = MEMORY_BYTES;
    p->MaxEngineClockMhzFCompute = 1000;
    p->NumCpQueues = 24;
#if ROCR_MAJOR >= 6
    p->NumXcc = 1;
    p->FamilyID = 141; /* Vega and its successors */
#endif
    return DONE;
}

HSAKMT_STATUS hsaKmtGetNodeMemoryProperties(HSAuint32 node, HSAuint32 count, HsaMemoryProperties *out) {
    static _Alignas(PAGE) uint8_t registers[PAGE];
    const HsaMemoryProperties banks[] = {
        {.HeapType = node ? HSA_HEAPTYPE_FRAME_BUFFER_PRIVATE : HSA_HEAPTYPE_SYSTEM,
         .SizeInBytes = MEMORY_BYTES,
         .Width = 64,
         .MemoryClockMax = 1000},
        {.HeapType = HSA_HEAPTYPE_GPU_LDS,
         .SizeInBytes = SHARED_KILOBYTES << 10,
         .VirtualBaseAddress = (uint64_t)SHARED_APERTURE << 48},
        {.HeapType = HSA_HEAPTYPE_GPU_SCRATCH,
         .SizeInBytes = MEMORY_BYTES,
         .VirtualBaseAddress = (uint64_t)PRIVATE_APERTURE << 48},
        {.HeapType = HSA_HEAPTYPE_MMIO_REMAP,
         .SizeInBytes = PAGE,
         .VirtualBaseAddress = (uintptr_t)registers}};
    memcpy(out, banks, count * sizeof *out);
    return DONE;
}

HSAKMT_STATUS hsaKmtGetNodeCacheProperties(HSAuint32 node, HSAuint32 core, HSAuint32 count,
                                           HsaCacheProperties *out) {
    (void)core;
    if (count)
        *out = (HsaCacheProperties){.CacheLevel = 1,
                                    .CacheSize = 16,
                                    .CacheLineSize = 64,
                                    .CacheType.ui32 = {.Data = 1, .CPU = node == 0, .HSACU = node != 0}};
    return DONE;
}

HSAKMT_STATUS hsaKmtGetNodeIoLinkProperties(HSAuint32 node, HSAuint32 count, HsaIoLinkProperties *out) {
    if (count)
        *out = (HsaIoLinkProperties){
            .IoLinkType = HSA_IOLINKTYPE_PCIEXPRESS, .NodeFrom = node, .NodeTo = !node, .Weight = 20};
    return DONE;
}

HSAKMT_STATUS hsaKmtGetTileConfig(HSAuint32 node, HsaGpuTileConfig *tiles) {
    (void)node;
    tiles->NumTileConfigs = tiles->NumMacroTileConfigs = 0;
    tiles->GbAddrConfig = 0x2a114042; /* as a Vega 10 has it */
    return DONE;
}

HSAKMT_STATUS hsaKmtGetClockCounters(HSAuint32 node, HsaClockCounters *clocks) {
    uint64_t now = nanoseconds();
    (void)node;
    *clocks = (HsaClockCounters){now, now, now, 1000000000};
    return DONE;
}

#if ROCR_MAJOR >= 6
HSAKMT_STATUS hsaKmtAvailableMemory(HSAuint32 node, HSAuint64 *bytes) {
    (void)node;
    *bytes = MEMORY_BYTES;
    return DONE;
}

HSAKMT_STATUS hsaKmtGetRuntimeCapabilities(HSAuint32 *capabilities) {
    *capabilities = 0;
    return DONE;
}

HSAKMT_STATUS hsaKmtGetAMDGPUDeviceHandle(HSAuint32 node, HsaAMDGPUDeviceHandle *handle) {
    (void)node;
    *handle = NULL;
    return DONE;
}

/* ROCr takes that handle to libdrm, for the frequency of the GPU's counter. */
int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *info) {
    (void)device;
    *info = (struct amdgpu_gpu_info){.gpu_counter_freq = 1000000};
    return 0;
}
#endif

static HSAint32 xnack;

HSAKMT_STATUS hsaKmtSetXNACKMode(HSAint32 enable) {
    xnack = enable;
    return DONE;
}

HSAKMT_STATUS hsaKmtGetXNACKMode(HSAint32 *enabled) {
    *enabled = xnack;
    return DONE;
}

/* Memory */

static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static HsaPointerInfo blocks[4096]; /* a free one has no size */

/* The block that holds the address, or a free one for NULL. It keeps the lock either way. */
static HsaPointerInfo *lock_block(const void *address) {
    pthread_mutex_lock(&blocks_lock);
    for (HsaPointerInfo *b = blocks; b < blocks + COUNT(blocks); b++)
        if (address ? (uintptr_t)address - b->GPUAddress < b->SizeInBytes : !b->SizeInBytes)
            return b;
    return NULL;
}

static HSAKMT_STATUS unlock_block(bool found) {
    pthread_mutex_unlock(&blocks_lock);
    return found ? DONE : HSAKMT_STATUS_ERROR;
}

HSAKMT_STATUS hsaKmtAllocMemory(HSAuint32 node, HSAuint64 size, HsaMemFlags flags, void **out) {
    static const HSAuint32 gpu = 1;
    *out = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*out == MAP_FAILED)
        return HSAKMT_STATUS_NO_MEMORY;
    HsaPointerInfo *block = lock_block(NULL);
    if (block)
        *block = (HsaPointerInfo){.Type = HSA_POINTER_ALLOCATED,
                                  .Node = node,
                                  .MemFlags = flags,
                                  .CPUAddress = *out,
                                  .GPUAddress = (uintptr_t)*out,
                                  .SizeInBytes = size,
                                  .NMappedNodes = 1,
                                  .MappedNodes = &gpu};
    return unlock_block(block);
}

HSAKMT_STATUS hsaKmtFreeMemory(void *address, HSAuint64 size) {
    HsaPointerInfo *block = lock_block(address);
    (void)size;
    if (block) {
        munmap(block->CPUAddress, block->SizeInBytes);
        *block = (HsaPointerInfo){0};
    }
    return unlock_block(block);
}

HSAKMT_STATUS hsaKmtQueryPointerInfo(const void *address, HsaPointerInfo *out) {
    const HsaPointerInfo *block = lock_block(address);
    *out = block ? *block : (HsaPointerInfo){.Type = HSA_POINTER_UNKNOWN};
    return unlock_block(block);
}

HSAKMT_STATUS hsaKmtMapMemoryToGPU(void *address, HSAuint64 size, HSAuint64 *out_address) {
    (void)size;
    if (out_address)
        *out_address = (uintptr_t)address;
    return DONE;
}

HSAKMT_STATUS hsaKmtMapMemoryToGPUNodes(void *address, HSAuint64 size, HSAuint64 *out_address,
                                        HsaMemMapFlags flags, HSAuint64 count, HSAuint32 *nodes) {
    (void)flags, (void)count, (void)nodes;
    return hsaKmtMapMemoryToGPU(address, size, out_address);
}

/* Events */

HSAKMT_STATUS hsaKmtCreateEvent(HsaEventDescriptor *descriptor, bool manual, bool raised, HsaEvent **out) {
    (void)manual, (void)raised;
    *out = calloc(1, sizeof **out);
    if (!*out)
        return HSAKMT_STATUS_NO_MEMORY;
    (*out)->EventData.EventType = descriptor->EventType;
    (*out)->EventData.HWData2 = (uintptr_t) & (*out)->EventData.HWData1; /* its mailbox */
    return DONE;
}

HSAKMT_STATUS hsaKmtDestroyEvent(HsaEvent *event) {
    free(event);
    return DONE;
}

/* Queues */

HSAKMT_STATUS hsaKmtCreateQueue(HSAuint32 node, HSA_QUEUE_TYPE kind, HSAuint32 share,
                                HSA_QUEUE_PRIORITY priority, void *ring, HSAuint64 bytes, HsaEvent *event,
                                HsaQueueResource *resource) {
    (void)node, (void)share, (void)priority, (void)event;
    queue *q = kind == HSA_QUEUE_COMPUTE_AQL ? calloc(1, sizeof *q) : NULL;
    if (!q)
        return HSAKMT_STATUS_NOT_SUPPORTED;
    q->ring = ring;
    q->slots = bytes / sizeof(packet);
    q->read_index = (_Atomic uint64_t *)resource->Queue_read_ptr_aql;
    resource->QueueId = (uintptr_t)q;
    resource->Queue_DoorBell_aql = &q->doorbell;
    if (pthread_create(&q->thread, NULL, serve, q))
        stop("cannot start a thread");
    return DONE;
}

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID id) {
    queue *q = (queue *)id;
    q->closing = true;
    pthread_join(q->thread, NULL);
    free(q);
    return DONE;
}
