"""The real SDK, under Node, with generated bindings. The tests themselves are in node/."""

import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from filelock import FileLock

from tests.cli.running import ROOT, environment, run, serving
from tests.console.conftest import browser  # noqa: F401
from tests.programs import lacking, require

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
NODE = HERE / "node"
TIMEOUT_SECONDS = 120
TYPESCRIPT_BLOCK = re.compile(r"^```ts\n(.*?)^```", re.MULTILINE | re.DOTALL)


def output_of(command, folder, **variables):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed_packages():
    packages, wanted = NODE / "node_modules", (NODE / "package-lock.json").read_bytes()
    with FileLock(NODE / "install.lock"):
        if not (stamp := packages / ".installed").exists() or stamp.read_bytes() != wanted:
            output_of([require("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"], NODE)
            stamp.write_bytes(wanted)
    return packages


def node_command():
    command = [require("node")]
    version = tuple(map(int, re.findall(r"\d+", output_of([*command, "--version"], NODE))[:2]))
    if version < (20, 10):
        lacking(f"node is {version[0]}.{version[1]}, and has no WebSocket before 20.10")
    return command + ["--experimental-websocket"] * (version < (22,))


@pytest.fixture(scope="module")
def node():
    return node_command()


@pytest.fixture(scope="module")
def built(node, tmp_path_factory):
    """A folder with both worlds, their bindings and the tests, which have passed `tsc --strict`."""
    folder = tmp_path_factory.mktemp("sdk")
    shutil.copytree(NODE, folder, ignore=shutil.ignore_patterns("node_modules"), dirs_exist_ok=True)
    (folder / "node_modules").symlink_to(installed_packages())
    shutil.copytree(HERE / "gallery", folder / "worlds/gallery")
    assert run("init", folder / "worlds/realm", "--template", "realm").status == 0
    with (folder / "worlds/realm/world.toml").open("a") as settings:
        settings.write("region = 200\n")
    (folder / "worlds/empty/schema").mkdir(parents=True)
    (folder / "worlds/empty/reducers").mkdir()
    for world in ("gallery", "realm", "empty"):
        done = run("generate", "typescript", "--world", folder / "worlds" / world, "--out", folder / world)
        assert done.status == 0, done.err
    example = TYPESCRIPT_BLOCK.search((ROOT / "docs/spacetime.md").read_text())[1]
    example = example.replace('"http://127.0.0.1:8000"', "process.env.URL!").replace("./bindings/", "./realm/")
    (folder / "example.ts").write_text(example)
    output_of([*node, "node_modules/typescript/bin/tsc"], folder)
    return folder


def run_script(node, built, name, server):
    token = (server.world / "data/admin.token").read_text().strip()
    variables = environment(URL=server.url, ADMIN_TOKEN=token, WORLD=str(server.world))
    return output_of([*node, "--test-reporter=tap", f"{name}.js"], built, env=variables)


def check_all_pass(node, built, names, server):
    for name in names:
        count = len(re.findall(r"^test\(", (NODE / f"{name}.ts").read_text(), re.MULTILINE))
        assert f"# pass {count}\n# fail 0\n" in (report := run_script(node, built, name, server)), report
        assert "not ok" not in report
    server.process.terminate()
    assert "The server raised" not in server.process.stderr.read()


def test_the_bundled_world_and_the_manuals_example(node, built):
    with serving(built / "worlds/realm") as server:
        assert "Mira is a fighter of level 1.\n" in run_script(node, built, "example", server)
        check_all_pass(node, built, ["realm"], server)


def test_types_keys_names_queries_and_changes_of_schema(node, built):
    with serving(built / "worlds/gallery", "--watch") as server:
        check_all_pass(node, built, ["corners", "gallery"], server)


def test_the_react_hooks(node, built, tmp_path):
    with serving(shutil.copytree(HERE / "gallery", tmp_path / "gallery")) as server:
        check_all_pass(node, built, ["react"], server)


@contextmanager
def hosting(folder):
    """Gives the origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as host:
        threading.Thread(target=host.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{host.server_port}"
        finally:
            host.shutdown()


def test_a_page_of_a_listed_origin_connects_and_reconnects_and_no_other_does(built, browser, tmp_path):  # noqa: F811
    for package, exported in (("base64-js", "fromByteArray"), ("safe-stable-stringify", "stringify")):
        source = (built / "node_modules" / package / "index.js").read_text()  # CommonJS, as a bundler would wrap it
        wrapped = f"const module = {{ exports: {{}} }}; ((exports) => {{ {source} }})(module.exports);"
        (built / f"{package}.js").write_text(f"{wrapped} export const {{ {exported} }} = module.exports;")
    world = shutil.copytree(HERE / "gallery", tmp_path / "gallery")
    with hosting(built) as listed, hosting(built) as other:
        with (world / "world.toml").open("a") as settings:
            settings.write(f'[limits]\ncors_origins = ["{listed}"]\n')
        with serving(world) as server, browser.new_page() as page:

            def visit(origin, token=None):
                page.goto(f"{origin}/page.html")
                return page.evaluate("(given) => visit(...given)", [server.url, token])

            first = visit(listed)
            assert first["doors"] == [False]
            assert visit(listed, first["token"]) == first
            assert visit(other) == visit(other, first["token"]) == "refused"


@pytest.mark.parametrize(("version", "reason"), [(None, "node is not on the PATH"), ("v20.9.0", "node is 20.9")])
@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)])
def test_a_missing_or_old_node_is_a_skip_except_in_ci(monkeypatch, tmp_path, version, reason, ci, outcome):
    if version:
        (tmp_path / "node").write_text(f"#!/bin/sh\necho {version}\n")
        (tmp_path / "node").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=reason) as raised:
        node_command()
    assert raised.type is outcome


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (NODE / "package-lock.json").read_text()
