# The programs behind bench.py. tests/speed/ uses two of them; the benchmarks themselves are run by hand.
function(kbake_bench name)
    add_executable(kbake-bench-${name} ${name}.c)
    target_compile_definitions(kbake-bench-${name} PRIVATE _GNU_SOURCE)
    target_link_libraries(kbake-bench-${name} PRIVATE ${ARGN})
    kbake_strict(kbake-bench-${name})
endfunction()

kbake_bench(load kbake::kbake ${CMAKE_DL_LIBS})
kbake_bench(lookup kbake::kbake)
kbake_bench(names kbake::kbake)
kbake_bench(synthetic kbake_builder)
