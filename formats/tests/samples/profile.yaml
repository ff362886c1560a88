kind: SeccompProfile
metadata:
  name: app
spec:
  defaultAction: SCMP_ACT_ERRNO
  baseProfileName: base
  syscalls:
    - action: &allow SCMP_ACT_ALLOW
      names: [read, write]
    - action: *allow
      names:
        - socket
      args:
        - {index: 0, op: SCMP_CMP_LE, value: 0x2}
---
kind: SeccompProfile
metadata: {name: base}
spec:
  defaultAction: SCMP_ACT_LOG
  syscalls:
    - {action: SCMP_ACT_ERRNO, errnoRet: 13, names: [mount]}
