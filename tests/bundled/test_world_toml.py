"""The bundled world.toml, as editors save it."""

from pathlib import Path

import pytest

from worldstore.declare.config import read_config
from worldstore.errors import InvalidWorld

TEXT = (Path(__file__).resolve().parents[2] / "world.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_line_end_and_byte_order_mark_reads(tmp_path, encoding, newline):
    (tmp_path / "world.toml").write_text(TEXT, encoding=encoding, newline=newline)
    config = read_config(tmp_path / "world.toml", "unnamed")
    assert (config.name, config.namespace) == ("realm", "srd")


@pytest.mark.parametrize(
    ("typed", "pasted", "name"), [("= ", "=\u00a0", "no-break space"), ('"', "\u201c", "left double quotation mark")]
)
def test_a_look_alike_character_is_named(tmp_path, typed, pasted, name):
    (tmp_path / "world.toml").write_text(TEXT.replace(typed, pasted, 1), encoding="utf-8")
    with pytest.raises(InvalidWorld, match=f"Retype the {name}"):
        read_config(tmp_path / "world.toml", "unnamed")
