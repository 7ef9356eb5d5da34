/* hook_log.h: puts harvested hooks into a recording, with the names of those who wrote them. */
#ifndef PI_MEASURE_SWTRACE_HOOK_LOG_H
#define PI_MEASURE_SWTRACE_HOOK_LOG_H

#include "base/map.h"
#include "format/writer.h"
#include "measure/swtrace/harvest.h"

/* Set `writer`, which is borrowed, and `event` in a zeroed struct to begin. */
struct pi_hook_log {
	struct pi_writer *writer;
	uint32_t event; /* its id */
	/* Optional: gives true if it has seen to the names of the thread and its process. */
	bool (*announce)(void *context, const struct pi_block_owner *owner, uint64_t time_ns);
	void *context;

	struct pi_harvest harvest;
	struct pi_map names;  /* a hash of each thread's and process's name in the recording */
	uint64_t hooks, lost; /* added so far */
	uint64_t last_ns;
};

/* Adds the record of a session that began at that time. */
void pi_hook_log_add_session(struct pi_hook_log *log, uint64_t time_ns);

void pi_hook_log_add_event(struct pi_hook_log *log, uint64_t time_ns);

/* Adds the harvest's hooks from before that time. */
void pi_hook_log_add_until(struct pi_hook_log *log, uint64_t time_ns);

/* Adds the rest of the harvest, and what was lost. */
void pi_hook_log_add_all(struct pi_hook_log *log, uint64_t now_ns);

/* Adds a note of one line with the count between the texts, unless that is 0. */
void pi_hook_log_add_note(struct pi_hook_log *log, uint64_t time_ns, const char *before,
			  uint64_t count, const char *after);

/* Adds a record from elsewhere, and remembers a name that it gives. */
void pi_hook_log_add_record(struct pi_hook_log *log, const struct pi_record *record);

void pi_hook_log_clear(struct pi_hook_log *log);

#endif
