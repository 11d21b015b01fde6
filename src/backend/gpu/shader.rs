//! Every shader variant, and how its source is put together from the files in `shaders/`.

use std::fmt::{self, Write};

use super::tiles::{COVARIANCE_TILES, PROJECTION_TILES, Tile, Tiled};
use crate::{
    backend::FeatureAxis,
    data::{Arithmetic, Kind},
};

macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!("../../../shaders/", $name, ".wgsl"))
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    ColumnStats,
    Standardize { output: Kind },
    Covariance { tile: Tile, features: FeatureAxis, as_bytes: bool },
    Project { tile: Tile, features: FeatureAxis },
    Squares,
    Reduce,
    Expand,
}

/// One shader variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub(super) operation: Operation,
    pub(super) element: Kind,
    pub(super) arithmetic: Arithmetic,
}

impl Kernel {
    /// All the variants that any device may run, apart from those with a shallower stage.
    pub fn all() -> Vec<Self> {
        let mut operations = vec![Operation::ColumnStats, Operation::Squares];
        operations.extend([Kind::F32, Kind::F64].map(|output| Operation::Standardize { output }));
        for features in [FeatureAxis::Lanes, FeatureAxis::Depth] {
            operations.extend(COVARIANCE_TILES.map(|tile| Operation::Covariance {
                tile,
                features,
                as_bytes: false,
            }));
            operations.extend(PROJECTION_TILES.map(|tile| Operation::Project { tile, features }));
        }
        let mut kernels = Vec::new();
        for arithmetic in [Arithmetic::F32, Arithmetic::F64] {
            kernels.extend([Operation::Reduce, Operation::Expand].map(|operation| Self {
                operation,
                element: arithmetic.kind(),
                arithmetic,
            }));
            let of_calls = operations
                .iter()
                .filter(|operation| !matches!(operation, Operation::ColumnStats | Operation::Squares));
            kernels.extend(of_calls.map(|&operation| Self { operation, element: Kind::Calls, arithmetic }));
            for element in
                [Kind::F32, Kind::F64, Kind::F16, Kind::Bf16, Kind::U8, Kind::I8, Kind::U16, Kind::I16]
            {
                kernels.extend(operations.iter().map(|&operation| Self { operation, element, arithmetic }));
            }
        }
        kernels.extend(kernels.clone().into_iter().filter_map(Self::as_bytes));
        let names_f64 = |kernel: &Self| {
            kernel.element == Kind::F64 || kernel.operation == Operation::Standardize { output: Kind::F64 }
        };
        kernels.retain(|kernel| !(kernel.is_portable() && names_f64(kernel)) && kernel.is_affordable(true));
        kernels
    }

    /// The twin that multiplies integers, if it has one. That stands in only for f64, which is slow on any
    /// GPU. It would lose to f32 on one that emulates `dot4U8Packed`, and wgpu does not say which do.
    pub(super) fn as_bytes(self) -> Option<Self> {
        let Operation::Covariance { tile, features: features @ FeatureAxis::Lanes, .. } = self.operation
        else {
            return None;
        };
        let has_twin = self.element.bits() == 8 && self.arithmetic == Arithmetic::F64 && tile.layers() == 1;
        has_twin
            .then_some(Self { operation: Operation::Covariance { tile, features, as_bytes: true }, ..self })
    }

    pub(super) fn multiplies_bytes(self) -> bool {
        matches!(self.operation, Operation::Covariance { as_bytes: true, .. })
    }

    pub(super) fn tile(self) -> Option<Tile> {
        match self.operation {
            Operation::Covariance { tile, .. } | Operation::Project { tile, .. } => Some(tile),
            _ => None,
        }
    }

    pub(super) fn is_affordable(self, is_discrete: bool) -> bool {
        self.tile().is_none_or(|tile| tile.is_affordable(self.arithmetic, is_discrete))
    }

    /// Whether it reads the data through `operand.wgsl`.
    pub(super) fn has_operand(self) -> bool {
        !matches!(self.operation, Operation::Reduce | Operation::Expand)
    }

    /// Whether it needs no optional feature.
    pub fn is_portable(self) -> bool {
        self.arithmetic == Arithmetic::F32
    }

