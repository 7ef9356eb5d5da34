#include "read/query/labels.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/util.h"
#include "format/fields.h"
#include "read/query/short_name.h"
#include "unwind/symbols/demangle.h"

#define LONGEST_DEMANGLED 16384
/* A long name is handled anew for each of its methods and lines, so a file's size is no bound. */
#define MAX_HANDLED_BYTES ((uint64_t)1 << 30)

const char *const pi_marker_texts[] = { "[unknown]", "[truncated]", "[broken]", "[hidden]" };

/* Equal texts give the same pointer. NULL when memory is out. */
static const char *intern_text(struct pi_labels *labels, const char *text)
{
	size_t length = strlen(text);

	if ((!labels->strings && !(labels->strings = pi_names_new())) ||
	    labels->handled_bytes > MAX_HANDLED_BYTES)
		return NULL;

	uint32_t id = pi_names_add_string(labels->strings, text, length);
	labels->handled_bytes += length;
	return id ? pi_names_string(labels->strings, id) : NULL;
}

__attribute__((format(printf, 2, 0))) static const char *
intern_list(struct pi_labels *labels, const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		return NULL;

	const char *interned = intern_text(labels, text);
	free(text);
	return interned;
}

__attribute__((format(printf, 2, 3))) static const char *intern(struct pi_labels *labels,
								const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = intern_list(labels, format, args);
	va_end(args);
	return text;
}

static uint32_t add_label(struct pi_labels *labels, struct pi_label label)
{
	if (!label.text || !label.module || !pi_vector_extend(&labels->all, (size_t)1))
		return 0;

	uint64_t hash = pi_hash_mix((uintptr_t)label.text,
				    labels->detail.modules ? (uintptr_t)label.module << 16 : 0);
	struct pi_index_search search = pi_index_search(&labels->index, hash);
	for (uint32_t id; (id = pi_index_next(&search));) {
		const struct pi_label *known = pi_label(labels, id);
		if (known->text == label.text &&
		    (known->kind == PI_LABEL_GROUP) == (label.kind == PI_LABEL_GROUP) &&
		    (!labels->detail.modules || known->module == label.module))
			return id;
	}

	uint32_t id = (uint32_t)labels->all.count;
	return pi_vector_push(&labels->all, label) && pi_index_add(&labels->index, hash, id) ? id
											     : 0;
}

uint32_t pi_labels_add(struct pi_labels *labels, uint8_t kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = intern_list(labels, format, args);
	va_end(args);
	return add_label(labels, (struct pi_label){ .text = text,
						    .name = text,
						    .module = intern_text(labels, ""),
						    .kind = kind });
}

uint32_t pi_labels_add_stored(struct pi_labels *labels, uint8_t kind, const char *text,
			      const char *module)
{
	text = intern_text(labels, text);
	return add_label(labels, (struct pi_label){ .text = text,
						    .name = text,
						    .module = intern_text(labels, module),
						    .kind = kind });
}

const char *pi_module_name(struct pi_labels *labels, uint32_t module)
{
	const struct pi_names *names = labels->names;
	const char *path = pi_names_string(names, pi_names_module(names, module)->path);
	const char *slash = strrchr(path, '/');

	labels->handled_bytes += strlen(path);
	return slash ? slash + 1 : path;
}

static const char *spell_function(struct pi_labels *labels, const struct pi_function *function,
				  enum pi_spelling spelling)
{
	const char *name = pi_names_string(labels->names, function->name);
	const char *owner = pi_names_string(labels->names, function->owner);
	const char *module = pi_module_name(labels, function->module);
	char demangled[LONGEST_DEMANGLED];
	PI_LOCAL_BUFFER(text);

	if (!*name && !*module)
		return intern_text(labels, "[unknown]");
	if (!*name)
		return intern(labels, "%s+0x%" PRIx64, module, function->address);
	if (function->kind != PI_FUNCTION_JAVA &&
	    (spelling == PI_SIGNATURES ? pi_demangle_signature : pi_demangle)(name, demangled,
									      sizeof(demangled)))
		name = demangled;
	pi_buffer_printf(&text, "%s%s%s", owner, *owner ? "." : "", name);
	if (spelling == PI_SIGNATURES && function->descriptor)
		pi_append_parameters(&text, pi_names_string(labels->names, function->descriptor));
	if (text.failed)
		return NULL;
	if (spelling == PI_SHORT_NAMES)
		pi_make_name_short((char *)text.items);
	return intern_text(labels, (char *)text.items);
}

const char *pi_spell_function(struct pi_labels *labels, uint32_t function,
			      enum pi_spelling spelling)
{
	if (!pi_vector_extend(&labels->function_names[spelling], (size_t)function + 1))
		return NULL;

	const char **name = &labels->function_names[spelling].items[function];
	if (!*name)
		*name = spell_function(labels, pi_names_function(labels->names, function),
				       spelling);
	return *name;
}

