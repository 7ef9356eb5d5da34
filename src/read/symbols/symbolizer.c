#include "read/symbols/symbolizer.h"

#include <limits.h>

static uint32_t add_text(struct pi_names *names, const char *text)
{
	return pi_names_add_string(names, text, strlen(text));
}

static bool add_frame(struct pi_symbolizer *symbolizer, struct pi_frame frame,
		      const struct pi_source_line *line)
{
	char path[2 * PATH_MAX];

	if (line && line->line) {
		pi_source_path(line, path, sizeof(path));
		frame.file = add_text(symbolizer->names, path);
		frame.line = line->line;
	}

	uint32_t id = pi_names_add_frame(symbolizer->names, frame);
	return id && pi_vector_push(&symbolizer->chains, id);
}

static bool add_chain(struct pi_symbolizer *symbolizer, uint32_t id, uint32_t pid)
{
	struct pi_names *names = symbolizer->names;
	struct pi_frame frame = *pi_names_frame(names, id);
	struct pi_function function = *pi_names_function(names, frame.function);
	const struct pi_module *module = pi_names_module(names, function.module);
	uint64_t address = function.address + frame.position;
	struct pi_source_line lines[PI_MOST_INLINED];
	struct pi_module_symbols found = { 0 };
	struct pi_symbol symbol;

	/* A frame with a line has been through here. */
	if (function.kind == PI_FUNCTION_NATIVE && function.module && function.address &&
	    !frame.line)
		found = pi_symbol_store_find(symbolizer->store,
					     pi_names_string(names, module->path),
					     pi_names_string(names, module->build_id), pid);
	if (!function.name && found.elf && pi_elf_function_at(found.elf, address, &symbol)) {
		function.name = add_text(names, symbol.name);
		function.address = symbol.address;
		frame.function = pi_names_add_function(names, function);
		frame.position = (uint32_t)(address - symbol.address);
	}

	size_t count = found.source ? pi_source_find(found.source, address, lines) : 0;
	if (count > 0 && !lines->line)
		count = 0;

	bool added = pi_vector_push(&symbolizer->chains, (uint32_t)PI_MAX(count, 1)) &&
		     add_frame(symbolizer, frame, count > 0 ? lines : NULL);
	for (size_t i = 1; added && i < count; i++) {
		struct pi_function inlined = { .kind = PI_FUNCTION_NATIVE,
					       .module = function.module,
					       .name = add_text(names, lines[i].inlined) };

		added = add_frame(
			symbolizer,
			(struct pi_frame){ pi_names_add_function(names, inlined), .inlined = true },
			&lines[i]);
	}
	return added;
}

bool pi_symbolize(struct pi_symbolizer *symbolizer, struct pi_entry *entry)
{
	struct pi_sample_record *sample = &entry->record.sample;
	pi_ids *stack = &symbolizer->stack;

	if (entry->record.type != PI_RECORD_SAMPLE)
		return true;
	stack->count = 0;
	for (uint32_t i = 0; i < sample->depth; i++) {
		uint32_t id = sample->frames[i];

		if (!pi_vector_extend(&symbolizer->by_frame, (size_t)id + 1))
			return false;
		if (!symbolizer->by_frame.items[id]) {
			symbolizer->by_frame.items[id] = (uint32_t)symbolizer->chains.count + 1;
			if (!add_chain(symbolizer, id, entry->record.pid))
				return false;
		}

		const uint32_t *chain = symbolizer->chains.items + symbolizer->by_frame.items[id];
		size_t count = stack->count + chain[-1] + sample->depth - i <= PI_MAX_DEPTH
				       ? chain[-1]
				       : 1;
		if (!pi_vector_reserve(stack, stack->count + count))
			return false;
		while (count-- > 0)
			stack->items[stack->count++] = *chain++;
	}
	sample->frames = stack->items;
	sample->depth = (uint32_t)stack->count;
	entry->kept = 0;
	return true;
}

void pi_symbolizer_clear(struct pi_symbolizer *symbolizer)
{
	free(symbolizer->by_frame.items);
	free(symbolizer->chains.items);
	free(symbolizer->stack.items);
}
