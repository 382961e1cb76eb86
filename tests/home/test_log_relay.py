import base64
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from tests.harness.team import eventually
from wakebus.base.redaction import secret_forms
from wakebus.home.log_relay import PART_SIZE, SecretFilter
from wakebus.home.logs import relay_command

KEY = "made-up/" + "Qx7 p'9\"z$" * 9
PRINTER = """
echo "$MY_KEY"; printf '%q\\n' "$MY_KEY"; export -p; env | base64; echo "$CW_DATABASE_URL"
printf %s "${CW_TOKEN:0:20}"; sleep 0.2; echo "${CW_TOKEN:20}"
cw reply 1 "$CW_TOKEN"; printf 'the end: made-'
"""

SECRETS = {"A_KEY": "swordfish-1", "B_KEY": "swordfish-1-and-more", "C_KEY": "line one\nline two"}
FORMS = [form.encode() for form in secret_forms(SECRETS)]


@given(
    st.lists(st.sampled_from([*FORMS, b"sword", b"line ", b"\xff", b"s"]), max_size=6),
    st.integers(1, 40),
)
def test_how_output_is_split_into_reads_makes_no_difference(parts, size):
    data = b" ".join(parts)

    def filtered(chunks):
        hider = SecretFilter(b"[hidden]", *FORMS)
        return b"".join(map(hider.feed, [*chunks, b""]))

    in_pieces = filtered(data[start : start + size] for start in range(0, len(data), size))
    assert in_pieces == filtered([data])
    assert not any(form in in_pieces for form in FORMS)
    assert in_pieces.count(b"\xff") == data.count(b"\xff")


def test_a_command_seats_secrets_stay_out_of_its_log(team):
    team.up({"bob": {"command": ["bash", "-c", PRINTER], "env": {"MY_KEY": KEY}}})
    token = team.reply(team.bus.handoff("bob", "please").id, "answer")
    log = team.home.session_log("bob", 1)
    eventually(lambda: log.exists() and log.read_text().endswith("the end: made-"))
    text = log.read_text()
    assert 'CW_SEAT="bob"' in text
    unwrapped = text.replace("\n", "")
    for secret in (token, KEY):
        encoded = [base64.b64encode(secret[skip:].encode()).decode() for skip in range(3)]
        assert not any(form[:44] in unwrapped for form in (secret, *encoded))
    assert "Qx7" not in text
    assert "postgresql://" not in text


def test_a_log_that_was_deleted_stays_bounded(tmp_path):
    log = tmp_path / "1.log"
    with subprocess.Popen(relay_command(log), stdin=subprocess.PIPE) as relay:
        eventually(log.exists)
        with log.open("rb") as deleted:
            log.unlink()
            relay.communicate(b"x" * (3 * PART_SIZE))
            assert deleted.read() == b""
    assert PART_SIZE <= sum(path.stat().st_size for path in tmp_path.iterdir()) < 2.1 * PART_SIZE
