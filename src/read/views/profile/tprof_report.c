/* The eight sections of tprof.out. A failed write shows in ferror(out). */
#include "read/views/profile/tprof.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/text/figures.h"

enum {
	PROCESS = 1 << PI_TPROF_PROCESS,
	THREAD = 1 << PI_TPROF_THREAD,
	MODULE = 1 << PI_TPROF_MODULE,
	SYMBOL = 1 << PI_TPROF_SYMBOL,
};

static const unsigned sections[] = {
	PROCESS,	  PROCESS | MODULE,	     PROCESS | MODULE | SYMBOL,
	PROCESS | THREAD, PROCESS | THREAD | MODULE, PROCESS | THREAD | MODULE | SYMBOL,
	MODULE,		  MODULE | SYMBOL,
};

static const char *const titles[PI_TPROF_LEVELS] = { "Process", "Thread", "Module", "Symbol" };
static const char *const tags[PI_TPROF_LEVELS] = { "PID", "TID", "MOD", "SYM" };

static void print_header(FILE *out, const struct pi_scan *scan, double least_percent)
{
	const struct pi_summary *summary = &scan->summary;

	fputs("\nProcessors   ", out);
	if (summary->session.processors)
		fprintf(out, "%" PRIu32 "\n", summary->session.processors);
	else
		fputs("unavailable\n", out);
	fprintf(out, "Trace time   %.3f s\n",
		(double)(summary->last_ns - summary->start_ns) / PI_SECOND);
	fprintf(out, "Mode         %s-based\n", !pi_is_timed(scan->event) ? "event" : "time");
	fprintf(out, "Total ticks  %" PRIu64 "\n", scan->samples);
	if (least_percent > 0)
		fprintf(out, "Left out     rows below %g%%\n", least_percent);
}

static void print_title(FILE *out, unsigned levels, int width)
{
	const char *separator = "\n)) ";

	for (int level = 0; level < PI_TPROF_LEVELS; level++) {
		if (levels >> level & 1) {
			fprintf(out, "%s%s", separator, titles[level]);
			separator = "_";
		}
	}
	fprintf(out, "\n\n LAB %*s    %%%%%%  NAMES\n", width, "TKS");
}

static void print_rows(FILE *out, const struct pi_scan *scan, const pi_tprof_section *section,
		       int width, double least_percent)
{
	for (size_t i = 0; i < section->count; i++) {
		const struct pi_tprof_row *row = &section->items[i];
		double percent = pi_percent(row->ticks, scan->samples);
		if (percent < least_percent)
			continue;
		if (i == 0 || (row->depth == 0 && row[-1].depth > 0))
			fputc('\n', out);
		fprintf(out, " %*s%s %*" PRIu64 " %6.2f  ", (int)row->depth, "", tags[row->level],
			width, row->ticks, percent);
		pi_print_safe(out, pi_label(&scan->labels, row->label)->text);
		fputc('\n', out);
	}
}

int pi_print_tprof(FILE *out, const struct pi_scan *scan, struct pi_tprof *tprof,
		   double least_percent, struct pi_err *err)
{
	int digits = snprintf(NULL, 0, "%" PRIu64, scan->samples), width = PI_MAX(digits, 6);

	print_header(out, scan, least_percent);
	for (size_t i = 0; i < PI_COUNT(sections); i++) {
		pi_tprof_section section = { 0 };
		bool divided = pi_tprof_divide(tprof, &scan->labels, sections[i], &section);
		if (divided) {
			print_title(out, sections[i], width);
			print_rows(out, scan, &section, width, least_percent);
		}
		free(section.items);
		if (!divided)
			return pi_fail(err, ENOMEM, "out of memory");
	}
	return 0;
}
