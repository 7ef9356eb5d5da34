/* abi.h: what a static part, ours or Intel's, shows to a collector. */
#ifndef PI_AGENT_ITT_ABI_H
#define PI_AGENT_ITT_ABI_H

#include <ittnotify.h>
#include <pthread.h>

/* Spelled as in ITTNOTIFY_CALLS. */
enum pi_itt_group {
	PI_ITT_GROUP_control = 0x2,
	PI_ITT_GROUP_thread = 0x4,
	PI_ITT_GROUP_mark = 0x8,
	PI_ITT_GROUP_sync = 0x10,
	PI_ITT_GROUP_fsync = 0x20,
	PI_ITT_GROUP_counter = 0x100,
	PI_ITT_GROUP_structure = 0x1000,
	PI_ITT_GROUP_creation = -1, /* what any of the others may need */
};

struct pi_itt_entry {
	const char *name; /* NULL ends the table */
	void **pointer;
	void *first;
	void *fallback; /* for a call that the collector does not take */
	int group;
};

struct ___itt_counter {
	const char *name;
	void *wide_name;
	const char *domain;
	void *wide_domain;
	int type;
	long index;
	int extra1;
	void *extra2;
	struct ___itt_counter *next;
};

/* As far as every revision has it. */
struct pi_itt_client {
	unsigned char magic[8];
	unsigned long major, minor, build;
	volatile long api_initialized, mutex_initialized, atomic_counter;
	pthread_mutex_t mutex;
	void *library, *error_handler, *library_path;
	struct pi_itt_entry *entries;
	struct pi_itt_client *next;
	void *threads;
	__itt_domain *domains;
	__itt_string_handle *strings;
	__itt_collection_state state;
	struct ___itt_counter *counters;
	unsigned collects_events;
};

#endif
