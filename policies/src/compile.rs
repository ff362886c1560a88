//! From each state's own list to what the layers enforce: back-propagation and pruning.

use ::syscalls::Sysno;

use crate::graph::Graph;
use crate::landlock::close_ways_to_ports;
use crate::{Access, Entries, Mode, Point, Policy, Resources, Scope, Table, Version};

/// States keep the ids that they have in the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    pub states: Vec<CompiledState>,
    pub scope: Scope,
    /// Whether some state is entered at a read from a peer.
    pub has_read_points: bool,
    /// Whether some state limits files or ports.
    pub has_resources: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompiledState {
    pub next: Vec<usize>,
    /// What the interposer enforces in this state.
    pub table: Table,
    pub resources: Resources,
    /// The union over all states reachable from here, this one included. With the runtime
    /// list, it is what the kernel filter lets through.
    pub reachable: Table,
    /// The same union, which Landlock enforces.
    pub reachable_resources: Resources,
    /// Equal for states whose kernel filters are the same, and less than the number of states.
    /// It never changes inside a cycle, so a thread stacks a bounded number of filters.
    pub filter: usize,
    /// A predecessor whose table and filter this state shares, if entering it changes no table.
    pub pruned_into: Option<usize>,
    /// Whether some reachable state may create a thread or a process.
    pub creates_tasks: bool,
    /// Whether a state with another `filter` is reachable.
    pub narrows: bool,
    /// Whether one with other `reachable_resources` is.
    pub restricts: bool,
}

/// All that decides a kernel filter.
#[derive(PartialEq)]
struct Filter {
    reachable: Table,
    resources: Resources,
    narrows: bool,
    restricts: bool,
}

impl Policy {
    pub fn compile(&self) -> Compiled {
        let graph = Graph::new(self.states());
        let enforced = Vec::from_iter(
            (0..self.states().len()).map(|id| self.resources_of(self.sources_of(id))),
        );
        let own = self
            .states()
            .iter()
            .zip(&enforced)
            .map(|(state, resources)| match Table::of(&state.syscalls) {
                table if resources.limits(&Access::OF_PORTS) => close_ways_to_ports(&table),
                table => table,
            });
        let own: Vec<Table> = own.collect();
        let (filters, filter_of) = self.back_propagate(&graph, &own);

        let mut states = Vec::with_capacity(own.len());
        for (((state, mut table), filter), resources) in
            self.states().iter().zip(own).zip(filter_of).zip(enforced)
        {
            let Filter {
                reachable,
                narrows,
                restricts,
                ..
            } = &filters[filter];
            table.is_version_2 = self.version() == Version::Two;
            if self.mode() == Mode::Seccomp {
                table.absorb(reachable);
            }
            states.push(CompiledState {
                next: state.next.clone(),
                table,
                resources,
                reachable: reachable.clone(),
                reachable_resources: filters[filter].resources.clone(),
                restricts: *restricts,
                filter,
                pruned_into: None,
                creates_tasks: creates_tasks(reachable),
                narrows: *narrows,
            });
        }
        prune(&graph, &mut states);
        let mut points = self.states().iter().flat_map(|state| &state.probe);
        Compiled {
            states,
            scope: self.scope(),
            has_resources: self.has_resources(),
            has_read_points: points.any(|point| matches!(point, Point::Read(_))),
        }
    }

    fn resources_of(&self, states: Vec<usize>) -> Resources {
        let mut union = Resources::none();
        states
            .into_iter()
            .for_each(|id| union.absorb(&self.states()[id].resources));
        union
    }

    /// Algorithm 1 of the SysComb paper: from the last component to the first, each takes the
    /// union of its members and of its successors. Returns the distinct filters, and each
    /// state's index among them.
    fn back_propagate(&self, graph: &Graph, own: &[Table]) -> (Vec<Filter>, Vec<usize>) {
        let mut filters: Vec<Filter> = Vec::new();
        let mut filter_of: Vec<Option<usize>> = vec![None; own.len()];
        for component in graph.components() {
            // Edges inside the component drop out here, as its members have no filter yet.
            let edges = component.iter().flat_map(|&id| &self.states()[id].next);
            let mut later: Vec<usize> = edges.filter_map(|&to| filter_of[to]).collect();
            later.sort_unstable();
            later.dedup();
            let later = || later.iter().map(|&index| &filters[index]);

            let mut reachable = Table::of(&[]);
            let members = component.iter().map(|&id| &own[id]);
            for table in members.chain(later().map(|next| &next.reachable)) {
                reachable.absorb_unconditional(table);
            }
            // From their own states, since the successors may each hold them all.
            let sources = self.reachable_from(component[0]);
            reachable.absorb_conditional(sources.iter().map(|&id| &own[id]));
            let resources = self.resources_of(sources);
            let restricts = later().any(|next| next.restricts || next.resources != resources);
            let narrows =
                restricts || later().any(|next| next.narrows || next.reachable != reachable);
            let filter = Filter {
                reachable,
                resources,
                narrows,
                restricts,
            };
            let known = filters.iter().position(|known| *known == filter);
            let index = known.unwrap_or_else(|| {
                filters.push(filter);
                filters.len() - 1
            });
            component.iter().for_each(|&id| filter_of[id] = Some(index));
        }
        (filters, filter_of.into_iter().flatten().collect())
    }
}

impl Compiled {
    /// The most Landlock rulesets that a thread can come to have.
    pub fn most_rulesets(&self) -> usize {
        let states = &self.states;
        let mut depths = vec![None; states.len()];
        depths[0] = Some(usize::from(
            states[0].reachable_resources != Resources::default(),
        ));
        // The lists only narrow along an edge, so no cycle adds one, and this ends.
        let mut due = vec![0];
        while let Some(from) = due.pop() {
            for &to in &states[from].next {
                let adds = states[from].filter != states[to].filter
                    && states[from].reachable_resources != states[to].reachable_resources;
                let depth = depths[from].map(|depth| depth + usize::from(adds));
                if depth > depths[to] {
                    depths[to] = depth;
                    due.push(to);
                }
            }
        }
        depths.into_iter().flatten().max().unwrap_or(0)
    }
}

fn creates_tasks(table: &Table) -> bool {
    [Sysno::clone, Sysno::clone3, Sysno::fork, Sysno::vfork]
        .into_iter()
        .any(|call| table.may_allow(call as u32))
}

/// A state is pruned only into one visited before it, so that every chain of them ends, and only
/// into one with its filter, so that the kernel's verdicts stay as they are.
fn prune(graph: &Graph, states: &mut [CompiledState]) {
    let mut visited = vec![false; states.len()];
    let first_alike = |state: &CompiledState| {
        states
            .iter()
            .position(|s| s.table == state.table && s.resources == state.resources)
    };
    let first_alike: Vec<_> = states.iter().map(first_alike).collect();
    for id in graph.reached_from_start() {
        let mut previous = graph.previous(id).iter().copied();
        let same_table = |from: usize| first_alike[from] == first_alike[id];
        if previous.clone().all(same_table) {
            states[id].pruned_into =
                previous.find(|&from| visited[from] && states[from].filter == states[id].filter);
        }
        visited[id] = true;
    }
}
