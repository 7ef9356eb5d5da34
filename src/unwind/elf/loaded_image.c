#include "unwind/elf/loaded_image.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

#define MAX_SEGMENTS 32
#define MAX_IMAGE ((uint64_t)256 << 20)
#define PAGE 4096

/* Linkers put code this far, at most, from where its file offset alone would put it. */
#define MAX_SHIFT (64 << 10)

struct headers {
	Elf64_Ehdr elf;
	Elf64_Phdr segments[MAX_SEGMENTS];
	uint64_t bias;
};

static bool read_headers(struct pi_memory *memory, uint64_t base, struct headers *headers)
{
	Elf64_Ehdr *elf = &headers->elf;

	if (!pi_memory_read(memory, base, elf, sizeof(*elf)) ||
	    memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 || elf->e_phnum > MAX_SEGMENTS ||
	    !pi_memory_read(memory, base + elf->e_phoff, headers->segments,
			    elf->e_phnum * sizeof(Elf64_Phdr)))
		return false;
	for (unsigned i = 0; i < elf->e_phnum; i++) {
		if (headers->segments[i].p_type == PT_LOAD) {
			headers->bias =
				base - headers->segments[i].p_vaddr + headers->segments[i].p_offset;
			return true;
		}
	}
	return false;
}

static bool describes(const struct headers *headers, const struct pi_mapping_info *mapping)
{
	for (unsigned i = 0; i < headers->elf.e_phnum; i++) {
		const Elf64_Phdr *segment = &headers->segments[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    headers->bias + segment->p_vaddr - segment->p_offset ==
			    mapping->start - mapping->offset)
			return true;
	}
	return false;
}

/* glibc's loader has added the bias to these entries. */
static void restore_dynamic(uint8_t *image, const Elf64_Phdr *segment, uint64_t bias)
{
	Elf64_Dyn entry;

	for (uint64_t at = 0; at + sizeof(entry) <= segment->p_filesz; at += sizeof(entry)) {
		memcpy(&entry, image + segment->p_offset + at, sizeof(entry));
		bool is_address = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB ||
				  entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH ||
				  entry.d_tag == DT_JMPREL || entry.d_tag == DT_RELA ||
				  entry.d_tag == DT_PLTGOT || entry.d_tag == DT_VERSYM;
		if (is_address && entry.d_un.d_ptr >= bias)
			entry.d_un.d_ptr -= bias;
		memcpy(image + segment->p_offset + at, &entry, sizeof(entry));
	}
}

static struct pi_elf *open_image(const void *image, size_t size)
{
	struct pi_elf *elf;
	struct pi_err ignored;

	return pi_elf_open_image(image, size, &elf, &ignored) == 0 ? elf : NULL;
}

static struct pi_elf *rebuild(struct pi_memory *memory, struct headers *headers)
{
	const Elf64_Phdr *segments = headers->segments;
	uint64_t size = sizeof(headers->elf);

	for (unsigned i = 0; i < headers->elf.e_phnum; i++) {
		if (segments[i].p_offset > MAX_IMAGE || segments[i].p_filesz > MAX_IMAGE)
			return NULL;
		size = PI_MAX(size, segments[i].p_offset + segments[i].p_filesz);
	}
	PI_CLEANUP(free) uint8_t *image = calloc(1, size);
	if (!image)
		return NULL;
	for (unsigned i = 0; i < headers->elf.e_phnum; i++)
		if (segments[i].p_type == PT_LOAD &&
		    !pi_memory_read(memory, headers->bias + segments[i].p_vaddr,
				    image + segments[i].p_offset, segments[i].p_filesz))
			return NULL;
	for (unsigned i = 0; i < headers->elf.e_phnum; i++)
		if (segments[i].p_type == PT_DYNAMIC)
			restore_dynamic(image, &segments[i], headers->bias);

	/* Sections are not loaded. */
	headers->elf.e_shoff = headers->elf.e_shnum = headers->elf.e_shstrndx = 0;
	memcpy(image, &headers->elf, sizeof(headers->elf));
	return open_image(image, size);
}

struct pi_elf *pi_loaded_image_read(struct pi_memory *memory, const struct pi_mapping_info *mapping)
{
	struct headers headers;

	for (uint64_t shift = 0; shift <= MAX_SHIFT; shift += PAGE)
		if (read_headers(memory, mapping->start - mapping->offset - shift, &headers) &&
		    describes(&headers, mapping))
			return rebuild(memory, &headers);
	return NULL;
}

struct pi_elf *pi_loaded_image_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	/* The vDSO is mapped whole, with the section headers last. */
	return header ? open_image(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr))
		      : NULL;
}
