/* log-rt: call trees as text. docs/guides/jprof.md describes it. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "calltree/line.h"

#define LEVEL_WIDTH 4
#define PADDED_WIDTH 16
#define DEEPEST_INDENT 64

struct printer {
	const struct pi_call_profile *profile;
	const struct pi_call_style *style;
	const struct pi_call_thread *thread;
	FILE *out;
	int width;
	PI_VECTOR(uint64_t) identities; /* by depth */
	uint64_t removed[PI_SOURCES], kept[PI_SOURCES];
};

static bool has_delta(const struct printer *printer, struct pi_call_metric metric)
{
	return printer->style->deltas && !pi_call_metric_is_composite(metric);
}

/* A hash of the names from the thread down, so it is the same in any run. */
static char *put_identity(struct printer *printer, const struct pi_call_visit *visit, char *at)
{
	const struct pi_call_method *method =
		pi_call_method(printer->profile->methods, visit->node->method);
	const char *name = visit->depth ? method->shown : strchr(printer->thread->word, '_');

	if (!pi_vector_extend(&printer->identities, visit->depth + 1))
		return NULL;

	uint64_t *identity = &printer->identities.items[visit->depth];
	*identity = pi_hash_bytes(name, strlen(name), visit->depth ? identity[-1] : 0);
	return at + sprintf(at, "%016" PRIx64 " ", *identity);
}

static bool has_object_columns(const struct printer *printer)
{
	return printer->profile->objects && !printer->style->object_records;
}

static char *put_objects(const struct printer *printer, char *at, const uint64_t *values)
{
	for (int i = 0; i < PI_OBJECT_VALUES; i++)
		at = pi_put_count(at, values ? values[i] : 0, printer->width);
	return at;
}

static void print_class(const struct printer *printer, const struct pi_object_count *count,
			uint32_t depth)
{
	const struct pi_call_style *style = printer->style;
	const struct pi_call_metrics *metrics = &printer->profile->setup->metrics;
	char line[PI_LINE_ROOM], *at = line;
	size_t zeros = 2 + metrics->count + style->births + style->identities;

	for (size_t i = 0; i < metrics->count; i++)
		zeros += has_delta(printer, metrics->items[i]);
	if (style->object_records)
		at += sprintf(at, "%*s ", style->padded ? LEVEL_WIDTH : 0, "--");
	else
		at = pi_put_count(at, depth, style->padded ? LEVEL_WIDTH : 0);
	for (; zeros > 0 && !style->object_records; zeros--)
		at = pi_put_count(at, 0, printer->width);
	at = put_objects(printer, at, count->values);
	fprintf(printer->out, "%.*s%*s%s\n", (int)(at - line), line,
		style->padded ? (int)PI_MIN(depth, DEEPEST_INDENT) : 0, "", count->name);
}

static void print_classes(const struct printer *printer, const struct pi_call_visit *visit)
{
	const pi_object_counts *counts = printer->profile->objects;
	size_t node = (size_t)((const char *)visit->node - printer->profile->space->base), low = 0;

	for (size_t high = counts->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (counts->items[middle].node < node)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < counts->count && counts->items[low].node == node; low++)
		print_class(printer, &counts->items[low], visit->depth + 1);
}

static bool print_node(void *context, const struct pi_call_visit *visit)
{
	struct printer *printer = context;
	const struct pi_call_profile *profile = printer->profile;
	const struct pi_call_style *style = printer->style;
	const struct pi_call_metrics *metrics = &profile->setup->metrics;
	uint64_t amounts[PI_SOURCES], removed[PI_SOURCES];
	char line[PI_LINE_ROOM], *at = line;

	at = pi_put_count(at, visit->depth, style->padded ? LEVEL_WIDTH : 0);
	at = pi_put_count(at, visit->depth ? visit->node->calls : 1, printer->width);
	at = pi_put_count(at, visit->callees, printer->width);
	if (metrics->count > 0)
		pi_call_amounts(profile->setup, visit, amounts, removed);
	for (size_t i = 0; i < metrics->count; i++) {
		struct pi_call_metric metric = metrics->items[i];
		at = pi_put_metric(at, profile->setup, metric, amounts, printer->width);
		if (has_delta(printer, metric))
			at = pi_put_metric(at, profile->setup, metric, removed, printer->width);
	}
	if (style->births)
		at = pi_put_count(at, visit->node->values[profile->space->value_count - 1],
				  printer->width);
	if (style->identities && !(at = put_identity(printer, visit, at)))
		return false;
	if (has_object_columns(printer))
		at = put_objects(printer, at, NULL);
	for (uint32_t i = 0; style->padded && i < PI_MIN(visit->depth, DEEPEST_INDENT); i++)
		*at++ = ' ';
	if (visit->depth)
		pi_put_method(printer->out, line, at,
			      pi_call_method(profile->methods, visit->node->method), style->types);
	else
		fprintf(printer->out, "%.*s%s", (int)(at - line), line, printer->thread->word);
	putc_unlocked('\n', printer->out);
	if (profile->objects)
		print_classes(printer, visit);
	return true;
}

