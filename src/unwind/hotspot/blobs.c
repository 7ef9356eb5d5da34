#include "unwind/hotspot/blobs.h"

#include "unwind/hotspot/continuations.h"
#include "unwind/runtime.h"

#define FREE_SEGMENT 0xff
#define LARGEST_HEADER 1024
#define LARGEST_BLOB ((int32_t)1 << 28)
#define LARGEST_FRAME_WORDS (1 << 20)
#define NORMAL_ENTRY_BCI (-1)
#define TOP_LEVEL 4

/* The start of a blob as it was read, and so consistent in itself. */
struct header {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

static uint64_t field(const struct header *header, uint64_t offset, size_t size)
{
	uint64_t value = 0;

	if (offset < header->size && header->size - offset >= size)
		memcpy(&value, header->bytes + offset, size);
	return value;
}

static int32_t int_field(const struct header *header, uint64_t offset)
{
	return (int32_t)field(header, offset, 4);
}

/* Releases keep either an address or an offset from the blob's start. */
static uint64_t place(const struct header *header, uint64_t address_at, uint64_t offset_at)
{
	if (address_at != PI_ABSENT)
		return field(header, address_at, 8);
	return header->address + (uint64_t)(int64_t)int_field(header, offset_at);
}

static struct pi_code_range between(uint64_t start, uint64_t end)
{
	return (struct pi_code_range){ start, end > start ? end - start : 0 };
}

static void locate_debug_info(const struct pi_layout *layout, const struct header *header,
			      struct pi_blob *blob)
{
	if (layout->nmethod_immutable_data == PI_ABSENT) {
		uint64_t pcs = place(header, PI_ABSENT, layout->nmethod_pcs_offset);
		blob->pcs =
			between(pcs, place(header, PI_ABSENT, layout->nmethod_dependencies_offset));
		blob->scopes = between(
			place(header, layout->nmethod_scopes, layout->nmethod_scopes_offset), pcs);
		blob->metadata = between(place(header, PI_ABSENT, layout->nmethod_metadata_offset),
					 blob->scopes.start);
		return;
	}

	/* JDK 23 moved the debug information out of the code cache, and JDK 25 the metadata too. */
	uint64_t data = field(header, layout->nmethod_immutable_data, 8);
	uint64_t scopes = data + field(header, layout->nmethod_scopes_offset, 4);
	blob->pcs = between(data + field(header, layout->nmethod_pcs_offset, 4), scopes);
	blob->scopes = between(scopes, data + field(header, layout->nmethod_immutable_size, 4));
	if (layout->blob_mutable_data == PI_ABSENT) {
		blob->metadata = between(place(header, PI_ABSENT, layout->blob_data_offset) +
						 field(header, layout->nmethod_metadata_offset, 2),
					 blob->end);
	} else {
		data = field(header, layout->blob_mutable_data, 8);
		blob->metadata = between(data + field(header, layout->blob_relocation_size, 4),
					 data + field(header, layout->blob_mutable_size, 4));
	}
}

static void decode_nmethod(const struct pi_layout *layout, const struct header *header,
			   struct pi_blob *blob)
{
	blob->compile_id = int_field(header, layout->nmethod_id);
	blob->method = field(header, layout->nmethod_method, 8);
	blob->verified_entry =
		layout->nmethod_entry != PI_ABSENT
			? field(header, layout->nmethod_entry, 8)
			: blob->code + field(header, layout->nmethod_entry_offset, 2);
	blob->tier = PI_TIER_JNI;
	if (blob->kind == PI_BLOB_WRAPPER)
		return;
	blob->tier = field(header, layout->nmethod_level, 1) == TOP_LEVEL ? PI_TIER_C2 : PI_TIER_C1;
	blob->entry_bci = int_field(header, layout->nmethod_entry_bci);
	blob->osr = blob->entry_bci != NORMAL_ENTRY_BCI;
	blob->original_pc_offset = int_field(header, layout->nmethod_original_pc);
	blob->deopt_handlers[0] =
		place(header, layout->nmethod_deopt, layout->nmethod_deopt_offset);
	blob->deopt_handlers[1] =
		place(header, layout->nmethod_deopt_mh, layout->nmethod_deopt_mh_offset);
	locate_debug_info(layout, header, blob);
}

static enum pi_blob_kind kind_by_name(struct pi_hotspot *jvm, uint64_t name)
{
	char text[16] = "";

