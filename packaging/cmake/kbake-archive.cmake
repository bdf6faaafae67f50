# The functions for an application's build. docs/packaging.md describes their arguments.

if(CMAKE_VERSION VERSION_LESS 3.22)
    message(FATAL_ERROR "kbake needs CMake 3.22 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

# Turns the lists of keys into options. `files` gains those that are files, for the rule to depend on.
function(_kbake_key_options option keys out_options)
    set(options)
    foreach(key IN LISTS keys)
        if(NOT key MATCHES "^[a-z][a-z0-9]+:") # env:NAME, or a URI
            cmake_path(ABSOLUTE_PATH key NORMALIZE)
            list(APPEND files "${key}")
        endif()
        list(APPEND options ${option} "${key}")
    endforeach()
    set(${out_options} "${options}" PARENT_SCOPE)
    set(files "${files}" PARENT_SCOPE)
endfunction()

# Writes the source that holds the archive, in a language that the project has enabled.
function(_kbake_embedding_source archive prefix dir out_source)
    if(CMAKE_C_COMPILER_LOADED)
        set(source "${dir}/embedded.c")
    elseif(CMAKE_CXX_COMPILER_LOADED)
        set(source "${dir}/embedded.cpp")
    else()
        message(FATAL_ERROR "kbake_add_archive: EMBED needs the language C or CXX")
    endif()
    # Quoted once for the assembler and once for the compiler.
    string(REGEX REPLACE "([\\\"])" "\\\\\\\\\\\\\\1" quoted_archive "${archive}")
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.c.in" "${source}" @ONLY)
    # Link-time optimisation does not see symbols that assembly defines.
    set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${archive}" COMPILE_OPTIONS -fno-lto)
    set(${out_source} "${source}" PARENT_SCOPE)
endfunction()

function(kbake_add_archive name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "EMBED;NO_INSTALL;UNSIGNED"
        "MANIFEST;FILE;OUTPUT_DIRECTORY;DESTINATION;COMPONENT;MACRO_PREFIX;GENERATION;COMMANDS;CACHE_DIR"
        "KEY;TRUST;OPTIONS;DEPENDS")
    set(here "kbake_add_archive(${name})")
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${here}: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
    elseif(NOT arg_MANIFEST)
        message(FATAL_ERROR "${here}: MANIFEST is missing")
    elseif(NOT arg_TRUST)
        message(FATAL_ERROR "${here}: TRUST is missing: name the public key that the application trusts")
    elseif((arg_KEY AND arg_UNSIGNED) OR NOT (arg_KEY OR arg_UNSIGNED))
        message(FATAL_ERROR "${here}: give either KEY, or UNSIGNED to sign later")
    elseif(arg_EMBED AND arg_UNSIGNED)
        message(FATAL_ERROR "${here}: an embedded archive cannot be signed later")
    elseif(IS_ABSOLUTE "${arg_FILE}")
        message(FATAL_ERROR "${here}: FILE is relative to OUTPUT_DIRECTORY and to DESTINATION")
    endif()
    if(KBAKE_PROGRAM)
        set(program "${KBAKE_PROGRAM}")
    elseif(TARGET kbake::program)
        set(program kbake::program)
    else()
        message(FATAL_ERROR "${here}: the kbake program is missing: install the tools, or set KBAKE_PROGRAM")
    endif()

    # Each default gives way to the argument. The archive lies beside the executables, where kbake_open() looks.
    string(MAKE_C_IDENTIFIER "${name}" prefix)
    string(TOUPPER "${prefix}" default_MACRO_PREFIX)
    set(default_FILE "${name}.kba")
    set(default_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
    set(default_DESTINATION share/kbake)
    set(default_CACHE_DIR "${KBAKE_BUILD_CACHE}")
    if(NOT KBAKE_BUILD_CACHE)
        set(default_CACHE_DIR "${CMAKE_BINARY_DIR}/kbake-cache")
    endif()
    foreach(argument MACRO_PREFIX FILE OUTPUT_DIRECTORY DESTINATION CACHE_DIR)
        if(NOT DEFINED arg_${argument})
            set(arg_${argument} "${default_${argument}}")
        endif()
    endforeach()

    set(prefix "${arg_MACRO_PREFIX}")
    set(dir "${CMAKE_CURRENT_BINARY_DIR}/${name}.kbake")
    set(values "${dir}/include/${name}_values.h")
    if(arg_EMBED)
        set(arg_OUTPUT_DIRECTORY "${dir}")
    endif()
    cmake_path(ABSOLUTE_PATH arg_MANIFEST NORMALIZE)
    cmake_path(APPEND CMAKE_CURRENT_BINARY_DIR "${arg_OUTPUT_DIRECTORY}" "${arg_FILE}" OUTPUT_VARIABLE archive)
    cmake_path(GET archive PARENT_PATH archive_dir)

    set(files "${arg_MANIFEST}")
    _kbake_key_options(--key "${arg_KEY}" keys)
    _kbake_key_options(--trust "${arg_TRUST}" trust)
    set(overrides)
    if(DEFINED arg_GENERATION)
        list(APPEND overrides --generation "${arg_GENERATION}")
    endif()
    if(DEFINED arg_COMMANDS)
        list(APPEND overrides --commands "${arg_COMMANDS}")
    endif()
    set(verify)
    if(arg_KEY) # A KEY that TRUST does not match should stop the build, not the application.
        set(verify COMMAND "${program}" verify "${archive}" ${trust})
    endif()
    # Ninja before 1.12 splits a depfile's names at most signs, and CMake does not escape a $ in its path.
    set(tracking DEPFILE "${dir}/inputs.d")
    if(CMAKE_GENERATOR MATCHES "Ninja" AND "${dir}${archive}${files}" MATCHES "[$'\"`&?*<>|^#]")
        add_custom_target(${name}_inputs BYPRODUCTS "${dir}/inputs.stamp"
            COMMAND "${CMAKE_COMMAND}" "-DDEPFILE=${dir}/inputs.d" "-DSTAMP=${dir}/inputs.stamp"
                -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check-inputs.cmake"
            COMMENT "Checking the inputs of ${arg_FILE}"
            VERBATIM)
        set(tracking "${dir}/inputs.stamp")
    endif()
    # The header is a by-product: it keeps its time while its text is the same, and nothing is recompiled.
    add_custom_command(OUTPUT "${archive}" BYPRODUCTS "${values}"
        COMMAND "${CMAKE_COMMAND}" -E make_directory "${archive_dir}" "${dir}/include"
        COMMAND "${program}" header "${arg_MANIFEST}" -o "${values}" --macro-prefix "${prefix}" ${trust}
            ${overrides} --cache-dir "${arg_CACHE_DIR}" --depfile "${dir}/inputs.d" --depfile-target "${archive}"
        COMMAND "${program}" build "${arg_MANIFEST}" -o "${archive}" --cache-dir "${arg_CACHE_DIR}" ${keys}
            ${overrides} ${arg_OPTIONS}
        ${verify}
        DEPENDS "${program}" ${files} ${arg_DEPENDS} ${tracking}
        COMMENT "Building GPU archive ${arg_FILE}"
        VERBATIM)

    set(embedded 0)
    if(arg_EMBED)
        set(embedded 1)
        _kbake_embedding_source("${archive}" "${prefix}" "${dir}" source)
        add_library(${name} STATIC "${source}" "${archive}")
        # A compiler cache would not see that the archive has changed.
        set_target_properties(${name} PROPERTIES
            POSITION_INDEPENDENT_CODE ON C_COMPILER_LAUNCHER "" CXX_COMPILER_LAUNCHER "")
    else()
        add_library(${name} INTERFACE "${archive}")
    endif()
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/archive.h.in" "${dir}/include/${name}.h" @ONLY)
    target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${dir}/include>")
    set_target_properties(${name} PROPERTIES KBAKE_ARCHIVE "${archive}")

    if(NOT arg_EMBED AND NOT arg_NO_INSTALL)
        cmake_path(GET arg_FILE PARENT_PATH folder)
        set(component)
        if(arg_COMPONENT)
            set(component COMPONENT "${arg_COMPONENT}")
        endif()
        install(FILES "${archive}" DESTINATION "${arg_DESTINATION}/${folder}" ${component})
    endif()
endfunction()

function(_kbake_install_library name)
    get_target_property(library ${name} ALIASED_TARGET)
    if(library)
        install(TARGETS ${library} LIBRARY ${ARGN} NAMELINK_SKIP)
    else()
        install(IMPORTED_RUNTIME_ARTIFACTS ${name} LIBRARY ${ARGN})
    endif()
endfunction()

# Installs libkbake.so with the application, however kbake was found. The arguments are DESTINATION and COMPONENT.
function(kbake_install_runtime)
    cmake_parse_arguments(PARSE_ARGV 0 arg LOAD_ONLY "" "")
    if(arg_LOAD_ONLY)
        _kbake_install_library(kbake::load_only ${arg_UNPARSED_ARGUMENTS})
    else()
        _kbake_install_library(kbake::kbake ${arg_UNPARSED_ARGUMENTS})
    endif()
endfunction()

cmake_policy(POP)
