#include "read/interchange/import.h"

#include "format/layout.h"
#include "read/interchange/collapsed/read.h"
#include "read/interchange/lines.h"
#include "read/interchange/pprof/legacy.h"
#include "read/interchange/pprof/read.h"

bool pi_is_recording(const struct pi_head *head)
{
	return head->size > 0 &&
	       memcmp(head->bytes, PI_MAGIC, PI_MIN(head->size, PI_MAGIC_SIZE)) == 0;
}

bool pi_is_foreign(const struct pi_head *head)
{
	bool packed = head->size >= 2 && memcmp(head->bytes, "\x1f\x8b", 2) == 0;

	return !pi_is_recording(head) && (packed || pi_looks_like_text(head) ||
					  pi_looks_like_pprof(head) || pi_legacy_pprof_kind(head));
}

int pi_import(int fd, const struct pi_head *head, const char *event, int out, struct pi_err *err)
{
	PI_CLEANUP(pi_stream_free) struct pi_stream *stream = pi_stream_new(fd, head);
	const struct pi_head *unpacked;
	struct pi_builder builder;

	if (!stream)
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_stream_peek(stream, &unpacked, err);
	if (rc < 0)
		return rc;
	if (pi_is_recording(unpacked))
		return pi_fail(err, EBADMSG,
			       "is a recording compressed with gzip; gunzip it first");

	const char *legacy = pi_legacy_pprof_kind(unpacked);
	if (legacy)
		return pi_fail(err, EBADMSG,
			       "is a %s profile in the legacy format of pprof; convert it with 'go "
			       "tool pprof -proto -output new.pb.gz PROGRAM FILE'",
			       legacy);

	bool is_text = pi_looks_like_text(unpacked);
	if (!is_text && !pi_looks_like_pprof(unpacked))
		return pi_fail(
			err, EBADMSG,
			"is compressed with gzip, but holds neither pprof nor collapsed stacks");
	rc = pi_builder_begin(&builder, out, err);
	builder.wanted_event = event;
	if (rc == 0)
		rc = (is_text ? pi_import_collapsed : pi_import_pprof)(stream, &builder, err);
	pi_builder_clear(&builder);
	return rc;
}
