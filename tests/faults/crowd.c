/* faults_crowd THREADS ROUNDS FACTORS A.kba
 *
 * Threads on small stacks resolve module "scale" with each of FACTORS constants, through one shared handle
 * and handles of their own, with prefetches that are taken, left and cancelled. Each result must be the one
 * that a lone thread gets with no cache. */
#include "common.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { MOST_THREADS = 256, MOST_FACTORS = 16, STACK_BYTES = 256 << 10 };

static const char *path;
static size_t rounds, factors;
static kbake_archive *shared;
static kbake_module *shared_module;
static served expected[MOST_FACTORS];
static char constants[MOST_FACTORS][32];
static pthread_barrier_t start;
static atomic_uint origins[KBAKE_ORIGIN_PTX + 1], warnings;

static void count_warning(void *user, kbake_log_level level, const char *message) {
    (void)user;
    if (level == KBAKE_LOG_WARNING && !warnings++)
        fprintf(stderr, "%s\n", message);
}

static kbake_archive *open_archive(int no_cache) {
    kbake_options options = {.trusted_key_file = "key.pub", .no_cache = no_cache, .log = count_warning};
    kbake_archive *archive;
    REQUIRE(!kbake_open(path, &options, &archive), "opening");
    return archive;
}

static kbake_load_options wish_for(size_t index) {
    return (kbake_load_options){.target = "sm_80", .constants = constants[index % factors]};
}

static void *run(void *argument) {
    size_t number = (size_t)(uintptr_t)argument;
    const kbake_kernel *kernel;
    pthread_barrier_wait(&start);
    kbake_archive *own = number % 4 ? NULL : open_archive(0), *archive = own ? own : shared;
    REQUIRE(!kbake_get_kernel(shared_module, "scale", &kernel) && kernel->max_threads, "the shared module");
    for (size_t round = 0; round < rounds; round++) {
        size_t index = (number / 4 + round) % factors;
        /* What an abandoned prefetch compiles is not counted. Odd indexes are never prefetched, so each of
         * them counts as "source" at least once. */
        kbake_load_options wish = wish_for(index), next = wish_for(index + index % 2);
        if (number % 3 == 0) {
            REQUIRE(!kbake_prefetch(archive, NULL, &next), "prefetching");
            (void)kbake_ready(archive, NULL, &next);
        }
        served got = serve(archive, "scale", &wish);
        REQUIRE(!got.status && got.hash == expected[index].hash, "thread %zu, %s", number, wish.constants);
        origins[got.origin]++;
    }
    kbake_close(own);
    return NULL;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 5, "usage: faults_crowd THREADS ROUNDS FACTORS A.kba");
    size_t count = number_from(argv[1]);
    rounds = number_from(argv[2]), factors = number_from(argv[3]), path = argv[4];
    REQUIRE(count <= MOST_THREADS && factors && factors <= MOST_FACTORS, "too many");
    kbake_archive *alone = open_archive(1);
    for (size_t i = 0; i < factors; i++) {
        snprintf(constants[i], sizeof constants[i], "factor=%zu", 3 + i);
        kbake_load_options wish = wish_for(i);
        REQUIRE(!(expected[i] = serve(alone, "scale", &wish)).status, "%s", constants[i]);
    }
    kbake_close(alone);

    pthread_t threads[MOST_THREADS];
    pthread_attr_t attributes;
    shared = open_archive(0);
    REQUIRE(!kbake_resolve(shared, "scale", &(kbake_load_options){.target = "sm_80"}, &shared_module),
            "resolving");
    pthread_barrier_init(&start, NULL, (unsigned)count);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (size_t i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], &attributes, run, (void *)(uintptr_t)i) == 0, "thread %zu", i);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    kbake_unload(shared_module);
    kbake_close(shared);
    printf("{\"archive\": %u, \"cache\": %u, \"source\": %u, \"warnings\": %u}\n",
           origins[KBAKE_ORIGIN_ARCHIVE], origins[KBAKE_ORIGIN_CACHE], origins[KBAKE_ORIGIN_SOURCE],
           warnings);
    return 0;
}
