//! One HTML page, with no script and nothing to fetch.

use wgpca::Scaling;

use super::{Grid, Pictures, Summary, Survey, feature_tables::FeatureTables};
use crate::input::Note;

const MOST_FEATURES: usize = 30;
const MOST_COMPONENTS: usize = 20;
/// Past about this many, the smallest panels are thinned.
const MOST_ROWS_ALL_DRAWN: u64 = 500;
/// A longer text is cut short, so that the page stays small.
const LONGEST_CELL: usize = 200;

pub fn report(summary: &Summary<'_>, survey: &Survey<'_>, pictures: &Pictures, are_ordered: bool) -> String {
    let title = format!("Principal components of {}", summary.source);
    let mut page = Page(include_str!("report.html").into());
    page.text("title", &title).text("h1", &title).text("p", &format!("{}.", summary.facts().join(". ")));

    page.text("h2", "Variance")
        .figure(
            &pictures.scree,
            "Each bar is a component's share of the total variance, and the line adds them up.",
        )
        .table("", &summary.variances(MOST_COMPONENTS))
        .text("p", summary.convention());
    page.rows(summary, pictures);
    page.features(survey, pictures, are_ordered);
    page.outliers(survey, pictures);
    page.left_out(summary.left_out);
    page.0 + "</html>\n"
}

struct Page(String);

impl Page {
    fn rows(&mut self, summary: &Summary<'_>, pictures: &Pictures) {
        self.text("h2", "Rows").figure(
            &pictures.scores,
            "Each point is a row; hold the pointer over it for its name. Rows that lie close together are alike in \
             these components. Any ellipse is where 95% of its group would lie, if the group were normal.",
        );
        if summary.model.n_rows() > MOST_ROWS_ALL_DRAWN {
            self.text("p", "Where rows crowd, the plots draw only some of them. So outliers all show, but density does not.");
        }
        if summary.model.n_components() > 2 {
            self.figure(&pictures.pairs, "Groups that overlap on two components may come apart on others.");
        }
    }

    fn features(&mut self, survey: &Survey<'_>, pictures: &Pictures, are_ordered: bool) {
        let model = &survey.subjects.leading;
        let is_standardized = model.scaling() == Scaling::Standardize;
        self.text("h2", "Features");
        if are_ordered {
            self.figure(
                &pictures.curves,
                "A row with a high score has more where the curve is high, and less where it is low.",
            );
        } else {
            if is_standardized && model.n_components() > 1 {
                self.figure(
                    &pictures.circle,
                    "An arrow that nears the circle is a feature that these two components explain well. Long arrows \
                     that point the same way are correlated features. Of over 30 features, only the longest 15 are drawn.",
                );
            }
            self.figure(
                &pictures.biplot,
                "Each arrow is a feature, and points to the rows that have much of it. At most the longest 15 are drawn.",
            );
        }

        let tables = FeatureTables::new(model, survey.subjects.tabulated(), MOST_FEATURES);
        if is_standardized {
            self.described(
                "Correlations",
                "The correlation of each feature with each component's scores.",
                &tables.coordinates(),
            );
            self.described(
                "cos²",
                "The share of each feature's variance that each component explains.",
                &tables.cos2(),
            );
        } else {
            let meaning =
                "Each feature's weight in each component, times that component's standard deviation.";
            self.described("Loadings", meaning, &tables.coordinates());
        }
        self.described(
            "Contributions",
            "The share of each component that each feature makes up.",
            &tables.contributions(),
        );
        let variables = tables
            .supplementary(survey.supplementary().map(|variable| (variable.name(), variable.correlations())));
        if variables.rows.len() > 1 {
            self.described(
                "Supplementary variables",
                "These labels are numbers, and took no part in the fit.",
                &variables,
            );
        }
    }

    fn outliers(&mut self, survey: &Survey<'_>, pictures: &Pictures) {
        self.text("h2", "Outliers");
        match &survey.outliers {
            Ok(outliers) => {
                self.text("p", &outliers.findings()).figure(
                    &pictures.outliers,
                    "A row to the right is extreme in a way that the components describe. A row near the top \
                     breaks the pattern that the other rows follow.",
                );
                outliers.table().map(|table| self.table("outliers", &table));
            }
            Err(reason) => {
                _ = self.text("p", &format!("There are no limits to hold the rows against: {reason}."))
            }
        }
    }

    fn left_out(&mut self, notes: &[Note]) {
        if !notes.is_empty() {
            let item = |note: Note| element("li", &format!("{}: {}", note.what, note.reason));
            let items: String = Note::abridged(notes).into_iter().map(item).collect();
            self.text("h2", "Left out").0 += &format!("<ul>{items}</ul>\n");
        }
    }

    fn text(&mut self, tag: &str, text: &str) -> &mut Self {
        self.0 += &(element(tag, text) + "\n");
        self
    }

    fn figure(&mut self, svg: &str, caption: &str) -> &mut Self {
        self.0 += &format!("<figure>{svg}{}</figure>\n", element("figcaption", caption));
        self
    }

    fn described(&mut self, title: &str, meaning: &str, grid: &Grid) {
        self.text("h3", title).text("p", meaning).table("", grid);
    }

    fn table(&mut self, class: &str, grid: &Grid) -> &mut Self {
        let cell = |tag: &str, text: &str| match text.char_indices().nth(LONGEST_CELL) {
            Some((end, _)) => element(tag, &format!("{}…", &text[..end])),
            None => element(tag, text),
        };
        let line = |row: &Vec<String>, tag: &str| {
            let cells: String = row[1..].iter().map(|text| cell(tag, text)).collect();
            format!("<tr>{}{cells}</tr>\n", cell("th", &row[0]))
        };
        self.0 += &format!(
            "<section class=\"{class}\"><table>{}<thead>{}</thead><tbody>\n{}</tbody></table></section>\n",
            grid.omitted.as_ref().map_or_else(String::new, |omitted| element("caption", omitted)),
            line(&grid.rows[0], "th"),
            grid.rows[1..].iter().map(|row| line(row, "td")).collect::<String>()
        );
        self
    }
}

/// The one place where text enters the page.
fn element(tag: &str, text: &str) -> String {
    let text = super::printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<{tag}>{text}</{tag}>")
}
