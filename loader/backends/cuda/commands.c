/* nvcc's command line. */
#include "base/text.h"
#include "model/backend.h"

static const kb_argument_row rows[] = {
    {KB_ARG_INCLUDE_DIR, KB_TAKES_LIST, "-I* --include-path"},
    {KB_ARG_DEFINE, KB_TAKES_LIST, "-D* --define-macro"},
    {KB_ARG_UNDEFINE, KB_TAKES_LIST, "-U* --undefine-macro"},
    {KB_ARG_SYSTEM_DIR, KB_TAKES_LIST, "-isystem --system-include"},
    {KB_ARG_PRE_INCLUDE, KB_TAKES_LIST, "-include --pre-include"},
    {KB_ARG_HANDED_ON, KB_TAKES_LIST, "-Xcompiler --compiler-options"},
    {KB_ARG_RESPONSE_FILE, KB_TAKES_LIST, "-optf --options-file"},
    {KB_ARG_STD, KB_TAKES_VALUE, "-std --std"},
    {KB_ARG_LANGUAGE, KB_TAKES_VALUE, "-x --x"},
    {KB_ARG_ARCH, KB_TAKES_VALUE, "-arch --gpu-architecture"},
    {KB_ARG_CODE, KB_TAKES_VALUE, "-code --gpu-code"},
    {KB_ARG_GENCODE, KB_TAKES_VALUE, "-gencode --generate-code"},
    {KB_ARG_RDC, KB_TAKES_VALUE, "-rdc --relocatable-device-code"},
    {KB_ARG_RDC, KB_IS_FLAG, "-dc --device-c"},
    {KB_ARG_LTO, KB_IS_FLAG, "-dlto --dlink-time-opt -lto --lto"},
    {KB_ARG_HOST_COMPILER, KB_TAKES_VALUE, "-ccbin --compiler-bindir"},
    {KB_ARG_FORWARD_UNKNOWN, KB_IS_FLAG, "-forward-unknown-* --forward-unknown-*"},
    {KB_ARG_NO_CODE, KB_IS_FLAG,
     "-E --preprocess -M --generate-dependencies -MM --generate-nonsystem-dependencies -dlink --device-link"},
    {KB_ARG_REFUSED, KB_IS_FLAG,
     "-optix-ir --optix-ir -ewp --extensible-whole-program -astoolspatch --compile-as-tools-patch"},
    {KB_ARG_KEPT, KB_TAKES_LIST,
     "-Xptxas --ptxas-options -Xcicc -Xcudafe -Xnvvm -diag-suppress --diag-suppress"},
    {KB_ARG_KEPT, KB_TAKES_VALUE,
     "-Ofc --Ofast-compile -O* --optimize -ftz --ftz -fmad --fmad -prec-div --prec-div -prec-sqrt "
     "--prec-sqrt -maxrregcount --maxrregcount -default-stream --default-stream -dopt --dopt -e --entries "
     "-jtd --jump-table-density -ftemplate-depth --ftemplate-depth -split-compile --split-compile "
     "-split-compile-extended --split-compile-extended -static-global-template-stub "
     "--static-global-template-stub -device-entity-has-hidden-visibility "
     "--device-entity-has-hidden-visibility -device-stack-protector --device-stack-protector -sanitize "
     "--sanitize -frandom-seed --frandom-seed -target-dir --target-directory"},
    {KB_ARG_KEPT, KB_IS_FLAG,
     "-use_fast_math --use_fast_math -expt-* --expt-* -extended-lambda --extended-lambda -G --device-debug "
     "-lineinfo --generate-line-info -restrict --restrict -extra-device-vectorization "
     "--extra-device-vectorization -allow-unsupported-compiler --allow-unsupported-compiler"},
    {KB_ARG_PATH, KB_TAKES_VALUE, "-ldir --libdevice-directory"},
    {KB_ARG_DROPPED, KB_IS_FLAG,
     "-c --compile -dw --device-w -cuda --cuda -cubin --cubin -fatbin --fatbin -ptx --ptx -ltoir --ltoir "
     "-link --link -lib --lib -run --run --shared -r --relocatable-link --generate-dependenc* "
     "--generate-nonsystem-* --debug --profile --m64 --verbose -keep --keep --save-temps -objtemp "
     "--objdir-as-tempdir --disable-warnings --Wno-* --Wreorder --Wdefault-* --Wmissing-* --Wext-* "
     "-res-usage --resource-usage -no-compress --no-compress -err-no -no-err-no --display-error-number "
     "--no-display-error-number -nodlink --no-device-link -src-in-ptx --source-in-ptx -jobserver --jobserver "
     "-fdevice-syntax-only --fdevice-syntax-only -t0 -t1* -t2* -t3* -t4* -t5* -t6* -t7* -t8* -t9*"},
    {KB_ARG_DROPPED, KB_TAKES_VALUE,
     "-o --output-file -odir --output-directory -MF --dependency-output -MT --dependency-target-name -Werror "
     "--Werror -diag-error --diag-error -diag-warn --diag-warn -brief-diag --brief-diagnostics -opt-info "
     "--optimization-info -ftemplate-backtrace-limit --ftemplate-backtrace-limit -compress-mode "
     "--compress-mode -Xfatbin -Xlinker --linker-options -Xarchive --archive-options -Xnvlink "
     "--nvlink-options -arbin --archiver-binary -cudart --cudart -cudadevrt --cudadevrt -hls "
     "--host-linker-script --library --library-path -t --threads -m --machine -keep-dir --keep-dir -time "
     "--time -fdevice-time-trace --fdevice-time-trace -run-args --run-args"},
    {KB_ARG_UNKNOWN, KB_IS_FLAG, "*"},
    {0}};

