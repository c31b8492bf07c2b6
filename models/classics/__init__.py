"""Baseline architectures, behind the same interface as the default one."""
