#include "unwind/hotspot/methods.h"

#include <ctype.h>
#include <stdio.h>

#define HAS_LINE_NUMBERS 1 /* in ConstMethod::_flags */
#define LARGEST_LINE_TABLE ((uint64_t)1 << 20)

/* In a line table, a byte holds the steps of bytecode and line unless it is one of these. */
#define END_OF_LINES 0
#define LONG_STEP 0xff

struct class
{
	uint64_t checked_ns;
	uint32_t name;
	uint32_t pool_length;
};

/* An address, which has fewer than 16 digits if the class comes from an archive. */
static bool is_hidden_suffix(const char *text, size_t length)
{
	if (length < 11 || length > 19 || memcmp(text, "+0x", 3) != 0)
		return false;
	while (length > 3 && isxdigit((unsigned char)text[length - 1]))
		length--;
	return length == 3;
}

static uint32_t read_symbol(struct pi_hotspot *jvm, uint64_t symbol, bool is_class)
{
	char short_text[256];
	size_t length = pi_memory_number(jvm->memory, symbol + jvm->layout.symbol_length, 2);
	PI_CLEANUP(free) char *long_text = length > sizeof(short_text) ? malloc(length) : NULL;
	char *text = length > sizeof(short_text) ? long_text : short_text;

	/* A symbol has no 0 byte, so one shows that this was something else. */
	if (length == 0 || !text ||
	    !pi_memory_read(jvm->memory, symbol + jvm->layout.symbol_body, text, length) ||
	    memchr(text, '\0', length))
		return 0;
	for (size_t i = 0; is_class && i < length; i++) {
		/* Classes are spelled as by Class.getName(), hidden ones included. */
		if (text[i] == '/')
			text[i] = '.';
		else if (is_hidden_suffix(text + i, length - i))
			text[i] = '/';
	}
	return pi_names_add_string(pi_hotspot_names(jvm), text, length);
}

static bool is_fresh(const struct pi_hotspot *jvm, uint64_t checked_ns, bool suspect)
{
	return checked_ns >= (suspect ? jvm->process->now_ns : jvm->class_freshness.trust_from_ns);
}

static const struct class *class_of_pool(struct pi_hotspot *jvm, uint64_t pool, bool suspect)
{
	const struct pi_layout *layout = &jvm->layout;
	struct class *class = pi_map_get(&jvm->classes, pool);

	if (class && is_fresh(jvm, class->checked_ns, suspect))
		return class;

	uint64_t length = pi_memory_number(jvm->memory, pool + layout->pool_length, 4);
	uint64_t holder = pi_memory_word(jvm->memory, pool + layout->pool_holder);
	if (length == 0 || length > UINT16_MAX + 1 || !holder)
		return NULL;
	uint32_t name =
		read_symbol(jvm, pi_memory_word(jvm->memory, holder + layout->klass_name), true);
	struct pi_map_slot *slot = name ? pi_map_put(&jvm->classes, pool) : NULL;
	if (!slot || (!class && !(class = pi_arena_alloc(&jvm->arena, sizeof(*class)))))
		return NULL;
	*class = (struct class){ jvm->process->now_ns, name, (uint32_t)length };
	slot->pointer = class;
	return class;
}

