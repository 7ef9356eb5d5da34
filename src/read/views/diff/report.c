#include "read/views/diff/report.h"

#include <math.h>

#include "read/text/colour.h"
#include "read/text/table.h"

static const char *const side_names[PI_SIDES] = { "before", "after" };

static void tell_side(const struct pi_diff *diff, enum pi_side side, char *text, size_t size)
{
	const struct pi_comparison *comparison = diff->comparison;
	size_t others = diff->changes->runs[side] - 1;
	const char *first = "";
	uint64_t samples = 0;
	struct pi_period period = { 0 };
	char more[48] = "";

	for (size_t i = comparison->runs.count; i-- > 0;) {
		if (comparison->runs.items[i].side == side) {
			first = comparison->runs.items[i].name;
			period = comparison->runs.items[i].period;
			samples += comparison->runs.items[i].samples;
		}
	}
	if (others > 0 && !comparison->of_fleet)
		snprintf(more, sizeof(more), " and %zu more", others);
	snprintf(text, size, "%.300s%s%s%s%s%s; %s samples%s%.64s", first, more,
		 period.since ? " since " : "",
		 period.since ? pi_clock_text(period.since_ns).text : "",
		 period.until ? " until " : "",
		 period.until ? pi_clock_text(period.until_ns).text : "",
		 pi_count_figure(samples).text, comparison->event ? " of " : "",
		 comparison->event ? comparison->event : "");
}

static void tell_whole(const struct pi_changes *changes, const char *unit, char *text, size_t size)
{
	struct pi_figure (*figure)(uint64_t) =
		changes->whole_is_time ? pi_duration_figure : pi_count_figure;
	const struct pi_change *whole = &changes->whole;
	char verdict[100] = "one run a side cannot tell that from noise";

	if (changes->whole_has_interval)
		snprintf(verdict, sizeof(verdict), "%+.1f%% to %+.1f%%, %s", 100 * whole->low,
			 100 * whole->high, whole->real ? "a real change" : "which may be noise");
	snprintf(text, size, "%s a %s before, %s after: %+.1f%% (%s)",
		 figure((uint64_t)fmin(whole->sides[PI_BEFORE], 1e19)).text, unit,
		 figure((uint64_t)fmin(whole->sides[PI_AFTER], 1e19)).text, 100 * whole->change,
		 verdict);
}

void pi_diff_overview(const struct pi_diff *diff, pi_fact_sink *sink, void *context)
{
	const struct pi_changes *changes = diff->changes;
	bool repeated = diff->comparison->runs.count > PI_SIDES;
	bool of_fleet = diff->comparison->of_fleet;
	const char *unit = of_fleet ? "host" : "run";
	char text[512];

	for (enum pi_side side = 0; side < PI_SIDES; side++) {
		tell_side(diff, side, text, sizeof(text));
		sink(context,
		     &(struct pi_fact){ side == PI_BEFORE ? "Before" : "After", text, false });
	}
	if (changes->has_whole) {
		tell_whole(changes, of_fleet ? "recorded minute" : "run", text, sizeof(text));
		sink(context,
		     &(struct pi_fact){ "Whole", text,
					changes->whole.real && changes->whole.change > 0 });
	}
	snprintf(text, sizeof(text), "sampling, and %.0f%% of a share from %s to %s (%s)",
		 100 * changes->variation, unit, unit,
		 repeated   ? "measured"
		 : of_fleet ? "a guess; several hosts a side measure it"
			    : "a guess; several recordings a side measure it");
	sink(context, &(struct pi_fact){ "Noise", text, false });
}

static const char *name_of(const struct pi_diff *diff, uint32_t label)
{
	return pi_label(&diff->comparison->labels, label)->text;
}

static void print_part(struct pi_table *table, const struct pi_diff *diff,
		       const struct pi_change *change, size_t count)
{
	table->head_colour = PI_BOLD;
	pi_table_head(table, "Function");
	for (; count > 0; count--, change++) {
		pi_table_printf(table, "%.2f%%", 100 * change->sides[PI_BEFORE]);
		pi_table_printf(table, "%.2f%%", 100 * change->sides[PI_AFTER]);
		if (change->real)
			pi_colour(table->out, change->change > 0 ? PI_RED : PI_GREEN);
		pi_table_printf(table, "%+.2f", 100 * change->change);
		pi_colour(table->out, PI_PLAIN);
		pi_table_printf(table, "%+.2f to %+7.2f", 100 * change->low, 100 * change->high);
		pi_print_safe(table->out, name_of(diff, change->label));
		fputs(change->own_caller ? "  under " : "", table->out);
		pi_table_end(table, change->own_caller ? name_of(diff, change->own_caller) : "");
	}
}

