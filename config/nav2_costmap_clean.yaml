# Nav2 on clean depth: this layer takes the place of the one that has your camera's cloud. The robot then depends on
# this node, and stops when it falls silent. Merge it into your Nav2 parameters. See docs/navigation.md.
local_costmap:
  local_costmap:
    ros__parameters:
      # Keep your other sensors in layers of their own, or their rays would clear what only the camera sees:
      # plugins: ["obstacle_layer", "clean_depth_layer", "inflation_layer"]
      clean_depth_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        enabled: true
        # Nav2 allows 16 voxels. They must reach above the robot and its camera: 1.6 m here.
        origin_z: 0.0
        z_voxels: 16
        z_resolution: 0.1
        max_obstacle_height: 2.0
        mark_threshold: 0
        combination_method: 1  # the maximum: it takes no cost from other layers
        publish_voxel_map: false
        observation_sources: clean measured
        clean:
          topic: /depth_completion/points_clean
          data_type: PointCloud2
          marking: true
          clearing: false  # an estimate or a remembered reading must never clear
          min_obstacle_height: 0.05
          max_obstacle_height: 2.0
          obstacle_max_range: 2.5
          expected_update_rate: 0.5  # seconds without a cloud, after which the controller gives no more commands
        measured:
          topic: /depth_completion/points_measured
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -1.0  # points outside this band do not clear, and the floor clears the most
          max_obstacle_height: 10.0
          raytrace_max_range: 3.0
          observation_persistence: 0.0  # the newest frame alone

# Recoveries and docking do not ask whether the costmap is stale. From Jazzy on, this source stops them too.
collision_monitor:
  ros__parameters:
    # Add it to your own list:
    # observation_sources: ["scan", "clean_depth"]
    clean_depth:
      type: pointcloud
      topic: /depth_completion/points_clean
      enabled: true
      min_height: 0.05
      max_height: 1.6
      source_timeout: 0.5  # seconds since the frame's stamp
