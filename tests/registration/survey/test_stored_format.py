"""Survey folders in the layout of release 0.1.0, which is spelled out here and must stay open."""

import hashlib
import json

import numpy as np
import pytest

from pointlk.backbones import load_model
from pointlk.data import write_points
from pointlk.data.simulation import simulate
from pointlk.registration.survey import survey

VOXEL = 0.3


def key(*parts):
    encoded = (p.tobytes() if isinstance(p, np.ndarray) else repr(p).encode() for p in parts)
    return hashlib.sha256(b"".join(encoded)).hexdigest()[:24]


@pytest.fixture(scope="module")
def site():
    return simulate("drift", 0, stations=2, step=1.0, spacing=5)


@pytest.fixture
def stored(site, tmp_path):
    """Writes two scans, and the work of a reader that took their axes in the given order."""

    def write(axes, lit=False):
        weights = (tensor.numpy() for tensor in load_model().state_dict().values())
        (folder := tmp_path / key("0.1.0", False, None, *weights)).mkdir()
        paths, keys = [tmp_path / "a.ply", tmp_path / "b.ply"], []

        def save(name, **record):
            np.savez(folder / f"{name}.npz", format_version=1, **record)

        save("voxel", voxel=VOXEL)
        for path, station in zip(paths, site, strict=True):
            write_points(path, station.points, station.intensity if lit else None)
            keys.append(key(key(hashlib.sha256(path.read_bytes()).hexdigest(), None), 0))
            save(f"size-{keys[-1]}", voxel=VOXEL, unit=0.0)
            save(
                f"sketch-{key(VOXEL)[:8]}-{keys[-1]}",
                position=np.zeros(3),
                outline=station.points[::20, axes],
                descriptors=np.eye(32, dtype=np.float32),
                rarities=np.zeros(32, np.float32),
            )
        save(
            "link-00000001",
            source=keys[1],
            target=keys[0],
            basis="search",
            start=np.eye(4),
            transform=site[1].pose_in(site[0])[np.ix_([*axes, 3], [*axes, 3])],
            status="aligned",
            reason="the surfaces agree, and no other pose comes close",
            rivals=np.empty((0, 4, 4)),
            pinned=True,
            centre=np.zeros(3),
            information=1e6 * np.eye(6),
            overlap=0.7,
            rms_mm=2.5,
        )
        return paths

    return write


def test_stored_links_are_taken_up_and_the_result_keeps_its_keys(stored, site, tmp_path):
    paths = stored([0, 1, 2])
    for _ in range(2):
        result = survey(paths, resume=tmp_path)
        assert (result.alignments_made, result.alignments_reused) == (0, 1)
        assert np.allclose(result.poses["b.ply"], site[1].pose_in(site[0]), atol=1e-9)
    saved = json.loads(json.dumps(result.to_dict()))
    assert " ".join(saved["stations"][0]).startswith("name path scan pose position note")
    released = {
        "source": "b.ply",
        "target": "a.ply",
        "basis": "search",
        "outcome": "used",
        "reason": "the surfaces agree, and no other pose comes close",
        "overlap": 0.7,
        "rms_mm": 2.5,
        "correction_mm": pytest.approx(0, abs=1e-6),
        "correction_mdeg": pytest.approx(0, abs=1e-6),
    }
    assert {key: saved["links"][0][key] for key in released} == released


def test_links_between_misread_points_are_made_again(stored, site, tmp_path):
    paths = stored([1, 0, 2])
    result = survey(paths, resume=tmp_path)
    assert (result.alignments_made, result.alignments_reused) == (1, 0)
    assert np.allclose(result.poses["b.ply"], site[1].pose_in(site[0]), atol=0.01)
    assert survey(paths, resume=tmp_path).alignments_made == 0


def test_stored_links_were_made_by_shape_alone(stored, tmp_path):
    paths = stored([0, 1, 2], lit=True)
    assert survey(paths, resume=tmp_path, intensity=False).alignments_reused == 1
    assert survey(paths, resume=tmp_path).alignments_reused == 0
