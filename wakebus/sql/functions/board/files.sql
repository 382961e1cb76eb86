-- The rules of the board's mirror. The listener reads and writes the files.

-- Editors add a last newline, a byte order mark or carriage returns to a text that nobody changed.
CREATE FUNCTION is_same_text(p_one text, p_other text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(btrim(replace(p_one, E'\r\n', E'\n'), E'\n\uFEFF')
                  = btrim(replace(p_other, E'\r\n', E'\n'), E'\n\uFEFF'), false)
$$;

-- The keys that have or had a file. The digest is there if the file was last known to be current.
CREATE FUNCTION mirrored_keys(p_mirror text) RETURNS TABLE (key text, digest bytea)
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT v.key, CASE WHEN f.version = v.version THEN sha256(convert_to(v.value, 'UTF8')) END
    FROM board_version v, LATERAL (
        SELECT max(version) AS version FROM board_file WHERE mirror = p_mirror AND key = v.key) AS f
    WHERE v.latest AND (v.value IS NOT NULL OR f.version IS NOT NULL)
$$;

-- A null version says that the file is gone, as its key is.
CREATE FUNCTION record_file(p_mirror text, p_key text, p_version bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF p_version IS NULL THEN
        DELETE FROM board_file WHERE mirror = p_mirror AND key = p_key;
    ELSE
        INSERT INTO board_file VALUES (p_mirror, p_key, p_version)
        ON CONFLICT (mirror, key) DO UPDATE SET version = p_version;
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

-- Takes in the file's text, which is null if there is no file. Returns a row if the file is to
-- change: the value to write, or null to remove it. A name that p_may_create rules out, such as a
-- swap file's, is still mirrored if someone has set that key.
CREATE FUNCTION sync_file(
    p_mirror text, p_author text, p_key text, p_text text, p_may_create boolean
) RETURNS TABLE (new_version bigint, new_value text)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    held board_version;
    stored board_version := latest_version(p_key);
BEGIN
    SELECT * INTO held FROM board_version WHERE key = p_key
        AND version = (SELECT version FROM board_file WHERE mirror = p_mirror AND key = p_key);
    IF stored.value IS NULL AND held.key IS NULL AND (p_text IS NULL OR NOT p_may_create) THEN
        RETURN;
    END IF;

    IF p_text IS NOT NULL AND NOT is_same_text(p_text, held.value) THEN
        PERFORM check_key(p_key);
        PERFORM lock_key(p_key);
        stored := latest_version(p_key);
        IF stored.value IS NULL OR is_same_text(stored.value, held.value) THEN
            PERFORM check_key_fits(p_key);
            PERFORM record_file(p_mirror, p_key, (write_key(p_key, p_text, p_author, NULL, true)).version);
            RETURN;
        ELSIF NOT is_same_text(p_text, stored.value) THEN
            PERFORM keep_conflict(p_key, p_text, p_author);
        END IF;
    ELSIF p_text IS NOT NULL AND held.version = stored.version THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT CASE WHEN stored.value IS NOT NULL THEN stored.version END, stored.value;
END $$;
