#include "sys/perf/rings.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/map.h"
#include "sys/perf/decode.h"
#include "sys/perf/ring.h"

/* With fewer in a ring, samples would be lost whenever the reader had to wait for a CPU. */
#define FEWEST_SAMPLES 4

/* For a sample's registers and kernel frames. */
#define SAMPLE_OVERHEAD 2048

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define FORMAT_LOST (1U << 4)

struct origin {
	uint64_t id;
	uint32_t tag, root;
};

struct ring {
	int cpu;
	int fd; /* of an idle event of our own, so that the ring outlives any watched thread */
	struct pi_perf_ring data;
	uint8_t *joined;    /* the one record of a round that wraps around the end */
	struct origin last; /* most records are of the same event as the one before */
};

struct event {
	int fd;
	uint16_t tag;
	bool is_inherited;
	uint64_t id;
};

struct reading {
	uint64_t count, lost;
};

/* What watches every CPU, and so also one that comes online. It owns the cgroup's descriptor. */
struct standing_request {
	struct perf_event_attr attr;
	struct pi_perf_target target;
	uint16_t tag;
};

struct pi_perf_rings {
	/* With room for every CPU: one thread may add a ring while another reads records. */
	struct {
		struct ring *items;
		_Atomic size_t count;
	} rings;
	PI_VECTOR(struct standing_request) standing;
	bool watches_threads;
	PI_VECTOR(struct event) events;
	struct pi_map origins;		/* root and tag, by the kernel's id */
	pthread_mutex_t origins_lock;	/* one thread may add events while another reads records */
	PI_VECTOR(uint64_t) closed_ids; /* whose records may still be in a ring */
	uint64_t closed_totals[PI_PERF_TAGS];
	uint64_t read_format;
	atomic_bool was_full;
	uint64_t closed_losses;
	uint64_t heard_losses, told_losses; /* in records, and by us; under the lock */
	enum pi_perf_layout layout;
	size_t ring_size, page_size;
	size_t waking_size; /* at most */
	size_t current;
	int epoll;
};

static void close_ring(const struct pi_perf_rings *rings, const struct ring *ring)
{
	if (ring->data.page != MAP_FAILED)
		munmap(ring->data.page, rings->page_size + rings->ring_size);
	close(ring->fd);
	free(ring->joined);
}

void pi_perf_rings_let_go(struct pi_perf_rings *rings)
{
	while (rings->events.count > 0)
		close(rings->events.items[--rings->events.count].fd);
}

void pi_perf_rings_free(struct pi_perf_rings *rings)
{
	if (!rings)
		return;
	pi_perf_rings_let_go(rings);
	for (size_t i = 0; i < rings->rings.count; i++)
		close_ring(rings, &rings->rings.items[i]);
	for (size_t i = 0; i < rings->standing.count; i++)
		pi_close(rings->standing.items[i].target.cgroup);
	pi_close(rings->epoll);
	pi_map_clear(&rings->origins);
	free(rings->standing.items);
	free(rings->closed_ids.items);
	free(rings->events.items);
	free(rings->rings.items);
	free(rings);
}

PI_DEFINE_CLEANUP(struct pi_perf_rings *, pi_perf_rings_free)

size_t pi_perf_lock_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return limit.rlim_max;
}

/* The soft limit is raised only meanwhile, since a command would inherit it. */
static void *map_ring(int fd, size_t size)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	setrlimit(RLIMIT_MEMLOCK, &limit);
	return page;
}

static int open_ring(struct pi_perf_rings *rings, int cpu, struct pi_err *err)
{
	/* A small ring of stacks wakes its reader for each. */
	size_t waking_size = rings->ring_size / (rings->layout == PI_PERF_STACKS ? 8 : 3);
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)PI_MIN(waking_size, rings->waking_size),
	};

	pi_perf_set_layout(&attr, rings->layout);
	struct ring ring = { .cpu = cpu, .fd = pi_perf_open(&attr, 0, cpu, 0) };
	if (ring.fd == -ENODEV) /* The CPU has just gone offline. */
		return 0;
	if (ring.fd < 0)
		return pi_perf_explain(-ring.fd, false, err);

	int rc = 0;
	ring.joined = malloc(PI_PERF_LARGEST_RECORD);
	ring.data.page = map_ring(ring.fd, rings->page_size + rings->ring_size);
	if (ring.data.page == MAP_FAILED || !ring.joined)
		rc = pi_fail(err, ENOMEM, "cannot lock memory for perf_event's buffers: %m");
	else if (epoll_ctl(rings->epoll, EPOLL_CTL_ADD, ring.fd,
			   &(struct epoll_event){ .events = EPOLLIN }) < 0)
		rc = pi_fail(err, errno, "epoll_ctl: %m");
	if (rc < 0) {
		close_ring(rings, &ring);
		return rc;
	}
	/* A reader that sees the new count sees the whole ring. */
	rings->rings.items[rings->rings.count] = ring;
	rings->rings.count++;
	return 0;
}

