add_library(robustness_rig OBJECT rig.c json_check.c)
target_include_directories(robustness_rig PUBLIC . ../unit)
target_link_libraries(robustness_rig PUBLIC clrlens_ext)

add_executable(damage_campaign campaign.c read_set.c)
target_link_libraries(damage_campaign PRIVATE robustness_rig)

# Only ASan can tell whether a failure leaks.
if(CLRLENS_SANITIZE)
  add_executable(allocation_sweep allocation_sweep.c failing_allocator.c)
  target_link_libraries(allocation_sweep PRIVATE robustness_rig)
  foreach(name malloc calloc realloc reallocarray strdup strndup realpath asprintf vasprintf mmap)
    target_link_options(allocation_sweep PRIVATE LINKER:--wrap=${name})
  endforeach()
endif()
