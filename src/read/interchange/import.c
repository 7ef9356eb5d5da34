#include "read/interchange/import.h"

#include "format/layout.h"

bool pi_is_recording(const struct pi_head *head)
{
	return head->size > 0 &&
	       memcmp(head->bytes, PI_MAGIC, PI_MIN(head->size, PI_MAGIC_SIZE)) == 0;
}

/* The first whose test passes reads the file. */
static const struct importer {
	bool (*recognizes)(const struct pi_head *head);
	int (*read)(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err);
} importers[] = {
	{ pi_looks_like_jfr, pi_import_jfr },
	{ pi_looks_like_perf_data, pi_import_perf_data },
	{ pi_looks_like_perf_script, pi_import_perf_script },
	{ pi_looks_like_legacy_pprof, pi_refuse_legacy_pprof },
	{ pi_looks_like_text, pi_import_collapsed },
	{ pi_looks_like_pprof, pi_import_pprof },
};

static const struct importer *importer_of(const struct pi_head *head)
{
	for (size_t i = 0; i < PI_COUNT(importers); i++)
		if (importers[i].recognizes(head))
			return &importers[i];
	return NULL;
}

bool pi_is_foreign(const struct pi_head *head)
{
	return !pi_is_recording(head) && (pi_is_gzip(head) || importer_of(head));
}

static int import_stream(struct pi_stream *stream, const char *event, int out, struct pi_err *err)
{
	const struct importer *importer = importer_of(&stream->head);
	struct pi_builder builder;

	if (pi_is_recording(&stream->head))
		return pi_fail(err, EBADMSG,
			       "is a recording compressed with gzip; gunzip it first");
	if (!importer)
		return pi_fail(err, EBADMSG,
			       "is compressed with gzip, but holds no JFR, perf data, pprof or "
			       "collapsed stacks");

	int rc = pi_builder_begin(&builder, out, err);
	builder.wanted_event = event;
	if (rc == 0)
		rc = importer->read(stream, &builder, err);
	pi_builder_clear(&builder);
	return rc;
}

int pi_import(int fd, const struct pi_head *head, const char *event, int out, struct pi_err *err)
{
	struct pi_stream stream;
	int rc = pi_stream_open(&stream, fd, head, err) ?: import_stream(&stream, event, out, err);

	return pi_stream_close(&stream, rc, err);
}
