#include <fcntl.h>
#include <inttypes.h>

#include "../scratch.h"
#include "unwind/symbols/kernel_symbols.h"

#define CORE UINT64_C(0xffffffff81000000)
#define LOADED UINT64_C(0xffffffffc0000000)

static const char list[] = "0000000000000000 A fixed_percpu_data\n"
			   "ffffffff81000000 T first\n"
			   "ffffffff81000000 T _stext\n"
			   "ffffffff810000f0 t __pfx_second\n"
			   "ffffffff81000100 t second\n"
			   "ffffffff81000200 T _etext\n"
			   "ffffffff82000000 D data\n"
			   "ffffffffc0002000 t module_last\t[one]\n"
			   "ffffffffc0000000 t module_first\t[one]\n"
			   "ffffffffc0008000 d module_data\t[two]\n"
			   "ffffffffc0100000 t bpf_prog_1\t[bpf]\n";

static void make_kernel(void)
{
	setenv("PINSPECT_DIR", "runtime", true);
	put_text("list", "w", list);
	put_text("boot", "w", "one\n");
}

static void check(uint64_t address, const char *expected)
{
	struct pi_kernel_symbols *symbols = pi_kernel_symbols_new_from("list", "boot");

	assert_non_null(symbols);
	const char *name = pi_kernel_symbols_find(symbols, address);
	assert_string_equal(name ? name : "(none)", expected);
	pi_kernel_symbols_free(symbols);
}

static void only_functions_have_names(void **state)
{
	(void)state;
	make_kernel();
	check(CORE, "first");
	check(CORE + 0x1ff, "second");
	check(CORE - 1, "(none)");
	check(CORE + 0x200, "(none)");
	check(0x1000, "(none)");
	check(LOADED + 0x1fff, "module_first");
	check(LOADED + 0x2fff, "module_last");
	check(LOADED + 0x3000, "(none)");
	check(LOADED + 0x8000, "(none)");
	check(LOADED + 0x100010, "bpf_prog_1");
	check(UINT64_MAX, "(none)");
}

static void hidden_addresses_give_nothing(void **state)
{
	(void)state;
	make_kernel();
	check(CORE, "first");
	put_text("list", "w", "0000000000000000 T first\n");
	assert_null(pi_kernel_symbols_new_from("list", "boot"));
	assert_null(pi_kernel_symbols_new_from("missing", "boot"));
}

static void core_is_cached_until_the_next_boot(void **state)
{
	(void)state;
	make_kernel();
	check(CORE, "first");
	shell("sed -i s/first/changed/ list");
	check(CORE, "first");
	check(LOADED, "module_changed");
	put_text("boot", "w", "two\n");
	check(CORE, "changed");
}

static void modules_are_not_read_at_every_miss(void **state)
{
	(void)state;
	make_kernel();
	struct pi_kernel_symbols *symbols = pi_kernel_symbols_new_from("list", "boot");
	assert_null(pi_kernel_symbols_find(symbols, LOADED + 0x200000));
	put_text("list", "a", "ffffffffc0200000 t late\t[bpf]\n");
	assert_null(pi_kernel_symbols_find(symbols, LOADED + 0x200000));
	pi_kernel_symbols_free(symbols);
	check(LOADED + 0x200000, "late");
}

static void cache_is_optional(void **state)
{
	(void)state;
	make_kernel();
	put_text("runtime", "w", "not a folder");
	check(CORE, "first");
	shell("rm runtime && mkdir -m 700 runtime && mkfifo runtime/kernel-symbols");
	check(CORE, "first");
	shell("truncate -s -1 runtime/kernel-symbols");
	check(CORE + 0x100, "second");
	shell("rm -r boot runtime");
	check(CORE, "first");
	assert_int_equal(access("runtime", F_OK), -1);
}

static void damaged_cache_gives_names_from_within_it(void **state)
{
	(void)state;
	make_kernel();
	for (int round = 0; round < 300; round++) {
		unlink("runtime/kernel-symbols");
		check(CORE, "first");

		int fd = open("runtime/kernel-symbols", O_WRONLY);
		uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
		uint64_t noise = next_random();
		assert_int_equal(pwrite(fd, &noise, 4, (off_t)(next_random() % (size - 3))), 4);
		close(fd);

		struct pi_kernel_symbols *symbols = pi_kernel_symbols_new_from("list", "boot");
		const char *name = pi_kernel_symbols_find(symbols, CORE + next_random() % 0x200);
		assert_true(!name || strlen(name) < size);
		pi_kernel_symbols_free(symbols);
	}
}

static void running_kernel_names_its_scheduler(void **state)
{
	uint64_t address = 0;

	(void)state;
	setenv("PINSPECT_DIR", "runtime", true);
	FILE *line = popen("grep -m 1 ' T schedule$' /proc/kallsyms", "r");
	bool shown = fscanf(line, "%" SCNx64, &address) == 1 && address != 0;
	pclose(line);
	if (!shown)
		skip();
	for (int run = 0; run < 2; run++) {
		struct pi_kernel_symbols *symbols = pi_kernel_symbols_new();
		assert_string_equal(pi_kernel_symbols_find(symbols, address + 4), "schedule");
		pi_kernel_symbols_free(symbols);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(only_functions_have_names),
		scratch_test(hidden_addresses_give_nothing),
		scratch_test(core_is_cached_until_the_next_boot),
		scratch_test(modules_are_not_read_at_every_miss),
		scratch_test(cache_is_optional),
		scratch_test(damaged_cache_gives_names_from_within_it),
		scratch_test(running_kernel_names_its_scheduler),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
