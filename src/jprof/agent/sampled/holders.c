/*
 * Who is waiting for which lock, and what its owner is doing. The owner may be blocked itself,
 * where no signal may wake it, so the JVM gives its stack.
 */
#include <pthread.h>

#include "base/hash.h"
#include "capture/agent/jvm.h"
#include "capture/agent/snapshot.h"
#include "jprof/agent/sampled/events.h"

#define SEATS (1u << PI_SEAT_BITS)
#define MOST_TRIES 64
#define MOST_LOCKS 16
#define MOST_FRAMES 1024
#define MOST_LOOKS 3
#define WITNESSES 4
#define FIRST_THREAD_NUMBER 3 /* lower marks are the JVM's own */
#define OWNABLE "java/util/concurrent/locks/AbstractOwnableSynchronizer"

enum {
	FREE,
	BUSY, /* one side is writing or reading it; a waiter that leaves meanwhile makes it LEFT */
	WAITING,
	LEFT,
};

static struct seat {
	_Atomic uint8_t state;
	bool is_monitor;
	uint64_t java_thread;
	jobject lock;
} seats[SEATS];

struct contended {
	jobject lock;
	bool is_monitor;
	unsigned waiters;
	uint64_t java_threads[WITNESSES]; /* of some of them */
};

unsigned pi_holders_sit(JNIEnv *jni, jobject lock, jthread blocked)
{
	unsigned first = (unsigned)pi_hash_mix(pthread_self(), 0);

	for (unsigned i = 0; i < MOST_TRIES; i++) {
		unsigned number = (first + i) % SEATS;
		struct seat *seat = &seats[number];
		if (number == 0 ||
		    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ FREE }, BUSY))
			continue;
		seat->is_monitor = blocked != NULL;
		seat->java_thread = blocked ? pi_java_address_of(jni, blocked) : 0;
		seat->lock = (*jni)->NewGlobalRef(jni, lock);
		seat->state = WAITING;
		return number;
	}
	return 0;
}

static void vacate(JNIEnv *jni, struct seat *seat)
{
	(*jni)->DeleteGlobalRef(jni, seat->lock);
	seat->state = FREE;
}

void pi_holders_leave(JNIEnv *jni, unsigned number)
{
	if (number && atomic_exchange(&seats[number].state, LEFT) == WAITING)
		vacate(jni, &seats[number]);
}

bool pi_holders_anyone_waits(void)
{
	for (unsigned i = 0; i < SEATS; i++)
		if (seats[i].state != FREE)
			return true;
	return false;
}

/* What one look at the seats has found. */
struct survey {
	struct contended locks[MOST_LOCKS];
	unsigned count, unlisted;
};

static void survey_seat(JNIEnv *jni, unsigned number, struct survey *survey)
{
	struct seat *seat = &seats[number];
	unsigned i = 0;

	if (seat->state != WAITING ||
	    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ WAITING }, BUSY))
		return;
	while (i < survey->count && !(survey->locks[i].is_monitor == seat->is_monitor &&
				      (*jni)->IsSameObject(jni, survey->locks[i].lock, seat->lock)))
		i++;
	if (i == survey->count && i < MOST_LOCKS && seat->lock)
		survey->locks[survey->count++] = (struct contended){
			(*jni)->NewLocalRef(jni, seat->lock), seat->is_monitor, 0, { 0 }
		};
	if (i < survey->count)
		survey->locks[i].java_threads[survey->locks[i].waiters++ % WITNESSES] =
			seat->java_thread;
	else
		survey->unlisted++;
	if (!atomic_compare_exchange_strong(&seat->state, &(uint8_t){ BUSY }, WAITING))
		vacate(jni, seat);
}

static void release_threads(jvmtiEnv *jvmti, JNIEnv *jni, jthread *threads, jint count)
{
	for (jint i = 0; i < count; i++)
		(*jni)->DeleteLocalRef(jni, threads[i]);
	pi_jprof_release(jvmti, threads);
}

static jthread exclusive_owner(JNIEnv *jni, jobject lock)
{
	static jclass ownable;
	static jfieldID field;

	ownable = ownable ?: pi_java_class(jni, OWNABLE);
	field = field ?: pi_java_field(jni, OWNABLE, "exclusiveOwnerThread", "Ljava/lang/Thread;");
	return ownable && field && (*jni)->IsInstanceOf(jni, lock, ownable)
		       ? (*jni)->GetObjectField(jni, lock, field)
		       : NULL;
}

/* A number that stands for the lock's owner, or 0. It stops no thread. */
static uint64_t mark_of_owner(JNIEnv *jni, const struct contended *contended)
{
	jthread owner = contended->is_monitor ? NULL : exclusive_owner(jni, contended->lock);
	uint64_t mark = owner ? pi_java_number_of(jni, owner) : 0;

	for (size_t i = 0; i < WITNESSES && !mark; i++)
		mark = pi_jvm_blocker_of(contended->java_threads[i]);
	(*jni)->DeleteLocalRef(jni, owner);
	return mark;
}

static jthread thread_marked(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t mark)
{
	jthread *threads = NULL, found = NULL;
	jint count = 0;

	(*jvmti)->GetAllThreads(jvmti, &count, &threads);
	(*jni)->EnsureLocalCapacity(jni, count + 2 * MOST_LOCKS);
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count && !found; i++)
		if (pi_java_address_of(jni, threads[i]) == mark ||
		    (mark >= FIRST_THREAD_NUMBER && pi_java_number_of(jni, threads[i]) == mark))
			found = (*jni)->NewLocalRef(jni, threads[i]);
	release_threads(jvmti, jni, threads, count);
	return found;
}

