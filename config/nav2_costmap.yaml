# A costmap layer for ~/points. Copy it into your Nav2 parameters, beside the layers that you have:
# they keep the driver's own data, so the robot sees no less when this node is down. See docs/navigation.md.
local_costmap:
  local_costmap:
    ros__parameters:
      # Add it to your own list, after the obstacle or voxel layer and before the inflation layer:
      # plugins: ["voxel_layer", "completed_depth_layer", "inflation_layer"]
      completed_depth_layer:
        plugin: spatio_temporal_voxel_layer/SpatioTemporalVoxelLayer
        enabled: true
        # No ray ever clears a false mark inside a lasting hole, so marks must fade by themselves.
        decay_model: 0  # linear
        voxel_decay: 0.5  # seconds; every wrong reading stays as long
        voxel_size: 0.05
        mark_threshold: 0
        combination_method: 1  # the maximum: this layer can add cost, and never take any away
        track_unknown_space: true  # or its empty cells would turn unknown space into free space
        update_footprint_enabled: false
        publish_voxel_map: false
        observation_sources: completed
        completed:
          topic: /depth_completion/points
          data_type: PointCloud2
          marking: true
          clearing: false  # an estimate must never clear
          # A trusted floor can rise. This suits a camera at up to 1.2 m; give a higher one 4% of its height.
          min_obstacle_height: 0.05
          max_obstacle_height: 2.0
          obstacle_range: 2.5
          filter: passthrough  # the cloud is thinned already
          clear_after_reading: true  # or the last cloud of a dead node would mark for ever
          expected_update_rate: 0.0  # or the controller would wait for a dead node
