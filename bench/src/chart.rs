//! The figures as a chart: one panel per measure, and one group of bars per scene.

use crate::end_to_end::Row;

const COLOURS: [&str; 4] = ["#2f7de1", "#5fb7a5", "#e08a2c", "#9a9ca5"];
const PANEL_WIDTH: f64 = 290.0;
const MAX_BAR_LENGTH: f64 = 215.0;
const LEFT: f64 = 70.0;
const TOP: f64 = 64.0;
const BAR_HEIGHT: f64 = 14.0;

type Measure = (&'static str, fn(&Row) -> f64);
const MEASURES: [Measure; 3] = [
    ("Bytes sent (kB)", |row| row.kilobytes),
    ("CPU of the host (ms)", |row| row.cpu_ms),
    ("Median delay (ms)", |row| row.median_ms),
];

fn text(x: f64, y: f64, weight: u32, text: &str) -> String {
    format!("<text x=\"{x:.0}\" y=\"{y:.0}\" font-weight=\"{weight}\">{text}</text>\n")
}

fn bar(x: f64, y: f64, length: f64, row: &Row) -> String {
    let colour = COLOURS[row.contender as usize];
    format!(
        "<rect x=\"{x:.0}\" y=\"{y:.0}\" width=\"{:.1}\" height=\"{}\" fill=\"{colour}\"/>\n",
        length.max(1.0),
        BAR_HEIGHT - 2.0
    )
}

/// Each scene's bars are scaled to that scene's longest bar.
pub(crate) fn svg(rows: &[Row]) -> String {
    let mut body = String::new();
    let mut y = TOP;
    for (scene, index) in rows.chunk_by(|a, b| a.scene == b.scene).zip(0..) {
        body += &text(10.0, y + BAR_HEIGHT * scene.len() as f64 / 2.0 + 3.0, 600, &scene[0].scene);
        for ((title, measure), left) in
            MEASURES.into_iter().zip([0.0, PANEL_WIDTH, 2.0 * PANEL_WIDTH].map(|x| x + LEFT))
        {
            let longest = scene.iter().map(measure).fold(f64::MIN_POSITIVE, f64::max);
            for (row, line) in scene.iter().zip(0..).filter(|(row, _)| !measure(row).is_nan()) {
                let value = measure(row);
                let top = y + BAR_HEIGHT * f64::from(line);
                let length = MAX_BAR_LENGTH * value / longest;
                let decimals = usize::from(value < 100.0);
                body += &(bar(left, top, length, row)
                    + &text(left + length + 5.0, top + 10.0, 400, &format!("{value:.decimals$}")));
            }
            if index == 0 {
                body += &text(left, TOP - 10.0, 600, title);
            }
        }
        // The legend.
        if index == 0 {
            for (row, place) in scene.iter().zip(0..) {
                let left = LEFT + 150.0 * f64::from(place);
                body += &bar(left, 12.0, 12.0, row);
                body += &text(left + 17.0, 22.0, 400, &row.contender.name());
            }
        }
        y += BAR_HEIGHT * (scene.len() + 1) as f64;
    }
    let width = LEFT + 3.0 * PANEL_WIDTH;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {y}\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n\
         <title>framewire beside TigerVNC; shorter is better</title>\n\
         <rect width=\"{width}\" height=\"{y}\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}
