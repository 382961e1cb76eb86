"""The bus as MCP tools. `server` serves them."""
