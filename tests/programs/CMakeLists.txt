# What the end-to-end tests and the benchmarks profile, built into programs/ the way that
# distributions build: optimised and without frame pointers.
set(programs ${PROJECT_BINARY_DIR}/programs)
set(truth ${PROJECT_SOURCE_DIR}/tests/workloads/truth)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${programs})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${programs})
set(CMAKE_C_VISIBILITY_PRESET default)
add_compile_options(-g0 -O2 -fomit-frame-pointer -fno-function-sections)
link_libraries(pthread)

# For jni.h.
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/find-jdks.sh OUTPUT_VARIABLE jdks)
string(REGEX MATCH "/[^\n]*" jdk "${jdks}")

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp ${truth}/*.c)
list(FILTER sources EXCLUDE REGEX "/jni_calls\\.c$")
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
endforeach()

target_compile_options(hot_lines PRIVATE -g)
target_compile_options(eventful PRIVATE -g)
target_compile_options(blocks PRIVATE -std=gnu++17)
target_link_libraries(trace_calls agent)

add_executable(malloc_cost ${PROJECT_SOURCE_DIR}/bench/malloc_cost.c)

add_executable(spin_static spin.c)
target_link_options(spin_static PRIVATE -static)

add_executable(spin_asan spin.c)
target_compile_options(spin_asan PRIVATE -fsanitize=address)
target_link_options(spin_asan PRIVATE -fsanitize=address)

foreach(plugin plugin_a plugin_b)
  add_library(${plugin} MODULE ${truth}/native_split.c)
  target_compile_definitions(${plugin} PRIVATE PLUGIN=${plugin})
endforeach()

add_library(jni_calls MODULE jni_calls.c)
target_include_directories(jni_calls SYSTEM PRIVATE ${jdk}/include ${jdk}/include/linux)

file(GLOB java_sources CONFIGURE_DEPENDS *.java ${truth}/*.java ${PROJECT_SOURCE_DIR}/bench/*.java)
add_custom_command(OUTPUT classes.stamp DEPENDS ${java_sources} COMMENT "Building Java programs"
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/javac.sh ${programs}/classes -g ${java_sources}
  COMMAND touch classes.stamp)
add_custom_target(java_programs ALL DEPENDS classes.stamp)

# Binding a symbol at its first call takes as much stack as a signal.
target_link_options(tight_memory PRIVATE LINKER:-z,now)

add_subdirectory(perfutil)
add_subdirectory(itt)
