#include "slurm/shards.h"

#include "base/system.h"
#include "base/text.h"
#include "slurm/queue.h"
#include "util/output.h"

#include <stdlib.h>
#include <time.h>

enum {
    LONGEST_POLL_SECONDS = 15,
    OUTAGE_SECONDS = 600,    /* a controller may restart, or fail over, for so long */
    FILE_DELAY_SECONDS = 60, /* NFS may hide another host's new file for so long */
    CANCEL_SECONDS = 30,
    LOG_TAIL_BYTES = 4000
};

typedef struct {
    const kb_slurm_options *options;
    const kb_write_options *write;
    kb_arena *arena;
    kb_slurm_result *result;
    const char *dir, *script;
    KB_LIST(unsigned) pending; /* the shards still to build, rising */
    kb_task_state *states;     /* by shard */
    bool submitted;
} campaign;

static const char *shard_file(const campaign *c, unsigned shard, const char *extension, kb_arena *arena) {
    return kb_format(arena, "%s/%u.%s", c->dir, shard, extension);
}

/* As one word that the shell takes literally. */
static void add_quoted(kb_buf *script, const char *text) {
    kb_buf_puts(script, "'");
    for (; *text; text++)
        if (*text == '\'')
            kb_buf_puts(script, "'\\''");
        else
            kb_buf_add(script, text, 1);
    kb_buf_puts(script, "'");
}

static kb_status write_script(campaign *c) {
    const char *program = kb_real_path(c->arena, "/proc/self/exe"), *here = kb_real_path(c->arena, ".");
    kb_buf script = {0};
    if (!program || !here)
        return kb_fail_errno("find", program ? "the working folder" : "the kbake program");
    kb_buf_puts(&script, "#!/bin/sh\nshard=");
    add_quoted(&script, c->dir);
    kb_buf_puts(&script, "/$SLURM_ARRAY_TASK_ID\nexec >\"$shard.json\" 2>>\"$shard.log\"\ncd ");
    add_quoted(&script, here);
    kb_buf_puts(&script, " || exit\nexec ");
    add_quoted(&script, program);
    kb_buf_printf(&script, " build --json --shard \"$SLURM_ARRAY_TASK_ID/%u\" -o \"$shard.kba\"",
                  c->result->shards);
    KB_EACH (word, c->options->arguments) {
        kb_buf_puts(&script, " ");
        add_quoted(&script, *word);
    }
    kb_buf_puts(&script, "\n");
    c->script = kb_path_join(c->arena, c->dir, "job.sh");
    kb_bytes text = kb_buf_take(&script, c->arena);
    KB_CHECK_MEMORY();
    return kb_write_file(c->script, text, 0700);
}

/* "1-3,7" */
static const char *pending_ranges(const campaign *c) {
    kb_strings ranges = {0};
    const unsigned *shards = c->pending.at;
    for (size_t first = 0, last; first < c->pending.count; first = last + 1) {
        for (last = first; last + 1 < c->pending.count && shards[last + 1] == shards[last] + 1;)
            last++;
        kb_strings_add(c->arena, &ranges,
                       first == last ? kb_format(c->arena, "%u", shards[first])
                                     : kb_format(c->arena, "%u-%u", shards[first], shards[last]));
    }
    return kb_join(c->arena, &ranges, ",");
}

static kb_status submit(campaign *c, kb_array *array) {
    /* Slurm's own words, such as a time limit's, go to the log too, unless it would take the path for a
     * pattern. Of two options the later wins. */
    const char *log = strpbrk(c->dir, "%\\") ? "/dev/null" : kb_format(c->arena, "%s/%%a.log", c->dir);
    const char *ranges = pending_ranges(c);
    kb_strings words = kb_split(c->arena, "--job-name=kbake --ntasks=1 --open-mode=append", " ");
    kb_strings_add(c->arena, &words, kb_format(c->arena, "--output=%s", log));
    kb_strings_extend(c->arena, &words, &c->options->site_options);
    kb_strings_add(c->arena, &words, kb_format(c->arena, "--array=%s", ranges));
    kb_strings_add(c->arena, &words, c->script);
    KB_EACH (shard, c->pending)
        c->states[*shard][0] = 0;
    KB_TRY(kb_array_submit(&words, array));
    c->submitted = true;
    kb_strings_add(c->arena, &c->result->job_ids, kb_strdup(c->arena, array->id));
    if (!c->options->quiet)
        kb_say("Slurm job %s builds shards %s of %u", array->id, ranges, c->result->shards);
    return KBAKE_OK;
}

static bool interrupted(const campaign *c) {
    return c->write->cancelled && *c->write->cancelled;
}

static void nap(void) {
    (void)nanosleep(&(struct timespec){.tv_nsec = 250000000}, NULL);
}

/* Waits for the tasks to end, so that none writes into the folder while it is removed. */
static void cancel(campaign *c, const kb_array *array) {
    size_t unfinished = 1;
    if (kb_array_cancel(array)) {
        kb_warn("Slurm job %s may still run: %s", array->id, kb_error());
        return;
    }
    for (double end = kb_now() + CANCEL_SECONDS; unfinished && kb_now() < end; nap())
        if (kb_array_poll(array, c->states, 0, &unfinished))
            return;
}

