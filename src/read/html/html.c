#include "read/html/html.h"

#include "base/clock.h"
#include "read/html/sources.h"
#include "read/html/stacks.h"
#include "read/html/timeline.h"
#include "read/views/explain/findings.h"

/* For all events together. They keep the page below 10 MB, and quick to open. */
#define SAMPLE_BUDGET 1300000
#define BOX_BUDGET 1400000
#define TICKS (1 << 23)
/* Up to so many samples keep their times exactly, which takes two more bytes each. */
#define MOST_EXACT_TIMES 300000

/* cmake/web.cmake bundles web/ into PI_PAGE_FILE. */
__asm__(".pushsection .rodata\n"
	"page:\n"
	".incbin \"" PI_PAGE_FILE "\"\n"
	".byte 0\n"
	".popsection");
extern const char page[] __attribute__((visibility("hidden")));

static const char placeholder[] = "\"the profile\"";

struct writer {
	struct pi_json json;
	struct pi_threads threads;
	struct pi_sources sources;
	size_t shares; /* into which the budgets are split */
};

static void begin_page(struct pi_json *json)
{
	fwrite(page, 1, (size_t)(strstr(page, placeholder) - page), json->out);
	json->in_html = true;
	pi_json_open(json, NULL, '{');
}

static void end_page(struct pi_json *json)
{
	pi_json_close(json, '}');
	fputs(strstr(page, placeholder) + strlen(placeholder), json->out);
}

static void put_fact(void *json, const struct pi_fact *fact)
{
	/* The page has a menu for them. */
	if (strcmp(fact->topic, "Events") == 0)
		return;
	pi_json_open(json, NULL, '{');
	pi_json_string(json, "topic", fact->topic);
	pi_json_string(json, "text", fact->text);
	pi_json_bool(json, "worrying", fact->worrying);
	pi_json_close(json, '}');
}

/* The page multiplies samples by their interval itself. */
static bool counts_intervals(const struct pi_event_summary *event, enum pi_metric metric)
{
	return pi_is_evenly_timed(event) && (metric == PI_METRIC_SAMPLES || metric == PI_METRIC_NS);
}

static int put_view(struct writer *writer, const struct pi_scan *scan, struct pi_samples *samples,
		    struct pi_err *err)
{
	const struct pi_event_summary *event = scan->event;
	enum pi_metric metric = scan->query.metric;
	uint64_t interval = counts_intervals(event, metric) ? event->event.interval : 0;
	struct pi_json *json = &writer->json;

	pi_samples_thin(samples, SAMPLE_BUDGET / writer->shares);

	struct pi_page_stacks stacks = {
		.labels = &scan->labels,
		.tree = &samples->tree,
		.samples = samples->all.items,
		.count = samples->all.count,
		.box_budget = BOX_BUDGET / writer->shares,
		.tick_ns =
			samples->all.count * writer->shares <= MOST_EXACT_TIMES
				? 1
				: PI_MAX((scan->summary.last_ns - scan->summary.start_ns) / TICKS,
					 1),
		.step = interval && metric == PI_METRIC_NS ? interval : 1,
		.ends_in_classes = pi_ends_in_classes(event) && !scan->query.detail.unit,
	};
	/* Round, so that a sample at a round time is not moved across it. */
	for (uint64_t tick = 1, least = stacks.tick_ns; tick <= least; tick *= 10)
		stacks.tick_ns = tick;

	pi_json_open(json, NULL, '{');
	pi_json_string(json, "event", event ? event->event.name : "");
	pi_json_string(json, "metric", pi_metric_names[metric]);
	pi_json_number(json, "interval", interval);
	pi_json_number(json, "tick", stacks.tick_ns);
	pi_json_number(json, "merged", samples->merged);
	pi_json_bool(json, "hasStates", pi_has_states(event));
	pi_json_bool(json, "hasSpans", event && pi_has_spans(&event->event));
	pi_json_bool(json, "exact", pi_is_exact(event));
	pi_json_bool(json, "endsInClasses", stacks.ends_in_classes);
	pi_json_bool(json, "imported", pi_is_imported(event));
	if (scan->query.sums) {
		pi_json_number(json, "hosts", scan->query.sums->hosts);
		pi_json_number(
			json, "samplesAnObservation",
			event ? (uint64_t)PI_MIN(
					scan->query.sums->samples_an_observation[event->event.id],
					1e15)
			      : 1);
	}
	if (scan->samples == 0)
		pi_json_string(json, "whyEmpty", pi_why_empty(scan));
	pi_json_open(json, "facts", '[');
	pi_overview(scan, PI_OVERVIEW_PROFILE, put_fact, json);
	pi_json_close(json, ']');

