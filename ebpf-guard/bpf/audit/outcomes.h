/* The end of an event: its call's result, and the events that no hook shows. */
#pragma once

#include "calls.h"
#include "paths.h"
#include "sockets.h"

/* The call reached no hook, so all there is to go by is what the program passed. */
INLINE void write_claims(struct scratch *scratch, struct signature *call)
{
	u64 flags = argument(call->flags, call->fixed_flags);
	if (call->has_flags_in_memory)
		read_user(&flags, sizeof flags, (void *)flags);
	scratch->note.flags = flags;

	scratch->part_marks = PART_CLAIMED;
	if (call->paths[0])
		write_claimed_path(scratch, argument(call->directories[0], AT_FDCWD), argument(call->paths[0], 0));
	end_part(scratch, 0);
	if (call->event == EVENT_SYMLINK)
		write_claimed_text(scratch, argument(call->paths[1], 0));
	else if (call->paths[1])
		write_claimed_path(scratch, argument(call->directories[1], AT_FDCWD), argument(call->paths[1], 0));
	end_part(scratch, 1);
}

/* The kernel has just copied them there, and the program has yet to run. */
INLINE void write_arguments(struct scratch *scratch)
{
	struct mm_struct *memory = current_task()->mm;
	u64 whole = memory->arg_end - memory->arg_start, size = at_most(whole, PATH_MAX);
	if (read_user(cursor(scratch), size, (void *)memory->arg_start) == 0)
		scratch->used += size;
	scratch->part_marks = size < whole ? PART_TRUNCATED : 0;
	end_part(scratch, 1);
}

/* The kernel chooses a port after the hook. The socket is read only if it is still open. */
INLINE void write_local_end(struct scratch *scratch, struct socket *socket)
{
	struct file *file = file_at(argument(1, 0));
	if (file && READ(file->private_data) == socket)
		write_end(scratch, LOCAL, READ(socket->sk));
}

INLINE void write_results(struct scratch *scratch, struct pending_call *pending, long result)
{
	u8 event = scratch->note.event;
	if (event == EVENT_EXEC && result == 0)
		write_arguments(scratch);
	else if ((event == EVENT_BIND || event == EVENT_CONNECT) && (result >= 0 || result == -EINPROGRESS))
		write_local_end(scratch, pending->object);
	scratch->note.inodes[0] = pending->inode;
	scratch->note.devices[0] = pending->device;
}

/* A new task has had its note, and an event loop ends each round with an empty `accept`. */
INLINE bool is_left_out(struct signature *call, long result)
{
	return call->is_optional || result == -ERESTARTNOINTR || (call->event == EVENT_SPAWN && result >= 0) ||
	       (call->event == EVENT_ACCEPT && result == -EAGAIN);
}

SECTION("tp_btf/sys_exit") int on_outcome(void **registers_and_result)
{
	struct signature *call = call_of(registers_and_result[0]);
	struct counters *counters = get_counters();
	if (!is_audited(call) || !counters)
		return 0;
	/* It may have been moved out of the cgroup since the call began. */
	struct task_state *ts = task_state_of_caller(counters) ?: task_state_of(current_task());
	if (!ts || (!ts->pending.call && !is_in_scope()))
		return 0;
	struct pending_call pending = ts->pending;
	ts->pending = (struct pending_call){};
	long result = (long)registers_and_result[1];
	if ((!pending.call && is_left_out(call, result)) || pending.beginning == BEGINNING_LOST)
		return 0;

	struct scratch *scratch = take_scratch(call->event, ts, counters);
	if (scratch) {
		scratch->note.stage = pending.is_denied && result < 0 ? STAGE_DENIED : STAGE_ENDED;
		scratch->note.call = pending.call;
		scratch->note.result = result;
		if (pending.beginning == BEGINNING_POSTED)
			write_results(scratch, &pending, result);
		else
			write_claims(scratch, call);
	}
	post(scratch, counters);
	return 0;
}

INLINE void note_denial(struct task_state *ts)
{
	ts->pending.is_denied = is_audited(call_of(user_registers(current_task())));
}

/* Before the child runs, so that none of its events comes first. */
INLINE void note_clone(struct task_struct *child, struct task_state *parent, struct counters *counters)
{
	struct scratch *scratch = take_scratch(EVENT_SPAWN, parent, counters);
	if (scratch) {
		scratch->note.stage = STAGE_ENDED;
		scratch->note.result = id_of(child, counters);
		scratch->note.flags = child->group_leader == child ? 0 : MAKES_THREAD;
	}
	post(scratch, counters);
}

INLINE void note_exit(struct task_struct *task, struct task_state *ts, struct counters *counters)
{
	struct signal_struct *process = task->signal;
	if (process->live.counter || !is_in_scope())
		return;
	/* Two threads can both find that none is left. */
	struct task_state *leader = task_state_of(task->group_leader) ?: ts;
	if (__sync_lock_test_and_set(&leader->is_exit_noted, 1))
		return;
	struct scratch *scratch = take_scratch(EVENT_EXIT, ts, counters);
	if (scratch) {
		scratch->note.stage = STAGE_ENDED;
		scratch->note.flags = process->flags & SIGNAL_GROUP_EXIT ? process->group_exit_code : task->exit_code;
	}
	post(scratch, counters);
}