    /// The stem of its main file.
    pub fn name(self) -> &'static str {
        self.main_file().0
    }

    fn main_file(self) -> (&'static str, &'static str) {
        match self.operation {
            Operation::ColumnStats => ("column_stats", wgsl!("column_stats")),
            Operation::Standardize { .. } => ("standardize", wgsl!("standardize")),
            Operation::Covariance { .. } => ("covariance", wgsl!("covariance")),
            Operation::Project { .. } => ("project", wgsl!("project")),
            Operation::Squares => ("squares", wgsl!("squares")),
            Operation::Reduce => ("reduce", wgsl!("reduce")),
            Operation::Expand => ("expand", wgsl!("expand")),
        }
    }

    /// Its WGSL.
    pub fn source(self) -> String {
        let mut parts = match self.arithmetic {
            Arithmetic::F32 => vec![wgsl!("real_f32").into()],
            Arithmetic::F64 => vec!["enable wgpu_f64;".into(), wgsl!("real_f64").into()],
        };
        parts.extend([wgsl!("grid"), self.main_file().1].map(String::from));
        if self.has_operand() {
            parts.extend([element_source(self.element), wgsl!("operand").into()]);
        }
        match self.operation {
            Operation::Standardize { output } => parts.push(format!("alias Score = {};", type_name(output))),
            Operation::Covariance { tile, features, as_bytes } => {
                parts.push(
                    if as_bytes { wgsl!("covariance_bytes") } else { wgsl!("covariance_reals") }.into(),
                );
                parts.push(tile_source(tile, features, Tiled::Covariance))
            }
            Operation::Project { tile, features } => {
                parts.push(tile_source(tile, features, Tiled::Projection))
            }
            // An f32 is copied as bits, so that a NaN stays one.
            Operation::Expand => {
                parts.push(format!("alias Raw = {};", if self.is_portable() { "u32" } else { "f64" }))
            }
            Operation::ColumnStats | Operation::Squares | Operation::Reduce => {}
        }
        parts.join("\n")
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = type_name(self.element);
        write!(formatter, "`{}` for {element} values in {}", self.name(), type_name(self.arithmetic.kind()))?;
        if self.multiplies_bytes() {
            write!(formatter, " from integer sums")?;
        }
        let size = self.tile().map(Tile::size);
        size.map_or(Ok(()), |(height, width)| write!(formatter, ", with tiles of {height}×{width}"))
    }
}

fn type_name(kind: Kind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn with_constants(source: &str, numbers: &[(&str, usize)], flags: &[(&str, bool)]) -> String {
    let mut source = source.to_owned();
    numbers.iter().for_each(|(name, number)| _ = writeln!(source, "const {name} = {number}u;"));
    flags.iter().for_each(|(name, flag)| _ = writeln!(source, "const {name} = {flag};"));
    source
}

fn element_source(kind: Kind) -> String {
    let files = match kind {
        Kind::F64 => [wgsl!("element_float"), wgsl!("raw_f64")],
        Kind::F32 => [wgsl!("element_float"), wgsl!("raw_bits")],
        _ => [wgsl!("element_packed"), wgsl!("raw_bits")],
    };
    let flags = [
        ("IS_FLOAT", kind.is_float()),
        ("IS_BFLOAT", kind == Kind::Bf16),
        ("IS_SIGNED", matches!(kind, Kind::I8 | Kind::I16)),
        ("IS_CALLS", kind == Kind::Calls),
    ];
    with_constants(&files.join("\n"), &[("BITS", kind.bits())], &flags)
}

fn tile_source(tile: Tile, features: FeatureAxis, kernel: Tiled) -> String {
    let Tile { threads, blocks, stage } = tile;
    let numbers = [
        ("A_THREADS", threads.0),
        ("B_THREADS", threads.1),
        ("A_BLOCKS", blocks.0),
        ("B_BLOCKS", blocks.1),
        ("STAGE", stage),
        ("SHARED_QUADS", tile.shared_quads(kernel)),
    ];
    with_constants(
        wgsl!("tile"),
        &numbers,
        &[("FEATURES_ALONG_DEPTH", features == FeatureAxis::Depth), ("STANDS_ALONE", tile.stands_alone())],
    )
}

#[cfg(test)]
mod tests;
