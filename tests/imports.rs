//! Imports point one way: no module of the library, or of its GPU backend, leads back to itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{Item, UseTree, visit::Visit};

type Name = Vec<String>;

/// From the bottom up. Each may import only those before it.
const LAYERS: [&str; 15] = [
    "error", "runtime", "data", "options", "stats", "plan", "backend", "spectrum", "model", "pca", "fit",
    "file", "linfa", "plink", "plot",
];

#[test]
fn each_layer_imports_only_those_below_it() {
    let imports = imports_among(&[]);
    assert_eq!(BTreeSet::from_iter(imports.keys().map(String::as_str)), LAYERS.into());
    for (height, layer) in LAYERS.into_iter().enumerate() {
        let above =
            Vec::from_iter(imports[layer].iter().filter(|name| !LAYERS[..height].contains(&name.as_str())));
        assert!(above.is_empty(), "`{layer}` imports {above:?}");
    }
    assert!(imports["fit"].contains("model"), "a name from the crate's root is traced to its module");
}

#[test]
fn the_gpu_backend_has_no_cycle() {
    let mut imports = imports_among(&["backend", "gpu"]);
    assert!(imports["commands"].contains("device") && imports["kernels"].contains("commands"));
    while let Some(bottom) = imports.iter().find(|(_, of)| of.is_empty()).map(|(name, _)| name.clone()) {
        imports.remove(&bottom);
        imports.values_mut().for_each(|of| _ = of.remove(&bottom));
    }
    assert!(imports.is_empty(), "these are in a cycle, or import one: {imports:#?}");
}

/// For each module directly within `parent`, the others there that it imports, leaving out its tests.
fn imports_among(parent: &[&str]) -> BTreeMap<String, BTreeSet<String>> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (folder, parent) =
        (source.join(PathBuf::from_iter(parent)), Vec::from_iter(parent.iter().map(|name| name.to_string())));
    let root = folder.join(if parent.is_empty() { "lib.rs" } else { "mod.rs" });
    let exported: BTreeMap<_, _> =
        paths_in(&root).into_iter().map(|path| (path[path.len() - 1].clone(), path[0].clone())).collect();
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for file in files_in(&folder).into_iter().filter(|file| *file != root && !file.ends_with("tests.rs")) {
        let place = file.strip_prefix(&source).unwrap().with_extension("");
        let module: Name =
            place.iter().map(|name| name.to_str().unwrap().into()).filter(|name| name != "mod").collect();
        let paths = paths_in(&file).into_iter().filter_map(|path| absolute(&module, &path));
        let siblings = paths.filter_map(|path| path.strip_prefix(&parent[..])?.first().cloned());
        let siblings = siblings.map(|name| exported.get(&name).cloned().unwrap_or(name));
        let own = &module[parent.len()];
        imports.entry(own.clone()).or_default().extend(siblings.filter(|name| name != own));
    }
    imports
}

/// From the crate's root, if `path` starts there or above `module`.
fn absolute(module: &[String], path: &[String]) -> Option<Name> {
    match path.iter().take_while(|name| *name == "super").count() {
        0 => (path[0] == "crate").then(|| path[1..].to_vec()),
        up => Some([&module[..module.len() - up], &path[up..]].concat()),
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Those that a file imports, or writes out in full.
fn paths_in(file: &Path) -> Vec<Name> {
    let mut paths = Paths::default();
    paths.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
    paths.found
}

#[derive(Default)]
struct Paths {
    found: Vec<Name>,
    prefix: Name,
}

impl Visit<'_> for Paths {
    fn visit_item(&mut self, item: &Item) {
        if !matches!(item, Item::Mod(module) if module.ident == "tests") {
            syn::visit::visit_item(self, item);
        }
    }

    fn visit_use_tree(&mut self, tree: &UseTree) {
        let (depth, is_last) = (self.prefix.len(), !matches!(tree, UseTree::Path(_) | UseTree::Group(_)));
        match tree {
            UseTree::Path(syn::UsePath { ident, .. })
            | UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => self.prefix.push(ident.to_string()),
            UseTree::Glob(_) | UseTree::Group(_) => {}
        }
        self.found.extend(is_last.then(|| self.prefix.clone()));
        syn::visit::visit_use_tree(self, tree);
        self.prefix.truncate(depth);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.found.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}
