/* The beginning of a deed: what a security hook is shown, before the kernel acts on it.
 * None of these changes the kernel's decision. */
#pragma once

#include "calls.h"
#include "paths.h"
#include "sockets.h"

struct scene {
	struct ward *ward;
	struct progress *progress;
	/* The deed of the call that the task is in, whose result is then this one's too. */
	u8 call;
	struct desk *desk;
};

/* An io_uring worker is made by no fork, so it stands under its process's first thread. */
INLINE struct ward *ward_of_doer(struct progress *progress)
{
	struct task_struct *task = current_task();
	struct ward *ward = ward_of_caller(progress);
	return ward || !(task->flags & PF_IO_WORKER) || !is_in_scope() ? ward : ward_of(task->group_leader);
}

/* Says whether there is something to note, and if so takes a desk for it. */
INLINE bool begin(struct scene *scene, const u8 deed)
{
	struct task_struct *task = current_task();
	if (!is_in_scope() || !(scene->progress = get_progress()) || !(scene->ward = ward_of_doer(scene->progress)))
		return 0;
	struct errand *errand = &scene->ward->errand;
	struct pt_regs *registers = user_registers(task);
	/* The kernel keeps that there from a call's entry until it has the result. */
	bool is_in_call = registers->ax == -ENOSYS;
	struct call *call = is_in_call ? call_of(registers) : 0;
	u8 called = call ? call->deed : DEED_NONE;
	bool may_be_io_uring = !is_in_call || called == DEED_IO_URING;
	/* A stacked file system does its own work on the layers beneath with borrowed credentials. */
	if (READ(task->cred) != READ(task->real_cred) && !may_be_io_uring)
		return 0;
	/* The open that follows tells of the first, and the exec of the second. */
	if ((deed == DEED_NODE && called == DEED_OPEN) || (deed == DEED_OPEN && called == DEED_EXEC && !errand->call))
		return 0;
	if (deed == DEED_ACCEPT && called != DEED_ACCEPT && !may_be_io_uring)
		return 0;

	scene->call = may_be_io_uring ? DEED_NONE : called;
	if (scene->call && !errand->call)
		errand->call = count(scene->progress->audited_calls) + 1;
	scene->desk = take_desk(deed, scene->ward, scene->progress);
	if (scene->desk) {
		scene->desk->note.stage = scene->call ? STAGE_BEGUN : STAGE_ASIDE;
		scene->desk->note.call = scene->call ? errand->call : 0;
	}
	return 1;
}

INLINE void finish(struct scene *scene, const u8 deed)
{
	bool is_posted = post(scene->desk, scene->progress);
	if (scene->call == deed)
		scene->ward->errand.beginning = is_posted ? BEGINNING_POSTED : BEGINNING_LOST;
}

/* The kernel's object that the call is about, to know it again by. */
INLINE void remember(struct scene *scene, void *object)
{
	if (scene->call == scene->desk->note.deed)
		scene->ward->errand.object = object;
}

/* The body that follows has `scene`, `desk` and the hook's `args`. */
#define NOTE(name, deed)                                                               \
	INLINE void write_##name(struct scene *scene, struct desk *desk, void **args); \
	static __attribute__((noinline)) int note_##name(void **args)                  \
	{                                                                              \
		struct scene scene;                                                    \
		if (!begin(&scene, deed))                                              \
			return 0;                                                      \
		if (scene.desk)                                                        \
			write_##name(&scene, scene.desk, args);                        \
		finish(&scene, deed);                                                  \
		return 0;                                                              \
	}                                                                              \
	INLINE void write_##name(struct scene *scene, struct desk *desk, void **args)

