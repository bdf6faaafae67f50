# One libFuzzer program for each file here. They link only in an instrumented build (../faults/instrumented.py).
file(GLOB fuzzers CONFIGURE_DEPENDS *.c)
foreach(source ${fuzzers})
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(fuzz_${name} PRIVATE kbake_builder)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    kbake_strict(fuzz_${name})
endforeach()

set(worker worker/elf.c worker/demangle.c backends/cuda/worker/cubin.c backends/hip/worker/metadata.c)
list(TRANSFORM worker PREPEND ${PROJECT_SOURCE_DIR}/loader/)
target_sources(fuzz_code_object PRIVATE ${worker})
