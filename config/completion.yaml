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

    # dcnlar is guided by colour, and sbi needs none. auto takes dcnlar whenever there is aligned colour.
    method: auto

    # auto takes cuda when torch can use a GPU, and cpu otherwise.
    device: auto

    # A file from `python -m training.train`. It replaces the one method that it names.
    weights: ""

    # Metres per unit of 16-bit depth. Float depth is always metres.
    depth_scale: 0.001

    # ~/depth_trusted keeps the estimates that have at least this chance of being within 5%.
    trust_threshold: 0.9

    # Colour whose stamp is more seconds than this from the depth frame's is not used.
    max_stamp_gap: 0.05

    # CPU threads that work on one frame. A second one saves far less time than it takes from the robot.
    threads: 1
