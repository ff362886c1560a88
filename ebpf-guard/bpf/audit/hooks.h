/* The beginning of an audit event: what a security hook is shown, before the kernel acts on it.
 * None of these changes the kernel's decision. */
#pragma once

#include "calls.h"
#include "paths.h"
#include "sockets.h"

struct hook_context {
	struct task_state *ts;
	struct counters *counters;
	/* The event of the call that the task is in, whose result is then this one's too. */
	u8 call;
	struct scratch *scratch;
};

/* An io_uring worker is made by no fork, so it counts as its process's first thread. */
INLINE struct task_state *task_state_of_actor(struct counters *counters)
{
	struct task_struct *task = current_task();
	struct task_state *ts = task_state_of_caller(counters);
	return ts || !(task->flags & PF_IO_WORKER) || !is_in_scope() ? ts : task_state_of(task->group_leader);
}

/* Says whether there is something to note, and if so takes a scratch buffer for it. */
INLINE bool begin(struct hook_context *context, const u8 event)
{
	struct task_struct *task = current_task();
	if (!is_in_scope() || !(context->counters = get_counters()) ||
	    !(context->ts = task_state_of_actor(context->counters)))
		return 0;
	struct pending_call *pending = &context->ts->pending;
	struct pt_regs *registers = user_registers(task);
	/* The kernel keeps that there from a call's entry until it has the result. */
	bool is_in_call = registers->ax == -ENOSYS;
	struct signature *call = is_in_call ? call_of(registers) : 0;
	u8 called = call ? call->event : EVENT_NONE;
	bool may_be_io_uring = !is_in_call || called == EVENT_IO_URING;
	/* A stacked file system does its own work on the layers beneath with borrowed credentials. */
	if (READ(task->cred) != READ(task->real_cred) && !may_be_io_uring)
		return 0;
	/* The open that follows tells of the first, and the exec of the second. */
	if ((event == EVENT_NODE && called == EVENT_OPEN) ||
	    (event == EVENT_OPEN && called == EVENT_EXEC && !pending->call))
		return 0;
	if (event == EVENT_ACCEPT && called != EVENT_ACCEPT && !may_be_io_uring)
		return 0;

	context->call = may_be_io_uring ? EVENT_NONE : called;
	if (context->call && !pending->call)
		pending->call = count(context->counters->audited_calls) + 1;
	context->scratch = take_scratch(event, context->ts, context->counters);
	if (context->scratch) {
		context->scratch->note.stage = context->call ? STAGE_BEGUN : STAGE_UNPAIRED;
		context->scratch->note.call = context->call ? pending->call : 0;
	}
	return 1;
}

INLINE void finish(struct hook_context *context, const u8 event)
{
	bool is_posted = post(context->scratch, context->counters);
	if (context->call == event)
		context->ts->pending.beginning = is_posted ? BEGINNING_POSTED : BEGINNING_LOST;
}

/* The kernel's object that the call is about, to know it again by. */
INLINE void remember(struct hook_context *context, void *object)
{
	if (context->call == context->scratch->note.event)
		context->ts->pending.object = object;
}

/* The body that follows has `context`, `scratch` and the hook's `args`. */
#define NOTE(name, event)                                                                             \
	INLINE void write_##name(struct hook_context *context, struct scratch *scratch, void **args); \
	static __attribute__((noinline)) int note_##name(void **args)                                 \
	{                                                                                             \
		struct hook_context context;                                                          \
		if (!begin(&context, event))                                                          \
			return 0;                                                                     \
		if (context.scratch)                                                                  \
			write_##name(&context, context.scratch, args);                                \
		finish(&context, event);                                                              \
		return 0;                                                                             \
	}                                                                                             \
	INLINE void write_##name(struct hook_context *context, struct scratch *scratch, void **args)

