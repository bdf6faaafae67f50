cmake_minimum_required(VERSION 3.22)

file(STRINGS loader/include/kbake/kbake.h version_line REGEX "^#define KBAKE_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(kbake VERSION ${version} LANGUAGES C
    DESCRIPTION "GPU kernel variants, compiled ahead of time into a signed archive")

option(KBAKE_BUILD_TOOLS "Build the kbake program, which needs libarchive, Jansson and libcsv" ON)
option(KBAKE_BUILD_EXAMPLES "Build the example applications" ${PROJECT_IS_TOP_LEVEL})
option(KBAKE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KBAKE_PYTHON "Build the Python package's module, which needs Python's headers" OFF)
option(KBAKE_INSTALL "Install kbake, and make its packages" ${PROJECT_IS_TOP_LEVEL})
option(KBAKE_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)

function(kbake_strict target)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes
        -Wmissing-prototypes -Wformat=2 -Wvla $<$<BOOL:${KBAKE_WERROR}>:-Werror>)
endfunction()

# What distributions expect of an installed binary.
set(KBAKE_HARDENED_LINK LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed,--build-id)

find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
pkg_check_modules(KBAKE_ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd>=1.4)

add_subdirectory(loader)
if(KBAKE_BUILD_TOOLS)
    add_subdirectory(builder)
endif()
if(KBAKE_BUILD_EXAMPLES)
    add_subdirectory(kernels)
endif()
add_subdirectory(packaging)
if(KBAKE_PYTHON)
    add_subdirectory(packaging/python)
endif()
if(KBAKE_BUILD_TESTS AND KBAKE_BUILD_TOOLS)
    enable_testing()
    add_subdirectory(tests)
endif()
