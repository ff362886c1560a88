/* The guard's programs. Each returns at once for a task that it does not follow.
 *
 * A call is judged once: on `sys_enter` where that is attached, else by the
 * kprobe. `sys_enter` cannot stop a call, so it marks the ward, a kprobe or a
 * security hook fails the call, and `sys_exit` ends the process if none did.
 *
 * This is compiled twice, so that only a guard that audits loads anything of `audit/`. */
#include "verdict.h"

#if AUDITS
#include "audit/hooks.h"
#include "audit/outcomes.h"
#else
#define note_birth(child, parent, progress)
#define note_denial(ward)
#define note_death(task, ward, progress)
#endif

/* The kernel lends these helpers only to programs that may be used under the GPL. */
char licence_text[] SECTION("license") = "Dual MIT/GPL";

#define FOLLOWED_OR_RETURN(task)                    \
	struct ward *ward = ward_of(task);          \
	struct progress *progress = get_progress(); \
	if (!ward || !progress)                     \
	return 0

/* An audit has no `sys_enter` to take in the tasks that come by themselves. */
#define CALLER_FOLLOWED_OR_RETURN()                                                                   \
	struct progress *progress = get_progress();                                                   \
	struct ward *ward = !progress ? 0 : AUDITS ? ward_of_caller(progress) : ward_of(current_task()); \
	if (!ward)                                                                                    \
	return 0

/* Follows the subject's tasks, and writes a byte for each that is new. */
SECTION("iter/task") int adopt(struct bpf_iter__task *iteration)
{
	struct task_struct *task = iteration->task;
	struct progress *progress = get_progress();
	if (!task || !progress)
		return 0;
	if (!progress->namespace)
		name_tasks_as_the_caller_does(progress);
	if (settings.subject != SUBJECT_CALLER)
		progress->has_started = 1;
	if (!is_subject(task, progress) || ward_of(task))
		return 0;
	struct ward *ward = follow(task, settings.start_state, progress);
	if (!ward)
		return 0;
	/* Its exit may have come just too early to find the ward. */
	if (*(volatile u32 *)&task->flags & PF_EXITING)
		release(task, ward, progress);
	u8 mark = 1;
	iterator_write(iteration->meta->seq, &mark, sizeof mark);
	return 0;
}

/* Writes the process id of each task that is followed. */
SECTION("iter/task") int census(struct bpf_iter__task *iteration)
{
	struct task_struct *task = iteration->task;
	if (!task)
		return 0;
	FOLLOWED_OR_RETURN(task);
	u32 pid = id_of(task->group_leader, progress);
	iterator_write(iteration->meta->seq, &pid, sizeof pid);
	return 0;
}

SECTION("tp_btf/sched_process_fork") int on_fork(struct task_struct **parent_and_child)
{
	CALLER_FOLLOWED_OR_RETURN();
	note_birth(parent_and_child[1], ward, progress);
	struct ward *child = follow(parent_and_child[1], ward->state, progress);
	if (!child) {
		if (settings.purpose >= PURPOSE_ERRNO)
			doom(ward);
		return 0;
	}
	child->state = ward->state;
	child->first_row = ward->first_row;
	/* A process that a constructor forks passes no entry point. The library announces it itself. */
	bool starts_now = !settings.has_library && progress->execs && parent_and_child[1]->mm != parent_and_child[0]->mm;
	child->has_started = starts_now || has_started(parent_and_child[0], ward);
	child->is_doomed = ward->is_doomed;
	/* The child of a refused fork is ended when it returns from it, as its parent is. */
	if (ward->is_refused) {
		child->is_refused = 1;
		child->report = ward->report;
	}
	return 0;
}

SECTION("tp_btf/sched_process_exec") int on_exec(void *context)
{
	CALLER_FOLLOWED_OR_RETURN();
	if (ward->is_leaving)
		ward->first_row = settings.states;
	/* Nothing would see the entry point of a program that a constructor executes. */
	bool is_first = count(progress->execs) == 0;
	if (is_first ? settings.starts_at_exec : !settings.has_library || ward->is_leaving)
		start(ward, progress);
	return 0;
}

SECTION("tp_btf/sched_process_exit") int on_exit(void *context)
{
	struct task_struct *task = current_task();
	FOLLOWED_OR_RETURN(task);
	if (ward->is_refused && !is_dismissed())
		conclude(ward, OUTCOME_LATE, progress);
	note_death(task, ward, progress);
	release(task, ward, progress);
	return 0;
}

