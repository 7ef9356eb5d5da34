# The execution manager: lib/libem.so and its example.

folder_sources(library_sources em/library)
folder_sources(em_sources em/core)

set(exports ${PROJECT_SOURCE_DIR}/em/library/exports.map)
add_library(em SHARED ${library_sources})
target_link_options(em PRIVATE LINKER:--version-script=${exports} LINKER:-z,now,-z,defs,-z,nodelete
  LINKER:--as-needed)
target_link_libraries(em PRIVATE common ittnotify)
set_target_properties(em PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib LINK_DEPENDS ${exports})
link_for_old_glibc(em)
add_dependencies(product em)
foreach(header em em_jit em_vm)
  configure_file(include/${header}.h include/${header}.h COPYONLY)
endforeach()

if(PI_TEST_PROGRAMS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(em/examples/tiny tiny_example)

  # ThreadSanitizer goes with no other sanitiser, so it has a program of its own.
  add_executable(em_races em/tests/em_races_test.c ${em_sources} ${library_sources} src/base/arena.c
    src/base/buffer.c src/base/error.c src/base/lines.c src/base/map.c src/base/setting_line.c
    src/base/text.c src/base/vector.c)
  target_compile_options(em_races PRIVATE -fsanitize=thread -O1 -Wno-unused-parameter)
  target_link_libraries(em_races ittnotify cmocka -fsanitize=thread)
  set_target_properties(em_races PROPERTIES RUNTIME_OUTPUT_DIRECTORY programs
    EXPORT_COMPILE_COMMANDS OFF)

  add_executable(em_lookup bench/em_lookup.c)
  target_link_libraries(em_lookup em)
  set_target_properties(em_lookup PROPERTIES RUNTIME_OUTPUT_DIRECTORY programs)
endif()
