//! The sizing table: two measured sizes for each sort of host, and the line through them.

use anyhow::Result;
use isoline_lab::Lab;

use super::growth::slope;
use crate::generator::{Keys, Style};
use crate::options::Options;
use crate::real_envoy::{RealEnvoy, Setup};
use crate::report::{MIB, Report, Unit, grouped, markdown_table};
use crate::world::World;

const MEASURED: [usize; 2] = [1_000, 6_000];
const DERIVED: [usize; 2] = [10_000, 25_000];
const STYLES: [(&str, Style); 3] = [
    ("Plain HTTP", Style::Proxy),
    ("TLS, ECDSA leaf", Style::TlsIngress(Keys::Ecdsa)),
    ("TLS, RSA chain", Style::TlsIngress(Keys::RsaChain)),
];
const SETUPS: [Setup; 2] = [Setup::STANDARD, Setup::SHARDED_LEAN];
const PROCESSES: [&str; 3] = ["Isoline at rest", "Isoline's peak", "Envoy"];

pub async fn run(lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    let [few, many] = MEASURED.map(|size| options.scaled(size));
    let derived = DERIVED.map(|size| options.scaled(size));
    let mut rows = Vec::new();
    for (name, style) in STYLES {
        let (small, large) =
            (World::in_files(lab, style, few)?, World::in_files(lab, style, many)?);
        for setup in SETUPS {
            let less = measure(&small, options, setup).await?;
            let more = measure(&large, options, setup).await?;
            for (row, process) in PROCESSES.into_iter().enumerate() {
                let mut cells = vec![name.into(), setup.name(), process.into()];
                cells.extend(figures((few, less[row]), (many, more[row]), derived));
                rows.push(cells);
            }
        }
    }
    let measured = [few, many].map(|size| format!("{} hosts, measured", grouped(size)));
    let derived = derived.map(|size| format!("{} hosts, derived", grouped(size)));
    let mut head = vec!["Hosts", "Layout, statistics", "RSS of"];
    head.extend(measured.iter().map(String::as_str));
    head.push("Each further host, derived");
    head.extend(derived.iter().map(String::as_str));
    report.text(format!("### Sizing\n\n{}", markdown_table(&head, 3..head.len(), rows)));
    Ok(())
}

/// The RSS of each of [`PROCESSES`].
async fn measure(world: &World, options: &Options, setup: Setup) -> Result<[f64; 3]> {
    eprintln!("  {} hosts, {}", grouped(world.size()), setup.name());
    let subject = setup.serve(world, options).await?;
    let (fleet, _) = subject.new_fleet(world, options).await?;
    let envoy = RealEnvoy::start(&world.lab, options, setup, subject.xds_address()).await?;
    // Requests are no work of the subject's, so it rests meanwhile.
    let (isoline, ()) = tokio::try_join!(subject.memory_at_rest(), envoy.visit_all(world))?;
    fleet.take_tally()?;
    Ok([isoline.resident, isoline.peak, envoy.resident()?])
}

fn figures(few: (usize, f64), many: (usize, f64), derived: [usize; 2]) -> [String; 5] {
    let each = slope(few, many);
    let show = |bytes: f64| format!("{} MiB", grouped((bytes / MIB).ceil() as usize));
    let [large, larger] = derived.map(|size| show(many.1 + each * (size - many.0) as f64));
    [show(few.1), show(many.1), Unit::Memory.show(each), large, larger]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derived_sizes_lie_on_the_line_through_the_measured_ones() {
        let cells = figures((1_024, 20.0 * MIB), (2_048, 24.0 * MIB), [4_096, 10_240]);
        assert_eq!(cells, ["20 MiB", "24 MiB", "4.00 KiB", "32 MiB", "56 MiB"]);
    }
}
