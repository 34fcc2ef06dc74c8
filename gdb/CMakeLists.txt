# Only the headers are used: the module takes Python's functions from whichever gdb loads it.
pkg_check_modules(PYTHON QUIET python3>=3.8)
if(NOT PYTHON_FOUND)
  message(WARNING "Python's headers were not found, so the gdb extension and the Python package are left out (Debian: python3-dev)")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ../ext/python/*.c)
set(package ${EXTENSION_DIRECTORY}/python/clrlens)
add_library(clrlens_python MODULE ${sources})
set_target_properties(clrlens_python PROPERTIES OUTPUT_NAME _clrlens PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${package})
target_compile_definitions(clrlens_python PRIVATE Py_LIMITED_API=0x03080000 PY_SSIZE_T_CLEAN)
target_include_directories(clrlens_python SYSTEM PRIVATE ${PYTHON_INCLUDE_DIRS})
target_link_libraries(clrlens_python PRIVATE clrlens_ext)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(script IN LISTS scripts)
  configure_file(${script} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${script} COPYONLY)
endforeach()
install(FILES ${scripts} DESTINATION ${EXTENSION_DIRECTORY})

file(GLOB modules CONFIGURE_DEPENDS ../ext/python/clrlens/*.py ../ext/python/clrlens/*.pyi ../ext/python/clrlens/py.typed)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME)
  configure_file(${module} ${PROJECT_BINARY_DIR}/${package}/${name} COPYONLY)
endforeach()
install(TARGETS clrlens_python DESTINATION ${package})
install(FILES ${modules} DESTINATION ${package})
