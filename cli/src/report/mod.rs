//! `tenon report`: what `tenon tune` measured, as one HTML page that needs no other file.

mod figures;

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tenon::tuning::{Database, FORMAT, Machine, Scaling, Source};

use self::figures::{escape, figure, heat_map, largest, model_chart};
use crate::tune::notes::{BlockSpeeds, Comparison, Notes, PartitionMap, Timing};
use crate::tune::{Host, new_benchmarker, store};
use tenon_command::median;

const AXES: [&str; 3] = ["m", "n", "k"];
const BAR_PIXELS: f64 = 130.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The database to report on [default: the one that a program would load]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Where to write the page
    #[arg(long, short, value_name = "FILE", default_value = "tenon-report.html")]
    output: PathBuf,
    /// Report on what `tenon tune --platform` simulated
    #[arg(long, requires = "db")]
    platform: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let host = new_benchmarker(arguments.platform.as_deref())?.host;
    let (machine, source) = store::profile_of(&host, arguments.db.as_deref())?;
    let notes = if let Source::File(path) = &source { store::read_notes(path, &host) } else { Notes::default() };
    let path = &arguments.output;
    tenon_command::files::replace(path, &page(&host, &machine, &source, &notes)?)?;
    let hint = if notes.comparisons.is_empty() {
        ", but `tenon tune --quick` must run to its end for all the pictures"
    } else {
        ""
    };
    writeln!(io::stderr(), "tenon: wrote {path:?}{hint}")?;
    Ok(ExitCode::SUCCESS)
}

fn page(host: &Host, machine: &Machine, source: &Source, notes: &Notes) -> Result<String> {
    let (label, source, style) = (escape(&host.label()), escape(&source.to_string()), include_str!("style.css"));
    let note = machine.note.as_deref().map_or(String::new(), |note| format!("<br>{}", escape(note)));
    let mut html = format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n\
         <title>Tenon on {label}</title>\n<style>\n{style}</style>\n<h1>Tenon on {label}</h1>\n<p>{source}{note}</p>\n"
    );
    let partitions = notes.partitions.iter().map(partition_map).collect::<Result<String>>()?;
    let models = machine.model.iter().map(|model| model_figure(model, &notes.timings)).collect::<Result<String>>()?;
    let sections = [
        (
            "Model against measurement",
            "Dots are the least timings. Lines are t = k·O(s) / (c + g·S) + t<sub>c</sub>·c + t<sub>g</sub>·g, with a term for the exchange of operands, fitted to them. It \
             chooses the cores above the measured crossover wherever no entry does.",
            models,
        ),
        (
            "Partitions of a product",
            "GFLOP/s by the number of blocks along two axes. Each shade darker is 5% further from the best. The frame marks \
             the partitioner's own choice, if it is on the map.",
            partitions,
        ),
        (
            "Blocks on one core",
            "The speed of dgemm on one block. The two palest shades are within 10% of the best, and give the partitioner \
             its good ranges.",
            notes.block_speeds.as_ref().map_or(Ok(String::new()), block_maps)?,
        ),
        (
            "Default against tuned",
            "GFLOP/s with <span class=\"key default\"></span> the defaults from the cache sizes and with \
             <span class=\"key tuned\"></span> this profile, timed in turns. A few percent either way is noise.",
            comparisons(&notes.comparisons)?,
        ),
    ];
    for (title, introduction, body) in sections {
        writeln!(html, "<h2>{title}</h2>")?;
        match body.is_empty() {
            true => writeln!(html, "<p>Not measured: see <code>tenon tune</code>.</p>")?,
            false => writeln!(html, "<p>{introduction}</p>\n<div class=figures>\n{body}</div>")?,
        }
    }
    let profile = Database { format: FORMAT, machine: vec![machine.clone()] }.to_toml();
    Ok(html + &format!("<h2>The profile</h2>\n<pre>{}</pre>\n</html>\n", escape(&profile)))
}

