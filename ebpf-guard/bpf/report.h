/* Telling the collector of a violation, and ending the process. */
#pragma once

#include "wards.h"

struct whereabouts {
	struct report *report;
};

static long note_file(struct task_struct *task, struct vm_area_struct *mapping, struct whereabouts *asked)
{
	struct report *report = asked->report;
	struct file *file = mapping->vm_file;
	if (file) {
		report->inode = file->f_inode->i_ino;
		report->file_offset = report->address - mapping->vm_start + (mapping->vm_pgoff << PAGE_SHIFT);
		read_kernel_string(report->file_name, sizeof report->file_name, file->f_path.dentry->d_name.name);
	}
	return 0;
}

/* Notes who is where now, as the process may be gone before anybody reads it. */
INLINE void describe(struct ward *ward, u8 offence, u32 number, u64 address, struct progress *progress)
{
	struct task_struct *task = current_task();
	struct report *report = &ward->report;
	struct whereabouts asked = { report };
	report->offence = offence;
	report->number = number;
	report->state = ward->state;
	report->pid = id_of(task->group_leader, progress);
	report->tid = id_of(task, progress);
	report->address = address;
	report->inode = 0;
	find_mapping(task, address, note_file, &asked, 0);
}

INLINE void doom(struct ward *ward)
{
	ward->is_doomed = 1;
	send_signal(SIGKILL);
}

/* The last quarter of the ring is kept for deaths, so that a flood hides none. */
INLINE void conclude(struct ward *ward, u8 outcome, struct progress *progress)
{
	bool is_fatal = outcome >= OUTCOME_KILLED;
	bool has_room = is_fatal || ring_query(&syscomb_reports, RING_BYTES_WAITING) < RING_SIZE / 4 * 3;
	if (is_fatal)
		doom(ward);
	if (ward->is_death_reported)
		return;
	ward->is_death_reported = is_fatal;
	ward->report.outcome = outcome;
	if (!has_room || ring_output(&syscomb_reports, &ward->report, sizeof ward->report, 0))
		count(progress->lost_reports);
}

/* For what `describe` noted, once it is known not to have happened. */
INLINE void conclude_stopped(struct ward *ward, struct progress *progress)
{
	if (ward->is_doomed || (ward->report.is_violation && settings.purpose == PURPOSE_KILL))
		conclude(ward, OUTCOME_KILLED, progress);
	else if (ward->report.is_violation)
		conclude(ward, OUTCOME_REFUSED, progress);
}
