# What the end-to-end tests profile, built into programs/ the way that distributions build: optimised
# and without frame pointers.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
set(CMAKE_C_VISIBILITY_PRESET default)
add_compile_options(-O2 -fomit-frame-pointer)

set(truth ${PROJECT_SOURCE_DIR}/tests/workloads/truth)
add_executable(native_split ${truth}/native_split.c)
foreach(plugin plugin_a plugin_b)
  add_library(${plugin} MODULE ${truth}/native_split.c)
  target_compile_definitions(${plugin} PRIVATE PLUGIN=${plugin})
endforeach()
