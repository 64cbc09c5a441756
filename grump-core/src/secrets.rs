//! Keeping keys and passwords out of text that is stored.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex_lite::{Captures, Regex};

pub(crate) const MASK: &str = "[secret]";
/// A mask can change how its neighbours read, so text is read again until it settles.
const MAX_PASSES: usize = 8;

/// Replaces each secret in `text` with `[secret]`. Text without one is borrowed.
///
/// It finds the keys of well-known services, JSON Web Tokens, private keys, `Authorization` and cookie headers,
/// passwords in URLs, and values given to names such as `password`, `token` and `api_key`. It goes by shape, so it
/// misses a secret that has no known prefix and no name beside it, and a password that reads as a word of a sentence.
///
/// ```
/// # use grump_core as grump;
/// use grump::mask_secrets;
///
/// assert_eq!(mask_secrets("DB_PASSWORD=hunter2 make test"), "DB_PASSWORD=[secret] make test");
/// assert_eq!(mask_secrets("let token = lexer.next();"), "let token = lexer.next();");
/// ```
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..MAX_PASSES {
        let lowercase = text.to_ascii_lowercase();
        let mut is_settled = true;
        for rule in RULES.iter().filter(|rule| rule.hints.iter().any(|hint| lowercase.contains(hint))) {
            if let Some(masked) = rule.apply(&text) {
                text = Cow::Owned(masked);
                is_settled = false;
            }
        }
        if is_settled {
            break;
        }
    }
    text
}

struct Rule {
    /// Every match holds one of these, in lower case. They spare most texts the far slower pattern.
    hints: &'static [&'static str],
    /// The last group that takes part in a match is the value to mask.
    pattern: &'static str,
    is_secret: fn(&str, &Captures<'_>) -> bool,
    compiled: OnceLock<Regex>,
}

impl Rule {
    const fn new(
        hints: &'static [&'static str],
        pattern: &'static str,
        is_secret: fn(&str, &Captures<'_>) -> bool,
    ) -> Self {
        Self { hints, pattern, is_secret, compiled: OnceLock::new() }
    }

    fn apply(&self, text: &str) -> Option<String> {
        #[expect(clippy::expect_used, reason = "the patterns are constants, and the tests use each")]
        let regex = self.compiled.get_or_init(|| Regex::new(self.pattern).expect("a valid pattern"));
        let mut masked = String::new();
        let (mut copied, mut next) = (0, 0);
        // A harmless value may hold the next name, so it is read again. The allowance keeps that linear.
        let mut may_reread = 4 * text.len();
        while let Some(found) = regex.captures_at(text, next) {
            let (whole, value) = (found.get(0)?, found.iter().flatten().last()?);
            next = whole.end();
            if value.as_str() != MASK && (self.is_secret)(value.as_str(), &found) {
                masked.extend([&text[copied..value.start()], MASK]);
                copied = value.end();
            } else if let Some(left) = may_reread.checked_sub(value.len()) {
                (may_reread, next) = (left, value.start().max(whole.start() + 1));
            }
        }
        (copied > 0).then(|| masked + &text[copied..])
    }
}

