//! Draws the residual against the iteration, with the tolerance as a line.

use anyhow::Result;
use plotters::prelude::*;

const FONT: &str = "sans-serif";

pub fn svg(title: &str, history: &[f64], tolerance: f64) -> Result<String> {
    // An exact zero has no logarithm, and is drawn just below the goal.
    let exponent = |residual: f64| if residual == 0.0 { tolerance.log10() - 1.0 } else { residual.log10() };
    let points = history.iter().map(|&residual| exponent(residual)).enumerate().filter(|(_, y)| y.is_finite());
    let (last, goal) = (history.len().max(2) - 1, tolerance.log10());
    let (low, high) = points.clone().fold((goal, goal), |(low, high), (_, y)| (y.min(low), y.max(high)));
    let mut text = String::new();
    let page = SVGBackend::with_string(&mut text, (720, 440)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut builder = ChartBuilder::on(&page);
    builder.caption(title, (FONT, 19)).margin(20).x_label_area_size(44).y_label_area_size(70);
    let mut chart = builder.build_cartesian_2d(0..last, (low - 0.5).floor()..(high + 0.5).ceil())?;
    let power = |y: &f64| if y.fract() == 0.0 { format!("1e{}", *y as i32) } else { String::new() };
    let mut mesh = chart.configure_mesh();
    mesh.x_desc("iteration").y_desc("relative residual").y_label_formatter(&power).label_style((FONT, 14));
    // Asked for no light lines at all, plotters searches an integer axis for ever.
    mesh.max_light_lines(1).light_line_style(TRANSPARENT).bold_line_style(BLACK.mix(0.1)).draw()?;
    chart.draw_series(LineSeries::new([(0, goal), (last, goal)], BLACK.mix(0.5)))?;
    chart.draw_series([Text::new(" tolerance", (0, goal - 0.1), (FONT, 14))])?;
    chart.draw_series(LineSeries::new(points, RGBColor(0, 114, 178).stroke_width(2)))?;
    page.present()?;
    drop(chart);
    drop(page);
    Ok(text)
}
