/* Which tasks are followed.
 *
 * A ward hangs on the task itself, so it needs no care when an exec changes a
 * thread's id. The kernel refuses to create task storage while a preempted task
 * on the same processor is reading some; such a ward goes to the spill table. */
#pragma once

#include "maps.h"

INLINE struct ward *ward_of(struct task_struct *task)
{
	struct ward *ward = task_storage(&syscomb_wards, task, 0, 0);
	if (ward)
		return ward;
	struct progress *progress = get_progress();
	if (!progress || !progress->spilled_tasks)
		return 0;
	u64 key = (u64)task;
	return map_lookup(&syscomb_spill, &key);
}

INLINE struct ward *spill(struct task_struct *task, struct progress *progress)
{
	static const struct ward blank;
	const u64 only_if_new = 1;
	u64 key = (u64)task;
	if (map_update(&syscomb_spill, &key, &blank, only_if_new) == 0)
		count(progress->spilled_tasks);
	return map_lookup(&syscomb_spill, &key);
}

INLINE void release(struct task_struct *task, struct ward *ward, struct progress *progress)
{
	u64 key = (u64)task;
	if (__sync_lock_test_and_set(&ward->life, GONE) == COUNTED)
		uncount(progress->live_tasks);
	if (progress->spilled_tasks && map_delete(&syscomb_spill, &key) == 0)
		uncount(progress->spilled_tasks);
}

/* Starts to follow `task` in `state`. A fork and an iterator may both get here for one task. */
INLINE struct ward *follow(struct task_struct *task, u32 state, struct progress *progress)
{
	struct ward *ward = task_storage(&syscomb_wards, task, 0, STORAGE_CREATE) ?: spill(task, progress);
	if (!ward) {
		count(progress->escaped_tasks);
		return 0;
	}
	if (__sync_val_compare_and_swap(&ward->life, UNCOUNTED, COUNTED) == UNCOUNTED) {
		ward->state = state;
		ward->has_left_start = state != 0;
		ward->has_started = settings.subject != SUBJECT_CALLER;
		count(progress->live_tasks);
		if (state == 0)
			count(progress->tasks_in_start);
	}
	return ward;
}

/* The policy applies to all threads of a process once its first has reached the entry point. */
INLINE bool has_started(struct task_struct *task, struct ward *ward)
{
	if (!ward->has_started) {
		struct ward *leader = ward_of(task->group_leader);
		ward->has_started = leader && leader->has_started;
	}
	return ward->has_started;
}

INLINE void start(struct ward *ward, struct progress *progress)
{
	ward->has_started = 1;
	progress->has_started = 1;
}

INLINE struct upid id_at_level(struct pid *pid, u64 level)
{
	struct upid id = {};
	if (level <= pid->level)
		read_kernel(&id, sizeof id, (char *)&pid->numbers[0] + level * sizeof id);
	return id;
}

/* The task's id where syscomb runs, or 0 if it cannot be seen from there. */
INLINE u32 id_of(struct task_struct *task, struct progress *progress)
{
	struct upid id = id_at_level(task->thread_pid, progress->namespace_level);
	return (u64)id.ns == progress->namespace ? id.nr : 0;
}

INLINE void name_tasks_as_the_caller_does(struct progress *progress)
{
	struct pid *own = current_task()->thread_pid;
	progress->namespace_level = own->level;
	progress->namespace = (u64)id_at_level(own, own->level).ns;
}

#if AUDITS
#include "audit/kernel.h"

MAP(syscomb_cgroup, MAP_CGROUPS, u32, u32, 1, 0);

/* Tasks come into a cgroup and leave it, so a ward alone does not settle this for the caller. */
INLINE bool is_in_scope(void)
{
	return settings.subject != SUBJECT_CGROUP || is_under_cgroup(&syscomb_cgroup, 0) == 1;
}
#else
#define is_in_scope() 1
#endif

INLINE bool is_subject(struct task_struct *task, struct progress *progress)
{
	/* Neither a kernel thread nor the machine's init can be sent SIGKILL. */
	if (task->flags & (PF_KTHREAD | PF_EXITING) || (task->tgid == 1 && settings.purpose >= PURPOSE_ERRNO))
		return 0;
	switch (settings.subject) {
	case SUBJECT_CALLER:
		return task == current_task();
	case SUBJECT_PROCESS:
		return id_of(task->group_leader, progress) == settings.subject_id;
	case SUBJECT_THREAD:
		return id_of(task, progress) == settings.subject_id;
	case SUBJECT_USER:
		return task->real_cred->uid.val == settings.subject_id && id_of(task, progress);
	default:
		return AUDITS && task == current_task() && is_in_scope() && progress->has_started &&
		       id_of(task->group_leader, progress) != settings.subject_id;
	}
}

/* The calling task's ward, which is made now if it has become a subject without a fork. */
INLINE struct ward *ward_of_caller(struct progress *progress)
{
	struct task_struct *task = current_task();
	if (!is_in_scope())
		return 0;
	struct ward *ward = ward_of(task);
	if (!ward && settings.subject >= SUBJECT_USER && is_subject(task, progress))
		ward = follow(task, settings.start_state, progress);
	return ward;
}
