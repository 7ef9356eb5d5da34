#include "unwind/hotspot/threads.h"

#include <errno.h>
#include <iconv.h>

#include "base/clock.h"
#include "unwind/hotspot/flags.h"

#define MOST_THREADS 100000
/* Listing takes at most this part of our time. */
#define REST_FOR_EACH_NS 100

#define FIRST_WITH_HANDLES 16
#define FIRST_WITH_UNALIGNED_ARRAYS 23

void pi_java_threads_find(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias)
{
	struct pi_java_threads *threads = &jvm->threads;

	threads->name_variable =
		pi_hotspot_variable(libjvm, bias, "_ZN16java_lang_Thread12_name_offsetE");
	threads->value_variable =
		pi_hotspot_variable(libjvm, bias, "_ZN16java_lang_String13_value_offsetE")
			?: pi_hotspot_variable(libjvm, bias,
					       "_ZN16java_lang_String12value_offsetE");
	if (jvm->version > 8)
		threads->coder_variable =
			pi_hotspot_variable(libjvm, bias, "_ZN16java_lang_String13_coder_offsetE")
				?: pi_hotspot_variable(libjvm, bias,
						       "_ZN16java_lang_String12coder_offsetE");
}

static void describe_objects(struct pi_hotspot *jvm)
{
	struct pi_java_threads *threads = &jvm->threads;

	threads->array_length = pi_hotspot_flag(jvm, "UseCompactObjectHeaders", false)	   ? 8
				: pi_hotspot_flag(jvm, "UseCompressedClassPointers", true) ? 12
											   : 16;
	threads->array_base = threads->array_length + 4;
	if (jvm->version < FIRST_WITH_UNALIGNED_ARRAYS)
		threads->array_base = PI_ALIGN_UP(threads->array_base, 8);
	threads->form = pi_hotspot_reference_form(jvm);
}

static uint32_t tid_of(struct pi_hotspot *jvm, uint64_t thread)
{
	uint64_t os_thread = pi_memory_word(jvm->memory, thread + jvm->layout.os_thread);

	return (uint32_t)pi_memory_number(jvm->memory, os_thread + jvm->layout.os_thread_id, 4);
}

static void add_thread(struct pi_hotspot *jvm, uint64_t thread)
{
	uint32_t tid = tid_of(jvm, thread);
	struct pi_map_slot *slot = tid ? pi_map_put(&jvm->threads.by_tid, tid) : NULL;

	if (slot)
		slot->number = thread;
}

static void list_threads(struct pi_hotspot *jvm)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_memory *memory = jvm->memory;
	uint64_t cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pi_map_clear(&jvm->threads.by_tid);
	if (layout->thread_list != PI_ABSENT) {
		uint64_t list = pi_memory_word(memory, layout->thread_list);
		uint64_t count = pi_memory_number(memory, list + layout->list_length, 4);
		uint64_t items = pi_memory_word(memory, list + layout->list_threads);

		for (uint64_t i = 0; i < PI_MIN(count, MOST_THREADS); i++)
			add_thread(jvm, pi_memory_word(memory, items + i * sizeof(uint64_t)));
	} else {
		for (uint64_t thread = pi_memory_word(memory, layout->first_thread), i = 0;
		     thread && i < MOST_THREADS;
		     thread = pi_memory_word(memory, thread + layout->next_thread), i++)
			add_thread(jvm, thread);
	}
	jvm->threads.next_listing_ns =
		pi_now() + (pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_FOR_EACH_NS;
}

static uint64_t find_thread(struct pi_hotspot *jvm, uint32_t tid)
{
	struct pi_java_threads *threads = &jvm->threads;

	if (!pi_map_find(&threads->by_tid, tid) && pi_now() >= threads->next_listing_ns)
		list_threads(jvm);

	/* Another thread may have the memory of one that has ended. */
	const struct pi_map_slot *slot = pi_map_find(&threads->by_tid, tid);
	return slot && tid_of(jvm, slot->number) == tid ? slot->number : 0;
}

static uint64_t wide_reference(struct pi_hotspot *jvm, uint64_t address)
{
	uint64_t raw = pi_memory_word(jvm->memory, address);

	return jvm->threads.form == PI_REFERENCE_SHIFTED ? pi_unshift_reference(raw) : raw;
}

static uint64_t field_of(struct pi_hotspot *jvm, uint64_t object, uint64_t offset_variable)
{
	struct pi_memory *memory = jvm->memory;
	uint64_t address = object + pi_memory_number(memory, offset_variable, 4);

	if (jvm->threads.form != PI_REFERENCE_NARROW)
		return wide_reference(jvm, address);

	uint64_t raw = pi_memory_number(memory, address, 4);
	return raw ? pi_memory_word(memory, jvm->layout.narrow_base) +
			       (raw << pi_memory_number(memory, jvm->layout.narrow_shift, 4) % 32)
		   : 0;
}

static bool read_string(struct pi_hotspot *jvm, uint64_t string, char name[PI_JAVA_NAME_SIZE])
{
	const struct pi_java_threads *threads = &jvm->threads;
	struct pi_memory *memory = jvm->memory;
	uint64_t array = field_of(jvm, string, threads->value_variable);
	uint64_t size = pi_memory_number(memory, array + threads->array_length, 4);
	bool is_utf16 =
		!threads->coder_variable ||
		pi_memory_number(memory,
				 string + pi_memory_number(memory, threads->coder_variable, 4), 1);
	size_t length =
		PI_MIN(is_utf16 && threads->coder_variable ? size / 2 : size, PI_JAVA_NAME_SIZE);
	uint16_t units[PI_JAVA_NAME_SIZE];
	char *from = (char *)units, *to = name;
	size_t left = length * sizeof(*units), room = PI_JAVA_NAME_SIZE - 1;

	if (length == 0 ||
	    !pi_memory_read(memory, array + threads->array_base, units, is_utf16 ? left : length))
		return false;
	for (size_t i = length; !is_utf16 && i-- > 0;)
		units[i] = (uint8_t)from[i];

	/* Unlike UTF-16, glibc has this built in, so it works in the barest container. */
	iconv_t converter = iconv_open("UTF-8", "UCS-2LE");
	if (converter == (iconv_t)-1)
		return false;
	/* A name that is too long ends where the room does. */
	bool is_text = iconv(converter, &from, &left, &to, &room) != (size_t)-1 || errno == E2BIG;
	iconv_close(converter);
	*to = '\0';
	return is_text && strlen(name) == (size_t)(to - name);
}

bool pi_java_thread_name(struct pi_hotspot *jvm, uint32_t tid, char name[PI_JAVA_NAME_SIZE])
{
	const struct pi_java_threads *threads = &jvm->threads;
	uint64_t thread =
		threads->name_variable && threads->value_variable ? find_thread(jvm, tid) : 0;

	if (!thread)
		return false;
	if (!threads->array_base)
		describe_objects(jvm);

	uint64_t place = thread + jvm->layout.thread_object;
	uint64_t object = wide_reference(jvm, jvm->version >= FIRST_WITH_HANDLES
						      ? pi_memory_word(jvm->memory, place)
						      : place);
	return object && read_string(jvm, field_of(jvm, object, threads->name_variable), name);
}
