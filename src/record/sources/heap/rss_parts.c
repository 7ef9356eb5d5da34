#include "record/sources/heap/rss_parts.h"

#include <sys/syscall.h>

#include "record/sources/heap/glibc_heaps.h"
#include "record/sources/heap/malloc.h"
#include "sys/maps.h"
#include "sys/procfs.h"
#include "unwind/hotspot/freshness.h"

/* The JVM does not tell where its classes and its collector's tables are, only how large. */
#define BYTES_A_CLASS (6 << 10)
#define HEAP_PER_TABLES 25

struct reading {
	struct pi_pagemap pages;
	struct pi_glibc_heaps heaps;
	struct pi_hotspot *jvm; /* or NULL */
	uint64_t heap_start, heap_end, committed_heap, shared_heap;
	uint64_t heap_views[64];
	PI_VECTOR(uint64_t) stack_tops; /* in order */
	size_t next_top;
	uint64_t *parts;
};

static int ascending(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* The C library keeps a thread's list of robust mutexes at the top of the thread's stack. */
static void find_stacks(struct reading *reading, pid_t pid)
{
	pi_pid_list tids = { 0 };
	uint64_t head;
	size_t size;

	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count; i++)
		if (tids.items[i] != pid &&
		    syscall(SYS_get_robust_list, tids.items[i], &head, &size) == 0 &&
		    !pi_vector_push(&reading->stack_tops,
				    PI_ALIGN_UP(head, reading->pages.page_size)))
			break;
	free(tids.items);
	if (reading->stack_tops.count > 0)
		qsort(reading->stack_tops.items, reading->stack_tops.count, sizeof(uint64_t),
		      ascending);
}

static void find_java_heap(struct reading *reading)
{
	const struct pi_layout *layout = &reading->jvm->layout;
	struct pi_memory *memory = reading->jvm->memory;
	uint64_t region = pi_memory_word(memory, layout->java_heap) + layout->heap_reserved;

	if (layout->heap_reserved == PI_ABSENT)
		return;
	reading->heap_start = pi_memory_word(memory, region);
	reading->heap_end = reading->heap_start + 8 * pi_memory_word(memory, region + 8);
}

/* Counts what the mapping has of a range, and leaves the larger of its other two pieces. */
static uint64_t take_range(struct reading *reading, struct pi_mapping_info *mapping, uint64_t start,
			   uint64_t end, enum pi_rss_part part)
{
	start = PI_MAX(start, mapping->start);
	end = PI_MIN(end, mapping->end);
	if (start >= end)
		return 0;
	reading->parts[part] += pi_pagemap_resident(&reading->pages, start, end);
	if (start - mapping->start > mapping->end - end)
		mapping->end = start;
	else
		mapping->start = end;
	return end - start;
}

static void take_stack(struct reading *reading, struct pi_mapping_info *mapping, bool is_guarded)
{
	const uint64_t *tops = reading->stack_tops.items;

	while (reading->next_top < reading->stack_tops.count &&
	       tops[reading->next_top] <= mapping->start)
		reading->next_top++;
	if (strcmp(mapping->path, "[stack]") == 0)
		take_range(reading, mapping, 0, UINT64_MAX, PI_RSS_STACKS);
	else if (is_guarded && reading->next_top < reading->stack_tops.count &&
		 tops[reading->next_top] <= mapping->end)
		take_range(reading, mapping, 0, tops[reading->next_top], PI_RSS_STACKS);
}

/* ZGC without generations maps its heap three times, at addresses whose highest bits differ. */
static void take_zgc_heap(struct reading *reading, const struct pi_mapping_info *mapping)
{
	uint64_t *view = &reading->heap_views[__builtin_clzll(mapping->start | 1)];

	*view += pi_pagemap_present(&reading->pages, mapping->start, mapping->end);
	reading->shared_heap = PI_MAX(reading->shared_heap, *view);
}

static void take_mappings(struct reading *reading, pid_t pid)
{
	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_of(pid);
	struct pi_mapping_info mapping;

	for (uint64_t guard_end = 0; pi_maps_next(&maps, &mapping);) {
		bool is_guarded = guard_end == mapping.start;

		guard_end = mapping.readable ? 0 : mapping.end;
		if (strstr(mapping.path, "java_heap"))
			take_zgc_heap(reading, &mapping);
		if (!mapping.writable || mapping.shared)
			continue;
		if (reading->jvm) {
			reading->committed_heap +=
				take_range(reading, &mapping, reading->heap_start,
					   reading->heap_end, PI_RSS_JAVA_HEAP);
			take_range(reading, &mapping, reading->jvm->low, reading->jvm->high,
				   PI_RSS_JVM);
		}
		take_stack(reading, &mapping, is_guarded);
		pi_glibc_heaps_add(&reading->heaps, &mapping);
	}
}

