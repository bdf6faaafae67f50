add_library(kbake_internal INTERFACE)
target_include_directories(kbake_internal INTERFACE . include ../archs)
target_compile_definitions(kbake_internal INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(kbake_internal INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# The compile worker, which the library carries inside. It loads vendors' compilers, so it is never instrumented.
file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.c)
add_executable(kbake_worker ${worker_sources}
    base/codec.c base/error.c base/file.c base/memory.c base/system.c base/text.c compile/task.c model/image.c)
target_link_libraries(kbake_worker PRIVATE kbake_internal)
target_compile_options(kbake_worker PRIVATE
    -Os -fno-sanitize=all -fno-asynchronous-unwind-tables -ffunction-sections -fdata-sections)
target_link_options(kbake_worker PRIVATE -s -fno-sanitize=all LINKER:--gc-sections,-z,noseparate-code)
set_target_properties(kbake_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
kbake_strict(kbake_worker)

set(worker_file ${CMAKE_CURRENT_BINARY_DIR}/kbake_worker.zst)
add_custom_command(OUTPUT ${worker_file} DEPENDS kbake_worker worker/compress.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:kbake_worker> -DOUTPUT=${worker_file}
        -P ${CMAKE_CURRENT_SOURCE_DIR}/worker/compress.cmake)
set_source_files_properties(compile/workers.c PROPERTIES
    COMPILE_DEFINITIONS "KB_WORKER_FILE=\"${worker_file}\"" OBJECT_DEPENDS ${worker_file} COMPILE_OPTIONS -fno-lto)

# The library is built for size, but for what every load runs.
file(GLOB sources CONFIGURE_DEPENDS api/*.c archive/*.c base/*.c compile/*.c gpu/*.c model/*.c source/*.c)
set(hot_path archive/reader.c base/codec.c base/map.c base/memory.c source/lexer.c)
set_property(SOURCE ${hot_path} APPEND PROPERTY COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)

add_library(kbake_objects OBJECT ${sources})
target_link_libraries(kbake_objects PUBLIC kbake_internal OpenSSL::Crypto PkgConfig::KBAKE_ZSTD)
target_compile_options(kbake_objects PRIVATE
    $<$<NOT:$<CONFIG:Debug>>:-Os> -ffunction-sections -fdata-sections -fno-plt)
set_target_properties(kbake_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
kbake_strict(kbake_objects)

add_library(kbake_shared SHARED $<TARGET_OBJECTS:kbake_objects>)
add_library(kbake_static STATIC $<TARGET_OBJECTS:kbake_objects>)
foreach(library kbake_shared kbake_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
    target_link_libraries(${library} PRIVATE OpenSSL::Crypto PkgConfig::KBAKE_ZSTD Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME kbake)
endforeach()
target_link_options(kbake_shared PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections,--as-needed,-z,noseparate-code)
set_target_properties(kbake_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(kbake::kbake ALIAS kbake_shared)
add_library(kbake::static ALIAS kbake_static)
