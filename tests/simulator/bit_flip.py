"""Flips one bit in a data folder, and checks that the damage is named and never believed."""

import worldstore as ws
from tests.simulator.violation import expect


class BitFlip:
    """Made while the world is closed, and all that is on the disk is durable."""

    def __init__(self, disk, data, path, random):
        self.path = path
        self._disk, self._data = disk, data
        self._sound = path.read_bytes()
        size = len(self._sound)
        # Most of a small segment is its header, so some flips go to its last frames.
        span = min(size, random.choice((size, size, 300, 80)))
        self.offset = size - 1 - int(random.random() * span)
        self._file = disk.flip_bit(path, self.offset, random.randrange(8))
        self._found = disk.contents(data)

    def is_named_in(self, text):
        return str(self.path) in text

    def check_refusal(self, error):
        expect(isinstance(error, ws.DamagedData) and self.is_named_in(str(error)), f"It is not named in: {error}")
        expect(self._disk.contents(self._data) == self._found, "The refusal changed a file.")

    def check_noticed(self, world):
        """Opening has set the damage aside and said so, or `verify` finds it, and nothing else."""
        problems = world.verify()
        if self._is_there():
            expect(any(map(self.is_named_in, problems)), f"verify() does not name it: {problems}")
        else:
            expect(any(map(self.is_named_in, world.warnings)), f"It went without a report: {world.warnings}")
            expect(not problems, f"It was set aside, and verify() still finds {problems}")

    def check_cut_tail(self, world, oracle):
        """The one loss that is allowed: the last group, if nothing on the disk vouched for it."""
        expect(self.path == max(path for path in self._found if path.suffix == ".log"), "It is not in the last group.")
        expect(any("torn tail" in each and self.is_named_in(each) for each in world.warnings), "No cut was reported.")
        expect(world.tx >= oracle.before_last_group, f"More than the last group was cut, back to {world.tx}.")

    def _is_there(self):
        return (
            self.path.exists()
            and self.path.read_bytes()[: self.offset + 1] == self._found[self.path][: self.offset + 1]
        )

    def mend(self, *, even_if_cut=False):
        """From a backup. A file that has been set aside, deleted or written anew is not put in its place again."""
        if even_if_cut or (self.path.exists() and self.path.read_bytes() == self._found[self.path]):
            self._disk.put_back(self.path, self._sound)
        elif self._file.durable == self._found[self.path]:  # A power cut may still give it its name back.
            self._file.durable = self._sound


def flippable(disk, data):
    """By kind, so that the archive's many small files do not take every flip. Nothing reads the files left out."""
    kinds = {}
    for path in disk.files(data):
        place = path.relative_to(data).parts
        if place[0] != "damaged" and ".tmp" not in path.name and path.stat().st_size and not _is_leftover(data, path):
            kinds.setdefault(place[:2] if place[0] == "archive" else place[:1], []).append(path)
    return list(kinds.values())


def _is_leftover(data, path):
    """Of a part that was never finished, or of a restore or migration that did not happen."""
    if path.parent.parent.name == "parts":
        return not path.parent.with_suffix(".part").exists()
    if path.parent == data / "bases":
        segment = data / "log" / f"{path.name[:20]}.log"
        return not (segment.exists() and path.stem[21:].encode() in segment.read_bytes())
    return False
