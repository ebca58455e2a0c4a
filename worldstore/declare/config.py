"""The settings of `world.toml`."""

import codecs
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import PydanticCustomError

from worldstore.declare.regions import Area, RegionConfig, map_problems
from worldstore.errors import Diagnostic, InvalidWorld, quote, suggest

MIB = 1 << 20
MAX_FILE_BYTES = MIB
MAX_TRANSACTION_BYTES = 2048 * MIB

Count = Annotated[int, Field(gt=0, le=2**48)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class StorageConfig(_Section):
    segment_bytes: Count = 64 * MIB
    checkpoint_bytes: Count = 32 * MIB
    checkpoint_seconds: Seconds = 300


class HistoryConfig(_Section):
    snapshot_seconds: Seconds | None = None
    snapshots_kept: Count = 24
    compact_bytes: Count = 128 * MIB
    compact_seconds: Seconds = 86_400
    keep_seconds: Annotated[float, Field(ge=0, le=10**10)] | None = None
    keep_bytes: Annotated[int, Field(ge=0, le=2**60)] | None = None
    recent_events: Count = 100_000
    keep_events_seconds: Annotated[float, Field(ge=0, le=10**10)] | None = None
    ship_to: Annotated[str, Field(min_length=1)] | None = None
    ship_seconds: Seconds = 60
    export_to: Annotated[str, Field(min_length=1)] | None = None


def _check_networks(networks: list[str]) -> list[str]:
    try:
        for each in networks:
            ip_network(each)
    except ValueError:
        message = "Input should be IP addresses, or networks such as 10.0.0.0/8"
        raise PydanticCustomError("invalid_network", message) from None
    return networks


class Limits(_Section):
    memory_bytes: Count | None = None
    body_bytes: Count = 8 * MIB
    batch_calls: Count = 10_000
    transaction_bytes: Annotated[int, Field(gt=0, le=MAX_TRANSACTION_BYTES)] = 1024 * MIB
    spawn_count: Annotated[int, Field(gt=0, le=2**30)] = 10_000_000
    events_per_transaction: Count = 100_000
    spatial_pairs: Count = 50_000_000
    page_rows: Count = 10_000
    idempotency_seconds: Seconds = 86_400
    idempotency_keys: Count = 1_000_000
    sql_seconds: Seconds = 10
    sql_rows: Count = 1_000_000
    sql_result_bytes: Count = 256 * MIB
    sql_gathered_bytes: Count = 256 * MIB
    sql_characters: Count = 100_000
    sql_memory_bytes: Annotated[int, Field(ge=16 * MIB, le=2**48)] = 1024 * MIB
    header_bytes: Annotated[int, Field(ge=1024, le=MIB)] = 16_384
    calls_in_flight: Count = 10_000
    read_threads: Annotated[int, Field(gt=0, le=256)] = 4
    reads_in_flight: Count = 256
    request_seconds: Seconds = 60
    shutdown_seconds: Seconds = 5
    reducer_seconds: Seconds = 10
    schedules: Count = 1_000_000
    outbox_entries: Count = 100_000
    outbox_entry_bytes: Count = MIB
    failures: Annotated[int, Field(gt=0, le=10_000)] = 256
    frame_bytes: Count = 8 * MIB
    connections: Count = 10_000
    connections_per_identity: Count = 64
    calls_per_connection: Count = 1024
    subscriptions_per_client: Count = 1024
    subscription_rows: Count = 200_000
    subscription_keys: Count = 250_000
    subscription_seconds: Seconds = 5
    area_chunks: Count = 4096
    client_queue_bytes: Count = 64 * MIB
    calls_per_second: Annotated[float, Field(gt=0, le=10**9)] = 100_000
    identities_per_second: Annotated[float, Field(gt=0, le=10**9)] = 100
    queries_per_client: Count = 64
    anonymous_reads: bool = True
    anonymous_identities: bool = True
    cors_origins: list[str] = []
    trusted_proxies: Annotated[list[str], Field(max_length=256), AfterValidator(_check_networks)] = []


def is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.[0-9]+){3}|::1", urlsplit(url).hostname or ""))


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or not (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url))):
        raise PydanticCustomError("invalid_url", "Input should be an https:// address, or an http:// one on loopback")
    return url


_Url = Annotated[str, AfterValidator(_check_url)]


