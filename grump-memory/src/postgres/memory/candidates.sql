-- $1 scopes, $2 the rows that match by keys, $3 limit, $4 and $5 period, $6 reach, $7 vector.
WITH found AS (
    SELECT unnest($2::bigint[]) AS number
    UNION ALL (
        SELECT number FROM unnest($1::bytea[]) AS asked (scope), LATERAL (
            SELECT at, number FROM grump.records WHERE scope = asked.scope AND live AND at >= $4 AND at < $5
            ORDER BY at DESC, number DESC LIMIT $3
        ) AS latest
        ORDER BY at DESC, number DESC LIMIT $3
    ) UNION ALL (
        {nearest}
    )
), fetched AS (
    -- A hit in a session is among its own neighbours. `OFFSET 0` keeps this one index scan for each hit.
    SELECT DISTINCT ON (near.number) near.* FROM grump.records AS hit, LATERAL (
        SELECT hit.number, hit.scope, hit.live, hit.record WHERE hit.session IS NULL
        UNION ALL
        SELECT number, scope, live, record FROM grump.records
        WHERE session = hit.session AND turn BETWEEN hit.turn - $6 AND hit.turn + $6
        OFFSET 0
    ) AS near
    WHERE hit.number = ANY (ARRAY(SELECT number FROM found))
)
SELECT record, {vector} FROM fetched WHERE live AND scope = ANY ($1)
