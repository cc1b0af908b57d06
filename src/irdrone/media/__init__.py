"""Reading images and video, and drawing results."""
