/* The events alloc and live: sends each sample, and follows its object until that dies. */
#include <pthread.h>

#include "agent/jvm_events/events.h"
#include "agent/jvmti/allocations.h"
#include "agent/sampler/jvm.h"
#include "agent/sampler/snapshot.h"

#define MOST_FOLLOWED (1u << 20)
#define LIVENESS_UPDATES_A_MESSAGE 1024

/* Smaller objects never have a region to themselves. */
#define LARGE_OBJECT (512 << 10)
#define MOST_LARGE 16384

/* G1 frees an object that has a region to itself in a young collection, unless a weak reference
 * exists. So we watch the region. It is free, at the end of a pause, before it is used again. */
static struct region {
	const volatile uint32_t *_Atomic type; /* NULL once the object has died */
	uint32_t type_at_birth;
	_Atomic bool is_taken;
} regions[MOST_LARGE];

static _Atomic size_t regions_used;

/* The sentinel is garbage of the same age. Once it has gone, the object has been through a
 * collection, whatever the collector is and whichever of its pauses free nothing. */
struct followed {
	jweak object, sentinel;
	struct region *region; /* in place of `object`, or NULL */
	uint32_t number;
};

typedef PI_VECTOR(struct followed) followed_list;

static pthread_mutex_t fresh_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t review_lock = PTHREAD_MUTEX_INITIALIZER;
static followed_list fresh, reviewed;
static _Atomic uint32_t numbered, followed_count;

/* Our local reference keeps the object alive meanwhile, and such an object stays in its place. */
static struct region *watch_region(const struct pi_allocation *allocation)
{
	const volatile uint32_t *type =
		allocation->size < LARGE_OBJECT
			? NULL
			: pi_jvm_own_region(*(const uintptr_t *)allocation->object,
					    allocation->size);

	for (size_t i = 0; type && i < MOST_LARGE; i++) {
		if (regions[i].is_taken || atomic_exchange(&regions[i].is_taken, true))
			continue;
		regions[i].type_at_birth = *type;
		regions[i].type = type;
		for (size_t used = regions_used; used <= i;)
			atomic_compare_exchange_weak(&regions_used, &used, i + 1);
		return &regions[i];
	}
	return NULL;
}

void pi_live_after_pause(void)
{
	for (struct region *each = regions; each < regions + regions_used; each++) {
		const volatile uint32_t *type = each->type;
		if (type && *type != each->type_at_birth)
			atomic_compare_exchange_strong(&each->type, &type, NULL);
	}
}

static bool has_died(JNIEnv *jni, const struct followed *followed)
{
	return followed->region ? !followed->region->type
				: (*jni)->IsSameObject(jni, followed->object, NULL);
}

static void let_go(JNIEnv *jni, const struct followed *followed)
{
	if (followed->object)
		(*jni)->DeleteWeakGlobalRef(jni, followed->object);
	if (followed->sentinel)
		(*jni)->DeleteWeakGlobalRef(jni, followed->sentinel);
	if (followed->region) {
		followed->region->type = NULL;
		followed->region->is_taken = false;
	}
	followed_count--;
}

static void follow(const struct pi_allocation *allocation, uint32_t number)
{
	JNIEnv *jni = allocation->jni;
	struct followed followed = { .number = number };
	jobject sentinel = (*jni)->NewByteArray(jni, 0);

	followed_count++;
	if (sentinel && (followed.sentinel = (*jni)->NewWeakGlobalRef(jni, sentinel)) &&
	    !(followed.region = watch_region(allocation)))
		followed.object = (*jni)->NewWeakGlobalRef(jni, allocation->object);
	(*jni)->ExceptionClear(jni);

	pthread_mutex_lock(&fresh_lock);
	bool added = (followed.object || followed.region) && pi_vector_push(&fresh, followed);
	pthread_mutex_unlock(&fresh_lock);
	if (!added)
		let_go(jni, &followed);
}

static void on_sample(const struct pi_allocation *allocation)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_ALLOC].interval;
	JNIEnv *jni = allocation->jni;
	char name[PI_CLASS_NAME_SIZE];

	if (!interval)
		return;

	bool has_room = followed_count < MOST_FOLLOWED;
	uint32_t number = has_room && !(*jni)->ExceptionCheck(jni) ? numbered++ % INT32_MAX + 1 : 0;
	pi_java_class_name(allocation->jvmti, allocation->class, PI_AS_IN_SOURCE, name);
	if (pi_snapshot_here(PI_SOURCE_ALLOC,
			     pi_sampled_weight(allocation->bytes / (double)interval),
			     (struct pi_payload){ name, strlen(name) + 1, number }) &&
	    number)
		follow(allocation, number);
	if (!has_room)
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_TOO_MANY_OBJECTS;
}

/* Checks up to a message's worth of objects from `first` on. Returns their number. */
static size_t review_some(JNIEnv *jni, size_t first, size_t *kept)
{
	uint32_t liveness_updates[LIVENESS_UPDATES_A_MESSAGE];
	size_t count = 0, end = PI_MIN(reviewed.count, first + LIVENESS_UPDATES_A_MESSAGE);

	for (size_t i = first; i < end; i++) {
		struct followed followed = reviewed.items[i];
		/* Test the sentinel first: a collection may come between the two tests. */
		bool tested =
			followed.sentinel && (*jni)->IsSameObject(jni, followed.sentinel, NULL);
		if (has_died(jni, &followed)) {
			liveness_updates[count++] = followed.number;
			let_go(jni, &followed);
			continue;
		}
		if (tested) {
			liveness_updates[count++] = followed.number | PI_LIVENESS_SURVIVED;
			(*jni)->DeleteWeakGlobalRef(jni, pi_take(followed.sentinel));
		}
		reviewed.items[(*kept)++] = followed;
	}
	if (count > 0 &&
	    !pi_snapshot_tell(
		    PI_SOURCE_LIVE, (uint32_t)gettid(), 1,
		    (struct pi_payload){ liveness_updates, count * sizeof(*liveness_updates), 0 }))
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_LIVENESS_UPDATES_LOST;
	return end - first;
}

static void take_fresh(void)
{
	pthread_mutex_lock(&fresh_lock);
	while (fresh.count > 0 && pi_vector_push(&reviewed, fresh.items[fresh.count - 1]))
		fresh.count--;
	pthread_mutex_unlock(&fresh_lock);
}

void pi_live_review(JNIEnv *jni)
{
	size_t kept = 0;

	pthread_mutex_lock(&review_lock);
	take_fresh();
	for (size_t i = 0; i < reviewed.count;)
		i += review_some(jni, i, &kept);
	reviewed.count = kept;
	pthread_mutex_unlock(&review_lock);
}

bool pi_live_start(JavaVM *vm)
{
	return pi_allocations_listen(vm, PI_SUBSCRIBER_RECORD,
				     pi_agent.settings.jvm_sources[PI_SOURCE_ALLOC].interval,
				     on_sample);
}

void pi_live_stop(JNIEnv *jni)
{
	pi_allocations_leave(PI_SUBSCRIBER_RECORD);
	pthread_mutex_lock(&review_lock);
	take_fresh();
	while (reviewed.count > 0)
		let_go(jni, &reviewed.items[--reviewed.count]);
	free(reviewed.items);
	reviewed = (followed_list){ 0 };
	pthread_mutex_unlock(&review_lock);
}
