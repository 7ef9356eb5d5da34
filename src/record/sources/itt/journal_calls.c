/* Turns a journal's calls into records. */
#include <inttypes.h>
#include <stdio.h>

#include "record/sources/itt/journal_reader.h"

uint32_t pi_journal_add_string(struct pi_journal_reader *reader, uint32_t number)
{
	size_t place = (size_t)number * PI_NAME_ALIGN;
	const char *shared = reader->journal->names + place;
	char text[PI_JOURNAL_MAX_TEXT];
	size_t length =
		strnlen(shared, PI_MIN(sizeof(text), sizeof(reader->journal->names) - place));

	memcpy(text, shared, length);
	uint32_t string = pi_names_add_string(reader->recording->modules.names, text, length);
	struct pi_map_slot *slot = pi_map_put(&reader->strings, number);
	if (slot)
		slot->number = string;
	return string;
}

pi_depths *pi_journal_depths(struct pi_journal_reader *reader, uint32_t tid, uint64_t fiber)
{
	struct pi_map_slot *slot =
		pi_map_put(&reader->depths, fiber ? fiber | UINT64_C(1) << 63 : tid);

	if (slot && !slot->pointer)
		slot->pointer = calloc(1, sizeof(pi_depths));
	return slot ? slot->pointer : NULL;
}

bool pi_journal_nest(struct pi_journal_reader *reader, pi_depths *open, uint32_t depth, bool begins,
		     const struct pi_record *base, uint64_t fiber)
{
	if (!open)
		return false;
	for (; open->count > 0 && open->items[open->count - 1] + begins > depth; open->count--) {
		struct pi_record end = *base;
		end.type = PI_RECORD_TASK_END;
		end.task_end = (struct pi_task_end_record){ .lost = true, .fiber = fiber };
		pi_writer_add(reader->recording->writer, &end);
	}
	if (begins)
		return pi_vector_push(open, depth);
	if (open->count == 0 || open->items[open->count - 1] != depth)
		return depth == 0;
	open->count--;
	return true;
}

static uint32_t name_function(struct pi_journal_reader *reader, uint64_t address)
{
	struct pi_process *process = pi_target_process(reader->recording, reader->target);
	struct pi_names *names = process->modules->names;
	char text[PI_JOURNAL_MAX_TEXT];

	/* The mmap record of the function's library may come later in this round. */
	if (!pi_process_mapping_at(process, address) && !reader->read_maps) {
		reader->read_maps = true;
		pi_process_read_maps(process, false);
	}

	const struct pi_mapping *mapping = pi_process_mapping_at(process, address);
	const struct pi_native_site *site =
		mapping && mapping->module ? pi_modules_site(process->modules, mapping->module,
							     address - mapping->bias)
					   : NULL;
	if (site && site->named)
		return pi_names_function(names, pi_names_frame(names, site->frame)->function)->name;
	if (site)
		snprintf(text, sizeof(text), "%s+0x%" PRIx64, basename(mapping->module->path),
			 address - mapping->bias);
	else
		snprintf(text, sizeof(text), "0x%" PRIx64, address);
	return pi_names_add_string(names, text, strlen(text));
}

static void name_thread(struct pi_journal_reader *reader, const struct pi_record *record,
			const char *name)
{
	struct pi_target *target = reader->target;
	struct pi_thread *thread = pi_target_thread(target, record->tid, NULL);
	struct pi_map_slot *slot = pi_map_put(&target->given_names, record->tid);

	if (!slot || !thread)
		return;
	free(slot->pointer);
	slot->pointer = *name ? strdup(name) : NULL;
	if (!slot->pointer) {
		pi_map_remove(&target->given_names, record->tid);
		return;
	}
	thread->announced = false;
	pi_target_announce(reader->recording, target, record->tid, NULL, record->time_ns);
}

