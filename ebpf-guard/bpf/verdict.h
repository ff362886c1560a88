/* Transitions and verdicts, from the tables that the loader compiled. */
#pragma once

#include "report.h"

#define SYSCALL_INSTRUCTION_SIZE 2

INLINE void set_bit(u64 *word, u32 bit)
{
	u64 mask = 1ull << bit % 64;
	/* Nearly always set already, and a load keeps the cache line shared. */
	if (!(*word & mask))
		__sync_fetch_and_or(word, mask);
}

INLINE bool has_edge(u32 from, u8 to)
{
	struct edges *edges = map_lookup(&syscomb_edges, &from);
	return edges && edges->to[to / 64] >> to % 64 & 1;
}

/* `to` may be anything at all, since the process can announce what it likes. */
INLINE void transition(struct task_state *ts, u32 to, u64 address, struct counters *counters)
{
	bool is_state = to > 0 && to < settings.states;
	if (to == ts->state || is_detached())
		return;
	if (settings.purpose == PURPOSE_LEARN) {
		set_bit(&counters->edges[(u8)ts->state][(u8)to / 64], to);
		if (!ts->has_left_start)
			count(counters->tasks_left_start);
		ts->has_left_start = 1;
	} else if (!is_state || !has_edge(ts->state, to)) {
		describe(ts, VIOLATION_TRANSITION, to, address, counters);
		ts->report.is_violation = 1;
		ts->report.error = EPERM;
		if (settings.purpose != PURPOSE_LOG)
			return report_stopped(ts, counters);
		report_outcome(ts, OUTCOME_ALLOWED, counters);
	}
	if (is_state)
		ts->state = to;
}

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

/* Returns RULE_ALLOWS, or else the flags of the rule that refuses, with the task state's report filled in. */
INLINE u8 check_call(struct task_struct *task, struct task_state *ts, struct pt_regs *registers,
		     struct counters *counters)
{
	u32 number = registers->orig_ax;
	u64 site = registers->ip - SYSCALL_INSTRUCTION_SIZE;
	u8 violation = violation_kind(task, number);
	struct rule *rule = violation == VIOLATION_SYSCALL ? rule_for(ts, number) : 0;
	if (rule && rule->point) {
		transition(ts, rule->point, site, counters);
		rule = rule_for(ts, number);
	}
	if (settings.purpose == PURPOSE_LEARN) {
		if (!rule)
			count(counters->unnamed_calls);
		else if (!(rule->flags & RULE_ALLOWS))
			set_bit(&counters->calls[(u8)ts->state][number % NUMBER_LIMIT / 64], number);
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
