#include "recorder/wall.h"

#include "base/random.h"
#include "recorder/subjects.h"

/* How many intervals our samples may stray from the kernel's books before we correct them. */
#define SLACK 3

/* The books count time that a hypervisor took as blocked, so no more than this many are owed. */
#define LARGEST_DEBT 50

/* Sampling error that is not worth showing as time without a stack, as a part of running time. */
#define RUNNING_TOLERANCE 50

static uint64_t interval_of(const struct pi_recorder *recorder)
{
	return recorder->plan.events[recorder->roster.wall_event].interval;
}

/* From a random start, rounding down to whole intervals is fair to short threads. */
void pi_wall_begin(struct pi_recorder *recorder, struct pi_wall_books *books)
{
	uint64_t *credits[] = { &books->blocked_ns, &books->woken_ns, &books->running_ns,
				&books->queued_ns };

	for (size_t i = 0; recorder->roster.wall_event >= 0 && i < PI_COUNT(credits); i++)
		*credits[i] = pi_random(&recorder->roster.seed) % interval_of(recorder);
}

void pi_wall_forget_stack(struct pi_wall_books *books)
{
	free(pi_take(books->frames));
	books->resting = false;
}

/* Adds a sample like `record` for the whole intervals in a credit. */
static void pay(struct pi_recorder *recorder, struct pi_record record, uint8_t state,
		uint64_t *credit_ns)
{
	uint64_t interval = interval_of(recorder);
	struct pi_subject *subject = interval > 0 && *credit_ns >= interval
					     ? pi_map_get(&recorder->subjects, record.pid)
					     : NULL;

	if (!subject)
		return;
	record.sample.event = (uint32_t)recorder->roster.wall_event;
	record.sample.state = state;
	record.sample.weight = (uint32_t)PI_MIN(*credit_ns / interval, UINT32_MAX);
	*credit_ns -= record.sample.weight * interval;
	pi_subject_announce(recorder, subject, record.tid, NULL, record.time_ns);
	pi_recorder_add_sample(recorder, &record);
}

void pi_wall_add_running(struct pi_recorder *recorder, const struct pi_record *sample, uint64_t ns)
{
	struct pi_member *member = pi_roster_find(&recorder->roster, sample->tid);
	struct pi_wall_books stranger = { 0 }, *books = member ? &member->wall : &stranger;

	/* Attaching to many threads takes a while, in which those that wait are not yet counted. */
	if (!member && recorder->plan.attached && !recorder->roster.ticked_ns)
		return;
	if (!member)
		pi_wall_begin(recorder, books);
	books->running_ns += ns;
	books->running_owed_ns -= (int64_t)ns;
	pay(recorder, *sample, PI_STATE_RUNNING, &books->running_ns);
	/* A thread is taken off its CPU where it runs, so these are the stacks that it waits in. */
	pay(recorder, *sample, PI_STATE_RUNNABLE, &books->queued_ns);
}

static struct pi_record sample_of(const struct pi_member *member)
{
	return (struct pi_record){ .type = PI_RECORD_SAMPLE,
				   .time_ns = member->looked_ns,
				   .pid = member->pid,
				   .tid = member->tid,
				   .sample.status = PI_STACK_TRUNCATED };
}

static void pay_rest(struct pi_recorder *recorder, struct pi_member *member, uint64_t until_ns)
{
	struct pi_wall_books *books = &member->wall;
	struct pi_record record = sample_of(member);

	record.time_ns = until_ns;
	record.sample.status = books->status;
	record.sample.depth = books->depth;
	record.sample.frames = books->frames;
	pay(recorder, record, books->state, &books->blocked_ns);
	pay(recorder, record, PI_STATE_RUNNABLE, &books->woken_ns);
}

static bool has_not_moved(void *context)
{
	const struct pi_member *member = context;
	struct pi_task_times times;

	return pi_member_times(member, &times) && pi_task_times_equal(&times, &member->times);
}

/* Leaves the frames in the recorder's list. False if the thread ran while we copied. */
static bool unwind_resting(struct pi_recorder *recorder, struct pi_process *process,
			   struct pi_member *member, const struct pi_regs *regs)
{
	enum pi_stack_status status;

	if (!pi_unwind_resting(process, regs, &recorder->roster.stack_copy, has_not_moved, member,
			       &recorder->frames, &status))
		return false;
	member->wall.status = status;
	return true;
}

static bool state_of(char letter, uint8_t *state)
{
	*state = letter == 'D'			  ? PI_STATE_DISK
		 : letter == 'T' || letter == 't' ? PI_STATE_STOPPED
						  : PI_STATE_SLEEPING;
	return !strchr("RZX", letter);
}

