/* JLM's probes. An object's tag leads to its monitor's record. */
#include "agent/jprof/events/monitors.h"

#include <pthread.h>

#include "agent/jprof/probes/clocks.h"
#include "agent/jvmti/waits.h"

#define MOST_SITES 256

/* The JVM keeps 96 KB at the end of a stack for itself, and more if it is told to. */
#define NEAR_STACK_END (192 << 10)
#define ROOM_FOR_RELEASE (16 << 10)

PI_EMBED_CLASS(locks_bytes, PI_LOCKS_CLASS);

struct hold {
	struct pi_monitor *monitor; /* NULL if it does not count */
	uint64_t since;
	uint32_t arrivals;
	bool is_contended;
	bool follows_wait;
};

/* Of a Java thread, platform or virtual. */
struct thread {
	PI_VECTOR(struct hold) holds;
	size_t unlisted; /* holds above those, for which there was no memory */
	struct pi_monitor *awaited;
	uint64_t blocked_since;
	uint32_t blocked_at; /* a node */
	bool comes_from_wait, is_slow;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static jclass probes, class_class;
static jmethodID any_method; /* but an empty one, which the JVM would not call */
static struct pi_monitor_table table;
static PI_VECTOR(struct pi_monitor *) spare;
static struct pi_monitor *_Atomic dead;
static uint64_t numbered, counted_ticks;
static _Atomic uint64_t start_ticks, paused_ticks, pause_start;
static _Atomic bool is_on, has_times;

static uint64_t now(void)
{
	return has_times ? pi_jprof_ticks() - paused_ticks : 0;
}

static uint64_t since(uint64_t then)
{
	uint64_t ticks = now();

	return then ? ticks - PI_MIN(ticks, PI_MAX(then, start_ticks)) : 0;
}

static void zero(struct pi_monitor *monitor)
{
	monitor->first_gets = monitor->recursive_gets = monitor->slow_gets = monitor->hold_ticks =
		0;
	monitor->waited.count = monitor->held.count = 0;
}

/* Records are used again but never freed, since a probe may be a moment late. */
static void retire(struct pi_monitor *monitor)
{
	table.forgotten.first_gets += monitor->first_gets;
	table.forgotten.recursive_gets += monitor->recursive_gets;
	table.forgotten.hold_ticks += monitor->hold_ticks;
	zero(monitor);
	monitor->number = 0;
	monitor->held_since = 0;
	monitor->is_dead = false;
	(void)pi_vector_push(&spare, monitor);
}

static void bury_dead(void)
{
	for (struct pi_monitor *monitor = atomic_exchange(&dead, NULL); monitor;
	     monitor = monitor->next_dead) {
		monitor->is_dead = true;
		if (monitor->slow_gets == 0)
			retire(monitor);
	}
}

static struct pi_monitor *add_monitor(JNIEnv *jni, jobject object)
{
	bool is_class = (*jni)->IsInstanceOf(jni, object, class_class);
	char name[PI_CLASS_NAME_SIZE];

	bury_dead();

	struct pi_monitor *monitor = spare.count ? spare.items[--spare.count] : NULL;
	if (!monitor &&
	    (!(monitor = calloc(1, sizeof(*monitor))) || !pi_vector_push(&table.all, monitor))) {
		free(monitor);
		return NULL;
	}
	if (is_class)
		pi_java_class_name(jvmti, object, PI_AS_IN_JPROF, name);
	else
		pi_java_type_of(jvmti, jni, object, PI_AS_IN_JPROF, name);
	monitor->class = pi_paths_label(&table.paths, "%s%s", name, is_class ? ".class" : "");
	monitor->number = ++numbered;
	(*jvmti)->SetTag(jvmti, object, (jlong)monitor);
	return monitor;
}

static struct pi_monitor *monitor_of(JNIEnv *jni, jobject object)
{
	jlong tag = 0;

	if (!is_on || (*jvmti)->GetTag(jvmti, object, &tag) != 0 || tag)
		return (struct pi_monitor *)tag;
	pthread_mutex_lock(&lock);
	(*jvmti)->GetTag(jvmti, object, &tag);

	struct pi_monitor *monitor = tag ? (struct pi_monitor *)tag : add_monitor(jni, object);
	pthread_mutex_unlock(&lock);
	return monitor;
}

/* This may run while all threads stand still, one of them with our lock. */
static void JNICALL on_free(jvmtiEnv *env PI_UNUSED, jlong tag)
{
	struct pi_monitor *monitor = (struct pi_monitor *)tag;

	monitor->next_dead = dead;
	while (!atomic_compare_exchange_weak(&dead, &monitor->next_dead, monitor))
		continue;
}

static struct thread *current_thread(void)
{
	void *thread = NULL;

