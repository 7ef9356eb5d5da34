#include "unwind/hotspot/code.h"

#include "base/hash.h"
#include "unwind/hotspot/sites.h"
#include "unwind/hotspot/stubs.h"

uint64_t pi_hotspot_code_identity(void *state, uint64_t pc)
{
	struct pi_hotspot *jvm = state;

	if (pc >= jvm->interpreter_start && pc < jvm->interpreter_end)
		return 0;

	const struct pi_site *site = pi_site_at(jvm, pc, true);
	if (!site || !site->frames || site->blob->kind == PI_BLOB_INTERPRETER)
		return 0;

	const struct pi_blob *blob = site->blob;
	uint64_t which = blob->kind == PI_BLOB_STUB ? site->frames[0] : (uint32_t)blob->compile_id;
	return pi_hash_mix(pi_hash_mix(blob->start, blob->method), which) | 1;
}

bool pi_hotspot_code_range(void *state, uint64_t pc, uint64_t *start, uint64_t *size)
{
	struct pi_hotspot *jvm = state;
	const struct pi_blob *blob = pi_blob_at(jvm, pc, false);
	uint64_t end;

	if (!blob)
		return false;
	if (blob->kind == PI_BLOB_STUB) {
		struct pi_stub stub = pi_stub_at(jvm, blob, pc);
		char name[16];
		/* The JVM goes on filling these, so a copy would soon be wrong. */
		pi_memory_string(jvm->memory, stub.name, name, sizeof(name));
		if (strcmp(name, "vtable chunks") == 0)
			return false;
		*start = stub.start;
		end = stub.end;
	} else {
		*start = blob->code;
		end = blob->start + blob->data_offset;
	}
	*size = end - *start;
	return pc >= *start && pc < end && end <= blob->end;
}

bool pi_hotspot_code_remains(void *state, uint64_t pc, uint64_t identity)
{
	struct pi_hotspot *jvm = state;

	return pi_blob_at(jvm, pc, true) && pi_hotspot_code_identity(jvm, pc) == identity;
}
