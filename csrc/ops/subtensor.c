/* The descriptor walker: turns indices and slices, some read at run time, into one strided copy. */
#include "map.h"

typedef struct {
    uint32_t offset, rank;
    uint32_t extent[MOTE_MAX_RANK];
    int32_t stride[MOTE_MAX_RANK];
} view;

/* Beyond 32 bits, one number is as far out of range as another. */
static int32_t field(const mote_vm *vm, const mote_descriptor *descriptor, int i, int32_t absent) {
    uint32_t value = descriptor->value[i];
    switch (descriptor->kind[i]) {
    case MOTE_FIELD_CONSTANT: return (int32_t)value;
    case MOTE_FIELD_INT32: return *(const int32_t *)mote_at(vm, value);
    case MOTE_FIELD_INT64: return mote_saturate(*(const int64_t *)mote_at(vm, value));
    default: return absent;
    }
}

static int32_t from_end(int32_t position, int32_t size) {
    return position < 0 ? position + size : position;
}

static mote_status take_index(view *v, uint32_t axis, int32_t index) {
    uint32_t at = (uint32_t)from_end(index, (int32_t)v->extent[axis]);
    if (at >= v->extent[axis])
        return MOTE_OUT_OF_RANGE;
    v->offset += at * (uint32_t)v->stride[axis];
    for (v->rank--; axis < v->rank; axis++) {
        v->extent[axis] = v->extent[axis + 1];
        v->stride[axis] = v->stride[axis + 1];
    }
    return MOTE_RUNNING;
}

static mote_status take_slice(const mote_vm *vm, view *v, const mote_descriptor *descriptor) {
    const uint32_t axis = descriptor->axis;
    const int32_t size = (int32_t)v->extent[axis];
    const int32_t step = mote_max(field(vm, descriptor, 2, 1), -INT32_MAX), back = step < 0;
    if (!step)
        return MOTE_ZERO_STEP;
    int32_t start = field(vm, descriptor, 0, back ? INT32_MAX : 0);
    int32_t stop = field(vm, descriptor, 1, back ? INT32_MIN : INT32_MAX);
    start = mote_within(from_end(start, size), -back, size - back);
    stop = mote_within(from_end(stop, size), -back, size - back);
    int32_t distance = back ? start - stop : stop - start;
    v->extent[axis] = distance > 0 ? (uint32_t)((distance - 1) / (back ? -step : step)) + 1 : 0;
    if (v->extent[axis])
        v->offset += (uint32_t)start * (uint32_t)v->stride[axis];
    if (v->extent[axis] > 1)
        v->stride[axis] = (int32_t)((uint32_t)v->stride[axis] * (uint32_t)step);
    return MOTE_RUNNING;
}

static mote_status resolve(const mote_vm *vm, const mote_slice *slice, view *v) {
    v->offset = 0;
    v->rank = slice->rank;
    for (uint32_t axis = v->rank, stride = slice->element_bytes; axis--;
         stride *= slice->shape[axis]) {
        v->extent[axis] = slice->shape[axis];
        v->stride[axis] = (int32_t)stride;
    }
    /* Axes descend, so dropping one never renumbers those still to come. */
    for (uint32_t i = 0; i < slice->descriptor_count; i++) {
        const mote_descriptor *descriptor = &slice->descriptors[i];
        mote_status status = descriptor->is_index
                                 ? take_index(v, descriptor->axis, field(vm, descriptor, 0, 0))
                                 : take_slice(vm, v, descriptor);
        if (status != MOTE_RUNNING)
            return status;
    }
    for (uint32_t axis = 0; axis < v->rank; axis++) {
        if (v->extent[axis] != slice->part_shape[axis])
            return MOTE_OUT_OF_RANGE;
        if (!v->extent[axis]) /* the whole may be empty too, and then no region bounds the offset */
            v->offset = 0;
    }
    return MOTE_RUNNING;
}

typedef union {
    mote_map map;
    uint32_t room[(sizeof(mote_map) + MOTE_MAX_RANK * sizeof(mote_axis)) / 4];
} copy_record;