	if ((*jvmti)->GetThreadLocalStorage(jvmti, NULL, &thread) != 0 || thread)
		return thread;
	thread = calloc(1, sizeof(struct thread));
	if ((*jvmti)->SetThreadLocalStorage(jvmti, NULL, thread) == 0)
		return thread;
	free(thread);
	return NULL;
}

static void JNICALL on_end(jvmtiEnv *env PI_UNUSED, JNIEnv *jni PI_UNUSED, jthread object PI_UNUSED)
{
	struct thread *thread = NULL;

	if ((*jvmti)->GetThreadLocalStorage(jvmti, NULL, (void **)&thread) != 0 || !thread ||
	    (*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL) != 0)
		return;
	free(thread->holds.items);
	free(thread);
}

static uint32_t node_here(JNIEnv *jni)
{
	jthread self = NULL;

	(*jvmti)->GetCurrentThread(jvmti, &self);

	pi_java_stack stack = pi_stack_here(jvmti, jni, self);
	pthread_mutex_lock(&lock);
	uint32_t node = pi_paths_descend(&table.paths, 0, &stack);
	pthread_mutex_unlock(&lock);
	free(stack.items);
	return node;
}

static void add_site(pi_lock_sites *sites, uint32_t node, uint64_t count, uint64_t ticks)
{
	size_t i = 0;

	pthread_mutex_lock(&lock);
	/* The last place is for all further stacks. */
	while (i < sites->count && sites->items[i].node != node && i < MOST_SITES)
		i++;
	if (i < sites->count ||
	    pi_vector_push(sites, (struct pi_lock_site){ i < MOST_SITES ? node : 0, 0, 0 })) {
		sites->items[i].count += count;
		sites->items[i].ticks += ticks;
	}
	pthread_mutex_unlock(&lock);
}

static struct hold *find_hold(struct thread *thread, const struct pi_monitor *monitor)
{
	for (size_t i = 0; monitor && i < thread->holds.count; i++)
		if (thread->holds.items[i].monitor == monitor)
			return &thread->holds.items[i];
	return NULL;
}

/* For a report during the hold. One who only tries for the monitor must not displace its owner. */
static void open_hold(const struct hold *hold)
{
	atomic_compare_exchange_strong(&hold->monitor->held_since, &(uint64_t){ 0 }, hold->since);
}

static void close_hold(const struct hold *hold)
{
	if (hold && hold->monitor)
		atomic_compare_exchange_strong(&hold->monitor->held_since,
					       &(uint64_t){ hold->since }, 0);
}

/* The JVM does not tell when one who was notified gets the monitor, so others' holds are left
 * out. */
static uint64_t length_after_wait(const struct hold *hold)
{
	uint64_t ticks = since(PI_MAX(hold->since, hold->monitor->freed_at));
	uint64_t others = since(hold->monitor->held_since);

	return ticks - PI_MIN(ticks, others);
}

/* At a release, or at a wait(). */
static void count_hold(JNIEnv *jni, const struct hold *hold)
{
	close_hold(hold);
	if (!hold->monitor || !is_on)
		return;

	uint64_t ticks = hold->follows_wait ? length_after_wait(hold) : since(hold->since);
	hold->monitor->freed_at = now();
	hold->monitor->hold_ticks += ticks;
	if (hold->is_contended || hold->monitor->arrivals != hold->arrivals)
		add_site(&hold->monitor->held, node_here(jni), 1, ticks);
}

/* Calls into Java from further down. If that overflows the stack, the error is left pending. */
static __attribute__((noinline)) bool has_room_for_release(JNIEnv *jni)
{
	char room[ROOM_FOR_RELEASE];

	__asm__ volatile("" : : "r"(room) : "memory");
	(*jni)->CallStaticLongMethod(jni, probes, any_method, 0);
	return !(*jni)->ExceptionCheck(jni);
}

/* Holds are listed even when nothing is counted: frames keep their probes until they return. */
static void JNICALL taking(JNIEnv *jni, jclass class PI_UNUSED, jobject object)
{
	struct thread *thread = object ? current_thread() : NULL;
	uintptr_t left = (uintptr_t)__builtin_frame_address(0) - pi_java_stack_bounds().low;

	/* A stack that is about to overflow must do so now, and not in the probe of the release. */
	if (!thread || (left < NEAR_STACK_END && !has_room_for_release(jni)))
		return;

	struct pi_monitor *monitor = monitor_of(jni, object);
	struct hold hold = { 0 };
	if (find_hold(thread, monitor)) {
		monitor->recursive_gets++;
	} else if (monitor) {
		monitor->first_gets++;
		hold = (struct hold){ monitor, now(), monitor->arrivals, monitor->waiters > 0,
				      false };
		open_hold(&hold);
	}
	if (thread->unlisted > 0 || !pi_vector_push(&thread->holds, hold))
		thread->unlisted++;
	thread->comes_from_wait = false;
}

static void JNICALL released(JNIEnv *jni, jclass class PI_UNUSED)
{
	struct thread *thread = current_thread();

	if (!thread)
		return;
	thread->comes_from_wait = false;
	if (thread->unlisted > 0 || thread->holds.count == 0) {
		thread->unlisted -= thread->unlisted > 0;
		return;
	}
	count_hold(jni, &thread->holds.items[--thread->holds.count]);
}

/* A block counts at its start: it may never end, and taking the stack now delays nobody. */
static void on_block(const struct pi_wait *wait)
{
	struct thread *thread = is_on ? current_thread() : NULL;

	if (!thread || thread->awaited || !(thread->awaited = monitor_of(wait->jni, wait->lock)))
		return;
	thread->blocked_since = now();
	thread->awaited->waiters++;
	thread->awaited->arrivals++;

	const struct hold *hold = find_hold(thread, thread->awaited);
	close_hold(hold);
	/* Coming back from wait() is no acquisition of its own. */
	thread->is_slow = !(hold && thread->comes_from_wait);
	if (!thread->is_slow)
		return;
	thread->awaited->slow_gets++;
	thread->blocked_at = node_here(wait->jni);
	add_site(&thread->awaited->waited, thread->blocked_at, 1, 0);
}

static void on_entry(const struct pi_wait *wait PI_UNUSED)
{
	struct thread *thread = NULL;

	if ((*jvmti)->GetThreadLocalStorage(jvmti, NULL, (void **)&thread) != 0 || !thread ||
	    !thread->awaited)
		return;

	struct pi_monitor *monitor = pi_take(thread->awaited);
	struct hold *hold = find_hold(thread, monitor);
	uint64_t ticks = since(thread->blocked_since);
	bool others_wait = --monitor->waiters > 0;
	if (hold)
		*hold = (struct hold){ monitor, now(), monitor->arrivals, others_wait, false };
	monitor->held_since = hold && is_on ? hold->since : 0;
	if (is_on && thread->is_slow)
		add_site(&monitor->waited, thread->blocked_at, 0, ticks);
}

static void renew(struct hold *hold)
{
	struct pi_monitor *monitor = hold->monitor;

	*hold = (struct hold){ monitor, now(), monitor->arrivals, monitor->waiters > 0, true };
}

/* The hold counts now, since the thread may never leave its block. */
static void on_wait(const struct pi_wait *wait)
{
	struct thread *thread = current_thread();
	struct hold *hold = thread ? find_hold(thread, monitor_of(wait->jni, wait->lock)) : NULL;

	if (!hold)
		return;
	count_hold(wait->jni, hold);
	renew(hold); /* wait() may refuse its argument */
}

/* A thread does not hold the monitor while it is in wait(). */
static void on_waited(const struct pi_wait *wait)
{
	struct thread *thread = current_thread();
	struct hold *hold = thread ? find_hold(thread, monitor_of(wait->jni, wait->lock)) : NULL;

	if (!hold)
		return;
	renew(hold);
	open_hold(hold);
	thread->comes_from_wait = true;
}

static void JNICALL on_pause(jvmtiEnv *env PI_UNUSED)
{
	pause_start = pi_jprof_ticks();
}

static void JNICALL on_pause_end(jvmtiEnv *env PI_UNUSED)
{
	uint64_t start = atomic_exchange(&pause_start, 0);

	paused_ticks += start ? pi_jprof_ticks() - start : 0;
}

static void register_natives(JNIEnv *jni)
{
	static const JNINativeMethod natives[] = { { "taking", "(Ljava/lang/Object;)V", taking },
						   { "release", "()V", released } };

	/* The look-up initialises the class, before anything that calls it has probes. */
	if ((*jni)->RegisterNatives(jni, probes, natives, PI_COUNT(natives)) == 0)
		any_method = (*jni)->GetStaticMethodID(jni, probes, "enter", "(I)J");
}

int pi_monitors_open(JNIEnv *jni, struct pi_err *err)
{
	static bool is_open;
	jvmtiCapabilities capabilities = { .can_tag_objects = 1,
					   .can_generate_object_free_events = 1,
					   .can_generate_garbage_collection_events = 1 };
	jvmtiEventCallbacks callbacks = { .ObjectFree = on_free,
					  .ThreadEnd = on_end,
					  .GarbageCollectionStart = on_pause,
					  .GarbageCollectionFinish = on_pause_end };

	int rc = is_open ? 0 : pi_jprof_environment(&jvmti, &capabilities, &callbacks, err);
	if (is_open || rc < 0)
		return rc;

	jclass defined = (*jni)->DefineClass(jni, PI_LOCKS_CLASS, NULL, (const jbyte *)locks_bytes,
					     (jsize)(locks_bytes_end - locks_bytes));
	(*jni)->ExceptionClear(jni);
	probes = defined ? (*jni)->NewGlobalRef(jni, defined) : NULL;
	class_class = pi_java_class(jni, "java/lang/Class");
	if (!probes || !class_class || !pi_java_as_boot_code(jni, register_natives))
		return pi_fail(err, EBUSY,
			       "cannot define JLM's probes; is another copy of the agent loaded?");
	pi_jprof_enable(jvmti, JVMTI_EVENT_OBJECT_FREE, true);
	pi_jprof_enable(jvmti, JVMTI_EVENT_THREAD_END, true);
	if (pi_java_admit_virtual_threads(jvmti) && pi_java_share_thread_end(jvmti, &callbacks))
		pi_jprof_enable(jvmti, PI_EVENT_VIRTUAL_THREAD_END, true);
	is_open = true;
	return 0;
}

jclass pi_monitors_probes(void)
{
	return probes;
}

static uint64_t interval_ticks(void)
{
	return counted_ticks + (is_on ? pi_jprof_ticks() - paused_ticks - start_ticks : 0);
}

void pi_monitors_count(JNIEnv *jni, bool on, bool with_times)
{
	static const struct pi_wait_listener counting = { .hooks = {
								  [PI_WAIT_BLOCKS] = on_block,
								  [PI_WAIT_IS_OVER] = on_entry,
								  [PI_WAIT_CALLED] = on_wait,
								  [PI_WAIT_RETURNS] = on_waited,
							  } };
	/* For those who are still blocked. */
	static const struct pi_wait_listener stopped = { .hooks[PI_WAIT_IS_OVER] = on_entry };

	if (on)
		pi_stacks_start(jni, PI_SUBSCRIBER_JLM);
	counted_ticks = interval_ticks();
	start_ticks = pi_jprof_ticks() - paused_ticks;
	has_times = on ? with_times : has_times;
	is_on = on;
	pi_waits_listen(jni, PI_SUBSCRIBER_JLM, on ? &counting : &stopped);
	pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, on);
	pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_START, on);
	if (!on)
		pi_stacks_stop(PI_SUBSCRIBER_JLM);
	pthread_mutex_lock(&lock);
	for (size_t i = 0; !on && i < table.all.count; i++)
		table.all.items[i]->hold_ticks +=
			since(atomic_exchange(&table.all.items[i]->held_since, 0));
	pthread_mutex_unlock(&lock);
}

void pi_monitors_reset(void)
{
	pthread_mutex_lock(&lock);
	bury_dead();
	for (size_t i = 0; i < table.all.count; i++) {
		if (table.all.items[i]->is_dead)
			retire(table.all.items[i]);
		zero(table.all.items[i]);
	}
	zero(&table.forgotten);
	counted_ticks = 0;
	start_ticks = pi_jprof_ticks() - paused_ticks;
	pthread_mutex_unlock(&lock);
}

void pi_monitors_print(JNIEnv *jni, FILE *out, unsigned refusals)
{
	jfieldID missed = (*jni)->GetStaticFieldID(jni, probes, "missed", "Z");

	(*jni)->ExceptionClear(jni);
	table.has_missed = missed && (*jni)->GetStaticBooleanField(jni, probes, missed);
	pthread_mutex_lock(&lock);
	bury_dead();
	for (size_t i = 0; i < table.all.count; i++)
		table.all.items[i]->open_ticks =
			table.has_missed ? 0 : since(table.all.items[i]->held_since);
	table.interval_ticks = interval_ticks();
	table.has_times = has_times;
	table.refusals = refusals;
	pi_print_monitors(out, &table);
	pthread_mutex_unlock(&lock);
}
