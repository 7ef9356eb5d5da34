#include "record/sources/offcpu/thread_table.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/random.h"
#include "record/core/targets.h"
#include "sys/procfs.h"

/* Without wall, only times are wanted, and the kernel keeps those between looks. */
#define SCHED_TICK_NS (50 * PI_MS)

/* With many busy threads, ticks thin out so that they take at most this part of a CPU. */
#define BUSY_FRACTION 4

/*
 * Waits that are shorter than a tick get so many times as many ticks, in a smaller part of a CPU. A
 * recording that has had enough of those has enough polls at the usual rate.
 */
#define DETAIL 10
#define DETAIL_BUSY_FRACTION 8
#define SHORTEST_TICK_NS PI_MS
#define DETAIL_NS (100 * PI_MS)
#define DETAILED_TICKS 15000

/* The kernel brings a running thread's books up to date at least this often. */
#define LONGEST_LAG_NS PI_SECOND

struct attention {
	uint16_t calm_looks;   /* after which a resting thread is left alone */
	size_t resting_a_tick; /* how many of those are looked at all the same */
};

static struct attention attention_of(const struct pi_recorder *recorder)
{
	return recorder->watch.turns ? (struct attention){ 1, 4 } : (struct attention){ 20, 64 };
}

void pi_roster_init(struct pi_roster *roster, const struct pi_plan *plan)
{
	*roster = (struct pi_roster){
		.wall_event = pi_plan_find(plan, PI_EVENT_WALL),
		.sched_event = pi_plan_find(plan, PI_EVENT_SCHED),
		.began_ns = pi_now(),
		.seed = pi_now(),
	};
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].event == PI_CPU_TIME &&
		    (plan->events[i].by_kernel || plan->events[i].by_timer))
			roster->cpu_period_ns = pi_planned_period(&plan->events[i]);
	if (!pi_roster_is_kept(roster))
		roster->next_tick_ns = UINT64_MAX;
}

static void release_member(struct pi_member *member)
{
	pi_close(member->times_fd);
	member->times_fd = -1;
	member->ended = true;
	pi_wall_release(&member->wall);
}

void pi_roster_release(struct pi_roster *roster)
{
	for (size_t i = 0; i < roster->members.count; i++)
		release_member(&roster->members.items[i]);
	free(roster->members.items);
	pi_wall_stacks_clear(&roster->stacks);
	free(roster->stack_copy.items);
	free(roster->cpus.items);
	pi_map_clear(&roster->places);
}

struct pi_member *pi_roster_find(struct pi_roster *roster, uint32_t tid)
{
	const struct pi_map_slot *slot = pi_map_find(&roster->places, tid);

	return slot ? &roster->members.items[slot->number] : NULL;
}

/* Holding the file makes a look cheaper, but must leave descriptors for what cannot do without. */
static int hold_times(uint32_t pid, uint32_t tid)
{
	int fd = pi_task_open_times((pid_t)pid, (pid_t)tid);
	struct rlimit limit;

	if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd < limit.rlim_cur / 4)
		return fd;
	close(fd);
	return -EMFILE;
}

bool pi_member_times(const struct pi_member *member, struct pi_task_times *times)
{
	if (member->times_fd != -EMFILE)
		return pi_task_times(member->times_fd, times);

	PI_CLEANUP(pi_close) int fd = pi_task_open_times((pid_t)member->pid, (pid_t)member->tid);
	return pi_task_times(fd, times);
}

/* With `born_ns` 0, the thread's time counts from now on. */
static void add_member(struct pi_recorder *recorder, uint32_t pid, uint32_t tid, uint64_t born_ns)
{
	struct pi_roster *roster = &recorder->roster;
	struct pi_member member = {
		.pid = pid,
		.tid = tid,
		.times_fd = hold_times(pid, tid),
		.looked_ns = born_ns ?: pi_now(),
	};

	/* A new one that has ended already still has its context switches to tell. */
	struct pi_map_slot *slot = NULL;
	if ((born_ns || pi_member_times(&member, &member.times)) &&
	    pi_vector_reserve(&roster->members, roster->members.count + 1))
		slot = pi_map_put(&roster->places, tid);
	if (!slot) {
		pi_close(member.times_fd);
		return;
	}
	pi_wall_begin(recorder, &member, born_ns != 0);
	pi_sched_begin(&member.sched, born_ns != 0);
	slot->number = roster->members.count++;
	roster->members.items[slot->number] = member;
}

