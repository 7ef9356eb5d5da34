#include "unwind/process.h"

#include <errno.h>
#include <stdio.h>

#include "sys/maps.h"
#include "sys/procfs.h"
#include "unwind/calls.h"
#include "unwind/moved_code.h"
#include "unwind/runtime.h"
#include "unwind/symbols/jitdump.h"
#include "unwind/symbols/perf_map.h"

struct pi_process *pi_process_new(pid_t pid, struct pi_modules *modules)
{
	struct pi_process *process = calloc(1, sizeof(*process));

	if (process) {
		process->memory.pid = pid;
		process->jitdump = -1;
		process->modules = modules;
	}
	return process;
}

static void retain(const struct pi_mapping *mapping)
{
	if (mapping->module)
		mapping->module->users++;
}

static void release(const struct pi_mapping *mapping)
{
	if (mapping->module)
		mapping->module->users--;
}

void pi_process_free(struct pi_process *process)
{
	if (!process)
		return;
	for (size_t i = 0; i < process->mappings.count; i++)
		release(&process->mappings.items[i]);
	if (process->runtime)
		process->runtime->close(process->runtime_state);
	pi_perf_map_free(process->perf_map);
	pi_close(process->jitdump);
	pi_jit_names_clear(&process->jit_names);
	pi_memory_release(&process->memory);
	pi_step_cache_clear(&process->steps);
	free(process->mappings.items);
	free(process);
}

