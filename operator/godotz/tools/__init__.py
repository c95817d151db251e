"""Tools, and the three gates that each must pass: plug-in evaluation, the MCP scan and the sandbox."""