static struct pi_look look_up_to(const struct pi_recorder *recorder, const struct pi_member *member,
				 uint64_t time_ns)
{
	uint64_t ticked_ns = PI_MIN(recorder->roster.ticked_ns, time_ns);
	struct pi_look look = { .time_ns = PI_MAX(time_ns, member->looked_ns) };

	look.gap_ns = look.time_ns - member->looked_ns;
	look.calm_ns = ticked_ns > member->looked_ns ? ticked_ns - member->looked_ns : 0;
	return look;
}

static void enter_look(struct pi_recorder *recorder, struct pi_member *member,
		       const struct pi_look *look)
{
	member->looked_ns = look->time_ns;
	member->sched.heard = (struct pi_task_times){ 0 };
	if (recorder->roster.wall_event >= 0)
		pi_wall_look(recorder, member, look);
	if (recorder->roster.sched_event >= 0)
		pi_sched_look(recorder, member, look);
}

static void write_books(struct pi_recorder *recorder, struct pi_member *member, bool last_time)
{
	if (recorder->roster.wall_event >= 0)
		pi_wall_write(recorder, member, last_time);
	if (recorder->roster.sched_event >= 0)
		pi_sched_write(recorder, member, last_time);
}

/* A thread that calls exec() takes over the first one's id, and its file shows other books. */
static bool are_anothers(const struct pi_member *member, const struct pi_task_times *times,
			 uint64_t gap_ns)
{
	const struct pi_task_times *before = &member->times;

	return times->running_ns < before->running_ns || times->runnable_ns < before->runnable_ns ||
	       times->turns < before->turns ||
	       (member->tid == member->pid &&
		times->running_ns - before->running_ns > gap_ns + LONGEST_LAG_NS);
}

static bool look_at(struct pi_recorder *recorder, struct pi_member *member, uint64_t time_ns,
		    uint64_t tick_ns)
{
	struct pi_look look = look_up_to(recorder, member, time_ns);
	struct pi_task_times times;

	if (!pi_member_times(member, &times))
		return false;
	look.tick_ns = tick_ns;
	look.may_take_stack = true;
	look.changed = !pi_task_times_equal(&times, &member->times);
	if (are_anothers(member, &times, look.gap_ns))
		member->times = times;
	look.grown = (struct pi_task_times){ times.running_ns - member->times.running_ns,
					     times.runnable_ns - member->times.runnable_ns,
					     times.turns - member->times.turns };
	member->times = times;
	enter_look(recorder, member, &look);
	if (look.changed || (recorder->roster.wall_event >= 0 && !member->wall.rests))
		member->calm_looks = 0;
	else if (member->calm_looks < UINT16_MAX)
		member->calm_looks++;
	return true;
}

/* The kernel's books are gone, so its context switches stand in for them. */
static void end_member(struct pi_recorder *recorder, struct pi_member *member, uint64_t time_ns)
{
	struct pi_look look = look_up_to(recorder, member, time_ns);

	if (recorder->watch.turns) {
		look.grown = pi_sched_times_heard(member, look.time_ns);
	} else {
		/* All we know is that it ended since the last look. */
		look.gap_ns /= 2;
		look.calm_ns /= 2;
		look.time_ns = member->looked_ns + look.gap_ns;
	}
	look.changed = true;
	enter_look(recorder, member, &look);
	write_books(recorder, member, true);
	pi_map_remove(&recorder->roster.places, member->tid);
	release_member(member);
}

static void remove_ended(struct pi_roster *roster)
{
	struct pi_member *members = roster->members.items;

	for (size_t i = 0; i < roster->members.count;) {
		if (!members[i].ended) {
			i++;
			continue;
		}
		members[i] = members[--roster->members.count];
		if (!members[i].ended)
			pi_map_find(&roster->places, members[i].tid)->number = i;
	}
}

/* False if it had none. */
static bool end_members_of(struct pi_recorder *recorder, uint32_t pid, uint64_t time_ns)
{
	size_t before = recorder->roster.places.count;

	for (size_t i = 0; i < recorder->roster.members.count; i++) {
		struct pi_member *member = &recorder->roster.members.items[i];
		if (member->pid == pid && !member->ended)
			end_member(recorder, member, time_ns);
	}
	return recorder->roster.places.count < before;
}

