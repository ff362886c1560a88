#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. The host's `job` script, its two outputs and its
# exit status pass through /exchange. On any failure the kernel panics, QEMU
# ends, and xtask shows the console.
set -eu
export PATH=/bin
/bin/busybox mkdir -p /proc /host /exchange /host-tmp
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev

# A kernel that doesn't know the mode boots all the same, in another.
mode=$(sed -n 's/.* preempt=//p' /proc/cmdline)
if [ -n "$mode" ] && ! dmesg | grep -q "Dynamic Preempt: $mode"; then
    echo "this kernel cannot boot with preempt=$mode"
    exit 1
fi

# The modules are the stock kernel's. The other has them built in.
if ! grep -qw 9p /proc/filesystems; then
    for module in /modules/*; do
        insmod "$module"
    done
fi
ip link set lo up
hostname localhost

options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$options" exchange /exchange
mount -t 9p -o "$options,ro,cache=loose" host /host
mount --bind /host/tmp /host-tmp

mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t bpf -o mode=700 bpf /host/sys/fs/bpf
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t securityfs securityfs /host/sys/kernel/security
mount -t tracefs tracefs /host/sys/kernel/tracing
mount -t devtmpfs dev /host/dev
mkdir -p /dev/pts /dev/shm
mount -t devpts -o ptmxmode=666 pts /host/dev/pts
mount -t tmpfs shm /host/dev/shm
mount -t tmpfs -o mode=755 run /host/run
mount -t tmpfs tmp /host/tmp
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

while IFS= read -r name; do
    if [ -d "/host-tmp/$name" ]; then
        mkdir "/host/tmp/$name"
    else
        touch "/host/tmp/$name"
    fi
    mount --bind "/host-tmp/$name" "/host/tmp/$name"
done </exchange/kept-in-tmp

# The kernel patches its own code while it boots, which QEMU's emulation of a
# second processor does not always survive.
echo 1 >/host/sys/devices/system/cpu/cpu1/online

mkfifo -m 666 /stdout /stderr
cat /stdout >>/exchange/stdout &
cat /stderr >>/exchange/stderr &

# Moved over the root, since a plain chroot would forbid user namespaces.
cd /host
mount --move . /
status=0
(exec sh /exchange/job </dev/null >/stdout 2>/stderr) || status=$?
echo "$status" >/exchange/status

# Let the outputs drain, but don't wait for ever on a daemon that holds them.
(sleep 3 && poweroff -f) &
wait %1 %2
poweroff -f
