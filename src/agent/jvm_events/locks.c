/* The events lock and holders: the time that threads wait, and what the owners do meanwhile. */
#include "agent/jvm_events/events.h"
#include "agent/jvmti/parking.h"
#include "agent/jvmti/virtual_threads.h"
#include "agent/jvmti/waiters.h"
#include "agent/jvmti/waits.h"
#include "agent/sampler/jvm.h"
#include "agent/sampler/snapshot.h"
#include "sys/memory.h"
#include "sys/task.h"

#define MOST_FRAMES 4096
#define MOST_LOOKS 3
#define FIRST_THREAD_NUMBER 3 /* lower marks are the JVM's own */
#define NO_OWNER "[no single owner]"

static jvmtiEnv *jvmti;

static void release_threads(JNIEnv *jni, jthread *threads, jint count)
{
	for (jint i = 0; i < count; i++)
		(*jni)->DeleteLocalRef(jni, threads[i]);
	pi_jprof_release(jvmti, threads);
}

/* A number that stands for the lock's owner, or 0. It stops no thread. */
static uint64_t mark_of_owner(JNIEnv *jni, const struct pi_contended *contended)
{
	if (contended->is_monitor)
		return pi_jvm_monitor_owner(contended->monitor);

	jthread owner = pi_parking_owner_of(jni, contended->lock);
	uint64_t mark = owner ? pi_java_number_of(jni, owner) : 0;
	(*jni)->DeleteLocalRef(jni, owner);
	return mark;
}

static bool is_owner(JNIEnv *jni, jthread thread, uint64_t mark, uint64_t object)
{
	uint64_t address = pi_java_address_of(jni, thread), locks[PI_FAST_LOCKS];

	if (mark != PI_ANONYMOUS_OWNER)
		return address == mark ||
		       (mark >= FIRST_THREAD_NUMBER && pi_java_number_of(jni, thread) == mark);
	for (size_t i = pi_jvm_fast_locks(address, false, locks); i-- > 0;)
		if (locks[i] == object)
			return true;
	return false;
}

static jthread thread_marked(JNIEnv *jni, uint64_t mark, jobject lock)
{
	/* Where it is now. If a collection moves it, we miss its owner. */
	uint64_t object = *(const volatile uintptr_t *)lock;
	jthread found = mark == PI_ANONYMOUS_OWNER ? pi_virtual_thread_holding(jni, object)
						   : pi_virtual_thread_numbered(jni, mark);
	jthread *threads = NULL;
	jint count = 0;

	if (found)
		return found;
	(*jvmti)->GetAllThreads(jvmti, &count, &threads);
	(*jni)->EnsureLocalCapacity(jni, count + 2 * PI_MOST_CONTENDED);
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count && !found; i++)
		if (is_owner(jni, threads[i], mark, object))
			found = (*jni)->NewLocalRef(jni, threads[i]);
	release_threads(jni, threads, count);
	return found;
}

/* In older JVMs only this finds one who came first to a monitor. It stops all threads. */
static jthread ask_for_owner(JNIEnv *jni, jobject monitor)
{
	jvmtiMonitorUsage usage;

	if ((*jvmti)->GetObjectMonitorUsage(jvmti, monitor, &usage) != 0)
		return NULL;
	release_threads(jni, usage.waiters, usage.waiter_count);
	release_threads(jni, usage.notify_waiters, usage.notify_waiter_count);
	return usage.owner;
}

static jthread owner_of(JNIEnv *jni, const struct pi_contended *contended, uint64_t mark)
{
	if (!contended->is_monitor)
		return pi_parking_owner_of(jni, contended->lock);

	jthread owner =
		thread_marked(jni, mark, contended->lock) ?: ask_for_owner(jni, contended->lock);
	/* A carrier holds the fast locks of its virtual thread, and before JDK 24 all its
	 * monitors. */
	jthread mounted =
		owner && pi_java_address_of(jni, owner) ? pi_virtual_thread_on(owner) : NULL;
	if (mounted)
		(*jni)->DeleteLocalRef(jni, owner);
	return mounted ?: owner;
}

