/* Rules against readelf's tables, and on random input. cfi_walk_test.c has real stacks. */
#include <inttypes.h>

#include "elf_files.h"
#include "unwind/dwarf/cfi.h"

#define BIT(number) (UINT64_C(1) << (number))
#define ALL_REGS (BIT(PI_REGS) - 1)
#define STACK_ADDRESS UINT64_C(0x10000000)

/* Each word holds its own address, so a restored register tells where it was found. */
static uint64_t words[1 << 18];

static struct pi_stack mirror_stack(void)
{
	if (words[0] != STACK_ADDRESS)
		for (size_t i = 0; i < PI_COUNT(words); i++)
			words[i] = STACK_ADDRESS + i * sizeof(*words);
	return (struct pi_stack){ .pieces = { { STACK_ADDRESS, sizeof(words),
						(const uint8_t *)words } } };
}

static struct pi_regs distinct_regs(void)
{
	struct pi_regs regs = { .known = ALL_REGS };

	for (int i = 0; i < PI_REGS; i++)
		regs.r[i] = STACK_ADDRESS + (uint64_t)(i + 1) * 4096;
	return regs;
}

/* By readelf's name for it; -1 if we do not follow it. */
static int register_number(const char *name)
{
	static const char *const x86_64[] = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi" };

	for (int i = 0; i < (int)PI_COUNT(x86_64); i++)
		if (strcmp(name, x86_64[i]) == 0)
			return i;
	if (strcmp(name, "ra") == 0)
		return PI_PC;
	if (strcmp(name, "rbp") == 0)
		return PI_FP;
	if (strcmp(name, "rsp") == 0 || strcmp(name, "sp") == 0)
		return PI_SP;
	return strchr("rx", name[0]) && atoi(name + 1) < PI_PC ? atoi(name + 1) : -1;
}

struct table {
	struct pi_elf *elf;
	struct pi_arena arena;
	uint64_t start, end;
	int columns[64];
	size_t column_count;
};

/* A row is as "00001234 rsp+16 c-16 c-8": an address, the CFA, and a cell for each column. */
static bool check_row(struct table *table, char *row)
{
	uint64_t address = strtoull(strtok(row, " "), NULL, 16);
	char *base = strtok(NULL, " ");
	char *sign = strpbrk(base, "+-");
	struct pi_stack stack = mirror_stack();
	struct pi_regs regs = distinct_regs();
	struct pi_cfi_range range;

	if (address >= table->end)
		return false;

	const struct pi_cfi_rule *rule = pi_cfi_find(table->elf, address, &table->arena, &range);
	assert_non_null(rule);
	assert_int_equal(range.start, table->start);
	assert_int_equal(range.end, table->end);
	if (!sign)
		return false;

	uint64_t cfa = (uint64_t)atol(sign);
	*sign = '\0';
	cfa += regs.r[register_number(base)];
	enum pi_step result = pi_cfi_step(rule, &stack, &regs);
	if (result == PI_STEP_END || cfa % sizeof(*words) != 0)
		return false;
	assert_int_equal(result, PI_STEP_OK);

	uint64_t sp = cfa;
	for (size_t i = 0; i < table->column_count; i++) {
		const char *cell = strtok(NULL, " \n");
		int number = table->columns[i];
		if (number >= 0 && cell[0] == 'c') {
			assert_true(regs.known & BIT(number));
			assert_int_equal(regs.r[number], cfa + (uint64_t)atol(cell + 1));
		} else if (number >= 0 && cell[0] == 'r') {
			assert_int_equal(regs.r[number], distinct_regs().r[atoi(cell + 1)]);
		}
		if (number == PI_SP && cell[0] != 'u')
			sp = regs.r[PI_SP];
	}
	assert_int_equal(regs.r[PI_SP], sp);
	return true;
}

static void read_columns(struct table *table, char *heading)
{
	table->column_count = 0;
	strtok(heading, " ");
	for (const char *name; (name = strtok(NULL, " \n"));)
		table->columns[table->column_count++] = register_number(name);
}

/* Checks one file by the tables of another, or the same. Gives the rows that it compared. */
static int check_against_readelf(const char *path, const char *tables_path)
{
	struct table table = { .elf = open_elf(path) };
	char line[1024];
	int rows = 0;

	shell("readelf -wFN %s | sed 's/ ([a-z0-9]*)//g' >tables", tables_path);
	FILE *file = fopen("tables", "r");
	while (fgets(line, sizeof(line), file)) {
		if (strstr(line, " CIE"))
			table.end = 0;
		else if (strstr(line, " FDE "))
			sscanf(strstr(line, "pc="), "pc=%" SCNx64 "..%" SCNx64, &table.start,
			       &table.end);
		else if (strstr(line, " LOC "))
			read_columns(&table, strstr(line, "CFA"));
		else if (strspn(line, "0123456789abcdef") == 16)
			rows += check_row(&table, line);
	}
	fclose(file);
	pi_arena_clear(&table.arena);
	pi_elf_free(table.elf);
	return rows;
}

