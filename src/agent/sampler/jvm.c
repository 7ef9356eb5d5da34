#include "agent/sampler/jvm.h"

#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/libc.h"
#include "base/util.h"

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

void pi_jvm_hide_options(const char *text)
{
	uint64_t list_at, count_at;
	int kept = 0;

	if (!watched || !address_of(watched, "Arguments", "_jvm_args_array", &list_at) ||
	    !address_of(watched, "Arguments", "_num_jvm_args", &count_at))
		return;

	char **list = *(char ***)list_at;
	for (int i = 0; i < *(int *)count_at; i++)
		if (!strstr(list[i], text))
			list[kept++] = list[i];
	*(int *)count_at = kept;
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

/* A field that releases have in one of these types. It is looked up once. */
struct field {
	const char *name, *types[3];
	_Atomic bool tried, exists;
	_Atomic uint64_t offset;
};

static bool find(struct field *field)
{
	uint64_t offset;

	if (field->tried || !watched)
		return field->exists;
	for (size_t i = 0; i < PI_COUNT(field->types) && field->types[i]; i++) {
		if (offset_of(watched, field->types[i], field->name, &offset)) {
			field->offset = offset;
			field->exists = true;
		}
	}
	field->tried = true;
	return field->exists;
}

/* These accessors return 0 for a base of 0, and for what is unknown or unreadable. */
static uint64_t inside(uint64_t base, struct field *field)
{
	return base && find(field) ? base + field->offset : 0;
}

static uint64_t number_at(uint64_t address, size_t size)
{
	uint64_t number = 0;

	return address && fetch(address, &number, size) ? number : 0;
}

uint32_t pi_jvm_system_id(uint64_t java_thread)
{
	static struct field system = { .name = "_osthread", .types = { "JavaThread", "Thread" } },
			    id = { .name = "_thread_id", .types = { "OSThread" } };

	return (uint32_t)number_at(inside(number_at(inside(java_thread, &system), 8), &id), 4);
}

uint64_t pi_jvm_stack_top(uint64_t java_thread)
{
	static struct field base = { .name = "_stack_base", .types = { "JavaThread", "Thread" } };

	return number_at(inside(java_thread, &base), 8);
}

uint64_t pi_jvm_awaited_monitor(uint64_t java_thread, bool is_own)
{
	static struct field pending = { .name = "_current_pending_monitor",
					.types = { "JavaThread", "Thread" } };
	uint64_t address = inside(java_thread, &pending);

	return is_own ? word_at((const void *)address) : number_at(address, 8);
}

uint64_t pi_jvm_monitor_object(uint64_t monitor)
{
	static struct field object = { .name = "_object", .types = { "ObjectMonitor" } };

	return inside(monitor, &object);
}

uint64_t pi_jvm_monitor_owner(uint64_t monitor)
{
	static struct field owner = { .name = "_owner", .types = { "ObjectMonitor" } };

	return number_at(inside(monitor, &owner), 8);
}

size_t pi_jvm_fast_locks(uint64_t java_thread, bool is_own, uint64_t objects[PI_FAST_LOCKS])
{
	static struct field list = { .name = "_lock_stack", .types = { "JavaThread" } },
			    top = { .name = "_top", .types = { "LockStack" } },
			    base = { .name = "_base[0]", .types = { "LockStack" } };
	uint64_t top_at = inside(inside(java_thread, &list), &top);
	uint64_t first = inside(inside(java_thread, &list), &base);

	if (!top_at || !first)
		return 0;

	/* The top is an offset in the thread. */
	uint64_t size =
		java_thread + (is_own ? *(const uint32_t *)top_at : number_at(top_at, 4)) - first;
	if (size == 0 || size > PI_FAST_LOCKS * sizeof(*objects))
		return 0;
	if (is_own)
		memcpy(objects, (const void *)first, size);
	return is_own || fetch(first, objects, size) ? size / sizeof(*objects) : 0;
}

const volatile uint32_t *pi_jvm_own_region(uint64_t object, uint64_t size)
{
	static struct field manager = { .name = "_hrm", .types = { "G1CollectedHeap" } },
			    regions = { .name = "_regions",
					.types = { "G1HeapRegionManager", "HeapRegionManager" } },
			    base = { .name = "_biased_base", .types = { "G1HeapRegionTable" } },
			    shift = { .name = "_shift_by", .types = { "G1HeapRegionTable" } },
			    bottom = { .name = "_bottom",
				       .types = { "Space", "HeapRegion", "G1HeapRegion" } },
			    type = { .name = "_type", .types = { "G1HeapRegion", "HeapRegion" } };
	uint64_t table = inside(inside(heap ? (uintptr_t)*heap : 0, &manager), &regions);
	uint64_t bits = number_at(inside(table, &shift), 4);

	if (bits == 0 || bits > 32 || size <= (UINT64_C(1) << bits) / 2)
		return NULL;

	/* With another collector all this is some other data, and does not lead to the object. */
	uint64_t region = number_at(number_at(inside(table, &base), 8) + 8 * (object >> bits), 8);
	return number_at(inside(region, &bottom), 8) == object
		       ? (const volatile uint32_t *)inside(region, &type)
		       : NULL;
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
