"""The build planner: it turns a config into edits and findings, and writes nothing."""
