/* The collector's exports: the handshakes of ITT and iJIT. */
#include <jitprofiling.h>
#include <strings.h>

#include "agent/itt/calls.h"
#include "base/util.h"

#define SYNC_GROUPS (PI_ITT_GROUP_sync | PI_ITT_GROUP_fsync)

#define BIND(name, call, group) { "__itt_" #name, (void *)pi_itt_##call, PI_ITT_GROUP_##group },
#define BIND_VOID(name, group, parameters, arguments) BIND(name, name, group)
#define BIND_DATA(type, name, group, parameters, arguments) BIND(name, name, group)

/* clang-format off */
static const struct binding {
	const char *name;
	void *call;
	int group;
} bindings[] = {
	ITTNOTIFY_CALLS(BIND_VOID, BIND_DATA)
	BIND(formatted_metadata_add, formatted_metadata_add, structure)
	BIND(formatted_metadata_add_overlapped, formatted_metadata_add_overlapped, structure)
	BIND(thr_ignore, thread_ignore, thread)
	BIND(sync_set_name, sync_create, sync)
	BIND(notify_sync_prepare, sync_prepare, sync)
	BIND(notify_sync_cancel, sync_cancel, sync)
	BIND(notify_sync_acquired, sync_acquired, sync)
	BIND(notify_sync_releasing, sync_releasing, sync)
	BIND(fsync_prepare, sync_prepare, fsync)
	BIND(fsync_cancel, sync_cancel, fsync)
	BIND(fsync_acquired, sync_acquired, fsync)
	BIND(fsync_releasing, sync_releasing, fsync)
};
/* clang-format on */

static int group_named(const char *word, size_t length)
{
	static const struct {
		const char *name;
		int group;
	} groups[] = {
		{ "all", -1 },
		{ "control", PI_ITT_GROUP_control },
		{ "thread", PI_ITT_GROUP_thread },
		{ "mark", PI_ITT_GROUP_mark },
		{ "sync", PI_ITT_GROUP_sync },
		{ "fsync", SYNC_GROUPS },
		{ "counter", PI_ITT_GROUP_counter },
		{ "structure", PI_ITT_GROUP_structure },
		{ "frame", PI_ITT_GROUP_structure },
	};

	for (size_t i = 0; i < PI_COUNT(groups); i++)
		if (strlen(groups[i].name) == length &&
		    strncasecmp(word, groups[i].name, length) == 0)
			return groups[i].group;
	return 0;
}

/* Sync calls outnumber tasks by hundreds to one, so they have to be asked for. */
static int wanted_groups(void)
{
	static const char separators[] = ",; \t\r\n";
	const char *list = getenv("INTEL_ITTNOTIFY_GROUPS");
	int groups = 0;

	for (size_t length; list && *(list += strspn(list, separators)); list += length) {
		length = strcspn(list, separators);
		groups |= group_named(list, length);
	}
	return groups ?: ~SYNC_GROUPS;
}

static void *call_for(const struct pi_itt_entry *entry, int groups)
{
	for (size_t i = 0; i < PI_COUNT(bindings); i++)
		if ((bindings[i].group & groups) && strcmp(bindings[i].name, entry->name) == 0)
			return bindings[i].call;
	return entry->fallback;
}

/* Once for each static part. `groups` is only that client's wish. */
PI_EXPORT void __itt_api_init(struct pi_itt_client *client, int groups)
{
	if (!client)
		return;
	pi_itt_start();
	groups = wanted_groups();
	/* The client's domains and strings get their numbers when they are first used. */
	for (__itt_counter counter = client->counters; counter; counter = counter->next)
		pi_itt_adopt_counter(counter);
	for (const struct pi_itt_entry *entry = client->entries; entry && entry->name; entry++)
		__atomic_store_n(entry->pointer, call_for(entry, groups), __ATOMIC_RELEASE);
}

/* OpenCV makes no other call unless this one is taken. */
const char *pi_itt_api_version(void)
{
	return "pinspect " PI_VERSION;
}

PI_EXPORT unsigned Initialize(void)
{
	pi_itt_start();
	return iJIT_SAMPLING_ON;
}

/* A load replaces the old names of its range, so an unload has nothing to add. */
PI_EXPORT unsigned NotifyEvent(unsigned type, const void *data)
{
	/* Every version begins with the fields that we need. */
	const iJIT_Method_Load *load = data;
	bool names_code = type == iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED ||
			  type == iJVM_EVENT_TYPE_METHOD_UPDATE ||
			  type == iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2 ||
			  type == iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3;

	if (!names_code)
		return 1;
	if (!load || !load->method_name)
		return 0;
	pi_itt_start();
	return pi_itt_write(
		PI_OP_CODE,
		&(struct pi_journal_call){
			.value = (uintptr_t)load->method_load_address,
			.code_size = load->method_size,
			.text_size = (uint16_t)strnlen(load->method_name, PI_JOURNAL_MAX_TEXT) },
		load->method_name);
}
