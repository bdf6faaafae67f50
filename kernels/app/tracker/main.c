/* kbake-tracker: runs the track-reconstruction example and checks each stage against the CPU. It names no
 * variant, so the KBAKE_* variables choose. */
#include "app/arguments.h"
#include "app/device.h"
#include "app/report.h"
#include "strips.h"
#include "tracks.h"

#include <stdio.h>

#define STRIPS_PER_TRACK 4
#define MAX_STAGES 6

struct pipeline {
    kbake_archive *archive;
    struct stage stages[MAX_STAGES];
    size_t count;
};

static struct stage *add_stage(struct pipeline *pipeline, const char *name,
                               const kbake_load_options *options) {
    struct stage *stage = &pipeline->stages[pipeline->count++];
    *stage = stage_load(pipeline->archive, name, name, options);
    return stage;
}

/* The generic variant is prebuilt for any values of the constants, so work starts at once, and goes on while
 * the variant for these values is compiled. */
static struct tracks fit_generic_first(struct pipeline *pipeline, const struct arguments *arguments) {
    struct stage *generic = add_stage(pipeline, "fit", &(kbake_load_options){.generic = 1});
    generic->name = "fit-generic";
    require(kbake_prefetch(pipeline->archive, "fit", NULL));

    struct tracks tracks = tracks_new(generic, arguments->size);
    tracks_fit(&tracks, generic, arguments->repeat);
    unsigned long launches = 0;
    for (; !kbake_ready(pipeline->archive, "fit", NULL); launches++)
        tracks_fit_once(&tracks, generic);
    fprintf(stderr, "switching to the specialised fit after %lu more generic launches\n", launches);

    tracks_fit(&tracks, add_stage(pipeline, "fit", NULL), arguments->repeat);
    return tracks;
}

static struct tracks fit_specialised(struct pipeline *pipeline, const struct arguments *arguments) {
    struct stage *fit = add_stage(pipeline, "fit", NULL);
    struct tracks tracks = tracks_new(fit, arguments->size);
    tracks_fit(&tracks, fit, arguments->repeat);
    return tracks;
}

int main(int argc, char **argv) {
    static const struct syntax syntax = {
        .usage = "kbake-tracker ARCHIVE KEY.pub [--tracks N] [--repeat N] [--generic-first] [--json]",
        .operands = 2,
        .size_option = "--tracks",
        .default_size = 500000,
        .has_generic_first = true,
    };
    struct arguments arguments = arguments_parse(&syntax, argc, argv);
    struct pipeline pipeline = {.archive = open_archive(arguments.archive, arguments.key_file)};

    struct stage *cluster = add_stage(&pipeline, "cluster", NULL);
    struct stage *scan = add_stage(&pipeline, "scan", NULL);
    strips_run(cluster, scan, STRIPS_PER_TRACK * arguments.size, arguments.repeat);

    struct tracks tracks = arguments.generic_first ? fit_generic_first(&pipeline, &arguments)
                                                   : fit_specialised(&pipeline, &arguments);
    tracks_reduce(&tracks, add_stage(&pipeline, "reduce", NULL), arguments.repeat);
    if (device_is_cuda())
        tracks_sort(&tracks, add_stage(&pipeline, "sort", NULL), arguments.repeat);
    tracks_free(&tracks);

    int status = report(pipeline.stages, pipeline.count, arguments.json);
    for (size_t i = 0; i < pipeline.count; i++)
        kbake_unload(pipeline.stages[i].module);
    kbake_close(pipeline.archive);
    return status;
}
