# build/examples/tiny, with its optimiser and its .emconf files beside it.
set(folder ${PROJECT_BINARY_DIR}/examples)

add_executable(tiny main.c parse.c baseline.c)
target_link_libraries(tiny em tcc)

add_library(tiny_optimiser MODULE optimiser.c)
target_link_libraries(tiny_optimiser em gccjit)
# It lies among GCC's own headers, where other compilers and linters do not look.
execute_process(COMMAND gcc -print-file-name=include OUTPUT_VARIABLE gcc_headers
  OUTPUT_STRIP_TRAILING_WHITESPACE)
target_compile_options(tiny_optimiser PRIVATE -idirafter ${gcc_headers})

set_target_properties(tiny tiny_optimiser PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${folder} LIBRARY_OUTPUT_DIRECTORY ${folder})
foreach(name client server baseline optimiser)
  configure_file(${name}.emconf ${folder}/${name}.emconf COPYONLY)
endforeach()
