/* SCS: the stacks of the threads at which an event occurs. */
#include <inttypes.h>
#include <pthread.h>

#include "jprof/agent/clocks.h"
#include "jprof/agent/events/events.h"
#include "state/marks.h"
#include "target/identity.h"

#define IDLE_DEPTH 2048
#define UNSELECTED UINT64_MAX

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static struct pi_paths paths;
static struct pi_map roots; /* by the thread's Java id */
static _Atomic uint64_t occurrences;
static _Atomic uintptr_t run_number; /* odd while sampling */
static bool has_begun;
static uint64_t begin_ticks;
static unsigned written;

static const struct pi_jprof_sampling *wanted(void)
{
	return &pi_jprof.options->sampling;
}

static uint64_t add_root(JNIEnv *jni, jthread thread)
{
	jvmtiThreadInfo info = { 0 };
	uint64_t root = UNSELECTED;

	(*jvmti)->GetThreadInfo(jvmti, thread, &info);
	if (pi_selects_name(&pi_jprof.options->threads, info.name ?: ""))
		root = pi_paths_child(&paths, 0,
				      pi_paths_label(&paths, "%08x_%s",
						     pi_java_thread_id(jni, thread),
						     info.name ?: ""));
	pi_jprof_release(jvmti, info.name);
	(*jni)->DeleteLocalRef(jni, info.thread_group);
	(*jni)->DeleteLocalRef(jni, info.context_class_loader);
	return root;
}

/* `class` and `size` are for a last node, unless they are NULL and 0. */
static void add(JNIEnv *jni, jthread thread, struct pi_java_stack stack, const char *class,
		uint64_t size, uint64_t amount)
{
	uint64_t id = thread ? pi_java_number_of(jni, thread) : 0;

	pthread_mutex_lock(&lock);
	struct pi_map_slot *slot = run_number % 2 ? pi_map_put(&roots, id) : NULL;
	if (slot && (slot->number = slot->number ?: add_root(jni, thread)) &&
	    slot->number != UNSELECTED) {
		uint32_t node = pi_paths_descend(&paths, jvmti, jni, (uint32_t)slot->number, stack);
		if (class)
			node = pi_paths_child(
				&paths, node,
				size ? pi_paths_label(&paths, "(%s:%" PRIu64 ")", class, size)
				     : pi_paths_label(&paths, "(%s)", class));
		paths.nodes.items[node].value += amount;
	}
	pthread_mutex_unlock(&lock);
}

void pi_sampling_add_object(JNIEnv *jni, jthread thread, const char *class, uint64_t size,
			    uint64_t bytes)
{
	struct pi_java_stack stack = pi_java_stack_here(jvmti);

	add(jni, thread, stack, wanted()->with_class ? class : NULL,
	    pi_jprof.options->by_size ? size : 0, bytes);
	free(stack.frames);
}

static void occur(JNIEnv *jni, jthread thread, jobject object, jclass class)
{
	uint64_t interval = wanted()->interval;
	char name[PI_CLASS_NAME_SIZE];

	if (!interval || ++occurrences % interval != 0)
		return;
	if (object && wanted()->with_class)
		pi_java_type_of(jvmti, jni, object, PI_AS_IN_JPROF, name);
	else if (wanted()->with_class)
		pi_java_class_name(jvmti, class, PI_AS_IN_JPROF, name);

	struct pi_java_stack stack = pi_java_stack_here(jvmti);
	add(jni, thread, stack, wanted()->with_class ? name : NULL, 0, interval);
	free(stack.frames);
}

static void JNICALL on_wait(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jobject object,
			    jlong timeout PI_UNUSED)
{
	occur(jni, thread, object, NULL);
}

static void JNICALL on_waited(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jobject object,
			      jboolean timed_out PI_UNUSED)
{
	occur(jni, thread, object, NULL);
}

static void JNICALL on_monitor(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jobject object)
{
	occur(jni, thread, object, NULL);
}

static void JNICALL on_class(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jclass class)
{
	occur(jni, thread, NULL, class);
}

