/* Generated code, from recordings with known contents. */
#include "../format/recording.h"

#include <elf.h>

#include "read/views/annotate/annotation.h"

/* mov eax, 1; add rax, rbx; ret */
static const uint8_t first[] = { 0xb8, 1, 0, 0, 0, 0x48, 0x01, 0xd8, 0xc3 };
/* imul rax, rbx; jmp to the imul */
static const uint8_t second[] = { 0x48, 0x0f, 0xaf, 0xc3, 0xeb, 0xfa };

static uint32_t method(struct recording *recording, const char *name, struct pi_frame frame)
{
	struct pi_names *names = recording->names;
	struct pi_function function = { .kind = PI_FUNCTION_JAVA,
					.owner = pi_names_add_string(names, "Cart", 4),
					.name = pi_names_add_string(names, name, strlen(name)) };

	frame.function = pi_names_add_function(names, function);
	return pi_names_add_frame(names, frame);
}

/* In Cart.total at `line`, or if `inner_line` is set in Cart.price, which is inlined there. */
static void add_ticks(struct recording *recording, uint32_t line, uint32_t inner_line,
		      struct pi_sample_record sample)
{
	uint8_t tier = sample.code ? PI_TIER_C2 : PI_TIER_INTERPRETER;
	uint32_t frames[] = {
		method(recording, "main", (struct pi_frame){ .tier = PI_TIER_INTERPRETER }),
		method(recording, "total", (struct pi_frame){ .position = line, .tier = tier }),
		method(recording, "price",
		       (struct pi_frame){ .position = inner_line, .tier = tier, .inlined = true }),
	};

	sample.frames = frames;
	sample.depth = inner_line ? 3 : 2;
	add_sample(recording, 1, sample);
}

static struct pi_sample_record in_code(uint32_t code, uint32_t offset, uint32_t weight)
{
	return (struct pi_sample_record){ .code = code, .offset = offset, .weight = weight };
}

static void add_code(struct recording *recording, uint32_t number, uint32_t machine,
		     const uint8_t *bytes, uint32_t size)
{
	add(recording, (struct pi_record){ .type = PI_RECORD_CODE,
					   .pid = TEST_PID,
					   .code = { number, machine, 0x1000, { bytes, size } } });
}

/* Two compilations had one address; a third was not kept. */
static int record_compilations(void)
{
	struct recording recording = begin_recording();

	add_ticks(&recording, 20, 0, in_code(0, 0, 4));
	add_ticks(&recording, 20, 0, in_code(1, 0, 10));
	add_ticks(&recording, 21, 5, in_code(1, 5, 20));
	pi_writer_switch_names(recording.writer, recording.names);
	add_code(&recording, 1, EM_X86_64, first, sizeof(first));
	add_ticks(&recording, 21, 5, in_code(1, 5, 30));
	add_code(&recording, 2, EM_X86_64, second, sizeof(second));
	add_ticks(&recording, 21, 6, in_code(2, 4, 30));
	add_ticks(&recording, 22, 0, in_code(3, 0x40, 6));
	return end_recording(&recording);
}

/* Closes `fd`. Each run of spaces becomes one, and none begins a line. */
static const char *annotate(int fd, const char *name, size_t limit)
{
	static char text[1 << 16];
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	struct pi_annotation annotation = { .scan = scan };
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct pi_err err;
	char *to = text + 1;

	assert_int_equal(pi_annotation_build(&annotation, name, &err), 0);
	assert_int_equal(pi_print_annotation(out, &annotation, limit, &err), 0);
	pi_annotation_clear(&annotation);
	fclose(out);
	close(fd);
	for (const char *from = to; *from; from++)
		if (*from != ' ' || (to[-1] != ' ' && to[-1] != '\n'))
			*to++ = *from;
	*to = '\0';
	return text;
}

static void assert_has(const char *text, const char *expected)
{
	if (!strstr(text, expected))
		fail_msg("'%s' is not in:\n%s", expected, text);
}

