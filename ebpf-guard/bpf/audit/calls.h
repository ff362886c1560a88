/* Which call a task is in, from the table that the loader made of those that are audited. */
#pragma once

#include "../maps.h"
#include "kernel.h"

#define I386_SOCKETCALL 102

MAP(syscomb_calls, MAP_ARRAY, u32, struct signature, CALL_ROWS, MAP_READ_ONLY_TO_PROGRAMS);

INLINE bool is_i386(void)
{
	return current_task()->thread_info.status & TS_COMPAT;
}

INLINE struct signature *call_of(struct pt_regs *registers)
{
	u32 row = registers->orig_ax & ~X32_BIT;
	if (row >= ROWS_OF_ABI)
		return 0;
	if (is_i386())
		row = row == I386_SOCKETCALL ? 2 * ROWS_OF_ABI + (u8)registers->bx : ROWS_OF_ABI + row;
	return map_lookup(&syscomb_calls, &row);
}

INLINE bool is_audited(struct signature *call)
{
	return call && call->event != EVENT_NONE && call->event != EVENT_IO_URING;
}

/* Counts from 1, and gives `otherwise` for 0. */
static __attribute__((noinline)) u64 argument(u8 nth, u64 otherwise)
{
	struct pt_regs *r = user_registers(current_task());
	u64 native[] = { otherwise, r->di, r->si, r->dx, r->r10, r->r8, 0, 0 };
	u32 i386[] = { otherwise, r->bx, r->cx, r->dx, r->si, r->di, 0, 0 };
	return is_i386() ? i386[nth & 7] : native[nth & 7];
}
