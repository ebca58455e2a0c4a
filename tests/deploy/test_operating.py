"""docs/operating.md and deploy/. The page's commands run under a temporary root, with a stand-in for systemctl."""

import contextlib
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import tomllib
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.cli.running import ROOT, SCRIPTS, TIMEOUT_SECONDS, environment, make_world, run, run_process, started
from tests.server.process import wait_until
from worldstore.declare.config import check_config
from worldstore.server.connection import IDLE_SECONDS

DEPLOY = ROOT / "deploy"
PAGE = (ROOT / "docs/operating.md").read_text()
RULES = (DEPLOY / "alerts.yml").read_text()
SETTINGS = (DEPLOY / "production.toml").read_text()
ALERTS = re.findall(r"alert: (\w+)", RULES)
SYSTEM_PATH = re.compile(r"(?<![\w/])/(?=(opt|mnt|etc|var/lib)/worldstore|var/tmp/)")
NOT_RUN = re.compile(
    r"(apt-get|useradd|journalctl|openssl|update-ca-certificates|nginx|promtool) |\S+/pip install |(cp|install) deploy/"
    r"|.*(/ca-certificates/|/etc/default/)|systemctl .*(nginx|prometheus|timer)$"
)
"""The commands that need root, or a program other than ours."""


def setting(unit, name):
    return re.search(rf"^{name}=(.*)", (DEPLOY / unit).read_text(), re.MULTILINE)[1]


@contextlib.contextmanager
def service(words, abstract=False):
    """Starts it as a unit of Type=notify is started, and stops it likewise."""
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{short}" if abstract else f"{short}/notify")
        manager.settimeout(TIMEOUT_SECONDS)
        with started(*words, "--port", 0, NOTIFY_SOCKET=f"@{short}" if abstract else f"{short}/notify") as process:
            assert manager.recv(100) == b"READY=1"
            yield re.search(r"http://\S+", process.stdout.readline())[0]
            process.terminate()
            assert process.wait(TIMEOUT_SECONDS) == 0


def samples(url):
    families = list(text_string_to_metric_families(httpx.get(f"{url}/metrics", trust_env=False).text))
    counters = {f"{family.name}_total" for family in families if family.type == "counter"}
    found = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    return found, counters | {key[0] for key in found}


def test_the_units_server_gives_what_the_rules_read(tmp_path):
    world, store = make_world(tmp_path / "farm"), tmp_path / "store"
    store.write_text("A file, where the shipment's folder should be.")
    (world / "world.toml").write_text(SETTINGS.replace("/mnt/worldstore", str(store)) + "ship_seconds = 0.05\n")
    words = shlex.split(setting("worldstore.service", "ExecStart"))[1:]
    with service([*words, "--world", world, "--data", world / "data"], abstract=True) as url:
        wait_until(lambda: samples(url)[0]["worldstore_chore_failing", "shipping"] == 1)
        values, names = samples(url)
    assert set(re.findall(r"\b(?:worldstore|process)_\w+\w\b", RULES)) <= names
    assert {(name, kind) for name, kind in re.findall(r'(\w+)\{kind="(\w+)"', RULES)} <= values.keys()
    assert values["worldstore_chore_failing", "checkpoint"] == 0
    assert values["worldstore_memory_ceiling_bytes",] == 2e9
    assert 0 < values["worldstore_disk_free_bytes",] < shutil.disk_usage(tmp_path).total


def test_each_alert_is_explained_and_has_a_test():
    explained = re.findall(r"^\| `(\w+)` \|", PAGE.partition("## Alarms")[2], re.MULTILINE)
    assert [f"Worldstore{name}" for name in explained] == ALERTS
    assert set(re.findall(r"alertname: (\w+)", (DEPLOY / "alerts.test.yml").read_text())) == set(ALERTS)


def test_the_page_names_every_file():
    assert [file.name for file in DEPLOY.iterdir() if f"deploy/{file.name}" not in PAGE] == []


