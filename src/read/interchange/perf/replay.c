/* Follows the processes of a perf.data file through its records, and names their samples from the
 * files of this machine. */
#include "read/interchange/perf/importer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/hash.h"
#include "base/lines.h"
#include "unwind/symbols/kernel_symbols.h"
#include "unwind/symbols/perf_map.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define MOST_PROCESSES 1000000

/* PERF_CONTEXT_USER_DEFERRED */
#define DEFERRED ((uint64_t)-640)

enum note {
	OTHER_KERNEL,
	OTHER_FILE,
	OTHER_MACHINE,
	DEFERRED_CHAINS,
};

static uint32_t u32(struct pi_cursor *body)
{
	return (uint32_t)pi_cursor_fixed(body, 4);
}

/* Its pid is 0 to the unwinder, so that no live process is read. */
static struct pi_process *process_of(struct pi_perf_importer *importer, uint32_t pid, bool anew)
{
	struct pi_map_slot *slot = importer->processes.count < MOST_PROCESSES
					   ? pi_map_put(&importer->processes, (uint64_t)pid + 1)
					   : NULL;
	char path[32];

	if (!slot || (slot->pointer && !anew))
		return slot ? slot->pointer : NULL;
	pi_process_free(slot->pointer);

	struct pi_process *process = slot->pointer = pi_process_new(0, &importer->modules);
	snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", pid);
	if (process) {
		process->has_tried_runtimes = true;
		process->perf_map = pi_perf_map_new(path, geteuid());
	}
	return process;
}

/* The kernel lies elsewhere after each boot, and perf has noted where one of its symbols was. */
static void take_kernel(struct pi_perf_importer *importer, const struct pi_mapping_info *mapping)
{
	const char *symbol = mapping->path + strlen(KERNEL_NAME);
	struct utsname own;
	struct pi_err ignored;
	PI_LINES(lines, NULL);

	if (importer->kernel_start || uname(&own) < 0 ||
	    strcmp(own.release, importer->session.kernel ?: "") != 0 ||
	    pi_lines_open(&lines, "/proc/kallsyms", &ignored) < 0)
		return;
	importer->kernel_start = mapping->start | 1;
	importer->kernel_end = mapping->end;
	while (!importer->kernel && pi_lines_next(&lines, &ignored) > 0) {
		if (strcmp(strrchr(lines.text, ' ') ? strrchr(lines.text, ' ') + 1 : "", symbol) !=
		    0)
			continue;
		importer->kernel_shift = strtoull(lines.text, NULL, 16) - mapping->offset;
		importer->kernel = pi_kernel_symbols_new();
		return;
	}
}

/* Maps the file if it has that build id, or if none is known. */
static bool map_file(struct pi_process *process, struct pi_mapping_info mapping, const char *path,
		     const char *build_id)
{
	struct stat file = { 0 };

	if (*path == '/' && stat(path, &file) < 0)
		return false;
	mapping.path = path;
	mapping.device = file.st_dev;
	mapping.inode = file.st_ino;
	pi_process_map(process, &mapping);

	const struct pi_mapping *mapped = pi_process_mapping_at(process, mapping.start);
	const struct pi_elf *elf = mapped && mapped->module ? mapped->module->elf : NULL;
	/* Older files fill a short id up with zeros. */
	return elf &&
	       (!build_id || (*pi_elf_build_id(elf) && strncmp(build_id, pi_elf_build_id(elf),
							       strlen(pi_elf_build_id(elf))) == 0));
}

/* perf keeps a copy of each file that it has recorded. */
static bool map_copy(struct pi_process *process, const struct pi_mapping_info *mapping,
		     const char *build_id)
{
	char path[PATH_MAX];

	if (!build_id || strlen(build_id) < 3)
		return false;
	snprintf(path, sizeof(path), "%s/.debug/.build-id/%.2s/%s/%s", getenv("HOME") ?: "",
		 build_id, build_id + 2, *mapping->path == '[' ? "vdso" : "elf");
	if (!map_file(process, *mapping, path, build_id))
		return false;

	struct pi_loaded_module *module = pi_process_mapping_at(process, mapping->start)->module;
	char *name = strdup(mapping->path);
	if (name)
		PI_SWAP(name, module->path);
	free(name);
	return true;
}

