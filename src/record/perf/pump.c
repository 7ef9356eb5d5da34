#include "record/perf/pump.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/vector.h"

/* A queue of this size asks for a round, and stays in the CPU's caches until then. */
#define WAKING_QUEUE ((size_t)1 << 20)

/* Beyond this size, or that of all rings, samples stay in the rings, where the kernel counts those
 * that do not fit. */
#define LONGEST_QUEUE ((size_t)32 << 20)

/* Records are moved in steps of this much of their time. A queue that grows into fresh memory fills
 * slowly, so a round that comes meanwhile takes only those steps, and soon gives memory back. */
#define STEP_NS (2 * PI_MS)
#define BEHIND_QUEUE (4 * WAKING_QUEUE)

#define STACK_ENDS 4096
#define TID_BITS 16

/* Memory that only a burst needed is freed after this long. */
#define SPARE_QUEUE_NS (3 * PI_SECOND)

/* Side-band records come in bursts, as a program starts. We poll until a burst has surely ended. */
#define POLL_MS 2
#define BURST_NS (10 * PI_MS)

/* Forks and exits alone are polled for less often, if the ring has room for them meanwhile. */
#define CHURN_POLL_MS 8
#define CHURN_AFTER_NS (100 * PI_MS)
#define CHURN_RING ((size_t)256 << 10)

/* An urgent record is seldom the last of its kind. */
#define URGENT_BURST_NS PI_SECOND

/* Each record is followed by what it points to. */
typedef PI_VECTOR(uint8_t) queue;

struct pi_perf_pump {
	struct pi_perf_rings *side_band, *samples;
	struct pi_pump_listener listener;
	int wanted, stop; /* eventfds */
	struct pi_thread_handle thread;

	pthread_mutex_t lock;		/* for the rings, the listener, and the fields below */
	_Atomic uint64_t fast_until_ns; /* from then on, only forks and exits have come */
	queue filling;
	uint64_t moved_until_ns, urgent_ns;
	bool round_wanted, is_urgent;
	atomic_bool round_begins; /* the recorder waits for the lock */
	pthread_cond_t round_begun;

	/* By tid: an address, and below it the bits of the tid that are not in the index. */
	_Atomic uint64_t stack_ends[STACK_ENDS];

	queue reading;
	size_t read;
	uint64_t needed_ns; /* when a round last had a long queue */
};

/* A text's size is known only while its pointer is valid, so the queue keeps sizes too. */
struct entry {
	struct pi_perf_record record;
	size_t sizes[2];
};

static size_t pointers_of(struct pi_perf_record *record, const void **pointers[2])
{
	switch (record->type) {
	case PI_PERF_SAMPLE:
		pointers[0] = (const void **)&record->sample.kernel_pcs;
		pointers[1] = (const void **)&record->sample.stack.pieces[0].bytes;
		return 2;
	case PI_PERF_MAPPING:
		pointers[0] = (const void **)&record->mapping.path;
		return 1;
	case PI_PERF_NAME:
	case PI_PERF_EXEC:
		pointers[0] = (const void **)&record->name;
		return 1;
	default:
		return 0;
	}
}

static size_t size_of(const struct entry *entry)
{
	return sizeof(*entry) + PI_ALIGN_UP(entry->sizes[0], sizeof(uint64_t)) +
	       PI_ALIGN_UP(entry->sizes[1], sizeof(uint64_t));
}

static void append(queue *to, struct entry *entry)
{
	struct pi_perf_record *record = &entry->record;
	const void **pointers[2];
	size_t count = pointers_of(record, pointers);

	entry->sizes[0] = entry->sizes[1] = 0;
	if (record->type == PI_PERF_SAMPLE) {
		entry->sizes[0] = record->sample.kernel_depth * sizeof(uint64_t);
		entry->sizes[1] = record->sample.stack.pieces[0].size;
	} else if (count > 0) {
		entry->sizes[0] = strlen(*pointers[0]) + 1;
	}

	size_t size = size_of(entry);
	if (!pi_vector_reserve(to, to->count + size))
		return;

	uint8_t *at = mempcpy(to->items + to->count, entry, sizeof(*entry));
	for (size_t i = 0; i < count; at += PI_ALIGN_UP(entry->sizes[i], sizeof(uint64_t)), i++)
		if (entry->sizes[i] > 0)
			memcpy(at, *pointers[i], entry->sizes[i]);
	to->count += size;
}

