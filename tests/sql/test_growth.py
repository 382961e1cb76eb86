"""What is quick on a new bus must stay quick on a busy one."""

INDEX_ENTRIES_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index
    WHERE indrelid = 'wakebus.agent_org_handoff'::regclass"""
MANY_REQUESTS = """
    INSERT INTO wakebus.agent_org_handoff
        (sender, recipient, kind, body, seen, unread, remind_at, deadline)
    SELECT 'operator', 'bob', 'request', 'please', true, false, later, later
    FROM generate_series(1, 2000), (SELECT now() + '1 hour') AS an_hour (later)"""


def test_a_seats_timers_do_not_read_all_of_its_open_requests(team, stage):
    stage.up("bob")
    team.sql("ANALYZE")
    stage.ask("bob")
    with team.bus.transaction():
        team.sql("SET LOCAL session_replication_role = replica")  # no trigger: they are acked
        team.sql(MANY_REQUESTS)
    with stage.connection.transaction():
        [before] = stage.connection.execute(INDEX_ENTRIES_READ).fetchone()
        stage.call("tick_seats", stage.host, stage.run, "bob")
        [after] = stage.connection.execute(INDEX_ENTRIES_READ).fetchone()
    assert 0 < after - before < 100


def test_a_lead_that_always_has_work_does_not_gather_finished_causes(team, stage):
    stage.up("lead helper")
    stage.ask("helper")
    current = stage.ask("lead")
    lead, helper = stage.live["lead"], stage.live["helper"]
    for _ in range(5):
        part = lead.handoff("helper", "a part").id
        helper.reply(part, "done")
        finished, current = current, stage.operator.handoff("lead", "the next").id
        lead.inbox()
        lead.reply(finished, "done")
    causes = team.sql("SELECT causes FROM wakebus.agent_org_handoff WHERE id = %s", part)
    assert causes == [([finished],)]
