#include "read/views/tasks/account.h"

#include <fnmatch.h>

#include "format/vitals.h"
#include "read/query/lock_takers.h"
#include "read/query/own_code.h"

#define LONGEST_NAME 300
#define LEAST_FOR_HOLDERS 0.02

const char *const pi_time_part_names[PI_TIME_PARTS] = {
	"running", "waiting for a CPU", "in a queue", "lock",	     "sleep",	 "socket",
	"disk",	   "collection",	"safepoint",  "other waits", "no stack",
};

/* The innermost frame that fits decides. */
static const struct {
	const char *pattern;
	enum pi_time_part part;
} signs[] = {
	{ "SafepointSynchronize::block", PI_TIME_SAFEPOINT },
	{ "VMThread::execute", PI_TIME_SAFEPOINT },
	{ "ObjectMonitor::[eE]nter*", PI_TIME_LOCK },
	{ "?blocked on a monitor?", PI_TIME_LOCK },
	{ "java.util.concurrent.locks.*Lock*.*ock", PI_TIME_LOCK },
	{ "java.util.concurrent.locks.*Lock*.lockInterruptibly", PI_TIME_LOCK },
	{ "java.util.concurrent.Semaphore.*", PI_TIME_LOCK },
	{ "*pthread_mutex_lock*", PI_TIME_LOCK },
	{ "*pthread_rwlock_*", PI_TIME_LOCK },
	{ "*_monitorenter_*", PI_TIME_LOCK },
	{ "*complete_monitor_locking*", PI_TIME_LOCK },
	{ "java.lang.Thread.sleep*", PI_TIME_SLEEP },
	{ "*nanosleep*", PI_TIME_SLEEP },
	{ "sun.nio.ch.*Socket*", PI_TIME_SOCKET },
	{ "sun.nio.ch.Net.*", PI_TIME_SOCKET },
	{ "java.net.*", PI_TIME_SOCKET },
	{ "jdk.internal.net.http.HttpClientImpl.send", PI_TIME_SOCKET },
	{ "*recv*", PI_TIME_SOCKET },
	{ "*[_]connect", PI_TIME_SOCKET },
	{ "connect", PI_TIME_SOCKET },
	{ "send*", PI_TIME_SOCKET },
	{ "sock_read_iter", PI_TIME_SOCKET },
	{ "sock_write_iter", PI_TIME_SOCKET },
};

enum {
	UNJUDGED,
	IS_OWN,
	IS_OTHER,
	FIRST_PART
};

struct pass {
	struct pi_task_account *account;
	struct pi_scan *scan;
	struct pi_tasks tasks;
	struct pi_task_rows rows[2]; /* as each group's filter judges them */
	struct pi_windows pauses;
	PI_VECTOR(uint8_t) by_label;
	struct pi_lock_takers takers;
	struct pi_map locks; /* that the chosen waited for, by key */
};

/* What a sample's frames tell. */
struct reading {
	enum pi_time_part part;
	size_t size;
	char code[PI_CODE_FRAMES * (LONGEST_NAME + 1)];
};

static unsigned judge_label(struct pass *pass, uint32_t id)
{
	const struct pi_label *label = pi_label(&pass->scan->labels, id);
	uint8_t *known = &pass->by_label.items[id];

	if (*known)
		return *known;
	if (pi_is_own_code(label->kind, label->name, label->module))
		return *known = IS_OWN;

	if (label->kind == PI_FUNCTION_KERNEL && *label->name == '[')
		return *known = IS_OTHER;

	const char *wait = pi_notable_wait(label->name);
	if (wait && strcmp(wait, PI_STALL) == 0)
		return *known = FIRST_PART + PI_TIME_COLLECTION;
	for (size_t i = 0; i < PI_COUNT(signs); i++)
		if (fnmatch(signs[i].pattern, label->name, 0) == 0)
			return *known = (uint8_t)(FIRST_PART + signs[i].part);
	return *known = IS_OTHER;
}

