"""The nodes of a GLB at rest: their transforms, and the box that their meshes fill."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worldstore.catalog.models.glb_file import GlbFile, invalid, pick
from worldstore.catalog.models.model import Floats, Node, Transform


def rest_transform(node: Any) -> Transform:
    if node.matrix is not None:
        return _decomposed(_numbers(node.matrix, (0.0,) * 16, "matrix").reshape(4, 4).T)
    rotation = _numbers(node.rotation, Transform.rotation, "rotation")
    if not (length := np.linalg.norm(rotation)) > 1e-9:
        raise invalid("The rotation has length 0.")
    translation = _numbers(node.translation, Transform.translation, "translation")
    return _transform(translation, rotation / length, _numbers(node.scale, Transform.scale, "scale"))


def mesh_extent(file: GlbFile, nodes: Sequence[Node]) -> Floats | None:
    """The lowest and the highest corner, over every vertex."""
    document, frames, corners = file.document, _frames(nodes), []
    for node, frame in zip(document.nodes or (), frames, strict=True):
        for primitive in () if node.mesh is None else pick(document.meshes, node.mesh, "mesh").primitives:
            if getattr(primitive.attributes, "POSITION", None) is None:
                continue
            points = file.read(primitive.attributes.POSITION, "VEC3")
            if node.skin is None or primitive.attributes.JOINTS_0 is None:
                points = points @ frame[:3, :3].T + frame[:3, 3]
            else:  # glTF ignores the transform of a skinned mesh's own node.
                points = _skinned(file, points, primitive.attributes, pick(document.skins, node.skin, "skin"), frames)
            corners += [points.min(0), points.max(0)]
    return np.array([np.min(corners, 0), np.max(corners, 0)]) if corners else None


def _skinned(file: GlbFile, points: Floats, attributes: Any, skin: Any, frames: Floats) -> Floats:
    palette = frames[skin.joints]
    if skin.inverseBindMatrices is not None:
        inverses = file.read(skin.inverseBindMatrices, "MAT4")[: len(palette)]
        palette = palette @ inverses.reshape(len(palette), 4, 4).transpose(0, 2, 1)
    moved, group = np.zeros_like(points), 0
    while (accessor := getattr(attributes, f"JOINTS_{group}", None)) is not None:
        joints = file.read(accessor, "VEC4").astype(np.intp)
        weights = file.read(getattr(attributes, f"WEIGHTS_{group}", None), "VEC4")
        joints[weights == 0] = 0
        if not 0 <= joints.min() <= joints.max() < len(palette):
            raise invalid("A vertex follows a joint that its skin does not have.")
        for joint, weight in zip(joints.T, weights.T, strict=True):
            moved += weight[:, None] * (np.einsum("nij,nj->ni", palette[joint, :3, :3], points) + palette[joint, :3, 3])
        group += 1
    return moved


def _frames(nodes: Sequence[Node]) -> Floats:
    """Each node's matrix in the model's space."""
    frames: dict[int | None, Floats] = {None: np.eye(4)}
    for start in range(len(nodes)):
        chain, at = [], start
        while at not in frames:
            chain.append(at)
            if (parent := nodes[at].parent) is None:
                break
            at = parent
        for at in reversed(chain):
            frames[at] = frames[nodes[at].parent] @ _matrix(nodes[at].rest)
    return np.array([frames[at] for at in range(len(nodes))])


def _matrix(transform: Transform) -> Floats:
    x, y, z, w = transform.rotation
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * transform.scale
    matrix[:3, 3] = transform.translation
    return matrix


def _decomposed(matrix: Floats) -> Transform:
    linear = matrix[:3, :3]
    scale = np.linalg.norm(linear, axis=0) * (-1 if np.linalg.det(linear) < 0 else 1, 1, 1)
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = linear / np.where(scale == 0, 1, scale)
    # The nearest rotation is this matrix's largest eigenvector (Bar-Itzhack), at any angle and with a flattened axis.
    symmetric = [
        [xx - yy - zz, yx + xy, zx + xz, zy - yz],
        [yx + xy, yy - xx - zz, zy + yz, xz - zx],
        [zx + xz, zy + yz, zz - xx - yy, yx - xy],
        [zy - yz, xz - zx, yx - xy, xx + yy + zz],
    ]
    rotation = np.linalg.eigh(symmetric)[1][:, -1]
    transform = _transform(matrix[:3, 3], -rotation if rotation[3] < 0 else rotation, scale)
    if not np.allclose(_matrix(transform), matrix, rtol=0, atol=1e-3 * max(np.abs(scale).max(), 1e-3)):
        raise invalid("The matrix is not a translation, a rotation and a scale: it shears or projects.")
    return transform


def _numbers(given: Any, default: tuple[float, ...], what: str) -> Floats:
    values = np.array(default if given is None else given, np.float64)
    if values.shape != (len(default),) or not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise invalid(f"The {what} is not {len(default)} finite numbers.")
    return values


def _transform(translation: Floats, rotation: Floats, scale: Floats) -> Transform:
    return Transform(tuple(translation.tolist()), tuple(rotation.tolist()), tuple(scale.tolist()))
