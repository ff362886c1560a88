/* The little that the programs know of the kernel. The loader relocates every
 * field to where the running kernel has it, so no header of its is needed. */
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Bool bool;

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define RELOCATED __attribute__((preserve_access_index))

#define EPERM 1
#define ENOSYS 38
#define LAST_ERRNO 4095
#define SIGHUP 1
#define SIGBUS 7
#define SIGKILL 9
#define SIGSEGV 11
#define SIGSYS 31
#define EXECVE 59
#define RT_TGSIGQUEUEINFO 297
#define EXECVEAT 322
#define AF_UNIX 1
#define AF_NETLINK 16
#define AF_ALG 38
#define SOCK_STREAM 1
#define SOCK_SEQPACKET 5
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define PATH_MAX 4096
#define PAGE_SHIFT 12
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define TS_COMPAT 0x2
#define X32_BIT 0x40000000u

struct pt_regs {
	u64 ax, bx, cx, di, si, dx, r10, r8, r9, orig_ax, ip, sp;
} RELOCATED;

struct thread_info {
	u32 status;
} RELOCATED;

struct upid {
	int nr;
	void *ns;
};

struct pid {
	u32 level;
	struct upid numbers[1];
} RELOCATED;

typedef struct {
	u32 val;
} RELOCATED kuid_t;

struct cred {
	kuid_t uid;
} RELOCATED;

struct task_struct {
	struct thread_info thread_info;
	u32 flags;
	int tgid, exit_code;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	const struct cred *real_cred, *cred;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
} RELOCATED;

struct qstr {
	const u8 *name;
} RELOCATED;

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
} RELOCATED;

struct dentry_operations {
	void *d_dname;
} RELOCATED;

struct dentry {
	/* Begins with a count of the changes to the name and the parent, which is odd during one. */
	struct seqcount_spinlock {
		u32 count;
	} d_seq;
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	const struct dentry_operations *d_op;
} RELOCATED;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} RELOCATED;

struct inode {
	u16 i_mode;
	u64 i_ino;
	struct super_block *i_sb;
} RELOCATED;

struct file {
	struct path f_path;
	struct inode *f_inode;
	u32 f_flags, f_mode;
	void *private_data;
} RELOCATED;

struct vm_area_struct {
	u64 vm_start, vm_end, vm_pgoff;
	struct file *vm_file;
} RELOCATED;

struct bpf_iter_meta {
	void *seq;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;

#define MAP_HASH 1
#define MAP_ARRAY 2
#define MAP_RING 27
#define MAP_TASK_STORAGE 29

#define MAP_NO_PREALLOCATION 0x1
#define MAP_READ_ONLY_TO_PROGRAMS 0x80
#define MAP_MAPPABLE 0x400
#define STORAGE_CREATE 1
#define RING_BYTES_WAITING 0
#define RING_NO_WAKEUP 1

/* The loader reads a map's numbers from the lengths of these arrays. */
#define MAP(name, kind, key_type, value_type, entries, flags) \
	struct {                                              \
		int (*type)[kind];                            \
		key_type *key;                                \
		value_type *value;                            \
		int (*max_entries)[entries];                  \
		int (*map_flags)[flags];                      \
	} name SECTION(".maps")

#define HELPER(number, result, name, ...) static result (*const name)(__VA_ARGS__) = (void *)number

HELPER(1, void *, map_lookup, void *map, const void *key);
HELPER(2, long, map_update, void *map, const void *key, const void *value, u64 flags);
HELPER(3, long, map_delete, void *map, const void *key);
HELPER(58, long, override_return, struct pt_regs *probe, u64 result);
HELPER(109, long, send_signal, u32 number);
HELPER(113, long, read_kernel, void *to, u32 size, const void *from);
HELPER(115, long, read_kernel_string, void *to, u32 size, const void *from);
HELPER(127, long, iterator_write, void *output, const void *bytes, u32 size);
HELPER(130, long, ring_output, void *ring, void *bytes, u64 size, u64 flags);
HELPER(134, u64, ring_query, void *ring, u64 what);
HELPER(156, void *, task_storage, void *map, struct task_struct *task, void *value, u64 flags);
HELPER(158, struct task_struct *, current_task, void);
HELPER(174, u64, attach_cookie, void *context);
HELPER(175, struct pt_regs *, user_registers, struct task_struct *task);
HELPER(180, long, find_mapping, struct task_struct *task, u64 address, void *found, void *data, u64 flags);
HELPER(181, long, repeat, u32 times, void *step, void *data, u64 flags);

/* For a pointer that the verifier does not follow. Zero if the memory is gone. */
#define READ(place)                                           \
	({                                                    \
		__typeof__(place) value_;                     \
		read_kernel(&value_, sizeof value_, &(place)); \
		value_;                                       \
	})
#define EXISTS(field) __builtin_preserve_field_info(field, 2)

struct fdtable {
	u32 max_fds;
	struct file **fd;
} RELOCATED;

struct files_struct {
	struct fdtable *fdt;
} RELOCATED;

struct mm_struct {
	u64 arg_start, arg_end;
	struct file *exe_file;
} RELOCATED;

struct linux_binprm {
	struct file *file;
	const char *filename;
} RELOCATED;

struct in6_addr {
	u8 bytes[16];
};

struct sock_common {
	u32 skc_daddr, skc_rcv_saddr;
	u16 skc_dport, skc_num, skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} RELOCATED;

struct sock {
	u32 sk_max_ack_backlog;
} RELOCATED;

struct socket {
	short type;
	struct sock *sk;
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
