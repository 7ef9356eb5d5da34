#include "agent/jprof/events/idle.h"

#include "base/clock.h"
#include "sys/task.h"

/* A thread that has used no CPU time since its last sample is where it was. */
struct idler {
	uint32_t tid, node;
	uint64_t cpu_ns, seen_ns;
};

struct sampler {
	jvmtiEnv *jvmti;
	JNIEnv *jni;
	jthread self;
	const struct pi_idle_watch *watch;
	struct pi_map idlers; /* by Java's number of the thread */
};

static bool is_idle(jvmtiEnv *jvmti, jthread thread)
{
	jint state = 0;

	(*jvmti)->GetThreadState(jvmti, thread, &state);
	return (uint32_t)state & pi_jprof.options->sampling.states;
}

static void look_at(const struct sampler *sampler, jthread thread, struct idler *idler,
		    uint64_t ticks)
{
	const struct pi_idle_watch *watch = sampler->watch;

	if (!is_idle(sampler->jvmti, thread))
		return;
	idler->tid = idler->tid ?: pi_stacks_thread_id(sampler->jni, thread);

	uint64_t cpu_ns = pi_task_own_cpu_ns((pid_t)idler->tid);
	if (cpu_ns && cpu_ns == idler->cpu_ns) {
		watch->add(sampler->jni, watch->run, thread, NULL, &idler->node, ticks);
		return;
	}

	pi_java_stack stack = pi_stack_of(sampler->jvmti, sampler->jni, thread, idler->tid);
	if (is_idle(sampler->jvmti, thread)) {
		idler->cpu_ns = cpu_ns;
		watch->add(sampler->jni, watch->run, thread, &stack, &idler->node, ticks);
	}
	free(stack.items);
}

static struct idler *idler_of(struct sampler *sampler, jthread thread)
{
	uint64_t number = pi_java_number_of(sampler->jni, thread);
	struct pi_map_slot *slot = pi_map_put(&sampler->idlers, number);

	if (slot && !slot->pointer && !(slot->pointer = calloc(1, sizeof(struct idler)))) {
		pi_map_remove(&sampler->idlers, number);
		return NULL;
	}
	return slot ? slot->pointer : NULL;
}

static void forget(struct pi_map *idlers, uint64_t seen_before_ns)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(idlers, slot));) {
		/* Removing moves a later entry into this slot, so the slot is checked again. */
		while (slot->key && ((struct idler *)slot->pointer)->seen_ns < seen_before_ns) {
			free(slot->pointer);
			pi_map_remove(idlers, slot->key);
		}
	}
}

static void sample_all(struct sampler *sampler, uint64_t ticks)
{
	JNIEnv *jni = sampler->jni;
	uint64_t now = pi_now();
	jthread *threads = NULL;
	jint count = 0;

	(*sampler->jvmti)->GetAllThreads(sampler->jvmti, &count, &threads);
	(*jni)->EnsureLocalCapacity(jni, count + 16);
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count; i++) {
		struct idler *idler = (*jni)->IsSameObject(jni, threads[i], sampler->self)
					      ? NULL
					      : idler_of(sampler, threads[i]);
		if (idler) {
			idler->seen_ns = now;
			look_at(sampler, threads[i], idler, ticks);
		}
		(*jni)->DeleteLocalRef(jni, threads[i]);
	}
	pi_jprof_release(sampler->jvmti, threads);
	forget(&sampler->idlers, now);
}

/* A sample that comes late stands for all the ticks since the one before. */
void pi_idle_watch(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_idle_watch *watch)
{
	uint64_t interval = pi_jprof.options->sampling.interval * PI_MS, last = pi_now();
	struct sampler sampler = { .jvmti = jvmti, .jni = jni, .watch = watch };

	(*jvmti)->GetCurrentThread(jvmti, &sampler.self);
	while (*watch->current_run == watch->run) {
		struct timespec until = pi_deadline(last + interval);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);

		uint64_t ticks = (pi_now() - last) / interval;
		last += ticks * interval;
		if (ticks > 0 && *watch->current_run == watch->run)
			sample_all(&sampler, ticks);
	}
	forget(&sampler.idlers, UINT64_MAX);
	pi_map_clear(&sampler.idlers);
}