/// In patterns, `(?:\b|\\[nrt])` starts a word, and `\\?"` is a quote, also inside a JSON string.
static RULES: [Rule; 8] = [
    Rule::new(
        &["private key"],
        r"(?x) -----BEGIN[A-Z0-9\x20]*PRIVATE\x20KEY[A-Z\x20]*-----
        (?: (?:\s|\\+[nr])* (?: (?:Proc-Type|DEK-Info|Version|Comment):[\w\x20,.-]* | [A-Za-z0-9+/=]{16,} ) )+
        (?: (?:[\sA-Za-z0-9+/=]|\\+[nr])* -----END[A-Z0-9\x20]*----- | (?:\r?\n|\\+n) [A-Za-z0-9+/=]+ $ )?",
        |_, _| true,
    ),
    Rule::new(
        &[
            "sk-",
            "aiza",
            "ya29.",
            "gocspx-",
            "akia",
            "asia",
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "glpat-",
            "glrt-",
            "gldt-",
            "xox",
            "xapp-",
            "hooks.slack",
            "k_live_",
            "k_test_",
            "whsec_",
            "hf_",
            "npm_",
            "eyj",
        ],
        r"(?x) (?:\b|\\[nrt]|_) (
            (?: sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8} | sk-[A-Za-z0-9]{20}
              | AIza[\w-]{30} | ya29\.[\w.-]{20,}\w | GOCSPX-[\w-]{20} | A[KS]IA[A-Z0-9]{16}
              | gh[pousr]_[A-Za-z0-9]{20} | github_pat_\w{20} | gl(?:pat|rt|dt)-[\w.-]{18,}\w
              | (?:xox[a-z]|xapp)-\d[\w-]{8} | hooks\.slack\.com/services/[\w/]{20,}
              | (?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10} | (?:hf|npm)_[A-Za-z0-9]{30}
              | eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]+)*
            ) [\w-]* )",
        |_, _| true,
    ),
    Rule::new(&["://"], r#"://[^\s:/@"']*:([^\s/"']+)@"#, |value, _| !is_stand_in(value)),
    Rule::new(
        &["bearer", "authorization"],
        r#"(?xi) (?: (?<header>authorization)\\?["']?\x20*[:=,]\x20*\\?["']?(?:bearer|basic|token) | \bbearer )
        \x20+ ([\w.~+/-]*[\w~+/-]=*)"#,
        |value, found| {
            !is_stand_in(value)
                && (looks_made_up(value) || found.name("header").is_some() && value.len() >= 8 && !is_word(value))
        },
    ),
    Rule::new(
        &["cookie"],
        r#"(?xi) cookie\\?["']?\x20*:\x20*\\?["']?
        ( [\w.-]+=(?:"[^\s";]+"|[^\s;"'\\]+) (?:;\x20*[\w.-]+=(?:"[^\s";]+"|[^\s;"'\\]*))* )"#,
        |_, _| true,
    ),
    Rule::new(
        &["pass", "pwd", "secret", "token", "key", "credential"],
        r#"(?xi) (?<flag>--[\w-]*?)?
        (?: (?<password> pass(?:word|wd|phrase) | _pass | pwd )
          | secret(?:_key_base)? | token | credentials?
          | (?:api|access|account|auth|encryption|license|master|private|secret|signing)[\x20_-]?key
          | (?<key> [_?&-]key ) )
        (?: \\?["'`]?\]? (?<sign> [\x20\t]*(?::\x20*&?(?:str|string)\x20*=|:=|=>|[:=])[\x20\t]* )
          | (?<verb> (?:\x20for(?:\x20[\w-]+){1,3})? \x20(?:is|was)(?:\x20now)?:?\x20+ )
          | \x20+ (?<next_word>\b) )
        (?: "(?<double>(?:[^"\\\n]|\\.)*)" | \\"(?<escaped>[^"\\\n]*)\\" | '(?<single>[^'\n]*)'
          | ["'`]? (?<bare> \[secret\] | [^\s"'`\\,;&=:)}\]] (?:[^\s"'`\\,;&]* [^\s"'`\\,;&.)}\]])? ) )"#,
        is_assigned_secret,
    ),
    // A plain word is a password only on a line of its own, as in YAML.
    Rule::new(&["password"], r"(?m)^[ \t-]*\w*(?:password|PASSWORD): +([A-Za-z]{4,})\r?$", |value, _| {
        const NOT_PASSWORDS: [&str; 8] =
            ["string", "bytes", "text", "required", "optional", "missing", "invalid", "expired"];
        !is_stand_in(value) && is_word(value) && !NOT_PASSWORDS.contains(&value)
    }),
    Rule::new(&["curl"], r#"\bcurl\s(?:[^\n]{0,200}?\s)?(?:-u|--user)[ =]["']?[\w.@-]+:([^\s"']+)"#, |value, _| {
        !is_stand_in(value)
    }),
];

