//! Runs the command as a user would.

mod arrays;
mod cohorts;
mod commands;
mod devices;
mod doubts;
mod folder;
mod large;
mod manual;
mod names;
mod packed;
mod parquet_files;
mod parquet_outputs;
mod pictures;
mod safety;
mod text;
mod workbooks;
