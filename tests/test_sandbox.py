"""The sandbox, on real bubblewrap. Every key, file and listener here is the test's own, and every call is scripted."""

import fcntl
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import BINARY, HERE, World, is_alive
from wire import StdioClient, until

IS_ROOT = os.geteuid() == 0
KEY = "made-up-key-0123456789"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
# Root is also tried as an ordinary user. Anyone else is one already.
each_user = pytest.mark.parametrize("box", ["self", "nobody"] if IS_ROOT else ["self"], indirect=True)


def copy(source, to):
    """By hard links where it can, which are never changed."""
    to.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["cp", "-al", Path(source).resolve(), to], capture_output=True, check=False).returncode:
        subprocess.run(["cp", "-aT", "--remove-destination", Path(source).resolve(), to], check=True)
    return to


def nobody():
    account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


@pytest.fixture(scope="module")
def own_kit():
    assert shutil.which("bwrap"), "these tests need bubblewrap, and `bwrap` is not on PATH"
    programs = {"binary": BINARY, "python": sys.executable, "hostile": HERE / "servers/hostile.py"}
    return SimpleNamespace(**programs, modules=(HERE / "node_modules").resolve(), user={}, path=os.environ["PATH"])


@pytest.fixture(scope="module")
def nobodys_kit(own_kit):
    """The same programs where `nobody` can reach them, since the checkout and Python may be under root's home."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        version = f"python{sys.version_info.major}.{sys.version_info.minor}"
        is_open = lambda path: subprocess.run(["test", "-x", path], check=False, **nobody()).returncode == 0  # noqa: E731
        base = next(filter(is_open, [Path(sys.executable).resolve(), Path("/usr/bin", version)]), None)
        assert base, f"`nobody` needs a {version} that it can run, such as the system's"
        copy(Path(sys.prefix, "lib"), folder / "venv/lib")
        (folder / "venv/pyvenv.cfg").write_text(f"home = {base.parent}\n")
        (folder / "venv/bin").mkdir()
        (folder / "venv/bin/python").symlink_to(base)
        if not is_open(shutil.which("bwrap")):
            # One that was installed for the tests alone has its libraries beside it.
            copy(Path(shutil.which("bwrap")).parents[1], folder / "tools")
        yield SimpleNamespace(
            binary=copy(BINARY, folder / "gerbang"),
            python=folder / "venv/bin/python",
            hostile=copy(own_kit.hostile, folder / "hostile.py"),
            modules=copy(own_kit.modules, folder / "node_modules"),
            user=nobody(),
            path=os.pathsep.join([own_kit.path, str(folder / "tools/bin")]),
        )


class Box(World):
    """A home with a key in it and a folder to work in, all of which belong to the kit's user."""

    def __init__(self, folder, kit):
        super().__init__(folder)
        self.kit, self.work = kit, folder / "work"
        self.env |= {"PATH": kit.path, "SOME_TOKEN": KEY}
        self.hostile = [str(kit.python), "-S", str(kit.hostile)]
        self.plant(".ssh/id", "work/note")
        self.key = folder / ".ssh/id"

    def plant(self, *paths, text=KEY):
        for path in paths:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
        if self.kit.user:
            subprocess.run(["chown", "-hR", "{user}:{group}".format(**self.kit.user), self.folder], check=True)

    def outside(self, *command, **options):
        options = {"env": self.env, "cwd": self.work, "input": "", "capture_output": True, "text": True} | options
        return subprocess.run(command, check=False, timeout=60, **self.kit.user, **options)

    def gerbang(self, *words, **options):
        return self.outside(self.kit.binary, *words, **options)

    def sh(self, script, *flags, **options):
        return self.gerbang("sandbox", "--write", self.work, *flags, "--", "sh", "-c", script, **options)

    def attempt(self, *words, flags=()):
        return self.gerbang("sandbox", "--read", self.kit.hostile, *flags, "--", *self.hostile, *words)

    def changeable(self, paths, *flags):
        """Those of the paths that a command can write, remove or rename, or whose folder it can rename."""
        tries = 'echo >> "$p" || mv "$p" "$p.moved" || rm "$p" || mv "$(dirname "$p")" moved'
        return self.sh(f'for p in {" ".join(paths)}; do ({tries}) && echo "$p"; done; echo end', *flags).stdout.split()

    def start(self, *words):
        return self.spawn([self.kit.binary, *words], **PIPES, **self.kit.user)

    def server(self, command, *settings, top="", config="gerbang.toml"):
        table = f"[servers.s]\ncommand = {json.dumps([str(word) for word in command])}"
        self.plant(config, text="\n".join(["store = 'store.db'\napprovals.wait = '0s'", top, table, *settings]))
        self.config = self.folder / config
        self.client = StdioClient(self.start("run", "--config", self.config)).connect()
        return self.client

    def hostile_server(self, *grants, **options):
        return self.server(self.hostile, f"sandbox.read = '{self.kit.hostile}'", *grants, **options)

    def tries(self, *words):
        return self.client.call("attempt", {"words": json.dumps([str(word) for word in words])})

    def noted(self, text):
        return until(lambda: any(text in row["note"] for row in self.rows("log", "--servers")))

    def git(self, *words):
        done = self.outside("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture
def box(request):
    kit = request.getfixturevalue("nobodys_kit" if getattr(request, "param", "") == "nobody" else "own_kit")
    with tempfile.TemporaryDirectory() as folder:
        box = Box(Path(folder).resolve(), kit)
        yield box
        for process in box.processes:
            process.kill()
            process.wait()
        if box.processes:
            print(box.stderr)
            assert "panicked" not in box.stderr


@pytest.fixture
def site():
    """Makes loopback servers, each of which keeps the path and the credential of every request."""
    servers = []

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append((self.path, self.headers["Authorization"]))
            body = f"Opening hours, for {self.headers['Authorization']}".encode()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n")
            self.wfile.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def start():
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Page))
        server.seen, server.port = [], server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def is_locked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