static const kb_field_option fields[] = {{"--include-path", "include_dirs"},
                                         {"--system-include", "system_include_dirs"},
                                         {"--pre-include", "pre_includes"},
                                         {"-arch --gpu-architecture -gencode --generate-code", "archs"},
                                         {"-rdc --relocatable-device-code -dlto", "link"},
                                         {"-ccbin --compiler-bindir", "compilers"},
                                         {"-optf --options-file", "options"},
                                         {0}};

/* As CMake and PyTorch mean them with CUDA 13. */
static const kb_target_word target_words[] = {{"all", "cuda13 121-virtual"},
                                              {"all-major", "75 80 90 100 110 120+PTX"},
                                              {"common", "75 80 86 89 90 100 120+PTX"},
                                              {0}};

static kb_status claims(const char *program, const char *source, const char *language, bool *claimed) {
    bool stage = kb_has_word("cicc ptxas fatbinary nvlink", program) || kb_starts_with(program, "cudafe");
    *claimed = !stage && (language ? kb_same(language, "cu") || kb_same(language, "cuda")
                                   : kb_ends_with(source, ".cu"));
    return *claimed && !strstr(program, "nvcc")
               ? kb_fail(
                     KBAKE_ERROR_FORMAT,
                     "%s compiles it as CUDA, which kbake does with nvcc alone; leave it out with \"only\"",
                     program)
               : KBAKE_OK;
}

typedef struct {
    kb_target real, virtual;
    bool implied; /* the command keeps only PTX for it */
} instance;

typedef KB_LIST(instance) instances;

static bool is_open(const char *name) {
    return kb_same(name, "native") || kb_same(name, "all") || kb_same(name, "all-major");
}

/* sm_90a, compute_90a and lto_90a are one target. */
static kb_status parse(const char *name, kb_backend_id backend, kb_arena *arena, kb_target *out_target) {
    bool virtual = kb_starts_with(name, "compute_") || kb_starts_with(name, "lto_");
    return kb_target_parse_of(backend, virtual ? kb_format(arena, "sm%s", strchr(name, '_')) : name,
                              out_target);
}

static kb_status add_codes(const char *arch, const kb_strings *codes, kb_arena *arena, kb_unit *unit,
                           instances *all) {
    KB_EACH (code, *codes) {
        instance new = {.implied = kb_starts_with(*code, "compute_")}, *old = NULL;
        KB_TRY(parse(arch, unit->backend, arena, &new.virtual));
        KB_TRY(parse(*code, unit->backend, arena, &new.real));
        if (kb_starts_with(*code, "lto_") && unit->link == KB_RDC)
            unit->link = KB_LTO;
        KB_EACH (each, *all)
            old = kb_same(each->real.name, new.real.name) ? each : old;
        if (!old)
            KB_ADD(arena, *all, new);
        else if (old->implied)
            *old = new;
        else if (!new.implied && !kb_same(old->virtual.name, new.virtual.name))
            return kb_fail(KBAKE_ERROR_FORMAT, "-gencode makes %s twice, from compute%s and from %s", *code,
                           strchr(old->virtual.name, '_'), arch);
    }
    return KBAKE_OK;
}

#define SEPARATORS ",=[]\"\\ "

