#include "../format/recording.h"

#include "read/query/lookup.h"
#include "read/views/profile/flat.h"
#include "read/views/profile/pruned_tree.h"

#define FUNCTIONS 6 /* named a to f */
#define THREADS 3
#define DEEPEST 12
#define SAMPLES 3000

struct expectation {
	uint64_t self[THREADS][FUNCTIONS], total[THREADS][FUNCTIONS];
	uint64_t broken, all;
};

/* So few functions give much recursion. The sums are of event 0 in [from, to) only. */
static int record_randomly(uint64_t random, int from, int to, struct expectation *expected)
{
	struct recording recording = begin_recording();
	char stacks[THREADS][2 * DEEPEST + 1] = { "a ", "a ", "a " };

	add(&recording, (struct pi_record){ .type = PI_RECORD_EVENT,
					    .event = { .id = 1, .interval = 1, .name = "other" } });
	for (int i = 0; i < SAMPLES; i++) {
		uint32_t thread = random_below(&random, THREADS);
		char *stack = stacks[thread];
		size_t length = 2 * random_below(&random, strlen(stack) / 2 + 1);
		for (size_t end = 2 + 2 * random_below(&random, DEEPEST); length < end; length += 2)
			memcpy(stack + length,
			       (char[]){ 'a' + random_below(&random, FUNCTIONS), ' ' }, 2);
		stack[length] = '\0';

		struct pi_sample_record sample = { .event = random_below(&random, 4) == 0,
						   .weight = 1 + random_below(&random, 3),
						   .status = random_below(&random, 8)
								     ? PI_STACK_WHOLE
								     : PI_STACK_BROKEN };
		add_stack(&recording, thread + 1, stack, sample);
		if (i % 1000 == 999)
			pi_writer_switch_names(recording.writer, recording.names);
		if (sample.event != 0 || i < from || i >= to)
			continue;
		expected->all += sample.weight;
		expected->broken += sample.status == PI_STACK_BROKEN ? sample.weight : 0;
		expected->self[thread][stack[length - 2] - 'a'] += sample.weight;
		for (int f = 0; f < FUNCTIONS; f++)
			expected->total[thread][f] += strchr(stack, 'a' + f) ? sample.weight : 0;
	}
	return end_recording(&recording);
}

static uint64_t of_all_threads(uint64_t values[THREADS][FUNCTIONS], int function)
{
	uint64_t sum = 0;

	for (int thread = 0; thread < THREADS; thread++)
		sum += values[thread][function];
	return sum;
}

static const char *text_of(const struct pi_scan *scan, uint32_t label)
{
	return pi_label(&scan->labels, label)->text;
}

static void the_flat_profile_agrees_with_counting_each_stack(void **state)
{
	struct expectation expected = { 0 };
	PI_CLEANUP(pi_close) int fd = record_randomly(1, 500, 2500, &expected);
	struct pi_query query = { .from_ns = 500 * PI_MS, .to_ns = 2500 * PI_MS };
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &query);
	struct pi_flat flat = { 0 };
	struct pi_err err;

	assert_int_equal(pi_flat_build(&flat, scan, PI_BY_SELF, &err), 0);
	assert_int_equal(scan->total, expected.all);
	assert_int_equal(flat.rows.count, FUNCTIONS + 1);
	for (const struct pi_row *row = flat.rows.items; row < flat.rows.items + FUNCTIONS; row++) {
		int function = text_of(scan, row->label)[0] - 'a';
		assert_int_equal(row->self, of_all_threads(expected.self, function));
		assert_int_equal(row->total, of_all_threads(expected.total, function));
		assert_true(row->self >= row[1].self);
	}
	assert_string_equal(text_of(scan, flat.rows.items[FUNCTIONS].label), "[broken]");
	assert_int_equal(flat.rows.items[FUNCTIONS].total, expected.broken);
	pi_flat_clear(&flat);
}

static void each_thread_has_its_own_rows(void **state)
{
	struct expectation expected = { 0 };
	PI_CLEANUP(pi_close) int fd = record_randomly(2, 0, SAMPLES, &expected);
	struct pi_query query = { .grouping = PI_GROUP_THREADS, .metric = PI_METRIC_NS };
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &query);
	struct pi_flat flat = { 0 };
	struct pi_err err;

	assert_int_equal(pi_flat_build(&flat, scan, PI_BY_TOTAL, &err), 0);
	assert_int_equal(flat.rows.count, THREADS * (FUNCTIONS + 2));
	for (int i = 0; i < THREADS; i++) {
		const struct pi_row *own = flat.rows.items + i * (FUNCTIONS + 2);
		int thread = text_of(scan, own->label)[strlen("[tid=")] - '1';
		for (const struct pi_row *row = own + 1; row <= own + FUNCTIONS; row++) {
			int function = text_of(scan, row->label)[0] - 'a';
			assert_int_equal(row->group, own->label);
			assert_int_equal(row->self, expected.self[thread][function] * PI_MS);
			assert_int_equal(row->total, expected.total[thread][function] * PI_MS);
		}
	}
	pi_flat_clear(&flat);
}

static void callers_count_a_recursion_once(void **state)
{
	struct expectation expected = { 0 };
	PI_CLEANUP(pi_close) int fd = record_randomly(3, 0, SAMPLES, &expected);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	struct pi_tree tree = { 0 }, callers = { 0 };
	struct pi_err err;
	const char *name;

	assert_int_equal(pi_tree_build(&tree, scan, &err), 0);
	assert_int_equal(pi_lookup_name(&scan->labels, "C", &name, &err), 0);
	assert_int_equal(pi_tree_build_callers(&callers, &tree, &scan->labels, name, &err), 0);

	PI_CLEANUP(free) uint64_t *totals = pi_tree_totals(&callers);
	assert_int_equal(totals[0], of_all_threads(expected.total, 'c' - 'a'));
	pi_tree_clear(&callers);
	pi_tree_clear(&tree);
}

