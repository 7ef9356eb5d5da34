#include "agent/tasks/log.h"

#include <pthread.h>
#include <stdio.h>

#include "agent/sampler/snapshot.h"
#include "base/hash.h"
#include "base/util.h"

#define ROOM 8000
#define MOST_BOUNDED 2000
#define NAME_SLOTS (2 * PI_MOST_TASK_NAMES)
#define LONGEST_TEXT 1024

struct buffer {
	pthread_mutex_t lock; /* for sending */
	struct buffer *next, *previous;
	uint32_t tid, sent;
	_Atomic uint32_t used;
	struct pi_moment from;
	struct pi_task_log_header room_for_header;
	uint8_t bytes[ROOM];
};

static struct buffer shared = { .lock = PTHREAD_MUTEX_INITIALIZER };
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER; /* of those after `shared` */
static PI_THREAD_LOCAL struct buffer *own;
static PI_THREAD_LOCAL uint32_t own_tid;
static pthread_key_t exit_key;
static bool stamps_are_ticks;

/* A name is known by its hash. Readers take no lock. */
static struct name {
	_Atomic uint64_t hash;
	uint32_t number;
} names[NAME_SLOTS];
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint32_t name_count, bounded_count;

uint32_t pi_task_log_tid(void)
{
	return own_tid ?: (own_tid = (uint32_t)gettid());
}

/* The caller has the lock. The header goes over entries that have been sent. */
static void send_buffer(struct buffer *buffer)
{
	uint32_t used = buffer->used, size = used - buffer->sent;

	if (size == 0)
		return;

	struct pi_task_log_header header = { buffer->from, pi_journal_moment(stamps_are_ticks) };
	uint8_t *start =
		(uint8_t *)buffer + offsetof(struct buffer, room_for_header) + buffer->sent;
	memcpy(start, &header, sizeof(header));
	pi_snapshot_tell(PI_SOURCE_TASKS, buffer->tid ?: pi_task_log_tid(),
			 PI_MAX(size / (2 * (uint32_t)sizeof(struct pi_task_entry)), 1),
			 (struct pi_payload){ start, sizeof(header) + size, 0 });
	buffer->sent = used;
	buffer->from = header.to;
}

static void send_locking(struct buffer *buffer)
{
	pthread_mutex_lock(&buffer->lock);
	send_buffer(buffer);
	pthread_mutex_unlock(&buffer->lock);
}

static void leave_thread(void *context)
{
	struct buffer *buffer = context;

	pthread_mutex_lock(&list_lock);
	buffer->previous->next = buffer->next;
	if (buffer->next)
		buffer->next->previous = buffer->previous;
	pthread_mutex_unlock(&list_lock);
	send_buffer(buffer);
	free(buffer);
	own = NULL;
}

static struct buffer *make_own(void)
{
	struct buffer *buffer = malloc(sizeof(*buffer));

	if (!buffer)
		return NULL;
	memset(buffer, 0, offsetof(struct buffer, bytes));
	pthread_mutex_init(&buffer->lock, NULL);
	buffer->tid = pi_task_log_tid();
	buffer->from = pi_journal_moment(stamps_are_ticks);
	pthread_mutex_lock(&list_lock);
	buffer->previous = &shared;
	if ((buffer->next = shared.next))
		buffer->next->previous = buffer;
	shared.next = buffer;
	pthread_mutex_unlock(&list_lock);
	pthread_setspecific(exit_key, buffer);
	return own = buffer;
}

static __attribute__((noinline)) void empty(struct buffer *buffer)
{
	if (buffer != &shared)
		pthread_mutex_lock(&buffer->lock);
	send_buffer(buffer);
	buffer->used = buffer->sent = 0;
	if (buffer != &shared)
		pthread_mutex_unlock(&buffer->lock);
}

