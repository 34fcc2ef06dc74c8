include(${PROJECT_SOURCE_DIR}/cmake/EmbedText.cmake)
embed_text(${CMAKE_CURRENT_SOURCE_DIR}/output/flame_graph.js flame_graph_script
           ${CMAKE_CURRENT_BINARY_DIR}/flame_graph_script.c)
add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/output --c_out=. pprof.proto
  DEPENDS output/pprof.proto)

file(GLOB sources CONFIGURE_DEPENDS *.c commands/*.c output/*.c profiling/*.c scripting/*.c tracing/*.c)
add_library(clrlens_ext STATIC ${sources} flame_graph_script.c pprof.pb-c.c)
target_include_directories(clrlens_ext PUBLIC .)
target_include_directories(clrlens_ext SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(clrlens_ext PUBLIC clrlens_common PkgConfig::PROTOBUF_C ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_library(clrlens_cli OBJECT ${cli_sources})
target_compile_definitions(clrlens_cli PRIVATE CLRLENS_EXTENSION_DIRECTORY="${EXTENSION_DIRECTORY}")
target_link_libraries(clrlens_cli PUBLIC clrlens_ext PkgConfig::EDIT)
add_executable(clrlens)
target_link_libraries(clrlens PRIVATE clrlens_cli)
install(TARGETS clrlens DESTINATION bin COMPONENT program)

if(NOT CLRLENS_SANITIZE)
  add_subdirectory(preload)
endif()

install(FILES cli/completion.bash DESTINATION share/bash-completion/completions RENAME clrlens)
# The program writes its own man page.
if(NOT CLRLENS_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT clrlens.1 COMMAND clrlens --man >clrlens.1 DEPENDS clrlens)
  add_custom_target(man_page ALL DEPENDS clrlens.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/clrlens.1 DESTINATION share/man/man1 COMPONENT manual)
endif()
