# One libhsakmt.so.1 for the distribution's ROCr, and one for the ROCr 6.1 that packaging/run.sh downloads.
# Without what they need they are not built, and their tests say that they were skipped.
find_library(KBAKE_LLVM NAMES libLLVM-15.so.1 libLLVM-17.so.1)
find_path(KBAKE_HSAKMT_5 hsakmt.h PATH_SUFFIXES hsakmt NO_SYSTEM_ENVIRONMENT_PATH)
find_path(KBAKE_HSAKMT_6 hsakmt.h PATHS $ENV{KBAKE_TEST_PREFIX}/include/hsakmt NO_DEFAULT_PATH)

add_library(soft_gpu OBJECT arithmetic.c decode.c memory.c operands.c queue.c scalar.c unused.c vector.c)
target_compile_definitions(soft_gpu PUBLIC _GNU_SOURCE)
target_compile_options(soft_gpu PRIVATE -O2 -ffp-contract=off -fno-semantic-interposition)
set_target_properties(soft_gpu PROPERTIES POSITION_INDEPENDENT_CODE ON)
kbake_strict(soft_gpu)

foreach(major 5 6)
    if(NOT KBAKE_LLVM OR NOT KBAKE_HSAKMT_${major})
        continue()
    endif()
    set(name soft_gpu_${major})
    add_library(${name} SHARED driver.c)
    target_compile_definitions(${name} PRIVATE ROCR_MAJOR=${major})
    target_include_directories(${name} SYSTEM PRIVATE ${KBAKE_HSAKMT_${major}}
        $<$<EQUAL:${major},6>:${KBAKE_HSAKMT_6}/..> $<$<EQUAL:${major},6>:${KBAKE_HSAKMT_6}/../libdrm>)
    # ROCr counts on libhsakmt to bring libdrm.
    target_link_libraries(${name} PRIVATE soft_gpu Threads::Threads m ${KBAKE_LLVM} -l:libdrm_amdgpu.so.1)
    target_link_options(${name} PRIVATE
        LINKER:--no-as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    set_target_properties(${name} PROPERTIES
        OUTPUT_NAME hsakmt SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/soft_gpu/${major})
    kbake_strict(${name})
endforeach()
