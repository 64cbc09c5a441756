//! Commands here are only judged, never run.

use grump_core::{AllowAll, ApprovalRequest, Approver, Decision, Effect, Preview, Tool, ToolContext};
use grump_tools::{Policy, RuleError, Shell, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Project, RUNTIME, assert_refused};

fn request(command: &str) -> ApprovalRequest {
    ApprovalRequest::new("run_command", json!({"command": command}), Preview::Command(command.into()))
}

fn prepare(shell: &Shell, args: &Value) -> Result<Preview, String> {
    RUNTIME.block_on(shell.prepare(args, &ToolContext::default())).map_err(|error| error.to_string())
}

fn policy() -> Policy {
    let allowed = "git status,git diff,git log,git show,git branch,git commit,git grep,cargo test,echo,cat,ls,grep,find,\
        sed,sort,rg,awk,tee,uniq,wc,cd,xargs,printf";
    let policy = allowed.split(',').try_fold(Policy::new(), Policy::allow_command).unwrap();
    policy.deny_command("rm").unwrap().deny_command("git push").unwrap()
}

/// Cases are set apart by `¦` or a line's end, and `⏎` is a newline within one.
fn cases(table: &str) -> Vec<String> {
    table.split(['¦', '\n']).map(|case| case.trim_matches(' ').replace('⏎', "\n")).collect()
}

#[track_caller]
fn check(policy: &Policy, expected: &str, table: &str) {
    let judged = cases(table).into_iter().map(|case| (format!("{:?}", policy.verdict(&request(&case))), case));
    let wrong: Vec<_> = judged.filter(|(verdict, _)| !verdict.starts_with(expected)).collect();
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}

const COMPOUNDS: &str = r#"ls && @ ¦ ls || @ ¦ ls; @ ¦ ls | @ ¦ ls |& @ ¦ ls & @ ¦ ls⏎@ ¦ @; ls ¦ echo $(@) ¦ echo `@`
    echo "a $(@)" ¦ echo "`@`" ¦ cat <(@) ¦ ls > >(@) ¦ (@) ¦ { @; } ¦ ! @ ¦ A=1 @ ¦ CI=$(@) ls ¦ env @ ¦ env -u A B=1 @
    sh -c '@' ¦ bash -lc "ls; @" ¦ sudo -u me @ ¦ timeout -s 9 5 @ ¦ nohup @ ¦ command @ ¦ exec @ ¦ time @ ¦ eval '@'
    ls | xargs -n 1 @ ¦ find . -exec @ \; ¦ env -S '@' ¦ if ls; then @; fi ¦ while ls; do @; done ¦ ls() { @; }; ls
    for a in b; do @; done ¦ case a in a) @;; esac ¦ echo ${a:-$(@)} ¦ echo $((1 + $(@))) ¦ cat <<< "$(@)" ¦ ls # c⏎@
    cat <<E⏎$(@)⏎E ¦ cat <<E⏎`@`⏎E ¦ cat <<'E' | @⏎a⏎E ¦ cat <<'E' && @⏎a⏎E ¦ cat <<'E'⏎a⏎E⏎@ ¦ sh <<'E'⏎@⏎E
    echo '@' | sh ¦ ls⏎\@ ¦ echo a#b; @ ¦ echo \ #; @ ¦ echo `echo \`@\`` ¦ echo `ls` `@` ¦ @; " ¦ ls \\⏎@ ¦ >/dev/null @"#;

