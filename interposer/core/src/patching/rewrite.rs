//! Rewriting sites: one as it traps, or all that can be found before a state
//! takes `mprotect` away.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::{Context, label};

use super::listing::{Listing, StepKind};
use super::lock::{CODE, Code, lock};
use super::objects::{self, Object, Role};
use super::patches::{self, Patches, jump, short_jump};
use super::sites::{self, Site};
use super::strategy::{self, JUMP_LENGTH, Strategy};
use super::thunks::{self, Header, Use};
use super::{generated, go, page_zero};
use crate::state::run::run;
use crate::state::{Thread, pool};
use crate::sys::{SITE_LENGTH, SYSCALL};
use crate::sys::{Syscall, anonymous_memory, call, memory};

/// A larger text is swept only if one of its sites has trapped, and is never made writable as a whole.
const SMALL_TEXT: u64 = 2 << 20;

/// A site's patch, ready to be stored.
struct Rewrite {
    site: u64,
    becomes: Site,
    /// The jump in padding, if there is one.
    hop: Option<(u64, [u8; 5])>,
    address: u64,
    bytes: Vec<u8>,
}

/// Whether a thread that can make the calls that `allows` accepts can rewrite.
pub fn can_rewrite_with(allows: impl Fn(&Syscall) -> bool) -> bool {
    let text = libc::PROT_READ | libc::PROT_EXEC;
    let needs = [
        call!(SYS_mprotect, 0, 1, text | libc::PROT_WRITE),
        call!(SYS_mprotect, 0, 1, text),
        anonymous_memory(1),
    ];
    needs.iter().all(allows)
}

/// A vfork child could be killed with the lock held, and leave its host stuck.
fn can_rewrite(thread: &Thread) -> bool {
    run().config.rewrite
        && !thread.is_vfork_child.get()
        && can_rewrite_with(|call| thread.may_make(call))
}

/// Rewrites the site that has just trapped, if it can be proven safe. `context` stands past it.
pub fn rewrite_site(thread: &Thread, context: &Context) {
    let site = context.rip - SITE_LENGTH;
    // A site that is `call rax` and traps has been overwritten by a new one.
    if !matches!(sites::get(site), None | Some(Site::CallRax)) {
        return;
    }
    let object = objects::containing(site);
    if !run().config.rewrite || object.is_some_and(|object| object.role == Role::Loader) {
        sites::record(site, Site::Left);
        return;
    }
    // No verdict yet: another thread, or a later state, may be able to.
    let Some(mut code) = can_rewrite(thread).then(|| CODE.try_lock()).flatten() else {
        return;
    };
    if memory::read(site) != Ok(SYSCALL) || sites::get(site) == Some(Site::Detoured) {
        return;
    }
    let is_alone = pool::is_alone(thread);
    let known = object
        .filter(|object| object.is_rewritable())
        .and_then(|object| {
            object.has_trapped.store(true, Relaxed);
            Some((object, Listing::before(object, &code.patches, site)?))
        });
    let Some((object, listing)) = known else {
        return generated::rewrite(thread, context, is_alone);
    };
    let index = listing
        .index_of(site)
        .filter(|&index| listing.steps[index].is_reached || site < listing.body.end);
    let rewrite =
        index.and_then(|index| prepare(thread, &mut code, object, &listing, index, is_alone));
    if !apply(thread, &mut code, object, rewrite.as_slice()) {
        sites::record(site, Site::Left);
    }
}

/// Rewrites every site that control flow from a function's start leads to.
pub fn sweep(thread: &Thread) {
    sweep_up_to(thread, SMALL_TEXT);
}

/// Like [`sweep`], but only in the vDSO and the files that have made a call.
pub fn sweep_used(thread: &Thread) {
    sweep_up_to(thread, 0);
}

