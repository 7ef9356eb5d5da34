/* analysis.h: what a dump comes to. It is small, and does not need the dump's graph. */
#ifndef PI_READ_HEAP_ANALYSIS_H
#define PI_READ_HEAP_ANALYSIS_H

#include "read/heap/dominators.h"

#define PI_HEAP_MOST_FINDINGS 100
#define PI_HEAP_CONTENTS 3
#define PI_HEAP_PATH_STEPS 24

/* The objects of a class. */
struct pi_heap_row {
	const char *name;
	uint64_t count, bytes;
	uint64_t retained; /* by those that no other of the class retains */
	int64_t count_growth, bytes_growth, retained_growth;
};

struct pi_heap_step {
	const char *field; /* of the step before; NULL at the root, and after an array */
	uint32_t index;	   /* after an array */
	uint64_t id;
	const char *name; /* of its class, or of the class that it is */
	bool is_class, is_array;
	uint32_t length;
};

/* An object in which memory gathers, or several of one class that no single object holds. */
struct pi_heap_finding {
	uint32_t object; /* the largest */
	uint64_t count, retained;
	struct pi_heap_row contents[PI_HEAP_CONTENTS];

	/* The shortest path. Of a long one, steps are left out after the first half. */
	struct pi_heap_root root;
	struct pi_heap_step steps[PI_HEAP_PATH_STEPS];
	uint32_t step_count, steps_left_out;

	bool was_found; /* in the earlier dump */
	int64_t growth;
};

struct pi_heap_query {
	const char *class_name; /* findings are its largest instances */
	uint64_t id;		/* the finding is this object */
	struct pi_hprof_place place;
};

struct pi_heap_analysis {
	uint64_t time_ms;
	struct pi_heap_layout layout;
	uint64_t count, bytes, reached_count, reached_bytes;
	PI_VECTOR(struct pi_heap_row) rows;
	PI_VECTOR(struct pi_heap_finding) findings; /* largest first */
	struct pi_arena names;

	bool is_compared;
	int64_t count_growth, bytes_growth;
};

enum pi_heap_order {
	PI_HEAP_BY_BYTES,
	PI_HEAP_BY_COUNT,
	PI_HEAP_BY_RETAINED
};

/* Reads the dump in `fd` into a zeroed analysis. Clear it in any case. */
PI_MUST_CHECK int pi_heap_analyse(struct pi_heap_analysis *analysis, int fd,
				  const struct pi_heap_query *query, struct pi_err *err);
void pi_heap_analysis_clear(struct pi_heap_analysis *analysis);

/* Fills in the growth, and orders the findings by it. `before` must last as long as `after`. */
PI_MUST_CHECK int pi_heap_compare(struct pi_heap_analysis *after,
				  const struct pi_heap_analysis *before, struct pi_err *err);

/* After a comparison, by the growth of that figure. */
void pi_heap_sort_rows(struct pi_heap_analysis *analysis, enum pi_heap_order order);

/* The stages of an analysis. They fail for lack of memory. */
bool pi_heap_find(struct pi_heap_analysis *analysis, const struct pi_heap_graph *graph,
		  const struct pi_dominators *tree, const struct pi_heap_query *query);
bool pi_heap_trace_paths(struct pi_heap_analysis *analysis, const struct pi_heap_graph *graph);

#endif
