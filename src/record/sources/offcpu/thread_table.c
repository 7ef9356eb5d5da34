#include "record/sources/offcpu/thread_table.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/random.h"
#include "record/core/targets.h"
#include "sys/procfs.h"

/* Without wall, only totals are wanted, and schedstat keeps those between polls. */
#define SCHED_TICK_NS (50 * PI_MS)

/* With many busy threads, ticks thin out so that they take at most this part of a CPU. */
#define BUSY_FRACTION 4

/* In a frugal recording they take this part, unless that would make them rarer than this. */
#define FRUGAL_FRACTION 250
#define LONGEST_FRUGAL_TICK_NS (100 * PI_MS)

/* In between, light ticks poll only the waits that have lasted long, which cannot be guessed. */
#define LIGHT_TICK_NS (20 * PI_MS)
#define LONG_WAIT_NS (10 * PI_MS)
#define LIGHT_POLLS 8

/* With records of switches, polls of idle threads are only a safeguard. */
#define IDLE_POLLS_EVERY_NS (100 * PI_MS)

/* Waits that are shorter than a tick get DETAIL times as many ticks, in a smaller part of a CPU. A
 * recording that has had DETAILED_TICKS of those has enough polls at the usual rate. */
#define DETAIL 10
#define DETAIL_BUSY_FRACTION 8
#define SHORTEST_TICK_NS PI_MS
#define DETAIL_NS (100 * PI_MS)
#define DETAILED_TICKS 15000

#define BUSY_POLLS_A_TICK 4

/* The kernel updates a running thread's schedstat at least this often. */
#define LONGEST_LAG_NS PI_SECOND

struct poll_policy {
	uint16_t idle_polls; /* after which an idle thread is left alone */
	size_t idle_a_tick;  /* how many idle threads are polled all the same */
};

static struct poll_policy poll_policy_of(const struct pi_thread_table *table)
{
	return table->recording->perf.switch_rings ? (struct poll_policy){ 1, 4 }
						   : (struct poll_policy){ 20, 64 };
}

static int open_table(struct pi_recording *recording, void **state, struct pi_err *err)
{
	const struct pi_plan *plan = &recording->plan;
	struct pi_thread_table *table = *state = malloc(sizeof(*table));

	if (!table)
		return pi_fail(err, ENOMEM, "out of memory");
	*table = (struct pi_thread_table){
		.recording = recording,
		.wall_event = pi_plan_find(plan, &pi_wall_source),
		.sched_event = pi_plan_find(plan, &pi_sched_source),
		.locks = { pi_plan_find_trait(plan, PI_TRAIT_LOCK_WAITS),
			   pi_plan_find_trait(plan, PI_TRAIT_LOCK_HOLDERS) },
		.seed = pi_now(),
		.marks_waits = pi_plan_find(plan, &pi_vitals_source) >= 0,
	};
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].event == PI_CPU_TIME &&
		    (plan->events[i].by_kernel || plan->events[i].by_timer))
			table->cpu_period_ns = pi_planned_period(&plan->events[i]);
	pi_wall_depth_open(&table->depth, plan);
	return 0;
}

static void release_entry(struct pi_thread_entry *entry)
{
	pi_close(entry->times_fd);
	entry->times_fd = -1;
	entry->ended = true;
	pi_wall_release(&entry->wall);
}

static void close_table(void *state)
{
	struct pi_thread_table *table = state;

	for (size_t i = 0; i < table->entries.count; i++)
		release_entry(&table->entries.items[i]);
	free(table->entries.items);
	pi_wall_stacks_clear(&table->stacks);
	pi_wall_depth_release(&table->depth);
	pi_native_locks_release(&table->locks);
	free(table->stack_copy.items);
	free(table->cpus.items);
	pi_map_clear(&table->by_tid);
	free(table);
}

struct pi_thread_entry *pi_thread_table_find(struct pi_thread_table *table, uint32_t tid)
{
	const struct pi_map_slot *slot = pi_map_find(&table->by_tid, tid);

	return slot ? &table->entries.items[slot->number] : NULL;
}

