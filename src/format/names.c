#include "format/names.h"

#include <string.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/index.h"
#include "base/text.h"
#include "base/util.h"
#include "base/vector.h"

/* Entry 0 of each vector is the blank that id 0 gives. */
struct pi_names {
	PI_VECTOR(const char *) strings;
	PI_VECTOR(struct pi_module) modules;
	PI_VECTOR(struct pi_function) functions;
	PI_VECTOR(struct pi_frame) frames;
	struct pi_index string_index, module_index, function_index, frame_index;
	struct pi_arena text;
};

/* Returns the new entry's id, or 0 with nothing changed. */
#define append(vector, index, hash, item)                                               \
	({                                                                              \
		uint32_t id_ = (uint32_t)(vector)->count;                               \
		if (id_ < UINT32_MAX && pi_vector_reserve((vector), (size_t)id_ + 1) && \
		    pi_index_add((index), (hash), id_))                                 \
			(vector)->items[(vector)->count++] = (item);                    \
		else                                                                    \
			id_ = 0;                                                        \
		id_;                                                                    \
	})

/* The table's address differs from run to run, so a file cannot be made to collide. */
static uint64_t seed(const struct pi_names *names)
{
	return (uintptr_t)names;
}

struct pi_names *pi_names_new(void)
{
	struct pi_names *names = calloc(1, sizeof(*names));

	if (names && pi_vector_push(&names->strings, "") &&
	    pi_vector_push(&names->modules, (struct pi_module){ 0 }) &&
	    pi_vector_push(&names->functions, (struct pi_function){ 0 }) &&
	    pi_vector_push(&names->frames, (struct pi_frame){ 0 }))
		return names;
	pi_names_free(names);
	return NULL;
}

void pi_names_free(struct pi_names *names)
{
	if (!names)
		return;
	free(names->strings.items);
	free(names->modules.items);
	free(names->functions.items);
	free(names->frames.items);
	pi_index_clear(&names->string_index);
	pi_index_clear(&names->module_index);
	pi_index_clear(&names->function_index);
	pi_index_clear(&names->frame_index);
	pi_arena_clear(&names->text);
	free(names);
}

static uint32_t add_valid_string(struct pi_names *names, const char *text, size_t length)
{
	uint64_t hash = pi_hash_bytes(text, length, seed(names));
	struct pi_index_search search = pi_index_search(&names->string_index, hash);

	for (uint32_t id; (id = pi_index_next(&search));) {
		const char *known = names->strings.items[id];
		if (strncmp(known, text, length) == 0 && known[length] == '\0')
			return id;
	}
	const char *copy = pi_arena_string(&names->text, text, length);
	return copy ? append(&names->strings, &names->string_index, hash, copy) : 0;
}

uint32_t pi_names_add_string(struct pi_names *names, const char *text, size_t length)
{
	if (pi_text_is_valid(text, length))
		return add_valid_string(names, length ? text : "", length);

	PI_CLEANUP(free) char *repaired = reallocarray(NULL, length, PI_TEXT_GROWTH);
	if (!repaired)
		return 0;
	return add_valid_string(names, repaired, pi_text_repair(repaired, text, length));
}

uint32_t pi_names_add_module(struct pi_names *names, struct pi_module module)
{
	uint64_t hash = pi_hash_mix(seed(names), (uint64_t)module.path << 32 | module.build_id);
	struct pi_index_search search = pi_index_search(&names->module_index, hash);

	for (uint32_t id; (id = pi_index_next(&search));) {
		const struct pi_module *known = &names->modules.items[id];
		if (known->path == module.path && known->build_id == module.build_id)
			return id;
	}
	return append(&names->modules, &names->module_index, hash, module);
}

