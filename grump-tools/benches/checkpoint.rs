//! The time of a checkpoint of 20,000 files in a repository: `cargo bench -p grump-tools --bench checkpoint`.
#![allow(clippy::unwrap_used, clippy::print_stdout, missing_docs)]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use grump_tools::{Checkpoints, Workspace};

const FILES: usize = 20_000;
const REPEATS: usize = 11;

fn generate(root: &Path) {
    for number in 0..FILES {
        let folder = root.join(format!("packages/p{}/src/m{}", number / 200, number / 10));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("f{number}.ts")), format!("export const value = {number};\n").repeat(150))
            .unwrap();
    }
    fs::write(root.join(".gitignore"), "node_modules/\ndist/\n*.log\n*.py[cod]\n.cache/\n/coverage\n").unwrap();
    for args in [["init", "-q"], ["add", "."]] {
        assert!(Command::new("git").current_dir(root).args(args).status().unwrap().success());
    }
    // A file that has only just changed is read again each time.
    std::thread::sleep(Duration::from_secs(3));
}

async fn time(checkpoints: Checkpoints) -> Duration {
    let start = Instant::now();
    checkpoints.take().await.unwrap();
    start.elapsed()
}

async fn median(mut next: impl FnMut(usize) -> Checkpoints) -> Duration {
    let mut times = Vec::new();
    for repeat in 0..REPEATS {
        times.push(time(next(repeat)).await);
    }
    times.sort();
    times[REPEATS / 2]
}

#[tokio::main]
async fn main() {
    let work = tempfile::tempdir().unwrap();
    let data = tempfile::tempdir().unwrap();
    generate(work.path());
    let workspace = Workspace::open(&work).unwrap();
    let checkpoints = Checkpoints::new(&workspace, &data);

    println!("the first, which copies every file: {:.0?}", time(checkpoints.clone()).await);
    println!("unchanged, in a conversation: {:.0?}", median(|_| checkpoints.clone()).await);
    println!("unchanged, as a new process: {:.0?}", median(|_| Checkpoints::new(&workspace, &data)).await);
    let after_an_edit = |repeat: usize| {
        fs::write(work.path().join("packages/p0/src/m0/f0.ts"), repeat.to_string()).unwrap();
        checkpoints.clone()
    };
    println!("after one edit: {:.0?}", median(after_an_edit).await);
}