/* Holding schedstat open makes a poll cheaper, but must leave descriptors for other uses. */
static int open_schedstat(uint32_t pid, uint32_t tid)
{
	int fd = pi_task_open_times((pid_t)pid, (pid_t)tid);
	struct rlimit limit;

	if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd < limit.rlim_cur / 4)
		return fd;
	close(fd);
	return -EMFILE;
}

bool pi_thread_entry_times(const struct pi_thread_entry *entry, struct pi_task_times *times)
{
	if (entry->times_fd != -EMFILE)
		return pi_task_times(entry->times_fd, times);

	PI_CLEANUP(pi_close) int fd = pi_task_open_times((pid_t)entry->pid, (pid_t)entry->tid);
	return pi_task_times(fd, times);
}

/* With `born_ns` 0, the thread's time counts from now on. */
static void add_entry(struct pi_thread_table *table, uint32_t pid, uint32_t tid, uint64_t born_ns)
{
	struct pi_thread_entry entry = {
		.pid = pid,
		.tid = tid,
		.times_fd = open_schedstat(pid, tid),
		.polled_ns = born_ns ?: pi_now(),
	};

	/* A new thread that has ended already still has context switches to account for. */
	struct pi_map_slot *slot = NULL;
	if ((born_ns || pi_thread_entry_times(&entry, &entry.times)) &&
	    pi_vector_reserve(&table->entries, table->entries.count + 1))
		slot = pi_map_put(&table->by_tid, tid);
	if (!slot) {
		pi_close(entry.times_fd);
		return;
	}
	pi_wall_begin(table, &entry, born_ns != 0);
	pi_sched_begin(&entry.sched, born_ns != 0);
	slot->number = table->entries.count++;
	table->entries.items[slot->number] = entry;
}

static struct pi_thread_delta delta_until(const struct pi_thread_table *table,
					  const struct pi_thread_entry *entry, uint64_t time_ns)
{
	uint64_t ticked_ns = PI_MIN(table->ticked_ns, time_ns);
	struct pi_thread_delta delta = { .time_ns = PI_MAX(time_ns, entry->polled_ns) };

	delta.gap_ns = delta.time_ns - entry->polled_ns;
	delta.idle_ns = ticked_ns > entry->polled_ns ? ticked_ns - entry->polled_ns : 0;
	return delta;
}

static void apply_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
			const struct pi_thread_delta *delta)
{
	entry->polled_ns = delta->time_ns;
	entry->sched.by_switches = (struct pi_task_times){ 0 };
	if (table->wall_event >= 0)
		pi_wall_on_delta(table, entry, delta);
	if (table->sched_event >= 0)
		pi_sched_on_delta(table, entry, delta);
}

static void write_times(struct pi_thread_table *table, struct pi_thread_entry *entry,
			bool last_time)
{
	if (table->wall_event >= 0)
		pi_wall_write(table, entry, last_time);
	if (table->sched_event >= 0)
		pi_sched_write(table, entry, last_time);
}

/* A thread that calls exec() takes over the first one's id, whose schedstat then jumps. */
static bool is_other_threads(const struct pi_thread_entry *entry, const struct pi_task_times *times,
			     uint64_t gap_ns)
{
	const struct pi_task_times *before = &entry->times;

	return times->running_ns < before->running_ns || times->runnable_ns < before->runnable_ns ||
	       times->timeslices < before->timeslices ||
	       (entry->tid == entry->pid &&
		times->running_ns - before->running_ns > gap_ns + LONGEST_LAG_NS);
}

static bool poll_thread(struct pi_thread_table *table, struct pi_thread_entry *entry,
			uint64_t time_ns, uint64_t tick_ns)
{
	struct pi_thread_delta delta = delta_until(table, entry, time_ns);
	struct pi_task_times times;

	if (!pi_thread_entry_times(entry, &times))
		return false;
	delta.tick_ns = tick_ns;
	delta.may_take_stack = true;
	delta.changed = !pi_task_times_equal(&times, &entry->times);
	if (is_other_threads(entry, &times, delta.gap_ns))
		entry->times = times;
	delta.grown = (struct pi_task_times){ times.running_ns - entry->times.running_ns,
					      times.runnable_ns - entry->times.runnable_ns,
					      times.timeslices - entry->times.timeslices };
	entry->times = times;
	apply_delta(table, entry, &delta);
	if (delta.changed || (table->wall_event >= 0 && !entry->wall.is_idle))
		entry->idle_polls = 0;
	else if (entry->idle_polls < UINT16_MAX)
		entry->idle_polls++;
	return true;
}

