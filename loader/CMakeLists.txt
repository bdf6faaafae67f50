include(CheckCSourceCompiles)
include(CMakeDependentOption)

# Two ways to make the shared library smaller.
string(REGEX MATCH -fsanitize sanitized "${CMAKE_C_FLAGS}")
cmake_dependent_option(KBAKE_LTO "Optimise the shared library at link time" ON
    "CMAKE_C_COMPILER_ID STREQUAL GNU;NOT sanitized;NOT CMAKE_BUILD_TYPE STREQUAL Debug" OFF)
set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings,-z,pack-relative-relocs)
check_c_source_compiles("#include <features.h>
    int main(void) { return (int)sizeof(char[__GLIBC_PREREQ(2, 36) ? 1 : -1]); }" KBAKE_PACK_RELOCATIONS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)

add_library(kbake_internal INTERFACE)
target_include_directories(kbake_internal INTERFACE . include ../archs)
target_include_directories(kbake_internal SYSTEM INTERFACE ${OPENSSL_INCLUDE_DIR})
target_compile_definitions(kbake_internal INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64)
# OpenSSL's macros use __FILE__, through which the checkout's path would decide a binary's bytes and size.
target_compile_options(kbake_internal INTERFACE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_libraries(kbake_internal INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# The compile worker, which the library carries inside. It loads vendors' compilers, so it is never instrumented.
file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.c backends/*/worker/*.c)
add_executable(kbake_worker ${worker_sources} backends/table.c base/codec.c base/error.c base/file.c base/map.c
    base/memory.c base/process.c base/system.c base/text.c model/task.c model/image.c source/lexer.c)
target_compile_definitions(kbake_worker PRIVATE KB_FOR_WORKER)
# The worker in turn carries the library through which it watches the programs that it starts.
add_library(kbake_tracer MODULE worker/trace.c)
target_compile_definitions(kbake_tracer PRIVATE KB_PRELOADED)
foreach(target kbake_worker kbake_tracer)
    target_link_libraries(${target} PRIVATE kbake_internal)
    target_compile_options(${target} PRIVATE
        -Os -fno-sanitize=all -fno-asynchronous-unwind-tables -ffunction-sections -fdata-sections)
    target_link_options(${target} PRIVATE -s -fno-sanitize=all LINKER:--gc-sections,-z,noseparate-code)
    set_target_properties(${target} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    kbake_strict(${target})
endforeach()
add_dependencies(kbake_worker kbake_tracer)

function(kbake_embed source macro file)
    set_source_files_properties(${source} PROPERTIES
        COMPILE_DEFINITIONS "${macro}=\"${file}\"" OBJECT_DEPENDS ${file} COMPILE_OPTIONS -fno-lto)
endfunction()
kbake_embed(worker/watch.c KB_TRACER_FILE ${CMAKE_CURRENT_BINARY_DIR}/libkbake_tracer.so)
# It carries the public headers too, without their comments.
foreach(header kbake.h kbake.hpp)
    file(READ include/kbake/${header} text)
    string(REGEX REPLACE "/\\*([^*]|\\*[^/])*\\*/" "" text "${text}")
    file(CONFIGURE OUTPUT bare/${header} CONTENT "@text@" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/kbake/${header})
endforeach()
kbake_embed(worker/stage.c KB_PUBLIC_HEADER_FILE ${CMAKE_CURRENT_BINARY_DIR}/bare/kbake.h)
set_property(SOURCE worker/stage.c APPEND PROPERTY OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/bare/kbake.hpp)

set(worker_file ${CMAKE_CURRENT_BINARY_DIR}/kbake_worker.zst)
add_custom_command(OUTPUT ${worker_file} DEPENDS kbake_worker worker/compress.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:kbake_worker> -DOUTPUT=${worker_file}
        -P ${CMAKE_CURRENT_SOURCE_DIR}/worker/compress.cmake)
kbake_embed(compile/workers.c KB_WORKER_FILE ${worker_file})

# Cache keys hold this hash of all that can decide a compile's result.
file(GLOB_RECURSE deciding CONFIGURE_DEPENDS *.c *.h ../archs/*.def)
set(build_id_file ${CMAKE_CURRENT_BINARY_DIR}/build-id)
add_custom_command(OUTPUT ${build_id_file} DEPENDS ${deciding} compile/build-id.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DINPUTS=${deciding}" -DOUTPUT=${build_id_file}
        -P ${CMAKE_CURRENT_SOURCE_DIR}/compile/build-id.cmake)
add_custom_target(kbake_embedded DEPENDS ${worker_file} ${build_id_file})
kbake_embed(compile/memo.c KB_BUILD_ID_FILE ${build_id_file})

# The libraries are built for size, but for what every load runs in the full one.
file(GLOB loading CONFIGURE_DEPENDS api/*.c archive/*.c base/*.c device/*.c model/*.c select/*.c source/*.c
    backends/*/device.c backends/*/targets.c)
list(FILTER loading EXCLUDE REGEX "/(fallback|load_only|record|tuning)\\.c$")
file(GLOB compiling CONFIGURE_DEPENDS compile/*.c backends/*/compile.c select/fallback.c api/record.c api/tuning.c)
set(hot_path archive/reader.c base/codec.c base/map.c base/memory.c source/lexer.c)
set(is_full "$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,kbake_load_only>>")
set_property(SOURCE ${hot_path} APPEND PROPERTY COMPILE_OPTIONS $<$<AND:${is_full},$<NOT:$<CONFIG:Debug>>>:-O2>)

function(kbake_compile_loader target)
    add_dependencies(${target} kbake_embedded)
    target_link_libraries(${target} PRIVATE kbake_internal OpenSSL::Crypto PkgConfig::KBAKE_ZSTD)
    # Frame pointers cost nothing in size: the unwind tables shrink by as much as the code grows.
    target_compile_options(${target} PRIVATE
        $<$<NOT:$<CONFIG:Debug>>:-Os> -ffunction-sections -fdata-sections -fno-plt -fno-omit-frame-pointer)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    kbake_strict(${target})
endfunction()

# Whatever links these adds backends/table.c.
add_library(kbake_objects OBJECT ${loading} ${compiling})
target_link_libraries(kbake_objects INTERFACE kbake_internal OpenSSL::Crypto PkgConfig::KBAKE_ZSTD)
kbake_compile_loader(kbake_objects)

# The static library stays plain code, which any compiler can link.
add_library(kbake_static STATIC $<TARGET_OBJECTS:kbake_objects> backends/table.c)
target_include_directories(kbake_static PRIVATE . include ${OPENSSL_INCLUDE_DIR})
target_compile_definitions(kbake_static PRIVATE _GNU_SOURCE)
set_target_properties(kbake_static PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(kbake_load_only SHARED ${loading} api/load_only.c select/load_only.c backends/table.c)
target_compile_definitions(kbake_load_only PRIVATE KB_FOR_LOADING)
if(KBAKE_LTO)
    add_library(kbake_shared SHARED ${loading} ${compiling} backends/table.c)
    # Inlined into their many callers, these would make the library larger.
    set_property(SOURCE ${hot_path} APPEND PROPERTY COMPILE_OPTIONS $<${is_full}:-fno-lto>)
    set_property(SOURCE base/error.c APPEND PROPERTY COMPILE_OPTIONS -fno-lto)
else()
    add_library(kbake_shared SHARED $<TARGET_OBJECTS:kbake_objects> backends/table.c)
endif()

foreach(library kbake_shared kbake_load_only)
    kbake_compile_loader(${library})
    target_compile_options(${library} PRIVATE $<$<BOOL:${KBAKE_LTO}>:-flto>)
    target_link_options(${library} PRIVATE ${KBAKE_HARDENED_LINK} LINKER:--gc-sections,-z,noseparate-code
        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
        "$<$<BOOL:${KBAKE_LTO}>:-flto;-flto-partition=one>"
        $<$<BOOL:${KBAKE_PACK_RELOCATIONS}>:LINKER:-z,pack-relative-relocs>)
    if(NOT sanitized) # Clang leaves a sanitizer's symbols for the executable to define.
        target_link_options(${library} PRIVATE LINKER:-z,defs)
    endif()
    set_target_properties(${library} PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endforeach()

# What wrapped programs open. Nothing links against it.
file(GLOB wrapped CONFIGURE_DEPENDS wrapped/*.c backends/*/runtime.c)
add_library(kbake_wrapped SHARED ${wrapped} $<TARGET_OBJECTS:kbake_objects> backends/table.c)
target_compile_definitions(kbake_wrapped PRIVATE KB_FOR_WRAPPED)
kbake_compile_loader(kbake_wrapped)
target_link_options(kbake_wrapped PRIVATE ${KBAKE_HARDENED_LINK} LINKER:--gc-sections
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/wrapped/exports.map)
set_target_properties(kbake_wrapped PROPERTIES OUTPUT_NAME kbake-wrap EXPORT_NAME wrapped
    VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/wrapped/exports.map)
add_library(kbake::wrapped ALIAS kbake_wrapped)

# Debuggers unwind the load-only library by its debug information.
set(smallest -fno-asynchronous-unwind-tables -fomit-frame-pointer)
include(CheckCCompilerFlag)
check_c_compiler_flag(-Oz KBAKE_HAS_OZ)
if(KBAKE_LTO) # GCC's passes that make the libraries larger
    foreach(pass jump-tables thread-jumps tree-dominator-opts tree-pre code-hoisting
            if-conversion move-loop-invariants tree-loop-im ivopts tree-sra partial-inlining optimize-strlen)
        list(APPEND smaller -fno-${pass})
    endforeach()
    list(APPEND smaller -fipa-pta -fmerge-all-constants)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
        list(APPEND smaller -malign-data=abi)
    endif()
    target_compile_options(kbake_shared PRIVATE ${smaller})
    target_link_options(kbake_shared PRIVATE ${smaller})
    list(APPEND smallest ${smaller} -fno-inline-functions-called-once) # which would cost unwind tables more
endif()
if(KBAKE_HAS_OZ)
    list(APPEND smallest $<$<NOT:$<CONFIG:Debug>>:-Oz>)
endif()
target_compile_options(kbake_load_only PRIVATE ${smallest})
target_link_options(kbake_load_only PRIVATE ${smallest} LINKER:--spare-dynamic-tags=0,-Bsymbolic-functions)

foreach(library kbake_shared kbake_load_only kbake_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
    # For an installed static library, kbake-config.cmake finds these.
    target_link_libraries(${library} PRIVATE
        "$<BUILD_INTERFACE:OpenSSL::Crypto;PkgConfig::KBAKE_ZSTD;Threads::Threads;${CMAKE_DL_LIBS}>")
endforeach()
set_target_properties(kbake_shared PROPERTIES EXPORT_NAME kbake OUTPUT_NAME kbake)
set_target_properties(kbake_load_only PROPERTIES EXPORT_NAME load_only OUTPUT_NAME kbake-load-only)
set_target_properties(kbake_static PROPERTIES EXPORT_NAME static OUTPUT_NAME kbake)
add_library(kbake::kbake ALIAS kbake_shared)
add_library(kbake::static ALIAS kbake_static)
add_library(kbake::load_only ALIAS kbake_load_only)
