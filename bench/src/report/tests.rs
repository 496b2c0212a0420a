use super::*;

fn printed(unit: Unit, target: Target, figures: &[(usize, f64)]) -> String {
    let mut report = Report::default();
    for &(hosts, value) in figures {
        report.column("Table", hosts).record(Measure::new("Row", unit).target(target), value);
    }
    report.markdown()
}

#[test]
fn a_figure_stands_beside_its_target_and_verdict() {
    let target = Target::Growth { factor: 1.5, from: 1_000, to: 25_000 };
    let text = printed(Unit::Time, target, &[(25_000, 0.0016), (1_000, 0.0008)]);
    let table = "\
| Measure | 1,000 hosts | 25,000 hosts | Target | Result |
| --- | ---: | ---: | --- | --- |
| Row | 800 µs | 1.60 ms | at most 1.5× from 1,000 to 25,000 | **missed** (2.00×) |
";
    assert!(text.ends_with(table), "{text}");
    assert!(text.contains("0 met, 1 missed, 0 not judged"), "{text}");
}

#[test]
fn one_bad_size_misses_a_target_that_holds_at_every_size() {
    assert!(
        printed(Unit::Bytes, Target::Under(1e3), &[(1, 9.0), (2, 999.0)]).ends_with("| met |\n")
    );
    assert!(printed(Unit::Bytes, Target::Under(1e3), &[(1, 9.0), (2, 1e3)]).contains("**missed**"));
    assert!(
        printed(Unit::Count, Target::Exactly(1.0), &[(1, 1.0), (2, 0.0)]).contains("**missed**")
    );
}

#[test]
fn a_small_run_cannot_meet_the_target_of_a_large_one() {
    let limit = Target::AtMost { limit: 150.0 * MIB, hosts: 25_000 };
    assert!(printed(Unit::Memory, limit, &[(200, MIB)]).ends_with("| not judged |\n"));
    assert!(printed(Unit::Memory, limit, &[(25_000, 150.0 * MIB)]).ends_with("| met |\n"));
    assert!(printed(Unit::Memory, limit, &[(25_000, 151.0 * MIB)]).contains("**missed**"));
}

#[test]
fn writing_replaces_the_marked_section_and_nothing_else() {
    let page = splice(&format!("above\n{BEGIN}\nold\n{END}\nbelow\n"), "new\n").unwrap();
    assert_eq!(page, format!("above\n{BEGIN}\n\nnew\n\n{END}\nbelow\n"));
    assert!(splice(&format!("{END}\n{BEGIN}"), "new").is_err());
    assert!(splice(include_str!("../../../docs/performance.md"), "new").is_ok());
}
