# One test per tool, labelled `lint`. Each script also runs by hand, on all files or on those it is given.

foreach(tool clang-format clang-tidy mypy ruff shellcheck)
    add_test(NAME lint.${tool} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${tool}.sh")
    set_tests_properties(lint.${tool} PROPERTIES
        LABELS lint
        SKIP_RETURN_CODE 77
        ENVIRONMENT "KBAKE_BUILD_DIR=${CMAKE_BINARY_DIR}")
endforeach()

# It runs one process per core, and takes long enough to be worth starting first.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set_tests_properties(lint.clang-tidy PROPERTIES PROCESSORS ${cores} COST 100)
