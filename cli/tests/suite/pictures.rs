//! The report and the plots, and the user's text in every output.

use crate::folder::*;

fn svg_texts(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .filter_map(|node| Some(node.text()?.into()))
        .collect()
}

#[test]
fn the_report_holds_the_plots_and_the_tables() {
    let folder = Folder::new().with("wine.csv", WINE);
    folder.printed("fit wine.csv -k 2 --report r.html --plots plots");
    let page = folder.read("r.html");
    assert!(page.contains("<td>36.20%</td>") && page.contains("<th>flavanoids</th><td>0.920</td>"));
    for (plot, text) in [("scree", "cumulative"), ("scores", "cultivar 2"), ("biplot", "proline")] {
        let svg = folder.read(&format!("plots/{plot}.svg"));
        assert!(page.contains(&svg) && svg_texts(&svg).contains(&text.into()), "{plot}");
    }
    assert_eq!(
        folder.read("plots/biplot.svg"),
        include_str!("../../../docs/wine-biplot.svg").replace('\r', "")
    );
}

#[test]
fn names_stay_text() {
    let text = "kind,<script>a()</script>,=1+1\n\"=HYPERLINK(\"\"x\"\")\",1,5\n<img src=x>,2,3\n@SUM(A1),4,4\n-1,3,9\n\x1b[2J;=x,7,1\n";
    let folder = Folder::new().with("t.csv", text);
    let printed = folder.printed("fit t.csv --label kind -o m.st --report r.html --plots . --scores s.csv");
    let page = folder.read("r.html");
    assert!(!page.contains("<script") && !page.contains("<img") && page.contains("<th>&lt;script&gt;a()"));
    assert!(svg_texts(&folder.read("biplot.svg")).contains(&"<img src=x>".into()));
    let scores = folder.read("s.csv");
    for line in ["\n\"'=HYPERLINK(\"\"x\"\")\",", "\n'@SUM(A1),", "\n-1,", "\n\"\x1b[2J;=x\","] {
        assert!(scores.contains(line), "{scores}");
    }
    assert!(
        folder
            .printed("reconstruct m.st t.csv --label kind")
            .starts_with("kind,<script>a()</script>,'=1+1\n")
    );
    assert!(printed.contains("=1+1"));
    assert!(
        !Folder::new()
            .with("t.csv", SAMPLE.replace("height", "\x1b[2J"))
            .printed("fit t.csv")
            .contains('\x1b')
    );
}

#[test]
fn many_rows_give_a_small_page_that_keeps_its_outlier() {
    let mut rng = fastrand::Rng::with_seed(1);
    let rows: String =
        (0..200_000).map(|row| format!("class {},{},{}\n", row % 3, rng.u16(..), rng.u16(..))).collect();
    let folder = Folder::new().with("t.csv", format!("kind,x,y\n{rows}odd one,70000,70000\n"));
    folder.printed("fit t.csv --report r.html");
    let page = folder.read("r.html");
    assert!(page.len() < 1 << 20 && page.contains(">odd one<"), "{}", page.len());
}

#[test]
fn one_component_and_dropped_rows_are_drawn() {
    let folder = Folder::new().with("t.csv", SAMPLE.replace("70", ""));
    folder.printed("fit t.csv -k 1 --missing drop --plots .");
    assert!(svg_texts(&folder.read("scores.svg")).contains(&"Row".into()));
}

#[test]
fn one_component_of_many_rows_is_thinned_and_keeps_its_outlier() {
    let rows: String = (0..30_000).map(|row| format!("usual,{}\n", row % 3)).collect();
    let folder = Folder::new().with("t.csv", format!("kind,x\n{rows}odd one,9\n"));
    folder.printed("fit t.csv --plots .");
    let texts = svg_texts(&folder.read("scores.svg"));
    assert!(texts.contains(&"30000".into()) && texts.contains(&"odd one".into()), "{texts:?}");
}
