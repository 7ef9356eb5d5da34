#include "agent/sampler/link.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "agent/drain_wait.h"
#include "agent/sampler/agent.h"
#include "base/clock.h"
#include "base/util.h"
#include "protocol/attach_options.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define TIMEOUT_NS PI_SECOND
#define MAX_CONNECTIONS 64
#define POPULATE_STEP ((size_t)128 << 10)

/* No libc wrappers for close(), connect() and sendmsg(): those are cancellation points. */
static void close_quietly(int fd)
{
	if (fd >= 0)
		pi_syscall(SYS_close, fd);
}

static void *map_memfd(const char *name, size_t size, int *fd)
{
	struct rlimit limit;

	/* Growing a file past this limit would kill the program with SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < size)
		return NULL;
	*fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0 || ftruncate(*fd, (off_t)size) < 0 ||
	    fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0)
		return NULL;
	void *pool = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	return pool == MAP_FAILED ? NULL : pool;
}

static void *map_shm(size_t size, int32_t *id)
{
	*id = shmget(IPC_PRIVATE, size, 0600);
	if (*id < 0)
		return NULL;
	void *pool = shmat(*id, NULL, 0);
	/* Linux lets the recorder attach to a removed segment for as long as we hold it. */
	shmctl(*id, IPC_RMID, NULL);
	return pool == MAP_FAILED ? NULL : pool;
}

static bool send_hello(const struct pi_settings *settings, struct pi_hello *hello, int memfd)
{
	struct sockaddr_un address;
	socklen_t length = pi_pool_address(settings, &address);
	struct iovec data = { hello, sizeof(*hello) };
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} control = { .room = { 0 } };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
	};

	if (hello->shm_id < 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &memfd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}

	long rc = -EPIPE;
	/* The recorder hangs up on one that is silent, as we are if we lose the CPU in between. */
	for (int i = 0; i < MAX_CONNECTIONS && (rc == -EPIPE || rc == -ECONNRESET); i++) {
		int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		rc = pi_syscall(SYS_connect, fd, &address, length)
			     ?: pi_syscall(SYS_sendmsg, fd, &message, MSG_NOSIGNAL);
		close_quietly(fd);
	}
	return rc > 0;
}

static void prepare(struct pi_pool *pool)
{
	memset(pi_agent.populated, 0, sizeof(pi_agent.populated));
	madvise(pool, PI_POOL_SIZE, MADV_DONTFORK);
	madvise(pool, PI_POOL_SIZE, MADV_DONTDUMP);
}

struct pi_pool *pi_link_open_in_place(const char *name, struct pi_pool *old, int *fd)
{
	*fd = -1;
	struct pi_pool *pool = map_memfd(name, PI_POOL_SIZE, fd);

	if (pool && old) {
		if (mremap(pool, PI_POOL_SIZE, PI_POOL_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, old) !=
		    old) {
			munmap(pool, PI_POOL_SIZE);
			old = NULL;
		}
		pool = old;
	}
	if (pool)
		prepare(pool);
	else
		close_quietly(*fd);
	return pool;
}

struct pi_pool *pi_link_open(void)
{
	struct pi_hello hello = {
		.token = pi_agent.settings.token,
		.time_ns = pi_now(),
		.pid = pi_agent.pid,
		.parent = getppid(),
		.shm_id = -1,
		.forked = pi_agent.forked,
	};
	int memfd = -1;
	struct pi_pool *pool = map_memfd(PI_POOL_NAME, PI_POOL_SIZE, &memfd);

	if (!pool)
		pool = map_shm(PI_POOL_SIZE, &hello.shm_id);
	if (pool) {
		prepare(pool);
		pool->heartbeat_ns = hello.time_ns;
		pi_syscall(SYS_prctl, PR_GET_NAME, hello.name);
		if (!send_hello(&pi_agent.settings, &hello, memfd)) {
			munmap(pool, PI_POOL_SIZE);
			pool = NULL;
		}
	}
	close_quietly(memfd);
	return pool;
}

