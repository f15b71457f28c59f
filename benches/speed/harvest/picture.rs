//! One run over time: the owners, the replicas above them, and the idle room that is left.

use std::path::Path;

use plotters::prelude::*;

use super::cluster::Sample;

/// Its name, its colour and its upper edge.
type Layer<'a> = (&'a str, RGBColor, &'a dyn Fn(&Sample) -> f64);

pub fn draw(samples: &[Sample], path: &Path) {
    let total = samples[0].owners + samples[0].idle();
    let root = SVGBackend::new(path, (860, 320)).into_drawing_area();
    root.fill(&WHITE).unwrap();
    let mut builder = ChartBuilder::on(&root);
    builder.margin(14).x_label_area_size(38).y_label_area_size(46);
    let mut chart =
        builder.build_cartesian_2d(0.0..samples.len() as f64 / 60.0, 0.0..total).unwrap();
    let whole = |value: &f64| format!("{value:.0}");
    let mut mesh = chart.configure_mesh();
    mesh.disable_mesh().x_desc("Minutes").y_desc("CPUs requested").label_style(("sans-serif", 15));
    mesh.x_label_formatter(&whole).y_label_formatter(&whole).draw().unwrap();

    // From the top down, each over the last.
    let layers: [Layer; 4] = [
        ("Idle", RGBColor(225, 225, 225), &|_| total),
        ("Surplus replicas", RGBColor(86, 180, 233), &|each| {
            each.owners + each.base + each.surplus
        }),
        ("Base replicas", RGBColor(0, 114, 178), &|each| each.owners + each.base),
        ("Services, Jobs and cold starts", RGBColor(230, 159, 0), &|each| each.owners),
    ];
    for (name, colour, height) in layers {
        let points = samples
            .iter()
            .enumerate()
            .map(|(second, sample)| (second as f64 / 60.0, height(sample).min(total)));
        let series = chart.draw_series(AreaSeries::new(points, 0.0, colour)).unwrap();
        series
            .label(name)
            .legend(move |(x, y)| Rectangle::new([(x, y - 6), (x + 12, y + 6)], colour.filled()));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::Coordinate(512, 54))
        .background_style(WHITE)
        .label_font(("sans-serif", 15))
        .draw()
        .unwrap();
    root.present().unwrap();
}
