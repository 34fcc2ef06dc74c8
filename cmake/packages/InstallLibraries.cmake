# Runs while the tarball is filled. Copies the shared libraries that `extensions` need, and Debian's notices for
# those and for `archives`.

# Every machine has the C library, and one with lldb has the C++ library.
file(GET_RUNTIME_DEPENDENCIES MODULES ${extensions} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
foreach(library IN LISTS libraries)
  get_filename_component(file ${library} REALPATH)
  get_filename_component(name ${library} NAME)
  file(INSTALL ${file} DESTINATION ${libraries_folder} RENAME ${name})
endforeach()

foreach(library IN LISTS libraries archives)
  # dpkg knows a file under /lib or under /usr/lib.
  string(REGEX REPLACE "^/usr" "" pattern ${library})
  execute_process(COMMAND dpkg-query --search *${pattern} OUTPUT_VARIABLE owner RESULT_VARIABLE failure)
  if(failure)
    message(FATAL_ERROR "${library} belongs to no Debian package, so its licence is not known")
  endif()
  string(REGEX REPLACE ":.*" "" package ${owner})
  execute_process(COMMAND dpkg-query --show "--showformat=\${source:Package}_\${source:Upstream-Version}\n" ${package}
                  OUTPUT_VARIABLE source)
  string(REGEX REPLACE "\n.*" "" source ${source})
  get_filename_component(notice /usr/share/doc/${package}/copyright REALPATH)
  file(INSTALL ${notice} DESTINATION ${notices_folder} RENAME ${source}.copyright)
endforeach()