static uint64_t counter(struct pi_hotspot *jvm, const char *name)
{
	return pi_memory_word(jvm->memory, pi_hotspot_perf_counter(jvm, name));
}

static uint64_t most_of_jvm(const struct reading *reading)
{
	uint64_t metaspace = counter(reading->jvm, "sun.gc.metaspace.capacity"),
		 classes = counter(reading->jvm, "java.cls.loadedClasses") * BYTES_A_CLASS;

	return PI_MAX(metaspace, classes) +
	       (reading->committed_heap + reading->shared_heap) / HEAP_PER_TABLES;
}

static uint64_t move(uint64_t *parts, enum pi_rss_part from, enum pi_rss_part to, uint64_t most)
{
	uint64_t bytes = PI_MIN(parts[from], most);

	parts[from] -= bytes;
	parts[to] += bytes;
	return bytes;
}

static uint64_t status_bytes(const char *status, const char *key)
{
	return strtoull(pi_procfs_field(status, key) ?: "", NULL, 10) << 10;
}

bool pi_rss_divide(struct pi_recording *recording, struct pi_target *target,
		   uint64_t parts[PI_RSS_PARTS])
{
	struct pi_memory *memory = &target->process->memory;
	struct reading reading = { .heaps = { memory, &reading.pages },
				   .jvm = pi_hotspot_of(target->process),
				   .parts = memset(parts, 0, PI_RSS_PARTS * sizeof(*parts)) };
	pid_t task = pi_memory_task(memory);
	char status[4096];

	if (!pi_pagemap_open(&reading.pages, task))
		return false;
	if (reading.jvm && pi_hotspot_is_understood(reading.jvm))
		find_java_heap(&reading);
	else
		reading.jvm = NULL;
	find_stacks(&reading, target->pid);
	take_mappings(&reading, task);

	bool knows_free = pi_glibc_heaps_find_free(&reading.heaps);
	close(reading.pages.fd);
	free(reading.stack_tops.items);
	pi_procfs_read(status, sizeof(status), "/proc/%d/status", task);

	parts[PI_RSS_MALLOC_USED] = reading.heaps.in_own_mappings;
	parts[PI_RSS_MALLOC_FREE] = reading.heaps.free;
	parts[knows_free ? PI_RSS_MALLOC_USED : PI_RSS_MALLOC_EITHER] +=
		reading.heaps.in_arenas - reading.heaps.free;
	parts[PI_RSS_UNEXPLAINED] = status_bytes(status, "RssAnon");
	for (enum pi_rss_part part = 0; part < PI_RSS_FILES; part++)
		parts[PI_RSS_UNEXPLAINED] -= parts[part] =
			PI_MIN(parts[part], parts[PI_RSS_UNEXPLAINED]);
	parts[PI_RSS_FILES] = status_bytes(status, "RssFile") + status_bytes(status, "RssShmem");
	move(parts, PI_RSS_FILES, PI_RSS_JAVA_HEAP, reading.shared_heap);

	/* Of another allocator and of mappings, only the sampled blocks are known. */
	uint64_t sampled = pi_blocks_live_bytes(recording, target),
		 in_glibc = parts[PI_RSS_MALLOC_USED] + parts[PI_RSS_MALLOC_EITHER];
	if (reading.heaps.has_rival)
		move(parts, PI_RSS_UNEXPLAINED, PI_RSS_MALLOC_USED, sampled);
	else if (!reading.jvm && sampled > in_glibc)
		move(parts, PI_RSS_UNEXPLAINED, PI_RSS_MAPPINGS, sampled - in_glibc);

	uint64_t direct = target->link ? target->link->pool->direct_bytes : 0;
	direct -= move(parts, PI_RSS_MALLOC_USED, PI_RSS_DIRECT_BUFFERS, direct);
	direct -= move(parts, PI_RSS_MALLOC_EITHER, PI_RSS_DIRECT_BUFFERS, direct);
	move(parts, PI_RSS_UNEXPLAINED, PI_RSS_DIRECT_BUFFERS, direct);
	if (reading.jvm)
		move(parts, PI_RSS_UNEXPLAINED, PI_RSS_JVM, most_of_jvm(&reading));
	return status_bytes(status, "RssAnon") > 0;
}
