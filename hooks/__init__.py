"""What other systems call: a git server hook, GitHub workflows and service units."""
