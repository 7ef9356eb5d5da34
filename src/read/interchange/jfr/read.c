/* Reads a JFR file, chunk by chunk. A first pass over each finds what it holds. */
#include "read/interchange/import.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "read/interchange/jfr/importer.h"

#define DEFAULT_PERIOD_NS (20 * PI_MS)
#define ASYNC_PERIOD_NS (10 * PI_MS)
#define ASYNC_WALL_NS (50 * PI_MS)

static const char *const type_names[PI_JFR_KINDS] = {
	[PI_JFR_K_SETTING] = "jdk.ActiveSetting",
	[PI_JFR_K_JVM] = "jdk.JVMInformation",
	[PI_JFR_K_PROCESSOR] = "jdk.CPUInformation",
	[PI_JFR_K_EXECUTION] = "jdk.ExecutionSample",
	[PI_JFR_K_CPU_TIME] = "jdk.CPUTimeSample",
	[PI_JFR_K_CPU_TIME_LOST] = "jdk.CPUTimeSamplesLost",
	[PI_JFR_K_NATIVE_METHOD] = "jdk.NativeMethodSample",
	[PI_JFR_K_WALL] = "profiler.WallClockSample",
	[PI_JFR_K_ALLOCATION] = "jdk.ObjectAllocationSample",
	[PI_JFR_K_NEW_TLAB] = "jdk.ObjectAllocationInNewTLAB",
	[PI_JFR_K_OUTSIDE_TLAB] = "jdk.ObjectAllocationOutsideTLAB",
	[PI_JFR_K_LIVE] = "profiler.LiveObject",
	[PI_JFR_K_MALLOC] = "profiler.Malloc",
	[PI_JFR_K_MONITOR] = "jdk.JavaMonitorEnter",
	[PI_JFR_K_PARK] = "jdk.ThreadPark",
	[PI_JFR_K_NATIVE_LOCK] = "profiler.NativeLock",
	[PI_JFR_K_EXCEPTION] = "jdk.JavaExceptionThrow",
	[PI_JFR_K_ERROR] = "jdk.JavaErrorThrow",
	[PI_JFR_K_PINNED] = "jdk.VirtualThreadPinned",
	[PI_JFR_K_STALL] = "jdk.ZAllocationStall",
	[PI_JFR_K_COMPILATION] = "jdk.Compilation",
	[PI_JFR_K_DEOPTIMIZATION] = "jdk.Deoptimization",
	[PI_JFR_K_COLLECTION] = "jdk.GarbageCollection",
	[PI_JFR_K_PAUSE] = "jdk.GCPhasePause",
	[PI_JFR_K_SAFEPOINT] = "jdk.SafepointBegin",
	[PI_JFR_K_OPERATION] = "jdk.ExecuteVMOperation",
	[PI_JFR_K_HEAP] = "jdk.GCHeapSummary",
	[PI_JFR_K_RSS] = "jdk.ResidentSetSize",
};

struct survey {
	char command[4096];
	uint32_t processors;
	uint64_t least_wait_ns;
};

bool pi_looks_like_jfr(const struct pi_head *head)
{
	return head->size >= 4 && memcmp(head->bytes, "FLR", 4) == 0;
}

static enum pi_jfr_kind kind_of(const struct pi_jfr_class *class)
{
	return class && class->tag
		       ? (enum pi_jfr_kind)((const char *const *)class->tag - type_names)
		       : PI_JFR_KINDS;
}

static void tag_types(struct pi_jfr_importer *importer)
{
	importer->writer = PI_BY_JDK;
	for (struct pi_map_slot *slot = NULL;
	     (slot = pi_map_next(&importer->chunk.classes, slot));) {
		struct pi_jfr_class *class = slot->pointer;

		for (size_t i = 0; i < PI_JFR_KINDS; i++)
			if (strcmp(class->name, type_names[i]) == 0)
				class->tag = &type_names[i];
		if (strcmp(class->name, "profiler.Log") == 0)
			importer->writer = PI_BY_ASYNC_PROFILER;
		else if (strcmp(class->name, "pinspect.Sample") == 0)
			importer->writer = PI_BY_PINSPECT;
	}
}

/* A number of nanoseconds may lack its unit. Returns 0 for anything else. */
static uint64_t duration_in(const char *text)
{
	uint64_t ns = 0;

	if (!text[strspn(text, "0123456789")])
		return strtoull(text, NULL, 10);
	return pi_parse_duration(text, &ns, &(struct pi_err){ 0 }) == 0 ? ns : 0;
}

