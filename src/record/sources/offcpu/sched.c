#include "record/sources/offcpu/sched.h"

#include "record/core/targets.h"
#include "record/sources/offcpu/thread_table.h"

/* schedstat lags by a thread's current time slice. More than this was taken by a hypervisor. */
#define LONGEST_TIMESLICE_NS ((int64_t)(100 * PI_MS))

void pi_sched_begin(struct pi_sched_thread *sched, bool just_born)
{
	sched->state = just_born ? PI_STATE_RUNNABLE : PI_STATE_SLEEPING;
	sched->slept = !just_born;
}

static void add(struct pi_thread_table *table, const struct pi_record *record)
{
	struct pi_target *target = pi_map_get(&table->recording->targets, record->pid);

	if (!target)
		return;
	pi_target_announce(table->recording, target, record->tid, NULL, record->time_ns);
	pi_writer_add(table->recording->writer, record);
	table->recording->totals.sched++;
}

struct pi_task_times pi_sched_times_by_switches(struct pi_thread_entry *entry, uint64_t until_ns)
{
	struct pi_sched_thread *sched = &entry->sched;
	uint64_t since_ns = PI_MAX(sched->switched_ns, entry->polled_ns);
	uint64_t spent_ns = until_ns > since_ns ? until_ns - since_ns : 0;

	sched->by_switches.running_ns += sched->state == PI_STATE_RUNNING ? spent_ns : 0;
	sched->by_switches.runnable_ns += sched->state == PI_STATE_RUNNABLE ? spent_ns : 0;
	sched->switched_ns = until_ns;
	return sched->by_switches;
}

void pi_sched_on_switch(struct pi_thread_table *table, struct pi_thread_entry *entry,
			const struct pi_perf_record *record)
{
	uint8_t state = record->type == PI_PERF_SWITCH_IN ? PI_STATE_RUNNING
			: record->preempted		  ? PI_STATE_RUNNABLE
							  : PI_STATE_SLEEPING;

	if (entry) {
		struct pi_sched_thread *sched = &entry->sched;
		pi_sched_times_by_switches(entry, record->time_ns);
		sched->state = state;
		sched->slept |= state == PI_STATE_SLEEPING;
		sched->by_switches.timeslices +=
			state == PI_STATE_RUNNING && record->time_ns > entry->polled_ns;
	}
	if (table->sched_event >= 0 && !table->recording->plan.without_switches)
		add(table, &(struct pi_record){
				   .type = PI_RECORD_SWITCH,
				   .time_ns = record->time_ns,
				   .pid = record->pid,
				   .tid = record->tid,
				   .context_switch = { record->cpu, state },
			   });
}

void pi_sched_on_interrupt(struct pi_thread_table *table, const struct pi_perf_record *record)
{
	uint8_t kind = (uint8_t)(record->tag / 2);

	if (!pi_vector_extend(&table->cpus, (size_t)record->cpu + 1))
		return;

	struct pi_cpu_interrupts *cpu = &table->cpus.items[record->cpu];
	uint64_t entered_ns = cpu->entered_ns[kind];
	bool is_entry = record->tag % 2 == 0;
	cpu->entered_ns[kind] = is_entry ? record->time_ns : 0;
	if (is_entry && kind == PI_INTERRUPT_SOFT)
		cpu->nested_ns = 0;
	if (is_entry || !entered_ns)
		return;

	uint64_t duration_ns = record->time_ns - entered_ns;
	if (kind == PI_INTERRUPT_SOFT)
		duration_ns -= PI_MIN(cpu->nested_ns, duration_ns);
	else
		cpu->nested_ns += duration_ns;
	add(table, &(struct pi_record){ .type = PI_RECORD_INTERRUPT,
					.time_ns = entered_ns,
					.pid = record->pid,
					.tid = record->tid,
					.interrupt = { duration_ns, record->cpu, kind } });
}

static void explain(struct pi_sched_thread *sched, uint64_t *as, int64_t leaving)
{
	if (sched->unexplained_ns > leaving) {
		*as += (uint64_t)(sched->unexplained_ns - leaving);
		sched->unexplained_ns = leaving;
	}
}

void pi_sched_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
		       const struct pi_thread_delta *delta)
{
	struct pi_sched_thread *sched = &entry->sched;

	sched->unwritten.running_ns += delta->grown.running_ns;
	sched->unwritten.runnable_ns += delta->grown.runnable_ns;
	sched->unwritten.switches += delta->grown.timeslices;
	sched->unexplained_ns += pi_delta_blocked_ns(delta);
	if (sched->slept || !table->recording->perf.switch_rings)
		explain(sched, &sched->unwritten.blocked_ns, 0);
	else
		explain(sched, &sched->unwritten.runnable_ns, LONGEST_TIMESLICE_NS);
	sched->slept = sched->state == PI_STATE_SLEEPING;
}

void pi_sched_write(struct pi_thread_table *table, struct pi_thread_entry *entry, bool last_time)
{
	struct pi_sched_thread *sched = &entry->sched;
	struct pi_times_record *times = &sched->unwritten;

	if (last_time)
		explain(sched, &times->runnable_ns, 0);
	if (times->running_ns + times->runnable_ns + times->blocked_ns > 0)
		add(table, &(struct pi_record){ .type = PI_RECORD_TIMES,
						.time_ns = entry->polled_ns,
						.pid = entry->pid,
						.tid = entry->tid,
						.times = *times });
	*times = (struct pi_times_record){ 0 };
}
