"""Pipelines: as text and as YAML, as steps that were written, and as a plan that is ready to run."""
