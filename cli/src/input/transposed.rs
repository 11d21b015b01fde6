//! A table of text or Parquet that has a feature in each row. It is read once, and its copy is turned.

use anyhow::{Result, ensure};

use super::{
    LeftOut, Matrix, Note, Options, Strings,
    array::Array,
    dense::Dense,
    doubts,
    roles::{Choice, Roles},
    shard::{Column, Rows, Selection, Shard},
    spelled,
    stack::Stack,
    text::Notation,
    text::{TOTALS, totals_among},
};

pub struct Transposed {
    array: Array,
    original: Box<dyn Shard>,
    /// The original's column for each row, and position for each column.
    samples: Vec<usize>,
    positions: Vec<u64>,
}

impl Transposed {
    /// The original's ids, or else its first labels, name the features, and its header the samples.
    pub fn new(original: Box<dyn Shard>, roles: &Roles, options: &Options) -> Result<(Self, Vec<Note>)> {
        let columns = original.columns();
        let Choice { mut selection, mut notes, .. } = roles.choose(columns, None)?;
        selection.texts.truncate(1);
        let (mut stack, mut names, mut positions) = (Stack::new(false), Strings::default(), Vec::new());
        let left_out = original.read(&selection, &mut |rows| {
            names.append(&rows.texts);
            positions.extend((0..rows.features.rows()).map(|row| rows.positions.get(row)));
            stack.push(&rows.features)
        })?;
        notes.extend(left_out.notes(original.unit()));
        let mut samples = selection.features;
        let mut dense = finish(stack, samples.len())?;

        let totals = totals_among(&samples, columns, &dense.clone().transposed(), options)?;
        if !totals.is_empty() {
            let note =
                |&at: &usize| Note { what: columns[samples[at]].describe(samples[at]), reason: TOTALS };
            notes.extend(totals.iter().map(note));
            let kept: Vec<usize> = (0..samples.len()).filter(|at| !totals.contains(at)).collect();
            (dense, samples) = (only(&dense, kept.clone())?, kept.iter().map(|&at| samples[at]).collect());
        }
        if !options.all_samples && !roles.insists_on(columns, samples[0]) {
            doubts::check_axis(&dense, &columns[samples[0]], samples[0], "--all-samples")?;
        }
        let dense = dense.transposed();
        if options.doubts_leading_samples() {
            check_leading(&dense, &samples, columns)?;
        }
        let sample_names = samples.iter().filter_map(|&column| columns[column].name.as_ref()).collect();
        let mut array = Array::new(Matrix::Dense(dense))?.with_names(sample_names, &names);
        for line in original.lines_of_labels() {
            array = array
                .with_texts(Some(spelled(line.get(0))), samples.iter().map(|&at| line.get(at)).collect());
        }
        Ok((Self { array, original, samples, positions }, notes))
    }
}

fn finish(stack: Stack, columns: usize) -> Result<Dense> {
    let Matrix::Dense(dense) = stack.finish(columns)? else { unreachable!("the stack is dense") };
    Ok(dense)
}

/// A copy of some `columns`, which is made a batch at a time.
fn only(dense: &Dense, columns: Vec<usize>) -> Result<Dense> {
    let (mut stack, selection) = (Stack::new(false), Selection { features: columns, texts: Vec::new() });
    Array::new(Matrix::Dense(dense.clone()))?.read(&selection, &mut |rows| stack.push(&rows.features))?;
    finish(stack, selection.features.len())
}

/// The rows of `dense` are the `samples`, which are some of the file's `columns`.
fn check_leading(dense: &Dense, samples: &[usize], columns: &[Column]) -> Result<()> {
    let far = &samples[..doubts::count_far_leading(dense)];
    ensure!(
        far.is_empty(),
        "the values of {0} lie far outside all the other samples; pass --drop {0} if those are no samples, \
         or --all-samples to keep all",
        Vec::from_iter(far.iter().map(|&at| columns[at].argument(at))).join(",")
    );
    Ok(())
}

impl Shard for Transposed {
    fn columns(&self) -> &[Column] {
        self.array.columns()
    }

    fn expected_rows(&self) -> f64 {
        self.array.expected_rows()
    }

    fn read(&self, selection: &Selection, visit: &mut dyn FnMut(Rows) -> Result<()>) -> Result<LeftOut> {
        self.array.read(selection, visit)
    }

    fn whole(&self, selection: &Selection) -> Option<Result<Rows>> {
        self.array.whole(selection)
    }

    fn notation(&self) -> Notation {
        self.original.notation()
    }

    fn unit(&self) -> &'static str {
        "sample"
    }

    fn locate(&self, position: u64, column: usize) -> String {
        self.original.locate(self.positions[column], self.samples[position as usize - 1])
    }
}
