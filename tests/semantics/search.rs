//! The size of the search.

use rankcheck_model::report::Verdict;

use crate::check;

#[test]
fn the_benchmarks_need_no_branch() {
    let scripts = [
        include_str!("../../scenarios/bench/append.rhai"),
        include_str!("../../scenarios/bench/exchange.rhai"),
        include_str!("../../scenarios/bench/sieve.rhai"),
        include_str!("../../scenarios/bench/wildcard.rhai"),
        &include_str!("../../scenarios/bench/checkpoint.rhai")
            .replace("ranks(4096)", "ranks(1024)"),
    ];
    for script in scripts {
        let report = check(script);
        assert_eq!((report.verdict, report.states), (Verdict::Clean, 1), "{script}");
    }
}

#[test]
fn the_exchange_does_all_its_work() {
    let counts = check(include_str!("../../scenarios/bench/exchange.rhai")).counts.unwrap();
    assert_eq!((counts.messages, counts.locks, counts.writes), (84 * 2 * 200, 2 * 200, 2 * 200));
}

#[test]
fn a_search_that_is_cut_short_is_not_clean() {
    let script = |ranks| {
        format!(
            "ranks({ranks}); if rank > 0 {{ MPI_Send(0); }} else {{ for i in 1..size {{ MPI_Recv(MPI_ANY_SOURCE, #{{ status: true }}); }} }}"
        )
    };
    assert_eq!(check(&script(4)).verdict, Verdict::Clean);
    let report = check(&script(9));
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert_eq!(report.reasons, ["the search ran out of its budget of 5000 states"]);
}