static bool sum_node(void *context, const struct pi_call_visit *visit)
{
	struct printer *printer = context;
	uint64_t amounts[PI_SOURCES], removed[PI_SOURCES];

	pi_call_amounts(printer->profile->setup, visit, amounts, removed);
	for (int i = 0; i < PI_SOURCES; i++) {
		printer->kept[i] += amounts[i];
		printer->removed[i] += removed[i];
	}
	return true;
}

static bool walk_all(struct printer *printer, bool (*visit)(void *, const struct pi_call_visit *))
{
	const struct pi_call_profile *profile = printer->profile;

	for (size_t i = 0; i < profile->threads->count; i++) {
		printer->thread = &profile->threads->items[i];
		if (!pi_call_walk(profile->space, &printer->thread->tree, visit, printer))
			return false;
	}
	return true;
}

static void print_base_values(const struct printer *printer)
{
	static const char *const units[] = { "", ", in nanoseconds", ", in microseconds",
					     ", in milliseconds", ", in seconds" };
	const struct pi_call_setup *setup = printer->profile->setup;
	char name[PI_METRIC_TEXT_SIZE];

	fputs("Base Values\n", printer->out);
	for (size_t i = 0; i < setup->metrics.count; i++) {
		struct pi_call_metric metric = setup->metrics.items[i];
		bool in_ticks = !metric.scale && pi_call_metric_sources(metric, setup->sources) &
							 (PI_FROM(TICKS) | PI_FROM(CPU_NS));
		pi_call_metric_name(metric, name);
		fprintf(printer->out, "  :: %s = %s%s\n", name,
			pi_call_metric_meaning(setup, metric),
			in_ticks ? ", in cycles of the time-stamp counter" : units[metric.scale]);
	}
	if (setup->metrics.count == 0)
		fputs("  :: None: calls are only counted\n", printer->out);
}

static void print_legends(const struct printer *printer)
{
	const struct pi_call_style *style = printer->style;

	print_base_values(printer);
	fprintf(printer->out,
		"\nColumn Labels\n"
		"  :: LV = Level of nesting; a thread is at zero\n"
		"  :: CALLS = Calls of this method on this path\n"
		"  :: CEE = Calls that it made\n"
		"%s%s%s%s"
		"  :: NAME = Method or thread. Values are its own, without those of its "
		"callees\n\n",
		style->deltas ? "  :: DELTA_... = What calibration took off that metric\n" : "",
		style->births ? "  :: TS = Cycles from the agent's start to the first call\n" : "",
		style->identities ? "  :: ID = Identity of the path\n" : "",
		printer->profile->objects ? "  :: AO AB LO LB = Objects and bytes of a (class): "
					    "allocated, and still live\n"
					  : "");
	if (style->legend && style->types)
		fputs("Method Types\n"
		      "  :: M = Method, interpreted or compiled\n"
		      "  :: N = Native\n"
		      "  :: B = Builtin: compiled callers pass no probe, so CALLS is a lower "
		      "bound\n"
		      "  :: O = Other\n\n",
		      printer->out);
}

static void print_calibration(const struct printer *printer)
{
	const struct pi_call_setup *setup = printer->profile->setup;
	char name[PI_METRIC_TEXT_SIZE];

	fputs("Calibration\n", printer->out);
	for (size_t i = 0; i < setup->metrics.count; i++) {
		struct pi_call_metric metric = setup->metrics.items[i];
		uint64_t inner[PI_SOURCES], outer[PI_SOURCES];
		if (pi_call_metric_is_composite(metric))
			continue;
		for (int source = 0; source < PI_SOURCES; source++) {
			inner[source] = (uint64_t)(setup->costs[source].inner * 1000);
			outer[source] = (uint64_t)(setup->costs[source].outer * 1000);
		}
		pi_call_metric_name(metric, name);
		fprintf(printer->out,
			"  :: %s: subtracted %" PRIu64 ", left %" PRIu64
			"; a thousand calls cost %" PRIu64 " in the method and %" PRIu64
			" in its caller\n",
			name, pi_call_metric_value(setup, metric, printer->removed),
			pi_call_metric_value(setup, metric, printer->kept),
			pi_call_metric_value(setup, metric, inner),
			pi_call_metric_value(setup, metric, outer));
	}
	fputc('\n', printer->out);
}

