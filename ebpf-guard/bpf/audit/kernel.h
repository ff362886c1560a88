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
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define MSG_FASTOPEN 0x20000000
#define SOCKADDR_MAX 128
#define NAME_MAX 255
#define PATH_MAX 4096

#define MAP_CGROUPS 8
#define RING_NO_WAKEUP 1

HELPER(5, u64, monotonic_time, void);
HELPER(8, u32, current_processor, void);
HELPER(37, long, is_under_cgroup, void *map, u32 index);
HELPER(112, long, read_user, void *to, u32 size, const void *from);
HELPER(114, long, read_user_string, void *to, u32 size, const void *from);
HELPER(147, long, full_path, const struct path *path, void *to, u32 size);

/* For a pointer that the verifier does not follow. Zero if the memory is gone. */
#define READ(place)                                           \
	({                                                    \
		__typeof__(place) value_;                     \
		read_kernel(&value_, sizeof value_, &(place)); \
		value_;                                       \
	})
#define OFFSET_OF(field) __builtin_preserve_field_info(field, 0)
#define EXISTS(field) __builtin_preserve_field_info(field, 2)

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

struct fdtable {
	u32 max_fds;
	struct file **fd;
} RELOCATED;

struct files_struct {
	struct fdtable *fdt;
} RELOCATED;

struct mm_struct {
	u64 arg_start, arg_end;
} RELOCATED;

typedef struct {
	int counter;
} RELOCATED atomic_t;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	u32 flags;
} RELOCATED;

struct linux_binprm {
	struct file *file;
} RELOCATED;

struct in6_addr {
	u8 bytes[16];
};

struct sock_common {
	u32 skc_daddr, skc_rcv_saddr;
	u16 skc_dport, skc_num, skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} RELOCATED;

struct socket {
	struct sock *sk;
} RELOCATED;

struct msghdr {
	void *msg_name;
	int msg_namelen;
	u32 msg_flags;
} RELOCATED;

struct sockaddr_un {
	u16 sun_family;
};

struct unix_address {
	int len;
	struct sockaddr_un name[0];
} RELOCATED;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} RELOCATED;