static uint64_t find_read_format(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.read_format = FORMAT_LOST,
					.disabled = 1,
					.exclude_kernel = 1 };
	PI_CLEANUP(pi_close) int fd = pi_perf_open(&attr, 0, -1, 0);

	return fd < 0 ? 0 : FORMAT_LOST;
}

int pi_perf_rings_new(struct pi_ring_shape shape, const struct pi_cpus *cpus,
		      struct pi_perf_rings **out, struct pi_err *err)
{
	PI_CLEANUP(pi_perf_rings_free) struct pi_perf_rings *rings = calloc(1, sizeof(*rings));

	if (!rings)
		return pi_fail(err, ENOMEM, "out of memory");
	rings->epoll = epoll_create1(EPOLL_CLOEXEC);
	rings->page_size = (size_t)sysconf(_SC_PAGESIZE);
	pthread_mutex_init(&rings->origins_lock, NULL);
	rings->layout = shape.layout;
	rings->read_format = shape.layout == PI_PERF_STACKS ? find_read_format() : 0;
	rings->waking_size = shape.waking_size;
	rings->ring_size = shape.size;
	if (!(rings->rings.items = malloc(PI_MAX_CPUS * sizeof(struct ring))))
		return pi_fail(err, ENOMEM, "out of memory");
	PI_FOR_CPUS(cpu, cpus) {
		int rc = open_ring(rings, cpu, err);
		if (rc < 0)
			return rc;
	}
	*out = pi_take(rings);
	return 0;
}

size_t pi_perf_rings_size(const struct pi_perf_rings *rings)
{
	return rings->ring_size;
}

size_t pi_perf_rings_total_size(const struct pi_perf_rings *rings)
{
	return rings->ring_size * rings->rings.count;
}