static void add_name(struct reading *reading, const char *name)
{
	char *end = mempcpy(reading->code + reading->size, name, strnlen(name, LONGEST_NAME));

	*end = '\0';
	reading->size = (size_t)(end + 1 - reading->code);
}

static void read_path(struct pass *pass, const struct pi_path *path, struct reading *reading)
{
	enum pi_time_part blocked =
		path->depth > path->first_frame ? PI_TIME_WAITING : PI_TIME_UNKNOWN;
	unsigned own = 0;

	reading->size = 0;
	for (uint32_t i = path->depth; i-- > path->first_frame && own < PI_CODE_FRAMES;) {
		const char *name = pi_label(&pass->scan->labels, path->labels[i])->name;
		unsigned found = judge_label(pass, path->labels[i]);

		if (found >= FIRST_PART && blocked == PI_TIME_WAITING && own == 0)
			blocked = found - FIRST_PART;
		if (found == IS_OWN && (own > 0 || !pi_only_waits(name))) {
			add_name(reading, name);
			own++;
		}
	}
	/* A wait without own code may have the stack of another, such as the pool's for work. */
	if (own == 0 && path->depth > path->first_frame &&
	    (path->state == PI_STATE_RUNNING || blocked <= PI_TIME_DISK))
		add_name(reading,
			 pi_label(&pass->scan->labels, path->labels[path->depth - 1])->name);
	reading->part = path->state == PI_STATE_RUNNING	   ? PI_TIME_RUNNING
			: path->state == PI_STATE_RUNNABLE ? PI_TIME_RUNNABLE
			: path->state == PI_STATE_DISK	   ? PI_TIME_DISK
							   : blocked;
}

static bool add_point(struct pass *pass, struct pi_task_group *group,
		      const struct pi_record *record, const struct reading *reading,
		      uint64_t time_ns)
{
	const struct pi_task_filter *filter = group->filter;
	uint32_t pid = record->pid, tid = record->tid;
	bool is_own = pi_windows_cover(&filter->own, pid, tid, time_ns) ||
		      pi_windows_cover(&filter->own, pid, 0, time_ns);
	enum pi_time_part part = reading->part;

	/* A thread in a pause may have been given the stack of another wait. */
	if ((part == PI_TIME_SAFEPOINT || part == PI_TIME_UNKNOWN) &&
	    pi_windows_cover(&pass->pauses, pid, 0, time_ns))
		part = PI_TIME_COLLECTION;
	if (is_own && (part == PI_TIME_WAITING || part == PI_TIME_UNKNOWN)) {
		if (pi_windows_cover(&filter->served, pid, tid, time_ns)) {
			group->served++;
			return true;
		}
		if (pi_windows_cover(&filter->queued, pid, tid, time_ns))
			part = PI_TIME_QUEUE;
	}

	struct pi_time_sum *sum = &(is_own ? group->own : group->handed)[part];
	sum->samples++;
	return reading->size == 0 || pi_tally_add(&sum->code, reading->code, reading->size, 1);
}

/* A sample stands for a moment in each of its intervals. */
static bool add_wall(struct pass *pass, const struct pi_path *path)
{
	struct pi_task_group *groups[] = { &pass->account->chosen, &pass->account->rest };
	const struct pi_record *record = path->record;
	uint64_t interval = PI_MAX(pass->scan->event->event.interval, 1), last_ns = record->time_ns;
	uint64_t first_ns =
		last_ns - PI_MIN((uint64_t)(path->weight - 1), last_ns / interval) * interval;
	struct reading reading = { .part = PI_TIME_PARTS };
	struct pi_window window;

	for (size_t i = 0; i < PI_COUNT(groups) && groups[i]->filter; i++) {
		for (uint64_t at = first_ns; at <= last_ns &&
					     pi_task_filter_window(groups[i]->filter, record->pid,
								   record->tid, at, &window) &&
					     window.start_ns <= last_ns;) {
			if (window.start_ns > at) {
				at += (window.start_ns - at + interval - 1) / interval * interval;
				continue;
			}
			if (reading.part == PI_TIME_PARTS)
				read_path(pass, path, &reading);
			if (!add_point(pass, groups[i], record, &reading, at))
				return false;
			at += interval;
		}
	}
	return true;
}

