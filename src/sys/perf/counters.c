#include "sys/perf/counters.h"

#include <string.h>
#include <sys/ioctl.h>

#include "sys/perf/pmc.h"

/* The kernel accepts a group that needs every counter, and never runs it while its watchdog holds
 * one. A smaller group can be multiplexed. */
#define LARGEST_HARDWARE_GROUP 4

struct group_reading {
	uint64_t count, enabled_ns, running_ns;
	uint64_t values[PI_MAX_COUNTERS];
};

int pi_counter_plan_parse(struct pi_counter_plan *plan, int count, const char *const names[],
			  int most, int mode, struct pi_err *err)
{
	if (count < 0 || count > most)
		return pi_fail(err, EINVAL, "%d events; there may be at most %d", count, most);
	if (mode < PI_MODE_PERMITTED || mode > PI_MODE_BOTH)
		return pi_fail(err, EINVAL, "%d is not a mode", mode);
	*plan = (struct pi_counter_plan){ .count = (size_t)count, .mode = mode };
	for (int i = 0; i < count; i++) {
		int rc = names && names[i] ? pi_event_parse(names[i], &plan->events[i], err)
					   : pi_fail(err, EINVAL, "event %d has no name", i);
		if (rc < 0)
			return rc;
	}
	return 0;
}

void pi_counter_plan_decide(struct pi_counter_plan *plan)
{
	struct pi_err ignored;

	plan->sees_kernel = pi_perf_probe(PI_CPU_TIME, true, &ignored) == 0;
	if (plan->mode == PI_MODE_PERMITTED)
		plan->mode = plan->sees_kernel ? PI_MODE_BOTH : PI_MODE_USER;
}

struct perf_event_attr pi_counter_attr(const struct pi_counter_plan *plan,
				       const struct pi_perf_event *event)
{
	bool hardware = pi_event_is_hardware(event);
	bool is_time = pi_event_is_software(event, PERF_COUNT_SW_CPU_CLOCK);

	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = event->type,
		.config = is_time ? PERF_COUNT_SW_TASK_CLOCK : event->config,
		.config1 = event->config1,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.exclude_user = hardware && plan->mode == PI_MODE_KERNEL,
		.exclude_kernel = hardware ? plan->mode == PI_MODE_USER
					   : !plan->sees_kernel && !event->kernel_only,
		/* Some counters cannot tell modes apart, and refuse any exclusion. */
		.exclude_hv = hardware && plan->mode != PI_MODE_BOTH,
	};
}

int pi_counter_explain(int code, const struct pi_perf_event *event,
		       const struct perf_event_attr *attr, struct pi_err *err)
{
	if (code == ESRCH)
		return pi_fail(err, code, "it has ended");
	/* EINVAL is how x86 says that it knows a generic event and lacks it. */
	if (code == EINVAL && pi_event_is_hardware(event))
		code = ENOENT;
	pi_perf_explain(code, !attr->exclude_kernel, err);
	if (code == ENOENT || code == ENODEV || code == ENOSYS)
		code = ENOTSUP;
	return pi_wrap(err, -code, "cannot count %s", event->name);
}

static int explain(int code, const struct pi_perf_event *event, struct perf_event_attr *attr,
		   struct pi_counter_target target, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int own = code == EACCES ? pi_perf_open(attr, 0, -1, 0) : -code;

	if (own < 0)
		return pi_counter_explain(-own, event, attr, err);
	return pi_fail(err, EACCES, "%s",
		       target.tid < 0 ? "counting on whole CPUs needs CAP_PERFMON, or "
					"kernel.perf_event_paranoid at 0"
				      : "it is another user's, or may not be traced; that needs "
					"CAP_PERFMON");
}

