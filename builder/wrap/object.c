/* Puts a stub between an object's code and the vendor's runtime. */
#include "wrap/wrap.h"

#include "base/text.h"

static void rename_symbol(const kb_object *o, kb_strings *words, const char *old, const char *new) {
    kb_strings_add(o->w->arena, words, kb_format(o->w->arena, "--redefine-sym=%s=%s", old, new));
}

static kb_stub start_stub(const kb_object *o, bool opens) {
    kb_stub stub = kb_stub_start(o->w);
    kb_buf_puts(&stub.text, "char " KB_NOTHING ";\n");
    if (o->linked)
        kb_buf_printf(&stub.text,
                      "#define UNIT " KB_LINK_PREFIX
                      "%s\nextern HIDDEN kb_stub_unit UNIT;\n"
                      "WEAK kb_stub_unit *" KB_MEMBER_PREFIX "%s = &UNIT;\n",
                      o->identity, o->identity);
    else if (opens)
        kb_stub_add_unit(&stub, o->w->backend, "UNIT", o->identity, kb_basename(o->source), o->keeps_code);
    return stub;
}

static kb_status join_stub(const kb_object *o, kb_stub *stub, kb_strings *renaming) {
    kb_wrap *w = o->w;
    const char *stub_object, *renamed = kb_wrap_temp(w, ".o"), *joined = kb_wrap_temp(w, ".o");
    kb_strings joining = {0}, hiding = {0};
    KB_TRY(kb_stub_compile(stub, &stub_object));
    kb_wrap_add(w, renaming, "--", o->path, renamed, NULL);
    kb_wrap_add(w, &joining, "ld", "-r", "-o", joined, renamed, stub_object, NULL);
    kb_wrap_add(w, &hiding, "objcopy", "-w", "-L", KB_OWN_PREFIX "*", "-L",
                kb_format(w->arena, "*" KB_ANCHOR_NAME "*", o->name), "--", joined, o->path, NULL);
    KB_TRY(kb_wrap_run(w, renaming));
    KB_TRY(kb_wrap_run(w, &joining));
    return kb_wrap_run(w, &hiding);
}

kb_status kb_wrap_add_stub(const kb_object *o, bool *out_registers) {
    kb_wrap *w = o->w;
    const kb_wrap_ops *ops = w->ops;
    const char *object = o->path;
    kb_symbols symbols;
    kb_strings renaming = {0}, hooked = {0},
               sections = kb_split(w->arena, ops->code_sections ? ops->code_sections : "", " ");
    bool opens = false;
    KB_TRY(kb_wrap_symbols(w, &(kb_strings){&object, 1, 1}, &symbols));
    kb_strings_add(w->arena, &renaming, "objcopy");
    KB_EACH (symbol, symbols.undefined) {
        const kb_hook *hook = kb_find_hook(ops, *symbol, w->arena);
        if (kb_same(*symbol, KB_UNFINISHED) || kb_starts_with_any(*symbol, ops->absent_code))
            rename_symbol(o, &renaming, *symbol, KB_NOTHING);
        if (!hook && kb_starts_with(*symbol, ops->registering))
            return kb_fail(KBAKE_ERROR_COMPILE, "it registers something with %s, which kbake does not know",
                           *symbol);
        if (!hook)
            continue;
        opens |= hook->kind == KB_HOOK_OPEN;
        *out_registers |= hook->kind == KB_HOOK_NOTE;
        kb_strings_add(w->arena, &hooked, *symbol);
        rename_symbol(o, &renaming, *symbol, kb_hook_name(hook, *symbol, w->arena));
    }
    if (renaming.count == 1 && !o->linked)
        return KBAKE_OK;
    KB_EACH (symbol, symbols.defined)
        if (kb_starts_with_any(*symbol, ops->shared_symbols))
            rename_symbol(o, &renaming, *symbol,
                          kb_format(w->arena, "%s_%s", *symbol, kb_wrap_name(w, o->label)));
    for (size_t i = 0; !o->keeps_code && i < sections.count; i++) /* what they hold is not valid */
        kb_strings_add(w->arena, &renaming,
                       kb_format(w->arena, "--rename-section=%s=.kbake.unused%zu", sections.at[i], i));
    kb_stub stub = start_stub(o, opens);
    KB_EACH (symbol, hooked)
        kb_stub_add_hook(&stub, ops, *symbol, false);
    return join_stub(o, &stub, &renaming);
}
