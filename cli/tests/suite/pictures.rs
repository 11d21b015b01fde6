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
    assert!(page.contains("<td>36.20%</td>") && page.contains("<th>flavanoids</th><td>0.917</td>"));
    for (plot, text) in [
        ("scree", "cumulative"),
        ("scores", "cultivar 2"),
        ("biplot", "proline"),
        ("circle", "hue"),
        ("outliers", "122"),
    ] {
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
    assert!(folder.read("scores.svg").contains("<title>row 2 (&lt;img src=x&gt;)</title>"));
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
    assert!(page.len() < 2_000_000 && page.contains(">odd one<"), "{}", page.len());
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

#[test]
fn the_report_lists_the_outliers_that_check_does() {
    let folder = Folder::new().with("wine.csv", WINE);
    folder.printed("fit wine.csv -k 3 -o m.st --report r.html");
    let (page, listing) = (folder.read("r.html"), folder.printed("check m.st wine.csv"));
    let alarms =
        Vec::from_iter(listing.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit())));
    for alarm in &alarms {
        let [row, t2, q, _, features @ ..] = &Vec::from_iter(alarm.split_whitespace())[..] else {
            panic!("{alarm}")
        };
        let line = page
            .lines()
            .find(|line| line.starts_with(&format!("<tr><th>{row}</th><td>{t2}</td><td>{q}</td>")));
        assert!(line.is_some_and(|line| line.contains(&features.join(" "))), "{alarm}");
    }
    assert!(!alarms.is_empty());
}

#[test]
fn a_fit_that_keeps_everything_still_has_both_limits() {
    let folder = Folder::new().with("wine.csv", WINE);
    folder.printed("fit wine.csv --report r.html");
    let page = folder.read("r.html");
    assert!(
        page.contains("measured on 5 components")
            && page.contains(">limit of Q<")
            && page.contains("in pairs")
    );
}

#[test]
fn axes_pick_the_components() {
    let folder = Folder::new().with("wine.csv", WINE);
    folder.printed("fit wine.csv --axes 2,9 --plots . --report r.html");
    assert!(svg_texts(&folder.read("scores.svg")).contains(&"PC9 (2.2%)".into()));
    assert!(svg_texts(&folder.read("circle.svg")).contains(&"Correlation with PC9 (2.2%)".into()));
    assert!(folder.read("r.html").contains("<th>PC6</th><th>PC9</th>"));
    folder.refuses("fit wine.csv -k 2 --axes 2,3 --report new.html", &["the fit keeps 2"]);
}

#[test]
fn numeric_labels_are_supplementary_however_they_are_written() {
    let text = "name;a;b;twice;rank\nAnn;1,5;7;3,0;2\nBo;2,25;3;4,5;NA\nCy;4,5;4;9,0;1\nDi;3,5;9;7,0;4\nEd;0,5;1;1,0;3\n";
    let folder = Folder::new().with("t.csv", text);
    folder.printed("fit t.csv --label twice --label rank --report r.html");
    let page = folder.read("r.html");
    let cells = |name: &str| page.lines().find_map(|line| line.strip_prefix(&format!("<tr><th>{name}</th>")));
    assert!(
        cells("twice") == cells("a") && cells("rank").is_some() && page.contains("<title>Bo (4,5)</title>")
    );
}

#[test]
fn spectra_get_curves_in_place_of_arrows() {
    let header = Vec::from_iter((0..50).map(|at| format!("{}nm", 900 + 4 * at))).join(",");
    let value =
        |row: i32, at: i32| f64::from(row * 7 % 5) * (f64::from(at) / 9.0).sin() + f64::from(row * row % 7);
    let row = |row| Vec::from_iter((0..50).map(|at| format!("{:.4}", value(row, at)))).join(",") + "\n";
    let folder = Folder::new().with("t.csv", format!("{header}\n{}", String::from_iter((0..20).map(row))));
    for (flags, has_curves) in [("", true), ("--ordered no", false)] {
        folder.printed(&format!("fit t.csv --scaling center --report r.html {flags}"));
        let page = folder.read("r.html");
        assert_eq!(
            [page.contains("along the features"), !page.contains("Scores and loadings")],
            [has_curves; 2]
        );
    }
}

#[test]
fn the_table_of_loadings_is_whole() {
    let folder = Folder::new().with("wine.csv", WINE);
    for (flags, proline) in [("", "proline,0.6220"), ("--scaling center", "proline,314.90")] {
        folder.printed(&format!("fit wine.csv --loadings l.csv {flags}"));
        let table = folder.read("l.csv");
        assert!(table.starts_with("feature,PC1,") && table.lines().all(|line| line.split(',').count() == 14));
        assert!(table.lines().nth(13).is_some_and(|line| line.starts_with(proline)), "{table}");
    }
}

#[test]
fn a_typing_error_in_a_small_table_is_an_outlier() {
    let mut rows = Vec::from_iter(WINE.lines().take(16).map(String::from));
    rows[5] = rows[5].replacen("13.24", "132.4", 1);
    let folder = Folder::new().with("t.csv", rows.join("\n"));
    folder.printed("fit t.csv --report r.html");
    let page = folder.read("r.html");
    assert!(
        page.lines()
            .any(|line| line.starts_with("<tr><th>5</th>") && line.contains("<td>T²</td><td>alcohol")),
        "{page}"
    );
}
