#include "read/interchange/jfr/constants.h"

#include "base/hash.h"
#include "read/query/short_name.h"

enum {
	IS_KNOWN = 1 << 8,
	IS_INLINED = 1 << 9,
	IS_KERNEL = 1 << 10,
};

static const char *text_of(struct pi_jfr_constants *constants, const struct pi_jfr_object *object,
			   enum pi_jfr_role role)
{
	return pi_jfr_text(constants->chunk, object, role, &constants->text);
}

static uint32_t string_of(struct pi_jfr_constants *constants, const struct pi_jfr_object *object,
			  enum pi_jfr_role role)
{
	return pi_builder_string(constants->builder, text_of(constants, object, role));
}

static struct pi_map_slot *slot_of(struct pi_map *map, const struct pi_jfr_object *object,
				   enum pi_jfr_role role)
{
	return pi_map_put(map, pi_jfr_number(object, role) + 1);
}

uint32_t pi_jfr_thread(struct pi_jfr_constants *constants, const struct pi_jfr_object *event,
		       uint32_t pid)
{
	struct pi_map_slot *slot = slot_of(&constants->threads, event, PI_JFR_F_THREAD);

	if (!slot || slot->number)
		return slot ? (uint32_t)slot->number : pid;

	struct pi_jfr_object thread = pi_jfr_member(constants->chunk, event, PI_JFR_F_THREAD);
	uint32_t java_id = (uint32_t)pi_jfr_number(&thread, PI_JFR_F_NUMBER);
	const char *name = text_of(constants, &thread, PI_JFR_F_TEXT);

	slot->number = (uint32_t)pi_jfr_number(&thread, PI_JFR_F_ID)
			       ?: java_id ? java_id | PI_VIRTUAL_TID
					  : pid;
	if (thread.class)
		pi_builder_name(constants->builder, pid, (uint32_t)slot->number,
				*name ? name : text_of(constants, &thread, PI_JFR_F_NAME));
	return (uint32_t)slot->number;
}

static uint32_t class_name(struct pi_jfr_constants *constants, const struct pi_jfr_object *object,
			   enum pi_jfr_role role)
{
	struct pi_map_slot *slot = slot_of(&constants->classes, object, role);

	if (!slot || slot->number)
		return slot ? (uint32_t)slot->number : 0;

	struct pi_jfr_object class = pi_jfr_member(constants->chunk, object, role);
	constants->name.count = 0;
	pi_append_class_name(&constants->name, text_of(constants, &class, PI_JFR_F_NAME));
	if (!constants->name.failed)
		slot->number = pi_builder_string(constants->builder, (char *)constants->name.items);
	return (uint32_t)slot->number;
}

uint32_t pi_jfr_class_name(struct pi_jfr_constants *constants, const struct pi_jfr_object *event)
{
	return class_name(constants, event, PI_JFR_F_CLASS);
}

uint32_t pi_jfr_function(struct pi_jfr_constants *constants, const struct pi_jfr_object *object,
			 bool is_kernel)
{
	struct pi_map_slot *slot = slot_of(&constants->methods, object, PI_JFR_F_METHOD);
	struct pi_names *names = constants->builder->names;

	if (!slot || slot->number)
		return slot ? (uint32_t)slot->number : 0;

	struct pi_jfr_object method = pi_jfr_member(constants->chunk, object, PI_JFR_F_METHOD);
	struct pi_function function = { .kind = PI_FUNCTION_JAVA,
					.owner = class_name(constants, &method, PI_JFR_F_TYPE),
					.name = string_of(constants, &method, PI_JFR_F_NAME),
					.descriptor =
						string_of(constants, &method, PI_JFR_F_TEXT) };

	/* Native code has its library for a class. */
	if (!function.owner || is_kernel ||
	    strcmp(pi_names_string(names, function.descriptor), PI_JFR_NATIVE_DESCRIPTOR) == 0)
		function = (struct pi_function){
			.kind = is_kernel ? PI_FUNCTION_KERNEL : PI_FUNCTION_NATIVE,
			.name = function.name,
			.module = function.owner && !is_kernel
					  ? pi_names_add_module(
						    names, (struct pi_module){ function.owner, 0 })
					  : 0,
		};
	return (uint32_t)(slot->number = pi_names_add_function(names, function));
}

/* An enum pi_tier, with the flags above. */
static unsigned type_of(struct pi_jfr_constants *constants, const struct pi_jfr_object *frame)
{
	static const struct {
		const char *name;
		unsigned type;
	} types[] = { { "Interpreted", PI_TIER_INTERPRETER }, { "JIT compiled", PI_TIER_C2 },
		      { "Inlined", PI_TIER_C2 | IS_INLINED }, { "Native", PI_TIER_JNI },
		      { "C1 compiled", PI_TIER_C1 },	      { "Kernel", IS_KERNEL } };
	struct pi_map_slot *slot = slot_of(&constants->frame_types, frame, PI_JFR_F_TYPE);

	if (!slot || slot->number)
		return slot ? (unsigned)slot->number : 0;

	const char *name = text_of(constants, frame, PI_JFR_F_TYPE);
	for (size_t i = 0; i < PI_COUNT(types); i++)
		slot->number |= IS_KNOWN | (strcmp(name, types[i].name) == 0 ? types[i].type : 0);
	return (unsigned)slot->number;
}

