"""Exposed Swarms as MCP tools, A2A agents and AG-UI agents. The SwarmRun is the only record of a call."""
