-- For pgbench. Two different stops, and the mask of the legs between them.
\set run random(1, :runs)
\set one random(0, :stops - 1)
\set other (:one + random(1, :stops - 1)) % :stops
\set ride abs((1 << :one) - (1 << :other))
SELECT count(*) FROM seats WHERE run = :run AND taken & :ride = 0;
