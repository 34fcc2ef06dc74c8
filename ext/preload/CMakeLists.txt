# What `clrlens gdb` and `clrlens lldb` preload into the debugger.
add_library(clrlens-preload MODULE code_writes.c inheritance.c lldb_children.c own_stops.c program_link.c ptrace.c)
target_link_libraries(clrlens-preload PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS clrlens-preload DESTINATION ${EXTENSION_DIRECTORY})