uint32_t pi_names_add_function(struct pi_names *names, struct pi_function function)
{
	uint64_t hash = pi_hash_mix(seed(names), function.address);
	hash = pi_hash_mix(hash, (uint64_t)function.owner << 32 | function.name);
	hash = pi_hash_mix(hash, (uint64_t)function.module << 32 |
					 (function.descriptor << 3 ^ function.kind));
	struct pi_index_search search = pi_index_search(&names->function_index, hash);

	for (uint32_t id; (id = pi_index_next(&search));) {
		const struct pi_function *known = &names->functions.items[id];
		if (known->address == function.address && known->module == function.module &&
		    known->owner == function.owner && known->name == function.name &&
		    known->kind == function.kind && known->descriptor == function.descriptor)
			return id;
	}
	return append(&names->functions, &names->function_index, hash, function);
}

uint32_t pi_names_add_frame(struct pi_names *names, struct pi_frame frame)
{
	uint64_t hash = pi_hash_mix(seed(names), (uint64_t)frame.function << 32 | frame.position);
	hash = pi_hash_mix(hash, ((uint64_t)frame.file << 36 ^ (uint64_t)frame.line << 5) +
					 frame.tier * 4u + frame.inlined * 2u + frame.osr);
	struct pi_index_search search = pi_index_search(&names->frame_index, hash);

	for (uint32_t id; (id = pi_index_next(&search));) {
		const struct pi_frame *known = &names->frames.items[id];
		if (known->function == frame.function && known->position == frame.position &&
		    known->tier == frame.tier && known->inlined == frame.inlined &&
		    known->osr == frame.osr && known->file == frame.file &&
		    known->line == frame.line)
			return id;
	}
	return append(&names->frames, &names->frame_index, hash, frame);
}

const char *pi_names_string(const struct pi_names *names, uint32_t id)
{
	return names->strings.items[id];
}

const struct pi_module *pi_names_module(const struct pi_names *names, uint32_t id)
{
	return &names->modules.items[id];
}

const struct pi_function *pi_names_function(const struct pi_names *names, uint32_t id)
{
	return &names->functions.items[id];
}

const struct pi_frame *pi_names_frame(const struct pi_names *names, uint32_t id)
{
	return &names->frames.items[id];
}

size_t pi_names_bytes(const struct pi_names *names)
{
	size_t slots = names->string_index.capacity + names->module_index.capacity +
		       names->function_index.capacity + names->frame_index.capacity;

	return names->text.total + slots * sizeof(struct pi_index_slot) +
	       names->strings.capacity * sizeof(const char *) +
	       names->modules.capacity * sizeof(struct pi_module) +
	       names->functions.capacity * sizeof(struct pi_function) +
	       names->frames.capacity * sizeof(struct pi_frame);
}

static uint32_t copy_string(struct pi_names *to, const struct pi_names *from, uint32_t id)
{
	const char *text = pi_names_string(from, id);

	return id ? add_valid_string(to, text, strlen(text)) : 0;
}

uint32_t pi_names_copy_function(struct pi_names *to, const struct pi_names *from, uint32_t id)
{
	struct pi_function function = *pi_names_function(from, id);
	const struct pi_module *module = pi_names_module(from, function.module);

	if (function.module)
		function.module = pi_names_add_module(
			to, (struct pi_module){ copy_string(to, from, module->path),
						copy_string(to, from, module->build_id) });
	function.owner = copy_string(to, from, function.owner);
	function.name = copy_string(to, from, function.name);
	function.descriptor = copy_string(to, from, function.descriptor);
	return pi_names_add_function(to, function);
}

bool pi_names_copy_frames(struct pi_names *to, const struct pi_names *from, uint32_t *frames,
			  size_t count, pi_ids *known)
{
	for (uint32_t *id = frames; id < frames + count; id++) {
		if (!pi_vector_extend(known, (size_t)*id + 1))
			return false;
		if (!known->items[*id]) {
			struct pi_frame frame = *pi_names_frame(from, *id);

			frame.function = pi_names_copy_function(to, from, frame.function);
			frame.file = copy_string(to, from, frame.file);
			known->items[*id] = pi_names_add_frame(to, frame);
		}
		if (!(*id = known->items[*id]))
			return false;
	}
	return true;
}

size_t pi_names_frame_count(const struct pi_names *names)
{
	return names->frames.count;
}
