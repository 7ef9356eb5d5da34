#include "read/fleet/outbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "format/part_name.h"

#define STATE_HEAD "pinspect push 1"
#define MAX_STATE_LINES (1u << 22)

/* Lines are "STATE_HEAD STORE", then "NAME STAMP SENT". What makes no sense is skipped. */
static void load_state(struct pi_outbox *outbox)
{
	int fd = open(outbox->state_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[80], *end;

	if (!file) {
		pi_close(fd);
		return;
	}

	bool ours = fgets(line, sizeof(line), file) &&
		    strncmp(line, STATE_HEAD " ", strlen(STATE_HEAD " ")) == 0;
	if (ours)
		outbox->store = strtoull(line + strlen(STATE_HEAD), NULL, 16);
	for (size_t i = 0; ours && i < MAX_STATE_LINES && fgets(line, sizeof(line), file); i++) {
		struct pi_outgoing known = { .name = strtoull(line, &end, 16) };
		known.stamp = strtoull(end, &end, 16);
		known.sent = strcmp(end, " sent\n") == 0;
		if (known.name && (known.sent || strcmp(end, " waits\n") == 0))
			ours = pi_vector_push(&outbox->files, known);
	}
	fclose(file);
}

int pi_outbox_open(struct pi_outbox *outbox, const char *path, const struct pi_address *address,
		   struct pi_err *err)
{
	struct stat status;

	*outbox = (struct pi_outbox){ .path = path };
	if (stat(path, &status) < 0)
		return pi_fail(err, errno, "%s: %m", path);
	if (!S_ISDIR(status.st_mode))
		return pi_vector_push(&outbox->files, (struct pi_outgoing){ .path = path })
			       ? 0
			       : pi_fail(err, ENOMEM, "out of memory");

	/* A state for each destination, in whatever order its servers are named. */
	uint64_t destination = pi_hash_bytes(address->database, strlen(address->database), 0);
	for (size_t i = 0; i < address->count; i++)
		destination += pi_hash_bytes(address->urls[i], strlen(address->urls[i]), 0);
	if (asprintf(&outbox->state_path, "%s/.push-%016" PRIx64, path, destination) < 0) {
		outbox->state_path = NULL;
		return pi_fail(err, ENOMEM, "out of memory");
	}
	load_state(outbox);
	return 0;
}

/* A recorder locks its file before the first byte, and until the file is renamed. */
static bool is_abandoned(int folder, const char *name, const struct stat *status)
{
	PI_CLEANUP(pi_close)
	int fd = status->st_size > 0 ? openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	return fd >= 0 && !pi_is_being_written(fd);
}

/* False when memory is out. */
static bool add_if_finished(struct pi_outbox *listing, int folder, const char *name)
{
	bool partial = pi_is_unfinished_name(name);
	char path[PATH_MAX + NAME_MAX];
	struct stat status;

	if (!pi_is_recording_name(name) || fstatat(folder, name, &status, 0) < 0 ||
	    !S_ISREG(status.st_mode) || (partial && !is_abandoned(folder, name, &status)))
		return true;
	snprintf(path, sizeof(path), "%s/%s", listing->path, name);

	struct pi_outgoing file = {
		.path = pi_arena_string(&listing->paths, path, strlen(path)),
		.name = pi_hash_bytes(name, strlen(name) - (partial ? strlen(PI_UNFINISHED) : 0),
				      0) |
			1,
		.stamp = pi_hash_mix(pi_timespec_ns(status.st_mtim), (uint64_t)status.st_size),
	};
	return file.path && pi_vector_push(&listing->files, file);
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(((const struct pi_outgoing *)left)->path,
		      ((const struct pi_outgoing *)right)->path);
}

static int list(struct pi_outbox *listing, struct pi_err *err)
{
	DIR *folder = opendir(listing->path);
	int rc = 0;

	/* The recorder makes a folder anew that was removed. */
	if (!folder)
		return errno == ENOENT ? 0 : pi_fail(err, errno, "%s: %m", listing->path);
	for (const struct dirent *entry; rc == 0 && (entry = readdir(folder));)
		if (!add_if_finished(listing, dirfd(folder), entry->d_name))
			rc = pi_fail(err, ENOMEM, "out of memory");
	closedir(folder);
	if (listing->files.count > 0)
		qsort(listing->files.items, listing->files.count, sizeof(struct pi_outgoing),
		      compare_paths);
	return rc;
}

/* A listing can miss a .part that is being renamed, or that another process has locked just
 * then. */
static bool is_still_there(const struct pi_outgoing *file)
{
	char finished[PATH_MAX + NAME_MAX];

	if (!file->path || !pi_is_unfinished_name(file->path))
		return false;
	snprintf(finished, sizeof(finished), "%.*s",
		 (int)(strlen(file->path) - strlen(PI_UNFINISHED)), file->path);
	return access(file->path, F_OK) == 0 || access(finished, F_OK) == 0;
}

/* Returns the listing what was known of its files, and notes those that have gone. */
static bool carry_over(struct pi_outbox *outbox, struct pi_outbox *listing)
{
	struct pi_map by_name = { 0 };
	size_t unchanged = 0, remaining = 0;

	for (size_t i = 0; i < listing->files.count; i++) {
		struct pi_map_slot *slot = pi_map_put(&by_name, listing->files.items[i].name);
		if (!slot) {
			pi_map_clear(&by_name);
			return false;
		}
		slot->pointer = &listing->files.items[i];
	}
	for (size_t i = 0; i < outbox->files.count; i++) {
		const struct pi_outgoing *old = &outbox->files.items[i];
		struct pi_outgoing *file = pi_map_get(&by_name, old->name);
		remaining += file != NULL;
		if (file && file->stamp == old->stamp) {
			file->sent = old->sent;
			file->refused = old->refused;
			file->sent_until_ns = old->sent_until_ns;
			unchanged++;
		}
		outbox->expired += !file && !old->sent && !old->refused && !is_still_there(old);
	}
	pi_map_clear(&by_name);

	/* Files that came from the state have no paths. */
	outbox->has_gap |= outbox->files.count > 0 && !outbox->files.items[0].path &&
			   remaining == 0 && listing->files.count > 0;
	outbox->changed |= unchanged != outbox->files.count || unchanged != listing->files.count;
	return true;
}

int pi_outbox_refresh(struct pi_outbox *outbox, struct pi_err *err)
{
	struct pi_outbox listing = { .path = outbox->path };

	if (!outbox->state_path)
		return 0;

	int rc = list(&listing, err);
	if (rc == 0 && !carry_over(outbox, &listing))
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0) {
		struct pi_outbox old = { .files = outbox->files, .paths = outbox->paths };
		outbox->files = listing.files;
		outbox->paths = listing.paths;
		listing = old;
	}
	pi_outbox_close(&listing);
	return rc;
}

