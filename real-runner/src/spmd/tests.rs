use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

type Plain = (u8, i64);

fn merged(ranks: &[Vec<Plain>]) -> Vec<Node<u8>> {
    let line = |&(shape, number): &Plain| Line { shape, numbers: vec![number], notes: [].into() };
    merge(ranks.iter().map(|lines| lines.iter().map(line).collect()).collect())
}

/// What the listing does, given the counters and the rank.
fn run(nodes: &[Node<u8>], mut variables: [i64; 4], done: &mut Vec<Plain>) {
    let rank = RankId(variables[3] as u32);
    let value = |number: &Number, variables| match number {
        Number::Sum(sum) => sum.evaluate(variables),
        Number::ByRank(parts) => {
            parts.iter().find(|(ranks, _)| ranks.contains(rank)).unwrap().1.evaluate(variables)
        }
    };
    for node in nodes {
        match node {
            Node::Line { shape, numbers, .. } => done.push((*shape, value(&numbers[0], variables))),
            Node::Loop { variable, count, body } => {
                let counter = number::COUNTERS.iter().position(|name| name == variable).unwrap();
                for round in 0..value(count, variables) {
                    variables[counter] = round;
                    run(body, variables, done);
                }
            }
            Node::If { arms, otherwise } => {
                let taken = arms.iter().find(|(ranks, _)| ranks.contains(rank));
                if let Some((_, body)) = taken.or(arms.last().filter(|_| *otherwise)) {
                    run(body, variables, done);
                }
            }
        }
    }
}

/// Few small numbers make loops. Any two large ones, such as digests, lie on a line too.
fn lines() -> impl Strategy<Value = Vec<Vec<Plain>>> {
    use prop::collection::vec;
    let large = prop_oneof![any::<i64>(), (-3..4_i64).prop_map(|n| n * (i64::MAX / 3))];
    let alike = |numbers: Vec<i64>| (0..2).cycle().zip(numbers).collect();
    prop_oneof![
        vec(vec((0..2_u8, 0..3_i64), 0..24), 1..6),
        vec(vec(large, 4..8).prop_map(alike), 1..6)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn the_listing_does_for_each_rank_what_its_lines_did(ranks in lines()) {
        let nodes = merged(&ranks);
        for (rank, lines) in (0..).zip(&ranks) {
            let mut done = Vec::new();
            run(&nodes, [0, 0, 0, rank], &mut done);
            prop_assert_eq!(&done, lines);
        }
    }
}

#[test]
fn nested_loops_over_many_ranks_are_one_statement() {
    let round =
        |rank: i64, j: i64| (0..5_i64).map(move |i| (0, 1000 * j + 10 * i + rank)).chain([(1, 0)]);
    let ranks = (0..8).map(|rank| (0..50).flat_map(|j| round(rank, j)).collect()).collect_vec();
    let nodes = merged(&ranks);
    let [Node::Loop { variable: "j", body, .. }] = &nodes[..] else { panic!("{nodes:?}") };
    let [Node::Loop { body, .. }, Node::Line { .. }] = &body[..] else { panic!("{body:?}") };
    let [Node::Line { numbers, .. }] = &body[..] else { panic!("{body:?}") };
    let [Number::Sum(sum)] = &numbers[..] else { panic!("{numbers:?}") };
    assert_eq!(sum.to_string(), "rank + 1000 * j + 10 * i");
}

#[test]
fn a_large_factor_of_the_rank_is_long_in_c_whatever_its_sign() {
    for (factor, text) in [(1 << 30, "1073741824L * rank"), (-1 << 30, "-1073741824L * rank")] {
        let nodes = merged(&(0..4).map(|rank| vec![(0, factor * rank)]).collect_vec());
        let [Node::Line { numbers, .. }] = &nodes[..] else { panic!("{nodes:?}") };
        assert_eq!(crate::c_text::expression(&numbers[0], 4), text);
    }
}

#[test]
fn conditions_are_as_a_person_would_write_them() {
    let test = |ranks: &[u32]| condition(&ranks.iter().copied().map(RankId).collect(), 6);
    assert_eq!(test(&[0]), "rank == 0");
    assert_eq!(test(&[1, 2, 3, 4, 5]), "rank >= 1");
    assert_eq!(test(&[0, 1, 3, 4, 5]), "rank != 2");
    assert_eq!(test(&[1, 3, 5]), "rank % 2 == 1");
    assert_eq!(test(&[0, 2, 3]), "rank == 0 || (rank >= 2 && rank <= 3)");
}