static void take_mapping(struct pi_perf_importer *importer, const struct perf_event_header *header,
			 struct pi_cursor body)
{
	uint32_t pid = (uint32_t)pi_cursor_fixed(&body, 8);
	struct pi_mapping_info mapping = { .start = pi_cursor_fixed(&body, 8) };

	mapping.end = mapping.start + pi_cursor_fixed(&body, 8);
	mapping.offset = pi_cursor_fixed(&body, 8);

	const uint8_t *identity =
		header->type == PERF_RECORD_MMAP2 ? pi_cursor_take(&body, 32) : NULL;
	mapping.path = pi_perf_take_text(&body, body.left);
	if (strncmp(mapping.path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0)
		take_kernel(importer, &mapping);

	struct pi_process *process = pid == UINT32_MAX ? NULL : process_of(importer, pid, false);
	if (!process || header->misc & PERF_RECORD_MISC_MMAP_DATA || mapping.start >= mapping.end)
		return;

	const char *build_id = identity && header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID
				       ? pi_perf_hex(importer, identity + 4, identity[0])
				       : pi_perf_build_id_of(importer, mapping.path);
	bool is_file = (mapping.path[0] == '/' && mapping.path[1] != '/' &&
			!pi_mapping_is_deleted(&mapping)) ||
		       strcmp(mapping.path, "[vdso]") == 0;
	if (is_file && (map_file(process, mapping, mapping.path, build_id) ||
			map_copy(process, &mapping, build_id)))
		return;
	/* No file has this inode, so the frames get the path and an offset. */
	mapping.inode = is_file ? pi_hash_bytes(mapping.path, strlen(mapping.path), 0) | 1 : 0;
	mapping.path = is_file && *mapping.path == '[' ? "/[vdso]" : mapping.path;
	pi_process_map(process, &mapping);
	if (is_file && build_id)
		importer->notes |= 1u << OTHER_FILE;
}

static void name_thread(struct pi_perf_importer *importer, uint32_t tid, uint64_t name)
{
	struct pi_map_slot *slot = pi_map_put(&importer->thread_names, (uint64_t)tid + 1);

	if (slot)
		slot->number = name;
}

static uint32_t name_of(const struct pi_perf_importer *importer, uint32_t tid)
{
	const struct pi_map_slot *slot = pi_map_find(&importer->thread_names, (uint64_t)tid + 1);

	return slot ? (uint32_t)slot->number : 0;
}

static void take_task(struct pi_perf_importer *importer, const struct perf_event_header *header,
		      struct pi_cursor body)
{
	uint32_t pid = u32(&body), second = u32(&body);

	if (header->type == PERF_RECORD_COMM) {
		name_thread(
			importer, second,
			pi_builder_string(importer->builder, pi_perf_take_text(&body, body.left)));
		if (header->misc & PERF_RECORD_MISC_COMM_EXEC)
			process_of(importer, pid, true);
		return;
	}

	uint32_t tid = u32(&body);
	name_thread(importer, tid, name_of(importer, u32(&body)));
	/* perf makes up a fork for each process that was there, with the flag of an exec. */
	if (pid == second || header->misc & PERF_RECORD_MISC_FORK_EXEC)
		return;