/* Asks ever more seldom: the controller serves the whole site. */
static kb_status wait_for(campaign *c, const kb_array *array) {
    double start = kb_now(), answered = start, next = start;
    for (size_t unfinished = 0, shown = c->pending.count; !interrupted(c); nap()) {
        double now = kb_now(), interval = (now - start) / 8;
        if (now < next)
            continue;
        next = now + (interval < LONGEST_POLL_SECONDS ? interval : LONGEST_POLL_SECONDS);
        kb_status status = kb_array_poll(array, c->states, c->result->shards + 1, &unfinished);
        if (status && (status != KBAKE_ERROR_IO || now - answered > OUTAGE_SECONDS))
            return status;
        if (status)
            continue;
        answered = kb_now();
        if (!unfinished)
            return KBAKE_OK;
        if (unfinished != shown && !c->options->quiet)
            kb_progress("Slurm job %s: %zu of %zu shards to go", array->id, unfinished, c->pending.count);
        shown = unfinished;
    }
    return kb_fail(KBAKE_ERROR_IO, "interrupted");
}

static bool has_arrived(const campaign *c, unsigned shard, double deadline) {
    const char *path = shard_file(c, shard, "kba", c->arena);
    while (!kb_is_file(path) && kb_same(c->states[shard], "COMPLETED") && kb_now() < deadline &&
           !interrupted(c)) {
        kb_arena scratch = {0};
        (void)kb_list_dir(&scratch, c->dir); /* opening the folder makes NFS look again */
        kb_arena_free(&scratch);
        nap();
    }
    return kb_is_file(path);
}

static kb_status fail_shard(const campaign *c, unsigned shard, kb_status status) {
    kb_bytes log = {0};
    if (kb_read_file(shard_file(c, shard, "log", c->arena), KB_MAX_TEXT, c->arena, &log) || !log.size)
        log = kb_bytes_of("(it left no log: do the nodes share this folder?)");
    size_t skipped = log.size > LOG_TAIL_BYTES ? log.size - LOG_TAIL_BYTES : 0;
    return kb_fail(status, "shard %u of %u failed%s%s:\n%s", shard, c->result->shards,
                   *c->states[shard] ? " in Slurm's state " : "", c->states[shard],
                   kb_trim(c->arena, (const char *)log.data + skipped, log.size - skipped));
}

/* Drops the shards that are done from the list. A compiler's refusal would only come again. */
static kb_status collect(campaign *c) {
    double deadline = kb_now() + FILE_DELAY_SECONDS;
    size_t kept = 0;
    KB_EACH (shard, c->pending) {
        bool done = has_arrived(c, *shard, deadline);
        json_t *summary = json_load_file(shard_file(c, *shard, "json", c->arena), 0, NULL);
        const char *status = json_string_value(json_object_get(summary, "status"));
        bool refused = !done && status && kb_same(status, kbake_status_name(KBAKE_ERROR_COMPILE));
        if (done)
            c->result->compiled += (size_t)json_integer_value(json_object_get(summary, "compiled"));
        else
            c->pending.at[kept++] = *shard;
        json_decref(summary);
        if (refused)
            return fail_shard(c, *shard, KBAKE_ERROR_COMPILE);
    }
    c->pending.count = kept;
    return KBAKE_OK;
}

static kb_status build_shards(campaign *c) {
    for (unsigned attempt = 0; c->pending.count; attempt++) {
        kb_array array;
        if (interrupted(c))
            return kb_fail(KBAKE_ERROR_IO, "interrupted");
        if (attempt > c->options->retries)
            return fail_shard(c, c->pending.at[0], KBAKE_ERROR_IO);
        if (attempt) {
            kb_warn("shards %s failed, and are submitted again", pending_ranges(c));
            c->result->resubmitted += (unsigned)c->pending.count;
        }
        KB_TRY(submit(c, &array));
        kb_status status = wait_for(c, &array);
        kb_progress_end();
        if (status) {
            const char *cause = kb_strdup(c->arena, kb_error());
            cancel(c, &array);
            return kb_fail(status, "%s", cause);
        }
        KB_TRY(collect(c));
    }
    return KBAKE_OK;
}

static kb_status run(campaign *c, const kb_plan *plan) {
    kb_merge_options merge = {
        .admission = {.allow_unsigned = true}, .plan = &plan->cells.plan, .write = *c->write};
    c->states = kb_alloc(c->arena, c->result->shards + 1, sizeof *c->states);
    for (unsigned shard = 1; shard <= c->result->shards; shard++) {
        KB_ADD(c->arena, c->pending, shard);
        kb_strings_add(c->arena, &merge.inputs, shard_file(c, shard, "kba", c->arena));
    }
    KB_TRY(c->states ? write_script(c) : KBAKE_ERROR_MEMORY);
    KB_TRY(build_shards(c));
    return kb_merge(&merge, c->arena, &c->result->merged);
}

kb_status kb_slurm_build(const kb_plan *plan, const kb_slurm_options *options, const kb_write_options *write,
                         kb_arena *arena, kb_slurm_result *out_result) {
    *out_result = (kb_slurm_result){
        .shards = options->shards < plan->variants.count ? options->shards : (unsigned)plan->variants.count};
    /* Only its owner can put a shard there, which is why the shards need no signature. */
    char dir[PATH_MAX];
    snprintf(dir, sizeof dir, "%s.shards-XXXXXX", kb_absolute_path(arena, write->path));
    if (!mkdtemp(dir))
        return kb_fail_errno("create a folder beside", write->path);
    campaign c = {.options = options, .write = write, .arena = arena, .result = out_result, .dir = dir};
    kb_status status = run(&c, plan);
    if (status && c.submitted && !interrupted(&c))
        return kb_fail(status, "%s\nThe shards and their logs are in %s", kb_error(), dir);
    kb_remove_tree(dir);
    return status;
}
