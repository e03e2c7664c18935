"""The analysis cache: which analysis provides what, and the results that still hold."""

from passmgr.manager.cache.results import Analyses, Cache

__all__ = ["Analyses", "Cache"]
