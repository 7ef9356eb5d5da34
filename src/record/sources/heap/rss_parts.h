/* rss_parts.h: divides the resident memory of a running process. */
#ifndef PI_RECORD_SOURCES_HEAP_RSS_PARTS_H
#define PI_RECORD_SOURCES_HEAP_RSS_PARTS_H

#include "format/rss.h"
#include "record/core/targets.h"

/* In bytes. Returns false if the process has ended, or may not be read. */
bool pi_rss_divide(struct pi_recording *recording, struct pi_target *target,
		   uint64_t parts[PI_RSS_PARTS]);

#endif
