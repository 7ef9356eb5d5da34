/* What glibc 2.28 lacks. These are hidden, so only this library calls them. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "agent/cpu.h"
#include "agent/sampler/libc.h"
#include "base/clock.h"

pid_t gettid(void)
{
	return (pid_t)pi_syscall(SYS_gettid);
}

ssize_t getdents64(int folder, void *entries, size_t size)
{
	return pi_libc_result(pi_syscall(SYS_getdents64, folder, entries, size));
}

/* On both of our CPUs, glibc's struct stat is the kernel's. */
int fstatat(int folder, const char *path, struct stat *status, int flags)
{
	return (int)pi_libc_result(pi_syscall(SYS_newfstatat, folder, path, status, flags));
}

int stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, 0);
}

int lstat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int fstat(int fd, struct stat *status)
{
	return fd < 0 ? (int)pi_libc_result(-EBADF) : fstatat(fd, "", status, AT_EMPTY_PATH);
}

/* Setting the date changes the length of this wait, so it serves only where there is no other. */
static int wait_by_date(sem_t *semaphore, clockid_t clock, const struct timespec *until)
{
	uint64_t ahead = pi_clock_ns(CLOCK_REALTIME) - pi_clock_ns(clock);
	struct timespec date = pi_timespec(pi_timespec_ns(*until) + ahead);

	return sem_timedwait(semaphore, &date);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until)
{
	static __typeof__(sem_clockwait) *_Atomic wait;

	if (!wait)
		wait = dlsym(RTLD_NEXT, "sem_clockwait") ?: (void *)wait_by_date;
	return wait(semaphore, clock, until);
}
