#include "format/fields.h"

#include <string.h>

#include "base/util.h"
#include "format/event_traits.h"

#define FIELD(record, member, kind, names)                                           \
	{                                                                            \
#member, PI_FIELD_##kind, offsetof(struct pi_record, record.member), \
			sizeof(((struct pi_record *)0)->record.member), names        \
	}
#define INSTANCE(record, id)                                                        \
	FIELD(record, id.d1, OPTIONAL, NULL), FIELD(record, id.d2, OPTIONAL, NULL), \
		FIELD(record, id.d3, OPTIONAL, NULL)
#define LAYOUT(record)                                              \
	{                                                           \
#record, record##_fields, PI_COUNT(record##_fields) \
	}

static const char *const units[] = { "cpu_ns", "wall_ns", "count",   "none",
				     "calls",  "bytes",	  "wait_ns", NULL };
static const char *const statuses[] = { "whole", "truncated", "broken", NULL };
static const char *const states[] = { "running", "runnable", "sleeping", "disk", "stopped", NULL };
static const char *const unsampled_causes[] = { "none", "other",     "kernel",	   "short",
						"lost", "throttled", "no_sampler", NULL };
static const char *const interrupts[] = { "device", "timer", "soft", NULL };
static const char *const call_actions[] = { "begin", "flush", "end", NULL };
static const char *const block_ends[] = { "other",    "call",	 "return", "jump",
					  "indirect", "syscall", NULL };
static const char *const kinds[] = { "native", "kernel", "java", "stub", "jit", NULL };
static const char *const tiers[] = { "none", "interpreter", "c1", "c2", "jni", NULL };
static const char *const task_kinds[] = { "nested", "overlapped", "region", "frame",
					  "event",  "gc",	  NULL };
static const char *const scopes[] = { "unknown", "global", "process", "thread",
				      "task",	 "marker", NULL };
static const char *const relations[] = { "unknown",	 "dependent_on",    "sibling_of",
					 "parent_of",	 "continuation_of", "child_of",
					 "continued_by", "predecessor_to",  NULL };
static const char *const forms[] = { "unsigned", "signed", "real", NULL };
static const char *const entity_actions[] = { "create", "destroy", "group", NULL };
static const char *const sync_actions[] = { "create", "rename",	  "destroy",   "prepare",
					    "cancel", "acquired", "releasing", NULL };
static const char *const control_actions[] = { "pause", "resume", "detach", NULL };

static const struct pi_field session_fields[] = {
	FIELD(session, realtime_ns, NUMBER, NULL), FIELD(session, command, TEXT, NULL),
	FIELD(session, host, TEXT, NULL),	   FIELD(session, kernel, TEXT, NULL),
	FIELD(session, version, TEXT, NULL),	   FIELD(session, processors, NUMBER, NULL),
	FIELD(session, pid_space, TEXT, NULL),	   FIELD(session, run, OPTIONAL, NULL),
	FIELD(session, part, OPTIONAL, NULL),	   FIELD(session, full_commands, OPTIONAL, NULL),
	FIELD(session, machine, OPTIONAL, NULL),
};

static const struct pi_field event_fields[] = {
	FIELD(event, id, NUMBER, NULL),		FIELD(event, unit, ENUM, units),
	FIELD(event, user_only, FLAG, NULL),	FIELD(event, interval, NUMBER, NULL),
	FIELD(event, name, TEXT, NULL),		FIELD(event, engine, TEXT, NULL),
	FIELD(event, decimals, OPTIONAL, NULL), FIELD(event, traits, OPTIONAL, NULL),
};

static const struct pi_field process_fields[] = {
	FIELD(process, parent, NUMBER, NULL),
	FIELD(process, name, TEXT, NULL),
	FIELD(process, command, TEXT, NULL),
	FIELD(process, goes_on, OPTIONAL, NULL),
};

