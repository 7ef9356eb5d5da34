/* Findings as text and as JSON. */
#include "base/text.h"
#include "read/text/colour.h"
#include "read/views/explain/findings.h"

static char *command_of(const struct pi_finding *finding, const char *input)
{
	char *command;

	return asprintf(&command, "pinspect report -e %s%s%s%s", finding->event,
			*finding->options ? " " : "", finding->options, input) < 0
		       ? NULL
		       : command;
}

static void print_finding(FILE *out, const struct pi_finding *finding, size_t number,
			  const char *input)
{
	PI_CLEANUP(free) char *command = command_of(finding, input);

	pi_colour(out, finding->is_problem ? PI_RED : PI_BOLD);
	fprintf(out, "%zu. %s", number, finding->title);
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
		fputs("No problem stands out.\n\n", out);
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
		pi_json_string(json, "event", finding->event);
		pi_json_string(json, "command", command ?: "");
		pi_json_close(json, '}');
	}
	pi_json_close(json, ']');
}
