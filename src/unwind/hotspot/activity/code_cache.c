#include "unwind/hotspot/activity/code_cache.h"

#include "base/clock.h"
#include "base/hash.h"
#include "unwind/hotspot/methods.h"

/* Full scans take at most this part of our time. */
#define REST_FOR_EACH_NS 300
#define MOST_OPTIMIZED 500000
#define MAP_PIECE 16384

struct new_code {
	uint64_t method;
	int32_t id, entry_bci;
	uint8_t tier;
	bool osr;
};

struct scan {
	struct pi_compilations *seen;
	struct pi_hotspot *jvm;
	bool is_full;
	uint64_t blobs[PI_PREPARED_WALKS];
	size_t count;
	PI_VECTOR(struct new_code) found;
};

/* These fields of a CodeHeap follow _log2_segment_size, and are not exported. From some update of
 * JDK 11 on, another pointer comes before the count. */
struct heap_use {
	uint64_t next_segment, free_list, free_segments[2];
};

static struct heap_use read_use(struct pi_hotspot *jvm, const struct pi_code_heap *heap)
{
	struct heap_use use;

	if (!pi_memory_read(jvm->memory, heap->address + jvm->layout.heap_segment_shift + 8, &use,
			    sizeof(use)) ||
	    use.next_segment > (heap->end - heap->start) >> heap->segment_shift)
		return (struct heap_use){ 0 };
	return use;
}

double pi_code_cache_use(struct pi_hotspot *jvm)
{
	uint64_t used = 0, all = 1;

	for (const struct pi_code_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count;
	     heap++) {
		/* Room beside the stubs of a segmented cache is of no use to methods. */
		if (jvm->heap_count > 1 && jvm->call_stub_return >= heap->start &&
		    jvm->call_stub_return < heap->end)
			continue;

		struct heap_use use = read_use(jvm, heap);
		uint64_t free_segments =
			use.free_list
				? use.free_segments[use.free_segments[0] - 1 >= use.next_segment]
				: 0;

		used += (use.next_segment - PI_MIN(free_segments, use.next_segment))
			<< heap->segment_shift;
		all += heap->end - heap->start;
	}
	return (double)used / (double)all;
}

static void read_blobs(struct scan *scan)
{
	pi_memory_prefetch(scan->jvm->memory, scan->blobs, scan->count);
	for (size_t i = 0; i < scan->count; i++) {
		struct pi_blob blob;
		bool is_method = pi_blob_read(scan->jvm, scan->blobs[i], &blob) &&
				 blob.kind == PI_BLOB_METHOD;

		/* A compiler is still filling it in. */
		if (is_method && (blob.compile_id <= 0 || !blob.method))
			continue;

		struct pi_map_slot *slot = pi_map_put(&scan->seen->ids, scan->blobs[i]);
		if (slot && is_method && slot->number != (uint64_t)blob.compile_id &&
		    pi_vector_push(&scan->found,
				   ((struct new_code){ blob.method, blob.compile_id, blob.entry_bci,
						       blob.tier, blob.osr })))
			slot->number = (uint64_t)blob.compile_id;
	}
	scan->count = 0;
}

static void scan_heap(struct scan *scan, const struct pi_code_heap *heap)
{
	struct pi_hotspot *jvm = scan->jvm;
	uint64_t segments = read_use(jvm, heap).next_segment;
	uint8_t map[MAP_PIECE];

	for (uint64_t first = 0; first < segments; first += sizeof(map)) {
		size_t size = PI_MIN(segments - first, sizeof(map));
		const uint8_t *end =
			map + pi_memory_gather(
				      jvm->memory,
				      &(struct iovec){ (void *)(heap->segment_map + first), size },
				      1, map, size);

		for (const uint8_t *at = map; (at = memchr(at, 0, (size_t)(end - at))); at++) {
			uint64_t blob = heap->start + jvm->layout.block_size +
					((first + (uint64_t)(at - map)) << heap->segment_shift);

			if (scan->is_full || !pi_map_find(&scan->seen->ids, blob))
				scan->blobs[scan->count++] = blob;
			if (scan->count == PI_COUNT(scan->blobs))
				read_blobs(scan);
		}
	}
	read_blobs(scan);
}

static uint64_t hash_of_name(const struct pi_names *names, uint32_t id)
{
	const struct pi_function *function = pi_names_function(names, id);
	const char *owner = pi_names_string(names, function->owner),
		   *name = pi_names_string(names, function->name);

	return pi_hash_bytes(name, strlen(name), pi_hash_bytes(owner, strlen(owner), 0)) | 2;
}

/* The name tells a method from one that had its address before. */
static void give(struct pi_compilations *seen, struct pi_hotspot *jvm, const struct new_code *code,
		 struct pi_compilation_sink sink)
{
	const struct pi_method *method = sink.take ? pi_method_at(jvm, code->method, false) : NULL;
	uint64_t key = code->method ^ (uint64_t)(code->entry_bci + 1) << 48;
	uint64_t name = method ? hash_of_name(pi_hotspot_names(jvm), method->function) : 1;
	struct pi_map_slot *slot = pi_map_find(&seen->optimized, key);

	if (method)
		sink.take(sink.context, &(struct pi_compilation){ { .function = method->function,
								    .tier = code->tier,
								    .osr = code->osr },
								  slot && (slot->number == 1 ||
									   slot->number == name) });
	pi_map_remove(&seen->optimized, key);
	if (code->tier == PI_TIER_C2 && seen->optimized.count < MOST_OPTIMIZED &&
	    (slot = pi_map_put(&seen->optimized, key)))
		slot->number = name;
}

static int by_id(const void *left, const void *right)
{
	const struct new_code *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static void scan_heaps(struct scan *scan)
{
	for (size_t i = 0; i < scan->jvm->heap_count; i++)
		scan_heap(scan, &scan->jvm->heaps[i]);
}

void pi_compilations_scan(struct pi_compilations *seen, struct pi_hotspot *jvm, uint64_t counted,
			  bool is_last, struct pi_compilation_sink sink)
{
	struct scan scan = { .seen = seen, .jvm = jvm };

	seen->missing += (int64_t)(counted - seen->counted);
	if (counted != seen->counted || !seen->was_read)
		scan_heaps(&scan);
	seen->missing = seen->was_read ? seen->missing - (int64_t)scan.found.count : 0;
	if (seen->missing > 0 && (is_last || pi_now() >= seen->next_full_scan_ns)) {
		uint64_t cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		scan.is_full = true;
		scan_heaps(&scan);
		seen->missing = 0;
		seen->next_full_scan_ns =
			pi_now() +
			(pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_FOR_EACH_NS;
	}
	seen->counted = counted;
	seen->was_read = true;
	if (scan.found.count > 1)
		qsort(scan.found.items, scan.found.count, sizeof(*scan.found.items), by_id);
	for (size_t i = 0; i < scan.found.count; i++)
		give(seen, jvm, &scan.found.items[i], sink);
	free(scan.found.items);
}

void pi_compilations_clear(struct pi_compilations *seen)
{
	pi_map_clear(&seen->ids);
	pi_map_clear(&seen->optimized);
	*seen = (struct pi_compilations){ 0 };
}