class Issuer(_Section):
    issuer: _Url
    audience: Annotated[str, Field(min_length=1)]
    jwks_url: _Url | None = None
    leeway_seconds: Annotated[float, Field(ge=0, le=600)] = 30
    close_at_expiry: bool = False
    refresh_seconds: Annotated[float, Field(gt=0, le=43_200)] = 300
    retry_seconds: Annotated[float, Field(gt=0, le=3600)] = 10


def _check_distinct(issuers: list[Issuer]) -> list[Issuer]:
    if len({each.issuer for each in issuers}) < len(issuers):
        raise PydanticCustomError("repeated_issuer", "Input should name each issuer once")
    return issuers


class Config(_Section):
    name: Annotated[str, Field(min_length=1, max_length=100)] = "world"
    namespace: Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$", max_length=100)] = "game"
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] = 0
    region: Annotated[int, Field(ge=0, le=255)] = 0
    chunk_size: Annotated[float, Field(ge=1e-6, le=1e9)] = 32.0
    player_archetype: str | None = None
    strict_archetypes: bool = False
    storage: StorageConfig = StorageConfig()
    history: HistoryConfig = HistoryConfig()
    limits: Limits = Limits()
    oidc: Annotated[list[Issuer], Field(max_length=16), AfterValidator(_check_distinct)] = []
    regions: list[RegionConfig] = []

    @property
    def region_ids(self) -> list[int]:
        return [region.id for region in self.regions] or [self.region]

    @property
    def home_region(self) -> int:
        """Where new players begin."""
        return self.regions[0].id if self.regions else self.region


def read_config(path: Path, default_name: str) -> Config:
    """The settings in `path`, or the defaults if there is no such file."""
    text = ""
    try:
        text = _decode(path) if path.exists() else ""
        settings = tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+), column (\d+)\)$", str(error))
        line, column = map(int, place.groups()) if place else (None, None)
        # A no-break space or a curly quote, pasted from a document, looks like the right character.
        found = text.split("\n")[line - 1][column - 1 : column] if line and column else ""
        repair = None if found.isascii() else f"Retype the {unicodedata.name(found, 'character').lower()} there."
        problem = Diagnostic(
            code="invalid_toml", file=str(path), line=line, column=column, message=f"{error}.", repair=repair
        )
        raise InvalidWorld([problem]) from error
    return check_config({"name": default_name, **settings}, path, text)


def check_config(settings: Mapping[str, Any], path: Path | None = None, text: str = "") -> Config:
    try:
        config = Config.model_validate(dict(settings))
    except ValidationError as error:
        raise InvalidWorld([_diagnose(detail, path, text) for detail in error.errors()]) from None
    place: dict[str, Any] = {"file": str(path) if path else None, "object": "regions"}
    if found := [Diagnostic(code="invalid_regions", message=each, **place) for each in map_problems(config.regions)]:
        raise InvalidWorld(found)
    return config


def _decode(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"The file is larger than {MAX_FILE_BYTES} bytes")
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"Byte {error.start} is not UTF-8; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _diagnose(detail: Mapping[str, Any], path: Path | None, text: str) -> Diagnostic:
    *tables, key = map(str, detail["loc"])
    if detail["type"] == "extra_forbidden":
        section: Any = Config.model_fields[tables[0]].annotation if tables else Config
        section = next(iter(get_args(section)), section)  # of a list of tables
        if tables[:1] == ["regions"]:
            section = Area if "areas" in tables else RegionConfig
        code, message, repair = "unknown_setting", "There is no such setting.", suggest(key, section.model_fields)
    elif detail["type"] == "missing":
        code, message, repair = "invalid_setting", "The setting is needed.", None
    elif (key, detail["type"]) == ("oidc", "list_type"):
        code, message, repair = "invalid_setting", "It is a list of tables.", "Start each issuer with [[oidc]]."
    else:
        problem = "Input should be a table" if detail["type"] == "model_type" else detail["msg"]
        code, message, repair = "invalid_setting", f"{problem}, not {quote(detail['input'])}.", None
    found = re.search(rf"^[ \t]*\[?{re.escape(key)}[ \t]*[=\]]", text, re.MULTILINE)
    line = text.count("\n", 0, found.start()) + 1 if found else None
    file, source = str(path) if path else None, text.split("\n")[line - 1][:200] if line else None
    return Diagnostic(
        code=code, file=file, line=line, object=".".join([*tables, key]), message=message, repair=repair, source=source
    )
