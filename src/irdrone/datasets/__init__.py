"""Labelled data: readers, splits and synthetic scenes."""