static void sample_idle(JNIEnv *jni, jthread self, uint64_t ticks)
{
	jvmtiStackInfo *all = NULL;
	jint count = 0;

	(*jvmti)->GetAllStackTraces(jvmti, IDLE_DEPTH, &all, &count);
	(*jni)->EnsureLocalCapacity(jni, count + 16);
	(*jni)->ExceptionClear(jni);
	for (const jvmtiStackInfo *info = all; info < all + count; info++) {
		if ((uint32_t)info->state & wanted()->states &&
		    !(*jni)->IsSameObject(jni, info->thread, self))
			add(jni, info->thread,
			    (struct pi_java_stack){ info->frame_buffer, info->frame_count }, NULL,
			    0, ticks);
		(*jni)->DeleteLocalRef(jni, info->thread);
	}
	pi_jprof_release(jvmti, all);
}

/* A sample that comes late stands for all the ticks since the one before. */
static void JNICALL watch_idle(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, void *run)
{
	uint64_t interval = wanted()->interval * PI_MS, last = pi_now();
	jthread self = NULL;

	(*jvmti)->GetCurrentThread(jvmti, &self);
	while (run_number == (uintptr_t)run) {
		struct timespec until = pi_timespec(last + interval);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);

		uint64_t ticks = (pi_now() - last) / interval;
		last += ticks * interval;
		if (ticks > 0 && run_number == (uintptr_t)run)
			sample_idle(jni, self, ticks);
	}
}

static int open_sampling(struct pi_err *err)
{
	static const jvmtiEventCallbacks callbacks = {
		.MonitorWait = on_wait,
		.MonitorWaited = on_waited,
		.MonitorContendedEnter = on_monitor,
		.MonitorContendedEntered = on_monitor,
		.ClassLoad = on_class,
	};

	if (wanted()->event == PI_SCS_NONE)
		return 0;
	return pi_jprof_environment(
		&jvmti, &(jvmtiCapabilities){ .can_generate_monitor_events = 1 }, &callbacks, err);
}

static int switch_to(JNIEnv *jni, bool on, struct pi_err *err)
{
	static const int events[PI_SCS_EVENTS] = {
		[PI_SCS_MONITOR_WAIT] = JVMTI_EVENT_MONITOR_WAIT,
		[PI_SCS_MONITOR_WAITED] = JVMTI_EVENT_MONITOR_WAITED,
		[PI_SCS_CONTENDED_ENTER] = JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
		[PI_SCS_CONTENDED_ENTERED] = JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
		[PI_SCS_CLASS_LOAD] = JVMTI_EVENT_CLASS_LOAD,
	};

	if (run_number % 2 == on)
		return 0;
	run_number++;
	(on ? pi_mark_set : pi_mark_clear)(PI_MARK_STACKS, 0);
	(on ? pi_mark_set : pi_mark_clear)(PI_MARK_STACKS, pi_identity_of(getpid(), NULL));
	if (events[wanted()->event])
		pi_jprof_enable(jvmti, events[wanted()->event], on);
	if (on && wanted()->event == PI_SCS_IDLE &&
	    !pi_java_start_thread(jvmti, jni, watch_idle, (void *)(uintptr_t)run_number))
		return pi_fail(err, EAGAIN, "SCS=IDLE cannot start its thread");
	return 0;
}

static void print_tree(FILE *out)
{
	const struct pi_path_node *nodes = paths.nodes.items;
	bool padded = pi_jprof.options->style.padded;
	int level = 0;

	for (uint32_t at = nodes ? nodes[0].first_child : 0; at;) {
		fprintf(out, "%*d %*" PRIu64 " %*s%s\n", padded * 4, level, padded * 16,
			nodes[at].value, padded * PI_MIN(level, 64), "",
			pi_paths_text(&paths, nodes[at].label));
		if (nodes[at].first_child) {
			at = nodes[at].first_child;
			level++;
			continue;
		}
		for (; at && !nodes[at].next_sibling; level--)
			at = nodes[at].parent;
		at = nodes[at].next_sibling;
	}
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
	print_tree(log.out);
	pthread_mutex_unlock(&lock);
	return pi_jprof_log_close(&log, err);
}

static void clear(void)
{
	pthread_mutex_lock(&lock);
	pi_paths_clear(&paths);
	pi_map_clear(&roots);
	pthread_mutex_unlock(&lock);
	has_begun = false;
}

static int act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	if (wanted()->event == PI_SCS_NONE)
		return 0;
	if (action == PI_JPROF_START && !has_begun) {
		pi_java_prepare(jni);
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
