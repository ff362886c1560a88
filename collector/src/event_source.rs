//! A source of events beside the region, which the program cannot write to.

use syscomb_events::{Event, Learned};

pub trait EventSource {
    /// The layer that its violations are reported under.
    fn layer(&self) -> &'static str;

    /// The first call. From here on only [`EventSource::close`] may end what it does, as a
    /// copy of it is dropped when the collector detaches.
    fn start(&mut self);

    /// Passes on a bounded number of new events, and adds to what is `learned`.
    fn read(&mut self, learned: &Learned, take: &mut dyn FnMut(Event<'_>));

    /// Passes on what it was holding back until it would know more.
    fn flush(&mut self, _take: &mut dyn FnMut(Event<'_>)) {}

    fn lost_events(&self) -> u64;

    /// Whether it has been told to stop watching.
    fn is_detached(&self) -> bool;

    /// Whether nothing is left to watch.
    fn is_idle(&self) -> bool;

    /// The last call, in the process that drained it. Returns what the user should still be told.
    fn close(self: Box<Self>) -> Vec<String>;
}
