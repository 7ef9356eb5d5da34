/* loaded_image.h: ELF files that exist only in memory. Each call gives NULL on failure. */
#ifndef PI_UNWIND_ELF_LOADED_IMAGE_H
#define PI_UNWIND_ELF_LOADED_IMAGE_H

#include "sys/mapping.h"
#include "sys/memory.h"
#include "unwind/elf/elf.h"

/* Rebuilds a deleted file from what the process loaded: exported symbols and unwind data. */
struct pi_elf *pi_loaded_image_read(struct pi_memory *memory,
				    const struct pi_mapping_info *mapping);

/* Our own vDSO, which is that of every process of our kind. */
struct pi_elf *pi_loaded_image_vdso(void);

#endif