static int32_t signed_number(const struct pi_hotspot *jvm, struct pi_cursor *stream)
{
	uint32_t zigzag = pi_hotspot_number(jvm, stream);

	return (int32_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static bool next_line(const struct pi_hotspot *jvm, struct pi_cursor *table, int64_t *bci,
		      int64_t *line)
{
	uint8_t step = pi_cursor_u8(table);

	if (step == LONG_STEP) {
		*bci += signed_number(jvm, table);
		*line += signed_number(jvm, table);
	} else {
		*bci += step >> 3;
		*line += step & 7;
	}
	return step != END_OF_LINES && !table->failed;
}

uint32_t pi_method_line(const struct pi_hotspot *jvm, const struct pi_method *method, int64_t bci)
{
	struct pi_cursor table = pi_cursor(method->lines, method->lines_size);
	int64_t start = 0, line = 0, best_start = -1, best_line = 0;

	/* The table is not sorted. A bci of -1 is the method's entry. */
	bci = PI_MAX(bci, 0);
	while (best_start != bci && next_line(jvm, &table, &start, &line)) {
		if (start <= bci && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return best_line > 0 && best_line <= UINT16_MAX ? (uint32_t)best_line : 0;
}

/* The line table follows the bytecodes. Other tables follow it, and we need not keep those. */
static struct pi_method *new_method(struct pi_hotspot *jvm, uint64_t header,
				    const struct pi_method *start)
{
	struct pi_method found = *start;
	const struct pi_layout *layout = &jvm->layout;
	uint64_t table = found.code + found.code_size;
	uint64_t end = header + 8 * pi_memory_number(jvm->memory, header + layout->const_words, 4);
	uint64_t size = end - table;
	PI_CLEANUP(free) uint8_t *lines = NULL;

	if ((pi_memory_number(jvm->memory, header + layout->const_flags, 1) & HAS_LINE_NUMBERS) &&
	    size <= LARGEST_LINE_TABLE && (lines = malloc(size + 1)) &&
	    pi_memory_read(jvm->memory, table, lines, size)) {
		struct pi_cursor cursor = pi_cursor(lines, size);
		for (int64_t bci = 0, line = 0; next_line(jvm, &cursor, &bci, &line);)
			found.lines_size = (uint32_t)(size - cursor.left);
	}
	struct pi_method *method = pi_arena_alloc(&jvm->arena, sizeof(*method) + found.lines_size);
	if (method) {
		*method = found;
		if (found.lines_size)
			memcpy(method->lines, lines, found.lines_size);
	}
	return method;
}

static uint32_t read_constant(struct pi_hotspot *jvm, uint64_t pool, const struct class *class,
			      uint64_t index_at)
{
	uint64_t index = pi_memory_number(jvm->memory, index_at, 2);

	if (index == 0 || index >= class->pool_length)
		return 0;
	/* Before JDK 11, the low bit of a slot marks it as a symbol. */
	uint64_t symbol = pi_memory_word(jvm->memory, pool + jvm->layout.pool_size + 8 * index) &
			  ~UINT64_C(1);
	return read_symbol(jvm, symbol, false);
}

static uint32_t join(struct pi_names *names, uint32_t first, uint32_t second)
{
	char *text;
	int length = first && second ? asprintf(&text, "%s%s", pi_names_string(names, first),
						pi_names_string(names, second))
				     : -1;

	if (length < 0)
		return 0;

	uint32_t joined = pi_names_add_string(names, text, (size_t)length);
	free(text);
	return joined;
}

static uint32_t read_function(struct pi_hotspot *jvm, uint64_t header, bool suspect)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_names *names = pi_hotspot_names(jvm);
	uint64_t pool = pi_memory_word(jvm->memory, header + layout->const_pool);
	const struct class *class =
		pool && pool % 8 == 0 ? class_of_pool(jvm, pool, suspect) : NULL;

	if (!class)
		return 0;

	struct pi_function function = {
		.kind = PI_FUNCTION_JAVA,
		.owner = class->name,
		.name = read_constant(jvm, pool, class, header + layout->const_name_index),
	};
	function.descriptor =
		read_constant(jvm, pool, class, header + layout->const_descriptor_index);
	if (jvm->process->with_descriptors)
		function.name = join(names, function.name, function.descriptor);
	return function.name ? pi_names_add_function(names, function) : 0;
}

const struct pi_method *pi_method_at(struct pi_hotspot *jvm, uint64_t address, bool suspect)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_method *known = pi_map_get(&jvm->methods, address);

	if (known && is_fresh(jvm, known->checked_ns, suspect))
		return known;
	if (address % 8)
		return NULL;

	uint64_t header = pi_memory_word(jvm->memory, address + layout->method_const);
	struct pi_method found = {
		.checked_ns = jvm->process->now_ns,
		.code = header + layout->const_size,
		.function = header && header % 8 == 0 ? read_function(jvm, header, suspect) : 0,
	};
	/* If nothing has taken its place, a sample that points here saw the method that we know. */
	if (!found.function)
		return known;
	found.code_size =
		(uint32_t)pi_memory_number(jvm->memory, header + layout->const_code_size, 2);
	if (known && known->function == found.function && known->code == found.code &&
	    known->code_size == found.code_size) {
		known->checked_ns = found.checked_ns;
		return known;
	}

	if (known && is_fresh(jvm, known->checked_ns, false))
		pi_step_cache_forget(&jvm->process->steps);

	struct pi_method *method = new_method(jvm, header, &found);
	struct pi_map_slot *slot = method ? pi_map_put(&jvm->methods, address) : NULL;
	if (slot)
		slot->pointer = method;
	return method;
}

uint32_t pi_method_interpreted(struct pi_hotspot *jvm, const struct pi_method *method, uint64_t bcp)
{
	uint64_t bci = bcp - method->code < method->code_size ? bcp - method->code : 0;
	struct pi_map_slot *slot = pi_map_put(&jvm->interpreted, (uintptr_t)method << 16 | bci);

	if (slot && !slot->number)
		slot->number = pi_names_add_frame(
			pi_hotspot_names(jvm),
			(struct pi_frame){
				.function = method->function,
				.position = pi_method_line(jvm, method, (int64_t)bci),
				.tier = method->code_size ? PI_TIER_INTERPRETER : PI_TIER_JNI,
			});
	return slot ? (uint32_t)slot->number : 0;
}

static uint64_t slot_of(struct pi_hotspot *jvm, uint64_t pool, uint64_t index_at)
{
	return pool ? pool + jvm->layout.pool_size + 8 * pi_memory_number(jvm->memory, index_at, 2)
		    : 0;
}

void pi_methods_prefetch(struct pi_hotspot *jvm, const uint64_t *methods, size_t count)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_memory *memory = jvm->memory;
	uint64_t chains[3 * PI_MOST_PREFETCHED_METHODS] = { 0 };
	size_t wanted = 0;

	for (size_t i = 0; i < count; i++) {
		const struct pi_method *known = pi_map_get(&jvm->methods, methods[i]);
		if (!known || !is_fresh(jvm, known->checked_ns, false))
			chains[wanted++] = methods[i] + layout->method_const;
	}
	pi_memory_prefetch(memory, chains, wanted);
	for (size_t i = 0; i < wanted; i++)
		chains[i] = pi_memory_word(memory, chains[i]);
	pi_memory_prefetch(memory, chains, wanted);

	/* From the constant pool, chains lead to the method's name, descriptor and class. */
	for (size_t i = 0; i < wanted; i++) {
		uint64_t pool = pi_memory_word(memory, chains[i] + layout->const_pool);
		const struct class *class = pi_map_get(&jvm->classes, pool);

		chains[2 * wanted + i] =
			slot_of(jvm, pool, chains[i] + layout->const_descriptor_index);
		chains[i] = slot_of(jvm, pool, chains[i] + layout->const_name_index);
		chains[wanted + i] = !pool || (class && is_fresh(jvm, class->checked_ns, false))
					     ? 0
					     : pool + layout->pool_holder;
	}
	pi_memory_prefetch(memory, chains, 3 * wanted);
	for (size_t i = 0; i < 3 * wanted; i++)
		chains[i] = pi_memory_word(memory, chains[i]);
	pi_memory_prefetch(memory, chains, 3 * wanted);
}
