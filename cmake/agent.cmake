# lib/libpinspect.so, which runs inside other people's programs. It is never sanitised, because a
# sanitiser's runtime has to be the first library of a program.

folder_sources(agent_sources capture/agent jprof/agent perfutil)

# An archive, so that the linker takes only what the agent uses.
folder_sources(support_sources base classfile calls jprof format state target capture recorder)
list(REMOVE_ITEM support_sources ${agent_sources})
add_library(agent_support STATIC ${support_sources})
target_include_directories(agent_support PRIVATE ${PROJECT_BINARY_DIR}/generated)
set_target_properties(agent_support PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

set(exports ${PROJECT_SOURCE_DIR}/src/capture/agent/exports.map)
add_library(agent SHARED ${agent_sources})
target_link_libraries(agent PRIVATE agent_support -l:libzstd.a)
# now: a signal handler must not bind symbols. nodelete: a handler may be running at any time.
target_link_options(agent PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,now,-z,defs,-z,nodelete LINKER:--as-needed
  LINKER:--exclude-libs,ALL)
set_target_properties(agent PROPERTIES
  OUTPUT_NAME pinspect LIBRARY_OUTPUT_DIRECTORY lib LINK_DEPENDS ${exports})
link_for_old_glibc(agent)
add_dependencies(product agent)

# So that -lperfutil and #include <perfutil.h> work with build/ as the prefix.
add_custom_command(TARGET agent POST_BUILD COMMAND ln -sf libpinspect.so lib/libperfutil.so)
configure_file(include/perfutil.h include/perfutil.h COPYONLY)
