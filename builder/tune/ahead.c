#include "tune/ahead.h"

#include "api/api.h"
#include "util/output.h"

#include <openssl/crypto.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 2000 };

/* With the key by which the application trusted the archive. The cache's keys hold it, so the application
 * finds only what was compiled from an archive that this key has signed. */
static kb_status open_archive(const json_t *load, const kbake_options *options, kbake_archive **out_archive) {
    kb_public_key key;
    size_t length = 0;
    if (!OPENSSL_hexstr2buf_ex(key.bytes, sizeof key, &length, kb_field_text(load, "signer"), 0) ||
        length != sizeof key)
        return kb_fail(KBAKE_ERROR_UNTRUSTED, "its libkbake does not say which key it trusts");
    return kb_open_settled(kb_field_text(load, "path"), options, &(kb_trust){&key, 1, 1}, out_archive);
}

static kb_status add_request(kb_ahead *ahead, const json_t *load, kbake_options options) {
    kb_arena *arena = ahead->arena;
    const char *path = kb_field_text(load, "path");
    options.source_dir = kb_field_text(load, "source_dir");
    options.cache_dir = kb_field_text(load, "cache_dir");
    kb_ahead_request request = {
        .place = kb_format(arena, "%s\n%s\n%s", path, options.source_dir, options.cache_dir),
        .module = kb_strdup(arena, kb_field_text(load, "module")),
        .kernel = kb_strdup(arena, kb_field_text(load, "kernel")),
        .options = {.size = sizeof request.options,
                    .target = kb_strdup(arena, kb_field_text(load, "arch")),
                    .mode = kb_strdup(arena, kb_field_text(load, "mode")),
                    .bounds = kb_strdup(arena, kb_field_text(load, "bounds")),
                    .profile = kb_strdup(arena, kb_field_text(load, "profile")),
                    .constants = kb_strdup(arena, kb_field_text(load, "constants")),
                    .generic = json_is_true(json_object_get(load, "generic"))}};
    if (!*path)
        return kb_fail(KBAKE_ERROR_IO, "its archive is in memory");
    if (json_object_get(load, "runtime_header"))
        return kb_fail(KBAKE_ERROR_IO, "the application gives it a header");
    if (json_is_true(json_object_get(load, "no_cache")))
        return kb_fail(KBAKE_ERROR_IO, "the disk cache is turned off");
    KB_EACH (other, ahead->requests)
        request.archive = kb_same(other->place, request.place) ? other->archive : request.archive;
    if (!request.archive) {
        KB_TRY(open_archive(load, &options, &request.archive));
        request.owner = true;
    }
    KB_ADD(arena, ahead->requests, request);
    return kb_memory_status();
}

kb_status kb_ahead_open(const kb_meter *meter, kbake_options options, unsigned jobs, kb_arena *arena,
                        kb_ahead *out_ahead) {
    options.timing_file = options.miss_log = NULL;
    options.no_compile = false;
    options.jobs = jobs;
    *out_ahead = (kb_ahead){.meter = meter, .arena = arena};
    for (size_t i = 0; i < json_array_size(meter->loads); i++) {
        const json_t *load = json_array_get(meter->loads, i);
        if (add_request(out_ahead, load, options))
            kb_warn("module '%s' is left to the command to compile: %s", kb_field_text(load, "module"),
                    kb_error());
        KB_CHECK_MEMORY();
    }
    return KBAKE_OK;
}

void kb_ahead_close(kb_ahead *ahead) {
    KB_EACH (request, ahead->requests)
        if (request->owner)
            kbake_close(request->archive);
    ahead->requests.count = 0;
}

static const char *file_of(const kb_ahead *ahead, size_t number) {
    return kb_format(ahead->arena, "%s/ahead-%zu.h", ahead->meter->dir.path, number);
}

kb_status kb_ahead_start(kb_ahead *ahead, size_t number, const char *bounds_text) {
    if (!ahead->requests.count)
        return KBAKE_OK;
    const char *file = file_of(ahead, number);
    KB_TRY(kb_write_file(file, kb_bytes_of(bounds_text), 0600));
    KB_EACH (request, ahead->requests) {
        request->options.bounds_file = file;
        KB_TRY(kbake_prefetch(request->archive, request->module, &request->options));
    }
    return KBAKE_OK;
}

/* A message on one line: the compiler's first error, or else the last thing said. */
static const char *gist(const char *message, kb_arena *arena) {
    kb_strings lines = kb_split(arena, message, "\n");
    KB_EACH (line, lines)
        if (strstr(*line, "error") || line == lines.at + lines.count - 1)
            return *line;
    return "";
}

/* The parts of a split module come from one prefetch, so all requests for it are served together. */
static bool same_module(const kb_ahead_request *a, const kb_ahead_request *b) {
    return a->archive == b->archive && kb_same(a->module, b->module) &&
           kb_same(a->options.target, b->options.target) && kb_same(a->options.mode, b->options.mode) &&
           kb_same(a->options.bounds, b->options.bounds) && kb_same(a->options.profile, b->options.profile) &&
           kb_same(a->options.constants, b->options.constants) && a->options.generic == b->options.generic;
}

static kb_status take_module(kb_ahead *ahead, const kb_ahead_request *first) {
    kbake_module *module;
    kb_status status = kbake_resolve(first->archive, first->module, &first->options, &module);
    KB_EACH (request, ahead->requests) {
        const kbake_kernel *kernel;
        if (status || !same_module(request, first) ||
            (status = kbake_get_kernel(
                 module, *request->kernel ? request->kernel : kbake_kernel_name(module, 0), &kernel)))
            continue;
        const kbake_report *report = kernel->report;
        ahead->compiled += report->origin == KBAKE_ORIGIN_SOURCE || report->origin == KBAKE_ORIGIN_LTO;
        if (report->seconds > ahead->longest_seconds)
            ahead->longest_seconds = report->seconds;
    }
    kbake_unload(module);
    return status;
}

kb_status kb_ahead_finish(kb_ahead *ahead, size_t number, const char **out_refusal) {
    *out_refusal = NULL;
    if (!ahead->requests.count)
        return KBAKE_OK;
    const char *file = file_of(ahead, number);
    KB_EACH (request, ahead->requests) {
        const kb_ahead_request *first = ahead->requests.at;
        while (!same_module(first, request))
            first++;
        if (first != request)
            continue;
        request->options.bounds_file = file;
        while (!kbake_ready(request->archive, request->module, &request->options)) {
            KB_TRY(*ahead->meter->interrupted ? kb_fail(KBAKE_ERROR_IO, "interrupted")
                   : kb_is_file(file)         ? KBAKE_OK
                                              : kb_fail_errno("read", file));
            usleep(POLL_MICROSECONDS);
        }
        /* After any other failure the application may still manage, with a compiler of its own. */
        if (take_module(ahead, request) == KBAKE_ERROR_COMPILE)
            *out_refusal = gist(kb_error(), ahead->arena);
    }
    unlink(file);
    /* The signal reaches the compilers too, and their death says nothing about the trial. */
    return *ahead->meter->interrupted ? kb_fail(KBAKE_ERROR_IO, "interrupted") : kb_memory_status();
}