fn model_figure(model: &Scaling, timings: &[Timing]) -> Result<String> {
    let is_drawable = |timing: &&Timing| timing.seconds >= 1e-9 && timing.case.is_square() && timing.case.shape[0] > 0;
    let own: Vec<_> =
        timings.iter().filter(is_drawable).filter(|timing| timing.case.routine == model.routine).collect();
    if own.is_empty() {
        return Ok(String::new());
    }
    let errors = own
        .iter()
        .filter(|timing| timing.cores == 1 || timing.case.work().flops > model.sequential_flops)
        .map(|timing| {
            let speedups: Vec<f64> = timing.gpus.iter().filter_map(|name| Some(model.speedups.get(name)?.0)).collect();
            (model.seconds(timing.case.work(), timing.cores, &speedups) / timing.seconds - 1.0).abs()
        });
    let errors: Vec<f64> = errors.collect();
    let caption =
        if errors.is_empty() { String::new() } else { format!("Median error {:.1}%", 100.0 * median(errors)) };
    Ok(figure(&model.routine.to_string(), &caption, &model_chart(model, &own)?))
}

fn partition_map(map: &PartitionMap) -> Result<String> {
    let PartitionMap { case, grid, planned: planned @ [m, n, k], planned_gflops, .. } = map;
    let [down, across] = map.axes.map(|axis| axis.min(2));
    let (best, corner) = (largest(&grid.gflops), format!("{} \\ {}", AXES[down], AXES[across]));
    let caption =
        format!("Partitioner: {m}×{n}×{k}, {:.0}% of the best", 100.0 * planned_gflops / best.max(*planned_gflops));
    let body = heat_map(grid, &grid.gflops, &corner, best, Some([planned[down], planned[across]]))?;
    Ok(figure(&case.to_string(), &caption, &body))
}

fn block_maps(speeds: &BlockSpeeds) -> Result<String> {
    let BlockSpeeds { by_face, depth, by_depth, misses_per_megaflop, good_min, good_max } = speeds;
    let range = |axis: usize| match good_max[axis] {
        Some(most) => format!("{} from {} to {most}", AXES[axis], good_min[axis]),
        None => format!("{} from {} up", AXES[axis], good_min[axis]),
    };
    let face = |shown| heat_map(by_face, shown, "m \\ n", largest(&by_face.gflops), None);
    let mut html = figure(
        &format!("GFLOP/s with k = {depth}"),
        &format!("Good: {}, {}", range(0), range(1)),
        &face(&by_face.gflops)?,
    );
    let depths = heat_map(by_depth, &by_depth.gflops, "m \\ k", largest(&by_depth.gflops), None)?;
    html += &figure("GFLOP/s with the best m and n", &format!("Good: {}", range(2)), &depths);
    html += &match misses_per_megaflop.is_empty() {
        true => figure("Cache misses", "This machine lets no counter be read.", ""),
        false => figure(
            "Cache misses",
            "In the last level, for a million flops; shaded by speed",
            &face(misses_per_megaflop)?,
        ),
    };
    Ok(html)
}

fn comparisons(comparisons: &[Comparison]) -> Result<String> {
    let mut rows = String::new();
    let top = largest(&comparisons.iter().flat_map(|row| [row.default_gflops, row.tuned_gflops]).collect::<Vec<_>>());
    for Comparison { case, default_gflops, tuned_gflops, setting } in comparisons {
        let bar = |class, gflops: f64| {
            format!("<div class=\"bar {class}\" style=\"width:{:.0}px\"></div>", BAR_PIXELS * gflops / top)
        };
        let (bars, change) = (
            bar("default", *default_gflops) + &bar("tuned", *tuned_gflops),
            100.0 * (tuned_gflops / default_gflops - 1.0),
        );
        write!(rows, "<tr><td>{case}<td>{bars}<td class=number>{default_gflops:.1}<td class=number>{tuned_gflops:.1}")?;
        writeln!(rows, "<td class=number>{change:+.1}%<td><code>{}</code>", escape(setting))?;
    }
    let head = "<tr><th>Call<th><th class=number>Default<th class=number>Tuned<th class=number>Change<th>Setting";
    Ok(if rows.is_empty() { rows } else { format!("<div class=wide><table class=list>{head}\n{rows}</table></div>\n") })
}
