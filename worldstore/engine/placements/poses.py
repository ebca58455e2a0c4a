"""Sampling keys, and composing nodes, by glTF's rules. A matrix is 4 by 4, and acts on column vectors."""

import math
from collections.abc import Sequence

import numpy as np

from worldstore.catalog.models.model import Channel, Clip, Floats, Model, Quaternion, Socket, Vector

NO_ROTATION = (0.0, 0.0, 0.0, 1.0)
_NEARLY_PARALLEL = 1 - 1e-12


def socket_matrix(model: Model, socket: Socket, clip: Clip | None, seconds: float) -> Floats:
    """From the socket's frame to the model's root. With no clip, the pose is the rest pose."""
    channels = {(channel.node, channel.property): channel for channel in clip.channels} if clip else {}
    found = matrix(socket.offset.translation, socket.offset.rotation, socket.offset.scale)
    at: int | None = socket.node
    while at is not None:
        node = model.nodes[at]
        parts = (
            sample(channels[at, name], seconds) if (at, name) in channels else getattr(node.rest, name)
            for name in ("translation", "rotation", "scale")
        )
        found, at = matrix(*parts) @ found, node.parent
    found[:3] *= model.scale
    return found


def sample(channel: Channel, seconds: float) -> list[float]:
    """Before the first key and after the last, that key holds. A rotation need not have length 1."""
    times, values = channel.times, channel.values
    after = int(times.searchsorted(seconds, "right"))
    before = max(after - 1, 0)
    if after in (0, len(times)) or channel.interpolation == "STEP":
        return list(values[before].tolist())
    span = float(times[after] - times[before])
    t = (seconds - float(times[before])) / span
    if channel.in_tangents is not None and channel.out_tangents is not None:
        leaving, arriving = span * channel.out_tangents[before], span * channel.in_tangents[after]
        rise = t * t * (3 - 2 * t)
        value = (1 - rise) * values[before] + rise * values[after] + t * (1 - t) * ((1 - t) * leaving - t * arriving)
        return list(value.tolist())
    start, end = values[before].tolist(), values[after].tolist()
    weights = _slerp_weights(start, end, t) if channel.property == "rotation" else (1 - t, t)
    return [weights[0] * a + weights[1] * b for a, b in zip(start, end, strict=True)]


def _slerp_weights(start: Sequence[float], end: Sequence[float], t: float) -> tuple[float, float]:
    """The short way round."""
    dot = sum(a * b for a, b in zip(start, end, strict=True))
    sign = math.copysign(1, dot)
    if abs(dot) > _NEARLY_PARALLEL:
        return 1 - t, sign * t
    angle = math.acos(abs(dot))
    return math.sin((1 - t) * angle) / math.sin(angle), sign * math.sin(t * angle) / math.sin(angle)


def matrix(translation: Sequence[float], rotation: Sequence[float], scale: Sequence[float]) -> Floats:
    length = math.hypot(*rotation)
    x, y, z, w = (part / length for part in rotation) if length else NO_ROTATION
    a, b, c = scale
    return np.array(
        [
            [a * (1 - 2 * (y * y + z * z)), b * 2 * (x * y - z * w), c * 2 * (x * z + y * w), translation[0]],
            [a * 2 * (x * y + z * w), b * (1 - 2 * (x * x + z * z)), c * 2 * (y * z - x * w), translation[1]],
            [a * 2 * (x * z - y * w), b * 2 * (y * z + x * w), c * (1 - 2 * (x * x + y * y)), translation[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def about_y(yaw: float) -> Quaternion:
    half = yaw / 2 if math.isfinite(yaw) else math.nan
    return 0.0, math.sin(half), 0.0, math.cos(half)


def decompose(frame: Floats) -> tuple[Vector, Quaternion, Vector]:
    """Of a finite matrix. If it shears, the rotation is the nearest one. A mirror shows as a negative scale on x."""
    axes = frame[:3, :3].copy()
    a, b, c = (math.hypot(*axis) for axis in axes.T.tolist())
    axes /= max(a, b, c) or 1
    if np.linalg.det(axes) < 0:
        a, axes[:, 0] = -a, -axes[:, 0]
    x, y, z = frame[:3, 3].tolist()
    return (x, y, z), _nearest_rotation(axes), (a, b, c)


def without_scale(frame: Floats) -> Floats:
    translation, rotation, _ = decompose(frame)
    return matrix(translation, rotation, (1, 1, 1))


def _nearest_rotation(axes: Floats) -> Quaternion:
    """Davenport's method: the quaternion is the leading eigenvector of this matrix. It has no special cases."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = axes.tolist()
    gains = [
        [xx - yy - zz, xy + yx, xz + zx, zy - yz],
        [xy + yx, yy - xx - zz, yz + zy, xz - zx],
        [xz + zx, yz + zy, zz - xx - yy, yx - xy],
        [zy - yz, xz - zx, yx - xy, xx + yy + zz],
    ]
    leading = np.linalg.eigh(gains)[1][:, -1]
    x, y, z, w = ((leading if leading[3] >= 0 else -leading) + 0.0).tolist()  # The sum turns -0.0 into 0.0.
    return x, y, z, w
