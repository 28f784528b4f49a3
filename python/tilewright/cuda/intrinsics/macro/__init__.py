"""Emitters of NVIDIA's matrix instructions."""
