"""The node's publishers."""

from __future__ import annotations

from rclpy.lifecycle import LifecycleNode

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.outputs import OUTPUTS, Output
from dcnlar_ros.node.conversions import TYPES, to_ros


class Publishers:
    def __init__(self, node: LifecycleNode, cloud_cell: int) -> None:
        self._cloud_cell = cloud_cell
        self._publishers = {
            name: node.create_lifecycle_publisher(TYPES[kind], f"~/{name}", 5) for name, kind in OUTPUTS.items()
        }
        self.example = self._publishers["depth"].topic_name

    def wanted(self) -> list[str]:
        return [name for name, publisher in self._publishers.items() if publisher.get_subscription_count()]

    def publish(self, output: Output) -> list[str]:
        """Returns why some were left out, if any were."""
        omissions = []
        for name in self.wanted():
            try:
                self._publishers[name].publish(to_ros(output.message(name, self._cloud_cell), OUTPUTS[name]))
            except InputError as error:
                omissions.append(f"Publishing no points. {error}")
        return omissions
