/* threads.h: numbers the threads that an output shows, from 0. A zeroed table is empty. */
#ifndef PI_READ_QUERY_THREADS_H
#define PI_READ_QUERY_THREADS_H

#include "read/query/summary.h"

struct pi_thread_id {
	uint32_t pid, tid;
};

struct pi_threads {
	PI_VECTOR(struct pi_thread_id) ids;
	struct pi_map numbers; /* plus 1 */
};

/* False when memory is out. */
static inline bool pi_threads_number(struct pi_threads *threads, uint32_t pid, uint32_t tid,
				     uint32_t *number)
{
	uint64_t key = pi_thread_key(pid, tid);
	struct pi_map_slot *slot = pi_map_find(&threads->numbers, key);

	if (!slot) {
		if (!pi_vector_push(&threads->ids, (struct pi_thread_id){ pid, tid }) ||
		    !(slot = pi_map_put(&threads->numbers, key)))
			return false;
		slot->number = threads->ids.count;
	}
	*number = (uint32_t)slot->number - 1;
	return true;
}

static inline void pi_threads_clear(struct pi_threads *threads)
{
	free(threads->ids.items);
	pi_map_clear(&threads->numbers);
	*threads = (struct pi_threads){ 0 };
}

#endif
