/* async-profiler's outputs: its text, its collapsed stacks, and our page in place of its own. */
#include "read/interchange/asprof/stacks.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "read/html/html.h"
#include "read/interchange/import.h"
#include "read/text/figures.h"

struct row {
	const uint32_t *names; /* from the root */
	size_t depth;
	uint64_t total, samples;
};

static struct row row_of(const struct pi_asprof_stacks *stacks, size_t index)
{
	const struct pi_sum *sum = &stacks->stacks.sums.items[index];

	return (struct row){ sum->key, sum->size / sizeof(uint32_t), sum->value,
			     stacks->samples.items[index] };
}

static int largest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return (a->total < b->total) - (a->total > b->total)
		       ?: (a->names[0] > b->names[0]) - (a->names[0] < b->names[0]);
}

static size_t limit_of(const char *option, size_t count)
{
	return !option	 ? 0
	       : *option ? PI_MIN(pi_asprof_number(option, PI_ASPROF_BYTES), count)
			 : count;
}

static void print_traces(FILE *out, const struct pi_asprof_stacks *stacks, const struct row *rows,
			 const char *unit)
{
	for (const struct row *row = rows;
	     row < rows + limit_of(stacks->options->traces, stacks->samples.count); row++) {
		fprintf(out, "--- %" PRIu64 " %s (%.2f%%), %" PRIu64 " sample%s\n", row->total,
			unit, pi_percent(row->total, stacks->all_total), row->samples,
			row->samples == 1 ? "" : "s");
		for (size_t i = 0; i < row->depth; i++)
			fprintf(out, "  [%2zu] %s\n", i,
				pi_names_string(stacks->names, row->names[row->depth - 1 - i]));
		fputc('\n', out);
	}
}

/* Turns the rows into those of their last frames. False when memory is out. */
static bool print_flat(FILE *out, const struct pi_asprof_stacks *stacks, struct row *rows,
		       const char *unit)
{
	struct pi_map places = { 0 };

	for (size_t i = 0; i < stacks->samples.count; i++) {
		struct row row = rows[i];
		struct pi_map_slot *slot = pi_map_put(&places, row.names[row.depth - 1]);

		if (!slot) {
			pi_map_clear(&places);
			return false;
		}
		if (!slot->pointer)
			*(struct row *)(slot->pointer = &rows[places.count - 1]) =
				(struct row){ row.names + row.depth - 1, .depth = 1 };
		((struct row *)slot->pointer)->total += row.total;
		((struct row *)slot->pointer)->samples += row.samples;
	}
	qsort(rows, places.count, sizeof(*rows), largest_first);
	fprintf(out, "%12s  percent  samples  top\n  ----------  -------  -------  ---\n", unit);
	for (const struct row *row = rows;
	     row < rows + limit_of(stacks->options->flat, places.count); row++)
		fprintf(out, "%12" PRIu64 "  %6.2f%%  %7" PRIu64 "  %s\n", row->total,
			pi_percent(row->total, stacks->all_total), row->samples,
			pi_names_string(stacks->names, row->names[0]));
	pi_map_clear(&places);
	return true;
}

static bool print_text(FILE *out, const struct pi_asprof_stacks *stacks,
		       const struct pi_event_summary *event)
{
	const char *unit = pi_is_timed(event) ? "ns" : pi_counts_bytes(event) ? "bytes" : "total";
	PI_CLEANUP(free) struct row *rows = calloc(stacks->samples.count + 1, sizeof(*rows));

	if (!rows)
		return false;
	for (size_t i = 0; i < stacks->samples.count; i++)
		rows[i] = row_of(stacks, i);
	qsort(rows, stacks->samples.count, sizeof(*rows), largest_first);
	fprintf(out, "--- Execution profile ---\n" PI_ASPROF_TOTAL "%" PRIu64 "\n\n",
		stacks->all_samples);
	print_traces(out, stacks, rows, unit);
	return !stacks->options->flat || print_flat(out, stacks, rows, unit);
}

static uint64_t value_of(const struct pi_asprof_stacks *stacks, struct row row)
{
	return stacks->options->total ? row.total : row.samples;
}

