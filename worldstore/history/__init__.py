"""A world's past: snapshots, the state at any moment, restoring either, and checking all that is stored."""

from worldstore.history.moments import Moment
from worldstore.history.progress import Progress
from worldstore.history.restoring import Restored
from worldstore.history.snapshots import Snapshot, Snapshots

__all__ = ["Moment", "Progress", "Restored", "Snapshot", "Snapshots"]
