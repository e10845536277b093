-- The leader draws a number at each heartbeat, which tells standbys how long its lease may run.
CREATE SEQUENCE heartbeats;

-- The first argument of a trigger that calls this is the message.
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0];
END $$;

-- The fence. Every commit writes its leader's epoch, so that of a former leader fails.
CREATE TRIGGER fence BEFORE UPDATE ON berth FOR EACH ROW WHEN (NEW.epoch < OLD.epoch)
    EXECUTE FUNCTION refuse('another process has taken the lead');

CREATE FUNCTION refuse_overbooking() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Orders writers, so that each sees the grants of the one before.
    PERFORM FROM berth FOR UPDATE;
    PERFORM FROM grant_faults f
    WHERE (f.allocation, f.is_destination, f.instance, f.position)
        = (NEW.allocation, NEW.is_destination, NEW.instance, NEW.position) AND f.fault IS NOT NULL;
    IF FOUND THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'the card has no room for the grant';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER refuse_overbooking AFTER INSERT ON grants FOR EACH ROW WHEN (NEW.carried_over = 0)
    EXECUTE FUNCTION refuse_overbooking();

CREATE TRIGGER refuse_editing BEFORE UPDATE ON grants FOR EACH ROW
    EXECUTE FUNCTION refuse('a grant is deleted and inserted, never updated');
