#include "fleet/batch.h"

#include <stdio.h>

#include "fleet/digest.h"

#define FULL_BYTES ((size_t)32 << 20)
#define FULL_DAYS 8

static int finish(struct pi_batch *batch, struct pi_digest *digest, const struct pi_tags *tags,
		  bool damaged, struct pi_intake *intake, struct pi_err *err)
{
	for (size_t i = 0; i < digest->summary.event_count; i++) {
		const struct pi_event_summary *event = &digest->summary.events[i];
		size_t used = strlen(intake->left_out);
		if (pi_digest_takes(event))
			intake->samples += event->counts.samples;
		else if (!strstr(intake->left_out, event->event.name))
			snprintf(intake->left_out + used, sizeof(intake->left_out) - used, "%s%s",
				 used ? ", " : "", event->event.name);
	}

	int rc = pi_digest_finish(digest, tags, damaged, &batch->rows, err);
	pi_digest_clear(digest);
	return rc;
}

int pi_batch_add(struct pi_batch *batch, int fd, const struct pi_tags *tags,
		 struct pi_intake *intake, struct pi_err *err)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);

	if (!reader)
		return pi_fail(err, ENOMEM, "out of memory");

	const struct pi_file_health *health = pi_reader_health(reader);
	struct pi_digest digest = { &batch->dictionary, .names = pi_reader_names(reader) };
	size_t before = batch->rows.count;
	struct pi_entry entry;
	int rc;

	*intake = (struct pi_intake){ 0 };
	while ((rc = pi_reader_next(reader, &entry, err)) > 0) {
		rc = pi_digest_ends_at(&digest, &entry.record)
			     ? finish(batch, &digest, tags, health->warning_count > 0, intake, err)
			     : 0;
		if (rc < 0 || (rc = pi_digest_add(&digest, &entry, err)) < 0)
			break;
	}
	if (rc == 0)
		rc = finish(batch, &digest, tags, health->warning_count > 0, intake, err);
	pi_digest_clear(&digest);
	if (health->warning_count > 0)
		snprintf(intake->damage, sizeof(intake->damage), "%s", health->warnings[0]);
	if (rc < 0) {
		batch->rows.count = before;
		batch->rows.failed = batch->dictionary.row.failed = false;
	}
	batch->files += rc == 0;
	return rc;
}

bool pi_batch_is_full(const struct pi_batch *batch)
{
	return batch->files >= PI_BATCH_FILES || batch->dictionary.days.count >= FULL_DAYS ||
	       batch->rows.count + batch->dictionary.memory.total >= FULL_BYTES;
}

int pi_batch_send(const struct pi_batch *batch, struct pi_database *database, struct pi_err *err)
{
	/* The names first, so that no query meets a profile without them. */
	return pi_dictionary_send(&batch->dictionary, database, err)
		       ?: pi_database_insert(database, "profiles", &batch->rows, err);
}

void pi_batch_clear(struct pi_batch *batch)
{
	pi_dictionary_clear(&batch->dictionary);
	pi_bytes_clear(&batch->rows);
	*batch = (struct pi_batch){ 0 };
}
