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
INLINE void reach(struct ward *ward, u32 to, u64 address, struct progress *progress)
{
	bool is_state = to > 0 && to < settings.states;
	if (to == ward->state || is_dismissed())
		return;
	if (settings.purpose == PURPOSE_LEARN) {
		set_bit(&progress->edges[(u8)ward->state][(u8)to / 64], to);
		if (!ward->has_left_start)
			count(progress->tasks_left_start);
		ward->has_left_start = 1;
	} else if (!is_state || !has_edge(ward->state, to)) {
		describe(ward, OFFENCE_TRANSITION, to, address, progress);
		ward->report.is_violation = 1;
		ward->report.error = EPERM;
		if (settings.purpose != PURPOSE_LOG)
			return conclude_stopped(ward, progress);
		conclude(ward, OUTCOME_ALLOWED, progress);
	}
	if (is_state)
		ward->state = to;
}

INLINE struct rule *rule_for(struct ward *ward, u32 number)
{
	u32 place = (ward->first_row + ward->state) * NUMBER_LIMIT + number;
	return number < NUMBER_LIMIT ? map_lookup(&syscomb_rules, &place) : 0;
}

struct trial {
	struct report *call;
	u32 first_test;
	u32 entry_holds;
	u32 is_allowed;
};

static long run_test(u32 step, struct trial *trial)
{
	u32 place = trial->first_test + step;
	struct test *test = map_lookup(&syscomb_tests, &place);
	if (!test)
		return 1;
	u64 index = test->index;
	if (index >= 6)
		return 1;
	u64 argument = trial->call->args[index] & test->mask;
	if ((argument >= test->low && argument <= test->high) == test->is_inverted)
		trial->entry_holds = 0;
	if (test->ends_entry) {
		trial->is_allowed = trial->entry_holds;
		trial->entry_holds = 1;
	}
	return trial->is_allowed != 0;
}

INLINE bool conditions_allow(struct ward *ward, struct rule *rule, struct pt_regs *registers)
{
	u64 *args = ward->report.args;
	args[0] = registers->di, args[1] = registers->si, args[2] = registers->dx;
	args[3] = registers->r10, args[4] = registers->r8, args[5] = registers->r9;
	if (!rule->tests)
		return 0;
	struct trial trial = { .call = &ward->report, .first_test = rule->first_test, .entry_holds = 1 };
	repeat(rule->tests, run_test, &trial, 0);
	return trial.is_allowed;
}

INLINE u8 offence_of(struct task_struct *task, u32 number)
{
	if (task->thread_info.status & TS_COMPAT)
		return OFFENCE_I386;
	return number >= X32_BIT && number < 2 * X32_BIT ? OFFENCE_X32 : OFFENCE_SYSCALL;
}

/* Returns RULE_ALLOWS, or else the flags of the rule that refuses, with the ward's report filled in. */
INLINE u8 judge(struct task_struct *task, struct ward *ward, struct pt_regs *registers, struct progress *progress)
{
	u32 number = registers->orig_ax;
	u64 site = registers->ip - SYSCALL_INSTRUCTION_SIZE;
	u8 offence = offence_of(task, number);
	struct rule *rule = offence == OFFENCE_SYSCALL ? rule_for(ward, number) : 0;
	if (rule && rule->point) {
		reach(ward, rule->point, site, progress);
		rule = rule_for(ward, number);
	}
	if (settings.purpose == PURPOSE_LEARN) {
		if (!rule)
			count(progress->unnamed_calls);
		else if (!(rule->flags & RULE_ALLOWS))
			set_bit(&progress->calls[(u8)ward->state][number % NUMBER_LIMIT / 64], number);
		return RULE_ALLOWS;
	}

	u8 flags = RULE_VIOLATES | RULE_KILLS_ON_ENTRY;
	u16 error = EPERM;
	if (ward->is_doomed) {
		/* Keeps the defaults. */
	} else if (rule) {
		if (rule->flags & RULE_ALLOWS || conditions_allow(ward, rule, registers))
			return RULE_ALLOWS;
		flags = rule->flags, error = rule->error;
	} else if (offence == OFFENCE_SYSCALL) {
		if (settings.purpose == PURPOSE_LOG)
			return RULE_ALLOWS;
		flags = 0, error = ENOSYS;
	}
	if (is_dismissed())
		return RULE_ALLOWS;
	describe(ward, offence, number, site, progress);
	ward->report.error = error;
	ward->report.is_violation = flags & RULE_VIOLATES;
	return flags & ~RULE_ALLOWS;
}