size_t pi_perf_rings_stack_size(const struct pi_perf_rings *rings)
{
	size_t record_size = rings->ring_size / FEWEST_SAMPLES;

	return record_size < PI_PERF_LARGEST_RECORD ? record_size - SAMPLE_OVERHEAD
						    : PI_PERF_STACK_SIZE;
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

static void find_origin(struct pi_perf_rings *rings, uint64_t id, struct origin *origin)
{
	pthread_mutex_lock(&rings->origins_lock);
	const struct pi_map_slot *slot = pi_map_find(&rings->origins, id);
	*origin =
		slot ? (struct origin){ id, (uint32_t)slot->number, (uint32_t)(slot->number >> 32) }
		     : (struct origin){ 0 };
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

static int open_event(struct pi_perf_rings *rings, const struct ring *ring,
		      struct standing_request request)
{
	const struct pi_perf_target *target = &request.target;
	bool by_cgroup = target->tid < 0 && target->cgroup >= 0;
	struct event event = {
		.fd = pi_perf_open(&request.attr, by_cgroup ? target->cgroup : target->tid,
				   ring->cpu, by_cgroup ? PERF_FLAG_PID_CGROUP : 0),
		.tag = request.tag,
		.is_inherited = target->tid >= 0,
	};

	return event.fd < 0 ? event.fd : attach_event(rings, ring, event, target->root);
}

static int remember(struct pi_perf_rings *rings, struct standing_request request)
{
	int *cgroup = &request.target.cgroup;

	if (!pi_vector_reserve(&rings->standing, rings->standing.count + 1))
		return -ENOMEM;
	if (*cgroup >= 0 && (*cgroup = fcntl(*cgroup, F_DUPFD_CLOEXEC, 0)) < 0)
		return -errno;
	rings->standing.items[rings->standing.count++] = request;
	return 0;
}

int pi_perf_rings_watch(struct pi_perf_rings *rings, const struct pi_perf_request *request,
			const struct pi_perf_target *target)
{
	struct perf_event_attr attr = {
		.type = request->event->type,
		.config = request->event->config,
		.sample_period = request->period,
		.read_format = rings->read_format,
		.inherit = target->tid >= 0,
		.inherit_stat = request->exit_counts && target->tid >= 0,
		.disabled = target->from_exec,
		.enable_on_exec = target->from_exec,
		.exclude_user = !request->user,
		.exclude_kernel = !request->kernel,
		.exclude_hv = 1,
		.exclude_idle = request->event == PI_CPU_TIME,
		.mmap = request->sideband,
		.mmap2 = request->sideband,
		.comm = request->sideband,
		.comm_exec = request->sideband,
		.task = request->sideband,
		.context_switch = request->switches,
	};

	pi_perf_set_layout(&attr, rings->layout);
	if (rings->layout == PI_PERF_STACKS)
		attr.sample_stack_user = (uint32_t)pi_perf_rings_stack_size(rings);

	struct standing_request whole = { attr, *target, request->tag };
	bool any = false;
	for (size_t i = 0; i < rings->rings.count; i++) {
		/* With ENODEV, this CPU is offline, or another kind of core has the event. */
		int rc = open_event(rings, &rings->rings.items[i], whole);
		if (rc < 0 && rc != -ENODEV)
			return rc;
		any |= rc == 0;
	}
	if (!any)
		return -ENODEV;
	rings->watches_threads |= target->tid >= 0;
	return target->tid < 0 ? remember(rings, whole) : 0;
}

bool pi_perf_rings_set_period(struct pi_perf_rings *rings, uint16_t tag, uint64_t period)
{
	bool any = false;

	for (size_t i = 0; i < rings->events.count && rings->standing.count > 0; i++) {
		const struct event *event = &rings->events.items[i];
		if (event->tag == tag && !event->is_inherited)
			any |= ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period) == 0;
	}
	return any;
}

bool pi_perf_rings_add_cpu(struct pi_perf_rings *rings, int cpu)
{
	struct pi_err ignored;
	size_t place = 0;

	while (place < rings->rings.count && rings->rings.items[place].cpu != cpu)
		place++;
	/* The events of a thread outlast a CPU's absence, and those of the CPU do not. */
	if (place == rings->rings.count &&
	    (rings->watches_threads || open_ring(rings, cpu, &ignored) < 0 ||
	     place == rings->rings.count))
		return false;
	for (size_t i = 0; i < rings->standing.count; i++) {
		int rc = open_event(rings, &rings->rings.items[place], rings->standing.items[i]);
		if (rc < 0 && rc != -ENODEV)
			return false;
	}
	return true;
}

size_t pi_perf_rings_descriptors(const struct pi_perf_rings *rings)
{
	return rings->events.count;
}

bool pi_perf_rings_list(const struct pi_perf_rings *rings, pi_fd_list *fds)
{
	for (size_t i = 0; i < rings->events.count; i++)
		if (!pi_vector_push(fds, rings->events.items[i].fd))
			return false;
	return true;
}

static struct reading read_event(const struct event *event)
{
	struct reading reading = { 0 };

	return read(event->fd, &reading, sizeof(reading)) > 0 ? reading : (struct reading){ 0 };
}

/* Takes more losses that records tell of, or all that the events have counted. Returns the new
 * ones. */
static uint64_t tell_losses(struct pi_perf_rings *rings, uint64_t heard, uint64_t counted)
{
	pthread_mutex_lock(&rings->origins_lock);
	uint64_t before = rings->told_losses;
	rings->heard_losses += heard;
	rings->told_losses = PI_MAX(before, PI_MAX(rings->heard_losses, counted));
	uint64_t fresh = rings->told_losses - before;
	pthread_mutex_unlock(&rings->origins_lock);
	return fresh;
}

uint64_t pi_perf_rings_untold_losses(struct pi_perf_rings *rings, uint32_t *tag)
{
	uint64_t all = rings->closed_losses, most = 0;

	if (!atomic_exchange(&rings->was_full, false))
		return 0;
	for (size_t i = 0; i < rings->events.count; i++) {
		uint64_t lost = read_event(&rings->events.items[i]).lost;
		all += lost;
		if (lost > most) {
			most = lost;
			*tag = rings->events.items[i].tag;
		}
	}
	return most > 0 ? tell_losses(rings, 0, all) : 0;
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
			struct reading last = read_event(&event);
			rings->closed_totals[event.tag] += last.count;
			rings->closed_losses += last.lost;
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
			total += read_event(&rings->events.items[i]).count;
	return total;
}

int pi_perf_rings_fd(const struct pi_perf_rings *rings)
{
	return rings->epoll;
}

bool pi_perf_rings_next(struct pi_perf_rings *rings, uint64_t until_ns,
			struct pi_perf_record *record)
{
	for (; rings->current < rings->rings.count; rings->current++) {
		struct ring *ring = &rings->rings.items[rings->current];
		for (const struct perf_event_header *header;
		     (header = pi_perf_ring_peek(&ring->data, ring->joined));) {
			uint64_t id;
			bool wanted = pi_perf_decode(header, rings->layout, record, &id);
			if (wanted && record->time_ns > until_ns)
				break;
			ring->data.position += header->size;
			if (wanted) {
				if (record->type == PI_PERF_LOST)
					record->lost = tell_losses(rings, record->lost, 0);
				if (id != ring->last.id)
					find_origin(rings, id, &ring->last);
				record->tag = ring->last.tag;
				record->root = ring->last.root;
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
		uint64_t used = __atomic_load_n(&ring->data.page->data_head, __ATOMIC_RELAXED) -
				ring->data.page->data_tail;
		if (rings->read_format &&
		    rings->ring_size - used <= pi_perf_rings_stack_size(rings) + SAMPLE_OVERHEAD)
			rings->was_full = true;
		pi_perf_ring_release(&ring->data);
	}
	rings->current = 0;
}
