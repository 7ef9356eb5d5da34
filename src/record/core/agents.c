#include "record/core/agents.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>

/* How long an agent may take from connecting to sending its hello. */
#define TIMEOUT_MS 5

int pi_agents_listen(struct pi_settings *settings, struct pi_err *err)
{
	uint64_t random[2];
	struct sockaddr_un address;

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return pi_fail(err, errno, "getrandom: %m");
	settings->socket = random[0];
	settings->token = random[1];

	PI_CLEANUP(pi_close)
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t length = pi_pool_address(settings, &address);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, INT_MAX) < 0)
		return pi_fail(err, errno, "cannot make the recorder's socket: %m");
	int listening = fd;
	fd = -1;
	return listening;
}

/* A file that could shrink would kill us with SIGBUS. */
static void *map_memfd(int fd, size_t size)
{
	struct stat file;
	int seals = fcntl(fd, F_GET_SEALS);

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) < 0 ||
	    file.st_size != (off_t)size)
		return MAP_FAILED;
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static void *map_shm(int id, pid_t creator, size_t size)
{
	struct shmid_ds segment;

	if (shmctl(id, IPC_STAT, &segment) < 0 || segment.shm_cpid != creator ||
	    segment.shm_segsz != size)
		return MAP_FAILED;
	return shmat(id, NULL, 0);
}

/* Returns the message's size. A sender that is too late gets an error, and connects again. */
static ssize_t receive(int connection, struct pi_hello *hello, int *fd)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ hello, sizeof(*hello) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	poll(&(struct pollfd){ connection, POLLIN, 0 }, 1, TIMEOUT_MS);
	shutdown(connection, SHUT_RD);

	ssize_t size = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
	for (struct cmsghdr *part = size <= 0 ? NULL : CMSG_FIRSTHDR(&message); part;
	     part = CMSG_NXTHDR(&message, part)) {
		for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
		     at += sizeof(int)) {
			pi_close(*fd);
			memcpy(fd, CMSG_DATA(part) + at, sizeof(int));
		}
	}
	return size;
}

static pid_t pid_of_peer(int connection)
{
	struct ucred peer = { 0 };

	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.pid;
}

struct pi_link *pi_agents_accept(int socket, const struct pi_settings *settings,
				 struct pi_hello *hello, pid_t *pid)
{
	for (;;) {
		PI_CLEANUP(pi_close)
		int connection = accept4(socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		PI_CLEANUP(pi_close) int fd = -1;
		ssize_t size = connection < 0 ? -1 : receive(connection, hello, &fd);
		/* A silent connection ends the loop too: anybody can connect, and must not delay
		 * our rounds. */
		if (size <= 0)
			return NULL;
		*pid = pid_of_peer(connection);
		if (size != sizeof(*hello) || hello->token != settings->token || *pid <= 0)
			continue;

		PI_CLEANUP(free) struct pi_link *link = calloc(1, sizeof(*link));
		if (!link)
			continue;
		size_t length = hello->is_journal ? sizeof(struct pi_journal) : PI_POOL_SIZE;
		void *shared =
			fd >= 0 ? map_memfd(fd, length) : map_shm(hello->shm_id, *pid, length);
		if (shared == MAP_FAILED)
			continue;
		hello->name[sizeof(hello->name) - 1] = '\0';
		link->same_pids = hello->pid == *pid;
		if (hello->is_journal) {
			link->journal = shared;
		} else {
			link->pool = shared;
			link->pool->recorder_pid = link->same_pids ? getpid() : 0;
		}
		return pi_take(link);
	}
}

struct pi_link *pi_link_hold(int fd, bool same_pids)
{
	PI_CLEANUP(free) struct pi_link *link = calloc(1, sizeof(*link));

	/* The lock belongs to the open file, which the mapping keeps after `fd` is closed. */
	if (!link || fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0 ||
	    (link->pool = map_memfd(fd, PI_POOL_SIZE)) == MAP_FAILED)
		return NULL;
	madvise(link->pool, PI_POOL_SIZE, MADV_DONTFORK);
	link->same_pids = same_pids;
	link->pool->recorder_pid = same_pids ? getpid() : 0;
	return pi_take(link);
}

void pi_link_free(struct pi_link *link)
{
	if (!link)
		return;
	link->pool->stopped = 1;
	pi_drains_serve(&link->pool->drains, link->pool->drains.wanted);
	munmap(link->pool, PI_POOL_SIZE);
	free(link);
}

void pi_link_begin_round(struct pi_link *link, uint64_t now_ns)
{
	/* These come before the rings are read, so that no request or wake-up is missed. */
	link->pool->heartbeat_ns = now_ns;
	link->pool->bell_rung = 0;
	link->drains_wanted = link->pool->drains.wanted;
	link->current_ring = 0;
	for (unsigned i = 0; i < PI_RINGS; i++) {
		struct pi_ring ring = pi_pool_ring(link->pool, i);
		pi_ring_begin(&ring, &link->readers[i]);
	}
}

static bool check_sample(const struct pi_pool_sample *raw, uint32_t size,
			 struct pi_agent_sample *sample)
{
	if (size < sizeof(*raw) || raw->record.type != PI_POOL_SAMPLE)
		return false;
	*sample = (struct pi_agent_sample){
		.time_ns = raw->time_ns,
		.tid = raw->tid,
		.weight = raw->weight,
		.source = raw->source,
		.regs = &raw->regs,
	};
	memcpy(sample->thread_name, raw->thread_name, sizeof(sample->thread_name) - 1);

	sample->object = raw->object;
	sample->payload =
		(struct pi_record_bytes){ raw->bytes,
					  *(const volatile uint32_t *)&raw->payload_size };

	uint64_t used = PI_ALIGN_UP((uint64_t)sample->payload.size, PI_RING_ALIGN);
	if (used > size - sizeof(*raw))
		return false;
	for (int i = 0; i < 2; i++) {
		uint64_t length = *(const volatile uint64_t *)&raw->pieces[i].size;
		if (length > size - sizeof(*raw) - used)
			return false;
		sample->stack.pieces[i] = (struct pi_stack_piece){ raw->pieces[i].address, length,
								   raw->bytes + used };
		used += length;
	}

	struct pi_pool_frozen frozen = *(const volatile struct pi_pool_frozen *)&raw->frozen;
	if (frozen.size > size - sizeof(*raw) - used || frozen.chunks > frozen.size / 8)
		return false;
	sample->stack.frozen = (struct pi_frozen){ frozen.entry, raw->bytes + used, frozen.size,
						   frozen.chunks, frozen.whole };
	return sample->weight > 0 && sample->tid > 0;
}

bool pi_link_next(struct pi_link *link, struct pi_agent_sample *sample)
{
	for (; link->current_ring < PI_RINGS; link->current_ring++) {
		struct pi_ring ring = pi_pool_ring(link->pool, link->current_ring);
		const struct pi_ring_record *record;
		uint32_t size;
		while ((record = pi_ring_next(&ring, &link->readers[link->current_ring], &size)))
			if (check_sample((const struct pi_pool_sample *)record, size, sample))
				return true;
	}
	return false;
}

bool pi_link_awaits_drain(const struct pi_link *link)
{
	return link->drains_wanted != link->pool->drains.done;
}

void pi_link_end_round(struct pi_link *link)
{
	for (unsigned i = 0; i < PI_RINGS; i++) {
		struct pi_ring ring = pi_pool_ring(link->pool, i);
		pi_ring_release(&ring, &link->readers[i]);
	}
	pi_drains_serve(&link->pool->drains, link->drains_wanted);
}
