#include "agent/jvmti/waiters.h"

#include "agent/sampler/jvm.h"
#include "base/clock.h"
#include "base/hash.h"
#include "sys/task.h"

#define SEATS (1u << PI_SEAT_BITS)
#define MOST_TRIES 64
#define ALL_GIVEN UINT64_MAX

enum {
	FREE,
	BUSY, /* one side is writing or reading it; a waiter that leaves meanwhile makes it LEFT */
	WAITING,
	LEFT,
};

static struct seat {
	_Atomic uint8_t state;
	bool is_monitor, is_adopted;
	uint64_t monitor, number, java_thread;
	uint64_t since_ns, cpu_ns;
	_Atomic uint64_t given_ns;
	jobject lock;
} seats[SEATS];

static _Atomic unsigned standing;

static struct seat *seat_for(uint64_t number, unsigned try)
{
	return &seats[(pi_hash_mix(number, 0) + try) % SEATS];
}

/* The caller fills in the rest of the seat, and makes it WAITING. */
static struct seat *take_seat(JNIEnv *jni, jthread thread, jobject lock, bool is_monitor)
{
	uint64_t number = pi_java_number_of(jni, thread);

	for (unsigned i = 0; i < MOST_TRIES; i++) {
		struct seat *seat = seat_for(number, i);
		if (seat == seats || seat->state != FREE ||
		    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ FREE }, BUSY))
			continue;
		seat->is_monitor = is_monitor;
		seat->is_adopted = false;
		seat->number = number;
		seat->java_thread = pi_java_address_of(jni, thread);
		seat->since_ns = pi_now();
		seat->given_ns = 0;
		seat->lock = (*jni)->NewGlobalRef(jni, lock);
		return seat;
	}
	return NULL;
}

unsigned pi_waiters_sit(JNIEnv *jni, jthread thread, jobject lock, bool is_monitor)
{
	struct seat *seat = take_seat(jni, thread, lock, is_monitor);

	if (!seat) {
		standing++;
		return 0;
	}
	seat->monitor = is_monitor ? pi_jvm_awaited_monitor(pi_java_own_address(jni), true) : 0;
	seat->state = WAITING;
	return (unsigned)(seat - seats);
}

static uint64_t cpu_ns_of(const struct seat *seat)
{
	return pi_task_own_cpu_ns((pid_t)pi_jvm_system_id(seat->java_thread));
}

void pi_waiters_adopt(JNIEnv *jni, jthread thread, jobject lock, uint64_t monitor)
{
	struct seat *seat = take_seat(jni, thread, lock, monitor != 0);

	if (!seat)
		return;
	seat->is_adopted = true;
	seat->monitor = monitor;
	seat->cpu_ns = cpu_ns_of(seat);
	seat->state = WAITING;
}

/* One that waits for a monitor may wake to look at it, so its CPU time says nothing. */
static bool still_waits(const struct seat *adopted)
{
	for (unsigned i = 0; i < MOST_TRIES; i++) {
		const struct seat *other = seat_for(adopted->number, i);

		if (other != adopted && other->state != FREE && other->number == adopted->number)
			return false;
	}
	return adopted->is_monitor
		       ? pi_jvm_awaited_monitor(adopted->java_thread, false) == adopted->monitor
		       : adopted->cpu_ns && cpu_ns_of(adopted) == adopted->cpu_ns;
}

static void vacate(JNIEnv *jni, struct seat *seat)
{
	(*jni)->DeleteGlobalRef(jni, seat->lock);
	seat->state = FREE;
}

uint64_t pi_waiters_leave(JNIEnv *jni, unsigned number)
{
	if (number == 0) {
		standing--;
		return 0;
	}

	uint64_t given_ns = atomic_exchange(&seats[number].given_ns, ALL_GIVEN);
	if (atomic_exchange(&seats[number].state, LEFT) == WAITING)
		vacate(jni, &seats[number]);
	return given_ns;
}

void pi_waiters_disown(JNIEnv *jni)
{
	for (struct seat *seat = seats; seat < seats + SEATS; seat++)
		if (seat->state == WAITING && seat->is_adopted)
			pi_waiters_leave(jni, (unsigned)(seat - seats));
}

bool pi_waiters_exist(void)
{
	for (unsigned i = 0; i < SEATS; i++)
		if (seats[i].state != FREE)
			return true;
	return standing > 0;
}

/* Makes the seat BUSY if its wait goes on. */
static bool hold(JNIEnv *jni, struct seat *seat)
{
	if (seat->state != WAITING ||
	    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ WAITING }, BUSY))
		return false;
	if (!seat->is_adopted || still_waits(seat))
		return true;
	vacate(jni, seat);
	return false;
}

static void let_go(JNIEnv *jni, struct seat *seat)
{
	if (!atomic_compare_exchange_strong(&seat->state, &(uint8_t){ BUSY }, WAITING))
		vacate(jni, seat);
}

uint64_t pi_waiters_take_time(JNIEnv *jni, const struct pi_long_wait *wait)
{
	struct seat *seat = &seats[wait->seat];
	uint64_t now = pi_now(), from_ns = ALL_GIVEN;

	if (!hold(jni, seat))
		return 0;
	if (seat->number == wait->number && seat->since_ns == wait->since_ns)
		from_ns = atomic_exchange(&seat->given_ns, now) ?: seat->since_ns;
	let_go(jni, seat);
	return from_ns == ALL_GIVEN ? 0 : now - from_ns;
}

static void scan_seat(JNIEnv *jni, struct seat *seat, uint64_t long_before_ns,
		      struct pi_waiters_scan *scan)
{
	unsigned i = 0;

	if (!hold(jni, seat))
		return;
	while (i < scan->count && !(scan->locks[i].is_monitor == seat->is_monitor &&
				    (*jni)->IsSameObject(jni, scan->locks[i].lock, seat->lock)))
		i++;
	if (i == scan->count && i < PI_MOST_CONTENDED && seat->lock)
		scan->locks[scan->count++] =
			(struct pi_contended){ (*jni)->NewLocalRef(jni, seat->lock),
					       seat->is_monitor, 0, 0 };
	if (i < scan->count) {
		scan->locks[i].waiters++;
		scan->locks[i].monitor = scan->locks[i].monitor ?: seat->monitor;
		if (seat->since_ns < long_before_ns && scan->long_count < PI_MOST_LONG_WAITS)
			scan->long_waits[scan->long_count++] =
				(struct pi_long_wait){ &scan->locks[i], seat->number,
						       seat->java_thread, seat->since_ns,
						       (unsigned)(seat - seats) };
	} else {
		scan->unlisted++;
	}
	let_go(jni, seat);
}

void pi_waiters_scan(JNIEnv *jni, uint64_t long_before_ns, struct pi_waiters_scan *scan)
{
	scan->count = scan->long_count = 0;
	scan->unlisted = standing;
	for (unsigned i = 1; i < SEATS; i++)
		scan_seat(jni, &seats[i], long_before_ns, scan);
}
