#include "record/sources/cpu/unsampled.h"

#include <stdio.h>

#include "base/clock.h"
#include "record/core/targets.h"

/* Rounds come every 100 ms. With none for this long, the rings have probably overflowed. */
#define STALL_NS (500 * PI_MS)

/* Throttling ends at the next tick, but the kernel tells of it only when the event runs again. */
#define LONGEST_THROTTLE_NS (10 * PI_MS)

/* A process that uses this much CPU time without a sample has no timer any more. */
#define SILENCE_NS (20 * PI_MS)

/* Exit counts include what a hypervisor took, which would add up in a long life. */
#define SHORT_LIFE_NS PI_SECOND

void pi_unseen_init(struct pi_recorder *recorder)
{
	const struct pi_plan *plan = &recorder->plan;
	struct pi_unseen *unseen = &recorder->unseen;

	unseen->event = -1;
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		if (planned->kind != PI_EVENT_SAMPLED || planned->event != PI_CPU_TIME)
			continue;
		unseen->event = (int)i;
		unseen->ledger.period_ns =
			planned->by_kernel ? pi_watch_period(planned) : planned->interval;
		unseen->ledger.user_only = planned->by_kernel && !plan->kernel_mode;
		recorder->totals.cpu_interval_ns = planned->interval;
		recorder->totals.by_timer = planned->by_timer;
	}
}

void pi_unseen_take_sample(struct pi_recorder *recorder, const struct pi_record *sample)
{
	if ((int)sample->sample.event == recorder->unseen.event)
		pi_ledger_add_samples(&recorder->unseen.ledger, (pid_t)sample->pid,
				      sample->sample.weight);
}

void pi_unseen_add_sample(struct pi_recorder *recorder, const struct pi_record *sample)
{
	if ((int)sample->sample.event == recorder->unseen.event)
		pi_coverage_add(&recorder->totals.coverage, sample->sample.unseen,
				sample->sample.weight);
}

void pi_unseen_lose(struct pi_recorder *recorder, uint32_t event, uint64_t weight)
{
	struct pi_unseen *unseen = &recorder->unseen;
	uint64_t ns = (int)event == unseen->event ? weight * unseen->ledger.period_ns : 0;
	uint64_t presumed_ns = PI_MIN(ns, unseen->presumed_lost_ns);

	unseen->presumed_lost_ns -= presumed_ns;
	unseen->ledger.lost_ns += ns - presumed_ns;
}

static void hear_throttling(struct pi_unseen *unseen, const struct pi_perf_record *record)
{
	struct pi_map_slot *since = pi_map_put(&unseen->throttled_since, record->cpu + 1);

	if (!since)
		return;
	if (since->number)
		unseen->ledger.throttled_ns +=
			PI_MIN(record->time_ns - since->number, LONGEST_THROTTLE_NS);
	since->number = record->type == PI_PERF_THROTTLE ? record->time_ns : 0;
}

void pi_unseen_hear(struct pi_recorder *recorder, const struct pi_perf_record *record)
{
	struct pi_unseen *unseen = &recorder->unseen;
	struct pi_account *account = pi_ledger_account(&unseen->ledger, (pid_t)record->pid);
	bool is_ours = (int)record->tag == unseen->event;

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
		account->tails_ns += record->count % unseen->ledger.period_ns;
	} else if ((record->type == PI_PERF_THROTTLE || record->type == PI_PERF_UNTHROTTLE) &&
		   is_ours) {
		hear_throttling(unseen, record);
	}
}

bool pi_unseen_saw_exit(const struct pi_recorder *recorder, pid_t pid)
{
	const struct pi_account *account = pi_map_get(&recorder->unseen.ledger.open, (uint64_t)pid);

	return account && account->ended_ns;
}

bool pi_unseen_awaits_exit(const struct pi_recorder *recorder, pid_t pid)
{
	const struct pi_account *account = pi_map_get(&recorder->unseen.ledger.open, (uint64_t)pid);

	return account && account->born_ns && !account->ended_ns;
}

void pi_unseen_end_round(struct pi_recorder *recorder)
{
	struct pi_unseen *unseen = &recorder->unseen;

	if (unseen->heard_ns && recorder->round_ns - unseen->heard_ns > STALL_NS)
		unseen->awaits_losses = unseen->ledger.stalled = true;
	unseen->heard_ns = recorder->round_ns;
}

/* Without our library, a program does not tell its name, nor that it has replaced another. */
static void look_up_name(struct pi_subject *subject)
{
	struct pi_task_status status;

	if (pi_task_status(subject->pid, subject->pid, &status) &&
	    strcmp(status.name, subject->name) != 0) {
		memcpy(subject->name, status.name, sizeof(subject->name));
		subject->announced = false;
	}
}

static void count(struct pi_recorder *recorder, struct pi_subject *subject)
{
	struct pi_ledger *ledger = &recorder->unseen.ledger;
	struct pi_account *account = pi_ledger_account(ledger, subject->pid);

	if (!account)
		return;
	pi_ledger_count(ledger, account, subject->cpu_ns - subject->first_cpu_ns,
			account->ended_ns ?: recorder->round_ns);
	account->has_sampler =
		recorder->plan.events[recorder->unseen.event].by_kernel ||
		(subject->link && account->unsampled_ns < SILENCE_NS + 2 * ledger->period_ns);
	if (!account->has_sampler && !subject->ended)
		look_up_name(subject);
}

void pi_unseen_count(struct pi_recorder *recorder)
{
	for (struct pi_map_slot *slot = NULL;
	     recorder->unseen.event >= 0 && (slot = pi_map_next(&recorder->subjects, slot));)
		count(recorder, slot->pointer);
}

