#include "read/interchange/asprof/stacks.h"

#include "base/buffer.h"

#define DEFAULT_DEPTH 2048

struct spelling {
	uint32_t text;
	bool is_included, is_excluded;
};

struct pass {
	struct pi_asprof_stacks *stacks;
	struct pi_scan *scan;
	PI_VECTOR(struct spelling) by_frame;
	pi_ids stack;
	struct pi_buffer text;
	bool is_included, is_excluded, failed;
};

/* A pattern may have a '*' at either end. */
static bool matches(const struct pi_asprof_patterns *patterns, const char *name)
{
	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];
		bool has_head = *pattern == '*';
		size_t length = strlen(pattern += has_head), own = strlen(name);
		bool has_tail = length > 0 && pattern[length - 1] == '*';

		length -= has_tail;
		if (own >= length &&
		    (has_head && has_tail ? memmem(name, own, pattern, length) != NULL
					  : (has_head || has_tail || own == length) &&
						    memcmp(has_head ? name + own - length : name,
							   pattern, length) == 0))
			return true;
	}
	return false;
}

static void put_class(struct pass *pass, const char *name, bool has_dots)
{
	const struct pi_asprof *options = pass->stacks->options;
	const char *end = (options->norm ? strstr(name, "/0x") : NULL) ?: name + strlen(name);
	const char *dot = options->simple ? memrchr(name, '.', (size_t)(end - name)) : NULL;

	for (name = dot ? dot + 1 : name; name < end; name++)
		pi_buffer_printf(&pass->text, "%c",
				 *name == '/'		     ? '.'
				 : *name == '.' && !has_dots ? '/'
							     : *name);
}

static const char *mark_of(const struct pi_frame *frame)
{
	return frame->inlined			    ? "_[i]"
	       : frame->tier == PI_TIER_INTERPRETER ? "_[0]"
	       : frame->tier == PI_TIER_C1	    ? "_[1]"
						    : "_[j]";
}

/* Returns what follows the name, and is not matched against patterns. */
static const char *put_name(struct pass *pass, const struct pi_frame *frame, bool is_class)
{
	const struct pi_asprof *options = pass->stacks->options;
	struct pi_labels *labels = &pass->scan->labels;
	struct pi_function function = *pi_names_function(labels->names, frame->function);
	const char *name = pi_names_string(labels->names, function.name);
	bool has_dots = options->dot || options->output == PI_ASPROF_TEXT;

	if (is_class) {
		put_class(pass, name, true);
		return has_dots ? "" : "_[i]";
	}
	if (function.kind == PI_FUNCTION_JAVA) {
		put_class(pass, pi_names_string(labels->names, function.owner), has_dots);
		pi_buffer_printf(&pass->text, ".%s%s", name,
				 options->sig ? pi_names_string(labels->names, function.descriptor)
					      : "");
		return options->ann || options->output == PI_ASPROF_PAGE ? mark_of(frame) : "";
	}
	if (options->lib && function.name && function.module)
		pi_buffer_printf(&pass->text, "%s`", pi_module_name(labels, function.module));
	pi_buffer_printf(&pass->text, "%s",
			 !function.name && function.module
				 ? pi_names_string(labels->names, pi_names_module(labels->names, function.module)->path)
				 : pi_spell_function(labels, frame->function, options->sig ? PI_SIGNATURES : PI_FULL_NAMES) ?: "");
	return function.kind == PI_FUNCTION_KERNEL ? "_[k]" : "";
}

static struct spelling spell(struct pass *pass, const char *matched, const char *mark)
{
	const struct pi_asprof *options = pass->stacks->options;
	struct spelling spelling = { 0, matches(&options->include, matched),
				     matches(&options->exclude, matched) };
	struct pi_buffer *text = &pass->text;

	pi_buffer_printf(text, "%s", mark);
	for (size_t i = 0; i < text->count; i++)
		text->items[i] = text->items[i] == ';'	? '|'
				 : text->items[i] < ' ' ? ' '
							: text->items[i];
	spelling.text = text->failed ? 0
				     : pi_names_add_string(pass->stacks->names, (char *)text->items,
							   text->count);
	text->count = 0;
	return spelling;
}

static void push(struct pass *pass, struct spelling spelling)
{
	pass->is_included |= spelling.is_included;
	pass->is_excluded |= spelling.is_excluded;
	pass->failed |= !spelling.text || !pi_vector_push(&pass->stack, spelling.text);
}

