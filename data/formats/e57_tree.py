"""The tree of an E57 file, through the libE57Format binding in pye57."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57

from ..reading import require_count
from .quaternion import to_pose
from .stream import CHUNK_POINTS, slices

Node = Any  # an element of the tree

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ", "cartesianInvalidState")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation", "sphericalInvalidState")


@contextmanager
def opened(path: Path, mode: str) -> Iterator[Any]:
    try:
        with closing(libe57.ImageFile(str(path), mode)) as file:
            yield file
    except libe57.E57Exception as error:
        if mode == "r":
            raise
        raise OSError(str(error).partition("\n")[0]) from error


def children(node: Node) -> dict[str, Node]:
    children = (node[index] for index in range(len(node)))
    return {child.elementName(): child for child in children}


def value_at(node: Node, name: str, default: Any) -> Any:
    if not node.isDefined(name):
        return default
    leaf = node[name]
    return leaf.scaledValue() if isinstance(leaf, libe57.ScaledIntegerNode) else leaf.value()


def pose_of(node: Node) -> np.ndarray:
    translation = [value_at(node, f"pose/translation/{axis}", 0.0) for axis in "xyz"]
    return to_pose(translation, [value_at(node, f"pose/rotation/{axis}", 0.0) for axis in "wxyz"])


def leaves(vector: Node) -> dict[str, Node]:
    """The fields of a compressed vector, by their paths."""

    def below(node: Node, prefix: str) -> Iterator[tuple[str, Node]]:
        for name, child in children(node).items():
            if isinstance(child, libe57.StructureNode | libe57.VectorNode):
                yield from below(child, f"{prefix}{name}/")
            else:
                yield prefix + name, child

    return dict(below(libe57.StructureNode(vector.prototype()), ""))


def fields_of(vector: Node) -> dict[str, str]:
    """The numeric fields of a compressed vector, each with a type that holds its stored values."""
    numeric = {
        n: leaf for n, leaf in leaves(vector).items() if not isinstance(leaf, libe57.StringNode)
    }
    return {n: "d" if isinstance(leaf, libe57.FloatNode) else "q" for n, leaf in numeric.items()}


def _buffers(file: Any, types: Mapping[str, str], size: int) -> tuple[dict[str, np.ndarray], Any]:
    """Arrays that the library fills or drains. Integer ones get scaled integers unscaled."""
    arrays = {name: np.empty(max(1, min(size, CHUNK_POINTS)), code) for name, code in types.items()}
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(
            libe57.SourceDestBuffer(file, name, array, len(array), True, types[name] == "d")
        )
    return arrays, buffers


def read_vector(file: Any, vector: Node, types: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    total, found = vector.childCount(), 0
    if total:
        arrays, buffers = _buffers(file, types, total)
        with closing(vector.reader(buffers)) as reader:
            while count := reader.read():
                found += count
                yield {name: array[:count].copy() for name, array in arrays.items()}
    require_count(total, found)


def write_vector(
    file: Any, vector: Node, blocks: Iterable[Mapping[str, np.ndarray]], size: int
) -> None:
    arrays, buffers = _buffers(file, fields_of(vector), size)
    with closing(vector.writer(buffers)) as writer:
        for block in blocks:
            for rows in slices(len(next(iter(block.values())))):
                for name, array in arrays.items():
                    array[: rows.stop - rows.start] = block[name][rows]
                writer.write(rows.stop - rows.start)


def tree_of(file: Any, value: Any) -> Node:
    """The tree for nested dicts of numbers and text."""
    if isinstance(value, dict):
        structure = libe57.StructureNode(file)
        for name, child in value.items():
            structure.set(name, tree_of(file, child))
        return structure
    kinds = {str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}
    return kinds[type(value)](file, value) if type(value) in kinds else value


def copy_tree(node: Node, file: Any, payloads: list[tuple[Node, Node]], text: bool = True) -> Node:
    """A subtree in another file. `payloads` gains the old and new nodes of data still to copy."""
    if isinstance(node, libe57.StructureNode):
        kept = [
            (n, c)
            for n, c in children(node).items()
            if text or not isinstance(c, libe57.StringNode)
        ]
        return tree_of(file, {name: copy_tree(child, file, payloads, text) for name, child in kept})
    if isinstance(node, libe57.VectorNode):
        copy = libe57.VectorNode(file, node.allowHeteroChildren())
        for child in children(node).values():
            copy.append(copy_tree(child, file, payloads, text))
        return copy
    if isinstance(node, libe57.CompressedVectorNode):
        # The binding has no buffers for text, and crashes if asked for codecs where there are none.
        prototype = copy_tree(libe57.StructureNode(node.prototype()), file, payloads, text=False)
        copy = libe57.CompressedVectorNode(file, prototype, libe57.VectorNode(file, True))
    elif isinstance(node, libe57.BlobNode):
        copy = libe57.BlobNode(file, node.byteCount())
    else:
        return _copy_leaf(node, file)
    payloads.append((node, copy))
    return copy


def _copy_leaf(node: Node, file: Any) -> Node:
    if isinstance(node, libe57.StringNode):
        return libe57.StringNode(file, node.value())
    # A prototype's field may have no value, which reads as 0 even where its limits exclude that.
    low, high = node.minimum(), node.maximum()
    if isinstance(node, libe57.ScaledIntegerNode):
        value = min(max(node.rawValue(), low), high)
        return libe57.ScaledIntegerNode(file, value, low, high, node.scale(), node.offset())
    value = min(max(node.value(), low), high)
    if isinstance(node, libe57.IntegerNode):
        return libe57.IntegerNode(file, value, low, high)
    return libe57.FloatNode(file, value, node.precision(), low, high)
