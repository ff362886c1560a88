//! Choosing how a site in an ELF file will reach the gate.

use super::listing::{Listing, StepKind};
use super::objects::Object;
use super::page_zero;
use super::patches::{Patches, is_one_store};
use crate::sys::SITE_LENGTH;

/// The length of `jmp rel32`.
pub const JUMP_LENGTH: u64 = 5;
/// How many instructions a thunk may replay.
const LONGEST_REPLAY: usize = 4;

pub enum Strategy {
    CallRax,
    /// `jmp rel8` over the site, to a `jmp rel32` in this padding.
    Hop {
        padding: u64,
    },
    /// `jmp rel32` over this earlier instruction. The thunk replays all from there
    /// to the site, which stays as it is for any branch that leads in between.
    Replay {
        first: u64,
    },
}

/// `index` is the site's step. Unless the caller `is_alone`, the patch must be one store.
pub fn choose(
    object: &Object,
    patches: &Patches,
    listing: &Listing,
    index: usize,
    is_alone: bool,
) -> Option<Strategy> {
    let site = listing.steps[index];
    if u64::from(site.length) != SITE_LENGTH || !patches.is_free(site.address..site.end()) {
        return None;
    }
    let can_patch = |address, length| is_alone || is_one_store(address, length);
    let can_patch_site = can_patch(site.address, SITE_LENGTH);
    let hop = || {
        let padding =
            can_patch_site.then(|| find_padding(object, patches, listing, site.address))??;
        Some(Strategy::Hop { padding })
    };
    let replay = || {
        let earlier = listing.steps[..index].iter().rev().take(LONGEST_REPLAY);
        let mut replayable = earlier.take_while(|step| {
            // What lies before a site that only a branch leads to may be data.
            let is_code = step.is_reached || !(site.is_reached || site.is_target);
            // Padding of one byte may be a breakpoint.
            let is_live_nop = step.kind == StepKind::Padding && step.is_reached && step.length > 1;
            is_code
                && (matches!(
                    step.kind,
                    StepKind::Portable | StepKind::Relative | StepKind::SetsNumber
                ) || is_live_nop)
                && patches.is_free(step.address..step.end())
        });
        let first = replayable.find(|step| {
            u64::from(step.length) >= JUMP_LENGTH && can_patch(step.address, JUMP_LENGTH)
        })?;
        Some(Strategy::Replay {
            first: first.address,
        })
    };

    let previous = index.checked_sub(1).map(|index| listing.steps[index]);
    let only_way_in = previous
        .filter(|step| step.kind == StepKind::SetsNumber && !site.is_target && listing.is_closed);
    match only_way_in {
        // The call pushes below `rsp`, and must land in the sled.
        Some(_)
            if can_patch_site
                && !listing.may_use_red_zone
                && page_zero::has_room_for(site.address) =>
        {
            Some(Strategy::CallRax)
        }
        // One jump instead of two, and nothing is left to trap.
        Some(step)
            if u64::from(step.length) >= JUMP_LENGTH && can_patch(step.address, JUMP_LENGTH) =>
        {
            replay().or_else(hop)
        }
        _ => hop().or_else(replay),
    }
}

/// Five dead bytes that a `jmp rel8` at `from` can reach, in this function or those around it.
pub fn find_padding(
    object: &Object,
    patches: &Patches,
    listing: &Listing,
    from: u64,
) -> Option<u64> {
    let reach = (from + 2).saturating_sub(128)..from + 2 + 128;
    let search = |listing: &Listing| {
        let places = listing.paddings().flat_map(|padding| {
            (padding.start..padding.end.saturating_sub(JUMP_LENGTH - 1))
                .step_by(JUMP_LENGTH as usize)
        });
        places
            .filter(|place| reach.contains(place))
            .find(|&place| patches.is_free(place..place + JUMP_LENGTH))
    };
    let neighbour = |address| {
        reach
            .contains(&address)
            .then(|| Listing::before(object, patches, address))?
    };
    let next_start = || object.function_before(listing.body.start)?.next_start;
    search(listing)
        .or_else(|| search(&neighbour(listing.body.start - 1)?))
        .or_else(|| search(&neighbour(next_start()?)?))
}
