#include "format/merger.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

/* Two clocks are never read at the same instant. A greater change is a step, or a suspend. */
#define JITTER_NS (20 * PI_MS)

#define FIRST_SPARE_PID 2000000000u

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return pi_hash_bytes(text, strlen(text), seed) | 1;
}

static bool begin_recording(struct pi_merger *merger, const struct pi_record *record)
{
	const struct pi_session_record *session = &record->session;
	uint64_t boot_ns = session->realtime_ns - record->time_ns;
	uint64_t host = hash_text(session->host, session->machine);
	/* Without a pid space, the minute of the boot has to tell boots apart. */
	uint64_t key = *session->pid_space ? hash_text(session->pid_space, 0)
					   : hash_text(session->host, boot_ns / (60 * PI_SECOND));
	struct pi_map_slot *machine = pi_map_put(&merger->machines, key);

	if (!machine || !pi_map_put(&merger->hosts, host))
		return false;
	if (machine->number == 0)
		machine->number = merger->machines.count;
	if (session->run) {
		struct pi_map_slot *part = pi_map_put(&merger->parts, session->run);
		if (!part)
			return false;
		merger->follows_gap = session->part > part->number + 1;
		part->number = session->part;
	}
	if (!merger->anchored)
		merger->first_boot_ns = boot_ns;
	merger->anchored = true;

	uint64_t shift_ns = boot_ns - merger->first_boot_ns;
	if (machine->number != merger->machine ||
	    shift_ns - merger->shift_ns + JITTER_NS > 2 * JITTER_NS)
		merger->shift_ns = shift_ns;
	merger->machine = machine->number;
	return true;
}

static bool adapt_pid(struct pi_merger *merger, uint32_t *pid)
{
	if (*pid == 0)
		return true;

	struct pi_map_slot *slot = pi_map_put(&merger->pids, merger->machine << 32 | *pid);
	if (!slot)
		return false;
	if (slot->number == 0) {
		uint64_t own = *pid;
		while (pi_map_find(&merger->taken, own))
			own = own + PI_PID_STEP < FIRST_SPARE_PID
				      ? own + PI_PID_STEP
				      : FIRST_SPARE_PID + ++merger->spare_pids;
		if (!pi_map_put(&merger->taken, own))
			return false;
		slot->number = own;
	}
	*pid = (uint32_t)slot->number;
	return true;
}

bool pi_merger_adapt(struct pi_merger *merger, struct pi_record *record)
{
	uint32_t pid = record->pid;

	if (record->type == PI_RECORD_SESSION && !begin_recording(merger, record))
		return false;
	record->time_ns += merger->shift_ns;
	if (!adapt_pid(merger, &record->pid))
		return false;
	if (record->tid)
		record->tid += record->pid - pid;
	if (record->type == PI_RECORD_PROCESS && merger->follows_gap)
		record->process.goes_on = false;
	return record->type != PI_RECORD_PROCESS || adapt_pid(merger, &record->process.parent);
}

void pi_merger_clear(struct pi_merger *merger)
{
	pi_map_clear(&merger->machines);
	pi_map_clear(&merger->hosts);
	pi_map_clear(&merger->parts);
	pi_map_clear(&merger->pids);
	pi_map_clear(&merger->taken);
}
