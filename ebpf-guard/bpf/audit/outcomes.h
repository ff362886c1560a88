/* The end of a deed: its call's result, and the deeds that no hook shows. */
#pragma once

#include "calls.h"
#include "paths.h"
#include "sockets.h"

/* The call reached no hook, so all there is to go by is what the program passed. */
INLINE void write_claims(struct desk *desk, struct call *call)
{
	u64 flags = argument(call->flags, call->fixed_flags);
	if (call->has_flags_in_memory)
		read_user(&flags, sizeof flags, (void *)flags);
	desk->note.flags = flags;

	desk->part_marks = PART_CLAIMED;
	if (call->paths[0])
		write_claimed_path(desk, argument(call->directories[0], AT_FDCWD), argument(call->paths[0], 0));
	end_part(desk, 0);
	if (call->deed == DEED_SYMLINK)
		write_claimed_text(desk, argument(call->paths[1], 0));
	else if (call->paths[1])
		write_claimed_path(desk, argument(call->directories[1], AT_FDCWD), argument(call->paths[1], 0));
	end_part(desk, 1);
}

/* The kernel has just copied them there, and the program has yet to run. */
INLINE void write_arguments(struct desk *desk)
{
	struct mm_struct *memory = current_task()->mm;
	u64 whole = memory->arg_end - memory->arg_start, size = at_most(whole, PATH_MAX);
	if (read_user(pen(desk), size, (void *)memory->arg_start) == 0)
		desk->used += size;
	desk->part_marks = size < whole ? PART_TRUNCATED : 0;
	end_part(desk, 1);
}

/* The kernel chooses a port after the hook. The socket is read only if it is still open. */
INLINE void write_local_end(struct desk *desk, struct socket *socket)
{
	struct file *file = file_at(argument(1, 0));
	if (file && READ(file->private_data) == socket)
		write_end(desk, LOCAL, READ(socket->sk));
}

INLINE void write_sequel(struct desk *desk, struct errand *errand, long result)
{
	u8 deed = desk->note.deed;
	if (deed == DEED_EXEC && result == 0)
		write_arguments(desk);
	else if ((deed == DEED_BIND || deed == DEED_CONNECT) && (result >= 0 || result == -EINPROGRESS))
		write_local_end(desk, errand->object);
	desk->note.inodes[0] = errand->inode;
	desk->note.devices[0] = errand->device;
}

/* A new task has had its note, and an event loop ends each round with an empty `accept`. */
INLINE bool is_left_out(struct call *call, long result)
{
	return call->is_optional || result == -ERESTARTNOINTR || (call->deed == DEED_SPAWN && result >= 0) ||
	       (call->deed == DEED_ACCEPT && result == -EAGAIN);
}

SECTION("tp_btf/sys_exit") int on_outcome(void **registers_and_result)
{
	struct call *call = call_of(registers_and_result[0]);
	struct progress *progress = get_progress();
	if (!is_deed(call) || !progress)
		return 0;
	/* It may have been moved out of the cgroup since the call began. */
	struct ward *ward = ward_of_caller(progress) ?: ward_of(current_task());
	if (!ward || (!ward->errand.call && !is_in_scope()))
		return 0;
	struct errand errand = ward->errand;
	ward->errand = (struct errand){};
	long result = (long)registers_and_result[1];
	if ((!errand.call && is_left_out(call, result)) || errand.beginning == BEGINNING_LOST)
		return 0;

	struct desk *desk = take_desk(call->deed, ward, progress);
	if (desk) {
		desk->note.stage = errand.is_denied && result < 0 ? STAGE_DENIED : STAGE_ENDED;
		desk->note.call = errand.call;
		desk->note.result = result;
		if (errand.beginning == BEGINNING_POSTED)
			write_sequel(desk, &errand, result);
		else
			write_claims(desk, call);
	}
	post(desk, progress);
	return 0;
}

INLINE void note_denial(struct ward *ward)
{
	ward->errand.is_denied = is_deed(call_of(user_registers(current_task())));
}

/* Before the child runs, so that none of its deeds comes first. */
INLINE void note_birth(struct task_struct *child, struct ward *parent, struct progress *progress)
{
	struct desk *desk = take_desk(DEED_SPAWN, parent, progress);
	if (desk) {
		desk->note.stage = STAGE_ENDED;
		desk->note.result = id_of(child, progress);
		desk->note.flags = child->group_leader == child ? 0 : MAKES_THREAD;
	}
	post(desk, progress);
}

INLINE void note_death(struct task_struct *task, struct ward *ward, struct progress *progress)
{
	struct signal_struct *process = task->signal;
	if (process->live.counter || !is_in_scope())
		return;
	/* Two threads can both find that none is left. */
	struct ward *leader = ward_of(task->group_leader) ?: ward;
	if (__sync_lock_test_and_set(&leader->is_exit_noted, 1))
		return;
	struct desk *desk = take_desk(DEED_EXIT, ward, progress);
	if (desk) {
		desk->note.stage = STAGE_ENDED;
		desk->note.flags = process->flags & SIGNAL_GROUP_EXIT ? process->group_exit_code : task->exit_code;
	}
	post(desk, progress);
}