/* The same, with a program that notes every pass of the hook. */
#define HOOK(name, deed)                            \
	static int note_##name(void **args);        \
	SECTION("lsm/" #name) int name(void **args) \
	{                                           \
		note_##name(args);                  \
		return 0;                           \
	}                                           \
	NOTE(name, deed)

/* The same for attaching to a cgroup, where it is 1 that lets the kernel go on. */
#define HOOK_ALSO_FOR_CGROUPS(name, deed)                          \
	static int note_##name(void **args);                       \
	SECTION("lsm_cgroup/" #name) int cgroup_##name(void **args) \
	{                                                          \
		note_##name(args);                                 \
		return 1;                                          \
	}                                                          \
	HOOK(name, deed)

HOOK_ALSO_FOR_CGROUPS(file_open, DEED_OPEN)
{
	struct file *file = args[0];
	write_file(desk, file);
	desk->note.flags = file->f_flags;
	desk->note.marks[0] |= file->f_mode & FMODE_CREATED ? PART_CREATED : 0;
}

/* It comes once, with the file that was asked for. Its interpreters are opened after it. */
HOOK_ALSO_FOR_CGROUPS(bprm_creds_for_exec, DEED_EXEC)
{
	struct linux_binprm *exec = args[0];
	write_file(desk, exec->file);
}

HOOK_ALSO_FOR_CGROUPS(path_mkdir, DEED_DIRECTORY)
{
	write_entry(desk, 0, args[0], args[1]);
	remember(scene, args[1]);
}

HOOK_ALSO_FOR_CGROUPS(path_mknod, DEED_NODE)
{
	write_entry(desk, 0, args[0], args[1]);
	remember(scene, args[1]);
	desk->note.flags = (u64)args[2];
}

HOOK_ALSO_FOR_CGROUPS(path_symlink, DEED_SYMLINK)
{
	write_entry(desk, 0, args[0], args[1]);
	remember(scene, args[1]);
	advance(desk, read_kernel_string(pen(desk), PATH_MAX, args[2]));
	end_part(desk, 1);
}

HOOK_ALSO_FOR_CGROUPS(path_link, DEED_LINK)
{
	write_entry(desk, 0, args[1], args[2]);
	remember(scene, args[2]);
	write_entry(desk, 1, args[1], args[0]);
}

HOOK_ALSO_FOR_CGROUPS(path_rename, DEED_RENAME)
{
	write_entry(desk, 0, args[0], args[1]);
	write_entry(desk, 1, args[2], args[3]);
	desk->note.flags = (u64)args[4];
}

HOOK_ALSO_FOR_CGROUPS(path_unlink, DEED_REMOVE)
{
	write_entry(desk, 0, args[0], args[1]);
}

HOOK_ALSO_FOR_CGROUPS(path_rmdir, DEED_REMOVE)
{
	write_entry(desk, 0, args[0], args[1]);
	desk->note.flags = REMOVES_DIRECTORY;
}

/* Attached to a cgroup, the next four would follow the socket's maker and not its user. */
HOOK(socket_bind, DEED_BIND)
{
	write_bytes(desk, args[1], (u32)(u64)args[2]);
	end_part(desk, LOCAL);
	remember(scene, args[0]);
}

HOOK(socket_connect, DEED_CONNECT)
{
	write_bytes(desk, args[1], (u32)(u64)args[2]);
	end_part(desk, PEER);
	remember(scene, args[0]);
}

NOTE(fast_open, DEED_CONNECT)
{
	struct msghdr *message = args[1];
	write_bytes(desk, message->msg_name, (u32)message->msg_namelen);
	end_part(desk, PEER);
	remember(scene, args[0]);
}

/* Once in a process. What it says to the kernel over netlink has no peer. */
static __attribute__((noinline)) int note_datagram(u16 *family)
{
	struct progress *progress = get_progress();
	struct ward *ward = progress ? ward_of_doer(progress) : 0;
	if (!ward || READ(*family) == AF_NETLINK)
		return 0;
	struct ward *leader = ward_of(current_task()->group_leader) ?: ward;
	if (__sync_lock_test_and_set(&leader->is_datagram_noted, 1))
		return 0;
	struct desk *desk = take_desk(DEED_DATAGRAM, ward, progress);
	if (desk)
		desk->note.stage = STAGE_ASIDE;
	post(desk, progress);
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
HOOK(sock_graft, DEED_ACCEPT)
{
	write_end(desk, LOCAL, args[0]);
	write_end(desk, PEER, args[0]);
}

/* A new name gets its inode only after the hook that shows it. */
SECTION("lsm/d_instantiate") int d_instantiate(void **args)
{
	struct ward *ward = is_in_scope() ? ward_of(current_task()) : 0;
	struct inode *inode = args[1];
	if (ward && inode && ward->errand.object == args[0]) {
		ward->errand.inode = inode->i_ino;
		ward->errand.device = inode->i_sb->s_dev;
	}
	return 0;
}