def test_the_proxy_and_the_unit_leave_room_for_the_servers_limits():
    limits, proxy = check_config(tomllib.loads(SETTINGS)).limits, (DEPLOY / "nginx.conf").read_text()
    assert int(re.search(r"client_max_body_size (\d+)m", proxy)[1]) << 20 > limits.body_bytes
    assert int(re.search(r"header_buffers \d+ (\d+)k", proxy)[1]) << 10 > limits.header_bytes
    assert int(re.search(r"keepalive_timeout (\d+)s", proxy)[1]) < IDLE_SECONDS
    assert int(re.search(r"proxy_read_timeout (\d+)m", proxy)[1]) * 60 > limits.request_seconds
    assert int(setting("worldstore.service", "LimitNOFILE")) > limits.connections


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")
def test_each_alert_fires_when_it_should():
    done = run_process(["promtool", "test", "rules", DEPLOY / "alerts.test.yml"])
    assert done.status == 0, done.out + done.err


class Machine:
    def __init__(self, root, running):
        self.root, self.running, self.url = root, running, ""
        admin = (DEPLOY / "worldstore-admin").read_text().partition("runuser -u worldstore -- ")[2]
        self.preamble = f"set -eo pipefail\nworldstore-admin() {{ {self.local(admin)} }}\n"
        (root / "var/lib/worldstore-backup").mkdir(parents=True)

    def local(self, text):
        text = SYSTEM_PATH.sub(f"{self.root}/", text).replace(" -o worldstore", "")
        return re.sub(r"https://game\.example\.com|http://127\.0\.0\.1:8000", self.url, text)

    def shell(self, script):
        command = ["bash", "-c", self.preamble + script]
        done = subprocess.run(command, cwd=self.root, env=environment(), capture_output=True, timeout=TIMEOUT_SECONDS)
        assert done.returncode == 0, (script, done.stderr.decode())
        return done.stdout.decode()

    def systemctl(self, verb, unit):
        if unit == "worldstore-backup":
            job = setting("worldstore-backup.service", "ExecStart").replace("$$", "$").replace("%%", "%")
            folder, variables = (setting(f"{unit}.service", name) for name in ("WorkingDirectory", "EnvironmentFile"))
            self.shell(self.local(f"cd {folder}; set -a; . {variables}; {job}"))
            return
        if verb in ("stop", "restart"):
            self.running.close()
        if verb != "stop":
            words = shlex.split(self.local(setting("worldstore.service", "ExecStart")))
            self.url = self.running.enter_context(service(words[1:]))

    def run(self, line):
        words = self.local(line).split()
        if words[0] == "systemctl":
            self.systemctl(words[1], words[-1])
        elif words[0] == "sleep":
            wait_until(lambda: any(self.root.glob("mnt/worldstore/**/*.log")))
        elif words[:3] == ["python3", "-m", "venv"]:
            Path(words[3]).mkdir(parents=True)
            Path(words[3], "bin").symlink_to(SCRIPTS)
        elif re.match(r"\w+=", line):
            self.preamble += self.local(line) + "\n"
        else:
            return self.shell(self.local(line))
        return ""


@pytest.mark.slow
def test_the_pages_commands_run(tmp_path):
    script = "".join(re.findall(r"^```sh\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)).replace("\\\n", "")
    lines = [line.partition("   #")[0] for line in script.splitlines() if not NOT_RUN.match(line)]
    # A new command that names a path of the real system must be listed above, and never run against it.
    assert [line for line in lines if re.search(r"[\s>]/(etc|usr|var|opt|mnt)/", SYSTEM_PATH.sub("", line))] == []
    with contextlib.ExitStack() as running:
        machine = Machine(tmp_path, running)
        (tmp_path / "deploy").mkdir()
        (tmp_path / "deploy/production.toml").write_text(machine.local(SETTINGS) + "ship_seconds = 0.5\n")
        printed = "".join(map(machine.run, lines))
        data = tmp_path / "var/lib/worldstore"
        plants = run("sql", "from plant", "--data", data / "data", "--json").json
    assert "watered" in printed
    assert len(plants["rows"]) == 2 and "watered" not in str(plants["columns"])
    assert (data / "data/signing.key").read_bytes() == (data / "lost/signing.key").read_bytes()
