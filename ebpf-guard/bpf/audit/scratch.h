/* Writing a note, and posting it to the ring.
 *
 * A note is too large for the stack, and a security hook can be preempted, so a
 * buffer for each processor would not do. Each run takes a free scratch buffer instead. */
#pragma once

#include "../tasks.h"
#include "kernel.h"

#define SCRATCH_BUFFERS 256
/* A path ends with the piece that takes it past PATH_MAX. */
#define TEXT_MAX (2 * (PATH_MAX + NAME_MAX + 1))

struct scratch {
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
_Static_assert(__builtin_offsetof(struct scratch, text) ==
		       __builtin_offsetof(struct scratch, note) + sizeof(struct note),
	       "the text follows the note");

MAP(syscomb_scratch, MAP_ARRAY, u32, struct scratch, SCRATCH_BUFFERS, 0);

static long try_scratch(u32 step, u32 *taken)
{
	u32 place = (current_processor() * 4 + step) % SCRATCH_BUFFERS;
	struct scratch *scratch = map_lookup(&syscomb_scratch, &place);
	if (!scratch || __sync_lock_test_and_set(&scratch->is_taken, 1))
		return 0;
	*taken = place;
	return 1;
}

INLINE struct scratch *take_scratch(u8 event, struct task_state *ts, struct counters *counters)
{
	struct task_struct *task = current_task();
	u32 place = SCRATCH_BUFFERS;
	repeat(SCRATCH_BUFFERS, try_scratch, &place, 0);
	struct scratch *scratch = map_lookup(&syscomb_scratch, &place);
	if (!scratch)
		return 0;
	scratch->used = scratch->part_start = scratch->part_marks = 0;
	scratch->note = (struct note){ .event = event, .state = ts->state, .time = monotonic_time() };
	scratch->note.pid = id_of(task->group_leader, counters);
	scratch->note.tid = id_of(task, counters);
	return scratch;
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
INLINE u8 *cursor(struct scratch *scratch)
{
	return scratch->text + at_most(scratch->used, TEXT_MAX);
}

/* Takes a helper's result: how much it wrote at the cursor, or an error. */
INLINE bool advance(struct scratch *scratch, long written)
{
	if (written > 0)
		scratch->used += written;
	return written > 0;
}

INLINE void write_bytes(struct scratch *scratch, const void *bytes, u64 size)
{
	size = at_most(size, SOCKADDR_MAX);
	if (read_kernel(cursor(scratch), size, bytes) == 0)
		scratch->used += size;
}

INLINE void end_part(struct scratch *scratch, const u32 part)
{
	scratch->note.lengths[part] = scratch->used - scratch->part_start;
	scratch->note.marks[part] = scratch->part_marks;
	scratch->part_start = scratch->used;
	scratch->part_marks = 0;
}

/* Frees the scratch buffer, and counts the note if it is lost.
 *
 * The ring's last sixteenth is for outcomes whose beginning is in it already. */
INLINE bool post(struct scratch *scratch, struct counters *counters)
{
	bool is_posted = 0;
	if (scratch) {
		bool is_awaited = scratch->note.stage != STAGE_BEGUN && scratch->note.call;
		u64 size = sizeof scratch->note + at_most(scratch->used, TEXT_MAX);
		if (is_awaited || ring_query(&syscomb_reports, RING_BYTES_WAITING) < RING_SIZE / 16 * 15)
			is_posted = ring_output(&syscomb_reports, &scratch->note, size, RING_NO_WAKEUP) == 0;
		*(volatile u32 *)&scratch->is_taken = 0;
	}
	if (!is_posted)
		count(counters->lost_reports);
	return is_posted;
}