bool pi_perf_pump_next(struct pi_perf_pump *pump, struct pi_perf_record *record)
{
	if (pump->read == pump->reading.count)
		return false;

	const struct entry *entry = (const struct entry *)(pump->reading.items + pump->read);
	const void **pointers[2];
	*record = entry->record;
	pump->read += sizeof(*entry);
	for (size_t i = 0, count = pointers_of(record, pointers); i < count; i++) {
		*pointers[i] = pump->reading.items + pump->read;
		pump->read += PI_ALIGN_UP(entry->sizes[i], sizeof(uint64_t));
	}
	return true;
}

void pi_perf_pump_set_stack_end(struct pi_perf_pump *pump, uint32_t tid, uint64_t end)
{
	pump->stack_ends[tid % STACK_ENDS] =
		end >> (64 - TID_BITS) ? 0 : end << TID_BITS | (uint16_t)(tid / STACK_ENDS);
}

static void trim_stack(const struct pi_perf_pump *pump, struct pi_perf_record *record)
{
	struct pi_stack_piece *copy = record->sample.stack.pieces;
	uint64_t known = pump->stack_ends[record->tid % STACK_ENDS], end = known >> TID_BITS;

	if ((uint16_t)known == record->tid / STACK_ENDS && end > copy->address)
		copy->size = PI_MIN(copy->size, end - copy->address);
}

/* Returns false if the rings had nothing. */
static bool move(struct pi_perf_pump *pump, struct pi_perf_rings *rings, uint64_t until_ns)
{
	size_t before = pump->filling.count;
	struct entry entry = { 0 };
	uint64_t now = pi_now();

	while (pi_perf_rings_next(rings, until_ns, &entry.record)) {
		if (entry.record.type == PI_PERF_SAMPLE) {
			entry.record.sample.moved_ns = now;
			trim_stack(pump, &entry.record);
		}
		if (entry.record.type == PI_PERF_EXEC || entry.record.type == PI_PERF_FORK)
			pi_perf_pump_set_stack_end(pump, entry.record.tid, 0);
		if (entry.record.type == PI_PERF_LOST && rings == pump->side_band)
			entry.record.type = PI_PERF_LOST_SIDE_BAND;
		if (rings == pump->side_band && entry.record.type != PI_PERF_FORK &&
		    entry.record.type != PI_PERF_EXIT)
			pump->fast_until_ns =
				PI_MAX(pump->fast_until_ns, until_ns + CHURN_AFTER_NS);
		if (pump->listener.on_record &&
		    pump->listener.on_record(pump->listener.context, &entry.record)) {
			pump->is_urgent = true;
			pump->urgent_ns = now;
		}
		append(&pump->filling, &entry);
	}
	pi_perf_rings_release(rings);
	return pump->filling.count > before;
}

static void ask_for_round(struct pi_perf_pump *pump)
{
	if (!pump->round_wanted && (pump->is_urgent || pump->filling.count >= WAKING_QUEUE)) {
		pump->round_wanted = true;
		eventfd_write(pump->wanted, 1);
	}
}

/* Returns whether there were side-band records. */
static bool move_until(struct pi_perf_pump *pump, uint64_t until_ns)
{
	bool has_side_band = move(pump, pump->side_band, until_ns);

	if (pump->samples)
		move(pump, pump->samples, until_ns);
	pump->moved_until_ns = until_ns;
	return has_side_band;
}

static bool move_in_steps(struct pi_perf_pump *pump, uint64_t until_ns, size_t longest)
{
	bool has_side_band = false;

	while (pump->moved_until_ns < until_ns && pump->filling.count < longest) {
		has_side_band |= move_until(pump, PI_MIN(pump->moved_until_ns + STEP_NS, until_ns));
		if (pump->filling.count < BEHIND_QUEUE)
			continue;
		ask_for_round(pump);
		while (pump->round_begins)
			pthread_cond_wait(&pump->round_begun, &pump->lock);
	}
	return has_side_band;
}

/* Returns the time until which more records are likely to come, or 0. */
static uint64_t pump_once(struct pi_perf_pump *pump)
{
	pthread_mutex_lock(&pump->lock);
	uint64_t now = pi_now();
	size_t longest =
		PI_MAX(LONGEST_QUEUE, pump->samples ? pi_perf_rings_total_size(pump->samples) : 0);
	bool has_side_band = pump->samples && move_in_steps(pump, now, longest);
	if ((!pump->samples || pump->moved_until_ns < now) && pump->filling.count < 2 * longest)
		has_side_band |= move(pump, pump->side_band, now);
	ask_for_round(pump);

	bool is_urgent = pump->urgent_ns >= now;
	if (is_urgent)
		pump->fast_until_ns = PI_MAX(pump->fast_until_ns, now + URGENT_BURST_NS);
	pthread_mutex_unlock(&pump->lock);
	return is_urgent ? now + URGENT_BURST_NS : has_side_band ? now + BURST_NS : 0;
}

