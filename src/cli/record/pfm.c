#include "cli/record/pfm.h"

#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <string.h>

int pi_pfm_encode(const char *name, struct pi_event_code *code, struct pi_err *err)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	if (!*name || pfm_initialize() != PFM_SUCCESS)
		return -ENOENT;

	int rc = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
	if (rc == PFM_ERR_NOTFOUND)
		return -ENOENT;
	if (rc != PFM_SUCCESS)
		return pi_fail(err, EINVAL, "the event '%s': %s", name, pfm_strerror(rc));
	if (attr.exclude_user || attr.exclude_kernel)
		return pi_fail(err, EINVAL, "the event '%s' cannot have a mode of its own", name);
	*code = (struct pi_event_code){ attr.type, attr.config, attr.config1 };
	return 0;
}

static void visit_event(const pfm_pmu_info_t *pmu, int index,
			void (*visit)(void *context, const char *name, const char *description),
			void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	char name[512];

	if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return;
	snprintf(name, sizeof(name), "%s::%s", pmu->name, event.name);
	visit(context, name, event.desc);
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		if (pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		snprintf(name, sizeof(name), "%s::%s:%s", pmu->name, event.name, mask.name);
		visit(context, name, mask.desc);
	}
}

void pi_pfm_each(void (*visit)(void *context, const char *name, const char *description),
		 void *context)
{
	for (pfm_pmu_t id = PFM_PMU_NONE; pfm_initialize() == PFM_SUCCESS && id < PFM_PMU_MAX;
	     id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
		if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int index = pmu.first_event; index >= 0; index = pfm_get_event_next(index))
			visit_event(&pmu, index, visit, context);
	}
}
