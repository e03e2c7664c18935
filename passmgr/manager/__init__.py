"""The pass manager: bases for passes and analyses, the plugin registry, the analysis cache, pipelines and the runner."""
