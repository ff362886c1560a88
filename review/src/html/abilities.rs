//! What each kind of process can still do.

use maud::{Markup, html};

use crate::{Abilities, Kind};

pub fn sections(abilities: &Abilities) -> Markup {
    html! {
        section {
            h2 { "What hijacked code can still do" }
            @for kind in &abilities.serving { (table(kind)) }
        }
        @if !abilities.wide.is_empty() {
            section {
                h2 { "What stays wide" }
                p { "Each of these has not read from a peer, or is a master. A hijacked process may reach one through:" }
                ul { @for way in &abilities.indirect_ways { li { (way) } } }
                @for kind in &abilities.wide { (table(kind)) }
            }
        }
    }
}

fn table(kind: &Kind) -> Markup {
    html! {
        h3 { (kind.title()) }
        @for remark in &kind.remarks { p { (remark) } }
        .scroll tabindex="0" { table.abilities {
            thead { tr { th scope="col" { "Can it" } td {} th scope="col" { "Why" } } }
            tbody {
                @for (ability, rating) in &kind.abilities {
                    tr {
                        th scope="row" { (ability.words()) }
                        td class=(rating.level) { (rating.level) }
                        td { (rating.detail) }
                    }
                }
            }
        } }
    }
}
