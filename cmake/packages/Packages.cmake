# One build gives both packages; scripts/package runs it. They share the default component, and each adds its own.
if(NOT TARGET clrlens_python OR NOT TARGET clrlens-lldb)
  message(FATAL_ERROR "The packages need both extensions (Debian: python3-dev and liblldb-dev)")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/Tarball.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Debian.cmake)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_VENDOR "The clrlens authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "inspect .NET processes and core dumps, alone or in gdb and lldb")
set(CPACK_PACKAGE_FILE_NAME clrlens-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/Components.cmake)
set(CPACK_CLRLENS_BUILD ${PROJECT_BINARY_DIR})
include(CPack)
