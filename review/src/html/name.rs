//! A name in a cell or a node.

use maud::{Markup, html};
use syscomb_policy::printable;

/// Cut to fit by the style sheet, with all of it on hovering.
pub(super) fn name(text: &str) -> Markup {
    let text = printable(text);
    html! { bdi.name title=(text) { (text) } }
}