void pi_outbox_set_store(struct pi_outbox *outbox, uint64_t store)
{
	if (store == outbox->store)
		return;
	for (size_t i = 0; i < outbox->files.count; i++)
		outbox->files.items[i].sent = false;
	outbox->store = store;
	outbox->changed = true;
}

size_t pi_outbox_waiting(const struct pi_outbox *outbox)
{
	size_t count = 0;

	for (size_t i = 0; i < outbox->files.count; i++)
		count += !outbox->files.items[i].sent && !outbox->files.items[i].refused;
	return count;
}

static bool write_state(const struct pi_outbox *outbox, const char *path)
{
	unlink(path);

	FILE *file = fopen(path, "wxe");
	if (!file)
		return false;
	fprintf(file, STATE_HEAD " %016" PRIx64 "\n", outbox->store);
	for (size_t i = 0; i < outbox->files.count; i++) {
		const struct pi_outgoing *known = &outbox->files.items[i];
		fprintf(file, "%016" PRIx64 " %016" PRIx64 " %s\n", known->name, known->stamp,
			known->sent ? "sent" : "waits");
	}

	bool written = !ferror(file);
	return fclose(file) == 0 && written;
}

int pi_outbox_save(struct pi_outbox *outbox, struct pi_err *err)
{
	char draft[PATH_MAX + NAME_MAX];

	if (!outbox->state_path || !outbox->changed)
		return 0;
	outbox->changed = false;
	snprintf(draft, sizeof(draft), "%s.new", outbox->state_path);
	/* Another push to the same place may have taken the draft, or the folder may be gone. */
	if ((!write_state(outbox, draft) || rename(draft, outbox->state_path) < 0) &&
	    errno != EEXIST && errno != ENOENT)
		return pi_fail(err, errno, "write %s: %m", outbox->state_path);
	return 0;
}

void pi_outbox_close(struct pi_outbox *outbox)
{
	free(outbox->state_path);
	free(outbox->files.items);
	pi_arena_clear(&outbox->paths);
}
