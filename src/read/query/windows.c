#include "read/query/windows.h"

#include "read/query/summary.h"

#define MAX_WINDOWS ((size_t)1 << 26)

typedef PI_VECTOR(struct pi_window) window_list;

bool pi_windows_add(struct pi_windows *windows, uint32_t pid, uint32_t tid, struct pi_window window)
{
	struct pi_map_slot *slot = pi_map_put(&windows->by_thread, pi_thread_key(pid, tid));
	window_list *list =
		slot ? slot->pointer ?: (slot->pointer = calloc(1, sizeof(*list))) : NULL;

	if (!list)
		return false;
	/* A task comes after those inside it. */
	while (list->count > 0 && list->items[list->count - 1].start_ns >= window.start_ns &&
	       list->items[list->count - 1].end_ns <= window.end_ns) {
		list->count--;
		windows->count--;
	}
	return window.start_ns >= window.end_ns ||
	       (++windows->count <= MAX_WINDOWS && pi_vector_push(list, window));
}

static int by_start(const void *left, const void *right)
{
	const struct pi_window *a = left, *b = right;

	return a->start_ns < b->start_ns ? -1 : a->start_ns > b->start_ns;
}

static void merge_windows(window_list *list)
{
	size_t last = 0;

	if (list->count == 0)
		return;
	qsort(list->items, list->count, sizeof(*list->items), by_start);
	for (size_t i = 1; i < list->count; i++) {
		if (list->items[i].start_ns > list->items[last].end_ns)
			list->items[++last] = list->items[i];
		list->items[last].end_ns = PI_MAX(list->items[last].end_ns, list->items[i].end_ns);
	}
	list->count = last + 1;
}

void pi_windows_merge(struct pi_windows *windows)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&windows->by_thread, slot));)
		if (slot->pointer)
			merge_windows(slot->pointer);
}

const struct pi_window *pi_windows_after(const struct pi_windows *windows, uint32_t pid,
					 uint32_t tid, uint64_t time_ns)
{
	const window_list *list = pi_map_get(&windows->by_thread, pi_thread_key(pid, tid));
	size_t low = 0, high = list ? list->count : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (list->items[middle].end_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return list && low < list->count ? &list->items[low] : NULL;
}

void pi_windows_clear(struct pi_windows *windows)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&windows->by_thread, slot));) {
		if (slot->pointer)
			free(((window_list *)slot->pointer)->items);
		free(slot->pointer);
	}
	pi_map_clear(&windows->by_thread);
}