struct pi_journal *pi_link_open_journal(const struct pi_settings *settings)
{
	struct pi_hello hello = {
		.token = settings->token, .pid = getpid(), .shm_id = -1, .is_journal = true
	};
	int memfd = -1;
	struct pi_journal *journal = map_memfd("pinspect-itt", sizeof(*journal), &memfd)
					     ?: map_shm(sizeof(*journal), &hello.shm_id);

	if (journal)
		madvise(journal, sizeof(*journal), MADV_DONTDUMP);
	if (journal && !send_hello(settings, &hello, memfd))
		munmap(pi_take(journal), sizeof(*journal));
	close_quietly(memfd);
	return journal;
}

/* One call for many pages is faster than their faults, which would count as the program's. */
static void populate(const struct pi_ring *ring, size_t *done, const struct pi_ring_record *record)
{
	size_t end = (size_t)((const uint8_t *)record - ring->bytes) + record->size;

	/* One more header's worth, which the next claim writes before it gets here. */
	end = PI_MIN(PI_ALIGN_UP(end + 1, POPULATE_STEP), ring->size);
	if (end > *done) {
		pi_syscall(SYS_madvise, ring->bytes + *done, end - *done, MADV_POPULATE_WRITE);
		*done = end;
	}
}

struct pi_pool_sample *pi_link_claim(size_t size, unsigned *index)
{
	for (*index = size > PI_SMALL_RING_SIZE / 2 ? PI_SMALL_RINGS : 0; *index < PI_RINGS;
	     ++*index) {
		struct pi_ring ring = pi_pool_ring(pi_agent.pool, *index);
		struct pi_ring_record *record = pi_ring_claim(&ring, (uint32_t)size);
		if (record) {
			populate(&ring, &pi_agent.populated[*index], record);
			record->type = PI_POOL_SAMPLE;
			return (struct pi_pool_sample *)record;
		}
	}
	return NULL;
}

bool pi_link_publish(struct pi_pool_sample *sample, unsigned index)
{
	struct pi_ring ring = pi_pool_ring(pi_agent.pool, index);

	pi_ring_publish(&ring, &sample->record);
	return index >= PI_SMALL_RINGS / 2;
}

/* False if the recorder is known to be gone. Signal 0 only asks. */
static bool signal_recorder(int signal)
{
	pid_t pid = pi_agent.pool->recorder_pid;

	return pid <= 0 || pi_syscall(SYS_kill, pid, signal) != -ESRCH;
}

uint64_t pi_link_ring_bell(void)
{
	if (pi_agent.pool->bell_rung || atomic_exchange(&pi_agent.pool->bell_rung, 1))
		return 0;

	/* By our CPU clock: the recorder may well take over this CPU before the call returns. */
	uint64_t start = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	signal_recorder(PI_BELL_SIGNAL);
	return pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static bool recorder_is_late(uint64_t now)
{
	return now > pi_agent.pool->heartbeat_ns + TIMEOUT_NS;
}

bool pi_link_is_up(uint64_t now)
{
	/* Late is not dead: Ctrl-Z stops the recorder along with us. */
	if (recorder_is_late(now) && !signal_recorder(0))
		pi_agent.pool->stopped = 1;
	return !pi_agent.pool->stopped;
}

static bool has_samples(struct pi_pool *pool)
{
	for (unsigned i = 0; i < PI_RINGS; i++) {
		struct pi_ring ring = pi_pool_ring(pool, i);
		if (!pi_ring_is_empty(&ring))
			return true;
	}
	return false;
}

static bool wake_recorder(void *deadline_ns)
{
	uint64_t now = pi_now();

	return now <= *(const uint64_t *)deadline_ns && !recorder_is_late(now) &&
	       !pi_agent.pool->stopped && signal_recorder(PI_BELL_SIGNAL);
}

void pi_link_wait_for_round(void)
{
	pi_drain_and_wait(&pi_agent.pool->drains, wake_recorder,
			  &(uint64_t){ pi_now() + TIMEOUT_NS });
}

void pi_link_wait_for_drain(void)
{
	if (has_samples(pi_agent.pool))
		pi_link_wait_for_round();
}
