/* Samples allocations, and follows the sampled objects until they die. */
#include <pthread.h>

#include "base/odds.h"
#include "capture/agent/snapshot.h"
#include "jprof/agent/sampled/events.h"

#define MOST_FOLLOWED (1u << 20)
#define FATES_A_MESSAGE 1024

/* G1 frees objects from this size on in its young collections, unless a weak reference exists. */
#define LARGE_OBJECT (512 << 10)

/*
 * The witness is garbage of the same age. Once it has gone, the object has been through a
 * collection, whatever the collector is and whichever of its pauses free nothing.
 */
struct followed {
	jweak object, witness;
	uint32_t number;
};

typedef PI_VECTOR(struct followed) followed_list;

static const jvmtiCapabilities capability = { .can_generate_sampled_object_alloc_events = 1 };

static pthread_mutex_t fresh_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t review_lock = PTHREAD_MUTEX_INITIALIZER;
static followed_list fresh, reviewed;
static _Atomic uint32_t numbered, followed_count;
static bool is_on;
static PI_THREAD_LOCAL bool makes_witness;

static void let_go(JNIEnv *jni, const struct followed *followed)
{
	if (followed->object)
		(*jni)->DeleteWeakGlobalRef(jni, followed->object);
	if (followed->witness)
		(*jni)->DeleteWeakGlobalRef(jni, followed->witness);
	followed_count--;
}

static void follow(JNIEnv *jni, jobject object, uint32_t number)
{
	struct followed followed = { .number = number };

	followed_count++;
	makes_witness = true;
	jobject witness = (*jni)->NewByteArray(jni, 0);
	makes_witness = false;
	if (witness && (followed.witness = (*jni)->NewWeakGlobalRef(jni, witness)))
		followed.object = (*jni)->NewWeakGlobalRef(jni, object);
	(*jni)->ExceptionClear(jni);

	pthread_mutex_lock(&fresh_lock);
	bool added = followed.object && pi_vector_push(&fresh, followed);
	pthread_mutex_unlock(&fresh_lock);
	if (!added)
		let_go(jni, &followed);
}

void JNICALL pi_allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread PI_UNUSED,
				      jobject object, jclass class, jlong size)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_ALLOC].interval;
	char name[PI_CLASS_NAME_SIZE];

	if (makes_witness || !interval)
		return;

	double part = (double)size / (double)interval;
	bool has_room = followed_count < MOST_FOLLOWED;
	bool skips = size >= LARGE_OBJECT && !pi_agent.settings.follows_large;
	uint32_t number =
		has_room && !skips && !(*jni)->ExceptionCheck(jni) ? numbered++ % INT32_MAX + 1 : 0;
	pi_java_class_name(jvmti, class, PI_AS_IN_SOURCE, name);
	if (pi_snapshot_here(PI_SOURCE_ALLOC, pi_sampled_weight(part / pi_odds_of_sample(part)),
			     (struct pi_remark){ name, strlen(name) + 1, number }) &&
	    number)
		follow(jni, object, number);
	if (skips)
		pi_agent.pool->trouble |= PI_TROUBLE_LARGE_OBJECTS;
	if (!has_room)
		pi_agent.pool->trouble |= PI_TROUBLE_TOO_MANY_OBJECTS;
}

/* Looks at up to a message's worth from `first` on. Gives the number that it looked at. */
static size_t review_some(JNIEnv *jni, size_t first, size_t *kept)
{
	uint32_t fates[FATES_A_MESSAGE];
	size_t count = 0, end = PI_MIN(reviewed.count, first + FATES_A_MESSAGE);

	for (size_t i = first; i < end; i++) {
		struct followed followed = reviewed.items[i];
		/* The witness first: a collection may come between the two looks. */
		bool tested = followed.witness && (*jni)->IsSameObject(jni, followed.witness, NULL);
		if ((*jni)->IsSameObject(jni, followed.object, NULL)) {
			fates[count++] = followed.number;
			let_go(jni, &followed);
			continue;
		}
		if (tested) {
			fates[count++] = followed.number | PI_FATE_SURVIVED;
			(*jni)->DeleteWeakGlobalRef(jni, pi_take(followed.witness));
		}
		reviewed.items[(*kept)++] = followed;
	}
	if (count > 0 && !pi_snapshot_tell(PI_SOURCE_LIVE, (uint32_t)gettid(), 1,
					   (struct pi_remark){ fates, count * sizeof(*fates), 0 }))
		pi_agent.pool->trouble |= PI_TROUBLE_FATES_LOST;
	return end - first;
}

static void take_fresh(void)
{
	pthread_mutex_lock(&fresh_lock);
	while (fresh.count > 0 && pi_vector_push(&reviewed, fresh.items[fresh.count - 1]))
		fresh.count--;
	pthread_mutex_unlock(&fresh_lock);
}

void pi_allocations_review(JNIEnv *jni)
{
	size_t kept = 0;

	pthread_mutex_lock(&review_lock);
	take_fresh();
	for (size_t i = 0; i < reviewed.count;)
		i += review_some(jni, i, &kept);
	reviewed.count = kept;
	pthread_mutex_unlock(&review_lock);
}

bool pi_allocations_start(jvmtiEnv *jvmti)
{
	jint interval = (jint)pi_agent.settings.jvm_sources[PI_SOURCE_ALLOC].interval;
	jvmtiCapabilities possible = { 0 };

	(*jvmti)->GetPotentialCapabilities(jvmti, &possible);
	is_on = possible.can_generate_sampled_object_alloc_events &&
		(*jvmti)->AddCapabilities(jvmti, &capability) == 0 &&
		(*jvmti)->SetHeapSamplingInterval(jvmti, interval) == 0;
	if (is_on)
		pi_jprof_enable(jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true);
	return is_on;
}

void pi_allocations_stop(jvmtiEnv *jvmti, JNIEnv *jni)
{
	if (!is_on)
		return;
	is_on = false;
	pi_jprof_enable(jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false);
	/* Only one agent at a time can have it. */
	(*jvmti)->RelinquishCapabilities(jvmti, &capability);
	pthread_mutex_lock(&review_lock);
	take_fresh();
	while (reviewed.count > 0)
		let_go(jni, &reviewed.items[--reviewed.count]);
	free(reviewed.items);
	reviewed = (followed_list){ 0 };
	pthread_mutex_unlock(&review_lock);
}
