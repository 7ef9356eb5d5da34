/* Speedscope's JSON, with a profile for each thread. */
#include "read/interchange/export.h"

#include <inttypes.h>

#include "read/interchange/size_limit.h"
#include "read/query/samples.h"
#include "read/text/json.h"

struct writer {
	struct pi_json json;
	const struct pi_scan *scan;
	const struct pi_samples *samples;
	PI_VECTOR(uint32_t) stack; /* labels, leaf first */
};

static const char *unit_of(const struct pi_scan *scan)
{
	if (scan->query.metric == PI_METRIC_NS)
		return "nanoseconds";
	return scan->query.metric == PI_METRIC_BYTES ? "bytes" : "none";
}

static bool put_stack(struct writer *writer, uint32_t node)
{
	const struct pi_node *nodes = writer->samples->tree.nodes.items;

	for (writer->stack.count = 0; node != 0; node = nodes[node].parent)
		if (!pi_vector_push(&writer->stack, nodes[node].label))
			return false;
	pi_json_open(&writer->json, NULL, '[');
	for (size_t i = writer->stack.count; i-- > 0;)
		pi_json_number(&writer->json, NULL, writer->stack.items[i] - 1);
	pi_json_close(&writer->json, ']');
	return true;
}

static bool put_name(struct writer *writer, uint32_t thread)
{
	struct pi_thread_id id = writer->samples->threads->ids.items[thread];
	const char *name = pi_thread_name(&writer->scan->summary, id.pid, id.tid);
	char *text;

	if (asprintf(&text, "%s%stid=%" PRIu32, name, *name ? " " : "", id.tid) < 0)
		return false;
	const char *process = pi_process_name(&writer->scan->summary, id.pid);
	pi_json_string(&writer->json, "name", id.tid ? text : *process ? process : "all");
	free(text);
	return true;
}

/* Neighbours with the same stack become one. Sets their total. */
static bool put_thread(struct writer *writer, const struct pi_sample *first,
		       const struct pi_sample *end, uint64_t *total)
{
	struct pi_json *json = &writer->json;
	uint64_t run = 0;

	pi_json_open(json, NULL, '{');
	pi_json_string(json, "type", "sampled");
	if (!put_name(writer, first->thread))
		return false;
	pi_json_string(json, "unit", unit_of(writer->scan));
	pi_json_open(json, "samples", '[');
	for (const struct pi_sample *at = first; at < end && !ferror_unlocked(json->out); at++)
		if ((at + 1 == end || at[1].node != at->node) && !put_stack(writer, at->node))
			return false;
	pi_json_close(json, ']');
	pi_json_open(json, "weights", '[');
	for (const struct pi_sample *at = first; at < end; at++) {
		run += at->value;
		*total += at->value;
		if (at + 1 == end || at[1].node != at->node) {
			pi_json_number(json, NULL, run);
			run = 0;
		}
	}
	pi_json_close(json, ']');
	pi_json_number(json, "startValue", 0);
	pi_json_number(json, "endValue", *total);
	pi_json_close(json, '}');
	return true;
}

static bool put_profiles(struct writer *writer)
{
	const struct pi_sample *all = writer->samples->all.items;
	size_t count = writer->samples->all.count;
	uint64_t greatest = 0, busiest = 0;

	pi_json_open(&writer->json, "profiles", '[');
	for (size_t first = 0, end = 0, index = 0; first < count; first = end, index++) {
		uint64_t total = 0;
		while (end < count && all[end].thread == all[first].thread)
			end++;
		if (!put_thread(writer, all + first, all + end, &total))
			return false;
		busiest = total > greatest ? index : busiest;
		greatest = PI_MAX(greatest, total);
	}
	pi_json_close(&writer->json, ']');
	pi_json_number(&writer->json, "activeProfileIndex", busiest);
	return true;
}

static void put_frames(struct pi_json *json, const struct pi_labels *labels)
{
	pi_json_open(json, "shared", '{');
	pi_json_open(json, "frames", '[');
	for (uint32_t i = 1; i < labels->all.count; i++) {
		pi_json_open(json, NULL, '{');
		pi_json_string(json, "name", pi_label(labels, i)->text);
		if (*pi_label(labels, i)->module)
			pi_json_string(json, "file", pi_label(labels, i)->module);
		pi_json_close(json, '}');
	}
	pi_json_close(json, ']');
	pi_json_close(json, '}');
}

/* The bytes of a frame's number and its comma. */
static uint64_t frame_size(const void *context, uint32_t label)
{
	uint64_t size = 2;

	(void)context;
	for (label--; label >= 10; label /= 10)
		size++;
	return size;
}

static int check_size(const struct pi_scan *scan, const struct pi_samples *samples,
		      struct pi_err *err)
{
	PI_CLEANUP(free) uint64_t *sizes = pi_stack_sizes(&samples->tree, frame_size, NULL);
	const struct pi_sample *all = samples->all.items;
	double bytes = 0;

	if (!sizes)
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t i = 0; i < samples->all.count; i++)
		if (i == 0 || all[i].node != all[i - 1].node || all[i].thread != all[i - 1].thread)
			bytes += (double)sizes[all[i].node];
	return pi_check_export_size(scan, bytes, err);
}

int pi_write_speedscope(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_threads threads = { 0 };
	struct pi_samples samples = { .threads = &threads };
	struct writer writer = { .json.out = out, .scan = scan, .samples = &samples };
	int rc = pi_samples_build(&samples, scan, err) ?: check_size(scan, &samples, err);

	if (rc == 0) {
		const char *command = scan->summary.session.command;
		pi_json_open(&writer.json, NULL, '{');
		pi_json_string(&writer.json, "$schema",
			       "https://www.speedscope.app/file-format-schema.json");
		pi_json_string(&writer.json, "exporter", "pinspect " PI_VERSION);
		pi_json_string(&writer.json, "name", command && *command ? command : "profile");
		put_frames(&writer.json, &scan->labels);
		if (!put_profiles(&writer))
			rc = pi_fail(err, ENOMEM, "out of memory");
		pi_json_close(&writer.json, '}');
		fputc('\n', out);
	}
	free(writer.stack.items);
	pi_samples_clear(&samples);
	pi_threads_clear(&threads);
	return rc;
}