/* An ended thread has no schedstat, so its context switches stand in for it. */
static void end_entry(struct pi_thread_table *table, struct pi_thread_entry *entry,
		      uint64_t time_ns)
{
	struct pi_thread_delta delta = delta_until(table, entry, time_ns);

	if (table->recording->perf.switch_rings) {
		delta.grown = pi_sched_times_by_switches(entry, delta.time_ns);
	} else {
		/* All we know is that the thread ended since the last poll. */
		delta.gap_ns /= 2;
		delta.idle_ns /= 2;
		delta.time_ns = entry->polled_ns + delta.gap_ns;
	}
	delta.changed = true;
	apply_delta(table, entry, &delta);
	write_times(table, entry, true);
	pi_map_remove(&table->by_tid, entry->tid);
	release_entry(entry);
}

static void remove_ended(struct pi_thread_table *table)
{
	struct pi_thread_entry *entries = table->entries.items;

	for (size_t i = 0; i < table->entries.count;) {
		if (!entries[i].ended) {
			i++;
			continue;
		}
		entries[i] = entries[--table->entries.count];
		if (!entries[i].ended)
			pi_map_find(&table->by_tid, entries[i].tid)->number = i;
	}
}

/* Returns false if the process had no entries. */
static bool end_entries_of(struct pi_thread_table *table, uint32_t pid, uint64_t time_ns)
{
	size_t before = table->by_tid.count;

	for (size_t i = 0; i < table->entries.count; i++) {
		struct pi_thread_entry *entry = &table->entries.items[i];
		if (entry->pid == pid && !entry->ended)
			end_entry(table, entry, time_ns);
	}
	return table->by_tid.count < before;
}

static void end_process(void *state, struct pi_target *target)
{
	struct pi_thread_table *table = state;

	if (target->listed)
		end_entries_of(table, (uint32_t)target->pid, table->recording->round_ns);
}

static void mark_all_active(struct pi_thread_table *table)
{
	for (size_t i = 0; i < table->entries.count; i++)
		table->entries.items[i].idle_polls = 0;
}

static void on_lost_switches(void *state, uint64_t count)
{
	struct pi_thread_table *table = state;

	mark_all_active(table);
	for (size_t i = 0; i < table->entries.count; i++) {
		table->entries.items[i].sched.slept = true;
		table->entries.items[i].wall.switches.may_have_missed = true;
	}
	if (table->sched_event >= 0)
		pi_recording_lose(table->recording, 0, (uint32_t)table->sched_event, count);
}

/* If another thread called exec(), the first has ended, and the caller goes on under its id. */
static void on_exec(struct pi_thread_table *table, const struct pi_perf_record *record)
{
	if (!pi_map_find(&table->by_tid, record->tid) &&
	    end_entries_of(table, record->pid, record->time_ns))
		add_entry(table, record->pid, record->tid, 0);
}

