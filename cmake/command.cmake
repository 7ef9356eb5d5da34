# bin/pinspect, and the archive "core" that it shares with the unit tests and the fuzzers.

# What libpinspect.so may take code from; a call into anything else fails its link. Of
# record/ it needs the recorder that runs inside an ITT program. The library is never sanitised, so
# a sanitised command has a copy of its own.
folder_sources(common_sources src/base src/sys src/protocol src/format src/unwind src/classfile
  src/calltree src/agent/swtrace src/measure/rmss src/measure/swtrace em/core
  src/record/core src/record/sources src/record/perf src/record/attach/hotspot)
foreach(name child command_cgroup preload supervisor)
  list(APPEND common_sources ${PROJECT_SOURCE_DIR}/src/record/launch/${name}.c)
endforeach()
add_library(common STATIC ${common_sources})

folder_sources(core_sources src/read src/record src/measure src/agent/perfutil em/library)
list(REMOVE_ITEM core_sources ${common_sources})
list(FILTER core_sources EXCLUDE REGEX "_jni\\.c$")
add_library(core STATIC ${core_sources})
if(PI_SANITIZE OR PI_FUZZ)
  target_sources(core PRIVATE ${common_sources})
else()
  target_link_libraries(core PUBLIC common)
endif()
target_link_libraries(core PUBLIC ittnotify dw elf zstd z lzma iberty m)

# The names of the system calls, as the target's headers have them.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define SYS_[a-z0-9_]+" syscalls "${macros}")
list(TRANSFORM syscalls REPLACE "#define SYS_(.*)" "SYSCALL(\\1)\n")
list(JOIN syscalls "" syscalls)
file(CONFIGURE OUTPUT generated/syscalls.inc CONTENT "${syscalls}")
set_source_files_properties(src/sys/syscall_names.c PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

# It disassembles x86-64 for `report --view annotate`. Other CPUs can do without.
include(CheckSymbolExists)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(CMAKE_REQUIRED_LIBRARIES Zydis)
  check_symbol_exists(ZydisDecoderDecodeFull Zydis/Zydis.h PI_HAVE_ZYDIS)
  unset(CMAKE_REQUIRED_LIBRARIES)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR PI_HAVE_ZYDIS)
  target_compile_definitions(core PRIVATE PI_HAVE_ZYDIS)
  target_link_libraries(core PUBLIC Zydis)
endif()

# Public, so that exactly what links core is sanitised.
if(PI_SANITIZE OR PI_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(core PUBLIC ${sanitizers} -O1 -g1 -UNDEBUG -fno-omit-frame-pointer)
  target_link_options(core PUBLIC ${sanitizers})
endif()
if(PI_FUZZ)
  # Records leave their last fields zero, which only clang objects to.
  target_compile_options(core PUBLIC -fsanitize=fuzzer-no-link -Wno-missing-field-initializers)
endif()

folder_sources(cli_sources src/cli)
add_library(cli OBJECT ${cli_sources})
target_link_libraries(cli PUBLIC core pfm)
add_executable(pinspect)
target_link_libraries(pinspect cli)
set_target_properties(pinspect PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
add_dependencies(product pinspect)

configure_file(share/completion.bash share/bash-completion/completions/pinspect COPYONLY)
configure_file(share/completion.zsh share/zsh/site-functions/_pinspect COPYONLY)
# The manual pages are the command's own help, so it has to run here.
if(NOT CMAKE_CROSSCOMPILING AND NOT PI_SANITIZE AND NOT PI_FUZZ)
  add_custom_command(TARGET pinspect POST_BUILD VERBATIM COMMAND
    ${PROJECT_SOURCE_DIR}/scripts/manual.sh $<TARGET_FILE:pinspect> ${PROJECT_BINARY_DIR}/share/man/man1)
endif()