/* Only a page is turned round. A thread stays the root. */
static uint32_t name_at(const struct pi_asprof_stacks *stacks, struct row row, size_t index)
{
	const struct pi_asprof *options = stacks->options;
	size_t first = options->threads != NULL;

	return row.names[options->output == PI_ASPROF_PAGE && options->reverse && index >= first
				 ? row.depth - 1 + first - index
				 : index];
}

/* A stack ends before its first frame whose width in `widths` is below `least`. */
static void print_collapsed(FILE *out, const struct pi_asprof_stacks *stacks,
			    const struct pi_map *widths, uint64_t least)
{
	for (size_t i = 0; i < stacks->samples.count; i++) {
		struct row row = row_of(stacks, i);
		uint64_t path = 0;
		size_t depth = 0;

		for (; depth < row.depth; depth++) {
			const struct pi_map_slot *width = pi_map_find(
				widths, path = pi_hash_mix(path, name_at(stacks, row, depth)) | 1);

			if (width && width->number < least)
				break;
			fprintf(out, "%s%s", depth ? ";" : "",
				pi_names_string(stacks->names, name_at(stacks, row, depth)));
		}
		fprintf(out, "%s %" PRIu64 "\n", depth ? "" : "[narrower than minwidth]",
			value_of(stacks, row));
	}
}

static void print_wide_stacks(FILE *out, const struct pi_asprof_stacks *stacks)
{
	double percent = strtod(stacks->options->minwidth ?: "0", NULL);
	struct pi_map widths = { 0 };
	uint64_t all = 0;

	for (size_t i = 0; percent > 0 && i < stacks->samples.count; i++) {
		struct row row = row_of(stacks, i);
		struct pi_map_slot *width;

		all += value_of(stacks, row);
		for (uint64_t depth = 0, path = 0; depth < row.depth; depth++)
			if ((width = pi_map_put(
				     &widths,
				     path = pi_hash_mix(path, name_at(stacks, row, depth)) | 1)))
				width->number += value_of(stacks, row);
	}
	print_collapsed(out, stacks, &widths,
			percent > 0 ? (uint64_t)((double)all * PI_MIN(percent, 100) / 100) : 0);
	if (stacks->samples.count == 0)
		fputs("[no samples] 0\n", out);
	pi_map_clear(&widths);
}

/* The stacks become a recording by way of their text, which brings their kinds along. */
static int write_page(FILE *out, const struct pi_asprof_stacks *stacks, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int recording = memfd_create("pinspect-page", MFD_CLOEXEC);
	struct pi_stream text = { .file = tmpfile() };
	struct pi_builder builder;
	int rc = pi_builder_begin(&builder, recording, err)
			 ?: text.file && recording >= 0
			    ? 0
			    : pi_fail(err, errno, "make a temporary file: %m");

	if (rc == 0) {
		print_wide_stacks(text.file, stacks);
		rewind(text.file);
		pi_builder_start(&builder, 0,
				 (struct pi_session_record){ .command = stacks->options->title
										?: "Flame Graph" });
		rc = pi_import_collapsed(&text, &builder, err);
	}
	pi_builder_clear(&builder);
	if ((rc = pi_stream_close(&text, rc, err)) < 0)
		return rc;
	lseek(recording, 0, SEEK_SET);

	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = pi_scan_new(recording, &(struct pi_query){ 0 });
	return scan ? pi_write_html(out, scan, err) : pi_fail(err, ENOMEM, "out of memory");
}

int pi_write_asprof(FILE *out, const struct pi_asprof *options, struct pi_scan *scan,
		    struct pi_err *err)
{
	struct pi_asprof_stacks stacks = { .options = options };
	int rc = pi_asprof_stacks_build(&stacks, scan, err);

	if (rc == 0 && options->output == PI_ASPROF_PAGE)
		rc = write_page(out, &stacks, err);
	else if (rc == 0 && options->output == PI_ASPROF_COLLAPSED)
		print_collapsed(out, &stacks, &(struct pi_map){ 0 }, 0);
	else if (rc == 0 && !print_text(out, &stacks, scan->event))
		rc = pi_fail(err, ENOMEM, "out of memory");
	pi_asprof_stacks_clear(&stacks);
	return rc;
}