	if (name != jvm->nmethod_name && name != jvm->wrapper_name)
		pi_memory_string(jvm->memory, name, text, sizeof(text));
	if (strcmp(text, "nmethod") == 0)
		jvm->nmethod_name = name;
	else if (strcmp(text, "native nmethod") == 0)
		jvm->wrapper_name = name;
	if (name == jvm->nmethod_name)
		return PI_BLOB_METHOD;
	if (name == jvm->wrapper_name)
		return PI_BLOB_WRAPPER;
	return strcmp(text, "Interpreter") == 0 ? PI_BLOB_INTERPRETER : PI_BLOB_STUB;
}

bool pi_blob_read(struct pi_hotspot *jvm, uint64_t address, struct pi_blob *blob)
{
	const struct pi_layout *layout = &jvm->layout;
	uint8_t bytes[LARGEST_HEADER];
	uint64_t size = layout->block_size + layout->nmethod_size;

	if (size > sizeof(bytes) || layout->block_size > size || layout->block_used >= size ||
	    !pi_memory_read_at_once(jvm->memory, address - layout->block_size, bytes, size) ||
	    !bytes[layout->block_used])
		return false;

	struct header header = { address, bytes + layout->block_size, layout->nmethod_size };
	int32_t length = int_field(&header, layout->blob_size);
	int32_t frame_words = int_field(&header, layout->blob_frame_size);
	*blob = (struct pi_blob){
		.checked_ns = jvm->process->now_ns,
		.start = address,
		.end = address + (uint64_t)length,
		.code = place(&header, layout->blob_code_begin, layout->blob_code_offset),
		.data_offset = (uint32_t)int_field(&header, layout->blob_data_offset),
		.name = field(&header, layout->blob_name, 8),
		/* JDK 23 narrowed this field. */
		.frame_complete = (int16_t)field(&header, layout->blob_frame_complete, 2),
	};
	if (length <= 0 || length > LARGEST_BLOB || !blob->name || blob->code < blob->start ||
	    blob->code > blob->end || frame_words > LARGEST_FRAME_WORDS)
		return false;
	blob->frame_size = frame_words > 0 ? (uint32_t)frame_words * 8 : 0;
	blob->kind = kind_by_name(jvm, blob->name);
	if (blob->kind == PI_BLOB_METHOD || blob->kind == PI_BLOB_WRAPPER)
		decode_nmethod(layout, &header, blob);
	return true;
}

static const struct pi_code_heap *heap_at(const struct pi_hotspot *jvm, uint64_t address)
{
	for (const struct pi_code_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count;
	     heap++)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

/* A heap has a byte for each segment that says how far to hop back towards its block's start. */
static uint64_t find_blob_start(struct pi_hotspot *jvm, uint64_t address)
{
	const struct pi_code_heap *heap = heap_at(jvm, address);

	if (!heap)
		return 0;
	for (uint64_t segment = (address - heap->start) >> heap->segment_shift;;) {
		uint8_t hop;

		if (!pi_memory_read(jvm->memory, heap->segment_map + segment, &hop, 1) ||
		    hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (hop == 0)
			return heap->start + (segment << heap->segment_shift) +
			       jvm->layout.block_size;
		segment -= hop;
	}
}

/* The index of the first known blob that ends after the address. */
static size_t first_after(const struct pi_hotspot *jvm, uint64_t address)
{
	size_t low = 0, high = jvm->blobs.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		if (jvm->blobs.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct pi_blob *remember(struct pi_hotspot *jvm, const struct pi_blob *found)
{
	struct pi_blob *blob = pi_arena_alloc(&jvm->arena, sizeof(*blob));

	if (!blob || !pi_vector_reserve(&jvm->blobs, jvm->blobs.count + 1))
		return NULL;
	*blob = *found;

	struct pi_known_blob *items = jvm->blobs.items;
	size_t first = first_after(jvm, blob->start), last = first;
	for (; last < jvm->blobs.count && items[last].blob->start < blob->end; last++) {
		if (pi_blob_is_fresh(jvm, items[last].blob, false))
			pi_step_cache_forget(&jvm->process->steps);
		items[last].blob->replaced = true;
	}
	memmove(&items[first + 1], &items[last], (jvm->blobs.count - last) * sizeof(*items));
	items[first] = (struct pi_known_blob){ blob->end, blob };
	jvm->blobs.count = jvm->blobs.count - (last - first) + 1;
	return blob;
}

static struct pi_blob *known_at(const struct pi_hotspot *jvm, uint64_t address)
{
	size_t index = first_after(jvm, address);
	struct pi_blob *known = index < jvm->blobs.count ? jvm->blobs.items[index].blob : NULL;

	return known && known->start <= address ? known : NULL;
}

void pi_blobs_prefetch(struct pi_hotspot *jvm, const uint64_t *pcs, size_t count)
{
	uint64_t segments[PI_PREPARED_WALKS] = { 0 }, headers[PI_PREPARED_WALKS] = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct pi_blob *known = known_at(jvm, pcs[i]);
		const struct pi_code_heap *heap = known ? NULL : heap_at(jvm, pcs[i]);

		if (heap)
			segments[i] =
				heap->segment_map + ((pcs[i] - heap->start) >> heap->segment_shift);
		else if (known && !pi_blob_is_fresh(jvm, known, false))
			headers[i] = known->start;
	}
	pi_memory_prefetch(jvm->memory, segments, count);
	for (size_t i = 0; i < count; i++)
		if (segments[i])
			headers[i] = find_blob_start(jvm, pcs[i]);
	pi_memory_prefetch(jvm->memory, headers, count);
}

struct pi_blob *pi_blob_at(struct pi_hotspot *jvm, uint64_t address, bool suspect)
{
	struct pi_blob *known = known_at(jvm, address);
	struct pi_blob found;

	if (known && pi_blob_is_fresh(jvm, known, suspect))
		return known;
	if (known && pi_blob_read(jvm, known->start, &found) && found.end == known->end &&
	    found.name == known->name && found.compile_id == known->compile_id &&
	    (known->method || !found.method)) {
		known->checked_ns = found.checked_ns;
		return known;
	}

	uint64_t start = find_blob_start(jvm, address);
	if (!start || !pi_blob_read(jvm, start, &found) || address < found.code ||
	    address >= found.end)
		return known; /* freed since the sample, and nothing has taken its place */
	if (found.kind == PI_BLOB_INTERPRETER) {
		jvm->interpreter_start = found.code;
		jvm->interpreter_end = found.end;
		jvm->method_entries.count = 0;
	}
	found.resumes = found.kind == PI_BLOB_STUB &&
			pi_continuations_have_stubs_in(jvm, found.code, found.end);
	return remember(jvm, &found);
}
