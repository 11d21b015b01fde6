//! Excel workbooks.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};
use serde_json::json;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::folder::*;

/// The cells of plain CSV, in which what looks like a number is one.
fn sheet(csv: &str) -> Worksheet {
    let mut sheet = Worksheet::new();
    for (row, line) in (0..).zip(csv.lines()) {
        for (column, cell) in (0..).zip(line.split(',')) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write(row, column, number).unwrap(),
                Err(_) => sheet.write(row, column, cell).unwrap(),
            };
        }
    }
    sheet
}

fn workbook(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    sheets.into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    workbook.save_to_buffer().unwrap()
}

fn edited(csv: &str, edit: impl FnOnce(&mut Worksheet)) -> Folder {
    let mut sheet = sheet(csv);
    edit(&mut sheet);
    Folder::new().with("t.xlsx", workbook([sheet]))
}

/// Not compressed, so that its bytes can be damaged one by one.
fn archive(parts: impl IntoIterator<Item = (String, String)>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, text) in parts {
        zip.start_file(name, options).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The sample, with a change to its XML.
fn sample_with(from: &str, to: &str) -> Vec<u8> {
    let mut zip = ZipArchive::new(Cursor::new(workbook([sheet(SAMPLE)]))).unwrap();
    archive((0..zip.len()).map(|at| {
        let part = zip.by_index(at).unwrap();
        (part.name().unwrap().into_owned(), std::io::read_to_string(part).unwrap().replace(from, to))
    }))
}

#[test]
fn a_sheet_has_the_results_and_the_questions_of_its_csv() {
    let shifted = String::from_iter(SAMPLE.lines().map(|line| format!(",,{line}\n")));
    let tables = [
        WINE.into(),
        SAMPLE.into(),
        SAMPLE.split_once('\n').unwrap().1.into(),
        format!(",,,,,\n{shifted}"),
        format!("People,,,\n,,,\n{SAMPLE},,,\nSource: a survey,,,\n"),
        format!("{SAMPLE}Total,8.62,351.5,1300647.75\n"),
        format!("{SAMPLE}Fay,8.62,351.5,1300647.75\n"),
        format!("{SAMPLE},,,\n{SAMPLE}"),
        SAMPLE.replace(",980", ","),
        SAMPLE.replace("70", "#N/A"),
        SAMPLE.replace("70", "heavy"),
        SAMPLE.replace("1.62", "0.30000000000000004").replace("980", "1e-300"),
        SAMPLE.replace("name,height,weight,income", "place,2021,2022,2023"),
        "a,b\n1,987\n2,1.234\n3,12.505\n4,20\n5,0.5\n".into(),
        "a\n1\n\n5\n2\n".into(),
    ];
    for csv in tables {
        let (text, cells) = (Folder::new().with("t", &csv), Folder::new().with("t", workbook([sheet(&csv)])));
        for flags in ["", "--missing drop", "--transpose", "--skip-lines 3 --header yes", "--totals yes"] {
            let arguments = format!("fit t --scores - {flags}");
            assert_eq!(cells.run(&arguments, b""), text.run(&arguments, b""), "{flags}\n{csv}");
        }
    }
}

#[test]
fn every_command_reads_a_workbook_from_a_file_or_a_pipe() {
    let file = workbook([sheet(SAMPLE)]);
    let folder = Folder::new().with("t.csv", SAMPLE).with("T.XLSX", &file);
    folder.printed("fit T.XLSX -k 2 -o m.st");
    for command in ["transform m.st", "reconstruct m.st", "check m.st -o -"] {
        let expected = folder.printed(&format!("{command} t.csv"));
        assert_eq!(folder.printed(&format!("{command} T.XLSX")), expected);
        assert_eq!(folder.piped(command, &file), expected);
    }
    assert_eq!(folder.json("fit t.csv T.XLSX --sheet 1 --delimiter , --encoding gbk")["n_rows"], 10);
    folder.refuses("fit t.csv --sheet 1", &["t.csv", "--sheet is for"]);
    for flag in ["--delimiter", "--encoding"] {
        let value = if flag == "--delimiter" { "tab" } else { "gbk" };
        folder.refuses(&format!("fit T.XLSX {flag} {value}"), &[flag, "this is a workbook"]);
    }
}

#[test]
fn one_of_several_sheets_must_be_chosen() {
    let mut sheets = [sheet(""), sheet(SAMPLE), sheet(WINE)];
    sheets[0].write_blank(3, 3, &Format::new().set_bold()).unwrap();
    sheets[1].set_name("People").unwrap();
    sheets[2].set_name("2024").unwrap().set_hidden(true);
    let folder = Folder::new().with("t", workbook(sheets)).with("one", workbook([sheet(""), sheet(SAMPLE)]));
    folder.refuses("fit t", &["--sheet with one of `People`, `2024` (hidden)"]);
    for (given, rows) in [("People", 5), ("people", 5), ("2", 5), ("2024", 178), ("3", 178)] {
        assert_eq!(folder.json(&format!("fit t --sheet {given}"))["n_rows"], rows);
    }
    folder.refuses("fit t --sheet 4", &["no sheet `4`", "1 to 3", "`People`"]);
    folder.refuses("fit t --sheet 1", &["`Sheet1` holds no cells"]);
    assert_fits(&folder.json("fit one"), &sample(), 1e-12);
    folder.with("none", workbook([sheet("")])).refuses("fit none", &["none of its sheets"]);
}

#[test]
fn dates_times_and_truths_are_labels() {
    let folder = edited(SAMPLE, |sheet| {
        sheet.write_row(0, 4, ["day", "at", "took", "ok"]).unwrap();
        for (row, days) in (1..).zip([45_322.0, 45_322.75, 45_400.0, 45_401.0, 45_500.0]) {
            let cells = [(days, "d-mmm"), (0.5, "h:mm"), (1.5, "[h]:mm")];
            for (column, (value, format)) in (4..).zip(cells) {
                sheet.write_with_format(row, column, value, &Format::new().set_num_format(format)).unwrap();
            }
            sheet.write(row, 7, row > 2).unwrap();
        }
    });
    assert_fits(&folder.json("fit t.xlsx"), &sample(), 1e-12);
    let scores = folder.printed("fit t.xlsx --scores -");
    assert!(scores.contains("\nAnn,2024-01-31,12:00:00,36:00:00,FALSE,"), "{scores}");
    assert!(scores.contains("\nBob,2024-01-31 18:00:00,"), "{scores}");
    assert_eq!(folder.json("fit t.xlsx --feature ok")["mean"][3], 0.6);
}

#[test]
fn a_text_keeps_its_characters_and_a_row_its_number() {
    let edit = |sheet: &mut Worksheet| {
        sheet.write(0, 1, "height\n(m)").unwrap();
        sheet.write_column(1, 0, ["\"Ann", "Bob,\tJr", "Cy\r\n5' 9\""]).unwrap();
    };
    let csv = SAMPLE.replace("height", "\"height\n(m)\"").replace("Ann", "\"\"\"Ann\"");
    let csv = csv.replace("Bob", "\"Bob,\tJr\"").replace("Cy", "\"Cy\r\n5' 9\"\"\"");
    let folder = edited(SAMPLE, edit).with("t.csv", csv);
    assert_eq!(folder.json("fit t.xlsx")["feature_names"], json!(["height\n(m)", "weight", "income"]));
    assert_eq!(folder.printed("fit t.xlsx --scores -"), folder.printed("fit t.csv --scores -"));
    let faulty = edited(&SAMPLE.replace("95", "heavy"), edit);
    faulty.refuses("fit t.xlsx", &["line 6, column 3 (`weight`): `heavy`"]);
}

#[test]
fn numbers_stored_as_text_are_read_like_text() {
    let with_weights = |weights: [&str; 5]| edited(SAMPLE, |sheet| _ = sheet.write_column(1, 2, weights));
    let points = with_weights(["55.5", " 81.25", "70", "49.75", "95"]);
    assert_fits(&points.json("fit t.xlsx"), &sample(), 1e-12);
    // The other cells show nothing of what a comma means.
    for weights in [["55,5", "81,25", "70", "49,75", "95"], ["55,500", "81,250", "70", "49,750", "95"]] {
        with_weights(weights).asks("fit t.xlsx", "--decimal ,", &sample());
    }
    let only_text = edited("", |sheet| {
        let rows = SAMPLE.lines().map(|line| line.split(',').map(|cell| cell.replace('.', ",")));
        sheet.write_row_matrix(0, 0, rows).unwrap();
    });
    assert_fits(&only_text.json("fit t.xlsx"), &sample(), 1e-12);
}

#[test]
fn a_formula_counts_as_its_saved_result() {
    let giving =
        |result| edited(SAMPLE, |sheet| _ = sheet.write(3, 2, Formula::new("=A9").set_result(result)));
    assert_fits(&giving("70").json("fit t.xlsx"), &sample(), 1e-12);
    giving("#N/A").refuses("fit t.xlsx", &["line 4, column 3", "missing"]);
    giving("#DIV/0!").refuses("fit t.xlsx", &["line 4, column 3", "`#DIV/0!` is not a number"]);
    for folder in [giving("0"), Folder::new().with("t.xlsx", sample_with("<v>70</v>", "<f>A9</f><v/>"))] {
        folder.refuses("fit t.xlsx --missing mean", &["cell C4 has a formula"]);
        assert_fits(&folder.json("fit t.xlsx --drop weight"), &sample().remove_column(1), 1e-12);
        assert_fits(&folder.json("fit t.xlsx --skip-lines 4"), &sample().remove_row(2), 1e-12);
    }
}

#[test]
fn merged_cells_have_their_value_once() {
    let folder = edited(&format!("\n{SAMPLE}"), |sheet| {
        sheet.merge_range(0, 0, 0, 3, "People", &Format::new()).unwrap();
    });
    assert_fits(&folder.json("fit t.xlsx"), &sample(), 1e-12);
}

#[test]
fn a_stray_cell_far_away_is_named() {
    let stray = |sheet: &mut Worksheet| _ = sheet.write(1_048_575, 16_383, "x");
    let small = edited(SAMPLE, stray);
    small.refuses("fit t.xlsx", &["line 1048576", "--skip-lines"]);
    assert_fits(&small.json("fit t.xlsx --skip-lines 1048576"), &sample(), 1e-12);
    let tall = edited(&"1,5\n4,2\n3,3\n".repeat(1_000), stray);
    tall.refuses("fit t.xlsx", &["cell XFD1048576", "--skip-lines 1048576"]);
    assert_eq!(tall.json("fit t.xlsx --skip-lines 1048576")["n_rows"], 3_000);
}

#[test]
fn what_is_no_whole_workbook_is_named() {
    let whole = sample_with("", "");
    let mut flipped = whole.clone();
    flipped[memchr::memmem::find(&whole, b"55.5").unwrap()] = b'6';
    let holding = |name: &str| archive([(name.into(), String::new())]);
    let old = [&b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"[..], &[0; 504]].concat();
    for (file, cause) in [
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (flipped, "damaged"),
        (sample_with("<v>70</v>", "<unknown/>"), "damaged"),
        (sample_with("r=\"C4\"", "r=\"C2\""), "cell C2 is out of order"),
        (sample_with("r=\"C4\"", "r=\"C99999999999\""), "damaged"),
        (holding("t.csv"), "unpack it"),
        (holding("xl/workbook.bin"), ".xlsb"),
        (holding("META-INF/manifest.xml"), ".ods"),
        (old, ".xls workbook"),
    ] {
        Folder::new().with("t.xlsx", file).refuses("fit t.xlsx", &["t.xlsx", cause]);
    }
}
