#include "format/fields.h"

#include <string.h>

#include "base/util.h"

#define FIELD(record, member, kind, names)                                           \
	{                                                                            \
#member, PI_FIELD_##kind, offsetof(struct pi_record, record.member), \
			sizeof(((struct pi_record *)0)->record.member), names        \
	}
#define LAYOUT(record)                                              \
	{                                                           \
#record, record##_fields, PI_COUNT(record##_fields) \
	}

static const char *const units[] = { "cpu_ns", "wall_ns", "count", "none", NULL };
static const char *const statuses[] = { "whole", "truncated", "broken", NULL };
static const char *const states[] = { "running", "runnable", "sleeping", "disk", "stopped", NULL };
static const char *const interrupts[] = { "device", "timer", "soft", NULL };
static const char *const kinds[] = { "native", "kernel", "java", "stub", "jit", NULL };
static const char *const tiers[] = { "none", "interpreter", "c1", "c2", "jni", NULL };

static const struct pi_field session_fields[] = {
	FIELD(session, realtime_ns, NUMBER, NULL), FIELD(session, command, TEXT, NULL),
	FIELD(session, host, TEXT, NULL),	   FIELD(session, kernel, TEXT, NULL),
	FIELD(session, version, TEXT, NULL),	   FIELD(session, processors, NUMBER, NULL),
};

static const struct pi_field event_fields[] = {
	FIELD(event, id, NUMBER, NULL),	     FIELD(event, unit, ENUM, units),
	FIELD(event, user_only, FLAG, NULL), FIELD(event, interval, NUMBER, NULL),
	FIELD(event, name, TEXT, NULL),	     FIELD(event, engine, TEXT, NULL),
};

static const struct pi_field process_fields[] = {
	FIELD(process, parent, NUMBER, NULL),
	FIELD(process, name, TEXT, NULL),
	FIELD(process, command, TEXT, NULL),
};

static const struct pi_field thread_fields[] = {
	FIELD(thread, name, TEXT, NULL),
};

static const struct pi_field sample_fields[] = {
	FIELD(sample, weight, NUMBER, NULL),   FIELD(sample, event, NUMBER, NULL),
	FIELD(sample, status, ENUM, statuses), FIELD(sample, state, ENUM, states),
	FIELD(sample, code, NUMBER, NULL),     FIELD(sample, offset, NUMBER, NULL),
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
	case PI_RECORD_SAMPLE:
		return record->sample.event < PI_MAX_EVENTS && record->sample.weight > 0 &&
		       record->sample.depth <= PI_MAX_DEPTH;
	case PI_RECORD_LOST:
		return record->lost.event < PI_MAX_EVENTS;
	case PI_RECORD_HOOK:
		return record->hook.data.size <= PI_MAX_HOOK_DATA;
	case PI_RECORD_CODE:
		return record->code.data.size <= PI_MAX_CODE;
	default:
		return pi_record_layout(record->type) != NULL;
	}
}

bool pi_field_is_shown(const struct pi_record *record, const struct pi_field *field)
{
	if (record->type == PI_RECORD_SESSION &&
	    field->offset == offsetof(struct pi_record, session.processors))
		return record->session.processors != 0;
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

const char *pi_function_kind_name(unsigned kind)
{
	return name_in(kinds, kind);
}

const char *pi_tier_name(unsigned tier)
{
	return name_in(tiers, tier);
}
