//! A [`Config`] as bytes. Each list of conditions is written once, however many tables hold it.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::{Condition, Config, Table};

/// The config, every list of conditions, and each table's indices among those.
type Decoded = (Config, Vec<Vec<Condition>>, Vec<Vec<(u32, usize)>>);

impl Config {
    fn tables(&mut self) -> impl Iterator<Item = &mut Table> {
        let reachable = self.filters.iter_mut().map(|it| &mut it.reachable);
        (self.states.iter_mut().map(|it| &mut it.table)).chain(reachable)
    }

    pub fn encode(mut self) -> Vec<u8> {
        let (mut lists, mut places) = (Vec::new(), BTreeMap::new());
        let mut place_of = |list: Arc<[Condition]>| {
            *places.entry(list.as_ptr()).or_insert_with(|| {
                lists.push(list);
                lists.len() - 1
            })
        };
        let indices = Vec::from_iter(self.tables().map(|table| {
            let conditionals = core::mem::take(&mut table.conditionals).into_iter();
            Vec::from_iter(conditionals.map(|(number, list)| (number, place_of(list))))
        }));
        let lists = Vec::from_iter(lists.iter().map(|list| &list[..]));
        postcard::to_allocvec(&(self, lists, indices)).expect("every sequence has a length")
    }

    pub fn decode(bytes: &[u8]) -> Option<Config> {
        let (mut config, lists, indices): Decoded = postcard::from_bytes(bytes).ok()?;
        let lists = Vec::from_iter(lists.into_iter().map(Arc::<[Condition]>::from));
        for (table, indices) in config.tables().zip(indices) {
            let entry = |(number, index): (u32, usize)| Some((number, lists.get(index)?.clone()));
            table.conditionals = indices.into_iter().map(entry).collect::<Option<_>>()?;
        }
        Some(config)
    }
}
