"""A real engine in a seat, with its own user, model and terminal."""

import subprocess
from contextlib import suppress

from tests.engines import homes
from tests.engines.colleague import Colleague, Hold, answer
from tests.engines.dialects import INPUT_TOKENS, OUTPUT_TOKENS
from tests.engines.model import Model
from tests.harness.programs import require_program
from tests.harness.team import BIN, eventually


class Agent:
    def __init__(self, team, engine, name="builder", **settings):
        homes.require_engine(engine)
        self.team, self.engine, self.name = team, engine, name
        self.script = Colleague()
        self.model = Model(self.script)
        self.home = team.folder / name
        self.env = homes.environment(engine, self.home, team.project, self.model.url)
        self.settings = {"engine": engine, "env": self.env, **settings}
        self._tmux = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self._tmux:
            self.tmux("kill-server")
        self.model.__exit__()

    def print_evidence(self):
        if self._tmux:
            print(self.screen())
        for log in self.team.home.path.glob(f"**/seats/{self.name}/**/*.log"):
            print(log, log.read_text()[-2500:], sep="\n")

    def up(self, **settings):
        self.team.up({self.name: self.settings}, **settings)
        return self

    def send(self, body):
        return self.team.bus.handoff(self.name, body).id

    def ask(self, body):
        return self.team.reply(self.send(body), "answer")

    def ask_in_mid_turn(self, body):
        hold = Hold()
        self.script.work = lambda mail: [answer(mail), hold]
        self.send("the long task")
        hold.wait()
        late = self.send(body)
        hold.release()
        return self.team.reply(late, "answer")

    def wait_until(self, state):
        eventually(lambda: self.team.state(self.name) == state)

    def session(self, column):
        query = f"SELECT {column} FROM wakebus.session WHERE seat = %s ORDER BY id DESC LIMIT 1"
        return next((value for (value,) in self.team.sql(query, self.name)), None)

    def billed_tokens(self):
        """Input and output, for the calls that the model has answered."""
        return len(self.model.billed) * INPUT_TOKENS, len(self.model.billed) * OUTPUT_TOKENS

    def metered_tokens(self):
        used = [row for row in self.team.bus.spending.by_seat() if row.seat == self.name]
        return sum(row.input_tokens for row in used), sum(row.output_tokens for row in used)

    def wait_until_ended(self):
        eventually(lambda: self.session("NOT running"))

    def transcript(self):
        return self.team.cw("logs", self.name, "--no-follow").stdout

    def tmux(self, *arguments, env=None):
        return subprocess.run(
            [*self._tmux, *arguments],
            cwd=self.team.project,
            env=self.team.env | (env or {}),
            capture_output=True,
            text=True,
        ).stdout

    def open_terminal(self, *command, env=None):
        socket = self.team.folder / f"tmux-{self.name}"
        self._tmux = [require_program("tmux"), "-f", "/dev/null", "-S", socket]
        keep = ["set-option", "-g", "remain-on-exit", "on", ";"]
        self.tmux(*keep, "new-session", "-d", "-x", "160", "-y", "50", *command, env=env)

    def connect(self):
        self.open_terminal(BIN / "cw", "connect", self.name)
        eventually(lambda: self.session("nudgeable"))

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for_text(self, text):
        eventually(lambda: text in self.screen())

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.wait_for_text(text)

    def press(self, key):
        self.tmux("send-keys", key)

    def submit(self, text, until):
        """A terminal that is still loading ignores Enter, so it is pressed until it works."""
        self.type(text)

        def worked():
            self.press("Enter")
            with suppress(AssertionError):
                return eventually(until, timeout=1)

        eventually(worked)
