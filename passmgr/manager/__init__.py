"""The pass manager: pass and analysis bases, the plugin registry, the analysis cache, pipelines and the runner."""
