"""The office as a world folder, and its server."""

from pathlib import Path

from tests.roles import office
from tests.server.process import Server


def make_folder(folder, settings=""):
    for name in ("schema", "reducers"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "schema/office.py").write_text(Path(office.__file__).read_text())
    (folder / "world.toml").write_text(f'name = "world"\n{settings}')
    return folder


def serve(folder, settings="", **options):
    return Server(make_folder(folder, settings), source="folder", **options)


def new_token(server, name, role):
    return server.admin.post("/v1/tokens", json={"name": name, "role": role}).raise_for_status().json()["token"]


def bearer(token):
    return {"authorization": f"Bearer {token}"}