static void ticks_go_to_lines_and_to_each_compilations_instructions(void **state)
{
	const char *text = annotate(record_compilations(), "total", 0);

	assert_has(text, "Cart.total has 100 ticks");
	assert_has(text, "80.00% 80 Cart.total:21\n50.00% 50 Cart.price:5\n30.00% 30 Cart.price:6\n"
			 "14.00% 14 Cart.total:20\n6.00% 6 Cart.total:22\n");
	assert_has(text, "10.00% 10 1000 mov eax, 0x1 Cart.total:20\n"
			 "50.00% 50 1005 add rax, rbx Cart.price:5\n1008 ret\n");
	assert_has(text, "1000 imul rax, rbx\n30.00% 30 1004 jmp 0x1000 Cart.price:6\n");
	assert_has(text, "6 ticks (6.00%)\nNo code: the recording lacks it");
	assert_has(text, "6.00% 6 +40 ? Cart.total:22\n");
	assert_has(text, "[interpreter]: 4 ticks (4.00%)\nNo instructions: interpreted code");
}

static void an_inlined_method_has_only_its_own_ticks(void **state)
{
	const char *text = annotate(record_compilations(), "price", 0);

	assert_has(text, "Cart.price has 80 ticks in its own code, 80.00% of the samples");
	assert_has(text, "Inlined in Cart.total [c2] of process 100: 50 ticks");
	assert_has(text, "\n1000 mov eax, 0x1\n62.50% 50 1005 add");
	assert_has(annotate(record_compilations(), "main", 0), "has no ticks in its own code");
}

static void a_limit_keeps_the_largest_and_counts_the_rest(void **state)
{
	static uint8_t nops[300];
	struct recording recording = begin_recording();

	add_code(&recording, 1, EM_X86_64, memset(nops, 0x90, sizeof(nops)), sizeof(nops));
	add_ticks(&recording, 1, 0, in_code(1, 0x10, 1));
	add_ticks(&recording, 2, 0, in_code(1, 0x80, 97));
	add_ticks(&recording, 3, 0, in_code(2, 0x10, 2));

	const char *text = annotate(end_recording(&recording), "total", 1);
	assert_has(text, "97.00% 97 Cart.total:2\n3.00% 3 ... 2 more lines\n");
	assert_has(text, "1.00% 1 ... 122 more instructions\n107a nop\n");
	assert_has(text, "1083 nop\n... 168 more instructions\n\n2.00% 2 ... in 1 more copy");
}

static void decoding_begins_anew_at_each_tick(void **state)
{
	struct recording recording = begin_recording();

	add_code(&recording, 1, EM_X86_64, first, sizeof(first));
	add_ticks(&recording, 1, 0, in_code(1, 6, 1));
	add_ticks(&recording, 2, 0, in_code(1, UINT32_MAX, 1));
	assert_has(annotate(end_recording(&recording), "total", 0),
		   "1005 .byte 0x48\n50.00% 1 1006 add eax, ebx Cart.total:1\n1008 ret\n"
		   "50.00% 1 100000fff ? Cart.total:2\n");
}

static void code_for_another_cpu_shows_as_numbers(void **state)
{
	struct recording recording = begin_recording();

	add_code(&recording, 1, EM_AARCH64, first, sizeof(first));
	add_ticks(&recording, 1, 0, in_code(1, 4, 1));

	const char *text = annotate(end_recording(&recording), "total", 0);
	assert_has(text, "Only x86-64 code is disassembled");
	assert_has(text, "1000 .inst 0x000001b8\n100.00% 1 1004 .inst 0xd8014800");
}

static void joined_recordings_keep_their_own_code(void **state)
{
	struct recording recording = begin_recording();

	add_code(&recording, 1, EM_X86_64, first, sizeof(first));
	add_ticks(&recording, 1, 0, in_code(1, 0, 3));
	add(&recording, (struct pi_record){ .type = PI_RECORD_END });
	add(&recording, (struct pi_record){ .type = PI_RECORD_SESSION });
	add_code(&recording, 1, EM_X86_64, second, sizeof(second));
	add_ticks(&recording, 1, 0, in_code(1, 0, 1));

	const char *text = annotate(end_recording(&recording), "total", 0);
	assert_has(text, "75.00% 3 1000 mov");
	assert_has(text, "25.00% 1 1000 imul");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ticks_go_to_lines_and_to_each_compilations_instructions),
		cmocka_unit_test(an_inlined_method_has_only_its_own_ticks),
		cmocka_unit_test(a_limit_keeps_the_largest_and_counts_the_rest),
		cmocka_unit_test(decoding_begins_anew_at_each_tick),
		cmocka_unit_test(code_for_another_cpu_shows_as_numbers),
		cmocka_unit_test(joined_recordings_keep_their_own_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