static void on_record(void *state, struct pi_target *target, const struct pi_perf_record *record)
{
	struct pi_thread_table *table = state;
	struct pi_thread_entry *entry = pi_thread_table_find(table, record->tid);

	if (record->type == PI_PERF_FORK || record->type == PI_PERF_EXIT) {
		/* A listing may have found the thread before its fork record came. */
		if (entry && (record->type == PI_PERF_EXIT || entry->pid != record->pid))
			end_entry(table, entry, record->time_ns);
		if (record->type == PI_PERF_FORK && !pi_thread_table_find(table, record->tid))
			add_entry(table, record->pid, record->tid, record->time_ns);
	} else if (record->type == PI_PERF_EXEC) {
		on_exec(table, record);
	} else if (record->pid == (uint32_t)table->recording->own_pid) {
		/* Each of our own switches would make work, and so more of them. */
	} else if (record->type == PI_PERF_DETAIL && table->depth.is_on) {
		pi_wall_on_tracepoint(table, target, record);
	} else if (record->type == PI_PERF_HIT) {
		pi_sched_on_interrupt(table, record);
	} else if (record->type == PI_PERF_SWITCH_IN || record->type == PI_PERF_SWITCH_OUT) {
		if (entry)
			entry->idle_polls = 0;
		table->recording->perf.switches += record->type == PI_PERF_SWITCH_OUT;
		if (entry && table->wall_event >= 0)
			pi_wall_on_switch(table, entry, record);
		pi_sched_on_switch(table, entry, record);
	} else if (record->type == PI_PERF_SAMPLE && record->tag == PI_SWITCH_STACKS_TAG && entry) {
		pi_wall_on_stack(table, entry, record);
	}
}

/* The folder has a link for each thread, which is far cheaper to ask for than its listing. */
static uint64_t count_threads(pid_t pid)
{
	char path[32];
	struct stat folder;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return stat(path, &folder) == 0 ? folder.st_nlink : 0;
}

static uint64_t birth_of(const struct pi_thread_table *table, const struct pi_target *target,
			 pid_t tid)
{
	uint64_t born_ns = pi_task_birth(target->pid, tid);

	return born_ns ? PI_MAX(born_ns, table->began_ns) : 0;
}

static void list_threads(struct pi_thread_table *table, struct pi_target *target)
{
	bool was_there = !target->listed && table->recording->plan.attached;
	pi_pid_list tids = { 0 };

	target->listed = true;
	pi_procfs_list(target->pid, &tids);
	for (size_t i = 0; i < tids.count; i++)
		if (!pi_thread_table_find(table, (uint32_t)tids.items[i]))
			add_entry(table, (uint32_t)target->pid, (uint32_t)tids.items[i],
				  was_there ? 0 : birth_of(table, target, tids.items[i]));
	free(tids.items);
}

static void find_new_threads(struct pi_thread_table *table, bool list_anyway)
{
	for (struct pi_map_slot *slot = NULL;
	     (slot = pi_map_next(&table->recording->targets, slot));) {
		struct pi_target *target = slot->pointer;
		if (target->pid == table->recording->own_pid ||
		    (target->listed && table->recording->takes_sideband))
			continue;
		uint64_t count = count_threads(target->pid);
		if (!target->listed || count != target->thread_links || list_anyway)
			list_threads(table, target);
		target->thread_links = count;
	}
}

static uint64_t usual_tick_ns(const struct pi_thread_table *table)
{
	int wall = table->wall_event;

	return wall >= 0 ? table->recording->plan.events[wall].interval : SCHED_TICK_NS;
}

void pi_thread_table_want_detail(struct pi_thread_table *table, uint64_t length_ns)
{
	if (length_ns < 2 * PI_WALL_INTERVAL && table->detailed_ticks < DETAILED_TICKS &&
	    table->busy_before <= BUSY_POLLS_A_TICK)
		table->detail_until_ns = table->ticked_ns + DETAIL_NS;
}

bool pi_thread_table_draw_busy(struct pi_thread_table *table)
{
	table->busy_threads++;
	return pi_random(&table->seed) % PI_MAX(table->busy_before, 1) < BUSY_POLLS_A_TICK;
}

static void plan_next_tick(struct pi_thread_table *table, uint64_t start_ns, uint64_t cpu_ns)
{
	uint64_t usual = usual_tick_ns(table), interval = usual;

	if (start_ns < table->detail_until_ns) {
		interval = PI_MAX(PI_MAX(usual / DETAIL, SHORTEST_TICK_NS),
				  cpu_ns * DETAIL_BUSY_FRACTION);
		interval = PI_MIN(interval, usual);
		table->detailed_ticks++;
	}
	if (table->recording->plan.is_frugal) {
		table->tick_cpu_ns = (3 * table->tick_cpu_ns + cpu_ns) / 4;
		interval = PI_MAX(interval, PI_MIN(table->tick_cpu_ns * FRUGAL_FRACTION,
						   LONGEST_FRUGAL_TICK_NS));
	}
	/* Ticks at a fixed interval would keep step with periodic work. */
	uint64_t wait = interval / 2 + pi_random(&table->seed) % interval;

	table->ticked_ns = start_ns;
	table->next_tick_ns = start_ns + PI_MAX(wait, cpu_ns * BUSY_FRACTION);
}

