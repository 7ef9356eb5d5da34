#include "output/html.h"

#include "analysis/outline.h"
#include "format/fields.h"
#include "output/figures.h"
#include "output/json.h"
#include "output/overview.h"

/* Keeps the page below 10 MB, and quick to open. */
#define BOX_BUDGET 300000

/* cmake/web.cmake joins the files of web/ into PI_PAGE_FILE. */
__asm__(".pushsection .rodata\n"
	"page:\n"
	".incbin \"" PI_PAGE_FILE "\"\n"
	".byte 0\n"
	".popsection");
extern const char page[] __attribute__((visibility("hidden")));

static const char placeholder[] = "\"the profile\"";

static void put_fact(void *json, const struct pi_fact *fact)
{
	pi_json_open(json, NULL, '{');
	pi_json_string(json, "topic", fact->topic);
	pi_json_string(json, "text", fact->text);
	pi_json_bool(json, "worrying", fact->worrying);
	pi_json_close(json, '}');
}

static void put_facts(struct pi_json *json, const struct pi_scan *scan,
		      const struct pi_outline *outline)
{
	bool timed = scan->query.metric == PI_METRIC_NS;
	char text[200];

	pi_json_open(json, "facts", '[');
	pi_overview(scan, PI_OVERVIEW_PROFILE, put_fact, json);
	if (outline->omitted > 0) {
		snprintf(text, sizeof(text),
			 "%s boxes of less than %s%s are not drawn or searched; their callers "
			 "still count them",
			 pi_count_figure(outline->omitted).text,
			 (timed ? pi_duration_figure : pi_count_figure)(outline->least_total).text,
			 timed ? "" : " samples");
		put_fact(json, &(struct pi_fact){ "Thinned", text, false });
	}
	pi_json_close(json, ']');
	if (scan->samples == 0)
		pi_json_string(json, "whyEmpty", pi_why_empty(scan));
}

static void put_label(struct pi_json *json, const struct pi_label *label)
{
	pi_json_open(json, NULL, '[');
	pi_json_string(json, NULL, label->text);
	if (label->kind < PI_FUNCTION_KINDS)
		pi_json_string(json, NULL, pi_function_kind_name(label->kind));
	else
		pi_json_string(json, NULL, label->kind == PI_LABEL_GROUP ? "group" : "marker");
	pi_json_string(json, NULL, label->module);
	pi_json_close(json, ']');
}

/* Lists only the labels that are drawn, and notes in `numbers` their place plus 1. */
static void put_labels(struct pi_json *json, const struct pi_labels *labels,
		       const struct pi_tree *tree, const struct pi_outline *outline,
		       uint32_t *numbers)
{
	uint32_t count = 0;

	pi_json_open(json, "labels", '[');
	for (size_t i = 1; i < outline->count; i++) {
		uint32_t label = tree->nodes.items[outline->branches[i].node].label;
		if (numbers[label] == 0) {
			numbers[label] = ++count;
			put_label(json, pi_label(labels, label));
		}
	}
	pi_json_close(json, ']');
}

static void put_boxes(struct pi_json *json, const struct pi_tree *tree,
		      const struct pi_outline *outline, const uint32_t *numbers)
{
	pi_json_open(json, "modes", '[');
	for (unsigned mode = 0; mode <= PI_MODE_INLINED; mode++)
		pi_json_string(json, NULL,
			       mode == PI_MODE_INLINED ? "inlined" : pi_tier_name(mode));
	pi_json_close(json, ']');

	pi_json_open(json, "boxes", '[');
	for (size_t i = 1; i < outline->count; i++) {
		const struct pi_branch *branch = &outline->branches[i];
		const struct pi_node *node = &tree->nodes.items[branch->node];
		pi_json_number(json, NULL, branch->depth);
		pi_json_number(json, NULL, numbers[node->label] - 1);
		pi_json_number(json, NULL, tree->votes.items[branch->node].mode);
		pi_json_number(json, NULL, branch->total);
		pi_json_number(json, NULL, node->self);
	}
	pi_json_close(json, ']');
}

int pi_write_html(FILE *out, const struct pi_scan *scan, const struct pi_tree *tree,
		  struct pi_err *err)
{
	PI_CLEANUP(free) uint32_t *numbers = calloc(scan->labels.all.count + 1, sizeof(*numbers));
	struct pi_outline_rules rules = { .budget = BOX_BUDGET, .by_name = true };
	struct pi_json json = { .out = out, .in_html = true };
	const char *gap = strstr(page, placeholder);
	struct pi_outline outline;

	if (!numbers)
		return pi_fail(err, ENOMEM, "out of memory");
	int rc = pi_outline_build(&outline, tree, &scan->labels, rules, err);
	if (rc < 0)
		return rc;

	fwrite(page, 1, (size_t)(gap - page), out);
	pi_json_open(&json, NULL, '{');
	pi_json_string(&json, "metric", pi_metric_name(scan->query.metric));
	pi_json_number(&json, "total", scan->total);
	put_facts(&json, scan, &outline);
	put_labels(&json, &scan->labels, tree, &outline, numbers);
	put_boxes(&json, tree, &outline, numbers);
	pi_json_close(&json, '}');
	fputs(gap + strlen(placeholder), out);
	free(outline.branches);
	return 0;
}