static bool add_wait(struct pass *pass, const struct pi_path *path)
{
	const struct pi_record *record = path->record;

	return pi_lock_takers_add(&pass->takers, pass->scan, path) &&
	       (!pi_task_filter_covers(pass->account->chosen.filter, record->pid, record->tid,
				       record->time_ns - 1) ||
		pi_map_put(&pass->locks, pi_lock_key(pass->scan, path)));
}

static bool add_holder(struct pass *pass, const struct pi_path *path)
{
	uint32_t taker = pi_map_find(&pass->locks, pi_lock_key(pass->scan, path))
				 ? pi_lock_taker(&pass->takers, pass->scan, path)
				 : 0;
	const char *name = taker ? pi_label(&pass->scan->labels, taker)->name : NULL;

	return !name || pi_tally_add(&pass->account->holders, name, strlen(name) + 1, path->value);
}

static bool add_span(void *context, struct pi_task_span *span)
{
	struct pass *pass = context;
	struct pi_task_group *groups[] = { &pass->account->chosen, &pass->account->rest };
	struct reading name = { 0 };

	if (span->kind == PI_TASK_GC)
		return pi_windows_add(&pass->pauses, span->pid, 0,
				      (struct pi_window){ span->start_ns, span->end_ns });
	if ((span->depth == 0 && span->kind != PI_TASK_NESTED) ||
	    strcmp(span->domain, PI_HANDOFF_DOMAIN) == 0)
		return true;
	for (size_t i = 0; i < PI_COUNT(groups) && groups[i]->filter; i++) {
		struct pi_task_row *row = pi_task_row_of(&pass->rows[i], span);

		if (!row)
			return false;
		if (pi_task_filter_takes(groups[i]->filter, row, span) || row->wanted ||
		    !pi_task_filter_covers(groups[i]->filter, span->pid, span->tid, span->start_ns))
			continue;
		name.size = 0;
		add_name(&name, span->name);
		add_name(&name, span->domain);
		if (!pi_tally_add(&groups[i]->inner, name.code, name.size,
				  span->end_ns - span->start_ns - span->inner_ns))
			return false;
	}
	return true;
}

static bool observe(void *context, const struct pi_record *record)
{
	struct pass *pass = context;

	return pi_tasks_add(&pass->tasks, record) &&
	       pi_lock_takers_observe(&pass->takers, pass->scan, record);
}

/* Work that was handed over is on other threads, and may end after the range. */
static struct pi_query query_for(const struct pi_scan *scan)
{
	return (struct pi_query){ .metric = PI_METRIC_NS,
				  .detail = { .modules = true,
					      .spelling = scan->query.detail.spelling } };
}

static int read_spans(struct pass *pass, const struct pi_scan *first, struct pi_err *err)
{
	struct pi_query query = { 0 };
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pass->scan = pi_scan_again(first, &query);

	if (!scan)
		return pi_fail(err, ENOMEM, "out of memory");
	pass->tasks = (struct pi_tasks){ scan->labels.names, .on_end = add_span, .context = pass };
	scan->observer = (struct pi_observer){ observe, pass };

	int rc = pi_scan_summarize(scan, err);
	pi_windows_merge(&pass->pauses);
	pass->scan = NULL;
	return rc;
}

static int read_event(struct pass *pass, const struct pi_scan *first, enum pi_unit unit,
		      uint32_t trait, bool (*add)(struct pass *, const struct pi_path *),
		      struct pi_err *err)
{
	struct pi_query query = query_for(first);
	struct pi_path path;
	int rc = 1;

