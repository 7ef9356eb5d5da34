/* paths.h: a tree of stacks. The caller locks. A zeroed struct is empty. */
#ifndef PI_AGENT_JPROF_EVENTS_PATHS_H
#define PI_AGENT_JPROF_EVENTS_PATHS_H

#include "agent/jprof/events/stacks.h"
#include "base/tree.h"

struct pi_paths {
	struct pi_tree tree;
	struct pi_map methods;
	struct pi_names *labels;
	bool is_full; /* some paths were cut short */
};

/* The text as one printable word; 0 when memory is out. */
__attribute__((format(printf, 2, 3))) uint32_t pi_paths_label(struct pi_paths *paths,
							      const char *format, ...);

static inline const char *pi_paths_text(const struct pi_paths *paths, uint32_t label)
{
	return label ? pi_names_string(paths->labels, label) : "[unknown]";
}

/* These two return the last node that there was room for: 0 if the tree is still empty. */
uint32_t pi_paths_child(struct pi_paths *paths, uint32_t parent, uint32_t label);
uint32_t pi_paths_descend(struct pi_paths *paths, uint32_t node, const pi_java_stack *stack);

/* The label of a last node for objects of a class, and of one size unless that is 0. */
uint32_t pi_paths_object_label(struct pi_paths *paths, const char *class, uint64_t size);

void pi_paths_clear(struct pi_paths *paths);

#endif