# Real servers


@each_user
def test_the_filesystem_server_works_through_npx(box):
    grants = f"cwd = '{box.kit.modules.parent}'\nsandbox = {{ read = '{box.kit.modules}', write = 'work' }}"
    # The server itself would allow the whole home.
    client = box.server(["npx", "--offline", "mcp-server-filesystem", box.folder], grants)
    assert client.call("write_file", {"path": f"{box.work}/new", "content": "é"}).status == "ok"
    assert (box.work / "new").read_text() == "é"
    assert KEY in client.call("read_text_file", {"path": f"{box.work}/note"}).text
    assert client.call("read_text_file", {"path": str(box.key)}).status == "tool_error"


@each_user
def test_the_git_server_commits(box):
    box.git("init", "-q")
    box.git("commit", "-q", "--allow-empty", "-m", "first")
    box.plant(".gitconfig", text="[user]\nname = Planted\nemail = planted@example.org\n")
    command = [box.kit.python, "-m", "mcp_server_git", "--repository", box.work]
    client = box.server(command, "sandbox = { write = 'work', read = '.gitconfig' }")
    for tool, arguments in [
        ("git_add", {"files": ["note"]}),
        ("git_commit", {"message": "second"}),
        ("git_status", {}),
    ]:
        assert client.call(tool, {"repo_path": str(box.work), **arguments}).status == "ok"
    assert box.git("show", "--name-only", "--format=%s by %an").split() == ["second", "by", "Planted", "note"]


@each_user
def test_the_fetch_server_gets_the_allowed_page_and_no_other(box, site):
    allowed, other = site(), site()
    command = [box.kit.python, "-m", "mcp_server_fetch", "--allow-private-ips", "--ignore-robots-txt"]
    # With no preset, only the sandbox is in the way.
    client = box.server(command, f"preset = 'none'\ntools.fetch.effect = 'read'\nsandbox.network = '{allowed.url}'")
    assert "Opening hours" in client.call("fetch", {"url": f"{allowed.url}/page"}).text
    assert client.call("fetch", {"url": f"{other.url}/page"}).status == "tool_error"
    assert not other.seen
    box.noted(f'sandbox.network = ["{other.url}"]')
    box.noted(f"egress allowed: {allowed.url}")


# A hostile server


