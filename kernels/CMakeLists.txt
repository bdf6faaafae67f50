# The example applications. They need no CUDA or ROCm to build: `kbake build` compiles their kernels.

add_library(kbake-example-support STATIC app/arguments.c app/device.c app/fail.c app/report.c app/stage.c)
target_include_directories(kbake-example-support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kbake-example-support PUBLIC kbake::kbake ${CMAKE_DL_LIBS} m)
kbake_strict(kbake-example-support)

function(kbake_example name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE kbake-example-support)
    kbake_strict(${name})
endfunction()

kbake_example(kbake-first app/first.c)
kbake_example(kbake-helicity app/helicity.c)
kbake_example(kbake-portable app/portable.c)
target_compile_options(kbake-portable PRIVATE -ffp-contract=off)
kbake_example(kbake-settings app/settings.c)
kbake_example(kbake-tracker app/tracker/main.c app/tracker/model.c app/tracker/strips.c app/tracker/tracks.c)

# Only so that this kernel is checked as strictly as the other C.
add_library(kbake-springs OBJECT portable/springs.c)
target_include_directories(kbake-springs PRIVATE include)
target_compile_definitions(kbake-springs PRIVATE KBAKE_CONST_push=0.004f KBAKE_CONST_friction=0.2f)
kbake_strict(kbake-springs)
