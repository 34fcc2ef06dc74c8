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
add_executable(clrlens ${cli_sources})
target_compile_definitions(clrlens PRIVATE CLRLENS_EXTENSION_DIRECTORY="../${EXTENSION_DIRECTORY}")
target_link_libraries(clrlens PRIVATE clrlens_ext PkgConfig::EDIT)
install(TARGETS clrlens DESTINATION bin)

if(NOT CLRLENS_SANITIZE)
  add_subdirectory(preload)
endif()