void pi_unseen_set_total(struct pi_recorder *recorder, uint64_t cpu_ns, bool is_exact)
{
	struct pi_ledger *ledger = &recorder->unseen.ledger;

	recorder->unseen.has_total = true;
	ledger->total_ns = PI_MAX(ledger->total_ns, cpu_ns);
	ledger->total_is_exact = is_exact;
}

void pi_unseen_close(struct pi_recorder *recorder, struct pi_subject *subject)
{
	struct pi_ledger *ledger = &recorder->unseen.ledger;
	struct pi_account *account = pi_map_get(&ledger->open, (uint64_t)subject->pid);

	if (!account)
		return;
	if (account->ended_ns && account->ended_ns - account->born_ns < SHORT_LIFE_NS)
		subject->cpu_ns = PI_MAX(subject->cpu_ns, account->exit_counts_ns);
	if (recorder->unseen.event >= 0)
		count(recorder, subject);
	memcpy(account->name, subject->name, sizeof(account->name));
	account->announced = subject->announced;
	pi_ledger_close(ledger, account);
}

uint32_t pi_unseen_frame(struct pi_names *names, const char *name)
{
	struct pi_module module = { .path = pi_names_add_string(names, PI_UNSEEN_MODULE,
								strlen(PI_UNSEEN_MODULE)) };
	struct pi_function function = { .kind = PI_FUNCTION_STUB,
					.module = pi_names_add_module(names, module),
					.name = pi_names_add_string(names, name, strlen(name)) };

	return pi_names_add_frame(
		names, (struct pi_frame){ .function = pi_names_add_function(names, function) });
}

/* Gives the program's name. Sets *pid to 0 if its own has gone to another process since. */
static const char *announce(struct pi_recorder *recorder, const struct pi_fill *fill, uint32_t *pid)
{
	struct pi_account *account = fill->account;
	struct pi_subject *subject = pi_map_get(&recorder->subjects, (uint64_t)account->pid);

	*pid = subject ? 0 : (uint32_t)account->pid;
	if (subject &&
	    account == pi_map_get(&recorder->unseen.ledger.open, (uint64_t)account->pid)) {
		*pid = (uint32_t)account->pid;
		pi_subject_announce(recorder, subject, 0, "", fill->time_ns);
		return subject->name;
	}
	if (*pid && !account->announced)
		pi_writer_add(
			recorder->writer,
			&(struct pi_record){ .type = PI_RECORD_PROCESS,
					     .time_ns = fill->time_ns,
					     .pid = *pid,
					     .process = { 0, account->name, account->name } });
	account->announced = true;
	return account->name;
}

static void add_fill(void *context, const struct pi_fill *fill)
{
	struct pi_recorder *recorder = context;
	struct pi_names *names = recorder->modules.names;
	char program[PI_TASK_NAME_SIZE + 8];
	uint32_t pid;
	const char *name = announce(recorder, fill, &pid);

	snprintf(program, sizeof(program), "[%s]", *name ? name : "unknown process");

	uint32_t frames[] = { pi_unseen_frame(names, program),
			      pi_unseen_frame(names, fill->cause == PI_UNSEEN_KERNEL
							     ? PI_UNSEEN_KERNEL_FRAME
							     : PI_UNSEEN_FRAME) };
	if (frames[0] && frames[1])
		pi_recorder_add_sample(
			recorder, &(struct pi_record){
					  .type = PI_RECORD_SAMPLE,
					  .time_ns = fill->time_ns,
					  .pid = pid,
					  .sample = { .event = (uint32_t)recorder->unseen.event,
						      .weight = fill->weight,
						      .unseen = fill->cause,
						      .depth = PI_COUNT(frames),
						      .frames = frames },
				  });
	if (pid && !pi_map_find(&recorder->subjects, pid))
		pi_writer_forget(recorder->writer, pid, 0);
}

static void settle(struct pi_recorder *recorder)
{
	struct pi_ledger *ledger = &recorder->unseen.ledger;
	const uint64_t *filled = &recorder->totals.coverage.samples[PI_UNSEEN_LOST];
	uint64_t before = *filled, reported_ns = ledger->lost_ns;

	pi_ledger_settle(ledger, recorder->round_ns, add_fill, recorder);

	uint64_t filled_ns = (*filled - before) * ledger->period_ns;
	recorder->unseen.presumed_lost_ns += filled_ns - PI_MIN(filled_ns, reported_ns);
}

void pi_unseen_fill(struct pi_recorder *recorder, enum pi_occasion occasion)
{
	struct pi_unseen *unseen = &recorder->unseen;
	struct pi_ledger *ledger = &unseen->ledger;
	/* The kernel tells of a loss with the next sample, and that names the cause. */
	bool waits = occasion == PI_FLUSH && unseen->awaits_losses;

	unseen->awaits_losses = false;
	pi_unseen_count(recorder);
	if (waits)
		return;
	if (ledger->lost_ns > 0 && ledger->user_only)
		ledger->stalled = false;
	ledger->is_by_chance =
		recorder->watch.samples && !recorder->inherits && !ledger->total_is_exact;
	ledger->samples_lag = recorder->totals.by_timer && occasion == PI_FLUSH;
	if (!unseen->has_total)
		ledger->total_ns = ledger->explained_ns + ledger->lost_ns;
	if (unseen->event >= 0)
		settle(recorder);
	if (unseen->event < 0 || occasion != PI_FLUSH)
		pi_ledger_write_off(ledger);
}

void pi_unseen_release(struct pi_unseen *unseen)
{
	pi_ledger_release(&unseen->ledger);
	pi_map_clear(&unseen->throttled_since);
}