static void queue_load(struct pi_journal_reader *reader, const struct pi_journal_call *call,
		       const char *name, uint64_t time_ns)
{
	struct pi_itt *itt = pi_recording_state_of(reader->recording, &pi_itt_source);
	struct pi_code_load load = { time_ns, call->value, call->code_size, reader->target->pid,
				     strdup(name) };

	itt->recording->renames_code = true;
	if (load.name && !pi_vector_push(&itt->loads, load))
		free(load.name);
}

/* Returns false if the call gives no record. */
static bool translate(struct pi_journal_reader *reader, const struct pi_journal_call *call,
		      const char *text, struct pi_record *record)
{
	uint32_t name = pi_journal_string(reader, call->step.what);
	uint32_t domain = pi_journal_string(reader, call->step.what >> PI_NAME_BITS);
	uint8_t op = (uint8_t)call->step.when, kind = call->kind;
	bool by_function = op == PI_OP_BEGIN_FUNCTION;
	uint64_t value = by_function ? 0 : call->value;

	if (op >= PI_OP_BEGIN && op <= PI_OP_END && kind == PI_TASK_NESTED &&
	    !pi_journal_nest(reader, pi_journal_depths(reader, record->tid, value),
			     pi_step_depth(call->step.what), op != PI_OP_END, record, value))
		return false;
	switch (op) {
	case PI_OP_BEGIN:
	case PI_OP_BEGIN_FUNCTION:
		name = by_function ? name_function(reader, call->value) : name;
		reader->target->tells_pauses |= kind == PI_TASK_GC;
		record->type = PI_RECORD_TASK_BEGIN;
		record->task_begin =
			(struct pi_task_begin_record){ name,  domain,	kind,	    by_function,
						       value, call->id, call->other };
		return true;
	case PI_OP_END:
		record->type = PI_RECORD_TASK_END;
		record->task_end = (struct pi_task_end_record){ kind,	false,	  value, name,
								domain, call->id, false };
		return true;
	case PI_OP_MARKER:
		record->type = PI_RECORD_MARKER;
		record->marker = (struct pi_marker_record){ name, domain, kind, value, call->id };
		return true;
	case PI_OP_METADATA:
		record->type = PI_RECORD_METADATA;
		record->metadata =
			(struct pi_metadata_record){ name, domain,  kind, call->numbers != 0,
						     text, call->id };
		return true;
	case PI_OP_RELATION:
		record->type = PI_RECORD_RELATION;
		record->relation =
			(struct pi_relation_record){ domain, kind, call->id, call->other };
		return true;
	case PI_OP_COUNTER:
		record->type = PI_RECORD_COUNTER;
		record->counter = (struct pi_counter_record){ name, domain, kind, value };
		return true;
	case PI_OP_ENTITY:
		record->type = PI_RECORD_ENTITY;
		record->entity =
			(struct pi_entity_record){ name, domain, kind, call->id, call->other };
		return true;
	case PI_OP_SYNC:
		record->type = PI_RECORD_SYNC;
		record->sync = (struct pi_sync_record){ kind, value, name, domain };
		return true;
	case PI_OP_MOUNT:
		record->type = PI_RECORD_MOUNT;
		record->mount.fiber = value;
		return true;
	case PI_OP_CONTROL:
		record->type = PI_RECORD_CONTROL;
		record->control.action = kind;
		return true;
	default:
		return false;
	}
}

void pi_journal_take_call(struct pi_journal_reader *reader, const struct pi_journal_call *call,
			  const char *text, struct pi_record *record)
{
	uint8_t op = (uint8_t)call->step.when;

	if (op == PI_OP_THREAD_NAME) {
		name_thread(reader, record, text);
	} else if (op == PI_OP_CODE) {
		queue_load(reader, call, text, record->time_ns);
	} else {
		record->time_ns = call->time_ns ?: record->time_ns;
		if (translate(reader, call, text, record))
			pi_writer_add(reader->recording->writer, record);
	}
}
