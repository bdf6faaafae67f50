# An application that ships one archive for each GPU family. Copy this folder to start your own.
cmake_minimum_required(VERSION 3.22)
project(squares VERSION 1.0.0 LANGUAGES C DESCRIPTION "Squares numbers on a GPU")

set(SQUARES_FAMILIES ampere hopper CACHE STRING "Manifests of families/ to build; instinct needs ROCm")
set(SQUARES_KEYS "" CACHE FILEPATH "NAME, for NAME.key and NAME.pub; empty makes a pair in the build folder")
set(SQUARES_KBAKE_URL "" CACHE STRING "A git URL to build kbake from; empty uses an installed kbake")
set(SQUARES_KBAKE_TAG main CACHE STRING "The commit or tag to take from that URL")

if(SQUARES_KBAKE_URL)
    include(FetchContent)
    FetchContent_Declare(kbake GIT_REPOSITORY "${SQUARES_KBAKE_URL}" GIT_TAG "${SQUARES_KBAKE_TAG}")
    FetchContent_MakeAvailable(kbake)
else()
    find_package(kbake 0.1 CONFIG REQUIRED COMPONENTS program)
endif()
include(GNUInstallDirs)

set(keys "${SQUARES_KEYS}")
if(NOT keys)
    set(keys "${PROJECT_BINARY_DIR}/development")
    # With no DEPENDS, the pair is made once.
    add_custom_command(OUTPUT "${keys}.key" "${keys}.pub" COMMAND kbake::program keygen -o "${keys}" VERBATIM)
endif()
add_custom_target(squares_keys DEPENDS "${keys}.key" "${keys}.pub")

add_executable(squares main.c)
target_link_libraries(squares PRIVATE kbake::kbake ${CMAKE_DL_LIBS})
set_target_properties(squares PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/squares")
install(TARGETS squares COMPONENT program)
kbake_install_runtime(DESTINATION ${CMAKE_INSTALL_LIBDIR}/squares COMPONENT program)

# The program opens the folder, and so takes whichever families are installed.
foreach(family IN LISTS SQUARES_FAMILIES)
    kbake_add_archive(${family}
        MANIFEST families/${family}.json
        KEY "${keys}.key" TRUST "${keys}.pub" DEPENDS squares_keys
        FILE squares-kernels/${family}.kba COMPONENT ${family} MACRO_PREFIX SQUARES)
endforeach()

# The families have the same name, sources and key, so the header of any one describes all.
list(GET SQUARES_FAMILIES 0 first)
target_link_libraries(squares PRIVATE ${first})
target_compile_definitions(squares PRIVATE "ARCHIVE_HEADER=\"${first}.h\"")

# cpack makes squares-program, squares-ampere, squares-hopper, ...
set(CPACK_PACKAGE_CONTACT "The squares example")
set(CPACK_GENERATOR TGZ)
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
include(CPack)
foreach(family IN LISTS SQUARES_FAMILIES)
    cpack_add_component(${family} DEPENDS program DESCRIPTION "Kernels for ${family} GPUs.")
endforeach()
