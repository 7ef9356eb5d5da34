/* process_tree.h: the processes that -p names, and their descendants. Finding them disturbs
 * none. */
#ifndef PI_RECORD_ATTACH_PROCESS_TREE_H
#define PI_RECORD_ATTACH_PROCESS_TREE_H

#include "base/error.h"
#include "base/map.h"
#include "base/util.h"
#include "sys/procfs.h"
#include "sys/task.h"

struct pi_tree_process {
	pid_t pid, parent;
	bool named;
	bool recordable; /* the fields below are valid only if so */
	bool readable;
	bool is_jvm;
	bool has_jvm; /* it is a JVM, or has one among its descendants */
};

/* A zeroed tree is empty. */
struct pi_process_tree {
	PI_VECTOR(struct pi_tree_process) members; /* the named ones first */
	struct pi_map places;			   /* indexes into `members`, by pid */
	size_t left_out;			   /* descendants that may not be recorded */
	struct pi_err why_left_out;		   /* names the first of them */
};

/* Fails with the reason why the process cannot be recorded. */
PI_MUST_CHECK int pi_process_tree_add_named(struct pi_process_tree *tree, pid_t pid,
					    struct pi_err *err);

/* Appends the descendants that are new, but never the recorder or its children. */
PI_MUST_CHECK int pi_process_tree_add_descendants(struct pi_process_tree *tree, struct pi_err *err);

void pi_process_tree_leave_out(struct pi_process_tree *tree, struct pi_tree_process *member,
			       const char *why);

/* Whether `pids` are exactly the tree's recordable processes. */
bool pi_process_tree_is(const struct pi_process_tree *tree, const pi_pid_list *pids);

size_t pi_process_tree_threads(const struct pi_process_tree *tree);

void pi_process_tree_clear(struct pi_process_tree *tree);

#endif