/* False unless the thread is blocked. */
static bool take_resting_stack(struct pi_recorder *recorder, struct pi_member *member)
{
	struct pi_subject *subject = pi_map_get(&recorder->subjects, member->pid);
	struct pi_wall_books *books = &member->wall;
	struct pi_task_status status;
	struct pi_regs regs;
	int rc = pi_task_resting_regs((pid_t)member->pid, (pid_t)member->tid, &regs);

	if (!subject || (rc < 0 && rc != -EPERM) ||
	    !pi_task_status((pid_t)member->pid, (pid_t)member->tid, &status) ||
	    !state_of(status.state, &books->state))
		return false;
	pi_subject_thread(subject, member->tid, status.name);
	books->status = status.of_kernel ? PI_STACK_WHOLE : PI_STACK_TRUNCATED;
	if (rc == -EPERM)
		subject->process->memory.error = EPERM;
	else if (!status.of_kernel)
		rc = unwind_resting(recorder, pi_subject_process(recorder, subject), member, &regs)
			     ? 0
			     : -EAGAIN;

	size_t depth = recorder->frames.count;
	recorder->frames.count = 0;
	if (rc == -EAGAIN || !(books->frames = calloc(depth + 1, sizeof(*books->frames))))
		return false;
	books->depth = (uint32_t)depth;
	for (size_t i = 0; i < depth; i++)
		books->frames[i] = recorder->frames.items[depth - 1 - i];
	return true;
}

/*
 * A tick that finds a thread blocked stands for the time since the previous tick. That alone would
 * favour whatever blocks just as we get a CPU, so the kernel's total keeps it in check.
 */
static uint64_t share_of_tick(struct pi_wall_books *books, uint64_t tick_ns, uint64_t interval)
{
	int64_t slack = SLACK * (int64_t)interval;
	int64_t owed =
		PI_MIN(books->blocked_owed_ns, LARGEST_DEBT * (int64_t)PI_MAX(tick_ns, interval));
	/* Half of the difference at a time, so that no one stack gets all of it. */
	int64_t excess = owed > slack ? owed - slack : owed < -slack ? owed + slack : 0;
	uint64_t share = (uint64_t)PI_MAX(PI_MIN((int64_t)tick_ns + excess / 2, owed + slack), 0);

	books->blocked_owed_ns = owed - (int64_t)share;
	return share;
}

void pi_wall_look(struct pi_recorder *recorder, struct pi_member *member,
		  const struct pi_look *look)
{
	struct pi_wall_books *books = &member->wall;
	int64_t blocked = pi_look_remainder(look);

	if (books->resting && !look->changed) {
		books->blocked_ns += look->gap_ns;
		return;
	}
	if (books->resting) {
		int64_t certain = PI_MAX(PI_MIN((int64_t)look->calm_ns, blocked), 0);
		books->blocked_ns += (uint64_t)certain;
		books->woken_ns += look->grown.runnable_ns;
		blocked -= certain;
		/* Dated when it last rested, not in the work that it has gone on to. */
		pay_rest(recorder, member, look->time_ns - look->gap_ns + look->calm_ns);
		pi_wall_forget_stack(books);
	} else {
		books->queued_ns += look->grown.runnable_ns;
	}
	books->blocked_owed_ns += blocked;
	books->running_owed_ns +=
		(int64_t)(look->grown.running_ns - look->grown.running_ns / RUNNING_TOLERANCE);
	books->resting = look->may_take_stack && take_resting_stack(recorder, member);
	if (books->resting && !look->changed) {
		/* It has rested there all along, and may never be looked at again. */
		books->blocked_ns += look->gap_ns;
		books->blocked_owed_ns -= blocked;
	} else if (books->resting) {
		books->blocked_ns += share_of_tick(books, look->tick_ns, interval_of(recorder));
	}
}

void pi_wall_write(struct pi_recorder *recorder, struct pi_member *member, bool last_time)
{
	struct pi_wall_books *books = &member->wall;
	int64_t slack = SLACK * (int64_t)interval_of(recorder);
	int64_t unsampled = books->running_owed_ns - slack;

	if (books->resting)
		pay_rest(recorder, member, member->looked_ns);
	/* As system calls are, where only user mode may be sampled. Their stack is not known. */
	if (unsampled > 0) {
		books->running_ns += (uint64_t)unsampled;
		books->running_owed_ns -= unsampled;
		pay(recorder, sample_of(member), PI_STATE_RUNNING, &books->running_ns);
	}
	if (!last_time)
		return;
	pay(recorder, sample_of(member), PI_STATE_RUNNABLE, &books->queued_ns);
	/* What ticks that were far apart have missed. Only a resting thread's books are exact. */
	if (books->resting && books->blocked_owed_ns > slack) {
		books->blocked_ns += (uint64_t)(books->blocked_owed_ns - slack);
		pay(recorder, sample_of(member), PI_STATE_SLEEPING, &books->blocked_ns);
	}
}
