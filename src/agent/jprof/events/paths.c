#include "agent/jprof/events/paths.h"

#include <inttypes.h>
#include <stdarg.h>

#define MOST_NODES (4u << 20)

uint32_t pi_paths_label(struct pi_paths *paths, const char *format, ...)
{
	struct pi_arena arena = { 0 };
	char text[4 * PI_CLASS_NAME_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	paths->labels = paths->labels ?: pi_names_new();

	const char *word = paths->labels ? pi_call_word(&arena, text, strlen(text)) : NULL;
	uint32_t label = word ? pi_names_add_string(paths->labels, word, strlen(word)) : 0;
	pi_arena_clear(&arena);
	return label;
}

uint32_t pi_paths_child(struct pi_paths *paths, uint32_t parent, uint32_t label)
{
	paths->tree.max_nodes = MOST_NODES;

	uint32_t child = pi_vector_extend(&paths->tree.nodes, (size_t)1)
				 ? pi_tree_child(&paths->tree, parent, label)
				 : 0;
	paths->is_full |= child == 0;
	return child ?: parent;
}

uint32_t pi_paths_object_label(struct pi_paths *paths, const char *class, uint64_t size)
{
	return size ? pi_paths_label(paths, "(%s:%" PRIu64 ")", class, size)
		    : pi_paths_label(paths, "(%s)", class);
}

uint32_t pi_paths_descend(struct pi_paths *paths, uint32_t node, const pi_java_stack *stack)
{
	size_t skipped = pi_jprof.options->style.types ? 0 : PI_METHOD_TYPE_SIZE;

	for (size_t i = stack->count; i-- > 0;) {
		struct pi_map_slot *slot = pi_map_put(&paths->methods, (uintptr_t)stack->items[i]);
		if (!slot)
			break;
		slot->number =
			slot->number ?: pi_paths_label(paths, "%s", stack->items[i] + skipped);

		uint32_t child = pi_paths_child(paths, node, (uint32_t)slot->number);
		if (child == node)
			break;
		node = child;
	}
	return node;
}

void pi_paths_clear(struct pi_paths *paths)
{
	pi_tree_clear(&paths->tree);
	pi_map_clear(&paths->methods);
	pi_names_free(paths->labels);
	*paths = (struct pi_paths){ 0 };
}
