//! Which of a repository's settings cannot make git run a program.

use std::collections::BTreeSet;
use std::io::Write;

/// What everyday commands write, by section and name. A subsection, such as a branch's name, does not count.
#[rustfmt::skip]
const HARMLESS: [(&str, &[&str]); 12] = [
    ("branch", &["description", "gh-merge-base", "merge", "rebase", "remote", "vscode-merge-base"]),
    ("commit", &["gpgsign"]),
    ("core", &[
        "autocrlf", "bare", "eol", "filemode", "ignorecase", "logallrefupdates", "precomposeunicode",
        "repositoryformatversion", "sparsecheckout", "sparsecheckoutcone", "symlinks",
    ]),
    ("extensions", &["objectformat", "refstorage", "relativeworktrees", "worktreeconfig"]),
    ("index", &["sparse"]),
    ("init", &["defaultbranch"]),
    ("lfs", &["access", "locksverify", "repositoryformatversion"]),
    ("pull", &["ff", "rebase"]),
    ("push", &["autosetupremote", "default"]),
    ("remote", &["fetch", "partialclonefilter", "promisor", "tagopt", "url"]),
    ("submodule", &["active", "url"]),
    ("user", &["email", "name"]),
];

/// A new submodule also says where its files are.
pub(super) fn adds_only_harmless(old: &[u8], new: &[u8], is_new_submodule: bool) -> bool {
    let Some(new) = settings(new) else { return false };
    let old = settings(old).unwrap_or_default();
    new.difference(&old).all(|setting| {
        let key = setting.lines().next().unwrap_or_default();
        let (section, name) = (key.split('.').next(), key.rsplit('.').next().unwrap_or_default());
        // The user's next push would go elsewhere, perhaps to a folder with hooks of its own.
        if name == "url" && old.iter().any(|known| known.lines().next() == Some(key)) {
            return false;
        }
        HARMLESS.iter().any(|(known, names)| section == Some(known) && names.contains(&name))
            || is_new_submodule && key == "core.worktree"
    })
}

/// Each key with its value on the next line, as git itself reads them.
fn settings(text: &[u8]) -> Option<BTreeSet<String>> {
    let mut file = tempfile::NamedTempFile::new().ok()?;
    file.write_all(text).ok()?;
    let mut git = crate::process::command("git").into_std();
    git.current_dir("/").args(["config", "--no-includes", "--list", "-z", "--file"]).arg(file.path());
    let output = git.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(str::to_owned).collect())
}
