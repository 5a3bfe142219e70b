-- Seat stock in PostgreSQL: a row for each seat of each run, with a bit set in `taken` for each leg
-- on which it is sold. Running this again empties the stock.
DROP TABLE IF EXISTS seats, bookings;

-- The spare room lets an update stay on its page and leave the index alone.
CREATE TABLE seats (run int NOT NULL, seat int NOT NULL, taken int NOT NULL)
WITH (fillfactor = 80);
INSERT INTO seats
SELECT run, seat, 0 FROM generate_series(1, :runs) AS run, generate_series(1, :seats) AS seat
ORDER BY run, seat;
CREATE INDEX ON seats (run);

CREATE TABLE bookings (
    request_id bigint,
    run int,
    seat int NOT NULL,
    legs int NOT NULL,
    PRIMARY KEY (run, request_id)
);

-- Returns the seat, or NULL if there is none.
CREATE OR REPLACE FUNCTION book(id bigint, on_run int, ride int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    sold int;
BEGIN
    SELECT seat INTO sold FROM bookings WHERE run = on_run AND request_id = id;
    IF FOUND THEN
        RETURN sold;
    END IF;
    UPDATE seats SET taken = taken | ride
    WHERE ctid = (
        SELECT ctid FROM seats WHERE run = on_run AND taken & ride = 0
        LIMIT 1 FOR UPDATE SKIP LOCKED
    )
    RETURNING seat INTO sold;
    IF FOUND THEN
        INSERT INTO bookings VALUES (id, on_run, sold, ride);
    END IF;
    RETURN sold;
END
$$;

-- The bookings, the legs that they cover, and the bits that are set. The last two must be equal.
CREATE OR REPLACE FUNCTION audit() RETURNS TABLE (bookings bigint, legs bigint, bits bigint)
LANGUAGE sql AS $$
    SELECT count(*), coalesce(sum(bit_count(legs::bit(32))), 0),
        (SELECT sum(bit_count(taken::bit(32))) FROM seats)
    FROM bookings
$$;

VACUUM (FREEZE, ANALYZE) seats;
CHECKPOINT;
