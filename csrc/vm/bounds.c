/* The few facts that every check is made of. */
#include "core.h"

uint64_t mote_times(uint64_t a, uint64_t b) {
    const uint64_t ceiling = (uint64_t)1 << 31;
    uint64_t product = (a < ceiling ? a : ceiling) * (b < ceiling ? b : ceiling);
    return product < ceiling ? product : ceiling;
}

bool mote_readable(const mote_header *image, mote_ref ref, uint64_t bytes, uint32_t alignment) {
    uint32_t region = ref >> MOTE_REGION_SHIFT, offset = ref & MOTE_OFFSET_MASK;
    return region < MOTE_REGIONS && !(offset & (alignment - 1)) &&
           offset <= image->region_bytes[region] && bytes <= image->region_bytes[region] - offset;
}

bool mote_writable(const mote_header *image, mote_ref ref, uint64_t bytes, uint32_t alignment) {
    return ref >> MOTE_REGION_SHIFT != MOTE_IMAGE && mote_readable(image, ref, bytes, alignment);
}

bool mote_is_constant(const mote_header *image, mote_ref ref, uint64_t bytes, uint32_t alignment) {
    return ref >> MOTE_REGION_SHIFT == MOTE_IMAGE && mote_readable(image, ref, bytes, alignment);
}

/* The image's last byte is zero, so every string in it ends. */
bool mote_is_name(const mote_header *image, mote_ref name) {
    return mote_is_constant(image, name, 1, 1);
}

bool mote_is_label(const mote_header *image, uint32_t offset) {
    const uint32_t *labels = mote_constant(image, image->labels);
    for (uint32_t low = 0, high = image->label_count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (labels[middle] == offset)
            return true;
        if (labels[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

uint32_t mote_dtype_bytes(uint32_t dtype) {
    static const uint8_t bytes[] = {
        [MOTE_FLOAT32] = 4, [MOTE_INT8] = 1,  [MOTE_UINT8] = 1,  [MOTE_INT16] = 2,
        [MOTE_INT32] = 4,   [MOTE_INT64] = 8, [MOTE_BOOL] = 1,   [MOTE_COMPLEX64] = 8,
        [MOTE_FLOAT16] = 2, [MOTE_INT4] = 1,  [MOTE_UINT32] = 4, [MOTE_UINT64] = 8,
    };
    return dtype < sizeof bytes ? bytes[dtype] : 0;
}
