# The .deb, which uses the system's libraries.
set(debian_files ${PROJECT_BINARY_DIR}/debian)

file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
string(REGEX MATCH "Copyright \\(c\\) ([^\n]*)\n\n(.*)\n$" licence "${licence}")
set(holder "${CMAKE_MATCH_1}")
string(REPLACE "\n\n" "\n.\n" terms "${CMAKE_MATCH_2}")
string(REPLACE "\n" "\n " terms "${terms}")
configure_file(${CMAKE_CURRENT_LIST_DIR}/copyright.in ${debian_files}/copyright @ONLY)

add_custom_command(
  OUTPUT ${debian_files}/clrlens.1.gz
  COMMAND gzip -9n <${PROJECT_BINARY_DIR}/ext/clrlens.1 >${debian_files}/clrlens.1.gz
  DEPENDS man_page ${PROJECT_BINARY_DIR}/ext/clrlens.1)
add_custom_target(debian_man_page ALL DEPENDS ${debian_files}/clrlens.1.gz)

install(FILES ${debian_files}/copyright DESTINATION ${DOCUMENT_DIRECTORY} COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${debian_files}/clrlens.1.gz DESTINATION share/man/man1 COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The clrlens authors")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "clrlens makes bt show managed frames in gdb and lldb, and adds SOS's commands,
which also run in a command-line program and can all answer in JSON. It reads
.NET 10 and 11, and needs no .NET where it runs.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libcurl is loaded only for a symbol server.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gdb (>= 13) | lldb (>= 1:14), libcurl4 | libcurl3-gnutls, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, gdb-multiarch, python3")
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/prerm)
# CPack's own would run ldconfig, which has nothing to do with the extensions.
foreach(script postinst postrm)
  file(WRITE ${debian_files}/${script} "#!/bin/sh\n")
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${debian_files}/${script})
endforeach()
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
