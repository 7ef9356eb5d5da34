#include "protocol/settings.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "protocol/pool.h"

#define WORDS (sizeof(struct pi_settings) / sizeof(uint64_t))

static size_t words_in_use(const struct pi_settings *settings)
{
	return WORDS - (PI_MAX_SOURCES - settings->source_count) * (sizeof(struct pi_source) / 8);
}

void pi_settings_format(const struct pi_settings *settings, char text[PI_SETTINGS_TEXT_SIZE])
{
	uint64_t words[WORDS];
	size_t used = 0;

	memcpy(words, settings, sizeof(words));
	for (size_t i = 0; i < words_in_use(settings); i++)
		used += (size_t)snprintf(text + used, PI_SETTINGS_TEXT_SIZE - used, "%s%" PRIx64,
					 i ? "," : "", words[i]);
}

bool pi_settings_parse(const char *text, struct pi_settings *settings)
{
	uint64_t words[WORDS] = { 0 };
	size_t count = 0;

	for (char *end; *text && count < WORDS; text = end + (*end == ',')) {
		words[count++] = strtoull(text, &end, 16);
		if (end == text)
			return false;
	}
	memcpy(settings, words, sizeof(words));
	if (*text || settings->protocol != PI_POOL_PROTOCOL ||
	    settings->source_count > PI_MAX_SOURCES || count != words_in_use(settings))
		return false;
	for (size_t i = 0; i < settings->source_count; i++)
		if (settings->sources[i].interval == 0)
			return false;
	return settings->signal < NSIG;
}
