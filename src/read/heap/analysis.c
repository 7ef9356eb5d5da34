#include "read/heap/analysis.h"

#include <inttypes.h>

#include "base/hash.h"

/* Walks the tree, and knows at each node how many of each class are above it. */
static bool add_retained(struct pi_heap_row *rows, const struct pi_heap_graph *graph,
			 const struct pi_dominators *tree)
{
	PI_CLEANUP(free) uint32_t *above = calloc(graph->classes.count, sizeof(*above));

	for (uint32_t node = tree->child[0]; node && above;) {
		uint32_t class = graph->objects[tree->object[node]].class;
		if (above[class]++ == 0)
			rows[class].retained += tree->retained[node];
		if (tree->child[node]) {
			node = tree->child[node];
			continue;
		}
		for (bool is_last = true; node && is_last; node = tree->next[node]) {
			above[graph->objects[tree->object[node]].class]--;
			is_last = tree->next[node] < node;
		}
	}
	return above != NULL;
}

static bool count_classes(struct pi_heap_analysis *analysis, const struct pi_heap_graph *graph,
			  const struct pi_dominators *tree)
{
	if (!pi_vector_extend(&analysis->rows, graph->classes.count) ||
	    !add_retained(analysis->rows.items, graph, tree))
		return false;

	struct pi_heap_row *rows = analysis->rows.items;
	for (uint32_t object = 1; object < graph->end; object++) {
		rows[graph->objects[object].class].count++;
		rows[graph->objects[object].class].bytes += pi_heap_size(graph, object);
	}
	analysis->rows.count = 0;
	for (size_t i = 0; i < graph->classes.count; i++) {
		rows[i].name = graph->classes.items[i].name;
		analysis->count += rows[i].count;
		analysis->bytes += rows[i].bytes;
		if (rows[i].count)
			rows[analysis->rows.count++] = rows[i];
	}
	analysis->reached_count = tree->count - 1;
	analysis->reached_bytes = tree->retained[0];
	return true;
}

int pi_heap_analyse(struct pi_heap_analysis *analysis, int fd, const struct pi_heap_query *query,
		    struct pi_err *err)
{
	struct pi_heap_graph graph = { 0 };
	struct pi_dominators tree = { 0 };
	int rc = pi_heap_graph_read(&graph, fd, query->place, err);

	if (rc == 0 && query->id && !pi_numbering_find(&graph.numbering, query->id, &(size_t){ 0 }))
		rc = pi_fail(err, ENOENT, "there is no object at 0x%" PRIx64, query->id);

	bool done = rc == 0 && pi_dominators_build(&tree, &graph) &&
		    count_classes(analysis, &graph, &tree) &&
		    pi_heap_find(analysis, &graph, &tree, query);
	pi_dominators_clear(&tree);
	if (rc == 0 && !(done && pi_heap_trace_paths(analysis, &graph)))
		rc = pi_fail(err, ENOMEM, "out of memory");
	analysis->time_ms = graph.time_ms;
	analysis->layout = graph.layout;
	analysis->names = graph.arena;
	graph.arena = (struct pi_arena){ 0 };
	pi_heap_graph_clear(&graph);
	return rc;
}

void pi_heap_analysis_clear(struct pi_heap_analysis *analysis)
{
	free(analysis->rows.items);
	free(analysis->findings.items);
	pi_arena_clear(&analysis->names);
	*analysis = (struct pi_heap_analysis){ 0 };
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct pi_heap_row *)left)->name,
		      ((const struct pi_heap_row *)right)->name);
}

/* Classes move, so two dumps have only names in common; the classes of one name become one row. */
static void merge_rows(struct pi_heap_analysis *analysis)
{
	struct pi_heap_row *rows = analysis->rows.items;
	size_t kept = 0;

	qsort(rows, analysis->rows.count, sizeof(*rows), by_name);
	for (size_t i = 0; i < analysis->rows.count; i++) {
		if (kept == 0 || by_name(&rows[kept - 1], &rows[i]) != 0) {
			rows[kept++] = rows[i];
			continue;
		}

		struct pi_heap_row *row = &rows[kept - 1];
		row->count += rows[i].count;
		row->bytes += rows[i].bytes;
		row->retained += rows[i].retained;
		row->count_growth += rows[i].count_growth;
		row->bytes_growth += rows[i].bytes_growth;
		row->retained_growth += rows[i].retained_growth;
	}
	analysis->rows.count = kept;
}

