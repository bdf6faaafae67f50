#include "manifest/arguments.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

enum { DEEPEST_NESTING = 8 };

typedef enum { FLAG, VALUE, LIST } form;

/* A name that ends in '*' is a prefix. The first row that fits wins, and the last fits all. */
typedef struct {
    kb_argument_role role;
    form form;
    const char *names;
} row;

static const row nvcc_rows[] = {
    {KB_ARG_INCLUDE_DIR, LIST, "-I* --include-path"},
    {KB_ARG_DEFINE, LIST, "-D* --define-macro"},
    {KB_ARG_UNDEFINE, LIST, "-U* --undefine-macro"},
    {KB_ARG_SYSTEM_DIR, LIST, "-isystem --system-include"},
    {KB_ARG_PRE_INCLUDE, LIST, "-include --pre-include"},
    {KB_ARG_HANDED_ON, LIST, "-Xcompiler --compiler-options"},
    {KB_ARG_RESPONSE_FILE, LIST, "-optf --options-file"},
    {KB_ARG_STD, VALUE, "-std --std"},
    {KB_ARG_LANGUAGE, VALUE, "-x --x"},
    {KB_ARG_ARCH, VALUE, "-arch --gpu-architecture"},
    {KB_ARG_CODE, VALUE, "-code --gpu-code"},
    {KB_ARG_GENCODE, VALUE, "-gencode --generate-code"},
    {KB_ARG_RDC, VALUE, "-rdc --relocatable-device-code"},
    {KB_ARG_RDC, FLAG, "-dc --device-c"},
    {KB_ARG_LTO, FLAG, "-dlto --dlink-time-opt -lto --lto"},
    {KB_ARG_HOST_COMPILER, VALUE, "-ccbin --compiler-bindir"},
    {KB_ARG_FORWARD_UNKNOWN, FLAG, "-forward-unknown-* --forward-unknown-*"},
    {KB_ARG_NO_CODE, FLAG,
     "-E --preprocess -M --generate-dependencies -MM --generate-nonsystem-dependencies -dlink --device-link"},
    {KB_ARG_REFUSED, FLAG,
     "-optix-ir --optix-ir -ewp --extensible-whole-program -astoolspatch --compile-as-tools-patch"},
    {KB_ARG_KEPT, LIST, "-Xptxas --ptxas-options -Xcicc -Xcudafe -Xnvvm -diag-suppress --diag-suppress"},
    {KB_ARG_KEPT, VALUE,
     "-Ofc --Ofast-compile -O* --optimize -ftz --ftz -fmad --fmad -prec-div --prec-div -prec-sqrt "
     "--prec-sqrt "
     "-maxrregcount --maxrregcount -default-stream --default-stream -dopt --dopt -e --entries -jtd "
     "--jump-table-density -ftemplate-depth --ftemplate-depth -split-compile --split-compile "
     "-split-compile-extended --split-compile-extended -static-global-template-stub "
     "--static-global-template-stub -device-entity-has-hidden-visibility "
     "--device-entity-has-hidden-visibility -device-stack-protector --device-stack-protector -sanitize "
     "--sanitize -frandom-seed --frandom-seed -target-dir --target-directory"},
    {KB_ARG_KEPT, FLAG,
     "-use_fast_math --use_fast_math -expt-* --expt-* -extended-lambda --extended-lambda -G --device-debug "
     "-lineinfo --generate-line-info -restrict --restrict -extra-device-vectorization "
     "--extra-device-vectorization -allow-unsupported-compiler --allow-unsupported-compiler"},
    {KB_ARG_PATH, VALUE, "-ldir --libdevice-directory"},
    {KB_ARG_DROPPED, FLAG,
     "-c --compile -dw --device-w -cuda --cuda -cubin --cubin -fatbin --fatbin -ptx --ptx -ltoir --ltoir "
     "-link "
     "--link -lib --lib -run --run --shared -r --relocatable-link --generate-dependenc* "
     "--generate-nonsystem-* "
     "--debug --profile --m64 --verbose -keep --keep --save-temps -objtemp --objdir-as-tempdir "
     "--disable-warnings --Wno-* --Wreorder --Wdefault-* --Wmissing-* --Wext-* -res-usage --resource-usage "
     "-no-compress --no-compress -err-no -no-err-no --display-error-number --no-display-error-number "
     "-nodlink "
     "--no-device-link -src-in-ptx --source-in-ptx -jobserver --jobserver -fdevice-syntax-only "
     "--fdevice-syntax-only -t0 -t1* -t2* -t3* -t4* -t5* -t6* -t7* -t8* -t9*"},
    {KB_ARG_DROPPED, VALUE,
     "-o --output-file -odir --output-directory -MF --dependency-output -MT --dependency-target-name -Werror "
     "--Werror -diag-error --diag-error -diag-warn --diag-warn -brief-diag --brief-diagnostics -opt-info "
     "--optimization-info -ftemplate-backtrace-limit --ftemplate-backtrace-limit -compress-mode "
     "--compress-mode -Xfatbin -Xlinker --linker-options -Xarchive --archive-options -Xnvlink "
     "--nvlink-options "
     "-arbin --archiver-binary -cudart --cudart -cudadevrt --cudadevrt -hls --host-linker-script --library "
     "--library-path -t --threads -m --machine -keep-dir --keep-dir -time --time -fdevice-time-trace "
     "--fdevice-time-trace -run-args --run-args"},
    {KB_ARG_UNKNOWN, FLAG, "*"}};

