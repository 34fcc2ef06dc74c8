# Without CLRLENS_FUZZ the targets are only compiled, so that they keep up with the parsers.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
add_library(fuzz_support OBJECT input.c il_input.c dump_input.c)
target_include_directories(fuzz_support PUBLIC . ${PROJECT_SOURCE_DIR}/ext)
target_link_libraries(fuzz_support PUBLIC clrlens_common)

if(NOT CLRLENS_FUZZ)
  add_library(fuzz_targets OBJECT ${targets} libfuzzer_entry.c extract_seeds.c)
  target_link_libraries(fuzz_targets PRIVATE fuzz_support)
  return()
endif()

add_custom_target(fuzzers)
add_executable(extract_seeds extract_seeds.c)
target_link_libraries(extract_seeds PRIVATE fuzz_support)
add_dependencies(fuzzers extract_seeds)
foreach(source IN LISTS targets)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source} libfuzzer_entry.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
# These two spare the build all the commands.
target_sources(fuzz_recording PRIVATE ${PROJECT_SOURCE_DIR}/ext/output/trace_reader.c
                                      ${PROJECT_SOURCE_DIR}/ext/output/perf_recording.c)
