/* Everything that outlives one run of a program. */
#pragma once

#include "kernel.h"
#include "layout.h"

#define RING_SIZE (AUDITS ? 16 << 20 : 1 << 20)
#define SPILL_SIZE 1024

enum life { UNCOUNTED, COUNTED, GONE };

enum beginning { BEGINNING_UNSEEN, BEGINNING_POSTED, BEGINNING_LOST };

/* What an audit keeps from a call's security hooks until its result. */
struct pending_call {
	/* Pairs the notes of one call. Zero until a hook has seen it. */
	u64 call;
	/* The new directory entry, or the socket. */
	void *object;
	u64 inode;
	u32 device;
	u16 beginning;
	u16 is_denied;
};

/* What the threads of a process have in common. Its leader's copy counts, as its leader's state
 * does under process scope. The library's `Process` has the same. */
struct process {
	u64 history, program, executable;
	/* The dynamic loader's code, until the program has made a call from elsewhere. */
	u64 loader_start, loader_end;
	u64 visited[STATE_LIMIT / 64];
	int master;
	bool is_loading, has_forked;
	u8 met;
	u8 name[sizeof ((struct report *)0)->file_name];
};

/* One for each task that the guard follows. */
struct task_state {
	/* First, where `syscomb status` reads it. */
	u32 state;
	u32 life;
	/* Added to the state to find its rules. Not zero once the library has left the task. */
	u32 first_row;
	bool is_leaving;
	bool has_started;
	bool has_left_start;
	bool is_between_calls;
	/* It was sent SIGKILL. Should that have failed, it gets no further call. */
	bool is_killed;
	bool is_kill_reported;
	/* It is inside a call that `report` describes and that a hook is to stop. */
	bool is_refused;
	bool was_stopped;
	struct report report;
	struct process process;
#if AUDITS
	struct pending_call pending;
	u32 is_exit_noted;
	u32 is_datagram_noted;
#endif
};

const volatile struct settings settings = {};

/* The policy. The loader sizes, fills and freezes these. */
MAP(syscomb_rules, MAP_ARRAY, u32, struct rule, 1, MAP_READ_ONLY_TO_PROGRAMS);
MAP(syscomb_tests, MAP_ARRAY, u32, struct test, 1, MAP_READ_ONLY_TO_PROGRAMS);
MAP(syscomb_edges, MAP_ARRAY, u32, struct edges, 1, MAP_READ_ONLY_TO_PROGRAMS);

/* Frozen too, so that only these programs can write them. */
MAP(syscomb_tasks, MAP_TASK_STORAGE, int, struct task_state, 0, MAP_NO_PREALLOCATION);
MAP(syscomb_spill, MAP_HASH, u64, struct task_state, SPILL_SIZE, 0);
MAP(syscomb_counts, MAP_ARRAY, u32, struct counters, 1, MAP_MAPPABLE);

MAP(syscomb_label, MAP_ARRAY, u32, struct label, 1, MAP_MAPPABLE);

struct {
	int (*type)[MAP_RING];
	int (*max_entries)[RING_SIZE];
} syscomb_reports SECTION(".maps");

/* Never null, but the verifier does not know that. */
INLINE struct counters *get_counters(void)
{
	u32 only = 0;
	return map_lookup(&syscomb_counts, &only);
}

INLINE bool is_detached(void)
{
	u32 only = 0;
	struct label *label = map_lookup(&syscomb_label, &only);
	return label && label->is_detached;
}

#define count(field) __sync_fetch_and_add(&(field), 1)
#define uncount(field) __sync_fetch_and_add(&(field), -1)
