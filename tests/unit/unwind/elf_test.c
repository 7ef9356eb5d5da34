#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>

#include "elf_files.h"

static const char *name_at(struct pi_elf *elf, uint64_t address)
{
	struct pi_symbol symbol;

	if (!pi_elf_function_at(elf, address, &symbol))
		return "(none)";
	assert_in_range(address, symbol.address, symbol.address + symbol.size - 1);
	return symbol.name;
}

static const char *name_near(struct pi_elf *elf, const char *symbol, uint64_t offset)
{
	return name_at(elf, address_of(elf, symbol) + offset);
}

/* The first word that a command prints, as a hex number. */
static uint64_t printed_number(const char *command)
{
	FILE *output = popen(command, "r");
	uint64_t number = 0;

	assert_int_equal(fscanf(output, "%" SCNx64, &number), 1);
	pclose(output);
	return number;
}

static bool has_plt_entry(struct pi_elf *elf, const char *name)
{
	uint64_t middle = address_of(elf, "main");

	for (uint64_t address = middle - 0x2000; address != middle + 0x2000; address += 4)
		if (strcmp(name_at(elf, address), name) == 0)
			return true;
	return false;
}

static void check_sample(const char *options)
{
	build_sample(options);
	struct pi_elf *elf = open_elf("sample");

	assert_int_equal(address_of(elf, "private_counter"),
			 printed_number("nm sample | grep ' private_counter$'"));
	assert_string_equal(name_near(elf, "private_function", 1), "private_function");
	assert_string_equal(name_near(elf, "local", 4), "public_name");
	assert_string_equal(name_near(elf, "choose", 0), "indirect");
	assert_string_equal(name_near(elf, "counter", 0), "(none)");
	assert_string_equal(name_near(elf, "outer", 63), "outer");
	assert_string_equal(name_near(elf, "outer", 64), "inner");
	assert_string_equal(name_near(elf, "outer", 4000), "outer");
	assert_string_equal(name_near(elf, "gap", 0), "(none)");
	assert_string_equal(name_near(elf, "described", 4), "described");
	assert_string_equal(name_near(elf, "undescribed", 4), "(none)");
	assert_string_equal(name_near(elf, "_init", 4), "_init");
	assert_true(has_plt_entry(elf, "indirect@plt"));
	assert_true(has_plt_entry(elf, "strlen@plt"));
	pi_elf_free(elf);
}

static void check_linker(const char *linker)
{
	static const char *const kinds[] = { "-pie", "-no-pie -Wl,-z,now", "-shared" };
	char options[128];

	if (!succeeds("command -v ld.%s >/dev/null", linker))
		skip();
	for (size_t i = 0; i < PI_COUNT(kinds); i++) {
		snprintf(options, sizeof(options), "-fuse-ld=%s %s", linker, kinds[i]);
		check_sample(options);

		struct pi_elf *elf = open_elf("sample");
		uint64_t page = ~(uint64_t)(getpagesize() - 1);
		uint64_t offset = printed_number("readelf -lW sample | awk '/R E/ { print $2 }'");
		uint64_t stated = printed_number("readelf -lW sample | awk '/R E/ { print $3 }'");
		uint64_t address = 0;
		assert_true(pi_elf_mapping_address(elf, offset & page, &address));
		assert_int_equal(address, stated & page);
		assert_false(pi_elf_mapping_address(elf, 1 << 30, &address));
		pi_elf_free(elf);
	}
}

static void reads_what_bfd_links(void **state)
{
	(void)state;
	check_linker("bfd");
	check_sample("-static");
}

static void reads_what_gold_links(void **state)
{
	(void)state;
	check_linker("gold");
}

static void reads_what_lld_links(void **state)
{
	(void)state;
	check_linker("lld");
}

static void check_plt_against_objdump(const char *path)
{
	struct pi_elf *elf = open_elf(path);
	uint64_t address;
	char name[256];
	int count = 0;

	shell("objdump -d -j .plt -j .plt.sec -j .plt.got %s | grep '<[a-zA-Z_0-9]*@plt>:' >list",
	      path);
	FILE *list = fopen("list", "r");
	for (; fscanf(list, "%" SCNx64 " <%255[^>]>:", &address, name) == 2; count++) {
		assert_string_equal(name_at(elf, address), name);
		assert_string_equal(name_at(elf, address + 7), name);
	}
	assert_true(count >= 2);
	fclose(list);
	pi_elf_free(elf);
}

