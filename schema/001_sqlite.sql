-- "Brth", by which a file is known for Berth's.
PRAGMA application_id = 1114797160;

CREATE TRIGGER refuse_overbooking AFTER INSERT ON grants WHEN NEW.carried_over = 0
BEGIN
    SELECT RAISE(ROLLBACK, 'the card has no room for the grant') FROM grant_faults f
    WHERE f.allocation = NEW.allocation AND f.is_destination = NEW.is_destination
        AND f.instance = NEW.instance AND f.position = NEW.position AND f.fault IS NOT NULL;
END;

CREATE TRIGGER refuse_editing BEFORE UPDATE ON grants
BEGIN
    SELECT RAISE(ROLLBACK, 'a grant is deleted and inserted, never updated');
END;
