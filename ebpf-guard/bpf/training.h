/* What tolerant learning is told, as `syscomb_events::Note` describes it. */
#pragma once

#include "report.h"

INLINE void post_note(struct task_state *ts, struct process *process, struct counters *counters)
{
	ts->report.history = process->history;
	if (ring_output(&syscomb_reports, &ts->report, sizeof ts->report, RING_NO_WAKEUP))
		count(counters->lost_reports);
}

/* The report has its arguments already. */
INLINE void note_call(struct task_state *ts, struct process *process, struct pt_regs *registers, u64 site,
		      struct counters *counters)
{
	describe(ts, NOTE_CALL, registers->orig_ax, site, counters);
	ts->report.stack = registers->sp;
	post_note(ts, process, counters);
}

/* `what` tells this step from others of its kind. */
INLINE void note_step(struct task_struct *task, struct task_state *ts, struct process *process, u8 kind, u32 number,
		      u64 what, struct counters *counters)
{
	if (!settings.learns_tolerantly)
		return;
	u64 to = ((process->history ^ process->history >> 29) + what * 16 + kind) * 0x9e3779b97f4a7c15ull;
	struct report *report = &ts->report;
	report->violation = kind, report->number = number, report->state = ts->state, report->args[0] = to;
	report->pid = report->tid = id_of(task->group_leader, counters);
	if (task == current_task())
		report->tid = id_of(task, counters);
	read_kernel(report->file_name, sizeof process->name, process->name);
	post_note(ts, process, counters);
	process->history = to;
}