static kb_status add_gencode(const char *text, kb_arena *arena, kb_unit *unit, instances *all) {
    kb_strings pieces = kb_split(arena, text, SEPARATORS), archs = {0}, codes = {0}, *list = &archs;
    KB_EACH (piece, pieces)
        if (kb_same(*piece, "arch") || kb_same(*piece, "code"))
            list = **piece == 'a' ? &archs : &codes;
        else
            kb_strings_add(arena, list, *piece);
    return archs.count == 1 && codes.count
               ? add_codes(archs.at[0], &codes, arena, unit, all)
               : kb_fail(KBAKE_ERROR_FORMAT, "-gencode %s: expected arch=compute_N,code=sm_N", text);
}

static kb_status read_instances(const kb_arguments *arguments, kb_arena *arena, kb_unit *unit,
                                kb_command_targets *targets, instances *all) {
    kb_strings archs = {0}, codes = {0};
    KB_EACH (argument, *arguments) {
        if (argument->role == KB_ARG_GENCODE)
            KB_TRY(add_gencode(argument->value, arena, unit, all));
        if (argument->role != KB_ARG_ARCH && argument->role != KB_ARG_CODE)
            continue;
        kb_strings names = kb_split(arena, argument->value, SEPARATORS);
        if (argument->role == KB_ARG_ARCH) /* the last one counts */
            archs = names;
        else
            kb_strings_extend(arena, &codes, &names);
    }
    if (codes.count && !archs.count)
        return kb_fail(KBAKE_ERROR_FORMAT, "-code needs -arch");
    KB_EACH (arch, archs)
        if (is_open(*arch))
            targets->open_arch = *arch;
        else
            KB_TRY(add_codes(*arch, codes.count ? &codes : &(kb_strings){arch, 1, 1}, arena, unit, all));
    return KBAKE_OK;
}

/* CUB and Thrust put this list in their kernels' names, and any source may read it. */
static void add_arch_list(const instances *all, kb_arena *arena, kb_unit *unit) {
    kb_strings numbers = {0};
    KB_EACH (each, *all)
        kb_strings_add(arena, &numbers, kb_format(arena, "%05u", each->virtual.level * 10));
    kb_strings_sort(&numbers);
    KB_EACH (number, numbers)
        *number += strspn(*number, "0");
    if (numbers.count < 2)
        return;
    kb_strings_add(arena, &unit->options, "-U__CUDA_ARCH_LIST__");
    KB_ADD(arena, unit->defines,
           (kb_define){"__CUDA_ARCH_LIST__", KB_DEFINE_TEXT, kb_join(arena, &numbers, ",")});
}

static kb_status read_targets(const kb_arguments *arguments, const kb_targets *chosen, kb_arena *arena,
                              kb_unit *unit, kb_command_targets *targets) {
    instances all = {0};
    KB_TRY(read_instances(arguments, arena, unit, targets, &all));
    KB_EACH (each, all) {
        kb_strings_add(arena, &targets->archs, kb_strdup(arena, each->real.name));
        if (!kb_targets_have(&targets->of_host, each->virtual.name))
            KB_ADD(arena, targets->of_host, each->virtual);
        if (kb_same(each->real.name, each->virtual.name))
            continue;
        const char *option = kb_format(arena, "-gencode=arch=compute%s,code=%s",
                                       strchr(each->virtual.name, '_'), each->real.name);
        if (unit->link == KB_LTO)
            return kb_fail(KBAKE_ERROR_FORMAT, "'%s' cannot be kept with link-time optimisation", option);
        kb_strings_add(arena, &unit->options, option);
    }
    bool listed = !targets->open_arch;
    KB_EACH (target, *chosen)
        listed &= target->backend != unit->backend || kb_strings_have(&targets->archs, target->name);
    if (listed)
        add_arch_list(&all, arena, unit);
    return KBAKE_OK;
}

const kb_command_ops kb_cuda_commands = {.compilers = "nvcc",
                                         .rows = rows,
                                         .to_host = "-Xcompiler=",
                                         .unknown_to_host = "-forward-unknown-to-host-compiler",
                                         .toolkit_mark = "cooperative_groups/details",
                                         .toolkit_subfolder = "cccl",
                                         .fields = fields,
                                         .claims = claims,
                                         .read_targets = read_targets,
                                         .target_words = target_words,
                                         .extension = ".cu",
                                         .usual_targets = "sm_80 sm_90",
                                         .advised_options = "--extended-lambda --expt-relaxed-constexpr"};
