# The functions are there for a project that takes kbake through FetchContent too.
include(cmake/kbake-archive.cmake)
include(cmake/kbake-wrap.cmake)
if(NOT KBAKE_INSTALL)
    return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kbake)
set(data_dir ${CMAKE_INSTALL_DATADIR}/kbake)

# The components are `runtime`, `development` and `tools`.
install(TARGETS kbake_shared kbake_load_only kbake_static EXPORT kbake-libraries
    LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
    ARCHIVE COMPONENT development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS kbake_wrapped EXPORT kbake-libraries LIBRARY COMPONENT runtime NAMELINK_SKIP)
install(DIRECTORY ../loader/include/kbake ../kernels/include/kbake TYPE INCLUDE COMPONENT development)
install(EXPORT kbake-libraries NAMESPACE kbake:: DESTINATION ${package_dir} COMPONENT development)

write_basic_package_version_file(kbake-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/kbake-config.cmake cmake/kbake-archive.cmake cmake/kbake-wrap.cmake cmake/wrap-project.cmake
        cmake/check-inputs.cmake cmake/archive.h.in cmake/embedded.c.in
        ${CMAKE_CURRENT_BINARY_DIR}/kbake-config-version.cmake
    DESTINATION ${package_dir} COMPONENT development)

# Paths from the .pc file's own folder, so that the installation can be moved.
foreach(dir INSTALL_PREFIX INSTALL_FULL_INCLUDEDIR)
    cmake_path(RELATIVE_PATH CMAKE_${dir} BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
        OUTPUT_VARIABLE RELATIVE_${dir})
endforeach()
configure_file(kbake.pc.in kbake.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kbake.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

if(KBAKE_BUILD_TOOLS)
    install(TARGETS kbake_program EXPORT kbake-program RUNTIME COMPONENT tools)
    install(EXPORT kbake-program NAMESPACE kbake:: DESTINATION ${package_dir} COMPONENT tools)
    install(FILES ../manifests/schema.json DESTINATION ${data_dir} COMPONENT tools)
    install(DIRECTORY ../archs ci DESTINATION ${data_dir} COMPONENT tools)
    # The manifests name their sources as ../kernels, so the two folders stay side by side.
    install(DIRECTORY ../kernels ../manifests DESTINATION ${data_dir}/examples COMPONENT tools
        PATTERN CMakeLists.txt EXCLUDE PATTERN *.kba EXCLUDE PATTERN *.key EXCLUDE)
    install(DIRECTORY example/ DESTINATION ${data_dir}/examples/application COMPONENT tools
        PATTERN build EXCLUDE PATTERN *.kba EXCLUDE PATTERN *.key EXCLUDE)
    install(DIRECTORY ../docs/ TYPE DOC COMPONENT tools)
    if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
        message(STATUS "kbake: no man pages or completions, since their generator cannot run on this host")
    else()
        add_subdirectory(manual)
    endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
    include(cmake/packages.cmake)
endif()