static const row gcc_rows[] = {
    {KB_ARG_INCLUDE_DIR, VALUE, "-I* --include-directory"},
    {KB_ARG_DEFINE, VALUE, "-D* --define-macro"},
    {KB_ARG_UNDEFINE, VALUE, "-U* --undefine-macro"},
    {KB_ARG_REFUSED, FLAG,
     "-include-pch -isystem-after -iprefix* -iwithprefix* -ivfsoverlay* -fmodule-file*"},
    {KB_ARG_SYSTEM_DIR, VALUE, "-isystem*"},
    {KB_ARG_PRE_INCLUDE, VALUE, "-include* --include"},
    {KB_ARG_PATH, VALUE, "-iquote* -idirafter* -imacros* -isysroot* --sysroot -B*"},
    {KB_ARG_HANDED_ON, VALUE, "-Wp,* -Xpreprocessor -Xarch_device"},
    {KB_ARG_STD, VALUE, "-std --std"},
    {KB_ARG_LANGUAGE, VALUE, "-x*"},
    {KB_ARG_ARCH, VALUE, "--offload-arch --amdgpu-target --cuda-gpu-arch"},
    {KB_ARG_RDC, FLAG, "-fgpu-rdc -fno-gpu-rdc"},
    {KB_ARG_NO_CODE, FLAG, "-E -M -MM -cc1 -fsyntax-only --cuda-host-only --offload-host-only"},
    {KB_ARG_REFUSED, FLAG, "--no-offload-arch --no-cuda-gpu-arch"},
    {KB_ARG_DROPPED, VALUE,
     "-o -MF* -MT* -MQ* -MJ* -L* -l* -Xlinker -Xassembler -Xarch_host --rocm-path --hip-path "
     "--hip-device-lib-path --rocm-device-lib-path"},
    {KB_ARG_KEPT, VALUE, "-Xclang -mllvm -Xarch_* -Xoffload-linker --param -target"},
    {KB_ARG_DROPPED, FLAG, "-Wno-#* -Wno-error"},
    {KB_ARG_KEPT, FLAG, "-Wno-*"}, /* some of clang's warnings are errors unless they are turned off */
    {KB_ARG_DROPPED, FLAG,
     "-c -S -v -w -W* -R* -M* -g* -pg -m64 -pipe -pedantic* -shared -rdynamic -fPIC -fpic -fPIE -fpie -flto "
     "-fno-fat-lto-objects -ffat-lto-objects -fdiagnostics-* -fcolor-diagnostics -fmessage-length "
     "-fdebug-prefix-map -ffile-prefix-map -fmacro-prefix-map -ftime-* -save-temps -emit-llvm --genco "
     "--cuda-device-only --offload-device-only --gpu-bundle-output --no-gpu-bundle-output "
     "--offload-compress* "
     "--hip-link --driver-mode"},
    {KB_ARG_KEPT, FLAG, "*"}};

typedef struct {
    kb_arena *arena;
    const char *dir;
    kb_response_files *files;
    bool nvcc, too_deep;
    kb_arguments arguments;
} reader;

/* `host` words have left nvcc's hands, and are in GCC's language. */
static void read_words(reader *r, const kb_strings *words, bool host, unsigned depth);

static void add_fault(reader *r, const char *cause) {
    KB_ADD(r->arena, r->arguments, (kb_argument){KB_ARG_FAULT, "", cause, false});
}

static const row *find_row(const row *rows, const char *word, size_t *out_length) {
    for (;; rows++)
        for (const char *name = rows->names; *name; name += strcspn(name, " "), name += *name == ' ') {
            size_t same = 0;
            while (word[same] && word[same] == name[same] && !strchr(" *", name[same]))
                same++;
            *out_length = same;
            if (name[same] == '*' || (strchr(" ", name[same]) && strchr("=", word[same])))
                return rows;
        }
}

/* nvcc's own quoting: a backslash takes any character as it is, and only double quotes count. */
static kb_strings split_for_nvcc(kb_arena *arena, const char *text, const char *separators,
                                 bool keep_quotes) {
    kb_strings pieces = {0};
    while (*(text += strspn(text, separators))) {
        kb_buf piece = {0};
        for (bool quoted = false; *text && (quoted || !strchr(separators, *text)); text++) {
            quoted ^= *text == '"';
            text += *text == '\\' && text[1];
            if (keep_quotes || *text != '"' || kb_ends_with(kb_buf_text(&piece), "\\"))
                kb_buf_add(&piece, text, 1);
        }
        kb_strings_add(arena, &pieces, kb_buf_take_text(&piece, arena));
    }
    return pieces;
}

static void read_shell_words(reader *r, const char *text, bool host, unsigned depth) {
    kb_strings words;
    if (kb_command_words(text, r->arena, &words))
        add_fault(r, kb_strdup(r->arena, kb_error()));
    else
        read_words(r, &words, host, depth + 1);
}

