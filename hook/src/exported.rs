//! What [`export!`](crate::export) expands to calls. Not for use by hand.

use std::ffi::{c_int, c_long};
use std::marker::PhantomData;
use std::sync::OnceLock;

pub use crate::host::Host;
use crate::{Call, Hook, Reply, Setup};

const PASS: c_int = 0;
const ANSWER: c_int = 1;

pub struct Slot<H>(OnceLock<(H, &'static Host)>);

impl<H: Hook> Slot<H> {
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Slot(OnceLock::new())
    }

    pub fn start(&self, host: &'static Host) -> c_int {
        match H::start(&Setup(host)) {
            Ok(hook) => self.0.set((hook, host)).is_err().into(),
            Err(refusal) => {
                eprintln!("{}: {refusal}", std::any::type_name::<H>());
                1
            }
        }
    }

    /// # Safety
    /// The program is making this call, and so answers for what it does.
    pub unsafe fn call(&self, number: c_long, args: &mut [u64; 6], result: &mut c_long) -> c_int {
        let (hook, host) = self.0.get().expect("syscomb starts a hook first");
        let mut call = Call {
            host,
            number,
            args,
            stays: PhantomData,
        };
        *result = match hook.on_call(&mut call) {
            Reply::Pass => return PASS,
            Reply::Value(value) => value,
            Reply::Error(errno) => -c_long::from(errno),
        };
        ANSWER
    }
}
