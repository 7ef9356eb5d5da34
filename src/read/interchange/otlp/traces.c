#include "read/interchange/otlp/traces.h"

#include <endian.h>

struct pi_traced_span {
	uint64_t thread, start_ns, end_ns;
	uint64_t id[2];
};

/* A virtual thread's samples have the id of whichever thread carries it. */
static bool add_span(void *context, struct pi_task_span *span)
{
	struct pi_traces *traces = context;

	return (span->id.d3 & 0xff) != PI_HAS_TRACE_ID || span->fiber ||
	       pi_vector_push(
		       &traces->spans,
		       ((struct pi_traced_span){ pi_thread_key(span->pid, span->tid),
						 span->start_ns,
						 span->end_ns,
						 { htobe64(span->id.d1), htobe64(span->id.d2) } }));
}

bool pi_traces_observe(void *context, const struct pi_record *record)
{
	struct pi_traces *traces = context;

	traces->tasks.names = traces->scan->labels.names;
	traces->tasks.on_end = add_span;
	traces->tasks.context = traces;
	return pi_tasks_add(&traces->tasks, record);
}

static int compare(const void *left, const void *right)
{
	const struct pi_traced_span *a = left, *b = right;

	return (a->thread > b->thread) - (a->thread < b->thread)
		       ?: (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

const uint8_t *pi_trace_at(struct pi_traces *traces, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct pi_traced_span *spans = traces->spans.items;
	struct pi_traced_span wanted = { pi_thread_key(pid, tid), .start_ns = time_ns };
	size_t low = 0;

	if (!spans)
		return NULL;
	if (!traces->is_sorted)
		qsort(spans, traces->spans.count, sizeof(*spans), compare);
	traces->is_sorted = true;
	for (size_t high = traces->spans.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (compare(&spans[middle], &wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && spans[low - 1].thread == wanted.thread && time_ns <= spans[low - 1].end_ns
		       ? (const uint8_t *)spans[low - 1].id
		       : NULL;
}

void pi_traces_clear(struct pi_traces *traces)
{
	pi_tasks_clear(&traces->tasks);
	free(traces->spans.items);
}