	for (size_t i = 0; i < first->summary.event_count; i++)
		if (first->summary.events[i].event.unit == unit &&
		    first->summary.events[i].event.traits & trait)
			query.event = first->summary.events[i].event.name;
	if (!query.event)
		return 0;

	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pass->scan = pi_scan_again(first, &query);
	while (scan && (rc = pi_scan_next(scan, &path, err)) > 0 &&
	       pi_vector_extend(&pass->by_label, scan->labels.all.count + 1) && add(pass, &path))
		continue;
	pass->scan = NULL;
	return rc > 0 ? pi_fail(err, ENOMEM, "out of memory") : rc;
}

static void divide(struct pi_task_group *group)
{
	uint64_t handed = 0;

	group->runs = group->filter ? group->filter->chosen : 0;
	group->ns = group->filter ? group->filter->chosen_ns : 0;
	for (size_t i = 0; i < PI_TIME_PARTS; i++)
		handed += group->handed[i].samples;
	if (handed == 0) {
		group->own[PI_TIME_WAITING].samples += group->served;
		group->served = 0;
	}
	group->samples = group->served;
	for (size_t i = 0; i < PI_TIME_PARTS; i++)
		group->samples += group->own[i].samples;

	double worth = handed ? (double)group->served / (double)handed : 0;
	for (size_t i = 0; i < PI_TIME_PARTS && group->samples > 0; i++) {
		const struct pi_sum *own = pi_tally_largest(&group->own[i].code),
				    *other = pi_tally_largest(&group->handed[i].code);

		group->shares[i] =
			((double)group->own[i].samples + worth * (double)group->handed[i].samples) /
			(double)group->samples;
		group->code[i] =
			other && (!own || worth * (double)other->value > (double)own->value) ? other
											     : own;
	}
}

int pi_task_account_build(struct pi_task_account *account, const struct pi_scan *scan,
			  struct pi_task_choice choice, struct pi_err *err)
{
	struct pass pass = { .account = account };

	*account = (struct pi_task_account){ 0 };
	choice.within = scan;

	int rc = pi_task_filter_new(scan->fd, scan->series, &choice, &account->chosen.filter, err);
	choice.takes_the_rest = true;
	if (rc == 0 && choice.only_slow)
		rc = pi_task_filter_new(scan->fd, scan->series, &choice, &account->rest.filter,
					err);
	if (rc == 0)
		rc = read_spans(&pass, scan, err)
			     ?: read_event(&pass, scan, PI_UNIT_WALL_NS, PI_TRAIT_STACKS, add_wall,
					   err);
	divide(&account->chosen);
	divide(&account->rest);
	if (rc == 0 && account->chosen.shares[PI_TIME_LOCK] >= LEAST_FOR_HOLDERS)
		rc = read_event(&pass, scan, PI_UNIT_WAIT_NS, PI_TRAIT_LOCK_WAITS, add_wait, err)
			     ?: read_event(&pass, scan, PI_UNIT_WAIT_NS, PI_TRAIT_LOCK_HOLDERS,
					   add_holder, err);
	pi_tasks_clear(&pass.tasks);
	pi_task_rows_clear(&pass.rows[0]);
	pi_task_rows_clear(&pass.rows[1]);
	pi_windows_clear(&pass.pauses);
	pi_lock_takers_clear(&pass.takers);
	pi_map_clear(&pass.locks);
	free(pass.by_label.items);
	return rc;
}

static void clear_group(struct pi_task_group *group)
{
	for (size_t i = 0; i < PI_TIME_PARTS; i++) {
		pi_tally_clear(&group->own[i].code);
		pi_tally_clear(&group->handed[i].code);
	}
	pi_tally_clear(&group->inner);
	pi_task_filter_free(group->filter);
}

void pi_task_account_clear(struct pi_task_account *account)
{
	clear_group(&account->chosen);
	clear_group(&account->rest);
	pi_tally_clear(&account->holders);
}
