"""Phantom and missed cells of a costmap, on simulated drives past dark, thin, low and near obstacles.

python -m benchmarks.navigation [--weights FILE] [--tuning] [--filtered]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np

from benchmarks.navigation_layers import CELL, Clouds, DecayingLayer, VoxelLayer, cell_centres, shipped_layer
from benchmarks.streams import print_heading, print_row
from dcnlar_ros import Stream
from dcnlar_ros.depth import MILLIMETRE
from dcnlar_ros.evaluation.realsense import Chain
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.clouds import clean_cloud, nearest_points
from dcnlar_ros.observation import Observation
from dcnlar_ros.synthetic.courses import KINDS, RATE, SIZE, Moment, course
from dcnlar_ros.synthetic.drives import intrinsics
from dcnlar_ros.synthetic.render import BOX, render
from dcnlar_ros.synthetic.sensors import SENSORS, colour_camera

SCORED, TUNING = range(18), range(100, 112)  # seeds, which the sensors take in turn. Never tune on the scored ones
UPDATES = 5  # of the costmap, each second
TOLERANCE = 0.1  # metres from every obstacle, beyond which a mark is a phantom
RANGE = 2.5  # metres; cells count within it, and not behind the camera
CLOUD_CELL = 2  # the default's share of a 640x480 frame
MODEL = CameraModel(*SIZE, *intrinsics(*SIZE))
TO_MAP = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # from the scene's axes

EXACT, RAW, CHAIN, FILLED = "Exact depth", "Raw depth", "RealSense chain", "…with hole filling"
MEASURED, TRUSTED, CLEAN = (f"/depth_completion/{name}" for name in ("points_measured", "points", "points_clean"))
ADDED_LAYER, CLEAN_LAYER = shipped_layer("nav2_costmap.yaml"), shipped_layer("nav2_costmap_clean.yaml")
COSTMAP, CLOUD = "The whole costmap", "The newest cloud alone"
Counts = dict[tuple[str, str], Counter[str]]  # by table and row: phantoms, and the missed cells of each kind


def sensor_of(seed: int) -> str:
    return list(SENSORS)[seed % len(SENSORS)]


def recorded(seed: int) -> Iterator[tuple[Moment, np.ndarray, np.ndarray, np.ndarray]]:
    """With exact depth, measured depth and colour."""
    rng, sensor = np.random.default_rng([17, seed]), SENSORS[sensor_of(seed)]
    for moment in course(seed):
        view = render(moment.scene)
        exact, raw = (np.rint(each / MILLIMETRE) for each in (view.depth, sensor(rng, moment.scene, view)))
        yield moment, exact.astype(np.uint16), raw.astype(np.uint16), colour_camera(rng, view)


def processed(seed: int, stream: Stream, filtered: bool) -> Iterator[tuple[Moment, Clouds]]:
    """The clouds at each update of the costmap, in the optical frame. Like the node, the stream gets no poses."""
    chain = Chain(*SIZE, MODEL.fx)
    for frames, (moment, exact, raw, rgb) in enumerate(recorded(seed), 1):
        depths = {EXACT: exact, RAW: raw} | dict(zip((CHAIN, FILLED), chain(raw)))
        given = depths[CHAIN if filtered else RAW]
        result = stream(given, rgb, stamp=moment.stamp)
        if frames % (RATE // UPDATES) == 0:
            depths |= {MEASURED: given, TRUSTED: result.trusted}
            clouds = {name: nearest_points(depth, MILLIMETRE, MODEL, CLOUD_CELL) for name, depth in depths.items()}
            clean = clean_cloud(Observation(given, MILLIMETRE, rgb), result, MODEL, CLOUD_CELL)
            yield moment, clouds | {CLEAN: np.column_stack([clean[axis].ravel() for axis in "xyz"])}


def layer_on(topic: str, clears: bool = True) -> VoxelLayer:
    """The clean configuration's own layer on another cloud, so that only the depth differs."""
    marking, clearing = ({**CLEAN_LAYER[name], "topic": topic} for name in ("clean", "measured"))
    return VoxelLayer(CLEAN_LAYER | {"clean": marking, "measured": clearing | {"clearing": clears}})


