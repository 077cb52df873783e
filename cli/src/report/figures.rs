//! The report's pictures: heat maps as tables, and the model's curves as SVG.

use std::fmt::Write;

use anyhow::Result;
use plotters::prelude::*;
use tenon::tuning::{Scaling, Work};

use crate::bench::plot::COLOURS;
use crate::info::counted;
use crate::tune::Case;
use crate::tune::notes::{Grid, Timing};

const CHART: (u32, u32) = (258, 230);
const FONT: (&str, u32) = ("sans-serif", 14);
const CURVE_POINTS: u32 = 40;

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `title` and `caption` are HTML.
pub fn figure(title: &str, caption: &str, body: &str) -> String {
    format!("<figure><figcaption><b>{title}</b>{caption}</figcaption>{body}</figure>\n")
}

pub fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
}

/// A cell for each speed, paler as it nears `best`, and showing its number from `shown`.
pub fn heat_map(grid: &Grid, shown: &[f64], corner: &str, best: f64, marked: Option<[usize; 2]>) -> Result<String> {
    let mut html = format!("<table class=map><tr><th>{corner}");
    grid.cols.iter().try_for_each(|col| write!(html, "<th>{col}"))?;
    let mut cells = grid.gflops.iter().zip(shown);
    for &row in &grid.rows {
        write!(html, "<tr><th>{row}")?;
        for (&col, (gflops, shown)) in grid.cols.iter().zip(&mut cells) {
            // Steps of 5%, down to half the best.
            let lightness = 96.0 - 7.0 * (20.0 * (1.0 - gflops / best)).floor().clamp(0.0, 10.0);
            let (ink, class) = (
                if lightness < 50.0 { "#fff" } else { "#000" },
                if marked == Some([row, col]) { " class=planned" } else { "" },
            );
            let digits = usize::from(*shown < 10.0);
            write!(html, "<td{class} style=\"background:hsl(205 55% {lightness}%);color:{ink}\">{shown:.digits$}")?;
        }
    }
    Ok(html + "</table>")
}

/// Speed against order: dots as measured and lines as modelled, with a colour for each set of resources.
pub fn model_chart(model: &Scaling, timings: &[&Timing]) -> Result<String> {
    let mut resources: Vec<_> = timings.iter().map(|timing| (timing.gpus.clone(), timing.cores)).collect();
    resources.sort();
    resources.dedup();
    let point = |case: &Case, seconds: f64| ((case.shape[0] as f64).log2(), case.gflops(seconds));
    let points: Vec<_> = timings.iter().map(|timing| point(&timing.case, timing.seconds)).collect();
    let (low, high, top) =
        points.iter().fold((64f64, 0f64, 0f64), |most, &(x, y)| (most.0.min(x), most.1.max(x), most.2.max(y)));
    let (mut svg, mut legend) = (String::new(), String::new());
    {
        let area = SVGBackend::with_string(&mut svg, CHART).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(8).margin_right(14).x_label_area_size(36).y_label_area_size(44);
        let mut chart = builder.build_cartesian_2d(low - 0.2..high + 0.2, 0.0..1.15 * top)?;
        let order = |x: &f64| if x.fract() == 0.0 { x.exp2().to_string() } else { String::new() };
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style(FONT).x_labels(7).y_labels(6);
        mesh.x_label_formatter(&order)
            .y_label_formatter(&|y| format!("{}", *y as f32))
            .x_desc("n")
            .y_desc("GFLOP/s")
            .draw()?;
        for (index, (gpus, cores)) in resources.iter().enumerate() {
            let colour @ RGBColor(red, green, blue) = COLOURS[index % COLOURS.len()];
            let speedups: Vec<f64> = gpus.iter().filter_map(|name| Some(model.speedups.get(name)?.0)).collect();
            let curve = (0..=CURVE_POINTS).map(|step| {
                let shape =
                    [(low + (high - low) * f64::from(step) / f64::from(CURVE_POINTS)).exp2().round() as usize; 3];
                point(
                    &Case::new(model.routine, shape, *cores),
                    model.seconds(Work::of(model.routine, shape), *cores, &speedups),
                )
            });
            chart.draw_series(LineSeries::new(curve, colour.stroke_width(2)))?;
            let own = timings.iter().zip(&points).filter(|(timing, _)| (&timing.gpus, &timing.cores) == (gpus, cores));
            chart.draw_series(own.map(|(_, &at)| Circle::new(at, 3, colour.filled())))?;
            let gpus =
                if gpus.is_empty() { String::new() } else { format!(", {}", counted(gpus.len(), "GPU", "GPUs")) };
            let name = counted(*cores, "core", "cores") + &gpus;
            write!(
                legend,
                "<span style=\"white-space:nowrap\"><span class=key style=\"background:rgb({red} {green} {blue})\"></span> {name}</span> "
            )?;
        }
        area.present()?;
    }
    Ok(format!("<div style=\"max-width:{}px\">{legend}</div>{svg}", CHART.0))
}
