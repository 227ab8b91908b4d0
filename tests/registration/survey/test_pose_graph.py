"""Adjustment and loop checks on made-up links, whose right answer is known."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from pointlk.registration.geometry import se3
from pointlk.registration.survey.adjustment import Network, adjust
from pointlk.registration.survey.levelling import level_stations
from pointlk.registration.survey.link import Basis, Link
from pointlk.registration.survey.link_graph import LinkGraph
from pointlk.registration.survey.loops import find_loops
from pointlk.registration.survey.pose_graph import PoseGraph

VOXEL = 0.2
ONE_MM = np.diag([1e8] * 3 + [1e6] * 3)


class Site:
    """Stations on a ring, 10 m apart, each file in a frame of its own."""

    def __init__(self, count, offset=0.0):
        rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, count, endpoint=False)
        self.places = 1.6 * count * np.c_[np.cos(angles), np.sin(angles), 0 * angles]
        turns = se3.exp(np.c_[rng.normal(size=(count, 3)), np.zeros((count, 3))])
        far = se3.translation(offset * rng.uniform(-1, 1, (count, 3)))
        self.poses = se3.translation(self.places) @ turns @ far

    def link(self, source, target, error=(0, 0, 0), **changes):
        """Off by `error`, in the site's frame."""
        from_site = np.linalg.inv(self.poses[target])
        transform = from_site @ se3.translation(np.array(error, float)) @ self.poses[source]
        centre = se3.apply(from_site, self.places[[source, target]]).mean(0)
        rivals = np.empty((0, 4, 4))
        fit = "aligned", "", rivals, True, centre, ONE_MM, 0.6, 1.0
        return replace(Link(source, target, Basis.SEARCH, transform, transform, *fit), **changes)

    def graph(self, links):
        return PoseGraph.of(len(self.poses), links, VOXEL)

    def errors(self, graph):
        """(S, 3) of each station's position, with the first one held."""
        found = self.poses[0] @ graph.poses @ np.linalg.inv(self.poses)
        return se3.apply(found, self.places[:, None])[:, 0] - self.places


def test_paths_are_shortest_and_poses_are_chained_within_each_group():
    site = Site(8)
    pairs = (1, 0), (1, 2), (3, 2), (3, 4), (0, 4), (1, 0), (7, 6)
    links = [site.link(*pair) for pair in pairs]
    graph = LinkGraph(8, links)
    assert graph.groups().tolist() == [0, 0, 0, 0, 0, 5, 6, 6]
    assert graph.path(1, 4) == [links[0], links[4]]
    assert graph.path(0, 6) == graph.path(5, 0) == LinkGraph(8, []).path(0, 1) == []
    assert np.allclose(site.poses[graph.groups()] @ graph.chained_poses(), site.poses)


@pytest.mark.parametrize("offset", [0, 5e6])
def test_a_misclosure_is_measured_and_shared_out(offset):
    site, stiff = Site(4, offset), np.diag([1e16] * 3 + [1e6] * 3)
    links = [site.link(n + 1, n, information=stiff) for n in range(3)]
    links.append(site.link(3, 0, (0, 0, 0.008), information=stiff))
    (loop,) = find_loops(4, links, VOXEL)
    assert loop.closes
    assert np.linalg.norm(loop.misclosure[:3, 3]) == pytest.approx(0.008, abs=1e-6)
    expected = np.outer([0, 0.002, 0.004, 0.006], [0, 0, 1])
    assert np.allclose(site.errors(site.graph(links)), expected, atol=1e-6)


def test_each_link_counts_only_in_the_directions_that_it_knows():
    site = Site(2)
    into_target = np.kron(np.eye(2), site.poses[0, :3, :3].T)
    links = [
        site.link(1, 0, error, information=into_target @ np.diag(weights) @ into_target.T)
        for error, weights in [
            ((0.01, 0, 0), [1e8, 1e8, 1e8, 1e6, 9e6, 1e6]),
            ((0, 0.01, 0), [1e8, 1e8, 1e8, 4e6, 1e6, 1e6]),
        ]
    ]
    assert np.allclose(site.errors(site.graph(links))[1], [0.002, 0.001, 0], atol=2e-5)


@pytest.mark.parametrize("bad", range(6))
def test_loops_single_out_a_wrong_link(bad):
    site = Site(4)
    pairs = enumerate(combinations(range(4), 2))
    links = [site.link(*pair, (0.5 * (n == bad), 0, 0)) for n, pair in pairs]
    graph = site.graph(links)
    assert set(links) - set(graph.used) == {links[bad]}
    assert len(graph.open_loops) == 2
    assert np.abs(site.errors(graph)).max() < 1e-9


