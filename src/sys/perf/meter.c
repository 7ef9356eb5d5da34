#include "sys/perf/meter.h"

#include "sys/cpus.h"
#include "sys/scope.h"

#define MOST_TRIES 8

int pi_meter_add(struct pi_meter *meter, const struct pi_counter_plan *plan,
		 struct pi_counter_target target, struct pi_err *err)
{
	struct pi_meter_part part = { .cpu = target.cpu };

	if (!pi_vector_reserve(&meter->parts, meter->parts.count + 1))
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_counters_open(&part.counters, plan, target, err);
	if (rc == 0)
		meter->parts.items[meter->parts.count++] = part;
	return rc;
}

static bool has_other_threads(pid_t pid, const pi_pid_list *known)
{
	pi_pid_list now = { 0 };
	size_t next = 0;

	/* Both lists are in the order of birth. */
	pi_procfs_list(pid, &now);
	for (size_t i = 0; i < known->count && next < now.count; i++)
		next += known->items[i] == now.items[next];
	free(now.items);
	return next < now.count;
}

static int add_threads(struct pi_meter *meter, const struct pi_counter_plan *plan,
		       const pi_pid_list *threads, struct pi_err *err)
{
	for (size_t i = 0; i < threads->count; i++) {
		struct pi_counter_target target = PI_THREAD_TARGET(threads->items[i]);
		target.inherit = true;

		int rc = pi_meter_add(meter, plan, target, err);
		if (rc < 0 && rc != -ESRCH)
			return rc;
	}
	return meter->parts.count > 0 ? 0 : pi_fail(err, ESRCH, "it has ended");
}

int pi_meter_open_process(struct pi_meter *meter, const struct pi_counter_plan *plan, pid_t pid,
			  struct pi_err *err)
{
	pi_pid_list threads = { 0 };
	int rc, tries = 0;

	/* A thread that was born meanwhile may or may not have inherited counters. */
	do {
		pi_meter_close(meter);
		threads.count = 0;
		pi_procfs_list(pid, &threads);
		rc = add_threads(meter, plan, &threads, err);
	} while (rc == 0 && ++tries < MOST_TRIES && has_other_threads(pid, &threads));
	free(threads.items);
	return rc;
}

int pi_meter_open_cpus(struct pi_meter *meter, const struct pi_counter_plan *plan,
		       struct pi_err *err)
{
	struct pi_scope scope;

	if (pi_scope_open(&scope, NULL, err) < 0)
		return -EINVAL;

	PI_CLEANUP(pi_close) int cgroup = scope.cgroup;
	if (cgroup >= 0 && !pi_perf_may_watch_cpus(cgroup) && pi_perf_may_watch_cpus(-1))
		return pi_fail(err, ENOTSUP, "the cgroup %s is " PI_SCOPE_LACKS_PERF_EVENT,
			       scope.path);

	struct pi_cpus online = pi_cpus_online();
	int rc = 0;
	PI_FOR_CPUS(cpu, &online) {
		struct pi_counter_target target = { .tid = -1, .cpu = cpu, .cgroup = cgroup };
		/* A CPU may have just gone offline, or be a kind of core without the counter. */
		if ((rc = pi_meter_add(meter, plan, target, err)) < 0 && rc != -ENOTSUP)
			return rc;
	}
	return meter->parts.count > 0 ? 0 : rc;
}

int pi_meter_run(const struct pi_meter *meter, bool on, struct pi_err *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < meter->parts.count; i++)
		rc = pi_counters_run(&meter->parts.items[i].counters, on, err);
	return rc;
}

int pi_meter_read(struct pi_meter *meter, struct pi_err *err)
{
	memset(meter->totals, 0, sizeof(meter->totals));
	for (size_t p = 0; p < meter->parts.count; p++) {
		struct pi_meter_part *part = &meter->parts.items[p];
		int rc = pi_counters_read(&part->counters, part->counts, err);
		if (rc < 0)
			return rc;
		for (size_t i = 0; i < part->counters.count; i++) {
			part->counts[i] = pi_count_minus(part->counts[i], part->at_reset[i]);
			meter->totals[i] = pi_count_plus(meter->totals[i], part->counts[i]);
		}
	}
	return 0;
}

void pi_meter_reset(struct pi_meter *meter)
{
	for (size_t p = 0; p < meter->parts.count; p++) {
		struct pi_meter_part *part = &meter->parts.items[p];
		for (size_t i = 0; i < part->counters.count; i++)
			part->at_reset[i] = pi_count_plus(part->at_reset[i], part->counts[i]);
		memset(part->counts, 0, sizeof(part->counts));
	}
}

void pi_meter_close(struct pi_meter *meter)
{
	for (size_t i = 0; i < meter->parts.count; i++)
		pi_counters_close(&meter->parts.items[i].counters);
	free(meter->parts.items);
	*meter = (struct pi_meter){ 0 };
}
