/*
 * Who is waiting for which lock, and what its owner is doing. The owner may be blocked itself,
 * where no signal may wake it, so the JVM gives its stack.
 */
#include <pthread.h>

#include "base/hash.h"
#include "capture/agent/snapshot.h"
#include "jprof/agent/sampled/events.h"

#define SEATS (1u << PI_SEAT_BITS)
#define MOST_TRIES 64
#define MOST_LOCKS 16
#define MOST_FRAMES 1024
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
	_Atomic uint32_t departures;
	jobject lock;
} seats[SEATS];

struct contended {
	jobject lock;
	bool is_monitor;
	unsigned waiters;
};

unsigned pi_holders_sit(JNIEnv *jni, jobject lock, bool is_monitor)
{
	unsigned first = (unsigned)pi_hash_mix(pthread_self(), 0);

	for (unsigned i = 0; i < MOST_TRIES; i++) {
		unsigned number = (first + i) % SEATS;
		struct seat *seat = &seats[number];
		if (number == 0 ||
		    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ FREE }, BUSY))
			continue;
		seat->is_monitor = is_monitor;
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
	seats[number].departures++;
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
	uint8_t lock_of[SEATS]; /* from 1 */
	uint32_t departures[SEATS];
};

static void survey_seat(JNIEnv *jni, unsigned number, struct survey *survey)
{
	struct seat *seat = &seats[number];
	unsigned i = 0;

	if (seat->state != WAITING ||
	    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ WAITING }, BUSY))
		return;
	survey->departures[number] = seat->departures;
	while (i < survey->count && !(survey->locks[i].is_monitor == seat->is_monitor &&
				      (*jni)->IsSameObject(jni, survey->locks[i].lock, seat->lock)))
		i++;
	if (i == survey->count && i < MOST_LOCKS && seat->lock)
		survey->locks[survey->count++] =
			(struct contended){ (*jni)->NewLocalRef(jni, seat->lock), seat->is_monitor,
					    0 };
	if (i < survey->count) {
		survey->locks[i].waiters++;
		survey->lock_of[number] = (uint8_t)(i + 1);
	} else {
		survey->unlisted++;
	}
	if (!atomic_compare_exchange_strong(&seat->state, &(uint8_t){ BUSY }, WAITING))
		vacate(jni, seat);
}

static bool has_changed_hands(const struct survey *survey, unsigned index)
{
	for (unsigned i = 0; i < SEATS; i++)
		if (survey->lock_of[i] == index + 1 && seats[i].departures != survey->departures[i])
			return true;
	return false;
}

static void release_threads(jvmtiEnv *jvmti, JNIEnv *jni, jthread *threads, jint count)
{
	for (jint i = 0; i < count; i++)
		(*jni)->DeleteLocalRef(jni, threads[i]);
	pi_jprof_release(jvmti, threads);
}

static jthread owner_of(jvmtiEnv *jvmti, JNIEnv *jni, const struct contended *contended)
{
	static jclass ownable;
	static jfieldID owner_field;
	jvmtiMonitorUsage usage;

	if (!contended->is_monitor) {
		ownable = ownable ?: pi_java_class(jni, OWNABLE);
		owner_field = owner_field
				      ?: pi_java_field(jni, OWNABLE, "exclusiveOwnerThread",
						       "Ljava/lang/Thread;");
		return ownable && owner_field && (*jni)->IsInstanceOf(jni, contended->lock, ownable)
			       ? (*jni)->GetObjectField(jni, contended->lock, owner_field)
			       : NULL;
	}
	if ((*jvmti)->GetObjectMonitorUsage(jvmti, contended->lock, &usage) != 0)
		return NULL;
	release_threads(jvmti, jni, usage.waiters, usage.waiter_count);
	release_threads(jvmti, jni, usage.notify_waiters, usage.notify_waiter_count);
	return usage.owner;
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

static void sample_lock(jvmtiEnv *jvmti, JNIEnv *jni, const struct survey *survey, unsigned index,
			uint32_t weight)
{
	const struct contended *contended = &survey->locks[index];
	jvmtiFrameInfo frames[MOST_FRAMES];
	char name[PI_CLASS_NAME_SIZE];
	PI_CLEANUP(free) char *text = NULL;
	size_t size = 0;
	jint depth = 0;

	/* Finding a monitor's owner stops all threads, which is in vain if it has changed already.
	 */
	jthread owner = has_changed_hands(survey, index) ? NULL : owner_of(jvmti, jni, contended);
	if (owner)
		(*jvmti)->GetStackTrace(jvmti, owner, 0, MOST_FRAMES, frames, &depth);

	bool changed = has_changed_hands(survey, index);
	bool known = depth > 0 && !changed;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return;
	pi_java_type_of(jvmti, jni, contended->lock, PI_AS_IN_SOURCE, name);
	fprintf(out, "%s%c", name, 0);
	for (jint i = 0; known && i < depth; i++)
		spell_frame(jvmti, jni, &frames[i], out);
	if (!known || depth == MOST_FRAMES)
		fprintf(out, "%c%s%c0%c", 0,
			known	  ? "[truncated]"
			: changed ? "[changing hands]"
				  : "[no single owner]",
			0, 0);
	if (fclose(out) == 0)
		pi_snapshot_tell(PI_SOURCE_HOLDERS,
				 known ? pi_java_thread_id(jni, owner) : (uint32_t)gettid(), weight,
				 (struct pi_remark){ text, size, 0 });
	(*jni)->DeleteLocalRef(jni, owner);
}

void pi_holders_sample(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t elapsed_ns)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_HOLDERS].interval;
	double intervals = interval ? (double)elapsed_ns / (double)interval : 0;
	struct survey survey = { .count = 0 };

	for (unsigned i = 1; i < SEATS; i++)
		survey_seat(jni, i, &survey);
	for (unsigned i = 0; i < survey.count; i++) {
		sample_lock(jvmti, jni, &survey, i,
			    pi_sampled_weight(intervals * survey.locks[i].waiters));
		(*jni)->DeleteLocalRef(jni, survey.locks[i].lock);
	}
	pi_agent.pool->lost[PI_MAX_SOURCES + PI_SOURCE_HOLDERS] +=
		(uint64_t)(intervals * survey.unlisted);
}
