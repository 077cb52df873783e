//! Draws GFLOP/s against size or threads: a panel for each routine and setting, a line for each library.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::case::Case;
use super::report::{Entry, Row};
use super::scaling::Series;

const PANEL: (u32, u32) = (520, 340);
const LEGEND_ITEM: (u32, u32) = (160, 24);
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(230, 159, 0),
    RGBColor(0, 0, 0),
];
/// With more points than this, markers would hide the line.
const MOST_MARKERS: usize = 40;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// What one picture shows.
struct Panel<'a> {
    caption: String,
    x_label: String,
    /// The rows with their x, in its order.
    points: Vec<(usize, &'a Row)>,
    /// The ends of a straight line to compare with.
    ideal: Option<[(usize, f64); 2]>,
}

pub fn by_size(rows: &[Row]) -> Result<String> {
    let panel = |rows| {
        let mut rows = Vec::<&Row>::from_iter(rows);
        rows.sort_by_key(|row| row.case.size);
        let points = rows.iter().map(|&row| (row.case.size, row)).collect();
        Panel { caption: caption(&rows[0].case), x_label: size_label(&rows), points, ideal: None }
    };
    page(&Vec::from_iter(rows.chunk_by(|a, b| caption(&a.case) == caption(&b.case)).map(panel)))
}

pub fn by_threads(rows: &[Row]) -> Result<String> {
    let panels = Series::all(rows).into_iter().map(|series| {
        let points: Vec<_> = series.0.iter().map(|&row| (row.case.threads, row)).collect();
        let [first, last] = [0, points.len() - 1].map(|at| Some((points[at].0, series.ideal_gflops(points[at].0)?)));
        let x_label = "threads  (dashed: perfect scaling of Tenon)".into();
        Panel { caption: series.title(), x_label, points, ideal: first.zip(last).map(Into::into) }
    });
    page(&Vec::from_iter(panels))
}

fn page(panels: &[Panel]) -> Result<String> {
    let across = panels.len().clamp(1, 2);
    let down = panels.len().div_ceil(across);
    let (width, libraries) = (PANEL.0 * across as u32, &panels[0].points[0].1.libraries);
    let legend_columns = (width / LEGEND_ITEM.0) as usize;
    let legend_height = LEGEND_ITEM.1 * libraries.len().div_ceil(legend_columns) as u32;
    let mut text = String::new();
    {
        let size = (width, legend_height + PANEL.1 * down as u32);
        let page = SVGBackend::with_string(&mut text, size).into_drawing_area();
        page.fill(&WHITE)?;
        let (legend, body) = page.split_vertically(legend_height);
        draw_legend(&legend, libraries, legend_columns)?;
        for (area, panel) in body.split_evenly((down, across)).iter().zip(panels) {
            draw_panel(area, panel)?;
        }
        page.present()?;
    }
    Ok(text)
}

fn caption(case: &Case) -> String {
    let plural = if case.threads == 1 { "" } else { "s" };
    format!("{}{}, {} thread{plural}", case.title(), case.ld_remark(), case.threads)
}

/// Names the dimensions that follow the size, then those that were held: `m = n (k = 8)`.
fn size_label(rows: &[&Row]) -> String {
    let (mut following, mut held) = (Vec::new(), String::new());
    for (index, name) in ["m", "n", "k"].into_iter().enumerate() {
        let extent = |row: &Row| [row.case.m, row.case.n, row.case.k][index];
        if rows.iter().all(|row| extent(row) == row.case.size) {
            following.push(name);
        } else if extent(rows[0]) > 0 {
            held += &format!("  ({name} = {})", extent(rows[0]));
        }
    }
    following.join(" = ") + &held
}

fn draw_panel(area: &Area, Panel { caption, x_label, points, ideal }: &Panel) -> Result<()> {
    let [first, middle, last] = [0, points.len() / 2, points.len() - 1].map(|at| points[at].0);
    // Sizes that crowd at the low end are spread out on a scale of powers of two. That would bend the straight line.
    let is_logarithmic = ideal.is_none() && 4 * (middle - first) < last - first;
    let position = |x: usize| if is_logarithmic { (x as f64).log2() } else { x as f64 };
    let tick_label = |x: &f64| match x.fract() == 0.0 {
        true => format!("{}", if is_logarithmic { x.exp2() } else { *x }),
        false => String::new(),
    };
    let speeds = points.iter().flat_map(|(_, row)| &row.libraries).filter_map(Entry::gflops);
    let top = 1.08 * speeds.chain(ideal.map(|[_, (_, speed)]| speed)).reduce(f64::max).unwrap_or(1.0);
    let slack = if first == last { 1.0 } else { 0.0 };

    let mut chart = ChartBuilder::on(area)
        .caption(caption, (FONT, 19))
        .margin(10)
        .margin_right(24)
        .x_label_area_size(42)
        .y_label_area_size(56)
        .build_cartesian_2d(position(first) - slack..position(last) + slack, 0.0..top)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 14))
        .x_label_formatter(&tick_label)
        .y_label_formatter(&|y| format!("{}", *y as f32))
        .x_desc(x_label)
        .y_desc("GFLOP/s")
        .draw()?;

    if let Some(ends) = ideal {
        chart.draw_series(DashedLineSeries::new(
            ends.map(|(x, speed)| (position(x), speed)),
            6,
            4,
            BLACK.mix(0.5).into(),
        ))?;
    }
    for index in 0..points[0].1.libraries.len() {
        let point = |&(x, row): &(usize, &Row)| Some((position(x), row.libraries[index].gflops()?));
        let marker = if points.len() <= MOST_MARKERS { 2 } else { 0 };
        chart.draw_series(LineSeries::new(points.iter().filter_map(point), line_style(index)).point_size(marker))?;
    }
    Ok(())
}

fn line_style(library: usize) -> ShapeStyle {
    COLOURS[library % COLOURS.len()].filled().stroke_width(2)
}

/// Above the panels, where it hides no data.
fn draw_legend(area: &Area, libraries: &[Entry], columns: usize) -> Result<()> {
    for (index, entry) in libraries.iter().enumerate() {
        let x = 40 + (index % columns) as i32 * LEGEND_ITEM.0 as i32;
        let y = 16 + (index / columns) as i32 * LEGEND_ITEM.1 as i32;
        area.draw(&PathElement::new([(x, y), (x + 20, y)], line_style(index)))?;
        area.draw(&Text::new(entry.library.as_str(), (x + 26, y - 6), (FONT, 16)))?;
    }
    Ok(())
}
