#include "record/attach/process_tree.h"

#include <stdio.h>
#include <sys/uio.h>

#include "sys/maps.h"
#include "sys/task.h"

struct link {
	pid_t parent, child;
};

typedef PI_VECTOR(struct link) link_list;

static bool is_readable(pid_t pid)
{
	char byte;
	struct iovec ours = { &byte, 1 }, nowhere = { NULL, 1 };

	return process_vm_readv(pid, &ours, 1, &nowhere, 1, 0) >= 0 || errno != EPERM;
}

static int examine(struct pi_tree_process *member, struct pi_err *err)
{
	pid_t pid = member->pid;
	char status[4096];
	bool jvm = false;

	if (pi_procfs_read(status, sizeof(status), "/proc/%d/status", pid) <= 0)
		return pi_fail(err, ESRCH, "there is no such process");
	long group = pi_procfs_innermost(status, "Tgid");
	if (group != pid)
		return pi_fail(err, ESRCH, "it is a thread of process %ld; name that instead",
			       group);
	if (pid == getpid())
		return pi_fail(err, ESRCH, "it is pinspect itself");
	pid_t tid = pi_live_thread(pid);
	if (!tid)
		return pi_fail(err, ESRCH, "it has ended, and waits for its parent");

	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_of(tid);
	if (maps.fd < 0)
		return pi_fail(
			err, EPERM,
			"it is another user's, or has privileges that we lack; run pinspect as "
			"its user or as root");
	for (struct pi_mapping_info mapping; !jvm && pi_maps_next(&maps, &mapping);)
		jvm = strstr(mapping.path, "/libjvm.so") != NULL;
	member->recordable = true;
	member->readable = is_readable(tid);
	member->is_jvm = jvm;
	return 0;
}

static struct pi_tree_process *find(const struct pi_process_tree *tree, pid_t pid)
{
	const struct pi_map_slot *slot = pid > 0 ? pi_map_find(&tree->places, (uint64_t)pid) : NULL;

	return slot ? &tree->members.items[slot->number] : NULL;
}

/* NULL when memory is out. */
static struct pi_tree_process *add(struct pi_process_tree *tree, pid_t pid)
{
	struct pi_map_slot *slot = pi_vector_reserve(&tree->members, tree->members.count + 1)
					   ? pi_map_put(&tree->places, (uint64_t)pid)
					   : NULL;

	if (!slot)
		return NULL;
	slot->number = tree->members.count++;
	tree->members.items[slot->number] = (struct pi_tree_process){ .pid = pid };
	return &tree->members.items[slot->number];
}

int pi_process_tree_add_named(struct pi_process_tree *tree, pid_t pid, struct pi_err *err)
{
	struct pi_tree_process *member = add(tree, pid);

	if (!member)
		return pi_fail(err, ENOMEM, "out of memory");
	member->named = true;
	return examine(member, err);
}

void pi_process_tree_leave_out(struct pi_process_tree *tree, struct pi_tree_process *member,
			       const char *why)
{
	struct pi_task_status status = { 0 };

	member->recordable = false;
	if (tree->left_out++ > 0)
		return;
	pi_task_status(member->pid, member->pid, &status);
	pi_err_set(&tree->why_left_out, "process %d (%s): %s", member->pid, status.name, why);
}

static int by_parent(const void *left, const void *right)
{
	const struct link *a = left, *b = right;

	return a->parent != b->parent ? a->parent - b->parent : a->child - b->child;
}

/* Not every kernel has /proc/PID/task/TID/children. False when memory is out. */
static bool list_links(link_list *links)
{
	pi_pid_list pids = { 0 };
	struct pi_procfs_stat stat;

	pi_procfs_list(0, &pids);
	bool fits = true;
	/* The first thread's file is cheaper than the process's, which adds up all threads. */
	for (size_t i = 0; fits && i < pids.count; i++)
		if (pids.items[i] != getpid() &&
		    pi_procfs_stat(pids.items[i], pids.items[i], &stat))
			fits = pi_vector_push(
				links,
				(struct link){ (pid_t)stat.fields[PI_STAT_PARENT], pids.items[i] });
	if (links->count > 0)
		qsort(links->items, links->count, sizeof(struct link), by_parent);
	free(pids.items);
	return fits;
}

static size_t first_link_of(const link_list *links, pid_t parent)
{
	size_t low = 0;

	for (size_t high = links->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (links->items[middle].parent < parent)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* False when memory is out. */
static bool add_child(struct pi_process_tree *tree, struct link link)
{
	struct pi_tree_process *child = find(tree, link.child);
	struct pi_err why;

	if (!child && (child = add(tree, link.child)) && examine(child, &why) == -EPERM)
		pi_process_tree_leave_out(tree, child, why.msg);
	if (child)
		child->parent = link.parent;
	return child != NULL;
}

int pi_process_tree_add_descendants(struct pi_process_tree *tree, struct pi_err *err)
{
	link_list links = { 0 };
	bool fits = list_links(&links);

	for (size_t i = 0; fits && i < tree->members.count; i++) {
		pid_t parent = tree->members.items[i].pid;
		for (size_t at = first_link_of(&links, parent);
		     fits && at < links.count && links.items[at].parent == parent; at++)
			fits = add_child(tree, links.items[at]);
	}
	free(links.items);
	for (size_t i = 0; i < tree->members.count; i++)
		for (struct pi_tree_process *up = &tree->members.items[i];
		     tree->members.items[i].is_jvm && up && !up->has_jvm;
		     up = find(tree, up->parent))
			up->has_jvm = true;
	return fits ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

bool pi_process_tree_is(const struct pi_process_tree *tree, const pi_pid_list *pids)
{
	size_t recordable = 0;

	for (size_t i = 0; i < pids->count; i++) {
		const struct pi_tree_process *member = find(tree, pids->items[i]);
		if (!member || !member->recordable)
			return false;
	}
	for (size_t i = 0; i < tree->members.count; i++)
		recordable += tree->members.items[i].recordable;
	return recordable == pids->count;
}

size_t pi_process_tree_threads(const struct pi_process_tree *tree)
{
	pi_pid_list tids = { 0 };

	for (size_t i = 0; i < tree->members.count; i++)
		if (tree->members.items[i].recordable)
			pi_procfs_list(tree->members.items[i].pid, &tids);
	free(tids.items);
	return tids.count;
}

void pi_process_tree_clear(struct pi_process_tree *tree)
{
	free(tree->members.items);
	pi_map_clear(&tree->places);
	*tree = (struct pi_process_tree){ 0 };
}
