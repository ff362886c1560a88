//! The abilities, and how far one is open.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ability {
    RunPrograms,
    StartProcesses,
    MakeCode,
    Connect,
    Listen,
    ReadFiles,
    WriteFiles,
    ChangeUser,
    ControlProcesses,
    SignalOthers,
    Namespaces,
    RareKernelInterfaces,
}

syscomb_config::spell!(Ability as "ability" {
    RunPrograms => "run-programs",
    StartProcesses => "start-processes",
    MakeCode => "make-code",
    Connect => "connect",
    Listen => "listen",
    ReadFiles => "read-files",
    WriteFiles => "write-files",
    ChangeUser => "change-user",
    ControlProcesses => "control-processes",
    SignalOthers => "signal-others",
    Namespaces => "namespaces",
    RareKernelInterfaces => "rare-kernel-interfaces"
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    No,
    Limited,
    Yes,
}

syscomb_config::spell!(Level as "level" { No => "no", Limited => "limited", Yes => "yes" });

/// A call through which a table opens an ability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way {
    pub number: u32,
    pub level: Level,
    /// What the call must be given, such as `with PROT_EXEC`. Empty if that is plain.
    pub how: &'static str,
    /// The ability that the call is made for, where this one merely comes with it.
    pub comes_with: Option<Ability>,
}

impl Ability {
    pub const ALL: [Ability; 12] = [
        Self::RunPrograms,
        Self::StartProcesses,
        Self::MakeCode,
        Self::Connect,
        Self::Listen,
        Self::ReadFiles,
        Self::WriteFiles,
        Self::ChangeUser,
        Self::ControlProcesses,
        Self::SignalOthers,
        Self::Namespaces,
        Self::RareKernelInterfaces,
    ];

    /// To follow "it can".
    pub fn words(self) -> &'static str {
        match self {
            Self::RunPrograms => "run programs",
            Self::StartProcesses => "start processes",
            Self::MakeCode => "make code",
            Self::Connect => "connect",
            Self::Listen => "listen",
            Self::ReadFiles => "read files",
            Self::WriteFiles => "write files",
            Self::ChangeUser => "change user",
            Self::ControlProcesses => "control processes",
            Self::SignalOthers => "signal others",
            Self::Namespaces => "use namespaces",
            Self::RareKernelInterfaces => "use rare kernel interfaces",
        }
    }
}