static const struct pi_field thread_fields[] = {
	FIELD(thread, name, TEXT, NULL),
};

static const struct pi_field sample_fields[] = {
	FIELD(sample, weight, NUMBER, NULL),
	FIELD(sample, event, NUMBER, NULL),
	FIELD(sample, status, ENUM, statuses),
	FIELD(sample, state, ENUM, states),
	FIELD(sample, code, NUMBER, NULL),
	FIELD(sample, offset, NUMBER, NULL),
	FIELD(sample, calls, NUMBER, NULL),
	FIELD(sample, ns, NUMBER, NULL),
	FIELD(sample, unsampled, ENUM, unsampled_causes),
};

static const struct pi_field lost_fields[] = {
	FIELD(lost, weight, NUMBER, NULL),
	FIELD(lost, event, NUMBER, NULL),
};

static const struct pi_field usage_fields[] = {
	FIELD(usage, cpu_ns, NUMBER, NULL),
};

static const struct pi_field cost_fields[] = {
	FIELD(cost, captures, NUMBER, NULL),
	FIELD(cost, capture_ns, NUMBER, NULL),
	FIELD(cost, recorder_cpu_ns, NUMBER, NULL),
	FIELD(cost, uncounted, OPTIONAL, NULL),
};

static const struct pi_field note_fields[] = {
	FIELD(note, text, TEXT, NULL),
};

static const struct pi_field end_fields[] = {
	FIELD(end, wait_status, SIGNED, NULL),
};

static const struct pi_field context_switch_fields[] = {
	FIELD(context_switch, cpu, NUMBER, NULL),
	FIELD(context_switch, state, ENUM, states),
};

static const struct pi_field interrupt_fields[] = {
	FIELD(interrupt, duration_ns, NUMBER, NULL),
	FIELD(interrupt, cpu, NUMBER, NULL),
	FIELD(interrupt, kind, ENUM, interrupts),
};

static const struct pi_field times_fields[] = {
	FIELD(times, running_ns, NUMBER, NULL),
	FIELD(times, runnable_ns, NUMBER, NULL),
	FIELD(times, blocked_ns, NUMBER, NULL),
	FIELD(times, switches, NUMBER, NULL),
};

static const struct pi_field hook_fields[] = {
	FIELD(hook, major, NUMBER, NULL),	FIELD(hook, minor, SIGNED, NULL),
	FIELD(hook, value, SIGNED, NULL),	FIELD(hook, parts, NUMBER, NULL),
	FIELD(hook, data, BYTES, NULL),		FIELD(hook, cpu_ns, NUMBER, NULL),
	FIELD(hook, page_faults, NUMBER, NULL), FIELD(hook, switches, NUMBER, NULL),
};

static const struct pi_field syscall_fields[] = {
	FIELD(syscall, number, NUMBER, NULL),
	FIELD(syscall, name, TEXT, NULL),
};

static const struct pi_field syscall_return_fields[] = {
	FIELD(syscall_return, number, NUMBER, NULL),
	FIELD(syscall_return, result, NUMBER, NULL),
	FIELD(syscall_return, error, NUMBER, NULL),
};

static const struct pi_field page_fault_fields[] = {
	FIELD(page_fault, address, NUMBER, NULL),
	FIELD(page_fault, pc, NUMBER, NULL),
};

static const struct pi_field mapping_fields[] = {
	FIELD(mapping, address, NUMBER, NULL),
	FIELD(mapping, size, NUMBER, NULL),
	FIELD(mapping, offset, NUMBER, NULL),
	FIELD(mapping, path, TEXT, NULL),
};

static const struct pi_field code_fields[] = {
	FIELD(code, number, NUMBER, NULL),
	FIELD(code, machine, NUMBER, NULL),
	FIELD(code, address, NUMBER, NULL),
	FIELD(code, data, BYTES, NULL),
};

static const struct pi_field name_fields[] = {
	FIELD(name, text, TEXT, NULL),
};

