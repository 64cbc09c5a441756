use std::{env, fs};

use super::{needs, run, shell};
use crate::shell::{host, hosted_shell};
use crate::support::{Project, assert_refused};

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn package_managers_get_caches_of_their_own_and_lose_the_users() {
    if let Some(shell) = hosted_shell() {
        let shell = shell.temp_folder(env::var_os("HOSTED_IN").unwrap());
        let shell = shell.cache_folder(env::home_dir().unwrap().join("caches"));
        let fill = "set -eu; for cache in $npm_config_cache $PIP_CACHE_DIR $UV_CACHE_DIR $GOCACHE $GOMODCACHE; \
            do mkdir -p $cache; touch $cache/a; done; touch ran";
        run(&shell, fill).unwrap();
        for path in [".npm/_cacache/a", "caches/other"] {
            assert_refused(run(&shell, &format!("touch ~/{path}")), "The sandbox blocks");
        }
        return;
    }
    let project = Project::new();
    let (shell, home) = (shell(&project), project.outer.path());
    needs(shell.sandbox_status().confines_writes(), &shell);
    fs::create_dir_all(home.join(".npm/_cacache")).unwrap();
    let mut host = host("sandbox::caches::package_managers_get_caches_of_their_own_and_lose_the_users", &project);
    let output = host.env("HOME", home).env_remove("npm_config_cache").output().unwrap();
    assert!(output.status.success() && project.path("ran").exists(), "{output:?}");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn each_project_has_its_own_cache() {
    let (first, second) = (Project::new(), Project::new());
    let parent = first.outer.path().join("caches");
    let cache_of = |project| run(&shell(project).cache_folder(&parent), "echo $GOCACHE").unwrap();
    needs(shell(&first).sandbox_status().confines_writes(), &shell(&first));
    assert_eq!(cache_of(&first), cache_of(&first));
    assert_ne!(cache_of(&first), cache_of(&second));
}
