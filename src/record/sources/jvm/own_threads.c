#include "record/sources/jvm/own_threads.h"

#include "base/clock.h"
#include "record/core/targets.h"

#define NAME "pinspect"

/* Our threads start with the JVM or when we attach, so searches become ever rarer. */
static void search(struct pi_own_threads *own, pid_t pid, uint64_t now_ns)
{
	struct pi_task_status status;
	pi_pid_list tids = { 0 };

	own->first_search_ns = own->first_search_ns ?: now_ns;
	own->next_search_ns = now_ns + 3 * (now_ns - own->first_search_ns) + 50 * PI_MS;
	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count; i++)
		if (tids.items[i] != pid && pi_task_status(pid, tids.items[i], &status) &&
		    strcmp(status.name, NAME) == 0)
			pi_map_put(&own->cpu_ns, (uint64_t)tids.items[i]);
	free(tids.items);
}

void pi_own_threads_count(struct pi_recording *recording, struct pi_target *target)
{
	struct pi_own_threads *own = &target->own_threads;
	struct pi_task_times times;

	if (!target->jvm_counted &&
	    !(recording->plan.attached && (target->link || recording->jprof_options)))
		return;
	if (recording->round_ns >= own->next_search_ns)
		search(own, target->pid, recording->round_ns);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&own->cpu_ns, slot));) {
		PI_CLEANUP(pi_close) int fd = pi_task_open_times(target->pid, (pid_t)slot->key);
		if (fd >= 0 && pi_task_times(fd, &times) && times.running_ns > slot->number) {
			recording->cost.capture_ns += times.running_ns - slot->number;
			slot->number = times.running_ns;
		}
	}
}
