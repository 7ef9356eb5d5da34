/* log-jlm: the lock monitor's report. docs/guides/jprof-memory.md describes it. */
#include <inttypes.h>

#include "agent/jprof/events/monitors.h"

#define MOST_ROWS 1000
#define MOST_STACKS 5
#define HEADING                                                                             \
	"%MISS       GETS     NONREC       SLOW        REC TIER2 TIER3 %UTIL     AVER-HTM " \
	"MON-NAME\n"

/* Counters as of one moment, since the program goes on. */
struct row {
	const struct pi_monitor *monitor;
	uint64_t first, recursive, slow, ticks;
};

static struct row row_of(const struct pi_monitor *monitor)
{
	return (struct row){ monitor, monitor->first_gets, monitor->recursive_gets,
			     monitor->slow_gets, monitor->hold_ticks + monitor->open_ticks };
}

static int worst_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return (a->slow < b->slow) - (a->slow > b->slow)
		       ?: (a->first < b->first) - (a->first > b->first);
}

static int longest_first(const void *left, const void *right)
{
	const struct pi_lock_site *a = left, *b = right;

	return (a->ticks < b->ticks) - (a->ticks > b->ticks)
		       ?: (a->count < b->count) - (a->count > b->count);
}

static void print_name(FILE *out, const struct pi_monitor_table *table,
		       const struct pi_monitor *monitor)
{
	if (monitor)
		fprintf(out, "%s@%08" PRIX64 "\n", pi_paths_text(&table->paths, monitor->class),
			monitor->number);
	else
		fputs("[others]\n", out);
}

static void print_row(FILE *out, const struct pi_monitor_table *table, struct row row)
{
	/* Code without probes can block too: native code, the JVM, and frames older than JLM. */
	row.first = PI_MAX(row.first, row.slow);
	fprintf(out,
		"%5" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 "     -     - ",
		100 * row.slow / PI_MAX(row.first, 1), row.first + row.recursive, row.first,
		row.slow, row.recursive);
	if (table->has_times)
		fprintf(out, "%5" PRIu64 " %12" PRIu64 " ",
			100 * row.ticks / PI_MAX(table->interval_ticks, 1),
			row.ticks / PI_MAX(row.first, 1));
	else
		fprintf(out, "%5s %12s ", "-", "-");
	print_name(out, table, row.monitor);
}

static void print_sites(FILE *out, const struct pi_monitor_table *table, const char *role,
			const pi_lock_sites *sites)
{
	PI_CLEANUP(free) struct pi_lock_site *sorted = calloc(sites->count + 1, sizeof(*sorted));

	if (!sorted || sites->count == 0)
		return;
	memcpy(sorted, sites->items, sites->count * sizeof(*sorted));
	qsort(sorted, sites->count, sizeof(*sorted), longest_first);
	for (size_t i = 0; i < PI_MIN(sites->count, MOST_STACKS); i++) {
		fprintf(out, "  %s %" PRIu64 " times", role, sorted[i].count);
		if (table->has_times)
			fprintf(out, " for %" PRIu64 " cycles", sorted[i].ticks);
		fputs(sorted[i].node ? ", in\n" : ", elsewhere\n", out);
		for (uint32_t at = sorted[i].node; at;
		     at = table->paths.tree.nodes.items[at].parent)
			fprintf(out, "    %s\n",
				pi_paths_text(&table->paths,
					      table->paths.tree.nodes.items[at].label));
	}
}

static void print_legend(FILE *out)
{
	fputs("\nLEGEND:\n"
	      "     %MISS : 100 * SLOW / NONREC\n"
	      "      GETS : All acquisitions: NONREC + REC\n"
	      "    NONREC : Those by a thread that did not own the monitor\n"
	      "      SLOW : Those of NONREC that blocked\n"
	      "       REC : Those by its owner\n"
	      "   TIER2/3 : Spin counts, which HotSpot does not have\n"
	      "     %UTIL : 100 * hold time / interval; JLML takes no times\n"
	      "  AVER-HTM : Hold time / NONREC, in cycles, without wait() and GC pauses\n"
	      "  MON-NAME : The object's class, and a number, since its address changes\n"
	      "  [others] : Uncontended monitors that have been collected, and all after the first "
	      "1000\n",
	      out);
}

void pi_print_monitors(FILE *out, const struct pi_monitor_table *table)
{
	PI_CLEANUP(free) struct row *rows = calloc(table->all.count + 1, sizeof(*rows));
	struct row others = row_of(&table->forgotten);
	size_t count = 0;

	if (!rows) {
		fputs("The report is missing, because memory ran out.\n", out);
		return;
	}
	for (size_t i = 0; i < table->all.count; i++) {
		rows[count] = row_of(table->all.items[i]);
		count += table->all.items[i]->number && rows[count].first + rows[count].slow > 0;
	}
	qsort(rows, count, sizeof(*rows), worst_first);
	fprintf(out,
		"JLM_Interval_Time %" PRIu64 "\n\nSystem (Registered) Monitors\n"
		"%s"
		"  (HotSpot does not tell of its own.)\n\nJava (Inflated) Monitors\n%s",
		table->interval_ticks, HEADING, HEADING);
	for (size_t i = 0; i < count; i++) {
		if (i < MOST_ROWS)
			print_row(out, table, rows[i]);
		else
			others = (struct row){ NULL, others.first + rows[i].first,
					       others.recursive + rows[i].recursive,
					       others.slow + rows[i].slow,
					       others.ticks + rows[i].ticks };
	}
	others.monitor = NULL;
	if (others.first > 0)
		print_row(out, table, others);
	print_legend(out);
	if (table->refusals > 0)
		fprintf(out,
			"\n%u methods or classes could not be given probes; VERBOSE names them.\n",
			table->refusals);
	if (table->has_missed)
		fputs("\nA thread's stack overflowed, and a release was missed. From then on, its "
		      "NONREC "
		      "may count as REC, and its hold times may be lost.\n",
		      out);
	for (size_t i = 0; i < PI_MIN(count, MOST_ROWS) && rows[i].slow > 0; i++) {
		fputs("\nContention for ", out);
		print_name(out, table, rows[i].monitor);
		if (rows[i].monitor->waiters > 0)
			fprintf(out, "  Still blocked: %u; their time is not counted yet\n",
				(unsigned)rows[i].monitor->waiters);
		print_sites(out, table, "Waited", &rows[i].monitor->waited);
		print_sites(out, table, "Held while others waited", &rows[i].monitor->held);
	}
}
