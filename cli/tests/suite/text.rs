//! Delimited text, as people save it.

use serde_json::{Value, json};

use crate::folder::*;

fn file(text: impl AsRef<[u8]>) -> Folder {
    Folder::new().with("t.csv", text)
}

#[track_caller]
fn reads_as_sample(text: impl AsRef<[u8]>, flags: &str) -> Value {
    let json = file(text).json(&format!("fit t.csv {flags}"));
    assert_fits(&json, &sample(), 1e-12);
    json
}

#[track_caller]
fn asks(text: impl AsRef<[u8]>, flags: &str) -> Value {
    file(text).asks("fit t.csv", flags, &sample())
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn below_header(line: &str) -> String {
    SAMPLE.replacen('\n', &format!("\n{line}\n"), 1)
}

fn bare() -> String {
    each_line(SAMPLE.split_once('\n').unwrap().1, |line| line.split_once(',').unwrap().1.into())
}

#[test]
fn every_way_to_save_a_table_gives_its_numbers_and_names() {
    let european = SAMPLE.replace(',', ";").replace('.', ",");
    let quoted =
        |text: &str, delimiter| each_line(text, |line| format!("\"{}\"", line.replace(delimiter, "\",\"")));
    let variants = [
        SAMPLE.replace(',', ";"),
        SAMPLE.replace(',', "\t"),
        SAMPLE.replace(',', "|"),
        SAMPLE.replace(',', " "),
        SAMPLE.replace(',', " , "),
        SAMPLE.replace(',', ", ").replace("Bob", "\"Bob, Jr.\""),
        each_line(SAMPLE, |line| format!("  {} ", line.replace(',', " \t "))),
        SAMPLE.replace(',', "\t").replace("Bob", "Bob 1 2"),
        european.replace(';', " "),
        european.replace("1234567", "1.234.567").replace("12500", "12\u{a0}500"),
        quoted(&european, ';'),
        european,
        quoted(SAMPLE, ','),
        SAMPLE.replace("1234567", "\"1,234,567\"").replace('-', "−"),
        SAMPLE.replace("Bob", "\"B\"\"o\r\nb\"").replace("Cy", "5\" Cy"),
        SAMPLE.replace(',', "  ").replace("Bob  ", "\"Bob Jr\"\t"),
        each_line(SAMPLE, |line| format!("{}\t\"a b\"", line.replace(',', "  "))),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.trim_end().into(),
        SAMPLE.replace('\n', "\n\n"),
        SAMPLE.replace('\n', ",\n"),
        SAMPLE.replacen('\n', ",\n", 1),
        SAMPLE.replace('\n', ",\n").replacen(",\n", "\n", 1),
        SAMPLE.replace(',', ",,"),
        each_line(SAMPLE, |line| format!(",{line}")),
        format!("Survey of 2024,,,\n,,,\n{SAMPLE},,,\n,,,\n"),
        format!("sep=,\nSamples,5\n# by \"us, 2024\n{SAMPLE}Source: the survey\n"),
        format!(",Body,,Money\n{SAMPLE}Source: the survey,,,\n"),
        format!("# {SAMPLE}"),
        format!("#{SAMPLE}"),
        format!("\"Unclosed title\n{SAMPLE}"),
        SAMPLE.replace("name", "#"),
        below_header("# a remark, with 1, 2"),
        below_header(",m,kg,EUR"),
        below_header(",,(kg),"),
        below_header(",-,-,-"),
        below_header("name,height,weight,income"),
        SAMPLE.replace("name,", ""),
        SAMPLE.replace("name,", "").replace(',', " ").replace("Bob", "\"Bob Jr\""),
    ];
    for text in variants {
        println!("{text}");
        assert_eq!(reads_as_sample(&text, "")["feature_names"], json!(["height", "weight", "income"]));
    }
    let utf_16: Vec<u8> = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    reads_as_sample(utf_16, "");
    reads_as_sample([b"caf\xe9", SAMPLE.as_bytes()].concat(), "");
    reads_as_sample(SAMPLE.replace(',', "~"), "--delimiter ~");
}

#[test]
fn a_table_needs_no_header() {
    for text in [bare(), bare().replace(',', ";").replace('.', ","), format!("My data\n{}", bare())] {
        assert_eq!(reads_as_sample(text, "")["feature_names"], json!(["column 1", "column 2", "column 3"]));
    }
    reads_as_sample(SAMPLE.split_once('\n').unwrap().1, "");
    assert_eq!(file("1,2,3\n4,5,6\n7,8,10\n").json("fit t.csv")["n_rows"], 3);
}

#[test]
fn a_header_of_numbers_is_recognized_or_asked_about() {
    assert_eq!(reads_as_sample(format!("0,1,2\n{}", bare()), "")["feature_names"], json!(["0", "1", "2"]));
    reads_as_sample(SAMPLE.replace("name,height,weight,income", ",0,1,2"), "");
    let years = SAMPLE.replace("name,height,weight,income", "who,2021,2022,2023");
    file(&years).refuses("fit t.csv", &["line 1", "--header yes", "--header no"]);
    reads_as_sample(&years, "--header yes");
    assert_eq!(file(&years).json("fit t.csv --header no")["n_rows"], 6);

    let spectra = "400,402,404,406,408,410\n0.1,0.3,0.2,0.5,0.4,0.6\n0.2,0.1,0.4,0.3,0.7,0.5\n";
    file(spectra).refuses("fit t.csv", &["--header"]);
    file(format!("a,b\n{}", bare())).refuses("fit t.csv", &["line 1 has 2 names", "3 fields"]);
}

#[test]
fn a_short_header_of_numbers_is_no_sample() {
    let headed = |header: &str| SAMPLE.replace("name,height,weight,income", header);
    for header in ["sample,450,550,850", ",1,2,3", "\"who\",\"20\",\"5\",\"10\""] {
        reads_as_sample(headed(header), "");
    }
    for header in ["who,1990,2000,2019", "who,450,550,850", "who,2,50,1000"] {
        file(headed(header)).refuses("fit t.csv", &["line 1", "--header yes"]);
    }
    let folder = file(headed("who,2,0.5,7"));
    let scores = folder.printed("fit t.csv --header yes -o m.st --scores -");
    assert_eq!(folder.printed("transform m.st t.csv"), scores);
    let counts = file("0,1\n0,1\n1,1\n1,0\n").with("new.csv", "0,1\n1,0\n");
    counts.printed("fit t.csv --header yes -o m.st");
    assert_eq!(counts.printed("transform m.st new.csv").lines().count(), 3);
}

#[test]
fn a_first_sample_with_words_is_no_line_of_units() {
    for line in ["Al,n.d.,n.d.,3", "Al,ND,ND,ND", "Al,<0.1,<0.1,<5", "Al,-,-,-", "Al,lost,torn,3"] {
        file(below_header(line)).refuses("fit t.csv", &["line 2, column 2", "not a number"]);
    }
    file(format!("ND,ND,3\n{}", bare())).refuses("fit t.csv", &["line 1, column 1"]);
    reads_as_sample(below_header("unit,-,kg,EUR"), "");
    file(below_header(",m,kg,1000")).refuses("fit t.csv", &["line 2", "--skip-lines"]);
    reads_as_sample(below_header(",m,kg,1000"), "--skip-lines 2");
    let json = reads_as_sample(below_header(",m,kg,EUR").replace("weight", "height"), "");
    assert_eq!(json["feature_names"], json!(["height", "height (2)", "income"]));
}

#[test]
fn a_column_with_few_numbers_is_no_label() {
    for (word, rows) in [("Undetermined", 30), ("ND", 3_000)] {
        let lines: String = (0..rows).map(|row| format!("{},{word}\n", row % 7)).collect();
        file(format!("a,b\n{lines}1,2.5\n")).refuses("fit t.csv", &["line 2, column 2", word]);
    }
    reads_as_sample(bare().replace('\n', "D+00\n").replace("0D", "0.D").replace("7D", "7.D"), "");
}

#[test]
fn an_empty_line_in_a_single_column_is_a_missing_value() {
    for (text, line) in
        [("x\n1\n\n3\n8\n\n", "line 3"), ("x\n1\n3\n8\n\"\"\n", "line 5"), ("x\n\n1\n3\n8\n", "line 2")]
    {
        file(text).refuses("fit t.csv", &[line, "--missing"]);
        let json = file(text).json("fit t.csv --missing mean");
        assert_eq!(json!([json["n_rows"], json["mean"]]), json!([4, [4.0]]));
    }
}

#[test]
fn indexes_and_ids_are_told_from_measurements() {
    let features = |text: &str| file(text).json("fit t.csv")["feature_names"].clone();
    assert_eq!(features(",,a,b\n0,0,5,1\n0,1,3,2\n"), json!(["a", "b"]));
    assert_eq!(features("\"a\" \"b\"\n\"7\" 1 5\n\"2\" 3 4\n"), json!(["a", "b"]));
    assert_eq!(
        features("Unnamed: 0.1,SampleID,plot.id,LIPID,sales to date\n0,7,3,1,5\n1,9,4,3,4\n"),
        json!(["LIPID", "sales to date"])
    );
}

#[test]
fn subtotals_and_totals_above_or_beside_are_no_samples() {
    asks(below_header("World,8.62,351.5,1300647.75"), "--totals yes");
    let groups =
        SAMPLE.replace("Cy", "East Total,3.42,136.75,9100.25\nCy") + "Total West,5.2,214.75,1291547.5\n";
    asks(&groups, "--totals yes");
    asks(format!("{groups}Grand Total,8.62,351.5,1300647.75\n"), "--totals yes");
    asks(SAMPLE.replace("Cy", "Total protein"), "--totals no");

    let turned = "gene,a,b,c,Total\nx,1,2,3,6\ny,4,4,1,9\n";
    assert_eq!(file(turned).json("fit t.csv --transpose")["mean"], json!([2.0, 3.0]));
    file("gene,a,b,Total\nx,1,2,7\ny,4,4,1\n").refuses("fit t.csv --transpose", &["column 4", "--totals"]);
    let unlabelled = file("gene,a,b,all of them,c\nx,1,2,6,3\ny,4,4,9,1\nz,7,0,9,2\n");
    unlabelled.refuses("fit t.csv --transpose", &["column 4", "--totals yes"]);
    assert_eq!(unlabelled.json("fit t.csv --transpose --totals yes")["mean"], json!([2.0, 3.0, 3.0]));
}

#[test]
fn a_footer_takes_no_sample_with_it() {
    let mean = "Mean,1.724,70.3,260129.55\n";
    let with_max = SAMPLE.replace("Ed", "Max") + mean;
    file(&with_max).refuses("fit t.csv", &["line 6", "--totals no", "--skip-lines"]);
    reads_as_sample(with_max, "--totals no --skip-lines 7");
    asks(format!("{SAMPLE}All,8.62,351.5,1300647.75\n{mean}"), "--totals yes");
    let unknown = format!("{SAMPLE}{mean}N,5,5,5\n");
    file(&unknown).refuses("fit t.csv", &["line 7", "--totals"]);
    reads_as_sample(&unknown, "--totals yes");

    file("grade,p\naverage,1013\ngood,1011\naverage,1014\n").refuses("fit t.csv", &["line 4", "--totals"]);
    let flags = format!("a,b,c\n1,0,0\n0,1,0\n0,0,1\n{}1,1,0\n", "0,0,0\n".repeat(9));
    assert_eq!(file(flags).json("fit t.csv")["n_rows"], 13);
    let spikes = format!("a,b\n{}5e9,1\n5e9,1\n", "1,2\n".repeat(12));
    assert_eq!(file(spikes).json("fit t.csv")["n_rows"], 14);
}

#[test]
fn a_repeat_of_the_header_is_no_value_and_a_sample_like_it_is_no_repeat() {
    let json = file("a,b,c\n1,,2\na,b,c\n3,,5\n").json("fit t.csv");
    assert_eq!(json["left_out"][0], json!({"what": "column 2 (`b`)", "reason": "it is empty"}));
    assert_eq!(file("\"0\",1\n\"0\",1\n2,5\n").json("fit t.csv --header yes")["n_rows"], 2);
}

#[test]
fn totals_are_no_samples() {
    for total in ["Total,8.62,351.5,1300647.75", "TOTAL:,,352,1300648", "Mean,1.72,70.3,260130"] {
        let json = reads_as_sample(format!("{SAMPLE}{total}\n\n"), "");
        assert!(
            json["left_out"].as_array().unwrap().contains(&json!({"what": "line 7", "reason": "totals"}))
        );
    }
    reads_as_sample(format!("{SAMPLE}Mean,1.72,70.3,260130\nSD,0.14,18.5,545000\n"), "");
    reads_as_sample(below_header("Total,8.62,351.5,1300647.75"), "");

    let company = SAMPLE.replace("Ed", "Total");
    file(&company).refuses("fit t.csv", &["line 6", "--totals yes", "--totals no"]);
    reads_as_sample(&company, "--totals no");
    assert_eq!(file(&company).json("fit t.csv --totals yes")["n_rows"], 4);
    asks(SAMPLE.replace("Ed", "average"), "--totals no");
}

#[test]
fn an_unlabelled_sum_is_asked_about_in_a_fit_and_scored_by_a_model() {
    let sum = "8.62,351.5,1300647.75\n";
    for text in [bare() + sum, format!("{SAMPLE},{sum}"), SAMPLE.replace("Cy", &format!("Fay,{sum}Cy"))] {
        asks(&text, "--totals yes");
        let folder = file(text);
        assert_eq!(folder.json("fit t.csv --totals no -k 2 -o m.st")["n_rows"], 6);
        assert_eq!(folder.json("check m.st t.csv")["n_rows"], 6);
        for command in ["transform", "reconstruct"] {
            assert_eq!(folder.printed(&format!("{command} m.st t.csv")).lines().count(), 7);
        }
    }
}

#[test]
fn a_full_row_that_starts_with_a_hash_is_asked_about() {
    for name in ["#", "##s", "# Ann", "#ff0000"] {
        for replaced in ["Ann", "Cy"] {
            asks(SAMPLE.replace(replaced, name), "--comment none");
        }
        let text = below_header(&format!("{name},1.7,60,900"));
        file(&text).refuses("fit t.csv", &["line 2", "--comment \"#\""]);
        reads_as_sample(text, "--comment #");
    }
    reads_as_sample(format!("!count,5,5,5\n{SAMPLE}!end,1,2,3"), "--comment !");
}

#[test]
fn a_lone_quote_swallows_no_sample() {
    for delimiter in [",", " ", "\t"] {
        let text = SAMPLE.replace(',', delimiter).replace("Bob", "\"");
        asks(&text, "--no-quotes");
        asks(text.replace("Di", "\""), "--no-quotes");
    }
}

#[test]
fn doubled_tabs_are_asked_about() {
    asks(SAMPLE.replace(',', "\t").replace("70", "\t70"), "--delimiter space");
}

#[test]
fn a_short_first_line_of_numbers_is_not_dropped() {
    let from_r = SAMPLE.replace("name,height,weight,income", "\"600\",\"604\",\"608\"");
    assert_eq!(reads_as_sample(&from_r, "")["feature_names"], json!(["600", "604", "608"]));
    asks(from_r.replace('"', ""), "--header yes");
    asks(format!("1.7,60\n{}", bare()), "--skip-lines 1");
    asks(SAMPLE.replace("name,height,weight,income", ",1.7,88.2,30.5"), "--header yes");
}

#[test]
fn a_second_table_is_asked_about() {
    let (top, bottom) = SAMPLE.split_at(SAMPLE.find("Di").unwrap());
    asks(format!("{top}\nname,height,weight,income\n{bottom}"), "--all-samples");
    asks(format!("{top}The others\n{bottom}"), "--all-samples");
    asks(format!("{SAMPLE}By year\n{top}"), "--skip-lines 7-");
    asks(format!("{SAMPLE}who,a,b,c\n{bottom}"), "--skip-lines 7-");
    asks(format!("!kind,a,b,c\n!channels,1,1,1\n!species,m,m,m\n!taxon,9,9,9\n{SAMPLE}"), "--skip-lines 1-4");
}

#[test]
fn true_and_false_are_features_on_request() {
    let folder = file("x,plot_id,ok\n1,4,True\n5,9,FALSE\n3,5,true\n7,2,True\n");
    assert_eq!(folder.json("fit t.csv")["feature_names"], json!(["x"]));
    assert_eq!(folder.json("fit t.csv --feature ok,plot_id")["mean"], json!([4.0, 5.0, 0.75]));
    let scores = folder.printed("fit t.csv --feature ok,plot_id -o m.st --scores -");
    assert_eq!(folder.printed("transform m.st t.csv"), scores);
    file(SAMPLE).refuses("fit t.csv --feature name", &["`Ann` is not a number"]);
    file(SAMPLE.replace("70", "True")).refuses("fit t.csv", &["`True` is not a number"]);
}

#[test]
fn a_long_list_of_what_is_left_out_is_cut() {
    let folder = file(each_line(&bare(), |line| format!("{line}{}", ",word".repeat(50))));
    let printed = folder.printed("fit t.csv");
    assert_eq!(printed.matches("Left out").count(), 3);
    assert!(printed.contains("Left out column 6, and 47 others: it holds labels"), "{printed}");
    assert_eq!(folder.json("fit t.csv")["left_out"].as_array().unwrap().len(), 50);
}

#[test]
fn a_stray_word_is_an_error_that_names_its_place() {
    let places = [
        ("1.62", "line 2, column 2 (`height`)"),
        ("70", "line 4, column 3"),
        ("1234567", "line 6, column 4"),
    ];
    for (number, place) in places {
        for stray in ["oops", "12%", "#DIV/0!", "1.5x", "3-"] {
            file(SAMPLE.replace(number, stray)).refuses("fit t.csv --missing drop", &["t.csv", place, stray]);
        }
    }
    file("y\noops\n1\n2\n").refuses("fit t.csv", &["line 2", "oops"]);
    file(bare().replace("1.62", "oops")).refuses("fit t.csv", &["line 1, column 1", "--header yes"]);
    file("a,b\n1,<5\n2,<5\n3,7\n").refuses("fit t.csv", &["line 2", "<5", "--drop"]);
    let broken = SAMPLE.replace("Ann", "\"A\r\nn\nn\"").replace("70", "oops");
    file(broken).refuses("fit t.csv", &["line 6, column 3"]);
}

#[test]
fn faults_are_named() {
    file(SAMPLE.replace(",70", "")).refuses("fit t.csv", &["line 4", "3 fields", "has 4"]);
    file(SAMPLE.replace(",70", ",70,1")).refuses("fit t.csv", &["line 4", "5 fields"]);
    file(below_header("Al,,,")).refuses("fit t.csv", &["line 2, column 2", "--missing"]);
    file(SAMPLE.replace("70", "NA")).refuses("fit t.csv", &["line 4, column 3", "--missing"]);
    file(SAMPLE.replace("70", "-inf")).refuses("fit t.csv --missing mean", &["line 4, column 3", "infinite"]);
    file(SAMPLE.replace("Cy", "\"Cy")).refuses("fit t.csv", &["line 4", "quote"]);
    file(SAMPLE.replace("Ann", "\"Ann")).refuses("fit t.csv", &["line 2", "quote"]);
    file(SAMPLE.replace("Cy", "\"Cy").replace("Di", "\"Di")).refuses("fit t.csv", &["line 4", "quote"]);
    file("").refuses("fit t.csv", &["no rows"]);
    file("a,b\n").refuses("fit t.csv", &["no rows"]);
    file("a,b\n1,2\n").refuses("fit t.csv", &["at least 2 rows"]);
    file(b"PK\x03\x04\x14\0\0\0").refuses("fit t.csv", &["not text"]);
    file("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\n1\t5\ta\n2\t9\tb\n").refuses("fit t.csv", &["VCF"]);
    file(SAMPLE).refuses("fit t.csv --drop age", &["`age`", "`height`"]);
    file(SAMPLE).refuses("fit t.csv --drop 2,3,4", &["no column of numbers"]);
    file(SAMPLE).refuses("fit absent.csv", &["absent.csv"]);
    file(SAMPLE).refuses("fit .", &["folder"]);
}

#[test]
fn a_mark_that_could_separate_thousands_is_asked_about() {
    let folder = file("a\tb\n1,500\t7\n2,500\t9\n");
    folder.refuses("fit t.csv", &["line 2", "1,500", "--decimal"]);
    assert_eq!(folder.json("fit t.csv --decimal ,")["mean"], json!([2.0, 8.0]));
    assert_eq!(folder.json("fit t.csv --decimal .")["mean"], json!([2000.0, 8.0]));
}

#[test]
fn ids_labels_and_dates_are_no_features() {
    let text = "ID,Date,when,class,x,y,junk\n7,20240131,2024-01-31,1,1,5,0\n8,20240201,12:30,2,3,4,0\n";
    let folder = file(text);
    assert_eq!(folder.json("fit t.csv --label CLASS --drop 7")["feature_names"], json!(["x", "y"]));
    let scores = folder.printed("fit t.csv -k 1 --label class --drop junk --scores -");
    assert!(scores.starts_with("ID,class,Date,when,PC1\n7,1,20240131,2024-01-31,"), "{scores}");
    assert_eq!(file(",x,x\n0,1,5\n1,3,4\n").json("fit t.csv")["feature_names"], json!(["x", "x (2)"]));
}

#[test]
fn all_that_is_left_out_is_listed() {
    let text = format!("Title\n{}", below_header(",m,kg,EUR").replace("70", "").replace("Di", "\nDi"));
    let printed = file(text).printed("fit t.csv --missing drop --drop income");
    let expected = "t.csv: 4 rows and 2 features, standardized
Left out column 1 (`name`): it holds labels
Left out column 4 (`income`): dropped
Left out line 1: text above the table
Left out line 3: units or notes under the header
Left out line 7: empty
Left out line 6: missing values
";
    assert!(printed.starts_with(expected), "{printed}");
}

#[test]
fn a_transposed_table_has_its_features_in_rows() {
    let cell = |row: usize, column| SAMPLE.lines().nth(row).unwrap().split(',').nth(column).unwrap();
    let turned: String =
        (0..4).map(|column| Vec::from_iter((0..6).map(|row| cell(row, column))).join(",") + "\n").collect();
    assert_eq!(
        reads_as_sample(&turned, "--transpose")["feature_names"],
        json!(["height", "weight", "income"])
    );
    let scores = file(&turned).printed("fit t.csv --transpose --drop Ann,income --scores -");
    assert!(scores.starts_with("id,PC1,PC2\nBob,"), "{scores}");
    file(turned.replace("70", "")).refuses("fit t.csv --transpose", &["line 3, column 4 (`Cy`)"]);
}

/// Whatever is done to a file, the command gives an answer or one line of error.
#[test]
fn damaged_text_never_crashes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        let mut text = SAMPLE.as_bytes().to_vec();
        for _ in 0..rng.usize(1..12) {
            let at = rng.usize(..text.len() - 3);
            text.splice(at..at + rng.usize(..3), rng.choice(*b"\",;\t \r\n#.-e0\xff"));
        }
        let output = Folder::new().run("fit - --missing mean --scores -", &text);
        assert!(matches!(output.status.code(), Some(0 | 1)), "{}", text.escape_ascii());
    }
}

