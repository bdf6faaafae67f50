#include "matrix/workshop.h"

#include "base/system.h"
#include "util/output.h"

enum { LONGEST_WAIT_SECONDS = 600 };

kb_status kb_workshop_open(kb_workshop *shop, const kb_manifest *manifest, const kbake_options *options,
                           kb_arena *arena) {
    const atomic_bool *cancelled = kb_catch_interrupts();
    kb_tools_init(&shop->tools);
    shop->tools.is_build = shop->open = true;
    for (size_t i = 0; manifest && i < manifest->tool_rules.count; i++)
        KB_ADD(arena, shop->tools.rules, manifest->tool_rules.at[i]);
    kb_use_tool_options(&shop->tools, options, arena);
    shop->workers.options = kb_worker_options_of(options, cancelled);
    shop->compiler = (kb_compiler){.tools = &shop->tools, .workers = &shop->workers, .store = &shop->store};

    kb_store *store = &shop->store;
    store->dir = options->cache_dir;
    store->max_bytes = options->cache_max_bytes;
    store->shared = options->shared_cache;
    store->most_wait = LONGEST_WAIT_SECONDS;
    store->cancelled = cancelled;
    store->logger = &kb_console;
    store->warned = &shop->warned;
    if (store->dir && kb_store_open(store)) {
        shop->cache = shop->tools.store = store;
        shop->compiler.run = (uint64_t)(kb_now() * 1e9) | 1;
        return kb_memory_status();
    }
    KB_TRY(kb_temp_dir(&shop->scratch));
    store->dir = shop->scratch.path;
    (void)kb_store_open(store);
    return kb_memory_status();
}

void kb_workshop_close(kb_workshop *shop) {
    if (!shop->open)
        return;
    kb_workers_stop(&shop->workers);
    if (shop->cache)
        kb_store_tidy(shop->cache);
    kb_temp_discard(&shop->scratch);
    kb_tools_free(&shop->tools);
    shop->open = false;
}
