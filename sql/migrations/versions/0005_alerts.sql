-- One row an event, so that it is announced once, however many runs notice it.
CREATE TABLE alerts (
    event text PRIMARY KEY,
    message text NOT NULL,
    raised_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    sent_at timestamptz         -- null until it has been delivered
);