	struct pi_process *child = process_of(importer, pid, true);
	const struct pi_process *parent = pi_map_get(&importer->processes, (uint64_t)second + 1);
	if (child && parent)
		pi_process_inherit(child, parent);
}

static uint32_t kernel_frame(struct pi_perf_importer *importer, uint64_t address)
{
	struct pi_map_slot *slot = pi_map_put(&importer->kernel_frames, address | !address);

	if (!slot || slot->number)
		return slot ? (uint32_t)slot->number : 0;

	bool is_known = importer->kernel &&
			(!importer->kernel_shift ||
			 (address >= importer->kernel_start - 1 && address < importer->kernel_end));
	const char *name = is_known ? pi_kernel_symbols_find(importer->kernel,
							     address + importer->kernel_shift)
				    : NULL;
	if (!importer->kernel)
		importer->notes |= 1u << OTHER_KERNEL;
	return (uint32_t)(slot->number = pi_builder_frame(
				  importer->builder,
				  (struct pi_function){
					  .kind = PI_FUNCTION_KERNEL,
					  .name = pi_builder_string(importer->builder,
								    name ?: "[kernel]") },
				  (struct pi_frame){ 0 }));
}

static void add_frame(struct pi_perf_importer *importer, struct pi_process *process,
		      uint64_t address, bool in_kernel)
{
	uint32_t frame =
		in_kernel ? kernel_frame(importer, address) : pi_frame_at(process, address);

	if (frame && !pi_vector_push(&importer->frames, frame))
		importer->frames.count = 0;
}

static bool is_of_our_machine(struct pi_perf_importer *importer)
{
	struct utsname own;

	if (!importer->machine ||
	    (uname(&own) == 0 && strcmp(own.machine, importer->machine) == 0)) {
		importer->machine = NULL;
		return true;
	}
	importer->notes |= 1u << OTHER_MACHINE;
	return false;
}

/* Fills the list of frames, innermost first. */
static uint8_t walk(struct pi_perf_importer *importer, struct pi_process *process,
		    struct pi_perf_sample *sample, bool in_kernel)
{
	uint8_t status = PI_STACK_WHOLE;
	bool is_first = true;

	importer->frames.count = 0;
	while (sample->chain.left > 0 && status == PI_STACK_WHOLE) {
		uint64_t address = pi_cursor_fixed(&sample->chain, 8);

		if (address == DEFERRED) {
			importer->notes |= 1u << DEFERRED_CHAINS;
			status = PI_STACK_TRUNCATED;
		} else if (address >= PERF_CONTEXT_MAX) {
			in_kernel = address != PERF_CONTEXT_USER;
		} else if (address) {
			add_frame(importer, process, address - !is_first, in_kernel);
		}
		is_first = address >= PERF_CONTEXT_MAX;
	}
	if (sample->stack.pieces[0].size > 0 && is_of_our_machine(importer))
		return pi_unwind(process, &sample->regs, &sample->stack, &importer->frames).status;
	if (importer->frames.count == 0)
		add_frame(importer, process, sample->pc, in_kernel);
	return status;
}

static int add(struct pi_builder *builder, struct pi_record record,
	       const struct pi_perf_attribute *attribute, uint64_t period, struct pi_err *err)
{
	uint64_t weight =
		(PI_MIN(period, (uint64_t)1 << 40) + attribute->interval / 2) / attribute->interval;

	record.sample.event = (uint32_t)attribute->event;
	return pi_builder_add(builder, record, PI_MAX(weight, 1), err);
}

/* What the others of its group have counted since the last sample goes to this stack. */
static int add_members(struct pi_perf_importer *importer, struct pi_perf_sample *sample,
		       struct pi_record record, struct pi_err *err)
{
	int rc = 0;

	for (uint64_t id, count; rc == 0 && pi_perf_next_count(sample, &id, &count);) {
		const struct pi_map_slot *place = id ? pi_map_find(&importer->by_id, id) : NULL;
		const struct pi_perf_attribute *member =
			place ? &importer->attributes.items[place->number - 1] : sample->attribute;

		if (member == sample->attribute || member->event < 0)
			continue;

		struct pi_map_slot *last =
			pi_map_put(&importer->last_counts,
				   pi_hash_mix(id, member->attr.inherit ? sample->tid : 0) | 1);
		if (!last)
			return pi_fail(err, ENOMEM, "out of memory");
		if (count > last->number)
			rc = add(importer->builder, record, member, count - last->number, err);
		last->number = count;
	}
	return rc;
}

static int take_sample(struct pi_perf_importer *importer, const struct perf_event_header *header,
		       struct pi_perf_sample *sample, struct pi_err *err)
{
	struct pi_builder *builder = importer->builder;
	struct pi_process *process = process_of(importer, sample->pid, false);
	const struct pi_perf_attribute *attribute = sample->attribute;