static uint32_t frame_of(struct pi_jfr_constants *constants, const struct pi_jfr_object *object)
{
	struct pi_names *names = constants->builder->names;
	unsigned type = type_of(constants, object);
	struct pi_frame frame = { .function =
					  pi_jfr_function(constants, object, type & IS_KERNEL) };
	int32_t line = (int32_t)pi_jfr_number(object, PI_JFR_F_NUMBER);

	if (pi_names_function(names, frame.function)->kind == PI_FUNCTION_JAVA) {
		frame.position = (uint32_t)PI_MAX(line, 0);
		frame.tier = (uint8_t)type;
		frame.inlined = type & IS_INLINED;
	}
	return frame.function ? pi_names_add_frame(names, frame) : 0;
}

#define KNOWN_FRAME_BITS 15

struct __attribute__((packed)) pi_jfr_known_frame {
	unsigned __int128 bytes;
	uint32_t id;
};

/* 0 if it is damaged, or memory is out. */
static uint32_t next_frame(struct pi_jfr_constants *constants, const struct pi_jfr_class *class,
			   struct pi_cursor *elements)
{
	unsigned __int128 bytes = 0;
	size_t size = pi_jfr_peek(class, elements, &bytes), left = elements->left;
	struct pi_jfr_known_frame *known =
		&constants->known_frames[pi_hash_mix(pi_hash_mix(0, (uint64_t)bytes),
						     (uint64_t)(bytes >> 64)) >>
					 (64 - KNOWN_FRAME_BITS)];
	struct pi_jfr_object frame;

	if (size && known->id && known->bytes == bytes) {
		pi_cursor_take(elements, size);
		return known->id;
	}

	uint32_t id = pi_jfr_decode(constants->chunk, class, elements, &frame)
			      ? frame_of(constants, &frame)
			      : 0;
	if (left - elements->left == size)
		*known = (struct pi_jfr_known_frame){ bytes, id };
	return id;
}

/* Returns its place in `frames`, or 0 when memory is out. */
static size_t convert_stack(struct pi_jfr_constants *constants, const struct pi_jfr_object *event)
{
	struct pi_jfr_object stack = pi_jfr_member(constants->chunk, event, PI_JFR_F_STACK);
	struct pi_builder *builder = constants->builder;
	uint8_t status = pi_jfr_number(&stack, PI_JFR_F_FLAG) || !stack.class ? PI_STACK_TRUNCATED
									      : PI_STACK_WHOLE;
	const struct pi_jfr_class *class;
	struct pi_cursor elements;
	uint32_t id = 0;

	if (!constants->known_frames &&
	    !(constants->known_frames =
		      calloc(1 << KNOWN_FRAME_BITS, sizeof(*constants->known_frames))))
		return 0;
	builder->stack.count = 0;
	for (uint64_t left = PI_MIN(
		     pi_jfr_array(constants->chunk, &stack, PI_JFR_F_FRAMES, &class, &elements),
		     PI_MAX_DEPTH - 1);
	     left > 0 && !elements.failed; left--)
		if ((id = next_frame(constants, class, &elements))
			    ? !pi_vector_push(&builder->stack, id)
			    : !elements.failed)
			return 0;

	/* Our own export has the mark as the first frame. */
	const char *root = pi_names_string(
		builder->names,
		pi_names_function(builder->names, pi_names_frame(builder->names, id)->function)
			->name);
	if (pi_marker_status(root, strlen(root))) {
		status = pi_marker_status(root, strlen(root));
		builder->stack.count--;
	}
	pi_builder_reverse(builder);

	size_t place = PI_MAX(constants->frames.count, 1);
	if (!pi_vector_extend(&constants->frames, place + 2 + builder->stack.count))
		return 0;
	constants->frames.items[place] = status;
	constants->frames.items[place + 1] = (uint32_t)builder->stack.count;
	for (size_t i = 0; i < builder->stack.count; i++)
		constants->frames.items[place + 2 + i] = builder->stack.items[i];
	return place;
}

bool pi_jfr_take_stack(struct pi_jfr_constants *constants, const struct pi_jfr_object *event,
		       uint8_t *status)
{
	struct pi_map_slot *slot = slot_of(&constants->stacks, event, PI_JFR_F_STACK);
	struct pi_builder *builder = constants->builder;
	size_t place = slot && slot->number ? slot->number : convert_stack(constants, event);

	if (slot)
		slot->number = place;

	const uint32_t *stack = place ? constants->frames.items + place : NULL;
	if (!stack || !pi_vector_reserve(&builder->stack, (size_t)stack[1] + 1))
		return false;
	*status = (uint8_t)stack[0];
	builder->stack.count = stack[1];
	memcpy(builder->stack.items, stack + 2, stack[1] * sizeof(*stack));
	return true;
}

void pi_jfr_constants_clear(struct pi_jfr_constants *constants)
{
	pi_map_clear(&constants->threads);
	pi_map_clear(&constants->classes);
	pi_map_clear(&constants->methods);
	pi_map_clear(&constants->frame_types);
	pi_map_clear(&constants->stacks);
	free(constants->frames.items);
	free(constants->known_frames);
	pi_buffer_clear(&constants->text);
	pi_buffer_clear(&constants->name);
	*constants = (struct pi_jfr_constants){ .chunk = constants->chunk,
						.builder = constants->builder };
}
