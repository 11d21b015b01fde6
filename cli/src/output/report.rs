//! One HTML page, with no script and nothing to fetch.

use super::{Pictures, Summary, grid::Grid};
use crate::input::Note;

const CAPTIONS: [&str; 3] = [
    "Each bar is a component's share of the total variance, and the line adds them up.",
    "Each point is a row. Rows that lie close together are alike in what these components measure.",
    "Each arrow is a feature, and points to the rows that have much of it. Only the strongest are drawn.",
];

pub fn report(summary: &Summary<'_>, pictures: &Pictures) -> String {
    let title = format!("Principal components of {}", summary.source);
    let mut page = [include_str!("report.html"), &element("title", &title), &element("h1", &title)].concat();
    page += &element("p", &format!("{}.", summary.facts().join(". ")));
    for (svg, caption) in pictures.in_order().into_iter().zip(CAPTIONS) {
        page += &format!("\n<figure>{svg}{}</figure>\n", element("figcaption", caption));
    }
    page += &table(&summary.variances(50));
    page += &table(&summary.loadings(8, 100));
    if !summary.left_out.is_empty() {
        let items = Note::abridged(summary.left_out)
            .into_iter()
            .map(|note| element("li", &format!("{}: {}", note.what, note.reason)));
        page += &format!("<h2>Left out</h2>\n<ul>{}</ul>\n", items.collect::<String>());
    }
    page + "</html>\n"
}

fn table(grid: &Grid) -> String {
    let line = |row: &Vec<String>, tag: &str| {
        let cells: String = row[1..].iter().map(|cell| element(tag, cell)).collect();
        format!("<tr>{}{cells}</tr>\n", element("th", &row[0]))
    };
    format!(
        "{}\n<section><table>{}<thead>{}</thead><tbody>\n{}</tbody></table></section>\n",
        element("h2", grid.title),
        grid.omitted.as_ref().map_or_else(String::new, |omitted| element("caption", omitted)),
        line(&grid.rows[0], "th"),
        grid.rows[1..].iter().map(|row| line(row, "td")).collect::<String>()
    )
}

/// The one place where text enters the page.
fn element(tag: &str, text: &str) -> String {
    let text = super::printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<{tag}>{text}</{tag}>")
}