	if (!process)
		return pi_fail(err, E2BIG, "has more than a million processes");
	if (!importer->has_begun)
		pi_perf_begin(importer, sample->time_ns);
	if (attribute->event < 0)
		return 0;

	struct pi_record record = { .time_ns = sample->time_ns,
				    .pid = sample->pid,
				    .tid = sample->tid };
	record.sample.status =
		walk(importer, process, sample,
		     (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER);
	if (!pi_vector_reserve(&builder->stack, importer->frames.count + 1))
		return pi_fail(err, ENOMEM, "out of memory");
	builder->stack.count = importer->frames.count;
	for (size_t i = 0; i < importer->frames.count; i++)
		builder->stack.items[i] = importer->frames.items[importer->frames.count - 1 - i];
	pi_builder_name(builder, record.pid, 0,
			pi_names_string(builder->names, name_of(importer, record.pid)));
	if (record.tid)
		pi_builder_name(builder, record.pid, record.tid,
				pi_names_string(builder->names, name_of(importer, record.tid)));
	return add(builder, record, attribute, sample->period, err)
		       ?: add_members(importer, sample, record, err);
}

static void take_loss(struct pi_perf_importer *importer, struct pi_cursor body)
{
	uint64_t id = pi_cursor_fixed(&body, 8);
	const struct pi_map_slot *slot = id ? pi_map_find(&importer->by_id, id) : NULL;
	int event = importer->attributes.items[slot ? slot->number - 1 : 0].event;

	if (event >= 0)
		pi_builder_put(importer->builder,
			       (struct pi_record){ .type = PI_RECORD_LOST,
						   .time_ns = importer->builder->last_ns,
						   .lost = { (uint32_t)event, u32(&body) } });
}

int pi_perf_replay(struct pi_perf_importer *importer, const struct perf_event_header *header,
		   struct pi_cursor body, struct pi_err *err)
{
	struct pi_perf_sample sample;

	if (header->type == PERF_RECORD_MMAP || header->type == PERF_RECORD_MMAP2)
		take_mapping(importer, header, body);
	else if (header->type == PERF_RECORD_COMM || header->type == PERF_RECORD_FORK)
		take_task(importer, header, body);
	else if (header->type == PERF_RECORD_LOST)
		take_loss(importer, body);
	else if (header->type == PERF_RECORD_SAMPLE &&
		 pi_perf_parse(importer, header, body, &sample))
		return take_sample(importer, header, &sample, err);
	return 0;
}

void pi_perf_tell_notes(struct pi_perf_importer *importer)
{
	static const char *const texts[] = {
		[OTHER_KERNEL] = "The kernel's frames have no names, since this machine runs "
				 "another or hides its addresses.",
		[OTHER_FILE] = "Some programs or libraries are missing here, or have changed, so "
			       "their frames have no names. Run `perf archive` where they are, or "
			       "read the output of `perf script`.",
		[OTHER_MACHINE] =
			"The copies of stacks are from another kind of CPU, and were not unwound.",
		[DEFERRED_CHAINS] =
			"The user's part of deferred call chains is not read; use `perf script`.",
	};

	for (size_t i = 0; i < PI_COUNT(texts); i++)
		if (importer->notes >> i & 1)
			pi_builder_note(importer->builder, "%s", texts[i]);
}

void pi_perf_importer_clear(struct pi_perf_importer *importer)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&importer->processes, slot));)
		pi_process_free(slot->pointer);
	pi_map_clear(&importer->processes);
	pi_map_clear(&importer->thread_names);
	pi_map_clear(&importer->kernel_frames);
	pi_map_clear(&importer->build_ids);
	pi_map_clear(&importer->by_id);
	pi_map_clear(&importer->last_counts);
	pi_kernel_symbols_free(importer->kernel);
	pi_modules_release(&importer->modules);
	pi_arena_clear(&importer->texts);
	free(importer->attributes.items);
	free(importer->frames.items);
}
