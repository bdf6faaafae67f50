pkg_check_modules(KBAKE_BUILDER_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libarchive jansson>=2.12)
find_library(KBAKE_CSV_LIBRARY csv REQUIRED)
find_path(KBAKE_CSV_INCLUDE_DIR csv.h REQUIRED)

# Everything but the commands, so that tests, fuzzers and benchmarks can link it.
set(backends ${PROJECT_SOURCE_DIR}/loader/backends)
file(GLOB sources CONFIGURE_DEPENDS */*.c ${backends}/*/commands.c ${backends}/*/wrap.c ${backends}/table.c)
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
list(REMOVE_ITEM sources ${commands})
list(FILTER commands EXCLUDE REGEX "/main\\.c$")
add_library(kbake_builder STATIC ${sources} $<TARGET_OBJECTS:kbake_objects>)
target_compile_definitions(kbake_builder PRIVATE KB_FOR_BUILDER)
target_include_directories(kbake_builder PUBLIC . PRIVATE ${KBAKE_CSV_INCLUDE_DIR})
target_link_libraries(kbake_builder PUBLIC
    kbake_internal OpenSSL::Crypto PkgConfig::KBAKE_ZSTD PkgConfig::KBAKE_BUILDER_LIBRARIES ${KBAKE_CSV_LIBRARY} m)
kbake_strict(kbake_builder)
# A stub is compiled from these two files, and looks for its library where the program's would be.
include(GNUInstallDirs)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE libraries)
set(stub_files ${PROJECT_SOURCE_DIR}/loader/wrapped/stub.h ${CMAKE_CURRENT_SOURCE_DIR}/wrap/prelude.h)
list(GET stub_files 0 shared)
list(GET stub_files 1 prelude)
set_source_files_properties(wrap/stub.c PROPERTIES OBJECT_DEPENDS "${stub_files}" COMPILE_OPTIONS -fno-lto
    COMPILE_DEFINITIONS "KB_STUB_FILE=\"${shared}\";KB_PRELUDE_FILE=\"${prelude}\";KB_LIBRARY_DIR=\"${libraries}\"")

add_library(kbake_commands OBJECT ${commands})
target_link_libraries(kbake_commands PUBLIC kbake_builder)
kbake_strict(kbake_commands)

add_executable(kbake_program commands/main.c)
target_link_libraries(kbake_program PRIVATE kbake_commands)
target_link_options(kbake_program PRIVATE ${KBAKE_HARDENED_LINK})
set_target_properties(kbake_program PROPERTIES OUTPUT_NAME kbake EXPORT_NAME program)
kbake_strict(kbake_program)
add_dependencies(kbake_program kbake_wrapped)
add_executable(kbake::program ALIAS kbake_program)
