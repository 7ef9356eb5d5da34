#include "record/sources/jvm/thread_names.h"

#include "unwind/hotspot/threads.h"

/* A thread may still be starting, or a collector moving its name. One that never has a name is the
 * JVM's own. */
#define MOST_TRIES 20

/* Of a long name, newer JDKs give the kernel only so much of the beginning. */
#define SURE_PREFIX 7

void pi_thread_names_update(struct pi_recording *recording, struct pi_target *target, uint32_t tid,
			    struct pi_thread *thread)
{
	struct pi_hotspot *jvm = pi_hotspot_of(target->process);
	char name[PI_JAVA_NAME_SIZE];

	if (!jvm || !tid || thread->java_name || thread->tries == MOST_TRIES ||
	    thread->tried_ns == recording->round_ns)
		return;

	/* The main thread keeps the launcher's name, and on JDK 8 all do. */
	bool is_unnamed = strcmp(thread->name, target->name) == 0;
	if (!is_unnamed && strlen(thread->name) < PI_TASK_NAME_SIZE - 1)
		return;
	thread->tries++;
	thread->tried_ns = recording->round_ns;
	pi_memory_forget(&target->process->memory);
	if (pi_java_thread_name(jvm, (uint32_t)pi_task_inner_id(target->pid, (pid_t)tid), name) &&
	    (is_unnamed || strncmp(name, thread->name, SURE_PREFIX) == 0)) {
		thread->java_name = strdup(name);
		thread->announced = false;
	}
}
