/* The points that are events in a process's life: a read from a peer, and the start of a program.
 * The library's `policy/boundary.rs` has the same rules. */
#pragma once

#include "transitions.h"

#define RESOLVER_PORT 53
#define FNV_START 0xcbf29ce484222325ull
#define FNV_PRIME 0x100000001b3ull

struct name {
	const char *path, *last_part;
	u64 hash;
};

static long hash_byte(u32 index, struct name *name)
{
	u8 byte = READ(*(u8 *)(name->path + index));
	if (byte == '/')
		name->hash = FNV_START, name->last_part = name->path + index + 1;
	else if (byte)
		name->hash = (name->hash ^ byte) * FNV_PRIME;
	return !byte;
}

INLINE struct name name_at(const void *path)
{
	struct name name = { path, path, FNV_START };
	repeat(PATH_MAX, hash_byte, &name, 0);
	return name;
}

INLINE struct name executable_of(struct task_struct *task)
{
	return name_at(task->mm->exe_file->f_path.dentry->d_name.name);
}

/* `path` is what the exec was given, or null for a task that was running already. */
INLINE void name_program(struct task_struct *task, struct process *process, const char *path)
{
	const u64 in_proc = 0x2f636f72702f, in_dev_fd = 0x2f64662f7665642f;
	struct name executable = executable_of(task);
	u64 start = READ(*(u64 *)path);
	struct name program = !path || (start & 0xffffffffffff) == in_proc || start == in_dev_fd ? executable : name_at(path);
	if (process->executable != executable.hash)
		process->master = process->has_forked = 0;
	if (!path && executable_of(task->real_parent).hash == executable.hash)
		process->master = task->real_parent->tgid;
	process->executable = executable.hash, process->program = program.hash, process->met = 0;
	read_kernel_string(process->name, sizeof process->name, program.last_part);
}

struct search {
	u64 program;
	/* The kind of point, and what else it may ask for. */
	u64 offered;
	/* The most particular point so far, above its state: for any program, and for this one. */
	u64 for_any, for_own;
	u32 from, is_named;
};

static long try_point(u32 to, struct search *search)
{
	u32 key = to;
	struct edges *state = map_lookup(&syscomb_edges, &key);
	if (!state || !(state->point & search->offered & (POINT_READ | POINT_EXEC)) || !has_edge(search->from, to))
		return 0;
	u64 rank = state->point & ~search->offered ? 0 : state->point << 8 | to;
	if (state->program == search->program) {
		search->is_named = 1;
		if (rank > search->for_own)
			search->for_own = rank;
	} else if (!state->program && rank > search->for_any) {
		search->for_any = rank;
	}
	return 0;
}

INLINE void reach(struct task_state *ts, struct process *process, u64 offered, struct counters *counters)
{
	struct search search = { .program = process->program, .offered = offered, .from = ts->state };
	repeat(settings.states, try_point, &search, 0);
	u8 to = search.is_named ? search.for_own : search.for_any;
	if (to)
		move_process(ts, to, counters);
}

INLINE void start_program(struct task_struct *task, struct task_state *ts, struct process *process,
			  struct counters *counters)
{
	process->is_loading = 0;
	note_step(task, ts, process, NOTE_EXEC, 0, process->program, counters);
	if (settings.is_process_scope && settings.purpose != PURPOSE_LEARN)
		reach(ts, process, POINT_EXEC, counters);
}

struct loader_query {
	struct process *process;
};

static long note_loader(struct task_struct *task, struct vm_area_struct *mapping, struct loader_query *query)
{
	if ((u64)mapping->vm_file != (u64)task->mm->exe_file)
		query->process->loader_start = mapping->vm_start, query->process->loader_end = mapping->vm_end;
	return 0;
}

/* The program starts with its first call from outside the dynamic loader, if it has one. */
INLINE void await_program(struct task_struct *task, struct task_state *ts, struct counters *counters)
{
	struct loader_query query = { &ts->process };
	ts->process.loader_start = ts->process.loader_end = 0;
	ts->process.is_loading = 1;
	find_mapping(task, user_registers(task)->ip, note_loader, &query, 0);
	if (!ts->process.loader_end)
		start_program(task, ts, &ts->process, counters);
}

INLINE struct socket *socket_at(struct task_struct *task, u32 descriptor)
{
	struct fdtable *table = READ(READ(task->files)->fdt);
	struct file *file = descriptor < READ(table->max_fds) ? READ(READ(table->fd)[descriptor]) : 0;
	return file && (READ(READ(file->f_inode)->i_mode) & S_IFMT) == S_IFSOCK ? READ(file->private_data) : 0;
}

/* Zero for what is no peer. */
INLINE u8 peer_at(struct task_struct *task, u32 descriptor)
{
	struct socket *socket = socket_at(task, descriptor);
	if (!socket)
		return 0;
	struct sock *any = READ(socket->sk);
	struct sock_common *common = (void *)any;
	struct unix_sock *local = (void *)any;
	u16 family = READ(common->skc_family), port = __builtin_bswap16(READ(common->skc_dport));
	short type = READ(socket->type);
	u8 client = type == SOCK_STREAM || type == SOCK_SEQPACKET ? PEER_CLIENT : PEER_DATAGRAM;
	if (family == AF_NETLINK || family == AF_ALG)
		return 0;
	/* An accepted socket has its listener's name, or else its backlog. */
	if (family == AF_UNIX)
		return (EXISTS(local->addr) && READ(local->addr)) || socket == socket_at(task, 0) ? client : 0;
	if (!port || READ(any->sk_max_ack_backlog))
		return client;
	return port == RESOLVER_PORT ? 0 : PEER_OUTGOING;
}

INLINE void at_read(struct task_struct *task, struct task_state *ts, struct process *process, u32 descriptor,
		    struct counters *counters)
{
	bool is_learning = settings.purpose == PURPOSE_LEARN;
	u8 peer = is_learning && process->met >= PEER_CLIENT ? 0 : peer_at(task, descriptor);
	if (!peer)
		return;
	bool is_orphan = !is_learning && peer != PEER_OUTGOING && !process->has_forked;
	bool is_worker = process->master && (is_orphan || task->real_parent->tgid == process->master);
	if (!is_learning) {
		u64 offered = POINT_READ | (peer != PEER_OUTGOING ? POINT_CLIENTS_ONLY : 0) |
			      (is_worker ? POINT_WORKERS_ONLY : 0);
		/* A client is a peer too, so one read may lead through two points. */
		reach(ts, process, offered, counters);
		reach(ts, process, offered, counters);
	} else if (peer > process->met) {
		process->met = peer;
		note_step(task, ts, process, is_worker ? NOTE_WORKERS_READ : NOTE_READ, peer, peer, counters);
	}
}

/* In the parent, whose child is a new process. */
INLINE void begin_process(struct task_struct *task, struct task_state *ts, struct process *parent,
			  struct counters *counters)
{
	struct task_struct *forker = current_task();
	parent->has_forked = 1;
	read_kernel(&ts->process, sizeof *parent, parent);
	ts->process.master = forker->tgid, ts->process.has_forked = 0, ts->process.met = 0;
	note_step(task, ts, &ts->process, NOTE_FORK, id_of(forker->group_leader, counters), 0, counters);
}