void pi_roster_end_process(struct pi_recorder *recorder, uint32_t pid)
{
	end_members_of(recorder, pid, recorder->round_ns);
}

static void stir_all(struct pi_roster *roster)
{
	for (size_t i = 0; i < roster->members.count; i++)
		roster->members.items[i].calm_looks = 0;
}

void pi_roster_miss(struct pi_recorder *recorder, uint64_t count)
{
	struct pi_roster *roster = &recorder->roster;

	stir_all(roster);
	for (size_t i = 0; i < roster->members.count; i++) {
		roster->members.items[i].sched.slept = true;
		roster->members.items[i].wall.turns.may_have_missed = true;
	}
	if (roster->sched_event >= 0)
		pi_recorder_lose(recorder, 0, (uint32_t)roster->sched_event, count);
}

/* If another thread called exec(), the first has ended, and the caller goes on under its id. */
static void hear_exec(struct pi_recorder *recorder, const struct pi_perf_record *record)
{
	if (!pi_map_find(&recorder->roster.places, record->tid) &&
	    end_members_of(recorder, record->pid, record->time_ns))
		add_member(recorder, record->pid, record->tid, 0);
}

void pi_roster_hear(struct pi_recorder *recorder, const struct pi_perf_record *record)
{
	struct pi_member *member = pi_roster_find(&recorder->roster, record->tid);

	if (record->type == PI_PERF_FORK || record->type == PI_PERF_EXIT) {
		/* A listing may have found it before its news came. */
		if (member && (record->type == PI_PERF_EXIT || member->pid != record->pid))
			end_member(recorder, member, record->time_ns);
		if (record->type == PI_PERF_FORK && !pi_roster_find(&recorder->roster, record->tid))
			add_member(recorder, record->pid, record->tid, record->time_ns);
	} else if (record->type == PI_PERF_EXEC) {
		hear_exec(recorder, record);
	} else if (record->pid == (uint32_t)recorder->own_pid) {
		/* Each of our own switches would make work, and so more of them. */
	} else if (record->type == PI_PERF_HIT) {
		pi_sched_hear_interrupt(recorder, record);
	} else if (record->type == PI_PERF_SWITCH_IN || record->type == PI_PERF_SWITCH_OUT) {
		if (member)
			member->calm_looks = 0;
		recorder->watch.switches += record->type == PI_PERF_SWITCH_OUT;
		if (member && recorder->roster.wall_event >= 0)
			pi_wall_hear_switch(recorder, member, record);
		pi_sched_hear_switch(recorder, member, record);
	} else if (record->type == PI_PERF_SAMPLE && record->tag == PI_SWITCH_STACKS_TAG &&
		   member) {
		pi_wall_hear_stack(recorder, member, record);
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

static uint64_t birth_of(const struct pi_recorder *recorder, const struct pi_subject *subject,
			 pid_t tid)
{
	uint64_t born_ns = pi_task_birth(subject->pid, tid);

	return born_ns ? PI_MAX(born_ns, recorder->roster.began_ns) : 0;
}

static void list_threads(struct pi_recorder *recorder, struct pi_subject *subject)
{
	bool was_there = !subject->listed && recorder->plan.attached;
	pi_pid_list tids = { 0 };

	subject->listed = true;
	pi_procfs_list(subject->pid, &tids);
	for (size_t i = 0; i < tids.count; i++)
		if (!pi_roster_find(&recorder->roster, (uint32_t)tids.items[i]))
			add_member(recorder, (uint32_t)subject->pid, (uint32_t)tids.items[i],
				   was_there ? 0 : birth_of(recorder, subject, tids.items[i]));
	free(tids.items);
}

static void find_new_threads(struct pi_recorder *recorder, bool list_anyway)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->subjects, slot));) {
		struct pi_subject *subject = slot->pointer;
		if (subject->pid == recorder->own_pid || (subject->listed && recorder->hears_news))
			continue;
		uint64_t count = count_threads(subject->pid);
		if (!subject->listed || count != subject->thread_links || list_anyway)
			list_threads(recorder, subject);
		subject->thread_links = count;
	}
}

static uint64_t usual_tick_ns(const struct pi_recorder *recorder)
{
	int wall = recorder->roster.wall_event;

	return wall >= 0 ? recorder->plan.events[wall].interval : SCHED_TICK_NS;
}