#[test]
fn totals_of_more_rows_than_the_survey_are_no_samples() {
    let group =
        |name: &str| (0..3_000).map(|i| format!("{name}{i},{},{}\n", i % 3, i % 5)).collect::<String>();
    let (east, west) = (group("e"), group("w"));
    let leading = format!("place,a,b\nWorld,6000,12000\n{east}{west}");
    let grouped = format!("place,a,b\n{east}East Total,3000,6000\n{west}West Total,3000,6000\n");
    for (text, line) in [(leading, "line 2 "), (grouped, "line 3002 ")] {
        file(&text).refuses("fit t.csv", &[line, "--totals"]);
        assert_eq!(file(&text).json("fit t.csv --totals yes")["n_rows"], 6_000);
    }
}

#[test]
fn a_footer_needs_no_row_called_mean() {
    reads_as_sample(format!("{SAMPLE}All,1.724,70.3,260129.55\n"), "");
    let extremes = format!("{SAMPLE}Min,1,50,10\nMax,2,90,2e6\n");
    file(&extremes).refuses("fit t.csv", &["line 7", "--totals"]);
    reads_as_sample(&extremes, "--totals yes");
}

#[test]
fn a_first_line_that_is_rounder_than_the_rest_or_far_off_is_asked_about() {
    let table = |rows: usize, columns: usize, cell: &dyn Fn(usize) -> String| -> String {
        let line = |row| Vec::from_iter((0..columns).map(|at| cell((row * 37 + at * 11) % 97))).join(",");
        (0..rows).map(|row| line(row) + "\n").collect()
    };
    let (fraction, count) = (|x| format!("{x}.25"), |x: usize| x.to_string());
    for (header, body) in [
        ("0,1", table(40, 2, &fraction)),
        ("20,5,60", table(40, 3, &fraction)),
        ("0,0,10,10,50,50", table(8, 6, &fraction)),
        ("10,20,50", table(40, 3, &count)),
    ] {
        file(format!("{header}\n{body}")).refuses("fit t.csv", &["line 1", "--header yes", "--header no"]);
    }
    for (header, rows, columns) in
        [("450.5,550.5", 40, 2), ("900.5,700.5,800.5", 40, 3), ("45001,55002,65003", 3, 3)]
    {
        let folder = file(format!("{header}\n{}", table(rows, columns, &fraction)));
        folder.refuses("fit t.csv", &["line 1", "--header yes"]);
        assert_eq!(folder.json("fit t.csv --header yes")["n_rows"], rows);
        assert_eq!(folder.json("fit t.csv --header no")["n_rows"], rows + 1);
    }
    for (sample, body) in [
        ("0,0,0", table(40, 3, &fraction)),
        ("0,0,5,0,0,0", table(40, 6, &fraction)),
        ("20,5,60,3,9,7", table(36, 6, &fraction) + &table(4, 6, &count)),
        ("12,31,77", table(40, 3, &count)),
    ] {
        assert_eq!(file(format!("{sample}\n{body}")).json("fit t.csv")["n_rows"], 41, "{sample}");
    }
}