static void rules_of_libc_agree_with_readelf(void **state)
{
	(void)state;
	assert_true(check_against_readelf(libc_path(), libc_path()) > 5000);
}

static void rules_need_no_search_table(void **state)
{
	(void)state;
	build_sample("-static -Wl,--no-eh-frame-hdr");
	assert_true(check_against_readelf("sample", "sample") > 1000);
}

static void rules_need_no_section_headers(void **state)
{
	(void)state;
	build_sample("-shared");
	shell("cp sample bare");
	drop_section_headers("bare");
	assert_true(check_against_readelf("bare", "sample") > 5);
}

static void debug_frame_is_the_fallback(void **state)
{
	struct pi_arena arena = { 0 };
	struct pi_cfi_range range;

	(void)state;
	build_sample("-shared -g -fno-asynchronous-unwind-tables -fno-unwind-tables");
	shell("readelf -S sample | grep -q debug_frame");
	assert_true(check_against_readelf("sample", "sample") > 5);
	shell("objcopy --strip-all --add-gnu-debuglink=sample sample stripped");
	assert_true(check_against_readelf("stripped", "sample") > 5);

	shell("objcopy --compress-debug-sections sample && readelf -SW sample | grep -q 'frame.* C "
	      "'");
	struct pi_elf *elf = open_elf("sample");
	assert_null(pi_cfi_find(elf, address_of(elf, "main"), &arena, &range));
	pi_elf_free(elf);
}

#define FRAME ".cfi_return_column RA; .cfi_def_cfa SP, 32; .cfi_offset RA, -8; "

/* Steps out of a function with these directives, which may name FP, SP and RA. */
static enum pi_step step_by(const char *directives, const struct pi_stack *stack,
			    struct pi_regs *regs)
{
	struct pi_arena arena = { 0 };
	struct pi_cfi_range range;
	char source[1024];

	snprintf(source, sizeof(source), "f: .cfi_startproc simple; %s; nop; .cfi_endproc\n",
		 directives);
	put_text("f.S", "w", source);
	shell("cc -shared -nostdlib -DFP=%d -DSP=%d -DRA=%d -o f f.S", PI_FP, PI_SP, PI_PC);

	struct pi_elf *elf = open_elf("f");
	const struct pi_cfi_rule *rule = pi_cfi_find(elf, address_of(elf, "f"), &arena, &range);
	pi_elf_free(elf);
	assert_non_null(rule);
	enum pi_step result = pi_cfi_step(rule, stack, regs);
	pi_arena_clear(&arena);
	return result;
}

static void only_preserved_registers_stay_known(void **state)
{
	struct pi_stack stack = mirror_stack();
	struct pi_regs regs = distinct_regs();

	(void)state;
	assert_int_equal(step_by(FRAME ".cfi_same_value 1", &stack, &regs), PI_STEP_OK);
	assert_int_equal(regs.known & (BIT(0) | BIT(1) | BIT(PI_FP)), BIT(1) | BIT(PI_FP));
	assert_int_equal(step_by(FRAME ".cfi_undefined FP", &stack, &regs), PI_STEP_OK);
	assert_false(regs.known & BIT(PI_FP));
	assert_int_equal(step_by(FRAME ".cfi_def_cfa FP, 16", &stack, &regs), PI_STEP_FAILED);
	assert_int_equal(step_by(FRAME ".cfi_undefined RA", &stack, &regs), PI_STEP_END);
}

static void return_address_may_be_in_a_link_register(void **state)
{
	const char *leaf = ".cfi_return_column 2; .cfi_def_cfa SP, 0";
	struct pi_stack stack = mirror_stack();
	struct pi_regs regs = distinct_regs();

	(void)state;
	assert_int_equal(step_by(leaf, &stack, &regs), PI_STEP_OK);
	assert_int_equal(regs.r[PI_PC], distinct_regs().r[2]);
	assert_int_equal(step_by(leaf, &stack, &regs), PI_STEP_FAILED);
}