const HARMLESS: &str = r#"git status && git diff ¦ grep 'a|b' f 2>&1 ¦ grep "a;b && c" f | wc -l ¦ git   status -s ¦ ls;
    cat <<'E'⏎`touch x`⏎$(rm y)⏎E ¦ cat <<"E" | wc -l⏎a; b⏎E⏎ls ¦ git commit -m "$(cat <<'EOF'⏎Fix `a`⏎⏎rm b⏎EOF⏎)"
    echo 'rm -rf x' ¦ echo "\$(touch x)" ¦ echo a\;b ¦ ls # rm x ¦ ls >/dev/null 2>&1 ¦ ls &>/dev/null ¦ echo a >&2
    (cd src && ls) ¦ { ls; ls; } ¦ echo $(git status) ¦ echo "$?" ¦ wc -l < f ¦ RUST_BACKTRACE=1 cargo test ¦ ls *.rs
    timeout 60 cargo test ¦ sh -c 'git status' ¦ "git" 'status' ¦ git log main..HEAD~2 --oneline ¦ git branch -avv
    git commit -m push ¦ sed -n 1,5p f ¦ sed -e 's/a/b/g' f ¦ sort -rn f ¦ find . -name '*.rs' -executable ¦ ls é
    awk -F, '{print $1}' f ¦ rg --pretty a ¦ grep "a$" f ¦ cat src/*.rs ¦ git branch --list 'a*' ¦ ls &&⏎ls"#;

#[test]
fn every_part_of_a_compound_is_judged() {
    check(&policy(), "Ask", &COMPOUNDS.replace('@', "touch x"));
    check(&policy(), "Deny", &COMPOUNDS.replace('@', "rm x"));
    check(&policy(), "Deny", &COMPOUNDS.replace('@', "git push"));
}

#[test]
fn harmless_commands_do_not_ask() {
    check(&policy(), "Allow", HARMLESS);
}

#[test]
fn a_reading_program_that_would_write_or_run_something_asks() {
    let table = r#"echo a > f ¦ echo a >> f ¦ echo a &> f ¦ echo a >| f ¦ echo a >& f ¦ ls 2>f ¦ >f ls ¦ (ls) > f ¦ cat <> f
        cat <<'E' > f⏎a⏎E ¦ find . -delete ¦ find . '-del'ete ¦ find . -fprint f ¦ find . >/dev/null -delete ¦ sed -i s/a/b/ f
        sed -ni p f ¦ sed --in-pl p f ¦ sed 'w f' ¦ sed s/a/b/e f ¦ sed -n -e p -e 1wf ¦ sed 's/a/b/gw f' ¦ sed -f s f
        sort -o f ¦ sort -rof ¦ sort --out=f ¦ git diff --output=f ¦ git log --outp f ¦ git branch -D b ¦ git branch -vd b
        git branch b ¦ git -c a=b status ¦ git grep -Ovi a ¦ rg --pre=sh a ¦ awk 'BEGIN{system("x")}' ¦ awk '{print > "f"}'
        ls | tee f ¦ uniq a b ¦ printf -v PATH a ¦ find . $A ¦ sort $(echo -o) f ¦ sort * ¦ sort {-o,f} ¦ ls | xargs sort
        PATH=. ls ¦ LD_PRELOAD=a ls ¦ GIT_PAGER=a git log ¦ env PATH=. ls ¦ PATH=.; ls ¦ export PATH=.; ls ¦ ./ls ¦ git statusx"#;
    check(&policy(), "Ask", table);
}

#[test]
fn a_rule_may_name_the_flag() {
    let policy = policy().allow_command("sed -i").unwrap().allow_command("git branch -D").unwrap();
    check(&policy, "Allow", "sed -i s/a/b/ f ¦ git branch -D b");
    check(&policy, "Ask", "sed -i 'e ls' f ¦ git branch -M b");
}

#[test]
fn protected_and_outside_paths_ask() {
    let table = "cat .env ¦ cat .e'n'v ¦ cat .en? ¦ cat < .env ¦ git show HEAD:.env ¦ grep -f.env a ¦ cat .git/config
        cat /etc/passwd ¦ cat ~/a ¦ cat a/../../b ¦ grep --file=/a b ¦ grep -f/a b ¦ cd ¦ cd - ¦ cd .. ¦ cat $HOME/a";
    check(&policy(), "Ask", table);
    check(&Policy::new().allow_tool("run_command").unwrap(), "Ask", table);
}

#[test]
fn a_pattern_or_message_is_not_taken_for_a_path() {
    let table = r#"grep -n "/api" f ¦ grep -rn -A 3 process.env src --include=a.js ¦ rg '../a' ¦ git grep -n /api ¦ echo /a
        sed -n '/^fn/,/^}/p' f ¦ awk '/a/ {print $1}' f ¦ git commit -m '/api: see https://example.com' ¦ echo $HOME"#;
    check(&policy(), "Allow", table);
    let table =
        "grep a /b ¦ grep /b -e a ¦ grep -ea /b ¦ grep -f /b a ¦ grep /b --regexp=a ¦ rg --files /b ¦ grep -- -n /b
        grep -A 3 4 .env ¦ grep 3 .env ¦ sed -n p /b ¦ sed /p/p -e p ¦ awk 1 .env ¦ git commit -m a .env ¦ echo /b/*.a
        git commit -F /b ¦ git grep a .env";
    check(&policy(), "Ask", table);
}

#[cfg(unix)]
#[test]
fn an_absolute_path_inside_the_workspace_does_not_ask() {
    let project = Project::new();
    let (policy, root) = (policy().within(&project.workspace), project.workspace.root().to_str().unwrap());
    check(&policy, "Allow", &"cat @/a ¦ cd @ && git status ¦ wc -l < @/a ¦ ls @/src/*.rs".replace('@', root));
    check(&policy, "Ask", &"cat @2/a ¦ cat @/../a ¦ cat @/.env ¦ echo a > @/a ¦ ls /".replace('@', root));
}

#[test]
fn a_command_that_names_what_the_workspace_protects_is_protected() {
    let project = Project::new();
    let shell = Shell::new(&project.workspace.clone().protect("data/own"));
    let is_protected = |command: &String| shell.effect(&json!({"command": command})).is_protected();
    let named = "cat data/own/a ¦ ls ./data//own ¦ cd data && cat own/a ¦ wc < data/own/a ¦ sh -c 'cat @/data/own/a'";
    assert!(cases(&named.replace('@', project.workspace.root().to_str().unwrap())).iter().all(is_protected));
    assert!(!cases("ls data ¦ cat data/owner ¦ cat own/a ¦ grep data/own f").iter().any(is_protected));
}

#[tokio::test]
async fn a_refusal_says_why_the_rules_did_not_allow_the_command() {
    let decision = policy().otherwise(Decision::deny("no")).review(&request("ls > f")).await;
    assert_eq!(decision, Decision::deny("no (it needed approval because it writes to `f`)"));
}

#[test]
fn what_bash_might_read_otherwise_asks() {
    let table =
        "l\\⏎s ¦ ls \\⏎-l ¦ ls\rls ¦ ls\0 ¦ echo $'a' ¦ cat <<E⏎a⏎E ¦ echo $((a)) ¦ ((a)) ¦ echo ${a@P} ¦ echo $[a] ¦ 
        echo 'a ¦ ls && ¦ $A ¦ ls\u{a0}-l ¦ cat <<'E'⏎a⏎ E⏎ls ¦ cat <<'E'⏎a ¦ ls {\u{10ffff}..1}";
    check(&policy(), "Ask", table);
}

#[test]
fn a_deny_rule_sees_through_spelling() {
    let table = r#"/bin/rm x ¦ \rm x ¦ "rm" x ¦ r''m x ¦ RM x ¦ r\⏎m x ¦ $'rm' x ¦ A=rm; $A x ¦ {rm,x} ¦ git -C x push
        git -c a=b --no-pager push ¦ git >/dev/null push ¦ A=push; git $A"#;
    check(&policy(), "Deny", table);
    check(&Policy::new().deny_command("rm -rf").unwrap(), "Deny", "rm -fr a ¦ rm a -r -f");
}

#[tokio::test]
async fn commands_past_the_limits_ask_and_still_meet_deny_rules() {
    let nested = format!("{}ls{}", "echo $(".repeat(5000), ")".repeat(5000));
    let documents = (1000..1030).map(|length| format!("cat <<{}\n", "E".repeat(length)));
    let huge =
        [nested, "ls;".repeat(30_000) + "ls", "env ".repeat(50) + "ls", "(".repeat(5000), "cat <<a ".repeat(500)];
    for command in huge.into_iter().chain(documents) {
        assert!(matches!(policy().verdict(&request(&command)), Verdict::Ask(_)));
        let decision = policy().otherwise(AllowAll).review(&request(&format!("{command}\nrm x"))).await;
        assert_eq!(decision, Decision::deny("a rule forbids `rm`"));
    }
}

#[test]
fn text_that_is_parsed_again_at_each_level_has_one_budget() {
    let project = Project::new();
    let (shell, policy) = (Shell::new(&project.workspace), policy().allow_tool("run_command").unwrap());
    for runner in ["eval", "sh -c", "watch", "env -S", "xargs sh -c", "find . -exec sh -c", "bash <<<"] {
        let command = format!("{}ls{}", format!("{runner} \"$(").repeat(30), ")\"".repeat(30));
        let verdict = policy.verdict(&request(&command));
        assert!(matches!(&verdict, Verdict::Ask(reason) if reason.contains("10 times")), "{runner}: {verdict:?}");
        assert!(matches!(policy.verdict(&request(&format!("{command}; sh -c 'rm x'"))), Verdict::Deny(_)));
        let args = json!({"command": format!("{command}; sh -c 'git reset --hard'")});
        assert_refused(prepare(&shell, &args), "destructive");
    }
    for depth in [10, 32] {
        let spent = format!("{}ls{}", "eval \"$(".repeat(depth), ")\"".repeat(depth));
        let hidden = |inner| json!({"command": format!("{spent}; sh -c 'sh -c \"{inner}; echo done\"'")});
        assert_refused(prepare(&shell, &hidden("git reset --hard")), "destructive");
        assert!(shell.effect(&hidden("cat .env")).is_protected());
    }
    let nested = (0..8).fold("ls".to_owned(), |inner, _| format!("sh -c {inner:?}"));
    assert_eq!(policy.verdict(&request(&nested)), Verdict::Allow);
    assert_eq!(policy.verdict(&request(&format!("sh -c 'echo {}'", "a".repeat(60_000)))), Verdict::Allow);
}

#[test]
fn folders_that_are_too_costly_to_follow_count_as_protected() {
    let project = Project::new();
    let shell = Shell::new(&project.workspace);
    let is_protected = |command: String| shell.effect(&json!({"command": command})).is_protected();
    let enter = format!("cd {}; ", format!("{}/", "a".repeat(199)).repeat(15));
    assert!(!is_protected(format!("{enter}ls b")));
    assert!(is_protected(format!("{enter}{enter}ls b")));
    assert!(is_protected(format!("{enter}ls {}", "b ".repeat(5000))));
    let args = json!({"command": format!("{}cd /; rm -rf usr", enter.repeat(20))});
    assert_refused(prepare(&shell, &args), "destructive");
    assert_refused(
        prepare(&shell, &json!({"command": format!("cd {}; cd ..; rm -rf *", "a".repeat(4100))})),
        "destructive",
    );
    assert!(is_protected(format!("cat .env # {}", "a".repeat(70_000))));
}

#[tokio::test]
async fn the_strictest_rule_wins_and_the_rest_is_handed_on() {
    let mut edit = ApprovalRequest::new("edit_file", json!({}), Preview::None);
    let edits = Policy::new().allow_tool("edit_file").unwrap().otherwise(Decision::Defer);
    assert_eq!(edits.review(&edit).await, Decision::Allow);
    assert_eq!(edits.clone().ask_tool("edit_file").unwrap().review(&edit).await, Decision::Defer);
    assert!(matches!(edits.clone().deny_tool("edit_file").unwrap().review(&edit).await, Decision::Deny(_)));
    assert!(matches!(Policy::new().review(&edit).await, Decision::Deny(_)));
    edit.effect = Effect::ProtectedWrite;
    assert_eq!(edits.review(&edit).await, Decision::Defer);
    check(&policy().ask_command("git").unwrap(), "Ask", "git status");
}

#[test]
fn a_malformed_rule_is_an_error() {
    assert_eq!(Policy::new().allow_command(" ").unwrap_err(), RuleError::Empty);
    for rule in cases("git * ¦ a && b ¦ a⏎b ¦ 'a' ¦ $A ¦ A=1 ls") {
        assert!(matches!(Policy::new().deny_command(&rule), Err(RuleError::NotPlainWords { .. })), "{rule}");
    }
    assert!(matches!(Policy::new().allow_tool("git status"), Err(RuleError::ToolName { .. })));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn an_added_command_is_never_allowed(
        base in prop::sample::select(cases(HARMLESS)),
        compound in prop::sample::select(cases(COMPOUNDS)),
        noise in prop::collection::vec((any::<prop::sample::Index>(), "[ \n\r\t'\"`$(){}<>|&;#\\\\=*é-]{1,2}"), 0..4),
    ) {
        let mut mutated: Vec<_> = base.chars().map(String::from).collect();
        for (at, text) in noise {
            mutated.insert(at.index(mutated.len()), text);
        }
        let (mutated, added) = (mutated.concat(), compound.replace('@', "touch x"));
        // Noise before the added command could quote it, unless what comes before is complete.
        let is_complete = policy().verdict(&request(&mutated)) == Verdict::Allow;
        prop_assert_ne!(policy().verdict(&request(&format!("{added}\n{mutated}"))), Verdict::Allow);
        prop_assert!(!is_complete || policy().verdict(&request(&format!("{mutated}\n{added}"))) != Verdict::Allow, "allowed");
    }
}

/// The one test that runs anything: `echo`, in an empty folder with no programs. `zzz` stands for an unlisted command.
#[cfg(target_os = "linux")]
#[test]
fn bash_runs_nothing_unlisted_in_what_was_allowed() {
    use proptest::strategy::ValueTree;

    let bases = cases(
        r#"echo 'zzz' "zzz" ¦ echo "\$(zzz)" zzz ¦ echo a # zzz ¦ echo <<'E'⏎zzz⏎E⏎echo zzz ¦ echo "$(echo zzz) $a" zzz
        echo `echo zzz` zzz ¦ { echo zzz; } 2>&1 | echo zzz ¦ echo "$(cat <<'E'⏎zzz⏎E⏎)" zzz ¦ CI=zzz echo \; zzz"#,
    );
    let noise = prop::collection::vec((any::<prop::sample::Index>(), "[ \n'\"`$(){}<>|&;#\\\\=E]{1,2}"), 1..4);
    let (strategy, mut runner) =
        ((prop::sample::select(bases), noise), proptest::test_runner::TestRunner::deterministic());
    let (policy, folder) = (Policy::new().allow_command("echo").unwrap(), tempfile::tempdir().unwrap());
    let mut outputs = Vec::new();
    for _ in 0..600 {
        let (mut command, noise) = strategy.new_tree(&mut runner).unwrap().current();
        noise.iter().for_each(|(at, text)| command.insert_str(at.index(command.len()), text));
        if policy.verdict(&request(&command)) == Verdict::Allow {
            let mut bash = std::process::Command::new("/bin/bash");
            bash.args(["--norc", "-c", &format!("cat() {{ :; }}\n{command}")]).env_clear().env("PATH", folder.path());
            outputs.push((command, String::from_utf8(bash.current_dir(&folder).output().unwrap().stderr).unwrap()));
        }
    }
    assert!(outputs.len() > 50);
    outputs.retain(|(_, stderr)| stderr.contains("command not found"));
    assert_eq!(outputs, []);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
