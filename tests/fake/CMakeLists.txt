function(kbake_fake_driver name soversion)
    add_library(fake_${name} SHARED driver.c)
    set_target_properties(fake_${name} PROPERTIES
        OUTPUT_NAME ${name} SOVERSION ${soversion} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake)
    kbake_strict(fake_${name})
endfunction()

kbake_fake_driver(cuda 1)
kbake_fake_driver(amdhip64 6)
target_compile_definitions(fake_amdhip64 PRIVATE FAKE_HIP)

add_library(fake_runtime SHARED runtime.c)
set_target_properties(fake_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake)
target_link_libraries(fake_runtime PRIVATE fake_cuda)
kbake_strict(fake_runtime)
