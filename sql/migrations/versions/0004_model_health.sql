CREATE TABLE model_health (
    health_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    checked_at timestamptz NOT NULL DEFAULT now(),
    run_id bigint NOT NULL,
    model_version integer NOT NULL,
    source text NOT NULL,
    product text,
    day date NOT NULL,
    measure text NOT NULL,
    reviews integer NOT NULL,
    value double precision NOT NULL,
    reference double precision,
    p_value double precision,
    finding text,
    message text
);
CREATE INDEX ON model_health (checked_at) WHERE finding IS NOT NULL;
COMMENT ON TABLE model_health IS 'One row per check, source and measure, and one per product jump.';
COMMENT ON COLUMN model_health.day IS 'The day of the newest review that was measured';
COMMENT ON COLUMN model_health.reviews IS 'How many reviews the value rests on';
COMMENT ON COLUMN model_health.reference IS 'The same measure on earlier reviews';
COMMENT ON COLUMN model_health.finding IS 'Null if all is well. Rows of one event share a value';

-- How far the checks have come. Loads take turns, so versions commit in the order of their ids.
CREATE TABLE health_progress (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version_id bigint NOT NULL DEFAULT 0,
    corrected_at timestamptz NOT NULL DEFAULT '-infinity'
);
INSERT INTO health_progress DEFAULT VALUES;
CREATE INDEX ON corrections (corrected_at);

-- Samples are ids, not figures, so they follow rescoring, edits and erasure.
CREATE TABLE health_samples (
    source text PRIMARY KEY,
    reference bigint[] NOT NULL,
    waiting bigint[] NOT NULL,  -- new reviews, until there are enough to judge
    finding text,               -- the drift that is going on
    drifting_checks integer NOT NULL
);
