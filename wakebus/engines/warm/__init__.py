"""The warm process, which imports an engine session's code once and forks a runner for each."""
