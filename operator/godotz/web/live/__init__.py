"""Each caller's own watch of SwarmRuns, which all of that caller's pages, streams and waits share."""
