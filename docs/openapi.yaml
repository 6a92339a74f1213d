openapi: 3.0.3
info:
  title: leasehold
  version: "1"
  description: >-
    The sidecar's HTTP API. A route's tags name the listeners that have it. Durations are written
    as 15s, 1m30s, 1.5s or 500ms, and a bare number is seconds. On any route, a wrong method is
    405, a body over 16 KiB is 413 and a head over 16 KiB is 431. Every route but /readyz, /healthz,
    /metrics, /leases, /, /health and /isLeader is also under /leases/{lease}, where an unknown
    Lease is 404. With --leases, a route of one election is 400 without that, except that
    /step-down gives up all and answers as /leases does.
  license: { name: Apache-2.0 }
servers:
  - { url: "http://localhost:4040", description: "--listen" }
  - url: "http://localhost:4040/leases/{lease}"
    description: "--listen, for one Lease"
    variables: { lease: { default: web } }
  - { url: "http://localhost:4041", description: "--probe-listen" }
tags:
  - { name: listen, description: For the app. }
  - { name: probe-listen, description: For the kubelet and Prometheus. }

paths:
  /leader:
    get:
      operationId: getLeader
      tags: [listen, probe-listen]
      summary: Who leads
      parameters:
        - name: wait
          in: query
          description: Answer once is_leader is true (leader) or false (follower). On --listen only.
          schema: { type: string, enum: [leader, follower] }
        - name: timeout
          in: query
          description: The longest wait, up to 24h. 60s if left out. Needs wait.
          schema: { type: string }
      responses:
        "200": { $ref: "#/components/responses/Status" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "429": { $ref: "#/components/responses/TooManyReaders" }
        "503":
          description: The wait timed out, or the sidecar is stopping. The status, with error.
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }

  /leader/events:
    get:
      operationId: followLeader
      tags: [listen]
      summary: The status now, and at each change of state, leader, token or serving
      responses:
        "200":
          description: Server-sent events whose data is a Status, and a comment after 15 s without one.
          content: { text/event-stream: { schema: { type: string } } }
        "400": { $ref: "#/components/responses/BadRequest" }
        "429": { $ref: "#/components/responses/TooManyReaders" }

  /holds/{name}:
    put:
      operationId: hold
      tags: [listen]
      summary: Keep every other pod from leading for a while
      description: The same call extends the hold, also while draining. It never shortens it.
      parameters:
        - $ref: "#/components/parameters/Name"
        - name: for
          in: query
          required: true
          description: A duration, counted from when the request was sent, or max for as long as can be promised.
          schema: { type: string }
      responses:
        "200":
          description: Granted.
          content: { application/json: { schema: { $ref: "#/components/schemas/Hold" } } }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409":
          description: That cannot be promised. A hold that is running stays as it was.
          content: { application/json: { schema: { $ref: "#/components/schemas/NoHold" } } }
        "429":
          description: 1,024 holds are running.
          content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
        default: { $ref: "#/components/responses/Stopping" }
    delete:
      operationId: endHold
      tags: [listen]
      summary: The work is done
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "204": { description: "The hold has ended, or there was none." }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /attachments/{name}:
    put:
      operationId: attach
      tags: [listen]
      summary: Show that a wrapper is there, for as long as the connection is open
      parameters:
        - $ref: "#/components/parameters/Name"
        - name: server
          in: query
          description: >-
            The caller supervises a server. A replica never inherits the lead. Say primary only while it is
            promoted under a hold, to a sidecar that has restarted.
          schema: { type: string, enum: [replica, primary] }
      responses:
        "200": { description: "Attached. The answer has no content, and ends only when the sidecar does." }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409":
          description: Another connection has that name, or supervises a server already.
          content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
        "412":
          description: A server needs a sidecar with --app-health supervised or attached.
          content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
        "429":
          description: Attachments fill a quarter of the listener.
          content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    delete:
      operationId: detach
      tags: [listen]
      summary: The wrapper is leaving
      description: Without it, a connection that closes on the leader counts as a failed command.
      parameters:
        - $ref: "#/components/parameters/Name"
        - name: status
          in: query
          description: If not 0, the command failed with it, and the pod hands over.
          schema: { type: integer, minimum: 0, maximum: 255, default: 0 }
        - name: stopping
          in: query
          description: It leaves on a signal, so a handover is recorded as pod_stopping.
          schema: { type: boolean, default: false }
      responses:
        "204": { description: "Done, whether or not it was attached. After a failure, and for a server, the handover is over." }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /servers/{name}:
    put:
      operationId: reportServer
      tags: [listen]
      summary: The state of the server of that attachment
      description: Each call replaces the last. With none for a lease duration, the pod is not eligible.
      parameters:
        - $ref: "#/components/parameters/Name"
        - name: eligible
          in: query
          description: The pod may lead. Without it, a leader hands over.
          schema: { type: boolean, default: false }
        - name: ready
          in: query
          description: /readyz may pass.
          schema: { type: boolean, default: false }
        - name: priority
          in: query
          description: Overrides --priority, unless that is 0.
          schema: { type: integer, minimum: 0, maximum: 1000 }
        - name: serving
          in: query
          description: The fencing token for which the server is promoted. Needs hold and reserve.
          schema: { type: string }
        - name: hold
          in: query
          description: The name of the hold under which it serves.
          schema: { type: string }
        - name: reserve
          in: query
          description: A duration. Serving ends this long before that hold, as it stands at this call.
          schema: { type: string }
      responses:
        "200": { $ref: "#/components/responses/Status" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409":
          description: No server of that name is attached.
          content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
        default: { $ref: "#/components/responses/Stopping" }

  /step-down:
    post:
      operationId: stepDown
      tags: [listen]
      summary: Wait for the holds, release the Lease, and do not stand for a while
      parameters:
        - name: for
          in: query
          description: A duration, or forever. 5s if left out. 0s ends a pause.
          schema: { type: string }
        - name: to
          in: query
          description: The id of a candidate that gets a head start of two retry periods.
          schema: { type: string, minLength: 1, maxLength: 253 }
      responses:
        "200": { $ref: "#/components/responses/Status" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }
        default: { $ref: "#/components/responses/Stopping" }

  /candidates:
    get:
      operationId: getCandidates
      tags: [listen]
      summary: The leader, then the line, then those who are not eligible
      responses:
        "200":
          description: As the Lease last listed them.
          content: { application/json: { schema: { $ref: "#/components/schemas/Candidates" } } }
        "400": { $ref: "#/components/responses/BadRequest" }

  /priority:
    put:
      operationId: setPriority
      tags: [listen]
      summary: Override --priority while the sidecar runs
      parameters:
        - name: value
          in: query
          required: true
          description: At 0 a leader begins to hand over.
          schema: { type: integer, minimum: 0, maximum: 1000 }
      responses:
        "200": { $ref: "#/components/responses/Status" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }
        default: { $ref: "#/components/responses/Stopping" }
    delete:
      operationId: resetPriority
      tags: [listen]
      summary: Go back to --priority
      responses:
        "200": { $ref: "#/components/responses/Status" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "403": { $ref: "#/components/responses/Forbidden" }
        default: { $ref: "#/components/responses/Stopping" }

  /leases:
    get:
      operationId: getLeases
      tags: [listen, probe-listen]
      summary: The status of each Lease
      responses:
        "200":
          description: In the order of --leases, or of the slots.
          content:
            application/json:
              schema:
                type: object
                required: [leases]
                properties: { leases: { type: array, items: { $ref: "#/components/schemas/Status" } } }
        "400": { $ref: "#/components/responses/BadRequest" }

  /timings:
    get:
      operationId: getTimings
      tags: [listen]
      summary: The timings, which bound a hold
      responses:
        "200":
          description: As configured.
          content: { application/json: { schema: { $ref: "#/components/schemas/Timings" } } }
        "400": { $ref: "#/components/responses/BadRequest" }

  /readyz/leader:
    get:
      operationId: readyIfLeader
      tags: [listen, probe-listen]
      summary: Passes while serving
      responses:
        "200": { $ref: "#/components/responses/Passes" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "503": { $ref: "#/components/responses/Fails" }

  /readyz/holder:
    get:
      operationId: readyIfHolder
      tags: [listen, probe-listen]
      summary: Passes while serving and, unless a server is supervised, while unconfirmed
      responses:
        "200": { $ref: "#/components/responses/Passes" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "503": { $ref: "#/components/responses/Fails" }

  /readyz:
    get:
      operationId: ready
      tags: [listen, probe-listen]
      summary: Passes from when the Lease was read and found writable, and the leader has listed this pod
      responses:
        "200": { $ref: "#/components/responses/Passes" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "503": { $ref: "#/components/responses/Fails" }

  /healthz:
    get:
      operationId: alive
      tags: [listen, probe-listen]
      summary: Passes while the election loop turns
      responses:
        "200": { $ref: "#/components/responses/Passes" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "503": { $ref: "#/components/responses/Fails" }

  /metrics:
    get:
      operationId: getMetrics
      tags: [listen, probe-listen]
      summary: Metrics
      responses:
        "200":
          description: Prometheus text.
          content: { text/plain: { schema: { type: string } } }
        "400": { $ref: "#/components/responses/BadRequest" }

  /:
    get:
      operationId: getName
      tags: [listen]
      summary: The leader's name, for clients of the leader-elector image
      responses:
        "200": { $ref: "#/components/responses/Name" }

  /health:
    get:
      operationId: isNameKnown
      tags: [listen]
      summary: Whether a leader is known, for clients of forks of leader-elector
      responses:
        "200": { $ref: "#/components/responses/Name" }
        "500": { $ref: "#/components/responses/Fails" }

  /isLeader:
    get:
      operationId: isLeader
      tags: [listen]
      summary: Whether this pod leads, for clients of forks of leader-elector
      responses:
        "200":
          description: The same as is_leader.
          content:
            application/json:
              schema: { type: object, required: [isLeader], properties: { isLeader: { type: boolean } } }

components:
  parameters:
    Name:
      name: name
      in: path
      required: true
      schema: { type: string, pattern: "^[A-Za-z0-9._-]{1,128}$" }

  responses:
    Status:
      description: The status.
      content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
    Name:
      description: The name of the status.
      content:
        application/json:
          schema: { type: object, required: [name], properties: { name: { type: string } } }
    Passes:
      description: It passes.
      content:
        application/json:
          schema: { type: object, required: [ok], properties: { ok: { type: boolean } } }
    Fails:
      description: It fails, with the reason.
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    BadRequest:
      description: A parameter is bad, unknown, given twice or in the body.
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    Forbidden:
      description: The peer is not 127.0.0.1 or ::1, or the request has an Origin header.
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    TooManyReaders:
      description: Too many long polls and event streams are open.
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    Stopping:
      description: 503 in the moment between the election's end and the exit.
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }

  schemas:
    Status:
      type: object
      required: [name, is_leader, state, id, lease, address, fencing_token, fencing_token_str, expires_in_ms, trouble,
        grace_remaining_ms, priority, eligible, ineligible_reason, serving, leader_serving, slot]
      properties:
        name: { type: string, description: "The leader's id, or empty if none is known." }
        is_leader: { type: boolean }
        serving: { type: boolean, description: "Traffic may come here: is_leader, and a supervised server is promoted." }
        leader_serving: { type: boolean, description: "This pod serves, or the Lease says so of a leader at another address." }
        state: { type: string, enum: [starting, follower, leader, unconfirmed, draining] }
        id: { type: string, description: This pod's id. }
        lease: { type: string, description: namespace/name }
        slot: { type: integer, nullable: true, description: "With --slots, while is_leader." }
        address: { type: string, nullable: true, description: What the leader advertises. }
        fencing_token:
          { type: integer, format: int64, nullable: true, description: "While is_leader. Higher for each new leader." }
        fencing_token_str: { type: string, nullable: true, description: "The same in decimal, as it can be above 2^53." }
        expires_in_ms:
          { type: integer, format: int64, nullable: true, description: "While is_leader: when that turns false with no renewal." }
        grace_remaining_ms:
          { type: integer, format: int64, nullable: true, description: "While outage grace is in force: how long the lead could last with no API server." }
        trouble:
          type: object
          nullable: true
          required: [cause, message]
          properties:
            cause:
              type: string
              enum:
                - unreachable
                - tls
                - storage
                - slow_writes
                - slow
                - throttled
                - unauthorized
                - forbidden
                - rejected
                - blocked
                - stalled
                - app_unhealthy
                - routing
                - rewound
                - no_leader
                - peer_unreachable
                - waiting_out_grace
                - slot_unfilled
            message: { type: string }
        priority: { type: integer, minimum: 0, maximum: 1000 }
        eligible: { type: boolean, description: Whether this pod would take a free Lease. }
        ineligible_reason: { type: string, nullable: true, description: "stepped_down, app_unhealthy, priority_zero, other_slot or slots_unread." }
        command_failures:
          type: object
          description: Only once a wrapper's command has failed since the sidecar started.
          required: [count, last_status, last_ago_ms]
          properties:
            count: { type: integer, format: int64 }
            last_status: { type: integer, nullable: true, description: Null if the wrapper itself died. }
            last_ago_ms: { type: integer, format: int64 }
        error: { type: string, description: Only in a long poll's 503. }
    Candidates:
      type: object
      required: [candidates]
      properties:
        candidates:
          type: array
          items:
            type: object
            required: [id, address, priority, eligible, is_leader]
            properties:
              id: { type: string }
              address: { type: string, nullable: true }
              priority: { type: integer, nullable: true, description: Null for a leader that keeps no candidate list. }
              eligible: { type: boolean }
              is_leader: { type: boolean }
    Hold:
      type: object
      required: [fencing_token, fencing_token_str, expires_in_ms, draining]
      properties:
        fencing_token: { type: integer, format: int64 }
        fencing_token_str: { type: string }
        expires_in_ms: { type: integer, format: int64, description: Count it from when you sent the request. }
        draining: { type: boolean, description: A handover is waiting for this hold. }
        slot: { type: integer, description: Only with --slots. }
    NoHold:
      type: object
      required: [error, max_ms]
      properties:
        error: { type: string }
        max_ms: { type: integer, format: int64, description: "What could have been promised, or 0." }
    Timings:
      type: object
      required: [lease_duration_ms, renew_deadline_ms, retry_period_ms, drain_timeout_ms]
      properties:
        lease_duration_ms: { type: integer, format: int64 }
        renew_deadline_ms: { type: integer, format: int64 }
        retry_period_ms: { type: integer, format: int64 }
        drain_timeout_ms: { type: integer, format: int64 }
    Error:
      type: object
      required: [error]
      properties:
        error: { type: string }
