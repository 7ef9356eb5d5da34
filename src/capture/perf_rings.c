#include "capture/perf_rings.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/map.h"
#include "base/vector.h"
#include "capture/perf_decode.h"

#define LARGEST_RECORD ((size_t)64 << 10)
#define SMALLEST_RING (4 * LARGEST_RECORD)
#define USUAL_RING (8 * LARGEST_RECORD)
#define ALL_RINGS ((size_t)24 << 20)

/* A ring holds this part of a second, which is how long the recorder may wait for a CPU. */
#define RING_SECOND_FRACTION 16

/* So many full stack copies wake the reader, at most. */
#define WAKING_SAMPLES 8

/* Starting a program makes more side-band records than this. */
#define WAKING_SIDE_BAND 1024

struct ring {
	int cpu;
	int fd; /* of an idle event of our own, so that the ring outlives any watched thread */
	struct perf_event_mmap_page *page;
	uint64_t position;
	uint8_t *joined; /* the one record of a round that wraps around the end */
};

struct event {
	int fd;
	uint16_t tag;
	uint64_t id;
};

struct pi_perf_rings {
	PI_VECTOR(struct ring) rings;
	PI_VECTOR(struct event) events;
	struct pi_map origins;		/* root and tag, by the kernel's id */
	pthread_mutex_t origins_lock;	/* one thread may add events while another reads records */
	PI_VECTOR(uint64_t) closed_ids; /* whose records may still be in a ring */
	uint64_t closed_totals[PI_PERF_TAGS];
	enum pi_perf_layout layout;
	size_t ring_size, page_size;
	size_t waking_size; /* at most */
	size_t current;
	int epoll;
};

static void close_rings(struct pi_perf_rings *rings)
{
	for (size_t i = 0; i < rings->rings.count; i++) {
		struct ring *ring = &rings->rings.items[i];
		if (ring->page != MAP_FAILED)
			munmap(ring->page, rings->page_size + rings->ring_size);
		close(ring->fd);
		free(ring->joined);
	}
	rings->rings.count = 0;
}

void pi_perf_rings_free(struct pi_perf_rings *rings)
{
	if (!rings)
		return;
	for (size_t i = 0; i < rings->events.count; i++)
		close(rings->events.items[i].fd);
	close_rings(rings);
	pi_close(rings->epoll);
	pi_map_clear(&rings->origins);
	free(rings->closed_ids.items);
	free(rings->events.items);
	free(rings->rings.items);
	free(rings);
}

PI_DEFINE_CLEANUP(struct pi_perf_rings *, pi_perf_rings_free)

static int open_ring(struct pi_perf_rings *rings, int cpu, struct pi_err *err)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)PI_MIN(rings->ring_size / 3, rings->waking_size),
	};

	pi_perf_set_layout(&attr, rings->layout);
	if (!pi_vector_reserve(&rings->rings, rings->rings.count + 1))
		return pi_fail(err, ENOMEM, "out of memory");
	int fd = pi_perf_open(&attr, 0, cpu, 0);
	if (fd == -ENODEV) /* offline */
		return 0;
	if (fd < 0)
		return pi_perf_explain(-fd, false, err);

	struct ring *ring = &rings->rings.items[rings->rings.count++];
	*ring = (struct ring){ .cpu = cpu, .fd = fd, .joined = malloc(LARGEST_RECORD) };
	ring->page = mmap(NULL, rings->page_size + rings->ring_size, PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);
	if (ring->page == MAP_FAILED || !ring->joined)
		return pi_fail(
			err, ENOMEM,
			"cannot lock memory for perf_event's buffers (%m); raise `ulimit -l` "
			"or kernel.perf_event_mlock_kb");
	if (epoll_ctl(rings->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) <
	    0)
		return pi_fail(err, errno, "epoll_ctl: %m");
	return 0;
}

