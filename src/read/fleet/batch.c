#include "read/fleet/batch.h"

#include <inttypes.h>
#include <stdio.h>

#include "read/fleet/digest.h"
#include "read/fleet/schema.h"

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

	if (!pi_vector_extend(&batch->manifests, batch->manifests.count + 1))
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_digest_finish(digest, tags, damaged, &batch->rows,
				  &batch->manifests.items[batch->manifests.count - 1], err);
	pi_digest_clear(digest);
	return rc;
}

static void drop_manifests(struct pi_batch *batch, size_t kept)
{
	while (batch->manifests.count > kept)
		pi_buffer_clear(&batch->manifests.items[--batch->manifests.count].origin);
}

int pi_batch_add(struct pi_batch *batch, int fd, const struct pi_tags *tags,
		 struct pi_intake *intake, struct pi_err *err)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);

	if (!reader)
		return pi_fail(err, ENOMEM, "out of memory");

	const struct pi_file_health *health = pi_reader_health(reader);
	struct pi_digest digest = { &batch->dictionary, .names = pi_reader_names(reader) };
	size_t before = batch->rows.count, manifests = batch->manifests.count;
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
		drop_manifests(batch, manifests);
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

/* Asks for the origin of each of these recordings that is stored, and for its number of rows. */
static void put_question(struct pi_buffer *sql, const struct pi_batch *batch, const char *database)
{
	uint64_t first = UINT32_MAX, last = 0;

	pi_buffer_printf(
		sql,
		"SELECT host, recording, records, labels, count() FROM `%s`.profiles FINAL "
		"WHERE (0",
		database);
	for (size_t i = 0; i < batch->manifests.count; i++) {
		const struct pi_digest_manifest *manifest = &batch->manifests.items[i];
		struct pi_cursor origin = pi_cursor(manifest->origin.items, manifest->origin.count);
		struct pi_string host = pi_take_string(&origin);
		PI_CLEANUP(free) char *name = strndup(host.at, host.length);
		sql->failed |= !name;
		pi_buffer_printf(sql, " OR host = ");
		pi_sql_literal(sql, name ?: "");
		pi_buffer_printf(sql, " AND recording = %" PRIu64, pi_take_u64(&origin));
		first = PI_MIN(first, manifest->first_s);
		last = PI_MAX(last, manifest->last_s);
	}
	pi_buffer_printf(sql,
			 ") AND day BETWEEN toDate(toUInt16(%" PRIu64
			 ")) AND toDate(toUInt16(%" PRIu64
			 ")) AND minute BETWEEN toDateTime(%" PRIu64 ") AND toDateTime(%" PRIu64
			 ") GROUP BY host, recording, records, labels",
			 first / PI_DAY_S, last / PI_DAY_S, first, last);
}

static bool is_stored(const struct pi_digest_manifest *manifest, struct pi_cursor rows)
{
	while (rows.left > 0) {
		const uint8_t *origin = rows.at;
		pi_take_string(&rows);
		pi_cursor_take(&rows, 2 * sizeof(uint64_t));
		for (uint64_t labels = pi_cursor_varint(&rows); labels > 0 && !rows.failed;
		     labels--)
			pi_take_string(&rows);

		size_t size = (size_t)(rows.at - origin);
		if (pi_take_u64(&rows) == manifest->rows && !rows.failed &&
		    size == manifest->origin.count &&
		    memcmp(origin, manifest->origin.items, size) == 0)
			return true;
	}
	return false;
}

/* Once a shard has been added, a copy would go to another one than the first, and never meet it. */
static int insert_new_rows(const struct pi_batch *batch, struct pi_database *database,
			   struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	PI_LOCAL_BUFFER(rows);
	struct pi_cursor stored;

	put_question(&sql, batch, database->name);

	int rc = pi_database_select(database, &sql, NULL, &stored, err);
	for (size_t i = 0; rc == 0 && i < batch->manifests.count; i++) {
		const struct pi_digest_manifest *manifest = &batch->manifests.items[i];
		if (manifest->rows > 0 && !is_stored(manifest, stored))
			pi_buffer_put(&rows, batch->rows.items + manifest->start,
				      manifest->end - manifest->start);
	}
	return rc ?: pi_database_insert(database, "profiles", &rows, err);
}

int pi_batch_send(const struct pi_batch *batch, struct pi_database *database, bool has_shards,
		  struct pi_err *err)
{
	/* The names first, so that no query meets a profile without them. */
	int rc = pi_dictionary_send(&batch->dictionary, database, err);

	if (rc == 0 && has_shards && batch->rows.count > 0)
		return insert_new_rows(batch, database, err);
	return rc ?: pi_database_insert(database, "profiles", &batch->rows, err);
}

void pi_batch_clear(struct pi_batch *batch)
{
	pi_dictionary_clear(&batch->dictionary);
	pi_buffer_clear(&batch->rows);
	drop_manifests(batch, 0);
	free(batch->manifests.items);
	*batch = (struct pi_batch){ 0 };
}
