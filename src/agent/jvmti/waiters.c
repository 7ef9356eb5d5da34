#include "agent/jvmti/waiters.h"

#include "agent/sampler/jvm.h"
#include "base/hash.h"

#define SEATS (1u << PI_SEAT_BITS)
#define MOST_TRIES 64

enum {
	FREE,
	BUSY, /* one side is writing or reading it; a waiter that leaves meanwhile makes it LEFT */
	WAITING,
	LEFT,
};

static struct seat {
	_Atomic uint8_t state;
	bool is_monitor;
	uint64_t monitor;
	jobject lock;
} seats[SEATS];

static _Atomic unsigned standing;

unsigned pi_waiters_sit(JNIEnv *jni, jthread thread, jobject lock, bool is_monitor)
{
	unsigned first = (unsigned)pi_hash_mix(pi_java_number_of(jni, thread), 0);

	for (unsigned i = 0; i < MOST_TRIES; i++) {
		unsigned number = (first + i) % SEATS;
		struct seat *seat = &seats[number];
		if (number == 0 || seat->state != FREE ||
		    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ FREE }, BUSY))
			continue;
		seat->is_monitor = is_monitor;
		seat->monitor = is_monitor ? pi_jvm_awaited_monitor(pi_java_own_address(jni)) : 0;
		seat->lock = (*jni)->NewGlobalRef(jni, lock);
		seat->state = WAITING;
		return number;
	}
	standing++;
	return 0;
}

static void vacate(JNIEnv *jni, struct seat *seat)
{
	(*jni)->DeleteGlobalRef(jni, seat->lock);
	seat->state = FREE;
}

void pi_waiters_leave(JNIEnv *jni, unsigned number)
{
	if (number == 0)
		standing--;
	else if (atomic_exchange(&seats[number].state, LEFT) == WAITING)
		vacate(jni, &seats[number]);
}

bool pi_waiters_exist(void)
{
	for (unsigned i = 0; i < SEATS; i++)
		if (seats[i].state != FREE)
			return true;
	return standing > 0;
}

static void scan_seat(JNIEnv *jni, struct seat *seat, struct pi_waiters_scan *scan)
{
	unsigned i = 0;

	if (seat->state != WAITING ||
	    !atomic_compare_exchange_strong(&seat->state, &(uint8_t){ WAITING }, BUSY))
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
	} else {
		scan->unlisted++;
	}
	if (!atomic_compare_exchange_strong(&seat->state, &(uint8_t){ BUSY }, WAITING))
		vacate(jni, seat);
}

void pi_waiters_scan(JNIEnv *jni, struct pi_waiters_scan *scan)
{
	*scan = (struct pi_waiters_scan){ .unlisted = standing };
	for (unsigned i = 1; i < SEATS; i++)
		scan_seat(jni, &seats[i], scan);
}
