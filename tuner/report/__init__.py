"""The report and plots: the only place that imports matplotlib. This module and `file` do not."""
