# The programs that make ITT calls: ours, and users of Debian's libraries.
foreach(name calls clocks abuse server pairs jit overlapped)
  add_executable(itt_${name} ${name}.c)
  target_link_libraries(itt_${name} ittnotify)
endforeach()

add_library(itt_plugin MODULE plugin.cpp)
target_link_libraries(itt_plugin ittnotify)

# The calls compile to nothing, and need no library.
add_executable(itt_calls_off calls.c)
target_compile_definitions(itt_calls_off PRIVATE INTEL_NO_ITTNOTIFY_API)

add_executable(itt_onednn onednn.c)
target_link_libraries(itt_onednn dnnl)

add_executable(itt_tbb tbb.cpp)
target_compile_definitions(itt_tbb PRIVATE TBB_USE_PROFILING_TOOLS=1)
target_link_libraries(itt_tbb tbb)

# Only clang tells libomp where in the source a region is.
add_custom_command(OUTPUT ${programs}/itt_openmp DEPENDS openmp.c
  COMMAND clang -g -O2 -fopenmp -o ${programs}/itt_openmp ${CMAKE_CURRENT_SOURCE_DIR}/openmp.c)
add_custom_target(openmp_client ALL DEPENDS ${programs}/itt_openmp)
