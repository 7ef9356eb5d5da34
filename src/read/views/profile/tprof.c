#include "read/views/profile/tprof.h"

#include <inttypes.h>

#include "read/query/tally.h"

/* What a sample's cell follows from. Labels are made once for each, since they are slow. */
struct origin {
	const char *process, *thread;
	uint32_t pid, tid;
	uint32_t frame, label; /* the last ones; frame 0 if the stack is empty */
};

static const char *module_of(const struct pi_names *names, const struct pi_frame *frame)
{
	const struct pi_function *function = pi_names_function(names, frame->function);

	if (function->kind == PI_FUNCTION_KERNEL)
		return "vmlinux";
	if (function->module)
		return pi_names_string(names, pi_names_module(names, function->module)->path);
	if (function->kind == PI_FUNCTION_NATIVE)
		return "NoModule";
	return frame->tier == PI_TIER_INTERPRETER ? "INTERPRETED" : "JITCODE";
}

static uint32_t symbol_of(struct pi_labels *labels, const struct origin *origin)
{
	const struct pi_names *names = labels->names;
	const struct pi_function *function =
		pi_names_function(names, pi_names_frame(names, origin->frame)->function);

	/* Labels of one text differ by their module's name, which here is a level of its own. */
	if (function->name)
		return pi_labels_add(labels, PI_LABEL_MARKER, "%s",
				     pi_label(labels, origin->label)->text);
	return pi_labels_add(labels, PI_LABEL_MARKER, "%s",
			     function->module ? "NoSymbolFound" : "NoSymbols");
}

static uint32_t task_label(struct pi_labels *labels, const char *name, uint32_t id)
{
	return pi_labels_add(labels, PI_LABEL_GROUP, "%s_%04" PRIx32, *name ? name : "Unknown", id);
}

static bool add_cell(struct pi_tprof *tprof, struct pi_labels *labels, const struct pi_sum *sum)
{
	const struct origin *origin = sum->key;
	const char *module = module_of(labels->names, pi_names_frame(labels->names, origin->frame));
	struct pi_tprof_cell cell = { .ticks = sum->value };

	cell.labels[PI_TPROF_PROCESS] = task_label(labels, origin->process, origin->pid);
	cell.labels[PI_TPROF_THREAD] = task_label(labels, origin->thread, origin->tid);
	cell.labels[PI_TPROF_MODULE] = pi_labels_add(labels, PI_LABEL_MARKER, "%s", module);
	cell.labels[PI_TPROF_SYMBOL] = symbol_of(labels, origin);
	for (int level = 0; level < PI_TPROF_LEVELS; level++)
		if (cell.labels[level] == 0)
			return false;
	return pi_vector_push(&tprof->cells, cell);
}

int pi_tprof_build(struct pi_tprof *tprof, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tally origins = { 0 };
	struct pi_path path;
	bool grown = true;
	int rc;

	while (grown && (rc = pi_scan_next(scan, &path, err)) > 0) {
		const struct pi_record *record = path.record;
		uint32_t depth = record->sample.depth;
		struct origin origin = {
			.process = pi_process_name(&scan->summary, record->pid),
			.thread = pi_thread_name(&scan->summary, record->pid, record->tid),
			.pid = record->pid,
			.tid = record->tid,
			.frame = depth ? path.frames[depth - 1] : 0,
			.label = path.labels[path.depth - 1],
		};
		grown = pi_tally_add(&origins, &origin, sizeof(origin), path.weight);
	}
	for (size_t i = 0; rc == 0 && grown && i < origins.sums.count; i++)
		grown = add_cell(tprof, &scan->labels, &origins.sums.items[i]);
	pi_tally_clear(&origins);
	return grown ? rc : pi_fail(err, ENOMEM, "out of memory");
}

/* Cells that share a label. */
struct group {
	struct pi_tprof_cell *cells;
	size_t count;
	uint32_t label;
	uint64_t ticks;
};

static int by_label(const void *left, const void *right, void *level)
{
	const struct pi_tprof_cell *a = left, *b = right;
	enum pi_tprof_level which = *(enum pi_tprof_level *)level;

	return (a->labels[which] > b->labels[which]) - (a->labels[which] < b->labels[which]);
}

static int by_ticks(const void *left, const void *right, void *labels)
{
	const struct group *a = left, *b = right;

	if (a->ticks != b->ticks)
		return a->ticks < b->ticks ? 1 : -1;
	return strcmp(pi_label(labels, a->label)->text, pi_label(labels, b->label)->text);
}

static bool divide(const struct group *whole, const struct pi_labels *labels, unsigned levels,
		   unsigned depth, pi_tprof_section *section)
{
	if (levels == 0 || whole->count == 0)
		return true;

	enum pi_tprof_level level = (enum pi_tprof_level)__builtin_ctz(levels);
	PI_CLEANUP(free) struct group *groups = calloc(whole->count, sizeof(*groups));
	size_t count = 0;
	if (!groups)
		return false;
	qsort_r(whole->cells, whole->count, sizeof(*whole->cells), by_label, &level);
	for (struct pi_tprof_cell *cell = whole->cells; cell < whole->cells + whole->count;
	     cell++) {
		if (count == 0 || groups[count - 1].label != cell->labels[level])
			groups[count++] =
				(struct group){ .cells = cell, .label = cell->labels[level] };
		groups[count - 1].count++;
		groups[count - 1].ticks += cell->ticks;
	}
	qsort_r(groups, count, sizeof(*groups), by_ticks, (void *)labels);
	for (const struct group *group = groups; group < groups + count; group++)
		if (!pi_vector_push(section, (struct pi_tprof_row){ level, depth, group->label,
								    group->ticks }) ||
		    !divide(group, labels, levels & (levels - 1), depth + 1, section))
			return false;
	return true;
}

bool pi_tprof_divide(struct pi_tprof *tprof, const struct pi_labels *labels, unsigned levels,
		     pi_tprof_section *section)
{
	struct group all = { .cells = tprof->cells.items, .count = tprof->cells.count };

	return divide(&all, labels, levels, 0, section);
}

void pi_tprof_clear(struct pi_tprof *tprof)
{
	free(tprof->cells.items);
	*tprof = (struct pi_tprof){ 0 };
}
