#include "read/views/summary/rss_table.h"

#include "base/text.h"
#include "read/text/table.h"

#define MOST_PROCESSES 5

bool pi_rss_table_observe(struct pi_rss_table *table, const struct pi_scan *scan,
			  const struct pi_record *record)
{
	const struct pi_counter_record *counter = &record->counter;
	const struct pi_names *names = scan->labels.names;
	uint64_t time_ns = pi_since_start(&scan->summary, record->time_ns);
	enum pi_rss_part part = 0;

	if (record->type != PI_RECORD_COUNTER || counter->form != PI_NUMBER_REAL || !record->pid ||
	    strcmp(pi_names_string(names, counter->domain), PI_RSS_DOMAIN) != 0 ||
	    !pi_query_has_time(&scan->query, time_ns) ||
	    !pi_patterns_match(&scan->query.processes, record->pid,
			       pi_process_name(&scan->summary, record->pid)))
		return true;
	while (strcmp(pi_names_string(names, counter->name), pi_rss_names[part]) != 0)
		if (++part == PI_RSS_PARTS)
			return true;

	struct pi_map_slot *slot = pi_map_put(&table->by_pid, record->pid);
	if (slot && !slot->number &&
	    pi_vector_push(&table->processes,
			   ((struct pi_rss_process){ record->pid, .first.time_ns = time_ns })))
		slot->number = table->processes.count;
	if (!slot || !slot->number)
		return false;

	struct pi_rss_process *process = &table->processes.items[slot->number - 1];
	process->last.time_ns = time_ns;
	memcpy(&process->last.megabytes[part], &counter->value, sizeof(double));
	if (time_ns == process->first.time_ns)
		process->first = process->last;
	return true;
}

double pi_rss_total(const struct pi_rss_reading *reading)
{
	double total = 0;

	for (size_t i = 0; i < PI_RSS_PARTS; i++)
		total += reading->megabytes[i];
	return total;
}

static int largest_first(const void *left, const void *right)
{
	double a = pi_rss_total(&((const struct pi_rss_process *)left)->last),
	       b = pi_rss_total(&((const struct pi_rss_process *)right)->last);

	return (a < b) - (a > b);
}

void pi_rss_table_sort(struct pi_rss_table *table)
{
	if (table->processes.count > 1)
		qsort(table->processes.items, table->processes.count,
		      sizeof(*table->processes.items), largest_first);
}

static void print_row(struct pi_table *text, const char *name, double first, double last,
		      double total)
{
	pi_table_printf(text, "%.1f%%", total > 0 ? 100 * last / total : 0);
	pi_table_printf(text, "%.1f", last);
	if (text->columns[2].title)
		pi_table_printf(text, "%+.1f", last - first);
	pi_table_end(text, name);
}

void pi_print_rss(FILE *out, const struct pi_scan *scan, const struct pi_rss_table *table)
{
	for (size_t i = 0; i < PI_MIN(table->processes.count, MOST_PROCESSES); i++) {
		const struct pi_rss_process *process = &table->processes.items[i];
		const double *first = process->first.megabytes, *last = process->last.megabytes;
		struct pi_table text = { out, .columns = { { "Share", 7 }, { "MB", 10 } } };
		double total = pi_rss_total(&process->last);

		fputs("\nResident memory of ", out);
		pi_print_safe(out, pi_process_name(&scan->summary, process->pid));
		fprintf(out, " (%u) at %s", process->pid,
			pi_duration_figure(process->last.time_ns).text);
		if (process->first.time_ns < process->last.time_ns) {
			fprintf(out, ", and its change since %s",
				pi_duration_figure(process->first.time_ns).text);
			pi_table_add(&text, "Change", 10);
		}
		fputc('\n', out);
		pi_table_head(&text, "Part");
		for (size_t part = 0; part < PI_RSS_PARTS; part++)
			if (first[part] > 0 || last[part] > 0 || part == PI_RSS_UNEXPLAINED)
				print_row(&text, pi_rss_names[part], first[part], last[part],
					  total);
		print_row(&text, "RSS", pi_rss_total(&process->first), total, total);
	}
	if (table->processes.count > MOST_PROCESSES)
		fprintf(out, "\n%zu smaller processes are left out; choose one with --process.\n",
			table->processes.count - MOST_PROCESSES);
}

void pi_rss_table_clear(struct pi_rss_table *table)
{
	free(table->processes.items);
	pi_map_clear(&table->by_pid);
}