@pytest.mark.parametrize("count", [3, 12])
def test_a_lone_open_loop_places_nothing_on_a_guess(count):
    site = Site(count)
    links = [site.link(n + 1, n) for n in range(count - 1)]
    graph = site.graph([*links, site.link(count - 1, 0, (1.2, 0, 0))])
    assert not graph.used
    assert len(set(graph.groups)) == count


def test_scans_that_do_not_fit_refute_the_unconfirmed_link_between_them():
    site = Site(4)
    links = [site.link(1, 0), site.link(2, 1), site.link(2, 0), site.link(3, 2, (2, 0, 0))]
    assert not site.graph(links).groups.any()
    misfit = site.link(3, 1, (2, 0, 0), basis=Basis.PREDICTED, status="failed")
    assert site.graph([*links, misfit]).groups.tolist() == [0, 0, 0, 3]
    assert not site.graph([*links, replace(misfit, overlap=0.1)]).groups.any()


@pytest.mark.parametrize("ambiguity", [{"observable": False}, {"rivals": np.eye(4)[None]}])
def test_a_link_that_depends_on_a_prediction_measures_but_never_places(ambiguity):
    site = Site(3)
    dependent = site.link(2, 0, basis=Basis.PREDICTED, **ambiguity)
    assert site.graph([site.link(1, 0), dependent]).groups.tolist() == [0, 0, 2]
    assert dependent in site.graph([site.link(1, 0), site.link(2, 1), dependent]).used


def test_a_given_pose_fills_in_only_what_the_scans_leave_free():
    site = Site(3)
    given = site.link(2, 0, (1, 0, 0), basis=Basis.GIVEN, observable=False)
    assert np.allclose(site.errors(site.graph([site.link(1, 0), given]))[2], [1, 0, 0])
    assert np.allclose(site.errors(site.graph([given, site.link(1, 0), site.link(2, 1)])), 0)


def test_sliding_along_a_free_direction_refutes_nothing():
    site = Site(2)
    into_target = np.kron(np.eye(2), site.poses[0, :3, :3].T)
    tube = into_target @ np.diag([1e8, 1e8, 1e8, VOXEL**-2, 1e6, 1e6]) @ into_target.T
    start = site.link(1, 0).transform
    fit = {"start": start, "information": tube, "observable": False, "status": "ambiguous"}
    assert not site.link(1, 0, (0.4, 0, 0), **fit).refutes_start(VOXEL)
    assert site.link(1, 0, (0.4, 0.2, 0), **fit).refutes_start(VOXEL)


def test_a_forced_link_outlasts_those_that_contradict_it():
    site = Site(3)
    forced = site.link(2, 0, (1.2, 0, 0), forced=True)
    assert site.graph([site.link(1, 0), site.link(2, 1), forced]).used == [forced]


def test_precision_grows_along_a_chain_as_the_errors_add_up():
    site, stiff = Site(5), np.diag([1e16] * 3 + [1e6] * 3)
    links = [site.link(n + 1, n, information=stiff) for n in range(4)]
    fit = adjust(Network(site.poses, np.zeros((5, 3)), np.arange(5) == 0, links))
    assert np.allclose(fit.station_covariances()[:, 3, 3], 1e-6 * np.arange(5), atol=1e-10)


@pytest.mark.parametrize("turned", [True, False], ids=["on a tripod", "on rails"])
def test_levelling_straightens_a_chain_of_scanners_that_were_turned(turned):
    site, rng = Site(30), np.random.default_rng(1)
    site.places = np.outer(10.0 * np.arange(30), [1, 0, 0])
    headings = np.outer(turned * rng.uniform(0, 7, 30), np.eye(6)[2])
    site.poses = se3.translation(site.places) @ se3.exp(headings)
    links = []
    for n in range(29):  # each tips the chain up by the same angle
        link = site.link(n + 1, n)
        tip = se3.turn_about(link.centre, site.poses[n, :3, :3].T @ [0, 1e-4, 0])
        links.append(replace(link, transform=tip @ link.transform))
    tilts = level_stations(links)
    assert len(tilts) == 30 * turned
    network = Network(site.poses, np.zeros((30, 3)), np.arange(30) == 0, links, tilts=tilts)
    assert (abs(adjust(network).poses[-1, 2, 3]) < 0.05) == turned
