#include "unwind/hotspot/activity/safepoints.h"

#include <stdio.h>

#include "base/clock.h"
#include "unwind/hotspot/freshness.h"

/* EventLogBase and its EventRecord, from utilities/events.hpp. The fields follow a mutex, whose
 * size differs between releases. */
#define LOG_NAME "VM Operations"
#define LARGEST_LOG 512

struct log_fields {
	uint64_t name, handle;
	int32_t length, index, count;
	uint64_t records;
};

struct log_record {
	double seconds;
	uint64_t thread, text_address;
	char text[256];
};

#define OPERATION "VM operation: "
#define DONE " done"

#define FIRST_VIRTUALS 8

void pi_safepoints_find(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias)
{
	struct pi_safepoints *own = &jvm->safepoints;

	own->log_variable = pi_hotspot_variable(libjvm, bias, "_ZN6Events14_vm_operationsE");
	own->operation_variable =
		pi_hotspot_variable(libjvm, bias, "_ZN8VMThread17_cur_vm_operationE");
	if (jvm->version > 12) {
		own->begin_variable = pi_hotspot_variable(
			libjvm, bias, "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE");
		own->end_variable = pi_hotspot_variable(
			libjvm, bias, "_ZN16SafepointTracing27_last_safepoint_end_time_nsE");
		own->sync_variable = pi_hotspot_variable(
			libjvm, bias, "_ZN16SafepointTracing28_last_safepoint_sync_time_nsE");
		return;
	}
	own->begin_variable =
		pi_hotspot_variable(libjvm, bias, "_ZN14RuntimeService16_safepoint_timerE");
	own->end_variable = pi_hotspot_variable(libjvm, bias, "_ZN14RuntimeService10_app_timerE");
	own->sync_variable = pi_hotspot_variable(
		libjvm, bias, "_ZN14RuntimeService29_last_safepoint_sync_time_secE");
}

static uint64_t find_log_fields(struct pi_hotspot *jvm)
{
	uint64_t log = pi_memory_word(jvm->memory, jvm->safepoints.log_variable);
	struct log_fields fields;
	char name[sizeof(LOG_NAME) + 1];

	for (uint64_t at = log; log && at < log + LARGEST_LOG; at += sizeof(uint64_t)) {
		if (!pi_memory_read(jvm->memory, at, &fields, sizeof(fields)) || fields.length <= 0)
			continue;
		pi_memory_string(jvm->memory, fields.name, name, sizeof(name));

		uint64_t second = fields.records + sizeof(struct log_record);
		if (strcmp(name, LOG_NAME) == 0 &&
		    pi_memory_word(jvm->memory,
				   second + offsetof(struct log_record, text_address)) ==
			    second + offsetof(struct log_record, text))
			return at;
	}
	return 0;
}

/* Returns the operation's name, or NULL if it stops no thread by itself. */
static const char *operation_of(char *text, bool *is_done)
{
	char *name = strstr(text, OPERATION);
	size_t length = strlen(text);

	if (!name || strstr(text, "nested") || strstr(text, "non-safepoint") ||
	    strstr(text, "Handshake"))
		return NULL;
	*is_done = strcmp(text + length - strlen(DONE), DONE) == 0;
	name += strlen(OPERATION);
	*strchrnul(name, ' ') = '\0';
	return name;
}

