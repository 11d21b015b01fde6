//! Several files as one table, and the passes over it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use wgpca::{Missing, Model};

use super::{
    Batch, Kind, LeftOut, Matrix, Note, Options, Wanted, cohort, doubts, file_name,
    names::Names,
    numbered, open_shard,
    roles::{Choice, Roles},
    shard::{Column, Content, Rows, Selection, Shard, has_names},
    stack::Stack,
    tenx,
    transposed::Transposed,
};

pub struct Table {
    parts: Vec<Part>,
    /// `None` if the features are simply all the columns of a file without names.
    pub feature_names: Option<Vec<String>>,
    /// The columns that are carried along: the ids if there are any, and then the labels.
    pub text_names: Vec<String>,
    pub has_ids: bool,
    /// Which of those columns `--label` names.
    pub given_labels: Vec<usize>,
    /// Whether the features are a cohort's variants, which bring their own names.
    pub has_genotypes: bool,
    /// What is left out whatever is read.
    notes: Vec<Note>,
    has_many_files: bool,
    workbooks: usize,
}

struct Part {
    file: String,
    shard: Box<dyn Shard>,
    selection: Selection,
    /// The rows that the latest pass left out.
    notes: Vec<Note>,
    /// Whether its first feature, and its first samples, must be shown to be data.
    doubts_axis: bool,
    doubts_leading: bool,
}

/// What a pass over the table is for.
#[derive(Clone, Copy)]
pub enum Pass {
    /// It needs only the features, and notes the rows that this way with missing values drops.
    Fit(Missing),
    /// It may need the ids and labels too.
    Apply { with_texts: bool },
}

impl Table {
    /// With the features of `model`, if there is one. Only if `is_read_again` may there be a second pass.
    pub fn open(options: &Options, model: Option<&Model>, is_read_again: bool) -> Result<Self> {
        let mut table = Self {
            parts: Vec::new(),
            feature_names: None,
            text_names: Vec::new(),
            has_ids: false,
            given_labels: Vec::new(),
            has_genotypes: false,
            notes: Vec::new(),
            has_many_files: options.files.len() > 1,
            workbooks: 0,
        };
        if cohort::is_file_set(&options.files[0]) {
            options.check_formats(0).context(file_name(&options.files[0]))?;
            return table.with_cohort(options, model);
        }
        let wanted = model.map(|model| Wanted { count: model.n_features(), names: model.feature_names() });
        // An odd row cannot spoil a model that is already fitted, and may be what the user is looking for.
        let options = &Options { all_samples: options.all_samples || wanted.is_some(), ..options.clone() };
        for path in &options.files {
            let file = file_name(path);
            match tenx::matrix_in(path).context(file.clone())? {
                Some(matrix) => {
                    let options = &Options { transpose: options.transpose.or(Some(true)), ..options.clone() };
                    table.add(&matrix, options, wanted, is_read_again).context(file_name(&matrix))?
                }
                None => table.add(path, options, wanted, is_read_again).context(file)?,
            }
        }
        options.check_formats(table.workbooks).context(file_name(&options.files[0]))?;
        if table.parts.is_empty() {
            bail!("{}: it has no rows of numbers", file_name(&options.files[0]));
        }
        Ok(table)
    }

    fn with_cohort(self, options: &Options, model: Option<&Model>) -> Result<Self> {
        let (people, selection, notes) = cohort::open(options, model)?;
        let text_names = selection.texts.iter().map(|&at| people.columns()[at].title(at)).collect();
        let place = |given: &String| {
            let column = Names::new(people.columns()).find(given).ok()?;
            selection.texts.iter().position(|&text| text == column)
        };
        let given_labels = options.roles.label.iter().filter_map(place).collect();
        let (file, shard) = (file_name(&options.files[0]), Box::new(people));
        let part =
            Part { file, shard, selection, notes: Vec::new(), doubts_axis: false, doubts_leading: false };
        Ok(Self {
            parts: vec![part],
            text_names,
            has_ids: true,
            given_labels,
            has_genotypes: true,
            notes,
            ..self
        })
    }