/* The index of the first mapping that ends after the address. */
static size_t first_after(const struct pi_process *process, uint64_t address)
{
	size_t low = 0, high = process->mappings.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		if (process->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Puts `with`, or nothing, in the range. What sticks out on either side stays. */
static void replace_range(struct pi_process *process, uint64_t start, uint64_t end,
			  const struct pi_mapping *with)
{
	if (start >= end || !pi_vector_reserve(&process->mappings, process->mappings.count + 2))
		return;

	struct pi_mapping *items = process->mappings.items;
	struct pi_mapping parts[3];
	size_t first = first_after(process, start), last = first, count = 0;
	while (last < process->mappings.count && items[last].start < end)
		last++;
	if (first < last && items[first].start < start) {
		parts[count] = items[first];
		parts[count++].end = start;
	}
	if (with)
		parts[count++] = *with;
	if (first < last && items[last - 1].end > end) {
		parts[count] = items[last - 1];
		parts[count].offset += end - parts[count].start;
		parts[count++].start = end;
	}
	for (size_t i = 0; i < count; i++)
		retain(&parts[i]);
	for (size_t i = first; i < last; i++) {
		if (items[i].module)
			pi_step_cache_forget(&process->steps);
		release(&items[i]);
	}
	memmove(&items[first + count], &items[last],
		(process->mappings.count - last) * sizeof(*items));
	memcpy(&items[first], parts, count * sizeof(*items));
	process->mappings.count = process->mappings.count - (last - first) + count;
	process->last_hit = 0;
}

/* The caller drops the mapping's reference to its module. */
static struct pi_mapping open_mapping(struct pi_process *process,
				      const struct pi_mapping_info *info)
{
	struct pi_mapping mapping = {
		info->start, info->end, info->offset,
		info->inode, 0,		pi_modules_open(process->modules, &process->memory, info)
	};
	uint64_t address = info->offset;

	if (mapping.module && mapping.module->elf)
		pi_elf_mapping_address(mapping.module->elf, info->offset, &address);
	mapping.bias = info->start - address;
	return mapping;
}

static bool is_of_elf(const struct pi_mapping *mapping)
{
	return mapping->module && mapping->module->elf;
}

/* Gives the mapping the file's module, if it holds that file's code. */
static bool adopt(struct pi_process *process, struct pi_mapping *mapping,
		  const struct pi_mapping *file)
{
	if (is_of_elf(mapping) || !pi_is_moved_code(process, mapping, file))
		return false;
	pi_step_cache_forget(&process->steps);
	retain(file);
	release(mapping);
	mapping->module = file->module;
	mapping->bias = file->bias;
	return true;
}

void pi_process_map(struct pi_process *process, const struct pi_mapping_info *info)
{
	struct pi_mapping mapping = open_mapping(process, info);

	if (process->jitdump < 0 && pi_is_jitdump(info->path))
		process->jitdump = pi_open_mapped_file(&process->memory, info);
	for (size_t i = first_after(process, info->start);
	     i < process->mappings.count && process->mappings.items[i].start < info->end; i++)
		adopt(process, &mapping, &process->mappings.items[i]);
	replace_range(process, info->start, info->end, &mapping);
	release(&mapping);
}

void pi_process_inherit(struct pi_process *child, const struct pi_process *parent)
{
	for (size_t i = 0; i < parent->mappings.count; i++) {
		const struct pi_mapping *mapping = &parent->mappings.items[i];
		replace_range(child, mapping->start, mapping->end, mapping);
	}
	pi_jit_names_inherit(&child->jit_names, &parent->jit_names);
}

static bool is_known(const struct pi_process *process, const struct pi_mapping_info *info)
{
	size_t index = first_after(process, info->start);

	if (index == process->mappings.count)
		return false;
	const struct pi_mapping *known = &process->mappings.items[index];
	return known->start == info->start && known->end == info->end &&
	       known->offset == info->offset && known->inode == info->inode;
}

/* Moved code lies next to what is left of its file. That may be only data, as `neighbour` is. */
static void adopt_from(struct pi_process *process, uint64_t code,
		       const struct pi_mapping_info *neighbour)
{
	size_t index = first_after(process, code);

	if (!neighbour->inode || index == process->mappings.count ||
	    is_of_elf(&process->mappings.items[index]))
		return;

	struct pi_mapping file = open_mapping(process, neighbour);
	adopt(process, &process->mappings.items[index], &file);
	release(&file);
}

/* Returns false if the task has no mappings, as when it has ended. */
static bool read_maps(struct pi_process *process, bool prune)
{
	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_of(pi_memory_task(&process->memory));
	char previous_path[PATH_MAX];
	uint64_t done = 0, unnamed = 0;

	if (maps.fd < 0 && (errno == EACCES || errno == EPERM))
		process->memory.error = EPERM;
	for (struct pi_mapping_info info, previous = { 0 }; pi_maps_next(&maps, &info);) {
		if (unnamed)
			adopt_from(process, unnamed, &info);
		unnamed = 0;
		if (info.executable) {
			if (prune)
				replace_range(process, done, info.start, NULL);
			/* After an unload, the same inode may be back with other contents. */
			if (prune || !is_known(process, &info)) {
				pi_process_map(process, &info);
				adopt_from(process, unnamed = info.start, &previous);
			}
			done = info.end;
		}
		previous = info;
		previous.path = memcpy(previous_path, info.path, strlen(info.path) + 1);
	}
	return done != 0;
}

void pi_process_read_maps(struct pi_process *process, bool prune)
{
	while (!read_maps(process, prune) && pi_memory_find_other_task(&process->memory))
		continue;
}

void pi_process_begin_round(struct pi_process *process, uint64_t now_ns)
{
	process->now_ns = now_ns;
	process->has_tried_runtimes = false;
	process->perf_map_fresh = process->jitdump_fresh = false;
	pi_memory_forget(&process->memory);
	if (process->runtime)
		process->runtime->begin_round(process->runtime_state);
}

static const struct pi_mapping *find_mapping(struct pi_process *process, uint64_t address)
{
	const struct pi_mapping *items = process->mappings.items;
	size_t index = process->last_hit;

	if (process->mappings.count == 0)
		return NULL;
	if (address < items[index].start || address >= items[index].end) {
		index = first_after(process, address);
		if (index == process->mappings.count || address < items[index].start)
			return NULL;
		process->last_hit = index;
	}
	return &items[index];
}

const struct pi_mapping *pi_process_mapping_at(struct pi_process *process, uint64_t address)
{
	const struct pi_mapping *mapping = find_mapping(process, address);

	if (mapping || !process->may_read_maps)
		return mapping;
	process->may_read_maps = false;
	pi_process_read_maps(process, false);
	return find_mapping(process, address);
}

const struct pi_mapping *pi_process_find_module(const struct pi_process *process, const char *name)
{
	for (size_t i = 0; i < process->mappings.count; i++) {
		const struct pi_mapping *mapping = &process->mappings.items[i];
		const char *path =
			mapping->module && mapping->module->elf ? mapping->module->path : "";
		if (strncmp(strrchr(path, '/') ?: path, name, strlen(name)) == 0)
			return mapping;
	}
	return NULL;
}

void pi_process_find_runtime(struct pi_process *process)
{
	process->has_tried_runtimes = true;
	for (size_t i = 0; !process->runtime && pi_runtimes[i]; i++) {
		const struct pi_mapping *library =
			pi_process_find_module(process, pi_runtimes[i]->library);
		if (library && (process->runtime_state = pi_runtimes[i]->open(process, library)))
			process->runtime = pi_runtimes[i];
	}
}

bool pi_process_is_runtime_code(struct pi_process *process, uint64_t address)
{
	if (!process->runtime && !process->has_tried_runtimes) {
		const struct pi_mapping *mapping = pi_process_mapping_at(process, address);
		if (mapping && !mapping->module) {
			process->has_run_generated_code = true;
			pi_process_find_runtime(process);
		}
	}
	return address >= process->runtime_start && address < process->runtime_end;
}

static struct pi_perf_map *open_perf_map(pid_t pid, pid_t task)
{
	char status[4096], path[64];
	uid_t owner = geteuid();

	/* The process names the file by its own idea of its pid, in its own /tmp. */
	if (pi_procfs_read(status, sizeof(status), "/proc/%d/status", pid) > 0) {
		const char *uid = pi_procfs_field(status, "Uid");
		long inner = pi_procfs_innermost(status, "NSpid");
		owner = uid ? (uid_t)strtoul(uid, NULL, 10) : owner;
		snprintf(path, sizeof(path), "/proc/%d/root/tmp/perf-%ld.map", task,
			 inner ? inner : pid);
	} else {
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
	}
	return pi_perf_map_new(path, owner);
}

bool pi_process_jit_symbol(struct pi_process *process, uint64_t address, struct pi_symbol *symbol)
{
	if (process->jitdump >= 0 && !process->jitdump_fresh)
		pi_jitdump_read(process->jitdump, &process->jitdump_offset, &process->jit_names);
	process->jitdump_fresh = true;
	if (pi_jit_names_find(&process->jit_names, address, symbol))
		return true;
	if (!process->perf_map && !(process->perf_map = open_perf_map(
					    process->memory.pid, pi_memory_task(&process->memory))))
		return false;
	if (!process->perf_map_fresh)
		pi_perf_map_refresh(process->perf_map);
	process->perf_map_fresh = true;
	return pi_perf_map_find(process->perf_map, address, symbol);
}

bool pi_process_is_return_address(struct pi_process *process, uint64_t address)
{
	uint8_t before[PI_LONGEST_CALL];

	return find_mapping(process, address - 1) &&
	       pi_memory_read_code(&process->memory, address - sizeof(before), before,
				   sizeof(before)) &&
	       pi_follows_call(before + sizeof(before));
}

size_t pi_process_cache_bytes(const struct pi_process *process)
{
	return process->steps.capacity * sizeof(*process->steps.steps) +
	       process->steps.last_walks_size +
	       (process->runtime ? process->runtime->cache_bytes(process->runtime_state) : 0);
}

void pi_process_drop_cache(struct pi_process *process)
{
	pi_step_cache_clear(&process->steps);
	if (process->runtime)
		process->runtime->drop_cache(process->runtime_state);
}

void pi_process_name_code(struct pi_process *process, uint64_t address, uint64_t size,
			  const char *name)
{
	const struct pi_mapping *mapping = find_mapping(process, address);

	if (mapping && mapping->module)
		pi_step_cache_forget(&process->steps);
	pi_jit_names_add(&process->jit_names, address, size, name);
}
