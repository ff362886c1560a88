//! Which state the processes of each node would have been in, given some points.

use syscomb_policy::{Point, ReadPoint};

use super::history::{History, Step};

#[derive(Clone, Default)]
pub struct Place {
    pub state: usize,
    /// The states that its step leads through, the last of which is `state`.
    pub entered: Vec<usize>,
    /// The state that a read last led to, if the process has narrowed at one.
    pub serves_in: Option<usize>,
}

/// A place for each node. `points` has one for each state, and processes begin in `start`.
pub fn place(history: &History, points: &[Option<Point>], start: usize) -> Vec<Place> {
    let reads = Vec::from_iter(
        points
            .iter()
            .enumerate()
            .filter_map(|(id, point)| match point {
                Some(Point::Read(point)) => Some((id, point)),
                _ => None,
            }),
    );
    let follows =
        |second: &ReadPoint, first: &ReadPoint| first != second && *second == for_clients(first);
    let mut places: Vec<Place> = Vec::new();
    for node in &history.nodes {
        let (mut state, mut serves_in) = places
            .get(node.parent)
            .map_or((start, None), |it| (it.state, it.serves_in));
        let mut entered = Vec::new();
        match node.step {
            Step::Start | Step::Fork => {}
            // What a serving process runs has read its peer's bytes, and stays with it.
            Step::Exec if serves_in.is_some() => {}
            Step::Exec => {
                let names_it = |point: &Option<Point>| matches!(point, Some(Point::Exec(name)) if *name == node.program);
                entered.extend(points.iter().position(names_it));
            }
            Step::Point(id) => entered.extend((1..points.len()).contains(&id).then_some(id)),
            Step::Read(read) => loop {
                let first = reads.iter().find(|&&(id, _)| Some(id) == serves_in);
                let is_armed = |(_, point): &(usize, &ReadPoint)| match first {
                    Some((_, first)) => follows(point, first),
                    None => !reads.iter().any(|(_, other)| follows(point, other)),
                };
                let Some(to) = read.reaches(
                    node.program.as_bytes(),
                    reads.iter().copied().filter(is_armed),
                ) else {
                    break;
                };
                serves_in = Some(to);
                entered.push(to);
            },
        }
        entered.retain(|&to| to != state);
        state = entered.last().copied().unwrap_or(state);
        places.push(Place {
            state,
            entered,
            serves_in,
        });
    }
    places
}

/// The second boundary, for a process whose first peer is no client.
pub fn for_clients(first: &ReadPoint) -> ReadPoint {
    ReadPoint {
        clients_only: true,
        ..first.clone()
    }
}
