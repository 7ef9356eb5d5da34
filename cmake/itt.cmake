# The ITT collector in libpinspect.so, and lib/libittnotify.a, which a program links to call it.

folder_sources(client_sources itt/client)
folder_sources(collector_sources itt)
list(REMOVE_ITEM collector_sources ${client_sources})
target_sources(agent PRIVATE ${collector_sources})

add_library(ittnotify STATIC ${client_sources})
set_target_properties(ittnotify PROPERTIES ARCHIVE_OUTPUT_DIRECTORY lib)
add_dependencies(product ittnotify)
configure_file(include/ittnotify.h include/ittnotify.h COPYONLY)
configure_file(include/jitprofiling.h include/jitprofiling.h COPYONLY)
