#include "record/attach/hotspot/options.h"

#include <fcntl.h>
#include <stdio.h>

#include "unwind/hotspot/flags.h"

#define FLAG "DisableAttachMechanism"

/* The layout of hsperfdata's header. */
#define COUNTERS_MAGIC "\xca\xfe\xc0\xc0"
#define ACCESSIBLE_AT 7
#define FIRST_ENTRY_AT 24

#define MAX_COUNTERS_SIZE ((size_t)2 << 20)
#define MAX_OPTIONS_SIZE ((size_t)4 << 20)

struct counter_entry {
	uint32_t size, name_at, vector_length;
	uint8_t type, flags, unit, variability;
	uint32_t data_at;
};

/* Returns the number of bytes read: 0, or at least the header. */
static size_t read_counters(const struct pi_attach *peer, char *bytes, size_t size)
{
	char path[PATH_MAX];
	bool deleted;

	if (!pi_peer_find_mapping(peer, "/hsperfdata_", path, &deleted) || deleted)
		return 0;
	/* A monitoring tool maps the counters of other JVMs too. */
	if (strtol(strrchr(path, '/') + 1, NULL, 10) != peer->inner_pid)
		return 0;

	PI_CLEANUP(pi_close) int found = pi_peer_find(peer, path);
	PI_CLEANUP(pi_close) int fd = pi_reopen_regular(found);
	ssize_t got = fd < 0 ? 0 : read(fd, bytes, size);
	return got >= FIRST_ENTRY_AT + 4 && !memcmp(bytes, COUNTERS_MAGIC, 4) ? (size_t)got : 0;
}

enum pi_verdict pi_peer_has_started(const struct pi_attach *peer)
{
	char head[32];

	if (!read_counters(peer, head, sizeof(head)))
		return PI_UNKNOWN;
	return head[ACCESSIBLE_AT] ? PI_YES : PI_NO;
}

/* The first digit of this counter says whether attaching is supported. */
static enum pi_verdict ask_counters(const struct pi_attach *peer)
{
	PI_CLEANUP(free) char *bytes = calloc(1, MAX_COUNTERS_SIZE + 1);
	size_t size = bytes ? read_counters(peer, bytes, MAX_COUNTERS_SIZE) : 0;
	struct counter_entry entry;
	uint32_t first = 0;

	if (size)
		memcpy(&first, bytes + FIRST_ENTRY_AT, sizeof(first));
	for (size_t at = first; at + sizeof(entry) <= size; at += entry.size) {
		memcpy(&entry, bytes + at, sizeof(entry));
		if (entry.size < sizeof(entry) || PI_MAX(entry.name_at, entry.data_at) >= size - at)
			break;
		if (strcmp(bytes + at + entry.name_at, "sun.rt.jvmCapabilities") == 0) {
			char digit = bytes[at + entry.data_at];
			return digit == '1' ? PI_NO : digit == '0' ? PI_YES : PI_UNKNOWN;
		}
	}
	return PI_UNKNOWN;
}

static enum pi_verdict ask_flag_table(struct pi_process *process, const struct pi_mapping *libjvm)
{
	struct pi_hotspot jvm = { .memory = &process->memory };
	struct pi_err ignored; /* the flags do not need what unwinding needs */

	if (pi_layout_read(jvm.memory, libjvm->module->elf, libjvm->bias, &jvm.layout, &ignored) ==
	    -EAGAIN)
		return PI_UNKNOWN;
	bool set = pi_hotspot_flag(&jvm, FLAG, true);
	if (set != pi_hotspot_flag(&jvm, FLAG, false) || jvm.memory->error)
		return PI_UNKNOWN;
	return set ? PI_YES : PI_NO;
}

static enum pi_verdict ask_memory(const struct pi_attach *peer)
{
	struct pi_modules modules = { 0 };
	struct pi_process *process = pi_process_new(peer->pid, &modules);
	enum pi_verdict verdict = PI_UNKNOWN;

	if (process)
		pi_process_read_maps(process, true);
	for (size_t i = 0; process && i < process->mappings.count && verdict == PI_UNKNOWN; i++) {
		const struct pi_mapping *mapping = &process->mappings.items[i];
		const struct pi_loaded_module *module = mapping->module;
		if (module && module->elf &&
		    strcmp(strrchr(module->path, '/') ?: "", "/libjvm.so") == 0)
			verdict = ask_flag_table(process, mapping);
	}
	pi_process_free(process);
	pi_modules_release(&modules);
	return verdict;
}

/* Options may also come from files, which may have changed since. */
static enum pi_verdict ask_text(const struct pi_attach *peer, const char *file, char *text)
{
	size_t size = pi_peer_read(peer, file, text, MAX_OPTIONS_SIZE);
	enum pi_verdict verdict = size < MAX_OPTIONS_SIZE - 1 ? PI_NO : PI_UNKNOWN;

	for (const char *word = text; word < text + size; word += strlen(word) + 1) {
		if (strstr(word, "-XX:+" FLAG))
			return PI_YES;
		if (word[0] == '@' || strstr(word, "-XX:Flags=") ||
		    strstr(word, "-XX:VMOptionsFile=") || strstr(word, "-XX:+ReadVMOptionsFile") ||
		    (strstr(word, "JDK_JAVA_OPTIONS=") && strchr(word, '@')))
			verdict = PI_UNKNOWN;
	}
	return verdict;
}

static enum pi_verdict ask_command_line(const struct pi_attach *peer)
{
	PI_CLEANUP(free) char *text = malloc(MAX_OPTIONS_SIZE);
	char program[PATH_MAX] = "";

	if (!text)
		return PI_UNKNOWN;
	enum pi_verdict arguments = ask_text(peer, "cmdline", text);
	enum pi_verdict environment = ask_text(peer, "environ", text);
	if (arguments == PI_YES || environment == PI_YES)
		return PI_YES;
	/* Any other program may have given its JVM options that we cannot see. */
	bool launcher = readlinkat(peer->proc, "exe", program, sizeof(program) - 1) > 0 &&
			strcmp(strrchr(program, '/') ?: "", "/java") == 0;
	return launcher && arguments == PI_NO && environment == PI_NO ? PI_NO : PI_UNKNOWN;
}

enum pi_verdict pi_peer_disables_attach(const struct pi_attach *peer)
{
	return ask_counters(peer) ?: ask_memory(peer) ?: ask_command_line(peer);
}
