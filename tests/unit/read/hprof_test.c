/* Dumps of random graphs, checked against the definitions; and dumps that are cut or damaged. */
#include <sys/mman.h>

#include "../scratch.h"
#include "read/heap/analysis.h"

#define MOST_NODES 40
#define EDGES 3
#define NONE (-1)

enum name {
	NODE = 1,
	ARRAY,
	FIELD
};

/* Odd nodes are arrays. */
struct model {
	int count, roots;
	int edges[MOST_NODES][EDGES];
	uint64_t ids[MOST_NODES];
};

struct dump {
	uint8_t bytes[8192];
	size_t size, id_size;
};

static void put(struct dump *dump, uint64_t value, size_t size)
{
	while (size-- > 0)
		dump->bytes[dump->size++] = size < 8 ? (uint8_t)(value >> 8 * size) : 0;
}

static void put_id(struct dump *dump, uint64_t id)
{
	put(dump, id, dump->id_size);
}

static void put_bytes(struct dump *dump, const char *text, size_t size)
{
	memcpy(dump->bytes + dump->size, text, size);
	dump->size += size;
}

static void begin_record(struct dump *dump, int tag, size_t size)
{
	put(dump, tag, 1);
	put(dump, size, 8);
}

static void put_names(struct dump *dump)
{
	static const char *const names[] = { [NODE] = "Node", "[LNode;", "next" };

	for (int name = NODE; name <= FIELD; name++) {
		begin_record(dump, 1, dump->id_size + strlen(names[name]));
		put_id(dump, name);
		put_bytes(dump, names[name], strlen(names[name]));
	}
	for (int class = NODE; class <= ARRAY; class ++) {
		begin_record(dump, 2, 8 + 2 * dump->id_size);
		put(dump, class, 4);
		put_id(dump, class);
		put(dump, class, 4 + dump->id_size);
	}
}

static void put_class(struct dump *dump, enum name class, int fields)
{
	put(dump, 0x20, 1);
	put_id(dump, class);
	put(dump, fields, 4 + 6 * dump->id_size + 4 + 6);
	while (fields-- > 0) {
		put_id(dump, FIELD);
		put(dump, PI_HPROF_REFERENCE, 1);
	}
}

static void put_node(struct dump *dump, const struct model *model, int node)
{
	put(dump, node % 2 ? 0x22 : 0x21, 1);
	put_id(dump, model->ids[node]);
	put(dump, node % 2 ? EDGES : 0, node % 2 ? 8 : 4);
	put_id(dump, node % 2 ? ARRAY : NODE);
	put(dump, EDGES * dump->id_size, node % 2 ? 0 : 4);
	for (const int *edge = model->edges[node]; edge < model->edges[node] + EDGES; edge++)
		put_id(dump, *edge == NONE ? 0 : model->ids[*edge]);
}

static struct dump dump_of(const struct model *model, size_t id_size)
{
	struct dump dump = { .id_size = id_size };

	put_bytes(&dump, "JAVA PROFILE 1.0.2", sizeof("JAVA PROFILE 1.0.2"));
	put(&dump, id_size, 4);
	put(&dump, 0, 8);
	put_names(&dump);

	size_t head = dump.size;
	begin_record(&dump, 0x1c, 0);
	for (int node = 0; node < model->count; node++)
		put_node(&dump, model, node);
	put_class(&dump, NODE, EDGES);
	put_class(&dump, ARRAY, 0);
	for (int node = 0; node < model->roots; node++) {
		put(&dump, 0xff, 1);
		put_id(&dump, model->ids[node]);
	}

	size_t end = dump.size;
	dump.size = head;
	begin_record(&dump, 0x1c, end - head - 9);
	dump.size = end;
	begin_record(&dump, 0x2c, 0);
	return dump;
}

static struct model random_model(int count)
{
	struct model model = { count, 1 + (int)(next_random() % 2), .ids = { 0 } };
	uint64_t sparseness = next_random() % 4;

	for (int node = 0; node < count; node++) {
		/* In no order, near and far apart, and not all aligned. */
		model.ids[node] = (next_random() % 4 * 1000 + 1) * 1024 + 12 * node;
		for (int i = 0; i < EDGES; i++)
			model.edges[node][i] = next_random() % 5 < sparseness
						       ? NONE
						       : (int)(next_random() % count);
	}
	return model;
}

