//! Which paths need an approval of their own. It goes by names alone, so it is the same for tools and for commands.

use std::path::{Component, Path};

/// Folders and files, wherever they are.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    ".git", ".gitconfig", ".git-credentials", ".grump",
    ".aws", ".azure", ".gnupg", ".kube", ".password-store", ".ssh",
    ".dev.vars", ".dockercfg", ".envrc", ".htpasswd", ".my.cnf", ".netrc", "_netrc", ".npmrc", ".pgpass", ".pypirc",
    ".s3cfg", ".secrets", ".terraformrc", ".vault-token", ".yarnrc.yml", "kubeconfig",
];
/// The last part of a name, so `.env` and `prod.env` alike.
const EXTENSIONS: &[&str] =
    &["env", "jks", "kdbx", "key", "keystore", "p12", "p8", "pem", "pfx", "ppk", "tfstate", "tfvars"];
const KEY_STEMS: &[&str] = &["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// These count only with one of `DATA_EXTENSIONS`: `credentials.json` holds secrets, and `credentials.rs` is code.
const SECRET_WORDS: &[&str] = &["credentials", "secret", "service-account", "service_account"];
const DATA_EXTENSIONS: &[&str] = &["csv", "ini", "json", "properties", "toml", "txt", "xml", "yaml", "yml"];
/// Names that mean secrets only in a certain folder.
const PAIRS: &[(&str, &str)] = &[(".config", "gcloud"), (".config", "gh"), (".docker", "config.json")];
const HARMLESS_ENDINGS: &[&str] = &[".example", ".sample", ".template", ".pub"];
/// Git, editors, other agents and login shells run what these say, though the user starts nothing.
#[rustfmt::skip]
const SELF_RUNNING: &[&str] = &[
    ".githooks", ".husky", ".lefthook.yml", "lefthook.yml", ".pre-commit-config.yaml",
    ".devcontainer", ".idea", ".vscode", ".zed",
    ".claude", ".codex", ".cursor", ".gemini", ".mcp.json",
    ".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshenv", ".zshrc",
];
const SELF_RUNNING_PAIRS: &[[&str; 2]] =
    &[[".config", "autostart"], [".config", "fish"], [".config", "git"], [".config", "systemd"], [".local", "bin"]];

/// Whether a path is, or is inside, something that other programs run outside the sandbox of their own accord.
pub(crate) fn runs_by_itself(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let names: Vec<_> = Path::new(&path).iter().filter_map(|name| name.to_str()).collect();
    names.iter().any(|name| SELF_RUNNING.contains(name))
        || names.windows(2).any(|pair| SELF_RUNNING_PAIRS.iter().any(|known| known == pair))
}

/// Whether a path is, or is inside, something that usually holds secrets, `.git`, or grump's own settings.
pub(crate) fn is_protected(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref().to_string_lossy().to_lowercase();
    let mut name = "";
    for part in Path::new(&path).components() {
        let Component::Normal(part) = part else { continue };
        let folder = name;
        // Windows drops final dots and spaces from a name.
        name = part.to_str().unwrap_or_default().trim_end_matches(['.', ' ']);
        if is_protected_name(name) || PAIRS.contains(&(folder, name)) {
            return true;
        }
    }
    // Only at the end, because a folder of this name is usually a module of code.
    name == "credentials"
}

fn is_protected_name(name: &str) -> bool {
    let name = [".backup", ".bak", ".old", ".orig", "~"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    if HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        return false;
    }
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    NAMES.contains(&name)
        || EXTENSIONS.contains(&extension)
        || name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_']))
        || KEY_STEMS.iter().any(|key| name.starts_with(key))
        || (DATA_EXTENSIONS.contains(&extension) && SECRET_WORDS.iter().any(|word| stem.contains(word)))
}
