/*
 * Reads any bytes as a recording, and makes each kind of output from it. Most mutations are made
 * to an unpacked column, which is packed again, so that they get past the checksums.
 */
#include <stdio.h>
#include <sys/mman.h>

#include "format/chunk_reader.h"
#include "format/chunk_writer.h"
#include "read/html/html.h"
#include "read/interchange/export.h"
#include "read/views/annotate/annotation.h"
#include "read/views/profile/flat.h"
#include "read/views/profile/report.h"
#include "read/views/profile/tprof.h"
#include "read/views/sched/schedule_table.h"
#include "read/views/summary/dump.h"
#include "read/views/summary/info.h"
#include "read/views/summary/overview.h"
#include "read/views/tasks/task_report.h"

#define COLUMN_GROWTH 64
/* Outputs repeat names, so they may be far larger than a recording. Failing writes end them. */
#define OUTPUT_LIMIT (1 << 18)

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int file_of(const uint8_t *data, size_t size)
{
	int fd = memfd_create("recording", MFD_CLOEXEC);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

static void mutate_column(struct pi_buffer *column)
{
	if (!pi_vector_reserve(column, column->count + COLUMN_GROWTH))
		abort();
	column->count =
		LLVMFuzzerMutate(column->items, column->count, column->count + COLUMN_GROWTH);
}

/* Copies the intact chunks, and mutates some of their columns. */
static void repack(int from, int to, unsigned seed)
{
	struct pi_chunk_reader reader = { .fd = from };
	struct pi_chunk_writer writer = { .fd = to };
	struct pi_chunk chunk;
	struct pi_err err;

	for (int rc; (rc = pi_chunk_read(&reader, &chunk, &err)) > 0 || rc == -EBADMSG;) {
		if (rc < 0)
			continue;
		for (int i = 0; i < PI_COLUMNS; i++)
			pi_put_bytes(&writer.columns, i, chunk.column[i].at, chunk.column[i].left);
		while (rand_r(&seed) % 2)
			mutate_column(&writer.columns.column[rand_r(&seed) % PI_COLUMNS]);
		writer.in_segment &= !chunk.begins_segment;
		if (pi_chunk_write(&writer, &err) < 0)
			abort();
	}
	pi_chunk_reader_clear(&reader);
	pi_chunk_writer_clear(&writer);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	PI_CLEANUP(pi_close) int from = file_of(data, size);
	PI_CLEANUP(pi_close) int to = file_of(data, 0);

	if (seed % 8 != 0)
		repack(from, to, seed);

	ssize_t packed = pread(to, data, max_size, 0);
	return packed > 0 ? (size_t)packed : LLVMFuzzerMutate(data, size, max_size);
}

static void write_flat(FILE *out, struct pi_scan *scan)
{
	struct pi_flat flat = { 0 };
	struct pi_err err;
	uint64_t self = 0;

	if (pi_flat_build(&flat, scan, PI_BY_SELF, &err) == 0) {
		for (size_t i = 0; i < flat.rows.count; i++)
			self += flat.rows.items[i].self;
		if (self != scan->total)
			abort();
		pi_print_overview(out, scan, PI_OVERVIEW_FILE);
		pi_write_info_json(out, scan);
		pi_print_flat(out, scan, &flat, 10, false);
		pi_print_schedule(out, scan, 10);
	}
	pi_flat_clear(&flat);
}

static void write_trees(FILE *out, struct pi_scan *scan)
{
	struct pi_tree tree = { 0 }, callers = { 0 };
	struct pi_pruned_tree pruned = { 0 };
	struct pi_labels *labels = &scan->labels;
	struct pi_err err;

	if (pi_tree_build(&tree, scan, &err) == 0 &&
	    pi_write_collapsed(out, scan, &tree, &err) == 0 && labels->all.count > 1 &&
	    pi_tree_build_callers(&callers, &tree, labels,
				  labels->all.items[labels->all.count / 2].name, &err) == 0 &&
	    pi_pruned_tree_build(&pruned, &callers, labels,
				 (struct pi_pruned_tree_rules){ .max_depth = 50 }, &err) == 0)
		pi_print_pruned_tree(out, scan, &callers, &pruned, true);
	free(pruned.branches);
	pi_tree_clear(&callers);
	pi_tree_clear(&tree);
}

static void write_tprof(FILE *out, struct pi_scan *scan)
{
	struct pi_tprof tprof = { 0 };
	struct pi_err err;

	if (pi_tprof_build(&tprof, scan, &err) == 0 && scan->samples > 0 &&
	    pi_print_tprof(out, scan, &tprof, 0, &err) < 0)
		abort();
	pi_tprof_clear(&tprof);
}

static void write_annotation(FILE *out, struct pi_scan *scan)
{
	/* No file that the input names is opened. */
	struct pi_annotation annotation = { .scan = scan, .binary_path = "" };
	struct pi_err err;

	if (pi_annotation_build(&annotation, scan->query.detail.tiers ? "total" : "price", &err) ==
		    0 &&
	    annotation.name &&
	    pi_print_annotation(out, &annotation, scan->query.grouping, &err) < 0)
		abort();
	pi_annotation_clear(&annotation);
}

static void write_tasks(FILE *out, struct pi_scan *scan)
{
	struct pi_task_report report = { .scan = scan };
	struct pi_err err;

	scan->observer = (struct pi_observer){ pi_task_report_observe, &report };
	if (pi_scan_summarize(scan, &err) == 0 && pi_task_report_finish(&report))
		pi_print_tasks(out, &report, 10);
	pi_task_report_clear(&report);
}

static void write_chrome(FILE *out, struct pi_scan *scan)
{
	struct pi_err err;

	scan->query =
		(struct pi_query){ .from_ns = scan->query.from_ns, .tasks = scan->query.tasks };
	if (pi_write_chrome(out, scan, &err) < 0)
		fputs(err.msg, out);
}

static void write_dump(FILE *out, struct pi_scan *scan)
{
	struct pi_err err;

	if (pi_write_dump(out, scan, scan->query.detail.lines, &err) < 0)
		fputs(err.msg, out);
}

static void write_export(FILE *out, struct pi_scan *scan)
{
	static int (*const exports[])(FILE *, struct pi_scan *, struct pi_err *) = {
		pi_write_html, pi_write_pprof, pi_write_speedscope, pi_write_perfetto, pi_write_jfr
	};
	size_t choice = (size_t)lseek(scan->fd, 0, SEEK_END) % 7 % PI_COUNT(exports);
	struct pi_err err;

	/* JFR repeats a sample by its weight, in memory, so a few bytes could ask for 2 GB. */
	lseek(scan->fd, 0, SEEK_SET);
	if (pi_scan_summarize(scan, &err) < 0 || scan->summary.counts.samples > OUTPUT_LIMIT)
		return;

	PI_CLEANUP(pi_scan_free) struct pi_scan *again = pi_scan_again(scan, &scan->query);
	if (exports[choice] == pi_write_jfr)
		again->query.metric = PI_METRIC_SAMPLES;
	if (exports[choice](out, again, &err) < 0)
		fputs(err.msg, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const writers[])(FILE *, struct pi_scan *) = { write_tasks, write_chrome,
								     write_flat,  write_trees,
								     write_tprof, write_annotation,
								     write_dump,  write_export };
	static char output[OUTPUT_LIMIT];
	PI_CLEANUP(pi_close) int fd = file_of(data, size);
	struct pi_query query = {
		.metric = size & 1 ? PI_METRIC_NS : PI_METRIC_SAMPLES,
		.event = (const char *[]){ NULL, NULL, NULL, "wall", "sched" }[size % 5],
		.from_ns = size & 2,
		.to_ns = (size & 32) << 24,
		.tasks = { .only_slow = size % 7 == 0, .percentile = size & 64 },
		.stacks_optional = true,
		.grouping = size % 3,
		.detail = { .modules = size & 4, .lines = size & 8, .tiers = size & 16 },
	};

	for (size_t i = 0; i < PI_COUNT(writers); i++) {
		PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &query);
		FILE *out = fmemopen(output, sizeof(output), "w");
		lseek(fd, 0, SEEK_SET);
		writers[i](out, scan);
		fclose(out);
	}
	return 0;
}