/* Times are on the JVM's clock. */
static size_t read_log(struct pi_hotspot *jvm, struct pi_safepoint *found, bool *is_open)
{
	struct log_record records[2 * PI_MOST_SAFEPOINTS];
	struct log_fields fields;
	size_t count = 0;

	if (!pi_memory_read(jvm->memory, jvm->safepoints.log_fields, &fields, sizeof(fields)) ||
	    fields.index < 0 || fields.index >= fields.length || fields.count < 0 ||
	    fields.count > fields.length)
		return 0;

	size_t wanted = PI_MIN((size_t)fields.count, PI_COUNT(records));
	size_t recent = PI_MIN(wanted, (size_t)fields.index), older = wanted - recent;
	struct iovec ranges[] = {
		{ (void *)(fields.records + ((size_t)fields.length - older) * sizeof(*records)),
		  older * sizeof(*records) },
		{ (void *)(fields.records + ((size_t)fields.index - recent) * sizeof(*records)),
		  recent * sizeof(*records) },
	};
	wanted = pi_memory_gather(jvm->memory, ranges, 2, records, wanted * sizeof(*records)) /
		 sizeof(*records);
	for (struct log_record *record = records;
	     record < records + wanted && count < PI_MOST_SAFEPOINTS; record++) {
		uint64_t time_ns = record->seconds > 0 && record->seconds < 1e9
					   ? (uint64_t)(record->seconds * PI_SECOND)
					   : 0;
		bool is_done;

		record->text[sizeof(record->text) - 1] = '\0';
		const char *name = operation_of(record->text, &is_done);
		if (!name || time_ns <= jvm->safepoints.given_ns)
			continue;
		if (!is_done) {
			found[count] = (struct pi_safepoint){ .start_ns = time_ns };
			snprintf(found[count].operation, PI_OPERATION_SIZE, "%s", name);
		} else if (*is_open && time_ns >= found[count].start_ns) {
			found[count++].end_ns = time_ns;
		}
		*is_open = !is_done;
	}
	return count;
}

/* By the class that its doit() is of. */
static void name_running_operation(struct pi_hotspot *jvm, char name[PI_OPERATION_SIZE])
{
	const struct pi_names *names = pi_hotspot_names(jvm);
	struct pi_memory *memory = jvm->memory;
	uint64_t operation = pi_memory_word(memory, jvm->safepoints.operation_variable);
	uint64_t table = operation ? pi_memory_word(memory, operation) : 0;

	*name = '\0';
	for (uint64_t i = 0; table && i < FIRST_VIRTUALS; i++) {
		uint64_t code = pi_memory_word(memory, table + i * sizeof(code));
		const struct pi_mapping *mapping = pi_process_mapping_at(jvm->process, code);
		const struct pi_native_site *site =
			mapping && mapping->module
				? pi_modules_site(jvm->process->modules, mapping->module,
						  code - mapping->bias)
				: NULL;

		if (!site)
			continue;

		const char *symbol = pi_names_string(
			names,
			pi_names_function(names, pi_names_frame(names, site->frame)->function)
				->name);
		const char *class = strstr(symbol, "VM_"), *end = strstr(symbol, "4doitEv");
		if (class && end > class + 3)
			snprintf(name, PI_OPERATION_SIZE, "%.*s", (int)(end - class - 3),
				 class + 3);
	}
}

/* The one that lasts or else the last one, of which `reaching_ns` is 0 until it is reached. */
static struct pi_safepoint read_latest(struct pi_hotspot *jvm)
{
	const struct pi_safepoints *own = &jvm->safepoints;
	struct pi_safepoint latest = { "", pi_memory_word(jvm->memory, own->begin_variable),
				       pi_memory_word(jvm->memory, own->end_variable),
				       pi_memory_word(jvm->memory, own->sync_variable) };
	double seconds;

	memcpy(&seconds, &latest.reaching_ns, sizeof(seconds));
	if (jvm->version <= 12) {
		latest.reaching_ns =
			seconds > 0 && seconds < 1e9 ? (uint64_t)(seconds * PI_SECOND) : 0;
		return latest;
	}
	latest.reaching_ns -= PI_MIN(latest.start_ns, latest.reaching_ns);
	latest.start_ns -= PI_MIN(jvm->collectors.epoch_ns, latest.start_ns);
	latest.end_ns -= PI_MIN(jvm->collectors.epoch_ns, latest.end_ns);
	return latest;
}

/* One that was seen while it lasted and has been followed by another. It gets what the counters
 * have grown by since then, but for the latest one's part. */
static size_t take_overwritten(const struct pi_safepoints *own, struct pi_safepoint latest,
			       uint64_t time_ns, uint64_t sync_ns, struct pi_safepoint *found)
{
	uint64_t known_ns = own->time_ns + latest.end_ns - PI_MIN(latest.start_ns, latest.end_ns);

	if (own->seen.start_ns <= own->given_ns || own->seen.start_ns >= latest.start_ns ||
	    time_ns <= known_ns)
		return 0;
	*found = own->seen;
	found->end_ns = PI_MIN(found->start_ns + time_ns - known_ns, latest.start_ns);
	if (!found->reaching_ns)
		found->reaching_ns = sync_ns - PI_MIN(own->sync_ns + latest.reaching_ns, sync_ns);
	found->reaching_ns = PI_MIN(found->reaching_ns, found->end_ns - found->start_ns);
	return 1;
}

