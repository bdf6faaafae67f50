# Wraps a whole project that knows nothing of kbake, when CMAKE_PROJECT_INCLUDE names this file.
# docs/unchanged.md describes the variables.

if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR OR COMMAND _kbake_wrap_project)
    return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/kbake-config.cmake")

# With this type, a relative path on the command line is taken from where cmake runs.
set(KBAKE_TRUST "" CACHE FILEPATH "The public key that the programs trust")
set(KBAKE_MANIFEST "" CACHE FILEPATH "A manifest, for modes, bounds and more targets")
if(NOT KBAKE_KEY MATCHES "^[a-z][a-z0-9]+:")
    set(KBAKE_KEY "" CACHE FILEPATH "The key that signs the archive")
endif()
set(KBAKE_ARCHIVE "${PROJECT_NAME}.kba" CACHE STRING "The archive's name")
option(KBAKE_KEEP_CODE "Keep the compiler's own GPU code, as the last fallback")
option(KBAKE_UNSIGNED "Leave the archive for `kbake sign`")
if(NOT KBAKE_TRUST OR NOT (KBAKE_KEY OR KBAKE_UNSIGNED))
    message(FATAL_ERROR "kbake: give -DKBAKE_TRUST=NAME.pub, and -DKBAKE_KEY=NAME.key or -DKBAKE_UNSIGNED=ON")
endif()

function(_kbake_wrap_project)
    set(flags)
    foreach(flag KEEP_CODE UNSIGNED)
        if(KBAKE_${flag})
            list(APPEND flags ${flag})
        endif()
    endforeach()
    kbake_wrap(kbake FILE "${KBAKE_ARCHIVE}" MANIFEST ${KBAKE_MANIFEST} TRUST ${KBAKE_TRUST} KEY ${KBAKE_KEY} ${flags})
endfunction()
cmake_language(DEFER CALL _kbake_wrap_project)
