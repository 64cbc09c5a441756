-- $1 scopes, $2 each key in each scope, $3 limit, $4 and $5 period, $6 reach, $7 vector, $8 the most holders or null.
-- It is one statement, so that the counts and the records are of the same moment.
WITH total AS MATERIALIZED (
    SELECT coalesce(sum(live), 0)::bigint AS live FROM grump.scopes WHERE scope = ANY ($1::bytea[])
), holders AS MATERIALIZED (
    -- The weight is the engine's `rarity`, as a whole number so that equal sums tie exactly.
    SELECT place, numbers, holders, (1e6 * ln((total.live + 1)::float8 / (holders + 0.5)::float8))::integer AS weight
    FROM total, generate_series(1, cardinality($2::bigint[]), greatest(cardinality($1), 1)) AS place, LATERAL (
        SELECT array_agg(number) AS numbers, count(*) AS holders
        FROM (
            SELECT number FROM grump.postings WHERE key = ANY ($2[place:place + cardinality($1) - 1]) LIMIT $8::bigint + 1
        ) AS counted
    ) AS holding
), found AS (
    (
        SELECT number FROM (SELECT unnest(numbers) AS number, weight FROM holders WHERE holders <= coalesce($8, holders)) AS weighed
        GROUP BY number ORDER BY sum(weight) DESC, number DESC LIMIT $3
    ) UNION (
        SELECT number FROM unnest($1) AS asked (scope), LATERAL (
            SELECT at, number FROM grump.records WHERE scope = asked.scope AND live AND at >= $4 AND at < $5
            ORDER BY at DESC, number DESC LIMIT $3
        ) AS latest
        ORDER BY at DESC, number DESC LIMIT $3
    ) UNION (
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
SELECT NULL::text, NULL::real[], live, ARRAY(SELECT holders FROM holders ORDER BY place) FROM total
UNION ALL
SELECT record, {vector}, NULL, NULL FROM fetched WHERE live AND scope = ANY ($1)
