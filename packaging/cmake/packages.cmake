# CPack: each format has one package for each component.

set(CPACK_GENERATOR TGZ)
find_program(KBAKE_DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(KBAKE_RPMBUILD rpmbuild)
if(KBAKE_DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
endif()
if(KBAKE_RPMBUILD)
    list(APPEND CPACK_GENERATOR RPM)
endif()

set(CPACK_PACKAGE_CONTACT "The kbake project" CACHE STRING "Who made the packages: Name <address>")
set(CPACK_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME kbake-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
# A source package would take in whatever lies in the checkout, keys included. `git archive` makes one.
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_SOURCE_IGNORE_FILES ".*")

set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME libkbake0)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
if(KBAKE_PACK_RELOCATIONS) # dpkg-shlibdeps does not see this need.
    set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS "libc6 (>= 2.36)")
endif()
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libkbake-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "libkbake0 (= ${PROJECT_VERSION}), libssl-dev, libzstd-dev")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_RECOMMENDS kbake)
set(CPACK_DEBIAN_TOOLS_PACKAGE_NAME kbake)
set(CPACK_DEBIAN_TOOLS_PACKAGE_RECOMMENDS "libkbake0, binutils, gcc") # for `kbake wrap`

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_RUNTIME_PACKAGE_NAME libkbake)
set(CPACK_RPM_DEVELOPMENT_PACKAGE_NAME libkbake-devel)
set(CPACK_RPM_DEVELOPMENT_PACKAGE_REQUIRES "libkbake = ${PROJECT_VERSION}, pkgconfig(libcrypto), pkgconfig(libzstd)")
set(CPACK_RPM_TOOLS_PACKAGE_NAME kbake)
# Folders that other packages own.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    ${CMAKE_INSTALL_LIBDIR}/cmake ${CMAKE_INSTALL_LIBDIR}/pkgconfig share/man share/man/man1 share/man/man3
    share/bash-completion share/bash-completion/completions share/zsh share/zsh/site-functions
    share/fish share/fish/vendor_completions.d)
list(TRANSFORM CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION PREPEND /usr/)

set(CPACK_COMPONENT_RUNTIME_DESCRIPTION "The library that applications load their kernels with.")
set(CPACK_COMPONENT_DEVELOPMENT_DESCRIPTION "Headers, static library, CMake package and pkg-config file.")
set(CPACK_COMPONENT_TOOLS_DESCRIPTION "The kbake program, which builds, signs and inspects archives.")

include(CPack)