	int rc = pi_sources_note(&writer->sources, &scan->labels, samples->all.items,
				 samples->all.count)
			 ? pi_put_page_stacks(json, &stacks, err)
			 : pi_fail(err, ENOMEM, "out of memory");
	pi_json_close(json, '}');
	return rc;
}

static struct pi_samples new_samples(struct writer *writer)
{
	return (struct pi_samples){ .threads = &writer->threads,
				    .limit = SAMPLE_BUDGET / writer->shares,
				    .classes_have_lines = true,
				    .tree.with_modes = true };
}

/* An event that lacks the metric, or the states that the query wants, gives no view. */
static int put_further_view(struct writer *writer, const struct pi_scan *first,
			    const struct pi_event_summary *event, enum pi_metric metric,
			    struct pi_err *err)
{
	struct pi_query query = first->query;

	query.event = event->event.name;
	query.metric = metric;

	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_again(first, &query);
	if (!scan)
		return pi_fail(err, ENOMEM, "out of memory");

	struct pi_samples samples = new_samples(writer);
	int rc = pi_samples_build(&samples, scan, err);
	if (rc == 0 && scan->samples > 0)
		rc = put_view(writer, scan, &samples, err);
	pi_samples_clear(&samples);
	return rc == -ENODATA ? 0 : rc;
}

static bool is_shown(const struct pi_scan *scan, const struct pi_event_summary *event)
{
	return pi_has_stacks(event) && (event == scan->event || !scan->query.event);
}

static int put_further_views(struct writer *writer, const struct pi_scan *scan, struct pi_err *err)
{
	int rc = 0;

	for (size_t i = 0; i < scan->summary.event_count; i++) {
		const struct pi_event_summary *event = &scan->summary.events[i];
		for (enum pi_metric metric = 0; rc == 0 && metric < PI_METRICS; metric++) {
			bool repeats =
				counts_intervals(event, metric)
					? metric == PI_METRIC_NS || event == scan->event
					: metric == scan->query.metric && event == scan->event;
			/* A call tree takes samples to mean calls. */
			repeats |= metric == PI_METRIC_SAMPLES && pi_is_exact(event);
			if (is_shown(scan, event) && !repeats)
				rc = put_further_view(writer, scan, event, metric, err);
		}
	}
	return rc;
}

static void put_threads(struct writer *writer, const struct pi_summary *summary)
{
	struct pi_json *json = &writer->json;

	pi_json_open(json, "threads", '[');
	for (size_t i = 0; i < writer->threads.ids.count; i++) {
		struct pi_thread_id id = writer->threads.ids.items[i];
		pi_json_open(json, NULL, '[');
		pi_json_number(json, NULL, id.pid);
		pi_json_number(json, NULL, id.tid);
		pi_json_string(json, NULL, pi_thread_name(summary, id.pid, id.tid));
		pi_json_string(json, NULL, pi_process_name(summary, id.pid));
		pi_json_close(json, ']');
	}
	pi_json_close(json, ']');
}

static int put_findings(struct pi_json *json, const struct pi_scan *scan, struct pi_err *err)
{
	__attribute__((cleanup(pi_evidence_clear))) struct pi_evidence evidence = { 0 };
	struct pi_findings findings;

	if (scan->query.event || scan->query.sums || pi_query_reshapes_stacks(&scan->query) ||
	    !scan->event || pi_is_imported(scan->event))
		return 0;

	int rc = pi_evidence_gather(&evidence, scan, err);
	if (rc == 0) {
		pi_findings_make(&findings, &evidence);
		pi_put_findings(json, "findings", &findings, "");
		pi_json_bool(json, "seesAllCauses", !findings.lacking);
	}
	return rc;
}

static int put_account(struct pi_json *json, const struct pi_scan *scan, struct pi_err *err)
{
	struct pi_task_account account;
	int rc = pi_task_account_build(&account, scan, scan->query.tasks, err);

	if (rc == 0 && account.chosen.samples > 0)
		pi_put_task_account(json, "account", &account);
	pi_task_account_clear(&account);
	return rc;
}