/* Gives the branch after its subtree. */
static size_t check_subtree(const struct pi_scan *scan, const struct pi_tree *tree,
			    const struct pi_pruned_tree *pruned, size_t at)
{
	const struct pi_branch *branch = &pruned->branches[at++];
	uint64_t sum = tree->nodes.items[branch->node].self;
	const char *previous = "";

	while (at < pruned->count && pruned->branches[at].depth > branch->depth) {
		const struct pi_node *child = &tree->nodes.items[pruned->branches[at].node];
		assert_int_equal(child->parent, branch->node);
		assert_true(strcmp(previous, text_of(scan, child->label)) < 0);
		previous = text_of(scan, child->label);
		sum += pruned->branches[at].total;
		at = check_subtree(scan, tree, pruned, at);
	}
	assert_int_equal(sum, branch->total);
	return at;
}

static void an_outline_lists_each_path_once_below_its_parent(void **state)
{
	struct expectation expected = { 0 };
	PI_CLEANUP(pi_close) int fd = record_randomly(4, 0, SAMPLES, &expected);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	struct pi_pruned_tree_rules rules = { .by_name = true };
	struct pi_tree tree = { 0 };
	struct pi_pruned_tree pruned;
	struct pi_err err;

	assert_int_equal(pi_tree_build(&tree, scan, &err), 0);
	assert_int_equal(pi_pruned_tree_build(&pruned, &tree, &scan->labels, rules, &err), 0);
	assert_int_equal(pruned.branches[0].total, expected.all);
	assert_int_equal(check_subtree(scan, &tree, &pruned, 0), tree.nodes.count);
	free(pruned.branches);
	pi_tree_clear(&tree);
}

static void a_budget_drops_the_smallest_and_only_small_ones(void **state)
{
	struct recording recording = begin_recording();
	struct pi_tree tree = { 0 };
	struct pi_pruned_tree pruned;
	struct pi_err err;

	add_stack(&recording, 1, "main large", (struct pi_sample_record){ .weight = 1000000 });
	add_stack(&recording, 1, "main small", (struct pi_sample_record){ .weight = 50 });
	add_stack(&recording, 1, "main tiny tinier", (struct pi_sample_record){ .weight = 1 });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	assert_int_equal(pi_tree_build(&tree, scan, &err), 0);

	const size_t left_by_budget[] = { 6, 3, 3, 3, 4, 4, 6 };
	for (size_t budget = 0; budget < PI_COUNT(left_by_budget); budget++) {
		struct pi_pruned_tree_rules rules = { .budget = budget };
		assert_int_equal(pi_pruned_tree_build(&pruned, &tree, &scan->labels, rules, &err),
				 0);
		assert_int_equal(pruned.count, left_by_budget[budget]);
		assert_int_equal(pruned.branches[1].total, 1000051);
		free(pruned.branches);
	}
	pi_tree_clear(&tree);
}

static void a_renamed_thread_is_selected_by_its_name_at_the_time(void **state)
{
	struct recording recording = begin_recording();
	struct pi_query query = { .threads = { { "WORK*" }, 1 } };
	struct pi_path path;
	struct pi_err err;

	name_thread(&recording, 1, "java");
	add_stack(&recording, 1, "run wait", (struct pi_sample_record){ .weight = 1 });
	name_thread(&recording, 1, "worker-1");
	add_stack(&recording, 1, "run work", (struct pi_sample_record){ .weight = 2 });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &query);
	assert_int_equal(pi_scan_next(scan, &path, &err), 1);
	assert_int_equal(path.kept, 0);
	assert_string_equal(text_of(scan, path.labels[0]), "run");
	assert_int_equal(pi_scan_next(scan, &path, &err), 0);
	assert_int_equal(scan->total, 2);
}

static void a_stack_without_frames_still_counts(void **state)
{
	static const char *const markers[] = { "[unknown]", "[truncated]", "[broken]", "[broken]" };
	struct recording recording = begin_recording();
	struct pi_path path;
	struct pi_err err;

	/* The last status is one from a later release. */
	for (size_t status = 0; status < PI_COUNT(markers); status++)
		add_stack(&recording, 1, "",
			  (struct pi_sample_record){ .weight = 1, .status = status });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	for (size_t status = 0; status < PI_COUNT(markers); status++) {
		assert_int_equal(pi_scan_next(scan, &path, &err), 1);
		assert_int_equal(path.depth, 1);
		assert_string_equal(text_of(scan, path.labels[0]), markers[status]);
	}
}

static void totals_that_would_wrap_are_refused(void **state)
{
	struct recording recording = begin_recording();
	struct pi_err err;

	add(&recording, (struct pi_record){ .type = PI_RECORD_LOST, .lost.weight = UINT64_MAX });
	add_stack(&recording, 1, "main", (struct pi_sample_record){ .weight = 1 });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	assert_int_equal(pi_scan_summarize(scan, &err), -EOVERFLOW);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_flat_profile_agrees_with_counting_each_stack),
		cmocka_unit_test(each_thread_has_its_own_rows),
		cmocka_unit_test(callers_count_a_recursion_once),
		cmocka_unit_test(an_outline_lists_each_path_once_below_its_parent),
		cmocka_unit_test(a_budget_drops_the_smallest_and_only_small_ones),
		cmocka_unit_test(a_renamed_thread_is_selected_by_its_name_at_the_time),
		cmocka_unit_test(a_stack_without_frames_still_counts),
		cmocka_unit_test(totals_that_would_wrap_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