/* What has no class or package stands with the rest of its module. */
static const char *name_unit(struct pi_labels *labels, const struct pi_function *function,
			     const char *short_name)
{
	static const char *const kinds[PI_FUNCTION_KINDS] = { "[unknown]", "[kernel]",
							      "[java code]", "[jvm stubs]",
							      "[jit]" };
	const char *module = pi_module_name(labels, function->module);
	bool has_scope =
		labels->detail.unit != PI_BY_MODULE && function->name &&
		function->kind != PI_FUNCTION_KERNEL &&
		(function->kind != PI_FUNCTION_NATIVE || !*module || strstr(short_name, "::"));
	size_t length =
		has_scope ? pi_scope_length(short_name, labels->detail.unit == PI_BY_PACKAGE) : 0;

	if (length > 0)
		return intern(labels, "%.*s", (int)length, short_name);
	if (labels->detail.unit == PI_BY_PACKAGE && function->kind == PI_FUNCTION_JAVA)
		return intern_text(labels, "[default package]");
	return intern_text(labels, *module ? module : kinds[function->kind]);
}

static const char *add_detail(struct pi_labels *labels, const char *name,
			      const struct pi_frame *frame, const struct pi_function *function)
{
	char position[256] = "", tier[48] = "";
	const char *file = pi_names_string(labels->names, frame->file), *slash = strrchr(file, '/');

	if (labels->detail.lines && frame->line)
		snprintf(position, sizeof(position), " (%.200s:%" PRIu32 ")",
			 slash ? slash + 1 : file, frame->line);
	else if (labels->detail.lines && function->kind == PI_FUNCTION_JAVA && frame->position)
		snprintf(position, sizeof(position), ":%" PRIu32, frame->position);
	else if (labels->detail.lines && function->kind == PI_FUNCTION_STUB && frame->position)
		snprintf(position, sizeof(position), " #%" PRIu32, frame->position);
	else if (labels->detail.lines && frame->position)
		snprintf(position, sizeof(position), "+0x%" PRIx32, frame->position);
	if (labels->detail.tiers && frame->tier != PI_TIER_NONE)
		snprintf(tier, sizeof(tier), " [%s%s%s]", pi_tier_name(frame->tier),
			 frame->osr ? " osr" : "", frame->inlined ? " inlined" : "");
	else if (labels->detail.tiers && frame->inlined)
		strcpy(tier, " [inlined]");
	return *position || *tier ? intern(labels, "%s%s%s", name, position, tier) : name;
}

uint32_t pi_labels_add_frame(struct pi_labels *labels, uint32_t id)
{
	const struct pi_frame *frame = pi_names_frame(labels->names, id);
	const struct pi_function *function = pi_names_function(labels->names, frame->function);

	if (!pi_vector_extend(&labels->by_frame, (size_t)id + 1) ||
	    !pi_vector_extend(&labels->by_function, (size_t)frame->function + 1))
		return 0;

	uint32_t *latest = &labels->by_function.items[frame->function];
	if (*latest && !labels->detail.lines && !labels->detail.tiers)
		return labels->by_frame.items[id] = *latest;

	const char *name = pi_function_name(labels, frame->function);
	const char *short_name =
		labels->detail.unit ? pi_spell_function(labels, frame->function, PI_SHORT_NAMES)
				    : name;
	if (!name || !short_name)
		return 0;

	struct pi_label label = {
		.text = add_detail(labels, name, frame, function),
		.name = name,
		.module = intern_text(labels, pi_module_name(labels, function->module)),
		.kind = function->kind,

	};
	if (pi_is_unsampled_leaf(name) ||
	    (label.module && strcmp(label.module, PI_UNSAMPLED_MODULE) == 0))
		label.kind = PI_LABEL_UNSAMPLED;
	if (labels->detail.unit && label.kind != PI_LABEL_UNSAMPLED) {
		label.text = label.name = name_unit(labels, function, short_name);
		label.module = intern_text(labels, "");
	}
	return labels->by_frame.items[id] = *latest = add_label(labels, label);
}

void pi_labels_clear(struct pi_labels *labels)
{
	free(labels->all.items);
	free(labels->by_frame.items);
	free(labels->by_function.items);
	for (size_t i = 0; i < PI_SPELLINGS; i++)
		free(labels->function_names[i].items);
	pi_index_clear(&labels->index);
	pi_names_free(labels->strings);
	*labels = (struct pi_labels){ 0 };
}

const char *pi_label_kind_name(unsigned kind)
{
	static const char *const others[] = { "group", "marker", "unsampled" };

	return kind >= PI_LABEL_GROUP && kind <= PI_LABEL_UNSAMPLED ? others[kind - PI_LABEL_GROUP]
								    : pi_function_kind_name(kind);
}
