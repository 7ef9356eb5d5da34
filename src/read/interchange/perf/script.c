/* Reads the text of `perf script`: a line for each sample, and an indented one for each frame. */
#include "read/interchange/import.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/lines.h"
#include "read/interchange/perf/importer.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define BLANKS " \t"
#define HEADER_START "# ========"

/* COMM [PID/]TID [[CPU]] SECONDS: [PERIOD] EVENT: REST */
struct heading {
	char *name, *event, *rest;
	uint32_t pid, tid;
	uint64_t time_ns, period;
	bool has_pid;
};

struct parser {
	struct pi_builder *builder;
	uint64_t realtime_ns;
	struct {
		uint32_t name;
		uint64_t interval;
	} events[PI_MAX_EVENTS];
	uint32_t event_count;
	struct pi_record sample;
	uint64_t weight;    /* 0 between samples */
	bool has_own_frame; /* from its heading */
};

/* Cuts the last word off the text before `end`, and returns it. */
static char *last_word(char *text, char *end)
{
	while (end > text && isblank((unsigned char)end[-1]))
		end--;
	*end = '\0';
	while (end > text && !isblank((unsigned char)end[-1]))
		end--;
	return end;
}

/* A thread's name may hold anything, so the time is the anchor. */
static char *find_time(char *line)
{
	for (char *at = line; (at = strchr(at, ' '));) {
		size_t whole = strspn(++at, DIGITS),
		       fraction = whole && at[whole] == '.' ? strspn(at + whole + 1, DIGITS) : 0;

		if (fraction >= 6 && at[whole + 1 + fraction] == ':')
			return at;
	}
	return NULL;
}

/* Cuts the line up. */
static bool parse_heading(char *line, struct heading *heading)
{
	char *time = find_time(line), *at;

	if (!time)
		return false;

	uint64_t seconds = strtoull(time, &at, 10);
	double fraction = strtod(at, &at);
	heading->time_ns = PI_MIN(seconds, UINT32_MAX) * PI_SECOND +
			   (uint64_t)(PI_MIN(fraction, 1) * PI_SECOND);
	at += strspn(at, ":" BLANKS);
	heading->period =
		isblank((unsigned char)at[strspn(at, DIGITS)]) ? strtoull(at, &at, 10) : 0;
	heading->event = at + strspn(at, BLANKS);
	heading->rest = heading->event + strcspn(heading->event, BLANKS);
	if (heading->rest == heading->event || heading->rest[-1] != ':')
		return false;
	heading->rest[-1] = '\0';

	char *ids = last_word(line, time);
	if (*ids == '[' && ids > line)
		ids = last_word(line, ids);
	heading->pid = (uint32_t)strtoul(ids, &at, 10);
	heading->has_pid = *at == '/';
	heading->tid = heading->has_pid ? (uint32_t)strtoul(at + 1, &at, 10) : heading->pid;
	if (at == ids || *at)
		return false;
	last_word(line, ids);
	heading->name = line + strspn(line, BLANKS);
	return true;
}

bool pi_looks_like_perf_script(const struct pi_head *head)
{
	char text[sizeof(head->bytes) + 1], *end = text, *rest;
	struct heading heading;

	/* What tells the format is ASCII, in whichever encoding. */
	for (size_t i = 0; i < head->size; i++)
		if (head->bytes[i] > 0 && head->bytes[i] < 0x80)
			*end++ = (char)head->bytes[i];
	*end = '\0';
	if (strncmp(text, HEADER_START, strlen(HEADER_START)) == 0)
		return true;
	for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
		if (*line != '#')
			return parse_heading(line, &heading);
	return false;
}

/* ADDRESS SYMBOL[+0xOFFSET] (FILE). Names may hold brackets too. */
static uint32_t parse_frame(struct pi_builder *builder, char *text)
{
	char *name = text + strspn(text, BLANKS), *file = name + strlen(name);
	size_t digits = strspn(name, HEX_DIGITS);

	if (digits == 0 || name[digits] != ' ')
		return 0;
	name += digits + 1;
	for (char *at = file, *end = file; end > name && end[-1] == ')' && at > name; at--) {
		if (at[0] == '(' && at[-1] == ' ' && strcmp(at, "(deleted))") != 0) {
			at[-1] = end[-1] = '\0';
			file = at + 1;
			break;
		}
	}

	char *offset = strrchr(name, '+');
	if (offset && strncmp(offset, "+0x", 3) == 0)
		*offset = '\0';

	struct pi_frame frame = { .inlined = strcmp(file, "inlined") == 0 };
	struct pi_function function = { .kind = PI_FUNCTION_NATIVE,
					.name = pi_builder_string(builder, name) };
	if (strstr(file, "kallsyms") || strstr(file, "vmlinux") || strstr(file, ".ko"))
		function.kind = PI_FUNCTION_KERNEL;
	else if (strncmp(file, "/tmp/perf-", strlen("/tmp/perf-")) == 0)
		function.kind = PI_FUNCTION_JIT;
	else if (*file && !frame.inlined && strcmp(file, "[unknown]") != 0)
		function.module = pi_names_add_module(
			builder->names, (struct pi_module){ pi_builder_string(builder, file), 0 });
	if (function.module && strcmp(name, "[unknown]") == 0)
		function.name = 0;
	return pi_builder_frame(builder, function, frame);
}

