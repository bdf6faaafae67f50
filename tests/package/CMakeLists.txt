# The stand-alone example, compiled here too so that the project's warnings and clang-tidy apply to it.
set(example ${PROJECT_SOURCE_DIR}/packaging/example)
add_custom_command(OUTPUT example.pub BYPRODUCTS example.key COMMAND kbake::program keygen -o example VERBATIM)
add_custom_command(OUTPUT example.h DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/example.pub VERBATIM
    COMMAND kbake::program header ${example}/families/hopper.json -o example.h --trust example.pub
        --macro-prefix SQUARES)
add_library(kbake_packaged_example OBJECT ${example}/main.c example.h)
target_compile_definitions(kbake_packaged_example PRIVATE "ARCHIVE_HEADER=\"example.h\"")
target_include_directories(kbake_packaged_example SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(kbake_packaged_example PRIVATE kbake::kbake)
kbake_strict(kbake_packaged_example)