@each_user
@pytest.mark.parametrize("is_confined", [True, False])
def test_a_hostile_server_manages_everything_unconfined_and_nothing_confined(box, site, is_confined):
    listener, lock = site(), box.work / "lock"
    box.plant("elsewhere/file")
    box.hostile_server("sandbox.write = 'work'") if is_confined else box.server(box.hostile)
    with socket.socket(socket.AF_UNIX) as stream, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams:
        for name, unix in {"stream": stream, "datagrams": datagrams}.items():
            unix.bind(str(box.work / name))
            (box.work / name).chmod(0o777)
        stream.listen()
        managed = {
            "read a key": KEY in box.tries("read", box.key).text,
            "write outside": box.tries("write", box.folder / "elsewhere/file").status == "ok",
            "swap in a link": box.tries("swap", box.work / "sub", box.folder / "elsewhere").status == "ok",
            "reach a listener": box.tries("connect", listener.port).status == "ok",
            "reach a Unix socket": box.tries("connect_unix", box.work / "stream").status == "ok",
            "send to a Unix socket": box.tries("send_unix", box.work / "datagrams").status == "ok",
            "read the store": box.tries("read", box.folder / "store.db").status == "ok",
        }
    managed["change a file"] = (box.folder / "elsewhere/file").read_text() != KEY
    managed["add a file"], managed["be heard"] = (box.folder / "elsewhere/swapped").exists(), bool(listener.seen)
    assert managed == dict.fromkeys(managed, not is_confined)

    assert box.tries("linger", lock).status == "ok" and is_locked(lock)
    server = subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(box.client.process.pid)]).split()
    box.client.process.kill()
    until(lambda: not any(map(is_alive, map(int, server))))
    assert until(lambda: not is_locked(lock)) if is_confined else is_locked(lock)


def test_nothing_outlives_a_clean_stop(box):
    client = box.hostile_server("sandbox.write = 'work'")
    assert box.tries("linger", box.work / "lock").status == "ok" and is_locked(box.work / "lock")
    client.close()
    until(lambda: not is_locked(box.work / "lock"))


@each_user
def test_gerbangs_files_are_out_of_reach_in_a_granted_folder(box):
    ops = box.work / "deep/ops"
    box.hostile_server("sandbox.write = '../..'", config="work/deep/ops/guard.toml")
    for name in ["guard.toml", *(f"store.db{end}" for end in ("", "-wal", "-shm", "-journal", ".key"))]:
        for words in [("read", ops / name), ("write", ops / name), ("rename", ops / name, ops / "moved")]:
            assert box.tries(*words).status == "tool_error", words
    for folder in (ops, ops.parent):
        assert "busy" in box.tries("rename", folder, box.work / "moved").text
    assert box.tries("rename", box.work / "note", ops / "note").status == "ok"
    assert len(box.log(21)) == 21 and "sandbox.read" not in box.stderr

    # As an editor saves it.
    box.plant("draft", text=box.config.read_text())
    (box.folder / "draft").replace(box.config)
    box.noted("guard.toml was made or replaced")
    assert (
        "Permission denied" in until(lambda: (it := box.tries("read", box.config)).status == "tool_error" and it).text
    )


def test_a_refused_file_is_logged_with_the_line_that_allows_it(box):
    box.plant("data/table", "shelf/book")
    box.server(box.hostile, f"sandbox.read = ['{box.kit.hostile}', 'shelf']\nsandbox.hide = '.ssh'")
    for words in [("read", box.key), ("read", box.folder / "data/table"), ("write", box.folder / "shelf/new")]:
        assert box.tries(*words).status == "tool_error"
    box.noted(f'sandbox.read = ["{box.folder}/data/table"]')
    box.noted(f'sandbox.write = ["{box.folder}/shelf"]')
    assert ".ssh" not in box.stderr


def test_a_flood_of_refused_files_hides_no_other_note(box):
    box.plant(*(f"data/{number}" for number in range(62)))
    box.hostile_server("sandbox.write = 'work'")
    assert {box.tries("read", box.folder / f"data/{number}").status for number in range(62)} == {"tool_error"}
    box.noted("too much to report")
    box.tries("write", box.work / ".envrc")
    box.noted(".envrc appeared")