static int make_rings(enum pi_perf_layout layout, size_t size, size_t waking_size,
		      struct pi_perf_rings **out, struct pi_err *err)
{
	PI_CLEANUP(pi_perf_rings_free) struct pi_perf_rings *rings = calloc(1, sizeof(*rings));
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);

	if (!rings)
		return pi_fail(err, ENOMEM, "out of memory");
	rings->epoll = epoll_create1(EPOLL_CLOEXEC);
	rings->page_size = (size_t)sysconf(_SC_PAGESIZE);
	pthread_mutex_init(&rings->origins_lock, NULL);
	rings->layout = layout;
	rings->waking_size = waking_size;
	rings->ring_size = USUAL_RING;
	while (rings->ring_size < size && rings->ring_size * 2 * (size_t)cpus <= ALL_RINGS)
		rings->ring_size *= 2;

	for (;; rings->ring_size /= 2) {
		int rc = 0;
		for (int cpu = 0; cpu < cpus && rc == 0; cpu++)
			rc = open_ring(rings, cpu, err);
		if (rc == 0)
			break;
		if (rc != -ENOMEM || rings->ring_size == SMALLEST_RING)
			return rc;
		close_rings(rings);
	}
	*out = pi_take(rings);
	return 0;
}

int pi_perf_rings_new(uint64_t rate, struct pi_perf_rings **out, struct pi_err *err)
{
	return make_rings(rate > 0 ? PI_PERF_STACKS : PI_PERF_BARE,
			  rate * LARGEST_RECORD / RING_SECOND_FRACTION,
			  rate > 0 ? WAKING_SAMPLES * LARGEST_RECORD : SIZE_MAX, out, err);
}

int pi_perf_rings_new_for_side_band(struct pi_perf_rings **out, struct pi_err *err)
{
	return make_rings(PI_PERF_BARE, 0, WAKING_SIDE_BAND, out, err);
}

int pi_perf_rings_new_for_details(size_t size, struct pi_perf_rings **out, struct pi_err *err)
{
	return make_rings(PI_PERF_DETAILS, size, SIZE_MAX, out, err);
}

static bool add_origin(struct pi_perf_rings *rings, struct event event, uint32_t root)
{
	pthread_mutex_lock(&rings->origins_lock);
	struct pi_map_slot *slot = pi_map_put(&rings->origins, event.id);
	if (slot)
		slot->number = (uint64_t)root << 32 | event.tag;
	pthread_mutex_unlock(&rings->origins_lock);
	return slot != NULL;
}

static void find_origin(struct pi_perf_rings *rings, uint64_t id, struct pi_perf_record *record)
{
	pthread_mutex_lock(&rings->origins_lock);
	const struct pi_map_slot *slot = pi_map_find(&rings->origins, id);
	record->tag = slot ? (uint32_t)slot->number : 0;
	record->root = slot ? (uint32_t)(slot->number >> 32) : 0;
	pthread_mutex_unlock(&rings->origins_lock);
}

static int attach_event(struct pi_perf_rings *rings, const struct ring *ring, struct event event,
			uint32_t root)
{
	int rc = ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id) < 0 ? -errno : 0;

	if (rc == 0 && !add_origin(rings, event, root))
		rc = -ENOMEM;
	if (rc == 0 && ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
		rc = -errno;
	if (rc == 0 && !pi_vector_push(&rings->events, event))
		rc = -ENOMEM;
	if (rc < 0)
		close(event.fd);
	return rc;
}

