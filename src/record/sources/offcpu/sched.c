#include "record/sources/offcpu/sched.h"

#include "record/core/targets.h"

/* The books lag by a thread's current turn. More than this was taken by a hypervisor. */
#define LONGEST_TURN_NS ((int64_t)(100 * PI_MS))

void pi_sched_begin(struct pi_sched_books *books, bool just_born)
{
	books->state = just_born ? PI_STATE_RUNNABLE : PI_STATE_SLEEPING;
	books->slept = !just_born;
}

static void add(struct pi_recorder *recorder, const struct pi_record *record)
{
	struct pi_subject *subject = pi_map_get(&recorder->subjects, record->pid);

	if (!subject)
		return;
	pi_subject_announce(recorder, subject, record->tid, NULL, record->time_ns);
	pi_writer_add(recorder->writer, record);
	recorder->totals.sched++;
}

struct pi_task_times pi_sched_times_heard(struct pi_member *member, uint64_t until_ns)
{
	struct pi_sched_books *books = &member->sched;
	uint64_t since_ns = PI_MAX(books->switched_ns, member->looked_ns);
	uint64_t spent_ns = until_ns > since_ns ? until_ns - since_ns : 0;

	books->heard.running_ns += books->state == PI_STATE_RUNNING ? spent_ns : 0;
	books->heard.runnable_ns += books->state == PI_STATE_RUNNABLE ? spent_ns : 0;
	books->switched_ns = until_ns;
	return books->heard;
}

void pi_sched_hear_switch(struct pi_recorder *recorder, struct pi_member *member,
			  const struct pi_perf_record *record)
{
	uint8_t state = record->type == PI_PERF_SWITCH_IN ? PI_STATE_RUNNING
			: record->preempted		  ? PI_STATE_RUNNABLE
							  : PI_STATE_SLEEPING;

	if (member) {
		struct pi_sched_books *books = &member->sched;
		pi_sched_times_heard(member, record->time_ns);
		books->state = state;
		books->slept |= state == PI_STATE_SLEEPING;
		books->heard.turns +=
			state == PI_STATE_RUNNING && record->time_ns > member->looked_ns;
	}
	if (recorder->roster.sched_event >= 0 && !recorder->plan.without_switches)
		add(recorder, &(struct pi_record){
				      .type = PI_RECORD_SWITCH,
				      .time_ns = record->time_ns,
				      .pid = record->pid,
				      .tid = record->tid,
				      .context_switch = { record->cpu, state },
			      });
}

void pi_sched_hear_interrupt(struct pi_recorder *recorder, const struct pi_perf_record *record)
{
	uint8_t kind = (uint8_t)(record->tag / 2);

	if (!pi_vector_extend(&recorder->roster.cpus, (size_t)record->cpu + 1))
		return;

	struct pi_cpu_interrupts *cpu = &recorder->roster.cpus.items[record->cpu];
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
	add(recorder, &(struct pi_record){ .type = PI_RECORD_INTERRUPT,
					   .time_ns = entered_ns,
					   .pid = record->pid,
					   .tid = record->tid,
					   .interrupt = { duration_ns, record->cpu, kind } });
}

static void explain(struct pi_sched_books *books, uint64_t *as, int64_t leaving)
{
	if (books->unexplained_ns > leaving) {
		*as += (uint64_t)(books->unexplained_ns - leaving);
		books->unexplained_ns = leaving;
	}
}

void pi_sched_look(struct pi_recorder *recorder, struct pi_member *member,
		   const struct pi_look *look)
{
	struct pi_sched_books *books = &member->sched;

	books->unwritten.running_ns += look->grown.running_ns;
	books->unwritten.runnable_ns += look->grown.runnable_ns;
	books->unwritten.switches += look->grown.turns;
	books->unexplained_ns += pi_look_remainder(look);
	if (books->slept || !recorder->watch.turns)
		explain(books, &books->unwritten.blocked_ns, 0);
	else
		explain(books, &books->unwritten.runnable_ns, LONGEST_TURN_NS);
	books->slept = books->state == PI_STATE_SLEEPING;
}

void pi_sched_write(struct pi_recorder *recorder, struct pi_member *member, bool last_time)
{
	struct pi_sched_books *books = &member->sched;
	struct pi_times_record *times = &books->unwritten;

	if (last_time)
		explain(books, &times->runnable_ns, 0);
	if (times->running_ns + times->runnable_ns + times->blocked_ns > 0)
		add(recorder, &(struct pi_record){ .type = PI_RECORD_TIMES,
						   .time_ns = member->looked_ns,
						   .pid = member->pid,
						   .tid = member->tid,
						   .times = *times });
	*times = (struct pi_times_record){ 0 };
}
