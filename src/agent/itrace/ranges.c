#include "agent/itrace/ranges.h"

#include <fcntl.h>
#include <string.h>

#include "sys/maps.h"

static bool find_mapping(struct pi_translated_thread *thread, uint64_t address,
			 struct pi_mapping_info *mapping)
{
	struct pi_maps maps = { .fd = (int)pi_syscall(SYS_open, "/proc/thread-self/maps",
						      O_RDONLY | O_CLOEXEC),
				.read = pi_raw_read };
	bool found = false;

	thread->is_blind = maps.fd < 0;
	while (!found && pi_maps_next(&maps, mapping))
		found = address < mapping->end;
	if (maps.fd >= 0)
		pi_syscall(SYS_close, maps.fd);
	return found && address >= mapping->start;
}

const struct pi_mapped_range *pi_range_at(struct pi_translated_thread *thread, uint64_t address)
{
	struct pi_mapping_info mapping;

	for (uint32_t i = 0; i < thread->range_count; i++)
		if (address >= thread->ranges[i].start && address < thread->ranges[i].end)
			return &thread->ranges[i];
	if (!find_mapping(thread, address, &mapping) || !mapping.readable || !mapping.executable)
		return NULL;
	/* The dispatcher has the thread forget everything before the table is full. */
	thread->ranges[thread->range_count] = (struct pi_mapped_range){
		mapping.start,
		mapping.end,
		.changes = mapping.writable || mapping.shared || mapping.inode == 0,
	};
	return &thread->ranges[thread->range_count++];
}

bool pi_ranges_overlap(const struct pi_translated_thread *thread, uint64_t start, uint64_t size)
{
	for (uint32_t i = 0; i < thread->range_count; i++)
		if (thread->ranges[i].start < start + size && start < thread->ranges[i].end)
			return true;
	return false;
}
