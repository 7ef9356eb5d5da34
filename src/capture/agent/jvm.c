#include "capture/agent/jvm.h"

#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include "capture/agent/agent.h"
#include "capture/agent/libc.h"

/* The low bits of a flag's attributes say who set it; 0 is its default. */
#define FLAG_ORIGIN_MASK 15

static const char *const *_Atomic heap; /* Universe::_collectedHeap */
static void *_Atomic watched;
static size_t collections_offset;
static _Atomic uint32_t collections_seen;

struct search {
	uintptr_t address;
	const char *path;
};

static int find_library(struct dl_phdr_info *library, size_t size __attribute__((unused)),
			void *data)
{
	struct search *search = data;

	for (int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD &&
		    search->address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			search->path = library->dlpi_name;
			return 1;
		}
	}
	return 0;
}

static uint64_t word_at(const void *address)
{
	uint64_t word = 0;

	if (address)
		memcpy(&word, address, sizeof(word));
	return word;
}

/* A column of the first row that names this type and, in the table of fields, this field. */
static bool look_up(void *jvm, const char *type, const char *field, const char *column,
		    uint64_t *value)
{
	const char *row =
		(const char *)word_at(dlsym(jvm, field ? "gHotSpotVMStructs" : "gHotSpotVMTypes"));
	uint64_t stride = word_at(dlsym(jvm, field ? "gHotSpotVMStructEntryArrayStride"
						   : "gHotSpotVMTypeEntryArrayStride"));
	uint64_t type_at = word_at(dlsym(jvm, field ? "gHotSpotVMStructEntryTypeNameOffset"
						    : "gHotSpotVMTypeEntryTypeNameOffset"));
	uint64_t field_at = word_at(dlsym(jvm, "gHotSpotVMStructEntryFieldNameOffset"));
	uint64_t value_at = word_at(dlsym(jvm, column));

	if (!row || !stride || !value_at)
		return false;
	for (; word_at(row + type_at); row += stride) {
		if (strcmp((const char *)word_at(row + type_at), type) == 0 &&
		    (!field || strcmp((const char *)word_at(row + field_at), field) == 0)) {
			*value = word_at(row + value_at);
			return true;
		}
	}
	return false;
}

static bool offset_of(void *jvm, const char *type, const char *field, uint64_t *offset)
{
	return look_up(jvm, type, field, "gHotSpotVMStructEntryOffsetOffset", offset);
}

static bool address_of(void *jvm, const char *type, const char *field, uint64_t *address)
{
	return look_up(jvm, type, field, "gHotSpotVMStructEntryAddressOffset", address);
}

/* Without this flag the compilers describe inlining only at safepoints, and callers get blamed. */
static void describe_all_code(void *jvm, const char *type)
{
	uint64_t table, count, size, name_at, address_at, attributes_at;

	if (!address_of(jvm, type, "flags", &table) || !address_of(jvm, type, "numFlags", &count) ||
	    !look_up(jvm, type, NULL, "gHotSpotVMTypeEntrySizeOffset", &size) ||
	    !offset_of(jvm, type, "_name", &name_at) ||
	    !offset_of(jvm, type, "_addr", &address_at) ||
	    !offset_of(jvm, type, "_flags", &attributes_at))
		return;
	for (uint64_t i = 0; i < word_at((void *)count); i++) {
		const char *flag = (const char *)word_at((void *)table) + i * size;
		const char *name = (const char *)word_at(flag + name_at);
		if (name && strcmp(name, "DebugNonSafepoints") == 0 &&
		    (flag[attributes_at] & FLAG_ORIGIN_MASK) == 0)
			**(bool *const *)(flag + address_at) = true;
	}
}

static void watch_collections(void *jvm)
{
	uint64_t heap_at, offset;

	watched = jvm;
	if (address_of(jvm, "Universe", "_collectedHeap", &heap_at) &&
	    offset_of(jvm, "CollectedHeap", "_total_collections", &offset)) {
		collections_offset = offset;
		heap = (const char *const *)heap_at;
	}
}

void pi_jvm_prepare(void *jvm)
{
	describe_all_code(jvm, "JVMFlag");
	describe_all_code(jvm, "Flag"); /* before JDK 11 */
	watch_collections(jvm);
}

/* The handle is kept, so that the variables that we watch stay mapped. NULL for other libraries. */
static void *open_jvm_at(const void *address)
{
	struct search search = { (uintptr_t)address, NULL };

	dl_iterate_phdr(find_library, &search);
	const char *name = search.path ? strrchr(search.path, '/') : NULL;
	if (!name || strcmp(name, "/libjvm.so") != 0)
		return NULL;
	return dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
}

void pi_jvm_watch(const void *address)
{
	void *jvm = heap ? NULL : open_jvm_at(address);

	if (jvm)
		watch_collections(jvm);
}

void pi_jvm_notice(const void *routine)
{
	static const void *_Atomic last_routine;

	/* After a fork, the loader's lock may be held by a thread that is no longer there. */
	if (heap || pi_agent.forked || atomic_exchange(&last_routine, routine) == routine)
		return;
	void *jvm = open_jvm_at(routine);
	if (jvm)
		pi_jvm_prepare(jvm);
}

static bool fetch(uint64_t address, void *to, size_t size)
{
	struct iovec ours = { to, size }, theirs = { (void *)address, size };

	return process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

/* A field of a thread that points to something, and a field of that. */
struct chain {
	const char *pointer, *type, *field;
	_Atomic bool tried;
	_Atomic uint64_t pointer_offset, field_offset;
};

static bool follow(struct chain *chain, uint64_t java_thread, void *to, size_t size)
{
	uint64_t offset, pointer;

	if (watched && !chain->tried && offset_of(watched, chain->type, chain->field, &offset)) {
		chain->field_offset = offset;
		if (offset_of(watched, "JavaThread", chain->pointer, &offset) ||
		    offset_of(watched, "Thread", chain->pointer, &offset))
			chain->pointer_offset = offset;
	}
	chain->tried = watched != NULL;
	return java_thread && chain->pointer_offset &&
	       fetch(java_thread + chain->pointer_offset, &pointer, sizeof(pointer)) && pointer &&
	       fetch(pointer + chain->field_offset, to, size);
}

uint32_t pi_jvm_system_id(uint64_t java_thread)
{
	static struct chain chain = { .pointer = "_osthread",
				      .type = "OSThread",
				      .field = "_thread_id" };
	uint32_t id;

	return follow(&chain, java_thread, &id, sizeof(id)) ? id : 0;
}

uint64_t pi_jvm_blocker_of(uint64_t java_thread)
{
	static struct chain chain = { .pointer = "_current_pending_monitor",
				      .type = "ObjectMonitor",
				      .field = "_owner" };
	uint64_t owner;

	return follow(&chain, java_thread, &owner, sizeof(owner)) ? owner : 0;
}

bool pi_jvm_began_collecting(void)
{
	const char *object = heap ? *heap : NULL;

	if (!object)
		return false;
	uint32_t collections = *(const volatile uint32_t *)(object + collections_offset);
	return collections != collections_seen &&
	       atomic_exchange(&collections_seen, collections) != collections;
}
