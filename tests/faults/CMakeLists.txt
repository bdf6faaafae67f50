# Programs that the suites here run, from this build and from the instrumented ones (instrumented.py).
add_library(faults_common OBJECT common.c)
target_link_libraries(faults_common PUBLIC kbake_builder)
kbake_strict(faults_common)

foreach(program damage crowd quit starve)
    add_executable(faults_${program} ${program}.c)
    target_link_libraries(faults_${program} PRIVATE faults_common)
    kbake_strict(faults_${program})
endforeach()

add_library(faults_shim MODULE shim.c)
target_compile_definitions(faults_shim PRIVATE _GNU_SOURCE)
target_link_libraries(faults_shim PRIVATE ${CMAKE_DL_LIBS})
kbake_strict(faults_shim)
