#include "model/mode.h"

#include "model/backend.h"

const kb_mode kb_builtin_modes[KB_BUILTIN_MODES] = {[KB_STANDARD] = {"standard", false, {0}},
                                                    [KB_FAST] = {"fast", false, {0}},
                                                    [KB_DETERMINISTIC] = {"deterministic", true, {0}}};

const kb_mode *kb_builtin_mode(const char *name) {
    for (size_t i = 0; i < KB_BUILTIN_MODES; i++)
        if (kb_same(kb_builtin_modes[i].name, name))
            return &kb_builtin_modes[i];
    return NULL;
}

const char *kb_mode_flags(const kb_mode *mode, kb_backend_id backend) {
    const kb_mode *builtin = mode->flags[backend] ? NULL : kb_builtin_mode(mode->name);
    return builtin                ? kb_backends[backend].targets->mode_flags[builtin - kb_builtin_modes]
           : mode->flags[backend] ? mode->flags[backend]
                                  : "";
}
