# It includes the frozen header beside it, and runs with today's shared library.
add_executable(compat_application api0.1/application.c)
target_compile_definitions(compat_application PRIVATE _DEFAULT_SOURCE)
target_link_libraries(compat_application PRIVATE kbake::kbake)
kbake_strict(compat_application)
