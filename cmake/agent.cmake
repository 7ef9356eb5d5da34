# lib/libpinspect-sampler.so and lib/libpinspect.so, which run inside other people's programs. They
# are never sanitised, because a sanitiser's runtime has to be the first library of a program.

function(guest_library target name exports)
  set(exports ${PROJECT_SOURCE_DIR}/src/${exports})
  # now: a signal handler must not bind symbols. nodelete: a handler may be running at any time.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports} LINKER:-z,now,-z,defs,-z,nodelete LINKER:--as-needed
    LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY lib LINK_DEPENDS ${exports})
  link_for_old_glibc(${target})
  add_dependencies(product ${target})
endfunction()

# Each library has a copy of these.
set(sampler_core agent attached frozen helper jvm libc link reserved_signal
  shared_signal signals snapshot timers)
list(TRANSFORM sampler_core REPLACE ".+" "src/agent/sampler/\\0.c")
add_library(sampler_core OBJECT ${sampler_core} src/agent/old_glibc.c)

# Every descendant of a command may load this, so each file is named. tests/e2e/agent/library.test.js has
# the list of what it may import.
add_library(sampler_objects OBJECT
  src/agent/sampler/exec.c
  src/agent/sampler/interpose/actions.c
  src/agent/sampler/interpose/clocks.c
  src/agent/sampler/interpose/exec_policy.c
  src/agent/sampler/interpose/masks.c
  src/agent/sampler/interpose/memory_lock.c
  src/agent/sampler/interpose/process.c
  src/agent/sampler/interpose/relay.c
  src/agent/sampler/interpose/sandbox.c
  src/agent/sampler/interpose/signal_stack.c
  src/agent/sampler/interpose/stack_pool.c
  src/agent/sampler/interpose/system_calls.c
  src/agent/sampler/interpose/threads.c
  src/agent/sampler/off_tick.c
  src/agent/sampler/trigger.c
  src/base/clock.c
  src/base/ring.c
  src/sys/seccomp_filter.c
  src/protocol/pool.c
  src/sys/maps.c
  src/sys/program.c
  src/protocol/settings.c)
set(sampler_objects $<TARGET_OBJECTS:sampler_core> $<TARGET_OBJECTS:sampler_objects>)
add_library(sampler SHARED ${sampler_objects})
guest_library(sampler pinspect-sampler agent/sampler/interpose/exports.map)

# What `-e malloc` preloads in its place.
add_library(heap SHARED ${sampler_objects}
  src/agent/heap/blocks.c src/agent/heap/preloaded.c src/agent/heap/wrappers.c)
target_compile_definitions(heap PRIVATE PI_PRELOADS_WRAPPERS)
target_compile_options(heap PRIVATE -fno-builtin)
guest_library(heap pinspect-malloc agent/sampler/interpose/exports.map)

folder_sources(agent_sources src/agent/jprof src/agent/jvm_events src/agent/jvmti src/agent/perfutil
  src/agent/itt src/agent/standalone src/agent/tasks src/agent/heap src/agent/control)
list(FILTER agent_sources EXCLUDE REGEX "/itt/client/|/heap/preloaded")
add_library(agent SHARED $<TARGET_OBJECTS:sampler_core> ${agent_sources})
target_link_libraries(agent PRIVATE common -l:libzstd.a)
guest_library(agent pinspect agent/exports.map)

# What stands in for async-profiler's library.
folder_sources(asprof_sources src/agent/asprof)
add_library(asprof SHARED ${asprof_sources} src/agent/control/recorder.c src/agent/old_glibc.c)
target_link_libraries(asprof PRIVATE common)
guest_library(asprof pinspect-asprof agent/asprof/exports.map)

# So that -lperfutil and #include <perfutil.h> work with build/ as the prefix.
add_custom_command(TARGET agent POST_BUILD COMMAND ln -sf libpinspect.so lib/libperfutil.so)
configure_file(include/pinspect.h include/pinspect.h COPYONLY)
configure_file(include/perfutil.h include/perfutil.h COPYONLY)
