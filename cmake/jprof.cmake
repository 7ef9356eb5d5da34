# JProf's share of libpinspect.so: the classes of its probes, and the name for -agentlib:jprof.

set(probe_folder ${PROJECT_BINARY_DIR}/probe_classes)
set(probe_class ${probe_folder}/java/lang/PinspectProbe.class)
file(GLOB_RECURSE probe_sources CONFIGURE_DEPENDS src/agent/*.java)

# Without modules, javac lets a class be in java.lang and use the JDK's internals.
add_custom_command(OUTPUT ${probe_class} DEPENDS ${probe_sources} COMMENT "Building the probes"
  COMMAND ${build_jdk}/bin/javac -source 8 -target 8 -XDignore.symbol.file -g:none
    -Xlint:all,-options -Werror -d ${probe_folder} ${probe_sources})
set_source_files_properties(src/agent/jprof/probes/probe_classes.c src/agent/jvmti/java.c
  src/agent/jprof/events/monitors.c src/agent/jvm_events/exceptions.c
  src/agent/tasks/natives.c PROPERTIES
  COMPILE_DEFINITIONS PI_PROBE_FOLDER="${probe_folder}" OBJECT_DEPENDS ${probe_class})

add_custom_command(TARGET agent POST_BUILD COMMAND ln -sf libpinspect.so lib/libjprof.so)

set(points_folder ${PROJECT_SOURCE_DIR}/src/record/sources/tasks)
set_source_files_properties(src/record/sources/tasks/tasks.c PROPERTIES
  COMPILE_DEFINITIONS PI_POINTS_FOLDER="${points_folder}"
  OBJECT_DEPENDS "${points_folder}/requests.points;${points_folder}/handoffs.points")