static int put_recording(struct writer *writer, const struct pi_scan *scan,
			 struct pi_samples *samples, struct pi_timeline *timeline,
			 struct pi_err *err)
{
	struct pi_json *json = &writer->json;
	size_t events = 0;

	for (size_t i = 0; i < scan->summary.event_count; i++)
		events += is_shown(scan, &scan->summary.events[i]);
	writer->shares = PI_MAX(events, 1);

	begin_page(json);
	pi_json_number(json, "duration", scan->summary.last_ns - scan->summary.start_ns);
	pi_json_number(json, "startTime", scan->summary.session.realtime_ns / PI_MS);
	if (!pi_query_has_filters(&scan->query) && !scan->query.sums) {
		pi_json_number(json, "pauses", scan->summary.pauses);
		pi_json_number(json, "pauseTime", scan->summary.pause_ns);
	}
	pi_json_open(json, "views", '[');

	int rc = put_view(writer, scan, samples, err);
	pi_samples_clear(samples);
	if (rc == 0)
		rc = put_further_views(writer, scan, err);
	pi_json_close(json, ']');
	if (rc == 0 && !pi_put_timeline(json, "timeline", timeline))
		rc = pi_fail(err, ENOMEM, "out of memory");
	put_threads(writer, &scan->summary);
	if (rc == 0)
		rc = scan->tasks ? put_account(json, scan, err) : put_findings(json, scan, err);
	if (rc == 0 && !pi_put_sources(json, "sources", &writer->sources))
		rc = pi_fail(err, ENOMEM, "out of memory");
	end_page(json);
	return rc;
}

int pi_write_html(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct writer writer = { .json.out = out,
				 .sources.folders = &scan->query.source_folders,
				 .shares = 1 };
	struct pi_samples samples = new_samples(&writer);
	struct pi_timeline timeline = { .threads = &writer.threads };
	struct pi_timeline_events timeline_events = { .scan = scan,
						      .on_end = pi_timeline_add,
						      .context = &timeline };

	pi_timeline_events_begin(&timeline_events);

	int rc = pi_samples_build(&samples, scan, err);
	if (rc == 0 && !pi_timeline_events_finish(&timeline_events))
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0)
		rc = put_recording(&writer, scan, &samples, &timeline, err);
	pi_timeline_events_clear(&timeline_events);
	pi_timeline_clear(&timeline);
	pi_samples_clear(&samples);
	pi_threads_clear(&writer.threads);
	pi_tally_clear(&writer.sources.lines);
	return rc;
}

/* To the page, the sides are two threads. */
static int put_sides(struct pi_json *json, const struct pi_comparison *comparison,
		     struct pi_err *err)
{
	PI_VECTOR(struct pi_sample) samples = { 0 };
	bool done = true;

	for (uint32_t side = 0; side < PI_SIDES; side++) {
		for (uint32_t node = 0; done && node < comparison->selves[side].count; node++) {
			struct pi_sample sample = { .value = comparison->selves[side].items[node],
						    .node = node,
						    .thread = side };
			done = sample.value == 0 || pi_vector_push(&samples, sample);
		}
	}

	struct pi_page_stacks stacks = { &comparison->labels,
					 &comparison->tree,
					 samples.items,
					 samples.count,
					 BOX_BUDGET,
					 1,
					 1,
					 false };
	int rc = done ? pi_put_page_stacks(json, &stacks, err)
		      : pi_fail(err, ENOMEM, "out of memory");
	free(samples.items);
	return rc;
}

int pi_write_diff_html(FILE *out, const struct pi_diff *diff, struct pi_err *err)
{
	struct pi_json json = { .out = out };

	begin_page(&json);
	pi_put_diff(&json, "diff", diff);
	pi_json_open(&json, "views", '[');
	pi_json_open(&json, NULL, '{');
	pi_json_string(&json, "event", diff->comparison->event ? diff->comparison->event : "");
	pi_json_string(&json, "metric", pi_metric_names[diff->comparison->metric]);
	pi_json_open(&json, "facts", '[');
	pi_diff_overview(diff, put_fact, &json);
	pi_json_close(&json, ']');

	int rc = put_sides(&json, diff->comparison, err);
	pi_json_close(&json, '}');
	pi_json_close(&json, ']');
	end_page(&json);
	return rc;
}
