/* The events of `pinspect record`. Each NAME is a pi_NAME_source in a file under this folder. */
#include "record/core/source.h"

#define SOURCES(SOURCE)     \
	SOURCE(cpu)         \
	SOURCE(counter)     \
	SOURCE(calls)       \
	SOURCE(alloc)       \
	SOURCE(malloc)      \
	SOURCE(lock)        \
	SOURCE(exceptions)  \
	SOURCE(requests)    \
	SOURCE(tasks)       \
	SOURCE(hooks)       \
	SOURCE(itt)         \
	SOURCE(syscalls)    \
	SOURCE(page_faults) \
	SOURCE(mappings)    \
	SOURCE(vitals)      \
	SOURCE(rss)         \
	SOURCE(wall)        \
	SOURCE(sched)

#define DECLARE(name) extern const struct pi_event_source pi_##name##_source;
#define POINT_TO(name) &pi_##name##_source,

SOURCES(DECLARE)

const struct pi_event_source *const pi_event_sources[] = { SOURCES(POINT_TO) NULL };