/* The first interval of an event stays. */
static void offer_interval(struct pi_jfr_importer *importer, enum pi_jfr_event event, uint64_t ns)
{
	if (ns && !(importer->declared >> event & 1))
		importer->intervals[event] = PI_MIN(ns, 3600 * PI_SECOND);
}

static void take_setting(struct pi_jfr_importer *importer, struct survey *survey,
			 const struct pi_jfr_object *setting)
{
	struct pi_jfr_chunk *chunk = &importer->chunk;
	enum pi_jfr_kind kind =
		kind_of(pi_map_get(&chunk->classes, pi_jfr_number(setting, PI_JFR_F_ID) + 1));
	char name[16];

	snprintf(name, sizeof(name), "%s",
		 pi_jfr_text(chunk, setting, PI_JFR_F_NAME, &importer->text));

	const char *value = pi_jfr_text(chunk, setting, PI_JFR_F_TEXT, &importer->text);
	if (importer->writer != PI_BY_JDK && strcmp(name, "event") == 0) {
		snprintf(importer->sampled, sizeof(importer->sampled), "%s", value);
	} else if (kind == PI_JFR_K_EXECUTION && strcmp(name, "wall") == 0) {
		importer->has_both = true;
		offer_interval(importer, PI_JFR_WALL, duration_in(value));
	} else if (kind == PI_JFR_K_EXECUTION &&
		   (strcmp(name, "period") == 0 || strcmp(name, "interval") == 0)) {
		offer_interval(importer, PI_JFR_EXECUTION, duration_in(value));
	} else if (kind == PI_JFR_K_MONITOR && strcmp(name, "threshold") == 0) {
		survey->least_wait_ns = duration_in(value);
	}
}

static void survey_event(struct pi_jfr_importer *importer, struct survey *survey,
			 enum pi_jfr_kind kind, const struct pi_jfr_object *event)
{
	struct pi_jfr_chunk *chunk = &importer->chunk;
	struct pi_builder *builder = importer->builder;
	struct pi_map_slot *slot;

	if (kind == PI_JFR_K_SETTING) {
		take_setting(importer, survey, event);
	} else if (kind == PI_JFR_K_JVM) {
		importer->pid = (uint32_t)pi_jfr_number(event, PI_JFR_F_ID) ?: importer->pid;
		snprintf(survey->command, sizeof(survey->command), "%s%s",
			 importer->writer == PI_BY_PINSPECT ? "" : "java ",
			 pi_jfr_text(chunk, event, PI_JFR_F_TEXT, &importer->text));
	} else if (kind == PI_JFR_K_PROCESSOR) {
		survey->processors = (uint32_t)pi_jfr_number(event, PI_JFR_F_NUMBER);
	} else if (kind == PI_JFR_K_CPU_TIME) {
		offer_interval(importer, PI_JFR_CPU,
			       pi_jfr_ns(chunk, (int64_t)pi_jfr_number(event, PI_JFR_F_DURATION)));
	} else if ((slot = pi_map_put(&importer->collections,
				      pi_jfr_number(event, PI_JFR_F_ID) + 1))) {
		slot->number = pi_builder_string(
			builder, pi_jfr_text(chunk, event, PI_JFR_F_NAME, &importer->text));
		slot->number |=
			(uint64_t)pi_builder_string(
				builder, pi_jfr_text(chunk, event, PI_JFR_F_TEXT, &importer->text))
			<< 32;
	}
}

static void survey_chunk(struct pi_jfr_importer *importer, struct survey *survey)
{
	struct pi_cursor events = pi_jfr_events(&importer->chunk), body;
	struct pi_jfr_object event;

	tag_types(importer);
	for (const struct pi_jfr_class *class;
	     pi_jfr_next_event(&importer->chunk, &events, &class, &body);) {
		enum pi_jfr_kind kind = kind_of(class);

		if ((kind <= PI_JFR_K_PROCESSOR || kind == PI_JFR_K_COLLECTION ||
		     (kind == PI_JFR_K_CPU_TIME && !pi_jfr_has_seen(importer, kind))) &&
		    pi_jfr_decode(&importer->chunk, class, &body, &event))
			survey_event(importer, survey, kind, &event);
		importer->kinds |= 1u << kind;
	}

	bool is_async = importer->writer == PI_BY_ASYNC_PROFILER;
	uint64_t *intervals = importer->intervals;
	if (!intervals[PI_JFR_WALL])
		intervals[PI_JFR_WALL] = intervals[PI_JFR_EXECUTION] ?: ASYNC_WALL_NS;
	if (!intervals[PI_JFR_EXECUTION])
		intervals[PI_JFR_EXECUTION] = is_async ? ASYNC_PERIOD_NS : DEFAULT_PERIOD_NS;
	if (!intervals[PI_JFR_CPU])
		intervals[PI_JFR_CPU] = intervals[PI_JFR_EXECUTION];
}