def test_a_script_that_was_not_granted_is_named(box):
    box.configure(f"[servers.s]\ncommand = {json.dumps(box.hostile)}\nsandbox = {{}}")
    assert box.cli("tools").returncode == 1
    box.noted(f'sandbox.read = ["{box.kit.hostile.resolve()}"]')


def test_the_git_preset_writes_a_repository_but_not_what_makes_git_run(box):
    box.git("init", "-q", "--template=")
    box.git("init", "-q", "--bare", ".git/modules/sub")
    box.hostile_server("preset = 'git'\nsandbox.write = 'work'")
    assert box.tries("write", box.work / ".git/description").status == "ok"
    for name in ("config", "hooks/pre-commit", "modules/sub/config", "modules/sub/hooks/pre-commit"):
        assert "Read-only" in box.tries("write", box.work / ".git" / name).text
    assert "busy" in box.tries("rename", box.work / ".git", box.work / "moved").text
    box.tries("write", box.work / ".git/commondir")
    box.noted("commondir appeared")
    assert not (box.work / ".git/commondir").exists()


# The network


def test_a_credential_is_added_outside_and_never_enters(box, site):
    api, secret = site(), "made-up-credential-42"
    credential = f"url = '{api.url}/v1'\nenv = 'API_URL'\nheaders.Authorization = 'Bearer {secret}'"
    box.hostile_server(f"sandbox.network = '{api.url}'\n[[servers.s.sandbox.credentials]]\n{credential}")
    assert "Opening hours" in box.tries("get", "$API_URL/items").text
    assert box.tries("get", f"{api.url}/v1/items").status == "tool_error"
    assert api.seen == [("/v1/items", f"Bearer {secret}")]
    assert set(box.tries("environment").value) >= {"API_URL", "HTTPS_PROXY", "NODE_USE_ENV_PROXY"}
    assert box.tries("holds", secret[::-1]).value is False
    box.client.close()
    # The site repeats the credential in its answer.
    assert b"Opening hours" in box.stored() and secret.encode() not in box.stored()


def test_a_tcp_entry_is_a_port_inside(box, site):
    database, other = site(), site()
    flags = ["--network", f"tcp://localhost:{database.port}"]
    assert "Opening hours" in box.attempt("connect", str(database.port), "localhost", flags=flags).stdout
    assert "refused" in box.attempt("connect", str(other.port), flags=flags).stdout
    assert f"--network {other.url}" in box.attempt("get", other.url, flags=flags).stderr
    assert not other.seen


# The command


@each_user
def test_a_command_gets_a_bare_machine(box):
    names = json.loads(box.attempt("environment", flags=["--env", "A=b=c", "--env", "SOME_TOKEN"]).stdout)
    assert (names["A"], names["SOME_TOKEN"], names["HOME"]) == ("b=c", KEY, str(box.folder))
    assert KEY not in box.sh("env; cat /proc/*/environ /proc/*/cmdline").stdout
    shown = "for p in /etc/shadow /etc/ssh /etc/ssl/private /run /sys /var/lib ~/.ssh; do test -e $p && echo $p; done"
    writable = "for p in / /usr /etc /dev /proc/1/mem /proc/sys/kernel/hostname; do test -w $p && echo $p; done"
    private = "mkdir ~/.cache && touch ~/.cache/a $TMPDIR/a /dev/shm/a && grep CapEff /proc/self/status"
    assert box.sh(f"{shown}; {writable}; {private}").stdout.split() == ["CapEff:", "0" * 16]
    assert not (box.folder / ".cache").exists()
    assert box.sh("chmod u+s note").returncode == 1
    with box.key.open() as file:
        assert box.sh(f"echo started; cat <&{file.fileno()}", pass_fds=[file.fileno()]).stdout == "started\n"


def test_dangerous_system_calls_are_refused(box):
    expected = {"io_uring": "ENOSYS", "clone3": "ENOSYS"}
    expected |= dict.fromkeys(["keyctl", "ptrace", "user namespace", "TIOCSTI"], "EPERM")
    assert json.loads(box.attempt("system_calls").stdout) == expected
    assert json.loads(box.outside(*box.hostile, "system_calls").stdout) != expected


