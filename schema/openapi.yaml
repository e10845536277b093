openapi: 3.1.0
info:
  title: Berth
  version: "1"
  summary: Placement of GPUs and other isolated devices
  description: |
    Bodies are read strictly: an unknown or repeated field or query parameter, a wrong type, and a
    negative or fractional amount are 400 `invalid`. An optional field that is `null` counts as
    absent. Answers may gain fields, codes and states, which clients must ignore.

    A 2xx answer to a change means that it is on disk. After a 503 the outcome is unknown: retry
    under the same id.

    `x-admits` lists who may call an operation: a token's role (`project` is a scheduler that is
    bound to a project, `agent` the agent of the host in the path), a `peer` with a client
    certificate or on the listener set aside for it, or `anyone`.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:7420
security:
  - token: []
  - {}

paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process serves requests
      x-admits: [anyone]
      responses:
        "200": {$ref: "#/components/responses/Ok"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether this process is the leader
      description: A 503 is `not_leader` on a standby, and `unavailable` once the books are lost.
      x-admits: [anyone]
      parameters:
        - name: platforms
          in: query
          description: Answer 503 `unavailable` in place of a 200 with a `warning`.
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Ok"}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      x-admits: [admin, scheduler, viewer]
      responses:
        "200":
          description: The text exposition format.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/hosts:
    get:
      operationId: listHosts
      summary: List hosts by name
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/conditions"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [hosts, next]
                properties:
                  hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: registerHosts
      summary: Register many hosts, all or none
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/take_over"
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [hosts]
              properties:
                hosts:
                  type: array
                  maxItems: 100000
                  items: {$ref: "#/components/schemas/HostDocument", required: [name]}
      responses:
        "200":
          description: How many were new, and how many were known.
          content:
            application/json:
              schema:
                type: object
                required: [created, updated]
                properties:
                  created: {type: integer}
                  updated: {type: integer}
        "409": {$ref: "#/components/responses/SourceConflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getHost
      summary: Show a host
      x-admits: [admin, scheduler, project, agent, viewer]
      parameters:
        - $ref: "#/components/parameters/conditions"
      responses:
        "200": {$ref: "#/components/responses/Host"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putHost
      summary: Register a host's whole inventory
      description: >-
        Allocations, cordons and settings outlast it. A held device that the inventory lacks stays,
        marked `missing`. The body may be what `GET` returned.
      x-admits: [admin, agent]
      parameters:
        - $ref: "#/components/parameters/take_over"
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/HostDocument"}
      responses:
        "200": {$ref: "#/components/responses/Host", description: It was known.}
        "201": {$ref: "#/components/responses/Host", description: It is new.}
        "409": {$ref: "#/components/responses/SourceConflict"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteHost
      summary: Remove a host
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      responses:
        "204": {description: Removed.}
        "409":
          $ref: "#/components/responses/Problem"
          description: "`in_use`: it holds allocations."
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}/heartbeat:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: sendHeartbeat
      summary: Report that a host is alive, with health and load
      description: What it omits is unchanged. Devices that are not registered are passed over.
      x-admits: [admin, agent]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                devices:
                  type: array
                  maxItems: 512
                  items:
                    type: object
                    required: [id]
                    properties:
                      id: {$ref: "#/components/schemas/Name"}
                      healthy: {type: boolean}
                      health_reason:
                        $ref: "#/components/schemas/Prose"
                        description: Read together with `healthy`.
                      guests: {$ref: "#/components/schemas/Names"}
                      telemetry: {$ref: "#/components/schemas/Telemetry"}
      responses:
        "204": {description: Heard.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}/books:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getBooks
      summary: Say who holds which of a host's cards
      x-admits: [admin, agent]
      responses:
        "200":
          description: The books.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Books"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: reportGuests
      summary: Report one platform's VMs on a host, and have the books follow them
      description: What cannot be followed is listed, not a failure. An unchanged report writes nothing.
      x-admits: [admin, agent]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/GuestReport"}
      responses:
        "200":
          description: The books as they now are.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Books"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}/cordon:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: cordonHost
      summary: Keep new work from a host or some of its devices
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody: {$ref: "#/components/requestBodies/Cordon"}
      responses:
        "200":
          $ref: "#/components/responses/MatchedHosts"
          description: After `from` or `until`, the window is set.
        "204": {description: Cordoned.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}/uncordon:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: uncordonHost
      summary: Lift a cordon
      description: >-
        For a host it also clears `unreconciled`, and for a device its past failures. Where there
        is no cordon, it cancels the window.
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody: {$ref: "#/components/requestBodies/Cordon"}
      responses:
        "204": {description: Uncordoned.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cordon:
    post:
      operationId: cordonMatching
      summary: Cordon every host that has the labels
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody: {$ref: "#/components/requestBodies/Selector"}
      responses:
        "200": {$ref: "#/components/responses/MatchedHosts"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/uncordon:
    post:
      operationId: uncordonMatching
      summary: Uncordon every host that has the labels
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody: {$ref: "#/components/requestBodies/Selector"}
      responses:
        "200": {$ref: "#/components/responses/MatchedHosts"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}/settings:
    parameters:
      - $ref: "#/components/parameters/name"
    put:
      operationId: putHostSettings
      summary: Replace what operators set on a host
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/HostSettings"}
      responses:
        "200":
          description: The settings now in force.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/HostSettings"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}/replace:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: replaceDevice
      summary: Give the holders of one card to another, which must be free
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [old, new]
              properties:
                old: {$ref: "#/components/schemas/Name"}
                new: {$ref: "#/components/schemas/Name"}
      responses:
        "200":
          description: The allocations whose VM definitions must change.
          content:
            application/json:
              schema:
                type: object
                required: [allocations]
                properties:
                  allocations: {$ref: "#/components/schemas/Names"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/device-counts:
    get:
      operationId: countDevices
      summary: Count available devices that meet a minimum
      description: The count is of physical cards, never of slots.
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - name: sharing
          in: query
          description: Without it, devices in any mode count.
          schema: {$ref: "#/components/schemas/Sharing"}
        - {name: min_memory_mib, in: query, schema: {$ref: "#/components/schemas/Amount"}}
        - $ref: "#/components/parameters/host"
        - {name: model, in: query, description: Matched as in a request., schema: {type: string}}
        - {name: type, in: query, schema: {type: string, default: gpu}}
        - name: vgpu_profile
          in: query
          description: Only cards in `vgpu` mode that can make one, named as in a request.
          schema: {type: string}
      responses:
        "200":
          description: The total, and the hosts that have any.
          content:
            application/json:
              schema:
                type: object
                required: [total, hosts]
                properties:
                  total: {type: integer}
                  hosts:
                    type: array
                    items:
                      type: object
                      required: [host, count]
                      properties:
                        host: {type: string}
                        count: {type: integer, minimum: 1}
        default: {$ref: "#/components/responses/Problem"}
  /v1/candidates:
    post:
      operationId: rankHosts
      summary: Rank the hosts for one instance of a request, changing nothing
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - name: limit
          in: query
          schema: {type: integer, minimum: 0, maximum: 10000, default: 10}
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200":
          description: The best hosts first, and why the others were removed.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ranking"}
        "422": {$ref: "#/components/responses/SearchLimit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/advice:
    post:
      operationId: advise
      summary: Say whether waiting would help a request, and what to do next, changing nothing
      description: It tries several other requests, so ask it after a refusal and not before each.
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - name: plan
          in: query
          description: Also search for a plan, which takes as long as `POST /v1/plans`.
          schema: {type: boolean, default: false}
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200":
          description: The verdict for all instances, and the steps that are open.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Advice"}
        "422": {$ref: "#/components/responses/SearchLimit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/fleet:
    get:
      operationId: getFleet
      summary: Capacity by model, and the best host
      x-admits: [admin, scheduler, project, viewer]
      responses:
        "200":
          description: The summary.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Fleet"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/allocations:
    get:
      operationId: listAllocations
      summary: List allocations by id
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/host"
        - $ref: "#/components/parameters/project"
        - {name: owner, in: query, schema: {type: string}}
        - name: state
          in: query
          description: Without it, all but `queued`, so that each allocation listed has a placement.
          schema: {$ref: "#/components/schemas/AllocationState"}
        - {name: overdue, in: query, schema: {type: boolean}, description: "If true, only those."}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [allocations, next]
                properties:
                  allocations: {type: array, items: {$ref: "#/components/schemas/Allocation"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/allocations/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: getAllocation
      summary: Show an allocation
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - name: wait
          in: query
          description: >-
            While it is `queued` or `waiting`, the answer is put off for up to this many seconds,
            and 600 at most. It is 429 if too many answers are put off already.
          schema: {type: integer, minimum: 0, default: 0}
      responses:
        "200": {$ref: "#/components/responses/Allocation"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: allocate
      summary: Place a request under an id of the caller's choosing
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200":
          $ref: "#/components/responses/Allocation"
          description: The id already has an equal request. This is its allocation as it stands.
        "201": {$ref: "#/components/responses/Allocation", description: Placed.}
        "202":
          $ref: "#/components/responses/Allocation"
          description: It asked to `queue`, and is `queued`. So is a repeat while it is.
        "409":
          $ref: "#/components/responses/Problem"
          description: "`no_fit` with `rejections`, or `id_conflict` for another request's id."
        "422": {$ref: "#/components/responses/SearchLimit"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: release
      summary: Release an allocation or one of its instances, or take it out of the queue
      x-admits: [admin, scheduler, project]
      parameters:
        - {name: instance, in: query, schema: {type: integer, minimum: 0, maximum: 1023}}
        - name: cordon
          in: query
          description: Cordon the freed cards in the same step. Not for a project's token.
          schema: {type: boolean, default: false}
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/If-Match"
      responses:
        "204": {description: Released.}
        "412": {$ref: "#/components/responses/Stale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queue:
    get:
      operationId: listQueue
      summary: List the queued allocations in their order, with what is kept for each
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/project"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [waiters, next]
                properties:
                  waiters: {type: array, items: {$ref: "#/components/schemas/Waiter"}}
                  next: {$ref: "#/components/schemas/Cursor"}
                  idle_cards:
                    type: integer
                    description: Of all earmarks. Absent for a project's token.
        default: {$ref: "#/components/responses/Problem"}
  /v1/allocations/{id}/confirm:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: confirm
      summary: Make a reservation active, or end a move at its destination
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/If-Match"
      responses:
        "200": {$ref: "#/components/responses/Allocation"}
        "404":
          $ref: "#/components/responses/Problem"
          description: "`not_found`, as once a reservation has lapsed."
        "412": {$ref: "#/components/responses/Stale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/allocations/{id}/amend:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: amend
      summary: Meet a whole new request on the same host
      description: >-
        Every held card that still serves is kept. So are `lease_seconds`, `booking` and `queue`
        if they are left out, and a change to one is 400.
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/If-Match"
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Allocation"}
        "409": {$ref: "#/components/responses/Refusal"}
        "412": {$ref: "#/components/responses/Stale"}
        "422": {$ref: "#/components/responses/SearchLimit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/allocations/{id}/renew:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: renew
      summary: Make its lease end some time from now
      description: The request stays as it was made.
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/If-Match"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [lease_seconds]
              properties:
                lease_seconds: {$ref: "#/components/schemas/Seconds", minimum: 1}
      responses:
        "200": {$ref: "#/components/responses/Allocation"}
        "409":
          $ref: "#/components/responses/Problem"
          description: "`no_fit` with `longest_lease_seconds`, or `wrong_state` without cards."
        "412": {$ref: "#/components/responses/Stale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/allocations/{id}/move:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: move
      summary: Book a destination on another host
      description: Both ends are held until `confirm` frees the old one or `abort` the new.
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/If-Match"
      requestBody: {$ref: "#/components/requestBodies/Move"}
      responses:
        "200": {$ref: "#/components/responses/Allocation"}
        "409": {$ref: "#/components/responses/Refusal"}
        "412": {$ref: "#/components/responses/Stale"}
        "422": {$ref: "#/components/responses/SearchLimit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/allocations/{id}/abort:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: abort
      summary: End a move where it began
      description: It accepts the body that started the move, and ends the whole move.
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/If-Match"
      requestBody: {$ref: "#/components/requestBodies/Move"}
      responses:
        "200": {$ref: "#/components/responses/Allocation"}
        "412": {$ref: "#/components/responses/Stale"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/adoptions:
    post:
      operationId: adopt
      summary: Record the cards that running workloads already hold
      description: Cordons, health and quotas do not stop it. A conflict is listed, not a failure.
      x-admits: [admin, scheduler]
      parameters:
        - {name: dry_run, in: query, schema: {type: boolean, default: false}}
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [allocations]
              properties:
                allocations:
                  type: array
                  maxItems: 10000
                  items: {$ref: "#/components/schemas/Adoption"}
      responses:
        "200":
          description: A workload that could be recorded in part is both adopted and in conflict.
          content:
            application/json:
              schema:
                type: object
                required: [adopted, unchanged, conflicts]
                properties:
                  adopted: {$ref: "#/components/schemas/Names"}
                  unchanged: {$ref: "#/components/schemas/Names"}
                  conflicts:
                    type: array
                    items:
                      type: object
                      required: [id, detail]
                      properties:
                        id: {type: string}
                        detail: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reconcile:
    post:
      operationId: reconcile
      summary: Compare one owner's allocations with its list of workloads
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [owner, workloads]
              properties:
                owner: {$ref: "#/components/schemas/Name"}
                workloads: {$ref: "#/components/schemas/Names"}
                listed_at:
                  $ref: "#/components/schemas/Time"
                  description: >-
                    When the making of the list began. Releasing requires it or `mark`. Without
                    `mark` it may be 5 s ahead of the server's clock; with it, it is by that clock.
                mark:
                  type: integer
                  minimum: 1
                  description: From an earlier answer. What has changed since that answer stays.
                hosts:
                  $ref: "#/components/schemas/Names"
                  description: The hosts that the list covers. With none, it covers all.
                release: {type: boolean, default: false}
                allow_empty:
                  type: boolean
                  default: false
                  description: Let an empty list release everything.
      responses:
        "200":
          description: The differences.
          content:
            application/json:
              schema:
                type: object
                required: [orphaned, unknown, too_new, released]
                properties:
                  orphaned:
                    $ref: "#/components/schemas/Names"
                    description: Allocations without a workload.
                  unknown:
                    $ref: "#/components/schemas/Names"
                    description: Workloads without an allocation.
                  mark: {type: integer, description: For a list that is made after this answer.}
                  time: {$ref: "#/components/schemas/Time"}
                  too_new:
                    $ref: "#/components/schemas/Names"
                    description: Allocations that the list cannot know of. They are never released.
                  released: {$ref: "#/components/schemas/Names"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/plans:
    post:
      operationId: planRequest
      summary: Find the cheapest way to make a request fit, changing nothing
      x-admits: [admin, scheduler, viewer]
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        "409": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/SearchLimit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/hosts/{name}/drain:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: planDrain
      summary: Plan the moves that empty a host, changing nothing
      x-admits: [admin, scheduler, viewer]
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        "422": {$ref: "#/components/responses/SearchLimit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/plans/apply:
    post:
      operationId: applyPlan
      summary: Start a plan's moves, mark its victims and book its room, all or nothing
      x-admits: [admin, scheduler]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [plan]
              dependentRequired: {id: [request], request: [id]}
              properties:
                plan: {$ref: "#/components/schemas/Plan"}
                id:
                  $ref: "#/components/schemas/Name"
                  description: Of the new allocation. A drain has neither this nor `request`.
                request: {$ref: "#/components/schemas/Request"}
                cordon:
                  $ref: "#/components/schemas/Name"
                  description: A host to cordon in the same step. For admins only.
      responses:
        "200":
          description: The new allocation is `waiting` until its room is really free.
          content:
            application/json:
              schema:
                type: object
                required: [allocation, moving, evicting]
                properties:
                  allocation:
                    oneOf: [{$ref: "#/components/schemas/Allocation"}, {type: "null"}]
                  moving: {$ref: "#/components/schemas/Names"}
                  evicting: {$ref: "#/components/schemas/Names"}
        "409":
          $ref: "#/components/responses/Problem"
          description: "`state_changed`: plan again."
        default: {$ref: "#/components/responses/Problem"}

  /v1/quotas:
    get:
      operationId: listQuotas
      summary: List quotas by project
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - name: inherited
          in: query
          description: Add the copies of the default quota of the projects that are using theirs.
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: All that the caller may see.
          content:
            application/json:
              schema:
                type: object
                required: [quotas]
                properties:
                  quotas: {type: array, items: {$ref: "#/components/schemas/Quota"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/quotas/{project}:
    parameters:
      - {name: project, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: getQuota
      summary: Show a project's quota and what it uses
      description: A project without its own has a copy of the one named `*`, if that exists.
      x-admits: [admin, scheduler, project, viewer]
      responses:
        "200": {$ref: "#/components/responses/Quota"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putQuota
      summary: Replace a project's quota
      description: What the project already holds stays.
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/QuotaDocument"}
      responses:
        "200": {$ref: "#/components/responses/Quota", description: It replaced one.}
        "201": {$ref: "#/components/responses/Quota", description: It is new.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteQuota
      summary: Remove a project's quota
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/bookings:
    get:
      operationId: listBookings
      summary: List bookings by name
      description: A token for one project sees only that project's.
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/host"
        - $ref: "#/components/parameters/project"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [bookings, next]
                properties:
                  bookings: {type: array, items: {$ref: "#/components/schemas/Booking"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bookings/{name}:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getBooking
      summary: Show a booking
      x-admits: [admin, scheduler, project, viewer]
      responses:
        "200": {$ref: "#/components/responses/Booking"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putBooking
      summary: Keep room between two times, or change such a booking
      description: A change is made whole or not at all, and takes nothing from those who draw on it.
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/BookingDocument"}
      responses:
        "200": {$ref: "#/components/responses/Booking", description: It was repeated or changed.}
        "201": {$ref: "#/components/responses/Booking", description: It is new.}
        "409":
          $ref: "#/components/responses/Problem"
          description: >-
            `no_fit`, with `earliest_from` if it could begin later; `in_use` if the change would
            take what is drawn; `id_conflict` if the name is another project's.
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteBooking
      summary: Cancel a booking
      description: What was drawn from it stays held. Requests that wait for it leave the queue.
      x-admits: [admin, scheduler, project]
      parameters:
        - $ref: "#/components/parameters/reason"
      responses:
        "204": {description: Cancelled.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/resources:
    get:
      operationId: listResources
      summary: List counted resources by name
      x-admits: [admin, scheduler, project, viewer]
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [resources]
                properties:
                  resources: {type: array, items: {$ref: "#/components/schemas/Resource"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/resources/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: getResource
      summary: Show a counted resource and its use
      x-admits: [admin, scheduler, project, viewer]
      responses:
        "200": {$ref: "#/components/responses/Resource"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putResource
      summary: Set a counted resource
      description: What is already held stays, also above a lower limit. There can be 256.
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ResourceDocument"}
      responses:
        "200": {$ref: "#/components/responses/Resource", description: It replaced one.}
        "201": {$ref: "#/components/responses/Resource", description: It is new.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteResource
      summary: Remove a counted resource
      description: Its holders keep their `uses`, and are counted again if the name comes back.
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/resources/{name}/scopes:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: listScopes
      summary: List the use of a counted resource in each scope, by name
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [scopes, next]
                properties:
                  scopes: {type: array, items: {$ref: "#/components/schemas/Scope"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/rules:
    get:
      operationId: listRules
      summary: List the site's rules and counted resources by name, as `PUT` takes them
      x-admits: [admin, scheduler, viewer]
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Site"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putRules
      summary: Make the site's rules and counted resources equal to a document, all or nothing
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/try_rules"
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Site"}
      responses:
        "200":
          description: What differed.
          content:
            application/json:
              schema:
                type: object
                required: [rules, resources]
                properties:
                  rules: {$ref: "#/components/schemas/Differences"}
                  resources: {$ref: "#/components/schemas/Differences"}
                  effects:
                    type: array
                    description: In a dry run, of each rule that is added or changed.
                    items: {$ref: "#/components/schemas/Effect"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/rules/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: getRule
      summary: Show a rule
      x-admits: [admin, scheduler, viewer]
      parameters:
        - name: effect
          in: query
          description: Also say what it closes now and who breaks it, as a dry run does.
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Rule"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putRule
      summary: Set a rule
      description: What is already held stays. A fault in an expression is 400, with its column.
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/try_rules"
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RuleDocument"}
      responses:
        "200": {$ref: "#/components/responses/Rule", description: "It replaced one, or was only tried."}
        "201": {$ref: "#/components/responses/Rule", description: It is new.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteRule
      summary: Remove a rule
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/chains:
    get:
      operationId: listChains
      summary: List `default`, and then by name each chain that a rule belongs to
      x-admits: [admin, scheduler, viewer]
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [chains]
                properties:
                  chains: {type: array, items: {$ref: "#/components/schemas/Chain"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/chains/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: getChain
      summary: Show what is asked of a request that names this chain
      x-admits: [admin, scheduler, viewer]
      responses:
        "200":
          description: The chain.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Chain"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/events:
    get:
      operationId: listEvents
      summary: Read the event log, oldest first
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - $ref: "#/components/parameters/limit"
        - {name: after, in: query, description: A serial., schema: {type: integer, minimum: 0}}
        - {name: before, in: query, description: A serial., schema: {type: integer, minimum: 1}}
        - name: since
          in: query
          description: Only events of this time or later.
          schema: {type: string, format: date-time}
        - name: until
          in: query
          description: Only events before this time.
          schema: {type: string, format: date-time}
        - name: newest
          in: query
          description: Give the last `limit` events instead of the first.
          schema: {type: boolean, default: false}
        - {name: allocation, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/host"
        - $ref: "#/components/parameters/project"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [events, next]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next:
                    type: [integer, "null"]
                    description: The `after` of the next page, if there may be one.
                  cut_short_at:
                    type: integer
                    description: With `newest`, if the page ended before `limit`. Pass it as `before`.
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage:
    get:
      operationId: getUsage
      summary: Card-hours by project and model, running allocations included
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - name: from
          in: query
          description: The first day, in UTC.
          schema: {type: string, format: date}
        - name: to
          in: query
          description: The last day, which is included.
          schema: {type: string, format: date}
      responses:
        "200":
          description: A part of a card counts by its share.
          content:
            application/json:
              schema:
                type: object
                required: [usage]
                properties:
                  usage:
                    type: array
                    items:
                      type: object
                      required: [project, model, card_hours]
                      properties:
                        project: {type: [string, "null"]}
                        model: {type: [string, "null"]}
                        card_hours: {type: number}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage/allocations:
    get:
      operationId: getAllocationUsage
      summary: Card-hours by project, allocation and model, of running and released allocations
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - {name: from, in: query, description: The first day in UTC., schema: {type: string, format: date}}
        - {name: to, in: query, description: The last day., schema: {type: string, format: date}}
        - $ref: "#/components/parameters/project"
        - $ref: "#/components/parameters/limit"
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200":
          description: One page, which may be empty and not the last. An allocation's rows stay together.
          content:
            application/json:
              schema:
                type: object
                required: [usage, next]
                properties:
                  usage:
                    type: array
                    items:
                      type: object
                      required: [project, allocation, model, card_hours]
                      properties:
                        project: {type: [string, "null"]}
                        allocation: {type: string}
                        model: {type: [string, "null"]}
                        card_hours: {type: number}
                  next: {type: [string, "null"]}
        default: {$ref: "#/components/responses/Problem"}
  /v1/check:
    get:
      operationId: checkBooks
      summary: Compare memory with the database, and look for over-booked cards and broken rules
      x-admits: [admin]
      responses:
        "200":
          description: The findings.
          content:
            application/json:
              schema:
                type: object
                required: [ok, problems]
                properties:
                  ok: {type: boolean}
                  problems: {type: array, items: {type: string}}
                  breach_count:
                    type: integer
                    description: >-
                      One for each instance and rule that it breaks, which does not bear on `ok`.
                      This and the next two are absent where the site has no rules.
                  breaches: {$ref: "#/components/schemas/Breaches"}
                  unfinished_rules:
                    $ref: "#/components/schemas/Names"
                    description: Those that were too slow to be tried on every holder.
        default: {$ref: "#/components/responses/Problem"}
  /v1/backup:
    get:
      operationId: getBackup
      summary: Download a consistent copy of the database
      x-admits: [admin]
      responses:
        "200":
          description: A SQLite file.
          content:
            application/vnd.sqlite3: {}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tokens:
    get:
      operationId: listTokens
      summary: List tokens, without their secrets
      x-admits: [admin]
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [tokens]
                properties:
                  tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens/{name}:
    parameters:
      - $ref: "#/components/parameters/name"
    put:
      operationId: createToken
      summary: Make a token
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [role]
              properties:
                role: {$ref: "#/components/schemas/Role"}
                project: {$ref: "#/components/schemas/Name", description: Binds a scheduler.}
                host: {$ref: "#/components/schemas/Name", description: An agent needs one.}
                expires_at:
                  $ref: "#/components/schemas/Time"
                  description: In the future. The first token cannot have one.
      responses:
        "201":
          description: The secret is shown only here.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token", required: [secret]}
        "409":
          $ref: "#/components/responses/Problem"
          description: "`id_conflict`: the name is taken."
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: revokeToken
      summary: Revoke a token
      x-admits: [admin]
      parameters:
        - $ref: "#/components/parameters/reason"
      responses:
        "204": {description: Revoked.}
        default: {$ref: "#/components/responses/Problem"}

  /kube/filter:
    post:
      operationId: kubeFilter
      summary: Tell kube-scheduler which nodes have the cards for a pod, and why the others do not
      x-admits: [admin, peer]
      parameters:
        - name: choose
          in: query
          description: Pass only the best node, unless an affinity, a spread constraint or a taint may prefer another.
          schema: {type: boolean, default: false}
      requestBody: &extenderArguments
        required: true
        content:
          application/json:
            schema:
              type: object
              description: kube-scheduler's ExtenderArgs. Its keys match in any letter case.
              properties:
                Pod: {type: object}
                NodeNames: {type: [array, "null"], items: {type: string}}
                Nodes: {type: [object, "null"], description: A NodeList that is read if NodeNames is null.}
      responses:
        "200":
          description: The nodes that fit, in the form that they came in, or an error to try again after.
          content:
            application/json:
              schema:
                type: object
                required: [Error]
                properties:
                  NodeNames: {type: array, items: {type: string}}
                  Nodes: {type: object}
                  FailedNodes: {type: object, additionalProperties: {type: string}}
                  FailedAndUnresolvableNodes: {type: object, additionalProperties: {type: string}}
                  Error: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /kube/prioritize:
    post:
      operationId: kubePrioritize
      summary: Score nodes for a pod
      x-admits: [admin, peer]
      parameters:
        - name: sparse
          in: query
          description: Take the lowest score from all, and leave out the nodes that then have 0.
          schema: {type: boolean, default: false}
      requestBody: *extenderArguments
      responses:
        "200":
          description: A score for each node, with 10 for the best.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [Host, Score]
                  properties:
                    Host: {type: string}
                    Score: {type: integer, minimum: 0, maximum: 10}
        default: {$ref: "#/components/responses/Problem"}
  /kube/preempt:
    post:
      operationId: kubePreempt
      summary: Say which of the evictions that kube-scheduler proposes for a pod it may carry out
      x-admits: [admin, peer]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [Pod]
              properties:
                Pod: {type: object}
                NodeNameToVictims: {type: [object, "null"], description: By node and with whole pods.}
                NodeNameToMetaVictims: {type: [object, "null"], description: By node and with UIDs.}
      responses:
        "200":
          description: The nodes on which it may evict, and whom. There are none if Berth evicts.
          content:
            application/json:
              schema:
                type: object
                required: [NodeNameToMetaVictims]
                properties:
                  NodeNameToMetaVictims: {type: object, additionalProperties: {type: object}}
        default: {$ref: "#/components/responses/Problem"}
  /kube/bind:
    post:
      operationId: kubeBind
      summary: Allocate a pod's cards on a node and bind the pod to it
      x-admits: [admin, peer]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [PodName, PodNamespace, PodUID, Node]
              properties:
                PodName: {type: string}
                PodNamespace: {type: string}
                PodUID: {type: string}
                Node: {type: string}
      responses:
        "200":
          description: The pod is bound if `Error` is empty.
          content:
            application/json:
              schema:
                type: object
                required: [Error]
                properties:
                  Error: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /:
    get:
      operationId: getPage
      summary: The web page
      x-admits: [anyone]
      responses:
        "200": {description: The page., content: {text/html: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/{name}:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getPageFile
      summary: A file of the web page
      x-admits: [anyone]
      responses:
        "200":
          description: The file.
          content: {text/css: {}, text/html: {}, text/javascript: {}, image/svg+xml: {}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/projects:
    get:
      operationId: getPageProjects
      summary: A screenful of projects against their limits
      description: It is the page's own and changes with it. Other clients use `/v1/quotas`.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - {name: project, in: query, schema: {type: string}}
        - {name: no_project, in: query, schema: {type: boolean}}
        - {name: search, in: query, schema: {type: string}}
        - {name: show, in: query, schema: {enum: [all, limited, waiting]}}
        - {name: skip, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100}}
      responses:
        "200": {description: Some projects., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/card-hours:
    get:
      operationId: getPageCardHours
      summary: Card-hours day by day, by project or by one project's models
      description: It is the page's own and changes with it. Other clients use `/v1/usage`.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - {name: project, in: query, schema: {type: string}}
        - {name: no_project, in: query, schema: {type: boolean}}
        - {name: days, in: query, schema: {type: integer, minimum: 1, maximum: 366}}
        - {name: to, in: query, schema: {type: string}}
      responses:
        "200": {description: The days., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/fit:
    post:
      operationId: askPageFit
      summary: Read the web page's form, and answer "Would this fit?"
      description: It is the page's own and changes with it. Other clients use `/v1/advice`.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/built-in:
    get:
      operationId: getPageBuiltIn
      summary: What each built-in rule is for, in the chain's order
      description: It is the page's own and changes with it. Other clients use `/v1/chains`.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      responses:
        "200": {description: By name., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/map:
    get:
      operationId: getPageMap
      summary: A screenful of the web page's map
      description: It is the page's own and changes with it. Other clients use `/v1/hosts`.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - {name: search, in: query, schema: {type: string}}
        - {name: show, in: query, schema: {enum: [all, gpus, free, used, attention]}}
        - {name: skip, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200}}
      responses:
        "200":
          description: Some hosts, how many pass the filter, and how many there are.
          content:
            application/json:
              schema:
                type: object
                required: [hosts, matched, total]
                properties:
                  hosts: {type: array, items: {type: object}}
                  matched: {type: integer}
                  total: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/host:
    get:
      operationId: getPageHost
      summary: The web page's view of one host
      description: It is the page's own and changes with it. Other clients use `/v1/hosts/{name}`.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The host, and what is the matter with it and its cards in plain words.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/conditions:
    get:
      operationId: getPageConditions
      summary: What the web page's totals hide
      description: It is the page's own and changes with it.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      responses:
        "200":
          description: The further conditions of the hosts in each state, the waiters, and the free cards that are kept.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/queue:
    get:
      operationId: getPageQueue
      summary: The totals of the web page's Queue
      description: It is the page's own and changes with it. Other clients use `/v1/queue`.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - {name: project, in: query, schema: {type: string}}
        - {name: skip, in: query, schema: {type: integer, minimum: 0}}
        - {name: name, in: query, schema: {type: string}}
      responses:
        "200":
          description: The totals, the first allocations that wait for a plan's room, and who must leave it.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /ui/data/timeline:
    get:
      operationId: getPageTimeline
      summary: A screenful of the web page's Timeline
      description: It is the page's own and changes with it.
      x-internal: true
      x-admits: [admin, scheduler, project, viewer]
      parameters:
        - {name: days, in: query, schema: {type: integer, minimum: 1, maximum: 366}}
        - {name: host, in: query, schema: {type: string}}
        - {name: project, in: query, schema: {type: string}}
        - {name: name, in: query, schema: {type: string}}
        - {name: kept, in: query, schema: {type: boolean}}
        - {name: skip, in: query, schema: {type: integer, minimum: 0}}
        - {name: skip_bookings, in: query, schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: Some hosts with what takes their cards over time, and some bookings.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}

  /scheduler/forecast:
    post:
      operationId: cloudpodsForecast
      summary: Answer the dry run of Cloudpods' scheduler, in its own shapes
      description: >-
        Changes nothing. The token may also be sent as `X-Auth-Token`. docs/cloudpods.md says how
        each field is judged.
      x-admits: [admin, scheduler, project, viewer]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Cloudpods' request, flat or nested under `scheduler`.
      responses:
        "200":
          description: Whether the guests fit, and where.
          content:
            application/json:
              schema:
                type: object
                required: [can_create, req_count, allow_count, candidates, not_allow_reasons,
                           filtered_candidates, not_judged]
                properties:
                  can_create: {type: boolean}
                  req_count: {type: integer}
                  allow_count: {type: integer, description: How many of the guests fit together.}
                  candidates:
                    type: array
                    description: One for each guest that fits.
                    items:
                      type: object
                      properties:
                        session_id: {type: string}
                        host_id: {type: string}
                        name: {type: string}
                        error: {type: string}
                  not_allow_reasons: {type: array, items: {type: string}}
                  filtered_candidates:
                    type: array
                    description: Hosts that cannot take even one guest.
                    items:
                      type: object
                      properties:
                        id: {type: string}
                        name: {type: string}
                        filter_name: {type: string}
                        reasons: {type: array, items: {type: string}}
                  not_judged:
                    type: array
                    description: The request's fields that played no part in the answer.
                    items: {type: string}
        default:
          description: An error in Cloudpods' shape.
          content:
            application/json:
              schema:
                type: object
                required: [code, details]
                properties:
                  code: {type: integer, description: The HTTP status.}
                  details: {type: string}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed once the first token exists.

  parameters:
    name: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    id: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    host: {name: host, in: query, description: Only this host's., schema: {type: string}}
    project: {name: project, in: query, description: Only this project's., schema: {type: string}}
    conditions:
      name: Berth-Conditions
      in: header
      description: Also give a host's `unreconciled` and `silent_since`. An older server ignores it.
      schema: {enum: ["true"]}
    limit:
      name: limit
      in: query
      description: The most items wanted. A page has 10,000 at most, and may have fewer than asked.
      schema: {type: integer, minimum: 1, default: 1000}
    after:
      name: after
      in: query
      description: The `next` of the page before.
      schema: {type: string}
    take_over:
      name: take_over
      in: query
      description: Replace an inventory that another source registered.
      schema: {type: boolean, default: false}
    reason:
      name: reason
      in: query
      description: For the event log.
      schema: {$ref: "#/components/schemas/Prose"}
    If-Match:
      name: If-Match
      in: header
      description: The `ETag` of the allocation that the change is meant for.
      schema: {type: string}

    try_rules:
      name: dry_run
      in: query
      description: Store nothing, and say what the rules would close and who would break them.
      schema: {type: boolean, default: false}
  requestBodies:
    Request:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Request"}
    Cordon:
      content:
        application/json:
          schema:
            type: object
            properties:
              reason: {$ref: "#/components/schemas/Prose"}
              devices:
                $ref: "#/components/schemas/SomeNames"
                description: Without it, the host itself.
              from:
                $ref: "#/components/schemas/Time"
                description: To cordon only. The start of a window, by default now.
              until:
                $ref: "#/components/schemas/Time"
                description: To cordon only. The end of a window, which replaces an earlier one.
              window:
                type: boolean
                description: To uncordon only. Cancels the window, and lifts no other cordon.
    Selector:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [labels]
            properties:
              labels: {$ref: "#/components/schemas/Labels", minProperties: 1}
              reason: {$ref: "#/components/schemas/Prose"}
              from:
                $ref: "#/components/schemas/Time"
                description: To cordon only. The start of a window, by default now.
              until:
                $ref: "#/components/schemas/Time"
                description: To cordon only. The end of a window, which replaces an earlier one.
              window:
                type: boolean
                description: To uncordon only. Cancels the window, and lifts no other cordon.
    Move:
      content:
        application/json:
          schema:
            type: object
            properties:
              hosts:
                $ref: "#/components/schemas/SomeNames"
                description: The destinations allowed, in place of the request's own `hosts`.
              from:
                $ref: "#/components/schemas/Name"
                description: Move only the instances on this host.

  responses:
    Ok:
      description: It is so.
      content:
        application/json:
          schema:
            type: object
            required: [ok]
            properties:
              ok: {const: true}
              warning:
                type: string
                description: Why a platform that the leader calls, such as Kubernetes, is not served.
    Host:
      description: The host.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Host"}
    MatchedHosts:
      description: The hosts that have the labels.
      content:
        application/json:
          schema:
            type: object
            required: [hosts]
            properties:
              hosts: {$ref: "#/components/schemas/Names"}
              in_the_way:
                type: object
                description: When a window is set.
                required: [allocations, bookings, cordoned]
                properties:
                  allocations:
                    type: array
                    items: {$ref: "#/components/schemas/Name"}
                    description: Holders without a lease that ends before it.
                  bookings: {type: array, items: {$ref: "#/components/schemas/Name"}}
                  cordoned:
                    type: array
                    items: {$ref: "#/components/schemas/Name"}
                    description: Hosts or devices whose cordon has no end, which it will not lift.
    Allocation:
      description: The allocation as it stands.
      headers:
        ETag:
          description: Its generation, in quotes.
          required: true
          schema: {type: string, pattern: '^"[0-9]+"$'}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Allocation"}
    Plan:
      description: The plan.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Plan"}
    Quota:
      description: The quota.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Quota"}
    Booking:
      description: The booking as it stands.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Booking"}
    Resource:
      description: The resource.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Resource"}
    Rule:
      description: The rule.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Rule"}
    Problem:
      description: A failure, which changed nothing unless its status is 503. A 429 or 503 has `Retry-After`.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Refusal:
      description: "`no_fit` with `rejections`, or `wrong_state`."
      content: *problem
    SearchLimit:
      description: "`search_limit`: the search gave up, so the request may or may not fit."
      content: *problem
    SourceConflict:
      description: "`source_conflict`: another source registered the host."
      content: *problem
    Stale:
      description: "`stale_generation`: the allocation has changed since that `ETag`."
      content: *problem

  schemas:
    Name:
      type: string
      minLength: 1
      maxLength: 255
      description: At most 255 bytes of UTF-8, without control characters.
    Names: {type: array, items: {$ref: "#/components/schemas/Name"}}
    SomeNames: {$ref: "#/components/schemas/Names", minItems: 1}
    Prose: {type: string, maxLength: 1024}
    Amount: {type: integer, minimum: 0, maximum: 4294967295}
    Seconds: {type: integer, minimum: 0, maximum: 31622400}
    Percent: {type: integer, minimum: 0, maximum: 100}
    Reading: {type: [number, "null"], description: Null if it is not known.}
    Time: {type: string, format: date-time}
    Cursor:
      type: [string, "null"]
      description: The `after` of the next page. Only null ends a listing; an empty page does not.
    Labels:
      type: object
      maxProperties: 256
      additionalProperties: {type: string, maxLength: 255}
    Sharing: {enum: [exclusive, unlimited, hami, mig, vgpu]}
    AllocationState: {enum: [reserved, active, moving, waiting, queued]}
    HostState: {enum: [ready, cordoned, stale, discovering, unreconciled]}
    Role: {enum: [admin, scheduler, agent, viewer]}
    System:
      enum: [gb200_sxm, b200_sxm, h200_sxm, h100_sxm, a100_sxm, l40s, ""]
      description: Found from the model, and empty for any other.

    HostDocument:
      type: object
      description: The `readOnly` fields are computed, and are passed over in a registration.
      properties:
        name: {$ref: "#/components/schemas/Name", description: A name in the path goes before it.}
        zone: {$ref: "#/components/schemas/Name"}
        labels: {$ref: "#/components/schemas/Labels"}
        source:
          $ref: "#/components/schemas/Name"
          default: api
          description: Who owns this inventory, such as `agent`, `kube` or `import`.
        owner:
          $ref: "#/components/schemas/Name"
          description: With it, the host takes only requests that have this `owner`.
        discovering:
          type: boolean
          default: false
          description: Its devices are not yet known, so it takes no work.
        platform_state:
          enum: [ready, cordoned, not_ready]
          default: ready
          description: >-
            What the platform that runs it says. Unless that is `ready` it takes no work, and its
            `state` is `cordoned` or `stale`. A cordon in Berth is set and lifted apart from it.
        heartbeat_ttl_seconds:
          $ref: "#/components/schemas/Seconds"
          description: Silent for longer, it takes no new work. Without it, it never goes stale.
        cpu_milli: {$ref: "#/components/schemas/Amount", description: What guests may use.}
        memory_mib: {$ref: "#/components/schemas/Amount", description: What guests may use.}
        devices: {type: array, maxItems: 512, items: {$ref: "#/components/schemas/Device"}}
        links:
          type: array
          description: Each pair of devices once.
          items:
            type: object
            required: [a, b, kind]
            properties:
              a: {$ref: "#/components/schemas/Name"}
              b: {$ref: "#/components/schemas/Name"}
              kind: {enum: [nvlink, pix, pxb, phb, node, sys]}
              lanes: {type: integer, minimum: 0, maximum: 64}
        card_sets:
          type: array
          maxItems: 64
          description: If there are any, the GPUs of an instance are exactly one of these sets.
          items: {$ref: "#/components/schemas/SomeNames"}
        state: {$ref: "#/components/schemas/HostState", readOnly: true}
        cordoned: {type: boolean, readOnly: true}
        cordon_reason: {type: [string, "null"], readOnly: true}
        window: {$ref: "#/components/schemas/Window", readOnly: true}
        unreconciled:
          type: boolean
          readOnly: true
          description: With `Berth-Conditions`, from a restore until it is reconciled.
        silent_since:
          $ref: "#/components/schemas/Time"
          readOnly: true
          description: >-
            With `Berth-Conditions`, while it is past `heartbeat_ttl_seconds`: its last report,
            or the server's start if that is later.
        cpu_milli_allocated: {type: integer, readOnly: true}
        memory_mib_allocated: {type: integer, readOnly: true}
        utilization_percent:
          $ref: "#/components/schemas/Reading"
          readOnly: true
          description: The mean over the devices that report one.
        settings: {$ref: "#/components/schemas/HostSettings", readOnly: true}
    Host:
      $ref: "#/components/schemas/HostDocument"
      required: [name, labels, source, cpu_milli, memory_mib, devices, links, state, cordoned,
                 cordon_reason, cpu_milli_allocated, memory_mib_allocated, utilization_percent,
                 settings]
      properties:
        devices:
          items:
            required: [type, sharing, memory_mib, memory_reserved_mib, healthy, system, missing,
                       cordoned, cordon_reason, blocked, holders, memory_allocated_mib,
                       cores_allocated_percent, telemetry]
    Device:
      type: object
      required: [id]
      properties:
        id:
          $ref: "#/components/schemas/Name"
          description: Stable across reboots (UUID, else PCI address), and unique in its host.
        type:
          $ref: "#/components/schemas/Name"
          default: gpu
          description: Also `nic`, `nvme`, `usb`, `npu` or any other word.
        vendor: {$ref: "#/components/schemas/Name"}
        model: {$ref: "#/components/schemas/Name"}
        path: {$ref: "#/components/schemas/Prose"}
        sharing: {$ref: "#/components/schemas/Sharing", default: exclusive}
        memory_mib: {$ref: "#/components/schemas/Amount", description: 0 means unknown.}
        memory_reserved_mib:
          $ref: "#/components/schemas/Amount"
          description: What the driver keeps, which `hami` shares cannot have.
        slots:
          $ref: "#/components/schemas/Amount"
          minimum: 1
          description: The most holders of an `unlimited` or `hami` device. Without it, no cap.
        healthy: {type: boolean, default: true}
        health_reason: {$ref: "#/components/schemas/Prose"}
        numa_node: {type: integer, minimum: 0}
        iommu_group: {type: integer, minimum: 0}
        pci_address: {type: string, examples: ["0000:0b:00.0"]}
        pci_id: {$ref: "#/components/schemas/Name", examples: ["10de:20b0"]}
        driver: {$ref: "#/components/schemas/Name"}
        parent:
          $ref: "#/components/schemas/Name"
          description: The card that it is cut from. A card and its children exclude each other.
        mdev_type:
          $ref: "#/components/schemas/Name"
          description: Set for a mediated device, whose id is its UUID.
        companions:
          $ref: "#/components/schemas/Names"
          description: The PCI addresses that must be passed through with it.
        guests:
          $ref: "#/components/schemas/Names"
          description: The domains to which its host has attached it.
        mig_profiles:
          type: array
          maxItems: 32
          description: Without them, those known for the model apply.
          items:
            type: object
            required: [name, memory_mib, size, starts]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              memory_mib: {$ref: "#/components/schemas/Amount"}
              size: {type: integer, minimum: 1, maximum: 15, description: In memory slices.}
              starts: {type: array, items: {type: integer, minimum: 0, maximum: 14}}
        vgpu: {$ref: "#/components/schemas/Vgpu"}
        mig_instances:
          type: array
          maxItems: 16
          description: Those already cut. Each needs an `id` or a `start`.
          items:
            type: object
            required: [profile]
            properties:
              id: {type: [string, "null"]}
              profile: {$ref: "#/components/schemas/Name"}
              memory_mib: {$ref: "#/components/schemas/Amount", description: 0 as its profile.}
              start: {type: [integer, "null"], minimum: 0, maximum: 14}
        telemetry: {$ref: "#/components/schemas/Telemetry"}
        missing:
          type: boolean
          description: >-
            It is held, but the last registration did not list it. A registration that marks a
            device so does not list it either.
        system: {$ref: "#/components/schemas/System", readOnly: true}
        cordoned: {type: boolean, readOnly: true}
        cordon_reason: {type: [string, "null"], readOnly: true}
        window: {$ref: "#/components/schemas/Window", readOnly: true}
        blocked:
          readOnly: true
          description: Why it takes no new work, whatever room it has.
          enum: [null, missing, unhealthy, cordoned, duplicate, unknown_holder, changed,
                 iommu_group, parent]
        contested: {type: boolean, readOnly: true, description: "It is booked, and a VM that is not its holder's has it."}
        holders: {type: integer, readOnly: true}
        memory_allocated_mib: {type: integer, readOnly: true}
        cores_allocated_percent: {type: integer, readOnly: true}
        vgpus_most:
          type: integer
          readOnly: true
          description: In `vgpu` mode, how many it can hold with its present holders among them.
    Vgpu:
      type: object
      description: What a card in `vgpu` mode can make.
      properties:
        profiles:
          type: array
          maxItems: 128
          items:
            type: object
            required: [name, type, memory_mib, max_instances]
            properties:
              name: {$ref: "#/components/schemas/Name", examples: [NVIDIA A10-4Q]}
              type: {$ref: "#/components/schemas/Name", examples: [nvidia-593]}
              memory_mib: {$ref: "#/components/schemas/Amount"}
              max_instances:
                type: integer
                minimum: 1
                maximum: 128
                description: On an empty card in its present mode.
              max_per_guest:
                type: integer
                minimum: 1
                maximum: 512
                description: Without it, it follows from the series and the card.
        mixing: {enum: [one_type, one_size, mixed_size], default: one_type}
        framework: {enum: [mdev, vfio], default: mdev}
        functions:
          $ref: "#/components/schemas/Names"
          description: The PCI addresses of its virtual functions, each of which carries one vGPU.
        instances:
          type: array
          maxItems: 128
          description: Those that exist. One that no grant explains blocks the card.
          items:
            type: object
            required: [type]
            properties:
              type: {$ref: "#/components/schemas/Name"}
              uuid: {type: string, format: uuid, description: In lower case.}
              function: {type: string}
    GuestReport:
      type: object
      required: [owner, guests]
      properties:
        owner: {enum: [libvirt, proxmox]}
        guests:
          type: array
          maxItems: 4096
          description: All of them, stopped ones too, unless `starting`.
          items: {$ref: "#/components/schemas/Guest"}
        starting: {type: boolean, description: The one guest that is given is about to start.}
        origin:
          $ref: "#/components/schemas/Name"
          description: Where they were listed, such as a URI. Required unless `starting`.
        mark:
          type: integer
          description: Of books that were given before the listing began. Required unless `starting`.
        listed_at:
          $ref: "#/components/schemas/Time"
          description: The `time` of those books. Without it nothing is given back.
        follow: {type: boolean, default: false}
        grace_seconds: {type: integer, default: 600, description: For which a guest must be gone.}
        watched_seconds:
          type: integer
          default: 0
          description: For which no listing has failed. Nothing is released below the grace period.
    Guest:
      type: object
      required: [name]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        uuid: {$ref: "#/components/schemas/Name", description: By which a rename is known.}
        cpu_milli: {type: integer}
        memory_mib: {type: integer}
        pci_addresses: {$ref: "#/components/schemas/Names"}
        mdev_uuids: {$ref: "#/components/schemas/Names"}
        plain_addresses:
          $ref: "#/components/schemas/Names"
          description: Those of `pci_addresses` that are network interfaces or disks.
        vgpus:
          type: array
          description: Those that its platform cuts at each start.
          items:
            type: object
            required: [pci_address, type]
            properties:
              pci_address: {type: string}
              type: {type: string}
        has_unread: {type: boolean, description: It may have a device that is not named here.}
        state: {enum: [unknown, running, idle, paused, stopped]}
        idle_by: {enum: [cards, cpu], description: Required while it is idle.}
        idle_seconds: {type: integer}
        may_be_idle:
          type: boolean
          description: It runs and has not been seen busy, so if it was idle it still is.
    Books:
      type: object
      required: [host, holds]
      properties:
        host: {$ref: "#/components/schemas/Name"}
        holds:
          type: array
          items:
            type: object
            required: [allocation, state, guest, device, names]
            properties:
              allocation: {$ref: "#/components/schemas/Name"}
              owner: {$ref: "#/components/schemas/Name"}
              state: {$ref: "#/components/schemas/AllocationState"}
              guest: {$ref: "#/components/schemas/Name", description: "The id, unless its VM was renamed."}
              guest_uuid: {$ref: "#/components/schemas/Name"}
              pci_address: {type: string}
              device: {$ref: "#/components/schemas/Grants/items"}
              names:
                $ref: "#/components/schemas/Names"
                description: The addresses and ids by which a VM would take it.
        mark: {type: integer, description: For the report of the next listing.}
        time: {$ref: "#/components/schemas/Time"}
        adopted: {$ref: "#/components/schemas/Names"}
        changed: {$ref: "#/components/schemas/Names"}
        released: {$ref: "#/components/schemas/Names"}
        conflicts:
          type: array
          items:
            type: object
            required: [id, detail]
            properties:
              id: {type: string}
              detail: {type: string}
    Telemetry:
      type: object
      description: Unknown readings are passed over, and impossible ones become null.
      properties:
        utilization_percent: {$ref: "#/components/schemas/Reading"}
        memory_used_mib: {$ref: "#/components/schemas/Reading"}
        temperature_c: {$ref: "#/components/schemas/Reading"}
        memory_temperature_c: {$ref: "#/components/schemas/Reading"}
        xid: {$ref: "#/components/schemas/Reading", description: The driver's last error code.}
        workloads:
          type: array
          maxItems: 512
          items:
            type: object
            properties:
              namespace: {type: [string, "null"]}
              pod: {type: [string, "null"]}
    HostSettings:
      type: object
      properties:
        labels: {$ref: "#/components/schemas/Labels", description: They go before registered ones.}
        projects: {$ref: "#/components/schemas/Names", description: "If any, it serves only these."}
        cpu_overcommit: {type: number, minimum: 0.01, maximum: 100, default: 1}
        memory_overcommit: {type: number, minimum: 0.01, maximum: 100, default: 1}
        cpu_milli_per_free_gpu:
          $ref: "#/components/schemas/Amount"
          description: Kept from requests without a GPU.
        memory_mib_per_free_gpu:
          $ref: "#/components/schemas/Amount"
          description: Kept from requests without a GPU.
        connect: {type: string, description: The URI at which `berth vm` reaches the host.}

    Window:
      type: object
      description: A cordon with a start and an end. Absent without one, and once it is over.
      required: [from]
      properties:
        from: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time", description: Absent if it has no end.}
        reason: {$ref: "#/components/schemas/Prose"}
    Request:
      type: object
      description: The server returns a request with its defaults left out and its lists sorted.
      properties:
        cpu_milli: {$ref: "#/components/schemas/Amount", description: Per instance.}
        memory_mib: {$ref: "#/components/schemas/Amount", description: Per instance.}
        devices: {type: array, maxItems: 64, items: {$ref: "#/components/schemas/Entry"}}
        instances:
          type: integer
          minimum: 1
          maximum: 1024
          default: 1
          description: All are placed or none.
        share_cards:
          type: boolean
          default: false
          description: Let different entries land on one shared card.
        policy:
          enum: [pack, binpack, spread, lowload]
          description: Without it, the server's default, which is `pack` unless configured.
        locality:
          enum: [any, numa, nvlink]
          default: any
          description: All devices of an instance on one NUMA node, or its GPUs joined by NVLinks.
        zone: {$ref: "#/components/schemas/Name"}
        hosts: {$ref: "#/components/schemas/SomeNames", description: Allows only these.}
        exclude_hosts: {$ref: "#/components/schemas/Names"}
        prefer_hosts: {$ref: "#/components/schemas/Names", description: Outranks the policy.}
        labels:
          type: object
          properties:
            require: {$ref: "#/components/schemas/Labels"}
            exclude: {$ref: "#/components/schemas/Labels"}
            prefer: {$ref: "#/components/schemas/Labels"}
            avoid: {$ref: "#/components/schemas/Labels"}
        group:
          type: object
          required: [name, rule]
          description: The allocations of one project that give the same name.
          properties:
            name: {$ref: "#/components/schemas/Name"}
            rule: {enum: [apart, together]}
            over:
              $ref: "#/components/schemas/Name"
              default: host
              description: "`host`, `zone` or a label's key."
        chain:
          $ref: "#/components/schemas/Name"
          description: Its rules apply on top of those of `default`. One that no rule names is 400.
        params: {$ref: "#/components/schemas/Labels", description: Only the site's rules read them.}
        uses: {$ref: "#/components/schemas/Uses"}
        project: {$ref: "#/components/schemas/Name"}
        owner:
          $ref: "#/components/schemas/Name"
          description: The platform that runs the workload.
        priority:
          type: integer
          format: int32
          default: 0
          description: A plan may evict what has a lower one.
        movable: {type: boolean, default: false, description: A plan may move it.}
        ttl_seconds:
          $ref: "#/components/schemas/Seconds"
          description: With it, the allocation is `reserved` and lapses unless confirmed.
        queue:
          type: boolean
          default: false
          description: If it does not fit now, it is `queued` until it does. An amendment keeps it.
        lease_seconds:
          $ref: "#/components/schemas/Seconds"
          description: Starts when it gets its cards. At its end it is `overdue`, and keeps them.
        gang:
          $ref: "#/components/schemas/Name"
          description: >-
            The gang of a Kubernetes pod, whose waiters start together. Berth sets it, and a new
            request with it is refused.
        gang_size: {type: integer, minimum: 0, description: The number of pods in that gang.}
    Entry:
      type: object
      description: A number of distinct cards that are alike.
      properties:
        count: {type: integer, minimum: 1, maximum: 512, default: 1}
        type: {$ref: "#/components/schemas/Name", default: gpu}
        sharing: {$ref: "#/components/schemas/Sharing", default: exclusive}
        vendor: {$ref: "#/components/schemas/Name"}
        system: {$ref: "#/components/schemas/System", minLength: 1}
        path: {$ref: "#/components/schemas/Prose"}
        ids:
          $ref: "#/components/schemas/SomeNames"
          description: Ids or PCI addresses, as in `exclude_ids`.
        exclude_ids: {$ref: "#/components/schemas/Names"}
        models:
          $ref: "#/components/schemas/Names"
          description: >-
            Any one must spell a run of whole words of the model, ignoring case and separators.
            The maker, size and form may be in any order or left out, as in `A100-80GB`.
        exclude_models: {$ref: "#/components/schemas/Names"}
        min_memory_mib: {$ref: "#/components/schemas/Amount"}
        strict_memory:
          type: boolean
          default: false
          description: Never meet a minimum with a card of unknown memory.
        memory_mib:
          $ref: "#/components/schemas/Amount"
          description: For `hami` only, which needs this or `memory_percent`.
        memory_percent:
          $ref: "#/components/schemas/Percent"
          description: Of the memory that shares can have, rounded down.
        cores_percent:
          $ref: "#/components/schemas/Percent"
          description: For `hami` only. 100 admits no other holder.
        mig_profile: {$ref: "#/components/schemas/Name", examples: [3g.40gb]}
        vgpu_profile:
          $ref: "#/components/schemas/Name"
          description: For `vgpu` only. A profile's name or type, in any letter case.
          examples: [A10-4Q, nvidia-593]

    Allocation:
      type: object
      required: [id, generation, state, created_at, expires_at, degraded, evicted_by, request,
                 placements]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        generation: {type: integer, description: "It changes with it, and is never reused."}
        state: {$ref: "#/components/schemas/AllocationState"}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {type: [string, "null"], format: date-time, description: While reserved.}
        lease_ends_at:
          type: [string, "null"]
          format: date-time
          description: Null while it is open-ended, or has yet to get its cards.
        overdue: {type: boolean, description: Its lease has ended. It still holds its cards.}
        degraded: {type: boolean, description: A card that it holds is missing or unhealthy.}
        contested: {type: boolean, description: Another VM has a card that it holds. Absent if not.}
        evicted_by:
          type: [string, "null"]
          description: >-
            The allocation for which a plan wants it released. A token for one project reads
            "another project" in place of an id that is not its own.
        guest:
          type: object
          description: >-
            What the host's agent last said of its VM; absent until it has said anything. It changes
            without a new generation.
          required: [state, since]
          properties:
            name: {$ref: "#/components/schemas/Name", description: "Absent until a VM is known to be this allocation's."}
            state: {enum: [unknown, running, idle, paused, stopped, absent]}
            since: {$ref: "#/components/schemas/Time"}
            idle_by: {enum: [cards, cpu], description: "While idle: what was measured."}
        queue:
          type: object
          description: While queued, when it has no placements.
          required: [position, reason, start_estimate]
          properties:
            position: &position {type: integer, minimum: 1, description: Among all projects' waiters.}
            reason: &queue-reason {type: string, description: What keeps it from starting.}
            start_estimate: &start-estimate
              type: [string, "null"]
              format: date-time
              description: Null if there is none, as when open-ended holders are in its way.
        waiting_reason: {type: string, description: "While waiting: what keeps it from starting."}
        request: {$ref: "#/components/schemas/Request"}
        placements: {$ref: "#/components/schemas/Placements"}
        destination: {$ref: "#/components/schemas/Placements", description: While moving.}
    Waiter:
      type: object
      required: [id, position, reason, start_estimate, created_at, request, earmark]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        position: *position
        reason: *queue-reason
        start_estimate: *start-estimate
        created_at: {$ref: "#/components/schemas/Time"}
        request: {$ref: "#/components/schemas/Request"}
        earmark:
          type: [object, "null"]
          description: What is kept for it.
          required: [from, placements, idle_cards]
          properties:
            from:
              type: [string, "null"]
              format: date-time
              description: Null while open-ended holders are in its way.
            placements: {$ref: "#/components/schemas/Placements"}
            idle_cards: {type: integer, description: Those of them that nobody holds a part of.}
            plan:
              description: >-
                Only without a `from`, and not for a project's token: what would free the rest. It
                can be applied with the waiter's id and request.
              oneOf: [{$ref: "#/components/schemas/Plan"}, {type: "null"}]
            no_plan_reason: {type: string, description: Why `plan` is null.}
    Placements:
      type: array
      items:
        type: object
        required: [host, instance, devices]
        properties:
          host: {$ref: "#/components/schemas/Name"}
          instance: {type: integer, description: It keeps its number when others are released.}
          devices: {$ref: "#/components/schemas/Grants"}
    Grants:
      type: array
      items:
        type: object
        required: [id, request, sharing, memory_mib, cores_percent, memory_unverified]
        properties:
          id: {$ref: "#/components/schemas/Name"}
          request: {type: integer, description: The index of its entry in the request's devices.}
          sharing: {$ref: "#/components/schemas/Sharing"}
          memory_mib: {$ref: "#/components/schemas/Amount"}
          cores_percent: {$ref: "#/components/schemas/Percent"}
          memory_unverified:
            type: boolean
            description: The entry has a minimum, and the card's memory is unknown.
          model: {type: string}
          pci_address: {type: string}
          mig:
            type: object
            required: [profile, start, id, exists]
            properties:
              profile: {type: string}
              start: {type: [integer, "null"]}
              id: {type: [string, "null"]}
              exists: {type: boolean, description: "If not, the instance has yet to be cut."}
          vgpu:
            type: object
            required: [profile, type, uuid, function]
            description: The device to be made. It has no name until it is booked and not waiting.
            properties:
              profile: {type: string}
              type: {type: string}
              uuid: {type: [string, "null"], description: Of the mediated device.}
              function: {type: [string, "null"], description: The virtual function's PCI address.}
    Ranking:
      type: object
      required: [feasible, candidates, rejections]
      properties:
        feasible: {type: integer, description: How many hosts can take an instance.}
        cut_short:
          type: boolean
          description: >-
            Present if the request's steps ran out before all candidates or rejections were worked
            out. `feasible` and the order of those given are exact all the same.
        candidates:
          type: array
          items:
            type: object
            required: [host, score, scores, devices]
            properties:
              host: {type: string}
              score: {type: number}
              scores:
                type: object
                description: Each scorer's unweighted value.
                additionalProperties: {type: number}
              devices: {$ref: "#/components/schemas/Grants"}
        rejections: {$ref: "#/components/schemas/Rejections"}
    Advice:
      type: object
      required: [verdict, detail, steps]
      properties:
        verdict:
          enum: [fits, busy, closed, never]
          description: >-
            `busy`: it would fit if nobody held anything. `closed`: only if cordoned or faulty
            hardware took work too. `never`: not even then, so it cannot wait.
        detail: {type: string, description: The verdict in sentences.}
        steps:
          type: array
          description: Pass over a step whose action you do not know.
          items:
            type: object
            required: [action, detail, request]
            properties:
              action:
                enum: [place, queue, plan, seek_plan, change]
                description: >-
                  A `plan` is for `POST /v1/plans`, and is not offered to a project's token.
                  `seek_plan` stands in its place if none was searched for, so there may be none. A
                  `change` asks for less in one field, and fits now unless it has gained `queue`.
              detail: {type: string}
              request: {$ref: "#/components/schemas/Request"}
              position:
                type: integer
                description: The place that it would get in the queue. Absent if it would start at once.
              start_estimate:
                type: string
                format: date-time
                description: The estimate that it would get there, if any.
    Rejections:
      type: array
      items:
        type: object
        required: [predicate, hosts, example]
        properties:
          predicate: {type: string}
          hosts: {type: integer, description: How many it removed.}
          example: {type: string, description: The nearest miss among them.}
    Plan:
      type: object
      required: [moves, evictions, generations, placements, obstacles, minimal]
      properties:
        moves:
          type: array
          items:
            type: object
            required: [id, generation, to]
            properties:
              id: {$ref: "#/components/schemas/Name"}
              generation: {type: integer}
              to: {$ref: "#/components/schemas/Placements"}
        evictions: {$ref: "#/components/schemas/Names"}
        generations:
          type: object
          description: The generation of each eviction.
          additionalProperties: {type: integer}
        placements:
          $ref: "#/components/schemas/Placements"
          description: The request's, once the room is made.
        obstacles:
          type: array
          description: What a drain cannot move.
          items:
            type: object
            required: [id, reason]
            properties:
              id: {$ref: "#/components/schemas/Name"}
              reason: {type: string}
        minimal: {type: boolean, description: It is proven that no cheaper plan exists.}
    Adoption:
      type: object
      required: [id, host]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        host: {$ref: "#/components/schemas/Name"}
        cpu_milli: {$ref: "#/components/schemas/Amount"}
        memory_mib: {$ref: "#/components/schemas/Amount"}
        uses: {$ref: "#/components/schemas/Uses"}
        project: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Name"}
        movable: {type: boolean, default: false}
        devices:
          type: array
          maxItems: 512
          items:
            type: object
            anyOf: [{required: [id]}, {required: [pci_address]}]
            properties:
              id: {$ref: "#/components/schemas/Name", description: "Of a device, a MIG instance or a vGPU."}
              pci_address: {type: string}
              vgpu_type:
                $ref: "#/components/schemas/Name"
                description: Of a vGPU on that card or function which need not exist yet.
              memory_mib:
                $ref: "#/components/schemas/Amount"
                description: Of a `hami` share. Without it, the whole card.
              cores_percent: {$ref: "#/components/schemas/Percent"}

    Fleet:
      type: object
      required: [hosts, hosts_by_state, allocations, utilization_percent, best_host, models]
      properties:
        hosts: {type: integer}
        hosts_by_state:
          type: object
          propertyNames: {$ref: "#/components/schemas/HostState"}
          additionalProperties: {type: integer}
        allocations: {type: integer}
        utilization_percent: {$ref: "#/components/schemas/Reading"}
        best_host:
          type: [object, "null"]
          description: The host with most GPUs, then most memory per GPU, and its largest GPU.
          required: [name, gpus, model, memory_mib, system]
          properties:
            name: {type: string}
            gpus: {type: integer}
            model: {type: [string, "null"]}
            memory_mib: {type: integer}
            system: {$ref: "#/components/schemas/System"}
        models:
          type: array
          items:
            type: object
            required: [model, type, sharing, system, total, free, unavailable, held_cards,
                       free_cards, stranded_cards, utilization_percent]
            properties:
              model: {type: [string, "null"]}
              type: {type: string}
              sharing: {$ref: "#/components/schemas/Sharing"}
              system: {$ref: "#/components/schemas/System"}
              total: {type: integer}
              free: {type: integer, description: They take work and have no holder.}
              unavailable: {type: integer, description: They or their hosts take no new work.}
              held_cards:
                type: number
                description: >-
                  What allocations hold, parts of cards included, on unavailable devices too. A
                  `waiting` allocation holds nothing yet.
              free_cards: {type: number, description: "What is left, parts of cards included."}
              stranded_cards:
                type: number
                description: The part of `free_cards` that lacks slots, CPU or memory.
              utilization_percent: {$ref: "#/components/schemas/Reading"}
    QuotaDocument:
      type: object
      description: >-
        What is null is not limited. Nor is an absent `cards`, `share_memory_mib`, `cpu_milli` or
        `memory_mib`; any other field that a PUT leaves out keeps the value that bound the project.
      properties:
        cards: {$ref: "#/components/schemas/CardsByModel"}
        share_memory_mib:
          type: [integer, "null"]
          minimum: 0
          description: Of `hami` shares, MIG instances and vGPUs.
        cpu_milli: {type: [integer, "null"], minimum: 0}
        memory_mib: {type: [integer, "null"], minimum: 0}
        instances:
          type: [integer, "null"]
          minimum: 0
          description: With or without cards. Without a limit, 100,000.
        max_priority: {type: [integer, "null"], format: int32}
        max_lease_seconds:
          type: [integer, "null"]
          minimum: 0
          maximum: 31622400
          description: 0 is no limit. With one, no request of the project is open-ended.
        default_lease_seconds:
          type: [integer, "null"]
          minimum: 0
          maximum: 31622400
          description: For a request that names no lease. If 0, `max_lease_seconds`.
        weight:
          type: [number, "null"]
          minimum: 0.001
          maximum: 1000000
          default: 1
          description: Divides its decayed card-hours in the order by fair share.
        card_hours:
          type: [integer, "null"]
          minimum: 0
          maximum: 2147483647
          description: The budget of each period.
        period:
          enum: [day, week, month, quarter, year, null]
          default: month
          description: Of the calendar, in UTC. A week begins on Monday.
        inherited: {type: boolean, readOnly: true, description: It is a copy of the quota named `*`.}
        project: {type: string, readOnly: true}
        used:
          type: object
          readOnly: true
          required: [cards, share_memory_mib, cpu_milli, memory_mib]
          properties:
            cards: {$ref: "#/components/schemas/CardsByModel"}
            share_memory_mib: {type: integer}
            cpu_milli: {type: integer}
            memory_mib: {type: integer}
            instances: {type: integer}
            card_hours: {type: number, description: In this period. The last three come with a budget.}
            card_hours_ahead: {type: number, description: What its holders have yet to use.}
            period_ends_at: {type: string, format: date-time}
    Quota:
      $ref: "#/components/schemas/QuotaDocument"
      required: [project, cards, share_memory_mib, cpu_milli, memory_mib, used]
    CardsByModel:
      type: object
      maxProperties: 32
      description: GPUs held whole or in part, by a model as in a request. `*` matches all.
      additionalProperties: {type: integer, minimum: 0}
    ResourceDocument:
      type: object
      required: [limit]
      properties:
        name: {$ref: "#/components/schemas/Name", readOnly: true}
        limit: {type: integer, minimum: 0, maximum: 4398046510080, description: In each scope.}
        per:
          $ref: "#/components/schemas/Name"
          default: fleet
          description: "`fleet`, `host`, `zone` or a label's key. A host without it offers none."
        used: {type: integer, readOnly: true, description: In all scopes.}
        scope_count: {type: integer, readOnly: true}
        fullest:
          $ref: "#/components/schemas/Scope"
          readOnly: true
          description: Absent if no host offers the resource.
    Resource:
      $ref: "#/components/schemas/ResourceDocument"
      required: [name, limit, per, used, scope_count]
    Scope:
      type: object
      required: [name, used, hosts]
      properties:
        name: {type: string, description: "`fleet`, a host, a zone or a label's value."}
        used: {type: integer}
        hosts: {type: integer}
    Uses:
      type: object
      maxProperties: 16
      description: What each instance takes of counted resources, by their names.
      additionalProperties: {$ref: "#/components/schemas/Amount"}
    BookingDocument:
      type: object
      required: [request, from, until]
      properties:
        request:
          $ref: "#/components/schemas/Request"
          description: What to keep. It has no `lease_seconds`, `ttl_seconds`, `queue` or `booking`.
        from:
          $ref: "#/components/schemas/Time"
          description: At most 366 days ahead. A booking that has begun keeps it for any past time.
        until: {$ref: "#/components/schemas/Time", description: At most 183 days later.}
        name: {$ref: "#/components/schemas/Name", readOnly: true}
        state: {enum: [upcoming, active], readOnly: true}
        at_risk:
          type: boolean
          readOnly: true
          description: It can neither be kept where it is nor move.
        risk_reason: {type: string, readOnly: true, description: While it is at risk.}
        placements: {$ref: "#/components/schemas/Placements", readOnly: true}
        allocations:
          $ref: "#/components/schemas/Names"
          readOnly: true
          description: Those that draw on it.
    Booking:
      $ref: "#/components/schemas/BookingDocument"
      required: [name, state, at_risk, placements, allocations]
    Expression:
      type: string
      maxLength: 4096
      description: In a subset of CEL, of at most 4,096 bytes and 100 levels.
    RuleDocument:
      type: object
      description: It has exactly one of `request`, `host`, `card`, `placement` and `prefer`.
      properties:
        name: {$ref: "#/components/schemas/Name", description: It must agree with the path.}
        request: {$ref: "#/components/schemas/Expression", description: False refuses the request.}
        host: {$ref: "#/components/schemas/Expression", description: False rules the host out.}
        card: {$ref: "#/components/schemas/Expression", description: False rules the card out.}
        placement:
          $ref: "#/components/schemas/Expression"
          description: The cards of one instance must satisfy it.
        prefer:
          $ref: "#/components/schemas/Expression"
          description: A number or a boolean. Hosts for which it is higher come first.
        when:
          $ref: "#/components/schemas/Expression"
          description: The rule applies only to requests of which this holds.
        message:
          $ref: "#/components/schemas/Prose"
          description: The reason in a refusal. Without it, the expression.
        chains: {$ref: "#/components/schemas/SomeNames", default: [default]}
        weight: {type: number, minimum: -1000, maximum: 1000, default: 1, description: For `prefer`.}
        effect: {$ref: "#/components/schemas/Effect", readOnly: true, description: If tried or asked for.}
    Rule:
      $ref: "#/components/schemas/RuleDocument"
      required: [name, chains]
    RuleKind: {enum: [request, host, card, placement, prefer]}
    Site:
      type: object
      required: [rules]
      properties:
        rules:
          type: array
          maxItems: 256
          items: {$ref: "#/components/schemas/RuleDocument", required: [name]}
        resources:
          type: array
          maxItems: 256
          description: Without it, a `PUT` leaves the resources as they are.
          items:
            type: object
            required: [name, limit]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              limit: {type: integer, minimum: 0}
              per: {$ref: "#/components/schemas/Name", default: fleet}
    Differences:
      type: object
      required: [added, changed, removed]
      properties:
        added: {$ref: "#/components/schemas/Names"}
        changed: {$ref: "#/components/schemas/Names"}
        removed: {$ref: "#/components/schemas/Names"}
    Effect:
      type: object
      description: >-
        What one rule would do to the fleet as it is. Only `host` and `card` rules close hosts and
        cards. One that reads the request is tried with several requests, and `closed` counts what
        it closes to at least one of them.
      required: [rule, kind, reads_request, tried_with, hosts, cards, closures, failures, holders,
                 breach_count, breaches, cut_short]
      properties:
        rule: {$ref: "#/components/schemas/Name"}
        kind: {$ref: "#/components/schemas/RuleKind"}
        reads_request: {type: boolean}
        tried_with:
          $ref: "#/components/schemas/Names"
          description: The allocations whose requests were tried, beside a bare one for one GPU.
        hosts:
          $ref: "#/components/schemas/Closed"
          description: A `card` rule closes a host when it closes all its devices.
        cards: {$ref: "#/components/schemas/Closed"}
        closures:
          type: array
          description: The first 20 hosts or cards that it closes, and the first 5 on which it fails.
          items:
            type: object
            required: [host, device, allocation, reason]
            properties:
              host: {$ref: "#/components/schemas/Name"}
              device: {type: [string, "null"]}
              allocation: {type: [string, "null"], description: To whose request. Null for the bare one.}
              reason: {type: string}
        failures: {type: integer, description: On how many hosts or cards its evaluation fails.}
        holders: {type: integer, description: How many instances it was tried on.}
        breach_count: {type: integer}
        breaches: {$ref: "#/components/schemas/Breaches"}
        cut_short: {type: boolean, description: "The steps ran out, so the counts are of a part."}
    Closed:
      type: object
      required: [tried, closed, closed_to_all]
      properties:
        tried: {type: integer}
        closed: {type: integer}
        closed_to_all: {type: integer, description: To every request that it was tried with.}
    Breaches:
      type: array
      description: Instances that a rule would not let have their cards, the first 100 and five for each rule.
      items:
        type: object
        required: [rule, allocation, instance, host, reason]
        properties:
          rule: {$ref: "#/components/schemas/Name"}
          allocation: {$ref: "#/components/schemas/Name"}
          instance: {type: integer}
          host: {$ref: "#/components/schemas/Name"}
          reason: {type: string}
    Chain:
      type: object
      required: [name, rules]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        rules:
          type: array
          description: In the order in which they are first asked, those of `default` among them.
          items:
            type: object
            required: [name, kind, built_in]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              kind:
                $ref: "#/components/schemas/RuleKind"
                description: For a built-in rule, the first thing that it judges.
              built_in: {type: boolean}
    Event:
      type: object
      required: [serial, time, actor, action, allocation, host, project, detail, reason]
      properties:
        serial: {type: integer, description: "It rises, with gaps, and is never reused."}
        time: {$ref: "#/components/schemas/Time"}
        actor: {type: [string, "null"]}
        action: {type: string}
        allocation: {type: [string, "null"]}
        host: {type: [string, "null"]}
        project: {type: [string, "null"]}
        detail: {type: [string, "null"]}
        reason: {type: [string, "null"]}
    Token:
      type: object
      required: [name, role, created_at]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        role: {$ref: "#/components/schemas/Role"}
        project: {$ref: "#/components/schemas/Name"}
        host: {$ref: "#/components/schemas/Name"}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time", description: Absent if it never does.}
        secret: {type: string}
    Problem:
      type: object
      description: As in RFC 9457.
      required: [status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string, description: Stable. docs/api.md lists the codes.}
        detail: {type: string, description: Names the field or the cause.}
        longest_lease_seconds:
          type: integer
          description: After a refused renewal, the longest that would be granted now. It may be 0.
        earliest_from:
          $ref: "#/components/schemas/Time"
          description: When a booking that was refused could begin, for as long.
        rejections: {$ref: "#/components/schemas/Rejections"}