    fn add(
        &mut self,
        path: &Path,
        options: &Options,
        wanted: Option<Wanted<'_>>,
        is_read_again: bool,
    ) -> Result<()> {
        // Where the first file has no header, the first that has one names the features.
        let named = self.parts.iter().find(|part| has_names(part.shard.columns()));
        let names = named.map(Part::feature_names).or_else(|| wanted?.names.map(<[_]>::to_vec));
        let names = names.or_else(|| self.feature_names.clone());
        let known = names.as_deref().filter(|_| !options.transposes());
        let (mut shard, is_turned) = open_shard(path, options, known.unwrap_or_default(), is_read_again)?;
        self.workbooks += usize::from(shard.is_sheet());
        let (file, mut roles, mut notes) = (file_name(path), options.roles.clone(), Vec::new());
        if options.transposes() && !is_turned && !shard.columns().is_empty() {
            let (before, transposed);
            (before, roles) = roles.partition(shard.columns());
            (transposed, notes) = Transposed::new(shard, &before, options)?;
            shard = Box::new(transposed);
        }
        if shard.columns().is_empty() {
            self.notes.push(Note { what: file, reason: "it has no rows of numbers" });
            return Ok(());
        }
        if let Some(encoding) = options.lines.encoding {
            let mut names = shard.columns().iter().flat_map(|column| &column.name);
            if let Some(name) = names.find(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
                bail!("the name `{name}` is not in {}; give another --encoding", encoding.name());
            }
        }
        let selection = match self.parts.first() {
            Some(first) if first.is_continued_by(shard.columns()) => first.selection.clone(),
            Some(first) => {
                if wanted.is_none() {
                    first.refuse_late_features(shard.columns(), &roles)?;
                }
                let wanted = Wanted { count: self.columns(), names: names.as_deref() };
                let choice = roles.choose(shard.columns(), Some(wanted))?;
                notes.extend(choice.notes);
                Selection { texts: self.same_texts(shard.columns(), &choice.selection)?, ..choice.selection }
            }
            None => {
                let (columns, choice) = (shard.columns(), roles.choose(shard.columns(), wanted)?);
                let Choice { selection, has_ids, given_labels, .. } = choice;
                self.given_labels = given_labels;
                let titles = |indices: &[usize]| indices.iter().map(|&at| columns[at].title(at)).collect();
                let has_names = selection.features.len() < columns.len() || has_names(columns);
                self.feature_names = has_names.then(|| titles(&selection.features));
                (self.text_names, self.has_ids) = (titles(&selection.texts), has_ids);
                notes.extend(choice.notes);
                selection
            }
        };
        let notes = notes.into_iter().map(|note| self.in_file(&file, note)).collect::<Vec<_>>();
        self.notes.extend(notes);
        // An array holds nothing but data, and a transposed table has been judged already.
        let is_judged = wanted.is_none() && !is_turned && !options.transposes();
        let doubts_axis =
            is_judged && self.parts.is_empty() && !roles.insists_on(shard.columns(), selection.features[0]);
        let doubts_leading = is_judged && shard.unit() == "line" && options.doubts_leading_samples();
        self.parts.push(Part { file, shard, selection, notes: Vec::new(), doubts_axis, doubts_leading });
        Ok(())
    }

    /// A later file's columns for the first one's ids and labels.
    fn same_texts(&self, columns: &[Column], selection: &Selection) -> Result<Vec<usize>> {
        let names = Names::new(columns);
        let find = |name: &String| {
            let column = names.get(name).filter(|column| !selection.features.contains(column));
            column.with_context(|| format!("it lacks `{name}`, which {} has", self.parts[0].file))
        };
        self.text_names.iter().map(find).collect()
    }

    /// How many features there are.
    pub fn columns(&self) -> usize {
        self.parts[0].selection.features.len()
    }

    pub fn feature_name(&self, feature: usize) -> String {
        self.feature_names.as_ref().map_or_else(|| numbered(feature), |names| names[feature].clone())
    }

    /// A guess, which is infinite for a pipe that has not ended.
    pub fn expected_rows(&self) -> f64 {
        self.parts.iter().map(|part| part.shard.expected_rows()).sum()
    }

    pub fn is_sparse(&self) -> bool {
        self.parts.iter().all(|part| part.shard.is_sparse())
    }

    /// Whether any of the features come in f64. Then all do.
    fn is_double(&self) -> bool {
        self.parts.iter().any(|part| part.shard.is_double(&part.selection))
    }

    /// The columns, and the rows of the latest pass, that are no part of the analysis.
    pub fn left_out(&self) -> Vec<Note> {
        let of_rows = self
            .parts
            .iter()
            .flat_map(|part| part.notes.iter().map(|note| self.in_file(&part.file, note.clone())));
        self.notes.iter().cloned().chain(of_rows).collect()
    }

    fn in_file(&self, file: &str, note: Note) -> Note {
        if self.has_many_files { Note { what: format!("{} of {file}", note.what), ..note } } else { note }
    }

