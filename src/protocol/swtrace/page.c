#include "protocol/swtrace/page.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cancellation.h"
#include "base/clock.h"
#include "base/hash.h"
#include "sys/runtime_dir.h"

#define FILE_SIZE (2 * PI_SWTRACE_PAGE_BYTES)

/* An unused folder may be cleaned away and made anew, or a bad one mended, so we look again. */
#define TRUST_NS (100 * PI_MS)

_Static_assert(sizeof(struct pi_swtrace_page) <= PI_SWTRACE_PAGE_BYTES, "the page is one page");

union pi_swtrace_window pi_swtrace_window;

static _Atomic uint64_t mapped_file; /* 0: none */
static _Atomic uint64_t polled_ns;   /* 0: never */
static _Atomic int open_result;

int pi_swtrace_open_dir(struct pi_err *err)
{
	return pi_runtime_dir_open_by(PI_SWTRACE_DIR_VARIABLE, err);
}

static int map(int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return -errno;

	int rc = st.st_size < FILE_SIZE ? pi_runtime_file_reserve(fd, FILE_SIZE) : 0;
	uint64_t file = pi_hash_mix(pi_hash_mix(1, st.st_dev), st.st_ino) | 1;
	if (rc < 0 || file == mapped_file)
		return rc;
	if (mmap(&pi_swtrace_window, PI_SWTRACE_PAGE_BYTES, PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
		return -errno;
	mapped_file = file;
	return 0;
}

int pi_swtrace_map_page(int dir, struct pi_err *err)
{
	int fd = pi_runtime_file_open(dir, PI_SWTRACE_CONTROL_FILE, O_RDWR | O_CREAT, err);
	int rc = fd < 0 ? 0 : map(fd);

	if (rc == 0) {
		if (fd >= 0)
			open_result = 0;
		return fd;
	}
	close(fd);
	errno = -rc;
	return err ? pi_fail(err, -rc, "map " PI_SWTRACE_CONTROL_FILE ": %m") : rc;
}

static int look_up_page(void)
{
	PI_NO_CANCELLATION;
	PI_CLEANUP(pi_close) int dir = pi_swtrace_open_dir(NULL);
	PI_CLEANUP(pi_close) int fd = dir < 0 ? dir : pi_swtrace_map_page(dir, NULL);

	return PI_MIN(fd, 0);
}

int pi_swtrace_find_page(void)
{
	if (pi_swtrace_window.page.generation != 0)
		return 0;

	uint64_t now = pi_clock_ns(CLOCK_MONOTONIC_COARSE);
	if (polled_ns && now - polled_ns < TRUST_NS)
		return open_result;

	int saved_errno = errno, rc = look_up_page();
	open_result = rc;
	polled_ns = now;
	errno = saved_errno;
	return rc;
}
