"""The bus as MCP tools. `server` defines them, and `stdio` serves them."""