/// Whether what follows a secret-sounding name is the secret itself, rather than code or the rest of a sentence.
fn is_assigned_secret(value: &str, found: &Captures<'_>) -> bool {
    let has = |group| found.name(group).is_some();
    if is_stand_in(value) || has("bare") && is_code(value) {
        return false;
    }
    if has("key") {
        return !has("next_word") && value.len() >= 20 && looks_made_up(value) && !value.contains([':', ' ', '.']);
    }
    if has("next_word") {
        return has("flag") && !is_word(value);
    }
    if !has("bare") {
        return has("password") || value.len() >= 6 && !value.contains(' ');
    }
    if value.bytes().all(|byte| byte.is_ascii_digit()) {
        return value.len() >= if has("password") { 4 } else { 8 };
    }
    // Shells and query strings put nothing around the sign, and programs mostly do.
    let is_tight = found.name("sign").is_some_and(|sign| sign.as_str() == "=");
    looks_made_up(value) || is_tight && value.len() >= 4 && !names_a_secret(value)
}

/// Whether the value says where a secret is, or that there is none.
fn is_stand_in(value: &str) -> bool {
    const BLANKS: [&str; 9] = ["none", "null", "nil", "true", "false", "undefined", "password", "token", "secret"];
    let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start)) && value.len() < 200;
    !value.contains(char::is_alphanumeric)
        || value.starts_with(['<', '{', '[', '%'])
        || value
            .strip_prefix('$')
            .is_some_and(|name| name.starts_with(['{', '(']) || is_variable(name) || is_word(name))
        || is_path && !value.contains(['+', '=']) && value.split('/').nth(1).is_some_and(|top| !looks_made_up(top))
        || value.contains("://")
        || value.contains('_') && is_variable(value) && value.starts_with(char::is_alphabetic)
        || BLANKS.iter().any(|blank| value.eq_ignore_ascii_case(blank))
}

/// Whether the value starts as a call, an index, a generic type or a path to a field does.
fn is_code(value: &str) -> bool {
    let name_ends = value.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(value.len());
    let (name, rest) = value.split_at(name_ends);
    !looks_made_up(name)
        && (rest.starts_with(['(', '<', '[']) || ["::", "->", "!("].iter().any(|s| rest.starts_with(s)))
        || is_word(name) && rest.strip_prefix('.').is_some_and(|field| field.len() < 60 && !looks_made_up(field))
}

fn names_a_secret(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    ["password", "secret", "token", "key"].iter().any(|word| value == *word || value.ends_with(&format!("_{word}")))
}

fn is_word(value: &str) -> bool {
    value.len() < 24 && value.chars().all(|c| c.is_alphabetic() && !c.is_uppercase() || c == '_' || c == '-')
}

/// Whether the value mixes kinds of characters as no word, name or technical term does.
fn looks_made_up(value: &str) -> bool {
    const TERMS: [&str; 11] =
        ["base64", "sha1", "sha2", "sha-", "sha512", "argon2", "pbkdf2", "oauth2", "hs256", "rs256", "uint"];
    let lowercase = value.to_ascii_lowercase();
    let is_term = value.len() < 20 && (TERMS.iter().any(|term| lowercase.starts_with(term)) || value.ends_with("-bit"));
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
    let is_mixed =
        value.trim_end_matches(['!', '?', '*']).contains(|c: char| c.is_ascii_digit() || "!@#$%^*+".contains(c))
            || value.len() >= 16 && capitals * 3 >= value.len() && capitals < value.len() && !value.contains('_');
    value.len() >= 6 && is_mixed && !is_term && value.contains(|c: char| c.is_ascii_alphabetic())
}
