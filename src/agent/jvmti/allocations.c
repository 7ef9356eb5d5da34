#include "agent/jvmti/allocations.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/odds.h"
#include "base/random.h"

/* Only one environment at a time can have it. */
static const jvmtiCapabilities capability = { .can_generate_sampled_object_alloc_events = 1 };

static struct listener {
	bool is_there;
	_Atomic uint64_t interval;
	pi_allocation_hook *_Atomic hook;
} listeners[PI_SUBSCRIBERS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static _Atomic uint64_t jvm_interval; /* the shortest of theirs */
static _Thread_local bool is_telling;

static double odds_at(uint64_t interval, uint64_t size)
{
	return interval == PI_EVERY_OBJECT ? 1 : pi_odds_of_sample((double)size / (double)interval);
}

static void JNICALL on_sample(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object,
			      jclass class, jlong size)
{
	struct pi_allocation allocation = { env, jni, thread, object, class, (uint64_t)size, 0 };

	if (is_telling || !thread)
		return;
	is_telling = true;

	double jvm_odds = odds_at(jvm_interval, allocation.size);
	for (const struct listener *each = listeners; each < listeners + PI_SUBSCRIBERS; each++) {
		pi_allocation_hook *hook = each->hook;
		if (!hook)
			continue;
		/* A subscriber with a longer interval gets a share of the JVM's samples. */
		double odds = odds_at(each->interval, allocation.size);
		if (odds < jvm_odds && pi_draw_fraction(pi_now()) * jvm_odds >= odds)
			continue;
		allocation.bytes = (double)size / odds;
		hook(&allocation);
	}
	is_telling = false;
}

static void settle(void)
{
	uint64_t shortest = UINT64_MAX;
	bool is_heard = false;

	for (const struct listener *each = listeners; each < listeners + PI_SUBSCRIBERS; each++) {
		shortest = each->is_there ? PI_MIN(shortest, (uint64_t)each->interval) : shortest;
		is_heard |= each->hook != NULL;
	}
	if (shortest != UINT64_MAX) {
		jvm_interval = shortest;
		(*jvmti)->SetHeapSamplingInterval(jvmti, (jint)shortest);
	}
	pi_jprof_enable(jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, is_heard);
	if (shortest == UINT64_MAX)
		(*jvmti)->RelinquishCapabilities(jvmti, &capability);
}

static bool take_capability(JavaVM *vm)
{
	static const jvmtiEventCallbacks callbacks = { .SampledObjectAlloc = on_sample };
	jvmtiCapabilities possible = { 0 };

	/* JDK 8 grants the bits that it does not know. */
	return pi_java_environment(vm, &jvmti, &(jvmtiCapabilities){ 0 }, &callbacks) == 0 &&
	       (*jvmti)->GetPotentialCapabilities(jvmti, &possible) == 0 &&
	       possible.can_generate_sampled_object_alloc_events &&
	       (*jvmti)->AddCapabilities(jvmti, &capability) == 0;
}

bool pi_allocations_listen(JavaVM *vm, enum pi_subscriber subscriber, uint64_t interval,
			   pi_allocation_hook *hook)
{
	pthread_mutex_lock(&lock);
	bool works = take_capability(vm);
	if (works) {
		listeners[subscriber].is_there = true;
		listeners[subscriber].interval = interval;
		listeners[subscriber].hook = hook;
		settle();
	}
	pthread_mutex_unlock(&lock);
	return works;
}

void pi_allocations_leave(enum pi_subscriber subscriber)
{
	pthread_mutex_lock(&lock);
	if (listeners[subscriber].is_there) {
		listeners[subscriber].is_there = false;
		listeners[subscriber].hook = NULL;
		settle();
	}
	pthread_mutex_unlock(&lock);
}
