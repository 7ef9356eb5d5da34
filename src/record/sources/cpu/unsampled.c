#include "record/sources/cpu/unsampled.h"

#include <stdio.h>

#include "base/clock.h"
#include "record/core/targets.h"

/* Rounds come every 100 ms. With none for this long, the rings have probably overflowed. */
#define STALL_NS (500 * PI_MS)

/* Throttling ends at the next tick, but the kernel reports that only when the event runs again. */
#define LONGEST_THROTTLE_NS (10 * PI_MS)

/* A process that uses this much CPU time without a sample has no timer any more. */
#define SILENCE_NS (20 * PI_MS)

/* Exit counts include what a hypervisor took, which would add up in a long life. */
#define SHORT_LIFE_NS PI_SECOND

void pi_unsampled_init(struct pi_unsampled *unsampled, struct pi_recording *recording)
{
	const struct pi_plan *plan = &recording->plan;

	unsampled->recording = recording;
	unsampled->event = pi_plan_find(plan, &pi_cpu_source);
	if (unsampled->event < 0)
		return;

	const struct pi_planned_event *cpu = &plan->events[unsampled->event];
	unsampled->accounting.period_ns = cpu->by_kernel ? pi_event_set_period(cpu) : cpu->interval;
	unsampled->accounting.user_only = cpu->by_kernel && !plan->kernel_mode;
	recording->totals.cpu_interval_ns = cpu->interval;
	recording->totals.by_timer = cpu->by_timer;
}

void pi_unsampled_take_sample(struct pi_unsampled *unsampled, struct pi_record *sample)
{
	if ((int)sample->sample.event != unsampled->event)
		return;
	sample->sample.weight = pi_accounting_unfilled(&unsampled->accounting, (pid_t)sample->pid,
						       sample->sample.weight);
	pi_accounting_add_samples(&unsampled->accounting, (pid_t)sample->pid,
				  sample->sample.weight);
}

void pi_unsampled_add_sample(struct pi_unsampled *unsampled, const struct pi_record *sample)
{
	if ((int)sample->sample.event == unsampled->event)
		pi_coverage_add(&unsampled->recording->totals.coverage, sample->sample.unsampled,
				sample->sample.weight);
}

void pi_unsampled_lose(struct pi_unsampled *unsampled, uint32_t event, uint64_t weight)
{
	uint64_t ns = (int)event == unsampled->event ? weight * unsampled->accounting.period_ns : 0;
	uint64_t presumed_ns = PI_MIN(ns, unsampled->presumed_lost_ns);

	unsampled->presumed_lost_ns -= presumed_ns;
	unsampled->accounting.lost_ns += ns - presumed_ns;
}

static void on_throttling(struct pi_unsampled *unsampled, const struct pi_perf_record *record)
{
	struct pi_map_slot *since = pi_map_put(&unsampled->throttled_since, record->cpu + 1);

	if (!since)
		return;
	if (since->number)
		unsampled->accounting.throttled_ns +=
			PI_MIN(record->time_ns - since->number, LONGEST_THROTTLE_NS);
	since->number = record->type == PI_PERF_THROTTLE ? record->time_ns : 0;
}

void pi_unsampled_on_record(struct pi_unsampled *unsampled, const struct pi_perf_record *record)
{
	struct pi_account *account =
		pi_accounting_account(&unsampled->accounting, (pid_t)record->pid);
	bool is_ours = (int)record->tag == unsampled->event;

	if (!account)
		return;
	if (record->type == PI_PERF_FORK && record->pid != record->parent.pid) {
		account->born_ns = record->time_ns;
		account->threads = 1;
	} else if (record->type == PI_PERF_FORK) {
		account->threads++;
	} else if (record->type == PI_PERF_EXIT) {
		if (--account->threads == 0 && account->born_ns)
			account->ended_ns = record->time_ns;
	} else if (record->type == PI_PERF_EXIT_COUNT && is_ours) {
		account->exit_counts_ns += record->count;
		account->tails_ns += record->count % unsampled->accounting.period_ns;
	} else if ((record->type == PI_PERF_THROTTLE || record->type == PI_PERF_UNTHROTTLE) &&
		   is_ours) {
		on_throttling(unsampled, record);
	}
}