int pi_perf_rings_watch(struct pi_perf_rings *rings, const struct pi_perf_request *request,
			const struct pi_perf_target *target)
{
	bool by_cgroup = target->tid < 0 && target->cgroup >= 0;
	struct perf_event_attr attr = {
		.type = request->event->type,
		.config = request->event->config,
		.sample_period = request->period,
		.inherit = target->tid >= 0,
		.inherit_stat = request->exit_counts && target->tid >= 0,
		.disabled = target->from_exec,
		.enable_on_exec = target->from_exec,
		.exclude_user = !request->user,
		.exclude_kernel = !request->kernel,
		.exclude_hv = 1,
		.exclude_idle = request->event == PI_CPU_TIME,
		.mmap = request->news,
		.mmap2 = request->news,
		.comm = request->news,
		.comm_exec = request->news,
		.task = request->news,
		.context_switch = request->switches,
	};

	pi_perf_set_layout(&attr, rings->layout);
	for (size_t i = 0; i < rings->rings.count; i++) {
		const struct ring *ring = &rings->rings.items[i];
		struct event event = {
			.fd = pi_perf_open(&attr, by_cgroup ? target->cgroup : target->tid,
					   ring->cpu, by_cgroup ? PERF_FLAG_PID_CGROUP : 0),
			.tag = request->tag,
		};
		int rc = event.fd < 0 ? event.fd : attach_event(rings, ring, event, target->root);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static uint64_t count_of(const struct event *event)
{
	uint64_t count;

	return read(event->fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

void pi_perf_rings_tidy(struct pi_perf_rings *rings)
{
	PI_CLEANUP(free) struct pollfd *polls = calloc(rings->events.count + 1, sizeof(*polls));
	size_t kept = 0;

	pthread_mutex_lock(&rings->origins_lock);
	while (rings->closed_ids.count > 0)
		pi_map_remove(&rings->origins, rings->closed_ids.items[--rings->closed_ids.count]);
	pthread_mutex_unlock(&rings->origins_lock);
	for (size_t i = 0; polls && i < rings->events.count; i++)
		polls[i].fd = rings->events.items[i].fd;
	if (!polls || poll(polls, rings->events.count, 0) <= 0)
		return;
	for (size_t i = 0; i < rings->events.count; i++) {
		struct event event = rings->events.items[i];
		if ((polls[i].revents & POLLHUP) && pi_vector_push(&rings->closed_ids, event.id)) {
			rings->closed_totals[event.tag] += count_of(&event);
			close(event.fd);
		} else {
			rings->events.items[kept++] = event;
		}
	}
	rings->events.count = kept;
}

uint64_t pi_perf_rings_total(const struct pi_perf_rings *rings, uint16_t tag)
{
	uint64_t total = rings->closed_totals[tag];

	for (size_t i = 0; i < rings->events.count; i++)
		if (rings->events.items[i].tag == tag)
			total += count_of(&rings->events.items[i]);
	return total;
}

int pi_perf_rings_fd(const struct pi_perf_rings *rings)
{
	return rings->epoll;
}

static const struct perf_event_header *peek(const struct pi_perf_rings *rings, struct ring *ring)
{
	/* Acquire: the kernel moves the head after it has written the records. */
	if (ring->position == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
		return NULL;

	const uint8_t *bytes = (const uint8_t *)ring->page + rings->page_size;
	size_t offset = ring->position & (rings->ring_size - 1);
	const struct perf_event_header *header = (const void *)(bytes + offset);
	size_t to_end = rings->ring_size - offset;
	if (header->size <= to_end)
		return header;
	memcpy(mempcpy(ring->joined, header, to_end), bytes, header->size - to_end);
	return (const void *)ring->joined;
}

bool pi_perf_rings_next(struct pi_perf_rings *rings, uint64_t until_ns,
			struct pi_perf_record *record)
{
	for (; rings->current < rings->rings.count; rings->current++) {
		struct ring *ring = &rings->rings.items[rings->current];
		for (const struct perf_event_header *header; (header = peek(rings, ring));) {
			uint64_t id;
			bool wanted = pi_perf_decode(header, rings->layout, record, &id);
			if (wanted && record->time_ns > until_ns)
				break;
			ring->position += header->size;
			if (wanted) {
				find_origin(rings, id, record);
				record->cpu = (uint32_t)ring->cpu;
				return true;
			}
		}
	}
	return false;
}

void pi_perf_rings_release(struct pi_perf_rings *rings)
{
	for (size_t i = 0; i < rings->rings.count; i++) {
		struct ring *ring = &rings->rings.items[i];
		/* Release: we must be done reading before the kernel writes there again. */
		__atomic_store_n(&ring->page->data_tail, ring->position, __ATOMIC_RELEASE);
	}
	rings->current = 0;
}
