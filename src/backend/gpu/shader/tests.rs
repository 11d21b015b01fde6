use std::{collections::HashSet, mem::offset_of};

use naga::{
    Module, TypeInner,
    back::{hlsl, msl, spv},
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};

use super::{Kernel, Operation};
use crate::{
    backend::gpu::{
        kernels::{column_stats, covariance, expand, project, reduce, squares, standardize},
        region::Operand,
        submission::{Grid, Status},
    },
    data::Kind,
};

fn validated(kernel: Kernel) -> (Module, ModuleInfo) {
    let source = kernel.source();
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source)));
    let capabilities = if kernel.is_portable() { Capabilities::empty() } else { Capabilities::FLOAT64 };
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source))))
}

#[test]
fn every_variant_is_valid_and_the_portable_ones_translate() {
    for kernel in Kernel::all() {
        let (module, info) = validated(kernel);
        spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
        if kernel.is_portable() {
            let options = msl::Options { lang_version: (2, 0), ..Default::default() };
            let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
            assert!(metal.entry_point_names[0].is_ok(), "{kernel:?}");
            let mut source = String::new();
            let direct3d = hlsl::Writer::new(&mut source, &Default::default(), &Default::default())
                .write(&module, &info, None)
                .unwrap();
            assert!(direct3d.entry_point_names[0].is_ok(), "{kernel:?}");
            // naga declares `num_workgroups` as a second SV_GroupID, and does not always replace it.
            assert_eq!(source.matches("SV_GroupID").count(), 1, "{kernel:?}");
        }
    }
}

/// A private value that is indexed at run time leaves the registers.
#[test]
fn the_spirv_indexes_private_values_by_constants_alone() {
    // Opcodes and storage classes, from the SPIR-V specification.
    const CONSTANT: u32 = 43;
    const VARIABLE: u32 = 59;
    const ACCESS_CHAIN: u32 = 65;
    const EXTRACT_DYNAMIC: u32 = 77;
    const PRIVATE_OR_FUNCTION: [u32; 2] = [6, 7];
    for kernel in Kernel::all() {
        let (module, info) = validated(kernel);
        let words = spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
        let (mut constants, mut private, mut rest) = (HashSet::new(), HashSet::new(), &words[5..]);
        while let Some(&head) = rest.first() {
            let instruction = rest.split_off(..head as usize >> 16).unwrap();
            match (head & 0xffff, &instruction[1..]) {
                (CONSTANT, [_, id, ..]) => _ = constants.insert(id),
                (VARIABLE, [_, id, class, ..]) if PRIVATE_OR_FUNCTION.contains(class) => {
                    _ = private.insert(id)
                }
                (ACCESS_CHAIN, [_, id, base, indices @ ..]) if private.contains(base) => {
                    assert!(indices.iter().all(|index| constants.contains(index)), "{kernel:?}");
                    private.insert(id);
                }
                (EXTRACT_DYNAMIC, _) => panic!("{kernel:?}"),
                _ => {}
            }
        }
        assert!(!private.is_empty() && !constants.is_empty());
    }
}

fn layout_of(module: &Module, name: &str) -> (Vec<(String, usize)>, usize) {
    let (_, found) = module.types.iter().find(|(_, found)| found.name.as_deref() == Some(name)).unwrap();
    let TypeInner::Struct { members, span } = &found.inner else { panic!("{name} is no struct") };
    (
        members.iter().map(|member| (member.name.clone().unwrap(), member.offset as usize)).collect(),
        *span as usize,
    )
}

macro_rules! layout {
    ($type:ty: $($field:ident)+) => {
        (vec![$((stringify!($field).to_owned(), offset_of!($type, $field))),+], size_of::<$type>())
    };
}

#[test]
fn the_parameters_lie_alike_in_rust_and_wgsl() {
    for kernel in Kernel::all().into_iter().filter(|kernel| kernel.element == Kind::F32) {
        let (module, _) = validated(kernel);
        let expected = match kernel.operation {
            Operation::ColumnStats => layout!(column_stats::Params: x quads slab_depth sample_step unused),
            Operation::Standardize { .. } => {
                layout!(standardize::Params: x offset depth_stride lane_stride features reports)
            }
            Operation::Covariance { .. } => layout!(covariance::Params: x first_tile tiles slab_depth unused),
            Operation::Project { .. } => {
                layout!(project::Params: x width first_weights bias slab_depth offset pitch is_row_major unused)
            }
            Operation::Squares => layout!(squares::Params: x slab_depth subtracts),
            Operation::Reduce => layout!(reduce::Params: len partials accumulates unused),
            Operation::Expand => layout!(expand::Params: cells feature_stride features unused),
        };
        assert_eq!(layout_of(&module, "Params"), expected, "{kernel:?}");
        assert_eq!(layout_of(&module, "Grid"), layout!(Grid: width groups ticket unused));
        assert_eq!(layout_of(&module, "Status"), layout!(Status: receipt saw_non_finite));
        if kernel.has_operand() {
            assert_eq!(
                layout_of(&module, "Operand"),
                layout!(Operand: offset depth_stride lane_stride depth lanes vectors first_feature first_row_factor)
            );
        }
    }
}
