/* The events lock and holders: the time that threads wait, and what the owners do meanwhile. */
#include "agent/jvm_events/locks.h"

#include "agent/jvmti/waits.h"
#include "agent/sampler/snapshot.h"
#include "base/clock.h"

#define MOST_NUMBERS 4096

/* In one review, the locks whose owners' frames are searched for where they took it. */
#define MOST_TOLD 4

/* A wait is sent in parts once it is this long, so that one which never ends is there too. */
#define LONG_WAIT_NS (400 * PI_MS)

jvmtiEnv *pi_locks_jvmti;
static _Atomic uint32_t numbered;
static uint64_t reviewed_ns; /* the long waits; 0 until the first holders are sampled */

uint32_t pi_lock_number(jobject lock)
{
	jlong tag = 0;

	(*pi_locks_jvmti)->GetTag(pi_locks_jvmti, lock, &tag);
	if (tag <= 0 && numbered < MOST_NUMBERS)
		(*pi_locks_jvmti)->SetTag(pi_locks_jvmti, lock, tag = ++numbered);
	return tag > 0 ? (uint32_t)tag : 0;
}

/* Returns the owner, or NULL. */
static jthread sample_holder(JNIEnv *jni, const struct pi_contended *contended, uint32_t weight,
			     bool tells_lockers)
{
	struct pi_sighting seen;

	pi_sight_owner(jni, contended, &seen);
	pi_sighting_tell(jni, PI_SOURCE_HOLDERS,
			 seen.doubt ? (uint32_t)gettid() : pi_java_thread_id(jni, seen.thread),
			 contended->lock, &seen, weight);
	if (tells_lockers && !seen.doubt)
		pi_tell_lockers(jni, &seen);

	jthread owner = seen.doubt ? NULL : pi_take(seen.thread);
	pi_sighting_forget(jni, &seen);
	return owner;
}

void pi_locks_sample_holders(JNIEnv *jni, uint64_t elapsed_ns)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_HOLDERS].interval,
		 now = pi_now();
	double intervals = interval ? (double)elapsed_ns / (double)interval : 0;
	bool reviews = now - reviewed_ns >= LONG_WAIT_NS;
	jthread owners[PI_MOST_CONTENDED];
	struct pi_waiters_scan scan;

	if ((*jni)->PushLocalFrame(jni, 4 * PI_MOST_CONTENDED) < 0) {
		(*jni)->ExceptionClear(jni);
		return;
	}
	if (!reviewed_ns && pi_agent.attached)
		pi_adopt_waiters(jni);
	pi_waiters_scan(jni, reviews ? now - LONG_WAIT_NS : 0, &scan);
	for (unsigned i = 0; i < scan.count; i++)
		owners[i] = sample_holder(jni, &scan.locks[i],
					  pi_sampled_weight(intervals * scan.locks[i].waiters),
					  reviews && (i + now / PI_US) % scan.count < MOST_TOLD);
	pi_tell_long_waits(jni, &scan, owners);
	if (reviews && (scan.count > 0 || !reviewed_ns))
		reviewed_ns = now;
	pi_agent.pool->lost[PI_MAX_SOURCES + PI_SOURCE_HOLDERS] +=
		(uint64_t)(intervals * scan.unlisted);
	(*jni)->PopLocalFrame(jni, NULL);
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
		pi_java_type_of(pi_locks_jvmti, wait->jni, wait->lock, PI_AS_IN_SOURCE, name);
		pi_snapshot_here(
			PI_SOURCE_LOCK, weight,
			(struct pi_payload){ name, strlen(name) + 1, pi_lock_number(wait->lock) });
		return;
	}

	struct pi_sighting seen = { .frames = pi_java_frames_of(pi_locks_jvmti, NULL) };
	seen.doubt = seen.frames.depth > 0 ? NULL : "[truncated]";
	pi_sighting_tell(wait->jni, PI_SOURCE_LOCK, (uint32_t)gettid(), wait->lock, &seen, weight);
	free(seen.frames.items);
}

bool pi_locks_start(jvmtiEnv *environment, JNIEnv *jni)
{
	static const struct pi_wait_listener listener = { .hooks[PI_WAIT_IS_OVER] = on_wait_over,
							  .in_full = true };

	pi_locks_jvmti = environment;
	reviewed_ns = 0;
	return pi_waits_listen(jni, PI_SUBSCRIBER_RECORD, &listener);
}
