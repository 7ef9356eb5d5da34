#include "recording.h"

#include "format/reader.h"

/* Writes a session with this command, as release 0.1.0 would, and gives the id that it is read
 * with. */
static uint64_t read_back(const char *stored, const char *shown)
{
	struct recording recording = { .fd = memfd_create("recording", MFD_CLOEXEC),
				       .names = pi_names_new() };
	struct pi_entry entry;
	struct pi_err err;

	recording.writer = pi_writer_new(recording.fd, recording.names);
	add(&recording, (struct pi_record){ PI_RECORD_SESSION, .session = { 1, stored, "host" } });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	assert_int_equal(pi_reader_next(reader, &entry, &err), 1);
	assert_string_equal(entry.record.session.command, shown);
	return entry.record.session.id;
}

/* Otherwise a file that was pushed before there was masking would count again. */
static void the_id_is_made_from_the_stored_command(void **state)
{
	uint64_t id = read_back("app --token=a", "app --token=***");

	assert_int_equal(id, read_back("app --token=a", "app --token=***"));
	assert_int_not_equal(id, read_back("app --token=***", "app --token=***"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_id_is_made_from_the_stored_command),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