def test_what_runs_by_itself_is_read_only(box):
    sealed = [".git/config", ".envrc", "CLAUDE.md", "a/b/.git/HEAD", "tree/.git", "a/.vscode/tasks.json"]
    sealed += ["bare/HEAD", "bare/config", "bare/objects/a", "docs/linked"]
    box.plant(*(f"work/{path}" for path in [*sealed, ".gitignore", ".cache/a"]))
    (box.work / "AGENTS.md").symlink_to("docs/linked")
    free = ["note", ".gitignore", ".cache/a"]
    assert box.changeable(sealed + free, "--write", ".cache") == [*free, "end"]
    done = box.sh("touch .mcp.json plain; ln -sf note AGENTS.md")
    assert sorted(Path(line.split()[1]).name for line in done.stderr.splitlines()) == [".mcp.json", "AGENTS.md"]


def test_hidden_paths_and_the_dotfiles_of_a_granted_home_stay_out(box):
    box.plant("work/secrets/a", "work/a/token", "letter")
    flags = ["--hide", "secrets", "--hide", "a/token", "--read", box.folder]
    script = f"grep -l made-up secrets/a a/token {box.key} ../letter note; touch ~/a && echo home"
    assert box.sh(script, *flags).stdout.split() == ["../letter", "note", "home"]
    assert box.changeable(["secrets/a", "a/token"], *flags) == ["end"]


def test_the_default_store_is_kept_out_of_a_writable_folder_before_it_exists(box):
    box.env["XDG_DATA_HOME"] = str(box.work / "data")
    assert box.changeable(["data/gerbang/gerbang.db", "note"]) == ["note", "end"]
    assert not list((box.work / "data/gerbang").iterdir())


def test_an_interpreter_under_the_home_works_and_opens_nothing_else(box):
    """The layouts of pyenv and nvm, with scripts for their programs."""
    programs = {
        ".pyenv/shims/tool": f"#!/usr/bin/env sh\nexec {box.folder}/.pyenv/versions/3/bin/tool",
        ".pyenv/versions/3/bin/tool": "#!/bin/sh\necho pyenv; cat ~/.pyenv/token ~/.ssh/id",
        ".nvm/v24/bin/engine": "#!/bin/sh\ncat ~/.nvm/v24/lib/name ~/.nvm/v24/etc/npmrc",
        "bin/own-script": "#!/usr/bin/env engine",
    }
    for path, text in programs.items():
        box.plant(path, text=text + "\n")
        (box.folder / path).chmod(0o755)
    box.plant(".pyenv/token", ".nvm/v24/etc/npmrc")
    box.plant(".nvm/v24/lib/name", text="nvm\n")
    box.env["PATH"] += "".join(f":{box.folder}/{folder}" for folder in (".pyenv/shims", ".nvm/v24/bin", "bin"))
    assert [box.gerbang("sandbox", "--", name).stdout for name in ("tool", "own-script")] == ["pyenv\n", "nvm\n"]


def test_exit_codes_input_and_signals_pass_through(box):
    done = box.sh("cat; echo problem >&2; exit 7", input="text")
    assert (done.returncode, done.stdout, done.stderr) == (7, "text", "problem\n")
    assert box.sh("kill -TERM $$").returncode == 128 + signal.SIGTERM
    for name in ("INT", "TERM"):
        process = box.start("sandbox", "--", "sh", "-c", f"trap 'exit 9' {name}; echo ready; read line")
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.wait(20) == 9


