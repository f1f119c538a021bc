"""The shipped Nav2 configurations, and the benchmark that scores them."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import yaml

from benchmarks.navigation_layers import CELL, CORNER, DecayingLayer, VoxelLayer, shipped_layer
from dcnlar_ros.messages.outputs import OUTPUTS
from dcnlar_ros.messages.types import POINT_CLOUD
from dcnlar_ros.settings import NODE_NAME
from dcnlar_ros.synthetic.courses import course
from dcnlar_ros.synthetic.render import render
from dcnlar_ros.synthetic.sensors import SENSORS

CONFIG = Path(__file__).parents[1] / "config"
TOPICS = {name: f"/{NODE_NAME}/{name}" for name, kind in OUTPUTS.items() if kind == POINT_CLOUD}
ADDED, CLEAN = shipped_layer("nav2_costmap.yaml"), shipped_layer("nav2_costmap_clean.yaml")
CAMERA = np.array([0.01, 0.01, 0.35])
POST, BEYOND = [1.02, 0.01, 0.35], [2.02, 0.01, 0.35]


def sources(layer):
    return [layer[name] for name in layer["observation_sources"].split()]


def marks(layer, stamp=0.0, **points):
    """How many cells ahead of the camera each mark lies."""
    clouds = {topic: np.reshape(points.get(name, []), (-1, 3)) for name, topic in TOPICS.items()}
    return (np.nonzero(layer.update(clouds, CAMERA, stamp))[0] + round(CORNER[0] / CELL)).tolist()


@pytest.mark.parametrize("file", sorted(path.name for path in CONFIG.glob("nav2*")))
def test_only_readings_of_the_present_frame_clear(file):
    layer = shipped_layer(file)
    assert layer["combination_method"] == 1
    for source in sources(layer):
        assert source["topic"] in TOPICS.values() and source["data_type"] == "PointCloud2"
        if source["clearing"]:
            assert (source["topic"], source["observation_persistence"]) == (TOPICS["points_measured"], 0)


def test_the_clean_configuration_marks_from_its_cloud_alone_and_stops_without_it():
    (marking,) = (source for source in sources(CLEAN) if source["marking"])
    monitor = yaml.safe_load((CONFIG / "nav2_costmap_clean.yaml").read_text())["collision_monitor"]["ros__parameters"]
    assert marking["topic"] == monitor["clean_depth"]["topic"] == TOPICS["points_clean"]
    assert 0 < marking["expected_update_rate"] <= 0.5 and 0 < monitor["clean_depth"]["source_timeout"] <= 0.5
    assert CLEAN["z_voxels"] <= 16
    assert not any(source["expected_update_rate"] for source in sources(ADDED))


def test_the_clean_layer_keeps_a_mark_until_a_reading_sees_through_it():
    layer = VoxelLayer(CLEAN)
    assert marks(layer, points_measured=POST, points=POST) == []
    assert marks(layer, points_clean=[POST, [np.nan] * 3, [1.5, 0, 0.03], [2.6, 0, 0.35]]) == [20]
    assert marks(layer, 100, points_clean=BEYOND) == [20, 40]
    assert marks(layer, points_measured=[2.02, 0.01, 1.0]) == [20, 40]  # this ray passes above
    assert marks(layer, points_measured=BEYOND, points_clean=POST) == [20, 40]
    assert marks(layer, points_measured=BEYOND) == [40]
    assert marks(layer, points_measured=[50, 0.01, 0.35]) == []


def test_the_added_layer_forgets_by_time_alone():
    layer = DecayingLayer(ADDED)
    assert marks(layer, 0, points=POST) == marks(layer, 0.4, points_measured=BEYOND) == [20]
    assert marks(layer, 0.6) == []


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_sensor_is_mostly_right_and_blind_to_what_is_near(sensor):
    rng, (first, *_, last) = np.random.default_rng(0), course(102)
    view = render(first.scene)
    depth = SENSORS[sensor](rng, first.scene, view)
    assert depth.dtype == np.float32 and 0.6 < (depth > 0).mean() < 1
    assert 0.8 < (np.abs(depth - view.depth) < 0.05 * view.depth)[depth > 0].mean() < 1
    view = render(last.scene)
    assert (view.depth < 0.25).mean() > 0.3
    assert not SENSORS[sensor](rng, last.scene, view)[view.depth < 0.25].any()


def test_the_benchmark_counts_phantoms_and_missed_cells():
    pytest.importorskip("pyrealsense2", reason="needs the `realsense` extra")
    from benchmarks import navigation as nav

    (moment,) = islice(course(102), 20, 21)
    exact = nav.nearest_points(render(moment.scene).depth, 1, nav.MODEL, 2)
    clouds = dict.fromkeys([nav.EXACT, nav.RAW, nav.MEASURED, nav.TRUSTED, nav.CLEAN], exact)
    counts = nav.count([(moment, clouds | {nav.CHAIN: np.vstack([exact, [0, 0, 0.5]]), nav.FILLED: exact[:0]})])
    for table in (nav.COSTMAP, nav.CLOUD):
        assert not +counts[table, nav.RAW]
        assert +counts[table, nav.CHAIN] == {"phantoms": 1}
        blind = counts[table, nav.FILLED]
        assert blind["missed"] == sum(blind[kind] for kind in nav.KINDS) > blind["near"] > 0