/* Gives how many nodes can be reached, and each one's distance from the roots or NONE. */
static int reach(const struct model *model, int without, int *distance)
{
	int queue[MOST_NODES], tail = 0;

	for (int node = 0; node < model->count; node++) {
		distance[node] = node < model->roots && node != without ? 0 : NONE;
		if (distance[node] == 0)
			queue[tail++] = node;
	}
	for (int head = 0; head < tail; head++)
		for (int i = 0; i < EDGES; i++) {
			int to = model->edges[queue[head]][i];
			if (to == NONE || to == without || distance[to] != NONE)
				continue;
			distance[to] = distance[queue[head]] + 1;
			queue[tail++] = to;
		}
	return tail;
}

static int analyse(const struct dump *dump, uint64_t id, struct pi_heap_analysis *analysis,
		   struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = memfd_create("dump", MFD_CLOEXEC);

	assert_int_equal(write(fd, dump->bytes, dump->size), dump->size);
	pi_heap_analysis_clear(analysis);
	return pi_heap_analyse(analysis, fd, &(struct pi_heap_query){ .id = id }, err);
}

static void check_node(const struct model *model, const struct dump *dump, int node)
{
	/* Instances and arrays, with 4-byte and 8-byte ids. */
	static const uint64_t sizes[2][2] = { { 24, 24 }, { 24, 32 } };
	int distance[MOST_NODES], without[MOST_NODES];
	struct pi_heap_analysis analysis = { 0 };
	struct pi_err err;
	uint64_t freed = 0;

	assert_int_equal(analyse(dump, model->ids[node], &analysis, &err), 0);
	assert_int_equal(analysis.reached_count, 2 + reach(model, NONE, distance));
	reach(model, node, without);
	for (int other = 0; other < model->count; other++)
		if (distance[other] != NONE && without[other] == NONE)
			freed += sizes[dump->id_size == 8][other % 2];
	assert_int_equal(analysis.findings.count, distance[node] != NONE);
	if (distance[node] != NONE) {
		const struct pi_heap_finding *finding = analysis.findings.items;
		assert_int_equal(finding->retained, freed);
		assert_int_equal(finding->step_count + finding->steps_left_out, distance[node] + 1);
		assert_int_equal(finding->steps[finding->step_count - 1].id, model->ids[node]);
	}
	pi_heap_analysis_clear(&analysis);
}

static void retained_is_what_would_be_freed_and_paths_are_shortest(void **state)
{
	for (int round = 0; round < 100; round++) {
		struct model model = random_model(2 + (int)(next_random() % (MOST_NODES - 1)));
		struct dump dump = dump_of(&model, round % 2 ? 4 : 8);
		for (int node = 0; node < model.count; node++)
			check_node(&model, &dump, node);
	}
}

static void a_dump_cut_anywhere_says_so(void **state)
{
	struct model model = random_model(4);
	struct dump dump = dump_of(&model, 8);
	struct pi_heap_analysis analysis = { 0 };
	struct pi_err err;

	while (--dump.size > strlen("JAVA PROFILE 1.0.2")) {
		assert_int_equal(analyse(&dump, 0, &analysis, &err), -EBADMSG);
		assert_non_null(strstr(err.msg, "cut short"));
	}
	pi_heap_analysis_clear(&analysis);
}

static void a_damaged_byte_gives_a_message_or_a_sound_result(void **state)
{
	struct model model = random_model(4);
	struct pi_heap_analysis analysis = { 0 };
	int refused = 0;

	for (size_t at = 0; at < dump_of(&model, 8).size; at++) {
		struct dump dump = dump_of(&model, 8);
		struct pi_err err = { "" };
		dump.bytes[at] ^= 1 << next_random() % 8;
		if (analyse(&dump, 0, &analysis, &err) == 0) {
			assert_true(analysis.reached_bytes <= analysis.bytes);
			continue;
		}
		assert_string_not_equal(err.msg, "");
		refused++;
	}
	assert_true(refused > 100);
	pi_heap_analysis_clear(&analysis);
}

/* For the fuzzer: a JVM's dumps are too large to start from. */
static int write_seeds(void)
{
	for (size_t id_size = 4; id_size <= 8; id_size += 4) {
		struct model model = random_model(8);
		struct dump dump = dump_of(&model, id_size);
		FILE *out = fopen(id_size == 4 ? "narrow.hprof" : "wide.hprof", "w");
		if (!out || fwrite(dump.bytes, dump.size, 1, out) != 1 || fclose(out) != 0)
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(retained_is_what_would_be_freed_and_paths_are_shortest),
		cmocka_unit_test(a_dump_cut_anywhere_says_so),
		cmocka_unit_test(a_damaged_byte_gives_a_message_or_a_sound_result),
	};

	if (argc == 2 && strcmp(argv[1], "--write-seeds") == 0)
		return write_seeds();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
