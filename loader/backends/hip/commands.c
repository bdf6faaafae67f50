/* The command line of hipcc, and of clang for HIP. */
#include "model/backend.h"

static const kb_argument_row rows[] = {
    {KB_ARG_HANDED_ON, KB_TAKES_VALUE, "-Xarch_device"},
    {KB_ARG_ARCH, KB_TAKES_VALUE, "--offload-arch --amdgpu-target --cuda-gpu-arch"},
    {KB_ARG_RDC, KB_IS_FLAG, "-fgpu-rdc -fno-gpu-rdc"},
    {KB_ARG_NO_CODE, KB_IS_FLAG, "--cuda-host-only --offload-host-only"},
    {KB_ARG_REFUSED, KB_IS_FLAG, "--no-offload-arch --no-cuda-gpu-arch"},
    {KB_ARG_DROPPED, KB_TAKES_VALUE, "--rocm-path --hip-path --hip-device-lib-path --rocm-device-lib-path"},
    {KB_ARG_DROPPED, KB_IS_FLAG,
     "--genco --cuda-device-only --offload-device-only --gpu-bundle-output --no-gpu-bundle-output "
     "--offload-compress* --hip-link"},
    {0}};

static const kb_field_option fields[] = {{"--offload-arch", "archs"}, {"-fgpu-rdc", "link"}, {0}};

static kb_status claims(const char *program, const char *source, const char *language, bool *claimed) {
    *claimed = language                   ? kb_same(language, "hip")
               : strstr(program, "hipcc") ? !kb_ends_with(source, ".c")
                                          : kb_ends_with(source, ".hip");
    return KBAKE_OK;
}

static kb_status read_targets(const kb_arguments *arguments, const kb_targets *chosen, kb_arena *arena,
                              kb_unit *unit, kb_command_targets *targets) {
    (void)chosen;
    KB_EACH (argument, *arguments) {
        kb_strings names = kb_split(arena, argument->role == KB_ARG_ARCH ? argument->value : "", ", ");
        KB_EACH (name, names) {
            kb_target target;
            if (kb_same(*name, "native")) {
                targets->open_arch = *name;
                continue;
            }
            KB_TRY(kb_target_parse_of(unit->backend, *name, &target));
            kb_strings_add_new(arena, &targets->archs, kb_strdup(arena, target.name));
        }
    }
    return KBAKE_OK;
}

const kb_command_ops kb_hip_commands = {.compilers = "hipcc clang",
                                        .rows = rows,
                                        .bare_options = "--hipcc-func-supp -O0",
                                        .toolkit_mark = "hip/amd_detail",
                                        .fields = fields,
                                        .claims = claims,
                                        .read_targets = read_targets,
                                        .extension = ".hip",
                                        .usual_targets = "gfx908 gfx90a"};