/* A lock's holder as it was seen: with a doubt, a copy of its stack, or its frames. */
struct sighting {
	jthread owner;
	const char *doubt;
	struct pi_regs regs;
	struct pi_stack_piece copy;
	struct pi_java_frames frames;
};

static void forget(JNIEnv *jni, struct sighting *seen)
{
	(*jni)->DeleteLocalRef(jni, seen->owner);
	free((void *)seen->copy.bytes);
	free(seen->frames.items);
	*seen = (struct sighting){ .doubt = NO_OWNER };
}

/* False unless the owner is a platform thread that stays blocked throughout. */
static bool copy_blocked(JNIEnv *jni, struct sighting *seen)
{
	uint64_t java_thread = pi_agent.pool->knows_jvm ? pi_java_address_of(jni, seen->owner) : 0;
	pid_t tid = (pid_t)pi_jvm_system_id(java_thread);
	uint64_t cpu_ns = pi_task_own_cpu_ns(tid);

	if (!cpu_ns || pi_task_blocked_regs(getpid(), tid, &seen->regs) < 0)
		return false;

	uint64_t sp = seen->regs.r[PI_SP], size = pi_jvm_stack_top(java_thread) - sp;
	PI_CLEANUP(free) uint8_t *bytes = size < PI_MAX_STACK_COPY / 2 ? malloc(size) : NULL;
	if (!bytes ||
	    pi_memory_gather(&(struct pi_memory){ .pid = getpid() },
			     &(struct iovec){ (void *)sp, size }, 1, bytes, size) != size ||
	    pi_task_own_cpu_ns(tid) != cpu_ns)
		return false;
	seen->copy = (struct pi_stack_piece){ sp, size, pi_take(bytes) };
	return true;
}

/* To copy the stack of one that runs would take a signal, which could cut a system call short. */
static bool take_stack(JNIEnv *jni, struct sighting *seen)
{
	if (copy_blocked(jni, seen))
		return true;
	seen->frames = pi_java_frames_of(jvmti, seen->owner);
	return seen->frames.depth > 0;
}

/* A stack counts only if the lock had the same owner before and after it was taken. */
static void sight_owner(JNIEnv *jni, const struct pi_contended *contended, struct sighting *seen)
{
	uint64_t mark = mark_of_owner(jni, contended);

	*seen = (struct sighting){ .doubt = NO_OWNER };
	for (int i = 0; i < MOST_LOOKS && mark; i++) {
		uint64_t before = mark;
		forget(jni, seen);
		seen->owner = owner_of(jni, contended, mark);

		bool taken = seen->owner && take_stack(jni, seen);
		if ((mark = mark_of_owner(jni, contended)) == before) {
			seen->doubt = taken ? NULL : NO_OWNER;
			return;
		}
		seen->doubt = "[changing hands]";
	}
}

static int line_of(const jvmtiFrameInfo *frame)
{
	jvmtiLineNumberEntry *entries = NULL, best = { -1, 0 };
	jint count = 0;

	(*jvmti)->GetLineNumberTable(jvmti, frame->method, &count, &entries);
	for (jint i = 0; i < count; i++)
		if (entries[i].start_location <= frame->location &&
		    entries[i].start_location > best.start_location)
			best = entries[i];
	pi_jprof_release(jvmti, entries);
	return best.line_number;
}

static void spell_frame(JNIEnv *jni, const jvmtiFrameInfo *frame, FILE *out)
{
	char owner[PI_CLASS_NAME_SIZE], *name = NULL;
	jclass class = NULL;

	(*jvmti)->GetMethodDeclaringClass(jvmti, frame->method, &class);
	(*jvmti)->GetMethodName(jvmti, frame->method, &name, NULL, NULL);
	pi_java_class_name(jvmti, class, PI_AS_IN_SOURCE, owner);
	fprintf(out, "%s%c%s%c%d%c", owner, 0, name ?: "", 0, line_of(frame), 0);
	pi_jprof_release(jvmti, name);
	(*jni)->DeleteLocalRef(jni, class);
}