static void only_the_return_address_must_be_in_the_copy(void **state)
{
	struct pi_regs regs = distinct_regs();
	struct pi_stack stack = { .pieces = {
					  { regs.r[PI_SP], 32, mirror_stack().pieces[0].bytes } } };

	(void)state;
	/* Below the stack pointer, as after a pop. */
	assert_int_equal(step_by(FRAME ".cfi_offset FP, -40", &stack, &regs), PI_STEP_OK);
	assert_true(regs.known & BIT(PI_FP));
	assert_int_equal(regs.r[PI_FP], distinct_regs().r[PI_FP]);
	regs = distinct_regs();
	assert_int_equal(step_by(FRAME ".cfi_offset FP, 8", &stack, &regs), PI_STEP_OK);
	assert_false(regs.known & BIT(PI_FP));
	assert_int_equal(step_by(FRAME, &stack, &regs), PI_STEP_NO_STACK);
}

static void frame_may_be_in_the_second_piece(void **state)
{
	struct pi_stack stack = { .pieces[1] = mirror_stack().pieces[0] };
	struct pi_regs regs = distinct_regs();

	(void)state;
	assert_int_equal(step_by(FRAME, &stack, &regs), PI_STEP_OK);
	assert_int_equal(regs.r[PI_PC], distinct_regs().r[PI_SP] + 24);
}

/* Near the stack, mostly, so that steps get somewhere. */
static uint64_t random_word(void)
{
	return next_random() % 8 ? STACK_ADDRESS - 64 + next_random() % 1200 : next_random();
}

static void step_at_random(struct pi_elf *elf, uint64_t address, int *outcomes)
{
	uint64_t contents[128];
	struct pi_stack stack = { .pieces = { { STACK_ADDRESS, next_random() % sizeof(contents),
						(const uint8_t *)contents } } };
	struct pi_regs regs = { .known = (next_random() | next_random()) & ALL_REGS };
	struct pi_arena arena = { 0 };
	struct pi_cfi_range range;
	const struct pi_cfi_rule *rule = pi_cfi_find(elf, address, &arena, &range);

	if (!rule)
		return;
	for (size_t i = 0; i < PI_COUNT(contents); i++)
		contents[i] = random_word();
	for (int i = 0; i < PI_REGS; i++)
		regs.r[i] = random_word();
	assert_in_range(address, range.start, range.end - 1);
	enum pi_step result = pi_cfi_step(rule, &stack, &regs);
	assert_in_range(result, PI_STEP_OK, PI_STEP_FAILED);
	assert_int_equal(regs.known & ~ALL_REGS, 0);
	outcomes[result]++;
	pi_arena_clear(&arena);
}

static void random_registers_and_stacks_always_return(void **state)
{
	struct pi_elf *elf = open_elf(libc_path());
	int outcomes[PI_STEP_FAILED + 1] = { 0 };

	(void)state;
	for (int i = 0; i < 50000; i++)
		step_at_random(elf, next_random() % (2 << 20), outcomes);
	assert_true(outcomes[PI_STEP_OK] > 1000);
	assert_true(outcomes[PI_STEP_NO_STACK] > 1000);
	assert_true(outcomes[PI_STEP_FAILED] > 1000);
	pi_elf_free(elf);
}

static void damaged_files_always_return(void **state)
{
	static uint8_t image[128 << 10];
	int outcomes[PI_STEP_FAILED + 1] = { 0 };
	struct pi_symbol symbol;
	struct pi_err err;

	(void)state;
	build_sample("-shared -Wl,-z,max-page-size=4096");
	struct pi_elf *elf = open_elf("sample");
	uint64_t last = address_of(elf, "main") + 64;
	pi_elf_free(elf);

	PI_CLEANUP(pi_close) int fd = open("sample", O_RDONLY);
	for (int round = 0; round < 1000; round++) {
		size_t size = (size_t)pread(fd, image, sizeof(image), 0);
		for (int i = 0; i < 60; i++)
			image[next_random() % size] = (uint8_t)next_random();
		if (pi_elf_open_image(image, round % 8 ? size : next_random() % size, &elf, &err))
			continue;
		for (uint64_t address = last - 4800; address < last; address += 29) {
			if (pi_elf_function_at(elf, address, &symbol))
				assert_true(address - symbol.address < symbol.size);
			step_at_random(elf, address, outcomes);
		}
		pi_elf_free(elf);
	}
	assert_true(outcomes[PI_STEP_OK] > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(rules_of_libc_agree_with_readelf),
		scratch_test(rules_need_no_search_table),
		scratch_test(rules_need_no_section_headers),
		scratch_test(debug_frame_is_the_fallback),
		scratch_test(only_preserved_registers_stay_known),
		scratch_test(return_address_may_be_in_a_link_register),
		scratch_test(only_the_return_address_must_be_in_the_copy),
		scratch_test(frame_may_be_in_the_second_piece),
		cmocka_unit_test(random_registers_and_stacks_always_return),
		scratch_test(damaged_files_always_return),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
