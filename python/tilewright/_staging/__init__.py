"""Staged execution: a kernel's function is rewritten, then run once against the C++ builder."""
