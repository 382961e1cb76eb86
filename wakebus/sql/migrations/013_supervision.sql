-- The supervisor.
SELECT;
