pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check>=0.15)

file(GLOB sources CONFIGURE_DEPENDS *.c support/*.c)
add_executable(unit_tests ${sources} ../robustness/json_check.c)
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE clrlens_ext PkgConfig::CHECK)
add_test(NAME unit_tests COMMAND unit_tests)
