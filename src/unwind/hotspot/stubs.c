#include "unwind/hotspot/stubs.h"

#define MAX_STUBS 8192

/* StubCodeDesc is in none of the tables, so each entry is checked against the code cache. */
enum {
	DESC_NEXT,
	DESC_GROUP,
	DESC_NAME,
	DESC_BEGIN,
	DESC_END,
	DESC_WORDS
};

/* New stubs come at the head of the list. */
static void read_new_stubs(struct pi_hotspot *jvm)
{
	uint64_t head = jvm->stub_list ? pi_memory_word(jvm->memory, jvm->stub_list) : 0;
	uint64_t desc[DESC_WORDS + 1];
	size_t shift = jvm->version < 9; /* it had an index after its name */

	for (uint64_t at = head, count = 0; at && at != jvm->newest_stub && count < MAX_STUBS;
	     at = desc[DESC_NEXT], count++) {
		if (!pi_memory_read(jvm->memory, at, desc, (DESC_WORDS + shift) * 8))
			break;
		struct pi_stub stub = { desc[DESC_BEGIN + shift], desc[DESC_END + shift],
					desc[DESC_NAME] };
		/* One that is still being generated has no end yet; it is read next time. */
		if (at == head && stub.end == 0)
			head = desc[DESC_NEXT];
		else if (pi_hotspot_contains(jvm, stub.start) && stub.end > stub.start &&
			 jvm->stubs.count < MAX_STUBS && !pi_vector_push(&jvm->stubs, stub))
			break;
	}
	jvm->newest_stub = head;
}

static const struct pi_stub *find_stub(const struct pi_stub *stubs, size_t count, uint64_t address)
{
	for (size_t i = 0; i < count; i++)
		if (address >= stubs[i].start && address < stubs[i].end)
			return &stubs[i];
	return NULL;
}

struct pi_stub pi_stub_at(struct pi_hotspot *jvm, const struct pi_blob *blob, uint64_t address)
{
	read_new_stubs(jvm);

	const struct pi_stub *stub = find_stub(jvm->stubs.items, jvm->stubs.count, address);
	if (stub && stub->start >= blob->code && stub->end <= blob->end)
		return *stub;
	return (struct pi_stub){ blob->code, blob->end, blob->name };
}

static void read_codelets(struct pi_hotspot *jvm)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_memory *memory = jvm->memory;
	uint64_t queue = pi_memory_word(memory, layout->interpreter_code);
	uint64_t at = pi_memory_word(memory, queue + layout->queue_buffer);
	uint64_t end = at + pi_memory_number(memory, queue + layout->queue_end, 4);

	for (size_t count = 0; at < end && count < MAX_STUBS; count++) {
		char text[20];
		struct pi_stub codelet = {
			at, at + pi_memory_number(memory, at + layout->codelet_size, 4),
			pi_memory_word(memory, at + layout->codelet_description)
		};
		pi_memory_string(memory, codelet.name, text, sizeof(text));
		/* The second follows the first, and serves invokedynamic. */
		if (strcmp(text, "return entry points") == 0)
			jvm->call_returns = codelet;
		else if (strcmp(text, "invoke return entry") == 0 && jvm->call_returns.end)
			jvm->call_returns.end = codelet.end;
		if (codelet.end <= at || (strcmp(text, "method entry point ") == 0 &&
					  !pi_vector_push(&jvm->method_entries, codelet)))
			break;
		at = codelet.end;
	}
	/* The interpreter is still being generated, so more may follow. */
	if (jvm->method_entries.count > 0 &&
	    jvm->method_entries.items[jvm->method_entries.count - 1].end == end)
		jvm->method_entries.count = 0;
}

const struct pi_stub *pi_usual_method_entry(struct pi_hotspot *jvm)
{
	if (jvm->method_entries.count == 0)
		read_codelets(jvm);
	return jvm->method_entries.count > 0 ? jvm->method_entries.items : NULL;
}

const struct pi_stub *pi_method_entry_at(struct pi_hotspot *jvm, uint64_t address)
{
	if (!pi_usual_method_entry(jvm))
		return NULL;
	return find_stub(jvm->method_entries.items, jvm->method_entries.count, address);
}

bool pi_is_interpreted_return(struct pi_hotspot *jvm, uint64_t address)
{
	return pi_usual_method_entry(jvm) && find_stub(&jvm->call_returns, 1, address);
}

uint32_t pi_stub_frame(struct pi_hotspot *jvm, uint64_t name)
{
	struct pi_names *names = pi_hotspot_names(jvm);
	struct pi_function function = { .kind = PI_FUNCTION_STUB };
	char text[128];

	pi_memory_string(jvm->memory, name, text, sizeof(text));
	/* An adapter's name goes on with the shape of its arguments, which would split its time. */
	if (strncmp(text, "I2C/C2I adapters", 16) == 0)
		text[16] = '\0';
	if (*text)
		function.name = pi_names_add_string(names, text, strlen(text));
	return pi_names_add_frame(
		names, (struct pi_frame){ .function = pi_names_add_function(names, function) });
}
