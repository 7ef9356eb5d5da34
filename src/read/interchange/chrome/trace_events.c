#include "read/interchange/chrome/trace_events.h"

#include <inttypes.h>

/* Above any real tid. */
#define FIRST_INVENTED_TID (1u << 23)

void pi_trace_begin(struct pi_trace_events *trace)
{
	pi_json_open(&trace->json, NULL, '{');
	pi_json_string(&trace->json, "displayTimeUnit", "ns");
	pi_json_open(&trace->json, "traceEvents", '[');
}

static uint64_t tid_of(struct pi_trace_events *trace, struct pi_track track)
{
	struct pi_sum *sum = pi_tally_add(&trace->tracks, &track, sizeof(track), 0);

	trace->failed |= !sum;
	if (sum && sum->value == 0)
		sum->value = track.kind == PI_TRACK_THREAD
				     ? track.id
				     : FIRST_INVENTED_TID + trace->tracks.sums.count;
	return sum ? sum->value : 0;
}

void pi_trace_time(struct pi_trace_events *trace, const char *key, uint64_t ns)
{
	fprintf(trace->json.out, ",\"%s\":%" PRIu64 ".%03u", key, ns / 1000, (unsigned)(ns % 1000));
}

void pi_trace_key(struct pi_trace_events *trace, const char *key)
{
	pi_json_string(&trace->json, NULL, key);
	fputc(':', trace->json.out);
	trace->json.needs_comma = false;
}

static void open_event(struct pi_trace_events *trace, const char *phase, const char *name,
		       uint32_t pid, uint64_t tid)
{
	fputs(trace->json.needs_comma ? ",\n" : "\n", trace->json.out);
	trace->json.needs_comma = false;
	pi_json_open(&trace->json, NULL, '{');
	pi_json_string(&trace->json, "ph", phase);
	pi_json_string(&trace->json, "name", name);
	pi_json_number(&trace->json, "pid", pid);
	pi_json_number(&trace->json, "tid", tid);
}

void pi_trace_open(struct pi_trace_events *trace, const char *phase, const char *category,
		   const char *name, struct pi_track track, uint64_t time_ns)
{
	trace->count++;
	open_event(trace, phase, *name ? name : "[unnamed]", track.pid, tid_of(trace, track));
	pi_json_string(&trace->json, "cat", *category ? category : PI_ITT_EVENT);
	pi_trace_time(trace, "ts", pi_since_start(trace->summary, time_ns));
}

void pi_trace_close(struct pi_trace_events *trace)
{
	pi_json_close(&trace->json, '}');
}

static void write_name(struct pi_trace_events *trace, const char *what, uint32_t pid, uint64_t tid,
		       const char *name)
{
	open_event(trace, "M", what, pid, tid);
	pi_json_open(&trace->json, "args", '{');
	pi_json_string(&trace->json, "name", name);
	pi_json_close(&trace->json, '}');
	pi_trace_close(trace);
}

void pi_trace_end(struct pi_trace_events *trace)
{
	struct pi_map named = { 0 };

	for (size_t i = 0; i < trace->tracks.sums.count; i++) {
		const struct pi_track *track = trace->tracks.sums.items[i].key;
		const char *thread =
			pi_thread_name(trace->summary, track->pid, (uint32_t)track->id);
		struct pi_map_slot *process = pi_map_put(&named, pi_thread_key(track->pid, 0));
		char text[300];
		if (process && process->number++ == 0)
			write_name(trace, "process_name", track->pid, 0,
				   pi_process_name(trace->summary, track->pid));
		if (track->kind == PI_TRACK_FIBER)
			snprintf(text, sizeof(text), "virtual thread #%" PRIu64, track->id);
		else
			snprintf(text, sizeof(text), "%.200s %" PRIu64 ": scheduling", thread,
				 track->id);
		write_name(trace, "thread_name", track->pid, trace->tracks.sums.items[i].value,
			   track->kind == PI_TRACK_THREAD ? thread : text);
	}
	pi_map_clear(&named);
	pi_json_close(&trace->json, ']');
	pi_json_close(&trace->json, '}');
	fputc('\n', trace->json.out);
}
