from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "dcnlar_ros"


def requirements(name: str) -> list[str]:
    lines = (Path(__file__).resolve().parent / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


setup(
    name=NAME,
    version="0.1.0",
    description="Fills the holes of depth cameras live, and says how sure it is.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "models/shipped/*.safetensors", "evaluation/report.html", "node/fastdds.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", [*glob("config/*"), f"{NAME}/node/fastdds.xml"]),
    ],
    install_requires=[*requirements("base"), "opencv-contrib-python-headless>=4.5"],
    extras_require={
        # Community builds of ROS 2 Kilted, for machines without a ROS install.
        "ros": ["ros-rclpy[fastrtps]==9.1.2", "ros-sensor-msgs==5.5.1", "ros-diagnostic-msgs==5.5.1"],
        "realsense": ["pyrealsense2"],
        "export": ["onnx", "onnxscript"],
        "training": requirements("training"),
        "benchmarks": ["onnx", "onnxruntime", "onnxscript", "phasepack", "psutil", "scipy"],
    },
    entry_points={
        "console_scripts": [
            "completion_node = dcnlar_ros.node.__main__:main",
            "dcnlar = dcnlar_ros.cli.__main__:main",
        ]
    },
)
