-- The tables, for both engines. docs/database.md explains the columns.
-- Times are milliseconds since 1970, flags are 0 or 1, and a column marked JSON is NULL when empty.

CREATE TABLE berth (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    schema_version INTEGER NOT NULL,
    serial INTEGER NOT NULL, -- the highest generation, registration or event number given out
    epoch INTEGER NOT NULL, -- rises with each leader on PostgreSQL
    leased INTEGER NOT NULL -- 0 once the leader of this epoch has stood down
) STRICT;
INSERT INTO berth VALUES (1, 1, 0, 0, 0);

CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    zone TEXT,
    source TEXT NOT NULL,
    owner TEXT,
    cpu_milli INTEGER NOT NULL,
    memory_mib INTEGER NOT NULL,
    heartbeat_ttl_seconds INTEGER NOT NULL,
    registration INTEGER NOT NULL,
    discovering INTEGER NOT NULL,
    unreconciled INTEGER NOT NULL,
    cordoned INTEGER NOT NULL,
    cordon_reason TEXT,
    cpu_overcommit REAL NOT NULL,
    memory_overcommit REAL NOT NULL,
    cpu_milli_per_free_gpu INTEGER NOT NULL,
    memory_mib_per_free_gpu INTEGER NOT NULL,
    projects TEXT, -- JSON
    operator_labels TEXT, -- JSON
    labels TEXT, -- JSON
    card_sets TEXT, -- JSON
    links TEXT -- JSON: [position, position, kind, lanes] for each
) STRICT;

CREATE TABLE devices (
    host TEXT NOT NULL REFERENCES hosts ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    id TEXT NOT NULL,
    position INTEGER NOT NULL, -- in its host's list, from 0
    type TEXT NOT NULL,
    vendor TEXT,
    model TEXT,
    sharing TEXT NOT NULL,
    memory_mib INTEGER NOT NULL,
    memory_reserved_mib INTEGER NOT NULL,
    slots INTEGER NOT NULL, -- 0: no cap
    healthy INTEGER NOT NULL,
    health_reason TEXT,
    missing INTEGER NOT NULL,
    cordoned INTEGER NOT NULL,
    cordon_reason TEXT,
    failures INTEGER NOT NULL,
    failed_at_ms INTEGER NOT NULL,
    numa_node INTEGER,
    iommu_group INTEGER,
    pci_address TEXT,
    pci_id TEXT,
    driver TEXT,
    path TEXT,
    parent TEXT,
    mdev_type TEXT,
    companions TEXT, -- JSON
    guests TEXT, -- JSON
    mig TEXT, -- JSON
    PRIMARY KEY (host, id)
) STRICT, WITHOUT ROWID;

-- How many memory slices each profile of a card in MIG mode covers, for grant_faults.
CREATE TABLE mig_sizes (
    host TEXT NOT NULL REFERENCES hosts ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    device TEXT NOT NULL,
    profile TEXT NOT NULL,
    slices INTEGER NOT NULL,
    PRIMARY KEY (host, device, profile)
) STRICT, WITHOUT ROWID;

CREATE TABLE allocations (
    id TEXT PRIMARY KEY,
    generation INTEGER NOT NULL,
    state TEXT NOT NULL,
    project TEXT, -- as in the request
    owner TEXT, -- as in the request
    evicted_by TEXT,
    created_ms INTEGER NOT NULL,
    held_since_ms INTEGER NOT NULL, -- its use up to then is in the table `usage`
    request TEXT NOT NULL -- JSON
) STRICT, WITHOUT ROWID;

CREATE TABLE placements (
    allocation TEXT NOT NULL REFERENCES allocations DEFERRABLE INITIALLY DEFERRED,
    is_destination INTEGER NOT NULL, -- of a move
    instance INTEGER NOT NULL,
    host TEXT NOT NULL REFERENCES hosts DEFERRABLE INITIALLY DEFERRED,
    PRIMARY KEY (allocation, is_destination, instance)
) STRICT, WITHOUT ROWID;

