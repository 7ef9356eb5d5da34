#include "agent/heap/patches.h"

#include <dlfcn.h>
#include <link.h>

#include "agent/heap/blocks.h"
#include "agent/heap/wrappers.h"
#include "base/vector.h"

#if defined(__x86_64__)
#define CALL_SLOT R_X86_64_JUMP_SLOT
#define ADDRESS_SLOT R_X86_64_GLOB_DAT
#else
#define CALL_SLOT R_AARCH64_JUMP_SLOT
#define ADDRESS_SLOT R_AARCH64_GLOB_DAT
#endif

static const struct function {
	const char *name;
	void *wrapper;
	void **real;
} functions[] = {
#define X(name) { #name, PI_WRAPPER(name), (void **)&pi_allocator.name },
	PI_HEAP_FUNCTIONS(X) PI_NEW_OPERATORS(X) PI_DELETE_OPERATORS(X)
#undef X
		{ "mmap64", PI_WRAPPER(mmap), (void **)&pi_allocator.mmap },
};

struct object {
	char *name;
	uintptr_t base, start, end;
	uintptr_t protected_start, protected_end; /* the pages that the loader has made read-only */
};

struct listing {
	PI_VECTOR(struct object) objects;
	unsigned long long loads;
};

static unsigned long long patched_loads; /* 0 while nothing is patched */

static int list_object(struct dl_phdr_info *info, size_t size PI_UNUSED, void *context)
{
	struct listing *listing = context;
	struct object object = { .base = info->dlpi_addr, .start = UINTPTR_MAX };
	uintptr_t page = (uintptr_t)getpagesize();

	if ((listing->loads = info->dlpi_adds) == patched_loads)
		return 1;
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		uintptr_t start = info->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;

		if (part->p_type == PT_LOAD) {
			object.start = PI_MIN(object.start, start);
			object.end = PI_MAX(object.end, end);
		} else if (part->p_type == PT_GNU_RELRO) {
			object.protected_start = start / page * page;
			object.protected_end = end / page * page;
		}
	}
	if (!strstr(info->dlpi_name, "/libpinspect") && !strstr(info->dlpi_name, "/ld-") &&
	    (object.name = strdup(info->dlpi_name)) && !pi_vector_push(&listing->objects, object))
		free(object.name);
	return 0;
}

static bool is_inside(const struct object *object, const void *address)
{
	return (uintptr_t)address >= object->start && (uintptr_t)address < object->end;
}

static void write_slot(const struct object *object, void **slot, void *value)
{
	size_t size = (size_t)getpagesize();
	void *page = (void *)((uintptr_t)slot / size * size);
	bool is_protected = (uintptr_t)slot >= object->protected_start &&
			    (uintptr_t)slot < object->protected_end;

	if (is_protected && mprotect(page, size, PROT_READ | PROT_WRITE) < 0)
		return;
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
	if (is_protected)
		mprotect(page, size, PROT_READ);
}

/* A slot that is not bound yet leads into its own object. One that leads elsewhere is another
 * allocator's, or another tool's. */
static void patch_slot(const struct object *object, void **slot, const struct function *function,
		       bool is_lazy, bool on)
{
	void *real = *function->real;

	if (!real || (function->name[0] == '_' && !pi_allocator.has_operators))
		return;
	/* A program at a fixed address stands for a function by a jump through its own slot. */
	if (!*object->name && is_inside(object, real))
		return;
	if (on ? *slot == real || (is_lazy && is_inside(object, *slot))
	       : *slot == function->wrapper)
		write_slot(object, slot, on ? function->wrapper : real);
}

static uintptr_t dynamic_value(const struct link_map *map, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

static void patch_table(const struct object *object, const struct link_map *map, ElfW(Sxword) table,
			ElfW(Sxword) size, bool on)
{
	const ElfW(Rela) *first = (const void *)dynamic_value(map, table);
	const ElfW(Sym) *symbols = (const void *)dynamic_value(map, DT_SYMTAB);
	const char *names = (const char *)dynamic_value(map, DT_STRTAB);
	size_t count = dynamic_value(map, size) / sizeof(*first);

	/* The loader has made these addresses absolute, except in the vDSO. */
	if (!is_inside(object, first) || !is_inside(object, symbols) || !is_inside(object, names))
		return;
	for (const ElfW(Rela) *entry = first; entry < first + count; entry++) {
		uint32_t type = ELF64_R_TYPE(entry->r_info);

		for (size_t i = 0;
		     (type == CALL_SLOT || type == ADDRESS_SLOT) && i < PI_COUNT(functions); i++)
			if (strcmp(names + symbols[ELF64_R_SYM(entry->r_info)].st_name,
				   functions[i].name) == 0)
				patch_slot(object, (void **)(object->base + entry->r_offset),
					   &functions[i], type == CALL_SLOT, on);
	}
}

/* Opening it waits until the loader has finished with it, and keeps it from being unloaded. */
static void patch_object(const struct object *object, bool on)
{
	void *handle = dlopen(*object->name ? object->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
	const struct link_map *map = handle; /* as in every glibc */

	if (!handle)
		return;
	if (map->l_addr == object->base && is_inside(object, map->l_ld) &&
	    !is_inside(object, (void *)pi_allocator.code_start)) {
		patch_table(object, map, DT_RELA, DT_RELASZ, on);
		patch_table(object, map, DT_JMPREL, DT_PLTRELSZ, on);
	}
	dlclose(handle);
}

static void patch_all(bool on)
{
	struct listing listing = { 0 };

	dl_iterate_phdr(list_object, &listing);
	for (size_t i = 0; i < listing.objects.count; i++) {
		patch_object(&listing.objects.items[i], on);
		free(listing.objects.items[i].name);
	}
	free(listing.objects.items);
	patched_loads = on ? listing.loads : 0;
}

void pi_heap_patch(void)
{
	if (pi_agent.wraps_malloc)
		return;
	if (!pi_allocator.is_found)
		pi_allocator_find(RTLD_DEFAULT);
	if (!patched_loads)
		pi_blocks_forget();
	patch_all(true);
}

void pi_heap_unpatch(void)
{
	if (patched_loads) {
		patched_loads = 0;
		patch_all(false);
	}
}
