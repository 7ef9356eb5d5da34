#include "read/fleet/pusher.h"

#include <fcntl.h>
#include <stdarg.h>

#include "read/fleet/batch.h"
#include "read/interchange/import.h"
#include "read/open/files.h"

struct pi_figure pi_files_figure(uint64_t count)
{
	struct pi_figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.24s file%s", pi_count_figure(count).text,
		 count == 1 ? "" : "s");
	return figure;
}

__attribute__((format(printf, 2, 3))) static void warn(const struct pi_pusher *pusher,
						       const char *format, ...)
{
	char text[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pusher->warn(text);
}

int pi_pusher_add(struct pi_pusher *pusher, const char *path, struct pi_err *err)
{
	if (!pi_vector_push(&pusher->outboxes, (struct pi_outbox){ 0 }))
		return pi_fail(err, ENOMEM, "out of memory");

	struct pi_outbox *outbox = &pusher->outboxes.items[pusher->outboxes.count - 1];
	int rc = pi_outbox_open(outbox, path, pusher->database->address, err);
	pusher->has_folder |= outbox->state_path != NULL;
	return rc;
}

static void save(struct pi_pusher *pusher, struct pi_outbox *outbox)
{
	struct pi_err err;

	if (pi_outbox_save(outbox, &err) < 0 && !pusher->cannot_save) {
		pusher->cannot_save = true;
		warn(pusher,
		     "%s; the next push will send these files again, and they will count once",
		     err.msg);
	}
}

int pi_pusher_scan(struct pi_pusher *pusher, struct pi_err *err)
{
	for (size_t i = 0; i < pusher->outboxes.count; i++) {
		struct pi_outbox *outbox = &pusher->outboxes.items[i];
		int rc = pi_outbox_refresh(outbox, err);
		if (rc < 0)
			return rc;
		if (outbox->expired > 0)
			warn(pusher, "%s: %s expired unsent; a longer --keep outlasts an outage",
			     outbox->path, pi_files_figure(outbox->expired).text);
		if (outbox->has_gap)
			warn(pusher,
			     "%s: all files that the last push saw are gone, so later ones may "
			     "have expired unsent",
			     outbox->path);
		pusher->losses += outbox->expired;
		outbox->expired = 0;
		outbox->has_gap = false;
		save(pusher, outbox);
	}
	return 0;
}

size_t pi_pusher_waiting(const struct pi_pusher *pusher)
{
	size_t count = 0;

	for (size_t i = 0; i < pusher->outboxes.count; i++)
		count += pi_outbox_waiting(&pusher->outboxes.items[i]);
	return count;
}

/* Another tool's file is converted first. */
static int add_to_batch(const struct pi_pusher *pusher, int fd, struct pi_batch *batch,
			struct pi_intake *intake, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int copy = -1;
	struct pi_head head;
	int rc = lseek(fd, 0, SEEK_CUR) == 0 ? pi_head_read(&head, fd, err) : 1;

	if (rc == 0 && pi_is_foreign(&head)) {
		rc = (int)pi_input_convert(fd, &head, &(struct pi_query){ 0 }, &copy, err);
		fd = copy;
	}
	if (rc == 0)
		lseek(fd, 0, SEEK_SET);
	return rc < 0 ? rc : pi_batch_add(batch, fd, pusher->tags, intake, err);
}

static void refuse(struct pi_pusher *pusher, struct pi_outgoing *file, const char *why)
{
	warn(pusher, "%s is not sent: %s", file->path, why);
	file->refused = true;
	pusher->losses++;
}

/* False if the file is not in the batch. */
static bool read_file(struct pi_pusher *pusher, const struct pi_outbox *outbox,
		      struct pi_outgoing *file, struct pi_batch *batch, uint64_t *samples)
{
	PI_CLEANUP(pi_close) int fd = open(file->path, O_RDONLY | O_CLOEXEC);
	struct pi_intake intake = { 0 };
	struct pi_err err;

	/* The next scan tells whether the file was renamed or has expired. */
	if (fd < 0 && errno == ENOENT && outbox->state_path)
		return false;

	int rc = fd < 0 ? pi_fail(&err, errno, "%m")
			: add_to_batch(pusher, fd, batch, &intake, &err);
	if (rc < 0) {
		refuse(pusher, file, err.msg);
		return false;
	}
	if (*intake.damage)
		warn(pusher, "%s: %s; what is intact is sent", file->path, intake.damage);
	if (*intake.left_out && strcmp(intake.left_out, pusher->left_out) != 0) {
		warn(pusher, "%s: only sampled stacks are sent, and not %s", file->path,
		     intake.left_out);
		memcpy(pusher->left_out, intake.left_out, sizeof(pusher->left_out));
	}
	*samples += intake.samples;
	return true;
}

struct load {
	struct pi_batch batch;
	struct pi_outgoing *files[PI_BATCH_FILES];
	uint64_t samples;
	bool has_shards;
};

static int deliver(struct pi_pusher *pusher, struct load *load, struct pi_err *err)
{
	int rc = pi_batch_send(&load->batch, pusher->database, load->has_shards, err);

	if (rc == 0) {
		for (size_t i = 0; i < load->batch.files; i++)
			load->files[i]->sent = true;
		pusher->sent_files += load->batch.files;
		pusher->sent_samples += load->samples;
	}
	for (size_t i = 0; i < pusher->outboxes.count; i++)
		save(pusher, &pusher->outboxes.items[i]);
	pi_batch_clear(&load->batch);
	load->samples = 0;
	return rc;
}

static int send_waiting(struct pi_pusher *pusher, bool has_shards, struct pi_err *err)
{
	struct load load = { .has_shards = has_shards };

	for (size_t i = 0; i < pusher->outboxes.count; i++) {
		struct pi_outbox *outbox = &pusher->outboxes.items[i];
		for (size_t at = 0; at < outbox->files.count; at++) {
			struct pi_outgoing *file = &outbox->files.items[at];
			if (file->sent || file->refused ||
			    !read_file(pusher, outbox, file, &load.batch, &load.samples))
				continue;
			load.files[load.batch.files - 1] = file;
			outbox->changed = true;

			int rc = pi_batch_is_full(&load.batch) ? deliver(pusher, &load, err) : 0;
			if (rc < 0)
				return rc;
		}
	}
	return deliver(pusher, &load, err);
}

static int send_to_receiver(struct pi_pusher *pusher, struct pi_outbox *outbox, struct pi_err *err)
{
	for (struct pi_outgoing *file = outbox->files.items; file < pi_vector_end(&outbox->files);
	     file++) {
		/* The next scan tells whether a missing file was renamed or has expired. */
		if (file->sent || file->refused ||
		    (outbox->state_path && access(file->path, F_OK) < 0))
			continue;

		int rc = pi_receiver_send(pusher->receiver, file, &pusher->sent_samples, err);
		if (rc == -EBADMSG) {
			refuse(pusher, file, err->msg);
			continue;
		}
		if (rc < 0)
			return rc;
		file->sent = outbox->changed = true;
		pusher->sent_files++;
		save(pusher, outbox);
	}
	return 0;
}

int pi_pusher_send(struct pi_pusher *pusher, struct pi_err *err)
{
	struct pi_schema schema;

	for (size_t i = 0; pusher->receiver && i < pusher->outboxes.count; i++) {
		int rc = send_to_receiver(pusher, &pusher->outboxes.items[i], err);
		if (rc < 0)
			return rc;
	}
	if (pusher->receiver || (pusher->has_checked && pi_pusher_waiting(pusher) == 0))
		return 0;

	/* Check each time, because the tables may have been made anew, or upgraded. */
	int rc = pi_schema_ensure(pusher->database, pusher->cluster, &schema, err);
	if (rc == 0) {
		for (size_t i = 0; i < pusher->outboxes.count; i++)
			pi_outbox_set_store(&pusher->outboxes.items[i], schema.identity);
		rc = send_waiting(pusher, *schema.cluster != '\0', err);
	}
	pusher->has_checked = rc == 0;
	/* Another push may be creating them. */
	return rc == -ENOENT ? -EAGAIN : rc;
}

void pi_pusher_clear(struct pi_pusher *pusher)
{
	for (size_t i = 0; i < pusher->outboxes.count; i++)
		pi_outbox_close(&pusher->outboxes.items[i]);
	free(pusher->outboxes.items);
}