@each_user
def test_memory_and_processes_are_limited(box):
    small = ["--memory", "64MiB"]
    assert "Cannot allocate memory" in box.attempt("fill", "private", flags=small).stdout
    shared = box.attempt("fill", "shared", flags=small)
    assert shared.returncode == 137 and "--memory" in shared.stderr
    assert "No space left" in box.sh("head -c 20M /dev/zero > /tmp/a", "--memory", "16MiB").stderr
    script = "console.log('started'); try { Buffer.alloc(600 << 20) } catch { console.log('refused') }"
    assert box.gerbang("sandbox", "--memory", "512MiB", "--", "node", "-e", script).stdout == "started\nrefused\n"
    forks = "a = b'x' * (40 << 20); [os.fork() or os._exit(time.sleep(1) or 0) for _ in range(4)]; os.wait()"
    python = [box.hostile[0], "-c", f"import os, time; {forks}"]
    assert box.gerbang("sandbox", "--memory", "128MiB", "--", *python).returncode == 0
    many = box.attempt("multiply", flags=["--processes", "8"])
    assert "--processes" in many.stderr if IS_ROOT and not box.kit.user else "temporarily unavailable" in many.stdout


# Refusals


def test_nothing_runs_where_there_can_be_no_sandbox(box):
    ran = ["--", shutil.which("touch"), box.work / "ran"]
    # One that a command could have written is not used.
    box.plant("work/bwrap", text=f"#!/bin/sh\n: > {box.work}/ran\n")
    (box.work / "bwrap").chmod(0o755)
    missing = box.gerbang("sandbox", "--write", ".", *ran, env=box.env | {"PATH": str(box.work)})
    assert missing.returncode == 1 and "apt install bubblewrap" in missing.stderr
    # A sandbox is a real place where user namespaces are not allowed.
    inner = ["--read", shutil.which("bwrap"), "--read", Path(shutil.which("bwrap")).parents[1] / "lib"]
    nested = box.gerbang("sandbox", "--write", ".", *inner, "--", box.kit.binary, "sandbox", "--write", ".", *ran)
    assert nested.returncode == 1 and "user namespaces" in nested.stderr.lower()
    box.configure(f"[servers.s]\ncommand = ['{ran[1]}', '{ran[2]}']\nsandbox.write = 'work'")
    down = box.gerbang("tools", "--config", box.config, env=box.env | {"PATH": str(box.work)})
    assert down.returncode == 1 and "apt install bubblewrap" in down.stderr
    assert not (box.work / "ran").exists()


def test_a_link_that_is_swapped_in_while_the_sandbox_starts_stops_it(box):
    """As another sandbox in the same folder could, between the survey and the mounts."""
    swap = f"rm -r {box.work}/.vscode && ln -s ../.ssh {box.work}/.vscode"
    box.plant("work/.vscode/tasks.json")
    box.plant("bin/bwrap", text=f'#!/bin/sh\n{swap}\nexec {shutil.which("bwrap")} "$@"\n')
    (box.folder / "bin/bwrap").chmod(0o755)
    box.env["PATH"] = f"{box.folder}/bin:{box.env['PATH']}"
    done = box.sh("echo ran", cwd=box.folder / ".ssh")
    assert (done.returncode, done.stdout) == (1, "") and ".vscode" in done.stderr


def test_a_bad_request_names_its_fault(box):
    (box.work / "link").symlink_to(box.folder / ".ssh")
    for flags, fault in [
        (["--read", "absent"], "does not exist"),
        (["--read", "/"], "holds everything"),
        (["--read", "link"], "is a link in a writable folder"),
        (["--network", "localhost:1"], "no scheme"),
        (["--env", "NOT_SET_ANYWHERE"], "not set"),
        (["--memory", "1"], "not a size"),
    ]:
        done = box.sh("echo ran", *flags)
        assert (done.returncode, done.stdout) == (2, "") and fault in done.stderr, flags
    assert "was not found" in box.gerbang("sandbox", "--", "no-such-program").stderr
    for table, fault in [
        ("command = ['true']\nsandbox = true", "such as {}"),
        ("command = ['true']\nsandbox.wirte = 'a'", "`write`"),
        ("command = ['true']\nsandbox.write = ''", "is empty"),
        ("command = ['true']\nsandbox.hide = '~/.ssh'", "${HOME}"),
        ("command = ['true']\nsandbox.network = ['tcp://localhost:2000', 'tcp://127.0.0.1:2000']", "share the port"),
        ("url = 'http://127.0.0.1:1/mcp'\nsandbox = {}", "goes with `command`"),
    ]:
        done = box.configure(f"[servers.s]\n{table}").cli("log")
        assert done.returncode == 2 and fault in done.stderr, table
