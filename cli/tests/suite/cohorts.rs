//! PLINK file sets, from the fit to another cohort's scores.

use serde_json::json;
use wgpca::{Missing, Model, Pca, Scaling, nalgebra::DMatrix, plink::Cohort};

use crate::folder::*;

const PEOPLE: usize = 22;
const VARIANTS: usize = 240;

/// Copies of the first allele, or 3 for a missing call.
fn call(person: usize, variant: usize) -> usize {
    let mut rng = fastrand::Rng::with_seed((variant * PEOPLE + person) as u64);
    let frequency = if person.is_multiple_of(2) == variant.is_multiple_of(3) { 0.7 } else { 0.3 };
    if rng.f64() < 0.03 { 3 } else { (0..2).filter(|_| rng.f64() < frequency).count() }
}

fn dense(variants: &[usize]) -> DMatrix<f64> {
    DMatrix::from_fn(PEOPLE, variants.len(), |person, at| {
        [0.0, 1.0, 2.0, f64::NAN][call(person, variants[at])]
    })
}

fn expected(variants: &[usize]) -> Model {
    Pca::new(10).scaling(Scaling::Binomial).missing(Missing::Mean).fit(&dense(variants)).unwrap()
}

fn fam(people: std::ops::Range<usize>) -> String {
    people.map(|person| format!("pop{} p{person} 0 0 {} -9\n", person % 2, 1 + person / 11)).collect()
}

fn bed(variants: &[usize], is_swapped: impl Fn(usize) -> bool) -> Vec<u8> {
    let mut bytes = vec![0x6c, 0x1b, 1];
    for &variant in variants {
        let bits = if is_swapped(variant) { [0b00, 0b10, 0b11, 0b01] } else { [0b11, 0b10, 0b00, 0b01] };
        let byte = |first: usize| {
            (first..PEOPLE.min(first + 4)).map(|at| bits[call(at, variant)] << (2 * (at % 4))).sum::<u8>()
        };
        bytes.extend((0..PEOPLE).step_by(4).map(byte));
    }
    bytes
}

fn bim(variants: &[usize], is_swapped: impl Fn(usize) -> bool) -> String {
    let line =
        |&at: &usize| format!("1\trs{at}\t0\t{at}\t{}\n", if is_swapped(at) { "G\tA" } else { "A\tG" });
    variants.iter().map(line).collect()
}

fn with_set(folder: Folder, stem: &str, variants: &[usize], is_swapped: fn(usize) -> bool) -> Folder {
    folder
        .with(&format!("{stem}.bed"), bed(variants, is_swapped))
        .with(&format!("{stem}.bim"), bim(variants, is_swapped))
        .with(&format!("{stem}.fam"), fam(0..PEOPLE))
}

fn all() -> Vec<usize> {
    (0..VARIANTS).collect()
}

fn cohort() -> Folder {
    with_set(Folder::new(), "c", &all(), |_| false)
}

#[track_caller]
fn assert_is_model_of(json: &serde_json::Value, variants: &[usize]) {
    assert_close(&floats(&json["explained_variance"]), expected(variants).explained_variance(), 1e-5);
    assert_eq!(json["feature_names"], json!(Vec::from_iter(variants.iter().map(|at| format!("rs{at}")))));
}

#[test]
fn people_are_rows_and_variants_are_features() {
    let folder = cohort();
    let json = folder.json("fit c.bed --scores pcs.csv --report r.html");
    assert_is_model_of(&json, &all());
    assert_eq!((&json["scaling"], &json["n_rows"]), (&json!("binomial"), &json!(PEOPLE)));
    assert!(
        folder.read("pcs.csv").starts_with("IID,FID,PC1,PC2,")
            && folder.read("pcs.csv").contains("\np3,pop1,")
    );
    assert!(folder.read("r.html").contains("pop1"));
    assert!(
        folder.printed("fit c.bed -k 1 --label sex --scores -").starts_with("IID,SEX,FID,PC1\np0,1,pop0,")
    );
    assert_eq!(folder.json("fit c.bed --scaling center")["scale"][0], 1.0);
}

#[test]
fn chromosomes_in_several_file_sets_are_one_cohort() {
    let folder =
        with_set(with_set(Folder::new(), "a", &all()[..101], |_| false), "b", &all()[101..], |_| false);
    assert_is_model_of(&folder.json("fit a.bed b.bed"), &all());
    folder.refuses("fit a.bed b.bed ./a.bed", &["./a.bim has the variant `rs0`, which a.bim has too"]);
    let folder = folder.with("b.fam", fam(0..PEOPLE).replace("p7 ", "q7 "));
    folder.refuses("fit a.bed b.bed", &["b.fam has `pop1 q7` where a.fam has `pop1 p7`"]);
}

