/* A path as a part of a note: pieces that each end with a NUL, the innermost first. */
#pragma once

#include "scratch.h"

/* Each name takes two bytes or more, which leaves as many steps for mounts and retries. */
#define MOST_STEPS PATH_MAX

static long walk_step(u32 step, struct scratch **at)
{
	struct scratch *scratch = *at;
	struct dentry *dentry = scratch->dentry;
	struct vfsmount *mount = scratch->mount;
	bool is_at_top = dentry == scratch->root_dentry && mount == scratch->root_mount;
	if (!is_at_top && dentry == READ(mount->mnt_root)) {
		struct mount *outer = (void *)mount - OFFSET_OF(((struct mount *)0)->mnt);
		struct mount *parent = READ(outer->mnt_parent);
		scratch->dentry = READ(outer->mnt_mountpoint);
		scratch->mount = &parent->mnt;
		/* What lies outside the task's root is named from the top of its mounts, as in /proc. */
		is_at_top = parent == outer;
		if (!is_at_top)
			return 0;
	}
	if (is_at_top) {
		scratch->part_marks = (scratch->part_marks & ~PART_TRUNCATED) | PART_ROOTED;
		return 1;
	}
	if (scratch->used - scratch->part_start >= PATH_MAX)
		return 1;

	u32 version = READ(*(u32 *)&dentry->d_seq), version_after;
	struct dentry *parent = READ(dentry->d_parent);
	long size = read_kernel_string(cursor(scratch), NAME_MAX + 1, READ(dentry->d_name.name));
	version_after = READ(*(u32 *)&dentry->d_seq);
	bool was_being_renamed = version & 1 || version != version_after;
	if (was_being_renamed)
		return 0;
	scratch->dentry = parent;
	return parent == dentry || !advance(scratch, size);
}

/* Adds the names from `dentry` up to the task's root. */
INLINE void walk(struct scratch *scratch, struct dentry *dentry, struct vfsmount *mount)
{
	struct fs_struct *own = current_task()->fs;
	scratch->root_dentry = own->root.dentry, scratch->root_mount = own->root.mnt;
	scratch->dentry = dentry, scratch->mount = mount;
	scratch->part_marks |= PART_TRUNCATED;
	repeat(MOST_STEPS, walk_step, &scratch, 0);
}

INLINE void identify(struct scratch *scratch, const u32 part, struct inode *inode)
{
	if (!inode)
		return;
	scratch->note.inodes[part] = inode->i_ino;
	scratch->note.devices[part] = inode->i_sb->s_dev;
}

/* For a hook that has a directory and an entry of it, which the kernel does not name for us. */
INLINE void write_entry(struct scratch *scratch, const u32 part, const struct path *directory, struct dentry *entry)
{
	walk(scratch, entry, directory->mnt);
	identify(scratch, part, entry->d_inode);
	end_part(scratch, part);
}

INLINE void write_file(struct scratch *scratch, struct file *file)
{
	struct dentry *dentry = file->f_path.dentry;
	long size = full_path(&file->f_path, cursor(scratch), PATH_MAX);
	/* The kernel would add " (deleted)", which a name can end with too. */
	bool is_removed = !dentry->d_hash.pprev && dentry->d_parent != dentry && !dentry->d_op->d_dname;
	if (is_removed || !advance(scratch, size))
		walk(scratch, dentry, file->f_path.mnt);
	identify(scratch, 0, file->f_inode);
	end_part(scratch, 0);
}

/* Another thread may have closed or replaced it. */
INLINE struct file *file_at(u32 descriptor)
{
	struct fdtable *table = current_task()->files->fdt;
	struct file **files = table->fd;
	return descriptor < table->max_fds ? READ(files[descriptor]) : 0;
}

/* From the program's own memory, and so marked. Returns its first byte. */
INLINE u8 write_claimed_text(struct scratch *scratch, u64 address)
{
	u8 *text = cursor(scratch);
	long size = read_user_string(text, PATH_MAX, (void *)address);
	scratch->part_marks = PART_CLAIMED | (size == PATH_MAX ? PART_TRUNCATED : 0);
	return advance(scratch, size) ? text[0] : '/';
}

INLINE void write_claimed_path(struct scratch *scratch, int directory, u64 address)
{
	if (write_claimed_text(scratch, address) == '/' || scratch->part_marks & PART_TRUNCATED)
		return;
	struct fs_struct *own = current_task()->fs;
	struct file *file = file_at(directory);
	if (directory == AT_FDCWD)
		walk(scratch, own->pwd.dentry, own->pwd.mnt);
	else if (file)
		walk(scratch, READ(file->f_path.dentry), READ(file->f_path.mnt));
}
