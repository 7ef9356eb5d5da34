#include "measure/swtrace/hook_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"

/* We are not told when a thread ends, so a long stream forgets them all now and then. */
#define MOST_NAMES 65536

void pi_hook_log_add_session(struct pi_hook_log *log, uint64_t time_ns)
{
	uint64_t realtime_ns = pi_clock_ns(CLOCK_REALTIME) - (pi_now() - time_ns);
	struct utsname system = { 0 };

	uname(&system);
	pi_hook_log_add_record(
		log, &(struct pi_record){ PI_RECORD_SESSION, time_ns,
					  .session = { realtime_ns, "swtrace", system.nodename,
						       system.release, PI_VERSION,
						       (uint32_t)sysconf(_SC_NPROCESSORS_ONLN) } });
}

void pi_hook_log_add_event(struct pi_hook_log *log, uint64_t time_ns)
{
	pi_hook_log_add_record(log, &(struct pi_record){ PI_RECORD_EVENT, time_ns,
							 .event = { .id = log->event,
								    .unit = PI_UNIT_NONE,
								    .name = PI_HOOKS_EVENT,
								    .engine = "swtrace" } });
}

/* True if that was not its name yet. Tid 0 is the process. */
static bool rename_to(struct pi_hook_log *log, uint32_t pid, uint32_t tid, const char *name)
{
	struct pi_map_slot *slot = pi_map_put(&log->names, (uint64_t)pid << 32 | tid);
	uint64_t hash = pi_hash_bytes(name, strlen(name), 0) | 1;

	if (!slot || slot->number == hash)
		return false;
	slot->number = hash;
	return true;
}

void pi_hook_log_add_record(struct pi_hook_log *log, const struct pi_record *record)
{
	if (record->type == PI_RECORD_PROCESS)
		rename_to(log, record->pid, 0, record->process.name);
	else if (record->type == PI_RECORD_THREAD)
		rename_to(log, record->pid, record->tid, record->thread.name);
	log->last_ns = PI_MAX(log->last_ns, record->time_ns);
	pi_writer_add(log->writer, record);
}

static void forget_names(struct pi_hook_log *log)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&log->names, slot));)
		if ((uint32_t)slot->key != 0)
			pi_writer_forget(log->writer, (uint32_t)(slot->key >> 32),
					 (uint32_t)slot->key);
	pi_map_clear(&log->names);
}

static void announce(struct pi_hook_log *log, const struct pi_block_owner *owner, uint64_t time_ns)
{
	if (log->announce && log->announce(log->context, owner, time_ns))
		return;
	if (rename_to(log, owner->pid, 0, owner->process_name))
		pi_writer_add(log->writer,
			      &(struct pi_record){
				      PI_RECORD_PROCESS, time_ns, owner->pid,
				      .process = { owner->parent, owner->process_name, "" } });
	if (rename_to(log, owner->pid, owner->tid, owner->thread_name))
		pi_writer_add(log->writer,
			      &(struct pi_record){ PI_RECORD_THREAD, time_ns, owner->pid,
						   owner->tid, .thread = { owner->thread_name } });
}

void pi_hook_log_add_until(struct pi_hook_log *log, uint64_t time_ns)
{
	struct pi_plain_hook more[PI_BLOCK_CELLS];
	struct pi_record hook;

	while (pi_harvest_next_ns(&log->harvest) < time_ns) {
		struct pi_hook_batch *batch = pi_harvest_next(&log->harvest, &hook);
		if (!batch->announced)
			announce(log, &batch->owner, hook.time_ns);
		batch->announced = true;

		size_t count = pi_harvest_more(&log->harvest, batch, time_ns, more);
		pi_writer_add_hooks(log->writer, &hook, more, count);
		log->last_ns = PI_MAX(log->last_ns, count ? more[count - 1].time_ns : hook.time_ns);
		log->hooks += 1 + count;
	}
}

void pi_hook_log_add_note(struct pi_hook_log *log, uint64_t time_ns, const char *before,
			  uint64_t count, const char *after)
{
	char text[160];

	snprintf(text, sizeof(text), "%s%" PRIu64 "%s", before, count, after);
	if (count > 0)
		pi_hook_log_add_record(
			log, &(struct pi_record){ PI_RECORD_NOTE, time_ns, .note = { text } });
}

void pi_hook_log_add_all(struct pi_hook_log *log, uint64_t now_ns)
{
	struct pi_harvest *harvest = &log->harvest;
	uint64_t lost = harvest->dropped + harvest->overwritten;

	pi_hook_log_add_until(log, UINT64_MAX);
	if (lost > 0)
		pi_hook_log_add_record(log, &(struct pi_record){ PI_RECORD_LOST, now_ns,
								 .lost = { log->event, lost } });
	log->lost += lost;
	pi_hook_log_add_note(log, now_ns, "The trace buffer wrapped; the oldest ",
			     harvest->overwritten, " hooks were overwritten, and count as lost.");
	pi_hook_log_add_note(log, now_ns,
			     "Something wrote over the trace buffer; damaged blocks left out: ",
			     harvest->damaged, ".");
	harvest->dropped = harvest->overwritten = harvest->damaged = 0;
	if (log->names.count > MOST_NAMES)
		forget_names(log);
}

void pi_hook_log_clear(struct pi_hook_log *log)
{
	pi_harvest_clear(&log->harvest);
	pi_map_clear(&log->names);
}
