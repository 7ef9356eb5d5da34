#include "protocol/swtrace/settings.h"

#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/hash.h"
#include "protocol/swtrace/recorder_process.h"

/* Longer than any command holds the lock, unless its process is stopped. */
#define TIMEOUT_NS (60 * PI_SECOND)
#define NAP_NS (200 * PI_US)

_Static_assert(sizeof(struct pi_swtrace_settings) <= PI_SWTRACE_PAGE_BYTES,
	       "a signal cannot cut short a write within one page");

/* 0 for settings that are all zeros. */
static uint64_t checksum_of(const struct pi_swtrace_settings *settings)
{
	static const struct pi_swtrace_settings none;
	size_t size = sizeof(none) - sizeof(none.checksum);

	return memcmp(&settings->checksum + 1, &none.checksum + 1, size) == 0
		       ? 0
		       : pi_hash_bytes(&settings->checksum + 1, size, 0);
}

bool pi_swtrace_read_settings(int control, struct pi_swtrace_settings *settings)
{
	if (pread(control, settings, sizeof(*settings), PI_SWTRACE_PAGE_BYTES) ==
		    sizeof(*settings) &&
	    settings->checksum == checksum_of(settings))
		return true;
	memset(settings, 0, sizeof(*settings));
	return false;
}

/* In this order, a hook that meets a change half made does what it would before or after it. */
static void publish(const struct pi_swtrace_settings *settings)
{
	struct pi_swtrace_page *page = &pi_swtrace_window.page;
	bool exists = settings->state != PI_SWTRACE_ABSENT;

	page->tick_scale = settings->tick_scale;
	page->wraps = settings->mode == PI_SWTRACE_WRAP;
	if (!exists)
		page->generation = 0;
	for (int major = 0; major < PI_MAJORS; major++) {
		uint8_t flags = exists ? settings->majors[major] : 0;
		bool wanted = settings->state == PI_SWTRACE_ON && flags;
		atomic_store_explicit(&page->majors[major], flags, memory_order_release);
		atomic_store_explicit(&page->quiet[major], exists && pi_is_major(major) && !wanted,
				      memory_order_release);
	}
	page->generation = exists ? settings->generation : 0;
	page->state = settings->state;
}

int pi_swtrace_commit(struct pi_swtrace *facility, struct pi_err *err)
{
	struct pi_swtrace_settings *settings = &facility->settings;

	settings->checksum = checksum_of(settings);
	if (pwrite(facility->control, settings, sizeof(*settings), PI_SWTRACE_PAGE_BYTES) !=
	    sizeof(*settings))
		return pi_fail(err, errno, "write " PI_SWTRACE_CONTROL_FILE ": %m");
	publish(settings);
	return 0;
}

static int wait_for_lock(int control, struct pi_err *err)
{
	uint64_t deadline = pi_now() + TIMEOUT_NS;
	struct timespec nap = pi_timespec(NAP_NS);

	while (flock(control, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK && errno != EINTR)
			return pi_fail(err, errno, "lock " PI_SWTRACE_CONTROL_FILE ": %m");
		if (pi_now() > deadline)
			return pi_fail(err, EBUSY,
				       "another process has been in the middle of a trace command "
				       "for a minute; is it stopped?");
		nanosleep(&nap, NULL);
	}
	return 0;
}

int pi_swtrace_lock_any(struct pi_swtrace *facility, struct pi_err *err)
{
	struct pi_swtrace_settings *settings = &facility->settings;

	facility->dir = pi_swtrace_open_dir(err);
	facility->control =
		facility->dir < 0 ? facility->dir : pi_swtrace_map_page(facility->dir, err);

	int rc = facility->control < 0 ? facility->control : wait_for_lock(facility->control, err);
	if (rc < 0)
		return rc;
	facility->damaged = !pi_swtrace_read_settings(facility->control, settings);
	/* The `record` that it belonged to was killed. */
	if (settings->captured && !pi_swtrace_has_recorder(facility->dir))
		memset(settings, 0, sizeof(*settings));
	/* Now, since this command may start another. A cause that the recorder gave comes first. */
	if (pi_swtrace_needs_recorder(settings) && !pi_swtrace_has_recorder(facility->dir))
		pi_swtrace_report_error(facility->dir, "it was killed");
	publish(settings);
	return 0;
}

int pi_swtrace_lock(struct pi_swtrace *facility, struct pi_err *err)
{
	int rc = pi_swtrace_lock_any(facility, err);

	if (rc == 0 && facility->damaged)
		return pi_fail(err, EBADMSG,
			       "the trace facility's settings are damaged; initialise it again");
	if (rc == 0 && facility->settings.state == PI_SWTRACE_ABSENT)
		return pi_fail(err, PI_NOT_INITIALIZED, "the trace facility is not initialised");
	return rc;
}

void pi_swtrace_unlock(struct pi_swtrace *facility)
{
	/* Closing would not do, if another thread has forked meanwhile. */
	if (facility->control >= 0)
		flock(facility->control, LOCK_UN);
	pi_close(facility->control);
	pi_close(facility->dir);
	facility->control = facility->dir = -1;
}
