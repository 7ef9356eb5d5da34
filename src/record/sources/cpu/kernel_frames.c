#include "record/sources/cpu/kernel_frames.h"

#include "unwind/symbols/kernel_symbols.h"

/* On aarch64 no one function stands for delivering a signal, but these two together do. */
#define INTERRUPT_BIT (UINT64_C(1) << 32)
#define RESUME_BIT (UINT64_C(1) << 33)
#define SIGNAL_BITS (INTERRUPT_BIT | RESUME_BIT)

void pi_kernel_frames_open(struct pi_kernel_frames *kernel)
{
	kernel->symbols = pi_kernel_symbols_new();
	/* After a boot the first look-up is slow, and would delay a round while JIT names
	 * expire. */
	if (kernel->symbols)
		pi_kernel_symbols_find(kernel->symbols, 0);
}

void pi_kernel_frames_release(struct pi_kernel_frames *kernel)
{
	pi_kernel_symbols_free(kernel->symbols);
	pi_map_clear(&kernel->frames);
}

static uint64_t signal_bits(const char *name)
{
	static const char *const parts[] = { "do_signal", "sys_rt_sigreturn", "sysvec_irq_work" };

	for (size_t i = 0; i < PI_COUNT(parts); i++)
		if (strstr(name, parts[i]))
			return SIGNAL_BITS;
	if (strcmp(name, "el0_interrupt") == 0)
		return INTERRUPT_BIT;
	return strcmp(name, "do_notify_resume") == 0 ? RESUME_BIT : 0;
}

uint32_t pi_kernel_frame_named(struct pi_names *names, const char *name, size_t length)
{
	struct pi_function function = { .kind = PI_FUNCTION_KERNEL,
					.name = pi_names_add_string(names, name, length) };

	return pi_names_add_frame(
		names, (struct pi_frame){ .function = pi_names_add_function(names, function) });
}

/* Returns the frame, with those of SIGNAL_BITS that apply, or 0 when memory is out. */
static uint64_t symbolize(struct pi_kernel_frames *kernel, struct pi_names *names, uint64_t address)
{
	/* No address goes into the file: it would give away where the kernel lies. */
	const char *name =
		kernel->symbols ? pi_kernel_symbols_find(kernel->symbols, address) : NULL;
	name = name ? name : "[kernel]";

	uint32_t frame = pi_kernel_frame_named(names, name, strlen(name));
	return frame ? frame | signal_bits(name) : 0;
}

bool pi_kernel_frames_add(struct pi_kernel_frames *kernel, struct pi_names *names,
			  const uint64_t *pcs, size_t depth, pi_frame_list *frames)
{
	uint64_t all = 0;

	for (size_t i = 0; i < depth; i++) {
		uint64_t address = pcs[i] - (i > 0);
		struct pi_map_slot *slot = pi_map_put(&kernel->frames, address);
		if (slot && !slot->number)
			slot->number = symbolize(kernel, names, address);
		if (!slot || !slot->number || !pi_vector_push(frames, (uint32_t)slot->number))
			break;
		all |= slot->number;
	}
	return (all & SIGNAL_BITS) == SIGNAL_BITS;
}

bool pi_frames_in_handler(const struct pi_names *names, const pi_frame_list *frames)
{
	for (size_t i = 0; i < frames->count; i++) {
		const struct pi_function *function =
			pi_names_function(names, pi_names_frame(names, frames->items[i])->function);
		if (function->kind == PI_FUNCTION_JAVA)
			break;
		/* The library is matched under any of its names, and that of a copy. */
		if (function->module &&
		    strstr(pi_names_string(names, pi_names_module(names, function->module)->path),
			   "/libpinspect"))
			return true;
	}
	return false;
}
