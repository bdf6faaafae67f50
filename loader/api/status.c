#include "base/memory.h"

const char *kbake_version(void) {
    return KBAKE_VERSION;
}

const char *kbake_last_error(void) {
    return kb_error();
}

const char *kbake_status_name(kbake_status status) {
#define NAME(status) [status] = #status
    static const char *const names[] = {
        NAME(KBAKE_OK),
        NAME(KBAKE_ERROR_ARGUMENT),
        NAME(KBAKE_ERROR_MEMORY),
        NAME(KBAKE_ERROR_IO),
        NAME(KBAKE_ERROR_FORMAT),
        NAME(KBAKE_ERROR_VERSION),
        NAME(KBAKE_ERROR_UNSIGNED),
        NAME(KBAKE_ERROR_UNTRUSTED),
        NAME(KBAKE_ERROR_ALTERED),
        NAME(KBAKE_ERROR_POLICY),
        NAME(KBAKE_ERROR_OUTDATED),
        NAME(KBAKE_ERROR_NOT_FOUND),
        NAME(KBAKE_ERROR_NO_VARIANT),
        NAME(KBAKE_ERROR_COMPILE),
        NAME(KBAKE_ERROR_DRIVER),
        NAME(KBAKE_ERROR_LIMIT),
        NAME(KBAKE_ERROR_CRYPTO),
    };
    return (size_t)status < KB_COUNT(names) ? names[status] : "unknown";
}

const char *kbake_origin_name(kbake_origin origin) {
    static const char *const names[] = {"archive", "cache", "lto", "source", "ptx"};
    return (size_t)origin < KB_COUNT(names) ? names[origin] : "unknown";
}