fn sweep_up_to(thread: &Thread, largest_blind: u64) {
    let is_due = |object: &&Object| {
        let is_worth_reading = object.text.end - object.text.start <= largest_blind
            || object.role == Role::Vdso
            || object.has_trapped.load(Relaxed);
        object.role != Role::Loader
            && object.is_rewritable()
            && is_worth_reading
            && !object.is_swept.load(Relaxed)
    };
    if !can_rewrite(thread) || !objects::all().any(|object| is_due(&object)) {
        return;
    }
    let mut code = lock(thread);
    for object in objects::all().filter(is_due) {
        rewrite_all(
            thread,
            &mut code,
            object,
            |patches, site| !is_displacement(site) && may_be_allowed(patches, site),
            pool::is_alone(thread),
        );
        object.is_swept.store(true, Relaxed);
    }
}

/// Whether the bytes of a `syscall` seem to be the middle or the start of a 32-bit displacement.
/// Decoding such a function is wasted, and may take the full decoder. A wrong guess only traps.
fn is_displacement(site: u64) -> bool {
    let following = memory::read::<[u8; 2]>(site + SITE_LENGTH);
    matches!(following, Ok([0, _] | [..0x20, 0]))
}

/// What the site's number seems to be, without decoding its function.
fn number_at(patches: &Patches, site: u64) -> Option<u32> {
    match patches.original(site - 5..site)[..] {
        [0xb8, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d])),
        _ => None,
    }
}

/// A call that every state denies need not be fast, and its page can stay shared.
fn may_be_allowed(patches: &Patches, site: u64) -> bool {
    let config = &run().config;
    let is_allowed = |number| config.states.iter().any(|it| it.table.may_allow(number));
    config.purpose.enforcing().is_none() || number_at(patches, site).is_none_or(is_allowed)
}

/// With dispatch off nothing traps, so the few sites that must be seen are rewritten at start-up:
/// libc's whose number `is_seen`, and the loader's if points may come with `dlopen`.
/// Fails with what cannot be followed.
pub fn rewrite_without_dispatch(
    thread: &Thread,
    code: &mut Code,
    has_points: bool,
    is_seen: impl Fn(u32) -> bool,
) -> Result<(), &'static str> {
    let must_be_seen = |patches: &Patches, site| number_at(patches, site).is_some_and(&is_seen);
    for object in objects::all().filter(|object| object.is_rewritable()) {
        let (is_done, what) = match object.role {
            Role::Loader if has_points => (
                rewrite_all(thread, code, object, |_, _| true, true),
                "dlopen",
            ),
            Role::Program | Role::LoaderAndLibc if (run().front_end.is_libc)(&object.path) => (
                rewrite_all(thread, code, object, must_be_seen, true),
                "exec",
            ),
            _ => continue,
        };
        if !is_done && has_points {
            return Err(what);
        }
    }
    Ok(())
}

/// Returns whether any site was rewritten.
fn rewrite_all(
    thread: &Thread,
    code: &mut Code,
    object: &Object,
    is_wanted: impl Fn(&Patches, u64) -> bool,
    is_alone: bool,
) -> bool {
    let end = go::end_of_sites(&object.text).unwrap_or(object.text.end);
    let length = (end - object.text.start) as usize;
    // SAFETY: a rewritable text is readable, and the lock keeps it mapped and unchanged.
    let text = unsafe { core::slice::from_raw_parts(object.text.start as *const u8, length) };
    let mut rewrites = Vec::new();
    let mut listing: Option<Listing> = None;
    for offset in memchr::memmem::find_iter(text, &SYSCALL) {
        let site = object.text.start + offset as u64;
        if sites::get(site).is_some() || !is_wanted(&code.patches, site) {
            continue;
        }
        if listing
            .as_ref()
            .is_none_or(|listing| site >= listing.body.end)
        {
            listing = Listing::before(object, &code.patches, site);
        }
        let Some(listing) = &listing else { continue };
        let is_site = |&index: &usize| {
            listing.steps[index].is_reached && listing.steps[index].kind == StepKind::Syscall
        };
        if let Some(index) = listing.index_of(site).filter(is_site) {
            match prepare(thread, code, object, listing, index, is_alone) {
                Some(rewrite) => rewrites.push(rewrite),
                None => _ = sites::record(site, Site::Left),
            }
        }
    }
    apply(thread, code, object, &rewrites)
}