#[test]
fn a_comma_that_could_make_one_number_or_two_is_asked_about() {
    for text in ["Counts\n1,5\n2,5\n", "# by us, 2024\nMy counts\n\n1,5\n2,5\n", "1,5\n2,05\n"] {
        file(text).refuses("fit t.csv", &["`1,5`", "--decimal", "--delimiter ,"]);
    }
    for (text, flags, mean) in [
        ("y\n1,5\n2,5\n", "--decimal ,", json!([2.0])),
        ("y\n1,5\n2,5\n", "--header yes", json!([2.0])),
        ("y\n1,5\n2,7\n", "--delimiter ,", json!([1.5, 6.0])),
        ("1,5\n2,5\n", "--decimal ,", json!([2.0])),
        ("1,5\n2,7\n", "", json!([1.5, 6.0])),
        ("y\n1,5\n2,5\n5\n", "", json!([3.0])),
        ("y\n1,0625\n2,9375\n", "", json!([2.0])),
        ("Counts\n1,5\n2,7\n3,6\n2,-2\n", "", json!([2.0, 4.0])),
        ("year,month\n2024,01\n2026,03\n", "", json!([2025.0, 2.0])),
    ] {
        assert_eq!(file(text).json(&format!("fit t.csv {flags}"))["mean"], mean, "{text}");
    }
}