CREATE TABLE grants (
    allocation TEXT NOT NULL,
    is_destination INTEGER NOT NULL,
    instance INTEGER NOT NULL,
    position INTEGER NOT NULL, -- in its placement's list, from 0
    host TEXT NOT NULL,
    device TEXT NOT NULL,
    entry INTEGER NOT NULL, -- the position in the request's devices
    sharing TEXT NOT NULL,
    memory_mib INTEGER NOT NULL CHECK (memory_mib >= 0),
    cores_percent INTEGER NOT NULL CHECK (cores_percent >= 0),
    memory_unverified INTEGER NOT NULL,
    mig_profile TEXT,
    mig_start INTEGER,
    mig_id TEXT,
    waiting INTEGER NOT NULL DEFAULT 0, -- for others to leave, so it may overlap them
    carried_over INTEGER NOT NULL DEFAULT 0, -- booked earlier, when the card may have been larger
    PRIMARY KEY (allocation, is_destination, instance, position),
    FOREIGN KEY (allocation, is_destination, instance)
        REFERENCES placements DEFERRABLE INITIALLY DEFERRED,
    FOREIGN KEY (host, device) REFERENCES devices DEFERRABLE INITIALLY DEFERRED
) STRICT, WITHOUT ROWID;

-- NULLs never collide, so this one index also finds the holders of a shared card.
CREATE UNIQUE INDEX one_holder_per_exclusive_card
    ON grants (host, device, (CASE WHEN sharing = 'exclusive' AND waiting = 0 THEN 1 END));

-- Why a grant does not fit its card as the card is now, or NULL. A trigger asks it about each new
-- grant. An old one may have a fault, since a held card can shrink or change its mode.
CREATE VIEW grant_faults AS
SELECT g.allocation, g.is_destination, g.instance, g.position, g.host, g.device, CASE
    WHEN g.waiting = 1 THEN NULL
    WHEN g.sharing <> d.sharing THEN 'sharing'
    WHEN g.sharing = 'unlimited' AND d.slots = 0 THEN NULL
    ELSE (
        SELECT CASE
            WHEN min(h.sharing) <> max(h.sharing) THEN 'sharing'
            WHEN d.sharing = 'exclusive' THEN NULL
            WHEN d.sharing = 'mig' THEN CASE WHEN sum(CASE
                WHEN h.mig_id = g.mig_id THEN 1
                WHEN h.mig_start <= g.mig_start AND g.mig_start < h.mig_start + coalesce((
                    SELECT slices FROM mig_sizes s
                    WHERE s.host = h.host AND s.device = h.device AND s.profile = h.mig_profile
                ), 1) THEN 1
                WHEN g.mig_start < h.mig_start AND h.mig_start < g.mig_start + (
                    SELECT slices FROM mig_sizes s
                    WHERE s.host = h.host AND s.device = h.device AND s.profile = g.mig_profile
                ) THEN 1
            END) > 1 THEN 'position' END
            WHEN d.slots > 0 AND count(*) > d.slots THEN 'slots'
            WHEN d.sharing = 'unlimited' THEN NULL
            WHEN sum(h.memory_mib) > d.memory_mib - d.memory_reserved_mib THEN 'memory'
            WHEN sum(h.cores_percent) > 100 THEN 'cores'
            WHEN max(h.cores_percent) = 100 AND count(*) > 1 THEN 'cores'
        END
        FROM grants h WHERE h.host = g.host AND h.device = g.device AND h.waiting = 0
    )
END AS fault
FROM grants g JOIN devices d ON d.host = g.host AND d.id = g.device;

CREATE TABLE quotas (
    project TEXT PRIMARY KEY,
    cpu_milli INTEGER, -- NULL: no limit
    memory_mib INTEGER,
    share_memory_mib INTEGER,
    cards TEXT -- JSON: {model: limit}
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL,
    role TEXT NOT NULL,
    scope TEXT,
    created_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    serial INTEGER PRIMARY KEY,
    time_ms INTEGER NOT NULL,
    actor TEXT,
    action TEXT,
    allocation TEXT,
    host TEXT,
    project TEXT,
    detail TEXT,
    reason TEXT
) STRICT;

CREATE TABLE usage (
    day INTEGER NOT NULL, -- since 1970, UTC
    project TEXT NOT NULL,
    model TEXT NOT NULL,
    card_seconds REAL NOT NULL,
    PRIMARY KEY (day, project, model)
) STRICT, WITHOUT ROWID;
