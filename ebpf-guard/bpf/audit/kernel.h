/* What an audit knows of the kernel beyond `../kernel.h`. */
#pragma once

#include "../kernel.h"

#define EAGAIN 11
#define EINPROGRESS 115
/* A signal interrupted the call, which is always made again. */
#define ERESTARTNOINTR 513
#define PF_IO_WORKER 0x10
#define SIGNAL_GROUP_EXIT 0x4
#define FMODE_CREATED 0x100000
#define AT_FDCWD -100
#define AF_INET 2
#define AF_INET6 10
#define MSG_FASTOPEN 0x20000000
#define SOCKADDR_MAX 128
#define NAME_MAX 255

#define MAP_CGROUPS 8

HELPER(5, u64, monotonic_time, void);
HELPER(8, u32, current_processor, void);
HELPER(37, long, is_under_cgroup, void *map, u32 index);
HELPER(112, long, read_user, void *to, u32 size, const void *from);
HELPER(114, long, read_user_string, void *to, u32 size, const void *from);
HELPER(147, long, full_path, const struct path *path, void *to, u32 size);

#define OFFSET_OF(field) __builtin_preserve_field_info(field, 0)

struct super_block {
	u32 s_dev;
} RELOCATED;

struct vfsmount {
	struct dentry *mnt_root;
} RELOCATED;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
} RELOCATED;

struct fs_struct {
	struct path root, pwd;
} RELOCATED;

typedef struct {
	int counter;
} RELOCATED atomic_t;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	u32 flags;
} RELOCATED;

struct msghdr {
	void *msg_name;
	int msg_namelen;
	u32 msg_flags;
} RELOCATED;
