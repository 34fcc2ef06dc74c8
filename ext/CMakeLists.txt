file(GLOB sources CONFIGURE_DEPENDS *.c commands/*.c output/*.c tracing/*.c)
add_library(clrlens_ext STATIC ${sources})
target_include_directories(clrlens_ext PUBLIC .)
target_link_libraries(clrlens_ext PUBLIC clrlens_common ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(clrlens ${cli_sources})
target_compile_definitions(clrlens PRIVATE CLRLENS_EXTENSION_DIRECTORY="../${EXTENSION_DIRECTORY}")
target_link_libraries(clrlens PRIVATE clrlens_ext PkgConfig::EDIT)
install(TARGETS clrlens DESTINATION bin)

if(NOT CLRLENS_SANITIZE)
  add_subdirectory(preload)
endif()