bool pi_unsampled_saw_exit(const struct pi_unsampled *unsampled, pid_t pid)
{
	const struct pi_account *account = pi_map_get(&unsampled->accounting.open, (uint64_t)pid);

	return account && account->ended_ns;
}

bool pi_unsampled_awaits_exit(const struct pi_unsampled *unsampled, pid_t pid)
{
	const struct pi_account *account = pi_map_get(&unsampled->accounting.open, (uint64_t)pid);

	return account && account->born_ns && !account->ended_ns;
}

void pi_unsampled_end_round(struct pi_unsampled *unsampled)
{
	if (unsampled->last_round_ns &&
	    unsampled->recording->round_ns - unsampled->last_round_ns > STALL_NS)
		unsampled->awaits_losses = unsampled->accounting.stalled = true;
	unsampled->last_round_ns = unsampled->recording->round_ns;
}

/* Without our library, a program reports neither its name nor an exec. */
static void look_up_name(struct pi_target *target)
{
	struct pi_task_status status;

	if (pi_task_status(target->pid, target->pid, &status) &&
	    strcmp(status.name, target->name) != 0) {
		memcpy(target->name, status.name, sizeof(target->name));
		target->announced = false;
	}
}

static void count(struct pi_unsampled *unsampled, struct pi_target *target)
{
	struct pi_accounting *accounting = &unsampled->accounting;
	struct pi_account *account = pi_accounting_account(accounting, target->pid);

	if (!account)
		return;
	pi_accounting_count(accounting, account, target->cpu_ns - target->first_cpu_ns,
			    account->ended_ns ?: unsampled->recording->round_ns);
	account->has_sampler =
		unsampled->recording->plan.events[unsampled->event].by_kernel ||
		(target->link && account->unsampled_ns < SILENCE_NS + 2 * accounting->period_ns);
	if (!account->has_sampler && !target->ended)
		look_up_name(target);
}

void pi_unsampled_count(struct pi_unsampled *unsampled)
{
	for (struct pi_map_slot *slot = NULL;
	     unsampled->event >= 0 && (slot = pi_map_next(&unsampled->recording->targets, slot));)
		count(unsampled, slot->pointer);
}

void pi_unsampled_set_total(struct pi_unsampled *unsampled, uint64_t cpu_ns, bool is_exact)
{
	struct pi_accounting *accounting = &unsampled->accounting;

	unsampled->has_total = true;
	accounting->total_ns = PI_MAX(accounting->total_ns, cpu_ns);
	accounting->total_is_exact = is_exact;
}

void pi_unsampled_close(struct pi_unsampled *unsampled, struct pi_target *target)
{
	struct pi_accounting *accounting = &unsampled->accounting;
	struct pi_account *account = pi_map_get(&accounting->open, (uint64_t)target->pid);

	if (!account)
		return;
	if (account->ended_ns && account->ended_ns - account->born_ns < SHORT_LIFE_NS)
		target->cpu_ns = PI_MAX(target->cpu_ns, account->exit_counts_ns);
	if (unsampled->event >= 0)
		count(unsampled, target);
	memcpy(account->name, target->name, sizeof(account->name));
	account->announced = target->announced;
	pi_accounting_close(accounting, account);
}

uint32_t pi_unsampled_frame(struct pi_names *names, const char *name)
{
	struct pi_module module = { .path = pi_names_add_string(names, PI_UNSAMPLED_MODULE,
								strlen(PI_UNSAMPLED_MODULE)) };
	struct pi_function function = { .kind = PI_FUNCTION_STUB,
					.module = pi_names_add_module(names, module),
					.name = pi_names_add_string(names, name, strlen(name)) };

	return pi_names_add_frame(
		names, (struct pi_frame){ .function = pi_names_add_function(names, function) });
}

