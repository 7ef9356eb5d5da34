#include "unwind/hotspot/scopes.h"

#include "unwind/hotspot/methods.h"

#define LARGEST_PART ((uint64_t)16 << 20)
#define FIRST_DESCRIPTOR_PC (-1)

/* The scope of the instructions up to `end`, which for a call is its return address. */
struct pc_range {
	int32_t end;
	uint32_t scope;
};

struct pi_debug_info {
	const uint8_t *scopes;
	const uint8_t *metadata;
	size_t count;
	struct pc_range ranges[];
};

static const struct pi_debug_info no_info;

static size_t pack_ranges(const struct pi_layout *layout, const uint8_t *descriptors, size_t count,
			  struct pc_range *ranges)
{
	size_t used = 0;

	for (size_t i = 0; i < count; i++, descriptors += layout->pc_desc_size) {
		memcpy(&ranges[used].end, descriptors + layout->pc_desc_pc, 4);
		memcpy(&ranges[used].scope, descriptors + layout->pc_desc_scope, 4);
		used += ranges[used].scope != 0;
	}
	return used;
}

static const struct pi_debug_info *debug_info(struct pi_hotspot *jvm, struct pi_blob *blob)
{
	const struct pi_layout *layout = &jvm->layout;

	if (blob->debug)
		return blob->debug;
	if (blob->pcs.size < layout->pc_desc_size || blob->pcs.size > LARGEST_PART ||
	    blob->scopes.size > LARGEST_PART || blob->metadata.size > LARGEST_PART ||
	    layout->pc_desc_size < 8 ||
	    PI_MAX(layout->pc_desc_pc, layout->pc_desc_scope) > layout->pc_desc_size - 4)
		return &no_info;

	const struct iovec parts[] = {
		{ (void *)blob->metadata.start, blob->metadata.size },
		{ (void *)blob->scopes.start, blob->scopes.size },
		{ (void *)blob->pcs.start, blob->pcs.size },
	};
	size_t kept = blob->metadata.size + blob->scopes.size, size = kept + blob->pcs.size;
	size_t count = blob->pcs.size / layout->pc_desc_size;
	if (!pi_vector_reserve(&jvm->scratch, size) ||
	    pi_memory_gather(jvm->memory, parts, PI_COUNT(parts), jvm->scratch.items, size) != size)
		return &no_info;

	/* The JVM writes the descriptors last, and a guessed caller can bring us here before. */
	int32_t first_pc;
	memcpy(&first_pc, jvm->scratch.items + kept + layout->pc_desc_pc, 4);
	if (first_pc != FIRST_DESCRIPTOR_PC)
		return &no_info;

	struct pi_debug_info *info =
		pi_arena_alloc(&jvm->arena, sizeof(*info) + count * sizeof(struct pc_range) + kept);
	if (!info)
		return &no_info;
	info->count = pack_ranges(layout, jvm->scratch.items + kept, count, info->ranges);
	info->metadata = memcpy(&info->ranges[count], jvm->scratch.items, kept);
	info->scopes = info->metadata + blob->metadata.size;
	blob->debug = info;
	return info;
}

/* The first range that ends at or after the address, or NULL. */
static const struct pc_range *range_up_to(const struct pi_debug_info *info,
					  const struct pi_blob *blob, uint64_t address)
{
	size_t low = 0, high = info->count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		if (info->ranges[middle].end < (int64_t)(address - blob->code))
			low = middle + 1;
		else
			high = middle;
	}
	return low < info->count ? &info->ranges[low] : NULL;
}

bool pi_scopes_describe_return(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc)
{
	const struct pc_range *range = range_up_to(debug_info(jvm, blob), blob, pc);

	return range && blob->code + (uint64_t)range->end == pc;
}

static uint32_t add_frame(struct pi_hotspot *jvm, const struct pi_blob *blob,
			  const struct pi_method *method, uint32_t line, bool inlined)
{
	return pi_names_add_frame(pi_hotspot_names(jvm), (struct pi_frame){
								 .function = method->function,
								 .position = line,
								 .tier = blob->tier,
								 .inlined = inlined,
								 .osr = blob->osr,
							 });
}

struct scope {
	uint64_t method;
	int64_t bci;
};

/* A scope is its caller's offset, the method's index from 1, and the bci plus 1. Moves `offset` on
 * to the caller's. */
static bool read_scope(struct pi_hotspot *jvm, const struct pi_blob *blob, uint32_t *offset,
		       struct scope *scope)
{
	if (*offset >= blob->scopes.size)
		return false;

	struct pi_cursor stream =
		pi_cursor(blob->debug->scopes + *offset, blob->scopes.size - *offset);
	*offset = pi_hotspot_number(jvm, &stream);
	uint64_t index = (uint64_t)pi_hotspot_number(jvm, &stream) - 1;
	scope->bci = (int64_t)pi_hotspot_number(jvm, &stream) - 1;
	if (stream.failed || index >= blob->metadata.size / 8)
		return false;
	memcpy(&scope->method, blob->debug->metadata + 8 * index, 8);
	return true;
}

static size_t decode_scopes(struct pi_hotspot *jvm, const struct pi_blob *blob, uint32_t offset,
			    uint32_t frames[PI_MAX_INLINED])
{
	size_t count = 0;

	for (struct scope scope; offset != 0;) {
		const struct pi_method *method =
			count < PI_MAX_INLINED && read_scope(jvm, blob, &offset, &scope)
				? pi_method_at(jvm, scope.method, false)
				: NULL;
		if (!method)
			return 0;
		frames[count++] = add_frame(jvm, blob, method,
					    pi_method_line(jvm, method, scope.bci), offset != 0);
	}
	return count;
}

static bool is_entering(const struct pi_blob *blob, uint64_t pc)
{
	return (int64_t)(pc - blob->code) < blob->frame_complete;
}

/* Returns the offset of the innermost scope, or 0. */
static uint32_t scope_at(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc,
			 bool interrupted)
{
	const struct pc_range *range =
		is_entering(blob, pc) ? NULL
				      : range_up_to(debug_info(jvm, blob), blob, pc + interrupted);

	return range ? range->scope : 0;
}

size_t pi_scopes_methods(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc,
			 bool interrupted, uint64_t *methods, size_t room)
{
	uint32_t offset = scope_at(jvm, blob, pc, interrupted);
	size_t count = 0;

	if (offset == 0 && room > 0)
		methods[count++] = blob->method;
	for (struct scope scope;
	     offset != 0 && count < room && read_scope(jvm, blob, &offset, &scope);)
		methods[count++] = scope.method;
	return count;
}

size_t pi_scopes_frames(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc, bool interrupted,
			uint32_t frames[PI_MAX_INLINED])
{
	size_t count = decode_scopes(jvm, blob, scope_at(jvm, blob, pc, interrupted), frames);

	if (count > 0)
		return count;

	/* The way in and the way out belong to the method itself. */
	const struct pi_method *method = pi_method_at(jvm, blob->method, false);
	if (!method)
		return 0;
	frames[0] = add_frame(
		jvm, blob, method,
		is_entering(blob, pc) && !blob->osr ? pi_method_line(jvm, method, 0) : 0, false);
	return 1;
}
