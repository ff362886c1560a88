//! The keys of units, by which a misspelt one is told from one that a policy has no use for.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Those that decide which calls are refused.
pub(super) const SECCOMP: [&str; 15] = [
    "DynamicUser",
    "LockPersonality",
    "MemoryDenyWriteExecute",
    "PrivateDevices",
    "ProtectClock",
    "ProtectHostname",
    "ProtectKernelLogs",
    "ProtectKernelModules",
    "ProtectKernelTunables",
    "RestrictAddressFamilies",
    "RestrictNamespaces",
    "RestrictRealtime",
    "RestrictSUIDSGID",
    "SystemCallErrorNumber",
    "SystemCallFilter",
];

/// The other keys of systemd 256 for services, sockets, mounts and swaps.
const OTHERS: &str = "\
    Accept AllowedCPUs AllowedMemoryNodes AmbientCapabilities AppArmorProfile BPFProgram Backlog \
    BindIPv6Only BindPaths BindReadOnlyPaths BindToDevice BlockIOAccounting BlockIODeviceWeight \
    BlockIOReadBandwidth BlockIOWeight BlockIOWriteBandwidth Broadcast BusName BusPolicy \
    CPUAccounting CPUAffinity CPUQuota CPUQuotaPeriodSec CPUSchedulingPolicy \
    CPUSchedulingPriority CPUSchedulingResetOnFork CPUShares CPUWeight CacheDirectory \
    CacheDirectoryMode Capabilities CapabilityBoundingSet ConfigurationDirectory \
    ConfigurationDirectoryMode CoredumpFilter CoredumpReceive DefaultMemoryLow DefaultMemoryMin \
    DefaultStartupMemoryLow DeferAcceptSec Delegate DelegateSubgroup DeviceAllow DevicePolicy \
    DirectoryMode DisableControllers Environment EnvironmentFile ExecCondition ExecPaths \
    ExecReload ExecSearchPath ExecStart ExecStartPost ExecStartPre ExecStop ExecStopPost \
    ExecStopPre ExitType ExtensionDirectories ExtensionImagePolicy ExtensionImages FailureAction \
    FileDescriptorName FileDescriptorStoreMax FileDescriptorStorePreserve FinalKillSignal \
    FlushPending ForceUnmount FreeBind Group GuessMainPID IOAccounting IODeviceLatencyTargetSec \
    IODeviceWeight IOReadBandwidthMax IOReadIOPSMax IOSchedulingClass IOSchedulingPriority \
    IOWeight IOWriteBandwidthMax IOWriteIOPSMax IPAccounting IPAddressAllow IPAddressDeny \
    IPCNamespacePath IPEgressFilterPath IPIngressFilterPath IPTOS IPTTL IgnoreSIGPIPE \
    ImportCredential InaccessibleDirectories InaccessiblePaths KeepAlive KeepAliveIntervalSec \
    KeepAliveProbes KeepAliveTimeSec KeyringMode KillMode KillSignal LazyUnmount LimitAS \
    LimitCORE LimitCPU LimitDATA LimitFSIZE LimitLOCKS LimitMEMLOCK LimitMSGQUEUE LimitNICE \
    LimitNOFILE LimitNPROC LimitRSS LimitRTPRIO LimitRTTIME LimitSIGPENDING LimitSTACK \
    ListenDatagram ListenFIFO ListenMessageQueue ListenNetlink ListenSequentialPacket \
    ListenSpecial ListenStream ListenUSBFunction LoadCredential LoadCredentialEncrypted \
    LogExtraFields LogFilterPatterns LogLevelMax LogNamespace LogRateLimitBurst \
    LogRateLimitIntervalSec LogsDirectory LogsDirectoryMode ManagedOOMMemoryPressure \
    ManagedOOMMemoryPressureLimit ManagedOOMPreference ManagedOOMSwap Mark MaxConnections \
    MaxConnectionsPerSource MemoryAccounting MemoryHigh MemoryKSM MemoryLimit MemoryLow MemoryMax \
    MemoryMin MemoryPressureThresholdSec MemoryPressureWatch MemorySwapMax MemoryZSwapMax \
    MemoryZSwapWriteback MessageQueueMaxMessages MessageQueueMessageSize MountAPIVFS MountFlags \
    MountImagePolicy MountImages NFTSet NUMAMask NUMAPolicy NetClass NetworkNamespacePath Nice \
    NoDelay NoExecPaths NoNewPrivileges NonBlocking NotifyAccess OOMPolicy OOMScoreAdjust \
    OpenFile Options PAMName PIDFile PassCredentials PassEnvironment PassFileDescriptorsToExec \
    PassPacketInfo PassSecurity PermissionsStartOnly Personality PipeSize PollLimitBurst \
    PollLimitIntervalSec Priority PrivateIPC PrivateMounts PrivateNetwork PrivateTmp PrivateUsers \
    ProcSubset ProtectControlGroups ProtectHome ProtectProc ProtectSystem ReadOnlyDirectories \
    ReadOnlyPaths ReadWriteDirectories ReadWriteOnly ReadWritePaths RebootArgument ReceiveBuffer \
    ReloadSignal RemainAfterExit RemoveIPC RemoveOnStop Restart RestartForceExitStatus \
    RestartKillSignal RestartMaxDelaySec RestartMode RestartPreventExitStatus RestartSec \
    RestartSteps RestrictFileSystems RestrictNetworkInterfaces ReusePort RootDirectory \
    RootDirectoryStartOnly RootEphemeral RootHash RootHashSignature RootImage RootImageOptions \
    RootImagePolicy RootVerity RuntimeDirectory RuntimeDirectoryMode RuntimeDirectoryPreserve \
    RuntimeMaxSec RuntimeRandomizedExtraSec SELinuxContext SELinuxContextFromNet SecureBits \
    SendBuffer SendSIGHUP SendSIGKILL Service SetCredential SetCredentialEncrypted \
    SetLoginEnvironment Slice SloppyOptions SmackLabel SmackLabelIPIn SmackLabelIPOut \
    SmackProcessLabel SocketBindAllow SocketBindDeny SocketGroup SocketMode SocketProtocol \
    SocketUser Sockets StandardError StandardInput StandardInputData StandardInputText \
    StandardOutput StartLimitAction StartLimitBurst StartLimitInterval StartupAllowedCPUs \
    StartupAllowedMemoryNodes StartupBlockIOWeight StartupCPUShares StartupCPUWeight \
    StartupIOWeight StartupMemoryHigh StartupMemoryLow StartupMemoryMax StartupMemorySwapMax \
    StartupMemoryZSwapMax StateDirectory StateDirectoryMode SuccessExitStatus SupplementaryGroups \
    Symlinks SysVStartPriority SyslogFacility SyslogIdentifier SyslogLevel SyslogLevelPrefix \
    SystemCallArchitectures SystemCallLog TCPCongestion TTYColumns TTYPath TTYReset TTYRows \
    TTYVHangup TTYVTDisallocate TasksAccounting TasksMax TemporaryFileSystem TimeoutAbortSec \
    TimeoutCleanSec TimeoutSec TimeoutStartFailureMode TimeoutStartSec TimeoutStopFailureMode \
    TimeoutStopSec TimerSlackNSec Timestamping Transparent TriggerLimitBurst \
    TriggerLimitIntervalSec Type UMask USBFunctionDescriptors USBFunctionStrings UnsetEnvironment \
    User UtmpIdentifier UtmpMode WatchdogSec WatchdogSignal What Where WorkingDirectory Writable";

static KNOWN: LazyLock<HashSet<&str>> =
    LazyLock::new(|| OTHERS.split(' ').chain(SECCOMP).collect());

pub(super) fn is_known(key: &str) -> bool {
    KNOWN.contains(key)
}

/// The key of [`SECCOMP`] that an unknown one seems to be meant for.
pub(super) fn nearest_seccomp(key: &str) -> Option<&'static str> {
    let letters = |text: &str| {
        let letters = text.chars().filter(char::is_ascii_alphabetic);
        String::from_iter(letters).to_ascii_lowercase()
    };
    let typed = letters(key);
    let slips = |meant| (strsim::osa_distance(&typed, &letters(meant)), meant);
    let (slips, meant) = SECCOMP.into_iter().map(slips).min()?;
    (slips <= meant.len() / 5).then_some(meant)
}
