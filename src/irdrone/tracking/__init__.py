"""Linking detections into tracks, and deciding on alerts. Nothing here sees pixels or knows a model."""