static size_t take_latest(struct pi_hotspot *jvm, struct pi_safepoint latest,
			  struct pi_safepoint *found)
{
	struct pi_safepoints *own = &jvm->safepoints;

	if (latest.end_ns < latest.start_ns) {
		own->seen = latest;
		name_running_operation(jvm, own->seen.operation);
		return 0;
	}
	*found = latest;
	if (own->seen.start_ns == latest.start_ns)
		memcpy(found->operation, own->seen.operation, PI_OPERATION_SIZE);
	return latest.start_ns > own->given_ns;
}

/* The JVM has the sum, and the latest one's part. The others share the rest by their lengths. */
static void share_reaching(struct pi_safepoint *found, size_t count, uint64_t all_ns,
			   uint64_t last_ns)
{
	size_t others = count - (last_ns > 0);
	uint64_t length_ns = 1;

	for (size_t i = 0; i < others; i++)
		length_ns += found[i].end_ns - found[i].start_ns;

	double share = (double)(all_ns - PI_MIN(last_ns, all_ns)) / (double)length_ns;
	for (size_t i = 0; i < count; i++) {
		uint64_t own_ns = found[i].end_ns - found[i].start_ns;

		found[i].reaching_ns =
			PI_MIN(i < others ? (uint64_t)(share * (double)own_ns) : last_ns, own_ns);
	}
}

/* False until the JVM has started. */
static bool is_ready(struct pi_hotspot *jvm, bool skips_past)
{
	struct pi_safepoints *own = &jvm->safepoints;

	if (own->was_read || !jvm->collectors.found || !own->begin_variable)
		return own->was_read;
	own->time_counter = pi_hotspot_perf_counter(jvm, "sun.rt.safepointTime");
	own->sync_counter = pi_hotspot_perf_counter(jvm, "sun.rt.safepointSyncTime");
	own->log_fields = own->log_variable ? find_log_fields(jvm) : 0;
	if (skips_past) {
		own->sync_ns = pi_memory_word(jvm->memory, own->sync_counter);
		own->given_ns = pi_now() - jvm->collectors.epoch_ns;
	}
	return own->was_read = true;
}

size_t pi_hotspot_safepoints(struct pi_hotspot *jvm, bool skips_past,
			     struct pi_safepoint found[PI_MOST_SAFEPOINTS])
{
	struct pi_safepoints *own = &jvm->safepoints;

	if (!is_ready(jvm, skips_past))
		return 0;

	uint64_t time_ns = pi_memory_word(jvm->memory, own->time_counter),
		 sync_ns = pi_memory_word(jvm->memory, own->sync_counter);
	if (own->log_fields && time_ns == own->time_ns)
		return 0;

	struct pi_safepoint latest = read_latest(jvm);
	bool is_open = false;
	size_t count = own->log_fields ? read_log(jvm, found, &is_open)
				       : take_overwritten(own, latest, time_ns, sync_ns, found);
	if (!own->log_fields) {
		count += take_latest(jvm, latest, found + count);
		own->sync_ns = sync_ns;
	} else if (count > 0) {
		sync_ns -= is_open ? PI_MIN(latest.reaching_ns, sync_ns) : 0;
		share_reaching(found, count, sync_ns - PI_MIN(own->sync_ns, sync_ns),
			       is_open ? 0 : latest.reaching_ns);
		own->sync_ns = sync_ns;
	}
	/* The log has the end of an operation a moment after the counter. */
	own->time_ns = is_open ? 0 : time_ns;
	for (size_t i = 0; i < count; i++) {
		own->given_ns = found[i].end_ns;
		found[i].start_ns += jvm->collectors.epoch_ns;
		found[i].end_ns += jvm->collectors.epoch_ns;
	}
	return count;
}
