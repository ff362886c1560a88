/* The guard's programs. Each returns at once for a task that it does not follow.
 *
 * A call is checked once: on `sys_enter` where that is attached, else by the
 * kprobe. `sys_enter` cannot stop a call, so it marks the task state, a kprobe or a
 * security hook fails the call, and `sys_exit` ends the process if none did.
 *
 * This is compiled twice, so that only a guard that audits loads anything of `audit/`. */
#include "verdict.h"

#if AUDITS
#include "audit/hooks.h"
#include "audit/outcomes.h"
#else
#define note_clone(child, parent, counters)
#define note_denial(ts)
#define note_exit(task, ts, counters)
#endif

/* The kernel lends these helpers only to programs that may be used under the GPL. */
char licence_text[] SECTION("license") = "Dual MIT/GPL";

#define FOLLOWED_OR_RETURN(task)                     \
	struct task_state *ts = task_state_of(task); \
	struct counters *counters = get_counters();  \
	if (!ts || !counters)                        \
	return 0

/* An audit has no `sys_enter` to take in the tasks that come by themselves. */
#define CALLER_FOLLOWED_OR_RETURN()                                                                      \
	struct counters *counters = get_counters();                                                      \
	struct task_state *ts =                                                                          \
		!counters ? 0 : AUDITS ? task_state_of_caller(counters) : task_state_of(current_task()); \
	if (!ts)                                                                                         \
	return 0

/* Follows the subject's tasks, and writes a byte for each that is new. */
SECTION("iter/task") int register_tasks(struct bpf_iter__task *iteration)
{
	struct task_struct *task = iteration->task;
	struct counters *counters = get_counters();
	if (!task || !counters)
		return 0;
	if (!counters->namespace)
		name_tasks_as_the_caller_does(counters);
	if (settings.subject != SUBJECT_CALLER)
		counters->has_started = 1;
	if (!is_subject(task, counters) || task_state_of(task))
		return 0;
	struct task_state *ts = follow(task, settings.start_state, counters);
	if (!ts)
		return 0;
	if (has_processes() && settings.subject != SUBJECT_CALLER && task == task->group_leader) {
		name_program(task, &ts->process, 0);
		note_step(task, ts, &ts->process, NOTE_EXEC, 0, ts->process.program, counters);
	}
	/* Its exit may have come just too early to find the task state. */
	if (*(volatile u32 *)&task->flags & PF_EXITING)
		release(task, ts, counters);
	u8 mark = 1;
	iterator_write(iteration->meta->seq, &mark, sizeof mark);
	return 0;
}

/* Writes the process id of each task that is followed. */
SECTION("iter/task") int list_tasks(struct bpf_iter__task *iteration)
{
	struct task_struct *task = iteration->task;
	if (!task)
		return 0;
	FOLLOWED_OR_RETURN(task);
	u32 pid = id_of(task->group_leader, counters);
	iterator_write(iteration->meta->seq, &pid, sizeof pid);
	return 0;
}

SECTION("tp_btf/sched_process_fork") int on_fork(struct task_struct **parent_and_child)
{
	CALLER_FOLLOWED_OR_RETURN();
	struct process *process = &leader_of(current_task(), ts)->process;
	note_clone(parent_and_child[1], ts, counters);
	struct task_state *child = follow(parent_and_child[1], ts->state, counters);
	if (!child) {
		if (settings.purpose >= PURPOSE_ERRNO)
			kill_process(ts);
		return 0;
	}
	child->state = ts->state;
	child->first_row = ts->first_row;
	if (has_processes() && parent_and_child[1]->tgid != parent_and_child[0]->tgid)
		begin_process(parent_and_child[1], child, process, counters);
	/* A process that a constructor forks passes no entry point. The library announces it itself. */
	bool starts_now =
		!settings.has_library && counters->execs && parent_and_child[1]->mm != parent_and_child[0]->mm;
	child->has_started = starts_now || has_started(parent_and_child[0], ts);
	child->is_killed = ts->is_killed;
	/* The child of a refused fork is ended when it returns from it, as its parent is. */
	if (ts->is_refused) {
		child->is_refused = 1;
		child->report = ts->report;
	}
	return 0;
}

SECTION("tp_btf/sched_process_exec") int on_exec(struct linux_binprm **arguments)
{
	CALLER_FOLLOWED_OR_RETURN();
	if (ts->is_leaving)
		ts->first_row = settings.states;
	/* Nothing would see the entry point of a program that a constructor executes. */
	bool is_first = count(counters->execs) == 0;
	if (is_first ? settings.starts_at_exec : !settings.has_library || ts->is_leaving)
		start(ts, counters);
	if (!has_processes())
		return 0;
	struct task_struct *task = current_task();
	name_program(task, &ts->process, arguments[2]->filename);
	if (is_first && settings.subject == SUBJECT_CALLER)
		note_step(task, ts, &ts->process, NOTE_EXEC, 0, ts->process.program, counters);
	else if (!settings.has_library || ts->first_row)
		await_program(task, ts, counters);
	return 0;
}

