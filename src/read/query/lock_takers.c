#include "read/query/lock_takers.h"

#include "base/hash.h"
#include "format/vitals.h"
#include "read/query/own_code.h"

uint32_t pi_lock_instance(const struct pi_scan *scan, const struct pi_path *path)
{
	const struct pi_names *names = scan->labels.names;
	const struct pi_frame *leaf =
		path->depth > path->first_frame
			? pi_names_frame(names, path->frames[path->depth - 1 - path->first_frame])
			: NULL;

	return leaf && pi_names_function(names, leaf->function)->kind == PI_FUNCTION_STUB
		       ? leaf->position
		       : 0;
}

static uint64_t hash_of(const struct pi_scan *scan, uint32_t label, uint64_t seed)
{
	const char *name = pi_label(&scan->labels, label)->name;

	return pi_hash_bytes(name, strlen(name), seed);
}

uint64_t pi_lock_key(const struct pi_scan *scan, const struct pi_path *path)
{
	return hash_of(scan, path->labels[path->depth - 1],
		       (uint64_t)path->record->pid << 32 | pi_lock_instance(scan, path)) |
	       1;
}

bool pi_is_lock_machinery(const char *name)
{
	static const char *const prefixes[] = {
		"java.util.concurrent.locks.",	     "java.util.concurrent.Semaphore.",
		"java.lang.VirtualThread.",	     "java.lang.System$",
		"jdk.internal.misc.VirtualThreads.", "jdk.internal.vm.Continuation.",
		"jdk.internal.misc.Unsafe.park",     "sun.misc.Unsafe.park"
	};

	for (size_t i = 0; i < PI_COUNT(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return strstr(name, "pthread_mutex_") || strstr(name, "pthread_rwlock_") ||
	       strstr(name, "futex") || strstr(name, "lll_") || strstr(name, "gthread_") ||
	       strncmp(name, "libc.so", strlen("libc.so")) == 0 ||
	       strncmp(name + (*name == '<'), "std::", strlen("std::")) == 0 ||
	       strstr(name, "Mutex>::") || strstr(name, "RwLock>::") ||
	       strcmp(name, "syscall") == 0;
}

bool pi_lock_takers_observe(struct pi_lock_takers *takers, const struct pi_scan *scan,
			    const struct pi_record *record)
{
	const struct pi_metadata_record *metadata = &record->metadata;

	return record->type != PI_RECORD_METADATA ||
	       strcmp(pi_names_string(scan->labels.names, metadata->key), PI_LOCKER) != 0 ||
	       pi_tally_add(&takers->lockers, metadata->value, strlen(metadata->value), 1);
}

static bool is_own(const struct pi_label *label)
{
	return pi_is_own_code(label->kind, label->name, label->module);
}

bool pi_lock_takers_add(struct pi_lock_takers *takers, const struct pi_scan *scan,
			const struct pi_path *waiter)
{
	uint32_t site = 0;

	for (uint32_t i = waiter->depth - 1; i-- > waiter->first_frame;) {
		const struct pi_label *label = pi_label(&scan->labels, waiter->labels[i]);

		if (is_own(label) || (!site && !pi_is_lock_machinery(label->name)))
			site = waiter->labels[i];
		if (is_own(label))
			break;
	}

	uint64_t key = site ? hash_of(scan, site, pi_lock_key(scan, waiter)) : 0;
	return !site || pi_tally_add(&takers->waiting, &key, sizeof(key), 1);
}

uint32_t pi_lock_taker(const struct pi_lock_takers *takers, const struct pi_scan *scan,
		       const struct pi_path *holder)
{
	uint64_t lock = pi_lock_key(scan, holder);
	uint32_t locker = 0;

	for (uint32_t i = holder->depth - 1; i-- > holder->first_frame;) {
		const struct pi_label *label = pi_label(&scan->labels, holder->labels[i]);
		uint64_t key = hash_of(scan, holder->labels[i], lock);

		if (pi_tally_find(&takers->waiting, &key, sizeof(key)))
			return holder->labels[i];
		if (!locker && is_own(label) &&
		    pi_tally_find(&takers->lockers, label->name, strcspn(label->name, "(:")))
			locker = holder->labels[i];
	}
	return locker;
}

void pi_lock_takers_clear(struct pi_lock_takers *takers)
{
	pi_tally_clear(&takers->waiting);
	pi_tally_clear(&takers->lockers);
}