/* Returns the program's name. Sets *pid to 0 if another process has reused that pid since. */
static const char *announce(struct pi_unsampled *unsampled, const struct pi_fill *fill,
			    uint32_t *pid)
{
	struct pi_account *account = fill->account;
	struct pi_target *target =
		pi_map_get(&unsampled->recording->targets, (uint64_t)account->pid);

	*pid = target ? 0 : (uint32_t)account->pid;
	if (target && account == pi_map_get(&unsampled->accounting.open, (uint64_t)account->pid)) {
		*pid = (uint32_t)account->pid;
		pi_target_announce(unsampled->recording, target, 0, "", fill->time_ns);
		return target->name;
	}
	if (*pid && !account->announced)
		pi_writer_add(
			unsampled->recording->writer,
			&(struct pi_record){ .type = PI_RECORD_PROCESS,
					     .time_ns = fill->time_ns,
					     .pid = *pid,
					     .process = { 0, account->name, account->name } });
	account->announced = true;
	return account->name;
}

static void add_fill(void *context, const struct pi_fill *fill)
{
	struct pi_unsampled *unsampled = context;
	struct pi_names *names = unsampled->recording->modules.names;
	char program[PI_TASK_NAME_SIZE + 8];
	uint32_t pid;
	const char *name = announce(unsampled, fill, &pid);

	snprintf(program, sizeof(program), "[%s]", *name ? name : "unknown process");

	uint32_t frames[] = { pi_unsampled_frame(names, program),
			      pi_unsampled_frame(names, fill->cause == PI_UNSAMPLED_KERNEL
								? PI_UNSAMPLED_KERNEL_FRAME
								: PI_UNSAMPLED_FRAME) };
	if (frames[0] && frames[1])
		pi_recording_add_sample(unsampled->recording,
					&(struct pi_record){
						.type = PI_RECORD_SAMPLE,
						.time_ns = fill->time_ns,
						.pid = pid,
						.sample = { .event = (uint32_t)unsampled->event,
							    .weight = fill->weight,
							    .unsampled = fill->cause,
							    .depth = PI_COUNT(frames),
							    .frames = frames },
					});
	if (pid && !pi_map_find(&unsampled->recording->targets, pid))
		pi_writer_forget(unsampled->recording->writer, pid, 0);
}

static void settle(struct pi_unsampled *unsampled)
{
	struct pi_accounting *accounting = &unsampled->accounting;
	const uint64_t *filled = &unsampled->recording->totals.coverage.samples[PI_UNSAMPLED_LOST];
	uint64_t before = *filled, reported_ns = accounting->lost_ns;

	pi_accounting_settle(accounting, unsampled->recording->round_ns, add_fill, unsampled);

	uint64_t filled_ns = (*filled - before) * accounting->period_ns;
	unsampled->presumed_lost_ns += filled_ns - PI_MIN(filled_ns, reported_ns);
}

void pi_unsampled_fill(struct pi_unsampled *unsampled, enum pi_flush_reason reason)
{
	struct pi_accounting *accounting = &unsampled->accounting;
	/* The kernel reports a loss with the next sample, and only that report names the cause. */
	bool waits = reason == PI_FLUSH && unsampled->awaits_losses;

	unsampled->awaits_losses = false;
	pi_unsampled_count(unsampled);
	if (waits)
		return;
	if (accounting->lost_ns > 0 && accounting->user_only)
		accounting->stalled = false;
	accounting->is_by_chance = unsampled->recording->perf.samples &&
				   !unsampled->recording->inherits && !accounting->total_is_exact;
	accounting->samples_lag = unsampled->recording->totals.by_timer && reason == PI_FLUSH;
	if (!unsampled->has_total)
		accounting->total_ns = accounting->explained_ns + accounting->lost_ns;
	if (unsampled->event >= 0)
		settle(unsampled);
	if (unsampled->event < 0 || reason != PI_FLUSH)
		pi_accounting_write_off(accounting);
}

void pi_unsampled_release(struct pi_unsampled *unsampled)
{
	pi_accounting_release(&unsampled->accounting);
	pi_map_clear(&unsampled->throttled_since);
}