static void tell_stack(JNIEnv *jni, enum pi_jvm_source source, uint32_t tid, jobject lock,
		       const struct sighting *seen, uint32_t weight)
{
	char name[PI_CLASS_NAME_SIZE];
	PI_CLEANUP(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	pi_java_type_of(jvmti, jni, lock, PI_AS_IN_SOURCE, name);
	fprintf(out, "%s%c", name, 0);
	for (jint i = 0; !seen->doubt && i < PI_MIN(seen->frames.depth, MOST_FRAMES); i++)
		spell_frame(jni, &seen->frames.items[i], out);
	if (seen->doubt || seen->frames.depth > MOST_FRAMES)
		fprintf(out, "%c%s%c0%c", 0, seen->doubt ?: "[truncated]", 0, 0);
	if (fclose(out) == 0)
		pi_snapshot_of(source, tid, weight, (struct pi_payload){ text, size, 0 },
			       &seen->regs,
			       seen->doubt ? (struct pi_stack_piece){ 0 } : seen->copy);
}

static void sample_holder(JNIEnv *jni, const struct pi_contended *contended, uint32_t weight)
{
	struct sighting seen;

	sight_owner(jni, contended, &seen);
	tell_stack(jni, PI_SOURCE_HOLDERS,
		   seen.doubt ? (uint32_t)gettid() : pi_java_thread_id(jni, seen.owner),
		   contended->lock, &seen, weight);
	forget(jni, &seen);
}

void pi_locks_sample_holders(JNIEnv *jni, uint64_t elapsed_ns)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_HOLDERS].interval;
	double intervals = interval ? (double)elapsed_ns / (double)interval : 0;
	struct pi_waiters_scan scan;

	pi_waiters_scan(jni, &scan);
	for (unsigned i = 0; i < scan.count; i++) {
		sample_holder(jni, &scan.locks[i],
			      pi_sampled_weight(intervals * scan.locks[i].waiters));
		(*jni)->DeleteLocalRef(jni, scan.locks[i].lock);
	}
	pi_agent.pool->lost[PI_MAX_SOURCES + PI_SOURCE_HOLDERS] +=
		(uint64_t)(intervals * scan.unlisted);
}

/* A virtual thread has a monitor before its frames are back on the carrier's stack. And until the
 * recorder has told us how, those in the heap cannot be copied. */
static bool can_copy_stack(const struct pi_wait *wait)
{
	return pi_java_address_of(wait->jni, wait->thread) ||
	       (!wait->is_monitor && pi_agent.pool->has_offsets);
}

/* The waiter may have the lock by now, so a wait that draws no sample must cost next to nothing. */
static void on_wait_over(const struct pi_wait *wait)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_LOCK].interval;
	uint32_t weight = interval ? pi_sampled_weight((double)wait->ns / (double)interval) : 0;
	char name[PI_CLASS_NAME_SIZE];

	if (weight == 0 || !pi_agent.pool)
		return;
	if (can_copy_stack(wait)) {
		pi_java_type_of(jvmti, wait->jni, wait->lock, PI_AS_IN_SOURCE, name);
		pi_snapshot_here(PI_SOURCE_LOCK, weight,
				 (struct pi_payload){ name, strlen(name) + 1, 0 });
		return;
	}

	struct sighting seen = { .frames = pi_java_frames_of(jvmti, NULL) };
	seen.doubt = seen.frames.depth > 0 ? NULL : "[truncated]";
	tell_stack(wait->jni, PI_SOURCE_LOCK, (uint32_t)gettid(), wait->lock, &seen, weight);
	free(seen.frames.items);
}

bool pi_locks_start(jvmtiEnv *environment, JNIEnv *jni)
{
	static const struct pi_wait_listener listener = { .hooks[PI_WAIT_IS_OVER] = on_wait_over,
							  .in_full = true };

	jvmti = environment;
	return pi_waits_listen(jni, PI_SUBSCRIBER_RECORD, &listener);
}
