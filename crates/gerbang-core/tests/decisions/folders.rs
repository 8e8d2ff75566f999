use std::path::Path;

use gerbang_core::flow::{Grounds, Place};

fn check(place: Place, paths: &str) {
    let grounds = Grounds {
        folders: vec!["/p".into(), "/home/.notes".into()],
        own_files: vec!["/p/ops/guard.toml".into(), "/data/gerbang".into()],
    };
    for path in paths.split(' ') {
        assert_eq!(grounds.place(Path::new(path)), place, "{path}");
    }
}

#[test]
fn a_folder_covers_the_ordinary_files_under_it() {
    check(Place::Covered, "/p /p/a /p/src/naïve.rs /p/.gitignore /p/ops/guard.toml.txt /p/git /home/.notes/a");
    check(Place::Elsewhere, "/ /p2/a /P/a /home/a");
}

#[test]
fn it_covers_nothing_that_runs_by_itself_or_instructs_a_client() {
    check(Place::Elsewhere, "/p/.git /p/a/.GIT/config /p/a.git/config /p/a/HEAD /p/.g\u{200c}it /p/\u{200c}.git");
    check(Place::Elsewhere, "/p/.envrc /p/.github/workflows/ci.yml /p/Jenkinsfile /p/venv/site-packages/a.pth");
    check(Place::Elsewhere, "/p/.vscode/tasks.json /p/a.code-workspace /p/.mcp.json /p/a/CLAUDE.md /p/AGENTſ.md");
    check(Place::Elsewhere, "/p/gerbang.toml /p/.gitignore/../.git /home/.notes/.envrc");
}

#[test]
fn gerbangs_own_files_are_known_in_any_case_and_their_folder_is_not_covered() {
    check(Place::Own, "/p/ops/guard.toml /p/OPS/Guard.TOML /p/opſ/guard.toml /data/gerbang /data/gerbang/trusted");
    check(Place::Elsewhere, "/p/ops /data");
}