fn prepare(
    thread: &Thread,
    code: &mut Code,
    object: &Object,
    listing: &Listing,
    index: usize,
    is_alone: bool,
) -> Option<Rewrite> {
    let site = listing.steps[index].address;
    let resume = site + SITE_LENGTH;
    let mut thunk = |origin| {
        let callee = match () {
            () if !thread.is_interposed() => label::gate_to_rust(),
            () if origin < site && listing.steps[index - 1].kind == StepKind::SetsNumber => {
                label::gate_known()
            }
            () => label::gate(),
        };
        let header = Header {
            origin,
            resume,
            callee,
            used_for: Use::Site,
            replayed: (site - origin) as u32,
        };
        code.thunks.stage(thread, &object.text, header, |start| {
            let replayed = listing.moved(origin..site, start)?;
            Some(thunks::site_code(start, &replayed, &header))
        })
    };
    let (becomes, hop, address, bytes) =
        match strategy::choose(object, &code.patches, listing, index, is_alone)? {
            Strategy::CallRax => {
                sites::admit_site(site);
                (Site::CallRax, None, site, page_zero::CALL_RAX.to_vec())
            }
            Strategy::Hop { padding } => {
                let hop = (padding, jump(padding, thunk(site)?));
                code.patches.claim(padding..padding + JUMP_LENGTH, 0);
                (
                    Site::Detoured,
                    Some(hop),
                    site,
                    short_jump(site, padding).to_vec(),
                )
            }
            Strategy::Replay { first } => (
                Site::Detoured,
                None,
                first,
                jump(first, thunk(first)?).to_vec(),
            ),
        };
    code.patches.claim(address..resume, bytes.len());
    Some(Rewrite {
        site,
        becomes,
        hop,
        address,
        bytes,
    })
}

/// Stores in the order that [`patches`] explains. Returns whether any site was rewritten.
fn apply(thread: &Thread, code: &mut Code, object: &Object, rewrites: &[Rewrite]) -> bool {
    let hops = || rewrites.iter().filter_map(|rewrite| rewrite.hop.as_ref());
    let places = || {
        rewrites
            .iter()
            .map(|rewrite| rewrite.address)
            .chain(hops().map(|hop| hop.0))
    };
    let (Some(first), Some(last)) = (places().min(), places().max()) else {
        return false;
    };
    // Parts that are first written one by one stay mappings of their own, each of which slows a fork.
    // Without dispatch no part is written later.
    let is_first = thread.is_interposed() && !object.is_patched.swap(true, Relaxed);
    let is_small = object.text.end - object.text.start <= SMALL_TEXT;
    let range = match is_first && is_small && !object.shares_page {
        true => object.text.clone(),
        false => first..(last + JUMP_LENGTH).min(object.text.end),
    };
    let stored = patches::unprotected_text(thread, object, range, || {
        // SAFETY: writable now, and dead until its site changes.
        hops().for_each(|(padding, bytes)| unsafe { patches::store(*padding, bytes) });
        code.thunks.commit(thread).ok()?;
        let is_named = |&&Rewrite {
                            site, becomes, hop, ..
                        }: &&Rewrite| {
            let names_hop =
                |(padding, _)| sites::set(padding, Site::Hop(site.wrapping_sub(padding) as i16));
            hop.is_none_or(names_hop) && sites::record(site, becomes)
        };
        // SAFETY: writable now; the strategy chose one store unless we are alone.
        let store = |rewrite: &Rewrite| unsafe { patches::store(rewrite.address, &rewrite.bytes) };
        Some(rewrites.iter().filter(is_named).map(store).count())
    });
    matches!(stored, Ok(Some(1..)))
}
