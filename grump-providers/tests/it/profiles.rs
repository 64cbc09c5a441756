use grump_providers::{Profile, SetupError};

const CLEAN: &str = "default = 'claude-opus-4-8'\n\n[light]\nprovider = 'ollama'\nmodel = 'qwen3'\n";

fn load(bytes: impl AsRef<[u8]>, roles: &[&str]) -> Result<Profile, SetupError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("team.toml"), bytes).unwrap();
    Profile::load(folder.path().join("team.toml"), roles)
}

fn models(profile: &Profile) -> [String; 3] {
    ["main", "light", "judge"].map(|role| profile.role(role).unwrap().info().unwrap().name())
}

#[test]
fn the_default_serves_roles_that_are_not_listed_however_the_file_was_saved() {
    let shouting = CLEAN.replace("[light]", "[Light]").replace("provider = 'ollama'", "PROVIDER = 'Ollama'");
    for text in [
        CLEAN.to_owned(),
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        format!("\n\n{}", CLEAN.trim()),
        shouting,
    ] {
        let profile = load(&text, &["main", "light"]).unwrap();
        assert_eq!(
            models(&profile),
            ["anthropic/claude-opus-4-8", "ollama/qwen3", "anthropic/claude-opus-4-8"],
            "{text:?}"
        );
    }
}

#[test]
fn the_built_in_profile_sends_every_role_to_the_claude_command() {
    assert_eq!(models(&Profile::load("claude_cli", &["judge"]).unwrap()), ["claude-cli/sonnet"; 3]);
}

#[test]
fn a_fault_is_named_when_the_file_is_loaded() {
    for (text, named) in [
        ("main = 'claude-opus-4-8'".as_bytes(), "the role `judge`"),
        (b"[default]\nprovider = 'antropic'\nmodel = 'x'", "antropic"),
        (b"[default]\nmodle = 'x'", "modle"),
        (b"provider = 'ollama'\nmodel = 'qwen3'", "under a role"),
        (b"version = 2\ndefault = 'ollama/qwen3'", "version 2"),
        (b"default = 'ollama/a'\nDefault = 'ollama/b'", "twice"),
        (b"\xff\xfed\0e\0", "UTF-8"),
        (&[b'#'; 2 << 20], "1 MiB"),
    ] {
        let error = load(text, &["main", "judge"]).unwrap_err().to_string();
        assert!(error.contains(named) && error.contains("team.toml"), "{error}");
    }
}

#[test]
fn a_key_pasted_into_the_file_is_not_echoed() {
    for text in ["[default]\nmodel = 'ollama/a'\napi_key = 'sk-pasted'", "[default]\napi_key = sk-pasted"] {
        assert!(!load(text, &[]).unwrap_err().to_string().contains("sk-pasted"));
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_in_place_of_a_profile_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("team.toml");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    assert!(Profile::load(path, &["main"]).unwrap_err().to_string().contains("not a regular file"));
}