static int end_sample(struct parser *parser, struct pi_err *err)
{
	uint64_t weight = parser->weight;

	parser->weight = 0;
	pi_builder_reverse(parser->builder);
	return pi_builder_add(parser->builder, parser->sample, weight, err);
}

static int begin_sample(struct parser *parser, const struct heading *heading, struct pi_err *err)
{
	struct pi_builder *builder = parser->builder;
	uint32_t name = pi_builder_string(builder, heading->event), id = 0;

	if (parser->event_count == 0)
		pi_builder_start(builder, heading->time_ns,
				 (struct pi_session_record){ .realtime_ns = parser->realtime_ns,
							     .command = "perf script" });
	if (parser->event_count == 0 && !heading->has_pid)
		pi_builder_note(builder, "Each thread counts as a process, since the text has no "
					 "pids; `perf script -F +pid` prints them.");
	while (id < parser->event_count && parser->events[id].name != name)
		id++;
	if (id == PI_MAX_EVENTS)
		return pi_fail(err, E2BIG, "has more than %d events", PI_MAX_EVENTS);
	if (id == parser->event_count) {
		struct pi_event_record event = pi_perf_event(
			heading->event,
			strstr(heading->event, "-clock") ? PI_MIN(heading->period, UINT32_MAX) : 0);

		event.id = parser->event_count++;
		parser->events[id].name = name;
		parser->events[id].interval = event.interval;
		pi_builder_put(builder,
			       (struct pi_record){ .type = PI_RECORD_EVENT, .event = event });
	}
	if (heading->pid == heading->tid)
		pi_builder_name(builder, heading->pid, 0, heading->name);
	if (heading->tid)
		pi_builder_name(builder, heading->pid, heading->tid, heading->name);
	parser->sample = (struct pi_record){ .time_ns = heading->time_ns,
					     .pid = heading->pid,
					     .tid = heading->tid,
					     .sample.event = id };
	parser->weight =
		PI_MAX(PI_MIN(heading->period, (uint64_t)1 << 40) / parser->events[id].interval, 1);

	/* Without a call chain, the line ends in the sampled instruction. */
	uint32_t frame = parse_frame(builder, heading->rest);
	builder->stack.count = 0;
	parser->has_own_frame = frame && pi_vector_push(&builder->stack, frame);
	return 0;
}

static int parse_line(struct parser *parser, char *line, struct pi_err *err)
{
	struct pi_builder *builder = parser->builder;
	bool is_indented = isblank((unsigned char)*line);
	struct heading heading;

	if (*line == '#' || !line[strspn(line, BLANKS)])
		return end_sample(parser, err);
	if (*line != '\t' && find_time(line))
		return parse_heading(line, &heading)
			       ? end_sample(parser, err) ?: begin_sample(parser, &heading, err)
			       : end_sample(parser, err);
	if (!is_indented)
		return pi_fail(err, EBADMSG,
			       "is neither a sample nor a frame; `perf script` must print comm, "
			       "tid, time and event");

	/* Other indented lines hold the source's lines, or registers. */
	uint32_t frame = parser->weight ? parse_frame(builder, line) : 0;
	if (frame && parser->has_own_frame)
		builder->stack.count = parser->has_own_frame = false;
	if (frame && builder->stack.count <= PI_MAX_DEPTH &&
	    !pi_vector_push(&builder->stack, frame))
		return pi_fail(err, ENOMEM, "out of memory");
	return 0;
}

int pi_import_perf_script(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err)
{
	struct parser parser = { builder, .realtime_ns = pi_stream_time_ns(stream) };
	PI_LINES(lines, stream->file);
	int rc;

	while ((rc = pi_lines_next(&lines, err)) > 0)
		if ((rc = parse_line(&parser, lines.text, err)) < 0)
			return pi_wrap(err, rc, "line %" PRIu64, lines.number);
	if (rc == 0 && parser.event_count == 0)
		rc = pi_fail(err, ENODATA, "holds no samples");
	return rc ?: end_sample(&parser, err) ?: pi_builder_end(builder, builder->last_ns, err);
}
