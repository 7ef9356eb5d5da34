# The unit tests, the fuzzers, and the programs that the end-to-end tests profile.

# tests/FOLDER/NAME_test.c is a cmocka program.
enable_testing()
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} core cmocka)
  # Every cmocka test takes a state, which few need.
  target_compile_options(${name} PRIVATE -Wno-unused-parameter)
  target_compile_definitions(${name} PRIVATE PI_TEST_SOURCES="${PROJECT_SOURCE_DIR}/tests")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# tests/fuzz/NAME_fuzz.c is a libFuzzer target. Other builds compile it too, so that it cannot rot.
add_custom_target(fuzzers)
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/*_fuzz.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(PI_FUZZ)
    add_executable(${name} ${source})
    target_link_libraries(${name} core -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  else()
    add_library(${name} OBJECT ${source})
  endif()
endforeach()

if(PI_TEST_PROGRAMS)
  enable_language(CXX)
  add_subdirectory(tests/programs test_programs)
endif()
if(CMAKE_CROSSCOMPILING)
  add_subdirectory(tests/guest guest)
endif()
