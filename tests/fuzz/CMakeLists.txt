# One libFuzzer program for each file here. They link only in an instrumented build (../faults/instrumented.py).
file(GLOB fuzzers CONFIGURE_DEPENDS *.c)
foreach(source ${fuzzers})
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(fuzz_${name} PRIVATE kbake_builder)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    kbake_strict(fuzz_${name})
endforeach()

set(worker ${PROJECT_SOURCE_DIR}/loader/worker)
target_sources(fuzz_code_object PRIVATE ${worker}/inspect.c ${worker}/amd_metadata.c ${worker}/demangle.c)