static void tick_lightly(struct pi_thread_table *table, uint64_t now)
{
	size_t count = table->entries.count, first = pi_random(&table->seed);

	for (size_t i = 0, polls = 0; i < count && polls < LIGHT_POLLS; i++) {
		struct pi_thread_entry *entry = &table->entries.items[(first % count + i) % count];
		const struct pi_wall_thread *thread = &entry->wall;

		if (!entry->ended && thread->switches.activity == PI_BLOCKED && !thread->stack &&
		    !thread->is_idle && thread->switches.since_ns + LONG_WAIT_NS < now) {
			poll_thread(table, entry, pi_now(), 0);
			polls++;
		}
	}
	table->lightly_ticked_ns = now;
}

static uint64_t next_light_tick_ns(const struct pi_thread_table *table)
{
	return table->recording->plan.is_frugal && table->recording->perf.switch_rings &&
			       table->wall_event >= 0
		       ? PI_MAX(table->ticked_ns, table->lightly_ticked_ns) +
				 PI_MAX(LIGHT_TICK_NS, 2 * usual_tick_ns(table))
		       : UINT64_MAX;
}

static void tick(struct pi_thread_table *table, size_t blocked)
{
	uint64_t start_ns = pi_now(), cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t tick_ns = table->ticked_ns ? start_ns - table->ticked_ns : 0;
	uint16_t idle_polls = poll_policy_of(table).idle_polls;
	bool any_ended = false;

	pi_native_locks_advance(table, table->recording->round_ns);
	find_new_threads(table, false);
	size_t count = table->entries.count, first = count ? table->next_idle % count : 0;
	for (size_t i = 0; i < count; i++) {
		struct pi_thread_entry *entry = &table->entries.items[i];
		bool is_due = (i >= first ? i - first : i + count - first) < blocked;
		if ((entry->idle_polls >= idle_polls && !is_due) || entry->ended)
			continue;
		/* The thread's exit record is on the way, with the context switches before it. */
		if (poll_thread(table, entry, pi_now(), tick_ns) ||
		    (table->recording->takes_sideband && entry->polled_ns + PI_SECOND > start_ns))
			continue;
		end_entry(table, entry, start_ns);
		any_ended = true;
	}
	pi_native_locks_find_holders(table);
	/* The number of threads does not show a thread that took another's place. */
	if (any_ended)
		find_new_threads(table, true);
	table->next_idle = first + blocked;
	table->busy_before = table->busy_threads;
	table->busy_threads = 0;
	if (table->by_tid.count < table->entries.count)
		remove_ended(table);
	/* The first tick takes every thread's stack, which later ones need not. */
	plan_next_tick(table, start_ns,
		       tick_ns ? pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns : 0);
}

static void tick_if_due(void *state)
{
	struct pi_thread_table *table = state;
	uint64_t now = pi_now();

	if (now < table->next_tick_ns) {
		if (now >= next_light_tick_ns(table))
			tick_lightly(table, now);
		return;
	}

	pi_event_set_pace_switches(&table->recording->perf, &table->recording->plan, now);

	bool is_usual = now - table->all_polled_ns >= (table->recording->perf.switch_rings
							       ? IDLE_POLLS_EVERY_NS
							       : usual_tick_ns(table) / 2);
	if (is_usual)
		table->all_polled_ns = now;
	tick(table, is_usual ? poll_policy_of(table).idle_a_tick : 0);
}

static void forget_stacks(struct pi_thread_table *table)
{
	for (size_t i = 0; i < table->entries.count; i++)
		pi_wall_forget_stacks(&table->entries.items[i].wall);
	pi_native_locks_forget_stacks(&table->locks);
	pi_wall_stacks_clear(&table->stacks);
	mark_all_active(table);
}

