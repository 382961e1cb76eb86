-- Which task a session's commits are for, and which commits an answer comes with.

-- Like tasks_of, but it also works for requests that have no account yet, and writes nothing.
CREATE FUNCTION tasks_behind(p_requests bigint[]) RETURNS bigint[] LANGUAGE sql AS $$
    WITH RECURSIVE above (id) AS (
        SELECT unnest(p_requests)
        UNION
        SELECT cause FROM above,
            unnest((SELECT causes FROM agent_org_handoff m WHERE m.id = above.id)) AS cause)
    SELECT ARRAY(
        SELECT id FROM above
        WHERE (SELECT coalesce(causes, '{}') = '{}' FROM agent_org_handoff m WHERE m.id = above.id)
        UNION SELECT unnest(tasks_of(ARRAY(SELECT id FROM above))) ORDER BY 1)
$$;

-- is_midway: it has begun some open request, other than those of p_just_read.
CREATE FUNCTION work_of_session(
    p_credential text, p_just_read bigint[], OUT tasks bigint[], OUT is_midway boolean
) LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    tasks := tasks_behind(requests_in_hand(live_session(who.seat)));
    is_midway := EXISTS (
        SELECT FROM agent_org_handoff
        WHERE recipient = who.seat AND is_open AND read_at IS NOT NULL AND id <> ALL (p_just_read));
END $$;

-- Picks this request's from the unmerged commits of a branch. It leaves out those that name only
-- other tasks, and those that an answer had named before the seat read the request.
CREATE FUNCTION commits_for(m agent_org_handoff, p_work jsonb)
RETURNS TABLE (place bigint, sha text, subject text) LANGUAGE sql AS $$
    SELECT row_number() OVER (ORDER BY c.place), c.sha, left(c.subject, 200)
    FROM ROWS FROM (jsonb_to_recordset(p_work -> 'commits') AS (sha text, subject text, tasks bigint[]))
        WITH ORDINALITY AS c (sha, subject, tasks, place)
    WHERE c.place <= 1000 AND c.sha ~ '^[0-9a-f]{40,64}$'
        AND (c.tasks = '{}' OR c.tasks && (SELECT tasks_behind(ARRAY[m.id])))
        AND NOT EXISTS (
            SELECT FROM answer_commit known WHERE (known.seat, known.sha) = (m.recipient, c.sha)
                AND known.request <> m.id AND known.at < coalesce(m.read_at, 'infinity'))
$$;

-- The end of an answer's text, or null if the seat has left nothing in its worktree.
CREATE FUNCTION describe_work(m agent_org_handoff, p_work jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT nullif(concat_ws(E'\n',
        'Commits on ' || left(p_work ->> 'branch', 200) || E':\n' || string_agg(
            '  ' || left(sha, 12) || ' ' || subject, E'\n' ORDER BY place) FILTER (WHERE place <= 20),
        CASE WHEN count(*) > 20 THEN format('  and %s more', count(*) - 20) END,
        'Not committed: ' || left(p_work ->> 'uncommitted', 1000)), '')
    FROM commits_for(m, p_work)
$$;

-- p_work is what wakebus/client/checkouts found in the seat's worktree. Returns the answer's id.
CREATE FUNCTION answer_with_work(m agent_org_handoff, who identity, p_body text, p_work jsonb)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    ending text := E'\n\n' || describe_work(m, p_work);
    v_answer bigint;
BEGIN
    PERFORM check_body(p_body);
    IF octet_length(p_body) + octet_length(ending) <= 1048576 THEN
        p_body := rtrim(p_body, E'\n') || ending;
    END IF;
    v_answer := close_request(m, 'answered', who.seat, p_body, who.session);
    INSERT INTO answer_commit (answer, place, request, tasks, seat, branch, sha, subject)
    SELECT v_answer, place, m.id, (SELECT tasks_behind(ARRAY[m.id])), who.seat,
        left(p_work ->> 'branch', 200), sha, subject
    FROM commits_for(m, p_work);
    RETURN v_answer;
END $$;

-- What a request, and all that it led to, was answered with. Oldest first, and each commit once.
CREATE FUNCTION commits_of(p_request bigint) RETURNS SETOF answer_commit LANGUAGE sql AS $$
    SELECT * FROM (
        SELECT DISTINCT ON (sha) * FROM answer_commit
        WHERE request = ANY ((SELECT requests_below(p_request, 1000))::bigint[])
        ORDER BY sha, answer) AS once
    ORDER BY answer, place
$$;
