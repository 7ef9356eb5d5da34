#include "agent/tasks/parked.h"

#include "agent/jprof/agent.h"
#include "agent/jvm_events/events.h"
#include "agent/sampler/snapshot.h"
#include "agent/tasks/log.h"
#include "base/hash.h"
#include "base/random.h"

/* A server parks thousands of threads a second, so a stack stands for like waits for this long. */
#define STAND_IN_NS (50 * PI_MS)

static struct slot {
	_Atomic uint32_t key;
	_Atomic uint64_t sent_ns;
} slots[PI_PARKED_SLOTS];

static bool send_spelled(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_parked *parked,
			 uint32_t weight, bool was_blocked)
{
	PI_CLEANUP(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return false;

	struct pi_java_frames frames = pi_java_frames_of(jvmti, NULL);
	fwrite(parked, sizeof(*parked), 1, out);
	if (was_blocked)
		pi_spell_marker(PI_BLOCKED_FRAME, out);
	pi_spell_frames(jvmti, jni, &frames, out);
	free(frames.items);
	return fclose(out) == 0 && pi_snapshot_tell(PI_SOURCE_PARKED, pi_task_log_tid(), weight,
						    (struct pi_payload){ text, size, 0 });
}

/* A thread that the JVM has preempted, at a monitor or in wait(), is mounted while its frames are
 * not yet linked to the carrier's. Only JVMTI finds them. */
static bool send_stack(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID method,
		       const struct pi_parked *parked, uint32_t weight)
{
	char *name = NULL;

	if (method)
		(*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL);

	bool is_sent =
		!name || strstr(name, "Mount") || strstr(name, "yield")
			? pi_snapshot_here(PI_SOURCE_PARKED, weight,
					   (struct pi_payload){ parked, sizeof(*parked), 0 })
			: send_spelled(jvmti, jni, parked, weight, strcmp(name, "wait0") != 0);
	pi_jprof_release(jvmti, name);
	return is_sent;
}

/* The moments are an interval apart, from a random one on. */
void pi_sample_parked(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t fiber, uint64_t since_ns,
		      uint32_t place)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_PARKED].interval,
		 now = pi_now();
	struct pi_parked parked = { now - (uint64_t)(pi_draw_fraction(now) * (double)interval),
				    .fiber = (uint32_t)fiber };

	if (!interval || parked.sampled_ns <= since_ns)
		return;

	uint32_t weight = (uint32_t)((parked.sampled_ns - since_ns) / interval + 1);
	jmethodID innermost = NULL;
	(*jvmti)->GetFrameLocation(jvmti, NULL, 0, &innermost, &(jlocation){ 0 });
	parked.key = pi_hash_mix(pi_hash_mix(place, (uintptr_t)innermost),
				 (uint64_t)__builtin_clzll(now - since_ns)) >>
		     33;

	struct slot *slot = &slots[parked.key % PI_PARKED_SLOTS];
	parked.has_stack = slot->key != parked.key || slot->sent_ns + STAND_IN_NS < now;
	if (!parked.has_stack) {
		pi_snapshot_tell(PI_SOURCE_PARKED, pi_task_log_tid(), weight,
				 (struct pi_payload){ &parked, sizeof(parked), 0 });
	} else if (send_stack(jvmti, jni, innermost, &parked, weight)) {
		slot->key = parked.key;
		slot->sent_ns = now;
	}
}
