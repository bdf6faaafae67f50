# Each test_*.py file below here is one CTest test, run by pytest against this build.
find_program(pytest pytest NO_CACHE) # its environment changes with the pins
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(suite ${suites})
    string(REGEX REPLACE "^(.*)/test_(.*)\\.py$" "\\1.\\2" name ${suite})
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pytest.sh ${pytest} ${suite}
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT KBAKE_TEST_BUILD=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
# These start first, so that none runs alone at the end.
set_tests_properties(soft_gpu.examples_on_hip cli.example_archives cli.kernel_names faults.kills
    speed.same_code speed.shared_preprocessing PROPERTIES COST 50)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
    cmake_path(GET part PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