/* Without their types, builtins need a list of their own. */
static void print_doubts(const struct printer *printer)
{
	const struct pi_call_profile *profile = printer->profile;
	const char *heading = "Not Counted Exactly\n";

	for (uint32_t id = PI_FIRST_METHOD; id < pi_call_methods_end(profile->methods); id++) {
		const struct pi_call_method *method = pi_call_method(profile->methods, id);
		const char *why = method->refusal;
		if (!why && method->traits & PI_METHOD_OUTGROWN)
			why = "its probes make it too large for the JIT, so it is slow without "
			      "-XX:-DontCompileHugeMethods";
		if (!why && (printer->style->types || !(method->traits & PI_METHOD_INTRINSIC)))
			continue;
		fprintf(printer->out, "%s  :: %s: ", heading, method->shown);
		pi_print_safe(printer->out, why ?: "it is a builtin, whose count is a lower bound");
		fputc('\n', printer->out);
		heading = "";
	}
	if (profile->warning)
		fprintf(printer->out, "%s  :: %s\n", heading, profile->warning);
	if (profile->warning || !*heading)
		fputc('\n', printer->out);
}

static void print_tiers(const struct printer *printer)
{
	const struct pi_call_methods *methods = printer->profile->methods;
	const char *heading =
		"Not Timed\n"
		"  :: C = Counted only; its later time and callees count for its caller\n"
		"  :: U = Unprobed: likewise, and CALLS is a lower bound\n";

	for (uint32_t id = PI_FIRST_METHOD; id < pi_call_methods_end(methods); id++) {
		const struct pi_call_method *method = pi_call_method(methods, id);
		uint32_t traits = method->traits;
		if (!(traits & (PI_METHOD_COUNTED | PI_METHOD_UNPROBED)))
			continue;
		fprintf(printer->out, "%s  :: %c:%s", heading,
			traits & PI_METHOD_UNPROBED ? 'U' : 'C', method->shown);

		PI_CLEANUP(free) char *story = strdup(method->story ?: "");
		for (char *rest = story, *line; (line = strsep(&rest, "\n")) && *line;) {
			fputs(line == story ? ": " : "; ", printer->out);
			pi_print_safe(printer->out, line);
		}
		fputc('\n', printer->out);
		heading = "";
	}
	if (!*heading)
		fputc('\n', printer->out);
}

static void print_heading(const struct printer *printer)
{
	const struct pi_call_metrics *metrics = &printer->profile->setup->metrics;
	char name[sizeof("DELTA_") + PI_METRIC_TEXT_SIZE] = "DELTA_";
	char *plain = name + strlen(name);
	int width = printer->width;

	fprintf(printer->out, "%*s %*s %*s ", width ? LEVEL_WIDTH : 0, "LV", width, "CALLS", width,
		"CEE");
	for (size_t i = 0; i < metrics->count; i++) {
		pi_call_metric_name(metrics->items[i], plain);
		fprintf(printer->out, "%*s ", width, plain);
		if (has_delta(printer, metrics->items[i]))
			fprintf(printer->out, "%*s ", width, name);
	}
	if (printer->style->births)
		fprintf(printer->out, "%*s ", width, "TS");
	if (printer->style->identities)
		fprintf(printer->out, "%*s ", width, "ID");
	if (has_object_columns(printer))
		fprintf(printer->out, "%*s %*s %*s %*s ", width, "AO", width, "AB", width, "LO",
			width, "LB");
	fputs("NAME\n", printer->out);
}

bool pi_call_profile_print(const struct pi_call_profile *profile, const struct pi_call_style *style,
			   FILE *out)
{
	struct printer printer = { .profile = profile,
				   .style = style,
				   .out = out,
				   .width = style->padded ? PADDED_WIDTH : 0 };

	print_legends(&printer);
	if (profile->setup->metrics.count > 0) {
		if (!walk_all(&printer, sum_node))
			return false;
		print_calibration(&printer);
	}
	print_doubts(&printer);
	print_tiers(&printer);
	fprintf(out, "Elapsed_Cycles=%" PRIu64 "\nProcess_Number_ID=%" PRIu32 "\n\n",
		profile->elapsed_ticks, profile->pid);
	print_heading(&printer);

	bool done = walk_all(&printer, print_node);
	free(printer.identities.items);
	return done;
}
