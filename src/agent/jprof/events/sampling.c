/* SCS: the stacks of the threads at which an event occurs. */
#include <inttypes.h>
#include <pthread.h>

#include "agent/jprof/events/events.h"
#include "agent/jprof/events/idle.h"
#include "agent/jprof/probes/clocks.h"
#include "agent/jprof/probes/probes.h"
#include "agent/jvmti/waits.h"
#include "sys/identity.h"
#include "sys/session_locks.h"

#define UNSELECTED UINT64_MAX

/* A tree for each of a server's virtual threads would soon leave no room for a new one. */
#define MOST_ROOTS 10000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static struct pi_paths paths;
static struct pi_map roots; /* by the thread's Java id */
static unsigned selected_count;
static _Atomic uint64_t occurrences;
static _Atomic uintptr_t run_number; /* odd while sampling */
static bool has_begun;
static uint64_t begin_ticks;
static unsigned written;

static const struct pi_jprof_sampling *wanted(void)
{
	return &pi_jprof.options->sampling;
}

static uint64_t add_root(JNIEnv *jni, jthread thread, bool is_its_own)
{
	jvmtiThreadInfo info = { 0 };
	uint64_t root = UNSELECTED;

	(*jvmti)->GetThreadInfo(jvmti, thread, &info);
	if (pi_selects_name(&pi_jprof.options->threads, info.name ?: ""))
		root = pi_paths_child(&paths, 0,
				      is_its_own ? pi_paths_label(&paths, "%08x_%s",
								  pi_stacks_thread_id(jni, thread),
								  info.name ?: "")
						 : pi_paths_label(&paths, "00000000_[others]"));
	pi_jprof_release(jvmti, info.name);
	(*jni)->DeleteLocalRef(jni, info.thread_group);
	(*jni)->DeleteLocalRef(jni, info.context_class_loader);
	return root;
}

/* Under the lock. 0 for a thread that is not sampled. */
static uint32_t root_of(JNIEnv *jni, jthread thread)
{
	if (run_number % 2 == 0 || !thread)
		return 0;

	uint64_t number = pi_java_number_of(jni, thread);
	bool has_room = selected_count < MOST_ROOTS;
	struct pi_map_slot *slot =
		has_room ? pi_map_put(&roots, number) : pi_map_find(&roots, number);
	uint64_t root = slot ? slot->number : 0;

	if (!root) {
		root = add_root(jni, thread, slot != NULL);
		selected_count += slot && root != UNSELECTED;
	}
	if (slot)
		slot->number = root;
	return root == UNSELECTED ? 0 : (uint32_t)root;
}

/* `class` and `size` are for the node that + adds. */
static void add_here(JNIEnv *jni, jthread self, const char *class, uint64_t size, uint64_t amount)
{
	pi_java_stack stack = pi_stack_here(jvmti, jni, self);

	pthread_mutex_lock(&lock);
	uint32_t node = root_of(jni, self);
	if (node) {
		node = pi_paths_descend(&paths, node, &stack);
		if (wanted()->with_class)
			node = pi_paths_child(&paths, node,
					      pi_paths_object_label(&paths, class, size));
		paths.tree.nodes.items[node].self += amount;
	}
	pthread_mutex_unlock(&lock);
	free(stack.items);
}

static void on_object(const struct pi_allocation *allocation)
{
	char name[PI_CLASS_NAME_SIZE];

	pi_probe_pause();
	if (pi_objects_select(allocation, name))
		add_here(allocation->jni, allocation->thread, name,
			 pi_jprof.options->by_size ? allocation->size : 0,
			 (uint64_t)(allocation->bytes + 0.5));
	pi_probe_resume();
}

static bool is_due(void)
{
	uint64_t interval = wanted()->interval;

	return interval && ++occurrences % interval == 0;
}

static void on_monitor(const struct pi_wait *wait)
{
	char name[PI_CLASS_NAME_SIZE];

	if (!is_due())
		return;
	pi_java_type_of(jvmti, wait->jni, wait->lock, PI_AS_IN_JPROF, name);
	add_here(wait->jni, wait->thread, name, 0, wanted()->interval);
}

