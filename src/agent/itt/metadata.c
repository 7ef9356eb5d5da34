/* Metadata, as text of at most PI_JOURNAL_MAX_TEXT bytes. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "agent/itt/calls.h"
#include "agent/itt/values.h"
#include "base/util.h"

#define LONGEST_NUMBER 32

static struct pi_journal_call about(const __itt_domain *domain, __itt_id id, __itt_scope scope,
				    const __itt_string_handle *key)
{
	struct pi_journal_call call = pi_itt_call(domain, key, id);

	call.kind = (uint8_t)scope;
	return call;
}

static void add_text(struct pi_journal_call call, const char *text, size_t length)
{
	if (!text || pi_itt_is_quiet())
		return;
	call.text_size = (uint16_t)strnlen(text, PI_MIN(length ?: SIZE_MAX, PI_JOURNAL_MAX_TEXT));
	pi_itt_write(PI_OP_METADATA, &call, text);
}

static size_t print_real(char *out, double real, bool single)
{
	char local[LONGEST_NUMBER * 2];
	size_t used = 0;

	/* The program's locale may have another decimal point, even one of several bytes. */
	snprintf(local, sizeof(local), "%.*g", single ? 7 : 15, real);
	for (const char *at = local; *at; at++) {
		if (strchr("0123456789+-einfa", *at))
			out[used++] = *at;
		else if (used == 0 || out[used - 1] != '.')
			out[used++] = '.';
	}
	return used;
}

static void add_numbers(struct pi_journal_call call, unsigned type, size_t count, const void *items)
{
	char text[PI_JOURNAL_MAX_TEXT];
	size_t used = 0;

	if (!items || count == 0 || !pi_itt_type_is_known(type) || pi_itt_is_quiet())
		return;

	int saved_errno = errno;
	for (size_t i = 0; i < count && used + LONGEST_NUMBER < sizeof(text); i++) {
		union pi_itt_value value = pi_itt_value(type, items, i);
		if (i > 0)
			text[used++] = ',';
		if (pi_itt_form(type) == PI_NUMBER_REAL)
			used += print_real(text + used, value.real, type == __itt_metadata_float);
		else if (pi_itt_form(type) == PI_NUMBER_SIGNED)
			used += snprintf(text + used, LONGEST_NUMBER, "%" PRId64,
					 (int64_t)value.bits);
		else
			used += snprintf(text + used, LONGEST_NUMBER, "%" PRIu64, value.bits);
	}
	errno = saved_errno;
	call.numbers = true;
	add_text(call, text, used);
}

void pi_itt_metadata_add(const __itt_domain *domain, __itt_id id, __itt_string_handle *key,
			 __itt_metadata_type type, size_t count, void *data)
{
	add_numbers(about(domain, id, __itt_scope_task, key), type, count, data);
}

void pi_itt_metadata_add_with_scope(const __itt_domain *domain, __itt_scope scope,
				    __itt_string_handle *key, __itt_metadata_type type,
				    size_t count, void *data)
{
	add_numbers(about(domain, __itt_null, scope, key), type, count, data);
}

void pi_itt_metadata_str_add(const __itt_domain *domain, __itt_id id, __itt_string_handle *key,
			     const char *text, size_t length)
{
	add_text(about(domain, id, __itt_scope_task, key), text, length);
}

void pi_itt_metadata_str_add_with_scope(const __itt_domain *domain, __itt_scope scope,
					__itt_string_handle *key, const char *text, size_t length)
{
	add_text(about(domain, __itt_null, scope, key), text, length);
}

static void add_formatted(const __itt_domain *domain, __itt_id id, __itt_string_handle *format,
			  va_list arguments)
{
	char text[PI_JOURNAL_MAX_TEXT];
	int saved_errno = errno;

	if (format && format->strA && !pi_itt_is_quiet() &&
	    vsnprintf(text, sizeof(text), format->strA, arguments) >= 0)
		add_text(about(domain, id, __itt_scope_task, format), text, sizeof(text));
	errno = saved_errno;
}

void pi_itt_formatted_metadata_add(const __itt_domain *domain, __itt_string_handle *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(domain, __itt_null, format, arguments);
	va_end(arguments);
}

void pi_itt_formatted_metadata_add_overlapped(const __itt_domain *domain, __itt_id id,
					      __itt_string_handle *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(domain, id, format, arguments);
	va_end(arguments);
}
