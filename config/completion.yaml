# The node's parameters, at their defaults. Copy this file and pass it as params_file:=FILE
# to the launch file, or as --params-file FILE to `dcnlar complete` and `dcnlar eval`.
/**:
  ros__parameters:
    # auto looks for the topics of every driver in docs/node.md; a driver's name, for its own only.
    camera: auto

    # Empty topics are found. Set them for another driver, or to choose among several cameras.
    # A topic that ends in /compressed or /compressedDepth works too.
    color_topic: ""
    depth_topic: ""
    camera_info_topic: ""

    # For unaligned depth with no /tf_static: "x y z qx qy qz qw", in metres. It takes a point from the depth
    # image's frame to the colour image's, as `ros2 run tf2_ros tf2_echo COLOUR_FRAME DEPTH_FRAME` prints it.
    # For kinect_ros2, which publishes none: "-0.025 0 0 0 0 0 1".
    depth_to_color: ""

    # dcnlar is guided by colour, and sbi needs none. auto takes dcnlar whenever colour is aligned or can be
    # registered. It can change while the node runs.
    method: auto

    # auto takes cuda when torch can use a GPU, and cpu otherwise.
    device: auto

    # auto is OpenVINO on the CPU and a CUDA graph on a GPU. torch is slower, and compiles nothing.
    runtime: auto

    # dcnlar-full (for a GPU), sbi-paper, or a file from `python -m training.train`. It replaces the one method that it names.
    weights: ""

    # Metres per unit of 16-bit depth.
    depth_scale: 0.001

    # Metres per unit of float depth. ROS's convention is metres; 0.001 declares millimetres.
    float_depth_scale: 1.0

    # ~/depth_trusted and ~/points keep the estimates that have at least this probability of being within 5%.
    # It can change while the node runs.
    trust_threshold: 0.9

    # ~/depth_clean and ~/points_clean keep a reading for this many seconds. With 0 they have no history.
    memory: 1.0

    # Colour whose stamp is more seconds than this from the depth frame's is not used.
    max_stamp_gap: 0.05

    # Depth waits this many seconds for late colour, and then goes on without. A recording always waits.
    max_color_wait: 0.1

    # CPU threads that work on one frame. A second one saves far less time than it takes from the robot.
    threads: 1

    # nearest is our own pairer. approximate and exact are those of message_filters.
    sync_policy: nearest

    # The clouds keep the nearest point of each square of this many pixels a side.
    cloud_cell: 4

    # An inference hangs once it has taken this many seconds, and three times as long as the one before it.
    # The measured depth then passes through until it returns.
    inference_timeout: 1.0

    # false leaves the node unconfigured, for a lifecycle manager.
    autostart: true
