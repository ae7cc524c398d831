"""The one judge of health. `info`, the console, the metrics and the resource all show its list."""