static int open_one(struct perf_event_attr *attr, struct pi_counter_target target, int leader)
{
	bool by_cgroup = target.cgroup >= 0;

	/* A member follows its leader. */
	attr->disabled = leader < 0;
	attr->enable_on_exec = leader < 0 && target.from_exec;
	return pi_perf_open_member(attr, by_cgroup ? target.cgroup : target.tid, target.cpu, leader,
				   by_cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

/* The latest group of hardware events. */
struct group {
	uint8_t leader, members;
};

/* Returns 0 or -errno. `group` is NULL for an event that stands alone. */
static int add_counter(struct pi_counters *counters, struct perf_event_attr attr,
		       struct pi_counter_target target, struct group *group)
{
	uint8_t place = (uint8_t)counters->opened;
	int fd = group && group->members > 0 && group->members < LARGEST_HARDWARE_GROUP
			 ? open_one(&attr, target, counters->items[group->leader].fd)
			 : -1;
	bool joined = fd >= 0;

	if (!joined && (fd = open_one(&attr, target, -1)) < 0)
		return fd;
	if (joined)
		group->members++;
	else if (group)
		*group = (struct group){ place, 1 };
	counters->items[counters->opened++] =
		(struct pi_counter){ .fd = fd,
				     .event = (uint8_t)counters->count,
				     .leader = joined ? group->leader : place };
	ioctl(fd, PERF_EVENT_IOC_ID, &counters->items[place].id);
	return 0;
}

/* Where a kind lacks the event, the count is scaled up from the others. */
static int add_for_each_kind(struct pi_counters *counters, const struct perf_event_attr *attr,
			     struct pi_counter_target target, struct group *groups)
{
	const struct pi_core_kinds *kinds = pi_core_kinds();
	size_t before = counters->opened;

	for (size_t i = 0; i < kinds->count; i++) {
		struct perf_event_attr own = *attr;
		pi_attr_set_core_kind(&own, &kinds->items[i]);
		int rc = add_counter(counters, own, target, &groups[i]);
		if (rc < 0 && rc != -ENOENT && rc != -EINVAL)
			return rc;
	}
	return counters->opened > before ? 0 : -ENOENT;
}

int pi_counters_open(struct pi_counters *counters, const struct pi_counter_plan *plan,
		     struct pi_counter_target target, struct pi_err *err)
{
	struct group groups[PI_MAX_CORE_KINDS] = { 0 };

	for (counters->count = counters->opened = 0; counters->count < plan->count;
	     counters->count++) {
		const struct pi_perf_event *event = &plan->events[counters->count];
		struct perf_event_attr attr = pi_counter_attr(plan, event);
		bool hardware = pi_event_is_hardware(event);

		attr.read_format |= PERF_FORMAT_GROUP;
		attr.inherit = target.inherit;
		if (hardware && target.read_in_user_mode)
			attr.config1 |= PI_PMC_CONFIG1;
		/* A software event stands alone, since it is never multiplexed. */
		int rc = target.cpu < 0 && pi_attr_lacks_core_kind(&attr)
				 ? add_for_each_kind(counters, &attr, target, groups)
				 : add_counter(counters, attr, target, hardware ? groups : NULL);
		if (rc < 0) {
			pi_counters_close(counters);
			return explain(-rc, event, &attr, target, err);
		}
	}
	return 0;
}

/* A program may have closed the descriptor, and have its number for a file of its own. */
static bool is_ours(const struct pi_counter *counter)
{
	uint64_t id;

	return ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == counter->id;
}

static int fail_closed(struct pi_err *err)
{
	return pi_fail(err, EBADF, "the program has closed a counter's descriptor");
}

void pi_counters_close(struct pi_counters *counters)
{
	while (counters->opened > 0)
		if (is_ours(&counters->items[--counters->opened]))
			close(counters->items[counters->opened].fd);
	counters->count = 0;
}

int pi_counters_run(const struct pi_counters *counters, bool on, struct pi_err *err)
{
	for (size_t i = 0; i < counters->opened; i++) {
		const struct pi_counter *counter = &counters->items[i];
		if (counter->leader != i)
			continue;
		if (!is_ours(counter))
			return fail_closed(err);
		if (ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
			return pi_fail(err, errno, "%s a counter: %m", on ? "start" : "stop");
	}
	return 0;
}

static int read_group(const struct pi_counter *leader, struct group_reading *group,
		      struct pi_err *err)
{
	if (!is_ours(leader))
		return fail_closed(err);
	/* ECHILD passes: a thread that inherited the group is ending, and has part of it left. */
	for (int tries = 1000; read(leader->fd, group, sizeof(*group)) <= 0; tries--) {
		if (errno != ECHILD || tries == 0)
			return pi_fail(err, errno, "read a counter: %m");
		usleep(100);
	}
	return 0;
}

int pi_counters_read(const struct pi_counters *counters, struct pi_count *counts,
		     struct pi_err *err)
{
	memset(counts, 0, counters->count * sizeof(*counts));
	for (size_t leader = 0; leader < counters->opened; leader++) {
		if (counters->items[leader].leader != leader)
			continue;

		struct group_reading group;
		int rc = read_group(&counters->items[leader], &group, err);
		if (rc < 0)
			return rc;
		for (size_t i = leader, member = 0; i < counters->opened; i++) {
			if (counters->items[i].leader != leader)
				continue;
			if (member == group.count)
				return fail_closed(err);
			/* The events of all kinds of core are enabled at once, and only one runs at
			 * a time. */
			struct pi_count *count = &counts[counters->items[i].event];
			count->raw += group.values[member++];
			count->enabled_ns = PI_MAX(count->enabled_ns, group.enabled_ns);
			count->running_ns =
				PI_MIN(count->running_ns + group.running_ns, count->enabled_ns);
		}
	}
	return 0;
}