static jthread owner_of(jvmtiEnv *jvmti, JNIEnv *jni, const struct contended *contended,
			uint64_t mark)
{
	jvmtiMonitorUsage usage;

	if (!contended->is_monitor)
		return exclusive_owner(jni, contended->lock);

	jthread owner = thread_marked(jvmti, jni, mark);
	/* Only this finds one who took the monitor before anybody else came. It stops all threads.
	 */
	if (owner || (*jvmti)->GetObjectMonitorUsage(jvmti, contended->lock, &usage) != 0)
		return owner;
	release_threads(jvmti, jni, usage.waiters, usage.waiter_count);
	release_threads(jvmti, jni, usage.notify_waiters, usage.notify_waiter_count);
	return usage.owner;
}

struct sighting {
	jthread owner;
	const char *doubt; /* in place of the stack, or NULL */
	jint depth;
	jvmtiFrameInfo frames[MOST_FRAMES];
};

/* A stack counts only if the lock had the same owner before and after it was taken. */
static void sight_owner(jvmtiEnv *jvmti, JNIEnv *jni, const struct contended *contended,
			struct sighting *seen)
{
	uint64_t mark = mark_of_owner(jni, contended);

	seen->owner = NULL;
	seen->doubt = "[no single owner]";
	for (int i = 0; i < MOST_LOOKS && mark; i++) {
		uint64_t before = mark;
		(*jni)->DeleteLocalRef(jni, seen->owner);
		seen->owner = owner_of(jvmti, jni, contended, mark);

		bool taken =
			seen->owner && (*jvmti)->GetStackTrace(jvmti, seen->owner, 0, MOST_FRAMES,
							       seen->frames, &seen->depth) == 0;
		if ((mark = mark_of_owner(jni, contended)) == before) {
			seen->doubt = taken ? NULL : "[no single owner]";
			return;
		}
		seen->doubt = "[changing hands]";
	}
}

static int line_of(jvmtiEnv *jvmti, const jvmtiFrameInfo *frame)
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

static void spell_frame(jvmtiEnv *jvmti, JNIEnv *jni, const jvmtiFrameInfo *frame, FILE *out)
{
	char owner[PI_CLASS_NAME_SIZE], *name = NULL;
	jclass class = NULL;

	(*jvmti)->GetMethodDeclaringClass(jvmti, frame->method, &class);
	(*jvmti)->GetMethodName(jvmti, frame->method, &name, NULL, NULL);
	pi_java_class_name(jvmti, class, PI_AS_IN_SOURCE, owner);
	fprintf(out, "%s%c%s%c%d%c", owner, 0, name ?: "", 0, line_of(jvmti, frame), 0);
	pi_jprof_release(jvmti, name);
	(*jni)->DeleteLocalRef(jni, class);
}

static void tell_stack(jvmtiEnv *jvmti, JNIEnv *jni, enum pi_jvm_source source, uint32_t tid,
		       jobject lock, const struct sighting *seen, uint32_t weight)
{
	char name[PI_CLASS_NAME_SIZE];
	PI_CLEANUP(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	pi_java_type_of(jvmti, jni, lock, PI_AS_IN_SOURCE, name);
	fprintf(out, "%s%c", name, 0);
	for (jint i = 0; !seen->doubt && i < seen->depth; i++)
		spell_frame(jvmti, jni, &seen->frames[i], out);
	if (seen->doubt || seen->depth == MOST_FRAMES)
		fprintf(out, "%c%s%c0%c", 0, seen->doubt ?: "[truncated]", 0, 0);
	if (fclose(out) == 0)
		pi_snapshot_tell(source, tid, weight, (struct pi_remark){ text, size, 0 });
}

void pi_holders_tell_waiter(jvmtiEnv *jvmti, JNIEnv *jni, jobject lock, uint32_t weight)
{
	struct sighting seen = { 0 };

	if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, MOST_FRAMES, seen.frames, &seen.depth) != 0 ||
	    seen.depth == 0)
		seen.doubt = "[truncated]";
	tell_stack(jvmti, jni, PI_SOURCE_LOCK, (uint32_t)gettid(), lock, &seen, weight);
}

static void sample_lock(jvmtiEnv *jvmti, JNIEnv *jni, const struct contended *contended,
			uint32_t weight)
{
	struct sighting seen;

	sight_owner(jvmti, jni, contended, &seen);
	tell_stack(jvmti, jni, PI_SOURCE_HOLDERS,
		   seen.doubt ? (uint32_t)gettid() : pi_java_thread_id(jni, seen.owner),
		   contended->lock, &seen, weight);
	(*jni)->DeleteLocalRef(jni, seen.owner);
}

void pi_holders_sample(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t elapsed_ns)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_HOLDERS].interval;
	double intervals = interval ? (double)elapsed_ns / (double)interval : 0;
	struct survey survey = { .count = 0 };

	for (unsigned i = 1; i < SEATS; i++)
		survey_seat(jni, i, &survey);
	for (unsigned i = 0; i < survey.count; i++) {
		sample_lock(jvmti, jni, &survey.locks[i],
			    pi_sampled_weight(intervals * survey.locks[i].waiters));
		(*jni)->DeleteLocalRef(jni, survey.locks[i].lock);
	}
	pi_agent.pool->lost[PI_MAX_SOURCES + PI_SOURCE_HOLDERS] +=
		(uint64_t)(intervals * survey.unlisted);
}
