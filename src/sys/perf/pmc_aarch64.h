/* pmc_aarch64.h: the counter registers, which kernel.perf_user_access opens to user mode. */
#ifndef PI_SYS_PERF_PMC_AARCH64_H
#define PI_SYS_PERF_PMC_AARCH64_H

#include <stdbool.h>
#include <stdint.h>

/* The event must ask for that too. */
#define PI_PMC_CONFIG1 2

/* The register's number is part of the instruction. */
#define PI_PMC_CASE(number, name)                                          \
	case number:                                                       \
		__asm__ volatile("mrs %0, " name : "=r"(value)::"memory"); \
		break;
#define PI_PMC_ONE(number) PI_PMC_CASE(number, "pmevcntr" #number "_el0")
/* clang-format off */
#define PI_PMC_TEN(tens) \
	PI_PMC_ONE(tens##0) PI_PMC_ONE(tens##1) PI_PMC_ONE(tens##2) PI_PMC_ONE(tens##3) \
	PI_PMC_ONE(tens##4) PI_PMC_ONE(tens##5) PI_PMC_ONE(tens##6) PI_PMC_ONE(tens##7) \
	PI_PMC_ONE(tens##8) PI_PMC_ONE(tens##9)
/* clang-format on */

static inline bool pi_pmc_is_plain(uint32_t counter)
{
	return counter <= 32;
}

static inline uint64_t pi_pmc_read(uint32_t counter)
{
	uint64_t value = 0;

	switch (counter) {
		PI_PMC_TEN()
		PI_PMC_TEN(1)
		PI_PMC_TEN(2)
		PI_PMC_ONE(30)
		PI_PMC_CASE(31, "pmccntr_el0")
		PI_PMC_CASE(32, "s3_3_c9_c4_0") /* PMICNTR_EL0, which older assemblers lack */
	}
	return value;
}

#endif