/* The same, with a program that notes every pass of the hook. */
#define HOOK(name, event)                           \
	static int note_##name(void **args);        \
	SECTION("lsm/" #name) int name(void **args) \
	{                                           \
		note_##name(args);                  \
		return 0;                           \
	}                                           \
	NOTE(name, event)

/* The same for attaching to a cgroup, where it is 1 that lets the kernel go on. */
#define HOOK_ALSO_FOR_CGROUPS(name, event)                          \
	static int note_##name(void **args);                        \
	SECTION("lsm_cgroup/" #name) int cgroup_##name(void **args) \
	{                                                           \
		note_##name(args);                                  \
		return 1;                                           \
	}                                                           \
	HOOK(name, event)

HOOK_ALSO_FOR_CGROUPS(file_open, EVENT_OPEN)
{
	struct file *file = args[0];
	write_file(scratch, file);
	scratch->note.flags = file->f_flags;
	scratch->note.marks[0] |= file->f_mode & FMODE_CREATED ? PART_CREATED : 0;
}

/* It comes once, with the file that was asked for. Its interpreters are opened after it. */
HOOK_ALSO_FOR_CGROUPS(bprm_creds_for_exec, EVENT_EXEC)
{
	struct linux_binprm *exec = args[0];
	write_file(scratch, exec->file);
}

HOOK_ALSO_FOR_CGROUPS(path_mkdir, EVENT_DIRECTORY)
{
	write_entry(scratch, 0, args[0], args[1]);
	remember(context, args[1]);
}

HOOK_ALSO_FOR_CGROUPS(path_mknod, EVENT_NODE)
{
	write_entry(scratch, 0, args[0], args[1]);
	remember(context, args[1]);
	scratch->note.flags = (u64)args[2];
}

HOOK_ALSO_FOR_CGROUPS(path_symlink, EVENT_SYMLINK)
{
	write_entry(scratch, 0, args[0], args[1]);
	remember(context, args[1]);
	advance(scratch, read_kernel_string(cursor(scratch), PATH_MAX, args[2]));
	end_part(scratch, 1);
}

HOOK_ALSO_FOR_CGROUPS(path_link, EVENT_LINK)
{
	write_entry(scratch, 0, args[1], args[2]);
	remember(context, args[2]);
	write_entry(scratch, 1, args[1], args[0]);
}

HOOK_ALSO_FOR_CGROUPS(path_rename, EVENT_RENAME)
{
	write_entry(scratch, 0, args[0], args[1]);
	write_entry(scratch, 1, args[2], args[3]);
	scratch->note.flags = (u64)args[4];
}

HOOK_ALSO_FOR_CGROUPS(path_unlink, EVENT_REMOVE)
{
	write_entry(scratch, 0, args[0], args[1]);
}

HOOK_ALSO_FOR_CGROUPS(path_rmdir, EVENT_REMOVE)
{
	write_entry(scratch, 0, args[0], args[1]);
	scratch->note.flags = REMOVES_DIRECTORY;
}

/* Attached to a cgroup, the next four would follow the socket's maker and not its user. */
HOOK(socket_bind, EVENT_BIND)
{
	write_bytes(scratch, args[1], (u32)(u64)args[2]);
	end_part(scratch, LOCAL);
	remember(context, args[0]);
}

HOOK(socket_connect, EVENT_CONNECT)
{
	write_bytes(scratch, args[1], (u32)(u64)args[2]);
	end_part(scratch, PEER);
	remember(context, args[0]);
}

NOTE(fast_open, EVENT_CONNECT)
{
	struct msghdr *message = args[1];
	write_bytes(scratch, message->msg_name, (u32)message->msg_namelen);
	end_part(scratch, PEER);
	remember(context, args[0]);
}

/* Once in a process. What it says to the kernel over netlink has no peer. */
static __attribute__((noinline)) int note_datagram(u16 *family)
{
	struct counters *counters = get_counters();
	struct task_state *ts = counters ? task_state_of_actor(counters) : 0;
	if (!ts || READ(*family) == AF_NETLINK)
		return 0;
	struct task_state *leader = task_state_of(current_task()->group_leader) ?: ts;
	if (__sync_lock_test_and_set(&leader->is_datagram_noted, 1))
		return 0;
	struct scratch *scratch = take_scratch(EVENT_DATAGRAM, ts, counters);
	if (scratch)
		scratch->note.stage = STAGE_UNPAIRED;
	post(scratch, counters);
	return 0;
}

SECTION("lsm/socket_sendmsg") int socket_sendmsg(void **args)
{
	struct msghdr *message = args[1];
	if (!message->msg_name || !message->msg_namelen)
		return 0;
	if (message->msg_flags & MSG_FASTOPEN)
		note_fast_open(args);
	else
		note_datagram(message->msg_name);
	return 0;
}

/* `socket_accept` comes before there is a peer. This comes once the connection is taken. */
HOOK(sock_graft, EVENT_ACCEPT)
{
	write_end(scratch, LOCAL, args[0]);
	write_end(scratch, PEER, args[0]);
}

/* A new name gets its inode only after the hook that shows it. */
SECTION("lsm/d_instantiate") int d_instantiate(void **args)
{
	struct task_state *ts = is_in_scope() ? task_state_of(current_task()) : 0;
	struct inode *inode = args[1];
	if (ts && inode && ts->pending.object == args[0]) {
		ts->pending.inode = inode->i_ino;
		ts->pending.device = inode->i_sb->s_dev;
	}
	return 0;
}
