/* Moving a thread, or a process, from state to state. */
#pragma once

#include "training.h"

INLINE void set_bit(u64 *word, u32 bit)
{
	u64 mask = 1ull << bit % 64;
	/* Nearly always set already, and a load keeps the cache line shared. */
	if (!(*word & mask))
		__sync_fetch_and_or(word, mask);
}

INLINE bool has_edge(u32 from, u8 to)
{
	struct edges *edges = map_lookup(&syscomb_edges, &from);
	return edges && edges->to[to / 64] >> to % 64 & 1;
}

/* Along an edge, or while learning to a state that is new to the process. */
INLINE void move_process(struct task_state *ts, u8 to, struct counters *counters)
{
	struct task_struct *task = current_task();
	struct task_state *leader = leader_of(task, ts);
	u32 from = ts->state;
	if (settings.purpose == PURPOSE_LEARN) {
		u64 *visited = &leader->process.visited[to / 64];
		if (to == from || *visited >> to % 64 & 1)
			return;
		set_bit(visited, to);
		note_step(task, ts, &leader->process, NOTE_POINT, to, to, counters);
	} else if (!has_edge(from, to)) {
		return;
	}
	/* Another thread may have moved it further meanwhile. */
	__sync_val_compare_and_swap(&leader->state, from, to);
	leader_of(task, ts);
}

/* `to` may be anything at all, since the process can announce what it likes. */
INLINE void transition(struct task_state *ts, u32 to, u64 address, struct counters *counters)
{
	bool is_state = to > 0 && to < settings.states;
	if (settings.is_process_scope) {
		if (is_state)
			move_process(ts, to, counters);
		return;
	}
	if (to == ts->state || is_detached())
		return;
	if (settings.purpose == PURPOSE_LEARN) {
		set_bit(&counters->edges[(u8)ts->state][(u8)to / 64], to);
		if (!ts->has_left_start)
			count(counters->tasks_left_start);
		ts->has_left_start = 1;
	} else if (!is_state || !has_edge(ts->state, to)) {
		describe(ts, VIOLATION_TRANSITION, to, address, counters);
		ts->report.is_violation = 1;
		ts->report.error = EPERM;
		if (settings.purpose != PURPOSE_LOG)
			return report_stopped(ts, counters);
		report_outcome(ts, OUTCOME_ALLOWED, counters);
	}
	if (is_state)
		ts->state = to;
}
