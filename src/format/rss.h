/* rss.h: the counters of the event `rss`, which divide a process's resident memory. Each reading
 * has them all, in this order and in MB, except those that have always been 0. */
#ifndef PI_FORMAT_RSS_H
#define PI_FORMAT_RSS_H

#define PI_RSS_DOMAIN "rss"

enum pi_rss_part {
	PI_RSS_JAVA_HEAP,
	PI_RSS_JVM,
	PI_RSS_STACKS,
	PI_RSS_DIRECT_BUFFERS,
	PI_RSS_MALLOC_USED,
	PI_RSS_MALLOC_FREE,
	PI_RSS_MALLOC_EITHER, /* its lists of free blocks were too long to follow */
	PI_RSS_MAPPINGS,      /* the program's own, as far as `malloc` has sampled them */
	PI_RSS_FILES,
	PI_RSS_UNEXPLAINED,
	PI_RSS_PARTS
};

/* Files store these. */
static const char *const pi_rss_names[PI_RSS_PARTS] = {
	"Java heap",
	"JVM",
	"thread stacks",
	"direct buffers",
	"malloc, in use",
	"malloc, free",
	"malloc, in use or free",
	"anonymous mappings",
	"files and shared memory",
	"unexplained",
};

#endif