static void plt_entries_agree_with_objdump(void **state)
{
	(void)state;
	check_plt_against_objdump(libc_path());
	build_sample("-pie");
	check_plt_against_objdump("sample");
	if (succeeds("ld --help | grep -q ibtplt")) {
		build_sample("-pie -Wl,-z,ibtplt");
		check_plt_against_objdump("sample");
	}
}

static void functions_of_libc_agree_with_nm(void **state)
{
	struct pi_elf *elf = open_elf(libc_path());
	struct pi_symbol symbol;
	uint64_t address;
	uint64_t size;
	char name[256];
	int count = 0;

	(void)state;
	shell("nm -DS %s | awk '$3 ~ /[TWi]/ && $4 ~ /@@/' >list", libc_path());
	FILE *list = fopen("list", "r");
	for (; fscanf(list, "%" SCNx64 "%" SCNx64 " %*c %255[^@]%*s", &address, &size, name) == 3;
	     count++) {
		assert_int_equal(address_of(elf, name), address);
		assert_true(pi_elf_function_at(elf, address, &symbol));
		assert_int_equal(symbol.address, address);
		assert_int_equal(symbol.size, size);
		assert_null(strchr(symbol.name, '@'));
	}
	assert_true(count > 1000);
	assert_string_equal(name_near(elf, "__read", 0), "read");
	assert_string_equal(name_near(elf, "__libc_free", 0), "free");
	fclose(list);
	pi_elf_free(elf);
}

static void only_whole_defined_names_are_found(void **state)
{
	static const char *const absent[] = { "", "name", "public", "puts", "no_such_symbol" };
	struct pi_symbol symbol;

	(void)state;
	build_sample("-shared");
	struct pi_elf *elf = open_elf("sample");
	for (size_t i = 0; i < PI_COUNT(absent); i++)
		assert_false(pi_elf_find_symbol(elf, absent[i], &symbol));
	/* Its name is the end of "private_counter". */
	assert_true(pi_elf_find_symbol(elf, "counter", &symbol));
	assert_int_equal(symbol.address, printed_number("nm sample | grep ' counter$'"));
	assert_int_equal(symbol.size, sizeof(int));
	pi_elf_free(elf);
}

static void exported_names_need_no_section_headers(void **state)
{
	static const char *const options[] = { "-shared -Wl,--hash-style=gnu",
					       "-shared -Wl,--hash-style=sysv" };
	static const char *const exported[] = { "main", "public_name", "indirect" };

	(void)state;
	for (size_t i = 0; i < PI_COUNT(options); i++) {
		build_sample(options[i]);
		shell("cp sample bare");
		drop_section_headers("bare");
		struct pi_elf *whole = open_elf("sample");
		struct pi_elf *bare = open_elf("bare");
		for (size_t k = 0; k < PI_COUNT(exported); k++)
			assert_string_equal(name_at(bare, address_of(whole, exported[k])),
					    exported[k]);
		assert_int_equal(address_of(bare, "counter"), address_of(whole, "counter"));
		assert_string_equal(name_at(bare, address_of(whole, "private_function")), "(none)");
		shell("readelf -n sample | grep -q 'Build ID: %s$'", pi_elf_build_id(bare));
		pi_elf_free(whole);
		pi_elf_free(bare);
	}
}

/* Whether ./lib/sample, seen as /lib/sample below ".", has its private names. */
static bool finds_debug_file(void)
{
	struct pi_symbol symbol;
	struct pi_elf *elf = NULL;
	struct pi_err err;

	assert_int_equal(pi_elf_open(open("lib/sample", O_RDONLY), ".", "/lib/sample", &elf, &err),
			 0);
	bool found = pi_elf_find_symbol(elf, "private_function", &symbol);
	if (found)
		assert_string_equal(name_at(elf, symbol.address), "private_function");
	pi_elf_free(elf);
	return found;
}

static void split_sample(const char *options)
{
	build_sample(options);
	shell("mkdir -p lib && objcopy --only-keep-debug sample sample.debug && "
	      "objcopy --strip-all --add-gnu-debuglink=sample.debug sample lib/sample");
}

