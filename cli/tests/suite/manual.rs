//! Runs the `console` blocks of the manual. A line of `...` stands for the rest of an output.

use crate::folder::*;

#[test]
fn the_manual_s_commands_print_what_it_shows() {
    let (folder, mut count) = (Folder::new().with("examples/data/wine.csv", WINE), 0);
    let pages =
        [include_str!("../../../README.md"), include_str!("../../../docs/cli.md")].concat().replace('\r', "");
    for block in pages.split("```console").skip(1) {
        for example in block.split("```").next().unwrap().split("\n$ wgpca ").skip(1) {
            let (arguments, shown) = example.split_once('\n').unwrap_or((example, ""));
            let printed = folder.printed(arguments);
            match shown.trim_end().strip_suffix("...") {
                Some(start) => assert!(printed.starts_with(start), "{arguments} printed\n{printed}"),
                None => assert_eq!(printed.trim_end(), shown.trim_end(), "{arguments}"),
            }
            count += 1;
        }
    }
    assert!(count >= 5);
}
