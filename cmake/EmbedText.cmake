# Writes a C file that defines `name` as a string with the contents of a file.
function(embed_text path name output)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT "const char @name@[] = \"@escaped@\";\n")
endfunction()