static void read_response_file(reader *r, const char *name, bool by_nvcc, bool host, unsigned depth) {
    const char *path = kb_path_join(r->arena, r->dir, name), *text = "";
    size_t index = kb_map_get(&r->files->indexes, kb_bytes_of(path));
    if (index < r->files->texts.count) {
        text = r->files->texts.at[index];
    } else if (kb_read_text(path, r->arena, &text)) {
        add_fault(r, kb_format(r->arena, "a response file is needed: %s", kb_error()));
        return;
    } else {
        kb_map_add(r->arena, &r->files->indexes, kb_bytes_of(path), r->files->texts.count);
        kb_strings_add(r->arena, &r->files->paths, path);
        kb_strings_add(r->arena, &r->files->texts, text);
    }
    if (by_nvcc) {
        kb_strings words = split_for_nvcc(r->arena, text, " \t\n", false);
        read_words(r, &words, host, depth + 1);
    } else {
        read_shell_words(r, text, host, depth);
    }
}

/* nvcc puts the item in double quotes, and has a shell read that. It escapes the quotes in a macro alone. */
static void add_item(reader *r, kb_argument argument) {
    kb_buf value = {0};
    for (const char *c = argument.value; *c; c++) {
        if (*c == '$' || *c == '`' || kb_starts_with(c, "\\\""))
            add_fault(r, kb_format(r->arena, "'%s %s' cannot be kept: nvcc lets a shell act on its '%c'",
                                   argument.name, argument.value, *c));
        c += *c == '\\' && c[1] && strchr("$`\\", c[1]);
        if (*c != '"' || argument.role == KB_ARG_DEFINE)
            kb_buf_add(&value, c, 1);
    }
    argument.value = kb_buf_take_text(&value, r->arena);
    KB_ADD(r->arena, r->arguments, argument);
}

static void read_list(reader *r, kb_argument list, unsigned depth) {
    kb_strings items = split_for_nvcc(r->arena, list.value, ",", list.role != KB_ARG_RESPONSE_FILE);
    if (list.role == KB_ARG_HANDED_ON)
        read_shell_words(r, kb_join(r->arena, &items, " "), true, depth);
    else
        KB_EACH (item, items)
            if (list.role == KB_ARG_RESPONSE_FILE)
                read_response_file(r, *item, true, false, depth);
            else
                add_item(r, (kb_argument){list.role, list.name, *item, false});
}

/* Returns whether it took the next word too. */
static bool read_option(reader *r, const char *word, const char *next, bool host, unsigned depth) {
    size_t length;
    const row *found = find_row(r->nvcc && !host ? nvcc_rows : gcc_rows, word, &length);
    bool unknown = found->role == KB_ARG_UNKNOWN;
    if (unknown)
        found = find_row(gcc_rows, word, &length);
    kb_argument argument = {found->role, word, NULL, host || unknown};
    if (r->nvcc && kb_starts_with(word, "-Wno-"))
        return false;
    if (unknown && found->role == KB_ARG_KEPT) {
        KB_ADD(r->arena, r->arguments, (kb_argument){KB_ARG_UNKNOWN, word, NULL, false});
        return false;
    }
    bool apart = found->form != FLAG && (!word[length] || kb_starts_with(word, "-Xarch_"));
    if (apart && !next) {
        add_fault(r, kb_format(r->arena, "'%s' has no value", word));
        return false;
    }
    if (found->form != FLAG) {
        argument.name = apart ? word : kb_strndup(r->arena, word, length);
        argument.value = apart ? next : word + length + (word[length] == '=');
    }
    if (found->form == LIST) {
        read_list(r, argument, depth);
    } else if (found->role == KB_ARG_HANDED_ON && argument.value) {
        kb_strings words = kb_split(r->arena, argument.value, apart ? "" : ",");
        read_words(r, &words, argument.host, depth + 1);
    } else {
        KB_ADD(r->arena, r->arguments, argument);
    }
    return apart;
}

static void read_words(reader *r, const kb_strings *words, bool host, unsigned depth) {
    if (depth > DEEPEST_NESTING) {
        add_fault(r, "its response files are nested too deeply; does one name itself?");
        r->too_deep = true;
    }
    for (size_t i = 0; !r->too_deep && i < words->count; i++) {
        const char *word = words->at[i];
        if (*word == '@')
            read_response_file(r, word + 1, false, host, depth);
        else if (*word == '-')
            i += read_option(r, word, i + 1 < words->count ? words->at[i + 1] : NULL, host, depth);
        else if (*word && !strpbrk(word, "./"))
            add_fault(
                r, kb_format(r->arena, "'%s' is no file, nor the value of an option that kbake knows", word));
    }
}

kb_arguments kb_read_arguments(const kb_strings *words, bool nvcc, const char *dir, kb_response_files *files,
                               kb_arena *arena) {
    reader r = {.arena = arena, .dir = dir, .files = files, .nvcc = nvcc};
    read_words(&r, words, false, 0);
    return r.arguments;
}