static void push_frame(struct pass *pass, uint32_t id, bool is_class)
{
	if ((pass->failed |= !pi_vector_extend(&pass->by_frame, (size_t)id + 1)))
		return;
	if (!pass->by_frame.items[id].text) {
		struct pi_frame frame = *pi_names_frame(pass->scan->labels.names, id);
		const char *mark = put_name(pass, &frame, is_class);

		pass->by_frame.items[id] = spell(
			pass,
			pass->text.failed || !pass->text.count ? "" : (char *)pass->text.items,
			mark);
	}
	push(pass, pass->by_frame.items[id]);
}

static uint8_t kind_at(const struct pass *pass, const struct pi_path *path, uint32_t index)
{
	const struct pi_names *names = pass->scan->labels.names;

	return pi_names_function(names, pi_names_frame(names, path->frames[index])->function)->kind;
}

/* It shows native frames only above the last Java frame, unless cstack says otherwise. */
static void push_frames(struct pass *pass, const struct pi_path *path)
{
	const struct pi_asprof *options = pass->stacks->options;
	bool has_class = pi_ends_in_classes(pass->scan->event),
	     is_mixed = options->cstack && strcmp(options->cstack, "vmx") == 0;
	bool has_kernel = !options->alluser && !pi_has_states(pass->scan->event);
	uint32_t depth = path->depth - path->first_frame, java_end = depth;
	size_t root = pass->stack.count;

	while (java_end > 0 && kind_at(pass, path, java_end - 1) != PI_FUNCTION_JAVA)
		java_end--;

	bool has_native = java_end == 0 ||
			  !(has_class || (options->cstack && strcmp(options->cstack, "no") == 0));
	for (uint32_t i = 0; i < depth; i++) {
		uint8_t kind = kind_at(pass, path, i);
		bool is_class = has_class && i + 1 == depth;

		if (is_class || kind == PI_FUNCTION_JAVA ||
		    ((i < java_end ? is_mixed : has_native) &&
		     (kind != PI_FUNCTION_KERNEL || has_kernel)))
			push_frame(pass, path->frames[i], is_class);
	}

	size_t most = pi_asprof_number(options->jstackdepth, PI_ASPROF_BYTES) ?: DEFAULT_DEPTH;
	if (pass->stack.count - root > most) {
		memmove(pass->stack.items + root, pass->stack.items + pass->stack.count - most,
			most * sizeof(uint32_t));
		pass->stack.count = root + most;
	}
}

static void add_path(struct pass *pass, const struct pi_path *path)
{
	struct pi_asprof_stacks *stacks = pass->stacks;
	const struct pi_record *record = path->record;
	const struct pi_event_summary *event = pass->scan->event;
	const char *thread = pi_thread_name(&pass->scan->summary, record->pid, record->tid);
	uint64_t total = path->value * event->event.interval;
	/* Its count of allocations and of waits is that of their samples, whatever those weigh. */
	uint64_t samples = pi_own_metric(event) == PI_METRIC_SAMPLES ? path->value : 1;

	pass->stack.count = 0;
	pass->is_included = stacks->options->include.count == 0;
	pass->is_excluded = false;
	if (stacks->options->threads) {
		pi_buffer_printf(&pass->text, "[%s%stid=%u]", thread, *thread ? " " : "",
				 record->tid);
		push(pass, spell(pass, thread, ""));
	}
	if (path->first_frame > 0) {
		pi_buffer_printf(&pass->text, "%s",
				 pi_label(&pass->scan->labels, path->labels[0])->text);
		push(pass, spell(pass, "", ""));
	}
	push_frames(pass, path);
	stacks->all_samples += samples;
	stacks->all_total += total;
	if (!pass->is_included || pass->is_excluded || pass->stack.count == 0)
		return;

	const struct pi_sum *sum = pi_tally_add(&stacks->stacks, pass->stack.items,
						pass->stack.count * sizeof(uint32_t), total);
	if (sum && pi_vector_extend(&stacks->samples, stacks->stacks.sums.count))
		stacks->samples.items[sum - stacks->stacks.sums.items] += samples;
	else
		pass->failed = true;
}

int pi_asprof_stacks_build(struct pi_asprof_stacks *stacks, struct pi_scan *scan,
			   struct pi_err *err)
{
	struct pass pass = { stacks, scan, .failed = !(stacks->names = pi_names_new()) };
	struct pi_path path;
	int rc = 0;

	while (!pass.failed && (rc = pi_scan_next(scan, &path, err)) > 0)
		add_path(&pass, &path);
	free(pass.by_frame.items);
	free(pass.stack.items);
	pi_buffer_clear(&pass.text);
	return pass.failed ? pi_fail(err, ENOMEM, "out of memory") : rc;
}

void pi_asprof_stacks_clear(struct pi_asprof_stacks *stacks)
{
	pi_names_free(stacks->names);
	pi_tally_clear(&stacks->stacks);
	free(stacks->samples.items);
}
