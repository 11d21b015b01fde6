//! Reads text a window at a time, and has all the threads parse each window.

use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use memchr::memchr2;
use rayon::prelude::*;

use super::{
    LONGEST_LINE, TOO_LONG, UNCLOSED_QUOTE,
    layout::{EMPTY, HEADER_AGAIN, Layout, REMARK, another_table},
    piece::{Parsed, Parser, Piece},
    split::{Stop, after_line_end, whole_lines},
    totals::{self, Rules, Totals},
};
use crate::input::{
    LeftOut, Matrix,
    shard::{Positions, Rows, Selection},
};

const WINDOW: usize = 1 << 23;
const PIECE: usize = 1 << 17;

/// `reader` starts where the layout was surveyed from.
pub fn read_rows(
    mut reader: impl Read,
    layout: &Layout,
    selection: &Selection,
    visit: &mut dyn FnMut(Rows) -> Result<()>,
) -> Result<LeftOut> {
    io::copy(&mut reader.by_ref().take(layout.offset as u64), &mut io::sink())?;
    let (parser, mut pieces) = (Parser::new(layout, selection), Vec::<Piece>::new());
    let mut joiner = Joiner {
        layout,
        selection,
        visit,
        line: layout.first_line,
        batch: Parsed::default(),
        left_out: layout.above.clone(),
        totals: Totals::new(selection.features.len()),
        last_empty: None,
        gap: None,
    };
    let mut window = Window { bytes: vec![0; WINDOW], len: 0, is_last: false };
    while !window.is_last {
        let text = window.fill(&mut reader)?;
        let cuts = cuts(text);
        pieces.resize_with(cuts.len() - 1, Piece::default);
        pieces
            .par_iter_mut()
            .zip(cuts.par_windows(2))
            .for_each(|(piece, cut)| parser.parse(text, cut[0]..cut[1], piece));

        let mut used = 0;
        for (piece, &end) in pieces.iter_mut().zip(&cuts[1..]) {
            // A cut falls within a record if a quoted field has a line break.
            if piece.bytes.start != used {
                parser.parse(text, used..end, piece);
            }
            joiner.add(piece)?;
            used = piece.bytes.end;
            if piece.stop.is_some() {
                break;
            }
        }
        let (line, is_cut) = (joiner.line, used < text.len());
        window.discard(used);
        ensure!(!(is_cut && (window.is_last || window.len > LONGEST_LINE)), "line {line}{UNCLOSED_QUOTE}");
        ensure!(window.len <= LONGEST_LINE, "line {line} {TOO_LONG}");
    }
    joiner.finish()
}

/// Starts of lines, about a piece apart, and the end.
fn cuts(text: &[u8]) -> Vec<usize> {
    let next = |&cut: &usize| {
        let from = (cut < text.len()).then(|| text.len().min(cut + PIECE))?;
        Some(memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |end| after_line_end(text, from + end)))
    };
    std::iter::successors(Some(0), next).collect()
}

struct Window {
    bytes: Vec<u8>,
    len: usize,
    is_last: bool,
}

impl Window {
    /// Reads on, and returns the whole lines that it then holds.
    fn fill(&mut self, reader: &mut impl Read) -> io::Result<&[u8]> {
        self.bytes.resize(self.bytes.len().max((2 * self.len).min(LONGEST_LINE + WINDOW)), 0);
        while self.len < self.bytes.len() && !self.is_last {
            let read = reader.read(&mut self.bytes[self.len..])?;
            (self.len, self.is_last) = (self.len + read, read == 0);
        }
        if !self.is_last {
            // Empty lines wait for what follows, which shows whether they are among the samples.
            let lines = whole_lines(&self.bytes);
            let filled = lines.trim_ascii_end().len();
            let end = memchr2(b'\n', b'\r', &lines[filled..]).filter(|_| filled > 0);
            return Ok(&lines[..end.map_or(lines.len(), |end| after_line_end(lines, filled + end))]);
        }
        if !matches!(self.bytes[..self.len], [] | [.., b'\n' | b'\r']) {
            (self.bytes[self.len], self.len) = (b'\n', self.len + 1);
        }
        Ok(&self.bytes[..self.len])
    }

    fn discard(&mut self, len: usize) {
        self.bytes.copy_within(len..self.len, 0);
        self.len -= len;
    }
}

/// Joins pieces into batches, in order.
struct Joiner<'a> {
    layout: &'a Layout,
    selection: &'a Selection,
    visit: &'a mut dyn FnMut(Rows) -> Result<()>,
    /// Where the next piece starts.
    line: u64,
    /// It waits for more samples, so it holds the last ones when the file ends.
    batch: Parsed,
    left_out: LeftOut,
    totals: Totals,
    last_empty: Option<u64>,
    /// The first line that would end the table, were there no samples under it.
    gap: Option<u64>,
}

impl Joiner<'_> {
    fn add(&mut self, piece: &mut Piece) -> Result<()> {
        let (first_line, samples) = (self.line, &piece.samples);
        self.line += piece.lines;
        if let Some(Stop::Fault(fault)) = &piece.stop {
            let may_be_header = self.line == self.layout.first_line && !self.layout.has_header;
            bail!(
                "line {}{fault}{}",
                self.line,
                if may_be_header { "; if the line is a header, pass --header yes" } else { "" }
            );
        }
        for (line, reason) in piece.skipped.iter().map(|&(line, reason)| (first_line + line, reason)) {
            if reason == REMARK || (reason == HEADER_AGAIN && self.last_empty == Some(line - 1)) {
                self.gap.get_or_insert(line);
            }
            self.last_empty = (reason == EMPTY).then_some(line);
            self.left_out.add(line, reason);
        }
        if let (Some(gap), Some(last)) = (self.gap, samples.lines.last()) {
            ensure!(
                self.layout.all_samples || first_line + last < gap,
                "{}, or --all-samples if they are one",
                another_table(gap)
            );
        }
        let goes_on = samples.lines.first().is_some_and(|&line| !piece.totals.is_statistic(line));
        if goes_on && self.batch.lines.len() >= self.selection.batch_rows() {
            let capacity = self.batch.values.len() + 2 * samples.values.len();
            self.hand_over()?;
            self.batch.values.reserve(capacity);
        }
        self.batch.values.extend_from_slice(&samples.values);
        self.batch.texts.append(&samples.texts);
        self.batch.lines.extend(samples.lines.iter().map(|line| first_line + line));
        self.totals.merge(std::mem::take(&mut piece.totals), first_line);
        Ok(())
    }

    fn finish(mut self) -> Result<LeftOut> {
        let (Parsed { values, lines, .. }, layout) = (&self.batch, self.layout);
        if !values.is_empty() && layout.totals != Some(false) {
            let rules = Rules { are_totals: layout.totals.is_some(), all_samples: layout.all_samples };
            for line in self.totals.settle(lines, values, rules, &|line| format!("line {line}"))? {
                self.batch.remove(line);
                self.left_out.add(line, totals::REASON);
            }
        }
        if !self.batch.lines.is_empty() {
            self.hand_over()?;
        }
        Ok(self.left_out)
    }

    fn hand_over(&mut self) -> Result<()> {
        let Parsed { values, texts, lines } = std::mem::take(&mut self.batch);
        let features = Matrix::from_rows(values, lines.len(), self.selection.features.len());
        (self.visit)(Rows { features, texts, positions: Positions::Listed(lines) })
    }
}