#[test]
fn side_files_as_people_save_them() {
    let bim = format!(
        "\u{feff}CHR SNP CM BP A1 A2\r\n{}\r\n",
        bim(&all(), |_| false).replace('\t', "  ").replace('\n', "\r\n")
    );
    let folder = cohort()
        .with("c.bim", bim)
        .with("c.fam", format!("#FID IID PAT MAT SEX PHENO\n\n{}", fam(0..PEOPLE)));
    assert_is_model_of(&folder.json("fit c.bed"), &all());
    let folder = folder.with("c.fam", fam(0..PEOPLE).replace(' ', "\t").replace("pop", "Han "));
    assert!(folder.printed("fit c.bed --scores -").contains("\np1,Han 1,"));
    let folder = cohort().with("c.bim", self::bim(&all(), |_| false).replace("\t0\t1\t", "\t0\t-1\t"));
    assert_is_model_of(&folder.json("fit c.bed"), &[&[0], &all()[2..]].concat());
}

#[test]
fn a_fit_leaves_out_the_sex_chromosomes_and_says_so() {
    let on = |codes: [&str; 5]| {
        let lines = bim(&all(), |_| false);
        let lines = lines
            .lines()
            .enumerate()
            .map(|(at, line)| format!("{}{}\n", codes.get(at).unwrap_or(&"1"), &line[1..]));
        cohort().with("c.bim", String::from_iter(lines))
    };
    let json = on(["chrX", "23", "MT", "25", "contig7"]).json("fit c.bed");
    assert_is_model_of(&json, &all()[3..]);
    assert_eq!(json["left_out"][0]["what"], "3 of 240 variants");
    let cattle = on(["30", "29", "23", "24", "26"]);
    cattle.refuses("fit c.bed", &["chromosome 30", "--autosomes"]);
    assert_is_model_of(&cattle.json("fit c.bed --autosomes 29"), &all()[1..]);
}

#[test]
fn another_cohort_is_matched_by_id_and_alleles() {
    let theirs = Vec::from_iter((12..VARIANTS + 30).rev());
    let folder = with_set(cohort(), "new", &theirs, |variant| variant % 5 == 0);
    // One has another allele, one is there twice, and of one only the allele that was seen is known.
    let bim = folder.read("new.bim").replace("\t13\tA\tG", "\t13\tA\tT").replace("rs251\t", "rs14\t");
    let folder = folder.with("new.bim", bim.replace("\t15\tG\tA", "\t15\t0\ta"));
    folder.printed("fit c.bed -k 2 -o model");
    let output = folder.run("transform model new.bed", b"");
    assert!(String::from_utf8_lossy(&output.stderr).contains("14 of the model's 240 variants"));

    let model = Model::load(folder.path("model")).unwrap();
    let is_unmatched = |variant: usize| variant < 12 || [13, 14].contains(&variant);
    let x = dense(&all()).map_with_location(|_, at, call| {
        if call.is_nan() || is_unmatched(at) { model.mean()[at] } else { call }
    });
    let scores = numbers(&String::from_utf8(output.stdout).unwrap(), 2);
    assert_close(scores.as_slice(), model.transform(&x).unwrap().as_slice(), 1e-5);

    let new = Cohort::open([folder.path("new.bed")]).unwrap();
    assert_eq!(new.matched_to(&model).map(|matched| (matched.unmatched, matched.swapped)), Ok((14, 45)));
    assert!(model.transform(new.genotypes()).is_err_and(|error| error.to_string().contains("matched_to")));
    with_set(folder, "few", &all()[25..], |_| false).refuses("transform model few.bed", &["25 of", "10%"]);
}

#[test]
fn a_model_matches_its_own_cohort_whatever_the_ids() {
    for id in [".", "NA"] {
        let lines = (0..VARIANTS).map(|at| format!("{} {id} 0 {at} A G\n", ["1", "X", "2"][at / 100]));
        let folder = cohort().with("c.bim", String::from_iter(lines));
        assert_eq!(folder.printed("fit c.bed -o model --scores -"), folder.printed("transform model c.bed"));
    }
}