static const struct pi_field task_begin_fields[] = {
	FIELD(task_begin, name, NAME, NULL),
	FIELD(task_begin, domain, NAME, NULL),
	FIELD(task_begin, kind, ENUM, task_kinds),
	FIELD(task_begin, symbol, FLAG, NULL),
	FIELD(task_begin, fiber, OPTIONAL, NULL),
	INSTANCE(task_begin, id),
	INSTANCE(task_begin, parent),
};

static const struct pi_field task_end_fields[] = {
	FIELD(task_end, kind, ENUM, task_kinds), FIELD(task_end, lost, FLAG, NULL),
	FIELD(task_end, fiber, OPTIONAL, NULL),	 FIELD(task_end, name, NAME, NULL),
	FIELD(task_end, domain, NAME, NULL),	 INSTANCE(task_end, id),
	FIELD(task_end, failed, OPTIONAL, NULL),
};

static const struct pi_field marker_fields[] = {
	FIELD(marker, name, NAME, NULL),
	FIELD(marker, domain, NAME, NULL),
	FIELD(marker, scope, ENUM, scopes),
	FIELD(marker, fiber, OPTIONAL, NULL),
	INSTANCE(marker, id),
};

static const struct pi_field metadata_fields[] = {
	FIELD(metadata, key, NAME, NULL),     FIELD(metadata, domain, NAME, NULL),
	FIELD(metadata, scope, ENUM, scopes), FIELD(metadata, numbers, FLAG, NULL),
	FIELD(metadata, value, TEXT, NULL),   INSTANCE(metadata, id),
};

static const struct pi_field relation_fields[] = {
	FIELD(relation, domain, NAME, NULL),
	FIELD(relation, relation, ENUM, relations),
	INSTANCE(relation, head),
	INSTANCE(relation, tail),
};

static const struct pi_field counter_fields[] = {
	FIELD(counter, name, NAME, NULL),
	FIELD(counter, domain, NAME, NULL),
	FIELD(counter, form, ENUM, forms),
	FIELD(counter, value, NUMBER, NULL),
};

static const struct pi_field entity_fields[] = {
	FIELD(entity, name, NAME, NULL),
	FIELD(entity, domain, NAME, NULL),
	FIELD(entity, action, ENUM, entity_actions),
	INSTANCE(entity, id),
	INSTANCE(entity, parent),
};

static const struct pi_field sync_fields[] = {
	FIELD(sync, action, ENUM, sync_actions),
	FIELD(sync, address, NUMBER, NULL),
	FIELD(sync, name, NAME, NULL),
	FIELD(sync, kind_name, NAME, NULL),
};

static const struct pi_field mount_fields[] = {
	FIELD(mount, fiber, NUMBER, NULL),
};

static const struct pi_field control_fields[] = {
	FIELD(control, action, ENUM, control_actions),
};

static const struct pi_field call_setup_fields[] = {
	FIELD(call_setup, action, ENUM, call_actions), FIELD(call_setup, trace, NUMBER, NULL),
	FIELD(call_setup, sources, NUMBER, NULL),      FIELD(call_setup, tick_scale, NUMBER, NULL),
	FIELD(call_setup, ticks, NUMBER, NULL),	       FIELD(call_setup, metrics, TEXT, NULL),
	FIELD(call_setup, costs, TEXT, NULL),
};

static const struct pi_field call_method_fields[] = {
	FIELD(call_method, id, NUMBER, NULL),	    FIELD(call_method, traits, NUMBER, NULL),
	FIELD(call_method, owner, TEXT, NULL),	    FIELD(call_method, name, TEXT, NULL),
	FIELD(call_method, descriptor, TEXT, NULL), FIELD(call_method, refusal, TEXT, NULL),
};

static const struct pi_field call_events_fields[] = {
	FIELD(call_events, flow, NUMBER, NULL),
	FIELD(call_events, data, BYTES, NULL),
};

