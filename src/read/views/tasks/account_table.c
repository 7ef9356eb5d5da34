/* A task's account as text and as JSON. */
#include "base/text.h"
#include "read/text/table.h"
#include "read/views/tasks/account.h"

#define MOST_INNER 5
#define FEWEST_SAMPLES 10

void pi_write_task_code(const struct pi_sum *code, char *text, size_t size)
{
	const char *name = code ? code->key : "", *end = name + (code ? code->size : 0);
	size_t used = 0;

	for (*text = '\0'; name < end && used < size; name = strchr(name, '\0') + 1)
		used += (size_t)snprintf(text + used, size - used, "%s%s", used ? " < " : "", name);
}

static uint64_t mean_ns(const struct pi_task_group *group, double share)
{
	return group->runs ? (uint64_t)(share * (double)group->ns / (double)group->runs) : 0;
}

static void print_cells(struct pi_table *table, const struct pi_task_group *group, double share)
{
	pi_table_cell(table, pi_duration_figure(mean_ns(group, share)).text);
	pi_table_printf(table, "%.1f%%", 100 * share);
}

static void print_part(struct pi_table *table, const struct pi_task_account *account,
		       enum pi_time_part part)
{
	const struct pi_sum *holder = pi_tally_largest(&account->holders);
	char code[1024];

	print_cells(table, &account->chosen, account->chosen.shares[part]);
	if (account->rest.samples > 0)
		print_cells(table, &account->rest, account->rest.shares[part]);
	pi_write_task_code(account->chosen.code[part] ?: account->rest.code[part], code,
			   sizeof(code));
	fprintf(table->out, "%-*s", *code ? 19 : 0, pi_time_part_names[part]);
	pi_print_safe(table->out, code);
	if (part == PI_TIME_LOCK && holder) {
		fputs(", held by ", table->out);
		pi_print_safe(table->out, holder->key);
	}
	fputc('\n', table->out);
}

static void print_inner(FILE *out, const struct pi_task_group *group)
{
	const struct pi_sum *sums = group->inner.sums.items;
	struct pi_table table = { .out = out, .columns = { { "A run", 9 }, { "Share", 6 } } };
	uint64_t below = UINT64_MAX;

	for (size_t shown = 0; shown < PI_MIN(group->inner.sums.count, MOST_INNER); shown++) {
		const struct pi_sum *next = NULL;

		for (size_t i = 0; i < group->inner.sums.count; i++)
			if (sums[i].value < below && (!next || sums[i].value > next->value))
				next = &sums[i];
		if (!next)
			return;
		if (shown == 0) {
			fputc('\n', out);
			pi_table_head(&table, "Task inside");
		}
		print_cells(&table, group, (double)next->value / (double)PI_MAX(group->ns, 1));
		pi_table_end(&table, next->key);
		below = next->value;
	}
}

void pi_print_task_account(FILE *out, const struct pi_task_account *account)
{
	const struct pi_task_group *chosen = &account->chosen, *rest = &account->rest;
	struct pi_table table = { .out = out, .columns = { { "A run", 9 }, { "Share", 6 } } };

	if (chosen->samples > 0) {
		fprintf(out, "\nThe time of %s %s, divided by %s samples",
			pi_count_figure(chosen->runs).text, chosen->runs == 1 ? "run" : "runs",
			pi_count_figure(chosen->samples).text);
		if (rest->samples > 0) {
			fprintf(out, ", beside that of the %s faster ones",
				pi_count_figure(rest->runs).text);
			pi_table_add(&table, "Faster", 9);
			pi_table_add(&table, "Share", 6);
		}
		fputs(":\n", out);
		pi_table_head(&table, "Spent              Mostly in");
		for (enum pi_time_part part = 0; part < PI_TIME_PARTS; part++)
			if (chosen->shares[part] > 0 || rest->shares[part] > 0)
				print_part(&table, account, part);
		print_cells(&table, chosen, 1);
		if (rest->samples > 0)
			print_cells(&table, rest, 1);
		pi_table_end(&table, "in all");
		if (chosen->samples < FEWEST_SAMPLES)
			fputs("So few samples give only a hint. Choose more runs, or record with a "
			      "shorter -i wall=.\n",
			      out);
	}
	if (chosen->runs > 0)
		print_inner(out, chosen);
}

void pi_put_task_account(struct pi_json *json, const char *key,
			 const struct pi_task_account *account)
{
	const struct pi_task_group *chosen = &account->chosen, *rest = &account->rest;
	const struct pi_sum *holder = pi_tally_largest(&account->holders);
	char code[1024];

	pi_json_open(json, key, '{');
	pi_json_number(json, "runs", chosen->runs);
	pi_json_number(json, "ns", mean_ns(chosen, 1));
	pi_json_number(json, "faster_runs", rest->runs);
	pi_json_number(json, "faster_ns", mean_ns(rest, 1));
	pi_json_open(json, "parts", '[');
	for (enum pi_time_part part = 0; part < PI_TIME_PARTS; part++) {
		if (!(chosen->shares[part] > 0))
			continue;
		pi_write_task_code(chosen->code[part], code, sizeof(code));
		pi_json_open(json, NULL, '{');
		pi_json_string(json, "part", pi_time_part_names[part]);
		pi_json_number(json, "ns", mean_ns(chosen, chosen->shares[part]));
		pi_json_number(json, "faster_ns", mean_ns(rest, rest->shares[part]));
		pi_json_string(json, "code", code);
		if (part == PI_TIME_LOCK && holder)
			pi_json_string(json, "holder", holder->key);
		pi_json_close(json, '}');
	}
	pi_json_close(json, ']');
	pi_json_close(json, '}');
}
