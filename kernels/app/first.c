/* A first program: open an archive, load a module, launch a kernel. */
#include "device.h"
#include "stage.h"

#include <kbake/kbake.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: kbake-first ARCHIVE KEY.pub\n", stderr);
        return 2;
    }
    kbake_archive *archive;
    kbake_module *module;
    const kbake_kernel *kernel;
    require(kbake_open(argv[1], &(kbake_options){.trusted_key_file = argv[2]}, &archive));
    require(kbake_load(archive, "first", NULL, &module));
    require(kbake_get_kernel(module, "square", &kernel));

    device_open(kernel);
    int number = 12;
    void *result = device_alloc(sizeof number);
    require(kbake_launch(kernel, 1, 0, NULL, (void *[]){&number, &result}));
    device_download(&number, result, sizeof number);
    printf("12 squared is %d on %s\n", number, kernel->report->target);

    device_free(result);
    kbake_unload(module);
    kbake_close(archive);
    return number == 144 ? 0 : 1;
}
