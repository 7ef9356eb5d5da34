/* The W forms. They do not depend on the locale: a wchar_t is a code point. */
#include <ittnotify.h>
#include <string.h>
#include <wchar.h>

#include "base/util.h"

#define REPLACEMENT_CHARACTER 0xfffd
#define WHOLE ((size_t)-1)

static char *put_character(char *out, uint32_t character)
{
	static const unsigned char leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	if (character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
		character = REPLACEMENT_CHARACTER;

	int further = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	*out++ = (char)(leads[further] | character >> 6 * further);
	while (further-- > 0)
		*out++ = (char)(0x80 | (character >> 6 * further & 0x3f));
	return out;
}

/* To be freed. NULL for NULL, or when memory is out. */
static char *narrow(const wchar_t *text, size_t limit)
{
	if (!text)
		return NULL;

	size_t length = limit == 0 || limit == WHOLE ? wcslen(text) : wcsnlen(text, limit);
	char *converted = malloc(4 * length + 1), *out = converted;
	if (!converted)
		return NULL;
	for (size_t i = 0; i < length; i++)
		out = put_character(out, (uint32_t)text[i]);
	*out = '\0';
	return converted;
}

/* Declares the text in UTF-8. Nothing is converted for a call that nobody collects. */
#define NARROW(variable, call, text, limit) \
	PI_CLEANUP(free) char *variable = ITTNOTIFY_NAME(call) ? narrow(text, limit) : NULL

__itt_domain *__itt_domain_createW(const wchar_t *name)
{
	NARROW(utf8, domain_create, name, WHOLE);
	return __itt_domain_create(utf8);
}

__itt_string_handle *__itt_string_handle_createW(const wchar_t *name)
{
	NARROW(utf8, string_handle_create, name, WHOLE);
	return __itt_string_handle_create(utf8);
}

void __itt_thread_set_nameW(const wchar_t *name)
{
	NARROW(utf8, thread_set_name, name, WHOLE);
	__itt_thread_set_name(utf8);
}

int __itt_thr_name_setW(const wchar_t *name, int length)
{
	NARROW(utf8, thr_name_set, name, length < 0 ? WHOLE : (size_t)length);
	return __itt_thr_name_set(utf8, utf8 ? (int)strlen(utf8) : 0);
}

__itt_event __itt_event_createW(const wchar_t *name, int length)
{
	NARROW(utf8, event_create, name, length < 0 ? WHOLE : (size_t)length);
	return __itt_event_create(utf8, utf8 ? (int)strlen(utf8) : 0);
}

void __itt_metadata_str_addW(const __itt_domain *domain, __itt_id id, __itt_string_handle *key,
			     const wchar_t *text, size_t length)
{
	NARROW(utf8, metadata_str_add, text, length);
	__itt_metadata_str_add(domain, id, key, utf8, utf8 ? strlen(utf8) : 0);
}

void __itt_metadata_str_add_with_scopeW(const __itt_domain *domain, __itt_scope scope,
					__itt_string_handle *key, const wchar_t *text,
					size_t length)
{
	NARROW(utf8, metadata_str_add_with_scope, text, length);
	__itt_metadata_str_add_with_scope(domain, scope, key, utf8, utf8 ? strlen(utf8) : 0);
}

__itt_counter __itt_counter_createW(const wchar_t *name, const wchar_t *domain)
{
	return __itt_counter_create_typedW(name, domain, __itt_metadata_u64);
}

__itt_counter __itt_counter_create_typedW(const wchar_t *name, const wchar_t *domain,
					  __itt_metadata_type type)
{
	NARROW(utf8, counter_create_typed, name, WHOLE);
	NARROW(utf8_domain, counter_create_typed, domain, WHOLE);
	return __itt_counter_create_typed(utf8, utf8_domain, type);
}

__itt_counter __itt_counter_createW_v3(const __itt_domain *domain, const wchar_t *name,
				       __itt_metadata_type type)
{
	NARROW(utf8, counter_create_v3, name, WHOLE);
	return __itt_counter_create_v3(domain, utf8, type);
}

void __itt_sync_createW(void *address, const wchar_t *type, const wchar_t *name, int attribute)
{
	NARROW(utf8_type, sync_create, type, WHOLE);
	NARROW(utf8, sync_create, name, WHOLE);
	__itt_sync_create(address, utf8_type, utf8, attribute);
}

void __itt_sync_renameW(void *address, const wchar_t *name)
{
	NARROW(utf8, sync_rename, name, WHOLE);
	__itt_sync_rename(address, utf8);
}