def distances_to_obstacles(moment: Moment) -> np.ndarray:
    """From the centre of each cell to each obstacle's footprint."""
    centres, distances = np.pad(cell_centres(), [(0, 0), (0, 0), (0, 1)]) @ TO_MAP, []
    for kind, solid in moment.obstacles:
        offset, half = np.abs((centres - solid.centre) @ solid.rotation)[..., ::2], solid.half_size[::2]
        if kind == "wall":
            distances.append((half - offset).min(-1))
        elif solid.shape == BOX:
            distances.append(np.linalg.norm((offset - half).clip(0), axis=-1))
        else:
            distances.append(np.linalg.norm(offset, axis=-1) - half[0])
    return np.array(distances)


def widened(cells: np.ndarray) -> np.ndarray:
    return cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def count(updates: Sequence[tuple[Moment, Clouds]]) -> Counts:
    """The mean over a drive's updates. Whatever exact depth gets wrong too is Nav2's doing, and does not count."""
    costmaps = {name: [layer_on(name)] for name in (EXACT, RAW, CHAIN, FILLED)}
    costmaps["nav2_costmap.yaml"] = [layer_on(MEASURED), DecayingLayer(ADDED_LAYER)]
    costmaps["nav2_costmap_clean.yaml"] = [VoxelLayer(CLEAN_LAYER)]
    counts: Counts = defaultdict(Counter)
    for moment, clouds in updates:
        rotation, origin = TO_MAP @ moment.pose[:3, :3], TO_MAP @ moment.pose[:3, 3]
        update = {name: points @ rotation.T + origin for name, points in clouds.items()}, origin, moment.stamp
        marks = {(CLOUD, name): layer_on(name, clears=False).update(*update) for name in clouds if name != MEASURED}
        for name, layers in costmaps.items():
            marks[COSTMAP, name] = np.any([layer.update(*update) for layer in layers], axis=0)

        offsets, distances = cell_centres() - origin[:2], distances_to_obstacles(moment)
        counted = (np.linalg.norm(offsets, axis=-1) < RANGE) & (offsets @ rotation[:2, 2] > 0)
        is_free, is_occupied = counted & (distances.min(0) > TOLERANCE), counted & (distances.min(0) < CELL)
        exact = {table: marks.pop((table, EXACT)) for table in (COSTMAP, CLOUD)}
        kinds = np.array([kind for kind, _ in moment.obstacles])[distances.argmin(0)]
        for (table, name), marked in marks.items():
            phantoms = marked & is_free & ~widened(exact[table])
            missed = exact[table] & is_occupied & ~widened(marked)
            counts[table, name].update(kinds[missed].tolist(), phantoms=phantoms.sum(), missed=missed.sum())
    return {row: Counter({key: total / len(updates) for key, total in each.items()}) for row, each in counts.items()}


def print_tables(drives: Mapping[int, Counts]) -> None:
    def mean(row: tuple[str, str], key: str, sensor: str | None = None) -> float:
        return float(np.mean([each[row][key] for seed, each in drives.items() if sensor in (None, sensor_of(seed))]))

    for table in (COSTMAP, CLOUD):
        title = f"{table}: mean cells at an update, and phantom / missed by sensor"
        print_heading(title, "Source", "Phantom", "Missed", "Over raw's", *SENSORS, *(f"missed {k}" for k in KINDS))
        for row in (row for row in next(iter(drives.values())) if row[0] == table):
            keys = "phantoms", "missed"
            print_row(
                row[1],
                *(mean(row, key) for key in keys),
                " / ".join(f"{mean(row, key) / mean((table, RAW), key):.2f}" for key in keys),
                *(" / ".join(f"{mean(row, key, sensor):.1f}" for key in keys) for sensor in SENSORS),
                *(mean(row, kind) for kind in KINDS),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights")
    parser.add_argument("--tuning", action="store_true", help="other drives, on which anything may be tuned")
    parser.add_argument("--filtered", action="store_true", help="give the stream the RealSense chain's depth")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    stream = Stream(intrinsics(*SIZE), weights=options.weights, threads=1)  # each drive's stamps start it afresh
    seeds = TUNING if options.tuning else SCORED
    print_tables({seed: count(list(processed(seed, stream, options.filtered))) for seed in seeds})


if __name__ == "__main__":
    main()
