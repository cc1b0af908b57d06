"""Experiments on whole models: cross-validation, Grad-CAM, and rerunning the papers' tables. Needs torch."""