#[test]
fn variants_without_ids_are_matched_by_place() {
    let blank = |order: &[usize]| String::from_iter(order.iter().map(|at| format!("chr1 . 0 {at} A G\n")));
    let reversed = Vec::from_iter((0..VARIANTS).rev());
    let folder = with_set(cohort().with("c.bim", blank(&all())), "new", &reversed, |_| false);
    let scores = folder.printed("fit c.bed -o model --scores -");
    folder.refuses("transform model new.bed", &["240 of"]);
    assert_eq!(folder.with("new.bim", blank(&reversed)).printed("transform model new.bed"), scores);
}

#[test]
fn a_variant_with_no_call_is_unmatched() {
    let mut bytes = bed(&all(), |_| false);
    bytes[3..3 + 30 * PEOPLE.div_ceil(4)]
        .chunks_mut(6)
        .for_each(|variant| variant.copy_from_slice(&[0x55, 0x55, 0x55, 0x55, 0x55, 0x05]));
    let folder = with_set(cohort(), "new", &all(), |_| false).with("new.bed", bytes);
    folder.printed("fit c.bed -o model");
    folder.refuses("transform model new.bed", &["30 of", "no calls"]);
    // In a model of their own they have no weight, so nothing is lost.
    assert_eq!(folder.printed("fit new.bed -o model --scores -"), folder.printed("transform model new.bed"));
}

#[test]
fn people_who_have_only_the_first_alleles_are_no_padding() {
    let mut bytes = bed(&all(), |_| false);
    // The first person and the last.
    bytes[3..]
        .chunks_mut(6)
        .for_each(|variant| (variant[0], variant[5]) = (variant[0] & 0xfc, variant[5] & 0x03));
    assert_eq!(cohort().with("c.bed", bytes).json("fit c.bed")["n_rows"], PEOPLE);
}

#[test]
fn no_output_replaces_a_side_file() {
    cohort().refuses("fit c.bed --scores c.fam --force", &["it is an input"]);
}

#[test]
fn a_cohort_can_be_checked_and_rebuilt() {
    let folder = cohort();
    folder.printed("fit c.bed -k 1 -o model");
    let alarms = &folder.json("check model c.bed --confidence 0.5")["alarms"];
    assert!(
        alarms[0]["id"].as_str().unwrap().starts_with('p')
            && alarms[0]["features"][0].as_str().unwrap().starts_with("rs")
    );
    assert!(folder.printed("reconstruct model c.bed").starts_with("IID,FID,rs0,rs1,"));
}

#[test]
fn sizes_that_disagree_are_named() {
    let refuses = |name: &str, contents: Vec<u8>, parts: &[&str]| {
        cohort().with(name, contents).refuses("fit c.bed", parts)
    };
    let whole = bed(&all(), |_| false);
    refuses("c.bim", bim(&all()[1..], |_| false).into(), &["240 variants, but c.bim lists 239"]);
    refuses("c.fam", fam(0..27).into(), &["21 to 24 people, but c.fam lists 27"]);
    refuses("c.fam", fam(1..PEOPLE).into(), &["more people than the 21 in c.fam"]);
    refuses("c.fam", fam(0..PEOPLE + 1).into(), &["fewer people than the 23 in c.fam"]);
    refuses("c.bed", whole[..1_000].into(), &["1000 bytes", "take 1443", "cut short"]);
    refuses("c.fam", Vec::new(), &["c.fam lists no people"]);
    refuses("c.bim", "1,rs0,0,0,A,G\n".into(), &["c.bim", "line 1", "spaces or tabs"]);
    Folder::new().with("c.bed", whole).refuses("fit c.bed", &["c.fam"]);
}

#[test]
fn other_formats_get_the_command_that_converts_them() {
    let folder = cohort()
        .with("c.pgen", [0x6c, 0x1b, 0x10, 0])
        .with("c.vcf", "##fileformat=VCFv4.2\n")
        .with("t.csv", SAMPLE);
    folder.refuses("fit c.pgen", &["plink2 --pfile c ", "--make-bed"]);
    folder.refuses("fit c.vcf", &["plink2 --vcf", "--make-bed"]);
    folder.refuses("fit c", &["name c.bed"]);
    Folder::new()
        .with("c.bcf", b"BCF\x02\x02")
        .refuses("fit c.bcf", &["c.bcf: it is a BCF", "plink2 --bcf c.bcf"]);
    folder.refuses("fit t.csv c.bed", &["c.bed", "genotypes"]);
    folder.refuses("fit c.bed --drop rs1", &["plink2"]);
    folder.refuses("fit c.bed --missing drop", &["takes the mean"]);
    folder.printed("fit t.csv -o model");
    folder.refuses("transform model c.bed", &["not fitted on a PLINK file set"]);
}
