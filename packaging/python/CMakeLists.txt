# The Python package's native parts. A build folder has the whole package in python/.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
set(loader ${PROJECT_SOURCE_DIR}/loader)
set(package ${PROJECT_BINARY_DIR}/python/kbake)
file(GLOB sources CONFIGURE_DEPENDS ${loader}/python/*.c)
add_library(kbake_python MODULE ${sources} ${loader}/backends/table.c $<TARGET_OBJECTS:kbake_objects>)
target_link_libraries(kbake_python PRIVATE kbake_objects Python3::Module)
target_link_options(kbake_python PRIVATE ${KBAKE_HARDENED_LINK}
    LINKER:--gc-sections,--version-script=${loader}/python/exports.map)
set_target_properties(kbake_python PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
kbake_strict(kbake_python)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kbake kbake/*.py)
file(MAKE_DIRECTORY ${package})
foreach(script ${scripts})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kbake/${script} ${package}/${script} SYMBOLIC)
endforeach()

if(SKBUILD)
    install(TARGETS kbake_python DESTINATION kbake COMPONENT python)
    install(TARGETS kbake_program DESTINATION kbake/bin COMPONENT python)
    # A wheel holds no links.
    set_target_properties(kbake_wrapped PROPERTIES VERSION 0)
    install(TARGETS kbake_wrapped LIBRARY DESTINATION kbake/lib COMPONENT python NAMELINK_SKIP)
endif()
