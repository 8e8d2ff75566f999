use super::Access::{Hidden, Read, Scratch, Write};
use super::*;
use crate::files::arguments;

fn paths(paths: &str) -> Vec<PathBuf> {
    paths.split_whitespace().map(PathBuf::from).collect()
}

fn found(text: &str, shape: Shape) -> Vec<Found> {
    paths(text).into_iter().map(|path| Found { path, shape }).collect()
}

fn machine() -> Facts {
    Facts {
        system: paths("/usr /usr/bin /etc/passwd"),
        temporary: paths("/tmp"),
        home: Some("/home/a".into()),
        stage: "/opt/gerbang".into(),
        cwd: "/home/a/p".into(),
        ..Facts::default()
    }
}

fn assert_view(plan: &Plan, expected: &[(&str, Option<Access>)]) {
    for (path, access) in expected {
        assert_eq!(plan.view.access(path.as_ref()), *access, "{path}");
    }
}

#[test]
fn with_no_grant_there_is_only_the_system_and_the_interpreter() {
    let own = found("/home/a/.local/share/gerbang", Shape::Folder);
    let plan = plan(Facts { tools: paths("/home/a/.nvm/v24/bin /usr/bin/env"), own, ..machine() }).unwrap();
    let mounts: Vec<_> = plan.view.mounts.keys().cloned().collect();
    assert_eq!(mounts, paths("/etc/passwd /home/a /home/a/.nvm/v24/bin /tmp /usr"));
    assert_view(&plan, &[("/home/a/.ssh", Some(Scratch)), ("/etc/shadow", None), ("/home/b", None), ("/run", None)]);
    assert_eq!(Vec::from_iter(plan.trail.folders), paths("/home/a/p"));
}

#[test]
fn the_nearest_rule_holds_and_of_two_for_one_path_the_stricter() {
    let facts = Facts {
        write: paths("/p /p/.cache /p/both /p/secret/out /p/gone"),
        read: paths("/p/both"),
        hide: found("/p/secret /p/gone", Shape::Folder),
        sealed: paths("/p/.git /p/.cache /p/secret/.envrc /elsewhere"),
        tools: paths("/p/secret/bin"),
        ..machine()
    };
    let hidden = Some(Hidden(Shape::Folder));
    assert_view(
        &plan(facts).unwrap(),
        &[
            ("/p/a", Some(Write)),
            ("/p/.git/config", Some(Read)),
            ("/p/.cache/a", Some(Write)),
            ("/p/both", Some(Read)),
            ("/p/gone", hidden),
            ("/p/secret/.envrc", hidden),
            ("/p/secret/bin", hidden),
            ("/p/secret/out", Some(Write)),
            ("/elsewhere", None),
        ],
    );
}

#[test]
fn a_granted_home_keeps_its_dotfiles_and_the_private_home_moves() {
    let private = found("/home/a/.ssh /home/a/.pyenv /home/a/.notes", Shape::Folder);
    let (read, tools) = (paths("/home /home/a/.notes"), paths("/home/a/.pyenv/versions"));
    let plan = plan(Facts { read, private, tools, ..machine() }).unwrap();
    assert_eq!(plan.home, Path::new(SPARE_HOME));
    let hidden = Some(Hidden(Shape::Folder));
    assert_view(
        &plan,
        &[("/home/a/.ssh/id", hidden), ("/home/a/.pyenv/versions", Some(Read)), ("/home/a/.notes", Some(Read))],
    );
}

#[test]
fn the_folders_above_a_guarded_file_are_pinned_under_the_grant() {
    let own = [found("/p/a/b/store", Shape::File), found("/p/a/b/later", Shape::Missing)].concat();
    let plan = plan(Facts { write: paths("/p"), own, ..machine() }).unwrap();
    assert_eq!(plan.guarded, paths("/p/a/b/store /p/a/b/later"));
    let line = arguments(&plan, 1).join(" ".as_ref()).into_string().unwrap();
    let expected = "--bind /p /p --tmpfs /p/a/b --tmpfs /p/a --bind /p /p --ro-bind /dev/null /p/a/b/store";
    assert!(line.contains(expected), "{line}");
}

#[test]
fn what_cannot_be_confined_is_refused() {
    let link = || Trail { links: [("/p/data".into(), "/srv".into())].into(), ..Trail::default() };
    let many = (0..=MOST_MOUNTS).map(|number| format!("/p/.{number}").into()).collect();
    for (facts, fault) in [
        (Facts { read: paths("/"), ..machine() }, "holds everything"),
        (Facts { write: paths("/proc/sys"), ..machine() }, "has its own"),
        (Facts { read: paths("/data/key"), own: found("/data", Shape::Folder), ..machine() }, "Gerbang's own"),
        (Facts { write: paths("/p"), read: paths("/srv"), named: link(), ..machine() }, "is a link"),
        (Facts { write: paths("/p"), sealed: many, ..machine() }, "narrower"),
    ] {
        let error = plan(facts).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    assert!(plan(Facts { read: paths("/p /srv"), named: link(), ..machine() }).is_ok());
}