static void JNICALL on_class(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jclass class)
{
	char name[PI_CLASS_NAME_SIZE];

	if (!is_due())
		return;
	pi_java_class_name(jvmti, class, PI_AS_IN_JPROF, name);
	add_here(jni, thread, name, 0, wanted()->interval);
}

static void add_idler(JNIEnv *jni, uintptr_t run, jthread thread, const pi_java_stack *stack,
		      uint32_t *node, uint64_t ticks)
{
	pthread_mutex_lock(&lock);
	/* The nodes of an earlier run may be gone. */
	if (run_number == run) {
		if (stack && (*node = root_of(jni, thread)))
			*node = pi_paths_descend(&paths, *node, stack);
		if (*node)
			paths.tree.nodes.items[*node].self += ticks;
	}
	pthread_mutex_unlock(&lock);
}

static void JNICALL watch_idle(jvmtiEnv *env, JNIEnv *jni, void *run)
{
	pi_idle_watch(env, jni, &(struct pi_idle_watch){ &run_number, (uintptr_t)run, add_idler });
}

static int listen_to_objects(pi_allocation_hook *hook, struct pi_err *err)
{
	uint64_t interval = wanted()->interval;

	return pi_objects_listen(PI_SUBSCRIBER_SCS, interval == 1 ? PI_EVERY_OBJECT : interval,
				 hook, err);
}

static int open_sampling(struct pi_err *err)
{
	if (wanted()->event == PI_SCS_NONE)
		return 0;
	return pi_jprof_environment(&jvmti, &(jvmtiCapabilities){ 0 },
				    &(jvmtiEventCallbacks){ .ClassLoad = on_class }, err)
		       ?: wanted()->event == PI_SCS_ALLOCATED_BYTES ? listen_to_objects(NULL, err)
								    : 0;
}

static int start_source(JNIEnv *jni, struct pi_err *err)
{
	static const struct pi_wait_listener listeners[PI_SCS_EVENTS] = {
		[PI_SCS_MONITOR_WAIT].hooks[PI_WAIT_CALLED] = on_monitor,
		[PI_SCS_MONITOR_WAITED].hooks[PI_WAIT_RETURNS] = on_monitor,
		[PI_SCS_CONTENDED_ENTER].hooks[PI_WAIT_BLOCKS] = on_monitor,
		[PI_SCS_CONTENDED_ENTERED].hooks[PI_WAIT_IS_OVER] = on_monitor,
	};

	switch (wanted()->event) {
	case PI_SCS_ALLOCATED_BYTES:
		return listen_to_objects(on_object, err);
	case PI_SCS_CLASS_LOAD:
		pi_jprof_enable(jvmti, JVMTI_EVENT_CLASS_LOAD, true);
		return 0;
	case PI_SCS_IDLE:
		return pi_java_start_thread(jvmti, jni, watch_idle, (void *)(uintptr_t)run_number)
			       ? 0
			       : pi_fail(err, EAGAIN, "SCS=IDLE cannot start its thread");
	default:
		return pi_waits_listen(jni, PI_SUBSCRIBER_SCS, &listeners[wanted()->event])
			       ? 0
			       : pi_fail(err, ENOTSUP, "this JVM does not tell of its monitors");
	}
}

static int switch_to(JNIEnv *jni, bool on, struct pi_err *err)
{
	if (run_number % 2 == on)
		return 0;
	if (on)
		pi_stacks_start(jni, PI_SUBSCRIBER_SCS);
	run_number++;
	(on ? pi_session_lock_take : pi_session_lock_release)(PI_LOCK_STACKS, 0);
	(on ? pi_session_lock_take : pi_session_lock_release)(PI_LOCK_STACKS,
							      pi_identity_of(getpid(), NULL));
	if (on)
		return start_source(jni, err);
	pi_allocations_leave(PI_SUBSCRIBER_SCS);
	pi_waits_listen(jni, PI_SUBSCRIBER_SCS, NULL);
	pi_jprof_enable(jvmti, JVMTI_EVENT_CLASS_LOAD, false);
	pi_stacks_stop(PI_SUBSCRIBER_SCS);
	return 0;
}

