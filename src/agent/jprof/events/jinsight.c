/* JINSIGHT: a recording in which each call is a task, and objects are samples of alloc and live. */
#include <pthread.h>

#include "agent/jprof/events/events.h"
#include "agent/jprof/probes/call_state.h"
#include "agent/jprof/recording.h"
#include "base/ticks.h"

#define DEEPEST_PATH 4096

enum {
	CALLS,
	ALLOCATED,
	LIVE
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pi_jprof_log file;
static struct pi_jprof_recording recording;
static struct pi_map task_names, thread_names; /* by method; and by tid, as last told */
static uint64_t first_ns;
static bool has_begun;

static uint64_t ns_of(uint64_t ticks)
{
	return (uint64_t)((unsigned __int128)ticks * pi_jprof.tick_scale >> PI_TICK_SCALE_SHIFT);
}

static uint32_t add_dotted(const char *text, size_t length)
{
	PI_CLEANUP(free) char *copy = strndup(text, length);

	for (char *slash = copy; slash && (slash = strchr(slash, '/'));)
		*slash = '.';
	return copy ? pi_names_add_string(recording.names, copy, strlen(copy)) : 0;
}

static void add_step(const struct pi_call_thread *thread, const struct pi_call_method *method,
		     uint64_t ticks, bool enters)
{
	struct pi_record record = { .time_ns = first_ns + ns_of(ticks),
				    .pid = recording.pid,
				    .tid = thread->tid };
	struct pi_map_slot *told = pi_map_put(&thread_names, thread->tid);
	struct pi_map_slot *name = pi_map_put(&task_names, (uintptr_t)method->shown);

	if (told && told->pointer != thread->name) {
		struct pi_record naming = record;
		naming.type = PI_RECORD_THREAD;
		naming.thread.name = thread->name;
		pi_writer_add(recording.writer, &naming);
		told->pointer = (void *)thread->name;
	}
	if (name && !name->number)
		name->number = add_dotted(method->shown, strcspn(method->shown, "("));
	record.type = enters ? PI_RECORD_TASK_BEGIN : PI_RECORD_TASK_END;
	if (enters && name)
		record.task_begin.name = (uint32_t)name->number;
	pi_writer_add(recording.writer, &record);
}

void pi_jinsight_step(const struct pi_call_thread *thread, const struct pi_call_method *method,
		      uint64_t ticks, bool enters)
{
	pthread_mutex_lock(&lock);
	if (recording.writer)
		add_step(thread, method, ticks, enters);
	pthread_mutex_unlock(&lock);
}

static uint32_t add_frame(const char *owner, const char *name, size_t length)
{
	struct pi_function function = { .kind = *owner ? PI_FUNCTION_JAVA : PI_FUNCTION_STUB,
					.owner = *owner ? add_dotted(owner, strlen(owner)) : 0,
					.name = add_dotted(name, length) };

	return pi_names_add_frame(
		recording.names,
		(struct pi_frame){ .function = pi_names_add_function(recording.names, function) });
}

static void add_bytes(struct pi_record record, uint32_t event, uint64_t bytes)
{
	for (record.sample.event = event; bytes > 0; bytes -= record.sample.weight) {
		record.sample.weight = (uint32_t)PI_MIN(bytes, UINT32_MAX);
		pi_writer_add(recording.writer, &record);
	}
}

static void add_objects(const struct pi_object_count *count)
{
	uint32_t path[DEEPEST_PATH];
	size_t length = pi_objects_path(count->node, path, DEEPEST_PATH - 1);

	if (length == 0)
		return;
	for (size_t i = 1; i < length; i++) {
		const struct pi_call_method *method =
			pi_call_method(&pi_collection.methods, path[i]);
		path[i] = add_frame(method->owner, method->name, strlen(method->name));
	}
	/* Without its parentheses. */
	path[length] = add_frame("", count->name + 1, strlen(count->name) - 2);
	for (size_t i = 1; i <= length; i++)
		if (!path[i])
			return;

	struct pi_record record = { .type = PI_RECORD_SAMPLE,
				    .time_ns = pi_now(),
				    .pid = recording.pid,
				    .tid = path[0],
				    .sample = { .depth = (uint32_t)length, .frames = path + 1 } };
	add_bytes(record, ALLOCATED, count->values[PI_ALLOCATED_BYTES]);
	add_bytes(record, LIVE, count->values[PI_LIVE_BYTES]);
}

static int close_file(struct pi_err *err)
{
	struct pi_err later;

	pthread_mutex_lock(&lock);
	int rc = pi_jprof_recording_end(&recording, err);
	pi_map_clear(&task_names);
	pi_map_clear(&thread_names);
	pthread_mutex_unlock(&lock);

	int closed = pi_jprof_log_close(&file, rc ? &later : err);
	return rc ?: closed;
}

static int open_file(struct pi_err *err)
{
	static const struct pi_event_record events[] = {
		{ CALLS, PI_UNIT_NONE, .name = PI_ITT_EVENT, .engine = "jprof" },
		{ ALLOCATED, PI_UNIT_BYTES, .interval = 1, .name = "alloc", .engine = "jprof" },
		{ LIVE, PI_UNIT_BYTES, .interval = 1, .name = "live", .engine = "jprof" },
	};
	struct pi_record record = { .type = PI_RECORD_EVENT,
				    .time_ns = pi_now(),
				    .event = events[CALLS] };
	int rc = close_file(err);

	if (rc < 0 || !pi_jprof.options->jinsight)
		return rc;
	first_ns = pi_now() - ns_of(pi_jprof_ticks() - pi_jprof.first_tick);
	rc = pi_jprof_log_open(&file, pi_jprof.options, "jinsight", 0, (uint32_t)getpid(), err)
		     ?: pi_jprof_recording_begin(&recording, fileno(file.out), &record, err);
	for (size_t i = ALLOCATED; rc == 0 && pi_jprof.options->object_info && i < PI_COUNT(events);
	     i++) {
		record.event = events[i];
		pi_writer_add(recording.writer, &record);
	}
	return rc;
}

static int act(JNIEnv *jni PI_UNUSED, enum pi_jprof_action action, struct pi_err *err)
{
	const pi_object_counts *counts = pi_objects_counted();
	bool ends = action == PI_JPROF_END || action == PI_JPROF_EXIT;

	if (!file.out)
		return 0;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; ends && has_begun && counts && i < counts->count; i++)
		add_objects(&counts->items[i]);
	has_begun = action == PI_JPROF_START || (has_begun && !ends);
	if (ends)
		pi_map_clear(&thread_names);

	int rc = pi_writer_flush(recording.writer, err);
	pthread_mutex_unlock(&lock);
	if (rc < 0)
		return pi_wrap(err, rc, "%s", file.path);
	return action == PI_JPROF_EXIT ? close_file(err) : 0;
}

const struct pi_jprof_part pi_jprof_jinsight = { .open = open_file, .act = act };
