"""The pytest plugin. A study folder's conftest.py loads it, so it never touches another project's run."""

pytest_plugins = [
    "harness.plugin.options",
    "harness.plugin.collection",
    "harness.plugin.fixtures",
    "harness.plugin.snapshots",
    "harness.plugin.failures",
    "harness.plugin.summary",
    "harness.plugin.criterion",
]