static size_t rows_shown(const struct pi_diff *diff)
{
	const struct pi_changes *changes = diff->changes;

	return changes->real_count +
	       PI_MIN(diff->limit, changes->functions.count - changes->real_count);
}

void pi_print_diff(FILE *out, const struct pi_diff *diff)
{
	const struct pi_changes *changes = diff->changes;
	const char *share = changes->rules.by_total ? "share with its callees" : "own share";
	const struct pi_change *all = changes->functions.items;
	size_t real = changes->real_count, causes = 0, shown = rows_shown(diff);
	struct pi_table table = { .out = out,
				  .columns = { { "Before", 7 },
					       { "After", 8 },
					       { "Change", 8 },
					       { "95% interval", 19 } } };

	pi_diff_overview(diff, pi_print_fact, out);
	while (causes < real && !all[causes].passes_on)
		causes++;
	if (changes->subtrees.count > 0) {
		fprintf(out, "\nChanges that are spread over what a function calls, in points:\n");
		print_part(&table, diff, changes->subtrees.items, changes->subtrees.count);
	}
	if (real == 0) {
		fprintf(out, "\nNo function's %s changed by more than noise.\n", share);
	} else {
		fprintf(out, "\nChanges in a function's %s, in points:\n", share);
		print_part(&table, diff, all, causes);
	}
	if (causes < real)
		fprintf(out,
			"%s of their callers and callees changed with them; -f json lists those.\n",
			pi_count_figure(real - causes).text);
	if (shown > real) {
		fprintf(out, "\nWithin noise, or less than --min-change:\n");
		print_part(&table, diff, all + real, shown - real);
	}
	pi_table_more(&table, changes->functions.count, shown);
}

static void put_real(struct pi_json *json, const char *key, double value)
{
	uint64_t bits;

	value = round(value * 1e4) / 1e4;
	memcpy(&bits, &value, sizeof(bits));
	pi_json_in_form(json, key, PI_NUMBER_REAL, bits);
}

static void put_change(struct pi_json *json, const struct pi_change *change, double scale,
		       bool has_interval)
{
	for (int side = 0; side < PI_SIDES; side++)
		put_real(json, side_names[side], scale * change->sides[side]);
	put_real(json, "change", 100 * change->change);
	put_real(json, "low", has_interval ? 100 * change->low : NAN);
	put_real(json, "high", has_interval ? 100 * change->high : NAN);
	pi_json_bool(json, "significant", change->real);
	pi_json_close(json, '}');
}

static void put_runs(struct pi_json *json, const struct pi_comparison *comparison,
		     enum pi_side side)
{
	pi_json_open(json, side_names[side], '[');
	for (size_t i = 0; i < comparison->runs.count; i++) {
		const struct pi_diff_run *run = &comparison->runs.items[i];
		if (run->side != side)
			continue;
		pi_json_open(json, NULL, '{');
		pi_json_string(json, "file", run->name);
		pi_json_number(json, "samples", run->samples);
		pi_json_close(json, '}');
	}
	pi_json_close(json, ']');
}

static void put_functions(struct pi_json *json, const char *key, const struct pi_diff *diff,
			  const struct pi_change *change, size_t count)
{
	pi_json_open(json, key, '[');
	for (; count > 0; count--, change++) {
		pi_json_open(json, NULL, '{');
		pi_json_string(json, "name", name_of(diff, change->label));
		if (change->own_caller)
			pi_json_string(json, "under", name_of(diff, change->own_caller));
		if (change->passes_on)
			pi_json_bool(json, "passes_on", true);
		put_change(json, change, 100, true);
	}
	pi_json_close(json, ']');
}

void pi_put_diff(struct pi_json *json, const char *key, const struct pi_diff *diff)
{
	const struct pi_changes *changes = diff->changes;

	pi_json_open(json, key, '{');
	for (enum pi_side side = 0; side < PI_SIDES; side++)
		put_runs(json, diff->comparison, side);
	pi_json_string(json, "by", changes->rules.by_total ? "total" : "self");
	put_real(json, "confidence", 100 * PI_CONFIDENCE);
	put_real(json, "variation", 100 * changes->variation);
	if (changes->has_whole) {
		pi_json_open(json, "whole", '{');
		pi_json_string(json, "unit", changes->whole_is_time ? "ns" : "count");
		put_change(json, &changes->whole, 1, changes->whole_has_interval);
	} else {
		pi_json_null(json, "whole");
	}
	put_functions(json, "functions", diff, changes->functions.items, rows_shown(diff));
	put_functions(json, "subtrees", diff, changes->subtrees.items, changes->subtrees.count);
	pi_json_close(json, '}');
}