/* `whole` says which operand of the copy, 0 or 1, is the sliced tensor. */
static mote_status transfer(mote_vm *vm, const mote_slice *slice, int whole) {
    view v;
    mote_status status = resolve(vm, slice, &v);
    if (status != MOTE_RUNNING)
        return status;
    /* Inner axes that are dense on both sides become one run of bytes. */
    uint32_t bytes = slice->element_bytes;
    for (; v.rank; bytes *= v.extent[--v.rank]) {
        uint32_t axis = v.rank - 1;
        bool dense = v.stride[axis] == (int32_t)bytes && slice->part_stride[axis] == (int32_t)bytes;
        if (!dense && v.extent[axis] != 1)
            break;
    }
    if (!bytes)
        return MOTE_RUNNING;
    if (!v.rank) {
        uint8_t *ends[2];
        ends[whole] = mote_at(vm, slice->whole + v.offset);
        ends[!whole] = mote_at(vm, slice->part);
        mote_copy_rows(ends[0], 0, ends[1], 0, 1, bytes);
        return MOTE_RUNNING;
    }
    copy_record copy = {.room = {0}};
    copy.map.base[whole] = slice->whole + v.offset;
    copy.map.base[!whole] = slice->part;
    copy.map.length = bytes;
    copy.map.rank = (uint16_t)v.rank;
    for (uint32_t axis = 0; axis < v.rank; axis++) {
        mote_axis *to = (mote_axis *)(copy.room + sizeof(mote_map) / 4) + axis;
        to->extent = v.extent[axis];
        to->stride[whole] = v.stride[axis];
        to->stride[!whole] = slice->part_stride[axis];
    }
    return mote_op_copy(vm, &copy);
}

mote_status mote_op_subtensor(mote_vm *vm, const void *record) {
    return transfer(vm, record, 1);
}

mote_status mote_op_set_subtensor(mote_vm *vm, const void *record) {
    return transfer(vm, record, 0);
}

static bool fields_fit(const mote_header *image, const mote_descriptor *descriptor) {
    for (int i = 0; i < 3; i++) {
        uint32_t kind = descriptor->kind[i], bytes = kind == MOTE_FIELD_INT32 ? 4 : 8;
        if (kind > MOTE_FIELD_INT64 ||
            (kind >= MOTE_FIELD_INT32 && !mote_readable(image, descriptor->value[i], bytes, bytes)))
            return false;
    }
    return true;
}

static bool slice_fits(const mote_header *image, const mote_slice *slice, bool sets) {
    if (slice->head.bytes < sizeof *slice || slice->rank > MOTE_MAX_RANK ||
        slice->descriptor_count > slice->rank ||
        slice->head.bytes != sizeof *slice + slice->descriptor_count * sizeof(mote_descriptor))
        return false;
    uint32_t part_rank = slice->rank;
    for (uint32_t i = 0, above = slice->rank; i < slice->descriptor_count; i++) {
        const mote_descriptor *descriptor = &slice->descriptors[i];
        if (descriptor->axis >= above || !fields_fit(image, descriptor))
            return false;
        above = descriptor->axis;
        part_rank -= descriptor->is_index != 0;
    }
    uint64_t whole = slice->element_bytes, part = whole, selected = whole;
    for (uint32_t axis = 0; axis < slice->rank; axis++) {
        if (slice->shape[axis] > MOTE_OFFSET_MASK)
            return false;
        whole = mote_times(whole, slice->shape[axis]);
    }
    for (uint32_t axis = 0; axis < part_rank; axis++) {
        selected = mote_times(selected, slice->part_shape[axis]);
        part += mote_times(slice->part_shape[axis] - 1, (uint32_t)slice->part_stride[axis]);
    }
    part = selected ? part : 0;
    return sets ? mote_writable(image, slice->whole, whole, 1) &&
                      mote_readable(image, slice->part, part, 1)
                : mote_readable(image, slice->whole, whole, 1) &&
                      mote_writable(image, slice->part, part, 1);
}

bool mote_check_subtensor(const mote_header *image, const void *record) {
    return slice_fits(image, record, false);
}

bool mote_check_set_subtensor(const mote_header *image, const void *record) {
    return slice_fits(image, record, true);
}
