/* Writing a note, and posting it to the ring.
 *
 * A note is too large for the stack, and a security hook can be preempted, so a
 * buffer for each processor would not do. Each run takes a free desk instead. */
#pragma once

#include "../wards.h"
#include "kernel.h"

#define DESKS 256
/* A path ends with the piece that takes it past PATH_MAX. */
#define TEXT_MAX (2 * (PATH_MAX + NAME_MAX + 1))

struct desk {
	u32 is_taken;
	/* How much of `text` is written, and where the current part began. */
	u32 used, part_start;
	u32 part_marks;
	/* A walk's place and its goal. Kept here, the verifier takes all its steps for one. */
	struct dentry *dentry, *root_dentry;
	struct vfsmount *mount, *root_mount;
	struct note note;
	/* The verifier wants room for the largest write after the last byte. */
	u8 text[TEXT_MAX + PATH_MAX];
};
_Static_assert(__builtin_offsetof(struct desk, text) == __builtin_offsetof(struct desk, note) + sizeof(struct note),
	       "the text follows the note");

MAP(syscomb_desks, MAP_ARRAY, u32, struct desk, DESKS, 0);

static long try_desk(u32 step, u32 *taken)
{
	u32 place = (current_processor() * 4 + step) % DESKS;
	struct desk *desk = map_lookup(&syscomb_desks, &place);
	if (!desk || __sync_lock_test_and_set(&desk->is_taken, 1))
		return 0;
	*taken = place;
	return 1;
}

INLINE struct desk *take_desk(u8 deed, struct ward *ward, struct progress *progress)
{
	struct task_struct *task = current_task();
	u32 place = DESKS;
	repeat(DESKS, try_desk, &place, 0);
	struct desk *desk = map_lookup(&syscomb_desks, &place);
	if (!desk)
		return 0;
	desk->used = desk->part_start = desk->part_marks = 0;
	desk->note = (struct note){ .deed = deed, .state = ward->state, .time = monotonic_time() };
	desk->note.pid = id_of(task->group_leader, progress);
	desk->note.tid = id_of(task, progress);
	return desk;
}

INLINE u64 at_most(u64 value, u64 limit)
{
	/* Or the compiler may check one copy of it and use another. */
	__asm__ volatile("" : "+r"(value));
	if (value > limit)
		value = limit;
	__asm__ volatile("" : "+r"(value));
	return value;
}

/* Where the next bytes go. There is room for PATH_MAX of them. */
INLINE u8 *pen(struct desk *desk)
{
	return desk->text + at_most(desk->used, TEXT_MAX);
}

/* Takes a helper's result: how much it wrote at the pen, or an error. */
INLINE bool advance(struct desk *desk, long written)
{
	if (written > 0)
		desk->used += written;
	return written > 0;
}

INLINE void write_bytes(struct desk *desk, const void *bytes, u64 size)
{
	size = at_most(size, SOCKADDR_MAX);
	if (read_kernel(pen(desk), size, bytes) == 0)
		desk->used += size;
}

INLINE void end_part(struct desk *desk, const u32 part)
{
	desk->note.lengths[part] = desk->used - desk->part_start;
	desk->note.marks[part] = desk->part_marks;
	desk->part_start = desk->used;
	desk->part_marks = 0;
}

/* Frees the desk, and counts the note if it is lost.
 *
 * The ring's last sixteenth is for outcomes whose beginning is in it already. */
INLINE bool post(struct desk *desk, struct progress *progress)
{
	bool is_posted = 0;
	if (desk) {
		bool is_awaited = desk->note.stage != STAGE_BEGUN && desk->note.call;
		u64 size = sizeof desk->note + at_most(desk->used, TEXT_MAX);
		if (is_awaited || ring_query(&syscomb_reports, RING_BYTES_WAITING) < RING_SIZE / 16 * 15)
			is_posted = ring_output(&syscomb_reports, &desk->note, size, RING_NO_WAKEUP) == 0;
		*(volatile u32 *)&desk->is_taken = 0;
	}
	if (!is_posted)
		count(progress->lost_reports);
	return is_posted;
}
