#include "agent/jprof/probes/calibration.h"

#include "agent/jprof/probes/probes.h"
#include "agent/jprof/probes/stream.h"
#include "calltree/jprof/playback.h"

/* The time-stamp counter may advance in steps as long as a probe, so only the mean of a batch says
 * anything. The median of a round of batches is then free of interrupts. The cheapest round is free
 * of the JIT's warm-up, and of the spells in which a neighbour on the core doubles the cost. */
#define BATCH 500
#define BATCHES 25
#define ROUNDS 16

_Static_assert(2 * (BATCH + 2) * PI_LONGEST_EVENT < PI_LARGEST_BLOCK, "a batch fits a block");

enum {
	INNER,
	OUTER,
	SIDES
};

static struct pi_probe_cost loaded[PI_SOURCES], measured[PI_SOURCES];

int pi_calibration_open(struct pi_err *err)
{
	const struct pi_jprof_options *options = pi_jprof.options;
	struct pi_call_setup *setup = &pi_collection.setup;

	memset(loaded, 0, sizeof(loaded));
	memset(measured, 0, sizeof(measured));

	int rc = pi_jprof_load_costs(options, loaded, err);
	memcpy(setup->costs, loaded, sizeof(loaded));
	for (int i = 0; i < PI_SOURCES && rc == 0 && options->usestats; i++)
		if (setup->sources >> i & 1 && !loaded[i].calls)
			rc = pi_fail(err, ENODATA,
				     "%s lacks the cost of these metrics; gather it with CALSTATS=",
				     options->usestats);
	return rc;
}

/* By the place of a source among those in use. */
static void take_sums(struct pi_call_state *gauge, uint64_t sums[SIDES][PI_SOURCES])
{
	size_t count = (size_t)__builtin_popcount(pi_collection.setup.sources);
	const uint32_t nodes[SIDES] = { gauge->folded, gauge->thread.tree.root };
	struct pi_cursor in = pi_cursor(pi_collection.space.base + gauge->block, gauge->used);

	memset(sums, 0, sizeof(uint64_t[SIDES][PI_SOURCES]));
	for (int side = 0; side < SIDES && !pi_collection.streams; side++) {
		uint64_t *values = pi_call_node(&pi_collection.space, nodes[side])->values;
		memcpy(sums[side], values, count * sizeof(*values));
		memset(values, 0, count * sizeof(*values));
	}
	while (in.left > 0) {
		uint64_t kind = pi_cursor_varint(&in) & ((1u << PI_CALL_KIND_BITS) - 1);
		for (size_t i = 0; i < count; i++) {
			uint64_t amount = pi_cursor_varint(&in);
			if (kind != PI_CALL_SKIP)
				sums[kind == PI_CALL_ENTER ? OUTER : INNER][i] += amount;
		}
	}
	gauge->used = 0;
}

static int ascending(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

static double median_cost(uint64_t sums[BATCHES])
{
	qsort(sums, BATCHES, sizeof(*sums), ascending);

	uint64_t median = sums[BATCHES / 2];
	return (double)median / BATCH;
}

static bool measure(JNIEnv *jni, struct pi_call_state *gauge,
		    uint64_t kept[SIDES][PI_SOURCES][BATCHES])
{
	uint64_t sums[SIDES][PI_SOURCES];

	for (int batch = 0; batch < BATCHES; batch++) {
		pi_probe_resume();
		if (!pi_probes_exercise(jni, PI_METHOD_FOLDED, BATCH))
			return false;
		take_sums(gauge, sums);
		for (int side = 0; side < SIDES; side++)
			for (int i = 0; i < PI_SOURCES; i++)
				kept[side][i][batch] = sums[side][i];
	}
	return true;
}

/* Within a run the cheapest round counts. Runs are averaged. */
static void improve(int source, struct pi_probe_cost fresh)
{
	struct pi_probe_cost *best = &measured[source], old = loaded[source];

	if (!best->calls || fresh.inner + fresh.outer < best->inner + best->outer)
		*best = fresh;

	uint64_t calls = old.calls + best->calls;
	double share = (double)best->calls / (double)calls;
	pi_collection.setup.costs[source] =
		(struct pi_probe_cost){ old.inner + share * (best->inner - old.inner),
					old.outer + share * (best->outer - old.outer), calls };
}

static void take_round(uint64_t kept[SIDES][PI_SOURCES][BATCHES])
{
	for (int source = 0, place = 0; source < PI_SOURCES; source++) {
		if (!(pi_collection.setup.sources >> source & 1))
			continue;
		improve(source,
			(struct pi_probe_cost){ median_cost(kept[INNER][place]),
						median_cost(kept[OUTER][place]), BATCHES * BATCH });
		place++;
	}
}

void pi_calibrate(JNIEnv *jni)
{
	uint64_t kept[SIDES][PI_SOURCES][BATCHES];

	if (pi_collection.setup.metrics.count == 0 || pi_jprof.options->usestats)
		return;

	struct pi_call_state *gauge = pi_gauge_begin(jni);
	if (!gauge)
		return;

	for (int round = 0; round < ROUNDS && measure(jni, gauge, kept); round++)
		take_round(kept);
	pi_gauge_end(gauge);
}

int pi_calibration_store(struct pi_err *err)
{
	const char *path = pi_jprof.options->calstats;
	struct pi_jprof_log file;
	char text[PI_COSTS_TEXT_SIZE];

	if (!path)
		return 0;
	/* Several JVMs may share the file, and none may read half of it. */
	if (snprintf(file.path, sizeof(file.path), "%s.%d", path, getpid()) >=
	    (int)sizeof(file.path))
		return pi_fail(err, ENAMETOOLONG, "the path of CALSTATS is too long");
	if (!(file.out = fopen(file.path, "we")))
		return pi_fail(err, errno, "cannot write %s: %m", path);
	pi_probe_costs_format(pi_collection.setup.costs, text);
	fprintf(file.out,
		"# Source; what 1000 calls' probes add inside the method, and in its caller; calls "
		"measured\n%s",
		text);

	int rc = pi_jprof_log_close(&file, err);
	if (rc == 0 && rename(file.path, path) < 0)
		rc = pi_fail(err, errno, "cannot write %s: %m", path);
	if (rc < 0)
		unlink(file.path);
	return rc;
}