/* For learning. The library keeps these three unblocked, so it has to pass on one that is sent to a process. */
SECTION("tp_btf/signal_generate") int on_signal(u64 *arguments)
{
	int signal = arguments[0], is_for_process = arguments[3];
	if (!is_for_process || (signal != SIGSYS && signal != SIGSEGV && signal != SIGBUS))
		return 0;
	struct task_struct *task = (struct task_struct *)arguments[2];
	FOLLOWED_OR_RETURN(task);
	if (has_started(task, ward))
		set_bit(&progress->calls[(u8)ward->state][RT_TGSIGQUEUEINFO / 64], RT_TGSIGQUEUEINFO);
	return 0;
}

SECTION("uprobe") int on_point(struct pt_regs *registers)
{
	struct task_struct *task = current_task();
	CALLER_FOLLOWED_OR_RETURN();
	u32 to = attach_cookie(registers);
	if (to == COOKIE_ANNOUNCED)
		to = registers->di;
	else if (settings.has_library && !ward->first_row)
		return 0;

	if (to == COOKIE_START)
		start(ward, progress);
	else if (to == COOKIE_LEAVING || to == COOKIE_STAYING)
		ward->is_leaving = to == COOKIE_LEAVING;
	else if (has_started(task, ward))
		reach(ward, to, registers->ip, progress);
	return 0;
}

SECTION("tp_btf/sys_enter") int on_sys_enter(struct pt_regs **registers)
{
	struct task_struct *task = current_task();
	struct progress *progress = get_progress();
	if (!progress)
		return 0;
	struct ward *ward = ward_of_caller(progress);
	if (ward && settings.purpose == PURPOSE_LEARN)
		ward->is_between_calls = 0;
	if (!ward || !has_started(task, ward))
		return 0;

	u8 verdict = judge(task, ward, registers[0], progress);
	if (verdict == RULE_ALLOWS)
		return 0;
	if (settings.purpose == PURPOSE_LOG) {
		conclude(ward, OUTCOME_ALLOWED, progress);
	} else if (!settings.watches_exit) {
		conclude(ward, OUTCOME_LATE, progress);
	} else {
		ward->is_refused = 1;
		ward->was_stopped = 0;
		if (verdict & RULE_KILLS_ON_ENTRY)
			doom(ward);
	}
	return 0;
}

SECTION("tp_btf/sys_exit") int on_sys_exit(long *registers_and_result)
{
	struct task_struct *task = current_task();
	FOLLOWED_OR_RETURN(task);
	if (settings.purpose == PURPOSE_LEARN) {
		/* The program's own seccomp filter has refused it, but the interposer would judge it. */
		if (ward->is_between_calls && has_started(task, ward))
			judge(task, ward, user_registers(task), progress);
		ward->is_between_calls = 1;
	}
	if (!ward->is_refused)
		return 0;
	ward->is_refused = 0;
	/* Some calls go on without what a hook denied them. ENOSYS says that the kernel lacks the call. */
	long result = registers_and_result[1];
	if ((ward->was_stopped && result < 0) || result == -ENOSYS)
		conclude_stopped(ward, progress);
	else if (!is_dismissed())
		conclude(ward, OUTCOME_LATE, progress);
	return 0;
}

SECTION("kprobe") int on_syscall(struct pt_regs *probe)
{
	struct task_struct *task = current_task();
	FOLLOWED_OR_RETURN(task);
	if (settings.watches_entry) {
		if (!ward->is_refused)
			return 0;
		ward->was_stopped = 1;
	} else {
		struct pt_regs *registers = user_registers(task);
		/* The vsyscall page, which only tells the time, comes here without a number. */
		bool is_syscall = registers->orig_ax != -1ull;
		if (!has_started(task, ward) || !is_syscall || judge(task, ward, registers, progress) == RULE_ALLOWS)
			return 0;
		conclude_stopped(ward, progress);
	}
	note_denial(ward);
	override_return(probe, -(long)ward->report.error);
	return 0;
}

/* Loaded once for each security hook. */
SECTION("lsm/any") long on_security(void *context)
{
	struct ward *ward = ward_of(current_task());
	if (!ward || !ward->is_refused)
		return 0;
	ward->was_stopped = 1;
	note_denial(ward);
	/* The verifier must see that this is an errno, and loses track of a negated number. */
	long result = -(long)ward->report.error;
	__asm__ volatile("" : "+r"(result));
	if (result >= 0)
		return -EPERM;
	__asm__ volatile("" : "+r"(result));
	return result < -LAST_ERRNO ? -EPERM : result;
}