static inline void append(struct buffer *buffer, unsigned op, uint32_t name, uint32_t depth,
			  const struct pi_task_detail *detail)
{
	uint32_t size = sizeof(struct pi_task_entry) + (detail ? sizeof(*detail) : 0);

	if (atomic_load_explicit(&buffer->used, memory_order_relaxed) > ROOM - size)
		empty(buffer);

	uint32_t used = atomic_load_explicit(&buffer->used, memory_order_relaxed);
	struct pi_task_entry entry = {
		(stamps_are_ticks ? pi_ticks() : pi_now()) << PI_OP_BITS | op, name, depth
	};
	memcpy(buffer->bytes + used, &entry, sizeof(entry));
	if (detail)
		memcpy(buffer->bytes + used + sizeof(entry), detail, sizeof(*detail));
	/* Release: the agent's thread sends as far as this says. */
	atomic_store_explicit(&buffer->used, used + size, memory_order_release);
}

void pi_task_log_step(enum pi_task_op op, uint32_t name, uint32_t depth)
{
	struct buffer *buffer = own ?: make_own();

	if (buffer)
		append(buffer, op, name, depth, NULL);
}

void pi_task_log_detail(unsigned op, uint32_t name, uint32_t depth, struct pi_task_detail detail)
{
	bool is_shared = detail.fiber || (op & ~PI_TASK_HANDED_OVER) >= PI_TASK_OPEN;
	struct buffer *buffer = is_shared ? &shared : own ?: make_own();

	detail.tid = pi_task_log_tid();
	if (is_shared)
		pthread_mutex_lock(&shared.lock);
	if (buffer)
		append(buffer, op | PI_TASK_DETAILED, name, depth, &detail);
	if (is_shared)
		pthread_mutex_unlock(&shared.lock);
}

void pi_task_log_flush(void)
{
	pthread_mutex_lock(&list_lock);
	for (struct buffer *buffer = &shared; buffer; buffer = buffer->next)
		send_locking(buffer);
	pthread_mutex_unlock(&list_lock);
}

static void set_up(void)
{
	pthread_key_create(&exit_key, leave_thread);
	stamps_are_ticks = pi_ticks_are_trusted();
}

void pi_task_log_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
	pthread_mutex_lock(&list_lock);
	for (struct buffer *buffer = &shared; buffer; buffer = buffer->next) {
		pthread_mutex_lock(&buffer->lock);
		buffer->sent = buffer->used;
		buffer->from = pi_journal_moment(stamps_are_ticks);
		pthread_mutex_unlock(&buffer->lock);
	}
	pthread_mutex_unlock(&list_lock);

	pthread_mutex_lock(&names_lock);
	for (size_t i = 0; name_count > 0 && i < NAME_SLOTS; i++)
		if (names[i].hash)
			names[i].hash = 0;
	name_count = bounded_count = 0;
	pthread_mutex_unlock(&names_lock);
}

static struct name *slot_of(uint64_t hash)
{
	size_t place = hash % NAME_SLOTS;

	for (uint64_t found; (found = names[place].hash) && found != hash;)
		place = (place + 1) % NAME_SLOTS;
	return &names[place];
}

/* The recorder has the name before anybody can use it. */
static uint32_t add_name(uint64_t hash, const char *domain, const char *text)
{
	struct name *slot = slot_of(hash);
	char both[LONGEST_TEXT];
	int length = snprintf(both, sizeof(both), "%.64s%c%.900s", domain, 0, text);

	if (slot->hash)
		return slot->number;
	if (name_count + 1 == PI_MOST_TASK_NAMES ||
	    !pi_snapshot_tell(PI_SOURCE_TASKS, pi_task_log_tid(), 1,
			      (struct pi_payload){ both, (size_t)length + 1, name_count + 1 }))
		return 0;
	slot->number = ++name_count;
	slot->hash = hash;
	return slot->number;
}

uint32_t pi_task_log_name(const char *domain, const char *text, bool bounded)
{
	uint64_t hash =
		pi_hash_bytes(text, strlen(text), pi_hash_bytes(domain, strlen(domain), 0)) ?: 1;
	const struct name *slot = slot_of(hash);

	if (slot->hash == hash)
		return slot->number;
	if (bounded && bounded_count >= MOST_BOUNDED)
		return pi_task_log_name(domain, "[other]", false);
	bounded_count += bounded;
	pthread_mutex_lock(&names_lock);
	uint32_t number = add_name(hash, domain, text);
	pthread_mutex_unlock(&names_lock);
	return number;
}
