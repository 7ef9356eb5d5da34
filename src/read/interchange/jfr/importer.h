/* importer.h: what the files that import JFR share. */
#ifndef PI_READ_INTERCHANGE_JFR_IMPORTER_H
#define PI_READ_INTERCHANGE_JFR_IMPORTER_H

#include "read/interchange/jfr/constants.h"

/* The events of the recording, in the order in which they are declared. */
enum pi_jfr_event {
	PI_JFR_CPU,
	PI_JFR_WALL,
	PI_JFR_ALLOC,
	PI_JFR_LOCK,
	PI_JFR_MALLOC,
	PI_JFR_LIVE,
	PI_JFR_EXCEPTIONS,
	PI_JFR_PINNED,
	PI_JFR_STALLS,
	PI_JFR_EXECUTION,
	PI_JFR_IN_NATIVE,
	PI_JFR_COMPILATIONS,
	PI_JFR_DEOPTIMIZATIONS,
	PI_JFR_VITALS,
	PI_JFR_EVENTS
};

/* The types of JFR's that we read. */
enum pi_jfr_kind {
	PI_JFR_K_SETTING,
	PI_JFR_K_JVM,
	PI_JFR_K_PROCESSOR,
	PI_JFR_K_EXECUTION,
	PI_JFR_K_CPU_TIME,
	PI_JFR_K_CPU_TIME_LOST,
	PI_JFR_K_NATIVE_METHOD,
	PI_JFR_K_WALL,
	PI_JFR_K_ALLOCATION,
	PI_JFR_K_NEW_TLAB,
	PI_JFR_K_OUTSIDE_TLAB,
	PI_JFR_K_LIVE,
	PI_JFR_K_MALLOC,
	PI_JFR_K_MONITOR,
	PI_JFR_K_PARK,
	PI_JFR_K_NATIVE_LOCK,
	PI_JFR_K_EXCEPTION,
	PI_JFR_K_ERROR,
	PI_JFR_K_PINNED,
	PI_JFR_K_STALL,
	PI_JFR_K_COMPILATION,
	PI_JFR_K_DEOPTIMIZATION,
	PI_JFR_K_COLLECTION,
	PI_JFR_K_PAUSE,
	PI_JFR_K_SAFEPOINT,
	PI_JFR_K_OPERATION,
	PI_JFR_K_HEAP,
	PI_JFR_K_RSS,
	PI_JFR_KINDS
};

struct pi_jfr_importer {
	struct pi_builder *builder;
	struct pi_jfr_chunk chunk;
	struct pi_jfr_constants constants;
	struct pi_buffer text;
	uint64_t first_ns; /* since 1970 */
	uint32_t pid;
	enum {
		PI_BY_JDK,
		PI_BY_ASYNC_PROFILER,
		PI_BY_PINSPECT
	} writer;
	uint32_t kinds;	  /* a bit for each that has been seen */
	char sampled[64]; /* the name of the event that execution samples stand for */
	bool has_both;	  /* async-profiler's samples of wall time are among those */
	uint64_t intervals[PI_JFR_EVENTS], rests[PI_JFR_EVENTS];
	uint32_t declared;
	struct pi_map collections; /* the strings of each one's name and cause, by its id plus 1 */
	struct pi_map locks;	   /* their numbers, by address */
};

static inline bool pi_jfr_has_seen(const struct pi_jfr_importer *importer, enum pi_jfr_kind kind)
{
	return importer->kinds >> kind & 1;
}

/* The event that a kind goes into, or PI_JFR_EVENTS. */
enum pi_jfr_event pi_jfr_event_of(const struct pi_jfr_importer *importer, enum pi_jfr_kind kind);

/* Does nothing the second time. */
void pi_jfr_declare(struct pi_jfr_importer *importer, enum pi_jfr_event event);

uint64_t pi_jfr_ns(const struct pi_jfr_chunk *chunk, int64_t ticks);

/* The recording's time of the chunk's start. */
uint64_t pi_jfr_chunk_time(const struct pi_jfr_importer *importer);

PI_MUST_CHECK int pi_jfr_take_event(struct pi_jfr_importer *importer, enum pi_jfr_kind kind,
				    const struct pi_jfr_object *event, struct pi_err *err);

#endif