#[test]
fn a_point_beside_bare_hundreds_is_asked_about() {
    let towns = "people\tarea\n987\t7\n1.234\t9\n12.500\t2\n";
    for text in [towns.into(), towns.replace('\t', ";"), towns.replace('\t', ";").replace(";9", ";9.1")] {
        file(text).refuses("fit t.csv", &["line 3", "`1.234`", "--decimal ,"]);
    }
    assert_eq!(file(towns).json("fit t.csv --decimal ,")["mean"], json!([4907.0, 6.0]));
    assert_eq!(file(towns.replace("987", "1.000.000")).json("fit t.csv")["mean"][1], 6.0);
    for text in ["a\tb\n1.125\t20\n2.500\t30\n2.375\t10\n", "a;b\n1.125;19.5\n12;20\n-7.125;20.5\n"] {
        assert_close(&floats(&file(text).json("fit t.csv")["mean"]), &[2.0, 20.0], 1e-15);
    }
}

#[test]
fn a_last_sample_that_is_labelled_like_a_statistic_is_asked_about() {
    for footer in [
        "Max,1.9,95,1234567",
        "Minimum,1.55,49.75,-3400",
        "median,1.75,70,12500",
        "SD,0.14,18.5,545000",
        "Count,5,5,5",
    ] {
        let text = format!("{}{footer}\n", SAMPLE.replace("Bob", "Min"));
        file(&text).refuses("fit t.csv", &["line 7", "--totals yes", "--totals no"]);
        reads_as_sample(&text, "--totals yes");
    }
    for name in ["Max", "Min", "SD"] {
        asks(SAMPLE.replace("Ed", name), "--totals no");
        reads_as_sample(SAMPLE.replace("Di", name), "");
    }
    // Neither a mean of 0 nor one over holes is within a share of the sum over the rows.
    for text in
        ["n,a,b\np,-0.3,0.7\nq,0.1,-0.3\nr,0.2,-0.4\nMean,0,0\n", "n,a,b\np,1,\nq,,4\nr,3,8\nMean,2,6\n"]
    {
        file(text).refuses("fit t.csv --missing mean", &["line 5", "--totals"]);
    }
    assert_eq!(file("gene,a,b,c,Mean\nx,1,2,3,2\ny,4,4,1,3\n").json("fit t.csv --transpose")["n_rows"], 3);
    let turned = file("gene,a,b,c,Median\nx,1,2,3,2\ny,4,4,1,3\n");
    turned.refuses("fit t.csv --transpose", &["column 5", "--totals"]);
    assert_eq!(turned.json("fit t.csv --transpose --totals yes")["n_rows"], 3);
    assert_eq!(file("gene,a,Max,b,Total\nx,1,5,3,9\ny,4,4,1,9\n").json("fit t.csv --transpose")["n_rows"], 3);
}
