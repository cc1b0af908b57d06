"""From files and cameras to results: one path per camera from frames to events, and where its results go."""
