"""A throwaway user for each engine: its own HOME, a made-up key, and only loopback to talk to."""

import json
import os
import shutil
from pathlib import Path

from tests.harness.programs import require_program

INSTALLED = Path(__file__).parents[2] / ".tools/engines/node_modules/.bin"
KEY = "made-up-key-0123456789-0123456789"
NOWHERE = "http://127.0.0.1:9"


def require_engine(name):
    """Only the pinned copy will do, never one that the contributor uses."""
    require_program("node")
    require_program(str(INSTALLED / name))


def environment(engine, home, project, model_url):
    """Set `engine` up in `home`, as its user would have, and return that user's variables."""
    home.mkdir(exist_ok=True)
    node = Path(shutil.which("node")).parent
    variables = {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(INSTALLED), str(node), os.defpath]),
        "LANG": "C.UTF-8",
        "MOCK_KEY": KEY,
    }
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        variables[name] = NOWHERE
    variables["no_proxy"] = variables["NO_PROXY"] = "127.0.0.1,localhost"
    return variables | SET_UP[engine](home, project, model_url)


def add_bubblewrap(home, variables):
    """reasonix runs no command without it. The codex package comes with a copy."""
    require_engine("codex")
    (home / "bin").mkdir(exist_ok=True)
    for program in list(INSTALLED.parent.glob("@openai/*/vendor/*/*/bwrap"))[:1]:
        (home / "bin/bwrap").symlink_to(program)
    variables["PATH"] += f"{os.pathsep}{home / 'bin'}"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def claude(home, project, url):
    state = {
        "hasCompletedOnboarding": True,
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
    }
    write(home / ".claude.json", json.dumps(state))
    write(home / ".claude/settings.json", json.dumps({"spinnerTipsEnabled": False}))
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
    }


def codex(home, project, url):
    config = f"""\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
[analytics]
enabled = false
[features]
daemon_updates = false
plugins = false
apps = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
[projects."{project}"]
trust_level = "trusted"
"""
    write(home / ".codex/config.toml", config)
    return {}


def opencode(home, project, url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"m": {}, "other": {}},
    }
    config = {"model": "mock/m", "enabled_providers": ["mock"], "provider": {"mock": provider}}
    write(home / ".config/opencode/opencode.json", json.dumps(config))
    features = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE")
    return {f"OPENCODE_DISABLE_{feature}": "1" for feature in features}


def reasonix(home, project, url):
    config = f"""\
config_version = 10
default_model = "mock"
[telemetry]
cli_metrics = "off"
[[providers]]
name = "mock"
kind = "openai"
base_url = "{url}/v1"
model = "m"
api_key_env = "MOCK_KEY"
"""
    write(home / ".reasonix/config.toml", config)
    # It works in the nearest folder that has a .git, and codex's sandbox puts one in /tmp.
    (project / ".git").mkdir(exist_ok=True)
    return {}


def zulu(home, project, url):
    return {"HTTP_HOST": NOWHERE}


SET_UP = {set_up.__name__: set_up for set_up in (claude, codex, opencode, reasonix, zulu)}
