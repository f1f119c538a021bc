"""Starts the depth completion node. An argument that is given wins over the parameters file."""

from dataclasses import fields
from itertools import count

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.events.process import ProcessExited
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from dcnlar_ros.params_file import typed_settings
from dcnlar_ros.settings import NODE_NAME, Settings, misspellings
from launch import LaunchContext, LaunchDescription

CANNOT_RUN = 1  # the node's exit status


def start_node(context: LaunchContext) -> list[Node]:
    for warning in misspellings(context.launch_configurations):
        get_logger(NODE_NAME).warning(warning)
    texts = {name: text for name, text in context.launch_configurations.items() if text}
    given = {name: ParameterValue(value, value_type=type(value)) for name, value in typed_settings(texts).items()}
    if "use_sim_time" in texts:
        given["use_sim_time"] = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
    earlier_exits = count()

    def end_launch_if_refused(event: ProcessExited, context: LaunchContext) -> None:
        # A node that has run is started again, whatever ended it: its fault must not stop the rest of a robot.
        if next(earlier_exits) == 0 and event.returncode == CANNOT_RUN:
            raise RuntimeError(f"{NODE_NAME} cannot start. Its message is above.")

    return [
        Node(
            package="dcnlar_ros",
            executable="completion_node",
            name=NODE_NAME,
            namespace=LaunchConfiguration("namespace"),
            # Passed by hand, because launch_ros only warns about a file that is missing.
            ros_arguments=["--params-file", LaunchConfiguration("params_file")],
            parameters=[given] if given else None,
            output="screen",
            respawn=True,
            respawn_delay=2.0,
            on_exit=end_launch_if_refused,
        )
    ]


def generate_launch_description() -> LaunchDescription:
    defaults = PathJoinSubstitution([FindPackageShare("dcnlar_ros"), "config", "completion.yaml"])
    arguments = [
        DeclareLaunchArgument("params_file", default_value=defaults, description="The node's parameters."),
        DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
        DeclareLaunchArgument("use_sim_time", default_value="", description="Take the time from /clock."),
        *(
            DeclareLaunchArgument(each.name, default_value="", description=each.metadata["about"])
            for each in fields(Settings)
        ),
    ]
    # The group is a scope. Without it, whatever a bringup file includes after this one would inherit our defaults.
    return LaunchDescription([GroupAction([*arguments, OpaqueFunction(function=start_node)])])