static const struct pi_field block_fields[] = {
	FIELD(block, number, NUMBER, NULL),  FIELD(block, end, ENUM, block_ends),
	FIELD(block, kind, ENUM, kinds),     FIELD(block, machine, NUMBER, NULL),
	FIELD(block, address, NUMBER, NULL), FIELD(block, start, NUMBER, NULL),
	FIELD(block, offset, NUMBER, NULL),  FIELD(block, function, TEXT, NULL),
	FIELD(block, module, TEXT, NULL),    FIELD(block, build_id, TEXT, NULL),
	FIELD(block, data, BYTES, NULL),     FIELD(block, lengths, BYTES, NULL),
	FIELD(block, lines, BYTES, NULL),
};

static const struct pi_field flow_fields[] = {
	FIELD(flow, steps, NUMBER, NULL),
	FIELD(flow, instructions, NUMBER, NULL),
	FIELD(flow, choices, BYTES, NULL),
	FIELD(flow, surprises, BYTES, NULL),
};

static const struct pi_field collections_fields[] = {
	FIELD(collections, count, NUMBER, NULL),
	FIELD(collections, pause_ns, NUMBER, NULL),
	FIELD(collections, collector, TEXT, NULL),
};

static const struct pi_field provisional_fields[] = {
	FIELD(provisional, sample.weight, NUMBER, NULL),
	FIELD(provisional, sample.event, NUMBER, NULL),
	FIELD(provisional, action, NUMBER, NULL),
	FIELD(provisional, sample.status, ENUM, statuses),
	FIELD(provisional, sample.calls, NUMBER, NULL),
	FIELD(provisional, sample.ns, NUMBER, NULL),
};

static const struct pi_field sample_sum_fields[] = {
	FIELD(sample_sum, sample.weight, NUMBER, NULL),
	FIELD(sample_sum, sample.event, NUMBER, NULL),
	FIELD(sample_sum, sample.status, ENUM, statuses),
	FIELD(sample_sum, sample.state, ENUM, states),
	FIELD(sample_sum, sample.unsampled, ENUM, unsampled_causes),
	FIELD(sample_sum, records, NUMBER, NULL),
	FIELD(sample_sum, code_bytes, NUMBER, NULL),
	FIELD(sample_sum, squares, NUMBER, NULL),
};

static const struct pi_field total_fields[] = {
	FIELD(total, self, NUMBER, NULL),  FIELD(total, total, NUMBER, NULL),
	FIELD(total, event, NUMBER, NULL), FIELD(total, state, ENUM, states),
	FIELD(total, kind, NUMBER, NULL),  FIELD(total, module, TEXT, NULL),
	FIELD(total, name, TEXT, NULL),	   FIELD(total, caller, TEXT, NULL),
};

