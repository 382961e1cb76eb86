-- The rules of the board's mirror. The listener reads and writes the files.

-- Editors add a last newline, a byte order mark or carriage returns to a text that nobody changed.
CREATE FUNCTION is_same_text(p_one text, p_other text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(btrim(replace(p_one, E'\r\n', E'\n'), E'\n\uFEFF')
                  = btrim(replace(p_other, E'\r\n', E'\n'), E'\n\uFEFF'), false)
$$;

-- The keys that have or had a file. The digest is there if the file was last known to be current.
CREATE FUNCTION mirrored_keys(p_mirror text) RETURNS TABLE (key text, digest bytea, modified bigint)
LANGUAGE sql /* caller: listener */ AS $$
    SELECT v.key, CASE WHEN f.version = v.version THEN sha256(convert_to(v.value, 'UTF8')) END, f.modified
    FROM board_version v LEFT JOIN LATERAL (
        SELECT * FROM board_file WHERE mirror = p_mirror AND key = v.key LIMIT 1) AS f ON true
    WHERE v.latest AND (v.value IS NOT NULL OR f.version IS NOT NULL)
$$;

-- A null version says that the file is gone, as its key is.
CREATE FUNCTION record_file(
    p_mirror text, p_key text, p_version bigint, p_modified bigint, p_left_empty boolean DEFAULT false
) RETURNS void LANGUAGE plpgsql /* caller: listener */ AS $$
BEGIN
    IF p_version IS NULL THEN
        DELETE FROM board_file WHERE mirror = p_mirror AND key = p_key;
    ELSE
        INSERT INTO board_file VALUES (p_mirror, p_key, p_version, p_modified, p_left_empty)
        ON CONFLICT (mirror, key)
        DO UPDATE SET version = p_version, modified = p_modified, left_empty = p_left_empty;
    END IF;
END $$;

CREATE FUNCTION keep_conflict(p_key text, p_text text, p_author text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT is_same_text(p_text, (latest_version(p_key || '.conflict')).value) THEN
        PERFORM write_key(p_key || '.conflict', p_text, p_author, NULL, true);
        PERFORM tell_operator(format(
            'The key %s and its file (%s) both changed. The key keeps its value, and the text of '
            'the file is now the key %1$s.conflict. Merge them, then run: '
            'cw board delete %1$s.conflict', p_key, p_author));
    END IF;
END $$;

CREATE FUNCTION lines_of(p_text text) RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
    SELECT line FROM string_to_table(replace(p_text, E'\r', ''), E'\n') AS line WHERE line <> ''
$$;

-- Whether p_text looks like an edit of p_before that never saw the change to p_after: it shares a
-- line with p_before, and has none of the added lines or, if none were added, all the removed ones.
CREATE FUNCTION misses_change(p_text text, p_before text, p_after text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    WITH saved AS (SELECT lines_of(p_text)),
        added AS (SELECT lines_of(p_after) EXCEPT SELECT lines_of(p_before)),
        removed AS (SELECT lines_of(p_before) EXCEPT SELECT lines_of(p_after))
    SELECT EXISTS (TABLE saved INTERSECT SELECT lines_of(p_before)) AND CASE
        WHEN EXISTS (TABLE added) THEN NOT EXISTS (TABLE added INTERSECT TABLE saved)
        ELSE EXISTS (TABLE removed) AND NOT EXISTS (TABLE removed EXCEPT TABLE saved) END
$$;

-- A save from an editor that had not reloaded the file cannot be told from a deliberate undo. So
-- the save counts, and the operator is told where the replaced text is.
CREATE FUNCTION warn_of_stale_save(replaced board_version, p_text text, p_author text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF replaced.author <> p_author AND replaced.value IS NOT NULL AND misses_change(
        p_text,
        (SELECT value FROM board_version WHERE key = replaced.key AND version = replaced.version - 1),
        replaced.value)
    THEN
        PERFORM tell_operator(format(
            'A save of the file %s (%s) undid what %s wrote in version %s. If the editor held an '
            'old copy, get that version back from: cw board history %1$s',
            replaced.key, p_author, replaced.author, replaced.version));
    END IF;
END $$;

-- A command that fails leaves `command > file` empty. The key keeps its value, and gets an error.
CREATE FUNCTION write_empty_file_error(p_key text, p_author text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF p_key !~ '\.(error|conflict)$' THEN
        PERFORM check_key_fits(p_key);
        PERFORM write_key(p_key || '.error', format(
            'The file %s was left empty, so the key was not written. '
            'The command that was writing it may have failed.', p_key), p_author, NULL, true);
    END IF;
END $$;

-- Whether the file has been saved since it was last mirrored. A save of the same text counts only
-- if the key is promised or has an error, as when a build runs again and gives the same result.
CREATE FUNCTION is_saved(known board_file, held board_version, p_text text, p_modified bigint)
RETURNS boolean LANGUAGE sql AS $$
    SELECT CASE
        WHEN p_text IS NULL THEN false
        WHEN known.left_empty THEN p_text <> '' OR p_modified <> known.modified
        WHEN NOT is_same_text(p_text, held.value) THEN true
        ELSE held.latest AND (p_modified <> known.modified) IS TRUE
            AND (promisers(held.key) <> '{}' OR (latest_version(held.key || '.error')).value IS NOT NULL)
    END
$$;

-- Takes in a file's text and modification time, which are null if there is no file. Returns a row
-- if the file is to change: the value to write, or null to remove it. Without p_may_create, as for
-- a swap file's name, the file is mirrored only if someone has set that key.
CREATE FUNCTION sync_file(
    p_mirror text, p_author text, p_key text, p_text text, p_modified bigint, p_may_create boolean
) RETURNS TABLE (new_version bigint, new_value text)
LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    known board_file;
    held board_version;  -- what the file held when it was last mirrored
    stored board_version := latest_version(p_key);
BEGIN
    SELECT * INTO known FROM board_file WHERE mirror = p_mirror AND key = p_key;
    SELECT * INTO held FROM board_version WHERE key = p_key AND version = known.version;
    IF stored.value IS NULL AND known.key IS NULL AND (p_text IS NULL OR NOT p_may_create) THEN
        RETURN;
    END IF;

    IF is_saved(known, held, p_text, p_modified) THEN
        PERFORM check_key(p_key);
        PERFORM lock_key(p_key);
        stored := latest_version(p_key);
        IF p_text = '' AND NOT is_same_text('', stored.value) THEN
            PERFORM write_empty_file_error(p_key, p_author);
            -- The file stays empty until it is saved again or the key is written.
            PERFORM record_file(p_mirror, p_key, coalesce(stored.version, 0), p_modified, true);
            RETURN;
        ELSIF stored.value IS NULL OR is_same_text(stored.value, held.value) THEN
            PERFORM check_new_key(p_key) WHERE stored.value IS NULL;
            PERFORM warn_of_stale_save(stored, p_text, p_author);
            PERFORM record_file(
                p_mirror, p_key, (write_key(p_key, p_text, p_author, NULL, true)).version, p_modified);
            RETURN;
        ELSIF NOT is_same_text(p_text, stored.value) THEN
            PERFORM keep_conflict(p_key, p_text, p_author);
        END IF;
    ELSIF p_text IS NOT NULL AND known.version = coalesce(stored.version, 0) THEN
        PERFORM record_file(p_mirror, p_key, known.version, p_modified, known.left_empty)
        WHERE p_modified IS DISTINCT FROM known.modified;
        RETURN;
    END IF;
    RETURN QUERY SELECT CASE WHEN stored.value IS NOT NULL THEN stored.version END, stored.value;
END $$;

-- The time of the last restore, if this host's mirror has not been reset since.
CREATE FUNCTION unapplied_restore(p_host text) RETURNS SETOF timestamptz
LANGUAGE sql /* caller: listener */ AS $$
    SELECT restored_at FROM last_restore WHERE p_host <> ALL (mirrors_reset)
$$;

-- p_may_create is as in sync_file.
CREATE FUNCTION differs_from_key(p_key text, p_text text, p_may_create boolean) RETURNS boolean
LANGUAGE sql /* caller: listener */ AS $$
    SELECT (p_may_create OR value IS NOT NULL) AND NOT is_same_text(p_text, value)
    FROM latest_version(p_key)
$$;

CREATE FUNCTION record_mirror_reset(p_host text, p_notice text) RETURNS void
LANGUAGE sql /* caller: listener */ AS $$
    UPDATE last_restore SET mirrors_reset = mirrors_reset || p_host;
    SELECT tell_operator(p_notice) WHERE p_notice IS NOT NULL;
$$;
