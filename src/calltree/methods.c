#include "calltree/methods.h"

#include "base/hash.h"
#include "base/text.h"

char *pi_call_word(struct pi_arena *arena, const char *text, size_t length)
{
	PI_CLEANUP(free)
	char *repaired = malloc(length * PI_TEXT_GROWTH * (1 + PI_TEXT_GROWTH) + 1);

	if (!repaired)
		return NULL;

	char *word = repaired + length * PI_TEXT_GROWTH;
	length = pi_text_escape(word, repaired, pi_text_repair(repaired, text, length));
	for (size_t i = 0; i < length; i++)
		if (word[i] == ' ' || word[i] == '"' || word[i] == '\'')
			word[i] = '_';
	return pi_arena_string(arena, word, length);
}

static bool name_method(struct pi_call_methods *methods, struct pi_call_method *method,
			struct pi_utf owner, struct pi_utf name, struct pi_utf descriptor)
{
	struct pi_arena *arena = &methods->arena;
	const char *previous = pi_call_method(methods, pi_call_methods_end(methods) - 1)->owner;
	size_t length = owner.length + 1 + name.length + descriptor.length;
	PI_CLEANUP(free) char *whole = malloc(length + 1);

	*method = (struct pi_call_method){
		.owner = pi_utf_is(owner, previous)
				 ? previous
				 : pi_arena_string(arena, owner.text, owner.length),
		.name = pi_arena_string(arena, name.text, name.length),
		.descriptor = pi_arena_string(arena, descriptor.text, descriptor.length),
	};
	if (!whole || !method->owner || !method->name || !method->descriptor)
		return false;

	char *end = stpcpy(stpcpy(whole, method->owner), ".");
	end = stpcpy(stpcpy(end, method->name), method->descriptor);
	method->shown = pi_call_word(arena, whole, (size_t)(end - whole));
	return method->shown != NULL;
}

uint32_t pi_call_methods_add(struct pi_call_methods *methods, struct pi_utf owner,
			     struct pi_utf name, struct pi_utf descriptor)
{
	uint64_t hash = pi_hash_bytes(owner.text, owner.length, 0);

	hash = pi_hash_bytes(name.text, name.length, hash);
	hash = pi_hash_bytes(descriptor.text, descriptor.length, hash);

	struct pi_index_search search = pi_index_search(&methods->index, hash);
	for (uint32_t id; (id = pi_index_next(&search));) {
		const struct pi_call_method *known = pi_call_method(methods, id);
		if (pi_utf_is(owner, known->owner) && pi_utf_is(name, known->name) &&
		    pi_utf_is(descriptor, known->descriptor))
			return id;
	}

	uint32_t id = pi_call_methods_end(methods);
	if (id == PI_METHOD_PAGES * PI_METHODS_A_PAGE)
		return 0;

	struct pi_call_method **page = &methods->pages[id / PI_METHODS_A_PAGE];
	if (!*page)
		*page = pi_arena_alloc(&methods->arena, PI_METHODS_A_PAGE * sizeof(**page));
	if (!*page ||
	    !name_method(methods, *page + id % PI_METHODS_A_PAGE, owner, name, descriptor) ||
	    !pi_index_add(&methods->index, hash, id))
		return 0;
	methods->count++;
	return id;
}

struct pi_call_method *pi_call_method(const struct pi_call_methods *methods, uint32_t id)
{
	static struct pi_call_method folded = {
		.owner = "", .name = "[folded]", .descriptor = "", .shown = "[folded]"
	};
	static struct pi_call_method unknown = {
		.owner = "", .name = "[unknown]", .descriptor = "", .shown = "[unknown]"
	};

	id &= ~PI_TALLIED;
	if (id >= PI_FIRST_METHOD && id < pi_call_methods_end(methods))
		return &methods->pages[id / PI_METHODS_A_PAGE][id % PI_METHODS_A_PAGE];
	return id == PI_METHOD_FOLDED ? &folded : &unknown;
}

char pi_call_method_type(const struct pi_call_method *method)
{
	if (method->traits & PI_METHOD_UNPROBED)
		return 'U';
	if (method->traits & PI_METHOD_INTRINSIC)
		return 'B';
	if (method->traits & PI_METHOD_COUNTED)
		return 'C';
	if (method->traits & PI_METHOD_NATIVE)
		return 'N';
	return method->owner[0] ? 'M' : 'O';
}

void pi_call_methods_clear(struct pi_call_methods *methods)
{
	pi_index_clear(&methods->index);
	pi_arena_clear(&methods->arena);
	memset(methods, 0, sizeof(*methods));
}
