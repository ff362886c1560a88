/* Verdicts, from the tables that the loader compiled. */
#pragma once

#include "boundary.h"

#define SYSCALL_INSTRUCTION_SIZE 2

INLINE struct rule *rule_for(struct task_state *ts, u32 number)
{
	u32 place = (ts->first_row + ts->state) * NUMBER_LIMIT + number;
	return number < NUMBER_LIMIT ? map_lookup(&syscomb_rules, &place) : 0;
}

struct evaluation {
	struct report *call;
	u32 first_test;
	u32 entry_holds;
	u32 is_allowed;
};

static long run_test(u32 step, struct evaluation *evaluation)
{
	u32 place = evaluation->first_test + step;
	struct test *test = map_lookup(&syscomb_tests, &place);
	if (!test)
		return 1;
	u64 index = test->index;
	if (index >= 6)
		return 1;
	u64 argument = evaluation->call->args[index] & test->mask;
	if ((argument >= test->low && argument <= test->high) == test->is_inverted)
		evaluation->entry_holds = 0;
	if (test->ends_entry) {
		evaluation->is_allowed = evaluation->entry_holds;
		evaluation->entry_holds = 1;
	}
	return evaluation->is_allowed != 0;
}

INLINE bool conditions_allow(struct task_state *ts, struct rule *rule, struct pt_regs *registers)
{
	u64 *args = ts->report.args;
	args[0] = registers->di, args[1] = registers->si, args[2] = registers->dx;
	args[3] = registers->r10, args[4] = registers->r8, args[5] = registers->r9;
	if (!rule->tests)
		return 0;
	struct evaluation evaluation = { .call = &ts->report, .first_test = rule->first_test, .entry_holds = 1 };
	repeat(rule->tests, run_test, &evaluation, 0);
	return evaluation.is_allowed;
}

INLINE u8 violation_kind(struct task_struct *task, u32 number)
{
	if (task->thread_info.status & TS_COMPAT)
		return VIOLATION_I386;
	return number >= X32_BIT && number < 2 * X32_BIT ? VIOLATION_X32 : VIOLATION_SYSCALL;
}

INLINE void learn_call(struct task_state *ts, struct process *process, struct rule *rule, struct pt_regs *registers,
		       struct counters *counters)
{
	u32 number = registers->orig_ax;
	if (!rule) {
		count(counters->unnamed_calls);
		return;
	}
	bool holds = settings.learns_tolerantly && conditions_allow(ts, rule, registers);
	bool is_new = !holds && !(rule->flags & RULE_ALLOWS);
	bool is_noted = rule->flags & RULE_NOTED || (rule->flags & RULE_NOTED_IF_IDLE && process->met < PEER_CLIENT);
	if (is_new)
		set_bit(&counters->calls[(u8)ts->state][number % NUMBER_LIMIT / 64], number);
	if (settings.learns_tolerantly && (is_new || is_noted))
		note_call(ts, process, registers, registers->ip - SYSCALL_INSTRUCTION_SIZE, counters);
}

/* Returns RULE_ALLOWS, or else the flags of the rule that refuses, with the task state's report filled in. */
INLINE u8 check_call(struct task_struct *task, struct task_state *ts, struct pt_regs *registers,
		     struct counters *counters)
{
	u32 number = registers->orig_ax;
	u64 site = registers->ip - SYSCALL_INSTRUCTION_SIZE;
	u8 violation = violation_kind(task, number);
	struct process *process = &leader_of(task, ts)->process;
	if (has_processes() && process->is_loading && (site < process->loader_start || site >= process->loader_end))
		start_program(task, ts, process, counters);
	struct rule *rule = violation == VIOLATION_SYSCALL ? rule_for(ts, number) : 0;
	if (rule && (rule->point || rule->flags & (RULE_READS | RULE_READS_SECOND))) {
		if (rule->point)
			transition(ts, rule->point, site, counters);
		if (settings.is_process_scope && rule->flags & (RULE_READS | RULE_READS_SECOND)) {
			u64 first = registers->di, second = registers->si;
			__asm__ volatile("" : "+r"(first), "+r"(second));
			at_read(task, ts, process, rule->flags & RULE_READS ? first : second, counters);
		}
		rule = rule_for(ts, number);
	}
	/* A thread that executes a program becomes the leader. */
	if (has_processes() && (number == EXECVE || number == EXECVEAT) && task != task->group_leader)
		read_kernel(&ts->process, sizeof *process, process);
	if (settings.purpose == PURPOSE_LEARN) {
		learn_call(ts, process, rule, registers, counters);
		return RULE_ALLOWS;
	}
	u8 flags = RULE_VIOLATES | RULE_KILLS_ON_ENTRY;
	u16 error = EPERM;
	if (ts->is_killed) {
		/* Keeps the defaults. */
	} else if (rule) {
		if (rule->flags & RULE_ALLOWS || conditions_allow(ts, rule, registers))
			return RULE_ALLOWS;
		flags = rule->flags, error = rule->error;
	} else if (violation == VIOLATION_SYSCALL) {
		if (settings.purpose == PURPOSE_LOG)
			return RULE_ALLOWS;
		flags = 0, error = ENOSYS;
	}
	if (is_detached())
		return RULE_ALLOWS;
	describe(ts, violation, number, site, counters);
	ts->report.error = error;
	ts->report.is_violation = flags & RULE_VIOLATES;
	return flags & ~RULE_ALLOWS;
}
