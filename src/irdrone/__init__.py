"""Find and outline small drones in thermal images and video."""