static void flush(void *state, enum pi_flush_reason reason)
{
	struct pi_thread_table *table = state;

	if (reason != PI_FLUSH)
		tick(table, table->entries.count);
	else
		find_new_threads(table, true);
	for (size_t i = 0; i < table->entries.count; i++) {
		struct pi_thread_entry *entry = &table->entries.items[i];
		if (entry->ended)
			continue;
		/* A thread with no context switch has not changed, so it needs no poll. */
		if (table->recording->perf.switch_rings && entry->idle_polls > 0 &&
		    entry->sched.state == PI_STATE_SLEEPING) {
			struct pi_thread_delta delta = delta_until(table, entry, table->ticked_ns);
			apply_delta(table, entry, &delta);
		}
		write_times(table, entry, reason == PI_LAST_TIME);
	}
	if (pi_wall_stacks_are_too_many(&table->stacks))
		forget_stacks(table);
}

static void on_sample(void *state, const struct pi_record *sample)
{
	struct pi_thread_table *table = state;
	const struct pi_planned_event *planned =
		&table->recording->plan.events[sample->sample.event];
	uint64_t period =
		planned->by_kernel ? pi_event_set_period(planned) : pi_planned_period(planned);

	if (planned->event == PI_CPU_TIME && table->wall_event >= 0 && sample->tid)
		pi_wall_add_running(table, sample, sample->sample.weight * period);
}

static void advance(void *table, uint64_t time_ns)
{
	pi_native_locks_advance(table, time_ns);
}

static struct pi_wakeup wakeup(void *state)
{
	const struct pi_thread_table *table = state;

	return (struct pi_wakeup){ -1, PI_MIN(table->next_tick_ns, next_light_tick_ns(table)) };
}

static void begin_file(void *state, bool is_first)
{
	struct pi_thread_table *table = state;

	/* Until then a command only waits for us to be ready. */
	if (is_first)
		table->began_ns = table->recording->file_began_ns;
	if (is_first && table->sched_event >= 0 && table->recording->plan.engine == PI_ENGINE_TIMER)
		pi_recording_note(table->recording, 0,
				  "Single context switches and interrupts need perf_event, so only "
				  "each thread's totals were recorded.");
}

static void switch_names(void *table, const struct pi_names *from PI_UNUSED,
			 struct pi_names *to PI_UNUSED)
{
	pi_map_clear(&((struct pi_thread_table *)table)->depth.kernel_frames.frames);
	forget_stacks(table);
}

static int probe(struct pi_err *err)
{
	return pi_task_times_exist() ? 0
				     : pi_fail(err, ENOTSUP,
					       "that needs /proc/PID/schedstat, which this kernel "
					       "lacks (CONFIG_SCHED_INFO)");
}

static const struct pi_source_ops ops = {
	.open = open_table,
	.close = close_table,
	.wakeup = wakeup,
	.tick = tick_if_due,
	.advance = advance,
	.on_record = on_record,
	.on_sample = on_sample,
	.on_lost_switches = on_lost_switches,
	.on_exit = end_process,
	.begin_file = begin_file,
	.flush = flush,
	.switch_names = switch_names,
};

const struct pi_event_source pi_wall_source = {
	.name = "wall",
	.summary = "every thread, running or waiting",
	.unit = PI_UNIT_WALL_NS,
	.traits = PI_TRAIT_STACKS,
	.needs = PI_NEEDS_SAMPLER | PI_NEEDS_ALL_THREADS,
	.interval = PI_WALL_INTERVAL,
	.find_traced = pi_wall_find_wakeups,
	.ring_size = 2 << 20,
	.probe = probe,
	.ops = &ops,
};

const struct pi_event_source pi_sched_source = {
	.name = "sched",
	.summary = "each thread's running, runnable and blocked time",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_SCHEDULING,
	.needs = PI_NEEDS_ALL_THREADS,
	.probe = probe,
	.ops = &ops,
};
