# lib/libittnotify.a, which a program links to call an ITT collector.

folder_sources(client_sources src/agent/itt/client)
add_library(ittnotify STATIC ${client_sources})
set_target_properties(ittnotify PROPERTIES ARCHIVE_OUTPUT_DIRECTORY lib)
add_dependencies(product ittnotify)
configure_file(include/ittnotify.h include/ittnotify.h COPYONLY)
configure_file(include/jitprofiling.h include/jitprofiling.h COPYONLY)