    pub fn for_each_batch(
        &mut self,
        pass: Pass,
        mut visit: impl FnMut(&Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_double = self.is_double();
        for part in &mut self.parts {
            let (selection, mut dropped, mut is_file_at_fault) =
                (part.selection(pass), LeftOut::default(), true);
            let mut is_first = true;
            let outcome = part.shard.read(&selection, &mut |rows| {
                if std::mem::take(&mut is_first) {
                    part.check_first(&rows)?;
                }
                note_dropped(&rows, pass, &mut dropped);
                visit(&part.batch(rows, is_double)).inspect_err(|_| is_file_at_fault = false)
            });
            let skipped =
                if is_file_at_fault { outcome.with_context(|| part.file.clone())? } else { outcome? };
            part.notes = skipped.notes(part.shard.unit()).chain(dropped.notes(part.shard.unit())).collect();
        }
        Ok(())
    }

    /// The table as one batch, if it is a single file whose features are at hand.
    pub fn in_place(&mut self, pass: Pass) -> Result<Option<Batch<'_>>> {
        let [part] = &mut self.parts[..] else { return Ok(None) };
        let Some(rows) = part.shard.whole(&part.selection(pass)).transpose()? else { return Ok(None) };
        let mut dropped = LeftOut::default();
        note_dropped(&rows, pass, &mut dropped);
        part.notes = dropped.notes(part.shard.unit()).collect();
        Ok(Some(part.batch(rows, false)))
    }

    /// A copy of all the features, in memory or in a temporary file.
    pub fn load(&mut self, missing: Missing, mut advance: impl FnMut(usize)) -> Result<Matrix> {
        let mut stack = Stack::new(self.is_sparse());
        self.for_each_batch(Pass::Fit(missing), |batch| {
            advance(batch.rows());
            batch.check(missing)?;
            stack.push(&batch.features)
        })?;
        stack.finish(self.columns())
    }
}

impl Part {
    fn feature_names(&self) -> Vec<String> {
        self.selection.features.iter().map(|&at| self.shard.columns()[at].title(at)).collect()
    }

    fn check_first(&self, rows: &Rows) -> Result<()> {
        let Matrix::Dense(dense) = &rows.features else { return Ok(()) };
        let (columns, first) = (self.shard.columns(), self.selection.features[0]);
        let far = if self.doubts_leading { doubts::count_far_leading(dense) } else { 0 };
        let lines = Vec::from_iter((0..far).map(|row| rows.positions.get(row).to_string())).join(",");
        ensure!(
            far == 0,
            "{} far outside all the rest; pass --skip-lines {lines} for what is no sample{}, or --all-samples to keep all",
            if far == 1 { format!("line {lines} lies") } else { format!("lines {lines} lie") },
            if has_names(columns) { "" } else { ", --header yes for a header" }
        );
        if self.doubts_axis {
            let keep = format!("--feature {}", columns[first].argument(first));
            doubts::check_axis(dense, &columns[first], first, &keep)?;
        }
        Ok(())
    }

    /// A column that is empty here would be lost from a later file, which has these `columns`.
    fn refuse_late_features(&self, columns: &[Column], roles: &Roles) -> Result<()> {
        let (ours, names) = (self.shard.columns(), Names::new(self.shard.columns()));
        let features = roles.choose(columns, None).map(|choice| choice.selection.features);
        for at in features.unwrap_or_default() {
            let own = names.get(&columns[at].title(at));
            if own.is_some_and(|own| {
                ours[own].content == Content::EMPTY && !self.selection.features.contains(&own)
            }) {
                bail!(
                    "{} has numbers, but is empty in {}; name this file first, or leave the column out with --drop",
                    columns[at].describe(at),
                    self.file
                );
            }
        }
        Ok(())
    }

    /// Whether these are the same columns again, perhaps without the header, as `split` leaves them.
    fn is_continued_by(&self, columns: &[Column]) -> bool {
        let ours = self.shard.columns();
        let is_alike = |(ours, theirs): (&Column, &Column)| {
            let gains_numbers =
                matches!((ours.content, theirs.content), (Content::Unused(_), Content::Numbers));
            (theirs.name.is_none() || theirs.name == ours.name) && !gains_numbers
        };
        ours.len() == columns.len() && ours.iter().zip(columns).all(is_alike)
    }

    fn selection(&self, pass: Pass) -> Selection {
        match pass {
            Pass::Apply { with_texts: true } => self.selection.clone(),
            _ => Selection { features: self.selection.features.clone(), texts: Vec::new() },
        }
    }

    fn batch(&self, rows: Rows, is_double: bool) -> Batch<'_> {
        let Rows { features, texts, positions } = rows;
        let features = match features {
            Matrix::Dense(dense) if is_double && dense.kind != Kind::F64 => {
                Matrix::Dense(dense.select(&Vec::from_iter(0..dense.columns)))
            }
            features => features,
        };
        Batch {
            features,
            texts,
            positions,
            file: &self.file,
            shard: &*self.shard,
            selection: &self.selection,
        }
    }
}

fn note_dropped(rows: &Rows, pass: Pass, dropped: &mut LeftOut) {
    if let Pass::Fit(Missing::Drop) = pass {
        for (row, ..) in rows.features.find(f64::is_nan) {
            dropped.add(rows.positions.get(row), "missing values");
        }
    }
}
