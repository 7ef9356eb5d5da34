#include "read/fleet/pyroscope.h"

#include <ctype.h>
#include <inttypes.h>

#include "read/interchange/export.h"
#include "read/interchange/otlp/write.h"
#include "read/interchange/protobuf.h"

enum {
	SERIES = 1,
	LABELS = 1,
	SAMPLES = 2,
	LABEL_NAME = 1,
	LABEL_VALUE = 2,
	PROFILE = 1,
	PROFILE_ID = 2,
};

struct request {
	struct pi_buffer *out;
	const struct pi_tags *tags;
};

/* The name ends at a '='. Pyroscope takes only what Prometheus does. */
static void put_label(struct pi_buffer *out, const char *name, const char *value)
{
	size_t start = pi_proto_begin(out, LABELS), text = pi_proto_begin(out, LABEL_NAME);

	if (isdigit((unsigned char)*name))
		pi_buffer_put(out, "_", 1);
	for (; *name && *name != '='; name++)
		pi_buffer_put(out, isalnum((unsigned char)*name) ? name : "_", 1);
	pi_proto_end(out, text);
	pi_proto_string(out, LABEL_VALUE, value);
	pi_proto_end(out, start);
}

static void put_labels(const struct request *request, const struct pi_scan *scan)
{
	const struct pi_event_summary *event = scan->event;
	const struct pi_tags *tags = request->tags;
	const char *command = scan->summary.session.command ?: "",
		   *host = scan->summary.session.host;
	char program[256];

	snprintf(program, sizeof(program), "%.*s", (int)strcspn(command, " "), command);
	put_label(request->out, "__name__",
		  event->event.unit == PI_UNIT_CPU_NS	      ? "process_cpu"
		  : pi_counts_bytes(event)		      ? "memory"
		  : event->event.traits & PI_TRAIT_LOCK_WAITS ? "mutex"
							      : event->event.name);
	if (!pi_tags_value(tags, "service_name") && !pi_tags_value(tags, "service.name"))
		put_label(request->out, "service_name",
			  pi_tags_value(tags, "service")
				  ?: *program ? basename(program)
					      : "unknown");
	if (host && *host && !pi_tags_value(tags, "host"))
		put_label(request->out, "host", host);
	for (size_t i = 0; i < tags->count; i++)
		if (!pi_tags_share_key(tags->items[i], "service="))
			put_label(request->out, tags->items[i], strchr(tags->items[i], '=') + 1);
}

static int put_series(void *context, struct pi_scan *scan, struct pi_err *err)
{
	const struct request *request = context;
	struct pi_buffer *out = request->out;
	PI_CLEANUP(free) char *profile = NULL;
	size_t size;
	FILE *stream = open_memstream(&profile, &size);
	int rc = stream ? pi_write_pprof(stream, scan, err) : pi_fail(err, ENOMEM, "out of memory");
	uint64_t id[2];
	char uuid[40];

	out->failed |= stream && fclose(stream) != 0;
	if (rc < 0 || scan->samples == 0)
		return rc;
	pi_profile_id(scan, 0, id);
	snprintf(uuid, sizeof(uuid),
		 "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64, id[0] >> 32,
		 id[0] >> 16 & 0xffff, id[0] & 0xffff, id[1] & 0xffff, id[1] >> 16);

	size_t series = pi_proto_begin(out, SERIES);
	put_labels(request, scan);

	size_t sample = pi_proto_begin(out, SAMPLES);
	pi_proto_bytes(out, PROFILE, profile, size);
	pi_proto_string(out, PROFILE_ID, uuid);
	pi_proto_end(out, sample);
	pi_proto_end(out, series);
	return 0;
}

int pi_pyroscope_encode(struct pi_buffer *out, struct pi_scan *scan, const struct pi_tags *tags,
			struct pi_err *err)
{
	int rc = pi_export_survey(scan, err)
			 ?: pi_export_each_event(scan, put_series, &(struct request){ out, tags },
						 err);

	return rc ?: out->failed ? pi_fail(err, ENOMEM, "out of memory") : 0;
}