static void begin(struct pi_jfr_importer *importer, const struct survey *survey)
{
	struct pi_builder *builder = importer->builder;

	importer->first_ns = importer->chunk.start_ns;
	pi_builder_start(builder, pi_jfr_chunk_time(importer),
			 (struct pi_session_record){ importer->first_ns, survey->command,
						     .processors = survey->processors });
	if (importer->writer != PI_BY_JDK)
		return;
	if (!pi_jfr_has_seen(importer, PI_JFR_K_CPU_TIME))
		pi_builder_note(builder, "JFR's execution samples are not CPU time. Each period "
					 "takes a few threads that "
					 "run Java code, and none in native code, the kernel, the "
					 "collector or the compiler.");
	pi_builder_note(
		builder,
		"JFR cuts stacks at 64 frames unless told otherwise, and leaves out what is "
		"shorter than a threshold: compilations, safepoints, and here waits under %g ms.",
		(double)survey->least_wait_ns / PI_MS);
}

static int read_chunk(struct pi_jfr_importer *importer, bool is_first, struct pi_err *err)
{
	struct pi_jfr_chunk *chunk = &importer->chunk;
	struct pi_cursor events = pi_jfr_events(chunk), body;
	struct survey survey = { .command = "java" };
	struct pi_jfr_object event;
	int rc = 0;

	survey_chunk(importer, &survey);
	if (is_first)
		begin(importer, &survey);
	for (enum pi_jfr_event each = 0; each < PI_JFR_EVENTS; each++)
		for (enum pi_jfr_kind kind = 0; kind < PI_JFR_KINDS; kind++)
			if (pi_jfr_has_seen(importer, kind) &&
			    pi_jfr_event_of(importer, kind) == each)
				pi_jfr_declare(importer, each);
	pi_builder_name(importer->builder, importer->pid, 0, "java");
	for (const struct pi_jfr_class *class;
	     rc == 0 && pi_jfr_next_event(chunk, &events, &class, &body);) {
		if (!class || pi_jfr_event_of(importer, kind_of(class)) == PI_JFR_EVENTS)
			continue;
		if (pi_jfr_decode(chunk, class, &body, &event))
			rc = pi_jfr_take_event(importer, kind_of(class), &event, err);
		else
			chunk->is_damaged = true;
	}
	pi_jfr_constants_clear(&importer->constants);
	pi_map_clear(&importer->collections);
	return rc ?: pi_writer_flush(importer->builder->writer, err);
}

int pi_import_jfr(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err)
{
	struct pi_jfr_importer importer = { builder, .constants = { &importer.chunk, builder },
					    .pid = 1 };
	const struct pi_jfr_chunk *chunk = &importer.chunk;
	uint64_t end_ns = 0;
	size_t chunks = 0;
	int rc = 0, loaded;

	while (rc == 0 && (loaded = pi_jfr_chunk_load(&importer.chunk, stream->file, err)) > 0) {
		rc = read_chunk(&importer, chunks++ == 0, err);
		end_ns = PI_MAX(end_ns, pi_jfr_chunk_time(&importer) +
						PI_MIN(chunk->duration_ns, INT64_MAX / 4));
		if (chunk->is_unfinished || chunk->is_damaged)
			pi_builder_note(builder,
					"Chunk %zu of the file is %s; what is intact was read.",
					chunks, chunk->is_unfinished ? "unfinished" : "damaged");
	}
	if (rc == 0 && loaded < 0 && chunks > 0)
		pi_builder_note(builder, "The file was read up to chunk %zu, where %s.", chunks + 1,
				err->msg);
	else if (rc == 0 && chunks == 0)
		rc = loaded ?: pi_fail(err, ENODATA, "holds no JFR chunk");
	pi_jfr_chunk_clear(&importer.chunk);
	pi_buffer_clear(&importer.text);
	pi_map_clear(&importer.locks);
	return rc ?: pi_builder_end(builder, PI_MAX(end_ns, builder->last_ns), err);
}
