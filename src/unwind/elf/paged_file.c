#include "unwind/elf/paged_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"

/* The pages and, after them, their flags. Only what is touched takes memory. */
static size_t reserved_bytes(uint64_t file_size)
{
	return file_size + file_size / PI_FILE_PAGE + 1;
}

int pi_paged_file_open(struct pi_paged_file *file, int fd, struct pi_err *err)
{
	struct stat st;

	*file = (struct pi_paged_file){ .fd = fd };
	if (fstat(fd, &st) < 0)
		return pi_fail(err, errno, "%m");
	if (!S_ISREG(st.st_mode))
		return pi_fail(err, EINVAL, "not a regular file");

	uint64_t size = (uint64_t)st.st_size;
	uint8_t *bytes = mmap(NULL, reserved_bytes(size), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED)
		return pi_fail(err, errno, "%m");
	/* Where huge pages are the default, each page that is read would cost 2 MB. */
	madvise(bytes, reserved_bytes(size), MADV_NOHUGEPAGE);
	file->bytes = bytes;
	file->size = size;
	file->present = bytes + size;
	file->modified = pi_timespec_ns(st.st_mtim);
	return 0;
}

void pi_paged_file_from_image(struct pi_paged_file *file, void *image, size_t size)
{
	*file = (struct pi_paged_file){ .fd = -1, .bytes = image, .size = size, .held = size };
}

void pi_paged_file_close(struct pi_paged_file *file)
{
	if (file->present)
		munmap(file->bytes, reserved_bytes(file->size));
	else
		free(file->bytes);
	pi_close(file->fd);
	*file = (struct pi_paged_file){ .fd = -1 };
}

static bool read_exactly(int fd, uint64_t offset, void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
		if (got > 0)
			done += (size_t)got;
		else if (got == 0 || errno != EINTR)
			return false;
	}
	return true;
}

void pi_paged_file_set_signature(struct pi_paged_file *file, uint64_t offset, size_t size)
{
	size = PI_MIN(size, sizeof(file->signature.bytes));
	const void *bytes = pi_paged_file_view(file, offset, size);

	if (bytes) {
		memcpy(file->signature.bytes, bytes, size);
		file->signature.offset = offset;
		file->signature.size = size;
	}
}

static bool is_unchanged(struct pi_paged_file *file)
{
	uint8_t now[sizeof(file->signature.bytes)];
	size_t size = file->signature.size;
	struct stat st;

	if (fstat(file->fd, &st) < 0 || (uint64_t)st.st_size != file->size)
		return false;
	if (pi_timespec_ns(st.st_mtim) == file->modified)
		return true;
	if (size == 0 || !read_exactly(file->fd, file->signature.offset, now, size) ||
	    memcmp(now, file->signature.bytes, size) != 0)
		return false;
	file->modified = pi_timespec_ns(st.st_mtim);
	return true;
}

bool pi_paged_file_read(struct pi_paged_file *file, uint64_t offset, void *buffer, size_t size)
{
	if (offset >= file->size || size > file->size - offset)
		return false;
	if (file->present)
		return read_exactly(file->fd, offset, buffer, size) && is_unchanged(file);
	memcpy(buffer, file->bytes + offset, size);
	return true;
}

const void *pi_paged_file_load(struct pi_paged_file *file, uint64_t offset, uint64_t size)
{
	for (uint64_t page = offset / PI_FILE_PAGE; page * PI_FILE_PAGE < offset + size; page++) {
		uint64_t start = page * PI_FILE_PAGE;
		if (file->present[page])
			continue;
		if (!pi_paged_file_read(file, start, file->bytes + start,
					PI_MIN(file->size - start, PI_FILE_PAGE)))
			return NULL;
		file->present[page] = true;
		file->held += PI_FILE_PAGE;
	}
	return file->bytes + offset;
}

const char *pi_paged_file_string(struct pi_paged_file *file, uint64_t offset, uint64_t limit)
{
	if (offset >= file->size)
		return NULL;

	uint64_t end = offset + PI_MIN(limit, file->size - offset);
	for (uint64_t at = offset; at < end;) {
		uint64_t size = PI_MIN(end - at, PI_FILE_PAGE - at % PI_FILE_PAGE);
		const void *bytes = pi_paged_file_view(file, at, size);
		if (!bytes)
			return NULL;
		if (memchr(bytes, '\0', size))
			return (const char *)file->bytes + offset;
		at += size;
	}
	return NULL;
}

void pi_paged_file_trim(struct pi_paged_file *file)
{
	/* Dropping the pages zeroes the flags too. */
	if (file->present && madvise(file->bytes, reserved_bytes(file->size), MADV_DONTNEED) == 0)
		file->held = 0;
}
