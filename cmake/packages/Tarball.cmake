# The tarball, which brings its libraries: inside the program, and beside the extensions.

# In the order of linking. libedit needs tinfo and bsd, and libdw can need lzma and bz2.
set(archives "")
foreach(name edit tinfo bsd md protobuf-c jansson dw elf lzma bz2 zstd z)
  find_library(ARCHIVE_${name} lib${name}.a REQUIRED)
  list(APPEND archives ${ARCHIVE_${name}})
endforeach()

# Our own libraries are named as files, since their targets would bring the shared ones.
add_executable(clrlens_portable $<TARGET_OBJECTS:clrlens_cli>)
add_dependencies(clrlens_portable clrlens_ext)
set_target_properties(clrlens_portable PROPERTIES OUTPUT_NAME clrlens
                                                  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable)
target_link_libraries(clrlens_portable PRIVATE $<TARGET_FILE:clrlens_ext> $<TARGET_FILE:clrlens_common> ${archives}
                                               Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS clrlens_portable DESTINATION bin COMPONENT tarball EXCLUDE_FROM_ALL)

# Debian's archives cannot go into a shared object. Unlike a RUNPATH, an RPATH also serves the libraries' own needs.
# The .deb has no such folder.
foreach(extension clrlens_python clrlens-lldb)
  get_target_property(folder ${extension} LIBRARY_OUTPUT_DIRECTORY)
  file(RELATIVE_PATH libraries ${folder} ${PROJECT_BINARY_DIR}/${EXTENSION_DIRECTORY}/libraries)
  set_target_properties(${extension} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  set_property(TARGET ${extension} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endforeach()

install(
  CODE "set(extensions [[$<TARGET_FILE:clrlens_python>;$<TARGET_FILE:clrlens-lldb>]])
        set(archives [[${archives}]])
        set(libraries_folder \"\${CMAKE_INSTALL_PREFIX}/${EXTENSION_DIRECTORY}/libraries\")
        set(notices_folder \"\${CMAKE_INSTALL_PREFIX}/${DOCUMENT_DIRECTORY}/third-party\")
        include([[${CMAKE_CURRENT_LIST_DIR}/InstallLibraries.cmake]])"
  COMPONENT tarball EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/NOTICE /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3
        DESTINATION ${DOCUMENT_DIRECTORY}/third-party COMPONENT tarball EXCLUDE_FROM_ALL)
# scripts/package fills this folder.
install(DIRECTORY ${PROJECT_BINARY_DIR}/sources DESTINATION ${DOCUMENT_DIRECTORY}/third-party
        COMPONENT tarball EXCLUDE_FROM_ALL)