SECTION("tp_btf/sched_process_exit") int on_exit(void *context)
{
	struct task_struct *task = current_task();
	FOLLOWED_OR_RETURN(task);
	if (ts->is_refused && !is_detached())
		report_outcome(ts, OUTCOME_LATE, counters);
	note_exit(task, ts, counters);
	release(task, ts, counters);
	return 0;
}

/* For learning. The library keeps these three unblocked, so it has to pass on one that is sent to a process. */
SECTION("tp_btf/signal_generate") int on_signal(u64 *arguments)
{
	int signal = arguments[0], is_for_process = arguments[3];
	if (!is_for_process || (signal != SIGSYS && signal != SIGSEGV && signal != SIGBUS && signal != SIGHUP))
		return 0;
	struct task_struct *task = (struct task_struct *)arguments[2];
	FOLLOWED_OR_RETURN(task);
	if (signal == SIGHUP)
		count(counters->hangups);
	else if (has_started(task, ts))
		set_bit(&counters->calls[(u8)ts->state][RT_TGSIGQUEUEINFO / 64], RT_TGSIGQUEUEINFO);
	return 0;
}

SECTION("uprobe") int on_point(struct pt_regs *registers)
{
	struct task_struct *task = current_task();
	CALLER_FOLLOWED_OR_RETURN();
	u32 to = attach_cookie(registers);
	if (to == COOKIE_ANNOUNCED)
		to = registers->di;
	else if (settings.has_library && !ts->first_row)
		return 0;

	if (to == COOKIE_START)
		start(ts, counters);
	else if (to == COOKIE_LEAVING || to == COOKIE_STAYING)
		ts->is_leaving = to == COOKIE_LEAVING;
	else if (has_started(task, ts))
		transition(ts, to, registers->ip, counters);
	return 0;
}

SECTION("tp_btf/sys_enter") int on_sys_enter(struct pt_regs **registers)
{
	struct task_struct *task = current_task();
	struct counters *counters = get_counters();
	if (!counters)
		return 0;
	struct task_state *ts = task_state_of_caller(counters);
	if (ts && settings.purpose == PURPOSE_LEARN)
		ts->is_between_calls = 0;
	if (!ts || !has_started(task, ts))
		return 0;

	u8 verdict = check_call(task, ts, registers[0], counters);
	if (verdict == RULE_ALLOWS)
		return 0;
	if (settings.purpose == PURPOSE_LOG) {
		report_outcome(ts, OUTCOME_ALLOWED, counters);
	} else if (!settings.watches_exit) {
		report_outcome(ts, OUTCOME_LATE, counters);
	} else {
		ts->is_refused = 1;
		ts->was_stopped = 0;
		if (verdict & RULE_KILLS_ON_ENTRY)
			kill_process(ts);
	}
	return 0;
}

SECTION("tp_btf/sys_exit") int on_sys_exit(long *registers_and_result)
{
	struct task_struct *task = current_task();
	FOLLOWED_OR_RETURN(task);
	if (settings.purpose == PURPOSE_LEARN) {
		/* The program's own seccomp filter has refused it, but the interposer would check it. */
		if (ts->is_between_calls && has_started(task, ts))
			check_call(task, ts, user_registers(task), counters);
		ts->is_between_calls = 1;
	}
	if (!ts->is_refused)
		return 0;
	ts->is_refused = 0;
	/* Some calls go on without what a hook denied them. ENOSYS says that the kernel lacks the call. */
	long result = registers_and_result[1];
	if ((ts->was_stopped && result < 0) || result == -ENOSYS)
		report_stopped(ts, counters);
	else if (!is_detached())
		report_outcome(ts, OUTCOME_LATE, counters);
	return 0;
}

SECTION("kprobe") int on_syscall(struct pt_regs *probe)
{
	struct task_struct *task = current_task();
	FOLLOWED_OR_RETURN(task);
	if (settings.watches_entry) {
		if (!ts->is_refused)
			return 0;
		ts->was_stopped = 1;
	} else {
		struct pt_regs *registers = user_registers(task);
		/* The vsyscall page, which only tells the time, comes here without a number. */
		bool is_syscall = registers->orig_ax != -1ull;
		if (!has_started(task, ts) || !is_syscall || check_call(task, ts, registers, counters) == RULE_ALLOWS)
			return 0;
		report_stopped(ts, counters);
	}
	note_denial(ts);
	override_return(probe, -(long)ts->report.error);
	return 0;
}

/* Loaded once for each security hook. */
SECTION("lsm/any") long on_security(void *context)
{
	struct task_state *ts = task_state_of(current_task());
	if (!ts || !ts->is_refused)
		return 0;
	ts->was_stopped = 1;
	note_denial(ts);
	/* The verifier must see that this is an errno, and loses track of a negated number. */
	long result = -(long)ts->report.error;
	__asm__ volatile("" : "+r"(result));
	if (result >= 0)
		return -EPERM;
	__asm__ volatile("" : "+r"(result));
	return result < -LAST_ERRNO ? -EPERM : result;
}
