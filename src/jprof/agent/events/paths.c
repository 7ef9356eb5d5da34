#include "jprof/agent/events/paths.h"

#include <stdarg.h>

#define FIRST_DEPTH 128
#define MOST_NODES (4u << 20)
#define HIDDEN UINT64_MAX

struct pi_java_stack pi_java_stack_here(jvmtiEnv *jvmti)
{
	struct pi_java_stack stack = { 0 };

	for (jint room = FIRST_DEPTH;; room *= 4) {
		jvmtiFrameInfo *frames = reallocarray(stack.frames, (size_t)room, sizeof(*frames));
		if (!frames)
			return stack;
		stack.frames = frames;
		if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, room, frames, &stack.depth) != 0)
			stack.depth = 0;
		if (stack.depth < room)
			return stack;
	}
}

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
	uint64_t key = ((uint64_t)parent + 1) << 32 | label;
	struct pi_map_slot *slot = pi_map_find(&paths->children, key);
	size_t child = PI_MAX(paths->nodes.count, 1);

	if (slot)
		return (uint32_t)slot->number;
	if (child == MOST_NODES || !pi_vector_reserve(&paths->nodes, child + 1) ||
	    !(slot = pi_map_put(&paths->children, key)) ||
	    !pi_vector_extend(&paths->nodes, child + 1)) {
		paths->is_full = true;
		return parent;
	}

	struct pi_path_node *nodes = paths->nodes.items;
	nodes[child] = (struct pi_path_node){ parent, label, 0, nodes[parent].first_child, 0 };
	nodes[parent].first_child = (uint32_t)child;
	return (uint32_t)(slot->number = child);
}

/* Asked while the method is on a stack, so its class is still there. */
static uint64_t label_method(struct pi_paths *paths, jvmtiEnv *jvmti, JNIEnv *jni,
			     const jvmtiFrameInfo *frame)
{
	char owner[PI_CLASS_NAME_SIZE], *name = NULL, *descriptor = NULL;
	const char *type = frame->location < 0 ? "N:" : "M:";
	jclass class = NULL;

	(*jvmti)->GetMethodDeclaringClass(jvmti, frame->method, &class);
	(*jvmti)->GetMethodName(jvmti, frame->method, &name, &descriptor, NULL);
	pi_java_class_name(jvmti, class, PI_AS_IN_JPROF, owner);

	bool is_ours = pi_utf_starts(pi_utf(owner), "java/lang/Pinspect") ||
		       pi_utf_starts(pi_utf(owner), "pinspect/");
	uint64_t label = is_ours ? HIDDEN
				 : pi_paths_label(paths, "%s%s.%s%s",
						  pi_jprof.options->style.types ? type : "", owner,
						  name ?: "", descriptor ?: "");
	pi_jprof_release(jvmti, name);
	pi_jprof_release(jvmti, descriptor);
	(*jni)->DeleteLocalRef(jni, class);
	return label;
}

uint32_t pi_paths_descend(struct pi_paths *paths, jvmtiEnv *jvmti, JNIEnv *jni, uint32_t node,
			  struct pi_java_stack stack)
{
	for (jint i = stack.depth; i-- > 0;) {
		struct pi_map_slot *slot =
			pi_map_put(&paths->methods, (uintptr_t)stack.frames[i].method);
		if (!slot)
			break;
		slot->number = slot->number ?: label_method(paths, jvmti, jni, &stack.frames[i]);
		if (slot->number == HIDDEN)
			continue;

		uint32_t child = pi_paths_child(paths, node, (uint32_t)slot->number);
		if (child == node)
			break;
		node = child;
	}
	return node;
}

void pi_paths_clear(struct pi_paths *paths)
{
	free(paths->nodes.items);
	pi_map_clear(&paths->children);
	pi_map_clear(&paths->methods);
	pi_names_free(paths->labels);
	*paths = (struct pi_paths){ 0 };
}
