"""Each engine's own tools, as steps for the scripted model, and the settings that govern them."""

from uuid import uuid4

from tests.engines.dialects import Call

SUBTASK = "the subagent's part"

# Settings under which writing a file needs a permission, and the tool that then needs it.
STRICT = {
    "claude": ({"args": ["--permission-mode", "manual"]}, "Write"),
    "codex": ({"args": ["--sandbox", "read-only"]}, "apply_patch"),
    "opencode": ({"env": {"OPENCODE_PERMISSION": '{"*": "ask"}'}}, "write"),
    "reasonix": ({"args": ["--permission-mode", "read-only"]}, "write_file"),
}
# Arguments under which every tool runs unasked.
UNRESTRICTED = {
    "claude": ["--allowedTools", "Bash"],
    "codex": ["--sandbox", "danger-full-access"],
    "opencode": [],
    "reasonix": ["--permission-mode", "danger-full-access"],
}


def own(tool, namespace=None, **arguments):
    return Call(tool, arguments, on_bus=False, namespace=namespace)


def write_file(agent, name="made.txt", content="hello"):
    path = str(agent.team.project / name)
    patch = f"*** Begin Patch\n*** Add File: {name}\n+{content}\n*** End Patch"
    return {
        "claude": own("Write", file_path=path, content=content),
        "codex": own("exec_command", cmd=f"apply_patch <<'END'\n{patch}\nEND"),
        "opencode": own("write", filePath=path, content=content),
        "reasonix": own("write_file", path=path, content=content),
    }[agent.engine]


def shell(agent, command):
    return {
        "claude": own("Bash", command=command),
        "codex": own("exec_command", cmd=command, login=False, yield_time_ms=30_000),
        "opencode": own("bash", command=command, description="a command"),
        "reasonix": own("bash", command=command),
    }[agent.engine]


def quick_step(engine, folder):
    """Needs neither a process nor the runner. Each differs, since some engines notice a repeat."""
    path = str(folder / f"missing-{uuid4().hex}")
    return {
        "claude": own("Read", file_path=path),
        "codex": own("view_image", path=path),
        "opencode": own("read", filePath=path),
        "reasonix": own("read_file", path=path),
    }[engine]


def spawn_subagent(agent):
    task = {"description": "a part", "prompt": SUBTASK}
    return {
        "claude": own("Agent", **task, run_in_background=False),
        "codex": own("spawn_agent", "multi_agent_v1", message=SUBTASK),
        "opencode": own("task", **task, subagent_type="general"),
        "reasonix": own("use_capability", action="call", capability_id="tool:task", arguments=task),
    }[agent.engine]


def is_subagents(request):
    return any(role == "user" and SUBTASK in text for role, text in request.history)
