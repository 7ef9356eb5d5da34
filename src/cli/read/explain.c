/* pinspect explain: why the program was slow. */
#include "cli/read/reading.h"
#include "read/text/colour.h"
#include "read/views/explain/findings.h"
#include "read/views/explain/nearby.h"

static bool as_json;
static char **paths;

static void put_option(FILE *out, const char *option, const char *value)
{
	pi_put_shell_word(out, option);
	pi_put_shell_word(out, value);
}

/* What makes another command read the same samples. */
static void put_input(FILE *out)
{
	const struct pi_query *query = &pi_cli_query;
	const struct {
		const char *option;
		const struct pi_patterns *values;
	} lists[] = { { "--process", &query->processes },
		      { "--thread", &query->threads },
		      { "--exclude-thread", &query->excluded_threads } };

	for (size_t i = 0; i < PI_COUNT(lists); i++)
		for (size_t place = 0; place < lists[i].values->count; place++)
			put_option(out, lists[i].option, lists[i].values->items[place]);
	if (query->period.since)
		put_option(out, "--since", pi_clock_text(query->period.since_ns).text);
	if (query->period.until)
		put_option(out, "--until", pi_clock_text(query->period.until_ns).text);
	if (query->from_ns)
		fprintf(out, " --from %.9gs", (double)query->from_ns / 1e9);
	if (query->to_ns)
		fprintf(out, " --to %.9gs", (double)query->to_ns / 1e9);
	for (char **path = paths; *path; path++)
		pi_put_shell_word(out, *path);
}

static int explain(struct pi_input *input, struct pi_err *err)
{
	__attribute__((cleanup(pi_evidence_clear))) struct pi_evidence evidence = { 0 };
	__attribute__((cleanup(pi_nearby_close))) struct pi_nearby nearby = { 0 };
	PI_CLEANUP(free) char *words = NULL;
	struct pi_findings findings;
	size_t size, count = 0;
	int rc = pi_input_finish(input,
				 pi_scan_summarize(input->scan, err)
					 ?: pi_evidence_gather(&evidence, input->scan, err),
				 err);

	if (rc < 0)
		return rc;

	FILE *text = open_memstream(&words, &size);
	if (!text)
		return pi_fail(err, ENOMEM, "out of memory");
	put_input(text);
	fclose(text);
	pi_findings_make(&findings, &evidence);
	while (paths[count])
		count++;
	if (pi_nearby_gather(&nearby, (const char *const *)paths, count, &evidence))
		pi_findings_compare(&findings, &evidence, &nearby.evidence);
	if (as_json) {
		struct pi_json json = { .out = stdout };

		pi_json_open(&json, NULL, '{');
		pi_put_findings(&json, "findings", &findings, words);
		pi_json_close(&json, '}');
		putchar('\n');
	} else {
		pi_print_findings(stdout, &findings, words);
	}
	return 0;
}

static int run(char **files)
{
	if (pi_query_is_of_fleet(&pi_cli_query))
		pi_usage_error(
			"explain is not for --from URL: the database keeps no times or threads");
	paths = files;
	pi_cli_query.rereads = true;
	pi_cli_choose_names(true);
	pi_colour_detect();
	return pi_cli_read(files, explain);
}

static const struct pi_option table[] = {
	{ "json", 0, NULL, "print one JSON object", .given = &as_json },
	{ .group = pi_who_options },
	{ .group = pi_range_options },
	{ .group = pi_symbol_options },
	{ 0 },
};

const struct pi_command pi_explain_command = {
	"explain",
	"say why the program was slow, and where in its own code",
	.usage = "pinspect explain [OPTION...] [FILE...]",
	.description = "Prints findings, the costliest first, each with its evidence and what to "
		       "try. It can tell most from `pinspect record -e auto`." PI_INPUT_HELP,
	.examples = "pinspect record -e auto -p 4711 -d 30s && pinspect explain\n"
		    "pinspect explain /var/lib/pinspect --since 14:30 --until 14:35",
	.options = table,
	.run = run,
};
