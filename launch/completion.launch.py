"""Starts the depth completion node. An argument that is given wins over the parameters file."""

from dataclasses import fields

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from dcnlar_ros.settings import NODE_NAME, Settings
from launch import LaunchContext, LaunchDescription


def start_node(context: LaunchContext) -> list[Node]:
    given = {
        each.name: ParameterValue(LaunchConfiguration(each.name), value_type=type(each.default))
        for each in fields(Settings)
        if context.launch_configurations[each.name]
    }
    if context.launch_configurations["use_sim_time"]:
        given["use_sim_time"] = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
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
        )
    ]


def generate_launch_description() -> LaunchDescription:
    defaults = PathJoinSubstitution([FindPackageShare("dcnlar_ros"), "config", "completion.yaml"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=defaults, description="The node's parameters."),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
            DeclareLaunchArgument("use_sim_time", default_value="", description="Take the time from /clock."),
            *(
                DeclareLaunchArgument(each.name, default_value="", description=each.metadata["about"])
                for each in fields(Settings)
            ),
            OpaqueFunction(function=start_node),
        ]
    )
