#include "sys/session_locks.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/map.h"
#include "sys/runtime_dir.h"

#define FILE_NAME "marks"

/* Each kind of lock has a range of so many bytes. The file itself stays empty. */
#define RANGE (2 * PI_LOCK_DESCENDANTS)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct {
	struct pi_map depths; /* by place */
	int fd;
	struct stat file;
	void *mapping; /* keeps the locks if the program closes descriptors that it does not know */
} own = { .fd = -1, .mapping = MAP_FAILED };

static uint64_t place_of(enum pi_session_lock kind, uint64_t whom)
{
	return (kind + 1) * RANGE + whom;
}

static struct flock bytes(short type, uint64_t start, uint64_t length)
{
	return (struct flock){ .l_type = type, .l_start = (off_t)start, .l_len = (off_t)length };
}

static int open_file(int flags)
{
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(NULL);

	return dir < 0 ? dir : pi_runtime_file_open(dir, FILE_NAME, O_RDONLY | flags, NULL);
}

static bool has_descriptor(void)
{
	struct stat now;

	return own.fd >= 0 && fstat(own.fd, &now) == 0 && now.st_dev == own.file.st_dev &&
	       now.st_ino == own.file.st_ino;
}

static void let_go(void)
{
	if (has_descriptor())
		close(own.fd);
	if (own.mapping != MAP_FAILED)
		munmap(own.mapping, 1);
	own.fd = -1;
	own.mapping = MAP_FAILED;
}

static void lock_byte(short type, uint64_t place)
{
	struct flock lock = bytes(type, place, 1);

	fcntl(own.fd, F_OFD_SETLK, &lock);
}

/* Takes all our locks through a new descriptor. */
static void take_hold(void)
{
	let_go();
	/* A program that has closed its standard streams expects to get their numbers back. */
	PI_CLEANUP(pi_close) int fd = open_file(O_CREAT);
	if (fd < 0 || fstat(fd, &own.file) < 0)
		return;
	own.fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	own.mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	if (own.mapping != MAP_FAILED)
		madvise(own.mapping, 1, MADV_DONTFORK);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&own.depths, slot));)
		lock_byte(F_RDLCK, slot->key);
}

static void publish(short type, uint64_t place)
{
	if (own.depths.count == 0)
		let_go();
	else if (has_descriptor())
		lock_byte(type, place);
	else
		take_hold();
}

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

static void after_fork(void)
{
	int saved_errno = errno;

	own.mapping = MAP_FAILED;
	let_go();
	pi_map_clear(&own.depths);
	unlock();
	errno = saved_errno;
}

static void watch_forks(void)
{
	pthread_atfork(lock, unlock, after_fork);
}

void pi_session_locks_watch_forks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
}

static void enter(void)
{
	pi_session_locks_watch_forks();
	lock();
}

void pi_session_lock_take(enum pi_session_lock kind, uint64_t whom)
{
	enter();
	struct pi_map_slot *slot = pi_map_put(&own.depths, place_of(kind, whom));
	if (slot && slot->number++ == 0)
		publish(F_RDLCK, slot->key);
	unlock();
}

void pi_session_lock_release(enum pi_session_lock kind, uint64_t whom)
{
	uint64_t place = place_of(kind, whom);

	enter();
	struct pi_map_slot *slot = pi_map_find(&own.depths, place);
	if (slot && --slot->number == 0) {
		pi_map_remove(&own.depths, place);
		publish(F_UNLCK, place);
	}
	unlock();
}

static bool any_is_set(uint64_t start, uint64_t length)
{
	struct flock wish = bytes(F_WRLCK, start, length);
	bool found = false;

	enter();
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&own.depths, slot));)
		found |= slot->key - start < length;
	if (!found) {
		PI_CLEANUP(pi_close) int fd = open_file(0);
		found = fd >= 0 && fcntl(fd, F_OFD_GETLK, &wish) == 0 && wish.l_type != F_UNLCK;
	}
	unlock();
	return found;
}

bool pi_session_lock_is_held(enum pi_session_lock kind, uint64_t whom)
{
	return any_is_set(place_of(kind, whom), 1);
}

bool pi_session_lock_is_held_for_anybody(enum pi_session_lock kind)
{
	return any_is_set(place_of(kind, 0), RANGE);
}
