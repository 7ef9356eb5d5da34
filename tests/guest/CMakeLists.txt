# What runs in the guest, built into programs/ like the programs of the end-to-end tests.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
set(CMAKE_C_VISIBILITY_PRESET default)
add_compile_options(-O2 -fomit-frame-pointer -fno-function-sections)
link_libraries(pthread)

foreach(name deep_stack kernel_time own_signals processes sandboxed signal_frames spin turns vdso waits)
  add_executable(${name} ../programs/${name}.c)
endforeach()

add_executable(spin_static ../programs/spin.c)
target_link_options(spin_static PRIVATE -static)

# As compilers build for aarch64 unless told otherwise: only leaves have no frame pointer.
add_executable(frames frames.c)
target_compile_options(frames PRIVATE -fno-omit-frame-pointer)

set(split ../workloads/truth/native_split.c)
foreach(plugin plugin_a plugin_b)
  add_library(${plugin} MODULE ${split})
  target_compile_definitions(${plugin} PRIVATE PLUGIN=${plugin})
endforeach()
foreach(name native_split split_signed split_bare)
  add_executable(${name} ${split})
endforeach()
# Both sign their return addresses. The second has neither frame pointers nor unwind tables.
target_compile_options(split_signed PRIVATE -mbranch-protection=standard)
target_compile_options(split_bare PRIVATE -mbranch-protection=standard
  -fno-unwind-tables -fno-asynchronous-unwind-tables -g0)

add_library(jni_calls MODULE ../programs/jni_calls.c)
target_include_directories(jni_calls SYSTEM PRIVATE ${build_jdk}/include ${build_jdk}/include/linux)

add_executable(with_perfmon with_perfmon.c)

add_executable(check_inference check_inference.c)
target_link_libraries(check_inference core)

add_subdirectory(../programs/perfutil perfutil)

add_custom_target(guest)
get_directory_property(programs BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM programs guest)
add_dependencies(guest product perfutil_programs capture_replay ${programs})