void pi_roster_want_detail(struct pi_roster *roster, uint64_t length_ns)
{
	if (length_ns < 2 * PI_WALL_INTERVAL && roster->detailed_ticks < DETAILED_TICKS)
		roster->detail_until_ns = roster->ticked_ns + DETAIL_NS;
}

static void plan_next_tick(struct pi_recorder *recorder, uint64_t start_ns, uint64_t cpu_ns)
{
	struct pi_roster *roster = &recorder->roster;
	uint64_t usual = usual_tick_ns(recorder), interval = usual;

	if (start_ns < roster->detail_until_ns) {
		interval = PI_MAX(PI_MAX(usual / DETAIL, SHORTEST_TICK_NS),
				  cpu_ns * DETAIL_BUSY_FRACTION);
		interval = PI_MIN(interval, usual);
		roster->detailed_ticks++;
	}
	/* Ticks at a fixed interval would keep step with periodic work. */
	uint64_t wait = interval / 2 + pi_random(&roster->seed) % interval;

	roster->ticked_ns = start_ns;
	roster->next_tick_ns = start_ns + PI_MAX(wait, cpu_ns * BUSY_FRACTION);
}

static void tick(struct pi_recorder *recorder, size_t resting)
{
	struct pi_roster *roster = &recorder->roster;
	uint64_t start_ns = pi_now(), cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t tick_ns = roster->ticked_ns ? start_ns - roster->ticked_ns : 0;
	uint16_t calm_looks = attention_of(recorder).calm_looks;
	bool any_ended = false;

	find_new_threads(recorder, false);
	size_t count = roster->members.count, first = count ? roster->next_in_turn % count : 0;
	for (size_t i = 0; i < count; i++) {
		struct pi_member *member = &roster->members.items[i];
		bool in_turn = (i >= first ? i - first : i + count - first) < resting;
		if ((member->calm_looks >= calm_looks && !in_turn) || member->ended)
			continue;
		/* News of its end is on the way, with the context switches before it. */
		if (look_at(recorder, member, pi_now(), tick_ns) ||
		    (recorder->hears_news && member->looked_ns + PI_SECOND > start_ns))
			continue;
		end_member(recorder, member, start_ns);
		any_ended = true;
	}
	/* The number of threads does not show one that took another's place. */
	if (any_ended)
		find_new_threads(recorder, true);
	roster->next_in_turn = first + resting;
	if (roster->places.count < roster->members.count)
		remove_ended(roster);
	/* The first tick takes every thread's stack, which later ones need not. */
	plan_next_tick(recorder, start_ns,
		       tick_ns ? pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns : 0);
}

void pi_roster_tick(struct pi_recorder *recorder)
{
	struct pi_roster *roster = &recorder->roster;
	uint64_t now = pi_now();

	if (now < roster->next_tick_ns)
		return;

	pi_watch_pace_switches(&recorder->watch, &recorder->plan, now);

	bool is_usual = now - roster->all_looked_ns >= usual_tick_ns(recorder) / 2;
	if (is_usual)
		roster->all_looked_ns = now;
	tick(recorder, is_usual ? attention_of(recorder).resting_a_tick : 0);
}

void pi_roster_flush(struct pi_recorder *recorder, enum pi_occasion occasion)
{
	struct pi_roster *roster = &recorder->roster;

	if (!pi_roster_is_kept(roster))
		return;
	if (occasion != PI_FLUSH)
		tick(recorder, roster->members.count);
	else
		find_new_threads(recorder, true);
	for (size_t i = 0; i < roster->members.count; i++) {
		struct pi_member *member = &roster->members.items[i];
		if (member->ended)
			continue;
		/* No news is as good as a look. */
		if (recorder->watch.turns && member->calm_looks > 0 &&
		    member->sched.state == PI_STATE_SLEEPING) {
			struct pi_look look = look_up_to(recorder, member, roster->ticked_ns);
			enter_look(recorder, member, &look);
		}
		write_books(recorder, member, occasion == PI_LAST_TIME);
	}
	if (pi_wall_stacks_are_too_many(&roster->stacks))
		pi_roster_forget_stacks(roster);
}

void pi_roster_forget_stacks(struct pi_roster *roster)
{
	for (size_t i = 0; i < roster->members.count; i++)
		pi_wall_forget_stacks(&roster->members.items[i].wall);
	pi_wall_stacks_clear(&roster->stacks);
	stir_all(roster);
}
