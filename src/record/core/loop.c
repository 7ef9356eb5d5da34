#include "record/core/loop.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/core/recorder_state.h"

/* Longer rounds cost less for each sample. A process that needs one sooner wakes us. */
#define ROUND_NS (100 * PI_MS)
/* A fast round is shorter than a collection that unloads classes, plus a time for each process. */
#define FAST_ROUND_NS (2 * PI_MS)
#define TARGET_NS (50 * PI_US)

/* The places of the descriptors that are polled. */
enum {
	CALLER,
	AGENTS,
	RINGS,
	SOURCES = RINGS + PI_EVENT_SET_WAITS,
	WAITS = SOURCES + PI_MAX_PLANNED
};

/* Fills in the descriptors, and returns how long the next round may wait. */
static struct timespec prepare_wait(const struct pi_recorder *recorder, struct pi_wakeup caller,
				    struct pollfd waits[WAITS])
{
	const struct pi_recording *recording = &recorder->recording;
	uint64_t now = pi_now();
	uint64_t until_ns =
		PI_MIN(PI_MIN(caller.until_ns, recording->next_flush_ns), now + ROUND_NS);

	if (recorder->lags)
		until_ns = now;
	if (recorder->polls_fast)
		until_ns = PI_MIN(until_ns,
				  now + FAST_ROUND_NS + recording->targets.count * TARGET_NS);
	waits[CALLER] = (struct pollfd){ caller.fd, POLLIN, 0 };
	waits[AGENTS] = (struct pollfd){ recorder->socket, POLLIN, 0 };
	pi_event_set_fill_waits(&recording->perf, waits + RINGS);
	for (size_t i = 0; i < recording->source_count; i++) {
		const struct pi_open_source *source = &recording->sources[i];
		struct pi_wakeup wakeup = source->ops->wakeup
						  ? source->ops->wakeup(source->state)
						  : (struct pi_wakeup){ -1, UINT64_MAX };
		waits[SOURCES + i] = (struct pollfd){ wakeup.fd, POLLIN, 0 };
		until_ns = PI_MIN(until_ns, wakeup.until_ns);
	}
	return pi_timespec(until_ns > now ? until_ns - now : 0);
}

/* Returns whether the caller's descriptor is readable. */
static bool wait_for_work(struct pi_recorder *recorder, const struct pi_loop *loop, uint32_t seen)
{
	const struct pi_recording *recording = &recorder->recording;
	struct pollfd waits[WAITS];
	struct timespec timeout = prepare_wait(recorder, loop->wakeup, waits);

	if (loop->futex) {
		syscall(SYS_futex, loop->futex, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
		return false;
	}
	ppoll(waits, SOURCES + recording->source_count, &timeout, NULL);
	if (waits[AGENTS].revents)
		pi_recorder_accept(recorder);
	for (size_t i = 0; i < recording->source_count; i++)
		if (waits[SOURCES + i].revents)
			recording->sources[i].ops->serve(recording->sources[i].state);
	return waits[CALLER].revents != 0;
}

int pi_recorder_run(struct pi_recorder *recorder, struct pi_loop *loop, struct pi_err *err)
{
	struct pi_recording *recording = &recorder->recording;

	for (uint32_t seen = 0;;) {
		bool is_readable = wait_for_work(recorder, loop, seen);
		uint64_t last_round_ns = recording->round_ns, now = pi_now();
		bool flushes = now >= recording->next_flush_ns;

		/* The word is read before the round, so that no wake-up is missed. */
		seen = loop->futex ? *loop->futex : 0;
		if (flushes)
			recording->next_flush_ns = now + loop->flush_every_ns;
		int rc = loop->step(loop->context, is_readable, flushes, err);
		if (rc != 0)
			return PI_MIN(rc, 0);
		if (recording->round_ns == last_round_ns)
			pi_recorder_do_round(recorder, PI_ROUND_USUAL);
		PI_EACH_SOURCE(recording, tick);
	}
}
