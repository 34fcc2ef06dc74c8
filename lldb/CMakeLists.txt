# Only the headers are used: the plugin takes the SB API from whichever lldb loads it. The oldest
# headers come first, since a plugin built against them imports nothing that a later lldb lacks.
file(GLOB llvm_includes /usr/lib/llvm-*/include)
list(SORT llvm_includes COMPARE NATURAL)
find_path(LLDB_INCLUDE_DIRECTORY lldb/API/SBDebugger.h HINTS ${llvm_includes})
if(NOT LLDB_INCLUDE_DIRECTORY)
  message(WARNING "lldb's headers were not found, so the lldb extension is left out (Debian: liblldb-dev)")
  return()
endif()

add_library(clrlens-lldb MODULE plugin.cpp abbreviations.cpp closed_pipes.cpp detach_watch.cpp follower.cpp hooks.cpp
    lldb_host.cpp lldb_target.cpp python_door.cpp search_paths.cpp symbol_modules.cpp timed_run.cpp loaded_core.c)
target_include_directories(clrlens-lldb SYSTEM PRIVATE ${LLDB_INCLUDE_DIRECTORY})
target_link_libraries(clrlens-lldb PRIVATE clrlens_ext)
target_link_options(clrlens-lldb PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS clrlens-lldb DESTINATION ${EXTENSION_DIRECTORY})