static void debug_files_are_found_in_each_place(void **state)
{
	char by_id[256];
	const char *places[] = { "lib/sample.debug", "lib/.debug/sample.debug",
				 "usr/lib/debug/lib/sample.debug", by_id };

	(void)state;
	split_sample("-shared");
	struct pi_elf *elf = open_elf("sample");
	snprintf(by_id, sizeof(by_id), "usr/lib/debug/.build-id/%.2s/%s.debug",
		 pi_elf_build_id(elf), pi_elf_build_id(elf) + 2);
	pi_elf_free(elf);
	for (size_t i = 0; i < PI_COUNT(places); i++) {
		assert_false(finds_debug_file());
		shell("install -D sample.debug %s", places[i]);
		assert_true(finds_debug_file());
		shell("rm %s && mkfifo %s", places[i], places[i]);
	}
}

static void debug_file_of_another_build_is_ignored(void **state)
{
	(void)state;
	split_sample("-shared -Wl,--build-id=none");
	shell("mv sample.debug lib");
	assert_true(finds_debug_file());
	split_sample("-shared -Wl,--build-id=none -O2");
	assert_false(finds_debug_file());
	split_sample("-shared");
	shell("mv sample.debug lib");
	split_sample("-shared -O2");
	assert_false(finds_debug_file());
}

static void vdso_has_names(void **state)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct pi_elf *elf = NULL;
	struct pi_symbol symbol;
	struct pi_err err;

	(void)state;
	if (!header) {
		skip();
		return;
	}
	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	assert_int_equal(pi_elf_open_image(header, size, &elf, &err), 0);
	assert_true(pi_elf_find_symbol(elf, "__vdso_clock_gettime", &symbol) ||
		    pi_elf_find_symbol(elf, "__kernel_clock_gettime", &symbol));
	pi_elf_trim(elf);
	assert_non_null(strstr(name_at(elf, symbol.address), "clock_gettime"));
	pi_elf_free(elf);
}

/* The name of `read` in a copy of libc that is changed by a command once it is open. */
static void check_name_after(const char *command, const char *expected)
{
	shell("cp %s copy", libc_path());
	struct pi_elf *elf = open_below("/nonexistent", "copy");
	uint64_t address = address_of(elf, "read");

	assert_string_equal(name_at(elf, address), "read");
	size_t before = pi_elf_bytes(elf);
	pi_elf_trim(elf);
	assert_true(pi_elf_bytes(elf) < before / 4);
	shell("%s", command);
	assert_string_equal(name_at(elf, address), expected);
	pi_elf_free(elf);
}

static void file_that_changes_gives_no_wrong_names(void **state)
{
	(void)state;
	check_name_after("rm copy", "read");
	check_name_after("touch -d 2001-01-01 copy", "read");
	check_name_after("truncate -s 5000 copy", "(none)");
	check_name_after("sed s/read/rood/g copy >other && echo >>other && cat other >copy",
			 "(none)");
}

static void check_refusal(const char *command, const char *message)
{
	struct pi_elf *elf = NULL;
	struct pi_err err;

	shell("rm -rf bad && %s", command);
	int fd = open("bad", O_RDONLY);
	assert_true(pi_elf_open(fd, "", "bad", &elf, &err) < 0);
	assert_string_equal(err.msg, message);
	assert_null(elf);
	assert_int_equal(close(fd), -1);
}

static void other_files_are_refused_with_the_reason(void **state)
{
	(void)state;
	build_sample("-shared");
	check_refusal("touch bad", "bad: not an ELF file");
	check_refusal("seq 100 >bad", "bad: not an ELF file");
	check_refusal("mkdir bad", "bad: not a regular file");
	check_refusal("head -c 100 sample >bad",
		      "bad: its program headers are missing or cut short");
	check_refusal("(printf '\\177ELF\\1'; tail -c +6 sample) >bad",
		      "bad: not a 64-bit ELF file");
	check_refusal("(head -c 18 sample; printf X; tail -c +20 sample) >bad",
		      "bad: built for another kind of CPU");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(reads_what_bfd_links),
		scratch_test(reads_what_gold_links),
		scratch_test(reads_what_lld_links),
		scratch_test(plt_entries_agree_with_objdump),
		scratch_test(functions_of_libc_agree_with_nm),
		scratch_test(only_whole_defined_names_are_found),
		scratch_test(exported_names_need_no_section_headers),
		scratch_test(debug_files_are_found_in_each_place),
		scratch_test(debug_file_of_another_build_is_ignored),
		cmocka_unit_test(vdso_has_names),
		scratch_test(file_that_changes_gives_no_wrong_names),
		scratch_test(other_files_are_refused_with_the_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