static int poll_ms(const struct pi_perf_pump *pump)
{
	return pi_now() > pump->fast_until_ns && pi_perf_rings_size(pump->side_band) >= CHURN_RING
		       ? CHURN_POLL_MS
		       : POLL_MS;
}

static void *run(void *context)
{
	struct pi_perf_pump *pump = context;
	uint64_t burst_ends_ns = 0;

	pi_thread_take_precedence();
	for (;;) {
		bool polls = pi_now() < burst_ends_ns;
		struct pollfd waits[] = {
			{ pump->stop, POLLIN, 0 },
			{ polls ? -1 : pi_perf_rings_fd(pump->side_band), POLLIN, 0 },
			{ pump->samples ? pi_perf_rings_fd(pump->samples) : -1, POLLIN, 0 },
		};
		poll(waits, PI_COUNT(waits), polls ? poll_ms(pump) : -1);
		if (waits[0].revents)
			return NULL;
		uint64_t until_ns = pump_once(pump) ?: waits[1].revents ? pi_now() + BURST_NS : 0;
		burst_ends_ns = PI_MAX(burst_ends_ns, until_ns);
	}
}

uint64_t pi_perf_pump_begin_round(struct pi_perf_pump *pump, bool may_lag)
{
	eventfd_t ignored;

	if (pump->reading.count > 2 * WAKING_QUEUE) {
		pump->needed_ns = pi_now();
	} else if (pump->reading.capacity > 4 * WAKING_QUEUE &&
		   pi_now() > pump->needed_ns + SPARE_QUEUE_NS) {
		free(pump->reading.items);
		pump->reading = (queue){ 0 };
	}
	pump->reading.count = pump->read = 0;

	pump->round_begins = true;
	pthread_mutex_lock(&pump->lock);
	uint64_t now = pi_now();
	may_lag &= pump->samples != NULL;
	while (may_lag && pump->moved_until_ns + STEP_NS < now &&
	       pump->filling.count < BEHIND_QUEUE)
		move_until(pump, pump->moved_until_ns + STEP_NS);
	if (!may_lag || pump->filling.count < BEHIND_QUEUE || pump->is_urgent)
		move_until(pump, now);

	uint64_t until_ns = pump->moved_until_ns;
	PI_SWAP(pump->filling, pump->reading);
	if (pump->round_wanted)
		eventfd_read(pump->wanted, &ignored);
	pump->round_wanted = false;
	pump->is_urgent = false;
	pump->round_begins = false;
	pthread_cond_signal(&pump->round_begun);
	pthread_mutex_unlock(&pump->lock);
	return until_ns;
}

void pi_perf_pump_look_ahead(struct pi_perf_pump *pump,
			     void (*visit)(void *context, const struct pi_perf_record *record),
			     void *context)
{
	pump_once(pump);
	pthread_mutex_lock(&pump->lock);
	for (size_t at = 0; at < pump->filling.count;) {
		const struct entry *entry = (const struct entry *)(pump->filling.items + at);
		visit(context, &entry->record);
		at += size_of(entry);
	}
	pthread_mutex_unlock(&pump->lock);
}

int pi_perf_pump_fd(const struct pi_perf_pump *pump)
{
	return pump->wanted;
}

void pi_perf_pump_free(struct pi_perf_pump *pump)
{
	if (!pump)
		return;
	eventfd_write(pump->stop, 1);
	pi_thread_join(&pump->thread);
	pi_close(pump->stop);
	pi_close(pump->wanted);
	free(pump->filling.items);
	free(pump->reading.items);
	free(pump);
}

PI_DEFINE_CLEANUP(struct pi_perf_pump *, pi_perf_pump_free)

int pi_perf_pump_new(struct pi_perf_rings *side_band, struct pi_perf_rings *samples,
		     struct pi_pump_listener listener, struct pi_perf_pump **out,
		     struct pi_err *err)
{
	PI_CLEANUP(pi_perf_pump_free) struct pi_perf_pump *pump = malloc(sizeof(*pump));

	if (!pump)
		return pi_fail(err, ENOMEM, "out of memory");
	*pump = (struct pi_perf_pump){
		.side_band = side_band,
		.samples = samples,
		.listener = listener,
		.wanted = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.stop = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.moved_until_ns = pi_now(),
		.round_begun = PTHREAD_COND_INITIALIZER,
	};
	if (pump->wanted < 0 || pump->stop < 0)
		return pi_fail(err, errno, "eventfd: %m");

	int rc = pi_thread_start(&pump->thread, "pinspect-pump", run, pump, err);
	if (rc == 0)
		*out = pi_take(pump);
	return rc;
}