static const struct pi_record_layout layouts[] = {
	[PI_RECORD_SESSION] = LAYOUT(session),
	[PI_RECORD_EVENT] = LAYOUT(event),
	[PI_RECORD_PROCESS] = LAYOUT(process),
	[PI_RECORD_THREAD] = LAYOUT(thread),
	[PI_RECORD_SAMPLE] = LAYOUT(sample),
	[PI_RECORD_LOST] = LAYOUT(lost),
	[PI_RECORD_USAGE] = LAYOUT(usage),
	[PI_RECORD_COST] = LAYOUT(cost),
	[PI_RECORD_NOTE] = LAYOUT(note),
	[PI_RECORD_END] = LAYOUT(end),
	[PI_RECORD_SWITCH] = LAYOUT(context_switch),
	[PI_RECORD_INTERRUPT] = LAYOUT(interrupt),
	[PI_RECORD_TIMES] = LAYOUT(times),
	[PI_RECORD_HOOK] = LAYOUT(hook),
	[PI_RECORD_SYSCALL] = LAYOUT(syscall),
	[PI_RECORD_SYSCALL_RETURN] = LAYOUT(syscall_return),
	[PI_RECORD_PAGE_FAULT] = LAYOUT(page_fault),
	[PI_RECORD_MAPPING] = LAYOUT(mapping),
	[PI_RECORD_CODE] = LAYOUT(code),
	[PI_RECORD_NAME] = LAYOUT(name),
	[PI_RECORD_TASK_BEGIN] = LAYOUT(task_begin),
	[PI_RECORD_TASK_END] = LAYOUT(task_end),
	[PI_RECORD_MARKER] = LAYOUT(marker),
	[PI_RECORD_METADATA] = LAYOUT(metadata),
	[PI_RECORD_RELATION] = LAYOUT(relation),
	[PI_RECORD_COUNTER] = LAYOUT(counter),
	[PI_RECORD_ENTITY] = LAYOUT(entity),
	[PI_RECORD_SYNC] = LAYOUT(sync),
	[PI_RECORD_MOUNT] = LAYOUT(mount),
	[PI_RECORD_CONTROL] = LAYOUT(control),
	[PI_RECORD_CALL_SETUP] = LAYOUT(call_setup),
	[PI_RECORD_CALL_METHOD] = LAYOUT(call_method),
	[PI_RECORD_CALL_EVENTS] = LAYOUT(call_events),
	[PI_RECORD_BLOCK] = LAYOUT(block),
	[PI_RECORD_FLOW] = LAYOUT(flow),
	[PI_RECORD_COLLECTIONS] = LAYOUT(collections),
	[PI_RECORD_PROVISIONAL] = LAYOUT(provisional),
	[PI_RECORD_SAMPLE_SUM] = LAYOUT(sample_sum),
	[PI_RECORD_TOTAL] = LAYOUT(total),
};

const struct pi_record_layout *pi_record_layout(uint64_t type)
{
	return type < PI_COUNT(layouts) && layouts[type].name ? &layouts[type] : NULL;
}

bool pi_record_is_valid(const struct pi_record *record)
{
	switch (record->type) {
	case PI_RECORD_EVENT:
		return record->event.id < PI_MAX_EVENTS;
	case PI_RECORD_TOTAL:
		return record->total.event < PI_MAX_EVENTS &&
		       record->total.self <= record->total.total &&
		       record->total.total <= UINT32_MAX;
	case PI_RECORD_SAMPLE_SUM:
	case PI_RECORD_SAMPLE:
		return record->sample.event < PI_MAX_EVENTS && record->sample.weight > 0 &&
		       record->sample.depth <= PI_MAX_DEPTH;
	case PI_RECORD_PROVISIONAL:
		return record->sample.event < PI_MAX_EVENTS &&
		       record->sample.depth <= PI_MAX_DEPTH &&
		       record->provisional.action <= PI_PROVISIONAL_RENAME;
	case PI_RECORD_LOST:
		return record->lost.event < PI_MAX_EVENTS;
	case PI_RECORD_HOOK:
		return record->hook.data.size <= PI_MAX_HOOK_DATA;
	case PI_RECORD_CODE:
		return record->code.data.size <= PI_MAX_CODE;
	case PI_RECORD_BLOCK:
		return record->block.data.size <= PI_MAX_BLOCK_BYTES;
	case PI_RECORD_FLOW:
		return record->flow.steps <= PI_MAX_FLOW_STEPS;
	default:
		return pi_record_layout(record->type) != NULL;
	}
}

