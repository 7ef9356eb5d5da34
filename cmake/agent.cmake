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
set(sampler_core agent attached frozen helper jvm libc link old_glibc reserved_signal
  shared_signal signals snapshot timers)
list(TRANSFORM sampler_core REPLACE ".+" "src/capture/agent/\\0.c")
add_library(sampler_core OBJECT ${sampler_core})

# Every descendant of a command may load this, so each file is named. tests/e2e/library.test.js has
# the list of what it may import.
add_library(sampler SHARED $<TARGET_OBJECTS:sampler_core>
  src/capture/agent/exec.c
  src/capture/agent/interpose/actions.c
  src/capture/agent/interpose/clocks.c
  src/capture/agent/interpose/exec_policy.c
  src/capture/agent/interpose/masks.c
  src/capture/agent/interpose/memory_lock.c
  src/capture/agent/interpose/process.c
  src/capture/agent/interpose/relay.c
  src/capture/agent/interpose/sandbox.c
  src/capture/agent/interpose/signal_stack.c
  src/capture/agent/interpose/stack_pool.c
  src/capture/agent/interpose/system_calls.c
  src/capture/agent/interpose/threads.c
  src/capture/agent/off_tick.c
  src/capture/agent/trigger.c
  src/base/clock.c
  src/base/ring.c
  src/base/seccomp_filter.c
  src/capture/pool.c
  src/capture/program.c
  src/capture/settings.c)
guest_library(sampler pinspect-sampler capture/agent/interpose/exports.map)

folder_sources(agent_sources jprof/agent perfutil)

# An archive, so that the linker takes only what the agent uses.
folder_sources(support_sources base classfile calls jprof format state target capture recorder)
list(REMOVE_ITEM support_sources ${agent_sources})
list(FILTER support_sources EXCLUDE REGEX "/src/capture/(agent|jvm_hook)/")
add_library(agent_support STATIC ${support_sources})
target_include_directories(agent_support PRIVATE ${PROJECT_BINARY_DIR}/generated)
set_target_properties(agent_support PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(agent SHARED $<TARGET_OBJECTS:sampler_core> src/capture/agent/mounts.c ${agent_sources})
target_link_libraries(agent PRIVATE agent_support -l:libzstd.a)
guest_library(agent pinspect capture/agent/exports.map)

# So that -lperfutil and #include <perfutil.h> work with build/ as the prefix.
add_custom_command(TARGET agent POST_BUILD COMMAND ln -sf libpinspect.so lib/libperfutil.so)
configure_file(include/perfutil.h include/perfutil.h COPYONLY)
