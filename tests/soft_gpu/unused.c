/* The rest of what ROCr calls. These are declared without the arguments that they do not read. */
#include <stdint.h>
#include <unistd.h>

enum { DONE = 0, NOT_SUPPORTED = 11, TIMED_OUT = 31 };

/* No event is ever raised. ROCr looks at its signals whenever a wait ends. */
static int wait_briefly(void) {
    usleep(500);
    return TIMED_OUT;
}

#define ANSWER(name, status)                                                                                 \
    int hsaKmt##name(void);                                                                                  \
    int hsaKmt##name(void) {                                                                                 \
        return status;                                                                                       \
    }

ANSWER(WaitOnEvent, wait_briefly())
ANSWER(WaitOnEvent_Ext, wait_briefly())
ANSWER(WaitOnMultipleEvents, wait_briefly())
ANSWER(WaitOnMultipleEvents_Ext, wait_briefly())
ANSWER(OpenKFD, DONE)
ANSWER(CloseKFD, DONE)
ANSWER(ReleaseSystemProperties, DONE)
ANSWER(RuntimeEnable, DONE)
ANSWER(RuntimeDisable, DONE)
ANSWER(RegisterMemoryWithFlags, DONE)
ANSWER(DeregisterMemory, DONE)
ANSWER(UnmapMemoryToGPU, DONE)
ANSWER(SetMemoryPolicy, DONE)
ANSWER(SetMemoryUserData, DONE)
ANSWER(SetEvent, DONE)
ANSWER(SetQueueCUMask, DONE)
ANSWER(SetTrapHandler, DONE)
ANSWER(UpdateQueue, DONE)
ANSWER(AllocQueueGWS, NOT_SUPPORTED)
ANSWER(ExportDMABufHandle, NOT_SUPPORTED)
ANSWER(OpenSMI, NOT_SUPPORTED)
ANSWER(RegisterGraphicsHandleToNodes, NOT_SUPPORTED)
ANSWER(RegisterSharedHandle, NOT_SUPPORTED)
ANSWER(RegisterSharedHandleToNodes, NOT_SUPPORTED)
ANSWER(ReplaceAsanHeaderPage, NOT_SUPPORTED)
ANSWER(ShareMemory, NOT_SUPPORTED)
ANSWER(SPMAcquire, NOT_SUPPORTED)
ANSWER(SPMRelease, NOT_SUPPORTED)
ANSWER(SPMSetDestBuffer, NOT_SUPPORTED)
ANSWER(SVMGetAttr, NOT_SUPPORTED)
ANSWER(SVMSetAttr, NOT_SUPPORTED)
