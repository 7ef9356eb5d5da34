#include "read/heap/hidden_fields.h"

#define MOST_HIDDEN_BYTES 1024

/* An object that is not in the dump may lie in one gap, and make it too large. */
#define GAPS_THAT_MUST_AGREE 2

bool pi_heap_may_hide_fields(const char *class_name)
{
	static const char *const names[] = {
		"java.lang.ClassLoader",
		"java.lang.InternalError",
		"java.lang.Module",
		"java.lang.StackFrameInfo",
		"java.lang.Thread",
		"java.lang.invoke.CallSite",
		"java.lang.invoke.MemberName",
		"java.lang.invoke.MethodHandleNatives$CallSiteContext",
		"java.lang.invoke.ResolvedMethodName",
		"java.util.concurrent.ConcurrentHashMap$CounterCell",
		"java.util.concurrent.Exchanger$Node",
		"java.util.concurrent.Exchanger$Slot",
		"java.util.concurrent.ForkJoinPool",
		"java.util.concurrent.ForkJoinPool$WorkQueue",
		"java.util.concurrent.SubmissionPublisher$BufferedSubscription",
		"java.util.concurrent.atomic.Striped64$Cell",
	};

	for (size_t i = 0; i < PI_COUNT(names); i++)
		if (strcmp(class_name, names[i]) == 0)
			return true;
	return false;
}

void pi_heap_measure_gap(const struct pi_heap_graph *graph, struct pi_heap_class *class,
			 uint64_t id)
{
	uint64_t most = class->least_gap ?: class->size + MOST_HIDDEN_BYTES;
	size_t near = 0;

	for (uint64_t gap = class->size; gap <= most; gap += graph->layout.alignment) {
		if (!pi_numbering_find(&graph->numbering, id + gap, &near))
			continue;
		class->least_gaps = gap == class->least_gap ? class->least_gaps + 1 : 1;
		class->least_gap = gap;
		return;
	}
}

void pi_heap_add_hidden_fields(struct pi_heap_graph *graph)
{
	for (size_t i = 0; i < graph->classes.count; i++)
		if (graph->classes.items[i].least_gaps >= GAPS_THAT_MUST_AGREE)
			graph->classes.items[i].size = graph->classes.items[i].least_gap;
}
