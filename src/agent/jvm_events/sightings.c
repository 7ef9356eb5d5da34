/* Stacks of threads that wait for a lock or hold one, where they cannot send them themselves. */
#include "agent/jvm_events/locks.h"
#include "agent/sampler/jvm.h"
#include "agent/sampler/snapshot.h"
#include "sys/memory.h"
#include "sys/task.h"

void pi_sighting_forget(JNIEnv *jni, struct pi_sighting *seen)
{
	(*jni)->DeleteLocalRef(jni, seen->thread);
	free((void *)seen->copy.bytes);
	free(seen->frames.items);
	*seen = (struct pi_sighting){ 0 };
}

bool pi_sighting_copy_blocked(uint64_t java_thread, struct pi_sighting *seen)
{
	pid_t tid = pi_agent.pool->knows_jvm ? (pid_t)pi_jvm_system_id(java_thread) : 0;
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

void pi_sighting_tell(JNIEnv *jni, enum pi_jvm_source source, uint32_t tid, jobject lock,
		      const struct pi_sighting *seen, uint32_t weight)
{
	char name[PI_CLASS_NAME_SIZE];
	PI_CLEANUP(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	pi_java_type_of(pi_locks_jvmti, jni, lock, PI_AS_IN_SOURCE, name);
	fprintf(out, "%s%c", name, 0);
	if (seen->doubt)
		pi_spell_marker(seen->doubt, out);
	else
		pi_spell_frames(pi_locks_jvmti, jni, &seen->frames, out);
	if (fclose(out) == 0)
		pi_snapshot_of(source, tid, weight,
			       (struct pi_payload){ text, size, pi_lock_number(lock) }, &seen->regs,
			       seen->doubt ? (struct pi_stack_piece){ 0 } : seen->copy);
}
