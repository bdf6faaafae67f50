# Man pages and completions, written from the command tables and the public header.

add_executable(kbake_manual completions.c main.c pages.c)
target_link_libraries(kbake_manual PRIVATE kbake_commands)
set_target_properties(kbake_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
kbake_strict(kbake_manual)

set(header ${PROJECT_SOURCE_DIR}/loader/include/kbake/kbake.h)
set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${out}/man1/kbake.1 DEPENDS kbake_manual ${header} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${out}
    COMMAND kbake_manual ${header} ${out}
    COMMENT "Writing man pages and completions")
add_custom_target(kbake_pages ALL DEPENDS ${out}/man1/kbake.1)

install(DIRECTORY ${out}/man1 TYPE MAN COMPONENT tools)
install(DIRECTORY ${out}/man3 TYPE MAN COMPONENT development)
install(FILES ${out}/bash/kbake DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT tools)
install(FILES ${out}/fish/kbake.fish
    DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT tools)

# Debian's zsh searches /usr/share/zsh/vendor-completions, and /usr/local/share/zsh/site-functions as others do.
install(CODE [[
    set(kbake_zsh_folder site-functions)
    if(EXISTS /etc/debian_version AND CMAKE_INSTALL_PREFIX MATCHES "/usr$")
        set(kbake_zsh_folder vendor-completions)
    endif()]] COMPONENT tools)
install(FILES ${out}/zsh/_kbake DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/\${kbake_zsh_folder}" COMPONENT tools)
