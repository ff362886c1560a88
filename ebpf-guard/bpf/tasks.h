/* Which tasks are followed.
 *
 * A task state is stored with the task itself, so it needs no care when an exec changes a
 * thread's id. The kernel refuses to create task storage while a preempted task
 * on the same processor is reading some; such a task state goes to the spill table. */
#pragma once

#include "maps.h"

INLINE struct task_state *task_state_of(struct task_struct *task)
{
	struct task_state *ts = task_storage(&syscomb_tasks, task, 0, 0);
	if (ts)
		return ts;
	struct counters *counters = get_counters();
	if (!counters || !counters->spilled_tasks)
		return 0;
	u64 key = (u64)task;
	return map_lookup(&syscomb_spill, &key);
}

INLINE struct task_state *spill(struct task_struct *task, struct counters *counters)
{
	static const struct task_state blank;
	const u64 only_if_new = 1;
	u64 key = (u64)task;
	if (map_update(&syscomb_spill, &key, &blank, only_if_new) == 0)
		count(counters->spilled_tasks);
	return map_lookup(&syscomb_spill, &key);
}

INLINE void release(struct task_struct *task, struct task_state *ts, struct counters *counters)
{
	u64 key = (u64)task;
	if (__sync_lock_test_and_set(&ts->life, GONE) == COUNTED)
		uncount(counters->live_tasks);
	if (counters->spilled_tasks && map_delete(&syscomb_spill, &key) == 0)
		uncount(counters->spilled_tasks);
}

/* Starts to follow `task` in `state`. A fork and an iterator may both get here for one task. */
INLINE struct task_state *follow(struct task_struct *task, u32 state, struct counters *counters)
{
	struct task_state *ts = task_storage(&syscomb_tasks, task, 0, STORAGE_CREATE) ?: spill(task, counters);
	if (!ts) {
		count(counters->escaped_tasks);
		return 0;
	}
	if (__sync_val_compare_and_swap(&ts->life, UNCOUNTED, COUNTED) == UNCOUNTED) {
		ts->state = state;
		ts->has_left_start = state != 0;
		ts->has_started = settings.subject != SUBJECT_CALLER;
		count(counters->live_tasks);
		if (state == 0)
			count(counters->tasks_in_start);
	}
	return ts;
}

/* The policy applies to all threads of a process once its first has reached the entry point. */
INLINE bool has_started(struct task_struct *task, struct task_state *ts)
{
	if (!ts->has_started) {
		struct task_state *leader = task_state_of(task->group_leader);
		ts->has_started = leader && leader->has_started;
	}
	return ts->has_started;
}

INLINE bool has_processes(void)
{
	return settings.is_process_scope || settings.learns_tolerantly;
}

/* The task state that speaks for the process. Under process scope, `ts` gets its state too. */
INLINE struct task_state *leader_of(struct task_struct *task, struct task_state *ts)
{
	struct task_state *leader = has_processes() ? task_state_of(task->group_leader) : 0;
	if (!leader)
		return ts;
	if (settings.is_process_scope && leader != ts)
		ts->state = leader->state;
	return leader;
}

INLINE void start(struct task_state *ts, struct counters *counters)
{
	ts->has_started = 1;
	counters->has_started = 1;
}

INLINE struct upid id_at_level(struct pid *pid, u64 level)
{
	struct upid id = {};
	if (level <= pid->level)
		read_kernel(&id, sizeof id, (char *)&pid->numbers[0] + level * sizeof id);
	return id;
}

/* The task's id where syscomb runs, or 0 if it cannot be seen from there. */
INLINE u32 id_of(struct task_struct *task, struct counters *counters)
{
	struct upid id = id_at_level(task->thread_pid, counters->namespace_level);
	return (u64)id.ns == counters->namespace ? id.nr : 0;
}

INLINE void name_tasks_as_the_caller_does(struct counters *counters)
{
	struct pid *own = current_task()->thread_pid;
	counters->namespace_level = own->level;
	counters->namespace = (u64)id_at_level(own, own->level).ns;
}

#if AUDITS
#include "audit/kernel.h"

MAP(syscomb_cgroup, MAP_CGROUPS, u32, u32, 1, 0);

/* Tasks come into a cgroup and leave it, so a task state alone does not settle this for the caller. */
INLINE bool is_in_scope(void)
{
	return settings.subject != SUBJECT_CGROUP || is_under_cgroup(&syscomb_cgroup, 0) == 1;
}
#else
#define is_in_scope() 1
#endif

INLINE bool is_subject(struct task_struct *task, struct counters *counters)
{
	/* Neither a kernel thread nor the machine's init can be sent SIGKILL. */
	if (task->flags & (PF_KTHREAD | PF_EXITING) || (task->tgid == 1 && settings.purpose >= PURPOSE_ERRNO))
		return 0;
	switch (settings.subject) {
	case SUBJECT_CALLER:
		return task == current_task();
	case SUBJECT_PROCESS:
		return id_of(task->group_leader, counters) == settings.subject_id;
	case SUBJECT_THREAD:
		return id_of(task, counters) == settings.subject_id;
	case SUBJECT_USER:
		return task->real_cred->uid.val == settings.subject_id && id_of(task, counters);
	default:
		return AUDITS && task == current_task() && is_in_scope() && counters->has_started &&
		       id_of(task->group_leader, counters) != settings.subject_id;
	}
}

/* The calling task's state, which is made now if it has become a subject without a fork. */
INLINE struct task_state *task_state_of_caller(struct counters *counters)
{
	struct task_struct *task = current_task();
	if (!is_in_scope())
		return 0;
	struct task_state *ts = task_state_of(task);
	if (!ts && settings.subject >= SUBJECT_USER && is_subject(task, counters))
		ts = follow(task, settings.start_state, counters);
	return ts;
}