/* Depth first, with the newest child first. False when memory is out. */
static bool print_tree(FILE *out)
{
	const struct pi_node *nodes = paths.tree.nodes.items;
	PI_CLEANUP(free) struct {
		uint32_t child, sibling;
	} *links = calloc(paths.tree.nodes.count + 1, sizeof(*links));
	bool padded = pi_jprof.options->style.padded;
	int level = 0;

	if (!links)
		return false;
	for (uint32_t at = 1; at < paths.tree.nodes.count; at++) {
		links[at].sibling = links[nodes[at].parent].child;
		links[nodes[at].parent].child = at;
	}
	for (uint32_t at = links[0].child; at;) {
		fprintf(out, "%*d %*" PRIu64 " %*s%s\n", padded * 4, level, padded * 16,
			nodes[at].self, padded * PI_MIN(level, 64), "",
			pi_paths_text(&paths, nodes[at].label));
		if (links[at].child) {
			at = links[at].child;
			level++;
			continue;
		}
		for (; at && !links[at].sibling; level--)
			at = nodes[at].parent;
		at = links[at].sibling;
	}
	return true;
}

static int write_log(struct pi_err *err)
{
	const struct pi_jprof_options *options = pi_jprof.options;
	const char *column = wanted()->event == PI_SCS_IDLE ? "SAMPLES" : "EVENT";
	bool padded = options->style.padded;
	struct pi_jprof_log log;
	int rc = pi_jprof_log_open(&log, options, options->calls ? "scs" : "rt", ++written,
				   (uint32_t)getpid(), err);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&lock);
	fprintf(log.out,
		"Base Values\n  :: %s = %s, sampled every %" PRIu64 "%s\n\n"
		"Column Labels\n"
		"  :: LV = Level of nesting; a thread is at zero\n"
		"  :: NAME = Method, thread or (class). Values are its own, without those of its "
		"callees\n\n"
		"%s%sElapsed_Cycles=%" PRIu64 "\nProcess_Number_ID=%d\n\n%*s %*s NAME\n",
		column, pi_scs_event_names[wanted()->event], wanted()->interval,
		wanted()->event == PI_SCS_IDLE ? " ms" : ", and scaled to the whole",
		options->style.types && options->style.legend
			? "Method Types\n  :: M = Method, interpreted or compiled\n  :: N = "
			  "Native\n\n"
			: "",
		paths.is_full ? "Not Counted Exactly\n  :: The tree was full, so new paths count "
				"in their callers\n\n"
			      : "",
		pi_jprof_ticks() - begin_ticks, getpid(), padded * 4, "LV", padded * 16, column);
	bool printed = print_tree(log.out);
	pthread_mutex_unlock(&lock);
	return pi_jprof_log_close(&log, err) ?: printed ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

static void clear(void)
{
	pthread_mutex_lock(&lock);
	pi_paths_clear(&paths);
	pi_map_clear(&roots);
	selected_count = 0;
	pthread_mutex_unlock(&lock);
	has_begun = false;
}

static int act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	if (wanted()->event == PI_SCS_NONE)
		return 0;
	if (action == PI_JPROF_START && !has_begun) {
		has_begun = true;
		begin_ticks = pi_jprof_ticks();
	}

	int rc = action == PI_JPROF_FLUSH ? 0 : switch_to(jni, action == PI_JPROF_START, err);
	if (action == PI_JPROF_START || action == PI_JPROF_RESET)
		return rc;
	if (!has_begun && action == PI_JPROF_EXIT && written == 0)
		pi_jprof_warn("no stacks were sampled: add START, or use `pinspect rtdriver`");
	if (!has_begun)
		return action == PI_JPROF_EXIT
			       ? 0
			       : pi_fail(err, ENODATA,
					 "nothing is being sampled; `start` comes first");
	rc = write_log(err);
	if (rc == 0 && action == PI_JPROF_END)
		clear();
	return rc;
}

const struct pi_jprof_part pi_jprof_sampling = { .open = open_sampling, .act = act };