static uint64_t hash_text(const char *text, uint64_t hash)
{
	return text ? pi_hash_bytes(text, strlen(text), hash) : hash;
}

/* What stays the same from dump to dump: the classes and fields on the path. */
static uint64_t place_of(const struct pi_heap_finding *finding)
{
	const struct pi_heap_step *last = &finding->steps[finding->step_count - 1];
	uint64_t hash = 0;

	if (finding->count > 1)
		return hash_text(last->name, 1);
	for (const struct pi_heap_step *step = finding->steps; step <= last; step++)
		hash = hash_text(step->name, hash_text(step->field, hash));
	return hash;
}

static int by_growth(const void *left, const void *right)
{
	const struct pi_heap_finding *a = left, *b = right;

	return (a->growth < b->growth) - (a->growth > b->growth);
}

/* Findings at the same place are paired in the order of their sizes. */
static void compare_findings(struct pi_heap_analysis *after, const struct pi_heap_analysis *before)
{
	bool is_paired[PI_HEAP_MOST_FINDINGS] = { false };

	for (size_t i = 0; i < after->findings.count; i++) {
		struct pi_heap_finding *finding = &after->findings.items[i];
		uint64_t place = place_of(finding);
		finding->growth = (int64_t)finding->retained;
		for (size_t j = 0; j < before->findings.count && !finding->was_found; j++) {
			if (is_paired[j] || place_of(&before->findings.items[j]) != place)
				continue;
			is_paired[j] = finding->was_found = true;
			finding->growth -= (int64_t)before->findings.items[j].retained;
		}
	}
	if (after->findings.count > 0)
		qsort(after->findings.items, after->findings.count, sizeof(*after->findings.items),
		      by_growth);
}

int pi_heap_compare(struct pi_heap_analysis *after, const struct pi_heap_analysis *before,
		    struct pi_err *err)
{
	for (size_t i = 0; i < after->rows.count; i++) {
		struct pi_heap_row *row = &after->rows.items[i];
		row->count_growth = (int64_t)row->count;
		row->bytes_growth = (int64_t)row->bytes;
		row->retained_growth = (int64_t)row->retained;
	}
	for (size_t i = 0; i < before->rows.count; i++) {
		const struct pi_heap_row *old = &before->rows.items[i];
		struct pi_heap_row row = { .name = old->name,
					   .count_growth = -(int64_t)old->count,
					   .bytes_growth = -(int64_t)old->bytes,
					   .retained_growth = -(int64_t)old->retained };
		if (!pi_vector_push(&after->rows, row))
			return pi_fail(err, ENOMEM, "out of memory");
	}
	merge_rows(after);
	compare_findings(after, before);
	after->is_compared = true;
	after->count_growth = (int64_t)(after->count - before->count);
	after->bytes_growth = (int64_t)(after->bytes - before->bytes);
	return 0;
}

struct ordering {
	enum pi_heap_order order;
	bool by_growth;
};

static int64_t figure_of(const struct pi_heap_row *row, const struct ordering *ordering)
{
	const uint64_t now[] = { row->bytes, row->count, row->retained };
	const int64_t growth[] = { row->bytes_growth, row->count_growth, row->retained_growth };

	return ordering->by_growth ? growth[ordering->order] : (int64_t)now[ordering->order];
}

static int by_figure(const void *left, const void *right, void *ordering)
{
	int64_t a = figure_of(left, ordering), b = figure_of(right, ordering);

	return (a < b) - (a > b) ?: by_name(left, right);
}

void pi_heap_sort_rows(struct pi_heap_analysis *analysis, enum pi_heap_order order)
{
	qsort_r(analysis->rows.items, analysis->rows.count, sizeof(*analysis->rows.items),
		by_figure, &(struct ordering){ order, analysis->is_compared });
}
