/* Telling the collector of a violation, and ending the process. */
#pragma once

#include "tasks.h"

struct file_query {
	struct report *report;
};

static long note_file(struct task_struct *task, struct vm_area_struct *mapping, struct file_query *query)
{
	struct report *report = query->report;
	struct file *file = mapping->vm_file;
	if (file) {
		report->inode = file->f_inode->i_ino;
		report->file_offset = report->address - mapping->vm_start + (mapping->vm_pgoff << PAGE_SHIFT);
		read_kernel_string(report->file_name, sizeof report->file_name, file->f_path.dentry->d_name.name);
	}
	return 0;
}

/* Notes who is where now, as the process may be gone before anybody reads it. */
INLINE void describe(struct task_state *ts, u8 violation, u32 number, u64 address, struct counters *counters)
{
	struct task_struct *task = current_task();
	struct report *report = &ts->report;
	struct file_query query = { report };
	report->violation = violation;
	report->number = number;
	report->state = ts->state;
	report->pid = id_of(task->group_leader, counters);
	report->tid = id_of(task, counters);
	report->address = address;
	report->inode = 0;
	find_mapping(task, address, note_file, &query, 0);
}

INLINE void kill_process(struct task_state *ts)
{
	ts->is_killed = 1;
	send_signal(SIGKILL);
}

/* The last quarter of the ring is kept for kills, so that a flood hides none. */
INLINE void report_outcome(struct task_state *ts, u8 outcome, struct counters *counters)
{
	bool is_fatal = outcome >= OUTCOME_KILLED;
	bool has_room = is_fatal || ring_query(&syscomb_reports, RING_BYTES_WAITING) < RING_SIZE / 4 * 3;
	if (is_fatal)
		kill_process(ts);
	if (ts->is_kill_reported)
		return;
	ts->is_kill_reported = is_fatal;
	ts->report.outcome = outcome;
	if (!has_room || ring_output(&syscomb_reports, &ts->report, sizeof ts->report, 0))
		count(counters->lost_reports);
}

/* For what `describe` noted, once it is known not to have happened. */
INLINE void report_stopped(struct task_state *ts, struct counters *counters)
{
	if (ts->is_killed || (ts->report.is_violation && settings.purpose == PURPOSE_KILL))
		report_outcome(ts, OUTCOME_KILLED, counters);
	else if (ts->report.is_violation)
		report_outcome(ts, OUTCOME_REFUSED, counters);
}
