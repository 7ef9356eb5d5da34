/* Findings as text and as JSON. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/text/colour.h"
#include "read/views/explain/findings.h"

void pi_put_shell_word(FILE *out, const char *word)
{
	bool is_plain =
		*word &&
		!word[strspn(
			word,
			"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_")];

	fputs(is_plain ? " " : " '", out);
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", out);
		else
			fputc(*word, out);
	fputs(is_plain ? "" : "'", out);
}

static char *command_of(const struct pi_finding *finding, const char *input)
{
	char *command = NULL;
	size_t size;
	FILE *out = open_memstream(&command, &size);

	if (!out)
		return NULL;
	fputs("pinspect report", out);
	if (finding->event)
		fprintf(out, " -e %s%s%s", finding->event, *finding->options ? " " : "",
			finding->options);
	if (finding->task) {
		fputs(" --task", out);
		pi_put_shell_word(out, finding->task);
	}
	if (finding->slower_than_ns)
		fprintf(out, " --slower-than %" PRIu64 "ms", finding->slower_than_ns / PI_MS);
	fputs(input, out);
	fclose(out);
	return command;
}

static void print_finding(FILE *out, const struct pi_finding *finding, size_t number,
			  const char *input)
{
	PI_CLEANUP(free) char *command = command_of(finding, input);

	pi_colour(out, finding->is_problem ? PI_RED : PI_BOLD);
	fprintf(out, "%zu. ", number);
	pi_print_safe(out, finding->title);
	pi_colour(out, PI_PLAIN);
	fputs("\n   ", out);
	pi_print_safe(out, finding->evidence);
	fputc('\n', out);
	if (finding->culprit_count > 0)
		fprintf(out, "   These %s:\n", finding->role);
	for (size_t i = 0; i < finding->culprit_count; i++) {
		if (finding->culprits[i].share > 0)
			fprintf(out, "   %5.0f%%  ", 100 * finding->culprits[i].share);
		else
			fputs("    cause  ", out);
		pi_print_safe(out, finding->culprits[i].name);
		fputc('\n', out);
	}
	fprintf(out, "   Try:  %s\n   More: ", finding->advice);
	pi_print_safe(out, command ?: "");
	fputs("\n\n", out);
}

void pi_print_findings(FILE *out, const struct pi_findings *findings, const char *input)
{
	if (findings->count == 0 || !findings->items[0].is_problem)
		fputs(findings->count ? "No problem stands out. This is where the time goes:\n\n"
				      : "No problem stands out.\n\n",
		      out);
	for (size_t i = 0; i < findings->count; i++)
		print_finding(out, &findings->items[i], i + 1, input);
	if (findings->lacking)
		fprintf(out, "%s\n", findings->lacking);
}

void pi_put_findings(struct pi_json *json, const char *key, const struct pi_findings *findings,
		     const char *input)
{
	pi_json_open(json, key, '[');
	for (const struct pi_finding *finding = findings->items;
	     finding < findings->items + findings->count; finding++) {
		PI_CLEANUP(free) char *command = command_of(finding, input);

		pi_json_open(json, NULL, '{');
		pi_json_string(json, "kind", finding->kind);
		pi_json_bool(json, "problem", finding->is_problem);
		if (findings->is_compared)
			pi_json_bool(json, "usual", finding->is_usual);
		pi_json_string(json, "title", finding->title);
		pi_json_string(json, "evidence", finding->evidence);
		pi_json_open(json, "functions", '[');
		for (size_t i = 0; i < finding->culprit_count; i++)
			pi_json_string(json, NULL, finding->culprits[i].name);
		pi_json_close(json, ']');
		pi_json_open(json, "percents", '[');
		for (size_t i = 0; i < finding->culprit_count; i++)
			pi_json_real(json, NULL, 100 * finding->culprits[i].share, 1);
		pi_json_close(json, ']');
		pi_json_string(json, "role", finding->role ?: "");
		pi_json_string(json, "advice", finding->advice);
		pi_json_string(json, "event", finding->event ?: "");
		if (finding->account)
			pi_put_task_account(json, "account", finding->account);
		pi_json_string(json, "command", command ?: "");
		pi_json_close(json, '}');
	}
	pi_json_close(json, ']');
}
