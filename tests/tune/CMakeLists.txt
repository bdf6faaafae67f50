add_executable(timed_app timed_app.c)
target_link_libraries(timed_app PRIVATE kbake::kbake)
set_target_properties(timed_app PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
kbake_strict(timed_app)