bool pi_field_is_shown(const struct pi_record *record, const struct pi_field *field)
{
	if (record->type == PI_RECORD_EVENT &&
	    field->offset == offsetof(struct pi_record, event.traits))
		return record->event.traits != pi_implied_traits(&record->event);
	if (field->type == PI_FIELD_OPTIONAL || field->type == PI_FIELD_NAME)
		return pi_field_number(record, field) != 0;
	if (record->type == PI_RECORD_SESSION &&
	    field->offset == offsetof(struct pi_record, session.processors))
		return record->session.processors != 0;
	if (record->type == PI_RECORD_SESSION &&
	    field->offset == offsetof(struct pi_record, session.pid_space))
		return *pi_field_text(record, field) != '\0';
	if (record->type == PI_RECORD_SAMPLE &&
	    field->offset == offsetof(struct pi_record, sample.unsampled))
		return record->sample.unsampled != PI_SEEN;
	if (record->type == PI_RECORD_SAMPLE &&
	    field->offset >= offsetof(struct pi_record, sample.calls))
		return record->sample.calls != 0 || record->sample.ns != 0;
	if (record->type == PI_RECORD_SAMPLE &&
	    field->offset >= offsetof(struct pi_record, sample.code))
		return record->sample.code != 0;
	if (record->type != PI_RECORD_HOOK)
		return true;
	switch (field->offset) {
	case offsetof(struct pi_record, hook.parts):
		return false;
	case offsetof(struct pi_record, hook.value):
		return !(record->hook.parts & PI_HOOK_DATA);
	case offsetof(struct pi_record, hook.data):
		return record->hook.parts & PI_HOOK_DATA;
	case offsetof(struct pi_record, hook.cpu_ns):
		return record->hook.parts & PI_HOOK_CPU_NS;
	case offsetof(struct pi_record, hook.page_faults):
		return record->hook.parts & PI_HOOK_PAGE_FAULTS;
	case offsetof(struct pi_record, hook.switches):
		return record->hook.parts & PI_HOOK_SWITCHES;
	default:
		return true;
	}
}

uint64_t pi_field_number(const struct pi_record *record, const struct pi_field *field)
{
	const void *at = (const char *)record + field->offset;

	if (field->size == sizeof(uint8_t))
		return *(const uint8_t *)at;
	return field->size == sizeof(uint32_t) ? *(const uint32_t *)at : *(const uint64_t *)at;
}

bool pi_field_set_number(struct pi_record *record, const struct pi_field *field, uint64_t value)
{
	void *at = (char *)record + field->offset;

	if (field->size == sizeof(uint8_t))
		return (*(uint8_t *)at = (uint8_t)value) == value;
	if (field->size == sizeof(uint32_t))
		return (*(uint32_t *)at = (uint32_t)value) == value;
	*(uint64_t *)at = value;
	return true;
}

const char *pi_field_text(const struct pi_record *record, const struct pi_field *field)
{
	const char *text;

	memcpy(&text, (const char *)record + field->offset, sizeof(text));
	return text ? text : "";
}

void pi_field_set_text(struct pi_record *record, const struct pi_field *field, const char *text)
{
	memcpy((char *)record + field->offset, &text, sizeof(text));
}

struct pi_record_bytes pi_field_bytes(const struct pi_record *record, const struct pi_field *field)
{
	return *(const struct pi_record_bytes *)((const char *)record + field->offset);
}

void pi_field_set_bytes(struct pi_record *record, const struct pi_field *field,
			struct pi_record_bytes bytes)
{
	*(struct pi_record_bytes *)((char *)record + field->offset) = bytes;
}

static const char *name_in(const char *const *names, uint64_t value)
{
	for (; *names; names++, value--)
		if (value == 0)
			return *names;
	return "unknown";
}

const char *pi_field_value_name(const struct pi_record *record, const struct pi_field *field)
{
	return name_in(field->values, pi_field_number(record, field));
}

const char *pi_unit_name(unsigned unit)
{
	return name_in(units, unit);
}

const char *pi_state_name(unsigned state)
{
	return name_in(states, state);
}

const char *pi_relation_name(unsigned relation)
{
	return name_in(relations, relation);
}

const char *pi_function_kind_name(unsigned kind)
{
	return name_in(kinds, kind);
}

const char *pi_tier_name(unsigned tier)
{
	return name_in(tiers, tier);
}
