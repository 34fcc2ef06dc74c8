include(${PROJECT_SOURCE_DIR}/cmake/Supplements.cmake)
embed_supplements(descriptor/supplements ${CMAKE_CURRENT_BINARY_DIR}/supplements.c)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(clrlens_common STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/supplements.c)
target_include_directories(clrlens_common PUBLIC .)
target_link_libraries(clrlens_common PUBLIC PkgConfig::ELF PkgConfig::MD PkgConfig::ZLIB PkgConfig::ZSTD PkgConfig::JANSSON Threads::Threads ${CMAKE_DL_LIBS})
# Only the headers: the library is loaded when a symbol server is turned on.
target_include_directories(clrlens_common PRIVATE ${CURL_INCLUDE_DIR})
